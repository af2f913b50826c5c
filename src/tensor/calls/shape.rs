//! Calls that change a tensor's shape or the order of its elements.

use std::borrow::Borrow;

use crate::error::{ensure, error};
use crate::tensor::core::handle::{axes_within, axis_within};
use crate::tensor::core::layout::with_size;
use crate::tensor::core::size::{Shape, Shown, numbers, product};
use crate::tensor::core::symbols::{check_shape, require_defined};
use crate::tensor::{Tensor, example};
use crate::types::{DYNAMIC, sizes};
use crate::{Result, Size, sizes};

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
            let resolve = |(axis, &size): (usize, &i64)| match size {
                0 => self.dimensions().get(axis).copied(),
                DYNAMIC => Some((-1).into()),
                _ => Some(size.into()),
            };
            let wanted: Option<Shape> = shape.iter().enumerate().map(resolve).collect();
            let reshaped = wanted.map(|wanted| self.fitted(wanted)).transpose()?.flatten();
            reshaped.ok_or_else(|| error!(Invalid, "{} cannot be reshaped to {shape:?}", self.shown()))
        })
    }

    /// Like [`reshape`](Self::reshape), to sizes that may be symbolic. A 0 here is a size like any other.
    ///
    #[doc = example! {
        "let x = symbolic_f32s(&sizes![\"rows\", \"columns\"], &[2, 1], &[1.0, 2.0]);"
        "let rows = x.size(0)?;"
        "let wide = x.reshape_to(&sizes![rows, -1, 1])?.expand_to(&sizes![rows])?;"
        "assert_eq!(wide.sizes(), sizes![\"rows\", \"columns\", \"rows\"]);"
        "let parts = x.tile_by(&sizes![rows, 1])?.split_by(0, &sizes![1, rows * rows - 1])?;"
        "assert_eq!(values(&parts[1]), [2.0, 1.0, 2.0]);"
    }]
    #[track_caller]
    pub fn reshape_to(&self, sizes: &[Size]) -> Result<Self> {
        self.call("reshape_to", &[], || {
            self.fitted(self.graph().admit_sizes(sizes)?)?
                .ok_or_else(|| error!(Invalid, "{} cannot be reshaped to {sizes:?}", self.shown()))
        })
    }

    /// None if the elements cannot fill `wanted`, in which one -1 takes what is left.
    fn fitted(&self, mut wanted: Shape) -> Result<Option<Self>> {
        let graph = self.graph();
        let open = wanted.iter().position(|&size| size == -1);
        if let Some(axis) = open {
            wanted[axis] = 1.into();
        }
        if wanted.contains(&(-1).into()) {
            return Ok(None);
        }
        check_shape(&wanted)?;
        let count = |shape: &[Size]| product(&graph.resolved_all(shape));
        let have = count(self.dimensions());
        require_defined(have)?;
        if let Some(axis) = open {
            if count(&wanted) == 0 {
                return Ok(None);
            }
            wanted[axis] = have / count(&wanted);
        }
        let want = count(&wanted);
        if have == want {
            return self.reshaped(&wanted).map(Some);
        }
        let factor = |shape: &[Size]| shape.iter().filter_map(|size| size.known()).product::<i64>();
        let leaves_a_rest = |total: Size, shape: &[Size]| {
            total.known().is_some_and(|total| factor(shape) == 0 || total % factor(shape) != 0)
        };
        if have.differs_from(want) || leaves_a_rest(want, self.dimensions()) || leaves_a_rest(have, &wanted) {
            return Ok(None);
        }
        if have == 0 || want == 0 {
            return Ok(None);
        }
        // With one symbolic size, the op's -1 works it out and checks that it is whole.
        if open
            .is_some_and(|axis| (0..wanted.len()).all(|other| wanted[other].is_symbolic() == (other == axis)))
        {
            return Ok(Some(self.reshaped(&wanted)?.computed()));
        }
        self.reshaped_if_it_fits(&wanted).map(Some)
    }

    /// Makes a matrix of the axes before `axis` and the rest.
    ///
    #[doc = example! {
        "let x = graph.input(\"x\", ElementType::F32, &[2, 3, 4])?;"
        "assert_eq!(x.flatten(1)?.shape(), [2, 12]);"
    }]
    #[track_caller]
    pub fn flatten(&self, axis: i64) -> Result<Self> {
        self.call("flatten", &[], || {
            let (outer, inner) = self.dimensions().split_at(if axis == self.rank() as i64 {
                self.rank()
            } else {
                self.axis(axis)?
            });
            self.reshaped(&[product(outer), product(inner)])
        })
    }

    /// Makes axis `perm[i]` axis `i`.
    ///
    #[doc = example! {
        "let x = f32s(&[2, 2], &[1.0, 4.0, 3.0, 2.0]);"
        "assert_eq!(values(&x.transpose(&[1, 0])?), [1.0, 3.0, 4.0, 2.0]);"
    }]
    #[track_caller]
    pub fn transpose(&self, perm: &[i64]) -> Result<Self> {
        self.call("transpose", &[], || {
            ensure!(perm.len() == self.rank(), "perm {perm:?} must name all {} axes", self.rank());
            self.transposed(&self.axes(Some(perm))?)
        })
    }

    /// Removes these axes of size 1, or all such for an empty list.
    ///
    #[doc = example! {
        "let x = graph.input(\"x\", ElementType::F32, &[1, 3, 1])?;"
        "assert_eq!(x.squeeze(&[-1])?.shape(), [1, 3]);"
    }]
    #[track_caller]
    pub fn squeeze(&self, axes: &[i64]) -> Result<Self> {
        self.call("squeeze", &[], || {
            let named = self.axes(Some(axes))?;
            let mut shape = Shape::new();
            for (axis, &size) in self.dimensions().iter().enumerate() {
                if named.contains(&axis) {
                    ensure!(
                        self.graph().agreed(size, 1.into()).is_some(),
                        "axis {axis} has size {size}, not 1"
                    );
                } else if !axes.is_empty() || size.differs_from(1.into()) || self.known_size(axis)? != 1 {
                    shape.push(size);
                }
            }
            self.fitted(shape)?.ok_or_else(|| error!(Invalid, "{} has no such axes of size 1", self.shown()))
        })
    }

    /// Adds axes of size 1 at these places of the result.
    ///
    #[doc = example! {
        "let x = graph.input(\"x\", ElementType::F32, &[3])?;"
        "assert_eq!(x.unsqueeze(&[0, 2])?.shape(), [1, 3, 1]);"
    }]
    #[track_caller]
    pub fn unsqueeze(&self, axes: &[i64]) -> Result<Self> {
        self.call("unsqueeze", &[], || {
            let mut added = axes_within(axes, self.rank() + axes.len())?;
            let mut shape = Shape::from_slice(self.dimensions());
            added.sort_unstable();
            added.into_iter().for_each(|axis| shape.insert(axis, 1.into()));
            self.reshaped(&shape)
        })
    }

    /// Joins tensors along `axis`.
    ///
    #[doc = example! {
        "let x = f32s(&[2], &[1.0, 2.0]);"
        "assert_eq!(values(&Tensor::concat(&[&x, &x.neg()?], 0)?), [1.0, 2.0, -1.0, -2.0]);"
    }]
    #[track_caller]
    pub fn concat(inputs: &[impl Borrow<Self>], axis: i64) -> Result<Self> {
        Self::concat_references(&inputs.iter().map(Borrow::borrow).collect::<Vec<_>>(), axis)
    }

    /// Joins tensors of one shape along a new axis.
    ///
    #[doc = example! {
        "let rows = f32s(&[4], &[1.0, 2.0, 3.0, 4.0]).split(0, &[2, 2])?;"
        "assert_eq!(values(&Tensor::stack(&rows, 1)?), [1.0, 3.0, 2.0, 4.0]);"
    }]
    #[track_caller]
    pub fn stack(inputs: &[impl Borrow<Self>], axis: i64) -> Result<Self> {
        let inputs: Vec<_> = inputs.iter().map(Borrow::borrow).collect();
        Self::call_on_all("stack", &inputs, |_| {
            Self::concat(
                &inputs.iter().map(|input| input.unsqueeze(&[axis])).collect::<Result<Vec<_>>>()?,
                axis,
            )
        })
    }

    /// Reverses the order of the elements along each of `axes`.
    ///
    #[doc = example! {
        "assert_eq!(values(&f32s(&[2, 2], &[1.0, 2.0, 3.0, 4.0]).flip(&[-1])?), [2.0, 1.0, 4.0, 3.0]);"
    }]
    #[track_caller]
    pub fn flip(&self, axes: &[i64]) -> Result<Self> {
        self.call("flip", &[], || {
            axes_within(axes, self.rank())?
                .into_iter()
                .try_fold(self.clone(), |result, axis| result.reversed(axis))
        })
    }

    #[track_caller]
    fn concat_references(inputs: &[&Self], axis: i64) -> Result<Self> {
        Self::call_on_all("concat", inputs, |first| {
            let axis = axis_within(axis, first.rank())?;
            for input in inputs {
                first.require_like("another", input)?;
                let others = |tensor: &Self| with_size(tensor.dimensions(), axis, 0);
                ensure!(
                    input.rank() == first.rank()
                        && first.graph().agreed_shape(&others(first), &others(input)).is_some(),
                    "{} and {} do not join along axis {axis}",
                    first.shown(),
                    input.shown()
                );
            }
            Self::joined(&inputs.iter().copied().cloned().collect::<Vec<_>>(), axis)
        })
    }

    /// Cuts `axis` into parts of these sizes.
    ///
    #[doc = example! {
        "let x = f32s(&[4], &[1.0, 2.0, 3.0, 4.0]);"
        "assert_eq!(values(&x.split(0, &[1, 3])?[1]), [2.0, 3.0, 4.0]);"
    }]
    #[track_caller]
    pub fn split(&self, axis: i64, sizes: &[i64]) -> Result<Vec<Self>> {
        self.call("split", &[], || self.split_by(axis, &numbers(sizes)))
    }

    /// Like [`split`](Self::split), into sizes that may be symbolic.
    ///
    #[doc = example! {
        "let x = symbolic_f32s(&sizes![\"length\"], &[3], &[1.0, 2.0, 3.0]);"
        "assert_eq!(values(&x.split_by(0, &sizes![x.size(0)? - 1, 1])?[0]), [1.0, 2.0]);"
    }]
    #[track_caller]
    pub fn split_by(&self, axis: i64, sizes: &[Size]) -> Result<Vec<Self>> {
        self.call("split_by", &[], || {
            let graph = self.graph();
            let size = self.size(axis)?;
            let axis = self.axis(axis)?;
            let sizes = graph.admit_sizes(sizes)?;
            let total: Size = sizes.iter().copied().sum();
            ensure!(
                total.is_defined()
                    && sizes.iter().all(|size| size.greatest() >= 0)
                    && graph.agreed(size, total).is_some(),
                "sizes {sizes:?} do not add up to {size}"
            );
            let whole = match graph.resolved(size) == graph.resolved(total) {
                true => self.clone(),
                false => self.reshaped_if_it_fits(&with_size(self.dimensions(), axis, total))?,
            };
            let mut end = Size::from(0);
            let part = |&size: &Size| {
                end = end + size;
                whole.narrowed(axis, end - size, size)
            };
            sizes.iter().map(part).collect()
        })
    }

    /// Cuts `axis` into `count` equal parts; the last may be smaller.
    ///
    #[doc = example! {
        "let x = f32s(&[4], &[1.0, 2.0, 3.0, 4.0]);"
        "assert_eq!(values(&x.split_evenly(0, 2)?[1]), [3.0, 4.0]);"
    }]
    #[track_caller]
    pub fn split_evenly(&self, axis: i64, count: usize) -> Result<Vec<Self>> {
        const MOST_SYMBOLIC_PARTS: i64 = 1 << 16;
        self.call("split_evenly", &[], || {
            let size = self.size(axis)?;
            let most = size.known().unwrap_or(MOST_SYMBOLIC_PARTS);
            ensure!(count > 0 && count as u64 <= most as u64, "size {size} cannot be cut into {count} parts");
            let mut sizes = vec![size.div_ceil(count); count];
            sizes[count - 1] = size - sizes[0] * (count - 1);
            self.split_by(axis, &sizes)
        })
    }

    /// Repeats the tensor along each axis.
    ///
    #[doc = example! {
        "let x = f32s(&[2], &[1.0, 2.0]);"
        "assert_eq!(values(&x.tile(&[2])?), [1.0, 2.0, 1.0, 2.0]);"
    }]
    #[track_caller]
    pub fn tile(&self, repeats: &[i64]) -> Result<Self> {
        self.call("tile", &[], || self.tile_by(&numbers(repeats)))
    }

    /// Like [`tile`](Self::tile), with counts that may be symbolic.
    ///
    #[doc = example! {
        "let x = symbolic_f32s(&sizes![\"length\"], &[3], &[1.0, 2.0, 3.0]);"
        "assert_eq!(values(&f32s(&[1], &[7.0]).tile_by(&x.sizes())?), [7.0, 7.0, 7.0]);"
    }]
    #[track_caller]
    pub fn tile_by(&self, repeats: &[Size]) -> Result<Self> {
        self.call("tile_by", &[], || {
            ensure!(
                repeats.len() == self.rank() && repeats.iter().all(|times| times.greatest() >= 0),
                "repeats {repeats:?} must be {} counts",
                self.rank()
            );
            self.tiled(&self.graph().admit_sizes(repeats)?)
        })
    }

    /// Broadcasts the tensor together with `shape`.
    ///
    #[doc = example! {
        "let x = f32s(&[2, 1], &[1.0, 2.0]);"
        "assert_eq!(values(&x.expand(&[2, 2])?), [1.0, 1.0, 2.0, 2.0]);"
    }]
    #[track_caller]
    pub fn expand(&self, shape: &[i64]) -> Result<Self> {
        self.call("expand", &[], || {
            sizes::check(shape)?;
            let input = self.with_rank(self.rank().max(shape.len()))?;
            let own = &input.dimensions()[input.rank() - shape.len()..];
            let size = |(&size, &own): (&i64, &Size)| {
                ensure!(
                    kind = Unsupported,
                    size != DYNAMIC || own != 1,
                    "{} cannot be expanded to a size that is not named; see `expand_to`",
                    self.shown()
                );
                Ok(if size == DYNAMIC { own } else { size.into() })
            };
            input.expand_to(&shape.iter().zip(own).map(size).collect::<Result<Shape>>()?)
        })
    }

    /// Like [`expand`](Self::expand), with sizes that may be symbolic.
    ///
    #[doc = example! {
        "let x = symbolic_f32s(&sizes![\"length\"], &[3], &[1.0, 2.0, 3.0]);"
        "assert_eq!(values(&x.expand_to(&sizes![2, x.size(0)?])?), [1.0, 2.0, 3.0, 1.0, 2.0, 3.0]);"
    }]
    #[track_caller]
    pub fn expand_to(&self, sizes: &[Size]) -> Result<Self> {
        self.call("expand_to", &[], || {
            let sizes = self.graph().admit_sizes(sizes)?;
            check_shape(&sizes)?;
            self.expanded(&self.graph().broadcast(self.dimensions(), &sizes)?)
        })
    }

    /// Moves channels of `[N, C, H, W]` into blocks of pixels.
    ///
    #[doc = example! {
        "let x = graph.input(\"x\", ElementType::F32, &[1, 8, 3, 5])?;"
        "assert_eq!(x.depth_to_space(2, DepthToSpaceMode::Dcr)?.shape(), [1, 2, 6, 10]);"
    }]
    #[track_caller]
    pub fn depth_to_space(&self, blocksize: usize, mode: DepthToSpaceMode) -> Result<Self> {
        self.call("depth_to_space", &[], || {
            let [batch, _, height, width] = self.image_sizes()?;
            let block = blocksize as i64;
            let depth = self.known_size(1)?;
            let area = block.checked_mul(block).filter(|&area| block > 0 && depth > 0 && depth % area == 0);
            let channels = depth
                / area.ok_or_else(|| {
                    error!(Invalid, "{depth} channels do not fill blocks of {blocksize} x {blocksize}")
                })?;
            let pixels = self.channels_last()?;
            let blocks = match mode {
                DepthToSpaceMode::Dcr => pixels
                    .reshaped(&sizes![batch, height, width, block, block, channels])?
                    .transposed(&[0, 1, 3, 2, 4, 5])?,
                DepthToSpaceMode::Crd => pixels
                    .reshaped(&sizes![batch, height, width, channels, block, block])?
                    .transposed(&[0, 1, 4, 2, 5, 3])?,
            };
            blocks.reshaped(&sizes![batch, height * block, width * block, channels])?.channels_first()
        })
    }

    /// Undoes [`depth_to_space`](Self::depth_to_space).
    ///
    #[doc = example! {
        "let x = i32s(&[1, 1, 2, 4], &[1, 3, 2, 4, 5, 7, 6, 8]);"
        "assert_eq!(values(&x.space_to_depth(2, DepthToSpaceMode::Dcr)?), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);"
    }]
    #[track_caller]
    pub fn space_to_depth(&self, blocksize: usize, mode: DepthToSpaceMode) -> Result<Self> {
        self.call("space_to_depth", &[], || {
            let [batch, channels, height, width] = self.image_sizes()?;
            let block = Size::from(blocksize);
            let blocks = sizes![batch, height / block, block, width / block, block, channels];
            let fitted =
                if blocksize > 0 { self.channels_last()?.fitted(Shape::from_slice(&blocks))? } else { None };
            let fitted = fitted.ok_or_else(|| {
                error!(Invalid, "{} is not made of blocks of {blocksize} x {blocksize}", self.shown())
            })?;
            let order = if mode == DepthToSpaceMode::Dcr { [0, 1, 3, 2, 4, 5] } else { [0, 1, 3, 5, 2, 4] };
            fitted
                .transposed(&order)?
                .reshaped(&[batch, height / block, width / block, channels * block * block])?
                .channels_first()
        })
    }

    pub(crate) fn image_sizes(&self) -> Result<[Size; 4]> {
        let sizes = self.dimensions().try_into();
        sizes.map_err(|_| error!(Invalid, "the input must be [N, C, H, W], not {}", Shown(self.dimensions())))
    }
}
