//! A bilinear `resize` as ops that Ethos-U55 has: each pixel is repeated, and a box filter blends the copies.

use melior::ir::Value;

use super::{given, operand, static_shape};
use crate::attributes::ResizeMode;
use crate::check::known_values;
use crate::edit::{Cursor, add};
use crate::mlir::cache::Cache;
use crate::mlir::ir;
use crate::ops::ResizeOperationRef;
use crate::types::TensorType;
use crate::{Constant, ElementType, Result};

/// The filter grows with the square of the factor.
const FACTORS: [i64; 3] = [2, 4, 8];

/// The weights along one axis, and the first copy that they cover.
fn filter([numerator, denominator]: [i64; 2], offset: i64) -> Option<(Vec<i64>, i64)> {
    let factor = numerator / denominator;
    let mut taps = vec![denominator; factor as usize];
    if offset == 0 {
        return Some((taps, 0));
    }
    // Pixels stand for their centres.
    taps[0] /= 2;
    taps.push(taps[0]);
    (denominator % 2 == 0 && 2 * offset == denominator - numerator).then_some((taps, -factor / 2))
}

pub fn blend_by_filter(cursor: Cursor) -> Result<Option<()>> {
    let (resize, input) = (given!(ResizeOperationRef::new(cursor.anchor)), operand(cursor.anchor, 0));
    let is_int8 = TensorType::try_from(ir::type_of(input))?.element_type() == ElementType::I8;
    let values = |index| known_values(&Cache::of_operation(cursor.anchor), operand(cursor.anchor, index));
    let (scale, offset) = (given!(values(1)?), given!(values(2)?));
    let (shape, result) = (given!(static_shape(input)), given!(static_shape(cursor.result())));
    let is_factor =
        |factor: &i64| scale.chunks(2).all(|ratio| ratio[0] == factor * ratio[1] && ratio[1] <= 8);
    let factor = given!(FACTORS.into_iter().find(is_factor));
    let [rows, columns] = [0, 1].map(|axis| filter([scale[2 * axis], scale[2 * axis + 1]], offset[axis]));
    let filters: [_; 2] = given!(rows.zip(columns)).into();
    let is_within =
        (1..3).all(|axis| result[axis] <= shape[axis] * factor && (shape[axis] + 2) * factor < 1 << 14);
    if !is_int8 || !is_within || resize.properties()?.mode != ResizeMode::Bilinear {
        return Ok(None);
    }

    // Beyond the image, its edge is repeated.
    let mut image = input;
    for axis in [1, 2] {
        let parts =
            [narrowed(cursor, image, axis, 0, 1)?, image, narrowed(cursor, image, axis, shape[axis] - 1, 1)?];
        image = add!(cursor, ConcatOperation.input_1(&parts).with_axis(axis as i32))?;
    }
    for _ in 0..factor.ilog2() {
        let [scale, offset, border] =
            [cursor.shape(&[4, 2, 4, 2])?, cursor.shape(&[-1; 2])?, cursor.shape(&[1; 2])?];
        image = add!(
            cursor,
            ResizeOperation
                .input(image)
                .scale(scale)
                .offset(offset)
                .border(border)
                .with_mode(ResizeMode::NearestNeighbor)
        )?;
    }
    for (axis, (taps, first)) in (1..).zip(&filters) {
        image = narrowed(cursor, image, axis, factor + first, result[axis] + taps.len() as i64 - 1)?;
    }
    let [(rows, _), (columns, _)] = &filters;
    let products = rows.iter().flat_map(|row| columns.iter().map(move |column| (row * column) as i8));
    let weights = products.flat_map(|weight| std::iter::repeat_n(weight, shape[3] as usize)).collect();
    let weight = cursor
        .constant(&Constant::from_vec(&[rows.len() as i64, columns.len() as i64, shape[3], 1], weights)?)?;
    let (bias, zero) = (
        cursor.constant(&Constant::splat(&shape[3..], 0i32)?)?,
        cursor.constant(&Constant::splat(&[1], 0i8)?)?,
    );
    let sums = add!(
        cursor,
        DepthwiseConv2DOperation
            .input(image)
            .weight(weight)
            .bias(bias)
            .input_zp(zero)
            .weight_zp(zero)
            .with_pad([0; 4])
            .with_stride([1; 2])
            .with_dilation([1; 2])
            .with_acc_type(ElementType::I32.to_type(cursor.context()))
    )?;
    cursor.replace(sums).map(Some)
}

fn narrowed<'c, 'e>(
    cursor: Cursor<'c, 'e>,
    image: Value<'c, 'e>,
    axis: usize,
    start: i64,
    length: i64,
) -> Result<Value<'c, 'e>> {
    let (mut starts, mut sizes) = ([0; 4], static_shape(image).unwrap_or_default());
    (starts[axis], sizes[axis]) = (start, length);
    let (starts, sizes) = (cursor.shape(&starts)?, cursor.shape(&sizes)?);
    add!(cursor, SliceOperation.input_1(image).start(starts).size(sizes))
}
