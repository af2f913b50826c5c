//! A builder, a wrapper and a view for each TOSA op, generated from MLIR's TableGen.
//!
//! | item | job |
//! |---|---|
//! | `XOperationBuilder` | takes the fields in any order; a missing or repeated one does not compile |
//! | `XOperation` | owns an op that is in no block yet |
//! | `XOperationRef` | borrows an op inside a block; [`TosaOperationRef`] covers every op |
//! | `XProperties` | the op's attributes as Rust values |
//!
//! # Values do not keep their block alive
//!
//! As in melior, an op does not borrow the block that its operands come from. Keep that block
//! alive for as long as the builder and the op exist.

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
use crate::version::{result_setters, try_build_doc};
use definition::{Arity, AttributeDefinition, Definition};
use draft::Draft;
use fields::Fields;

/// Marks a builder's field as given.
#[derive(Clone, Copy, Debug)]
pub struct Set;

/// Marks a builder's field as not given yet.
#[derive(Clone, Copy, Debug)]
pub struct Unset;

melior_tosa_macros::operations!("mlir/Dialect/Tosa/IR/TosaOps.td");
