//! What every call is built from.

pub mod elementwise;
pub mod export;
mod float_facts;
mod functions;
pub mod graph;
pub mod handle;
pub mod inputs;
pub mod layout;
pub mod operand;
pub mod padding;
mod push;
pub mod shapes;
pub mod size;
pub mod size_tensors;
mod splice;
pub mod symbols;
mod wide;
pub mod window;
