//! `gather`.

use crate::error::{ensure, error};
use crate::tensor::core::layout::{with_size, worth_folding};
use crate::tensor::{Tensor, emit, example};
use crate::types::DYNAMIC;
use crate::{Constant, ElementType, Result};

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
            ensure!(
                indices.element_type().is_integer(),
                "indices must be integers, not {}",
                indices.element_type()
            );
            let (size, shape) = (
                self.size(axis)?,
                [&self.shape()[..axis], indices.shape(), &self.shape()[axis + 1..]].concat(),
            );
            let Some(known) = indices
                .as_constant()
                .filter(|known| worth_folding(known.shape(), &[known]))
                .and_then(Constant::integers)
            else {
                let indices = indices.cast(ElementType::I32)?;
                let indices = indices.less(0)?.select(&indices.add(size as f64)?, &indices)?;
                return self.looked_up(axis, &indices.reshaped(&[indices.count()])?)?.reshaped(&shape);
            };
            let within = |index: i64| {
                Some(if index < 0 { index + size } else { index }).filter(|index| (0..size).contains(index))
            };
            let known = known.into_iter().map(|index| {
                within(index)
                    .ok_or_else(|| error!(Invalid, "index {index} is outside axis {axis} of size {size}"))
            });
            self.picked(axis, &known.collect::<Result<Vec<_>>>()?)?.reshaped(&shape)
        })
    }

    /// The slices of `axis` at indices that are within it.
    pub(crate) fn picked(&self, axis: usize, indices: &[i64]) -> Result<Self> {
        if let Some(constant) = self.as_constant()
            && worth_folding(self.shape(), &[constant])
            && worth_folding(&with_size(self.shape(), axis, indices.len() as i64), &[constant])
        {
            return self.folded(constant.taken(axis, indices));
        }
        if indices.windows(2).all(|pair| pair[1] == pair[0] + 1) {
            return self.narrowed(axis, indices.first().copied().unwrap_or(0), indices.len() as i64);
        }
        self.looked_up(
            axis,
            &self.folded(Constant::from_integers(ElementType::I32, &[indices.len() as i64], indices))?,
        )
    }

    fn looked_up(&self, axis: usize, indices: &Self) -> Result<Self> {
        if self.element_type() == ElementType::Bool {
            return self.cast(ElementType::I8)?.looked_up(axis, indices)?.cast(ElementType::Bool);
        }
        self.beneath(axis, &|base, axis| {
            let ([outer, size, inner], count) = (base.around(axis)?, indices.shape()[0]);
            let gather = |values: &Self, indices: &Self| {
                Ok::<_, crate::Error>(
                    emit!(base, GatherOperation.values(values.value()).indices(indices.value()))?
                        .retyped(base.element_type()),
                )
            };
            let (values, indices) = (base.reshaped(&[outer, size, inner])?, indices.reshaped(&[1, count])?);
            let result = if outer == DYNAMIC {
                // The indices cannot be repeated a dynamic number of times, so the batch moves inwards.
                let rows = values.transposed(&[1, 0, 2])?.reshaped(&[1, size, DYNAMIC])?;
                gather(&rows, &indices)?.reshaped(&[count, DYNAMIC, inner])?.transposed(&[1, 0, 2])?
            } else {
                gather(&values, &indices.repeated(0, outer)?)?
            };
            result.reshaped(&with_size(base.shape(), axis, count))
        })
    }
}
