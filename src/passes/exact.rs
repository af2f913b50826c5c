//! Corrects the last bit of quotients and roots, where it decides something.
//!
//! TOSA has neither op. `41 * (1 / 41)` is just below 1, which is harmless until it reaches a
//! rounding or a comparison. Tensor calls mark the ops, and the marks never leave the graph.

use std::collections::HashSet;

use melior::ir::{Attribute, AttributeLike, OperationRef, Value, ValueLike};

use crate::edit::{Cursor, Editor, add};
use crate::mlir::cache::Cache;
use crate::mlir::{creation, function, ir};
use crate::ops::{
    ReciprocalOperation, TosaOperationRef, VariableReadOperation, VariableWriteOperation, WhileOperation,
};
use crate::types::TensorType;
use crate::{Constant, ElementType, Result};

/// On a `mul` by a reciprocal. It holds the divisor, if that has been folded away.
const QUOTIENT: &str = "exact.quotient";
/// On the `reciprocal` of an `rsqrt`.
const ROOT: &str = "exact.root";
/// On a comparison that the last bit of its operands makes no difference to.
const TOLERANT: &str = "exact.tolerant";

/// Below this, a float can be split into halves without an overflow.
const HUGE: f32 = 1e34;

pub fn mark_quotient<'c>(product: Value<'c, '_>, divisor: Option<Attribute<'c>>) {
    mark(product, QUOTIENT, divisor);
}

pub fn mark_root(root: Value) {
    mark(root, ROOT, None);
}

pub fn mark_tolerant(comparison: Value) {
    mark(comparison, TOLERANT, None);
}

fn mark<'c>(value: Value<'c, '_>, name: &str, content: Option<Attribute<'c>>) {
    if let Some(operation) = ir::defining_operation(value) {
        let unit = || Attribute::unit(Cache::of_operation(operation).context());
        creation::set_attribute(operation, name, content.unwrap_or_else(unit));
    }
}

pub fn correct_quotients(editor: &Editor) -> Result<()> {
    let operations = editor.operations();
    let deciding = deciding_values(editor, &operations);
    for view in &operations {
        use TosaOperationRef::*;
        let operation = view.as_operation();
        let name = match view {
            Mul(_) => QUOTIENT,
            Reciprocal(_) => ROOT,
            Equal(_) | Greater(_) | GreaterEqual(_) => TOLERANT,
            _ => continue,
        };
        let Some(content) = ir::attribute(operation, name) else { continue };
        creation::remove_attribute(operation, name);
        if name != TOLERANT && deciding.contains(&ir::id(ir::first_result(operation))) {
            correct(editor, operation, content)?;
        }
    }
    Ok(())
}

fn element_of(value: Value) -> Option<ElementType> {
    Some(TensorType::try_from(value.r#type()).ok()?.element_type())
}

/// The `f32` values that reach a rounding, a cast to integers or a comparison. Rounding to a
/// narrower float on the way hides their last bit.
fn deciding_values<'c, 'e>(
    editor: &'e Editor<'c, '_>,
    operations: &[TosaOperationRef<'c, 'e>],
) -> HashSet<usize> {
    let decides = |view: &&TosaOperationRef| match view {
        TosaOperationRef::Floor(_) | TosaOperationRef::Ceil(_) => true,
        TosaOperationRef::Equal(_) | TosaOperationRef::Greater(_) | TosaOperationRef::GreaterEqual(_) => {
            ir::attribute(view.as_operation(), TOLERANT).is_none()
        }
        TosaOperationRef::Cast(cast) => {
            element_of(ir::first_result(cast.as_operation())).is_some_and(|to| !to.is_float())
        }
        _ => false,
    };
    let mut pending: Vec<_> =
        operations.iter().filter(decides).flat_map(|view| ir::operands(view.as_operation())).collect();
    // What a called function does with a value is not known here.
    let calls = ir::descendants(editor.module().as_operation())
        .into_iter()
        .filter(|&other| function::callee(other).is_some());
    pending.extend(calls.flat_map(ir::operands));
    let mut found = HashSet::new();
    while let Some(value) = pending.pop() {
        if element_of(value) == Some(ElementType::F32) && found.insert(ir::id(value)) {
            pending.extend(sources(value, operations));
        }
    }
    found
}

fn sources<'c, 'e>(value: Value<'c, 'e>, operations: &[TosaOperationRef<'c, 'e>]) -> Vec<Value<'c, 'e>> {
    let yielded = |operation, index| {
        let terminators =
            ir::regions(operation).flat_map(ir::blocks).filter_map(|block| ir::operations(block).last());
        terminators.filter_map(move |terminator| ir::operands(terminator).nth(index))
    };
    let is_loop = |operation| ir::name_of(operation) == WhileOperation::NAME;
    let Some(maker) = ir::defining_operation(value) else {
        let Some(block) = ir::defining_block(value) else { return Vec::new() };
        let index = ir::arguments(block).position(|argument| argument == value).unwrap_or_default();
        return match ir::owner(block) {
            Some(owner) if is_loop(owner) => {
                yielded(owner, index).chain(ir::operands(owner).nth(index)).collect()
            }
            owner => owner.and_then(|owner| ir::operands(owner).nth(index + 1)).into_iter().collect(),
        };
    };
    if ir::name_of(maker) == VariableReadOperation::NAME {
        let writes = operations.iter().map(TosaOperationRef::as_operation).filter(|&other| {
            ir::name_of(other) == VariableWriteOperation::NAME
                && ir::attribute(other, "name") == ir::attribute(maker, "name")
        });
        return writes.flat_map(ir::operands).collect();
    }
    if ir::regions(maker).len() == 0 {
        return ir::operands(maker).collect();
    }
    let index = ir::results(maker).position(|result| Value::from(result) == value).unwrap_or_default();
    yielded(maker, index).chain(ir::operands(maker).nth(index).filter(|_| is_loop(maker))).collect()
}

/// What a correction stands for.
pub enum Corrected<'c, 'a> {
    /// The result of a `mul` by a `reciprocal`, or of the `reciprocal` of an `rsqrt`.
    Estimate(Value<'c, 'a>),
    /// The dividend, and a constant divisor whose reciprocal was folded.
    Quotient([Value<'c, 'a>; 2]),
}

/// Recognises the last op of a correction, for a pass to which the last bit means nothing.
pub fn corrected_by<'c: 'a, 'a>(select: OperationRef<'c, 'a>) -> Option<Corrected<'c, 'a>> {
    fn operands<'c: 'a, 'a>(name: &str, value: Value<'c, 'a>) -> Option<Vec<Value<'c, 'a>>> {
        let maker = ir::defining_operation(value).filter(|&maker| ir::name_of(maker) == name)?;
        Some(ir::operands(maker).collect())
    }
    let [is_sound, sum, estimate] = operands("tosa.select", ir::first_result(select))?[..] else {
        return None;
    };
    let [own, step] = operands("tosa.add", sum)?[..] else { return None };
    let magnitudes = operands("tosa.greater", is_sound)?.into_iter().map(|side| operands("tosa.abs", side));
    let residual = operands("tosa.sub", operands("tosa.mul", step)?[0])?;
    let low_half = operands("tosa.sub", operands("tosa.mul", residual[1])?[1])?;
    if own != estimate || magnitudes.collect::<Option<Vec<_>>>()?.concat() != [estimate, step] {
        return None;
    }
    Some(match operands("tosa.mul", estimate) {
        Some(factors) if operands("tosa.const", low_half[0]).is_some() => {
            Corrected::Quotient([factors[0], low_half[0]])
        }
        _ => Corrected::Estimate(estimate),
    })
}

/// One step of Newton's method, on a residual that is computed without rounding.
fn correct<'c: 'e, 'e>(
    editor: &'e Editor<'c, 'e>,
    operation: OperationRef<'c, 'e>,
    mark: Attribute<'c>,
) -> Result<()> {
    let cursor = Cursor { editor, anchor: ir::next(operation).expect("a terminator follows") };
    let estimate = ir::first_result(operation);
    let operands = ir::operands(operation).collect::<Vec<_>>();
    let rank = TensorType::try_from(estimate.r#type())?.shape().map_or(0, <[_]>::len);
    let number = |value: f32| cursor.constant(&Constant::splat(&vec![1; rank], value)?);
    let shift = cursor.constant(&Constant::splat(&[1], 0i8)?)?;
    let mul = |left, right| add!(cursor, MulOperation.input_1(left).input_2(right).shift(shift));
    let sub = |left, right| add!(cursor, SubOperation.input_1(left).input_2(right));
    let abs = |value| add!(cursor, AbsOperation.input_1(value));
    let operand_of = |value| {
        ir::defining_operation(value)
            .and_then(|maker| ir::operands(maker).next())
            .expect("a marked op uses a unary one")
    };

    // The estimate times the factor should be the target.
    let (mut target, mut factor, mut slope) = match ir::name_of(operation) {
        ReciprocalOperation::NAME => (operand_of(operands[0]), estimate, mul(operands[0], number(0.5)?)?),
        _ if mark.is_unit() => (operands[0], operand_of(operands[1]), operands[1]),
        _ => (operands[0], add!(cursor, ConstOperation.values(mark))?, operands[1]),
    };
    // A huge divisor would overflow below. A root is never one, and a constant shows whether it is.
    let is_moderate = |values: Vec<f64>| values.iter().all(|value| value.abs() < HUGE.into());
    if factor != estimate
        && !Constant::from_attribute(mark).ok().and_then(|own| own.floats()).is_some_and(is_moderate)
    {
        let is_huge = add!(cursor, GreaterOperation.input_1(abs(factor)?).input_2(number(HUGE)?))?;
        let scaled = |value, scale| {
            mul(
                value,
                add!(cursor, SelectOperation.input_1(is_huge).input_2(number(scale)?).input_3(number(1.0)?))?,
            )
        };
        (target, factor, slope) =
            (scaled(target, 1.0 / 65536.0)?, scaled(factor, 1.0 / 65536.0)?, scaled(slope, 65536.0)?);
    }
    // Products of halves that have 12 bits each are exact.
    let splitter = number(4097.0)?;
    let halves = |value| -> Result<_> {
        let spread = mul(value, splitter)?;
        let high = sub(spread, sub(spread, value)?)?;
        Ok([high, sub(value, high)?])
    };
    let mut residual = target;
    let others = halves(factor)?;
    for half in halves(estimate)? {
        for other in others {
            residual = sub(residual, mul(half, other)?)?;
        }
    }
    let step = mul(residual, slope)?;
    // False for zeros, infinities and NaN, which need no correction.
    let is_sound = add!(cursor, GreaterOperation.input_1(abs(estimate)?).input_2(abs(step)?))?;
    let corrected = add!(cursor, AddOperation.input_1(estimate).input_2(step))?;
    let chosen = add!(
        cursor,
        SelectOperation.input_1(is_sound).input_2(corrected).input_3(estimate).output(estimate.r#type())
    )?;
    editor.replace_uses(estimate, chosen)
}
