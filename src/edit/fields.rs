//! The core behind the views' `set_*`.

use std::ops::Range;

use melior::ir::{OperationRef, Value};

use super::Editor;
use crate::Result;
use crate::mlir::attribute::ToAttribute;
use crate::mlir::{creation, edit, ir};
use crate::ops::definition::{Definition, positions};

impl<'c> Editor<'c, '_> {
    pub(crate) fn set_attribute(
        &self,
        operation: OperationRef<'c, '_>,
        definition: &Definition,
        field: usize,
        value: &(impl ToAttribute<'c> + ?Sized),
    ) -> Result<()> {
        let operation = self.own(operation)?;
        let field = &definition.attributes[field];
        let mut value = value.to_attribute(&self.cache);
        field.check(&self.cache, value).map_err(|error| ir::blame(operation, error))?;
        if let Some(first) = ir::operands(operation).next() {
            value = field.fitted(value, first).map_err(|error| ir::blame(operation, error))?;
        }
        creation::set_attribute(operation, field.name.text, value);
        Ok(())
    }

    pub(crate) fn set_operands<'e>(
        &self,
        operation: OperationRef<'c, 'e>,
        definition: &Definition,
        field: usize,
        values: &[Value<'c, 'e>],
    ) -> Result<()> {
        let count = ir::operands(self.own(operation)?).len();
        self.splice_operands(operation, positions(definition.operands, field, count), values)
    }

    pub(crate) fn splice_operands<'e>(
        &self,
        operation: OperationRef<'c, 'e>,
        range: Range<usize>,
        values: &[Value<'c, 'e>],
    ) -> Result<()> {
        let mut operands: Vec<_> = ir::operands(self.own(operation)?).collect();
        for &value in values {
            self.require_visible(self.own_value(value)?, operation)
                .map_err(|error| ir::blame(operation, error))?;
        }
        operands.splice(range, values.iter().copied());
        edit::set_operands(operation, &operands);
        Ok(())
    }
}
