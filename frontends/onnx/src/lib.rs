//! An ONNX frontend. It reads the model and maps each node to tensor calls; the lowerings are
//! those of `melior_tosa::tensor`.

mod attributes;
mod constants;
mod converter;
mod cut;
mod doubles;
mod file;
mod model;
mod node;
mod operators;
mod proto;
mod quotients;
mod rewrite;
mod scope;

use std::path::Path;

use anyhow::{Context as _, Result};
use melior_tosa::melior::Context;
use prost::Message;
pub use tosa_frontend::{Conversion, Options};

const DAMAGED: &str = "the file is truncated, or is not an ONNX model";

/// Converts the model at `path`. External data is read from inside its folder.
pub fn convert_file<'c>(context: &'c Context, path: &Path, options: &Options) -> Result<Conversion<'c>> {
    model::convert(context, file::read(path)?, path.parent().unwrap_or(Path::new("")), options)
}

/// Like [`convert_file`], for a model in memory. External data is read from inside `folder`.
pub fn convert_bytes<'c>(
    context: &'c Context,
    bytes: Vec<u8>,
    folder: &Path,
    options: &Options,
) -> Result<Conversion<'c>> {
    let model = proto::Model::decode(&bytes[..]).context(DAMAGED)?;
    drop(bytes);
    model::convert(context, model, folder, options)
}

/// Returns the operators that convert, in order. One outside ONNX's own domain is `DOMAIN.NAME`.
pub fn operators() -> Vec<String> {
    operators::names()
}
