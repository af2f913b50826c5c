//! Carries real input shapes through a function, and folds the ops that compute shapes.

use melior::ir::{OperationRef, Type, Value};

use super::lowering::rewriter::{Rewriter, shape_of, tensor_type};
use crate::Result;
use crate::checked::{inferred_types, known_values};
use crate::error::{ensure, error};
use crate::mlir::cache::Cache;
use crate::mlir::{edit, function, ir};
use crate::ops::TosaOperationRef;
use crate::types::sizes::{self, Sizes};
use crate::types::{ShapeType, TensorType};

/// Afterwards every tensor in the function is static, and every rule holds with those sizes.
pub fn function<'c>(cache: &Cache<'c>, entry: OperationRef<'c, '_>, inputs: &[TensorType]) -> Result<()> {
    for (argument, r#type) in ir::arguments(function::body(entry)).zip(inputs) {
        edit::set_type(argument, r#type.to_type(cache.context()));
    }
    ir::children(entry).try_for_each(|operation| refine(cache, operation))?;
    function::update_type(cache.context(), entry);
    Ok(())
}

fn refine<'c>(cache: &Cache<'c>, operation: OperationRef<'c, '_>) -> Result<()> {
    let rewriter = Rewriter::before(cache, operation);
    let operands: Vec<_> = ir::operands(operation).collect();
    let here = || {
        if let Some(TosaOperationRef::Slice(slice)) = TosaOperationRef::new(operation) {
            let (input, starts, sizes) = (
                shape_of(operands[0])?,
                known_values(cache, operands[1])?,
                known_values(cache, slice.size()?)?,
            );
            if let (Some(starts), Some(sizes)) = (starts, sizes)
                && sizes.contains(&-1)
                && input.len() == sizes.len()
            {
                let to_the_end = (0..sizes.len()).map(|axis| {
                    if sizes[axis] == -1 { (input[axis] - starts[axis]).max(0) } else { sizes[axis] }
                });
                rewriter.set_operand(2, rewriter.shape(&to_the_end.collect::<Sizes>())?);
            }
        }
        for block in ir::regions(operation).flat_map(ir::blocks) {
            let passed = &operands[operands.len() - ir::arguments(block).len()..];
            ir::arguments(block)
                .zip(passed)
                .try_for_each(|(argument, &value)| narrow(argument, ir::type_of(value)))?;
            ir::operations(block).try_for_each(|inner| refine(cache, inner))?;
        }
        let is_cast = ir::name_of(operation) == "tensor.cast";
        let inferred = if is_cast {
            Some([ir::type_of(operands[0])].into_iter().collect())
        } else {
            inferred_types(cache, operation)?
        };
        for (index, result) in ir::results(operation).map(Value::from).enumerate() {
            narrow(result, inferred.as_ref().map_or(ir::type_of(result), |types| types[index]))?;
        }
        Ok(is_cast)
    };
    if here().map_err(|error| ir::blame_once(operation, error))? {
        rewriter.replace(operands[0]);
        return Ok(());
    }
    fold_shape(cache, operation)
}

fn narrow(value: Value, actual: Type) -> Result<()> {
    if ShapeType::try_from(actual).is_ok() {
        return Ok(());
    }
    let (declared, found) = (tensor_type(value)?, TensorType::try_from(actual)?);
    ensure!(
        kind = Unsupported,
        found.shape().is_some_and(sizes::is_static),
        "the sizes of {found} depend on data, and there is no lowering for that"
    );
    if declared
        .shape()
        .zip(found.shape())
        .is_some_and(|(declared, found)| sizes::unify_shapes(declared, found).is_none())
    {
        return Err(error!(Invalid, "these inputs give {found} where the module has {declared}"));
    }
    edit::set_type(value, actual);
    Ok(())
}

/// No pass lowers `dim` or shape arithmetic, so one whose values are known becomes a `const_shape`.
pub fn fold_shape<'c>(cache: &Cache<'c>, operation: OperationRef<'c, '_>) -> Result<()> {
    let is_shape = |result: &Value| ShapeType::try_from(ir::type_of(*result)).is_ok();
    if ir::operands(operation).len() > 0
        && let Some(result) = ir::results(operation).next().map(Value::from).filter(is_shape)
    {
        let values = known_values(cache, result)?.filter(|values| sizes::is_static(values));
        let unknown = || {
            ir::blame(
                operation,
                error!(
                    Unsupported,
                    "there is no lowering for a shape that is unknown until the function runs"
                ),
            )
        };
        let rewriter = Rewriter::before(cache, operation);
        let folded = rewriter.shape(&values.ok_or_else(unknown)?)?;
        rewriter.replace(folded);
    }
    Ok(())
}
