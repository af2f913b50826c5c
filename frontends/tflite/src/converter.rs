//! The walk over a model's operators.

use std::cell::RefCell;

use anyhow::{Context as _, Result, bail, ensure};
use melior_tosa::melior::Context;
use melior_tosa::quantized::{Origin, Quantized};
use melior_tosa::{Graph, Output, Size, Tensor};
use tosa_frontend::problems::{Problems, cause};
use tosa_frontend::sizes::{GivenSizes, Place};
use tosa_frontend::{Conversion, Options};

use crate::model::{Model, Operator};
use crate::node::Node;
use crate::operators;

#[derive(Clone)]
pub enum Value<'c> {
    Plain(Tensor<'c>),
    Real(Quantized<'c>),
}

#[derive(Clone, Default)]
enum Slot<'c> {
    #[default]
    Unset,
    Value(Value<'c>),
    /// A problem has left it without a value. Its users are not blamed for that.
    Failed,
}

pub struct Converter<'c, 'm> {
    pub graph: Graph<'c>,
    pub model: &'m Model<'m>,
    pub options: &'m Options,
    pub notes: RefCell<Problems>,
    slots: RefCell<Vec<Slot<'c>>>,
    constants: RefCell<Vec<Option<Tensor<'c>>>>,
}

pub fn convert<'c>(context: &'c Context, model: &Model, options: &Options) -> Result<Conversion<'c>> {
    let converter = Converter {
        graph: options.graph(context)?,
        model,
        options,
        notes: RefCell::default(),
        slots: RefCell::new(vec![Slot::Unset; model.tensors.len()]),
        constants: RefCell::new(vec![None; model.tensors.len()]),
    };
    let mut problems = Problems::default();
    options.refuse_unknown_values(
        &model.inputs.iter().map(|&index| model.tensors[index].name).collect::<Vec<_>>(),
    )?;
    let mut sizes = GivenSizes::new(&options.dimensions);
    for (position, &index) in model.inputs.iter().enumerate() {
        let value = converter.declare(index, position, &mut sizes);
        let value = value.map_err(|error| problems.add("input", model.tensors[index].name, &cause(&error)));
        converter.slots.borrow_mut()[index] = value.map_or(Slot::Failed, Slot::Value);
    }
    sizes.refuse_unused()?;
    for operator in &model.operators {
        let name = operator.outputs.first().map_or("", |&index| model.tensors[index].name);
        let values = converter.graph.with_label(name, || converter.apply(operator, name));
        let values =
            values.map_err(|error| problems.add(&operator.name, name, &cause(&error))).ok().flatten();
        for (position, &index) in operator.outputs.iter().enumerate() {
            converter.slots.borrow_mut()[index] =
                values.as_ref().map_or(Slot::Failed, |values| Slot::Value(values[position].clone()));
        }
    }
    let mut outputs = Vec::new();
    for &index in model.outputs.iter().filter(|&&index| !converter.has_failed(index)) {
        match converter.output(index) {
            Ok(output) => outputs.push(output),
            Err(error) => problems.add("output", model.tensors[index].name, &cause(&error)),
        }
    }
    ensure!(problems.additions() == 0, "{}", problems.lines().join("\n"));
    ensure!(!outputs.is_empty(), "the model has no outputs");
    let notes = converter.notes.take().lines().into_iter().map(|line| format!("note: {line}"));
    Conversion::new(converter.graph.to_module_of(&outputs)?, notes.collect(), options)
}

impl<'c> Converter<'c, '_> {
    fn has_failed(&self, index: usize) -> bool {
        matches!(self.slots.borrow()[index], Slot::Failed)
    }

    /// As the file stores it.
    pub fn constant(&self, index: usize) -> Result<Option<Tensor<'c>>> {
        if self.constants.borrow()[index].is_none() && matches!(self.slots.borrow()[index], Slot::Unset) {
            let constant = self.model.tensors[index].constant()?;
            self.constants.borrow_mut()[index] =
                constant.map(|values| self.graph.constant_from(values)).transpose()?;
        }
        Ok(self.constants.borrow()[index].clone())
    }

    pub fn value(&self, index: usize) -> Result<Value<'c>> {
        if let Slot::Value(value) = &self.slots.borrow()[index] {
            return Ok(value.clone());
        }
        let declaration = &self.model.tensors[index];
        let tensor = self
            .constant(index)?
            .with_context(|| format!("nothing before it computes {:?}", declaration.name))?;
        if declaration.is_quantized() {
            return Ok(Value::Real(Quantized::new(&tensor, declaration.quantization()?)?));
        }
        Ok(Value::Plain(tensor))
    }

    fn declare(&self, index: usize, position: usize, given: &mut GivenSizes) -> Result<Value<'c>> {
        let declaration = &self.model.tensors[index];
        let element = declaration.element_type()?;
        if let Some(constant) =
            self.options.constant_for(&self.graph, declaration.name, element, &declaration.shape)?
        {
            return Ok(match declaration.is_quantized() {
                true => Value::Real(Quantized::new(&constant, declaration.quantization()?)?),
                false => Value::Plain(constant),
            });
        }
        let size = |(axis, &stored): (usize, &i64)| {
            let place = Place { input: declaration.name, alias: None, position, axis };
            let is_dynamic = declaration.signature.get(axis) == Some(&-1);
            Size::from(
                is_dynamic
                    .then(|| given.find((axis == 0).then_some("batch"), place))
                    .flatten()
                    .unwrap_or(stored),
            )
        };
        let sizes: Vec<_> = declaration.shape.iter().enumerate().map(size).collect();
        if declaration.is_quantized() {
            return Ok(Value::Real(self.graph.quantized_input(
                declaration.name,
                declaration.quantization()?,
                &sizes,
                Origin::Levels,
            )?));
        }
        // Floats that are only quantized are the caller's to quantize.
        let users: Vec<_> =
            self.model.operators.iter().filter(|operator| operator.inputs.contains(&Some(index))).collect();
        if let [Operator { name, is_custom: false, outputs, .. }] = users[..]
            && let ("QUANTIZE", &[levels], false) =
                (name.as_str(), &outputs[..], self.model.outputs.contains(&index))
        {
            return Ok(Value::Real(self.graph.quantized_input(
                declaration.name,
                self.model.tensors[levels].quantization()?,
                &sizes,
                Origin::Floats,
            )?));
        }
        Ok(Value::Plain(self.graph.symbolic_input(declaration.name, declaration.element_type()?, &sizes)?))
    }

    /// None if an input has failed.
    fn apply(&self, operator: &Operator, name: &str) -> Result<Option<Vec<Value<'c>>>> {
        ensure!(!operator.is_custom, "custom operators are not supported");
        let convert = operators::find(&operator.name).context("this operator is not supported")?;
        if operator.inputs.iter().flatten().any(|&index| self.has_failed(index)) {
            return Ok(None);
        }
        ensure!(!operator.outputs.is_empty(), "it has no output");
        let values = convert(&Node { converter: self, operator, name })?;
        ensure!(
            values.len() == operator.outputs.len(),
            "it has {} outputs, and gives {}",
            operator.outputs.len(),
            values.len()
        );
        let finished = values
            .into_iter()
            .zip(&operator.outputs)
            .map(|(value, &index)| self.as_declared(value, index, operator));
        finished.collect::<Result<_>>().map(Some)
    }

    fn as_declared(&self, value: Value<'c>, index: usize, operator: &Operator) -> Result<Value<'c>> {
        let declaration = &self.model.tensors[index];
        let element = declaration.element_type()?;
        ensure!(!declaration.is_int4(), "only constants can have 4 bits");
        match value {
            // Floats that only leave the model, or are quantized again, need no float op.
            Value::Real(_) if operator.name == "DEQUANTIZE" => Ok(value),
            Value::Real(real) => Ok(Value::Real(real.requantize(declaration.quantization()?)?)),
            Value::Plain(tensor) => {
                ensure!(
                    tensor.element_type() == element,
                    "its output is declared as {element}, but is {}",
                    tensor.element_type()
                );
                Ok(if declaration.is_quantized() {
                    Value::Real(Quantized::new(&tensor, declaration.quantization()?)?)
                } else {
                    Value::Plain(tensor)
                })
            }
        }
    }

    fn output(&self, index: usize) -> Result<Output<'c>> {
        let declaration = &self.model.tensors[index];
        match self.value(index)? {
            Value::Real(real) => {
                let origin =
                    if declaration.element_type()?.is_float() { Origin::Floats } else { Origin::Levels };
                Ok(Output::quantized(declaration.name, &real, origin)?)
            }
            Value::Plain(tensor) if tensor.shape().contains(&0) => {
                bail!("it is empty, and TOSA has no empty tensors")
            }
            Value::Plain(tensor) => Ok(Output::new(declaration.name, &tensor)),
        }
    }
}
