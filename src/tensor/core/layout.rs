//! The moves that every call is built from. They fold on constants, and work beneath a waiting
//! transpose, which is how the changes of layout around convolutions cancel.

use super::handle::Source;
use crate::error::ensure;
use crate::tensor::{Tensor, emit};
use crate::types::DYNAMIC;
use crate::types::sizes::{self, Shown, Sizes};
use crate::{Constant, Result};

pub fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &axis)| inverse[axis] = position);
    inverse
}

pub fn with_size(shape: &[i64], axis: usize, size: i64) -> Sizes {
    let mut shape = Sizes::from_slice(shape);
    shape[axis] = size;
    shape
}

/// A result much larger than what is stored of its sources is better left to an op.
pub fn worth_folding(shape: &[i64], sources: &[&Constant]) -> bool {
    const SMALL: usize = 1 << 16;
    let stored: usize = sources.iter().map(|source| if source.is_splat() { 1 } else { source.count() }).sum();
    sizes::count(shape).is_ok_and(|count| count <= SMALL + 4 * stored)
}

impl<'c> Tensor<'c> {
    pub(crate) fn folded(&self, constant: Result<Constant>) -> Result<Self> {
        self.graph().constant_from(constant?)
    }

    /// A constant of this tensor's element type.
    pub(crate) fn filled(&self, shape: &[i64], value: f64) -> Result<Self> {
        // In an empty tensor a dynamic size makes no difference, and a constant cannot have one.
        let shape: Sizes =
            shape.iter().map(|&size| if size == DYNAMIC && shape.contains(&0) { 1 } else { size }).collect();
        self.folded(Constant::from_floats(self.element_type(), &shape, &[value]))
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
        let shape: Sizes = sizes::permuted(self.shape(), order);
        let (input, order) = match self.source() {
            _ if order.is_sorted() => return Ok(self.clone()),
            _ if self.is_empty() => return self.filled(&shape, 0.0),
            Source::Constant(constant) => return self.folded(constant.transposed(order)),
            Source::Transposed(input, earlier) => (*input, sizes::permuted(earlier, order)),
            _ => (self.emitted(), order.to_vec()),
        };
        Ok(self.derived(
            &shape,
            if order.is_sorted() { Source::Emitted(input) } else { Source::Transposed(input, order) },
        ))
    }

    /// `shape` has as many elements as the tensor.
    pub(crate) fn reshaped(&self, shape: &[i64]) -> Result<Self> {
        sizes::check(shape)?;
        let input = match self.source() {
            _ if shape == self.shape() => return Ok(self.clone()),
            _ if self.is_empty() => return self.filled(shape, 0.0),
            Source::Constant(constant) => return self.folded(Ok(constant.reshaped(shape))),
            Source::Reshaped(input) => *input,
            Source::Transposed(input, _) if self.keeps_order() => *input,
            _ => self.emitted(),
        };
        let unknown = shape.iter().filter(|&&size| size == DYNAMIC).count();
        ensure!(
            kind = Unsupported,
            unknown < 2,
            "TOSA cannot reshape {} to {}, with more than one dynamic size",
            Shown(self.shape()),
            Shown(shape)
        );
        Ok(self.derived(shape, Source::Reshaped(input)))
    }

    /// With leading axes of size 1, up to `rank`.
    pub(crate) fn with_rank(&self, rank: usize) -> Result<Self> {
        self.reshaped(&[&vec![1; rank - self.rank()], self.shape()].concat())
    }

    /// As `[outer, size, inner]` around `axis`.
    pub(crate) fn around(&self, axis: usize) -> Result<[i64; 3]> {
        Ok([
            sizes::product(&self.shape()[..axis]),
            self.size(axis)?,
            sizes::product(&self.shape()[axis + 1..]),
        ])
    }

    pub(crate) fn cropped(&self, starts: &[i64], shape: &[i64]) -> Result<Self> {
        if shape == self.shape() {
            return Ok(self.clone());
        }
        match self.source() {
            _ if shape.contains(&0) => self.filled(shape, 0.0),
            Source::Constant(constant) => self.folded(constant.sliced(starts, &vec![1; self.rank()], shape)),
            Source::Transposed(_, order) => {
                let back = inverse(order);
                let (starts, shape): (Sizes, Sizes) =
                    (sizes::permuted(starts, &back), sizes::permuted(shape, &back));
                self.transposed(&back)?.cropped(&starts, &shape)?.transposed(order)
            }
            _ => {
                let (start, size) = (self.graph().shape(starts)?, self.graph().shape(shape)?);
                Ok(emit!(self, SliceOperation.input_1(self.value()).start(start).size(size))?
                    .retyped(self.element_type()))
            }
        }
    }

    pub(crate) fn narrowed(&self, axis: usize, start: i64, size: i64) -> Result<Self> {
        self.cropped(&with_size(&vec![0; self.rank()], axis, start), &with_size(self.shape(), axis, size))
    }

    /// Adds `value` before and after each axis. A negative amount crops.
    pub(crate) fn padded(&self, pads: &[[i64; 2]], value: f64) -> Result<Self> {
        self.padded_with(pads, &self.filled(&[1], value)?)
    }

    pub(crate) fn padded_with(&self, pads: &[[i64; 2]], fill: &Self) -> Result<Self> {
        let resized = |axis: usize, amounts: [i64; 2]| {
            sizes::map(self.shape()[axis], |size| size + i128::from(amounts[0]) + i128::from(amounts[1]))
        };
        let shape = (0..self.rank()).map(|axis| resized(axis, pads[axis])).collect::<Result<Sizes>>()?;
        ensure!(
            shape.iter().all(|&size| size >= 0 || size == DYNAMIC),
            "the pads remove more than there is of {}",
            Shown(self.shape())
        );
        sizes::check(&shape)?;
        let kept = (0..self.rank()).map(|axis| {
            if pads[axis].iter().any(|&pad| pad < 0) {
                self.size(axis)?;
            }
            resized(axis, pads[axis].map(|pad| pad.min(0)))
        });
        let kept = kept.collect::<Result<Sizes>>()?;
        if self.is_empty() {
            return fill.expand(&shape);
        }
        let starts: Sizes = pads.iter().map(|[before, _]| -before.min(&0)).collect();
        let added: Vec<_> = pads.iter().map(|pads| pads.map(|pad| pad.max(0))).collect();
        if kept.iter().any(|&size| size <= 0 && size != DYNAMIC) {
            return self.padded_with(&added, fill)?.cropped(&starts, &shape);
        }
        let (inner, padding) = (self.cropped(&starts, &kept)?, added.as_flattened());
        match (inner.source(), fill.as_constant()) {
            _ if padding.iter().all(|&pad| pad == 0) => Ok(inner),
            (_, None) => {
                // TOSA's `pad` takes only a constant, so the value is put in afterwards.
                let extent: Sizes = kept
                    .iter()
                    .zip(&added)
                    .map(|(&size, pads)| if pads == &[0, 0] { 1 } else { size })
                    .collect();
                let inside = self.folded(Constant::splat(&extent, true))?.padded(&added, 0.0)?;
                inside.select(&inner.padded(&added, 0.0)?, fill)
            }
            (Source::Constant(constant), Some(fill)) if worth_folding(&shape, &[constant]) => {
                self.folded(constant.padded(padding, fill))
            }
            (Source::Transposed(_, order), _) => {
                let back = inverse(order);
                inner
                    .transposed(&back)?
                    .padded_with(&sizes::permuted::<_, Vec<_>>(&added, &back), fill)?
                    .transposed(order)
            }
            _ => Ok(emit!(
                self,
                PadOperation
                    .input_1(inner.value())
                    .padding(self.graph().shape(padding)?)
                    .pad_const(fill.value())
            )?
            .retyped(self.element_type())),
        }
    }

    pub(crate) fn padded_along(&self, axis: usize, pads: [i64; 2], value: f64) -> Result<Self> {
        let mut all = vec![[0, 0]; self.rank()];
        all[axis] = pads;
        self.padded(&all, value)
    }

    /// The parts agree in all but `axis`.
    pub(crate) fn joined(parts: &[Self], axis: usize) -> Result<Self> {
        let present: Vec<_> = parts.iter().filter(|part| part.shape()[axis] != 0).cloned().collect();
        let first = present.first().unwrap_or(&parts[0]);
        if present.len() < 2 {
            return Ok(first.clone());
        }
        if let Some(constants) = present.iter().map(Self::as_constant).collect::<Option<Vec<_>>>()
            && worth_folding(
                &with_size(first.shape(), axis, constants.iter().map(|part| part.shape()[axis]).sum()),
                &constants,
            )
        {
            return first
                .folded(Constant::concatenated(&constants.into_iter().cloned().collect::<Vec<_>>(), axis));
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
            return Self::joined(
                &present
                    .chunks(MOST_OPERANDS)
                    .map(|chunk| Self::joined(chunk, axis))
                    .collect::<Result<Vec<_>>>()?,
                axis,
            );
        }
        let values: Vec<_> = present.iter().map(Self::value).collect();
        Ok(emit!(first, ConcatOperation.input_1(&values).with_axis(axis as i32))?
            .retyped(first.element_type()))
    }

    pub(crate) fn reversed(&self, axis: usize) -> Result<Self> {
        self.beneath(axis, &|base, axis| match base.as_constant() {
            _ if base.shape()[axis] == 1 || base.is_empty() => Ok(base.clone()),
            Some(constant) => base.folded(constant.reversed(axis)),
            None => Ok(emit!(base, ReverseOperation.input_1(base.value()).with_axis(axis as i32))?
                .retyped(base.element_type())),
        })
    }

    pub(crate) fn tiled(&self, multiples: &[i64]) -> Result<Self> {
        let scaled = |(&size, &multiple): (&i64, &i64)| sizes::map(size, |size| size * i128::from(multiple));
        let shape = self.shape().iter().zip(multiples).map(scaled).collect::<Result<Sizes>>()?;
        sizes::check(&shape)?;
        match self.source() {
            _ if multiples.iter().all(|&multiple| multiple == 1) => Ok(self.clone()),
            _ if shape.contains(&0) => self.filled(&shape, 0.0),
            Source::Constant(constant)
                if constant.is_splat() || constant.count() == 1 || worth_folding(&shape, &[constant]) =>
            {
                self.folded(constant.tiled(multiples))
            }
            Source::Transposed(_, order) => {
                let back = inverse(order);
                self.transposed(&back)?
                    .tiled(&sizes::permuted::<_, Sizes>(multiples, &back))?
                    .transposed(order)
            }
            _ => Ok(emit!(
                self,
                TileOperation.input_1(self.value()).multiples(self.graph().shape(multiples)?)
            )?
            .retyped(self.element_type())),
        }
    }

    pub(crate) fn repeated(&self, axis: usize, times: i64) -> Result<Self> {
        self.tiled(&with_size(&vec![1; self.rank()], axis, times))
    }

    /// `count` elements of `axis`, every `step`-th from `start`.
    pub(crate) fn strided(&self, axis: usize, start: i64, step: i64, count: i64) -> Result<Self> {
        if step == 1 || count < 2 {
            return self.narrowed(axis, start, count);
        }
        self.beneath(axis, &|base, axis| {
            let [outer, size, inner] = base.around(axis)?;
            // Rows of `step` elements, placed so that no padding is needed if that can be.
            let first = start.min(size - count * step).max(start - step + 1).max(0);
            let rows = base
                .padded_along(axis, [-first, first + count * step - size], 0.0)?
                .reshaped(&[outer, count, step, inner])?;
            rows.narrowed(2, start - first, 1)?.reshaped(&with_size(base.shape(), axis, count))
        })
    }

    /// With `step - 1` copies of `value` between the elements of `axis`.
    pub(crate) fn spread(&self, axis: usize, step: i64, value: f64) -> Result<Self> {
        if step == 1 || self.shape()[axis] == 1 {
            return Ok(self.clone());
        }
        self.beneath(axis, &|base, axis| {
            let [outer, size, inner] = base.around(axis)?;
            let rows = base.reshaped(&[outer, size, 1, inner])?.padded_along(2, [0, step - 1], value)?;
            rows.reshaped(&with_size(base.shape(), axis, size * step))?.narrowed(
                axis,
                0,
                (size - 1) * step + 1,
            )
        })
    }
}
