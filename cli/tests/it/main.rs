//! The `tosa` command, run as its users run it.

mod files;
mod reports;
mod running;
mod support;
