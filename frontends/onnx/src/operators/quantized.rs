//! Quantized operators.

use anyhow::{Result, ensure};
use melior_tosa::{ElementType, Tensor};
use rten_onnx::onnx::DataType;

use super::{Outputs, one, windows};
use crate::node::Node;
use crate::tensors::element_type;

pub fn zero_point(node: &Node, index: usize) -> Result<i32> {
    let values = node.known(index)?.unwrap_or_default();
    ensure!(
        values.iter().all(|&value| value == values[0]),
        "TOSA has one zero point here, not one for each row or column"
    );
    Ok(values.first().copied().unwrap_or(0))
}

fn output_type(node: &Node) -> Result<Option<ElementType>> {
    node.int("output_dtype")
        .filter(|&code| code != 0)
        .map(|code| element_type(Some(DataType(code as i32))))
        .transpose()
}

pub fn quantize<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    // It is for 8-bit floats only.
    node.ignore(&["saturate"]);
    one(node
        .input(0)?
        .quantize()
        .scale(&node.input(1)?)
        .maybe_zero_point(node.optional_input(2)?.as_ref())
        .maybe_axis(node.int("axis"))
        .maybe_block_size(node.count("block_size")?.filter(|&size| size > 0))
        .maybe_output_type(output_type(node)?)
        .call())
}

pub fn dequantize<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let values = node
        .input(0)?
        .dequantize()
        .scale(&node.input(1)?)
        .maybe_zero_point(node.optional_input(2)?.as_ref())
        .maybe_axis(node.int("axis"))
        .maybe_block_size(node.count("block_size")?.filter(|&size| size > 0))
        .call()?;
    one(values.cast(output_type(node)?.unwrap_or(values.element_type())))
}

pub fn matmul<'c>(
    node: &Node<'c, '_>,
    [a, b]: [usize; 2],
    [a_zero, b_zero]: [usize; 2],
) -> Result<Tensor<'c>> {
    Ok(node
        .input(a)?
        .matmul_integer()
        .b(&node.input(b)?)
        .a_zero_point(zero_point(node, a_zero)?)
        .b_zero_point(zero_point(node, b_zero)?)
        .call()?)
}

pub fn linear_conv<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    requantize(node, &windows::conv(node, [0, 3], node.optional_input(8)?, Some([2, 5]))?, 1)
}

pub fn linear_matmul<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    requantize(node, &matmul(node, [0, 3], [2, 5])?, -1)
}

/// Through floats and not `rescale`, because ONNX rounds halves to even.
fn requantize<'c>(node: &Node<'c, '_>, sums: &Tensor<'c>, axis: i64) -> Outputs<'c> {
    let scale = |index| -> Result<_> { Ok(node.input(index)?.cast(ElementType::F32)?) };
    let factor = scale(4)?.mul(scale(1)?.reshape(&[])?)?.div(scale(6)?.reshape(&[])?)?;
    let levels = sums.dequantize().scale(&factor).axis(axis).call()?;
    one(levels.quantize().scale(&node.graph.constant(&[], &[1.0f32])?).zero_point(&node.input(7)?).call())
}
