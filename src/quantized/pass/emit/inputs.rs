//! The integer function's inputs and outputs.

use super::{Emitter, Value};
use crate::error::error;
use crate::mlir::function::Marks;
use crate::quantized::pass::network::Id;
use crate::quantized::{Origin, Quantized};
use crate::{Output, Result};

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn input(&self, id: Id, index: usize) -> Result<Value<'c>> {
        let port = &self.plan.network.signature.inputs()[index];
        let (element, sizes) = (port.tensor_type().element_type(), self.plan.network.input_sizes(index)?);
        let own = port.marks();
        let value = if element.is_float() {
            let quantization =
                self.measured(id).map_or_else(|| self.plan.stated_for_input(id), |own| Ok(Some(own)))?;
            // It is declared all the same, since it may give the graph its sizes.
            let Some(quantization) = quantization else {
                self.graph.symbolic_input("", element, &sizes)?;
                return Err(error!(
                    Unsupported,
                    "the model uses this input before it is quantized, so it has no scale"
                ));
            };
            Value::Real(self.graph.quantized_input("", quantization, &sizes, Origin::Floats)?)
        } else {
            Value::Plain(self.graph.symbolic_input("", element, &sizes)?.retyped(element.signless()))
        };
        if let Some(input) = self.graph.0.inputs.borrow_mut().last_mut() {
            let kept = if element.is_float() { input.marks.clone() } else { own.clone() };
            input.marks = Marks {
                name: own.name.clone(),
                alias: own.alias.clone(),
                unsigned: input.marks.unsigned,
                ..kept
            };
        }
        Ok(value)
    }

    /// None if its value has been refused.
    pub(super) fn output(&self, index: usize) -> Result<Option<Output<'c>>> {
        let (id, port) = (self.plan.network.outputs[index], &self.plan.network.signature.outputs()[index]);
        let element = port.tensor_type().element_type();
        let quantized = |value: &Quantized<'c>, origin| {
            let output = Output::quantized("", value, origin)?;
            let Marks { name, alias, .. } = port.marks().clone();
            Ok(Some(Output { marks: Marks { name, alias, ..output.marks }, ..output }))
        };
        match &self.values[id] {
            None => Ok(None),
            Some(_) if element.is_float() => quantized(&self.real(id)?, Origin::Floats),
            Some(Value::Stated(value, stated))
                if stated.as_it_is().is_some()
                    && stated.integers.element == element
                    && port.quantization().is_none() =>
            {
                quantized(value, Origin::Levels)
            }
            Some(_) => {
                Ok(Some(Output { tensor: self.plain(id)?.retyped(element), marks: port.marks().clone() }))
            }
        }
    }
}
