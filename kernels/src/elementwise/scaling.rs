//! TOSA's `apply_scale`: an integer times a multiplier, shifted right with rounding.

use super::strip::Operands;

/// How a product is rounded, and what its low 32 bits are then clamped to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scaling {
    pub double_round: bool,
    pub least: i32,
    pub greatest: i32,
}

const NUDGE: i64 = 1 << 30;

#[inline(always)]
pub fn scaled(value: i64, multiplier: i64, shift: u32, double_round: bool) -> i64 {
    let half = (1u64.wrapping_shl(shift) >> 1) as i64;
    let nudge = if value >= 0 { NUDGE } else { -NUDGE };
    let round = if double_round & (shift % i64::BITS > 31) { half + nudge } else { half };
    value.wrapping_mul(multiplier).wrapping_add(round).wrapping_shr(shift)
}

/// A sum divided by a count, as `avg_pool2d` does it.
pub fn average(sum: i64, count: i64) -> i64 {
    let count = count.clamp(1, i32::MAX.into());
    let bits = i64::BITS - (count - 1).leading_zeros();
    scaled(sum, (((1 << 30) + 1) << bits) / count, 30 + bits, false)
}

impl Scaling {
    /// # Safety
    ///
    /// The inputs hold `i32`, and the output has room for the patch.
    pub(super) unsafe fn apply(self, operands: &Operands) {
        // SAFETY: the caller's promise.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if operands.patch.rows == 1 || operands.inputs[1..].iter().all(|strip| strip.pitch == 0) {
                use crate::Instructions::{Avx2, Avx512};
                match (operands.instructions, self.double_round) {
                    (Avx2, true) => return avx2::apply::<true>(self, operands),
                    (Avx2, false) => return avx2::apply::<false>(self, operands),
                    (Avx512, true) => return avx512::apply::<true>(self, operands),
                    (Avx512, false) => return avx512::apply::<false>(self, operands),
                    _ => {}
                }
            }
            let result = move |value: i32, multiplier: i32, shift: i32, double_round| {
                let scaled = scaled(value.into(), multiplier.into(), shift as u32, double_round);
                (scaled as i32).max(self.least).min(self.greatest)
            };
            // A flag that is read in the loop keeps it from vectorizing.
            match self.double_round {
                true => operands.map(move |a, b, c, _| result(a, b, c, true)),
                false => operands.map(move |a, b, c, _| result(a, b, c, false)),
            }
        }
    }
}

/// Even and odd lanes are multiplied apart, so that no value crosses a vector to be widened.
///
/// The module that uses this names the vector type and its instructions.
#[cfg(target_arch = "x86_64")]
macro_rules! in_vectors {
    ($feature:literal) => {
        use super::{NUDGE, Operands, Scaling};

        const LANES: usize = size_of::<Words>() / size_of::<i32>();

        /// Swaps each even lane with the odd one beside it.
        const SWAP: i32 = 0b1011_0001;

        /// What the even lanes, or the odd ones, need in 64 bits.
        #[derive(Clone, Copy)]
        struct Factors {
            multiplier: Words,
            shift: Words,
            /// With 2^63 added, since AVX2 shifts only unsigned numbers of 64 bits.
            round: Words,
            /// A value's sign bit is twice the nudge. This has that bit where the nudge applies.
            sign: Words,
        }

        impl Factors {
            /// From the even lanes.
            ///
            /// # Safety
            ///
            /// Its instructions are available.
            #[inline]
            #[target_feature(enable = $feature)]
            fn new<const DOUBLE_ROUND: bool>(multiplier: Words, shift: Words) -> Self {
                let shift = and(shift, splat_64(63));
                let half = right_64(left_64(splat_64(1), shift), splat_64(1));
                let beyond_31 = and(shift, splat_64(if DOUBLE_ROUND { 32 } else { 0 }));
                let nudge = left_64(beyond_31, splat_64((NUDGE / 32).ilog2().into()));
                let round = add_64(add_64(half, splat_64(i64::MIN)), nudge);
                Self { multiplier, shift, round, sign: add_64(nudge, nudge) }
            }

            /// # Safety
            ///
            /// Its instructions are available.
            #[inline]
            #[target_feature(enable = $feature)]
            fn times(self, values: Words) -> Words {
                let round = subtract_64(self.round, and(values, self.sign));
                right_64(add_64(multiply_even(values, self.multiplier), round), self.shift)
            }
        }

        /// # Safety
        ///
        /// As for `Scaling::apply`, and all rows have the same multipliers and shifts.
        #[target_feature(enable = $feature)]
        pub unsafe fn apply<const DOUBLE_ROUND: bool>(scaling: Scaling, operands: &Operands) {
            let [&values, &multipliers, &shifts] = operands.inputs;
            let output = *operands.output;
            let (rows, columns) = operands.extent();
            let least = splat_32(scaling.least);
            let greatest = splat_32(scaling.greatest);
            // The columns that one vector of factors serves.
            let served = if multipliers.step == 0 && shifts.step == 0 { columns } else { LANES };
            // SAFETY: a row has a chunk or more, and its last vector overlaps the one before it.
            unsafe {
                for first in (0..columns).step_by(served).map(|first| first.min(columns - served)) {
                    let multiplier = multipliers.element::<Words>(0, first).read_unaligned();
                    let shift = shifts.element::<Words>(0, first).read_unaligned();
                    let even = Factors::new::<DOUBLE_ROUND>(multiplier, shift);
                    let odd =
                        Factors::new::<DOUBLE_ROUND>(shuffle::<SWAP>(multiplier), shuffle::<SWAP>(shift));
                    // What is left of the 2^63.
                    let excess = left_32(splat_32(1), subtract_32(splat_32(63), and(shift, splat_32(63))));
                    for column in (0..served).step_by(LANES).map(|column| first + column.min(served - LANES))
                    {
                        for row in 0..rows {
                            let words = values.element::<Words>(row, column).read_unaligned();
                            let scaled = joined(even.times(words), odd.times(shuffle::<SWAP>(words)));
                            let clamped = minimum(maximum(subtract_32(scaled, excess), least), greatest);
                            // Not `element`: a repeated result fills its chunk, which may be two vectors.
                            let target = output.row::<i32>(row).add(column);
                            target.cast::<Words>().cast_mut().write_unaligned(clamped);
                        }
                    }
                }
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{
        __m256i as Words, _mm256_add_epi64 as add_64, _mm256_and_si256 as and, _mm256_blend_epi32,
        _mm256_max_epi32 as maximum, _mm256_min_epi32 as minimum, _mm256_mul_epi32 as multiply_even,
        _mm256_set1_epi32 as splat_32, _mm256_set1_epi64x as splat_64, _mm256_shuffle_epi32 as shuffle,
        _mm256_sllv_epi32 as left_32, _mm256_sllv_epi64 as left_64, _mm256_srlv_epi64 as right_64,
        _mm256_sub_epi32 as subtract_32, _mm256_sub_epi64 as subtract_64,
    };

    in_vectors!("avx2");

    /// The even lanes of both, in turn.
    ///
    /// # Safety
    ///
    /// Its instructions are available.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn joined(even: Words, odd: Words) -> Words {
        _mm256_blend_epi32::<0b1010_1010>(even, shuffle::<SWAP>(odd))
    }
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::{
        __m512i as Words, _mm512_add_epi64 as add_64, _mm512_and_si512 as and, _mm512_mask_shuffle_epi32,
        _mm512_max_epi32 as maximum, _mm512_min_epi32 as minimum, _mm512_mul_epi32 as multiply_even,
        _mm512_set1_epi32 as splat_32, _mm512_set1_epi64 as splat_64, _mm512_shuffle_epi32 as shuffle,
        _mm512_sllv_epi32 as left_32, _mm512_sllv_epi64 as left_64, _mm512_srlv_epi64 as right_64,
        _mm512_sub_epi32 as subtract_32, _mm512_sub_epi64 as subtract_64,
    };

    in_vectors!("avx512f");

    /// The even lanes of both, in turn.
    ///
    /// # Safety
    ///
    /// Its instructions are available.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn joined(even: Words, odd: Words) -> Words {
        _mm512_mask_shuffle_epi32::<SWAP>(even, 0b1010_1010_1010_1010, odd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Instructions;
    use crate::elementwise::{Patch, Strip, Varies};

    #[test]
    fn vectors_equal_one_value_at_a_time() {
        const COLUMNS: usize = 77;
        const PITCH: usize = 80;
        let edges =
            [0, 1, -1, 2, -3, 1 << 30, -(1 << 30), 1_518_500_250, -77_777, 12_345, i32::MAX, i32::MIN];
        let rows = edges.len();
        let mut values: Vec<_> = (0..rows * PITCH).map(|index| edges[index / PITCH]).collect();
        let mut shifts: Vec<_> = (-5..PITCH as i32).collect();
        let patch = Patch { first: 0, pitch: COLUMNS, rows, columns: COLUMNS };
        let strip = |words: &mut [i32], by_row| {
            Strip::packed(words.as_mut_ptr().cast(), 4, COLUMNS, Varies { by_row, by_column: true })
        };
        for instructions in Instructions::testable() {
            for (double_round, least, greatest) in
                [(false, i32::MIN, i32::MAX), (true, i32::MIN, i32::MAX), (false, -7, 248)]
            {
                for first in 0..rows {
                    let mut multipliers: Vec<_> = edges.into_iter().cycle().skip(first).take(PITCH).collect();
                    let mut results = vec![0; rows * PITCH];
                    let inputs = [
                        &strip(&mut values, true),
                        &strip(&mut multipliers, false),
                        &strip(&mut shifts, false),
                    ];
                    let operands =
                        Operands { instructions, patch: &patch, inputs, output: &strip(&mut results, true) };
                    // SAFETY: each vector holds its strip.
                    unsafe { Scaling { double_round, least, greatest }.apply(&operands) };
                    for index in (0..rows * PITCH).filter(|index| index % PITCH < COLUMNS) {
                        let given @ [value, multiplier, shift] =
                            [values[index], multipliers[index % PITCH], shifts[index % PITCH]];
                        let wanted =
                            scaled(value.into(), multiplier.into(), shift as u32, double_round) as i32;
                        assert_eq!(
                            results[index],
                            wanted.clamp(least, greatest),
                            "{instructions:?}: {given:?}"
                        );
                    }
                }
            }
        }
    }
}
