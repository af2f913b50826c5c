//! Calls that change a tensor's shape or the order of its elements.

use crate::Result;
use crate::error::{ensure, error};
use crate::tensor::core::elementwise::broadcast_shape;
use crate::tensor::core::handle::{axes_within, axis_within};
use crate::tensor::core::layout::with_size;
use crate::tensor::{Tensor, example};
use crate::types::DYNAMIC;
use crate::types::sizes::{self, Shown, Sizes};

/// How [`Tensor::depth_to_space`] reads the channels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DepthToSpaceMode {
    /// As `[row, column, channel]`; ONNX's default.
    #[default]
    Dcr,
    /// As `[channel, row, column]`; PyTorch's `pixel_shuffle`.
    Crd,
}

impl<'c> Tensor<'c> {
    /// Gives the same elements a new shape. A 0 keeps the input's size there, and one -1 (or
    /// [`DYNAMIC`]) takes what is left.
    ///
    #[doc = example! {
        "let x = i32s(&[2, 3], &[1, 2, 3, 4, 5, 6]);"
        "assert_eq!(x.reshape(&[0, -1, 1])?.shape(), [2, 3, 1]);"
        "assert_eq!(x.unsqueeze(&[0, -1])?.squeeze(&[0])?.flatten(1)?.shape(), [2, 3]);"
        "assert_eq!(values(&x.transpose(&[1, 0])?), [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);"
        "let parts = x.split(1, &[1, 2])?;"
        "assert_eq!(values(&Tensor::concat(&[&parts[1], &parts[0]], -1)?), [2.0, 3.0, 1.0, 5.0, 6.0, 4.0]);"
        "assert_eq!(values(&x.split_evenly(1, 2)?[1].tile(&[2, 1])?), [3.0, 6.0, 3.0, 6.0]);"
        "assert_eq!(values(&parts[0].expand(&[2])?), [1.0, 1.0, 4.0, 4.0]);"
        "let pixels = i32s(&[1, 4, 1, 2], &[1, 2, 3, 4, 5, 6, 7, 8]).depth_to_space(2, DepthToSpaceMode::Dcr)?;"
        "assert_eq!(values(&pixels), [1.0, 3.0, 2.0, 4.0, 5.0, 7.0, 6.0, 8.0]);"
    }]
    #[track_caller]
    pub fn reshape(&self, shape: &[i64]) -> Result<Self> {
        self.call("reshape", &[], || {
            let mismatch = || error!(Invalid, "{} cannot be reshaped to {shape:?}", Shown(self.shape()));
            let resolve = |(axis, &size): (usize, &i64)| match size {
                0 => self.shape().get(axis).copied().ok_or_else(mismatch),
                -1 => Ok(DYNAMIC),
                _ => Ok(size),
            };
            let mut wanted = shape.iter().enumerate().map(resolve).collect::<Result<Sizes>>()?;
            sizes::check(&wanted)?;
            let open: Vec<_> = (0..shape.len()).filter(|&axis| matches!(shape[axis], -1 | DYNAMIC)).collect();
            let known = |shape: &[i64]| shape.iter().filter(|&&size| size != DYNAMIC).product::<i64>();
            let unknown = |shape: &[i64]| shape.iter().filter(|&&size| size == DYNAMIC).count();
            let (have, want) = (known(self.shape()), known(&wanted));
            // Dynamic sizes that a 0 keeps stand on both sides, and cancel.
            match (&open[..], unknown(self.shape()) + open.len() == unknown(&wanted)) {
                (&[axis], true) if want > 0 && have % want == 0 => wanted[axis] = have / want,
                ([], true) if have == want => {}
                ([_], false) if want > 0 => {}
                ([], false) if have > 0 && want > 0 && want % have == 0 => {}
                _ => return Err(mismatch()),
            }
            self.reshaped(&wanted)
        })
    }

    /// Makes a matrix of the axes before `axis` and the rest. See [`reshape`](Self::reshape).
    #[track_caller]
    pub fn flatten(&self, axis: i64) -> Result<Self> {
        self.call("flatten", &[], || {
            let (outer, inner) = self.shape().split_at(if axis == self.rank() as i64 {
                self.rank()
            } else {
                self.axis(axis)?
            });
            self.reshaped(&[sizes::product(outer), sizes::product(inner)])
        })
    }

    /// Makes axis `perm[i]` axis `i`. See [`reshape`](Self::reshape).
    #[track_caller]
    pub fn transpose(&self, perm: &[i64]) -> Result<Self> {
        self.call("transpose", &[], || {
            ensure!(perm.len() == self.rank(), "perm {perm:?} must name all {} axes", self.rank());
            self.transposed(&self.axes(Some(perm))?)
        })
    }

    /// Removes these axes of size 1, or all such for an empty list. See [`reshape`](Self::reshape).
    #[track_caller]
    pub fn squeeze(&self, axes: &[i64]) -> Result<Self> {
        self.call("squeeze", &[], || {
            let (named, mut shape) = (self.axes(Some(axes))?, Sizes::new());
            for (axis, &size) in self.shape().iter().enumerate() {
                if named.contains(&axis) {
                    ensure!(size == 1 || size == DYNAMIC, "axis {axis} has size {size}, not 1");
                } else if !axes.is_empty() || self.size(axis)? != 1 {
                    shape.push(size);
                }
            }
            self.reshaped(&shape)
        })
    }

    /// Adds axes of size 1 at these places of the result. See [`reshape`](Self::reshape).
    #[track_caller]
    pub fn unsqueeze(&self, axes: &[i64]) -> Result<Self> {
        self.call("unsqueeze", &[], || {
            let (mut added, mut shape) =
                (axes_within(axes, self.rank() + axes.len())?, Sizes::from_slice(self.shape()));
            added.sort_unstable();
            added.into_iter().for_each(|axis| shape.insert(axis, 1));
            self.reshaped(&shape)
        })
    }

    /// Joins tensors along `axis`. See [`reshape`](Self::reshape).
    #[track_caller]
    pub fn concat(inputs: &[&Self], axis: i64) -> Result<Self> {
        let caller = std::panic::Location::caller();
        let first = inputs.first().ok_or_else(|| {
            error!(Invalid, "there are no inputs").in_operation("concat").at(Some(caller.to_string()))
        })?;
        first.call("concat", &inputs.iter().copied().map(Some).collect::<Vec<_>>(), || {
            let axis = axis_within(axis, first.rank())?;
            for input in inputs {
                first.require_like("another", input)?;
                let joins = input.rank() == first.rank()
                    && sizes::unify_shapes(&with_size(first.shape(), axis, DYNAMIC), input.shape()).is_some();
                ensure!(
                    joins,
                    "{} and {} do not join along axis {axis}",
                    Shown(first.shape()),
                    Shown(input.shape())
                );
            }
            Self::joined(&inputs.iter().copied().cloned().collect::<Vec<_>>(), axis)
        })
    }

    /// Cuts `axis` into parts of these sizes. See [`reshape`](Self::reshape).
    #[track_caller]
    pub fn split(&self, axis: i64, sizes: &[i64]) -> Result<Vec<Self>> {
        self.call("split", &[], || {
            let (axis, mut end) = (self.axis(axis)?, 0);
            let (size, total) = (self.size(axis)?, sizes.iter().map(|&size| i128::from(size)).sum::<i128>());
            ensure!(
                total == size.into() && sizes.iter().all(|&size| size >= 0),
                "sizes {sizes:?} do not add up to {size}"
            );
            let part = |&size: &i64| {
                end += size;
                self.narrowed(axis, end - size, size)
            };
            sizes.iter().map(part).collect()
        })
    }

    /// Cuts `axis` into `count` equal parts; the last may be smaller. See [`reshape`](Self::reshape).
    #[track_caller]
    pub fn split_evenly(&self, axis: i64, count: usize) -> Result<Vec<Self>> {
        self.call("split_evenly", &[], || {
            let size = self.size(self.axis(axis)?)?;
            ensure!(count > 0 && count as u64 <= size as u64, "size {size} cannot be cut into {count} parts");
            let mut sizes = vec![(size - 1) / count as i64 + 1; count];
            sizes[count - 1] = size - sizes[0] * (count as i64 - 1);
            self.split(axis, &sizes)
        })
    }

    /// Repeats the tensor along each axis. See [`reshape`](Self::reshape).
    #[track_caller]
    pub fn tile(&self, repeats: &[i64]) -> Result<Self> {
        self.call("tile", &[], || {
            ensure!(
                repeats.len() == self.rank() && repeats.iter().all(|&times| times >= 0),
                "repeats {repeats:?} must be {} counts",
                self.rank()
            );
            self.tiled(repeats)
        })
    }

    /// Broadcasts the tensor together with `shape`. See [`reshape`](Self::reshape).
    #[track_caller]
    pub fn expand(&self, shape: &[i64]) -> Result<Self> {
        self.call("expand", &[], || {
            sizes::check(shape)?;
            let shape = broadcast_shape(self.shape(), shape)?;
            let input = self.with_rank(shape.len())?;
            let times = |(&own, &size): (&i64, &i64)| {
                ensure!(
                    kind = Unsupported,
                    own == size || own == 1 && size != DYNAMIC,
                    "TOSA cannot expand {} to {}",
                    Shown(self.shape()),
                    Shown(&shape)
                );
                Ok(if own == size { 1 } else { size })
            };
            input.tiled(&input.shape().iter().zip(&shape).map(times).collect::<Result<Sizes>>()?)
        })
    }

    /// Moves channels of `[N, C, H, W]` into blocks of pixels. See [`reshape`](Self::reshape).
    #[track_caller]
    pub fn depth_to_space(&self, blocksize: usize, mode: DepthToSpaceMode) -> Result<Self> {
        self.call("depth_to_space", &[], || {
            ensure!(self.rank() == 4, "the input must be [N, C, H, W], not {}", Shown(self.shape()));
            let (batch, [depth, height, width], block) =
                (self.shape()[0], [self.size(1)?, self.size(2)?, self.size(3)?], blocksize as i64);
            let area = block.checked_mul(block).filter(|&area| block > 0 && depth > 0 && depth % area == 0);
            let channels = depth
                / area.ok_or_else(|| {
                    error!(Invalid, "{depth} channels do not fill blocks of {blocksize} x {blocksize}")
                })?;
            let pixels = self.channels_last()?;
            let blocks = match mode {
                DepthToSpaceMode::Dcr => pixels
                    .reshaped(&[batch, height, width, block, block, channels])?
                    .transposed(&[0, 1, 3, 2, 4, 5])?,
                DepthToSpaceMode::Crd => pixels
                    .reshaped(&[batch, height, width, channels, block, block])?
                    .transposed(&[0, 1, 4, 2, 5, 3])?,
            };
            blocks.reshaped(&[batch, height * block, width * block, channels])?.channels_first()
        })
    }
}
