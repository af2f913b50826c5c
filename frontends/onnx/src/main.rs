//! The command line.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use tosa_frontend::{dimension, output, report};

/// Converts an ONNX model (opset 7 or later) to a TOSA module whose function is `main`.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    model: PathBuf,
    /// Where to write the module: text for .mlir, else bytecode.
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Fixes a symbolic size. Sizes that are not given stay dynamic.
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = dimension)]
    dimensions: Vec<(String, i64)>,
}

fn main() -> ExitCode {
    report::exit(run())
}

fn run() -> Result<()> {
    let Arguments { model, output, dimensions } = Arguments::parse();
    let context = melior_tosa::context();
    let mut options = onnx_to_tosa::Options::default();
    options.dimensions = dimensions;
    let conversion = onnx_to_tosa::convert_file(&context, &model, &options);
    let conversion = conversion.with_context(|| format!("cannot convert {}", model.display()))?;
    report::notes(&conversion.notes);
    output::write_module(&conversion.module, &output)
}
