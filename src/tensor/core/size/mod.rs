//! Sizes as values: numbers, or expressions over the sizes of inputs.

mod bounds;
mod polynomial;

use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use smallvec::SmallVec;

use self::polynomial::{Atom, Interned, Polynomial};
pub(crate) use self::polynomial::{Operator, Step, Symbol};
use crate::types::DYNAMIC;
use crate::types::sizes::Sizes;

/// A whole number that may be unknown until the module runs.
///
/// Sizes have `+ - * / %`, [`min`](Self::min) and [`max`](Self::max), and simplify, so `==` says
/// whether two are known to be equal. `/` rounds down, and `%` is what it leaves. A symbolic
/// divisor must turn out positive.
///
/// ```
/// use melior_tosa::Size;
///
/// let (batch, length) = (Size::named("batch"), Size::named("length"));
/// assert_eq!(batch * length * 64 / (length * 8), batch * 8);
/// assert_eq!((length + 1).max(1).to_string(), "length + 1");
/// assert_eq!(((length * 6 + 5) % 3).known(), Some(2));
/// ```
///
/// An overflow, a division by zero or an expression of thousands of terms gives an undefined size,
/// which every call refuses. Each distinct expression is stored once, until the process ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Size(Form);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Form {
    Known(i64),
    Symbolic(Interned),
    Undefined,
}

/// An array of [`Size`]s, from numbers, names and sizes.
///
/// ```
/// use melior_tosa::{Size, sizes};
///
/// let batch = Size::named("batch");
/// assert_eq!(sizes!["batch", 3, batch * 2], [batch, Size::from(3), batch + batch]);
/// ```
#[macro_export]
macro_rules! sizes {
    ($($size:expr),* $(,)?) => { [$($crate::Size::from($size)),*] };
}

pub(crate) type Shape = SmallVec<[Size; 4]>;

impl Size {
    /// The size that inputs call `name`, which is from 0 to [`MAX_SYMBOLIC_SIZE`](crate::limits::MAX_SYMBOLIC_SIZE).
    pub fn named(name: &str) -> Self {
        Symbol::named(name).size()
    }

    /// Returns the number, if it does not depend on the inputs.
    #[inline]
    pub fn known(self) -> Option<i64> {
        if let Form::Known(number) = self.0 { Some(number) } else { None }
    }

    /// Returns a range that holds every value that the size can have. It may be wider than need be.
    pub fn bounds(self) -> std::ops::RangeInclusive<i64> {
        let narrow = |bound: i128| bound.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let range = bounds::of(self);
        narrow(range.least)..=narrow(range.greatest)
    }

    /// Returns the smaller of two sizes.
    pub fn min(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        match self.lesser_first(other) {
            Some([lesser, _]) => lesser,
            None => Self::unordered(Operator::Min, self, other),
        }
    }

    /// Returns the larger of two sizes.
    pub fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        match self.lesser_first(other) {
            Some([_, greater]) => greater,
            None => Self::unordered(Operator::Max, self, other),
        }
    }

    /// Divides, and rounds up.
    pub fn div_ceil(self, divisor: impl Into<Self>) -> Self {
        let divisor = divisor.into();
        (self + divisor - divisor.known().map_or(1, i64::signum)) / divisor
    }

    pub(crate) fn least(self) -> i64 {
        *self.bounds().start()
    }

    pub(crate) fn greatest(self) -> i64 {
        *self.bounds().end()
    }

    pub(crate) fn is_symbolic(self) -> bool {
        self.known().is_none()
    }

    /// Returns whether it is free of overflows and divisions by zero. All undefined sizes are `==`.
    pub fn is_defined(self) -> bool {
        self.0 != Form::Undefined
    }

    /// Whether the two differ whatever the inputs are.
    pub(crate) fn differs_from(self, other: Self) -> bool {
        match (self.0, other.0) {
            (Form::Known(left), Form::Known(right)) => left != right,
            _ => !(self - other).bounds().contains(&0),
        }
    }

    /// How many symbols and terms it has when written out.
    pub(crate) fn weight(self) -> usize {
        if let Form::Symbolic(expression) = self.0 { expression.weight } else { 0 }
    }

    /// The size as one operation on simpler ones.
    pub(crate) fn step(self) -> Step {
        match self.0 {
            Form::Known(number) => Step::Number(number),
            Form::Symbolic(expression) => expression.polynomial.step(),
            Form::Undefined => Step::Binary(Operator::Div, 0.into(), 0.into()),
        }
    }

    /// Whether `holds` is true of every number and symbol in it.
    pub(crate) fn all_leaves(self, holds: &dyn Fn(Step) -> bool) -> bool {
        match self.step() {
            Step::Binary(_, left, right) => left.all_leaves(holds) && right.all_leaves(holds),
            leaf => holds(leaf),
        }
    }

    pub(crate) fn substituted(self, value: &dyn Fn(Symbol) -> Option<Self>) -> Self {
        match self.step() {
            Step::Number(_) => self,
            Step::Symbol(symbol) => value(symbol).unwrap_or(self),
            Step::Binary(operator, left, right) => {
                operator.apply(left.substituted(value), right.substituted(value))
            }
        }
    }

    /// What two sizes that are equal, or of which one is 1, broadcast to.
    pub(crate) fn broadcast(self, other: Self) -> Self {
        if self.covers(other) {
            self
        } else if other.covers(self) {
            other
        } else {
            Self::unordered(Operator::Broadcast, self, other)
        }
    }

    /// Whether `other` is 1 wherever it differs, given that the two broadcast.
    fn covers(self, other: Self) -> bool {
        if self == other || other == 1 || !self.bounds().contains(&1) {
            return true;
        }
        // A table's first `length` rows are one only if `length` is 1.
        let is_cut_to = |size: Self, limit: Self| size == self && limit.least() > 1;
        match (self.step(), other.step()) {
            (_, Step::Binary(Operator::Min, left, right))
                if is_cut_to(right, left) || is_cut_to(left, right) =>
            {
                true
            }
            (_, Step::Binary(Operator::Broadcast, left, right)) => self.covers(left) && self.covers(right),
            (Step::Binary(Operator::Broadcast, left, right), _) => {
                left == other || right == other || left.covers(other) || right.covers(other)
            }
            _ => false,
        }
    }

    fn lesser_first(self, other: Self) -> Option<[Self; 2]> {
        let is_at_most = |low: Self, high: Self| {
            low.is_defined()
                && high.is_defined()
                && (low.greatest() <= high.least() || (high - low).least() >= 0)
        };
        [[self, other], [other, self]].into_iter().find(|&[low, high]| is_at_most(low, high))
    }

    fn unordered(operator: Operator, left: Self, right: Self) -> Self {
        Atom::Binary(operator, left.0.max(right.0), left.0.min(right.0)).into()
    }

    #[inline]
    fn combined(
        self,
        other: Self,
        numbers: fn(i64, i64) -> Option<i64>,
        polynomials: fn(&Polynomial, &Polynomial) -> Option<Polynomial>,
    ) -> Self {
        match (self.0, other.0) {
            (Form::Known(left), Form::Known(right)) => {
                Self(numbers(left, right).map_or(Form::Undefined, Form::Known))
            }
            _ => Polynomial::of(self)
                .zip(Polynomial::of(other))
                .and_then(|(left, right)| polynomials(&left, &right))
                .into(),
        }
    }
}

/// The sizes as a type has them.
#[inline]
pub(crate) fn projected(sizes: &[Size]) -> Sizes {
    sizes.iter().map(|size| size.known().unwrap_or(DYNAMIC)).collect()
}

/// The numbers, if all are known.
pub(crate) fn all_known(sizes: &[Size]) -> Option<Sizes> {
    sizes.iter().map(|size| size.known()).collect()
}

#[inline]
pub(crate) fn numbers(values: &[i64]) -> Shape {
    values.iter().map(|&value| Size::from(value)).collect()
}

pub(crate) fn product(sizes: &[Size]) -> Size {
    sizes.iter().copied().product()
}

/// Prints a shape as `batch x 3` or, without names, as `2x?x3`.
pub(crate) struct Shown<'a>(pub &'a [Size]);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let show = |size: &Size| match size.step() {
            Step::Binary(Operator::Add | Operator::Sub | Operator::Mul, ..) => format!("({size})"),
            _ => size.to_string(),
        };
        let parts: Vec<_> = self.0.iter().map(show).collect();
        let is_plain = parts.iter().all(|part| part == "?" || part.parse::<i64>().is_ok());
        match parts[..] {
            [] => formatter.write_str("scalar"),
            _ => formatter.write_str(&parts.join(if is_plain { "x" } else { " x " })),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Form::Known(number) => number.fmt(formatter),
            Form::Symbolic(expression) => expression.polynomial.fmt(formatter),
            Form::Undefined => formatter.write_str("undefined"),
        }
    }
}

impl fmt::Debug for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl From<i64> for Size {
    #[inline]
    fn from(number: i64) -> Self {
        Self(Form::Known(number))
    }
}

impl From<i32> for Size {
    #[inline]
    fn from(number: i32) -> Self {
        Self(Form::Known(number.into()))
    }
}

impl From<usize> for Size {
    fn from(number: usize) -> Self {
        Self(number.try_into().map_or(Form::Undefined, Form::Known))
    }
}

impl From<&str> for Size {
    fn from(name: &str) -> Self {
        Self::named(name)
    }
}

impl PartialEq<i64> for Size {
    #[inline]
    fn eq(&self, number: &i64) -> bool {
        self.0 == Form::Known(*number)
    }
}

impl std::iter::Product for Size {
    fn product<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(1.into(), Mul::mul)
    }
}

impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(0.into(), Add::add)
    }
}

impl Neg for Size {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1
    }
}

fn floor_quotient(dividend: i64, divisor: i64) -> Option<i64> {
    let rounded_up = dividend.checked_rem(divisor)? != 0 && (dividend < 0) != (divisor < 0);
    Some(dividend / divisor - i64::from(rounded_up))
}

macro_rules! operators {
    ($($trait:ident $method:ident |$left:ident, $right:ident| $result:expr;)*) => {$(
        impl<T: Into<Size>> $trait<T> for Size {
            type Output = Self;

            #[inline]
            fn $method(self, other: T) -> Self {
                let ($left, $right): (Self, Self) = (self, other.into());
                $result
            }
        }

        impl $trait<Size> for i64 {
            type Output = Size;

            fn $method(self, other: Size) -> Size {
                Size::from(self).$method(other)
            }
        }
    )*};
}

operators! {
    Add add |left, right| left.combined(right, i64::checked_add, Polynomial::plus);
    Sub sub |left, right| left.combined(right, i64::checked_sub, Polynomial::minus);
    Mul mul |left, right| left.combined(right, i64::checked_mul, Polynomial::times);
    Div div |left, right| left.combined(right, floor_quotient, Polynomial::over);
    Rem rem |left, right| left - left / right * right;
}
