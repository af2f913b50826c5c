//! The core behind every getter, `set_*` and `remove_*`.

use melior::ir::operation::OperationResult;
use melior::ir::{Attribute, OperationRef, RegionRef, Value};

use super::definition::{Definition, Values, positions};
use crate::error::error;
use crate::mlir::attribute::{FromAttribute, excerpt};
use crate::mlir::cache::Cache;
use crate::mlir::{creation, ir};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Fields<'c, 'a> {
    definition: &'static Definition,
    operation: OperationRef<'c, 'a>,
}

fn group<T>(
    fields: &Values,
    index: usize,
    all: impl ExactSizeIterator<Item = T>,
) -> std::iter::Take<std::iter::Skip<impl ExactSizeIterator<Item = T>>> {
    let range = positions(fields, index, all.len());
    all.skip(range.start).take(range.len())
}

impl<'c, 'a> Fields<'c, 'a> {
    pub fn new(definition: &'static Definition, operation: OperationRef<'c, 'a>) -> Self {
        Self { definition, operation }
    }

    pub fn operands(self, index: usize) -> impl ExactSizeIterator<Item = Value<'c, 'a>> {
        group(self.definition.operands, index, ir::operands(self.operation))
    }

    pub fn results(self, index: usize) -> impl ExactSizeIterator<Item = OperationResult<'c, 'a>> {
        group(self.definition.results, index, ir::results(self.operation))
    }

    pub fn operand(self, index: usize) -> Result<Value<'c, 'a>> {
        self.operands(index).next().ok_or_else(|| self.missing(self.definition.operands[index].0))
    }

    pub fn result(self, index: usize) -> Result<OperationResult<'c, 'a>> {
        self.results(index).next().ok_or_else(|| self.missing(self.definition.results[index].0))
    }

    pub fn region(self, index: usize) -> Result<RegionRef<'c, 'a>> {
        ir::regions(self.operation).nth(index).ok_or_else(|| self.missing(self.definition.regions[index]))
    }

    pub fn attribute(self, index: usize) -> Result<Attribute<'c>> {
        self.property(index)
    }

    pub fn property<T: FromAttribute<'c>>(self, index: usize) -> Result<T> {
        self.optional_property(index)?.ok_or_else(|| self.missing(self.attribute_name(index)))
    }

    pub fn optional_property<T: FromAttribute<'c>>(self, index: usize) -> Result<Option<T>> {
        let read = |attribute| T::from_attribute(attribute).ok_or_else(|| self.unreadable(index, attribute));
        ir::attribute(self.operation, self.attribute_name(index)).map(read).transpose()
    }

    #[track_caller]
    pub fn set_attribute(self, index: usize, value: Attribute<'c>) {
        let cache = Cache::of_operation(self.operation);
        if let Err(error) = self.definition.attributes[index].check(&cache, value) {
            panic!("{}: {}", self.definition.name, error.message());
        }
        creation::set_attribute(self.operation, self.attribute_name(index), value);
    }

    pub fn remove_attribute(self, index: usize) -> Result<()> {
        self.attribute(index)?;
        creation::remove_attribute(self.operation, self.attribute_name(index));
        Ok(())
    }

    fn attribute_name(self, index: usize) -> &'static str {
        self.definition.attributes[index].name.text
    }

    fn missing(self, name: &str) -> Error {
        ir::blame(self.operation, error!(NotFound, "the op has no `{name}`"))
    }

    fn unreadable(self, index: usize, found: Attribute) -> Error {
        let name = self.attribute_name(index);
        let kind = self.definition.attributes[index].kind;
        ir::blame(self.operation, error!(Invalid, "`{name}` cannot be read as {kind}: {}", excerpt(found)))
    }
}

pub fn debug(name: &str, operation: OperationRef, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
    write!(formatter, "{name}({})", ir::generic_text(operation).trim_end())
}
