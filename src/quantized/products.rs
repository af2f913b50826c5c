//! Convolutions and matrix products.

use bon::bon;

use super::sums::Channels;
use super::{Quantization, Quantized};
use crate::error::{ensure, error};
use crate::{AutoPad, ElementType, Result, Tensor};

/// More products of two 8-bit differences could overflow their sum.
const MOST_TERMS: i64 = i32::MAX as i64 / (255 * 255);

/// 8-bit integers with one scale and zero point, or with one for each output channel.
#[derive(Clone, Debug)]
pub struct Weight<'c> {
    pub(super) integers: Tensor<'c>,
    pub(super) scales: Vec<f64>,
    pub(super) zero_points: Vec<i32>,
}

impl<'c> Weight<'c> {
    /// The integers are laid out as the tensor call of the same name takes its weight.
    #[track_caller]
    pub fn new(integers: &Tensor<'c>, scales: &[f64], zero_points: &[i32]) -> Result<Self> {
        integers.call("weight", &[], || {
            let element = integers.element_type();
            ensure!(element.is_integer(), "a quantized weight must be integers, not {element}");
            ensure!(!scales.is_empty() && !zero_points.is_empty(), "a weight needs a scale and a zero point");
            ensure!(
                scales.iter().all(|scale| *scale >= 0.0 && scale.is_finite()),
                "a scale is negative or not finite"
            );
            let is_uniform = zero_points.iter().all(|&zero| zero == zero_points[0]);
            let zero_points = if is_uniform { &zero_points[..1] } else { zero_points };
            Ok(Self {
                integers: integers.clone(),
                scales: scales.to_vec(),
                zero_points: zero_points.to_vec(),
            })
        })
    }

    /// The filters of `count` output channels.
    fn of_outputs(&self, first: i64, count: i64) -> Result<Self> {
        let part = |length| if length == 1 { 0..1 } else { first as usize..(first + count) as usize };
        Ok(Self {
            integers: self.integers.narrowed(0, first, count)?,
            scales: self.scales[part(self.scales.len())].to_vec(),
            zero_points: self.zero_points[part(self.zero_points.len())].to_vec(),
        })
    }
}

#[bon]
impl<'c> Quantized<'c> {
    /// Convolves `[N, C, ...]`, as [`Tensor::conv`] does.
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn conv<'a>(
        &'a self,
        /// The filters, as `[output channels, C / group, kernel...]`.
        weight: &'a Weight<'c>,
        /// A constant of real values, or integers in units of the input's scale times the weight's.
        bias: Option<&'a Tensor<'c>>,
        /// Chooses the padding, in place of `pads`.
        #[builder(default)]
        auto_pad: AutoPad,
        /// How many separate groups the channels form.
        #[builder(default = 1)]
        group: usize,
        /// The padding before each spatial axis, then that after each; 0 by default.
        pads: Option<&'a [i64]>,
        /// The step along each spatial axis; 1 by default.
        strides: Option<&'a [i64]>,
        /// The distance between the kernel's taps along each spatial axis; 1 by default.
        dilations: Option<&'a [i64]>,
    ) -> Result<Self> {
        let convolve = |input: &Self, weight: &Weight<'c>, bias: Option<&Tensor<'c>>, group| {
            input.product("conv", weight, Channels::First, bias, |input, weight, bias| {
                let builder = input
                    .integers
                    .conv()
                    .weight(&weight.integers)
                    .maybe_bias(bias)
                    .group(group)
                    .auto_pad(auto_pad);
                let builder = builder.maybe_pads(pads).maybe_strides(strides).maybe_dilations(dilations);
                builder.input_zero_point(input.zero()).weight_zero_point(&weight.zero_points).call()
            })
        };
        self.call("conv", &[], || {
            // This also checks the arguments for the groups.
            let whole = convolve(self, weight, bias, group)?;
            let shape = weight.integers.shape();
            let (inputs, outputs) = (shape[1], shape[0] / group as i64);
            if group == 1 || inputs == 1 {
                return Ok(whole);
            }
            // Each group gets its own `rescale`, since Vela crashes on a `concat` of sums for Ethos-U55.
            let part = |index: i64| {
                let input = self.rearrange(|integers, _| integers.narrowed(1, index * inputs, inputs))?;
                let bias = bias.map(|bias| match bias.count() == 1 {
                    true => Ok(bias.clone()),
                    false => bias.narrowed(0, index * outputs, outputs),
                });
                convolve(&input, &weight.of_outputs(index * outputs, outputs)?, bias.transpose()?.as_ref(), 1)
            };
            let parts = (0..group as i64).map(part).collect::<Result<Vec<_>>>()?;
            Self::concat(&parts.iter().collect::<Vec<_>>(), 1)
        })
    }

    /// Spreads each element of `[N, C, ...]` over a window, as [`Tensor::conv_transpose`] does.
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn conv_transpose<'a>(
        &'a self,
        /// The filters, as `[C, output channels / group, kernel...]`, with one zero point.
        weight: &'a Weight<'c>,
        /// A constant of real values, or integers in units of the input's scale times the weight's.
        bias: Option<&'a Tensor<'c>>,
        /// Chooses the pads.
        #[builder(default)]
        auto_pad: AutoPad,
        /// How many separate groups the channels form.
        #[builder(default = 1)]
        group: usize,
        /// What is cut from the beginning of each spatial axis of the result, then from each end.
        pads: Option<&'a [i64]>,
        /// The spatial sizes of the result, in place of `pads`.
        output_shape: Option<&'a [i64]>,
        /// What is added to the end of each spatial axis.
        output_padding: Option<&'a [usize]>,
        /// The step in the result for each step in the input; 1 by default.
        strides: Option<&'a [i64]>,
        /// The distance between the kernel's taps along each spatial axis; 1 by default.
        dilations: Option<&'a [i64]>,
    ) -> Result<Self> {
        self.product(
            "conv_transpose",
            weight,
            Channels::Second { groups: group },
            bias,
            |input, weight, bias| {
                ensure!(
                    kind = Unsupported,
                    weight.zero_points.len() == 1,
                    "the weight must have one zero point"
                );
                let builder = input
                    .integers
                    .conv_transpose()
                    .weight(&weight.integers)
                    .maybe_bias(bias)
                    .group(group)
                    .auto_pad(auto_pad);
                let builder = builder.maybe_pads(pads).maybe_strides(strides).maybe_dilations(dilations);
                let builder = builder.maybe_output_shape(output_shape).maybe_output_padding(output_padding);
                builder.input_zero_point(input.zero()).weight_zero_point(weight.zero_points[0]).call()
            },
        )
    }
}

impl<'c> Quantized<'c> {
    /// Computes `x * transpose(weight) + bias` over the last axis. The bias is as in [`conv`](Self::conv).
    #[track_caller]
    pub fn fully_connected(&self, weight: &Weight<'c>, bias: Option<&Tensor<'c>>) -> Result<Self> {
        self.call("fully_connected", &[], || {
            let mut sizes = self.sizes();
            let width = sizes.pop().ok_or_else(|| error!(Invalid, "a scalar has no last axis"))?;
            // The reshape comes after the `rescale`, which an NPU then makes part of the convolution.
            let pixels = self.reshape_to(&[sizes.iter().copied().product(), width, 1.into(), 1.into()])?;
            let filters = Weight { integers: weight.integers.unsqueeze(&[2, 3])?, ..weight.clone() };
            sizes.push(filters.integers.size(0)?);
            pixels.conv().weight(&filters).maybe_bias(bias).call()?.reshape_to(&sizes)
        })
    }

    /// Multiplies matrices, as [`Tensor::matmul`] does.
    #[track_caller]
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        self.call("matmul", &[other], || {
            let (mut left, mut right) = (self.operand()?, other.operand()?);
            if left.integers.element_type() != right.integers.element_type() {
                (left, right) = (left.in_16_bits()?, right.in_16_bits()?);
            }
            let sums = left
                .integers
                .matmul_integer()
                .b(&right.integers)
                .a_zero_point(left.zero())
                .b_zero_point(right.zero())
                .call()?;
            let unit = left.quantization.scale() * right.quantization.scale();
            let terms = self.integers.size(-1)?;
            ensure!(
                kind = Limit,
                sums.element_type() == ElementType::I48 || terms.least() <= MOST_TERMS,
                "a sum of {terms} products could pass 32 bits; the limit is {MOST_TERMS}"
            );
            let term = |own: &Self, factor: &Self| -> Result<_> {
                Ok(own.accuracy.scaled(
                    terms.greatest() as f64 * (factor.magnitude()? + factor.accuracy.error),
                    factor.usual_factor()?,
                ))
            };
            self.of_sums(sums, unit, None, term(&left, other)?.added(term(&right, self)?))
        })
    }

    /// The same values, without a zero point.
    fn in_16_bits(&self) -> Result<Self> {
        let wide = Quantization::new(ElementType::I16, self.quantization.scale(), 0)?
            .with_rounding(self.quantization.rounding());
        Ok(Self::exact(self.settled(wide)?, wide).with_accuracy(self.accuracy))
    }
}
