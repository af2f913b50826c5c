//! What MLIR's verifier lets through, and a back end would read as something else.

use std::collections::HashSet;

use melior::ir::{AttributeLike, Module, OperationRef, Value};

use crate::error::ensure;
use crate::mlir::attribute::FromAttribute;
use crate::mlir::{function, ir, types};
use crate::ops::{ConcatShapeOperation, RescaleOperationRef, TosaOperationRef, VariableOperationRef};
use crate::types::TensorType;
use crate::{Constant, Result};

/// The checks that `verify` adds for an op.
pub fn require_one_meaning(operation: OperationRef) -> Result<()> {
    match TosaOperationRef::new(operation) {
        None => return Ok(()),
        Some(TosaOperationRef::Rescale(rescale)) => require_unsigned_flags(rescale)?,
        Some(TosaOperationRef::Variable(variable)) => require_initial_type(variable)?,
        Some(_) => {}
    }
    refuse_ignored_options(operation)
}

/// MLIR's dialect has unsigned types, and TOSA computes with none.
pub fn refuse_unsigned_arithmetic(operation: OperationRef) -> Result<()> {
    use TosaOperationRef::*;
    let Some(view) = TosaOperationRef::new(operation) else { return Ok(()) };
    match view {
        Const(_) | Concat(_) | Identity(_) | Pad(_) | Reshape(_) | Reverse(_) | Slice(_) | Tile(_)
        | Transpose(_) | Rescale(_) => Ok(()),
        _ => {
            for value in ir::operands(operation).chain(ir::results(operation).map(Value::from)) {
                ensure!(
                    kind = Unsupported,
                    !is_unsigned(value),
                    "has no lowering for {}; `rescale` it to a signed type",
                    TensorType::try_from(ir::type_of(value))?.element_type()
                );
            }
            Ok(())
        }
    }
}

fn is_unsigned(value: Value) -> bool {
    TensorType::try_from(ir::type_of(value)).is_ok_and(|own| own.element_type().is_unsigned())
}

fn require_unsigned_flags(rescale: RescaleOperationRef) -> Result<()> {
    let properties = rescale.properties()?;
    ensure!(
        properties.input_unsigned || !is_unsigned(rescale.input()?),
        "the input's type is unsigned, and `input_unsigned` is false"
    );
    ensure!(
        properties.output_unsigned || !is_unsigned(rescale.output()?.into()),
        "the output's type is unsigned, and `output_unsigned` is false"
    );
    Ok(())
}

fn require_initial_type(variable: VariableOperationRef) -> Result<()> {
    let properties = variable.properties()?;
    let Some(values) = properties.initial_value else { return Ok(()) };
    let fits = types::split_tensor(values.r#type()).is_some_and(|(element, shape)| {
        element == properties.r#type && shape.is_some_and(|shape| shape[..] == properties.var_shape[..])
    });
    ensure!(fits, "the initial value is not of the variable's type");
    Ok(())
}

/// Options that other ops or later versions have. Those write a flag even where it is off.
fn refuse_ignored_options(operation: OperationRef) -> Result<()> {
    for name in ir::discardable_names(operation) {
        let Some(value) = ir::attribute(operation, &name) else { continue };
        let matters = match name.as_str() {
            "dilation" => true,
            "input_unsigned" | "output_unsigned" => bool::from_attribute(value) == Some(true),
            _ => false,
        };
        ensure!(!matters, "the op has no `{name}`, and MLIR would ignore it");
    }
    Ok(())
}

/// Whether the op is arithmetic on shapes whose result is the size of a `reshape` or a `slice`.
/// Those take a -1 for "all the rest", which a difference of sizes does not mean.
pub fn computes_sizes(operation: OperationRef) -> bool {
    use TosaOperationRef::*;
    if !matches!(
        TosaOperationRef::new(operation),
        Some(AddShape(_) | SubShape(_) | MulShape(_) | MinShape(_))
    ) {
        return false;
    }
    let mut pending: Vec<_> = ir::results(operation).map(Value::from).collect();
    let mut seen = HashSet::new();
    while let Some(value) = pending.pop() {
        for user in ir::users(value) {
            if matches!(TosaOperationRef::new(user), Some(Reshape(_) | Slice(_))) {
                return true;
            }
            if ir::name_of(user) == ConcatShapeOperation::NAME {
                pending
                    .extend(ir::results(user).map(Value::from).filter(|&joined| seen.insert(ir::id(joined))));
            }
        }
    }
    false
}

pub fn refuse_negative_sizes(sizes: &[i64]) -> Result<()> {
    ensure!(sizes.iter().all(|&size| size >= 0), "the sizes come to {sizes:?}, and cannot be negative");
    Ok(())
}

pub fn variables<'c, 'a>(module: &'a Module<'c>) -> Vec<VariableOperationRef<'c, 'a>> {
    ir::descendants(module.as_operation()).into_iter().filter_map(VariableOperationRef::new).collect()
}

/// The name and first value of each variable: zeros where it has none.
pub fn initial_values(module: &Module) -> Result<Vec<(String, Constant)>> {
    let initial = |variable: &VariableOperationRef| {
        let properties = variable.properties()?;
        let zeros = || Constant::from_integers(properties.r#type.try_into()?, &properties.var_shape, &[0]);
        let value = properties.initial_value.map_or_else(zeros, Constant::from_attribute)?;
        Ok((function::name(variable.as_operation()), value))
    };
    variables(module)
        .iter()
        .map(|variable| initial(variable).map_err(|error| ir::blame(variable.as_operation(), error)))
        .collect()
}
