//! Means, sums and maxima. An NPU has them as pools.

use bon::bon;

use super::value::rescaled;
use super::{Quantization, Quantized};
use crate::error::ensure;
use crate::tensor::core::layout::inverse;
use crate::tensor::core::size::{Shape, product};
use crate::tensor::core::window::{Options, signed};
use crate::{AutoPad, ElementType, Result, Size, Tensor, sizes};

/// The longest side of a pool's window at level 8k.
const LONGEST_WINDOW: i64 = 8192;

/// The sum of more 16-bit integers could overflow.
const MOST_POOLED: i64 = 1 << 16;

/// The same for 8-bit integers.
const MOST_SUMMED: i64 = 1 << 23;

/// The worst case of a longer sum is too far from any usual one to give it a scale.
const FEW_TERMS: i64 = 16;

/// How many parts of a step a mean has.
const FINER: i32 = 256;

#[bon]
impl<'c> Quantized<'c> {
    /// Takes the mean of each window of `[N, C, ...]`, as [`Tensor::avg_pool`] does.
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn avg_pool<'a>(
        &'a self,
        /// The window's size along each spatial axis.
        kernel_shape: &'a [usize],
        /// Chooses the padding, in place of `pads`.
        #[builder(default)]
        auto_pad: AutoPad,
        /// The padding before each spatial axis, then that after each; 0 by default.
        pads: Option<&'a [i64]>,
        /// The step along each spatial axis; 1 by default.
        strides: Option<&'a [i64]>,
        /// Whether a last window that reaches past the end counts.
        #[builder(default)]
        ceil_mode: bool,
        /// Whether the padding counts as zeros.
        #[builder(default)]
        count_include_pad: bool,
    ) -> Result<Self> {
        self.call("avg_pool", &[], || {
            let axes = Options { auto_pad, pads, strides, dilations: None }.sliding(
                &self.integers,
                &signed(kernel_shape),
                ceil_mode,
            )?;
            let taps: Size = axes.iter().map(|axis| Size::from(axis.kernel)).product();
            ensure!(
                kind = Limit,
                taps.greatest() <= MOST_POOLED,
                "a window of {taps} is beyond the limit of {MOST_POOLED}"
            );
            ensure!(
                kind = Unsupported,
                count_include_pad || !axes.iter().any(|axis| axis.pads_by_hand()),
                "a mean of integers needs known sizes for this padding"
            );
            self.averaged(taps, move |integers, zero| {
                integers.window_means(axes.clone(), count_include_pad.then_some(zero.into()))
            })
        })
    }
}

impl<'c> Quantized<'c> {
    /// Averages over `axes`, which stay with size 1.
    #[track_caller]
    pub fn reduce_mean(&self, axes: &[i64]) -> Result<Self> {
        self.call("reduce_mean", &[], || {
            let positions = self.integers.axes(Some(axes))?;
            let count: Size = positions.iter().map(|&axis| self.integers.dimensions()[axis]).product();
            if count.greatest() <= MOST_POOLED && window_of(&self.integers, &positions).is_some() {
                let means = self.averaged(count, move |integers, _| {
                    pooled(integers, &positions, &|image, kernel| {
                        image.window_means(Options::plain().sliding(image, &signed(kernel), false)?, None)
                    })
                })?;
                let is_exact = self.is_settled() && self.accuracy.error == 0.0;
                return Ok(if is_exact {
                    means.with_ranking(&self.sums(axes, count)?.0, None)
                } else {
                    means
                });
            }
            let own = self.operand()?;
            let accuracy = own.accuracy.scaled(1.0, finer_by_averaging(count));
            if let Some(known) = count.known() {
                let (sums, unit, rounding) = own.sums(axes, count)?;
                return self.of_sums(
                    sums,
                    unit / known as f64,
                    self.known_range(),
                    accuracy.plus_error(rounding),
                );
            }
            let unit = own.quantization.scale() / FINER as f64;
            // A 16-bit mean is that of the high bytes and that of the low ones, each rounded.
            let rounding = if own.integers.element_type() == ElementType::I16 {
                own.quantization.scale() + unit
            } else {
                unit
            };
            self.of_sums(
                own.fine_means(axes, count)?,
                unit,
                self.known_range(),
                accuracy.plus_error(rounding),
            )
        })
    }

    /// Sums over `axes`, which stay with size 1.
    #[track_caller]
    pub fn reduce_sum(&self, axes: &[i64]) -> Result<Self> {
        self.call("reduce_sum", &[], || {
            let own = self.operand()?;
            let count: Size = self
                .integers
                .axes(Some(axes))?
                .iter()
                .map(|&axis| self.integers.dimensions()[axis])
                .product();
            let (sums, unit, rounding) = own.sums(axes, count)?;
            let accuracy =
                own.accuracy.plus_error(rounding).scaled(count.greatest().min(MOST_SUMMED) as f64, 1.0);
            let few = count.known().filter(|&count| count <= FEW_TERMS);
            let range = few.zip(self.known_range()).map(|(count, range)| range.map(|end| end * count as f64));
            self.of_sums(sums, unit, range, accuracy)
        })
    }

    /// Takes the maximum over `axes`, which stay with size 1.
    #[track_caller]
    pub fn reduce_max(&self, axes: &[i64]) -> Result<Self> {
        self.call("reduce_max", &[], || self.rearrange(|integers, _| maxima(integers, axes)))
    }

    /// The sums of `count` integers each, and their unit, which is coarser where they could overflow.
    /// The last number is how far that moves each term.
    fn sums(&self, axes: &[i64], count: Size) -> Result<(Tensor<'c>, f64, f64)> {
        let largest = if self.integers.element_type() == ElementType::I16 { 32768.0 } else { 256.0 };
        let most = count.known().unwrap_or(MOST_SUMMED) as f64 * largest;
        let coarser = (most / 2f64.powi(31)).log2().ceil().max(0.0).exp2();
        ensure!(
            kind = Limit,
            coarser <= largest / 256.0,
            "a sum of {count} integers is beyond the limit of {MOST_SUMMED}"
        );
        let mut sums = self.widened(1.0 / coarser)?.reduce_sum().axes(axes).call()?;
        if count.known().is_none() {
            sums = sums.div(one_unless_too_many(count))?;
        }
        let unit = self.quantization.scale() * coarser;
        Ok((sums, unit, if coarser > 1.0 { unit / 2.0 } else { 0.0 }))
    }

    /// `FINER` times the mean integer, for a symbolic count. 16-bit integers are summed byte by byte.
    fn fine_means(&self, axes: &[i64], count: Size) -> Result<Tensor<'c>> {
        let count = count * one_unless_too_many(count);
        let mean = |integers: &Tensor<'c>| {
            // The whole part comes first, because the scaled sum would overflow.
            let sums = integers.reduce_sum().axes(axes).call()?;
            let whole = sums.div(count)?;
            whole.mul(FINER)?.add(sums.sub(whole.mul(count)?)?.mul(FINER)?.div(count)?)
        };
        let integers = self.widened(1.0)?;
        if self.integers.element_type() == ElementType::I8 {
            return mean(&integers);
        }
        let high = self.widened(1.0 / 256.0)?;
        mean(&high)?.mul(256)?.add(mean(&integers.sub(high.mul(256)?)?)?)
    }

    /// `pool` rounds to the integers that it gets. For other integers it gets 16 bits.
    fn averaged(
        &self,
        count: Size,
        pool: impl Fn(&Tensor<'c>, i32) -> Result<Tensor<'c>> + 'c,
    ) -> Result<Self> {
        let own = self.operand()?;
        // In 16 bits, the terms and then their mean are each rounded by up to half a step.
        let step = Quantization::covering(ElementType::I16, self.range()?)?.scale();
        let accuracy = own.accuracy.scaled(1.0, finer_by_averaging(count)).plus_error(step);
        let input = self.clone();
        let means = self.deferred(self.known_range(), move |target| {
            if own.quantization.matches(target) {
                return pool(&own.integers, own.zero());
            }
            let wide = input.fine_quantization_for(target)?;
            rescaled(&pool(&input.settled(wide)?, 0)?, 0, &[wide.scale()], 0, target)
        });
        Ok(means?.with_accuracy(accuracy))
    }

    /// 16-bit integers for a pool on the way to `target`. With an odd number of them in each of the
    /// target's, both have the same halfway points, and rounding twice equals rounding once.
    fn fine_quantization_for(&self, target: Quantization) -> Result<Quantization> {
        if self.waiting.is_none() && self.element() == ElementType::I16 {
            return Ok(self.quantization);
        }
        let finest = Quantization::covering(ElementType::I16, self.range()?)?.scale();
        let parts = ((target.scale() / finest - 1.0) / 2.0).floor() * 2.0 + 1.0;
        Quantization::new(ElementType::I16, if parts < 1.0 { finest } else { target.scale() / parts }, 0)
    }
}

/// The roundings of the terms of a mean mostly cancel, so it resolves this much finer than they do.
fn finer_by_averaging(count: Size) -> f64 {
    const MOST_FINER: f64 = 32.0;
    (count.greatest() as f64).sqrt().clamp(1.0, MOST_FINER).recip()
}

/// Dividing by this ends a run in which a sum could overflow.
fn one_unless_too_many(count: Size) -> Size {
    (Size::from(MOST_SUMMED + 1) - count).max(0).min(1)
}

pub(super) fn maxima<'c>(integers: &Tensor<'c>, axes: &[i64]) -> Result<Tensor<'c>> {
    let positions = integers.axes(Some(axes))?;
    match window_of(integers, &positions) {
        Some(_) => {
            pooled(integers, &positions, &|image, kernel| image.max_pool().kernel_shape(kernel).call())
        }
        None => integers.reduce_max().axes(axes).call(),
    }
}

/// The height and the width of a window over all of `axes`, if a pool can have it.
fn window_of(integers: &Tensor, axes: &[usize]) -> Option<[usize; 2]> {
    let (&last, others) = axes.split_last()?;
    let height: Size = others.iter().map(|&axis| integers.dimensions()[axis]).product();
    let sides = [height.known()?, integers.dimensions()[last].known()?];
    sides.iter().all(|side| (1..=LONGEST_WINDOW).contains(side)).then(|| sides.map(|side| side as usize))
}

/// Reduces `axes` as one window, in the order in which the tensor is stored where that can be.
fn pooled<'c>(
    integers: &Tensor<'c>,
    axes: &[usize],
    pool: &dyn Fn(&Tensor<'c>, &[usize]) -> Result<Tensor<'c>>,
) -> Result<Tensor<'c>> {
    let kernel = window_of(integers, axes).expect("the caller has found a window");
    let stored = integers.waiting_order().map_or_else(|| (0..integers.rank()).collect(), inverse);
    let first = stored.iter().position(|axis| axes.contains(axis)).unwrap_or_default();
    let (reduced, after): (Vec<_>, Vec<_>) = stored[first..].iter().partition(|axis| axes.contains(axis));
    let order = [&stored[..first], &reduced, &after].concat();
    let arranged = integers.transposed(&order)?;
    let outer = &arranged.dimensions()[..first];
    let inner = &arranged.dimensions()[first + axes.len()..];
    // An NPU takes one op for each image of a batch, so rows are those of one image where they can be.
    let image = arranged.reshaped(&match kernel {
        [1, width] => sizes![1, product(outer), width, product(inner)],
        [height, width] => sizes![product(outer), height, width, product(inner)],
    })?;
    let kept: Shape = [outer, &vec![1.into(); axes.len()], inner].concat().into();
    pool(&image.channels_first()?, &kernel)?.channels_last()?.reshaped(&kept)?.transposed(&inverse(&order))
}
