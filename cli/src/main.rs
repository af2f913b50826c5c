//! The `tosa` command.

use std::process::ExitCode;

use clap::Parser;
use tosa_cli::check::Check;
use tosa_cli::convert::Convert;
use tosa_cli::inspect::Inspect;
use tosa_cli::quantize::Quantize;
use tosa_cli::run::Run;

/// Converts, quantizes, runs, checks and inspects TOSA modules.
///
/// A file is known by its content: ONNX, TFLite, MLIR text or bytecode, or a TOSA flatbuffer. The
/// status is 0, 1 for a refusal, a failed check or a difference, and 2 for wrong usage.
#[derive(Parser)]
#[command(name = "tosa", version = format!("{} (MLIR {})", env!("CARGO_PKG_VERSION"), melior_tosa::MLIR_VERSION))]
enum Command {
    Convert(Convert),
    Quantize(Quantize),
    Run(Run),
    Check(Check),
    Inspect(Inspect),
}

fn main() -> ExitCode {
    tosa_frontend::report::exit(match Command::parse() {
        Command::Convert(command) => command.execute(),
        Command::Quantize(command) => command.execute(),
        Command::Run(command) => command.execute(),
        Command::Check(command) => command.execute(),
        Command::Inspect(command) => command.execute(),
    })
}
