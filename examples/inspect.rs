//! `tosa inspect`, as a program of its own.

use clap::Parser;

fn main() -> std::process::ExitCode {
    tosa_frontend::report::exit(tosa_cli::inspect::Inspect::parse().execute())
}
