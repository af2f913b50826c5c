//! The `tosa` command.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;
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
    /// Prints the script that completes this command in a shell.
    Completions {
        shell: Shell,
    },
}

fn main() -> ExitCode {
    tosa_frontend::report::exit(match Command::parse() {
        Command::Convert(command) => command.execute(),
        Command::Quantize(command) => command.execute(),
        Command::Run(command) => command.execute(),
        Command::Check(command) => command.execute(),
        Command::Inspect(command) => command.execute(),
        Command::Completions { shell } => print_completions(shell),
    })
}

fn print_completions(shell: Shell) -> anyhow::Result<()> {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "tosa", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
