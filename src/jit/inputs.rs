//! Whether some arrays are what a function takes.

use super::Array;
use crate::error::{ensure, error};
use crate::types::{TensorType, sizes};
use crate::{Result, Signature};

/// The signless types that the function has with these arrays in place of its dynamic sizes.
pub fn accept(signature: &Signature, arrays: &[Array]) -> Result<Vec<TensorType>> {
    let name = signature.name();
    let ports = signature.inputs();
    ensure!(
        arrays.len() == ports.len(),
        "`{name}` takes {} inputs, but {} are given",
        ports.len(),
        arrays.len()
    );
    let mut types = Vec::new();
    for (index, (port, array)) in ports.iter().zip(arrays).enumerate() {
        let wanted = port.tensor_type();
        let element = wanted.element_type();
        let given = TensorType::new(array.element_type(), array.shape())?;
        // An unsigned input is signless in TOSA, so its bits may come as either.
        let has_bits = [element, element.signless(), element.container()].contains(&array.element_type());
        if !wanted.admits(array.shape()) || !has_bits {
            return Err(error!(Invalid, "input {index} of `{name}` must be {wanted}, but is {given}"));
        }
        if array.element_type() != element && element.container() != element {
            array.clone().with_element_type(element)?;
        }
        types.push(given.with_element_type(element.signless()));
    }
    signature.check_size_names(arrays.iter().map(Array::shape))?;
    Ok(types)
}

/// The signless types of the inputs, if they leave nothing to learn at run time.
pub fn if_static(types: &[TensorType]) -> Option<Vec<TensorType>> {
    let fixed = |input: &TensorType| {
        input
            .shape()
            .is_some_and(sizes::is_static)
            .then(|| input.with_element_type(input.element_type().signless()))
    };
    types.iter().map(fixed).collect()
}
