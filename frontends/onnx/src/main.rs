//! The command line.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use tosa_frontend::{Flags, output, report};

/// Converts an ONNX model (opset 7 or later) to a TOSA module whose function is `main`.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    model: PathBuf,
    /// Where to write the module: text for .mlir, a TOSA flatbuffer for .tosa, else bytecode.
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    report::exit(run())
}

fn run() -> Result<()> {
    let Arguments { model, output, flags } = Arguments::parse();
    output::refuse_to_replace(&model, &output)?;
    let context = melior_tosa::context();
    let conversion = onnx_to_tosa::convert_file(&context, &model, &flags.options());
    let conversion = conversion.with_context(|| format!("cannot convert {}", model.display()))?;
    report::notes(&conversion.notes);
    output::write_module(&conversion.module, &output)
}
