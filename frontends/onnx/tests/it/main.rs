//! The command line on small models, and ONNX's own node tests.

mod command;
mod integer;
mod operators;
mod refusals;
mod support;
mod weights;
