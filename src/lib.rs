//! Build, check and run MLIR TOSA from Rust.
//!
//! | to | start at |
//! |---|---|
//! | build a module op by op | [`build`] |
//! | turn a model into TOSA with framework-style calls | [`tensor`] |
//! | do that in integers alone, for an NPU | [`quantized`] |
//! | turn a float module into an integer one | [`quantized::Quantizer`] |
//! | make or read single TOSA ops | [`ops`], [`attributes`], [`types`], [`Constant`] |
//! | fix a module's sizes, or change its ops | [`specialize()`], [`edit`] |
//! | check a module | [`verify()`], [`Target`] |
//! | read and write files | [`read_module`], [`write_bytecode`], [`write_text`], [`write_flatbuffer`] |
//! | see the numbers | [`jit`] |

#![deny(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations, clippy::undocumented_unsafe_blocks)]

// First, because its macros are used by name in the modules below.
#[macro_use]
#[path = "ops/examples.rs"]
mod examples;

pub mod attributes;
pub mod build;
mod check;
mod constant;
pub mod edit;
mod error;
mod files;
pub mod jit;
pub mod limits;
mod mlir;
pub mod ops;
mod passes;
pub mod quantized;
pub mod tensor;
pub mod types;
mod version;

pub use {half, melior, ndarray};

pub use check::target::Target;
pub use check::verify::verify;
pub use constant::{AlignedBytes, Constant};
pub use error::{Error, ErrorKind, Result};
pub use files::{
    read_module, write_bytecode, write_flatbuffer, write_generic_text, write_text, write_text_with,
};
pub use mlir::context::{context, load_dialect};
pub use mlir::everything::register_all_dialects;
pub use mlir::ir::layer_name;
pub use mlir::serial::TextOptions;
pub use passes::clean_up::{clean_up, replace_bilinear};
pub use passes::specialize::specialize;
pub use tensor::{AutoPad, Graph, Output, Size, Tensor};
pub use types::signature::{Port, Signature};
pub use types::{Element, ElementType};

/// The version of the MLIR that this library is built against, such as `22.1.8`.
pub const MLIR_VERSION: &str = env!("MLIR_VERSION");

/// Runs the code in the manual as doctests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/builders.md")]
#[doc = include_str!("../docs/editing.md")]
#[doc = include_str!("../docs/npu.md")]
#[doc = include_str!("../docs/quantizing.md")]
#[doc = include_str!("../docs/running.md")]
#[doc = include_str!("../docs/sizes.md")]
#[doc = include_str!("../docs/tensor.md")]
struct Manual;
