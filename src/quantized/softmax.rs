//! `softmax`, with no division and no `reduce_max`, which not every NPU has.

use super::bits::{leading_zeros, shifted_left, shifted_product};
use super::lookup::{SEGMENT, entry_inputs, interpolated};
use super::means::maxima;
use super::value::rescaled;
use super::{Quantization, Quantized};
use crate::error::ensure;
use crate::{ElementType, Result, Tensor};

/// The bits of a 16-bit table's result.
const TABLE_BITS: i8 = 22;

/// The most low bits of a square that may be dropped to make room for the sum.
const MOST_ROOM: i8 = 11;

const LONGEST: i64 = 1 << 16;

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

    /// The logarithm of [`softmax`](Self::softmax), with a `beta` of 1. The size of `axis` must be known.
    #[track_caller]
    pub fn log_softmax(&self, axis: i64) -> Result<Self> {
        self.call("log_softmax", &[], || {
            const UNIT: f64 = 1.0 / 2048.0;
            let own = self.operand()?;
            let length = self.integers.known_size(self.integers.axis(axis)?)?;
            ensure!(kind = Limit, length <= LONGEST, "an axis of {length} is beyond the limit of {LONGEST}");
            // Each term is at most 1, which is `2^(30 - room)`.
            let room = (length as u64).next_power_of_two().ilog2() as i8;
            let roots = own.roots_of_exponentials(axis, 1.0, None)?;
            let sums = shifted_product(&roots, &roots, 2 * TABLE_BITS - 30 + room)?
                .reduce_sum()
                .axes(&[axis])
                .call()?;
            let shift = leading_zeros(&sums)?.sub(1)?;
            let of_mantissas = interpolated(
                &mantissas(&sums, &shift)?,
                entry_inputs().map(|integer| (1.5 + integer / 65536.0).ln() * 32768.0),
            )?;
            // The table gives 2^22 times its logarithm, and so does this for the exponent.
            let of_exponents =
                shift.neg()?.add(i32::from(room))?.mul((2f64.ln() * 32768.0 * SEGMENT).round() as i32)?;
            let step = Quantization::new(ElementType::I16, UNIT, 0)?;
            let logarithms =
                rescaled(&of_mantissas.add(of_exponents)?, 0, &[1.0 / (32768.0 * SEGMENT)], 0, step)?;
            let peaks = Self::exact(maxima(&own.integers, &[axis])?, own.quantization);
            let unit = UNIT.max(own.magnitude()? / f64::from(1 << 28));
            let in_units = |value: &Self| value.widened(value.quantization.scale() / unit);
            let results =
                in_units(&own)?.sub(in_units(&peaks)?.add(in_units(&Self::exact(logarithms, step))?)?)?;
            let [least, greatest] = own.range()?;
            let accuracy = own.accuracy.scaled(2.0, 1.0).plus_error(2.0 * unit);
            self.of_sums(results, unit, Some([least - greatest - (length as f64).ln(), 0.0]), accuracy)
        })
    }

    /// Elements for which `mask` is true get no share, even if that leaves a row of zeros.
    #[track_caller]
    pub(super) fn masked_softmax(&self, axis: i64, beta: f64, mask: Option<&Tensor<'c>>) -> Result<Self> {
        self.call("softmax", &[], || {
            ensure!(beta > 0.0 && beta.is_finite(), "beta is {beta}, and must be positive");
            let own = self.operand()?;
            let length = self.integers.size(axis)?;
            ensure!(
                kind = Limit,
                length.least() <= LONGEST,
                "an axis of {length} is beyond the limit of {LONGEST}"
            );
            // The narrowing fails in a run whose axis is too long.
            let roots = own
                .roots_of_exponentials(axis, beta, mask)?
                .narrow(axis, 0, length.min(LONGEST))?
                .like(&own.integers)?;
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
            let mantissas = mantissas(&sums, &shift)?;
            let reciprocals =
                interpolated(&mantissas, entry_inputs().map(|integer| 32767.0 / (1.5 + integer / 65536.0)))?;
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
            let position = self.integers.axis(axis)?;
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
                let peaks = Self::exact(maxima(&self.integers, &[axis])?, self.quantization);
                self.widened(1.0)?.sub(peaks.widened(1.0)?)?
            }
        };
        let step = self.quantization.scale() * beta;
        // Each 8-bit integer has an entry of its own.
        let factor =
            if self.integers.element_type() == ElementType::I8 { SEGMENT } else { step * 32768.0 / REACH };
        let places = below.rescale().scale(&[factor]).output_type(ElementType::I16).call()?;
        // Every hidden element saturates at the first entry.
        let root = |place: f64| match mask {
            Some(_) if place == -32768.0 => 0.0,
            _ => 32767.0 * (place.min(0.0) / factor * step / 2.0).exp(),
        };
        interpolated(&places, entry_inputs().map(root))
    }
}

fn distances_to_peak<'c>(values: &Tensor<'c>, is_hidden: &Tensor<'c>, axis: i64) -> Result<Tensor<'c>> {
    const HIDDEN: i32 = -1 << 30;
    const BELOW_ALL_OTHERS: i32 = -1 << 16;
    let values = is_hidden.select(&values.graph().constant(&[], &[HIDDEN])?, values)?;
    values.sub(values.reduce_max().axes(&[axis]).call()?.maximum(BELOW_ALL_OTHERS)?)
}

/// Sums that `shift` moves to between 2^30 and 2^31, as the input of a 16-bit table.
fn mantissas<'c>(sums: &Tensor<'c>, shift: &Tensor<'c>) -> Result<Tensor<'c>> {
    shifted_left(sums, shift)?
        .sub(3 << 29)?
        .rescale()
        .scale(&[0.5f64.powi(14)])
        .output_type(ElementType::I16)
        .call()
}
