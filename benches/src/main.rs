//! The measured side of `make bench`. `run.py` calls it, runs the peers and prints the ratios.

mod building;
mod editing;
mod running;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Builds a chain of ops, and prints the seconds that took.
    Build { route: building::Route, operation: building::Kind, count: usize },
    /// Prints the seconds of some work on a chain of so many ops.
    Edit { work: editing::Work, count: usize },
    /// Writes a 400 MB weight as bytecode, and prints the share by which peak memory rose.
    Weight { output: PathBuf },
    /// Prints the seconds to a module's first result. Then, for each line of stdin, runs it for so
    /// many seconds and prints its best time.
    Time {
        module: PathBuf,
        /// A folder of input_K.npy.
        inputs: Option<PathBuf>,
        #[arg(long)]
        threads: usize,
    },
    /// Prints the seconds that a decoder takes for so many tokens on one thread, from an empty cache.
    Decode { module: PathBuf, tokens: i32 },
    /// Prints the seconds to compile a module, here or with a pipeline of MLIR's passes.
    Compile { module: PathBuf, pipeline: Option<String> },
    /// Prints the memory before and after many runs, and many compilations.
    Memory { module: PathBuf },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Build { route, operation, count } => building::chain(route, operation, count),
        Command::Edit { work, count } => editing::time(work, count),
        Command::Weight { output } => building::weight(&output),
        Command::Time { module, inputs, threads } => running::time(&module, inputs.as_deref(), threads),
        Command::Decode { module, tokens } => running::decode(&module, tokens),
        Command::Compile { module, pipeline } => running::compile(&module, pipeline.as_deref()),
        Command::Memory { module } => running::memory(&module),
    }
}

/// A line of `/proc/self/status`, in bytes.
fn status(key: &str) -> Result<f64> {
    let text = std::fs::read_to_string("/proc/self/status")?;
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().nth(1));
    Ok(value.context("there is no such line")?.parse::<f64>()? * 1024.0)
}
