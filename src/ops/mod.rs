//! A builder, a wrapper and a view for each TOSA op, generated from MLIR's TableGen.
//!
//! These make single ops, for melior's blocks. `melior_tosa::build` has the same builders for whole modules.
//!
//! | item | job |
//! |---|---|
//! | `XOperationBuilder` | takes the fields in any order; a missing or repeated one does not compile |
//! | `XOperation` | owns an op that is in no block yet |
//! | `XOperationRef` | borrows an op inside a block; [`TosaOperationRef`] covers every op; `set_*` goes through an editor |
//! | `XProperties` | the op's attributes as Rust values |
//!
//! # Layouts
//!
//! TableGen gives ranks, and leaves the order of axes to the specification:
//!
//! | op | `input` and `output` | `weight` |
//! |---|---|---|
//! | `conv2d`, `transpose_conv2d` | `[N, H, W, C]` | `[output channels, KH, KW, C]` |
//! | `conv3d` | `[N, D, H, W, C]` | `[output channels, KD, KH, KW, C]` |
//! | `depthwise_conv2d` | `[N, H, W, C]` | `[KH, KW, C, outputs for each channel]` |
//! | `avg_pool2d`, `max_pool2d`, `resize` | `[N, H, W, C]` | |
//!
//! `pad` lists before and after for each axis in turn, as in `[top, bottom, left, right]`. A `bias`
//! has one value, or one for each output channel. A zero point is a constant of shape `[1]` and of
//! its operand's element type, and is 0 unless that is `i8`.
//!
//! # How long an operand lives
//!
//! An `XOperation`, a graph or an editor that is dropped while a builder or an op refers to one of
//! its values stays in memory until that is gone too. melior's own `Block`, `Operation` and `Module`
//! do not wait, so keep those alive for as long as their values are in use.

mod conversions;
pub(crate) mod definition;
pub(crate) mod draft;
pub(crate) mod fields;

use std::fmt;
use std::marker::PhantomData;

use melior::Context;
use melior::ir::operation::OperationResult;
use melior::ir::{Attribute, Location, Operation, OperationRef, Region, RegionRef, Type, Value};

use crate::Error;
use crate::attributes::kind::AttributeKind;
#[allow(unused_imports, reason = "only some MLIR versions have such an attribute")]
use crate::mlir::attribute::Indices;
use crate::mlir::cache::Key;
use crate::mlir::ir::{borrow, name_of};
use crate::mlir::ownership::Owned;
use crate::version::{Editor, editable, result_setters, try_build_doc};
pub use conversions::{AsValue, ToType};
use definition::{Arity, AttributeDefinition, Definition};
use draft::Draft;
use fields::{Fields, debug};

/// Marks a builder's field as given.
#[derive(Clone, Copy, Debug)]
pub struct Set;

/// Marks a builder's field as not given yet.
#[derive(Clone, Copy, Debug)]
pub struct Unset;

melior_tosa_macros::operations!("mlir/Dialect/Tosa/IR/TosaOps.td");
