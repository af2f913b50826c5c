//! How `resize` samples: by `tosa.resize` where that takes the very same places, else by gathering.

use super::resize::{CoordinateMode, Interpolation, NearestMode};
use crate::attributes::ResizeMode;
use crate::check::infer::resize::Axis;
use crate::error::{ensure, error};
use crate::tensor::core::layout::along;
use crate::tensor::core::size::Shape;
use crate::tensor::core::window::MOST_TAPS;
use crate::tensor::{Graph, Tensor, emit};
use crate::{ElementType, Result, Size, sizes};

#[derive(Clone, Copy)]
pub struct Filter {
    pub mode: Interpolation,
    pub nearest_mode: NearestMode,
    pub cubic_coeff_a: f32,
    pub antialias: bool,
    pub exclude_outside: bool,
    pub extrapolation_value: f32,
}

#[derive(Clone, Copy)]
pub enum Scale {
    Factor(f32),
    Ratio { new: Size, old: Size },
}

/// Where one axis is sampled.
#[derive(Clone, Copy)]
pub struct Samples {
    pub axis: usize,
    pub size: Size,
    pub output: Size,
    pub scale: Scale,
    pub region: [f64; 2],
    pub coordinates: CoordinateMode,
}

impl Scale {
    pub fn is_one(self) -> bool {
        self.factor() == Some(1.0)
    }

    pub fn factor(self) -> Option<f64> {
        match self {
            Self::Factor(factor) => Some(factor.into()),
            Self::Ratio { new, old } => match (new.known().zip(old.known()), (new / old).known()) {
                (Some((new, old)), _) => Some(new as f64 / old as f64),
                (_, whole) => whole.filter(|&whole| old * whole == new).map(|whole| whole as f64),
            },
        }
    }

    /// A factor is taken to mean the simplest fraction that rounds to it.
    pub fn as_fraction(self) -> Result<[Size; 2]> {
        let factor = match self {
            Self::Ratio { new, old } => return Ok([new, old]),
            Self::Factor(factor) => factor,
        };
        let fraction = |denominator: i32| {
            let numerator = (f64::from(factor) * f64::from(denominator)).round();
            ((numerator / f64::from(denominator)) as f32 == factor)
                .then(|| sizes![numerator as i64, denominator])
        };
        (1..=1 << 16)
            .find_map(fraction)
            .ok_or_else(|| error!(Unsupported, "scale {factor} needs a known size"))
    }
}

impl Samples {
    /// None for symbolic sizes. `round` is applied after each step.
    fn places(&self, round: fn(f64) -> f64) -> Option<Vec<f64>> {
        let size = self.size.known()? as f64;
        let count = self.output.known()?;
        let scale = self.scale.factor()?;
        let (output, [start, end]) = (count as f64, self.region);
        let place = |index: f64| {
            let centre = round((index + 0.5) / scale);
            match self.coordinates {
                CoordinateMode::AlignCorners | CoordinateMode::PytorchHalfPixel if count == 1 => 0.0,
                CoordinateMode::TfCropAndResize if count == 1 => (start + end) / 2.0 * (size - 1.0),
                CoordinateMode::HalfPixel | CoordinateMode::PytorchHalfPixel => round(centre - 0.5),
                CoordinateMode::HalfPixelSymmetric => {
                    round(round(centre - 0.5) + size / 2.0 * round(1.0 - round(output / round(scale * size))))
                }
                CoordinateMode::AlignCorners | CoordinateMode::TfCropAndResize => {
                    start * (size - 1.0) + index * (end - start) * (size - 1.0) / (output - 1.0)
                }
                CoordinateMode::Asymmetric => round(index / scale),
                CoordinateMode::TfHalfPixelForNn => centre,
            }
        };
        Some((0..count).map(|index| place(index as f64)).collect())
    }

    fn nearest_places(&self) -> Option<Vec<f64>> {
        // A scale such as 0.8 is not exact, and only f32 steps land on the element that it means.
        let places = self.places(match self.scale {
            Scale::Factor(_) => |value| (value as f32).into(),
            Scale::Ratio { .. } => |value| value,
        })?;
        // A place that is meant to be whole, or a half, can be off by a rounding error.
        let snapped = |place: f64| {
            let halves = (2.0 * place).round();
            if (2.0 * place - halves).abs() < 1e-9 { halves / 2.0 } else { place }
        };
        Some(places.into_iter().map(snapped).collect())
    }

    /// The places as a vector: a constant of `F64`, or an `F32` that one division of whole numbers gives.
    fn to_tensor<'c>(self, graph: &Graph<'c>, mode: Interpolation) -> Result<Tensor<'c>> {
        let known =
            if mode == Interpolation::Nearest { self.nearest_places() } else { self.places(|value| value) };
        if let Some(places) = known {
            return graph.constant(&[places.len() as i64], &places);
        }
        let Self { size, output, region: [start, end], .. } = self;
        let [new, old] = self.scale.as_fraction()?;
        let several = (output - 1).min(1);
        let [step, offset, divisor] = match self.coordinates {
            CoordinateMode::HalfPixel => [old * 2, old - new, new * 2],
            CoordinateMode::PytorchHalfPixel => [old * 2, (old - new) * several, new * 2],
            CoordinateMode::HalfPixelSymmetric => [old * 2, old - new + size * new - output * old, new * 2],
            CoordinateMode::AlignCorners => [size - 1, 0.into(), (output - 1).max(1)],
            CoordinateMode::TfCropAndResize => {
                [(size - 1) * 2, (size - 1) * (1 - several), (output - 1).max(1) * 2]
            }
            CoordinateMode::Asymmetric => [old, 0.into(), new],
            CoordinateMode::TfHalfPixelForNn => [old * 2, old, new * 2],
        };
        let places = graph.positions_up_to(output)?.in_steps(step, offset, divisor)?;
        if self.region == [0.0, 1.0] {
            return Ok(places);
        }
        places.mul(end - start)?.add(graph.scalar_of_size(size - 1, ElementType::F32)?.mul(start)?)
    }

    /// The parameters with which TOSA samples this axis in the same places, if there are any.
    fn fit(&self, graph: &Graph, filter: &Filter) -> Option<Axis> {
        let Some(size) = self.size.known() else {
            // A whole factor has the same parameters for every size, unless the corners are aligned.
            const PROBE: i64 = 4;
            let factor = self.scale.factor().filter(|factor| factor.fract() == 0.0 && *factor <= 1024.0)?;
            let probe = Self {
                size: PROBE.into(),
                output: (PROBE * factor as i64).into(),
                scale: Scale::Factor(factor as f32),
                ..*self
            };
            return probe.fit(graph, filter).filter(|_| self.coordinates != CoordinateMode::AlignCorners);
        };
        let places = self.places(|value| value)?;
        let first = places[0];
        let last = places.len() as i64 - 1;
        let step = places.get(1).map_or(1.0, |second| second - first);
        let whole = |value: f64| ((value - value.round()).abs() < 1e-9).then_some(value.round() as i64);
        let (numerator, denominator, exact) = (1..=2048i64)
            .find_map(|times| Some((times, whole(step * times as f64)?, whole(first * times as f64)?)))?;
        let axis = |numerator, denominator, offset| {
            let border = last * denominator + offset - (size - 1) * numerator;
            Some(Axis { numerator, denominator, offset, border })
                .filter(|axis| axis.output_size(size).is_ok())
        };
        if filter.mode == Interpolation::Linear {
            return axis(numerator, denominator, exact);
        }
        let wanted = self
            .nearest(&self.to_tensor(graph, filter.mode).ok()?, filter)
            .ok()?
            .as_constant()?
            .integers()?;
        // Of the ways to repeat each element, Ethos-U55 knows only the one between pixel centres.
        let repeats = (last + 1) / size;
        let centred = axis(2 * repeats, 2, 1 - repeats).filter(|_| repeats > 1);
        // TOSA's nearest rounds halves up. Another offset makes it round in any other way.
        let offsets = (0..=numerator).flat_map(|nudge| [exact - nudge, exact + nudge]);
        centred.into_iter().chain(offsets.filter_map(|offset| axis(numerator, denominator, offset))).find(
            |&Axis { numerator, denominator, offset, .. }| {
                let nearest = |index: i64| {
                    (2 * (index * denominator + offset) + numerator)
                        .div_euclid(2 * numerator)
                        .clamp(0, size - 1)
                };
                (0..=last).map(nearest).eq(wanted.iter().copied())
            },
        )
    }

    fn nearest<'c>(&self, places: &Tensor<'c>, filter: &Filter) -> Result<Tensor<'c>> {
        self.within(&match filter.nearest_mode {
            NearestMode::RoundPreferFloor => places.sub(0.5)?.ceil()?,
            NearestMode::RoundPreferCeil => places.add(0.5)?.floor()?,
            NearestMode::Floor => places.floor()?,
            NearestMode::Ceil => places.ceil()?,
        })
    }

    /// Whole places as the positions of the closest elements.
    fn within<'c>(&self, places: &Tensor<'c>) -> Result<Tensor<'c>> {
        places.minimum(self.size - 1)?.maximum(0)?.nearest_integers()
    }

    fn is_inside<'c>(&self, places: &Tensor<'c>) -> Result<Tensor<'c>> {
        places.greater_or_equal(0)?.and(places.less_or_equal(self.size - 1)?)
    }

    /// How much the filter is narrowed against its argument.
    fn narrowing(&self, filter: &Filter) -> Result<f64> {
        let factor = if filter.antialias { self.scale.factor() } else { Some(1.0) };
        Ok(factor.ok_or_else(|| error!(Unsupported, "antialias needs a known scale"))?.min(1.0))
    }

    /// The positions and the weights of each element that adds to a place.
    fn taps<'c>(&self, places: &Tensor<'c>, filter: &Filter) -> Result<Vec<[Tensor<'c>; 2]>> {
        let narrowing = self.narrowing(filter)?;
        let reach = (if filter.mode == Interpolation::Cubic { 2.0 } else { 1.0 } / narrowing).ceil();
        ensure!(
            kind = Limit,
            2.0 * reach <= MOST_TAPS as f64,
            "a filter of {} taps is beyond the limit of {MOST_TAPS}",
            2.0 * reach
        );
        let below = places.floor()?;
        let mut taps = Vec::new();
        let mut total = places.filled(&[], 0.0)?;
        for offset in 1 - reach as i32..=reach as i32 {
            let place = below.add(offset)?;
            let mut weight = filter.weight(&place.sub(places)?.abs()?.mul(narrowing)?)?;
            if filter.exclude_outside {
                weight = self.is_inside(&place)?.select(&weight, 0)?;
            }
            total = total.add(&weight)?;
            // An infinite neighbour of no weight must not turn the sum into NaN.
            taps.push([self.within(&weight.equal(0)?.select(&below, place)?)?, weight]);
        }
        if filter.exclude_outside || narrowing < 1.0 {
            for [_, weight] in &mut taps {
                *weight = weight.div(&total)?;
            }
        }
        Ok(taps)
    }
}

impl Filter {
    pub fn weight<'c>(&self, distance: &Tensor<'c>) -> Result<Tensor<'c>> {
        if self.mode == Interpolation::Linear {
            return distance.neg()?.add(1)?.maximum(0);
        }
        cubic_weight(distance, self.cubic_coeff_a.into())
    }
}

pub fn cubic_weight<'c>(distance: &Tensor<'c>, slope: f64) -> Result<Tensor<'c>> {
    let near = distance.mul(slope + 2.0)?.sub(slope + 3.0)?.mul(distance.pow(2)?)?.add(1)?;
    let far = distance.sub(1)?.mul(distance.minimum(2)?.sub(2)?.pow(2)?)?.mul(slope)?;
    distance.is_below(1.0)?.select(&near, far)
}

impl<'c> Tensor<'c> {
    pub(super) fn resampled(&self, changed: &[Samples], filter: &Filter) -> Result<Self> {
        if filter.mode == Interpolation::Linear && changed.iter().all(|samples| samples.size == 1) {
            // There is nothing to blend, and more NPUs can repeat an element.
            return self.resampled(changed, &Filter { mode: Interpolation::Nearest, ..*filter });
        }
        if let Some(result) = self.resized_natively(changed, filter)? {
            return Ok(result);
        }
        ensure!(
            kind = Unsupported,
            filter.mode == Interpolation::Nearest || self.element_type().is_float(),
            "TOSA cannot resize integers linearly in this way"
        );
        let graph = self.graph();
        let mut result =
            if filter.mode == Interpolation::Nearest { self.clone() } else { self.at_least_f32()? };
        let mut masks = Vec::new();
        for samples in changed {
            let places = samples.to_tensor(graph, filter.mode)?;
            let shape = along(self.rank(), samples.axis, places.count());
            result = if filter.mode == Interpolation::Nearest {
                result.at_positions(samples.axis, &samples.nearest(&places, filter)?)?
            } else {
                let term = |[positions, weights]: &[Self; 2]| {
                    result
                        .at_positions(samples.axis, positions)?
                        .mul(weights.cast(result.element_type())?.reshaped(&shape)?)
                };
                let taps = samples.taps(&places, filter)?;
                taps[1..].iter().try_fold(term(&taps[0])?, |sum, tap| sum.add(term(tap)?))?
            };
            if samples.coordinates == CoordinateMode::TfCropAndResize {
                masks.push(samples.is_inside(&places)?.reshaped(&shape)?);
            }
        }
        let outside = result.filled(&[], filter.extrapolation_value.into());
        masks
            .iter()
            .try_fold(result, |result, mask| mask.select(&result, outside.clone()?))?
            .cast(self.element_type())
    }

    /// `(self * step + offset) / divisor` as `F32`, exact where that is a whole number or a half.
    ///
    /// The product can pass the 24 bits of a float, and the 32 of an integer. So floats give the
    /// nearest half, and the low bits of integers what is left.
    fn in_steps(&self, step: Size, offset: Size, divisor: Size) -> Result<Self> {
        const LOW: i32 = (1 << 29) - 1;
        const MIDDLE: i32 = 1 << 28;
        let halves = self.cast(ElementType::F32)?.mul(step * 2)?.add(offset * 2)?.div(divisor)?.round()?;
        let wanted = self.mul(step * 2)?.and(LOW)?;
        let taken = halves.nearest_integers()?.mul(divisor)?.and(LOW)?;
        let rest = wanted.sub(taken)?.add(offset * 2 + MIDDLE)?.and(LOW)?.sub(MIDDLE)?;
        halves.add(rest.cast(ElementType::F32)?.div(divisor)?)?.mul(0.5)
    }

    fn at_positions(&self, axis: usize, positions: &Self) -> Result<Self> {
        match positions.as_constant().and_then(|known| known.integers()) {
            Some(known) => self.picked(axis, &known),
            None => self.looked_up(axis, positions),
        }
    }

    fn resized_natively(&self, changed: &[Samples], filter: &Filter) -> Result<Option<Self>> {
        let axes = || changed.iter().map(|samples| samples.axis);
        if self.rank() == 4 && axes().any(|axis| axis == 1) && axes().all(|axis| axis == 1 || axis == 2) {
            let moved: Vec<_> =
                changed.iter().map(|samples| Samples { axis: samples.axis + 1, ..*samples }).collect();
            return self
                .channels_first()?
                .resized_natively(&moved, filter)?
                .map(|result| result.channels_last())
                .transpose();
        }
        let graph = self.graph();
        let element = self.element_type();
        let has_type = element.is_float() || matches!(element.signless(), ElementType::I8 | ElementType::I16);
        let is_plain = |samples: &Samples| {
            samples.axis >= 2
                && samples.coordinates != CoordinateMode::TfCropAndResize
                && samples.narrowing(filter).is_ok_and(|narrowing| narrowing == 1.0)
        };
        let is_possible = self.rank() == 4 && has_type && filter.mode != Interpolation::Cubic;
        if !is_possible || changed.is_empty() || !changed.iter().all(is_plain) {
            return Ok(None);
        }
        let input = self.channels_last()?;
        let mut sizes = Shape::from_slice(input.dimensions());
        changed.iter().for_each(|samples| sizes[samples.axis - 1] = samples.output);
        let fit = |axis: usize| match changed.iter().find(|samples| samples.axis == axis) {
            Some(samples) => samples.fit(graph, filter),
            None => Some(Axis { numerator: 1, denominator: 1, offset: 0, border: 0 })
                .filter(|same| same.output_size(self.shape()[axis]).is_ok()),
        };
        let (Some(y), Some(x)) = (fit(2), fit(3)) else { return Ok(None) };
        let mode = if filter.mode == Interpolation::Linear {
            ResizeMode::Bilinear
        } else {
            ResizeMode::NearestNeighbor
        };
        let result = emit!(
            self => sizes.clone(),
            ResizeOperation
                .input(input.emitted())
                .scale(graph.shape(&[y.numerator, y.denominator, x.numerator, x.denominator])?)
                .offset(graph.shape(&[y.offset, x.offset])?)
                .border(graph.shape(&[y.border, x.border])?)
                .with_mode(mode)
        )?;
        if mode == ResizeMode::Bilinear && !element.is_float() {
            // TOSA leaves the weights of integers undivided.
            let share = [1.0 / (y.numerator * x.numerator) as f64];
            return result.rescale().scale(&share).output_type(element).call()?.channels_first().map(Some);
        }
        result.retyped(element).channels_first().map(Some)
    }
}
