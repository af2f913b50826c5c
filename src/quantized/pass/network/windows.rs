//! Convolutions, pools and resizes, with the channels last as TOSA has them.

use crate::attributes::ResizeMode;
use crate::check::infer::resize::Axis;
use crate::tensor::core::size::Shape;
use crate::tensor::emit;
use crate::{Result, Size, Tensor, sizes};

#[derive(Clone, Default, PartialEq)]
pub struct Window {
    /// Empty for a convolution, whose weight has it.
    pub kernel: Vec<usize>,
    /// The padding before each spatial axis, then that after each.
    pub pads: Vec<i64>,
    pub strides: Vec<i64>,
    pub dilations: Vec<i64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Convolution {
    Dense,
    Depthwise,
    Transposed,
}

#[derive(Clone, PartialEq)]
pub struct Resize {
    pub scale: Vec<i64>,
    pub offset: Vec<i64>,
    pub border: Vec<i64>,
    pub mode: ResizeMode,
}

impl Window {
    /// Of a convolution that sees one pixel.
    pub fn pixel() -> Self {
        Self { kernel: Vec::new(), pads: vec![0; 4], strides: vec![1; 2], dilations: vec![1; 2] }
    }

    pub fn maxima<'c>(&self, image: &Tensor<'c>) -> Result<Tensor<'c>> {
        let image = image.channels_first()?;
        image
            .max_pool()
            .kernel_shape(&self.kernel)
            .pads(&self.pads)
            .strides(&self.strides)
            .call()?
            .channels_last()
    }

    pub fn means<'c>(&self, image: &Tensor<'c>) -> Result<Tensor<'c>> {
        let image = image.channels_first()?;
        image
            .avg_pool()
            .kernel_shape(&self.kernel)
            .pads(&self.pads)
            .strides(&self.strides)
            .call()?
            .channels_last()
    }
}

impl Convolution {
    /// The op's weight as `[output channels, kernel..., input channels of each]`.
    pub fn filters<'c>(self, weight: &Tensor<'c>) -> Result<Tensor<'c>> {
        match (self, weight.dimensions()) {
            (Self::Depthwise, &[height, width, channels, times]) => {
                weight.reshaped(&sizes![height, width, channels * times, 1])?.transposed(&[2, 0, 1, 3])
            }
            _ => Ok(weight.clone()),
        }
    }

    /// The sums, with their channels first.
    pub fn sums<'c>(
        self,
        window: &Window,
        image: &Tensor<'c>,
        filters: &Tensor<'c>,
        bias: Option<&Tensor<'c>>,
        (image_zero, filter_zeros): (i32, &[i32]),
    ) -> Result<Tensor<'c>> {
        if self == Self::Transposed {
            return spread(window, image, filters, bias, [image_zero, filter_zeros[0]])?.channels_first();
        }
        let (groups, filters) = match self {
            Self::Depthwise => (image.known_size(3)? as usize, filters.clone()),
            // The two changes of layout then cancel, and copy nothing.
            _ => (1, filters.shared()),
        };
        let (image, filters) = (image.channels_first()?, filters.channels_first()?);
        let builder = image.conv().weight(&filters).maybe_bias(bias).group(groups);
        let builder = builder.pads(&window.pads).strides(&window.strides).dilations(&window.dilations);
        builder.input_zero_point(image_zero).weight_zero_point(filter_zeros).call()
    }
}

fn spread<'c>(
    Window { pads, strides, .. }: &Window,
    image: &Tensor<'c>,
    filters: &Tensor<'c>,
    bias: Option<&Tensor<'c>>,
    zero_points: [i32; 2],
) -> Result<Tensor<'c>> {
    let product = crate::tensor::Product::new(image, filters, zero_points)?;
    let [image_zero, filter_zero] = product.zero_point_tensors()?;
    let bias = product.bias(bias, filters.shape()[0])?;
    let (own, kernel) = (image.dimensions(), filters.dimensions());
    let side =
        |axis: usize| (own[axis + 1] - 1) * strides[axis] + kernel[axis + 1] + pads[axis] + pads[axis + 2];
    emit!(
        image => Shape::from_slice(&[own[0], side(0), side(1), kernel[0]]),
        TransposeConv2DOperation
            .input(image.emitted())
            .weight(filters.emitted())
            .bias(bias.emitted())
            .input_zp(image_zero.emitted())
            .weight_zp(filter_zero.emitted())
            .with_out_pad([pads[0], pads[2], pads[1], pads[3]])
            .with_stride([strides[0], strides[1]])
            .with_acc_type(product.accumulator.to_type(image.graph().context()))
    )
}

impl Resize {
    /// Blended integers are not divided by [`weights`](Self::weights), and are wide.
    pub fn apply<'c>(&self, image: &Tensor<'c>) -> Result<Tensor<'c>> {
        let (graph, own) = (image.graph(), image.dimensions());
        let side = |axis: usize| -> Size {
            let Axis { numerator, denominator, offset, border } = self.axis(axis);
            ((own[axis + 1] - 1) * numerator - offset + border) / denominator + 1
        };
        emit!(
            image => Shape::from_slice(&[own[0], side(0), side(1), own[3]]),
            ResizeOperation
                .input(image.emitted())
                .scale(graph.shape(&self.scale)?)
                .offset(graph.shape(&self.offset)?)
                .border(graph.shape(&self.border)?)
                .with_mode(self.mode)
        )
    }

    /// The sum of the weights of each blend.
    pub fn weights(&self) -> f64 {
        (self.scale[0] * self.scale[2]) as f64
    }

    fn axis(&self, axis: usize) -> Axis {
        let (numerator, denominator) = (self.scale[2 * axis], self.scale[2 * axis + 1]);
        Axis { numerator, denominator, offset: self.offset[axis], border: self.border[axis] }
    }
}
