//! Counting, and masks made of positions.

use crate::error::ensure;
use crate::limits::MAX_SYMBOLIC_RANGE;
use crate::tensor::core::layout::along;
use crate::tensor::core::symbols::check_shape;
use crate::tensor::{Graph, Operand, Tensor, example};
use crate::{Constant, Result, Size, sizes};

/// A longer range is not stored.
const LONGEST_CONSTANT: i64 = 1 << 16;

impl<'c> Graph<'c> {
    /// Counts in `I32` from `start` in steps of `step`, and stops before `limit`.
    ///
    /// A run with a symbolic count beyond [`MAX_SYMBOLIC_RANGE`] is refused.
    ///
    #[doc = example! {
        "let x = symbolic_f32s(&sizes![\"length\"], &[3], &[0.0; 3]);"
        "assert_eq!(values(&graph.range(1, x.size(0)? * 2, 2)?), [1.0, 3.0, 5.0]);"
        "assert_eq!(values(&graph.range(2, -1, -1)?), [2.0, 1.0, 0.0]);"
    }]
    #[track_caller]
    pub fn range(&self, start: impl Into<Size>, limit: impl Into<Size>, step: i32) -> Result<Tensor<'c>> {
        self.call("range", || {
            let ends = self.admit_sizes(&[start.into(), limit.into()])?;
            ensure!(step != 0, "the step is 0");
            for end in ends.iter().filter_map(|end| end.known()) {
                ensure!(kind = Unsupported, i32::try_from(end).is_ok(), "{end} does not fit 32 bits");
            }
            let steps = self.positions_up_to((ends[1] - ends[0]).div_ceil(step).max(0))?.mul(step)?;
            if ends[0] == 0 { Ok(steps) } else { steps.add(ends[0]) }
        })
    }

    /// 0, 1, and so on to below `count`.
    pub(crate) fn positions_up_to(&self, count: Size) -> Result<Tensor<'c>> {
        let count = self.resolved(count);
        check_shape(&[count])?;
        let counting = |count: i64, step: i64| {
            let values = (0..count).map(|index| (index * step) as i32).collect::<Vec<_>>();
            self.constant_from(Constant::new(&[count], &values)?)
        };
        let (width, height) = match count.known() {
            Some(count) if count <= LONGEST_CONSTANT => return counting(count, 1),
            Some(count) => {
                ensure!(kind = Limit, count <= i32::MAX.into(), "a range of {count} does not fit 32 bits");
                (count.isqrt() + 1, count.isqrt() + 1)
            }
            None => (MAX_SYMBOLIC_RANGE.isqrt(), MAX_SYMBOLIC_RANGE.isqrt()),
        };
        // TOSA has no range, so it is cut from the sum of a row and a column.
        let rows = count.div_ceil(width).max(1);
        let starts = counting(height, width)?.narrowed(0, 0, rows)?.reshaped(&sizes![rows, 1])?;
        starts.computed().add(counting(width, 1)?)?.reshaped(&[rows * width])?.narrowed(0, 0, count)
    }
}

impl<'c> Tensor<'c> {
    /// Keeps what is on and above diagonal `k` of each matrix, and zeroes the rest. Diagonal 0 is
    /// the main one, and 1 the next above it.
    ///
    #[doc = example! {
        "let x = i32s(&[2, 2], &[1, 2, 3, 4]);"
        "assert_eq!(values(&x.triu(&i32s(&[], &[1]))?), [0.0, 2.0, 0.0, 0.0]);"
        "assert_eq!(values(&x.tril(0)?), [1.0, 0.0, 3.0, 4.0]);"
        "assert_eq!(values(&i32s(&[2], &[0, -1]).one_hot(3, -1)?), [1.0, 0.0, 0.0, 0.0, 0.0, 1.0]);"
    }]
    #[track_caller]
    pub fn triu(&self, k: impl Operand<'c>) -> Result<Self> {
        self.call("triu", &[], || self.diagonals()?.greater_or_equal(k)?.select(self, self.filled(&[], 0.0)?))
    }

    /// Keeps what is on and below diagonal `k`.
    ///
    #[doc = example! {
        "let x = f32s(&[2, 2], &[1.0, 4.0, 3.0, 2.0]);"
        "assert_eq!(values(&x.tril(0)?), [1.0, 0.0, 3.0, 2.0]);"
    }]
    #[track_caller]
    pub fn tril(&self, k: impl Operand<'c>) -> Result<Self> {
        self.call("tril", &[], || self.diagonals()?.less_or_equal(k)?.select(self, self.filled(&[], 0.0)?))
    }

    /// Adds an axis of `depth` bools, of which the one at each index is true. A negative index
    /// counts from the end, and one out of range gives none.
    ///
    #[doc = example! {
        "let x = i32s(&[2], &[2, 0]);"
        "assert_eq!(values(&x.one_hot(3, -1)?), [0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);"
    }]
    #[track_caller]
    pub fn one_hot(&self, depth: impl Into<Size>, axis: i64) -> Result<Self> {
        self.call("one_hot", &[], || {
            self.require_indices()?;
            let depth = self.graph().admit_sizes(&[depth.into()])?[0];
            let indices = self.positions(depth)?.unsqueeze(&[axis])?;
            let classes = self.graph().positions_up_to(depth)?;
            indices.equal(classes.reshaped(&along(indices.rank(), indices.axis(axis)?, classes.count()))?)
        })
    }

    /// The position of each element along `axis`, shaped to broadcast over the tensor.
    pub(crate) fn coordinates(&self, axis: usize) -> Result<Self> {
        let positions = self.graph().positions_up_to(self.dimensions()[axis])?;
        positions.reshaped(&along(self.rank(), axis, positions.count()))
    }

    fn diagonals(&self) -> Result<Self> {
        ensure!(self.rank() >= 2, "the input must hold matrices, not be {}", self.shown());
        self.coordinates(self.rank() - 1)?.sub(self.coordinates(self.rank() - 2)?)
    }
}
