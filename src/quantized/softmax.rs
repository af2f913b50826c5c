//! `softmax`, with no division and no `reduce_max`, which not every NPU has.

use super::bits::{leading_zeros, shifted_left, shifted_product};
use super::lookup::{SEGMENT, entry_levels, interpolated};
use super::means::maxima;
use super::value::rescaled;
use super::{Quantization, Quantized};
use crate::error::ensure;
use crate::{ElementType, Result, Tensor};

/// The bits of a 16-bit table's result.
const TABLE_BITS: i8 = 22;

/// The most low bits of a square that may be dropped to make room for the sum.
const MOST_ROOM: i8 = 11;

/// This far below the maximum, an exponential is nothing beside a 16-bit result.
const REACH: f64 = 20.0;

impl<'c> Quantized<'c> {
    /// Scales the exponentials of `beta` times the values to a sum of 1 along `axis`.
    ///
    /// It needs TOSA's `int16` extension for its tables.
    #[track_caller]
    pub fn softmax(&self, axis: i64, beta: f64) -> Result<Self> {
        self.masked_softmax(axis, beta, None)
    }

    /// Elements for which `mask` is true get no share, even if that leaves a row of zeros.
    #[track_caller]
    pub(super) fn masked_softmax(&self, axis: i64, beta: f64, mask: Option<&Tensor<'c>>) -> Result<Self> {
        self.call("softmax", &[], || {
            const LONGEST: i64 = 1 << 16;
            ensure!(beta > 0.0 && beta.is_finite(), "beta is {beta}, and must be positive");
            let own = self.operand()?;
            let length = self.levels.size(axis)?;
            ensure!(
                kind = Limit,
                length.least() <= LONGEST,
                "an axis of {length} is beyond the limit of {LONGEST}"
            );
            // The narrowing fails in a run whose axis is too long.
            let roots = own
                .roots_of_exponentials(axis, beta, mask)?
                .narrow(axis, 0, length.min(LONGEST))?
                .like(&own.levels)?;
            // The squares leave room for their sum. On a long axis that would lose the small ones,
            // which are then summed in two parts.
            let room = (length.greatest().clamp(1, LONGEST) as u64).next_power_of_two().ilog2() as i8;
            let squares = |room: i8| shifted_product(&roots, &roots, 2 * TABLE_BITS - 30 + room);
            let sum = |terms: &Tensor<'c>| terms.reduce_sum().axes(&[axis]).call();
            let whole = (room > MOST_ROOM).then(|| squares(0)).transpose()?;
            let powers = squares(if whole.is_some() { 15 } else { room })?;
            let mut sums = sum(&powers)?;
            if let Some(whole) = &whole {
                let rests = sum(&whole.sub(powers.mul(1 << 15)?)?)?;
                sums = sums
                    .add(rests.rescale().scale(&[0.5f64.powi(15)]).output_type(ElementType::I32).call()?)?;
            }

            // Moves each sum to between 2^30 and 2^31, where a table has its reciprocal.
            let shift = leading_zeros(&sums)?.sub(1)?;
            let raised = |value: &Tensor<'c>| shifted_left(value, &shift);
            let mantissas = raised(&sums)?
                .sub(3 << 29)?
                .rescale()
                .scale(&[0.5f64.powi(14)])
                .output_type(ElementType::I16)
                .call()?;
            let reciprocals =
                interpolated(&mantissas, entry_levels().map(|level| 32767.0 / (1.5 + level / 65536.0)))?;
            let terms = match whole {
                Some(whole) => whole.mul(2)?.shift_right(shift.neg()?.add(16)?)?,
                None => raised(&powers)?,
            };
            let shares = shifted_product(&terms, &reciprocals, 30)?;
            let settle =
                move |target: Quantization| rescaled(&shares, 0, &[1.0 / (32767.0 * SEGMENT)], 0, target);
            // A share is usually about one over their number.
            let accuracy = own.accuracy.scaled(beta / 2.0, beta / length.greatest().clamp(2, LONGEST) as f64);
            let shares = self.deferred(Some([0.0, 1.0]), settle)?.with_accuracy(accuracy);
            let position = self.levels.axis(axis)?;
            Ok(self
                .ranking(axis)
                .into_iter()
                .filter(|_| mask.is_none())
                .fold(shares, |shares, order| shares.with_ranking(&order, Some(position))))
        })
    }

    /// `exp((x - max) / 2)`. Squared, its 15 bits keep small terms that a table of `exp` would lose.
    fn roots_of_exponentials(&self, axis: i64, beta: f64, mask: Option<&Tensor<'c>>) -> Result<Tensor<'c>> {
        let below = match mask {
            Some(mask) => distances_to_peak(&self.widened(1.0)?, mask, axis)?,
            None => {
                let peaks = Self::exact(maxima(&self.levels, &[axis])?, self.quantization);
                self.widened(1.0)?.sub(peaks.widened(1.0)?)?
            }
        };
        let step = self.quantization.scale() * beta;
        // Each 8-bit level has an entry of its own.
        let factor =
            if self.levels.element_type() == ElementType::I8 { SEGMENT } else { step * 32768.0 / REACH };
        let places = below.rescale().scale(&[factor]).output_type(ElementType::I16).call()?;
        // Every hidden element saturates at the first entry.
        let root = |place: f64| match mask {
            Some(_) if place == -32768.0 => 0.0,
            _ => 32767.0 * (place.min(0.0) / factor * step / 2.0).exp(),
        };
        interpolated(&places, entry_levels().map(root))
    }
}

fn distances_to_peak<'c>(values: &Tensor<'c>, is_hidden: &Tensor<'c>, axis: i64) -> Result<Tensor<'c>> {
    const HIDDEN: i32 = -1 << 30;
    const BELOW_ALL_OTHERS: i32 = -1 << 16;
    let values = is_hidden.select(&values.graph().constant(&[], &[HIDDEN])?, values)?;
    values.sub(values.reduce_max().axes(&[axis]).call()?.maximum(BELOW_ALL_OTHERS)?)
}
