//! The forms on which MLIR's verifier crashes.
//!
//! `verify` refuses these among much else. Reading a file refuses no more than MLIR does, so that a
//! module which breaks the specification can still be looked at.

use melior::ir::{OperationRef, Value};

use super::constant_attribute;
use crate::Result;
use crate::error::ensure;
use crate::mlir::cache::Cache;
use crate::mlir::{diagnostics, ir, resource, types};
use crate::ops::{self, ConstShapeOperationRef, MulOperation, ReshapeOperation};
use crate::types::{DYNAMIC, sizes};

/// Runs MLIR's verifier alone on a module that has just been parsed.
pub fn verify_as_mlir_does(cache: &Cache, module: OperationRef) -> Result<()> {
    let operations = ir::descendants(module);
    // An op's verifier trusts the constants that it reads, and may run before theirs.
    for &operation in &operations {
        if ["tosa.const", "tosa.const_shape", "arith.constant"].contains(&ir::name_of(operation)) {
            diagnostics::verify(cache, operation)?;
        }
    }
    for &operation in &operations {
        refuse_resources(operation)
            .and_then(|()| refuse_division_by_zero(operation))
            .map_err(|error| ir::blame(operation, error))?;
    }
    diagnostics::verify(cache, module)
}

/// The verifier reads zero points, and the shift of a `mul` of floats.
fn refuse_resources(operation: OperationRef) -> Result<()> {
    let Some(definition) = ops::definition(ir::name_of(operation)) else { return Ok(()) };
    let gives_integers = || {
        let result =
            ir::results(operation).find_map(|result| types::split_tensor(ir::type_of(result.into())));
        result.is_some_and(|(element, _)| melior::ir::TypeLike::is_integer(&element))
    };
    for (&(name, _), operand) in definition.operands.iter().zip(ir::operands(operation)) {
        let is_read = name.ends_with("_zp")
            || name == "shift" && definition.name == MulOperation::NAME && !gives_integers();
        ensure!(
            kind = Unsupported,
            !(is_read && constant_attribute(operand).is_some_and(resource::is_resource)),
            "{name} must be a `dense<..>` constant, because MLIR cannot verify a resource here"
        );
    }
    Ok(())
}

/// The -1 of a `reshape` is the number of elements over the product of the other sizes.
fn refuse_division_by_zero(operation: OperationRef) -> Result<()> {
    let (ReshapeOperation::NAME, &[input, shape]) =
        (ir::name_of(operation), &ir::operands(operation).collect::<Vec<_>>()[..])
    else {
        return Ok(());
    };
    let Some(constant) = ir::defining_operation(shape).and_then(ConstShapeOperationRef::new) else {
        return Ok(());
    };
    let values = constant.properties()?.values;
    let (open, given): (Vec<i64>, Vec<i64>) = values.iter().partition(|&&size| size == -1 || size == DYNAMIC);
    let divides = !open.is_empty() && is_static(input);
    ensure!(
        !divides || given.into_iter().fold(1, i64::wrapping_mul) != 0,
        "shape is {values:?}, but sizes must be positive, with at most one -1"
    );
    Ok(())
}

fn is_static(value: Value) -> bool {
    types::split_tensor(ir::type_of(value))
        .and_then(|(_, shape)| shape)
        .is_some_and(|shape| sizes::is_static(&shape))
}
