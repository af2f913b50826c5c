//! TOSA's ops on the bits of `I32`, without the guards that tensor calls add. Every shift is below 32.

use crate::tensor::core::elementwise::aligned;
use crate::tensor::emit;
use crate::{Result, Tensor};

/// The rounded product, divided by `2^shift`.
pub fn shifted_product<'c>(left: &Tensor<'c>, right: &Tensor<'c>, shift: i8) -> Result<Tensor<'c>> {
    let shift = left.graph().constant(&[1], &[shift])?;
    aligned([left, right], &|[left, right]| {
        emit!(
            [left, right],
            MulOperation.input_1(left.emitted()).input_2(right.emitted()).shift(shift.emitted())
        )
    })
}

pub fn shifted_left<'c>(values: &Tensor<'c>, bits: &Tensor<'c>) -> Result<Tensor<'c>> {
    aligned([values, bits], &|[values, bits]| {
        emit!([values, bits], LogicalLeftShiftOperation.input_1(values.emitted()).input_2(bits.emitted()))
    })
}

/// Rounds down.
pub fn shifted_right<'c>(values: &Tensor<'c>, bits: &Tensor<'c>) -> Result<Tensor<'c>> {
    aligned([values, bits], &|[values, bits]| {
        emit!(
            [values, bits],
            ArithmeticRightShiftOperation.input_1(values.emitted()).input_2(bits.emitted()).with_round(false)
        )
    })
}

pub fn leading_zeros<'c>(values: &Tensor<'c>) -> Result<Tensor<'c>> {
    aligned([values], &|[values]| emit!([values], ClzOperation.input_1(values.emitted())))
}
