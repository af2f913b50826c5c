//! What this project's frontends and their programs share. It is no part of the released API.

pub mod output;
pub mod report;

use anyhow::{Context, Result};

/// Reads the `NAME=SIZE` of a `--dim` flag.
pub fn dimension(text: &str) -> Result<(String, i64)> {
    let (name, size) = text.rsplit_once('=').context("there is no `=`")?;
    let size = size.parse().ok().filter(|&size| size >= 0).context("the size must be a whole number")?;
    Ok((name.to_owned(), size))
}
