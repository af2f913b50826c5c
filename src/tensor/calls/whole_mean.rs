//! Means of integers, whose sums need not fit their type.

use crate::error::ensure;
use crate::tensor::Tensor;
use crate::{ElementType, Result, Size};

/// For a count that only a run knows. A lower limit would need fewer sums.
const MOST_TERMS: i64 = 1 << 27;

impl<'c> Tensor<'c> {
    /// The mean of the `count` terms that `sum` adds up, rounded towards zero.
    pub(super) fn whole_mean(&self, count: Size, sum: &dyn Fn(Self) -> Result<Self>) -> Result<Self> {
        let wide = self.widened()?;
        let divisor = self.graph().scalar_of_size(count, wide.element_type())?;
        if count.greatest().saturating_mul(self.element_type().range().1) <= wide.element_type().range().1 / 2
        {
            return sum(wide)?.div(divisor);
        }
        let (floor, remainder) = self.mean_and_remainder(&divisor, count, sum)?;
        floor.add(floor.less(0)?.and(remainder.greater(0)?)?.cast(floor.element_type())?)
    }

    /// The mean rounded down, by long division of the sums of a few bits at a time. No element of
    /// `counts` is above `most`.
    pub(super) fn mean_and_remainder(
        &self,
        counts: &Self,
        most: Size,
        sum: &dyn Fn(Self) -> Result<Self>,
    ) -> Result<(Self, Self)> {
        let (element, terms) = (self.element_type(), self.widened()?);
        let mut counts = counts.clone();
        let mut limit = most.greatest().max(1);
        if terms.element_type() == ElementType::I32 && limit > MOST_TERMS {
            ensure!(
                kind = Limit,
                most.least() <= MOST_TERMS,
                "a mean of {most} integers is beyond the limit of {MOST_TERMS}"
            );
            // With more, the run ends in a division by 0.
            counts = counts.mul((Size::from(MOST_TERMS + 1) - most).max(0).min(1))?;
            limit = MOST_TERMS;
        }
        let count_bits = (limit.min(crate::limits::MAX_ELEMENTS) as u64).next_power_of_two().ilog2();
        let digit_bits = (terms.element_type().bits() - 2 - count_bits).min(32) as i32;
        let base = 2f64.powi(digit_bits);
        let mut shifts = (0..element.bits() as i32).step_by(digit_bits as usize).rev();
        // The first digit has the sign.
        let first = sum(terms.shift_right(shifts.next().unwrap_or_default())?)?;
        let mut remainder = first.modulo(&counts)?;
        let mut mean = first.sub(&remainder)?.div(&counts)?;
        for shift in shifts {
            let dividend = remainder.mul(base)?.add(sum(terms.shift_right(shift)?.and(base - 1.0)?)?)?;
            let digit = dividend.div(&counts)?;
            remainder = dividend.sub(digit.mul(&counts)?)?;
            mean = mean.mul(base)?.add(digit)?;
        }
        Ok((mean, remainder))
    }
}
