//! Conversions between `f32` and the bits of an f16, without branches, so that loops over them vectorize.

/// The distance between the two exponent biases, in the place of an `f32`'s exponent.
const REBIAS: u32 = (127 - 15) << 23;
const SMALLEST_NORMAL: f32 = 1.0 / 16384.0;

#[inline(always)]
pub fn widen(half: u16) -> f32 {
    let (sign, size) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7fff));
    let normal = (size << 13) + if size >= 0x7c00 { 2 * REBIAS } else { REBIAS };
    let subnormal = (size as i32 as f32 * (SMALLEST_NORMAL / 1024.0)).to_bits();
    f32::from_bits(sign | if size < 0x400 { subnormal } else { normal })
}

/// To the nearest, and a tie to even.
#[inline(always)]
pub fn narrow(value: f32) -> u16 {
    let size = value.abs();
    let bits = value.abs().to_bits();
    let normal = (bits + 0xfff + (bits >> 13 & 1)).wrapping_sub(REBIAS) >> 13;
    // The last place of 0.5 is worth a subnormal f16's, so the addition does the rounding.
    let subnormal = (size + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let number = if size < SMALLEST_NORMAL { subnormal } else { normal.min(0x7c00) };
    let unsigned = if size.is_nan() { 0x7e00 | bits >> 13 & 0x3ff } else { number };
    (value.to_bits() >> 16 & 0x8000 | unsigned) as u16
}

/// What narrowing and widening again would give, in a third of the steps.
#[inline(always)]
pub fn round(value: f32) -> f32 {
    const EXPONENT: u32 = 0xff << 23;
    /// Takes the first value beyond f16 to infinity.
    const STRETCH: f32 = (1u128 << 112) as f32;
    let power = (value.to_bits() & EXPONENT).clamp(SMALLEST_NORMAL.to_bits(), 32768f32.to_bits());
    // Its last place is worth the f16's, so the addition does the rounding.
    let rounder = f32::from_bits(power + ((f32::MANTISSA_DIGITS - 11) << 23));
    ((value.abs() + rounder - rounder) * STRETCH * STRETCH.recip()).copysign(value)
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    #[test]
    fn conversions_are_those_of_the_half_crate() {
        for half in 0..=u16::MAX {
            let found = widen(half);
            let expected = f16::from_bits(half).to_f32();
            assert!(found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan(), "{half:x}");
        }
        // Every tie, and its neighbours.
        for bits in (0..=u32::MAX).step_by(0x1000).flat_map(|tie| [tie.wrapping_sub(1), tie, tie + 1]) {
            let value = f32::from_bits(bits);
            assert_eq!(narrow(value), f16::from_f32(value).to_bits(), "{value:e}");
            let (found, expected) = (round(value), f16::from_f32(value).to_f32());
            assert!(
                found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan(),
                "{value:e}"
            );
        }
    }
}
