//! Element by element.

use super::Quantized;
use crate::error::ensure;
use crate::{ElementType, Result, Tensor};

type Binary<'c> = fn(&Tensor<'c>, Tensor<'c>) -> Result<Tensor<'c>>;

impl<'c> Quantized<'c> {
    /// Adds, with broadcasting.
    #[track_caller]
    pub fn add(&self, other: &Self) -> Result<Self> {
        self.call("add", &[other], || self.combined(other, Tensor::add, |left, right| left + right))
    }

    /// Subtracts, with broadcasting.
    #[track_caller]
    pub fn sub(&self, other: &Self) -> Result<Self> {
        self.call("sub", &[other], || self.combined(other, Tensor::sub, |left, right| left - right))
    }

    /// Multiplies, with broadcasting.
    #[track_caller]
    pub fn mul(&self, other: &Self) -> Result<Self> {
        self.call("mul", &[other], || {
            let range = self.range_with(other, |left, right| left * right)?;
            let (left, right) = (self.operand()?, other.operand()?);
            let unit = left.quantization.scale() * right.quantization.scale();
            let term = |own: &Self, factor: &Self| -> Result<_> {
                Ok(own.accuracy.scaled(factor.magnitude()?, factor.usual_factor()?))
            };
            let both = left.accuracy.error * right.accuracy.error;
            let accuracy = term(&left, other)?.added(term(&right, self)?).plus_error(both);
            self.of_sums(left.widened(1.0)?.mul(right.widened(1.0)?)?, unit, Some(range), accuracy)
        })
    }

    /// Takes the larger of each pair, with broadcasting.
    #[track_caller]
    pub fn maximum(&self, other: &Self) -> Result<Self> {
        self.call("maximum", &[other], || self.chosen(other, Tensor::maximum, f64::max))
    }

    /// Takes the smaller of each pair, with broadcasting.
    #[track_caller]
    pub fn minimum(&self, other: &Self) -> Result<Self> {
        self.call("minimum", &[other], || self.chosen(other, Tensor::minimum, f64::min))
    }

    /// Scales negative values by `slope`, which broadcasts.
    #[track_caller]
    pub fn prelu(&self, slope: &Self) -> Result<Self> {
        self.call("prelu", &[slope], || self.relu()?.add(&self.clamp(f64::NEG_INFINITY, 0.0)?.mul(slope)?))
    }

    /// Zeroes negative values.
    #[track_caller]
    pub fn relu(&self) -> Result<Self> {
        self.call("relu", &[], || self.clamp(0.0, f64::INFINITY))
    }

    /// Keeps the values within real bounds, as a ReLU6 does. It costs no op where the integers that
    /// follow end there anyway.
    #[track_caller]
    pub fn clamp(&self, min: f64, max: f64) -> Result<Self> {
        self.call("clamp", &[], || {
            ensure!(!min.is_nan() && !max.is_nan(), "a bound is NaN");
            if self.table.is_some() {
                return self.map(|values| values.clamp(min, max));
            }
            let inner = self.clone();
            let bounded = |value: f64| value.max(min).min(max);
            let settle = move |target: super::Quantization| {
                let integers = inner.settled(target)?;
                let bounds = [min, max].map(|bound| target.nearest(bound));
                let is_open = bounds == [f64::NEG_INFINITY, f64::INFINITY].map(|end| target.nearest(end));
                if is_open { Ok(integers) } else { integers.clamp(bounds[0], bounds[1]) }
            };
            let Some(range) = self.known_range() else {
                // Bounds such as a ReLU6's give wide sums a scale, unlike those that stand for none.
                let range = ((max - min).abs() < 1e3).then_some([min.min(max), max]);
                return Ok(self.deferred(range, settle)?.picked_from(&[self], false));
            };
            let keeps_integers = range.map(bounded).iter().all(|&end| self.quantization.holds(end));
            let clamped = match self.is_settled() {
                true => self.deferred_as(self.quantization, Some(range.map(bounded)), settle)?,
                false => self.deferred(Some(range.map(bounded)), settle)?,
            };
            Ok(clamped.picked_from(&[self], keeps_integers))
        })
    }

    fn range_with(&self, other: &Self, combine: fn(f64, f64) -> f64) -> Result<[f64; 2]> {
        let (own, others) = (self.range()?, other.range()?);
        super::table::extent(own.map(|own| others.map(|other| combine(own, other))).as_flattened())
    }

    /// One `rescale` on each operand and one after is the form that an NPU makes one op of.
    fn combined(&self, other: &Self, combine: Binary<'c>, on_reals: fn(f64, f64) -> f64) -> Result<Self> {
        let range = self.range_with(other, on_reals)?;
        let (left, right) = (self.operand()?, other.operand()?);
        let (first, second, unit) = left.in_one_unit(&right)?;
        // The operand that sets the unit is not rounded to it.
        let accuracy = left.accuracy.added(right.accuracy).plus_error(unit / 2.0);
        self.of_sums(combine(&first, second)?, unit, Some(range), accuracy)
    }

    /// Both as `I32`, in the finest unit in which neither can overflow, but for one bit of room.
    pub(super) fn in_one_unit(&self, other: &Self) -> Result<(Tensor<'c>, Tensor<'c>, f64)> {
        let finest = |operand: &Self| {
            operand.quantization.scale()
                / f64::from(if operand.integers.element_type() == ElementType::I8 {
                    1 << 19
                } else {
                    1 << 14
                })
        };
        let unit = finest(self).max(finest(other));
        let in_units = |operand: &Self| operand.widened(operand.quantization.scale() / unit);
        Ok((in_units(self)?, in_units(other)?, unit))
    }

    /// Divides, with broadcasting. A divisor of 0 counts as one step. The quotients have no useful bound,
    /// so [`requantize`](Self::requantize) must follow.
    #[track_caller]
    pub fn div(&self, other: &Self) -> Result<Self> {
        self.call("div", &[other], || self.quotients(other))
    }

    fn quotients(&self, other: &Self) -> Result<Self> {
        let (left, right) = (self.operand()?, other.operand()?);
        let finer =
            f64::from(if left.integers.element_type() == ElementType::I8 { 1 << 22 } else { 1 << 15 });
        let divisors = right.widened(1.0)?;
        let divisors = divisors.equal(0)?.select(&self.graph().constant(&[], &[1])?, &divisors)?;
        let unit = left.quantization.scale() / right.quantization.scale() / finer;
        let (gain, quotient) = (other.usual_factor()?.recip(), self.usual_factor()? / other.usual_factor()?);
        let accuracy =
            left.accuracy.scaled(gain, gain).added(right.accuracy.scaled(quotient * gain, quotient * gain));
        self.of_sums(left.widened(finer)?.div(divisors)?, unit, None, accuracy.plus_error(unit))
    }

    fn chosen(&self, other: &Self, choose: Binary<'c>, on_reals: fn(f64, f64) -> f64) -> Result<Self> {
        let range = self.range_with(other, on_reals).ok();
        Self::picking_within(&[self, other], range, move |both| choose(&both[0], both[1].clone()))
    }
}
