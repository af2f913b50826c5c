//! Windows by the positions of their elements.

use bon::bon;

use crate::error::ensure;
use crate::tensor::core::size::{Shape, numbers, product};
use crate::tensor::core::window::{AutoPad, Axis, MOST_TAPS, Options, signed};
use crate::tensor::{Tensor, example};
use crate::{ElementType, Result, Size, sizes};

#[bon]
impl<'c> Tensor<'c> {
    /// Finds where each maximum of [`max_pool`](Self::max_pool) is, as an `I32` position in the
    /// flattened tensor. The first of equal ones counts.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 1, 4], &[3.0, 1.0, 4.0, 5.0]);"
        "assert_eq!(values(&x.max_pool_indices().kernel_shape(&[2]).strides(&[2]).call()?), [0.0, 3.0]);"
        "let blocks = x.reshape(&[1, 2, 2])?;"
        "assert_eq!(values(&blocks.col2im().image_shape(&sizes![3]).block_shape(&[2]).call()?), [3.0, 5.0, 5.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn max_pool_indices<'a>(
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
        /// Whether positions count along the first spatial axis fastest.
        #[builder(default)]
        column_major: bool,
    ) -> Result<Self> {
        self.call("max_pool_indices", &[], || {
            let axes = Options { auto_pad, pads, strides, dilations }.sliding(
                self,
                &signed(kernel_shape),
                ceil_mode,
            )?;
            let mut order: Vec<_> = (0..self.rank()).collect();
            if column_major {
                order[2..].reverse();
            }
            let stored: Shape = order.iter().map(|&axis| self.dimensions()[axis]).collect();
            let positions =
                self.graph().positions_up_to(self.count())?.reshaped(&stored)?.transposed(&order)?;
            let values = self.widened()?.taps(&axes, f64::NEG_INFINITY)?;
            let positions = positions.taps(&axes, -1.0)?;
            let is_best =
                values.equal(values.reduce_max().axes(&[0]).call()?)?.or(values.equal(&values)?.not()?)?;
            let first =
                is_best.and(positions.greater_or_equal(0)?)?.cast(ElementType::I8)?.argmax().call()?;
            positions.gather_elements(&first, 0)?.squeeze(&[0])
        })
    }

    /// Adds up blocks, `[N, C * block's elements, blocks]`, where a sliding window would have taken
    /// them from an image.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 2, 2], &[1.0, 3.0, 10.0, 30.0]);"
        "assert_eq!(values(&x.col2im().image_shape(&sizes![3]).block_shape(&[2]).call()?), [1.0, 13.0, 30.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn col2im<'a>(
        &'a self,
        /// The spatial sizes of the result.
        image_shape: &'a [Size],
        /// The window's size along each spatial axis.
        block_shape: &'a [usize],
        /// The padding before each spatial axis, then that after each; 0 by default.
        pads: Option<&'a [i64]>,
        /// The step along each spatial axis; 1 by default.
        strides: Option<&'a [i64]>,
        /// The distance between the window's taps; 1 by default.
        dilations: Option<&'a [i64]>,
    ) -> Result<Self> {
        self.call("col2im", &[], || {
            ensure!(self.rank() == 3, "the input must be [N, C * block, blocks], not {}", self.shown());
            let image =
                self.filled(&[&sizes![1, 1], &self.graph().admit_sizes(image_shape)?[..]].concat(), 0.0)?;
            let axes = Options { auto_pad: AutoPad::NotSet, pads, strides, dilations }.sliding(
                &image,
                &signed(block_shape),
                false,
            )?;
            let (kernel, outputs): (Vec<_>, Shape) =
                axes.iter().map(|axis| (axis.kernel, axis.output)).unzip();
            let kernel = numbers(&kernel);
            let taps = count_taps(&axes)?;
            let (batch, channels) = (self.size(0)?, self.size(1)? / taps);
            let blocks = self
                .at_least_f32()?
                .reshape_to(&[&[batch * channels], &kernel[..], &outputs[..]].concat())?;
            // Each round puts the taps of one axis in their places.
            let placed = axes.iter().try_fold(blocks, |blocks, axis| {
                let position = axes.len();
                let tap = |index: i64| {
                    let spread =
                        blocks.narrowed(1, index, 1)?.squeeze(&[1])?.spread(position, axis.stride, 0.0)?;
                    let before = index * axis.dilation - axis.pads[0];
                    spread.padded_along(
                        position,
                        [before, axis.size - before - spread.dimensions()[position]],
                        0.0,
                    )
                };
                (1..axis.kernel).try_fold(tap(0)?, |sum, index| sum.add(tap(index)?))
            })?;
            placed
                .reshaped(&[&[batch, channels], &image.dimensions()[2..]].concat())?
                .cast(self.element_type())
        })
    }
}

fn count_taps(axes: &[Axis]) -> Result<Size> {
    let taps = product(&axes.iter().map(|axis| axis.kernel.into()).collect::<Shape>());
    ensure!(
        kind = Limit,
        taps.greatest() <= MOST_TAPS,
        "a window of {taps} taps is beyond the limit of {MOST_TAPS}"
    );
    Ok(taps)
}

impl Tensor<'_> {
    /// The elements of each window of `[N, C, ...]`, along a new first axis.
    fn taps(&self, axes: &[Axis], fill: f64) -> Result<Self> {
        count_taps(axes)?;
        axes.iter().enumerate().rev().try_fold(self.unsqueeze(&[0])?, |taps, (index, axis)| {
            let padded = taps.padded_along(index + 3, [axis.pads[0], axis.exact_end().max(0)], fill)?;
            let tap =
                |tap: i64| padded.strided(index + 3, (tap * axis.dilation).into(), axis.stride, axis.output);
            Self::joined(&(0..axis.kernel).map(tap).collect::<Result<Vec<_>>>()?, 0)
        })
    }
}
