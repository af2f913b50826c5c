//! Remainders and shifts.

use crate::error::ensure;
use crate::tensor::core::elementwise::Fold;
use crate::tensor::{Operand, Tensor, emit, example};
use crate::{ElementType, Result};

impl<'c> Tensor<'c> {
    /// Takes the remainder that has the dividend's sign, as C's `fmod` does.
    ///
    /// That of floats is exact.
    ///
    #[doc = example! {
        "let x = i32s(&[2], &[-7, 7]);"
        "assert_eq!(values(&x.fmod(3)?), [-1.0, 1.0]);"
        "assert_eq!(values(&x.modulo(3)?), [2.0, 1.0]);"
        "assert_eq!(values(&f32s(&[2], &[-7.5, 1e6]).modulo(0.75)?), [0.0, 0.25]);"
        "assert_eq!(values(&x.shift_left(2)?.shift_right(3)?), [-4.0, 3.0]);"
    }]
    #[track_caller]
    pub fn fmod(&self, divisor: impl Operand<'c>) -> Result<Self> {
        let fold = Fold {
            integers: i64::checked_rem,
            floats: |left, right| left % right,
            sizes: |left, right| (left.least() >= 0 && right.least() >= 0).then(|| left % right),
        };
        self.numeric("fmod", divisor, self.element_type(), fold, &|left, right| {
            if left.element_type().is_float() {
                return left.float_remainder(right);
            }
            // The least integer over -1 would overflow.
            let right = right.equal(-1)?.select(&right.filled(&[], 1.0)?, right)?;
            left.sub(left.div(&right)?.mul(&right)?)
        })
    }

    /// Takes the remainder that has the divisor's sign, as Python's `%` does.
    ///
    #[doc = example! {
        "let x = i32s(&[2], &[7, -7]);"
        "assert_eq!(values(&x.modulo(3)?), [1.0, 2.0]);"
    }]
    #[track_caller]
    pub fn modulo(&self, divisor: impl Operand<'c>) -> Result<Self> {
        let fold = Fold {
            integers: |left, right| {
                left.checked_rem(right)
                    .map(|rest| if rest != 0 && (rest ^ right) < 0 { rest + right } else { rest })
            },
            floats: |left, right| match left % right {
                0.0 => 0f64.copysign(right),
                rest if (rest < 0.0) != (right < 0.0) => rest + right,
                rest => rest,
            },
            sizes: |left, right| (right.least() >= 0).then(|| left % right),
        };
        self.numeric("modulo", divisor, self.element_type(), fold, &|left, right| {
            let rest = left.fmod(right)?;
            let is_opposite = rest.sign()?.mul(right.sign()?)?.less(0)?;
            rest.add(is_opposite.select(right, 0)?)
        })
    }

    fn float_remainder(&self, divisor: &Self) -> Result<Self> {
        /// Each round takes off this many bits of the quotient, few enough for exact products.
        const BITS: usize = 20;
        let range = if self.element_type() == ElementType::F16 { 16.0 } else { 128.0 };
        let highest = (range - divisor.float_facts().least.log2()).clamp(0.0, 277.0) as i32;
        let signed = self.at_least_f32()?;
        let (dividend, modulus) = (signed.abs()?, divisor.at_least_f32()?.abs()?);
        let mut steps = vec![modulus.clone()];
        for _ in (0..=highest).step_by(BITS).skip(1) {
            steps.push(steps[steps.len() - 1].mul(1 << BITS)?);
        }
        let mut rest = dividend.clone();
        for step in steps.iter().rev() {
            rest = rest.abs()?.less(step)?.select(&rest, rest.less_nearest_multiple(step)?)?;
        }
        rest = rest.less(0)?.select(&rest.add(&modulus)?, &rest)?;
        dividend.less(&modulus)?.select(&signed, rest.mul(signed.sign()?)?)
    }

    fn less_nearest_multiple(&self, step: &Self) -> Result<Self> {
        // Away from both ends of the range, nothing below overflows or loses a bit.
        let scale = step.greater(1)?.select(&self.filled(&[], 0.5f64.powi(32))?, 2f64.powi(32))?;
        let (mut rest, step) = (self.mul(&scale)?, step.mul(&scale)?);
        let step_halves = step.halves()?;
        for factor in rest.mul(step.reciprocal()?)?.add(0.5)?.floor()?.halves()? {
            for other in &step_halves {
                rest = rest.sub(factor.mul(other)?)?;
            }
        }
        rest.mul(scale.reciprocal()?)
    }

    /// Two `f32`s of 12 bits whose sum is the value.
    fn halves(&self) -> Result<[Self; 2]> {
        let spread = self.mul(4097)?;
        let high = spread.sub(spread.sub(self)?)?;
        Ok([high.clone(), self.sub(high)?])
    }

    /// Moves the bits of integers up. An amount outside their width gives 0.
    ///
    #[doc = example! {
        "let x = i32s(&[2], &[7, 1]);"
        "assert_eq!(values(&x.shift_left(2)?), [28.0, 4.0]);"
    }]
    #[track_caller]
    pub fn shift_left(&self, amount: impl Operand<'c>) -> Result<Self> {
        let fold = Fold {
            integers: |left, right| {
                Some(u32::try_from(right).ok().and_then(|by| left.checked_shl(by)).unwrap_or(0))
            },
            floats: |_, _| f64::NAN,
            sizes: |_, _| None,
        };
        self.shifted("shift_left", amount, fold, &|value, by, is_within| {
            is_within.select(
                &emit!(
                    [value, by],
                    LogicalLeftShiftOperation.input_1(value.emitted()).input_2(by.emitted())
                )?,
                0,
            )
        })
    }

    /// Moves the bits of integers down, and keeps the sign. An amount outside their width leaves
    /// only that.
    ///
    #[doc = example! {
        "let x = i32s(&[2], &[7, -7]);"
        "assert_eq!(values(&x.shift_right(1)?), [3.0, -4.0]);"
    }]
    #[track_caller]
    pub fn shift_right(&self, amount: impl Operand<'c>) -> Result<Self> {
        let fold = Fold {
            integers: |left, right| Some(left >> if (0..64).contains(&right) { right } else { 63 }),
            floats: |_, _| f64::NAN,
            sizes: |_, _| None,
        };
        self.shifted("shift_right", amount, fold, &|value, by, _| {
            emit!(
                [value, by],
                ArithmeticRightShiftOperation
                    .input_1(value.emitted())
                    .input_2(by.emitted())
                    .with_round(false)
            )
        })
    }

    /// `shift` gets amounts that TOSA defines, and which of them are the ones given.
    #[track_caller]
    fn shifted(
        &self,
        name: &str,
        amount: impl Operand<'c>,
        fold: Fold,
        shift: &dyn Fn(&Self, &Self, &Self) -> Result<Self>,
    ) -> Result<Self> {
        self.call(name, &[], || {
            let element = self.element_type();
            ensure!(element.is_integer(), "the input must hold integers, not {element}");
            let most = if element == ElementType::I64 { 63 } else { 31 };
            self.numeric("", amount, element, fold, &|value, by| {
                let is_within = by.greater_or_equal(0)?.and(by.less_or_equal(most)?)?;
                shift(value, &is_within.select(by, most)?, &is_within)
            })
        })
    }
}
