//! Control flow that has become known: branches, and short loops such as that of a running sum.

use std::cmp::Reverse;
use std::collections::HashMap;

use melior::ir::{BlockRef, Operation, OperationRef, Value};

use crate::check::constant_attribute;
use crate::edit::Editor;
use crate::mlir::{copying, edit, ir};
use crate::ops::{IfOperation, TosaOperationRef, WhileOperation};
use crate::types::TensorType;
use crate::{Constant, Result};

/// A running sum doubles its reach in each pass, so this is enough for any length.
const MOST_PASSES: usize = 32;

/// A body with a larger constant is a layer, which is better stored once.
const LARGEST_CONSTANT: usize = 1 << 10;

/// How many ops back the value of a counter is followed.
const DEEPEST: usize = 16;

/// Replaces each `cond_if` of a constant by its branch.
pub fn known_branches(editor: &Editor) -> Result<()> {
    // From the innermost on, since a branch is copied as it then is.
    let mut all: Vec<_> = editor.operations().iter().map(TosaOperationRef::as_operation).collect();
    all.retain(|&operation| ir::name_of(operation) == IfOperation::NAME);
    all.sort_by_key(|&operation| Reverse(ir::ancestors(operation).count()));
    for operation in all {
        let operands: Vec<_> = ir::operands(operation).collect();
        let Some(holds) = number(operands[0], &HashMap::new(), DEEPEST) else { continue };
        let branch = ir::regions(operation).flat_map(ir::blocks).nth(usize::from(holds == 0));
        if let Some(branch) = branch.filter(|&own| ir::operations(own).all(takes_all_as_operands)) {
            editor.replace(operation, &copy_before(operation, branch, operands[1..].to_vec()))?;
        }
    }
    Ok(())
}

/// A copy of an op gets new operands, which its regions would not see.
fn takes_all_as_operands(operation: OperationRef) -> bool {
    copying::outer_operands(operation).len() == ir::operands(operation).len()
}

pub fn short_loops(editor: &Editor) -> Result<()> {
    for view in editor.operations() {
        let operation = view.as_operation();
        let blocks: Vec<_> = ir::regions(operation).flat_map(ir::blocks).collect();
        if let (WhileOperation::NAME, &[condition, body]) = (ir::name_of(operation), &blocks[..])
            && ir::operations(body).all(is_cheap)
            && let Some(passes) = passes(operation, condition, body)
        {
            let state = (0..passes)
                .fold(ir::operands(operation).collect(), |state, _| copy_before(operation, body, state));
            editor.replace(operation, &state)?;
        }
    }
    Ok(())
}

fn is_cheap(operation: OperationRef) -> bool {
    let is_large = |value: Value| {
        constant_attribute(value).is_some()
            && TensorType::try_from(ir::type_of(value)).is_ok_and(|own| own.count() > LARGEST_CONSTANT)
    };
    ir::regions(operation).len() == 0 && !ir::operands(operation).any(is_large)
}

fn passes(operation: OperationRef, condition: BlockRef, body: BlockRef) -> Option<usize> {
    let yielded = |block: BlockRef, state: &[Option<i64>]| -> Option<Vec<_>> {
        let known = ir::arguments(block).map(ir::id).zip(state.iter().copied()).collect();
        Some(ir::operands(ir::terminator(block)?).map(|value| number(value, &known, DEEPEST)).collect())
    };
    let mut state: Vec<_> =
        ir::operands(operation).map(|value| number(value, &HashMap::new(), DEEPEST)).collect();
    for passes in 0..=MOST_PASSES {
        if yielded(condition, &state)?[0]? == 0 {
            return Some(passes);
        }
        state = yielded(body, &state)?;
    }
    None
}

/// The value of a single integer or bool, given those of the block's arguments.
fn number(value: Value, arguments: &HashMap<usize, Option<i64>>, depth: usize) -> Option<i64> {
    let element =
        TensorType::try_from(ir::type_of(value)).ok().filter(|own| own.count() == 1)?.element_type();
    let Some(maker) = ir::defining_operation(value) else { return *arguments.get(&ir::id(value))? };
    if let Some(values) = constant_attribute(value) {
        return Constant::from_attribute(values).ok()?.integers()?.pop();
    }
    let operand = |index: usize| number(ir::operands(maker).nth(index)?, arguments, depth.checked_sub(1)?);
    let result = match ir::name_of(maker) {
        "tosa.reshape" | "tosa.identity" | "tosa.cast" => operand(0)?,
        "tosa.add" => operand(0)?.checked_add(operand(1)?)?,
        "tosa.sub" => operand(0)?.checked_sub(operand(1)?)?,
        "tosa.mul" if operand(2)? == 0 => operand(0)?.checked_mul(operand(1)?)?,
        "tosa.logical_not" => 1 - operand(0)?,
        "tosa.equal" => (operand(0)? == operand(1)?).into(),
        "tosa.greater" => (operand(0)? > operand(1)?).into(),
        "tosa.greater_equal" => (operand(0)? >= operand(1)?).into(),
        _ => return None,
    };
    let (least, greatest) = if element == crate::ElementType::Bool { (0, 1) } else { element.range() };
    (!element.is_float() && (least..=greatest).contains(&result)).then_some(result)
}

/// Returns what the copy of `body` yields.
fn copy_before<'c, 'a>(
    anchor: OperationRef<'c, 'a>,
    body: BlockRef<'c, 'a>,
    state: Vec<Value<'c, 'a>>,
) -> Vec<Value<'c, 'a>> {
    let mut copies: HashMap<_, _> = ir::arguments(body).map(ir::id).zip(state).collect();
    for operation in ir::operations(body) {
        let operands: Vec<_> =
            ir::operands(operation).map(|own| copies.get(&ir::id(own)).copied().unwrap_or(own)).collect();
        if ir::next(operation).is_none() {
            return operands;
        }
        let copy = edit::insert_before(anchor, Operation::clone(&operation));
        edit::set_operands(copy, &operands);
        copies.extend(
            ir::results(operation).map(|own| ir::id(own.into())).zip(ir::results(copy).map(Value::from)),
        );
    }
    unreachable!("a verified body ends in a terminator")
}
