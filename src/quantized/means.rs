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

/// The sum of more 16-bit levels could overflow.
const MOST_POOLED: i64 = 1 << 16;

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
                &self.levels,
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
            self.averaged(move |levels, zero| {
                levels.window_means(axes.clone(), count_include_pad.then_some(zero.into()))
            })
        })
    }
}

impl<'c> Quantized<'c> {
    /// Averages over `axes`, which stay with size 1.
    #[track_caller]
    pub fn mean(&self, axes: &[i64]) -> Result<Self> {
        self.call("mean", &[], || {
            let positions = self.levels.axes(Some(axes))?;
            let count: Size = positions.iter().map(|&axis| self.levels.dimensions()[axis]).product();
            if count.greatest() <= MOST_POOLED && window_of(&self.levels, &positions).is_some() {
                return self.averaged(move |levels, _| {
                    pooled(levels, &positions, &|image, kernel| {
                        image.window_means(Options::plain().sliding(image, &signed(kernel), false)?, None)
                    })
                });
            }
            let own = self.operand()?;
            let sums = own.widened(1.0)?.reduce_sum().axes(axes).call()?;
            let Some(count) = count.known() else {
                // Seven more bits, without the overflow of scaling the sum first.
                let whole = sums.div(count)?;
                let fraction = sums.sub(whole.mul(count)?)?.mul(128)?.div(count)?;
                return self.of_sums(
                    whole.mul(128)?.add(fraction)?,
                    vec![own.quantization.scale() / 128.0],
                    0,
                    self.known_range(),
                );
            };
            self.of_sums(sums, vec![own.quantization.scale() / count as f64], 0, self.known_range())
        })
    }

    /// Sums over `axes`, which stay with size 1.
    #[track_caller]
    pub fn sum(&self, axes: &[i64]) -> Result<Self> {
        self.call("sum", &[], || {
            let own = self.operand()?;
            self.of_sums(
                own.widened(1.0)?.reduce_sum().axes(axes).call()?,
                vec![own.quantization.scale()],
                0,
                None,
            )
        })
    }

    /// Takes the maximum over `axes`, which stay with size 1.
    #[track_caller]
    pub fn max(&self, axes: &[i64]) -> Result<Self> {
        self.call("max", &[], || self.rearrange(|levels, _| maxima(levels, axes)))
    }

    /// `pool` rounds to the levels that it gets. For other levels it gets 16 bits, so that only
    /// the second rounding counts.
    fn averaged(&self, pool: impl Fn(&Tensor<'c>, i32) -> Result<Tensor<'c>> + 'c) -> Result<Self> {
        let own = self.operand()?;
        self.deferred(self.known_range(), move |target| {
            if own.quantization.matches(target) {
                return pool(&own.levels, own.zero());
            }
            let finer = if own.levels.element_type() == ElementType::I8 { 128.0 } else { 1.0 };
            let wide = Quantization::new(ElementType::I16, own.quantization.scale() / finer, 0)?;
            rescaled(&pool(&own.settled(wide)?, 0)?, 0, &[wide.scale()], 0, target)
        })
    }
}

pub(super) fn maxima<'c>(levels: &Tensor<'c>, axes: &[i64]) -> Result<Tensor<'c>> {
    let positions = levels.axes(Some(axes))?;
    match window_of(levels, &positions) {
        Some(_) => pooled(levels, &positions, &|image, kernel| image.max_pool().kernel_shape(kernel).call()),
        None => levels.reduce_max().axes(axes).call(),
    }
}

/// The height and the width of a window over all of `axes`, if a pool can have it.
fn window_of(levels: &Tensor, axes: &[usize]) -> Option<[usize; 2]> {
    let (&last, others) = axes.split_last()?;
    let height: Size = others.iter().map(|&axis| levels.dimensions()[axis]).product();
    let sides = [height.known()?, levels.dimensions()[last].known()?];
    sides.iter().all(|side| (1..=LONGEST_WINDOW).contains(side)).then(|| sides.map(|side| side as usize))
}

/// Reduces `axes` as one window, in the order in which the tensor is stored where that can be.
fn pooled<'c>(
    levels: &Tensor<'c>,
    axes: &[usize],
    pool: &dyn Fn(&Tensor<'c>, &[usize]) -> Result<Tensor<'c>>,
) -> Result<Tensor<'c>> {
    let kernel = window_of(levels, axes).expect("the caller has found a window");
    let stored = levels.waiting_order().map_or_else(|| (0..levels.rank()).collect(), inverse);
    let first = stored.iter().position(|axis| axes.contains(axis)).unwrap_or_default();
    let (reduced, after): (Vec<_>, Vec<_>) = stored[first..].iter().partition(|axis| axes.contains(axis));
    let order = [&stored[..first], &reduced, &after].concat();
    let arranged = levels.transposed(&order)?;
    let (outer, inner) = (&arranged.dimensions()[..first], &arranged.dimensions()[first + axes.len()..]);
    let image = arranged.reshaped(&sizes![product(outer), kernel[0], kernel[1], product(inner)])?;
    let kept: Shape = [outer, &vec![1.into(); axes.len()], inner].concat().into();
    pool(&image.channels_first()?, &kernel)?.channels_last()?.reshaped(&kept)?.transposed(&inverse(&order))
}
