//! The moves that every call is built from. They fold on constants, and work beneath a waiting
//! transpose, which is how the changes of layout around convolutions cancel.

use super::handle::Source;
use super::size::{Shape, Size, all_known, product, projected};
use super::symbols::check_shape;
use crate::tensor::{Tensor, emit};
use crate::types::sizes;
use crate::{Constant, Result};

pub fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &axis)| inverse[axis] = position);
    inverse
}

pub fn with_size(shape: &[Size], axis: usize, size: impl Into<Size>) -> Shape {
    let mut shape = Shape::from_slice(shape);
    shape[axis] = size.into();
    shape
}

/// A shape of 1s but for `axis`.
pub fn along(rank: usize, axis: usize, size: impl Into<Size>) -> Shape {
    with_size(&Shape::from_elem(1.into(), rank), axis, size)
}

/// A result much larger than what is stored of its sources is better left to an op.
pub fn worth_folding(shape: &[Size], sources: &[&Constant]) -> bool {
    const SMALL: usize = 1 << 16;
    let stored: usize = sources.iter().map(|source| if source.is_splat() { 1 } else { source.count() }).sum();
    sizes::count(&projected(shape)).is_ok_and(|count| count <= SMALL + 4 * stored)
}

impl<'c> Tensor<'c> {
    pub(crate) fn folded(&self, constant: Result<Constant>) -> Result<Self> {
        self.graph().constant_from(constant?)
    }

    /// One value of this tensor's element type, in any shape.
    pub(crate) fn filled(&self, shape: &[Size], value: f64) -> Result<Self> {
        let constant =
            |shape: &[i64]| self.folded(Constant::from_floats(self.element_type(), shape, &[value]));
        match all_known(shape) {
            Some(shape) => constant(&shape),
            None if shape.contains(&0.into()) => self.empty(shape),
            None => constant(&vec![1; shape.len()])?.tiled(shape),
        }
    }

    /// `shape` has a 0.
    pub(crate) fn empty(&self, shape: &[Size]) -> Result<Self> {
        match all_known(shape) {
            Some(shape) => self.folded(Constant::from_bytes(self.element_type(), &shape, [])),
            None => {
                Ok(Self::new(self.graph(), &self.graph().scope(), self.element_type(), shape, Source::Empty))
            }
        }
    }

    /// The order of a waiting transpose.
    pub(crate) fn waiting_order(&self) -> Option<&[usize]> {
        match self.source() {
            Source::Transposed(_, order) => Some(order),
            _ => None,
        }
    }

    /// Applies `work` to the tensor beneath a waiting transpose, and to where `axis` is there.
    pub(crate) fn beneath(&self, axis: usize, work: &dyn Fn(&Self, usize) -> Result<Self>) -> Result<Self> {
        match self.waiting_order() {
            Some(order) => work(&self.transposed(&inverse(order))?, order[axis])?.transposed(order),
            None => work(self, axis),
        }
    }

    pub(crate) fn transposed(&self, order: &[usize]) -> Result<Self> {
        let shape: Shape = sizes::permuted(self.dimensions(), order);
        let (input, order) = match self.source() {
            _ if order.is_sorted() => return Ok(self.clone()),
            _ if self.is_empty() => return self.empty(&shape),
            _ if let Some(moved) = self.rearranged(&|constant| constant.transposed(order)) => return moved,
            Source::Transposed(input, earlier) => (*input, sizes::permuted(earlier, order)),
            _ => (self.emitted(), order.to_vec()),
        };
        Ok(self.derived(
            &shape,
            if order.is_sorted() { Source::Emitted(input) } else { Source::Transposed(input, order) },
        ))
    }

    /// With axis `from` at `to`, and the others in their order.
    pub(crate) fn with_axis_at(&self, from: usize, to: usize) -> Result<Self> {
        let mut order: Vec<_> = (0..self.rank()).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.transposed(&order)
    }

    /// `shape` has as many elements as the tensor, whatever the inputs are.
    pub(crate) fn reshaped(&self, shape: &[Size]) -> Result<Self> {
        if shape == self.dimensions() {
            return Ok(self.clone());
        }
        check_shape(shape)?;
        if self.is_empty() {
            return self.empty(shape);
        }
        let known = all_known(shape);
        let source = match self.source() {
            _ if let Some(shape) = &known
                && let Some(moved) = self.rearranged(&|constant| Ok(constant.reshaped(shape))) =>
            {
                return moved;
            }
            Source::ReshapedTranspose(input) => return input.reshaped(shape),
            Source::Reshaped(input) => Source::Reshaped(*input),
            Source::Transposed(input, _) if self.keeps_order() => Source::Reshaped(*input),
            Source::Transposed(..) => Source::ReshapedTranspose(self.clone()),
            _ => Source::Reshaped(self.emitted()),
        };
        if known.is_some() {
            return Ok(self.derived(shape, source));
        }
        // The sizes may be measured in a body that the tensor is outside of.
        Ok(Self::new(self.graph(), &self.graph().scope(), self.element_type(), shape, source))
    }

    /// A reshape that only a run can show to fit, so no later call may cancel it.
    pub(crate) fn reshaped_if_it_fits(&self, shape: &[Size]) -> Result<Self> {
        check_shape(shape)?;
        let sizes = self.graph().shape_here(shape)?;
        Ok(emit!(self => Shape::from_slice(shape), ReshapeOperation.input_1(self.emitted()).shape(sizes))?
            .retyped(self.element_type()))
    }

    /// With leading axes of size 1, up to `rank`.
    pub(crate) fn with_rank(&self, rank: usize) -> Result<Self> {
        if rank == self.rank() {
            return Ok(self.clone());
        }
        self.reshaped(&[&vec![1.into(); rank - self.rank()], self.dimensions()].concat())
    }

    /// As `[outer, size, inner]` around `axis`.
    pub(crate) fn around(&self, axis: usize) -> [Size; 3] {
        let sizes = self.dimensions();
        [product(&sizes[..axis]), sizes[axis], product(&sizes[axis + 1..])]
    }

    pub(crate) fn cropped(&self, starts: &[Size], shape: &[Size]) -> Result<Self> {
        let is_whole = |axis: usize| starts[axis] == 0 && shape[axis] == self.dimensions()[axis];
        if (0..self.rank()).all(is_whole) {
            return Ok(self.clone());
        }
        check_shape(shape)?;
        if shape.contains(&0.into()) || self.is_empty() {
            return self.empty(
                &(0..self.rank())
                    .map(|axis| if self.shape()[axis] == 0 { 0.into() } else { shape[axis] })
                    .collect::<Shape>(),
            );
        }
        if let Some((starts, shape)) = all_known(starts).zip(all_known(shape))
            && let Some(moved) =
                self.rearranged(&|constant| constant.sliced(&starts, &vec![1; shape.len()], &shape))
        {
            return moved;
        }
        if let Some(order) = self.waiting_order() {
            let back = inverse(order);
            let (starts, shape): (Shape, Shape) =
                (sizes::permuted(starts, &back), sizes::permuted(shape, &back));
            return self.transposed(&back)?.cropped(&starts, &shape)?.transposed(order);
        }
        let spelling = |axis: usize| match shape[axis] {
            size if size.is_symbolic() && is_whole(axis) => (-1).into(),
            // A size that comes out as -1 must be refused, and not be read as "all".
            size => size.min(size * 2),
        };
        let start = self.graph().shape_here(starts)?;
        let size = self.graph().shape_here(&(0..self.rank()).map(spelling).collect::<Shape>())?;
        let part = emit!(
            self => Shape::from_slice(shape),
            SliceOperation.input_1(self.emitted()).start(start).size(size)
        )?;
        Ok(part.retyped(self.element_type()))
    }

    pub(crate) fn narrowed(
        &self,
        axis: usize,
        start: impl Into<Size>,
        size: impl Into<Size>,
    ) -> Result<Self> {
        let origin = Shape::from_elem(0.into(), self.rank());
        self.cropped(&with_size(&origin, axis, start), &with_size(self.dimensions(), axis, size))
    }

    /// The parts agree in all but `axis`.
    pub(crate) fn joined(parts: &[Self], axis: usize) -> Result<Self> {
        let present: Vec<_> = parts.iter().filter(|part| part.shape()[axis] != 0).cloned().collect();
        let first = present.first().unwrap_or(&parts[0]);
        if present.len() < 2 {
            return Ok(first.clone());
        }
        let shape = with_size(
            first.dimensions(),
            axis,
            present.iter().map(|part| part.dimensions()[axis]).sum::<Size>(),
        );
        if first.is_empty() {
            return first.empty(&shape);
        }
        if let Some(constants) = present.iter().map(Self::as_constant).collect::<Option<Vec<_>>>()
            && worth_folding(&shape, &constants)
        {
            return first
                .folded(Constant::concatenated(&constants.into_iter().cloned().collect::<Vec<_>>(), axis));
        }
        if present.iter().any(Self::holds_sizes)
            && let Some(sizes) =
                Self::rearranged_sizes(&present, &|parts| Constant::concatenated(parts, axis))?
        {
            return Ok(sizes);
        }
        if let Some(order) = present.iter().find_map(Self::waiting_order)
            && present.iter().all(|part| part.waiting_order() == Some(order) || part.as_constant().is_some())
        {
            let bases =
                present.iter().map(|part| part.transposed(&inverse(order))).collect::<Result<Vec<_>>>()?;
            return Self::joined(&bases, order[axis])?.transposed(order);
        }
        // The longest list of tensors at level 8k.
        const MOST_OPERANDS: usize = 64;
        if present.len() > MOST_OPERANDS {
            let chunks = present.chunks(MOST_OPERANDS).map(|chunk| Self::joined(chunk, axis));
            return Self::joined(&chunks.collect::<Result<Vec<_>>>()?, axis);
        }
        let values: Vec<_> = present.iter().map(Self::emitted).collect();
        Ok(emit!(first => shape.clone(), ConcatOperation.input_1(&values).with_axis(axis as i32))?
            .retyped(first.element_type()))
    }

    pub(crate) fn reversed(&self, axis: usize) -> Result<Self> {
        self.beneath(axis, &|base, axis| {
            if base.shape()[axis] == 1 || base.is_empty() {
                return Ok(base.clone());
            }
            base.rearranged(&|constant| constant.reversed(axis)).unwrap_or_else(|| {
                Ok(emit!([base], ReverseOperation.input_1(base.emitted()).with_axis(axis as i32))?
                    .retyped(base.element_type()))
            })
        })
    }

    pub(crate) fn tiled(&self, multiples: &[Size]) -> Result<Self> {
        if multiples.iter().all(|&multiple| multiple == 1) {
            return Ok(self.clone());
        }
        let shape: Shape =
            self.dimensions().iter().zip(multiples).map(|(&size, &multiple)| size * multiple).collect();
        check_shape(&shape)?;
        if shape.contains(&0.into()) {
            return self.empty(&shape);
        }
        let is_cheap = match self.as_constant() {
            Some(constant) => {
                constant.is_splat() || constant.count() == 1 || worth_folding(&shape, &[constant])
            }
            None => worth_folding(&shape, &[]),
        };
        if is_cheap
            && let Some(multiples) = all_known(multiples)
            && let Some(moved) = self.rearranged(&|constant| constant.tiled(&multiples))
        {
            return moved;
        }
        if let Some(order) = self.waiting_order() {
            let back = inverse(order);
            return self
                .transposed(&back)?
                .tiled(&sizes::permuted::<_, Shape>(multiples, &back))?
                .transposed(order);
        }
        let multiples = self.graph().shape_here(multiples)?;
        Ok(emit!(self => shape.clone(), TileOperation.input_1(self.emitted()).multiples(multiples))?
            .retyped(self.element_type()))
    }

    pub(crate) fn repeated(&self, axis: usize, times: impl Into<Size>) -> Result<Self> {
        self.tiled(&along(self.rank(), axis, times))
    }

    /// Broadcast to `shape`, in which each size is the tensor's own unless that is 1.
    pub(crate) fn expanded(&self, shape: &[Size]) -> Result<Self> {
        let input = self.with_rank(shape.len())?;
        let times = |(own, &size): (Size, &Size)| match self.graph().resolved(size) {
            size if own == size || own.differs_from(1.into()) => 1.into(),
            size if own == 1 => size,
            // `size` if `own` is 1, and else 1.
            size => 1 + (size - 1) * (1 - (own - 1).max(1 - own).min(1)),
        };
        let tiled = input.tiled(&input.sizes().into_iter().zip(shape).map(times).collect::<Shape>())?;
        if tiled.sizes()[..] == self.graph().resolved_all(shape)[..] {
            Ok(tiled)
        } else {
            tiled.reshaped_if_it_fits(shape)
        }
    }

    /// `count` elements of `axis`, every `step`-th from `start`.
    pub(crate) fn strided(&self, axis: usize, start: Size, step: i64, count: Size) -> Result<Self> {
        if step == 1 || count.greatest() < 2 {
            return self.narrowed(axis, start, count);
        }
        // A symbolic axis may be padded by almost a step, however short it is.
        const LONGEST_PADDED_STEP: i64 = 256;
        if step > LONGEST_PADDED_STEP && count.is_symbolic() {
            let step = i32::try_from(step).unwrap_or(i32::MAX);
            return self.looked_up(axis, &self.graph().positions_up_to(count)?.mul(step)?.add(start)?);
        }
        self.beneath(axis, &|base, axis| {
            let [outer, size, inner] = base.around(axis);
            // Rows of `step` elements, placed so that no padding is needed if that can be.
            let placed = start.min(size - count * step).max(start - step + 1).max(0);
            let first = if placed.is_symbolic() { start } else { placed };
            let rows = base.padded_along(axis, [-first, first + count * step - size], 0.0)?;
            let picked = rows.reshaped(&[outer, count, step.into(), inner])?.narrowed(2, start - first, 1)?;
            picked.reshaped(&with_size(base.dimensions(), axis, count))
        })
    }

    /// With `step - 1` copies of `value` between the elements of `axis`.
    pub(crate) fn spread(&self, axis: usize, step: i64, value: f64) -> Result<Self> {
        if step == 1 || self.shape()[axis] == 1 {
            return Ok(self.clone());
        }
        self.beneath(axis, &|base, axis| {
            let [outer, size, inner] = base.around(axis);
            let rows =
                base.reshaped(&[outer, size, 1.into(), inner])?.padded_along(2, [0, step - 1], value)?;
            rows.reshaped(&with_size(base.dimensions(), axis, size * step))?.narrowed(
                axis,
                0,
                (size - 1) * step + 1,
            )
        })
    }
}
