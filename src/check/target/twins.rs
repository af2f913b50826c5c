//! Ops that MLIR's validation cannot tell apart. It takes about 0.1 ms for each op, so it gets one of each.

use std::collections::HashMap;

use melior::ir::{Module, OperationRef, TypeLike, Value};

use crate::check::constant_attribute;
use crate::mlir::creation::Handle;
use crate::mlir::{edit, ir, ownership};
use crate::types::TensorType;
use crate::{ElementType, ops};

/// Takes each of `operations` out of its block if an earlier one is its twin. Returns, by the position of
/// that first one, the positions of its twins.
pub fn remove(operations: &[OperationRef]) -> HashMap<usize, Vec<usize>> {
    let Some(&first) = operations.first() else { return HashMap::new() };
    let removed = Module::new(ir::location(first));
    let (mut firsts, mut twins) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
    for (position, &operation) in operations.iter().enumerate() {
        let Some(features) = features(operation) else { continue };
        let first = *firsts.entry(features).or_insert(position);
        if first != position {
            twins.entry(first).or_default().push(position);
            for (old, new) in ir::results(operation).zip(ir::results(operations[first])) {
                edit::replace_uses(old.into(), new.into());
            }
            ownership::drop_operands(operation);
            edit::move_to_end(removed.body(), operation);
        }
    }
    twins
}

/// All that validation looks at, as addresses. None for an op that is always validated itself.
fn features(operation: OperationRef) -> Option<Vec<usize>> {
    let definition = ops::definition(ir::name_of(operation))?;
    let block = ir::block_of(operation)
        .filter(|_| definition.regions.is_empty() && !definition.results.is_empty())?;
    let mut features =
        vec![std::ptr::from_ref(definition).addr(), block.to_raw().ptr.addr(), ir::operands(operation).len()];
    for operand in ir::operands(operation) {
        let is_local = ir::defining_block(operand) == Some(block);
        // Twins among constants and shapes have become one value by now.
        let is_read = !is_local || !ir::type_of(operand).is_tensor() || constant_attribute(operand).is_some();
        features.push(if is_read { ir::id(operand) } else { ir::type_of(operand).pointer().addr() });
    }
    // Validation reads the values of zero points, shifts and scales, which have rank 1, and of indices.
    let is_weight = |value: Value| {
        TensorType::try_from(ir::type_of(value)).is_ok_and(|own| {
            own.shape().is_some_and(|shape| shape.len() > 1)
                && !matches!(own.element_type(), ElementType::I32 | ElementType::I64)
        })
    };
    if definition.name != ops::ConstOperation::NAME || !is_weight(ir::first_result(operation)) {
        let attributes = definition.attributes.iter().map(|field| ir::attribute(operation, field.name.text));
        features.extend(attributes.map(|attribute| attribute.map_or(0, |own| own.pointer().addr())));
    }
    features.extend(ir::results(operation).map(|result| ir::type_of(result.into()).pointer().addr()));
    Some(features)
}
