//! The parts of the `tosa` command, which the tests and benchmarks share. They are no released API.

pub mod check;
mod compare;
pub mod convert;
mod crash;
mod flags;
mod inputs;
pub mod inspect;
mod model;
pub mod npy;
mod progress;
pub mod quantize;
mod report;
pub mod run;
mod series;
