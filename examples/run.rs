//! `tosa run`, as a program of its own.

use clap::Parser;

fn main() -> std::process::ExitCode {
    tosa_frontend::report::exit(tosa_cli::run::Run::parse().execute())
}
