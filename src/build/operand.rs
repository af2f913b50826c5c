//! Operands that are Rust values.

use super::Value;
use crate::attributes::Number;
use crate::error::ensure;
use crate::{Constant, ElementType, Result};

/// What an operand's setter takes: a [`Value`], a [`Constant`], a number, or a list of numbers.
///
/// Numbers become a constant of the type that the field needs, or a `!tosa.shape`. Beside a tensor in an
/// elementwise op, they take its element type and its rank. One that the type cannot hold is an error.
#[derive(Clone, Debug)]
pub struct Operand<'c, 'b>(pub(super) Source<'c, 'b>);

#[derive(Clone, Debug)]
pub(super) enum Source<'c, 'b> {
    Value(Value<'c, 'b>),
    Literal(Literal),
}

#[derive(Clone, Debug)]
pub(super) enum Literal {
    Constant(Constant),
    Numbers(Vec<Number>),
    Shape(Vec<Number>),
    /// For both the multiplier and the shift of a `rescale`.
    Scales(Vec<f64>),
}

impl<'c, 'b> From<Value<'c, 'b>> for Operand<'c, 'b> {
    #[inline]
    fn from(value: Value<'c, 'b>) -> Self {
        Self(Source::Value(value))
    }
}

impl From<Constant> for Operand<'_, '_> {
    fn from(constant: Constant) -> Self {
        Self(Source::Literal(Literal::Constant(constant)))
    }
}

impl From<&Constant> for Operand<'_, '_> {
    fn from(constant: &Constant) -> Self {
        constant.clone().into()
    }
}

impl<T: Into<Number> + Copy> From<&[T]> for Operand<'_, '_> {
    fn from(numbers: &[T]) -> Self {
        Self(Source::Literal(Literal::Numbers(numbers.iter().map(|&number| number.into()).collect())))
    }
}

macro_rules! from_lists {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        impl<T: Into<Number> + Copy, $($generics)*> From<$list> for Operand<'_, '_> {
            fn from(numbers: $list) -> Self {
                numbers[..].into()
            }
        }
    )*};
}

from_lists!([const N: usize] [T; N], [const N: usize] &[T; N], [] Vec<T>, [] &Vec<T>);

macro_rules! from_numbers {
    ($($number:ty),*) => {$(
        impl From<$number> for Operand<'_, '_> {
            fn from(number: $number) -> Self {
                [number].into()
            }
        }
    )*};
}

from_numbers!(i8, u8, i16, u16, i32, u32, i64, f32, f64);

impl From<bool> for Operand<'_, '_> {
    fn from(flag: bool) -> Self {
        i32::from(flag).into()
    }
}

/// The numbers as integers of `element`.
pub(super) fn integers(numbers: &[Number], element: ElementType) -> Result<Vec<i64>> {
    let (least, greatest) = if element == ElementType::Bool { (0, 1) } else { element.range() };
    let integer = |&number: &Number| {
        let (whole, shown) = match number {
            Number::Integer(value) => (Some(value), value as f64),
            Number::Float(value) => ((value == value as i64 as f64).then_some(value as i64), value),
        };
        let fitting = whole.filter(|value| (least..=greatest).contains(value));
        ensure!(fitting.is_some(), "{shown} is no value of {element}");
        Ok(fitting.unwrap_or_default())
    };
    numbers.iter().map(integer).collect()
}

/// Floats are rounded to `element`, and integers must fit it.
pub(super) fn constant(numbers: &[Number], element: ElementType, shape: &[i64]) -> Result<Constant> {
    ensure!(!numbers.is_empty(), "there are no numbers");
    if !element.is_float() {
        return Constant::from_integers(element, shape, &integers(numbers, element)?);
    }
    let float = |&number: &Number| match number {
        Number::Integer(value) => value as f64,
        Number::Float(value) => value,
    };
    let floats: Vec<_> = numbers.iter().map(float).collect();
    if element.bits() <= 8 && floats == [0.0] {
        // Numbers cannot be rounded to these types here, but their zero points must be 0.
        return Constant::splat(shape, 0u8)?.with_element_type(element);
    }
    let constant = Constant::from_floats(element, shape, &floats)?;
    let rounded = constant.floats().unwrap_or_default();
    let overflow =
        floats.iter().zip(rounded).find(|(given, rounded)| given.is_finite() && rounded.is_infinite());
    ensure!(overflow.is_none(), "{} is no value of {element}", overflow.map_or(0.0, |(given, _)| *given));
    Ok(constant)
}
