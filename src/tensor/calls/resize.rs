//! `resize`, and the sizes that it gives.

use bon::bon;

use super::sampling::{Filter, Samples, Scale};
use crate::error::{ensure, error};
use crate::tensor::core::size::numbers;
use crate::tensor::{Tensor, example};
use crate::{ElementType, Result, Size};

/// How [`Tensor::resize`] finds a value between elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// The nearest element.
    #[default]
    Nearest,
    /// Linear along each axis.
    Linear,
    /// Cubic along each axis, over four elements.
    Cubic,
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
    /// So that the first and last elements stay in place.
    AlignCorners,
    /// At `i / scale`.
    Asymmetric,
    /// At `(i + 0.5) / scale`.
    TfHalfPixelForNn,
    /// Evenly from the start to the end that `roi` gives.
    TfCropAndResize,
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

#[bon]
impl<'c> Tensor<'c> {
    /// Resamples any axes by `scales`, or to `sizes` or `symbolic_sizes`; give one of the three.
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
        /// The same, where some may be symbolic.
        symbolic_sizes: Option<&'a [Size]>,
        /// The axes that these are for; all by default.
        axes: Option<&'a [i64]>,
        /// Nearest by default. Linear takes floats, and `I8`, `U8` or `I16` images, which it rounds. Cubic takes floats.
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
        /// The slope of the cubic filter at the next element.
        #[builder(default = -0.75)]
        cubic_coeff_a: f32,
        /// Whether the filter widens as an axis shrinks, so that every element counts.
        #[builder(default)]
        antialias: bool,
        /// Whether places beyond the ends are left out, and not taken to repeat the end.
        #[builder(default)]
        exclude_outside: bool,
        /// For `TfCropAndResize`: where each axis starts, then where each ends, as shares of its length.
        roi: Option<&'a [f32]>,
        /// For `TfCropAndResize`: the value of a place beyond the ends.
        #[builder(default)]
        extrapolation_value: f32,
    ) -> Result<Self> {
        self.call("resize", &[], || {
            ensure!(kind = Unsupported, !self.is_empty(), "TOSA has no empty tensors");
            let axes = self.axes(axes)?;
            let given = [scales.map(<[_]>::len), sizes.map(<[_]>::len), symbolic_sizes.map(<[_]>::len)];
            let [given] = given.into_iter().flatten().collect::<Vec<_>>()[..] else {
                return Err(error!(Invalid, "give either scales or sizes"));
            };
            ensure!(given == axes.len(), "there are {given} scales or sizes for {} axes", axes.len());
            let targets = match (scales, sizes, symbolic_sizes) {
                (Some(scales), ..) => self.scaled_by(&axes, scales)?,
                (_, Some(sizes), _) => self.scaled_to(&axes, &numbers(sizes), keep_aspect_ratio_policy)?,
                (.., sizes) => self.scaled_to(&axes, sizes.unwrap_or_default(), keep_aspect_ratio_policy)?,
            };
            let crops = coordinate_transformation_mode == CoordinateMode::TfCropAndResize;
            let roi = roi.filter(|_| crops).unwrap_or_default();
            ensure!(
                !crops || roi.len() == 2 * given,
                "roi has {} values, and {given} axes need twice as many",
                roi.len()
            );
            let mut changed = Vec::new();
            for (index, (&axis, (scale, output))) in axes.iter().zip(targets).enumerate() {
                let region = if crops { [roi[index], roi[given + index]].map(f64::from) } else { [0.0, 1.0] };
                if scale.is_one() && region == [0.0, 1.0] {
                    continue;
                }
                require_output(output)?;
                let size = self.size(axis as i64)?;
                let coordinates = coordinate_transformation_mode;
                changed.push(Samples { axis, size, output, scale, region, coordinates });
            }
            let is_short =
                matches!(self.element_type(), ElementType::I8 | ElementType::U8 | ElementType::I16);
            if mode == Interpolation::Cubic || mode == Interpolation::Linear && !is_short {
                self.require_float()?;
            }
            let filter =
                Filter { mode, nearest_mode, cubic_coeff_a, antialias, exclude_outside, extrapolation_value };
            if mode == Interpolation::Linear && self.element_type() == ElementType::U8 {
                // TOSA blends only signed integers.
                return self.flipped()?.resampled(&changed, &filter)?.flipped();
            }
            self.resampled(&changed, &filter)
        })
    }
}

impl Tensor<'_> {
    /// The scale and the new size of each axis.
    fn scaled_by(&self, axes: &[usize], scales: &[f32]) -> Result<Vec<(Scale, Size)>> {
        let target = |(&axis, &factor): (&usize, &f32)| {
            let size = self.size(axis as i64)?;
            ensure!(factor > 0.0 && factor.is_finite(), "scale {factor} leaves nothing of size {size}");
            let output = match size.known() {
                _ if factor == 1.0 => size,
                // Runtimes multiply in f32, where 0.7 times 10 is 7.
                Some(size) => ((factor * size as f32) as i64).into(),
                None => {
                    let [numerator, denominator] = Scale::Factor(factor).as_fraction()?;
                    // Where a factor is this little below its fraction, f32 rounds the product back up.
                    let fraction = numerator.least() as f64 / denominator.least() as f64;
                    let is_alike = fraction / f64::from(factor) - 1.0 <= 0.5f64.powi(25);
                    if is_alike { size * numerator / denominator } else { product_in_f32(size, factor) }
                }
            };
            ensure!(output.greatest() > 0, "scale {factor} leaves nothing of size {size}");
            Ok((Scale::Factor(factor), output))
        };
        axes.iter().zip(scales).map(target).collect()
    }

    fn scaled_to(
        &self,
        axes: &[usize],
        sizes: &[Size],
        policy: AspectRatioPolicy,
    ) -> Result<Vec<(Scale, Size)>> {
        let own = self.sizes();
        let keep_dynamic =
            |(&size, &axis): (&Size, &usize)| if size == self.shape()[axis] { own[axis] } else { size };
        let sizes =
            self.graph().admit_sizes(&sizes.iter().zip(axes).map(keep_dynamic).collect::<Vec<_>>())?;
        let ratios = axes.iter().zip(&sizes).map(|(&axis, &new)| Scale::Ratio { new, old: own[axis] });
        if policy == AspectRatioPolicy::Stretch {
            return Ok(ratios.zip(sizes.iter().copied()).collect());
        }
        let mut known = Vec::new();
        for ratio in ratios {
            let factor = ratio
                .factor()
                .ok_or_else(|| error!(Unsupported, "keeping the aspect ratio needs known sizes"))?;
            known.push((if policy == AspectRatioPolicy::NotLarger { factor } else { -factor }, ratio));
        }
        let Some((factor, shared)) = known.into_iter().min_by(|left, right| left.0.total_cmp(&right.0))
        else {
            return Ok(Vec::new());
        };
        let output = |size: i64| Size::from((factor.abs() * size as f64).round() as i64);
        axes.iter().map(|&axis| Ok((shared, output(self.known_size(axis)?)))).collect()
    }
}

const LONGEST_AXIS: i64 = 1 << 24;

/// `(factor * size as f32) as i64`, for a symbolic size.
///
/// The exact product rounds up to a whole number if that is within half of its last bit. So that half bit is added
/// first. It doubles at each size from which the product has one more bit.
fn product_in_f32(size: Size, factor: f32) -> Size {
    // The factor is `mantissa / 2^shift`.
    let shift = (23 - factor.log2().floor() as i32).max(24);
    let mantissa = (f64::from(factor) * 2f64.powi(shift)) as i64;
    let thresholds = (1..24).map(|bits| (bits, (2f64.powi(bits) / f64::from(factor)).ceil() as i64));
    let doublings = thresholds
        .take_while(|&(_, from)| from <= LONGEST_AXIS)
        .map(|(bits, from)| (size / from).min(1) * (1i64 << (bits - 1)));
    let half_bit = (doublings.sum::<Size>() + 1) * (1i64 << (shift - 24));
    (size * mantissa + half_bit) / (1i64 << shift)
}

fn require_output(size: Size) -> Result<()> {
    ensure!(size.greatest() > 0, "a size of {size} leaves nothing");
    ensure!(
        kind = Limit,
        size.least() <= LONGEST_AXIS,
        "a resized axis of {size} is beyond the limit of {LONGEST_AXIS}"
    );
    Ok(())
}
