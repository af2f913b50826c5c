//! `pad` and `slice` as part of a window's own padding.

use melior::ir::OperationRef;

use super::{
    constant, given, integers, is_alike_for_pixels, known_sizes, made_by, only_user, operand, set_integers,
    set_shape, shape_of, static_shape,
};
use crate::Result;
use crate::edit::{Cursor, add};
use crate::mlir::{edit, ir};

/// The rows and the columns that one window covers.
pub fn reach(window: OperationRef) -> Option<[i64; 2]> {
    let (taps, dilation) = match ir::name_of(window) {
        "tosa.conv2d" => (shape_of(operand(window, 1))?[1..3].to_vec(), integers(window, "dilation")),
        "tosa.depthwise_conv2d" => {
            (shape_of(operand(window, 1))?[..2].to_vec(), integers(window, "dilation"))
        }
        "tosa.max_pool2d" => (integers(window, "kernel"), vec![1, 1]),
        _ => return None,
    };
    (taps[0] > 0 && taps[1] > 0).then(|| [0, 1].map(|axis| (taps[axis] - 1) * dilation[axis] + 1))
}

/// What a window's own padding stands for.
fn is_neutral(window: OperationRef, pad: OperationRef) -> Option<bool> {
    let fill = constant(operand(pad, 2))?;
    let (value, element) = (fill.first()?, fill.element_type());
    if ir::name_of(window) == "tosa.max_pool2d" {
        return Some(element.is_integer() && value == element.range().0 as f64);
    }
    // Zero times an infinite weight is NaN, which a window's own padding does not give.
    let is_finite = || Some(constant(operand(window, 1))?.floats()?.iter().all(|weight| weight.is_finite()));
    Some(constant(operand(window, 3))?.first()? == value && (element.is_integer() || is_finite()?))
}

pub fn take_in_pad(cursor: Cursor) -> Result<Option<()>> {
    let window = cursor.anchor;
    let pad = given!(made_by(operand(window, 0), "tosa.pad"));
    let [0, 0, ref added @ .., 0, 0] = given!(known_sizes(pad, 1))[..] else { return Ok(None) };
    let padding: Vec<_> = integers(window, "pad").iter().zip(added).map(|(own, added)| own + added).collect();
    // Not every NPU takes a window that lies wholly in the padding.
    let reach = given!(reach(window));
    if (0..4).any(|side| padding[side] >= reach[side / 2]) || is_neutral(window, pad) != Some(true) {
        return Ok(None);
    }
    set_integers(window, "pad", &padding);
    cursor.set_operand(0, operand(pad, 0)).map(Some)
}

/// What a `slice` cuts off before and after each axis.
fn cuts(slice: OperationRef) -> Option<Vec<i64>> {
    let (whole, part) = (static_shape(operand(slice, 0))?, static_shape(ir::first_result(slice))?);
    let starts = known_sizes(slice, 1)?;
    Some((0..whole.len()).flat_map(|axis| [starts[axis], whole[axis] - starts[axis] - part[axis]]).collect())
}

/// A `slice` of a `pad` cuts the padding first. What remains of the `pad` comes last, where a window can take it in.
pub fn shrink_pad(cursor: Cursor) -> Result<Option<()>> {
    let pad = given!(made_by(operand(cursor.anchor, 0), "tosa.pad"));
    let (cuts, added) = (given!(cuts(cursor.anchor)), given!(known_sizes(pad, 1)));
    let (mut value, whole) = (operand(pad, 0), given!(static_shape(operand(pad, 0))));
    let beyond = |own: &[i64], other: &[i64]| -> Vec<_> {
        own.iter().zip(other).map(|(own, other)| (own - other).max(0)).collect()
    };
    let (cut, kept) = (beyond(&cuts, &added), beyond(&added, &cuts));
    let sizes: Vec<_> = whole.iter().zip(cut.chunks(2)).map(|(size, cut)| size - cut[0] - cut[1]).collect();
    if sizes.iter().any(|&size| size < 1) {
        return Ok(None);
    }
    if sizes != whole {
        let starts = cursor.shape(&cut.iter().copied().step_by(2).collect::<Vec<_>>())?;
        let sizes = cursor.shape(&sizes)?;
        value = add!(cursor, SliceOperation.input_1(value).start(starts).size(sizes))?;
    }
    if kept.iter().any(|&amount| amount > 0) {
        let padding = cursor.shape(&kept)?;
        value = add!(cursor, PadOperation.input_1(value).padding(padding).pad_const(operand(pad, 2)))?;
    }
    cursor.replace(value).map(Some)
}

/// A `slice` that cuts off only what a window's padding has added.
pub fn shrink_padding(cursor: Cursor) -> Result<Option<()>> {
    let [0, 0, ref cuts @ .., 0, 0] = given!(cuts(cursor.anchor))[..] else { return Ok(None) };
    let mut values = vec![operand(cursor.anchor, 0)];
    let window = loop {
        let last = values[values.len() - 1];
        let maker = given!(only_user(last).and(ir::defining_operation(last)));
        if !is_alike_for_pixels(maker) {
            break maker;
        }
        values.push(operand(maker, 0));
    };
    given!(reach(window));
    let (own, stride) = (integers(window, "pad"), integers(window, "stride"));
    let padding: Vec<_> = (0..4).map(|side| own[side] - cuts[side] * stride[side / 2]).collect();
    if padding.iter().any(|&amount| amount < 0) {
        return Ok(None);
    }
    set_integers(window, "pad", &padding);
    let shape = given!(shape_of(cursor.result()));
    values.iter().try_for_each(|&value| set_shape(cursor, value, &shape))?;
    edit::replace_uses(cursor.result(), values[0]);
    Ok(Some(()))
}
