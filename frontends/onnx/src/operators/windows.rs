//! Convolutions and pools.

use anyhow::{Context, Result, ensure};
use melior_tosa::{AutoPad, ElementType, Size, Tensor};

use super::quantized::ZeroPoint;
use super::{Outputs, one, several};
use crate::attributes::counts;
use crate::node::Node;

pub const AUTO_PADS: [(&str, AutoPad); 5] = [
    ("", AutoPad::NotSet),
    ("NOTSET", AutoPad::NotSet),
    ("SAME_UPPER", AutoPad::SameUpper),
    ("SAME_LOWER", AutoPad::SameLower),
    ("VALID", AutoPad::Valid),
];

/// Sets the options that every windowed call has.
macro_rules! windowed {
    ($node:ident, $builder:expr) => {
        windowed!($node, $builder, undilated).maybe_dilations($node.ints("dilations")?)
    };
    ($node:ident, $builder:expr, undilated) => {
        $builder
            .maybe_auto_pad($node.choice("auto_pad", &$crate::operators::windows::AUTO_PADS)?)
            .maybe_pads($node.ints("pads")?)
            .maybe_strides($node.ints("strides")?)
    };
}

/// The same for a pool.
macro_rules! pooling {
    ($node:ident, $builder:expr) => {
        windowed!($node, $builder)
            .kernel_shape(&$node.counts("kernel_shape")?.context("kernel_shape is missing")?)
            .maybe_ceil_mode($node.flag("ceil_mode")?)
    };
}

/// `operands` and `zero_points` say which inputs hold those of the data and of the weight.
pub fn conv<'c>(
    node: &Node<'c, '_>,
    operands: [usize; 2],
    bias: Option<Tensor<'c>>,
    zero_points: Option<[usize; 2]>,
) -> Result<Tensor<'c>> {
    let input = node.input(operands[0])?;
    let weight = node.input(operands[1])?;
    let kernel = node.counts("kernel_shape")?;
    let zero = |operand: usize| {
        zero_points.map_or(Ok(ZeroPoint::default()), |inputs| ZeroPoint::of(node, inputs[operand]))
    };
    let (input_zero, weight_zero) = (zero(0)?, zero(1)?);
    Ok(windowed!(node, input.conv())
        .weight(&weight)
        .maybe_bias(bias.as_ref())
        .maybe_group(node.count("group")?)
        .maybe_kernel_shape(kernel.as_deref())
        .input_zero_point(input_zero.number)
        .weight_zero_point(&[weight_zero.number])
        .maybe_input_offset(input_zero.tensor.as_ref())
        .maybe_weight_offset(weight_zero.tensor.as_ref())
        .call()?)
}

pub fn conv_transpose<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let kernel = node.counts("kernel_shape")?;
    let extra = node.counts("output_padding")?;
    one(windowed!(node, input.conv_transpose())
        .weight(&node.input(1)?)
        .maybe_bias(node.optional_input(2).as_ref())
        .maybe_group(node.count("group")?)
        .maybe_kernel_shape(kernel.as_deref())
        .maybe_output_padding(extra.as_deref())
        .maybe_output_shape(node.ints("output_shape")?)
        .call())
}

pub fn max_pool<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let column_major = node.is_set("storage_order")?;
    let mut outputs = vec![pooling!(node, input.max_pool()).call()?];
    if node.wanted > 1 {
        outputs.push(
            pooling!(node, input.max_pool_indices())
                .column_major(column_major)
                .call()?
                .cast(ElementType::I64)?,
        );
    }
    several(outputs)
}

pub fn average_pool<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    one(pooling!(node, input.avg_pool()).maybe_count_include_pad(node.flag("count_include_pad")?).call())
}

pub fn lp_pool<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    one(pooling!(node, input.lp_pool()).p(node.int_or("p", 2)? as f32).call())
}

pub fn max_unpool<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let kernel = node.ints("kernel_shape")?.context("kernel_shape is missing")?;
    ensure!(
        kernel.len() + 2 == input.rank(),
        "kernel_shape has {} values, and the input is {input:?}",
        kernel.len()
    );
    let (strides, pads) = (node.ints("strides")?.unwrap_or_default(), node.ints("pads")?.unwrap_or_default());
    let mut sizes = input.sizes();
    for (axis, size) in sizes[2..].iter_mut().enumerate() {
        let padding: Size = pads.iter().skip(axis).step_by(kernel.len()).map(|&pad| Size::from(pad)).sum();
        *size = (*size - 1) * strides.get(axis).copied().unwrap_or(1) + kernel[axis] - padding;
    }
    let sizes = node.sizes(2)?.unwrap_or(sizes);
    let zeros = node
        .graph()
        .constant(&[], &[0])?
        .cast(input.element_type())?
        .expand_to(&[sizes.iter().copied().product()])?;
    let positions = node.input(1)?.reshape(&[-1])?;
    let values = input.reshape(&[-1])?;
    let overlaps =
        kernel.iter().enumerate().any(|(axis, &size)| size > strides.get(axis).copied().unwrap_or(1));
    let written = if overlaps {
        // One maximum may come from several windows, and a plain scatter must not repeat a position.
        let step = |index: &Tensor<'c>, state: &[Tensor<'c>]| {
            let one = |all: &Tensor<'c>| all.gather(&index.reshape(&[1])?, 0);
            Ok((
                vec![state[0].scatter_elements().indices(&one(&positions)?).updates(&one(&values)?).call()?],
                Vec::new(),
            ))
        };
        node.graph().scan(values.size(0)?, &[&zeros], step)?.0.remove(0)
    } else {
        zeros.scatter_elements().indices(&positions).updates(&values).call()?
    };
    one(written.reshape_to(&sizes))
}

pub fn col2im<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(node
        .input(0)?
        .col2im()
        .image_shape(&node.required_sizes(1)?)
        .block_shape(&counts(&node.required(2)?, "block_shape")?)
        .maybe_pads(node.ints("pads")?)
        .maybe_strides(node.ints("strides")?)
        .maybe_dilations(node.ints("dilations")?)
        .call())
}
