//! One operator as an op.

use melior::ir::{Attribute, Location, Operation, Type, Value};
use melior_tosa_flatbuffer::Table;

use super::{Reader, Scope, element_type, note_of};
use crate::Result;
use crate::attributes::Number;
use crate::attributes::kind::AttributeKind;
use crate::error::{ensure, error};
use crate::files::flatbuffer::numbering::{self, Layout, cast, operator};
use crate::files::flatbuffer::{data, ports};
use crate::mlir::attribute::{self, ToAttribute};
use crate::mlir::{creation, edit, ir};
use crate::ops::definition::AttributeDefinition;
use crate::ops::{self, VariableWriteOperation};
use crate::types::TensorType;

impl<'c, 'f> Reader<'c, 'f> {
    pub(super) fn operator(&self, scope: &mut Scope<'c, '_, 'f>, own: Table<'f>) -> Result<()> {
        let context = self.context();
        let number = own.scalar(operator::NUMBER, 0u32)?;
        let layout = self.layouts.get((number as usize).wrapping_sub(1));
        let layout = *layout.ok_or_else(|| error!(Unsupported, "MLIR 22 has no op for operator {number}"))?;
        let outputs = own.texts(operator::OUTPUTS)?;
        let label = Some(note_of(own)?).filter(|note| !note.is_empty() && !ports::is_description(note));
        let label = label.or(outputs.first().copied()).unwrap_or_default();
        let location = Location::name(context, label, Location::unknown(context));
        let blame = |error: crate::Error| error.or_in(layout.name, || Some(format!("{label:?}")));
        let inputs = own.texts(operator::INPUTS)?.into_iter().map(|name| self.value(scope, name, location));
        let inputs = inputs.collect::<Result<Vec<_>>>().map_err(blame)?;
        let results = match layout.name {
            // A constant is made where it is first used.
            "const" | "const_shape" | "variable" => return Ok(()),
            "identity" | "variable_read" | "variable_write"
                if inputs.len() == 1
                    && outputs.len() == 1
                    && ir::type_of(inputs[0]) == self.type_of(scope, outputs[0])? =>
            {
                inputs
            }
            _ => {
                let types = outputs
                    .iter()
                    .map(|name| self.type_of(scope, name))
                    .collect::<Result<Vec<_>>>()
                    .map_err(blame)?;
                let operation =
                    self.operation(layout, own, &types, &inputs, location, scope.depth).map_err(blame)?;
                ir::results(edit::append(scope.block, operation)).map(Value::from).collect()
            }
        };
        for (name, value) in outputs.into_iter().zip(results) {
            if let Some(variable) = self.variable(scope, name)? {
                edit::append(
                    scope.block,
                    VariableWriteOperation::builder(context, location)
                        .with_name(variable)
                        .input_1(value)
                        .build(),
                );
            } else {
                scope.values.insert(name, value);
            }
        }
        Ok(())
    }

    fn operation(
        &self,
        layout: Layout,
        own: Table<'f>,
        results: &[Type<'c>],
        operands: &[Value<'c, '_>],
        location: Location<'c>,
        depth: usize,
    ) -> Result<Operation<'c>> {
        let definition =
            ops::definition(&format!("tosa.{}", layout.name)).expect("MLIR has each op of the list");
        let fields = own.table(operator::ATTRIBUTES)?;
        let mut attributes = Vec::new();
        let mut regions = Vec::new();
        if layout.name == "cast"
            && let Some(fields) = fields
        {
            ensure!(
                kind = Unsupported,
                !fields.flag(cast::INPUT_UNSIGNED)?,
                "MLIR 22 has no cast of unsigned integers"
            );
        }
        for (number, name) in layout.fields() {
            let fields = fields.ok_or_else(|| error!(Parse, "the operator has no attributes"))?;
            let Some(field) = definition.attributes.iter().find(|field| field.name.text == name) else {
                let body = fields.text(number)?;
                let body =
                    self.blocks.get(body).ok_or_else(|| error!(Parse, "the file has no body {body:?}"))?;
                regions.push(self.region(*body, depth + 1)?);
                continue;
            };
            if let Some(value) = self.attribute(field, fields, number, operands.first().copied())? {
                field.check(&self.cache, value)?;
                attributes.push((field.name, value));
            }
        }
        Ok(creation::create(
            &self.cache,
            definition.name,
            location,
            results,
            operands,
            attributes.into_iter(),
            regions.into_iter(),
        ))
    }

    fn attribute(
        &self,
        field: &AttributeDefinition,
        fields: Table,
        number: u16,
        input: Option<Value<'c, '_>>,
    ) -> Result<Option<Attribute<'c>>> {
        let cache = &self.cache;
        Ok(Some(match field.kind {
            AttributeKind::Bool => fields.flag(number)?.to_attribute(cache),
            AttributeKind::Integer(_) => fields.scalar(number, 0i32)?.to_attribute(cache),
            AttributeKind::Type => {
                element_type(fields.scalar(number, 0)?)?.to_type(self.context()).to_attribute(cache)
            }
            AttributeKind::String => fields.text(number)?.to_attribute(cache),
            AttributeKind::Array(32, _) => fields.scalars::<i32>(number)?.to_attribute(cache),
            AttributeKind::Enum(cases) => match fields.scalar(number, 0u32)? {
                0 => return Ok(None),
                found => {
                    let case = cases.iter().find(|&&case| numbering::case_number(Some(case)) == found);
                    cache.attribute(
                        *case.ok_or_else(|| error!(Parse, "`{}` has no case {found}", field.name.text))?,
                    )
                }
            },
            AttributeKind::Number => {
                let unreadable = || error!(Parse, "`{}` cannot be read", field.name.text);
                let input = input.ok_or_else(unreadable)?;
                let bound = data::unpacked(
                    TensorType::try_from(ir::type_of(input))?.element_type(),
                    &[],
                    fields.bytes(number)?,
                )?;
                let value = bound
                    .integers()
                    .map(|values| Number::Integer(values[0]))
                    .or(bound.first().map(Number::Float));
                attribute::number_like(value.ok_or_else(unreadable)?.to_attribute(cache), input)
                    .ok_or_else(unreadable)?
            }
            _ => fields
                .scalars::<i32>(number)?
                .into_iter()
                .map(i64::from)
                .collect::<Vec<_>>()
                .to_attribute(cache),
        }))
    }
}
