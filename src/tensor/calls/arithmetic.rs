//! Arithmetic on two operands.

use crate::Result;
use crate::error::ensure;
use crate::tensor::core::elementwise::{Fold, aligned};
use crate::tensor::core::handle::Inexact;
use crate::tensor::{Operand, Tensor, emit, example};

/// Constant whole exponents up to this are multiplied out.
const LARGEST_MULTIPLIED_EXPONENT: f64 = 64.0;

impl<'c> Tensor<'c> {
    /// Adds, with broadcasting. Integers wrap, here and in `sub` and `mul`.
    ///
    #[doc = example! {
        "let (x, y) = (f32s(&[2, 1], &[1.0, 2.0]), f32s(&[2], &[4.0, 8.0]));"
        "assert_eq!(values(&(&x + &y)?), [5.0, 9.0, 6.0, 10.0]);"
        "assert_eq!(values(&(1.0 - &y)?.mul(2.0)?.div(4.0)?), [-1.5, -3.5]);"
        "assert_eq!(values(&y.maximum(5.0)?.minimum(7.0)?), [5.0, 7.0]);"
        "assert_eq!(values(&(-&x)?.pow(&f32s(&[], &[3.0]))?), [-1.0, -8.0]);"
        "assert_eq!(values(&(u8s(&[1], &[200]) + 100)?), [44.0]);"
        "assert_eq!(values(&(i32s(&[1], &[-7]) / 2)?), [-3.0]);"
    }]
    #[track_caller]
    pub fn add(&self, other: impl Operand<'c>) -> Result<Self> {
        let fold = Fold {
            integers: |left, right| Some(left.wrapping_add(right)),
            floats: |left, right| left + right,
        };
        self.numeric("add", other, self.element_type(), fold, &|left, right| {
            emit!(left, AddOperation.input_1(left.value()).input_2(right.value()))
        })
    }

    /// Subtracts. See [`add`](Self::add).
    #[track_caller]
    pub fn sub(&self, other: impl Operand<'c>) -> Result<Self> {
        let fold = Fold {
            integers: |left, right| Some(left.wrapping_sub(right)),
            floats: |left, right| left - right,
        };
        self.numeric("sub", other, self.element_type(), fold, &|left, right| {
            emit!(left, SubOperation.input_1(left.value()).input_2(right.value()))
        })
    }

    /// Multiplies. See [`add`](Self::add).
    #[track_caller]
    pub fn mul(&self, other: impl Operand<'c>) -> Result<Self> {
        let fold = Fold {
            integers: |left, right| Some(left.wrapping_mul(right)),
            floats: |left, right| left * right,
        };
        self.numeric("mul", other, self.element_type(), fold, &|left, right| {
            if right.scalar() == Some(1.0) {
                return Ok(left.clone());
            }
            let shift = left.graph().constant(&[1], &[0i8])?;
            emit!(left, MulOperation.input_1(left.value()).input_2(right.value()).shift(shift.value()))
        })
    }

    /// Divides; integers towards zero. See [`add`](Self::add).
    ///
    /// TOSA multiplies floats by the reciprocal, so the last bit can differ from a true division.
    #[track_caller]
    pub fn div(&self, other: impl Operand<'c>) -> Result<Self> {
        self.call("div", &[], || {
            let (other, is_float) = (other.to_tensor(self)?, self.element_type().is_float());
            let fold = Fold { integers: i64::checked_div, floats: |left, right| left / right };
            let quotient =
                self.numeric("", &other, self.element_type(), fold, &|left, right| match is_float {
                    true => left.in_f32(&|left| left.mul(right.at_least_f32()?.reciprocal()?)),
                    false => emit!(left, IntDivOperation.input_1(left.value()).input_2(right.value())),
                })?;
            Ok(if is_float {
                quotient.approximating(Inexact::Quotient(self.plain(), other.plain()))
            } else {
                quotient
            })
        })
    }

    /// Takes the larger of each pair; a NaN wins. See [`add`](Self::add).
    #[track_caller]
    pub fn maximum(&self, other: impl Operand<'c>) -> Result<Self> {
        let fold = Fold {
            integers: |left, right| Some(left.max(right)),
            floats: |left, right| if left > right || left.is_nan() { left } else { right },
        };
        self.numeric("maximum", other, self.element_type(), fold, &|left, right| {
            emit!(left, MaximumOperation.input_1(left.value()).input_2(right.value()))
        })
    }

    /// Takes the smaller of each pair; a NaN wins. See [`add`](Self::add).
    #[track_caller]
    pub fn minimum(&self, other: impl Operand<'c>) -> Result<Self> {
        let fold = Fold {
            integers: |left, right| Some(left.min(right)),
            floats: |left, right| if left < right || left.is_nan() { left } else { right },
        };
        self.numeric("minimum", other, self.element_type(), fold, &|left, right| {
            emit!(left, MinimumOperation.input_1(left.value()).input_2(right.value()))
        })
    }

    /// Raises to a power, which may be a tensor of another type. See [`add`](Self::add).
    ///
    /// An integer needs a constant whole exponent, because TOSA has `pow` only for floats.
    #[track_caller]
    pub fn pow(&self, exponent: impl Operand<'c>) -> Result<Self> {
        self.call("pow", &[], || {
            self.require_number()?;
            let exponent = exponent.to_tensor(self)?;
            let small =
                |value: &f64| value.fract() == 0.0 && (1.0..=LARGEST_MULTIPLIED_EXPONENT).contains(value);
            if let Some(whole) = exponent.scalar().filter(small) {
                return self.with_rank(self.rank().max(exponent.rank()))?.multiplied_out(whole as u32);
            }
            ensure!(
                kind = Unsupported,
                self.element_type().is_float(),
                "an integer needs a constant exponent from 1 to {LARGEST_MULTIPLIED_EXPONENT}"
            );
            let fold = Fold { integers: |_, _| None, floats: f64::powf };
            self.in_f32(&|base| {
                base.binary(&exponent.cast(base.element_type())?, base.element_type(), fold, &signed_power)
            })
        })
    }

    fn multiplied_out(&self, exponent: u32) -> Result<Self> {
        if exponent == 1 {
            return Ok(self.clone());
        }
        let half = self.multiplied_out(exponent / 2)?;
        let square = half.mul(&half)?;
        if exponent % 2 == 1 { square.mul(self) } else { Ok(square) }
    }
}

/// TOSA leaves the power of a negative base open, so its sign is worked out apart.
fn signed_power<'c>(base: &Tensor<'c>, exponent: &Tensor<'c>) -> Result<Tensor<'c>> {
    let power = |base: &Tensor<'c>| {
        aligned([base, exponent], &|[base, exponent]| {
            emit!(base, PowOperation.input_1(base.value()).input_2(exponent.value()))
        })
    };
    if base.scalar().is_some_and(|base| base > 0.0)
        || exponent.scalar().is_some_and(|exponent| exponent.fract() != 0.0)
    {
        return power(base);
    }
    let is_whole = |value: &Tensor<'c>| value.floor()?.equal(value);
    let one = base.filled(&[], 1.0)?;
    let if_odd = is_whole(exponent)?.select(&base.filled(&[], -1.0)?, f64::NAN)?;
    let sign = is_whole(&exponent.mul(0.5)?)?.select(&one, &if_odd)?;
    power(&base.abs()?)?.mul(base.less(0.0)?.select(&sign, &one)?)
}
