//! `conv`.

use bon::bon;

use crate::error::{ensure, error};
use crate::tensor::Layout;
use crate::tensor::core::layout::{along, with_size};
use crate::tensor::core::window::{AutoPad, Axis, Options, array, each, signed};
use crate::tensor::{Tensor, emit, example};
use crate::types::sizes::{self, Shown};
use crate::{Constant, ElementType, Result, sizes};

/// The operands of a convolution or matrix product, in types that TOSA has one for.
pub(crate) struct Product<'c> {
    pub input: Tensor<'c>,
    pub weight: Tensor<'c>,
    pub zero_points: [f64; 2],
    pub accumulator: ElementType,
    pub output: ElementType,
}

impl<'c> Product<'c> {
    pub fn new(input: &Tensor<'c>, weight: &Tensor<'c>, zero_points: [i32; 2]) -> Result<Self> {
        use ElementType::*;
        let (given, other) = (input.element_type(), weight.element_type());
        let (input, input_zero) = input.with_zero_point("the input's zero point", zero_points[0])?;
        let (weight, weight_zero) = weight.with_zero_point("the weight's zero point", zero_points[1])?;
        let (accumulator, output) = match (input.element_type(), weight.element_type()) {
            (F32, F32) | (F16, F16) | (BF16, BF16) => (F32, given),
            (I8, I8 | I4) => (I32, I32),
            (I16, I8) => (I48, I48),
            _ if given == other => return Err(error!(Unsupported, "TOSA has no such product of {given}")),
            _ => return Err(error!(Invalid, "the input is {given}, but the weight is {other}")),
        };
        Ok(Self { input, weight, zero_points: [input_zero, weight_zero], accumulator, output })
    }

    /// Of `I16` by `I16`, which only `matmul` takes.
    pub fn of_words(left: &Tensor<'c>, right: &Tensor<'c>) -> Self {
        let wide = ElementType::I48;
        Self {
            input: left.clone(),
            weight: right.clone(),
            zero_points: [0.0; 2],
            accumulator: wide,
            output: wide,
        }
    }

    /// The bias, checked against the output channels, or else a zero.
    pub fn bias(&self, bias: Option<&Tensor<'c>>, outputs: i64) -> Result<Tensor<'c>> {
        let Some(bias) = bias else {
            return self.input.folded(Constant::from_integers(self.output, &[1], &[0]));
        };
        ensure!(
            bias.graph().agreed_shape(bias.dimensions(), &sizes![outputs]).is_some(),
            "bias is {}, but there are {outputs} output channels",
            bias.shown()
        );
        ensure!(
            bias.element_type() == self.output,
            "bias is {}, but the result is {}",
            bias.element_type(),
            self.output
        );
        Ok(bias.clone())
    }

    /// With ones in place of the input, which is operand 0, or of the weight.
    fn with_ones(&self, operand: usize) -> Result<Self> {
        let mut operands = [self.input.clone(), self.weight.clone()];
        let mut zero_points = self.zero_points;
        operands[operand] = operands[operand].filled(operands[operand].dimensions(), 1.0)?;
        zero_points[operand] = 0.0;
        let [input, weight] = operands;
        Ok(Self { input, weight, zero_points, ..*self })
    }

    pub fn zero_point_tensors(&self) -> Result<[Tensor<'c>; 2]> {
        Ok([
            self.input.filled(&sizes![1], self.zero_points[0])?,
            self.weight.filled(&sizes![1], self.zero_points[1])?,
        ])
    }

    /// Convolves channels-first operands whose shapes have been checked.
    pub fn convolve(&self, bias: &Tensor<'c>, axes: &[Axis], groups: i64) -> Result<Tensor<'c>> {
        let (mut input, mut weight) = (self.input.channels_last()?, self.weight.channels_last()?);
        let all = if axes.len() == 1 { &[Axis::unit(), axes[0]] } else { axes };
        if axes.len() == 1 {
            (input, weight) = (input.unsqueeze(&[1])?, weight.unsqueeze(&[1])?);
        }
        let (input, pad) = input.trimmed(all, self.zero_points[0])?;
        let last = all.len() + 1;
        let [input_zero, weight_zero] = self.zero_point_tensors()?;
        let (inputs, outputs) = (weight.shape()[last], weight.shape()[0] / groups);
        macro_rules! convolution {
            ($operation:ident, $input:expr, $weight:expr, $bias:expr, $channels:expr) => {
                emit!(
                    input => input.windowed_sizes(all, $channels),
                    $operation
                        .input($input.emitted())
                        .weight($weight.emitted())
                        .bias($bias.emitted())
                        .input_zp(input_zero.emitted())
                        .weight_zp(weight_zero.emitted())
                        .with_pad(array(&pad))
                        .with_stride(each(all, |axis| axis.stride))
                        .with_dilation(each(all, |axis| axis.dilation))
                        .with_acc_type(self.accumulator.to_type(input.graph().context()))
                )
            };
        }
        let result = if groups > 1 && inputs == 1 && all.len() == 2 {
            let filter = weight.transposed(&[1, 2, 0, 3])?.reshaped(&sizes![
                all[0].kernel,
                all[1].kernel,
                groups,
                outputs,
            ])?;
            convolution!(DepthwiseConv2DOperation, input, filter, bias, groups * outputs)?
        } else {
            let group = |index| {
                let input = input.narrowed(last, index * inputs, inputs)?;
                let weight = weight.narrowed(0, index * outputs, outputs)?;
                let bias = if bias.shape() == [1] {
                    bias.clone()
                } else {
                    bias.narrowed(0, index * outputs, outputs)?
                };
                if all.len() == 2 {
                    convolution!(Conv2DOperation, input, weight, bias, outputs)
                } else {
                    convolution!(Conv3DOperation, input, weight, bias, outputs)
                }
            };
            Tensor::joined(&(0..groups).map(group).collect::<Result<Vec<_>>>()?, last)?
        };
        if axes.len() == 1 { result.squeeze(&[1])? } else { result }.channels_first()
    }
}

/// Checks what `conv` and `conv_transpose` both ask of a weight, and returns the group count.
pub(crate) fn check_weight(
    input: &Tensor,
    weight: &Tensor,
    kernel_shape: Option<&[usize]>,
    group: usize,
) -> Result<i64> {
    ensure!(kind = Unsupported, input.spatial_rank()? <= 3, "TOSA convolves along at most 3 axes");
    let shape = Shown(weight.shape());
    ensure!(
        weight.rank() == input.rank() && !weight.is_empty(),
        "the weight is {shape}, but the input is {}",
        input.shown()
    );
    ensure!(
        kind = Unsupported,
        sizes::is_static(weight.shape()),
        "the weight is {shape}, and its sizes must be known"
    );
    ensure!(
        kernel_shape.is_none_or(|kernel| signed(kernel) == weight.shape()[2..]),
        "kernel_shape is {:?}, but the weight is {shape}",
        kernel_shape.unwrap_or_default()
    );
    let groups = signed(&[group])[0];
    ensure!(
        groups > 0 && weight.shape()[0] % groups == 0,
        "group {group} does not divide the first size of the weight, {shape}"
    );
    Ok(groups)
}

#[bon]
impl<'c> Tensor<'c> {
    /// Convolves `[N, C, ...]` along 1 to 3 axes. 8-bit operands give `I32`.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 1, 5], &[1.0, 2.0, 3.0, 4.0, 5.0]);"
        "let weight = graph.constant(&[1, 1, 2], &[1.0f32, 10.0])?;"
        "let y = x.conv().weight(&weight).strides(&[2]).pads(&[0, 1]).call()?;"
        "assert_eq!(values(&y), [21.0, 43.0, 5.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn conv<'a>(
        &'a self,
        /// The filters, as `[output channels, C / group, kernel...]`.
        weight: &'a Self,
        /// One value for each output channel, of the result's type.
        bias: Option<&'a Self>,
        /// Chooses the padding, in place of `pads`.
        #[builder(default)]
        auto_pad: AutoPad,
        /// How many separate groups the channels form.
        #[builder(default = 1)]
        group: usize,
        /// The kernel's sizes. They are only checked against the weight.
        kernel_shape: Option<&'a [usize]>,
        /// The padding before each spatial axis, then that after each; 0 by default.
        pads: Option<&'a [i64]>,
        /// The step along each spatial axis; 1 by default.
        strides: Option<&'a [i64]>,
        /// The distance between the kernel's taps along each spatial axis; 1 by default.
        dilations: Option<&'a [i64]>,
        /// The value that stands for 0 in an 8-bit input.
        #[builder(default)]
        input_zero_point: i32,
        /// The same for an 8-bit weight: one value, or one for each output channel.
        weight_zero_point: Option<&'a [i32]>,
        /// A tensor of one value that is also taken off an 8-bit input, for a zero point that only a run knows.
        input_offset: Option<&'a Self>,
        /// The same for the weight: one value, or one for each output channel.
        weight_offset: Option<&'a Self>,
        /// Where the channels are; after the batch by default.
        #[builder(default)]
        layout: Layout,
    ) -> Result<Self> {
        self.call_in(layout, "conv", &[Some(weight), bias, input_offset, weight_offset], |image| {
            let groups = check_weight(image, weight, kernel_shape, group)?;
            let outputs = weight.shape()[0];
            let input = image.with_channels(weight.shape()[1] * groups)?;
            let axes =
                Options { auto_pad, pads, strides, dilations }.sliding(image, &weight.shape()[2..], false)?;
            let zeros = weight_zero_point.unwrap_or(&[0]);
            ensure!(
                [1, outputs].contains(&(zeros.len() as i64)),
                "weight_zero_point has {} values for {outputs} output channels",
                zeros.len()
            );
            let product = Product::new(&input, weight, [input_zero_point, zeros[0]])?;
            let result = product.convolve(&product.bias(bias, outputs)?, &axes, groups)?;
            let mut offsets = weight_offset.map(|offset| offset.cast(ElementType::I32)).transpose()?;
            if zeros.iter().any(|&zero| zero != zeros[0]) {
                for &zero in zeros {
                    weight.filled(&[], 0.0)?.with_zero_point("a weight's zero point", zero)?;
                }
                let differences = image.graph().constant(&[outputs], zeros)?.sub(zeros[0])?;
                offsets = Some(offsets.map_or(Ok(differences.clone()), |offsets| offsets.add(differences))?);
            }
            // TOSA has one constant zero point for each operand. Any other scales a convolution with ones.
            let sums = |product: &Product<'c>| product.convolve(&product.bias(None, outputs)?, &axes, groups);
            let less_input_offset = |total: Self, product: &Product<'c>| match input_offset {
                Some(offset) => total
                    .sub(sums(&product.with_ones(0)?)?.mul(offset.cast(ElementType::I32)?.reshape(&[])?)?),
                None => Ok(total),
            };
            let result = less_input_offset(result, &product)?;
            let Some(offsets) = offsets else { return Ok(result) };
            let ones = product.with_ones(1)?;
            result.sub(less_input_offset(sums(&ones)?, &ones)?.mul(offsets.reshape_to(&along(
                image.rank(),
                1,
                -1,
            ))?)?)
        })
    }
}

impl Tensor<'_> {
    /// With a number as the size of its channel axis.
    pub(super) fn with_channels(&self, expected: i64) -> Result<Self> {
        let channels = self.size(1)?;
        ensure!(
            self.graph().agreed(channels, expected.into()).is_some(),
            "input has {channels} channels, weight expects {expected}"
        );
        if self.shape()[1] == expected {
            Ok(self.clone())
        } else {
            self.reshaped_if_it_fits(&with_size(self.dimensions(), 1, expected))
        }
    }
}
