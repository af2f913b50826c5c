//! Operators that sample between elements.

use anyhow::{Context, Result, ensure};
use melior_tosa::Tensor;
use melior_tosa::tensor::{AspectRatioPolicy, CoordinateMode, Interpolation, NearestMode, Outside};

use super::{Outputs, one};
use crate::node::Node;
use crate::quotients;

const MODES: [(&str, Interpolation); 5] = [
    ("nearest", Interpolation::Nearest),
    ("linear", Interpolation::Linear),
    ("bilinear", Interpolation::Linear),
    ("cubic", Interpolation::Cubic),
    ("bicubic", Interpolation::Cubic),
];

pub fn mode(node: &Node) -> Result<Option<Interpolation>> {
    node.choice("mode", &MODES)
}

pub fn resize<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    super::several([resized(node, &node.input(0)?)?])
}

fn resized<'c>(node: &Node<'c, '_>, input: &Tensor<'c>) -> Result<Tensor<'c>> {
    use {AspectRatioPolicy::*, CoordinateMode::*, NearestMode::*};
    if node.opset() < 11 {
        return upsampled(node, input);
    }
    let coordinates = [
        ("half_pixel", HalfPixel),
        ("half_pixel_symmetric", HalfPixelSymmetric),
        ("pytorch_half_pixel", PytorchHalfPixel),
        ("align_corners", AlignCorners),
        ("asymmetric", Asymmetric),
        ("tf_half_pixel_for_nn", TfHalfPixelForNn),
        ("tf_crop_and_resize", TfCropAndResize),
    ];
    let nearest = [
        ("round_prefer_floor", RoundPreferFloor),
        ("round_prefer_ceil", RoundPreferCeil),
        ("floor", Floor),
        ("ceil", Ceil),
    ];
    let policies = [("stretch", Stretch), ("not_larger", NotLarger), ("not_smaller", NotSmaller)];
    let coordinates = node.choice("coordinate_transformation_mode", &coordinates)?;
    let roi =
        if node.value(1).is_some() && coordinates == Some(TfCropAndResize) { node.known(1)? } else { None };
    let is_for_all_axes = node.ints("axes")?.is_none();
    let by_quotients =
        node.value(2).and_then(|scales| quotients::resized(input, scales)).filter(|_| is_for_all_axes);
    let scales =
        if by_quotients.is_some() { None } else { node.known(2)?.filter(|scales| !scales.is_empty()) };
    let sizes = node.sizes(3)?.filter(|sizes| !sizes.is_empty()).or(by_quotients);
    Ok(input
        .resize()
        .maybe_scales(scales.as_deref())
        .maybe_symbolic_sizes(sizes.as_deref())
        .maybe_axes(node.ints("axes")?)
        .maybe_mode(mode(node)?)
        .maybe_coordinate_transformation_mode(coordinates)
        .maybe_nearest_mode(node.choice("nearest_mode", &nearest)?)
        .maybe_keep_aspect_ratio_policy(node.choice("keep_aspect_ratio_policy", &policies)?)
        .maybe_cubic_coeff_a(node.float("cubic_coeff_a")?)
        .antialias(node.is_set("antialias")?)
        .exclude_outside(node.is_set("exclude_outside")?)
        .maybe_roi(roi.as_deref())
        .maybe_extrapolation_value(node.float("extrapolation_value")?)
        .call()?)
}

pub fn upsample<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    super::several([upsampled(node, &node.input(0)?)?])
}

/// `Upsample`, and `Resize` before opset 11, which rounds up where it shrinks.
fn upsampled<'c>(node: &Node<'c, '_>, input: &Tensor<'c>) -> Result<Tensor<'c>> {
    // Only `Resize` can shrink.
    let by_quotients = node.value(1).and_then(|scales| quotients::resized(input, scales));
    if let Some(sizes) = by_quotients.filter(|_| node.proto.operator == "Upsample") {
        let builder =
            input.resize().symbolic_sizes(&sizes).coordinate_transformation_mode(CoordinateMode::Asymmetric);
        return Ok(builder.maybe_mode(mode(node)?).nearest_mode(NearestMode::Floor).call()?);
    }
    let scales = node.floats("scales")?.map_or_else(|| node.required(1), |scales| Ok(scales.to_vec()))?;
    let by = |input: &Tensor<'c>, part: fn(f32, f32) -> f32, rounding| -> Result<_> {
        let scales: Vec<_> = scales.iter().map(|&scale| part(scale, 1.0)).collect();
        let builder =
            input.resize().scales(&scales).coordinate_transformation_mode(CoordinateMode::Asymmetric);
        Ok(builder.maybe_mode(mode(node)?).nearest_mode(rounding).call()?)
    };
    by(&by(input, f32::min, NearestMode::Ceil)?, f32::max, NearestMode::Floor)
}

pub fn grid_sample<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let outside =
        [("zeros", Outside::Zeros), ("border", Outside::Border), ("reflection", Outside::Reflection)];
    one(node
        .input(0)?
        .grid_sample()
        .grid(&node.input(1)?)
        .maybe_mode(mode(node)?)
        .maybe_padding_mode(node.choice("padding_mode", &outside)?)
        .align_corners(node.is_set("align_corners")?)
        .call())
}

pub fn affine_grid<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let sizes = node.required_sizes(1)?;
    one(node
        .input(0)?
        .affine_grid(sizes.get(2..).context("its size has no spatial axes")?, node.is_set("align_corners")?))
}

pub fn roi_align<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    node.choice("mode", &[("avg", ())])?;
    let samples = node.count("sampling_ratio")?.unwrap_or(0);
    ensure!(samples > 0, "without a sampling_ratio, the number of samples depends on data");
    let half_pixel =
        node.choice("coordinate_transformation_mode", &[("half_pixel", true), ("output_half_pixel", false)])?;
    one(node
        .input(0)?
        .roi_align()
        .boxes(&node.input(1)?)
        .batch_indices(&node.input(2)?)
        .cells([node.count("output_height")?.unwrap_or(1), node.count("output_width")?.unwrap_or(1)])
        .sampling_ratio(samples)
        .maybe_spatial_scale(node.float("spatial_scale")?)
        .half_pixel(half_pixel.unwrap_or(node.opset() >= 16))
        .call())
}

pub fn deform_conv<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let weight = node.input(1)?;
    ensure!(
        node.ints("kernel_shape")?.is_none_or(|kernel| weight.shape().ends_with(kernel)),
        "kernel_shape is not that of {weight:?}"
    );
    one(node
        .input(0)?
        .deform_conv()
        .weight(&weight)
        .offset(&node.input(2)?)
        .maybe_bias(node.optional_input(3).as_ref())
        .maybe_mask(node.optional_input(4).as_ref())
        .maybe_group(node.count("group")?)
        .maybe_offset_group(node.count("offset_group")?)
        .maybe_pads(node.ints("pads")?)
        .maybe_strides(node.ints("strides")?)
        .maybe_dilations(node.ints("dilations")?)
        .call())
}
