//! Typestate builders for TOSA 0.80, generated from MLIR 19's TableGen.
//!
//! This is the generated layer of `melior-tosa`, from the same source files. Result-type
//! inference, the tensor layer and the JIT need MLIR 22.

#![deny(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations, clippy::undocumented_unsafe_blocks)]
#![allow(dead_code, unused_macros, unused_imports, reason = "the shared files also serve the MLIR 22 layers")]

/// The examples of the builders are written for TOSA 1.0.
macro_rules! free_example {
    ($operation:ident) => {
        ""
    };
}

#[path = "../../../src/attributes/mod.rs"]
pub mod attributes;
#[path = "../../../src/error.rs"]
mod error;
#[path = "../../../src/mlir"]
#[allow(unsafe_code)]
mod mlir {
    pub mod attribute;
    pub mod cache;
    pub mod context;
    pub mod creation;
    pub mod diagnostics;
    pub mod ir;
    pub mod ownership;
    pub mod string;
}
#[path = "../../../src/ops/mod.rs"]
pub mod ops;
mod version;

pub use melior;

pub use error::{Error, ErrorKind, Result};
pub use mlir::context::{context, load_dialect};
