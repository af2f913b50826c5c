//! TOSA's enum and struct attributes as Rust values, generated from TableGen.
//!
//! Each has a `to_attribute` method, and converts back with `TryFrom<Attribute>`.

#[macro_use]
mod conversions;
pub(crate) mod kind;
mod number;
mod text;

use crate::mlir::cache::Key;
use text::Parameter;

pub use number::Number;

melior_tosa_macros::attributes!("mlir/Dialect/Tosa/IR/TosaOps.td");
