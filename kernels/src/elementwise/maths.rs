//! `f32` functions without branches or calls, so that loops over them vectorize.
//!
//! Each polynomial is a minimax fit for its range, with the highest power first.

use crate::instructions::Fused;

#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N], fused: Fused) -> f32 {
    let mut sum = coefficients[0];
    for &coefficient in &coefficients[1..] {
        sum = fused.multiply_add(sum, x, coefficient);
    }
    sum
}

/// Keeps a NaN.
#[inline(always)]
fn at_most(x: f32, bound: f32) -> f32 {
    if x > bound { bound } else { x }
}

/// `exp(x)` as a factor near 1 and a power of two.
#[inline(always)]
fn split_exp(x: f32, fused: Fused) -> (f32, i32) {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // ln 2 in two parts, the first of which multiplies exactly.
    const HIGH: f32 = 355.0 / 512.0;
    const LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
    let shifted = fused.multiply_add(x, std::f32::consts::LOG2_E, ROUNDER);
    let power = shifted - ROUNDER;
    let rest = fused.multiply_add(power, -LOW, fused.multiply_add(power, -HIGH, x));
    let factor =
        polynomial(rest, [0.0013814558, 0.008368736, 0.04166839, 0.16666521, 0.49999994, 1.0, 1.0], fused);
    (factor, (shifted.to_bits() as i32).wrapping_sub(ROUNDER.to_bits() as i32))
}

#[inline(always)]
fn two_to_the(power: i32) -> f32 {
    f32::from_bits((power.wrapping_add(127) << 23) as u32)
}

/// For `x` within -87..=88.
#[inline(always)]
fn moderate_exp(x: f32, fused: Fused) -> f32 {
    let (factor, power) = split_exp(x, fused);
    factor * two_to_the(power)
}

#[inline(always)]
pub fn exp(x: f32, fused: Fused) -> f32 {
    // Masks send many inputs far below this, and an underflow is slow on some CPUs.
    let vanishes = x < -104.0;
    let (factor, power) = split_exp(if vanishes { 0.0 } else { at_most(x, 89.0) }, fused);
    // In two steps, to reach subnormal results and infinity.
    let result = factor * two_to_the(power >> 1) * two_to_the(power.wrapping_sub(power >> 1));
    if vanishes { 0.0 } else { result }
}

#[inline(always)]
pub fn sigmoid(x: f32, fused: Fused) -> f32 {
    // Both sides of the quotient are scaled up, so that only the division can underflow.
    const SCALE: i32 = 32;
    let (factor, power) = split_exp(-at_most(x.abs(), 104.0), fused);
    let small = factor * two_to_the(power.wrapping_add(SCALE));
    let one = two_to_the(SCALE);
    (if x < 0.0 { small } else { one }) / (one + small)
}

#[inline(always)]
pub fn tanh(x: f32, fused: Fused) -> f32 {
    let size = x.abs();
    let square = x * x;
    let series =
        polynomial(square, [-0.005717037, 0.020650579, -0.053743497, 0.13331491, -0.33333284], fused);
    let near = fused.multiply_add(series * square, size, size);
    let far = 1.0 - 2.0 / (moderate_exp(2.0 * at_most(size, 10.0), fused) + 1.0);
    (if size <= 0.625 { near } else { far }).copysign(x)
}

#[inline(always)]
pub fn erf(x: f32, fused: Fused) -> f32 {
    const NEAR: [f32; 7] =
        [7.889119e-5, -0.0008020841, 0.005189535, -0.026854444, 0.112836, -0.37612626, 0.12837917];
    /// The logarithm of `1 - erf(1 + x)`.
    const FAR: [f32; 7] =
        [0.00013316213, -0.0016028462, 0.009567054, -0.041304123, -0.8431671, -2.6389627, -1.8496056];
    let size = at_most(x.abs(), 4.0);
    let near = fused.multiply_add(polynomial(size * size, NEAR, fused), size, size);
    let far = 1.0 - moderate_exp(polynomial(size - 1.0, FAR, fused), fused);
    (if size <= 1.0 { near } else { far }).copysign(x)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The largest error in units of the last place, over a million floats of every size.
    fn worst(function: fn(f32, Fused) -> f32, exact: fn(f64) -> f64) -> f64 {
        let inputs =
            (0..=u32::MAX).step_by(4099).map(f32::from_bits).chain([f32::INFINITY, f32::NEG_INFINITY]);
        let error = |x: f32, fused| {
            let found = function(x, Fused(fused));
            let wanted = exact(x.into());
            let rounded = (wanted as f32).abs();
            assert_eq!(
                (found.is_nan(), found.is_infinite()),
                (rounded.is_nan(), rounded.is_infinite()),
                "at {x}"
            );
            (f64::from(found) - wanted).abs() / f64::from(rounded.next_up() - rounded)
        };
        inputs.flat_map(|x| [error(x, false), error(x, true)]).fold(0.0, f64::max)
    }

    #[test]
    fn each_function_is_within_three_units_of_the_last_place() {
        let errors = [
            worst(exp, f64::exp),
            worst(sigmoid, |x| 1.0 / (1.0 + (-x).exp())),
            worst(tanh, f64::tanh),
            worst(erf, libm::erf),
        ];
        assert!(errors.iter().all(|&error| error < 3.0), "{errors:?}");
    }
}
