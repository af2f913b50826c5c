//! Windows whose places are data: regions of interest, and deformable convolutions.

use bon::bon;

use super::grid::{Outside, Sampler};
use super::reduction::Reduction;
use super::resize::Interpolation;
use crate::error::ensure;
use crate::tensor::core::layout::along;
use crate::tensor::core::size::{Shape, product};
use crate::tensor::core::window::{AutoPad, Options};
use crate::tensor::{Tensor, example};
use crate::{ElementType, Result, Size, sizes};

#[bon]
impl<'c> Tensor<'c> {
    /// Averages linear samples of `[N, C, H, W]` over the cells of boxes, into `[boxes, C, rows, columns]`.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 1, 1, 3], &[0.0, 2.0, 4.0]);"
        "let (boxes, images) = (f32s(&[1, 4], &[0.5, 0.0, 2.5, 1.0]), i32s(&[1], &[0]));"
        "let cells = x.roi_align().boxes(&boxes).batch_indices(&images).cells([1, 2]).sampling_ratio(2).call()?;"
        "assert_eq!(values(&cells), [1.0, 3.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn roi_align<'a>(
        &'a self,
        /// `[boxes, 4]`: left, top, right and bottom.
        boxes: &'a Self,
        /// The image of each box.
        batch_indices: &'a Self,
        /// How many rows and columns each box is cut into.
        cells: [usize; 2],
        /// How many samples a cell has along each axis.
        sampling_ratio: usize,
        /// The factor from the boxes' units to elements.
        #[builder(default = 1.0)]
        spatial_scale: f32,
        /// Whether an element's centre is at a half. If not, a box is at least one element wide.
        #[builder(default = true)]
        half_pixel: bool,
    ) -> Result<Self> {
        self.call("roi_align", &[Some(boxes), Some(batch_indices)], || {
            let [batch, channels, height, width] = self.image_sizes()?;
            ensure!(
                boxes.rank() == 2 && boxes.shape()[1] == 4,
                "boxes must be [boxes, 4], not {}",
                boxes.shown()
            );
            ensure!(sampling_ratio > 0 && !cells.contains(&0), "there must be cells, and samples in each");
            let count = boxes.size(0)?;
            let corners =
                boxes.cast(ElementType::F32)?.mul(spatial_scale)?.sub(if half_pixel { 0.5 } else { 0.0 })?;
            let corners = corners.reshaped(&sizes![1, count, 4, 1])?.split_evenly(2, 4)?;
            let along_axis = |axis: usize, size: Size| -> Result<_> {
                let start = &corners[1 - axis];
                let samples = Size::from(cells[axis]) * sampling_ratio;
                let extent = corners[3 - axis].sub(start)?.maximum(if half_pixel {
                    f64::NEG_INFINITY
                } else {
                    1.0
                })?;
                let steps =
                    self.graph().positions_up_to(samples)?.cast(ElementType::F32)?.add(0.5)?.div(samples)?;
                let places = extent.mul(steps.reshaped(&along(4, 2 + axis, samples))?)?.add(start)?;
                let is_near = places.greater_or_equal(-1)?.and(places.less_or_equal(size)?)?;
                Ok((places.minimum(size - 1)?.maximum(0)?, is_near))
            };
            let ((rows, has_row), (columns, has_column)) = (along_axis(0, height)?, along_axis(1, width)?);
            // The batch is sampled as a third axis, at whole places that a look-up has checked.
            let images =
                self.graph().positions_up_to(batch)?.gather(batch_indices, 0)?.cast(ElementType::F32)?;
            let places = [images.reshape_to(&sizes![1, count, 1, 1])?, rows, columns];
            self.in_f32(&|x| {
                let sampler =
                    Sampler { mode: Interpolation::Linear, outside: Outside::Zeros, align_corners: false };
                let samples = x.transposed(&[1, 0, 2, 3])?.with_rank(5)?.sampled_at(&places, sampler)?;
                let samples = has_row.and(&has_column)?.unsqueeze(&[4])?.select(&samples, 0)?;
                let grouped = samples.reshaped(&sizes![
                    count,
                    cells[0],
                    sampling_ratio,
                    cells[1],
                    sampling_ratio,
                    channels
                ])?;
                grouped.reduce(Reduction::Mean).axes(&[2, 4]).keepdims(false).call()?.channels_first()
            })
        })
    }

    /// Convolves `[N, C, ...]` with each tap moved by its own offset, and sampled linearly.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 1, 3], &[1.0, 2.0, 4.0]);"
        "let (weight, offset) = (f32s(&[1, 1, 1], &[10.0]), f32s(&[1, 1, 3], &[0.5, 0.5, 0.5]));"
        "assert_eq!(values(&x.deform_conv().weight(&weight).offset(&offset).call()?), [15.0, 30.0, 20.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn deform_conv<'a>(
        &'a self,
        /// The filters, as `[output channels, C / group, kernel...]`.
        weight: &'a Self,
        /// `[N, offset_group * taps * axes, result's sizes...]`.
        offset: &'a Self,
        /// A factor for each tap, as `[N, offset_group * taps, result's sizes...]`.
        mask: Option<&'a Self>,
        /// One value for each output channel.
        bias: Option<&'a Self>,
        /// How many separate groups the channels form.
        #[builder(default = 1)]
        group: usize,
        /// How many groups of channels have offsets of their own.
        #[builder(default = 1)]
        offset_group: usize,
        /// The padding before each spatial axis, then that after each; 0 by default.
        pads: Option<&'a [i64]>,
        /// The step along each spatial axis; 1 by default.
        strides: Option<&'a [i64]>,
        /// The distance between the kernel's taps along each spatial axis; 1 by default.
        dilations: Option<&'a [i64]>,
    ) -> Result<Self> {
        self.call("deform_conv", &[Some(weight), Some(offset), mask, bias], || {
            super::conv::check_weight(self, weight, None, group)?;
            let options = Options { auto_pad: AutoPad::NotSet, pads, strides, dilations };
            let axes = options.sliding(self, &weight.shape()[2..], false)?;
            let outputs: Shape = axes.iter().map(|axis| axis.output).collect();
            let batch = self.size(0)?;
            let channels = self.size(1)?;
            let kernel = &weight.dimensions()[2..];
            let stacked = batch * offset_group;
            let taps = product(kernel);
            let count = product(&outputs);
            for (name, given, each) in [("offset", Some(offset), axes.len()), ("mask", mask, 1)] {
                let wanted = [&[batch, taps * offset_group * each], &outputs[..]].concat();
                if let Some(given) = given {
                    let fits = self.graph().agreed_shape(given.dimensions(), &wanted).is_some();
                    ensure!(fits, "{name} is {}, and must be {wanted:?}", given.shown());
                }
            }
            let offsets =
                offset.cast(ElementType::F32)?.reshape_to(&sizes![stacked, taps, axes.len(), count])?;
            let place = |index: usize| {
                let spread = |sizes: &[Size], step: i64| {
                    let positions = self.filled(sizes, 0.0)?.coordinates(index)?.mul(Size::from(step))?;
                    positions.expanded(sizes)?.reshaped(&[product(sizes)])?.cast(ElementType::F32)
                };
                let axis = axes[index];
                let moved = offsets.narrowed(2, index, 1)?.squeeze(&[2])?;
                moved
                    .add(spread(kernel, axis.dilation)?.unsqueeze(&[1])?)?
                    .add(spread(&outputs, axis.stride)?.sub(axis.pads[0])?)
            };
            let places = (0..axes.len()).map(place).collect::<Result<Vec<_>>>()?;
            self.in_f32(&|x| {
                let images =
                    x.reshape_to(&[&[stacked, channels / offset_group], &x.dimensions()[2..]].concat())?;
                let sampler =
                    Sampler { mode: Interpolation::Linear, outside: Outside::Zeros, align_corners: false };
                let mut samples = images.sampled_at(&places, sampler)?;
                if let Some(mask) = mask {
                    samples = samples
                        .mul(mask.cast(ElementType::F32)?.reshape_to(&sizes![stacked, taps, count, 1])?)?;
                }
                let columns = samples
                    .channels_first()?
                    .reshaped(&[&[batch, channels * taps], &outputs[..]].concat())?;
                let flat =
                    [&weight.dimensions()[..1], &[weight.size(1)? * taps], &vec![1.into(); axes.len()]]
                        .concat();
                let bias = bias.map(Self::at_least_f32).transpose()?;
                columns
                    .conv()
                    .weight(&weight.at_least_f32()?.reshaped(&flat)?)
                    .maybe_bias(bias.as_ref())
                    .group(group)
                    .call()
            })
        })
    }
}
