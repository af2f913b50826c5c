//! What a function takes, and whether some arrays are that.

use melior::ir::OperationRef;

use super::Array;
use super::rewriter::tensor_type;
use crate::error::{ensure, error};
use crate::mlir::function;
use crate::mlir::ir;
use crate::types::TensorType;
use crate::types::sizes;
use crate::{ElementType, Result};

pub struct Signature {
    pub name: String,
    /// With unsigned element types where the function marks them so.
    pub inputs: Vec<TensorType>,
    pub unsigned_outputs: Vec<bool>,
}

pub fn unsigned(element: ElementType) -> ElementType {
    match element {
        ElementType::I8 => ElementType::U8,
        ElementType::I16 => ElementType::U16,
        other => other,
    }
}

impl Signature {
    pub fn of(operation: OperationRef) -> Result<Self> {
        let arguments = ir::arguments(function::body(operation)).enumerate().map(|(index, argument)| {
            let r#type = tensor_type(argument)?;
            let marked = function::is_unsigned(operation, function::Side::Inputs, index);
            Ok(if marked { r#type.with_element_type(unsigned(r#type.element_type())) } else { r#type })
        });
        let results = ir::operands(function::terminator(operation)).enumerate().map(|(index, result)| {
            Ok(tensor_type(result)?.element_type().is_unsigned()
                || function::is_unsigned(operation, function::Side::Outputs, index))
        });
        Ok(Self {
            name: function::name(operation),
            inputs: arguments.collect::<Result<_>>()?,
            unsigned_outputs: results.collect::<Result<_>>()?,
        })
    }

    /// The types that the function has with these arrays in place of its dynamic sizes.
    pub fn accept(&self, arrays: &[Array]) -> Result<Vec<TensorType>> {
        let name = &self.name;
        ensure!(
            arrays.len() == self.inputs.len(),
            "`{name}` takes {} inputs, but {} are given",
            self.inputs.len(),
            arrays.len()
        );
        let accept = |(index, (wanted, array)): (usize, (&TensorType, &Array))| {
            let (element, given) =
                (wanted.element_type(), TensorType::new(array.element_type(), array.shape())?);
            let fits = wanted.shape().is_none_or(|shape| sizes::unify_shapes(shape, array.shape()).is_some());
            // An unsigned input is signless in TOSA, so its bits may come as either.
            if !fits || ![element, element.signless(), element.container()].contains(&array.element_type()) {
                return Err(error!(Invalid, "input {index} of `{name}` must be {wanted}, but is {given}"));
            }
            if array.element_type() != element && element.container() != element {
                array.clone().with_element_type(element)?;
            }
            Ok(given.with_element_type(element.signless()))
        };
        self.inputs.iter().zip(arrays).enumerate().map(accept).collect()
    }

    /// The inputs' types, if they leave nothing to learn at run time.
    pub fn static_inputs(&self) -> Option<Vec<TensorType>> {
        let fixed = |input: &TensorType| {
            input
                .shape()
                .is_some_and(sizes::is_static)
                .then(|| input.with_element_type(input.element_type().signless()))
        };
        self.inputs.iter().map(fixed).collect()
    }
}
