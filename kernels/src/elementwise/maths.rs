//! `f32` functions without branches or calls, so that loops over them vectorize.
//!
//! Each polynomial is a minimax fit for its range, with the highest power first.

use std::f32::consts::LOG2_E;
use std::f64::consts::LN_2;

use super::ways::{Ways, each_way, splat};
use crate::instructions::Fused;

#[inline(always)]
fn polynomial<const N: usize>(x: Ways, coefficients: [f32; N], fused: Fused) -> Ways {
    let mut sum = splat(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = each_way!(|sum, x| fused.multiply_add(sum, x, coefficient));
    }
    sum
}

/// Keeps a NaN.
#[inline(always)]
fn at_most(x: f32, bound: f32) -> f32 {
    if x > bound { bound } else { x }
}

/// Keeps a NaN.
#[inline(always)]
fn at_least(x: f32, bound: f32) -> f32 {
    if x < bound { bound } else { x }
}

/// Adding this leaves the nearest integer in the low bits, with the bias of an exponent.
const ROUNDER: f32 = 12_582_912.0 + 127.0;

/// 2 to the power of the integer that `ROUNDER` left in `rounded`.
#[inline(always)]
fn two_to_the(rounded: f32) -> f32 {
    f32::from_bits(rounded.to_bits() << 23)
}

/// `exp(x)` as a factor near 1 and a power of two. The power has `rounder` added to it.
#[inline(always)]
fn split_exp(x: Ways, rounder: f32, fused: Fused) -> (Ways, Ways) {
    // ln 2 in two parts, the first of which multiplies exactly.
    const HIGH: f32 = 355.0 / 512.0;
    const LOW: f32 = (LN_2 - 355.0 / 512.0) as f32;
    const SERIES: [f32; 7] = [0.0013814558, 0.008368736, 0.04166839, 0.16666521, 0.49999994, 1.0, 1.0];
    let rounded = each_way!(|x| fused.multiply_add(x, LOG2_E, rounder));
    let power = each_way!(|rounded| rounded - rounder);
    let rest = each_way!(|power, x| fused.multiply_add(power, -HIGH, x));
    let rest = each_way!(|power, rest| fused.multiply_add(power, -LOW, rest));
    (polynomial(rest, SERIES, fused), rounded)
}

/// `1 - exp(-x)` for `x` within 0..=87, which keeps its precision near 0.
#[inline(always)]
fn saturation(x: Ways, fused: Fused) -> Ways {
    /// `(1 - exp(-x) - x) / x^2`
    const SERIES: [f32; 5] = [-0.0013882524, 0.008366541, -0.0416672, 0.16666543, -0.49999997];
    let rounded = each_way!(|x| fused.multiply_add(x, -LOG2_E, ROUNDER));
    let rest = each_way!(|rounded, x| fused.multiply_add(rounded - ROUNDER, LN_2 as f32, x));
    let series = polynomial(rest, SERIES, fused);
    let near = each_way!(|series, rest| fused.multiply_add(series, rest * rest, rest));
    each_way!(|near, rounded| fused.multiply_add(near, two_to_the(rounded), 1.0 - two_to_the(rounded)))
}

#[inline(always)]
pub fn exp(x: Ways, fused: Fused) -> Ways {
    // Masks send many inputs far below this, and an underflow is slow on some CPUs.
    const LEAST: f32 = -104.0;
    let within = each_way!(|x| if x < LEAST { 0.0 } else { at_most(x, 89.0) });
    // With twice the bias, each half of the power is an exponent.
    let (factor, rounded) = split_exp(within, ROUNDER + 127.0, fused);
    each_way!(|x, factor, rounded| {
        // In two steps, to reach subnormal results and infinity.
        let half = (rounded.to_bits() >> 1) << 23;
        let other_half = (rounded.to_bits() << 23).wrapping_sub(half);
        let result = factor * f32::from_bits(half) * f32::from_bits(other_half);
        if x < LEAST { 0.0 } else { result }
    })
}

#[inline(always)]
pub fn sigmoid(x: Ways, fused: Fused) -> Ways {
    // Both sides of the quotient are scaled up, so that only the division can underflow.
    const SCALING: f32 = ROUNDER + 32.0;
    let one = two_to_the(SCALING);
    let (factor, rounded) = split_exp(each_way!(|x| at_least(-x.abs(), -104.0)), SCALING, fused);
    let small = each_way!(|factor, rounded| factor * two_to_the(rounded));
    each_way!(|x, small| (if x < 0.0 { small } else { one }) / (one + small))
}

#[inline(always)]
pub fn swish(x: Ways, fused: Fused) -> Ways {
    let share = sigmoid(x, fused);
    each_way!(|x, share| x * share)
}

#[inline(always)]
pub fn tanh(x: Ways, fused: Fused) -> Ways {
    let rise = saturation(each_way!(|x| 2.0 * at_most(x.abs(), 10.0)), fused);
    each_way!(|x, rise| (rise / (2.0 - rise)).copysign(x))
}

/// One formula would be faster and half as precise, which shows in models that quantize after a GELU.
#[inline(always)]
pub fn erf(x: Ways, fused: Fused) -> Ways {
    /// `erf(x) / x - 1`, in `x^2`.
    const NEAR: [f32; 7] =
        [7.889119e-5, -0.0008020841, 0.005189535, -0.026854444, 0.112836, -0.37612626, 0.12837917];
    /// The logarithm of `1 - erf(1 + x)`.
    const FAR: [f32; 7] =
        [0.00013316213, -0.0016028462, 0.009567054, -0.041304123, -0.8431671, -2.6389627, -1.8496056];
    let size = each_way!(|x| at_most(x.abs(), 4.0));
    let logarithm = polynomial(each_way!(|size| size - 1.0), FAR, fused);
    let (factor, rounded) = split_exp(logarithm, ROUNDER, fused);
    let far = each_way!(|factor, rounded| 1.0 - factor * two_to_the(rounded));
    let series = polynomial(each_way!(|size| size * size), NEAR, fused);
    let near = each_way!(|series, size| fused.multiply_add(series, size, size));
    each_way!(|x, size, near, far| (if size <= 1.0 { near } else { far }).copysign(x))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The largest error in units of the last place, over a million floats of every size.
    fn worst(function: fn(Ways, Fused) -> Ways, exact: fn(f64) -> f64) -> f64 {
        let inputs =
            (0..=u32::MAX).step_by(4099).map(f32::from_bits).chain([f32::INFINITY, f32::NEG_INFINITY]);
        let error = |x: f32, fused| {
            let found = function(splat(x), Fused(fused))[0];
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
    fn exp_sigmoid_and_tanh_are_within_three_units_of_the_last_place() {
        let errors =
            [worst(exp, f64::exp), worst(sigmoid, |x| 1.0 / (1.0 + (-x).exp())), worst(tanh, f64::tanh)];
        assert!(errors.iter().all(|&error| error < 3.0), "{errors:?}");
    }

    #[test]
    fn erf_is_within_one_and_a_half_units() {
        let error = worst(erf, libm::erf);
        assert!(error < 1.5, "{error}");
    }
}
