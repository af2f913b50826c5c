//! What every call is built from.

pub mod elementwise;
pub mod export;
pub mod graph;
pub mod handle;
pub mod layout;
pub mod operand;
pub mod window;
