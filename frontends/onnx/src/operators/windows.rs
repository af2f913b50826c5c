//! Convolutions, pools and `Resize`.

use anyhow::{Context, Result, ensure};
use melior_tosa::tensor::{AspectRatioPolicy, CoordinateMode, Interpolation, NearestMode};
use melior_tosa::{AutoPad, Tensor};

use super::{Outputs, one, quantized};
use crate::node::Node;

const AUTO_PADS: [(&str, AutoPad); 5] = [
    ("", AutoPad::NotSet),
    ("NOTSET", AutoPad::NotSet),
    ("SAME_UPPER", AutoPad::SameUpper),
    ("SAME_LOWER", AutoPad::SameLower),
    ("VALID", AutoPad::Valid),
];

/// Sets the options that every windowed call has.
macro_rules! windowed {
    ($node:ident, $builder:expr) => {
        $builder
            .maybe_auto_pad($node.choice("auto_pad", &AUTO_PADS)?)
            .maybe_pads($node.ints("pads"))
            .maybe_strides($node.ints("strides"))
            .maybe_dilations($node.ints("dilations"))
    };
}

/// `operands` and `zero_points` say which inputs hold those of the data and of the weight.
pub fn conv<'c>(
    node: &Node<'c, '_>,
    operands: [usize; 2],
    bias: Option<Tensor<'c>>,
    zero_points: Option<[usize; 2]>,
) -> Result<Tensor<'c>> {
    let (input, weight, kernel) =
        (node.input(operands[0])?, node.input(operands[1])?, node.counts("kernel_shape")?);
    let (input_zero, weight_zeros) = match zero_points {
        Some([first, second]) => (quantized::zero_point(node, first)?, node.known(second)?),
        None => (0, None),
    };
    Ok(windowed!(node, input.conv())
        .weight(&weight)
        .maybe_bias(bias.as_ref())
        .maybe_group(node.count("group")?)
        .maybe_kernel_shape(kernel.as_deref())
        .input_zero_point(input_zero)
        .maybe_weight_zero_point(weight_zeros.as_deref())
        .call()?)
}

pub fn conv_transpose<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (input, kernel, extra) =
        (node.input(0)?, node.counts("kernel_shape")?, node.counts("output_padding")?);
    one(windowed!(node, input.conv_transpose())
        .weight(&node.input(1)?)
        .maybe_bias(node.optional_input(2)?.as_ref())
        .maybe_group(node.count("group")?)
        .maybe_kernel_shape(kernel.as_deref())
        .maybe_output_padding(extra.as_deref())
        .maybe_output_shape(node.ints("output_shape"))
        .call())
}

pub fn max_pool<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    // It orders only the indices, which are not supported.
    node.ignore(&["storage_order"]);
    let (input, kernel) = (node.input(0)?, node.counts("kernel_shape")?.context("kernel_shape is missing")?);
    one(windowed!(node, input.max_pool())
        .kernel_shape(&kernel)
        .maybe_ceil_mode(node.flag("ceil_mode"))
        .call())
}

pub fn average_pool<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (input, kernel) = (node.input(0)?, node.counts("kernel_shape")?.context("kernel_shape is missing")?);
    one(windowed!(node, input.avg_pool())
        .kernel_shape(&kernel)
        .maybe_ceil_mode(node.flag("ceil_mode"))
        .maybe_count_include_pad(node.flag("count_include_pad"))
        .call())
}

pub fn resize<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    use {AspectRatioPolicy::*, CoordinateMode::*, NearestMode::*};
    // These matter only to cubic resizing and to cropping, which are refused below.
    node.ignore(&["cubic_coeff_a", "exclude_outside", "extrapolation_value"]);
    let mode =
        node.choice("mode", &[("nearest", Interpolation::Nearest), ("linear", Interpolation::Linear)])?;
    ensure!(node.flag("antialias") != Some(true), "antialias is not supported");
    let coordinates = [
        ("half_pixel", HalfPixel),
        ("half_pixel_symmetric", HalfPixelSymmetric),
        ("pytorch_half_pixel", PytorchHalfPixel),
        ("align_corners", AlignCorners),
        ("asymmetric", Asymmetric),
    ];
    let nearest = [
        ("round_prefer_floor", RoundPreferFloor),
        ("round_prefer_ceil", RoundPreferCeil),
        ("floor", Floor),
        ("ceil", Ceil),
    ];
    let policies = [("stretch", Stretch), ("not_larger", NotLarger), ("not_smaller", NotSmaller)];
    let (scales, sizes) = (
        node.known(2)?.filter(|scales| !scales.is_empty()),
        node.known(3)?.filter(|sizes| !sizes.is_empty()),
    );
    one(node
        .input(0)?
        .resize()
        .maybe_scales(scales.as_deref())
        .maybe_sizes(sizes.as_deref())
        .maybe_axes(node.ints("axes"))
        .maybe_mode(mode)
        .maybe_coordinate_transformation_mode(node.choice("coordinate_transformation_mode", &coordinates)?)
        .maybe_nearest_mode(node.choice("nearest_mode", &nearest)?)
        .maybe_keep_aspect_ratio_policy(node.choice("keep_aspect_ratio_policy", &policies)?)
        .call())
}
