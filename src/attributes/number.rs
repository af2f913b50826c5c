//! The value of an attribute that may be an integer or a float.

use melior::ir::Attribute;

use crate::mlir::attribute::{FromAttribute, ToAttribute};
use crate::mlir::cache::Cache;

/// An integer or a float, such as a bound of `clamp`.
///
/// A builder stores it in the element type of the op's first operand.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Number {
    /// An integer of any width.
    Integer(i64),
    /// A float of any width.
    Float(f64),
}

macro_rules! from {
    ($variant:ident: $($native:ty),*) => {$(
        impl From<$native> for Number {
            fn from(value: $native) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from!(Integer: i8, u8, i16, u16, i32, u32, i64);
from!(Float: f32, f64);

impl<'c> ToAttribute<'c> for Number {
    fn to_attribute(&self, cache: &Cache<'c>) -> Attribute<'c> {
        match self {
            Self::Integer(value) => value.to_attribute(cache),
            Self::Float(value) => value.to_attribute(cache),
        }
    }
}

impl FromAttribute<'_> for Number {
    fn from_attribute(attribute: Attribute) -> Option<Self> {
        let integer = i64::from_attribute(attribute).map(Self::Integer);
        integer.or_else(|| f64::from_attribute(attribute).map(Self::Float))
    }
}
