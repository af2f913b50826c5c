//! `conv_transpose`.

use bon::bon;

use super::conv::{Product, check_weight};
use crate::error::ensure;
use crate::tensor::Layout;
use crate::tensor::core::layout::along;
use crate::tensor::core::size::numbers;
use crate::tensor::core::symbols::require_defined;
use crate::tensor::core::window::{AutoPad, Axis, Options, array, each, list, signed};
use crate::tensor::{Tensor, emit, example};
use crate::types::sizes;
use crate::{Result, Size, sizes};

#[bon]
impl<'c> Tensor<'c> {
    /// Spreads each element of `[N, C, ...]` over a window, along 1 to 3 axes.
    ///
    /// Each spatial size becomes `stride * (size - 1) + dilation * (kernel - 1) + 1`, plus
    /// `output_padding`, less the pads.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 1, 3], &[1.0, 2.0, 3.0]);"
        "let weight = graph.constant(&[1, 1, 3], &[1.0f32, 10.0, 100.0])?;"
        "let y = x.conv_transpose().weight(&weight).strides(&[2]).pads(&[1, 1]).call()?;"
        "assert_eq!(values(&y), [10.0, 102.0, 20.0, 203.0, 30.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn conv_transpose<'a>(
        &'a self,
        /// The filters, as `[C, output channels / group, kernel...]`.
        weight: &'a Self,
        /// One value for each output channel, of the result's type.
        bias: Option<&'a Self>,
        /// Chooses the pads. `SameUpper` and `SameLower` make each size `size * stride`.
        #[builder(default)]
        auto_pad: AutoPad,
        /// How many separate groups the channels form.
        #[builder(default = 1)]
        group: usize,
        /// The kernel's sizes. They are only checked against the weight.
        kernel_shape: Option<&'a [usize]>,
        /// What is cut from the beginning of each spatial axis of the result, then from each end;
        /// 0 by default.
        pads: Option<&'a [i64]>,
        /// The spatial sizes of the result. The pads are then worked out, and `pads` is ignored.
        output_shape: Option<&'a [i64]>,
        /// What is added to the end of each spatial axis: less than its stride or its dilation.
        output_padding: Option<&'a [usize]>,
        /// The step in the result for each step in the input; 1 by default.
        strides: Option<&'a [i64]>,
        /// The distance between the kernel's taps along each spatial axis; 1 by default.
        dilations: Option<&'a [i64]>,
        /// The value that stands for 0 in an 8-bit input.
        #[builder(default)]
        input_zero_point: i32,
        /// The value that stands for 0 in an 8-bit weight.
        #[builder(default)]
        weight_zero_point: i32,
        /// Where the channels are; after the batch by default.
        #[builder(default)]
        layout: Layout,
    ) -> Result<Self> {
        self.call_in(layout, "conv_transpose", &[Some(weight), bias], |image| {
            let groups = check_weight(image, weight, kernel_shape, group)?;
            let input = image.with_channels(weight.shape()[0])?;
            let mut axes =
                Options { auto_pad, pads, strides, dilations }.axes(image, &weight.shape()[2..])?;
            let extras = list("output_padding", output_padding.map(signed).as_deref(), axes.len(), 0)?;
            let spatial =
                output_shape.map(|shape| if shape.len() == image.rank() { &shape[2..] } else { shape });
            let wanted = spatial.map(|shape| list("output_shape", Some(shape), axes.len(), 1)).transpose()?;
            for (index, axis) in axes.iter_mut().enumerate() {
                place_output(axis, auto_pad, extras[index], wanted.as_ref().map(|shape| shape[index]))?;
            }
            let product = Product::new(&input, weight, [input_zero_point, weight_zero_point])?;
            let bias = product.bias(bias, weight.shape()[1] * groups)?;

            // TOSA crops less than a window; the rest is cut off afterwards.
            let (mut within, mut rest) = (axes.clone(), vec![sizes![0, 0]; 2]);
            for (axis, wanted) in within.iter_mut().zip(&axes) {
                axis.pads = wanted.pads.map(|crop| crop.known().unwrap_or(0).min(wanted.window() - 1).into());
                axis.output = wanted.full() - axis.pads[0] - axis.pads[1];
                rest.push([axis.pads[0] - wanted.pads[0], axis.pads[1] - wanted.pads[1]]);
            }
            let native =
                groups == 1 && axes.len() < 3 && axes.iter().all(|axis| axis.window() == axis.kernel);
            // What only a run shows to be an extension is padded on, and needs the bias too.
            let may_extend = rest.as_flattened().iter().any(|pad| pad.greatest() > 0);
            let early = if may_extend { bias.filled(bias.dimensions(), 0.0)? } else { bias.clone() };
            let sums = if native {
                transpose_conv2d(&product, &early, &within)?
            } else {
                over_spread_input(product, &early, &within, groups)?
            };
            let sums = sums.padded(&rest, 0.0)?;
            if may_extend {
                sums.add(bias.reshaped(&along(image.rank(), 1, bias.count()))?)
            } else {
                Ok(sums)
            }
        })
    }
}

impl Axis {
    /// The size of the result before anything is cut off.
    fn full(self) -> Size {
        (self.size - 1) * self.stride + self.window()
    }
}

/// Sets `pads` to what is cut from each end of the full result; a negative amount extends it.
fn place_output(axis: &mut Axis, auto_pad: AutoPad, extra: i64, wanted: Option<i64>) -> Result<()> {
    let full = axis.full();
    require_defined(full)?;
    full.known().map(|full| sizes::narrow(full.into())).transpose()?;
    let limit = axis.stride.max(axis.dilation);
    ensure!(extra < limit, "output_padding {extra} must be less than the stride or the dilation, {limit}");
    axis.output = match wanted {
        Some(size) => {
            ensure!(
                (size - full).least() < limit,
                "output_shape {size} exceeds the full result of {full} by the stride or more"
            );
            axis.pads = auto_pad.split((full + extra - size).max(0));
            size.into()
        }
        None if auto_pad.is_same() => {
            axis.pads = auto_pad.split(full + extra - axis.size * axis.stride);
            axis.size * axis.stride
        }
        None => full + extra - axis.pads[0] - axis.pads[1],
    };
    ensure!(axis.output.greatest() > 0, "pads {:?} cut off the whole result of {}", axis.pads, full + extra);
    axis.pads[1] = full - axis.pads[0] - axis.output;
    Ok(())
}

fn transpose_conv2d<'c>(product: &Product<'c>, bias: &Tensor<'c>, axes: &[Axis]) -> Result<Tensor<'c>> {
    let order: Vec<_> = (1..product.weight.rank()).chain([0]).collect();
    let mut input = product.input.channels_last()?;
    let mut weight = product.weight.transposed(&order)?;
    let all = if axes.len() == 1 { &[Axis::unit(), axes[0]] } else { axes };
    if axes.len() == 1 {
        (input, weight) = (input.unsqueeze(&[1])?, weight.unsqueeze(&[1])?);
    }
    let (out_pad, [input_zero, weight_zero]): (Vec<_>, _) = (
        all.iter().flat_map(|axis| axis.pads).filter_map(|crop| (-crop).known()).collect(),
        product.zero_point_tensors()?,
    );
    let result = emit!(
        input => input.windowed_sizes(all, weight.shape()[0]),
        TransposeConv2DOperation
            .input(input.emitted())
            .weight(weight.emitted())
            .bias(bias.emitted())
            .input_zp(input_zero.emitted())
            .weight_zp(weight_zero.emitted())
            .with_out_pad(array(&out_pad))
            .with_stride(each(all, |axis| axis.stride))
            .with_acc_type(product.accumulator.to_type(input.graph().context()))
    )?;
    if axes.len() == 1 { result.squeeze(&[1])? } else { result }.channels_first()
}

/// TOSA's own op has no groups, dilation or third axis. An ordinary convolution has all three, and
/// gives the same with zeros between the input's elements and the kernel mirrored.
fn over_spread_input<'c>(
    mut product: Product<'c>,
    bias: &Tensor<'c>,
    axes: &[Axis],
    groups: i64,
) -> Result<Tensor<'c>> {
    let shape = product.weight.shape().to_vec();
    let mut sliding = Vec::new();
    let grouped =
        product.weight.reshaped(&sizes![groups, shape[0] / groups, shape[1], sizes::product(&shape[2..])])?;
    // Mirroring the flattened kernel mirrors each of its axes.
    product.weight = grouped
        .transposed(&[0, 2, 1, 3])?
        .reversed(3)?
        .reshaped(&numbers(&[&[groups * shape[1], shape[0] / groups], &shape[2..]].concat()))?;
    product.input = product.input.channels_last()?;
    for (index, axis) in axes.iter().enumerate() {
        product.input = product.input.spread(index + 1, axis.stride, product.zero_points[0])?;
        let size = product.input.dimensions()[index + 1];
        let pads = axis.pads.map(|crop| axis.window() - 1 - crop);
        sliding.push(Axis {
            size,
            stride: 1,
            pads,
            output: size + pads[0] + pads[1] - axis.window() + 1,
            ..*axis
        });
    }
    product.input = product.input.channels_first()?;
    product.convolve(bias, &sliding, groups)
}
