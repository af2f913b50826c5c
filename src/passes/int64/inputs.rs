//! Which int64 inputs can be int32 ports.
//!
//! No choice here changes a result, because a value that does not fit a port cannot be passed to it.

use std::collections::HashSet;

use melior::ir::{OperationRef, Value};

use super::{is_comparison, is_int64, keeps_order};
use crate::ElementType;
use crate::check::constant_attribute;
use crate::mlir::ir;
use crate::ops::TosaOperationRef;
use crate::passes::ranges::{Range, Ranges, element_of};

/// Whether the input is only used for indices, masks and comparisons, whose values are small.
pub fn holds_small_values(input: Value, ranges: &Ranges) -> bool {
    let mut pending = vec![input];
    let mut seen = HashSet::new();
    while let Some(value) = pending.pop() {
        for user in ir::users(value) {
            for (position, _) in ir::operands(user).enumerate().filter(|&(_, operand)| operand == value) {
                let Some(next) = computed_from(user, position, ranges) else { return false };
                pending.extend(next.into_iter().filter(|&next| seen.insert(ir::id(next))));
            }
        }
    }
    true
}

/// The values that carry on the operand at `position`. None where its size matters.
fn computed_from<'c, 'a>(
    user: OperationRef<'c, 'a>,
    position: usize,
    ranges: &Ranges,
) -> Option<Vec<Value<'c, 'a>>> {
    use TosaOperationRef::*;
    let view = TosaOperationRef::new(user)?;
    let operands: Vec<_> = ir::operands(user).collect();
    let is_constant = |operand: Value| constant_attribute(operand).is_some();
    let arguments = |owner, position| {
        ir::regions(owner).flat_map(ir::blocks).filter_map(move |block| ir::arguments(block).nth(position))
    };
    let results = |owner| ir::results(owner).map(Value::from);
    Some(match view {
        _ if is_comparison(view) => {
            let other = operands[1 - position];
            let is_large = is_int64(other) && is_constant(other) && !ranges.of(other).is_within(Range::INT32);
            (!is_large).then(Vec::new)?
        }
        Gather(_) | Scatter(_) if position == 1 => Vec::new(),
        Dim(_) => Vec::new(),
        // As floats, a mask is added to the scores of a softmax, or multiplies what it masks.
        Exp(_) => Vec::new(),
        Mul(_)
            if element_of(operands[0]).is_some_and(ElementType::is_float)
                && !operands[..2].iter().copied().any(is_constant) =>
        {
            Vec::new()
        }
        If(_) => position.checked_sub(1).into_iter().flat_map(|position| arguments(user, position)).collect(),
        While(_) => arguments(user, position).chain(results(user).nth(position)).collect(),
        Yield(_) => {
            let owner = ir::parent(user)?;
            let is_loop = matches!(TosaOperationRef::new(owner), Some(While(_)));
            arguments(owner, position).filter(|_| is_loop).chain(results(owner).nth(position)).collect()
        }
        VariableWrite(_) => return None,
        Cast(_) => results(user).filter(|&result| element_of(result) != Some(ElementType::Bool)).collect(),
        _ if is_int64(operands[position]) && !keeps_order(view) => return None,
        _ => results(user).collect(),
    })
}
