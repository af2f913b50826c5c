//! Quantized operators, in the floats and 32-bit integers that define them.

use anyhow::{Context, Result};
use melior_tosa::{ElementType, Tensor};

use super::{Outputs, blocks, one, windows};
use crate::node::Node;

/// One number, which TOSA's ops take themselves, or else a tensor.
#[derive(Default)]
pub struct ZeroPoint<'c> {
    pub number: i32,
    pub tensor: Option<Tensor<'c>>,
}

impl<'c> ZeroPoint<'c> {
    pub fn of(node: &Node<'c, '_>, index: usize) -> Result<Self> {
        let tensor = node.optional_input(index);
        if tensor.as_ref().is_some_and(|tensor| tensor.as_constant().is_some())
            && let [number, others @ ..] = &node.required::<i32>(index)?[..]
            && others.iter().all(|other| other == number)
        {
            return Ok(Self { number: *number, tensor: None });
        }
        Ok(Self { number: 0, tensor })
    }
}

pub fn quantize<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    // It is for 8-bit floats only.
    node.ignore(&["saturate"]);
    one(node
        .input(0)?
        .quantize()
        .scale(&node.input(1)?)
        .maybe_zero_point(node.optional_input(2).as_ref())
        .maybe_axis(node.int("axis")?)
        .maybe_block_size(node.count("block_size")?.filter(|&size| size > 0))
        .maybe_output_type(node.element_type("output_dtype")?)
        .maybe_precision(node.element_type("precision")?)
        .call())
}

pub fn dequantize<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let scale = node.input(1)?;
    blocks::integers(node, 0)?
        .context("input 0 is missing")?
        .dequantize()
        .scale(&scale.cast(ElementType::F32)?)
        .maybe_zero_point(blocks::integers(node, 2)?.as_ref())
        .maybe_axis(node.int("axis")?)
        .maybe_block_size(node.count("block_size")?.filter(|&size| size > 0))
        .call()
        .map(|values| one(values.cast(node.element_type("output_dtype")?.unwrap_or(scale.element_type()))))?
}

/// A vector of parameters of the left operand is for its rows.
fn for_rows(parameters: Tensor) -> melior_tosa::Result<Tensor> {
    if parameters.rank() == 1 && parameters.shape() != [1] {
        parameters.unsqueeze(&[1])
    } else {
        Ok(parameters)
    }
}

pub fn matmul<'c>(
    node: &Node<'c, '_>,
    [a, b]: [usize; 2],
    [a_zero, b_zero]: [usize; 2],
) -> Result<Tensor<'c>> {
    let (left, right) = (ZeroPoint::of(node, a_zero)?, ZeroPoint::of(node, b_zero)?);
    Ok(node
        .input(a)?
        .matmul_integer()
        .b(&node.input(b)?)
        .a_zero_point(left.number)
        .b_zero_point(right.number)
        .maybe_a_offset(left.tensor.map(for_rows).transpose()?.as_ref())
        .maybe_b_offset(right.tensor.as_ref())
        .call()?)
}

pub fn linear_conv<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let sums = windows::conv(node, [0, 3], node.optional_input(8), Some([2, 5]))?;
    let for_channels = node.input(4)?.reshape_to(&super::indexing::along(sums.rank(), 1, (-1).into()))?;
    requantize(node, &sums, [node.input(1)?.reshape(&[])?, for_channels])
}

pub fn linear_matmul<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    requantize(node, &matmul(node, [0, 3], [2, 5])?, [for_rows(node.input(1)?)?, node.input(4)?])
}

/// Through floats and not `rescale`, because ONNX rounds halves to even.
fn requantize<'c>(node: &Node<'c, '_>, sums: &Tensor<'c>, scales: [Tensor<'c>; 2]) -> Outputs<'c> {
    let float = |tensor: &Tensor<'c>| tensor.cast(ElementType::F32);
    let factor = float(&scales[0])?.mul(float(&scales[1])?)?.div(float(&node.input(6)?)?.reshape(&[])?)?;
    let integers = float(sums)?.mul(factor)?.reshape_to(&sums.sizes())?;
    one(integers.quantize().scale(&node.graph().constant(&[], &[1.0f32])?).zero_point(&node.input(7)?).call())
}
