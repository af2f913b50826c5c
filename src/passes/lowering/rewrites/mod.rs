//! Rewrites of TOSA that MLIR's passes refuse or miscompile.

pub mod control_flow;
mod resize;
mod transposed;
pub mod variables;

use melior::ir::attribute::TypeAttribute;
use melior::ir::{OperationRef, Value};

use super::helpers::{element_of, tensor_type};
use crate::attributes::NanPropagationMode;
use crate::check::constant_attribute;
use crate::edit::{Cursor, Editor, add};
use crate::mlir::cache::Cache;
use crate::mlir::{creation, edit, ir, resource};
use crate::ops::{ArgMaxOperationRef, CastOperation, TosaOperationRef};
use crate::{Constant, ElementType, Result};

pub fn correct(editor: &Editor) -> Result<()> {
    use TosaOperationRef::*;
    let cache = Cache::of_operation(editor.module().as_operation());
    for view in editor.operations() {
        let operation = view.as_operation();
        let cursor = Cursor::before(editor, operation);
        let outcome = match view {
            If(branch) => scalar_condition(editor, branch.as_operation()),
            While(repeat) => {
                let end = ir::blocks(repeat.cond_graph()?).flat_map(ir::operations).last();
                end.map_or(Ok(()), |end| scalar_condition(editor, end))
            }
            ArgMax(search) => argmax_past_nan(cursor, search),
            Cast(cast) => between_narrow_floats(cursor, cast.input()?),
            Rescale(rescale) => dense_multiplier(cursor, rescale.multiplier()?),
            Resize(resize) => resize::lower(cursor, &cache, resize),
            TransposeConv2D(conv) => accumulate_in_f32(cursor).and_then(|()| transposed::lower(cursor, conv)),
            AvgPool2d(_) | Conv2D(_) | Conv3D(_) | DepthwiseConv2D(_) | MatMul(_) | ReduceProduct(_)
            | ReduceSum(_) | Sigmoid(_) => accumulate_in_f32(cursor),
            _ => Ok(()),
        };
        outcome.map_err(|error| ir::blame(operation, error))?;
    }
    Ok(())
}

/// Only a condition of rank 0 lowers.
fn scalar_condition<'c, 'a>(editor: &'a Editor<'c, 'a>, user: OperationRef<'c, 'a>) -> Result<()> {
    let cursor = Cursor::before(editor, user);
    for condition in ir::operands(user).take(1) {
        cursor.set_operand(0, cursor.reshape(condition, &[])?)?;
    }
    Ok(())
}

/// MLIR's search starts at index 0 and `-inf`, so an ignored NaN there beats a real `-inf`.
fn argmax_past_nan<'c, 'a>(cursor: Cursor<'c, 'a>, search: ArgMaxOperationRef<'c, 'a>) -> Result<()> {
    let input = search.input()?;
    let properties = search.properties()?;
    if properties.nan_mode == NanPropagationMode::Ignore && element_of(input)?.is_float() {
        let maximum = add!(
            cursor,
            ReduceMaxOperation.input(input).with_axis(properties.axis).with_nan_mode(properties.nan_mode)
        )?;
        let is_maximum = add!(cursor, EqualOperation.input_1(input).input_2(maximum))?;
        cursor.set_operand(0, cursor.cast(is_maximum, ElementType::I8)?)?;
    }
    Ok(())
}

/// `arith` has no cast between f16 and bf16.
fn between_narrow_floats<'c, 'a>(cursor: Cursor<'c, 'a>, input: Value<'c, 'a>) -> Result<()> {
    if is_narrow(input) && is_narrow(cursor.result()) {
        cursor.set_operand(0, cursor.cast(input, ElementType::F32)?)?;
    }
    Ok(())
}

fn is_narrow(value: Value) -> bool {
    element_of(value).is_ok_and(|element| matches!(element, ElementType::F16 | ElementType::BF16))
}

/// The lowering reads only `dense<..>` multipliers.
fn dense_multiplier(cursor: Cursor, multiplier: Value) -> Result<()> {
    if let Some(values) = constant_attribute(multiplier).filter(|&values| resource::is_resource(values)) {
        let constant = Constant::from_attribute(values)?;
        let dense = Constant::from_integers(
            constant.element_type(),
            constant.shape(),
            &constant.integers().unwrap_or_default(),
        )?;
        cursor.set_operand(1, cursor.constant(&dense)?)?;
    }
    Ok(())
}

/// MLIR sums 16-bit floats in their own type, where 2048 + 1 is 2048, and `sigmoid` overflows there.
fn accumulate_in_f32(cursor: Cursor) -> Result<()> {
    let operation = cursor.anchor;
    let result = cursor.result();
    let context = cursor.context();
    if !ir::operands(operation).take(1).all(is_narrow) {
        return Ok(());
    }
    let is_window = ir::attribute(operation, "acc_type").is_some();
    let count = ir::operands(operation).len();
    for (index, operand) in ir::operands(operation).enumerate() {
        let is_zero_point = count > 1 && index + 2 >= count;
        let wide = if is_zero_point {
            cursor.scalar(ElementType::F32, 1, 0)?
        } else {
            cursor.cast(operand, ElementType::F32)?
        };
        cursor.set_operand(index, wide)?;
    }
    if is_window {
        creation::set_attribute(
            operation,
            "acc_type",
            TypeAttribute::new(ElementType::F32.to_type(context)).into(),
        );
    }
    if is_narrow(result) {
        let narrow = tensor_type(result)?;
        edit::set_type(result, narrow.with_element_type(ElementType::F32).to_type(context));
        let rounding =
            CastOperation::builder(context, cursor.location()).input(result).output(narrow.to_type(context));
        let rounded = ir::results(cursor.editor.insert_after(operation, rounding.try_build()?)?).next();
        edit::wrap_uses(result, rounded.expect("a cast has a result").into());
    }
    Ok(())
}
