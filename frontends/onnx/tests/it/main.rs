//! The command line on small models, and ONNX's own node tests.

mod command;
mod integer;
mod refusals;
mod support;
