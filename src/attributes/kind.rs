//! Which attributes an op's field can hold. MLIR drops any other without a word.

use std::fmt;

use melior::ir::{Attribute, AttributeLike};

use super::text;
use crate::mlir::attribute::{array_length, is_index_elements, is_signless_integer};
use crate::mlir::cache::{Cache, Key};

#[derive(Clone, Copy, Debug)]
#[allow(dead_code, reason = "each MLIR version uses only some kinds")]
pub enum AttributeKind {
    Bool,
    Integer(u32),
    Float,
    Number,
    String,
    Type,
    /// The width of the integers, and the length where TableGen fixes it.
    Array(u32, Option<usize>),
    IndexElements,
    Elements,
    Any,
    Enum(&'static [Key]),
    Struct(&'static str),
}

impl AttributeKind {
    #[inline]
    pub fn admits(self, attribute: Attribute) -> bool {
        match self {
            Self::Bool => attribute.is_bool(),
            Self::Integer(bits) => is_signless_integer(attribute, bits),
            Self::Float => attribute.is_float(),
            Self::Number => attribute.is_integer() || attribute.is_float(),
            Self::String => attribute.is_string(),
            Self::Type => attribute.is_type(),
            Self::Array(bits, wanted) => array_length(attribute, bits)
                .is_some_and(|length| wanted.is_none_or(|wanted| wanted == length)),
            Self::IndexElements => is_index_elements(attribute),
            Self::Elements => attribute.is_elements(),
            Self::Any => true,
            Self::Enum(cases) => case_position(cases, attribute).is_some(),
            Self::Struct(prefix) => {
                text::of(attribute).is_some_and(|found| text::body(&found, prefix).is_some())
            }
        }
    }
}

pub fn case_position(cases: &[Key], attribute: Attribute) -> Option<usize> {
    let cache = Cache::of_attribute(attribute);
    cases.iter().position(|&case| cache.attribute(case) == attribute)
}

impl fmt::Display for AttributeKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool => write!(formatter, "a bool"),
            Self::Integer(bits) => write!(formatter, "an i{bits}"),
            Self::Float => write!(formatter, "a float"),
            Self::Number => write!(formatter, "an integer or a float"),
            Self::String => write!(formatter, "a string"),
            Self::Type => write!(formatter, "a type"),
            Self::Array(bits, None) => write!(formatter, "a dense i{bits} array"),
            Self::Array(bits, Some(length)) => {
                write!(formatter, "a dense i{bits} array of {length} elements")
            }
            Self::IndexElements => write!(formatter, "dense elements of index"),
            Self::Elements => write!(formatter, "an elements attribute"),
            Self::Any => write!(formatter, "an attribute"),
            Self::Enum(cases) => {
                let cases: Vec<_> = cases.iter().map(|case| case.text).collect();
                write!(formatter, "one of {}", cases.join(", "))
            }
            Self::Struct(prefix) => write!(formatter, "a {prefix}"),
        }
    }
}
