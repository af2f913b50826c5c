//! Arithmetic on two operands.

use crate::passes::exact;
use crate::tensor::core::elementwise::{Fold, aligned};
use crate::tensor::{Operand, Tensor, emit, example};
use crate::{ElementType, Result};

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
            sizes: |left, right| Some(left + right),
        };
        self.numeric("add", other, self.element_type(), fold, &|left, right| {
            emit!([left, right], AddOperation.input_1(left.emitted()).input_2(right.emitted()))
        })
    }

    /// Subtracts.
    #[track_caller]
    pub fn sub(&self, other: impl Operand<'c>) -> Result<Self> {
        let fold = Fold {
            integers: |left, right| Some(left.wrapping_sub(right)),
            floats: |left, right| left - right,
            sizes: |left, right| Some(left - right),
        };
        self.numeric("sub", other, self.element_type(), fold, &|left, right| {
            emit!([left, right], SubOperation.input_1(left.emitted()).input_2(right.emitted()))
        })
    }

    /// Multiplies.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.mul(3.0)?), [-3.0, 1.5, 6.0]);"
    }]
    #[track_caller]
    pub fn mul(&self, other: impl Operand<'c>) -> Result<Self> {
        let fold = Fold {
            integers: |left, right| Some(left.wrapping_mul(right)),
            floats: |left, right| left * right,
            sizes: |left, right| Some(left * right),
        };
        self.call("mul", &[], || {
            let other = other.to_tensor(self)?;
            let element = self.element_type();
            self.require_like("the other operand", &other)?;
            if element.is_float()
                && let Some(sizes) =
                    Self::mapped_sizes([self, &other], element, &|[left, right]| left.times(right))?
            {
                return Ok(sizes);
            }
            self.numeric("", other, element, fold, &|left, right| match right.scalar() {
                Some(1.0) => Ok(left.clone()),
                _ => left.times(right),
            })
        })
    }

    fn times(&self, other: &Self) -> Result<Self> {
        let shift = self.graph().constant(&[1], &[0i8])?;
        emit!(
            [self, other],
            MulOperation.input_1(self.emitted()).input_2(other.emitted()).shift(shift.emitted())
        )
    }

    /// Divides; integers towards zero.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.div(4.0)?), [-0.25, 0.125, 0.5]);"
    }]
    ///
    /// TOSA multiplies floats by the reciprocal, so the last bit can differ from a true division.
    /// Where the result reaches a rounding, a cast to integers or a comparison, it is corrected.
    #[track_caller]
    pub fn div(&self, other: impl Operand<'c>) -> Result<Self> {
        self.call("div", &[], || {
            let other = other.to_tensor(self)?;
            let element = self.element_type();
            self.require_like("the other operand", &other)?;
            let mut fold =
                Fold { integers: i64::checked_div, floats: |left, right| left / right, sizes: |_, _| None };
            if !element.is_float() {
                fold.sizes =
                    |left, right| (right.least() >= 0).then(|| left.max(0) / right - (-left).max(0) / right);
                return self.numeric("", other, element, fold, &|left, right| {
                    emit!([left, right], IntDivOperation.input_1(left.emitted()).input_2(right.emitted()))
                });
            }
            match Self::mapped_sizes([self, &other], element, &|[left, right]| left.over(right))? {
                Some(sizes) => Ok(sizes),
                None => self.numeric("", other, element, fold, &|left, right| {
                    left.at_least_f32()?.quotient(&right.at_least_f32()?)
                }),
            }
        })
    }

    /// The reciprocal of a subnormal divisor overflows, so both operands are scaled up where it is tiny.
    fn quotient(&self, divisor: &Self) -> Result<Self> {
        if divisor.float_facts().least >= f32::MIN_POSITIVE.into() {
            return self.times_reciprocal(divisor);
        }
        let is_tiny = divisor.abs()?.is_below(0.5f64.powi(100))?;
        let scale = is_tiny.select(&divisor.filled(&[], 2f64.powi(50))?, 1)?;
        let operands = [&self.mul(&scale)?, &divisor.mul(&scale)?];
        aligned(operands, &|[dividend, divisor]| dividend.times_reciprocal(divisor))
    }

    fn times_reciprocal(&self, divisor: &Self) -> Result<Self> {
        let is_power_of_two = |value: f64| value.to_bits() << 12 == 0;
        if divisor.scalar().is_some_and(is_power_of_two) {
            return self.mul(divisor.reciprocal()?);
        }
        let inverse = match divisor.as_constant() {
            Some(_) => divisor.reciprocal()?,
            None => emit!([divisor], ReciprocalOperation.input_1(divisor.emitted()))?,
        };
        let quotient = self.times(&inverse)?;
        let folded = inverse.as_constant().and(divisor.as_constant());
        exact::mark_quotient(
            quotient.emitted(),
            folded.map(|divisor| divisor.to_attribute(self.graph().context())).transpose()?,
        );
        Ok(quotient)
    }

    /// Takes the larger of each pair; a NaN wins.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.maximum(0.0)?), [0.0, 0.5, 2.0]);"
    }]
    #[track_caller]
    pub fn maximum(&self, other: impl Operand<'c>) -> Result<Self> {
        let fold = Fold {
            integers: |left, right| Some(left.max(right)),
            floats: |left, right| if left > right || left.is_nan() { left } else { right },
            sizes: |left, right| Some(left.max(right)),
        };
        self.numeric("maximum", other, self.element_type(), fold, &|left, right| {
            emit!([left, right], MaximumOperation.input_1(left.emitted()).input_2(right.emitted()))
        })
    }

    /// Takes the smaller of each pair; a NaN wins.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.minimum(1.0)?), [-1.0, 0.5, 1.0]);"
    }]
    #[track_caller]
    pub fn minimum(&self, other: impl Operand<'c>) -> Result<Self> {
        let fold = Fold {
            integers: |left, right| Some(left.min(right)),
            floats: |left, right| if left < right || left.is_nan() { left } else { right },
            sizes: |left, right| Some(left.min(right)),
        };
        self.numeric("minimum", other, self.element_type(), fold, &|left, right| {
            emit!([left, right], MinimumOperation.input_1(left.emitted()).input_2(right.emitted()))
        })
    }

    /// Raises to a power, which may be a tensor of another type.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.pow(3)?), [-1.0, 0.125, 8.0]);"
    }]
    ///
    /// The result has the base's type, so a power of integers is cut towards zero.
    #[track_caller]
    pub fn pow(&self, exponent: impl Operand<'c>) -> Result<Self> {
        self.call("pow", &[], || {
            self.require_number()?;
            let exponent = exponent.to_tensor(self)?;
            exponent.require_number()?;
            let small =
                |value: &f64| value.fract() == 0.0 && (0.0..=LARGEST_MULTIPLIED_EXPONENT).contains(value);
            if let Some(whole) = exponent.scalar().filter(small) {
                let base = self.with_rank(self.rank().max(exponent.rank()))?;
                return base.at_least_f32()?.multiplied_out(whole as u32)?.cast(self.element_type());
            }
            if !self.element_type().is_float() {
                return self.integer_power(&exponent);
            }
            let fold = Fold { integers: |_, _| None, floats: f64::powf, sizes: |_, _| None };
            self.in_f32(&|base| match exponent.scalar() {
                Some(0.5) => base.with_rank(base.rank().max(exponent.rank()))?.half_power(),
                _ => base.binary(&exponent.cast(base.element_type())?, base.element_type(), fold, &any_power),
            })
        })
    }

    /// Unlike their roots, the powers of -0 and of `-inf` are positive.
    fn half_power(&self) -> Result<Self> {
        if !self.float_facts().may_be_negative {
            return self.sqrt();
        }
        let is_unbounded = self.equal(f64::NEG_INFINITY)?.with_any_last_bit();
        is_unbounded.select(&self.filled(&[], f64::INFINITY)?, self.sqrt()?.abs()?)
    }

    /// Whole exponents go by squaring, since a power through floats can fall just short.
    fn integer_power(&self, exponent: &Self) -> Result<Self> {
        let base = self.widened()?;
        let element = base.element_type();
        let whole = exponent.cast(element)?;
        let one = base.filled(&[], 1.0)?;
        // Any higher power of 2 overflows.
        let bits = element.bits().ilog2();
        let (mut power, mut square) = (one.clone(), base.clone());
        for bit in 0..bits {
            power = power.mul(whole.and(1 << bit)?.equal(0)?.select(&one, &square)?)?;
            let is_needed = whole.greater_or_equal(2 << bit)?;
            square = is_needed.select(&square, &one)?.pow(2)?;
        }
        let of_unit = whole.and(1)?.equal(0)?.select(&one, &base)?;
        let is_vanishing = whole.less(0)?.or(base.equal(0)?.and(whole.greater(0)?)?)?;
        power =
            base.abs()?.equal(1)?.select(&of_unit, is_vanishing.select(&base.filled(&[], 0.0)?, power)?)?;
        if exponent.element_type().is_float() {
            let by_floats = base.cast(ElementType::F32)?.pow(exponent)?.cast(element)?;
            power = exponent.floor()?.equal(exponent)?.select(&power, by_floats)?;
        }
        power.cast(self.element_type())
    }

    fn multiplied_out(&self, exponent: u32) -> Result<Self> {
        if exponent == 0 {
            return self.filled(self.dimensions(), 1.0);
        }
        if exponent == 1 {
            return Ok(self.clone());
        }
        let half = self.multiplied_out(exponent / 2)?;
        let square = half.mul(&half)?;
        if exponent % 2 == 1 { square.mul(self) } else { Ok(square) }
    }
}

/// TOSA leaves the result open for a negative base, for 0 to a power that is not positive, and for
/// operands that are not finite. Those are worked out apart.
fn any_power<'c>(base: &Tensor<'c>, exponent: &Tensor<'c>) -> Result<Tensor<'c>> {
    let number = |value: f64| base.filled(&[], value);
    let one = number(1.0)?;
    let magnitude = base.abs()?;
    let is_plain = magnitude
        .greater(0)?
        .and(magnitude.less(f64::INFINITY)?)?
        .and(exponent.abs()?.less(f64::INFINITY)?)?;
    let operands =
        [&is_plain.select(&magnitude, &one)?, &exponent.abs()?.less(f64::INFINITY)?.select(exponent, &one)?];
    let plain = aligned(operands, &|[base, exponent]| {
        emit!([base, exponent], PowOperation.input_1(base.emitted()).input_2(exponent.emitted()))
    })?;
    // Elsewhere the power is 0, infinite or NaN, as the sign of this product says.
    let growth = magnitude.sub(1)?.mul(exponent.sign()?)?;
    let extreme = growth
        .greater(0)?
        .select(&number(f64::INFINITY)?, growth.less(0)?.select(&number(0.0)?, f64::NAN)?)?;
    let is_one = exponent.equal(0)?.or(base.equal(1)?)?.or(growth.equal(0)?)?;
    let unsigned = is_plain.select(&plain, is_one.select(&one, extreme)?)?;
    if !base.float_facts().may_be_negative {
        return Ok(unsigned);
    }
    let is_whole = exponent.floor()?.equal(exponent)?;
    let is_even = exponent.mul(0.5)?.floor()?.mul(2)?.equal(exponent)?;
    let of_fraction =
        magnitude.greater(0)?.and(magnitude.less(f64::INFINITY)?)?.select(&number(f64::NAN)?, &one)?;
    let sign = is_whole.select(&is_even.select(&one, -1)?, of_fraction)?;
    // Only its reciprocal shows the sign of -0.
    let is_negative = base.less(0)?.or(base.reciprocal()?.less(0)?)?;
    unsigned.mul(is_negative.select(&sign, &one)?)
}
