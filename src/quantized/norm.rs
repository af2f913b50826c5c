//! Division by a root mean square, which is the core of the layer, RMS, group and instance norms.
//!
//! Each sum of squares becomes a mantissa and an exponent, so a row of small values loses nothing
//! beside a row of large ones.

use super::bits::{leading_zeros, shifted_left, shifted_product, shifted_right};
use super::lookup::{SEGMENT, entry_inputs, interpolated};
use super::{Quantization, Quantized};
use crate::error::ensure;
use crate::{ElementType, Result, Tensor};

const MOST_TERMS: i64 = 1 << 23;

/// The bits of a 16-bit table's result.
const TABLE_BITS: i8 = 22;

/// A sum of squares, as `(high * 2^low_bits + low) * 2^dropped_bits`.
struct Squares<'c> {
    high: Tensor<'c>,
    low: Tensor<'c>,
    low_bits: i32,
    dropped_bits: i32,
}

impl<'c> Quantized<'c> {
    /// Divides by `sqrt(mean(x * x) + epsilon)` along `axis`, whose size must be known.
    #[track_caller]
    pub fn rms_norm(&self, axis: i64, epsilon: f64) -> Result<Self> {
        self.call("rms_norm", &[], || {
            ensure!(epsilon >= 0.0 && epsilon.is_finite(), "epsilon is {epsilon}, and must not be negative");
            let count = self.integers.known_size(self.integers.axis(axis)?)?.max(1);
            self.normalized(&[axis], count, (count as f64).recip(), epsilon)
        })
    }

    /// `x / sqrt(factor * sum(x * x) + epsilon)`, where the sum over `axes` has `count` terms.
    pub(super) fn normalized(&self, axes: &[i64], count: i64, factor: f64, epsilon: f64) -> Result<Self> {
        ensure!(
            kind = Limit,
            count <= MOST_TERMS,
            "a norm over {count} values is beyond the limit of {MOST_TERMS}"
        );
        let own = self.operand()?;
        // A power of 2 keeps every integer exact. The second bound keeps epsilon within the sums' range.
        let finest = own.quantization.scale() / if own.element() == ElementType::I8 { 128.0 } else { 1.0 };
        let unit = finest.max((epsilon / factor / count as f64).sqrt() / 16384.0);
        let values = own.widened(own.quantization.scale() / unit)?;
        let squares = Squares::of(&values, axes, count, epsilon / factor / (unit * unit))?;
        let (mantissas, half_exponents) = squares.mantissas_and_half_exponents()?;

        // The table has `sqrt(2^29 / mantissa)`.
        let places = mantissas
            .sub(1 << 30)?
            .rescale()
            .scale(&[0.5f64.powi(15)])
            .output_type(ElementType::I16)
            .call()?;
        let root = |place: f64| 32767.0 / (2.0 + place / 16384.0).max(1.0).sqrt();
        let roots = interpolated(&places, entry_inputs().map(root))?;
        // No value is above the root of its sum, so this shift fills 31 bits and no more.
        let headroom = 15 - (squares.dropped_bits + 1) / 2;
        // Where epsilon has set the unit, the sums are large enough for finer values too.
        let fine_unit = unit.min(2.0 * finest);
        let fine =
            if fine_unit == unit { values } else { own.widened(own.quantization.scale() / fine_unit)? };
        let raised = shifted_left(&fine, &half_exponents.neg()?.add(headroom)?)?;
        let results = shifted_product(&raised, &roots, TABLE_BITS)?;
        let exponent =
            f64::from(i32::from(TABLE_BITS) - headroom) - 14.5 - f64::from(squares.dropped_bits) / 2.0;
        let result_unit = exponent.exp2() / (32767.0 * SEGMENT) / factor.sqrt() * (fine_unit / unit);

        let largest = factor.sqrt().recip().min(self.magnitude()? / epsilon.sqrt());
        let gain = (self.usual_factor()?.powi(2) * factor * count as f64 + epsilon).sqrt().recip();
        let table_error = Quantization::covering(ElementType::I16, [0.0, largest])?.scale();
        let accuracy = own.accuracy.scaled(gain, gain).plus_error(table_error);
        self.of_sums(results, result_unit, Some([-largest, largest]), accuracy)
    }
}

impl<'c> Squares<'c> {
    /// `values` have 16 bits. `extra` is added to each sum.
    fn of(values: &Tensor<'c>, axes: &[i64], count: i64, extra: f64) -> Result<Self> {
        let room = (count as u64).next_power_of_two().ilog2() as i32 + 1;
        let low_bits = room.min(31 - room);
        let dropped_bits = room - low_bits;
        let high = shifted_product(values, values, room as i8)?;
        let low = shifted_product(values, values, dropped_bits as i8)?.sub(high.mul(1 << low_bits)?)?;
        let extra = (extra / f64::from(dropped_bits).exp2()).round() as i64;
        let sum = |terms: Tensor<'c>, extra: i64| {
            let sums = terms.reduce_sum().axes(axes).call()?;
            if extra == 0 { Ok(sums) } else { sums.add(extra as i32) }
        };
        let (high, low) = (sum(high, extra >> low_bits)?, sum(low, extra % (1 << low_bits))?);
        Ok(Self { high, low, low_bits, dropped_bits })
    }

    /// Without the dropped bits, each sum is `mantissa * 4^half_exponent`. A mantissa has 30 or 31 bits.
    fn mantissas_and_half_exponents(&self) -> Result<(Tensor<'c>, Tensor<'c>)> {
        let number = |value: i32| self.high.graph().constant(&[], &[value]);
        let coarse = self.high.add(shifted_right(&self.low, &number(self.low_bits)?)?)?.add(1)?;
        let kept_bits = leading_zeros(&coarse)?.sub(2)?.minimum(self.low_bits)?;
        let lost_bits = number(self.low_bits)?.sub(&kept_bits)?;
        let sums =
            shifted_left(&self.high, &kept_bits)?.add(shifted_right(&self.low, &lost_bits)?)?.maximum(1)?;
        let half_exponents = shifted_right(&lost_bits.sub(leading_zeros(&sums)?)?.add(2)?, &number(1)?)?;
        Ok((shifted_left(&sums, &lost_bits.sub(half_exponents.mul(2)?)?)?, half_exponents))
    }
}
