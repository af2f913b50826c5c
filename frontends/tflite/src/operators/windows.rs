//! Pools and resizing. The changes of layout around each cancel, and leave no op.

use anyhow::{Context, Result, ensure};
use melior_tosa::tensor::{CoordinateMode, Interpolation, NearestMode};
use melior_tosa::{AutoPad, Tensor};

use super::Outputs;
use super::arithmetic::activated;
use super::layout::{TO_CHANNELS_FIRST, TO_CHANNELS_LAST, moved, rearranged};
use crate::converter::Held;
use crate::node::{Node, Value};

/// The first three options of every windowed operator in two dimensions.
pub fn padding_and_strides(node: &Node) -> Result<(AutoPad, [i64; 2])> {
    Ok((if node.flag(0)? { AutoPad::Valid } else { AutoPad::SameUpper }, [node.int(2)?, node.int(1)?]))
}

/// Applies a builder to `input` with its channels first. It may be a tensor or a quantized one.
macro_rules! channels_first {
    ($input:expr, |$image:ident| $builder:expr) => {{
        let $image = $input.transpose(&$crate::operators::layout::TO_CHANNELS_FIRST)?;
        $builder.call()?.transpose(&$crate::operators::layout::TO_CHANNELS_LAST)?
    }};
}

pub(super) use channels_first;

pub fn max_pool<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (padding, strides) = padding_and_strides(node)?;
    let kernel = [node.count(4)?, node.count(3)?];
    let maxima = rearranged(node, 0, &|x, _| {
        Ok(channels_first!(x, |image| image
            .max_pool()
            .kernel_shape(&kernel)
            .auto_pad(padding)
            .strides(&strides)))
    })?;
    activated(
        node,
        5,
        match maxima {
            Held::Real(real) => Value::Real(real),
            other => Value::Plain(other.plain()?),
        },
    )
}

pub fn average_pool<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (padding, strides) = padding_and_strides(node)?;
    let kernel = [node.count(4)?, node.count(3)?];
    let means = match node.value(0)? {
        Value::Plain(x) => Value::Plain(channels_first!(x, |image| image
            .avg_pool()
            .kernel_shape(&kernel)
            .auto_pad(padding)
            .strides(&strides))),
        Value::Real(x) => {
            // LiteRT averages the integers, whatever the output says that they stand for.
            let x = x.reinterpret(node.output().quantization()?)?;
            Value::Real(channels_first!(x, |image| image
                .avg_pool()
                .kernel_shape(&kernel)
                .auto_pad(padding)
                .strides(&strides)))
        }
    };
    activated(node, 5, means)
}

/// The options are `align_corners` at `first`, and `half_pixel_centers` after it.
pub fn resize<'c>(node: &Node<'c, '_>, mode: Interpolation, first: u16) -> Outputs<'c> {
    let (aligns_corners, has_half_pixels) = (node.flag(first)?, node.flag(first + 1)?);
    ensure!(!(aligns_corners && has_half_pixels), "align_corners and half_pixel_centers exclude each other");
    let coordinates = match mode {
        _ if aligns_corners => CoordinateMode::AlignCorners,
        _ if !has_half_pixels => CoordinateMode::Asymmetric,
        Interpolation::Nearest => CoordinateMode::TfHalfPixelForNn,
        _ => CoordinateMode::HalfPixel,
    };
    let rounding = if aligns_corners { NearestMode::RoundPreferCeil } else { NearestMode::Floor };
    moved(node, 0, &|x| {
        let sizes = node.size_list(1)?;
        let resize = |image: &Tensor<'c>| {
            let builder = image
                .resize()
                .symbolic_sizes(&sizes)
                .axes(&[2, 3])
                .mode(mode)
                .coordinate_transformation_mode(coordinates);
            builder.nearest_mode(rounding).call()
        };
        let image = x.transpose(&TO_CHANNELS_FIRST)?;
        let mut resized = resize(&image)?;
        // With a factor that is a power of 2, floats are exact too.
        let is_doubling =
            |axis: usize| (0..8).any(|bits| sizes[axis] == image.sizes()[axis + 2] * (1 << bits));
        if mode == Interpolation::Nearest && (aligns_corners || !(0..2).all(is_doubling)) {
            let nearest = |axis: usize| {
                let (old, new) = image.sizes()[axis + 2].known().zip(sizes[axis].known())?;
                Some(Nearest { old, new, aligns_corners, has_half_pixels })
            };
            let axes: [_; 2] = nearest(0).zip(nearest(1)).context("its sizes must be known")?.into();
            if !axes.iter().all(Nearest::is_exact) {
                let pick = |image: Tensor<'c>, axis: usize| {
                    image.gather(
                        &node.graph().constant(&[axes[axis].new], &axes[axis].positions())?,
                        axis as i64 + 2,
                    )
                };
                resized = pick(pick(image, 0)?, 1)?;
            }
        }
        Ok(resized.transpose(&TO_CHANNELS_LAST)?)
    })
}

/// One axis of a resize to the nearest element.
struct Nearest {
    old: i64,
    new: i64,
    aligns_corners: bool,
    has_half_pixels: bool,
}

impl Nearest {
    /// The step in the input for each one in the result, as a fraction.
    fn ratio(&self) -> [i64; 2] {
        if self.aligns_corners && self.new > 1 { [self.old - 1, self.new - 1] } else { [self.old, self.new] }
    }

    /// LiteRT finds them in `f32`, where 11 times 26/22 is below 13.
    fn positions(&self) -> Vec<i64> {
        let [old, new] = self.ratio().map(|size| size as f32);
        let offset = if self.has_half_pixels { 0.5 } else { 0.0 };
        let round = if self.aligns_corners { f32::round } else { f32::floor };
        (0..self.new)
            .map(|index| (round((index as f32 + offset) * (old / new)) as i64).min(self.old - 1))
            .collect()
    }

    /// Whether those are the positions that exact arithmetic gives, as `tosa.resize` does.
    fn is_exact(&self) -> bool {
        let [old, new] = self.ratio();
        let rounding = if self.aligns_corners { new } else { 0 };
        let exact = |index: i64| ((2 * index + i64::from(self.has_half_pixels)) * old + rounding) / (2 * new);
        (0..self.new).map(|index| exact(index).min(self.old - 1)).eq(self.positions())
    }
}
