//! `resize`: by `tosa.resize` where that samples the very same places, and else by gathering.

use bon::bon;

use crate::attributes::ResizeMode;
use crate::error::{ensure, error};
use crate::infer::resize::Axis;
use crate::tensor::core::layout::with_size;
use crate::tensor::{Tensor, emit, example};
use crate::{Constant, ElementType, Result};

/// How [`Tensor::resize`] finds a value between elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// The nearest element.
    #[default]
    Nearest,
    /// Linear along each axis.
    Linear,
}

/// Where [`Tensor::resize`] samples the input for position `i` of the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CoordinateMode {
    /// At `(i + 0.5) / scale - 0.5`.
    #[default]
    HalfPixel,
    /// The same, centred where the scaled size is not whole.
    HalfPixelSymmetric,
    /// The same as `HalfPixel`, but at 0 for a result of size 1.
    PytorchHalfPixel,
    /// So that the first and last elements stay in place, where the scaled size is whole.
    AlignCorners,
    /// At `i / scale`.
    Asymmetric,
}

/// Which element is the nearest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NearestMode {
    /// The closer one, and the earlier of two as close.
    #[default]
    RoundPreferFloor,
    /// The closer one, and the later of two as close.
    RoundPreferCeil,
    /// The earlier one.
    Floor,
    /// The later one.
    Ceil,
}

/// How [`Tensor::resize`] reads `sizes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AspectRatioPolicy {
    /// As they are.
    #[default]
    Stretch,
    /// As upper bounds, with one scale for all axes.
    NotLarger,
    /// As lower bounds, with one scale for all axes.
    NotSmaller,
}

/// Where one axis is sampled.
struct Samples {
    axis: usize,
    size: i64,
    places: Vec<f64>,
    nearest: Vec<i64>,
}

#[bon]
impl<'c> Tensor<'c> {
    /// Resamples any axes by `scales` or to `sizes`; give one of the two.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 1, 1, 2], &[4.0, 8.0]);"
        "let doubled = || x.resize().scales(&[2.0]).axes(&[-1]);"
        "assert_eq!(values(&doubled().call()?), [4.0, 4.0, 8.0, 8.0]);"
        "assert_eq!(values(&doubled().mode(Interpolation::Linear).call()?), [4.0, 5.0, 7.0, 8.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn resize<'a>(
        &'a self,
        /// The factor of each axis. The result's sizes are rounded down.
        scales: Option<&'a [f32]>,
        /// The result's size along each axis.
        sizes: Option<&'a [i64]>,
        /// The axes that these are for; all by default.
        axes: Option<&'a [i64]>,
        /// Nearest by default. Linear needs floats.
        #[builder(default)]
        mode: Interpolation,
        /// Half-pixel by default.
        #[builder(default)]
        coordinate_transformation_mode: CoordinateMode,
        /// Which element is the nearest.
        #[builder(default)]
        nearest_mode: NearestMode,
        /// How `sizes` is read.
        #[builder(default)]
        keep_aspect_ratio_policy: AspectRatioPolicy,
    ) -> Result<Self> {
        self.call("resize", &[], || {
            ensure!(kind = Unsupported, !self.is_empty(), "TOSA has no empty tensors");
            let mut changed = Vec::new();
            for (axis, scale, output) in
                self.targets(&self.axes(axes)?, scales, sizes, keep_aspect_ratio_policy)?
            {
                let size = self.shape()[axis];
                let place =
                    |index, round| coordinate_transformation_mode.place(index, size, output, scale, round);
                // A scale such as 0.8 is not exact, and only f32 steps land on the element that it means.
                let round: fn(f64) -> f64 =
                    if scales.is_some() { |value| (value as f32).into() } else { |value| value };
                let places = (0..output).map(|index| place(index, |value| value)).collect();
                let nearest = (0..output)
                    .map(|index| nearest_mode.index(place(index, round)).clamp(0, size - 1))
                    .collect();
                changed.push(Samples { axis, size, places, nearest });
            }
            if mode == Interpolation::Linear {
                self.require_float()?;
            }
            match self.resized_natively(&changed, mode)? {
                Some(result) => Ok(result),
                None => changed.iter().try_fold(self.clone(), |input, samples| input.sampled(samples, mode)),
            }
        })
    }
}

impl<'c> Tensor<'c> {
    /// The scale and new size of each axis that changes.
    fn targets(
        &self,
        axes: &[usize],
        scales: Option<&[f32]>,
        sizes: Option<&[i64]>,
        policy: AspectRatioPolicy,
    ) -> Result<Vec<(usize, f64, i64)>> {
        const LONGEST_AXIS: f64 = (1 << 24) as f64;
        let old = |index: usize| self.shape()[axes[index]];
        let given = scales
            .map(<[_]>::len)
            .xor(sizes.map(<[_]>::len))
            .ok_or_else(|| error!(Invalid, "give either scales or sizes"))?;
        ensure!(given == axes.len(), "there are {given} scales or sizes for {} axes", axes.len());
        let ratio = |index: usize| match (scales, sizes) {
            (Some(scales), _) => Ok(scales[index].into()),
            (_, Some(sizes)) if sizes[index] != old(index) => {
                Ok(sizes[index] as f64 / self.size(axes[index])? as f64)
            }
            _ => Ok(1.0),
        };
        let mut ratios = (0..given).map(ratio).collect::<Result<Vec<f64>>>()?;
        if sizes.is_some() && policy != AspectRatioPolicy::Stretch {
            let shared = ratios.iter().copied().reduce(if policy == AspectRatioPolicy::NotLarger {
                f64::min
            } else {
                f64::max
            });
            ratios.fill(shared.unwrap_or(1.0));
        }
        let target = |(&axis, &scale): (&usize, &f64)| {
            let size = self.size(axis)?;
            // A scale is an f32, and runtimes multiply in that type: 0.7 times 10 is 7.
            let output = if scales.is_some() {
                f64::from((scale as f32 * size as f32).floor())
            } else {
                (scale * size as f64).round()
            };
            ensure!(output >= 1.0, "scale {scale} leaves nothing of size {size}");
            ensure!(
                kind = Limit,
                output <= LONGEST_AXIS,
                "a resized axis of {output} is beyond the limit of {LONGEST_AXIS}"
            );
            Ok((axis, scale, output as i64))
        };
        axes.iter().zip(&ratios).filter(|&(_, &scale)| scale != 1.0).map(target).collect()
    }

    fn resized_natively(&self, changed: &[Samples], mode: Interpolation) -> Result<Option<Self>> {
        let has_type = self.element_type().is_float()
            || matches!(self.element_type().signless(), ElementType::I8 | ElementType::I16);
        if self.rank() != 4
            || !has_type
            || changed.is_empty()
            || changed.iter().any(|samples| samples.axis < 2)
        {
            return Ok(None);
        }
        let fit = |axis: usize| match changed.iter().find(|samples| samples.axis == axis) {
            Some(samples) => Samples::fit(samples, mode),
            None => Some(Axis { numerator: 1, denominator: 1, offset: 0, border: 0 })
                .filter(|same| same.output_size(self.shape()[axis]).is_ok()),
        };
        let (Some(y), Some(x), graph) = (fit(2), fit(3), self.graph()) else { return Ok(None) };
        let result = emit!(
            self,
            ResizeOperation
                .input(self.channels_last()?.value())
                .scale(graph.shape(&[y.numerator, y.denominator, x.numerator, x.denominator])?)
                .offset(graph.shape(&[y.offset, x.offset])?)
                .border(graph.shape(&[y.border, x.border])?)
                .with_mode(if mode == Interpolation::Linear {
                    ResizeMode::Bilinear
                } else {
                    ResizeMode::NearestNeighbor
                })
        )?;
        result.retyped(self.element_type()).channels_first().map(Some)
    }

    fn sampled(&self, samples: &Samples, mode: Interpolation) -> Result<Self> {
        let Samples { axis, size, ref places, ref nearest } = *samples;
        if mode == Interpolation::Nearest {
            return self.picked(axis, nearest);
        }
        let places: Vec<_> = places.iter().map(|place| place.clamp(0.0, (size - 1) as f64)).collect();
        let shape = with_size(&vec![1; self.rank()], axis, places.len() as i64);
        self.in_f32(&|input| {
            let part = |round: fn(f64) -> f64, weight: fn(f64) -> f64| {
                let (indices, weights): (Vec<_>, Vec<_>) =
                    places.iter().map(|&place| (round(place) as i64, weight(place.fract()))).unzip();
                input.picked(axis, &indices)?.mul(self.folded(Constant::from_floats(
                    input.element_type(),
                    &shape,
                    &weights,
                ))?)
            };
            part(f64::floor, |fraction| 1.0 - fraction)?.add(part(f64::ceil, |fraction| fraction)?)
        })
    }
}

impl Samples {
    /// The parameters with which TOSA samples this axis in the same places, if there are any.
    fn fit(&self, mode: Interpolation) -> Option<Axis> {
        let (first, last) = (self.places[0], self.places.len() as i64 - 1);
        let step = self.places.get(1).map_or(1.0, |second| second - first);
        let whole = |value: f64| ((value - value.round()).abs() < 1e-9).then_some(value.round() as i64);
        let (numerator, denominator, exact) = (1..=2048i64)
            .find_map(|times| Some((times, whole(step * times as f64)?, whole(first * times as f64)?)))?;
        // TOSA's nearest rounds halves up. Another offset makes it round in any other way.
        let nudges = if mode == Interpolation::Nearest { numerator } else { 0 };
        (0..=nudges).flat_map(|nudge| [exact - nudge, exact + nudge]).find_map(|offset| {
            let axis = Axis {
                numerator,
                denominator,
                offset,
                border: last * denominator + offset - (self.size - 1) * numerator,
            };
            let nearest = |index: i64| {
                (2 * (index * denominator + offset) + numerator)
                    .div_euclid(2 * numerator)
                    .clamp(0, self.size - 1)
            };
            let agrees =
                || mode == Interpolation::Linear || (0..=last).map(nearest).eq(self.nearest.iter().copied());
            (axis.output_size(self.size).is_ok() && agrees()).then_some(axis)
        })
    }
}

impl CoordinateMode {
    fn place(self, index: i64, size: i64, output: i64, scale: f64, round: fn(f64) -> f64) -> f64 {
        let [index, size, output] = [index, size, output].map(|value| value as f64);
        let half_pixel = round(round((index + 0.5) / scale) - 0.5);
        match self {
            Self::AlignCorners | Self::PytorchHalfPixel if output == 1.0 => 0.0,
            Self::HalfPixel | Self::PytorchHalfPixel => half_pixel,
            Self::HalfPixelSymmetric => {
                round(half_pixel + size / 2.0 * round(1.0 - round(output / round(scale * size))))
            }
            Self::AlignCorners => index * (size - 1.0) / (round(scale * size) - 1.0),
            Self::Asymmetric => round(index / scale),
        }
    }
}

impl NearestMode {
    fn index(self, place: f64) -> i64 {
        // A place that is meant to be whole, or a half, can be off by a rounding error.
        let halves = (2.0 * place).round();
        let place = if (2.0 * place - halves).abs() < 1e-9 { halves / 2.0 } else { place };
        (match self {
            Self::RoundPreferFloor => (place - 0.5).ceil(),
            Self::RoundPreferCeil => (place + 0.5).floor(),
            Self::Floor => place.floor(),
            Self::Ceil => place.ceil(),
        }) as i64
    }
}
