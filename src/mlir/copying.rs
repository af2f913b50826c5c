//! Copies of ops in another block.

use std::collections::{HashMap, HashSet};

use melior::ir::{BlockRef, Operation, OperationRef, TypeLike, Value};

use super::{edit, ir};

/// What stands for each value of the originals, by its address.
pub type Copies<'c, 'a> = HashMap<usize, Value<'c, 'a>>;

/// The values from outside an op that it, or an op inside it, uses.
pub fn outer_operands<'c, 'a>(operation: OperationRef<'c, 'a>) -> Vec<Value<'c, 'a>> {
    if ir::regions(operation).len() == 0 {
        return ir::operands(operation).collect();
    }
    let all = ir::with_descendants(operation);
    let own: HashSet<_> = all.iter().copied().flat_map(ir::defined_values).map(ir::id).collect();
    all.into_iter().flat_map(ir::operands).filter(|&operand| !own.contains(&ir::id(operand))).collect()
}

/// Whether its value cannot be an input: TOSA wants many operands constant, and no function takes a shape.
pub fn is_constant_or_shape(operation: OperationRef) -> bool {
    matches!(ir::name_of(operation), "tosa.const" | "arith.constant")
        || ir::name_of(operation).starts_with("tosa.")
            && ir::results(operation).any(|result| is_shape(result.into()))
}

fn is_shape(value: Value) -> bool {
    !ir::type_of(value).is_tensor()
        && super::types::recognise_shape(
            &super::cache::Cache::of_type(ir::type_of(value)),
            ir::type_of(value),
        )
        .is_some()
}

/// Appends a copy of each op to `block`, after copies of the constants and shapes that it uses. Any other
/// value from outside becomes an argument of `block`, and these values are returned in that order.
pub fn copy_with_constants<'c, 'a, 'b>(
    operations: &[OperationRef<'c, 'a>],
    block: BlockRef<'c, 'b>,
    copies: &mut Copies<'c, 'b>,
) -> Vec<Value<'c, 'a>> {
    let mut inputs = Vec::new();
    let mut pending: Vec<_> = operations.iter().rev().copied().collect();
    while let Some(&operation) = pending.last() {
        let waiting = pending.len();
        for operand in outer_operands(operation) {
            if copies.contains_key(&ir::id(operand)) {
                continue;
            }
            match ir::defining_operation(operand).filter(|&maker| is_constant_or_shape(maker)) {
                Some(maker) => pending.push(maker),
                None => {
                    copies.insert(
                        ir::id(operand),
                        edit::add_argument(block, ir::type_of(operand), ir::location(operation)),
                    );
                    inputs.push(operand);
                }
            }
        }
        if pending.len() == waiting {
            pending.pop();
            if !ir::results(operation).any(|result| copies.contains_key(&ir::id(result.into()))) {
                copy(operation, block, copies);
            }
        }
    }
    inputs
}

fn copy<'c, 'b>(operation: OperationRef<'c, '_>, block: BlockRef<'c, 'b>, copies: &mut Copies<'c, 'b>) {
    let copy = edit::append(block, Operation::clone(&operation));
    for inner in ir::with_descendants(copy) {
        let operands =
            ir::operands(inner).map(|operand| copies.get(&ir::id(operand)).copied().unwrap_or(operand));
        edit::set_operands(inner, &operands.collect::<Vec<_>>());
    }
    let originals = ir::results(operation).map(|result| ir::id(result.into()));
    copies.extend(originals.zip(ir::results(copy).map(Value::from)));
}
