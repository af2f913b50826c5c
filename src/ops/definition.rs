//! What TableGen says about an op, as the generator hands it to the core.

use std::ops::Range;

use melior::ir::{Attribute, Operation, OperationRef, Value};

use crate::Result;
use crate::attributes::kind::AttributeKind;
use crate::error::{ensure, error};
use crate::mlir::cache::{Cache, Key};
use crate::mlir::creation::Handle;
use crate::mlir::ownership::Owned;
use crate::mlir::{attribute, ir};
use crate::version::MAX_ATTRIBUTES;

pub const MAX_OPERANDS: usize = 5;
pub const MAX_RESULTS: usize = 2;
pub const MAX_REGIONS: usize = 2;

pub struct Definition {
    pub name: &'static str,
    pub terminator: bool,
    pub operands: &'static Values,
    pub results: &'static Values,
    pub regions: &'static [&'static str],
    pub attributes: &'static [AttributeDefinition],
}

/// Named operands or results. At most one is not `Single`.
pub type Values = [(&'static str, Arity)];

#[derive(Clone, Copy, PartialEq)]
#[allow(dead_code, reason = "only some MLIR versions have an optional operand")]
pub enum Arity {
    Single,
    Optional,
    Variadic,
}

pub struct AttributeDefinition {
    pub name: Key,
    pub kind: AttributeKind,
    pub required: bool,
}

impl Definition {
    /// Fails the build if the op does not fit a draft's arrays.
    pub const fn checked(self) -> Self {
        let fits = self.operands.len() <= MAX_OPERANDS
            && self.results.len() <= MAX_RESULTS
            && self.regions.len() <= MAX_REGIONS
            && self.attributes.len() <= MAX_ATTRIBUTES;
        assert!(fits, "this op has more fields than the `MAX_*` constants allow");
        self
    }

    pub fn describes(&self, operation: OperationRef) -> bool {
        ir::name_of(operation) == self.name
    }

    pub fn claim<'c>(&self, operation: Operation<'c>) -> Result<Owned<'c>, Operation<'c>> {
        if self.describes(ir::borrow(&operation)) { Ok(Owned::new(operation)) } else { Err(operation) }
    }
}

impl AttributeDefinition {
    #[inline]
    pub fn check(&self, cache: &Cache, value: Attribute) -> Result<()> {
        let name = self.name.text;
        ensure!(value.belongs_to(cache), "`{name}` belongs to another context");
        ensure!(self.kind.admits(value), "`{name}` must be {}, not {}", self.kind, attribute::excerpt(value));
        Ok(())
    }

    /// A bound takes the element type of the op's first operand. Other attributes stay as they are.
    #[inline]
    pub fn fitted<'c>(&self, value: Attribute<'c>, first: Value<'c, '_>) -> Result<Attribute<'c>> {
        if !matches!(self.kind, AttributeKind::Number) {
            return Ok(value);
        }
        attribute::number_like(value, first).ok_or_else(|| {
            error!(Invalid, "`{}` of {value} does not fit {}", self.name.text, ir::type_of(first))
        })
    }
}

/// Where field `index` lies among the `total` operands or results of an op.
pub fn positions(fields: &Values, index: usize, total: usize) -> Range<usize> {
    let varying = (total + 1).saturating_sub(fields.len());
    let length = |&(_, arity): &(&str, Arity)| if arity == Arity::Single { 1 } else { varying };
    let start: usize = fields[..index].iter().map(length).sum();
    start..start + length(&fields[index])
}

/// The name of the operand or result at `position`, with its index if it is one of several.
#[cold]
pub fn name_at(fields: &Values, position: usize, total: usize) -> String {
    let named = fields.iter().enumerate().find_map(|(index, &(name, arity))| {
        let range = positions(fields, index, total);
        range.contains(&position).then(|| match arity {
            Arity::Variadic => format!("{name}[{}]", position - range.start),
            _ => name.to_owned(),
        })
    });
    named.unwrap_or_else(|| format!("value {position}"))
}
