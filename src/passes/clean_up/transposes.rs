//! A `transpose` that undoes earlier ones, also across ops that work on each element by itself.

use melior::ir::{OperationRef, Value};

use super::{
    constant, given, integers, known_sizes, made_by, only_user, operand, pointwise_operands, set_shape,
    shape_of, static_shape,
};
use crate::check::constant_attribute;
use crate::edit::{Cursor, add};
use crate::mlir::attribute::FromAttribute;
use crate::mlir::{edit, ir};
use crate::ops::ConcatOperationRef;
use crate::tensor::core::layout::inverse;
use crate::{Constant, Result};

/// How many ops back the earlier ones are looked for.
const FARTHEST: usize = 16;

fn order_of(transpose: OperationRef) -> Vec<usize> {
    integers(transpose, "perms").into_iter().map(|axis| axis as usize).collect()
}

fn permuted<T: Copy>(values: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&axis| values[axis]).collect()
}

/// Whether its result knows the same sizes as its input, so that no type changes when it goes.
fn is_regular(transpose: OperationRef) -> bool {
    let shapes = shape_of(operand(transpose, 0)).zip(shape_of(ir::first_result(transpose)));
    shapes.is_some_and(|(input, result)| permuted(&input, &order_of(transpose)) == result)
}

pub fn cancel(cursor: Cursor) -> Result<Option<()>> {
    let (input, order) = (operand(cursor.anchor, 0), order_of(cursor.anchor));
    given!(is_regular(cursor.anchor).then_some(()));
    let inner = made_by(input, "tosa.transpose").filter(|&inner| is_regular(inner));
    let value = match inner.map(|inner| (operand(inner, 0), permuted(&order_of(inner), &order))) {
        _ if order.is_sorted() => input,
        Some((source, both)) if both.is_sorted() => source,
        Some((source, both)) => {
            let both: Vec<_> = both.into_iter().map(|axis| axis as i32).collect();
            add!(cursor, TransposeOperation.input_1(source).with_perms(&both[..]))?
        }
        None => {
            given!(is_free(input, &order).then_some(()));
            transposed(cursor, input, &order)?
        }
    };
    edit::replace_uses(cursor.result(), value);
    cursor.editor.erase(cursor.anchor).map(Some)
}

/// Moves a `pad` behind a `transpose`, where a window may take it in.
pub fn pad_afterwards(cursor: Cursor) -> Result<Option<()>> {
    let (input, order) = (operand(cursor.anchor, 0), order_of(cursor.anchor));
    let pad = given!(only_user(input).and(made_by(input, "tosa.pad")));
    let amounts = given!(known_sizes(pad, 1).filter(|_| is_regular(cursor.anchor)));
    given!(only_user(cursor.result()).and_then(super::windows::reach));
    let perms: Vec<_> = order.iter().map(|&axis| axis as i32).collect();
    let moved = add!(cursor, TransposeOperation.input_1(operand(pad, 0)).with_perms(&perms[..]))?;
    let padding = cursor.shape(permuted(amounts.as_chunks::<2>().0, &order).as_flattened())?;
    cursor
        .replace(add!(cursor, PadOperation.input_1(moved).padding(padding).pad_const(operand(pad, 2)))?)
        .map(Some)
}

/// Whether the value can be computed in this order with fewer `transpose`s than it has now.
pub fn is_free(value: Value, order: &[usize]) -> bool {
    cancelled(value, order, 0).is_some_and(|count| count > 0)
}

/// The operands that have to be transposed for an op to give its result transposed.
fn carried(operation: OperationRef) -> Option<usize> {
    match ir::name_of(operation) {
        "tosa.concat" => Some(ir::operands(operation).len()),
        "tosa.pad" => known_sizes(operation, 1).map(|_| 1),
        _ if ir::attribute(operation, "per_channel").and_then(bool::from_attribute) == Some(true) => None,
        _ => pointwise_operands(operation),
    }
}

/// How many `transpose`s go if the value is computed in this order. None if that would need a new one.
fn cancelled(value: Value, order: &[usize], distance: usize) -> Option<usize> {
    let operation = ir::defining_operation(value).filter(|_| distance < FARTHEST)?;
    shape_of(value).filter(|shape| shape.len() == order.len())?;
    match ir::name_of(operation) {
        "tosa.transpose" => {
            (is_regular(operation) && permuted(&order_of(operation), order).is_sorted()).then_some(1)
        }
        // This only asks whether it can be read. A copy of a tied embedding would double the peak memory.
        "tosa.const" => Constant::with_stored(constant_attribute(value)?, |_| 0).ok(),
        "tosa.slice" => {
            // A second `slice` is made, so all before it must be as it is for its other users.
            let inner = made_by(operand(operation, 0), "tosa.transpose")?;
            known_sizes(operation, 1).and(known_sizes(operation, 2)).and(static_shape(value))?;
            cancelled(ir::first_result(inner), order, distance)
        }
        _ => {
            let count = only_user(value).and(carried(operation))?;
            ir::operands(operation).take(count).map(|input| cancelled(input, order, distance + 1)).sum()
        }
    }
}

/// For a value that [`cancelled`] has taken. `cursor` is at its user.
fn transposed<'c, 'e>(
    cursor: Cursor<'c, 'e>,
    value: Value<'c, 'e>,
    order: &[usize],
) -> Result<Value<'c, 'e>> {
    if let Some(values) = constant(value) {
        return cursor.constant(&values.transposed(order)?);
    }
    let operation = ir::defining_operation(value).expect("`cancelled` has found an op");
    if let Some(inner) =
        made_by(value, "tosa.slice").and_then(|slice| ir::defining_operation(operand(slice, 0)))
    {
        let list = |index| cursor.shape(&permuted(&known_sizes(operation, index).unwrap_or_default(), order));
        let (starts, sizes) = (list(1)?, list(2)?);
        return add!(cursor, SliceOperation.input_1(operand(inner, 0)).start(starts).size(sizes));
    }
    let Some(count) = carried(operation) else { return Ok(operand(operation, 0)) };
    let (cursor, mut operands) =
        (Cursor::before(cursor.editor, operation), ir::operands(operation).collect::<Vec<_>>());
    for input in &mut operands[..count] {
        *input = transposed(cursor, *input, order)?;
    }
    if ir::name_of(operation) == "tosa.pad" {
        let amounts = known_sizes(operation, 1).unwrap_or_default();
        operands[1] = cursor.shape(permuted(amounts.as_chunks::<2>().0, order).as_flattened())?;
    }
    if let Some(concat) = ConcatOperationRef::new(operation) {
        concat.set_axis(cursor.editor, inverse(order)[concat.properties()?.axis as usize] as i32)?;
    }
    edit::set_operands(operation, &operands);
    set_shape(cursor, value, &permuted(&shape_of(value).unwrap_or_default(), order))?;
    Ok(value)
}
