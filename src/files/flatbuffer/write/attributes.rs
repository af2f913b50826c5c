//! An op's attributes and bodies as the fields of its table.

use melior::ir::{OperationRef, Type};

use super::Writer;
use super::buffer::Field;
use crate::attributes::Number;
use crate::attributes::kind::{AttributeKind, case_position};
use crate::error::error;
use crate::files::flatbuffer::numbering;
use crate::mlir::attribute::{self, FromAttribute};
use crate::mlir::ir;
use crate::types::TensorType;
use crate::{Constant, Result, ops};

impl<'c> Writer<'c, '_> {
    pub(super) fn attribute(&mut self, operation: OperationRef<'c, '_>, name: &str) -> Result<Field<'c>> {
        let definition = ops::definition(ir::name_of(operation)).expect("an op with fields is TOSA's");
        if let Some(position) = definition.regions.iter().position(|&region| region == name) {
            let body = ir::regions(operation).nth(position).and_then(|region| ir::blocks(region).next());
            let own = self.unique(name, self.taken.len());
            return Ok(Field::Offset(self.region(
                &own,
                body.expect("a verified region has a block"),
                None,
                String::new(),
            )?));
        }
        let kind = definition
            .attributes
            .iter()
            .find(|field| field.name.text == name)
            .expect("the op has the field")
            .kind;
        let value = ir::attribute(operation, name);
        let unreadable = || error!(Invalid, "`{name}` cannot be written");
        Ok(match kind {
            AttributeKind::Bool => Field::Byte(value.and_then(bool::from_attribute).unwrap_or(false).into()),
            AttributeKind::Enum(cases) => Field::Word(numbering::case_number(
                value.and_then(|value| case_position(cases, value)).map(|at| cases[at]),
            )),
            AttributeKind::Integer(_) => {
                Field::Word(value.and_then(i32::from_attribute).ok_or_else(unreadable)? as u32)
            }
            AttributeKind::Type => {
                self.element(value.and_then(Type::from_attribute).ok_or_else(unreadable)?.try_into()?)?
            }
            AttributeKind::String => Field::Offset(
                self.buffer.text(&value.and_then(String::from_attribute).ok_or_else(unreadable)?),
            ),
            AttributeKind::Number => {
                let element = TensorType::try_from(ir::type_of(
                    ir::operands(operation).next().ok_or_else(unreadable)?,
                ))?
                .element_type();
                let bound = match value.and_then(Number::from_attribute).ok_or_else(unreadable)? {
                    Number::Integer(number) => Constant::from_integers(element, &[], &[number])?,
                    Number::Float(number) => Constant::from_floats(element, &[], &[number])?,
                };
                self.buffer.data(&[bound.stored(), &[0; 8]].concat()[..8])
            }
            _ => self.buffer.integers(&value.and_then(attribute::integers).ok_or_else(unreadable)?)?,
        })
    }
}
