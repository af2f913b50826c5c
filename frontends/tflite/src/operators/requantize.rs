//! From one quantization to another, and to and from floats.

use anyhow::{Result, ensure};
use melior_tosa::quantized::Quantization;
use melior_tosa::{ElementType, Tensor};

use super::{Outputs, plain};
use crate::converter::Held;
use crate::node::Node;

pub fn quantize<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (input, target) = (node.declaration(0)?, node.output().quantization()?);
    if input.is_wide() || input.is_quantized() && node.output().is_wide() {
        return widened(node, &node.raw(0)?, input.quantization()?);
    }
    if matches!(node.held(0)?, Held::Real(_)) && !node.output().is_wide() {
        return Ok(vec![node.held(0)?]);
    }
    let floats = node.tensor(0)?;
    ensure!(
        !node.scope.converter.options.integer || floats.is_known(),
        "its input is not part of an integer model"
    );
    let zero_point = node.graph().constant(&[], &[target.zero_point()])?.cast(target.element_type())?;
    let scale = node.graph().constant(&[], &[target.scale() as f32])?;
    plain(floats.quantize().scale(&scale).zero_point(&zero_point).call())
}

/// Takes integers to the output's quantization, where one side has 32 bits, or 16 and a zero point.
pub fn widened<'c>(node: &Node<'c, '_>, integers: &Tensor<'c>, own: Quantization) -> Outputs<'c> {
    let target = node.output().quantization()?;
    let rescaled = |input: &Tensor<'c>, scale: f64, [from, to]: [i32; 2], element| {
        let scales = [scale];
        let builder = input.rescale().scale(&scales).output_type(element).rounding_mode(target.rounding());
        builder.input_zero_point(from).output_zero_point(to).call()
    };
    // `rescale` has zero points only for 8 bits. Any other is an addition of its own.
    let split = |side: Quantization| match side.element_type().bits() {
        8 => (side.zero_point(), 0),
        _ => (0, side.zero_point()),
    };
    let ((from, less), (to, more)) = (split(own), split(target));
    let centred = if less == 0 { integers.clone() } else { as_i32(integers)?.sub(less)? };
    let factor = own.scale() / target.scale();
    if more == 0 {
        return plain(rescaled(&centred, factor, [from, to], target.element_type()));
    }
    let moved = rescaled(&centred, factor, [from, 0], ElementType::I32)?.add(more)?;
    plain(rescaled(&moved, 1.0, [0, 0], target.element_type()))
}

fn as_i32<'c>(integers: &Tensor<'c>) -> Result<Tensor<'c>> {
    Ok(integers.rescale().scale(&[1.0]).output_type(ElementType::I32).call()?)
}

pub fn dequantize<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.declaration(0)?;
    if input.is_wide() {
        let own = input.quantization()?;
        return plain(node.raw(0)?.cast(ElementType::F32)?.sub(own.zero_point())?.mul(own.scale()));
    }
    if input.is_quantized() && node.stored(0)?.is_none() {
        return Ok(vec![node.held(0)?]);
    }
    plain(node.floats(0)?.cast(ElementType::F32))
}
