//! Functions of one operand.

use crate::error::ensure;
use crate::passes::exact;
use crate::tensor::core::elementwise::aligned;
use crate::tensor::core::size_tensors::Fraction;
use crate::tensor::{Tensor, emit, example};
use crate::{ElementType, Result, sizes};

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident $operation:ident.$input:ident $fold:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self) -> Result<Self> {
            self.unary(stringify!($name), $fold, &|input| emit!([input], $operation.$input(input.emitted())))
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
        /// Takes the natural logarithm.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[0.25, 1.5, 4.0]);"
            "assert_eq!(values(&x.log()?), [-1.386, 0.405, 1.386]);"
        }]
        log LogOperation.input_1 Some(f64::ln);
        /// Takes `1 / x`.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[0.25, 1.5, 4.0]);"
            "assert_eq!(values(&x.reciprocal()?), [4.0, 0.667, 0.25]);"
        }]
        reciprocal ReciprocalOperation.input_1 Some(f64::recip);
        /// Takes `1 / sqrt(x)`.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[0.25, 1.5, 4.0]);"
            "assert_eq!(values(&x.rsqrt()?), [2.0, 0.816, 0.5]);"
        }]
        rsqrt RsqrtOperation.input_1 Some(|value| value.sqrt().recip());
        /// Takes the sine.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.sin()?), [-0.841, 0.479, 0.909]);"
        }]
        sin SinOperation.input_1 Some(f64::sin);
        /// Takes the cosine.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.cos()?), [0.54, 0.878, -0.416]);"
        }]
        cos CosOperation.input_1 Some(f64::cos);
        /// Takes the error function.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.erf()?), [-0.843, 0.52, 0.995]);"
        }]
        erf ErfOperation.input Some(libm::erf);
        /// Takes the logistic function.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.sigmoid()?), [0.269, 0.622, 0.881]);"
        }]
        sigmoid SigmoidOperation.input Some(|value| 1.0 / (1.0 + (-value).exp()));
        /// Takes the hyperbolic tangent.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.tanh()?), [-0.762, 0.462, 0.964]);"
        }]
        tanh TanhOperation.input Some(f64::tanh);
    }

    /// Takes the square root.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[0.25, 1.5, 4.0]);"
        "assert_eq!(values(&x.sqrt()?), [0.5, 1.225, 2.0]);"
    }]
    #[track_caller]
    pub fn sqrt(&self) -> Result<Self> {
        self.unary("sqrt", Some(f64::sqrt), &|input| {
            input.in_f32(&|square| {
                let inverse = emit!([square], RsqrtOperation.input_1(square.emitted()))?;
                let root = emit!([inverse], ReciprocalOperation.input_1(inverse.emitted()))?;
                exact::mark_root(root.emitted());
                Ok(root)
            })
        })
    }

    /// Rounds up.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.5, 0.5, 2.0]);"
        "assert_eq!(values(&x.ceil()?), [-1.0, 1.0, 2.0]);"
    }]
    #[track_caller]
    pub fn ceil(&self) -> Result<Self> {
        self.call("ceil", &[], || {
            self.require_float()?;
            let round = |[value]: [Fraction; 1]| Some(value.numerator.div_ceil(value.denominator).into());
            match Self::mapped_sizes([self], self.element_type(), &round)? {
                Some(sizes) => Ok(sizes),
                None => self.unary("", Some(f64::ceil), &|input| {
                    emit!([input], CeilOperation.input_1(input.emitted()))
                }),
            }
        })
    }

    /// Rounds down.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.5, 0.5, 2.0]);"
        "assert_eq!(values(&x.floor()?), [-2.0, 0.0, 2.0]);"
    }]
    #[track_caller]
    pub fn floor(&self) -> Result<Self> {
        self.call("floor", &[], || {
            self.require_float()?;
            let round = |[value]: [Fraction; 1]| Some((value.numerator / value.denominator).into());
            match Self::mapped_sizes([self], self.element_type(), &round)? {
                Some(sizes) => Ok(sizes),
                None => self.unary("", Some(f64::floor), &|input| {
                    emit!([input], FloorOperation.input_1(input.emitted()))
                }),
            }
        })
    }

    /// Rounds to the nearest whole number, and a half to the even one.
    ///
    #[doc = example! {
        "let x = f32s(&[4], &[-2.5, 0.0, 0.5, 1.5]);"
        "assert_eq!(values(&x.round()?), [-2.0, 0.0, 0.0, 2.0]);"
        "assert_eq!(values(&x.sign()?), [-1.0, 0.0, 1.0, 1.0]);"
    }]
    #[track_caller]
    pub fn round(&self) -> Result<Self> {
        // From here on, every `f32` is whole.
        const WHOLE: f64 = (1 << 23) as f64;
        self.unary("round", Some(f64::round_ties_even), &|input| {
            input.in_f32(&|x| {
                let is_small = x.abs()?.less(WHOLE)?;
                let rounded =
                    is_small.select(x, 0)?.converted(ElementType::I32)?.converted(ElementType::F32)?;
                is_small.select(&rounded, x)
            })
        })
    }

    /// Gives -1, 0 or 1, and keeps a NaN.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.sign()?), [-1.0, 1.0, 1.0]);"
    }]
    #[track_caller]
    pub fn sign(&self) -> Result<Self> {
        self.call("sign", &[], || {
            if !self.element_type().is_float() {
                return self.clamp(-1, 1);
            }
            let negative = self.less(0)?.select(&self.filled(&[], -1.0)?, self)?;
            self.greater(0)?.select(&self.filled(&[], 1.0)?, negative)
        })
    }

    /// Rounded towards zero.
    pub(crate) fn truncated(&self) -> Result<Self> {
        self.less(0.0)?.select(&self.ceil()?, self.floor()?)
    }

    /// Takes the absolute value.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.abs()?), [1.0, 0.5, 2.0]);"
    }]
    #[track_caller]
    pub fn abs(&self) -> Result<Self> {
        self.call("abs", &[], || match self.element_type() {
            element if element.is_float() => {
                self.unary("", Some(f64::abs), &|input| emit!([input], AbsOperation.input_1(input.emitted())))
            }
            element if element.is_unsigned() => Ok(self.clone()),
            _ => self.maximum(self.neg()?),
        })
    }

    /// Changes the sign; the least integer wraps.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.neg()?), [1.0, -0.5, -2.0]);"
    }]
    #[track_caller]
    pub fn neg(&self) -> Result<Self> {
        self.call("neg", &[], || {
            let zero = self.filled(&sizes![1], 0.0)?;
            if !self.element_type().is_float() {
                return zero.reshaped(&[])?.sub(self);
            }
            self.unary("", Some(|value| -value), &|input| {
                emit!(
                    [input],
                    NegateOperation
                        .input_1(input.emitted())
                        .input1_zp(zero.emitted())
                        .output_zp(zero.emitted())
                )
            })
        })
    }

    /// ONNX's `Clip`. An infinite bound is no bound, and `max` wins over a greater `min`.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.clamp(0, 1)?), [0.0, 0.5, 1.0]);"
    }]
    #[track_caller]
    pub fn clamp(&self, min: impl Into<f64>, max: impl Into<f64>) -> Result<Self> {
        let min = min.into();
        let max = max.into();
        let element = self.element_type();
        self.call("clamp", &[], || {
            self.require_number()?;
            ensure!(!min.is_nan() && !max.is_nan(), "a bound is NaN");
            let (least, greatest) = element.range();
            let [min, max] = [min.min(max), max].map(|bound| {
                if element.is_float() { bound } else { bound.clamp(least as f64, greatest as f64) }
            });
            if self.as_constant().is_some()
                || self.holds_sizes()
                || self.is_empty()
                || !(element.is_float() || matches!(element, ElementType::I8 | ElementType::I16))
            {
                return self.maximum(min)?.minimum(max);
            }
            aligned([self], &|[input]| {
                emit!([input], ClampOperation.input(input.emitted()).with_min_val(min).with_max_val(max))
            })
        })
    }
}
