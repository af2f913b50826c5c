//! The geometry that convolutions and pools share.

use super::size::{Shape, Size};
use crate::error::ensure;
use crate::tensor::Tensor;
use crate::types::sizes;
use crate::{Result, sizes};

/// Where an image has its channels, in a call's input and its result alike. A weight keeps the call's own
/// order of axes, and transposing a constant to that costs no op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// `[N, C, ...]`, as in ONNX and PyTorch.
    #[default]
    ChannelsFirst,
    /// `[N, ..., C]`, as in TOSA and TensorFlow.
    ChannelsLast,
}

/// The most taps of a window that are written out, with ops for each.
pub const MOST_TAPS: i64 = 8192;

/// How a convolution or a pool chooses its padding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AutoPad {
    /// As `pads` says.
    #[default]
    NotSet,
    /// So that only the stride changes the size. An odd amount has its extra at the end.
    SameUpper,
    /// The same, with the extra at the beginning.
    SameLower,
    /// No padding.
    Valid,
}

impl AutoPad {
    /// Shares a total between the beginning and the end.
    pub(crate) fn split(self, total: Size) -> [Size; 2] {
        let half = total / 2;
        if self == Self::SameUpper { [half, total - half] } else { [total - half, half] }
    }

    pub(crate) fn is_same(self) -> bool {
        matches!(self, Self::SameUpper | Self::SameLower)
    }
}

/// The options as the user gave them.
pub struct Options<'a> {
    pub auto_pad: AutoPad,
    pub pads: Option<&'a [i64]>,
    pub strides: Option<&'a [i64]>,
    pub dilations: Option<&'a [i64]>,
}

/// One spatial axis.
#[derive(Clone, Copy)]
pub struct Axis {
    pub size: Size,
    pub kernel: i64,
    pub stride: i64,
    pub dilation: i64,
    pub pads: [Size; 2],
    pub output: Size,
}

impl Axis {
    /// Lets a 1-D op run as a 2-D one.
    pub fn unit() -> Self {
        Self { size: 1.into(), kernel: 1, stride: 1, dilation: 1, pads: sizes![0, 0], output: 1.into() }
    }

    pub fn window(self) -> i64 {
        (self.kernel - 1) * self.dilation + 1
    }

    /// The padding after which the last window ends exactly, as TOSA demands. It may be negative.
    pub fn exact_end(self) -> Size {
        (self.output - 1) * self.stride + self.window() - self.size - self.pads[0]
    }

    /// Whether it has padding that an op's attribute cannot hold.
    pub fn pads_by_hand(self) -> bool {
        [self.pads[0], self.exact_end()].iter().any(|pad| pad.is_symbolic() && pad.greatest() > 0)
    }
}

/// `count` values of at least `least`, which is also their default.
pub fn list(name: &str, values: Option<&[i64]>, count: usize, least: i64) -> Result<Vec<i64>> {
    let values = values.map_or_else(|| vec![least; count], <[i64]>::to_vec);
    ensure!(values.len() == count, "{name} has {} values, and needs {count}", values.len());
    ensure!(
        values.iter().all(|&value| value >= least),
        "{name} is {values:?}, but each must be at least {least}"
    );
    values.into_iter().map(|value| sizes::narrow(value.into())).collect()
}

pub fn signed(values: &[usize]) -> Vec<i64> {
    values.iter().map(|&value| value.try_into().unwrap_or(i64::MAX)).collect()
}

impl Options<'_> {
    pub fn plain() -> Self {
        Self { auto_pad: AutoPad::NotSet, pads: None, strides: None, dilations: None }
    }

    /// The axes with their given padding, and no output size yet.
    pub fn axes(&self, input: &Tensor, kernel: &[i64]) -> Result<Vec<Axis>> {
        let count = input.spatial_rank()?;
        let kernel = list("kernel_shape", Some(kernel), count, 1)?;
        let pads = list("pads", self.pads, 2 * count, 0)?;
        let strides = list("strides", self.strides, count, 1)?;
        let dilations = list("dilations", self.dilations, count, 1)?;
        ensure!(
            self.auto_pad == AutoPad::NotSet || pads.iter().all(|&pad| pad == 0),
            "pads and auto_pad exclude each other"
        );
        let axis = |index: usize| {
            sizes::narrow(i128::from(kernel[index]) * i128::from(dilations[index]))?;
            Ok(Axis {
                size: input.dimensions()[index + 2],
                kernel: kernel[index],
                stride: strides[index],
                dilation: dilations[index],
                pads: sizes![pads[index], pads[count + index]],
                output: 0.into(),
            })
        };
        (0..count).map(axis).collect()
    }

    /// The axes of a window that slides over the input.
    pub fn sliding(&self, input: &Tensor, kernel: &[i64], ceil_mode: bool) -> Result<Vec<Axis>> {
        let mut axes = self.axes(input, kernel)?;
        for axis in &mut axes {
            if self.auto_pad.is_same() {
                axis.output = (axis.size - 1) / axis.stride + 1;
                axis.pads = self.auto_pad.split(axis.exact_end().max(0));
                continue;
            }
            let padded = axis.size + axis.pads[0] + axis.pads[1];
            let rounding = if ceil_mode && self.auto_pad == AutoPad::NotSet { axis.stride - 1 } else { 0 };
            axis.output = (padded - axis.window() + rounding) / axis.stride + 1;
            // A window that rounding up adds must start before the padding at the end.
            if rounding > 0 {
                axis.output =
                    axis.output.min((axis.size + axis.pads[0]).div_ceil(axis.stride).max(axis.output - 1));
            }
            ensure!(
                axis.output.greatest() > 0,
                "a window of {} does not fit a padded input of {padded}",
                axis.window()
            );
        }
        Ok(axes)
    }
}

impl<'c> Tensor<'c> {
    pub(crate) fn spatial_rank(&self) -> Result<usize> {
        ensure!(self.rank() >= 3, "the input must be [N, C, ...] with a spatial axis, not {}", self.shown());
        ensure!(
            kind = Unsupported,
            !self.is_empty(),
            "the input is {}, and TOSA has no empty tensors",
            self.shown()
        );
        Ok(self.rank() - 2)
    }

    /// Like `call`, for work on `[N, C, ...]`. The transposes around it cancel with those inside.
    #[track_caller]
    pub(crate) fn call_in(
        &self,
        layout: Layout,
        name: &str,
        others: &[Option<&Self>],
        work: impl FnOnce(&Self) -> Result<Self>,
    ) -> Result<Self> {
        self.call(name, others, || match layout {
            Layout::ChannelsLast if self.rank() > 2 => work(&self.channels_first()?)?.channels_last(),
            _ => work(self),
        })
    }

    pub(crate) fn channels_last(&self) -> Result<Self> {
        self.transposed(&[0].into_iter().chain(2..self.rank()).chain([1]).collect::<Vec<_>>())
    }

    pub(crate) fn channels_first(&self) -> Result<Self> {
        self.transposed(&[0, self.rank() - 1].into_iter().chain(1..self.rank() - 1).collect::<Vec<_>>())
    }

    /// Cuts from a channels-last tensor what no window reaches. Returns it with TOSA's `pad`.
    pub(crate) fn trimmed(&self, axes: &[Axis], fill: f64) -> Result<(Self, Vec<i64>)> {
        let (mut explicit, mut implicit) = (vec![sizes![0, 0]; self.rank()], Vec::new());
        for (index, axis) in axes.iter().enumerate() {
            let before = axis.pads[0];
            let after = axis.exact_end();
            let only_padding = (axis.size + after).greatest() <= 0;
            let own =
                [before.known().filter(|_| !only_padding).unwrap_or(0), after.known().unwrap_or(0).max(0)];
            explicit[index + 1] = [before - own[0], after - own[1]];
            implicit.extend(own);
        }
        Ok((self.padded(&explicit, fill)?, implicit))
    }

    /// The sizes that windows make of a channels-last tensor.
    pub(crate) fn windowed_sizes(&self, axes: &[Axis], channels: impl Into<Size>) -> Shape {
        let outputs = axes.iter().map(|axis| axis.output);
        [self.dimensions()[0]].into_iter().chain(outputs).chain([channels.into()]).collect()
    }
}

/// One option of each axis, as a TOSA attribute.
pub fn each<const N: usize>(axes: &[Axis], option: impl Fn(&Axis) -> i64) -> [i64; N] {
    std::array::from_fn(|index| option(&axes[index]))
}

pub fn array<const N: usize>(values: &[i64]) -> [i64; N] {
    std::array::from_fn(|index| values[index])
}
