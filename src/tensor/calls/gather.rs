//! `gather`.

use crate::error::{ensure, error};
use crate::tensor::core::layout::{with_size, worth_folding};
use crate::tensor::{Tensor, emit, example};
use crate::{Constant, ElementType, Result, Size, sizes};

impl<'c> Tensor<'c> {
    /// Picks the slices of `axis` at `indices`, whose shape takes the place of that axis.
    /// A negative index counts from the end.
    ///
    #[doc = example! {
        "let x = f32s(&[2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);"
        "assert_eq!(values(&x.gather(&i32s(&[2], &[-1, 0]), 1)?), [3.0, 1.0, 6.0, 4.0]);"
    }]
    #[track_caller]
    pub fn gather(&self, indices: &Self, axis: i64) -> Result<Self> {
        self.call("gather", &[Some(indices)], || {
            let axis = self.axis(axis)?;
            indices.require_indices()?;
            let size = self.graph().resolved(self.dimensions()[axis]);
            let shape =
                [&self.dimensions()[..axis], indices.dimensions(), &self.dimensions()[axis + 1..]].concat();
            if shape.contains(&0.into()) {
                return self.empty(&shape);
            }
            let stored = indices.as_constant().filter(|known| worth_folding(indices.dimensions(), &[known]));
            if let Some((size, known)) = size.known().zip(stored.and_then(Constant::integers)) {
                let within = |index: i64| {
                    let position = Some(if index < 0 { index + size } else { index });
                    position
                        .filter(|position| (0..size).contains(position))
                        .ok_or_else(|| error!(Invalid, "index {index} is outside axis {axis} of size {size}"))
                };
                return self
                    .picked(axis, &known.into_iter().map(within).collect::<Result<Vec<_>>>()?)?
                    .reshaped(&shape);
            }
            if indices.count() == 1
                && let Some(&[index]) = indices.as_sizes().as_deref()
            {
                return self.narrowed(axis, from_front(index, size), 1)?.reshaped(&shape);
            }
            self.looked_up(axis, &indices.positions(size)?.reshaped(&[indices.count()])?)?.reshaped(&shape)
        })
    }

    pub(crate) fn require_indices(&self) -> Result<()> {
        ensure!(self.element_type().is_integer(), "indices must be integers, not {}", self.element_type());
        Ok(())
    }

    /// These indices as `I32`, counted from the front of an axis of `size`.
    pub(crate) fn positions(&self, size: Size) -> Result<Self> {
        // A wide index must stay out of range, and not wrap into it.
        let bounded = if self.element_type() == ElementType::I64 {
            self.clamp(i32::MIN, i32::MAX)?
        } else {
            self.clone()
        };
        let indices = bounded.cast(ElementType::I32)?;
        indices.add(indices.less(0)?.select(&self.graph().scalar_of_size(size, ElementType::I32)?, 0)?)
    }

    /// The slices of `axis` at indices that are within it.
    pub(crate) fn picked(&self, axis: usize, indices: &[i64]) -> Result<Self> {
        let is_small = |sources: &[&Constant]| {
            worth_folding(self.dimensions(), sources)
                && worth_folding(&with_size(self.dimensions(), axis, indices.len()), sources)
        };
        if is_small(self.as_constant().as_slice())
            && let Some(moved) = self.rearranged(&|constant| constant.taken(axis, indices))
        {
            return moved;
        }
        if indices.windows(2).all(|pair| pair[1] == pair[0] + 1) {
            return self.narrowed(axis, indices.first().copied().unwrap_or(0), indices.len() as i64);
        }
        self.looked_up(
            axis,
            &self.folded(Constant::from_integers(ElementType::I32, &[indices.len() as i64], indices))?,
        )
    }

    /// The slices of `axis` at a vector of positions.
    pub(crate) fn looked_up(&self, axis: usize, positions: &Self) -> Result<Self> {
        self.beneath(axis, &|base, axis| {
            let [outer, size, inner] = base.around(axis);
            let count = positions.dimensions()[0];
            let values = base.reshaped(&[outer, size, inner])?;
            let positions = positions.reshaped(&sizes![1, count])?;
            let result = if outer.is_symbolic() {
                // Moving the batch inwards needs no shape ops, unlike repeating the positions.
                let rows = values.transposed(&[1, 0, 2])?.reshaped(&sizes![1, size, outer * inner])?;
                rows.rows_at(&positions)?.reshaped(&[count, outer, inner])?.transposed(&[1, 0, 2])?
            } else {
                values.rows_at(&positions.repeated(0, outer)?)?
            };
            result.reshaped(&with_size(base.dimensions(), axis, count))
        })
    }

    /// `tosa.gather` itself, from `[N, K, C]` at `[N, W]`.
    pub(crate) fn rows_at(&self, positions: &Self) -> Result<Self> {
        if self.element_type() == ElementType::Bool {
            return self.cast(ElementType::I8)?.rows_at(positions)?.cast(ElementType::Bool);
        }
        let rows = emit!(
            self => with_size(self.dimensions(), 1, positions.dimensions()[1]),
            GatherOperation.values(self.emitted()).indices(positions.emitted())
        )?;
        Ok(rows.retyped(self.element_type()))
    }
}

/// A position in an axis of `size`, where a negative one counts from the end.
pub(super) fn from_front(position: Size, size: Size) -> Size {
    position + size * (-position.max(-1)).max(0)
}
