//! The types that kernels compute in, and those that memory holds.

use std::ops::{Add, Mul, Sub};

use crate::instructions::Fused;

/// A type to compute in. A bool is an `I32` of 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    F32,
    F64,
    I32,
    I64,
}

/// A type in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stored {
    I8,
    U8,
    I16,
    U16,
    F16,
    BF16,
    Plain(Number),
}

impl Number {
    pub fn width(self) -> usize {
        if matches!(self, Self::F32 | Self::I32) { 4 } else { 8 }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

impl Stored {
    pub fn number(self) -> Number {
        match self {
            Self::Plain(number) => number,
            Self::F16 | Self::BF16 => Number::F32,
            _ => Number::I32,
        }
    }

    pub fn width(self) -> usize {
        match self {
            Self::Plain(number) => number.width(),
            Self::I8 | Self::U8 => 1,
            _ => 2,
        }
    }
}

/// Runs `$work` with `$type` as the Rust type of a [`Number`].
macro_rules! with_number {
    ($number:expr, $type:ident => $work:expr) => {
        match $number {
            $crate::Number::F32 => {
                type $type = f32;
                $work
            }
            $crate::Number::F64 => {
                type $type = f64;
                $work
            }
            $crate::Number::I32 => {
                type $type = i32;
                $work
            }
            $crate::Number::I64 => {
                type $type = i64;
                $work
            }
        }
    };
}

pub(crate) use with_number;

/// Arithmetic that wraps for integers.
pub(crate) trait Scalar: Copy + PartialOrd + Default {
    const ONE: Self;
    const LEAST: Self;
    const GREATEST: Self;
    /// What a maximum that ignores NaN starts from.
    const ABSENT: Option<Self>;

    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn is_nan(self) -> bool;

    #[inline(always)]
    fn times_plus(self, other: Self, sum: Self, _: Fused) -> Self {
        self.times(other).plus(sum)
    }

    #[inline(always)]
    fn maximum(self, other: Self, ignore_nan: bool) -> Self {
        let settled = if ignore_nan { other.is_nan() } else { self.is_nan() };
        if (self >= other) | settled { self } else { other }
    }

    #[inline(always)]
    fn minimum(self, other: Self, ignore_nan: bool) -> Self {
        let settled = if ignore_nan { other.is_nan() } else { self.is_nan() };
        if (self < other) | settled { self } else { other }
    }

    /// Keeps a NaN.
    #[inline(always)]
    fn clamped(self, least: Self, greatest: Self) -> Self {
        let raised = if self < least { least } else { self };
        if raised > greatest { greatest } else { raised }
    }
}

macro_rules! scalar {
    ($type:ty, [$one:expr, $least:ident, $greatest:ident, $absent:expr],
     [$plus:path, $minus:path, $times:path, $is_nan:expr] $($more:item)?) => {
        impl Scalar for $type {
            const ONE: Self = $one;
            const LEAST: Self = Self::$least;
            const GREATEST: Self = Self::$greatest;
            const ABSENT: Option<Self> = $absent;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                $minus(self, other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                $is_nan(self)
            }

            $($more)?
        }
    };
}

scalar!(f32, [1.0, NEG_INFINITY, INFINITY, Some(f32::NAN)], [Add::add, Sub::sub, Mul::mul, f32::is_nan]
    #[inline(always)]
    fn times_plus(self, other: Self, sum: Self, fused: Fused) -> Self {
        fused.multiply_add(self, other, sum)
    }
);
scalar!(f64, [1.0, NEG_INFINITY, INFINITY, Some(f64::NAN)], [Add::add, Sub::sub, Mul::mul, f64::is_nan]);
scalar!(i32, [1, MIN, MAX, None], [i32::wrapping_add, i32::wrapping_sub, i32::wrapping_mul, |_| false]);
scalar!(i64, [1, MIN, MAX, None], [i64::wrapping_add, i64::wrapping_sub, i64::wrapping_mul, |_| false]);

/// Rounds to the neighbour whose last bit is 1, unless the value fits.
///
/// Rounding that to a 16-bit float equals rounding `value` once.
#[inline(always)]
pub fn odd_f32(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let overshot = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(overshot)) | 1)
}

/// Like [`odd_f32`], on the way to any narrower float.
#[inline(always)]
pub fn odd_f64(value: i64) -> f64 {
    let dropped = (1 << 11) - 1;
    let fits = value.unsigned_abs() < 1 << 53 || value & dropped == 0;
    (if fits { value } else { (value & !dropped) | (dropped + 1) }) as f64
}
