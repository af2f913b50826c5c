//! Functions that TOSA has no op for, built from those that it has. Each works in f32.

use std::f64::consts::{FRAC_PI_2, LN_2};

use crate::Result;
use crate::tensor::{Tensor, example};

/// Beyond it, adding 1 to a square makes no difference.
const LARGE: f64 = 1e9;

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident $fold:ident |$x:ident| $work:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self) -> Result<Self> {
            self.unary(stringify!($name), Some(f64::$fold), &|input| input.in_f32(&|$x| $work))
        }
    )*};
}

impl Tensor<'_> {
    functions! {
        /// Takes the tangent.
        ///
        #[doc = example! {
            "let x = f32s(&[2], &[-0.25, 0.75]);"
            "assert_eq!(values(&x.tan()?.atan()?), [-0.25, 0.75]);"
            "assert_eq!(values(&x.asin()?.add(x.acos()?)?), [1.571, 1.571]);"
            "assert_eq!(values(&x.sinh()?.asinh()?.atanh()?), [-0.255, 0.973]);"
            "assert_eq!(values(&x.cosh()?.acosh()?), [0.25, 0.75]);"
            "assert_eq!(values(&x.mul(1e-9)?.expm1()?.log1p()?.mul(1e9)?), [-0.25, 0.75]);"
        }]
        tan tan |x| x.sin()?.div(x.cos()?);
        /// Takes the inverse of the sine.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-0.6, 0.0, 0.25]);"
            "assert_eq!(values(&x.asin()?), [-0.644, 0.0, 0.253]);"
        }]
        asin asin |x| x.mul((1.0 - x)?.mul(x.add(1)?)?.rsqrt()?)?.atan();
        /// Takes the inverse of the cosine.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-0.6, 0.1, 0.25]);"
            "assert_eq!(values(&x.acos()?), [2.214, 1.471, 1.318]);"
        }]
        acos acos |x| (1.0 - x)?.div(x.add(1)?)?.sqrt()?.atan()?.mul(2);
        /// Takes the inverse of the tangent.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.atan()?), [-0.785, 0.464, 1.107]);"
        }]
        atan atan |x| x.odd(&Self::arctangent);
        /// Takes the hyperbolic sine.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.sinh()?), [-1.175, 0.521, 3.627]);"
        }]
        sinh sinh |x| x.odd(&|x| {
            let [rising, falling] = x.half_exponentials()?;
            let series = x.pow(2)?.polynomial(&[1.0, 1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0])?.mul(x)?;
            x.is_below(0.5)?.select(&series, rising.sub(falling)?)
        });
        /// Takes the hyperbolic cosine.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.cosh()?), [1.543, 1.128, 3.762]);"
        }]
        cosh cosh |x| x.abs()?.half_exponentials().and_then(|[rising, falling]| rising.add(falling));
        /// Takes the inverse of the hyperbolic sine.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.asinh()?), [-0.881, 0.481, 1.444]);"
        }]
        asinh asinh |x| x.odd(&|x| {
            let square = x.pow(2)?;
            let near = x.add(square.div(square.add(1)?.sqrt()?.add(1)?)?)?.log1p()?;
            x.is_below(LARGE)?.select(&near, x.log()?.add(LN_2)?)
        });
        /// Takes the inverse of the hyperbolic cosine.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[1.0, 1.5, 4.0]);"
            "assert_eq!(values(&x.acosh()?), [0.0, 0.962, 2.063]);"
        }]
        acosh acosh |x| {
            let excess = x.sub(1)?;
            let near = excess.add(excess.sqrt()?.mul(x.add(1)?.sqrt()?)?)?.log1p()?;
            x.is_below(LARGE)?.select(&near, x.log()?.add(LN_2)?)
        };
        /// Takes the inverse of the hyperbolic tangent.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-0.5, 0.0, 0.25]);"
            "assert_eq!(values(&x.atanh()?), [-0.549, 0.0, 0.255]);"
        }]
        atanh atanh |x| x.log1p()?.sub(x.neg()?.log1p()?)?.mul(0.5);
        /// Takes `log(1 + x)`, without the loss of a small `x`.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[0.25, 1.5, 4.0]);"
            "assert_eq!(values(&x.log1p()?), [0.223, 0.916, 1.609]);"
        }]
        log1p ln_1p |x| {
            // It is twice the inverse hyperbolic tangent of this ratio.
            let ratio = x.div(x.add(2)?)?;
            let terms = [1.0, 3.0, 5.0, 7.0, 9.0].map(|odd| 2.0 / odd);
            let series = ratio.pow(2)?.polynomial(&terms)?.mul(ratio)?;
            x.abs()?.is_below(0.3)?.select(&series, x.add(1)?.log()?)
        };
        /// Takes `exp(x) - 1`, without the loss of a small `x`.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.expm1()?), [-0.632, 0.649, 6.389]);"
        }]
        expm1 exp_m1 |x| {
            let factorials = [1.0, 2.0, 6.0, 24.0, 120.0, 720.0, 5040.0];
            let series = x.polynomial(&factorials.map(|factorial| 1.0 / factorial))?;
            x.abs()?.is_below(0.3)?.select(&series.mul(x)?, x.exp()?.sub(1)?)
        };
    }

    /// The lowest power comes first.
    pub(super) fn polynomial(&self, coefficients: &[f64]) -> Result<Self> {
        let (&highest, others) = coefficients.split_last().expect("a polynomial has a term");
        others
            .iter()
            .rev()
            .try_fold(self.filled(&[], highest)?, |sum, &coefficient| self.mul(sum)?.add(coefficient))
    }

    /// An odd function, from its positive half.
    fn odd(&self, of_positive: &dyn Fn(&Self) -> Result<Self>) -> Result<Self> {
        let magnitude = of_positive(&self.abs()?)?;
        self.is_below(0.0)?.select(&magnitude.neg()?, &magnitude)
    }

    /// `exp(x) / 2` and `exp(-x) / 2`, finite for as long as they can be.
    fn half_exponentials(&self) -> Result<[Self; 2]> {
        let root = self.mul(0.5)?.exp()?;
        let rising = root.mul(0.5)?.mul(&root)?;
        Ok([rising.clone(), rising.reciprocal()?.mul(0.25)?])
    }

    fn arctangent(&self) -> Result<Self> {
        let is_flat = self.is_below(1.0)?;
        let mut slope = is_flat.select(self, self.reciprocal()?)?;
        // Halving the angle twice leaves a slope below 0.2, where the series is short.
        for _ in 0..2 {
            slope = slope.div(slope.pow(2)?.add(1)?.sqrt()?.add(1)?)?;
        }
        let angle =
            slope.pow(2)?.polynomial(&[4.0, -4.0 / 3.0, 4.0 / 5.0, -4.0 / 7.0, 4.0 / 9.0])?.mul(slope)?;
        is_flat.select(&angle, angle.neg()?.add(FRAC_PI_2)?)
    }
}
