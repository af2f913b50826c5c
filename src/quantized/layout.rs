//! Calls that move or pick elements.

use super::table::extent;
use super::value::rescaled;
use super::{Quantization, Quantized};
use crate::error::ensure;
use crate::tensor::Blends;
use crate::{Result, Size, Tensor};

impl<'c> Quantized<'c> {
    /// Gives the elements a new shape, as [`Tensor::reshape_to`] does. Its rounding stays deferred.
    #[track_caller]
    pub fn reshape_to(&self, sizes: &[Size]) -> Result<Self> {
        let sizes = sizes.to_vec();
        self.call("reshape_to", &[], || self.moved(move |integers| integers.reshape_to(&sizes)))
    }

    /// Makes axis `perm[i]` axis `i`. Its rounding stays deferred.
    #[track_caller]
    pub fn transpose(&self, perm: &[i64]) -> Result<Self> {
        let perm = perm.to_vec();
        self.call("transpose", &[], || self.moved(move |integers| integers.transpose(&perm)))
    }

    /// Applies a tensor call that keeps the meaning of integers: a slice, a gather, a pad, a maximum
    /// of windows, a resize. `work` gets signed integers, and the one among them that stands for 0.
    /// They have 16 bits if the value has not been requantized. If `work` ends in a linear resize, the
    /// rounding of that is deferred.
    ///
    /// `work` must do no other arithmetic on the integers, since it would miss the zero point.
    #[track_caller]
    pub fn rearrange(&self, work: impl FnOnce(&Tensor<'c>, i32) -> Result<Tensor<'c>>) -> Result<Self> {
        self.call("rearrange", &[], || {
            let own = self.operand()?;
            let integers = work(&own.integers, own.zero())?;
            own.integers.require_like("the result", &integers)?;
            let result = match integers.blends_since(&own.integers)? {
                Blends::Last { sums, weights } => {
                    let sums = if own.zero() == 0 { sums } else { sums.sub(own.zero() as f64 * weights)? };
                    let (unit, quantization) = (own.quantization.scale() / weights, own.quantization);
                    // The resize's own rounding is what an NPU makes one op of.
                    let settle = move |target| match quantization.matches(target) {
                        true => Ok(integers.clone()),
                        false => rescaled(&sums, 0, &[unit], 0, target),
                    };
                    own.deferred_as(own.quantization, self.known_range(), settle)?
                }
                Blends::Rounded(count) => {
                    let rounding = count as f64 * own.quantization.scale() / 2.0;
                    Self::exact(integers, own.quantization).with_accuracy(own.accuracy.plus_error(rounding))
                }
            };
            Ok(result)
        })
    }

    /// Adds a real value around the tensor, by the amounts that [`Tensor::pad_by`] takes.
    #[track_caller]
    pub fn pad(&self, pads: &[Size], value: f64) -> Result<Self> {
        self.call("pad", &[], || {
            ensure!(!value.is_nan(), "no integer stands for NaN");
            let inner = self.clone();
            let pads = pads.to_vec();
            let settle = move |target: Quantization| {
                inner.settled(target)?.pad_by().pads(&pads).zero_point(target.nearest(value) as i32).call()
            };
            // An infinity is meant to saturate.
            let widened = |[least, greatest]: [f64; 2]| extent(&[least, greatest, value]);
            let range = self.known_range().map(widened).transpose()?;
            let keeps_integers = !value.is_finite() || self.quantization.holds(value);
            let padded = match self.is_settled() && range == self.known_range() {
                true => self.deferred_as(self.quantization, range, settle)?,
                false => self.deferred(range, settle)?,
            };
            Ok(padded.picked_from(&[self], keeps_integers).without_waiting_if(self.waiting.is_none()))
        })
    }

    /// Joins values of any scales along `axis`.
    #[track_caller]
    pub fn concat(inputs: &[&Self], axis: i64) -> Result<Self> {
        Tensor::call_on_all("concat", &inputs.iter().map(|input| &input.integers).collect::<Vec<_>>(), |_| {
            let joined = Self::picking(inputs, move |parts| Tensor::concat(parts, axis))?;
            Ok(joined.without_waiting_if(inputs.iter().all(|part| part.waiting.is_none())))
        })
    }

    /// Integers that are exact are then rescaled as a whole, and not part by part.
    fn without_waiting_if(self, condition: bool) -> Self {
        if condition && self.is_settled() { Self { waiting: None, ..self } } else { self }
    }

    pub(super) fn moved(&self, work: impl Fn(&Tensor<'c>) -> Result<Tensor<'c>> + 'c) -> Result<Self> {
        let ranking = self.ranking.as_ref().filter(|ranking| ranking.axis.is_none());
        let ranking = ranking.map(|ranking| work(&ranking.integers)).transpose()?;
        let moved = match (&self.table, self.waiting.clone()) {
            (Some(table), _) => self.of_source(table, work(&table.source)?)?,
            (_, Some(waiting)) => {
                let settle = move |target| work(&(waiting.settle)(target)?);
                self.deferred_as(self.quantization, self.known_range(), settle)?.picked_from(&[self], true)
            }
            _ => Self::exact(work(&self.integers)?, self.quantization).with_accuracy(self.accuracy),
        };
        Ok(ranking.into_iter().fold(moved, |moved, integers| moved.with_ranking(&integers, None)))
    }
}
