//! Functions of one operand.

use crate::error::ensure;
use crate::tensor::core::elementwise::aligned;
use crate::tensor::core::handle::Inexact;
use crate::tensor::{Tensor, emit, example};
use crate::{ElementType, Result};

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident $operation:ident.$input:ident $fold:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self) -> Result<Self> {
            self.unary(stringify!($name), $fold, &|input| emit!(input, $operation.$input(input.value())))
        }
    )*};
}

impl<'c> Tensor<'c> {
    functions! {
        /// Takes e to the power of each element.
        ///
        #[doc = example! {
            "let x = f32s(&[2], &[0.25, 4.0]);"
            "assert_eq!(values(&x.exp()?), [1.284, 54.598]);"
            "assert_eq!(values(&x.log()?.abs()?), [1.386, 1.386]);"
            "assert_eq!(values(&x.sqrt()?.reciprocal()?), values(&x.rsqrt()?));"
            "assert_eq!(values(&x.sin()?.add(x.cos()?)?), [1.216, -1.41]);"
            "assert_eq!(values(&x.ceil()?.add(x.neg()?.floor()?)?), [0.0, 0.0]);"
            "assert_eq!(values(&x.erf()?.clamp(0.0, 0.5)?), [0.276, 0.5]);"
        }]
        exp ExpOperation.input_1 Some(f64::exp);
        /// Takes the natural logarithm. See [`exp`](Self::exp).
        log LogOperation.input_1 Some(f64::ln);
        /// Takes `1 / x`. See [`exp`](Self::exp).
        reciprocal ReciprocalOperation.input_1 Some(f64::recip);
        /// Takes `1 / sqrt(x)`. See [`exp`](Self::exp).
        rsqrt RsqrtOperation.input_1 Some(|value| value.sqrt().recip());
        /// Takes the sine. See [`exp`](Self::exp).
        sin SinOperation.input_1 Some(f64::sin);
        /// Takes the cosine. See [`exp`](Self::exp).
        cos CosOperation.input_1 Some(f64::cos);
        /// Takes the error function. See [`exp`](Self::exp).
        erf ErfOperation.input None;
        /// Takes the logistic function. See [`relu`](Self::relu).
        sigmoid SigmoidOperation.input None;
        /// Takes the hyperbolic tangent. See [`relu`](Self::relu).
        tanh TanhOperation.input Some(f64::tanh);
    }

    /// Takes the square root. See [`exp`](Self::exp).
    #[track_caller]
    pub fn sqrt(&self) -> Result<Self> {
        let root =
            self.unary("sqrt", Some(f64::sqrt), &|input| input.in_f32(&|input| input.rsqrt()?.reciprocal()))?;
        Ok(root.approximating(Inexact::Root(self.plain())))
    }

    /// Rounds up. See [`exp`](Self::exp).
    #[track_caller]
    pub fn ceil(&self) -> Result<Self> {
        self.call("ceil", &[], || {
            self.exact_where_whole()?
                .unary("", Some(f64::ceil), &|input| emit!(input, CeilOperation.input_1(input.value())))
        })
    }

    /// Rounds down. See [`exp`](Self::exp).
    #[track_caller]
    pub fn floor(&self) -> Result<Self> {
        self.call("floor", &[], || {
            self.exact_where_whole()?
                .unary("", Some(f64::floor), &|input| emit!(input, FloorOperation.input_1(input.value())))
        })
    }

    /// Before rounding, the last bit of a quotient or a root decides between 1 and 0 for 41 / 41.
    pub(crate) fn exact_where_whole(&self) -> Result<Self> {
        let Some(inexact) = self.approximates() else { return Ok(self.clone()) };
        let whole = self.add(0.5)?.floor()?;
        let (factor, product) = match inexact {
            Inexact::Quotient(dividend, divisor) => (divisor, dividend),
            Inexact::Root(square) => (&whole, square),
        };
        whole
            .at_least_f32()?
            .mul(factor.at_least_f32()?)?
            .equal(product.at_least_f32()?)?
            .select(&whole, self)
    }

    /// Takes the absolute value. See [`exp`](Self::exp).
    #[track_caller]
    pub fn abs(&self) -> Result<Self> {
        self.call("abs", &[], || match self.element_type() {
            element if element.is_float() => {
                self.unary("", Some(f64::abs), &|input| emit!(input, AbsOperation.input_1(input.value())))
            }
            element if element.is_unsigned() => Ok(self.clone()),
            _ => self.maximum(self.neg()?),
        })
    }

    /// Changes the sign; the least integer wraps. See [`exp`](Self::exp).
    #[track_caller]
    pub fn neg(&self) -> Result<Self> {
        self.call("neg", &[], || {
            let zero = self.filled(&[1], 0.0)?;
            if !self.element_type().is_float() {
                return zero.reshaped(&[])?.sub(self);
            }
            self.unary("", Some(|value| -value), &|input| {
                emit!(
                    input,
                    NegateOperation.input_1(input.value()).input1_zp(zero.value()).output_zp(zero.value())
                )
            })
        })
    }

    /// ONNX's `Clip`. An infinite bound is no bound, and `max` wins over a greater `min`.
    /// See [`exp`](Self::exp).
    #[track_caller]
    pub fn clamp(&self, min: impl Into<f64>, max: impl Into<f64>) -> Result<Self> {
        let (min, max, element) = (min.into(), max.into(), self.element_type());
        self.call("clamp", &[], || {
            self.require_number()?;
            ensure!(!min.is_nan() && !max.is_nan(), "a bound is NaN");
            let (least, greatest) = element.range();
            let [min, max] = [min.min(max), max].map(|bound| {
                if element.is_float() { bound } else { bound.clamp(least as f64, greatest as f64) }
            });
            if self.as_constant().is_some()
                || !(element.is_float() || matches!(element, ElementType::I8 | ElementType::I16))
            {
                return self.maximum(min)?.minimum(max);
            }
            aligned([self], &|[input]| {
                emit!(input, ClampOperation.input(input.value()).with_min_val(min).with_max_val(max))
            })
        })
    }
}
