//! Pooling. A window's maximum and its mean can both be taken one axis after another.

use bon::bon;

use crate::error::ensure;
use crate::tensor::Layout;
use crate::tensor::core::layout::{along, with_size};
use crate::tensor::core::window::{AutoPad, Axis, MOST_TAPS, Options, array, each, signed};
use crate::tensor::{Tensor, emit, example};
use crate::{ElementType, Result, sizes};

#[derive(Clone, Copy, PartialEq)]
enum Pool {
    Max,
    Average,
}

#[bon]
impl<'c> Tensor<'c> {
    /// Takes the maximum of each window of `[N, C, ...]`.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 1, 3], &[3.0, 6.0, 9.0]);"
        "assert_eq!(values(&x.max_pool().kernel_shape(&[2]).strides(&[2]).ceil_mode(true).call()?), [6.0, 9.0]);"
        "let average = || x.avg_pool().kernel_shape(&[3]).pads(&[1, 1]);"
        "assert_eq!(values(&average().call()?), [4.5, 6.0, 7.5]);"
        "assert_eq!(values(&average().count_include_pad(true).call()?), [3.0, 6.0, 5.0]);"
        "assert_eq!(values(&x.global_max_pool()?.sub(x.global_avg_pool()?)?), [3.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn max_pool<'a>(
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
        /// The distance between the window's taps; 1 by default.
        dilations: Option<&'a [i64]>,
        /// Whether a last window that reaches past the end counts.
        #[builder(default)]
        ceil_mode: bool,
        /// Where the channels are; after the batch by default.
        #[builder(default)]
        layout: Layout,
    ) -> Result<Self> {
        self.call_in(layout, "max_pool", &[], |image| {
            image.require_number()?;
            let axes = Options { auto_pad, pads, strides, dilations }.sliding(
                image,
                &signed(kernel_shape),
                ceil_mode,
            )?;
            image.in_order(&|input| input.channels_last()?.pooled(Pool::Max, &axes)?.channels_first())
        })
    }

    /// Takes the mean of each window of `[N, C, ...]`.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 1, 4], &[1.0, 3.0, 10.0, 30.0]);"
        "assert_eq!(values(&x.avg_pool().kernel_shape(&[2]).strides(&[2]).call()?), [2.0, 20.0]);"
    }]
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
        /// The distance between the window's taps; 1 by default.
        dilations: Option<&'a [i64]>,
        /// Whether a last window that reaches past the end counts.
        #[builder(default)]
        ceil_mode: bool,
        /// Whether the padding counts as zeros. What `ceil_mode` reaches beyond it never counts.
        #[builder(default)]
        count_include_pad: bool,
        /// Where the channels are; after the batch by default.
        #[builder(default)]
        layout: Layout,
    ) -> Result<Self> {
        self.call_in(layout, "avg_pool", &[], |image| {
            image.require_float()?;
            let axes = Options { auto_pad, pads, strides, dilations }.sliding(
                image,
                &signed(kernel_shape),
                ceil_mode,
            )?;
            image.window_means(axes, count_include_pad.then_some(0.0))
        })
    }

    /// Takes the `p`-norm of each window of `[N, C, ...]`.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 1, 3], &[3.0, -4.0, 0.0]);"
        "assert_eq!(values(&x.lp_pool().kernel_shape(&[2]).call()?), [5.0, 4.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn lp_pool<'a>(
        &'a self,
        /// The window's size along each spatial axis; the whole axis by default.
        kernel_shape: Option<&'a [usize]>,
        /// The exponent.
        #[builder(default = 2.0)]
        p: f32,
        /// Chooses the padding, in place of `pads`.
        #[builder(default)]
        auto_pad: AutoPad,
        /// The padding before each spatial axis, then that after each; 0 by default.
        pads: Option<&'a [i64]>,
        /// The step along each spatial axis; 1 by default.
        strides: Option<&'a [i64]>,
        /// The distance between the window's taps; 1 by default.
        dilations: Option<&'a [i64]>,
        /// Whether a last window that reaches past the end counts.
        #[builder(default)]
        ceil_mode: bool,
        /// Where the channels are; after the batch by default.
        #[builder(default)]
        layout: Layout,
    ) -> Result<Self> {
        self.call_in(layout, "lp_pool", &[], |image| {
            ensure!(p > 0.0, "p is {p}, and must be positive");
            image.in_f32(&|x| {
                let powers = x.abs()?.pow(p)?;
                let Some(kernel) = kernel_shape else {
                    let is_plain =
                        pads.or(strides).or(dilations).is_none() && auto_pad == AutoPad::NotSet && !ceil_mode;
                    ensure!(is_plain, "a window's options need its kernel_shape");
                    return powers.reduce_sum().axes(&x.spatial_axes()?).call()?.pow(1.0 / p);
                };
                let mut axes =
                    Options { auto_pad, pads, strides, dilations }.sliding(x, &signed(kernel), ceil_mode)?;
                axes.iter_mut().for_each(|axis| axis.pads[1] = axis.exact_end().max(0));
                let taps: f64 = kernel.iter().map(|&size| size as f64).product();
                powers.window_means(axes, Some(0.0))?.mul(taps)?.pow(1.0 / p)
            })
        })
    }

    /// Takes the maximum over all spatial axes, which stay.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 2, 2], &[1.0, 3.0, 10.0, 30.0]);"
        "assert_eq!(values(&x.global_max_pool()?), [3.0, 30.0]);"
    }]
    #[track_caller]
    pub fn global_max_pool(&self) -> Result<Self> {
        self.call("global_max_pool", &[], || self.reduce_max().axes(&self.spatial_axes()?).call())
    }

    /// Takes the mean over all spatial axes, which stay.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 2, 2], &[1.0, 3.0, 10.0, 30.0]);"
        "assert_eq!(values(&x.global_avg_pool()?), [2.0, 20.0]);"
    }]
    #[track_caller]
    pub fn global_avg_pool(&self) -> Result<Self> {
        self.call("global_avg_pool", &[], || self.reduce_mean().axes(&self.spatial_axes()?).call())
    }
}

impl<'c> Tensor<'c> {
    fn spatial_axes(&self) -> Result<Vec<i64>> {
        Ok((2..self.spatial_rank()? as i64 + 2).collect())
    }

    /// The padding counts if it has a `fill`. A mean of integers is rounded to the nearest.
    pub(crate) fn window_means(&self, mut axes: Vec<Axis>, fill: Option<f64>) -> Result<Self> {
        let mut added = vec![sizes![0, 0]; self.rank()];
        if fill.is_some() {
            for (axis, added) in axes.iter_mut().zip(&mut added[1..]) {
                std::mem::swap(&mut axis.pads, added);
                axis.size = axis.size + added[0] + added[1];
            }
        }
        self.channels_last()?
            .padded(&added, fill.unwrap_or(0.0))?
            .pooled(Pool::Average, &axes)?
            .channels_first()
    }

    /// Pools a channels-last tensor.
    fn pooled(&self, pool: Pool, axes: &[Axis]) -> Result<Self> {
        for axis in axes {
            ensure!(
                axis.pads.iter().all(|pad| pad.least() < axis.window()),
                "pads {:?} must be smaller than the window of {}",
                axis.pads,
                axis.window()
            );
        }
        let has_op = !matches!(self.element_type(), ElementType::I32 | ElementType::I64);
        let is_native = |axis: &Axis| axis.window() == axis.kernel && has_op;
        if axes.len() == 2 && axes.iter().all(is_native) {
            return self.pool2d(pool, axes);
        }
        if pool == Pool::Average && matches!(self.element_type(), ElementType::F16 | ElementType::BF16) {
            return self.in_f32(&|input| input.pooled(pool, axes));
        }
        axes.iter().zip(1..).try_fold(self.clone(), |input, (axis, position)| {
            if axis.kernel == 1 && (pool == Pool::Max || self.element_type().is_float()) || !is_native(axis) {
                return input.tap_by_tap(pool, axis, position);
            }
            let [outer, size, inner] = input.around(position);
            input
                .reshaped(&sizes![outer, 1, size, inner])?
                .pool2d(pool, &[Axis::unit(), *axis])?
                .reshaped(&with_size(input.dimensions(), position, axis.output))
        })
    }

    fn pool2d(&self, pool: Pool, axes: &[Axis]) -> Result<Self> {
        let plain = |input: &Self| input.native_pool(pool, axes);
        if pool == Pool::Max || !axes.iter().any(|axis| axis.pads_by_hand()) {
            return plain(self);
        }
        // Padding that is added by hand counts in the mean, so its share is taken out again.
        self.in_f32(&|input| {
            let ones = input.filled(&sizes![1, axes[0].size, axes[1].size, 1], 1.0)?;
            plain(input)?.div(plain(&ones)?)
        })
    }

    fn native_pool(&self, pool: Pool, axes: &[Axis]) -> Result<Self> {
        let (input, pad) = self.trimmed(axes, if pool == Pool::Max { f64::NEG_INFINITY } else { 0.0 })?;
        let (kernel, stride) = (each(axes, |axis| axis.kernel), each(axes, |axis| axis.stride));
        if pool == Pool::Max {
            return emit!(self => self.windowed_sizes(axes, self.dimensions()[3]),
                MaxPool2dOperation
                    .input(input.emitted())
                    .with_kernel(kernel)
                    .with_stride(stride)
                    .with_pad(array(&pad))
            );
        }
        let zero = self.filled(&sizes![1], 0.0)?;
        let accumulator = if self.element_type().is_float() { ElementType::F32 } else { ElementType::I32 };
        emit!(self => self.windowed_sizes(axes, self.dimensions()[3]),
            AvgPool2dOperation
                .input(input.emitted())
                .input_zp(zero.emitted())
                .output_zp(zero.emitted())
                .with_kernel(kernel)
                .with_stride(stride)
                .with_pad(array(&pad))
                .with_acc_type(accumulator.to_type(self.graph().context()))
        )
    }

    /// TOSA's pools have no dilation, so each tap is a strided slice.
    fn tap_by_tap(&self, pool: Pool, axis: &Axis, position: usize) -> Result<Self> {
        ensure!(
            kind = Limit,
            axis.kernel <= MOST_TAPS,
            "a dilated window of {} taps is beyond the limit of {MOST_TAPS}",
            axis.kernel
        );
        let taps = |input: &Self, fill: f64| {
            let padded = input.padded_along(position, [axis.pads[0], axis.exact_end().max(0)], fill)?;
            let tap = |index: i64| {
                padded.strided(position, (index * axis.dilation).into(), axis.stride, axis.output)
            };
            (1..axis.kernel).try_fold(tap(0)?, |total, index| {
                if pool == Pool::Max { total.maximum(tap(index)?) } else { total.add(tap(index)?) }
            })
        };
        if pool == Pool::Max {
            return taps(self, f64::NEG_INFINITY);
        }
        self.in_f32(&|input| {
            let ones = input.filled(&along(self.rank(), position, axis.size), 1.0)?;
            taps(input, 0.0)?.div(taps(&ones, 0.0)?.maximum(1.0)?)
        })
    }
}
