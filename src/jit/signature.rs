//! What a function takes, and whether some arrays are that.

use melior::ir::OperationRef;

use super::Array;
use crate::error::{ensure, error};
use crate::types::TensorType;
use crate::types::sizes;
use crate::{Port, Result};

pub struct Signature {
    pub name: String,
    /// With unsigned element types where the function marks them so.
    pub inputs: Vec<TensorType>,
    pub unsigned_outputs: Vec<bool>,
    ports: crate::Signature,
}

impl Signature {
    pub fn of(operation: OperationRef) -> Result<Self> {
        let all = crate::Signature::of_function(operation)?;
        let is_unsigned = |port: &Port| port.tensor_type().element_type().is_unsigned();
        Ok(Self {
            name: all.name().to_owned(),
            inputs: all.inputs().iter().map(|port| port.tensor_type().clone()).collect(),
            unsigned_outputs: all.outputs().iter().map(is_unsigned).collect(),
            ports: all,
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
            let element = wanted.element_type();
            let given = TensorType::new(array.element_type(), array.shape())?;
            let fits = wanted.admits(array.shape());
            // An unsigned input is signless in TOSA, so its bits may come as either.
            if !fits || ![element, element.signless(), element.container()].contains(&array.element_type()) {
                return Err(error!(Invalid, "input {index} of `{name}` must be {wanted}, but is {given}"));
            }
            if array.element_type() != element && element.container() != element {
                array.clone().with_element_type(element)?;
            }
            Ok(given.with_element_type(element.signless()))
        };
        let types = self.inputs.iter().zip(arrays).enumerate().map(accept).collect::<Result<_>>()?;
        self.ports.check_size_names(arrays.iter().map(Array::shape))?;
        Ok(types)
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
