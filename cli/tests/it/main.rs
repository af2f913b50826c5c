//! The `tosa` command, run as its users run it.

mod files;
mod manual;
mod ports;
mod quantizing;
mod reports;
mod running;
mod support;
mod tflite;
