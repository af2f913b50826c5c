//! A module as plain Rust data, which outlives its context.
//!
//! Calls are inlined, and regions use the values around them directly. Sizes are still as declared.

mod import;

use crate::attributes::Number;
use crate::check::infer::Rule;
use crate::ops::definition::Values;
use crate::types::TensorType;
use crate::types::sizes::Sizes;
use crate::{Constant, ElementType, Error};

pub use import::import;

#[derive(Default)]
pub struct Program {
    pub values: Vec<Description>,
    pub operations: Vec<Operation>,
    /// The body of each public function.
    pub functions: Vec<Block>,
    pub variables: Vec<Variable>,
    pub customs: super::custom::Functions,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(pub usize);

pub struct Description {
    /// Signless. None for a shape.
    pub declared: Option<TensorType>,
    pub known: Option<Known>,
    /// A use in a loop that the value is outside of counts as several.
    pub uses: usize,
}

pub enum Known {
    Shape(Sizes),
    Tensor(Constant),
    Packed(Packed),
}

/// A weight in the layout that products read.
#[derive(Clone)]
pub struct Packed {
    pub words: Constant,
    /// As the op sees the weight.
    pub element: ElementType,
    pub shape: Sizes,
}

#[derive(Default)]
pub struct Block {
    pub arguments: Vec<Value>,
    /// Positions in the program's list.
    pub operations: Vec<usize>,
    pub yielded: Vec<Value>,
}

pub struct Operation {
    /// Without `tosa.`.
    pub name: &'static str,
    pub rule: Rule,
    pub operand_names: &'static Values,
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
    pub attributes: Vec<(&'static str, Attribute)>,
    pub regions: Vec<Block>,
    pub location: Option<String>,
    /// Whether its result is a shape that must not be negative.
    pub computes_sizes: bool,
    /// Whether it only rearranged a weight, which has been done once and for all.
    pub is_folded: bool,
}

pub enum Attribute {
    Integers(Sizes),
    /// As MLIR prints it.
    Case(&'static str),
    Number(Number),
    Text(String),
}

pub struct Variable {
    pub name: String,
    pub initial: Constant,
}

impl Operation {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    /// Attributes `error` to this op, unless it already names one.
    pub fn blame(&self, error: Error) -> Error {
        error.or_in(self.name, || self.location.clone())
    }
}
