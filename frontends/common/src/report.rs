//! Ends a program with its error as a message, never as a backtrace.

use std::io::{self, Write};
use std::process::ExitCode;

pub fn exit(outcome: anyhow::Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // A reader that has seen enough, such as `head`, is no failure.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    tell(format_args!("error: {error:#}"));
    ExitCode::FAILURE
}

/// Writes a line to stderr. Where that fails, there is nowhere left to say so.
pub fn tell(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub fn notes(notes: &[String]) {
    notes.iter().for_each(tell);
}
