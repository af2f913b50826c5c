//! Elements in another order than they came.

use bon::bon;

use crate::tensor::core::layout::along;
use crate::tensor::core::size::Shape;
use crate::tensor::{Tensor, example};
use crate::{ElementType, Result, Size};

/// The result of [`Tensor::top_k`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TopK<'c> {
    /// The elements, best first.
    pub values: Tensor<'c>,
    /// Their `I32` positions along the axis.
    pub positions: Tensor<'c>,
}

#[bon]
impl<'c> Tensor<'c> {
    /// Finds the `count` largest or smallest elements along an axis. Of equal ones the earlier comes
    /// first, and a NaN counts as the largest.
    ///
    #[doc = example! {
        "let x = f32s(&[4], &[1.0, 5.0, 3.0, 5.0]);"
        "assert_eq!(values(&x.top_k(3).call()?.values), [5.0, 5.0, 3.0]);"
        "assert_eq!(values(&x.top_k(3).call()?.positions), [1.0, 3.0, 2.0]);"
        "let gaps = f32s(&[3], &[3.0, f32::NAN, 1.0]);"
        "assert_eq!(values(&gaps.top_k(2).largest(false).call()?.values), [1.0, 3.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn top_k(
        &self,
        #[builder(start_fn, into)] count: Size,
        /// The axis to search along.
        #[builder(default = -1)]
        axis: i64,
        /// Whether it finds the largest, and not the smallest.
        #[builder(default = true)]
        largest: bool,
    ) -> Result<TopK<'c>> {
        self.call("top_k", &[], || {
            self.require_number()?;
            let position = self.axis(axis)?;
            // This refuses a count beyond the axis, at the latest in a run.
            let places = self.graph().positions_up_to(self.size(axis)?)?.narrow(0, 0, count)?;
            let mut keys = self.widened()?;
            if !largest {
                keys = keys.in_reverse_order()?;
                keys = keys.equal(&keys)?.select(&keys, keys.filled(&[], f64::NEG_INFINITY)?)?;
            }
            let coordinates = self.coordinates(position)?;
            let worst = keys.filled(&[], f64::NEG_INFINITY)?;
            let next = |_: &Self, state: &[Self]| {
                let is_left = &state[0];
                let best = is_left.select(&keys, &worst)?.reduce_max().axes(&[axis]).call()?;
                let is_best = keys.equal(best)?.or(keys.equal(&keys)?.not()?)?.and(is_left)?;
                let found = is_best.cast(ElementType::I8)?.argmax().axis(axis).call()?;
                Ok((vec![is_left.and(coordinates.equal(&found)?.not()?)?], vec![found.squeeze(&[axis])?]))
            };
            let all = self.graph().constant(&[], &[true])?.expanded(self.dimensions())?;
            let stacked = self.graph().scan(places.count(), &[&all], next)?.1.remove(0);
            let checked =
                if (self.size(axis)? - count).least() < 0 { stacked.looked_up(0, &places)? } else { stacked };
            let positions = checked.with_axis_at(0, position)?;
            Ok(TopK { values: self.gather_elements(&positions, axis)?, positions })
        })
    }
}

impl<'c> Tensor<'c> {
    /// Reverses the first `lengths[i]` steps of each sequence `i`, and leaves the rest.
    ///
    #[doc = example! {
        "let x = i32s(&[2, 3], &[1, 2, 3, 4, 5, 6]);"
        "assert_eq!(values(&x.reverse_sequence(&i32s(&[2], &[2, 3]), 1, 0)?), [2.0, 1.0, 3.0, 6.0, 5.0, 4.0]);"
    }]
    #[track_caller]
    pub fn reverse_sequence(&self, lengths: &Self, time_axis: i64, batch_axis: i64) -> Result<Self> {
        self.call("reverse_sequence", &[Some(lengths)], || {
            let axes = self.axes(Some(&[time_axis, batch_axis]))?;
            let shape: Shape = along(self.rank(), axes[1], self.size(batch_axis)?);
            let lengths = lengths.cast(ElementType::I32)?.reshape_to(&shape)?;
            let steps = self.coordinates(axes[0])?;
            let sources = steps.less(&lengths)?.select(&lengths.sub(&steps)?.sub(1)?, &steps)?;
            self.gather_elements(&sources.expanded(self.dimensions())?, time_axis)
        })
    }
}
