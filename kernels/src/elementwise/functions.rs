//! What an instruction does to each element.

use half::bf16;

use super::scaling::{Scaling, average, scaled};
use super::strip::Operands;
use super::{halves, maths, ways};
use crate::numbers::{Scalar, with_number};
use crate::{Number, Stored, odd_f32, odd_f64};

/// Integers wrap. No input traps: a caller that cares adds a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Add,
    Subtract,
    Multiply,
    /// A product and then a sum, each rounded.
    MultiplyAdd,
    /// Of integers, towards zero.
    Divide,
    Maximum {
        ignore_nan: bool,
    },
    Minimum {
        ignore_nan: bool,
    },
    /// A value, its least and its greatest. An ignored NaN gives the least.
    Clamp {
        ignore_nan: bool,
    },
    Equal,
    Greater,
    GreaterEqual,
    /// A bool, and the values for true and false.
    Select,
    Abs,
    /// Floats go to the nearest integer, ties to even, and saturate.
    Convert(Number),

    Negate,
    Ceil,
    Floor,
    Reciprocal,
    Rsqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Tanh,
    Erf,
    Sigmoid,
    /// An `F32` times its sigmoid.
    Swish,
    Pow,
    /// Rounds an `F32` to a value that an f16 can hold.
    RoundToF16,
    RoundToBF16,
    /// An `F64` or an `I64` as an `F32` that rounds to 16 bits as the input itself would.
    RoundToOdd,

    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    LeadingZeros,
    /// Keeps this many low bits, with their sign.
    Wrap(u32),
    /// A value times a multiplier, shifted right with rounding.
    Scale {
        double_round: bool,
    },
    /// `Scale` of an `I32`, and then `Clamp`.
    ClampedScale(Scaling),
    /// A sum and a count, divided as `avg_pool2d` does.
    Average,
}

impl Function {
    pub fn result(self, number: Number) -> Number {
        match self {
            Self::Equal | Self::Greater | Self::GreaterEqual => Number::I32,
            Self::Convert(result) => result,
            Self::RoundToOdd => Number::F32,
            _ => number,
        }
    }

    pub fn takes(self, number: Number) -> bool {
        use Function::*;
        match self {
            Negate | Ceil | Floor | Reciprocal | Rsqrt | Exp | Log | Sin | Cos | Tanh | Erf | Sigmoid
            | Pow => number.is_float(),
            Swish | RoundToF16 | RoundToBF16 => number == Number::F32,
            RoundToOdd => number.width() == 8,
            ClampedScale(_) => number == Number::I32,
            And
            | Or
            | Xor
            | ShiftLeft
            | ShiftRight
            | ShiftRightUnsigned
            | LeadingZeros
            | Wrap(_)
            | Scale { .. }
            | Average => !number.is_float(),
            _ => true,
        }
    }
}

/// Maps `$operands`, whose inputs all hold `$type`, by an expression of up to three of them.
macro_rules! map {
    ($operands:ident, $type:ty, |$a:pat_param| $result:expr) => {
        map!($operands, $type, |$a, _, _, _| $result)
    };
    ($operands:ident, $type:ty, |$a:pat_param, $b:pat_param| $result:expr) => {
        map!($operands, $type, |$a, $b, _, _| $result)
    };
    ($operands:ident, $type:ty, |$a:pat_param, $b:pat_param, $c:pat_param, $fused:pat_param| $result:expr) => {
        $operands.map::<$type, $type, $type, _>(
            #[inline(always)]
            |$a, $b, $c, $fused| $result,
        )
    };
}

macro_rules! float_function {
    ($function:ident, $operands:ident, $type:ty) => {
        match $function {
            Divide => map!($operands, $type, |a, b| a / b),
            Abs => map!($operands, $type, |a| a.abs()),
            Negate => map!($operands, $type, |a| -a),
            Ceil => map!($operands, $type, |a| a.ceil()),
            Floor => map!($operands, $type, |a| a.floor()),
            Reciprocal => map!($operands, $type, |a| 1.0 / a),
            Rsqrt => map!($operands, $type, |a| 1.0 / a.sqrt()),
            Log => map!($operands, $type, |a| a.ln()),
            Sin => map!($operands, $type, |a| a.sin()),
            Cos => map!($operands, $type, |a| a.cos()),
            Pow => map!($operands, $type, |a, b| a.powf(b)),
            Convert(Number::F32) => map!($operands, $type, |a| a as f32),
            Convert(Number::F64) => map!($operands, $type, |a| a as f64),
            Convert(Number::I32) => map!($operands, $type, |a| a.round_ties_even() as i32),
            Convert(Number::I64) => map!($operands, $type, |a| a.round_ties_even() as i64),
            _ => common::<$type>($function, $operands),
        }
    };
}

macro_rules! integer_function {
    ($function:ident, $operands:ident, $type:ty) => {
        match $function {
            Divide => map!($operands, $type, |a, b| a.checked_div(b).unwrap_or(0)),
            Abs => map!($operands, $type, |a| a.wrapping_abs()),
            And => map!($operands, $type, |a, b| a & b),
            Or => map!($operands, $type, |a, b| a | b),
            Xor => map!($operands, $type, |a, b| a ^ b),
            ShiftLeft => map!($operands, $type, |a, b| a.wrapping_shl(b as u32)),
            ShiftRight => map!($operands, $type, |a, b| a.wrapping_shr(b as u32)),
            ShiftRightUnsigned => map!($operands, $type, |a, b| a.cast_unsigned().wrapping_shr(b as u32)),
            LeadingZeros => map!($operands, $type, |a| a.leading_zeros() as $type),
            Wrap(bits) => {
                let unused = <$type>::BITS - bits;
                map!($operands, $type, |a| a.wrapping_shl(unused).wrapping_shr(unused))
            }
            Average => map!($operands, $type, |a, b| average(a as i64, b as i64) as $type),
            Convert(Number::F32) => map!($operands, $type, |a| a as f32),
            Convert(Number::F64) => map!($operands, $type, |a| a as f64),
            Convert(Number::I32) => map!($operands, $type, |a| a as i32),
            Convert(Number::I64) => map!($operands, $type, |a| a as i64),
            _ => common::<$type>($function, $operands),
        }
    };
}

/// # Safety
///
/// The inputs hold `number`, but for the bool of `Select`, and the output has room for the patch.
#[allow(clippy::unnecessary_cast, reason = "one text serves two types")]
pub unsafe fn apply(function: Function, number: Number, operands: &Operands) {
    use Function::*;
    // SAFETY: the caller's promise.
    unsafe {
        match (function, number) {
            (Select, _) => with_number!(number, T => {
                operands.map(|choice: i32, yes: T, no: T, _| if choice != 0 { yes } else { no })
            }),
            (Exp, Number::F32) => ways::map(operands, maths::exp),
            (Tanh, Number::F32) => ways::map(operands, maths::tanh),
            (Erf, Number::F32) => ways::map(operands, maths::erf),
            (Sigmoid, Number::F32) => ways::map(operands, maths::sigmoid),
            (Swish, Number::F32) => ways::map(operands, maths::swish),
            (RoundToF16, Number::F32) => map!(operands, f32, |a| halves::round(a)),
            (RoundToBF16, Number::F32) => map!(operands, f32, |a| bf16::from_f32_const(a).to_f32_const()),
            (Convert(Number::I32), Number::F32) => map!(operands, f32, |a| nearest_i32(a)),
            (ClampedScale(scaling), _) => scaling.apply(operands),
            (Scale { double_round }, Number::I32) => {
                Scaling { double_round, least: i32::MIN, greatest: i32::MAX }.apply(operands)
            }
            (Scale { double_round }, Number::I64) => {
                map!(operands, i64, |a, b, c, _| scaled(a, b, c as u32, double_round))
            }
            (Exp, Number::F64) => map!(operands, f64, |a| a.exp()),
            (Tanh, Number::F64) => map!(operands, f64, |a| a.tanh()),
            (Erf, Number::F64) => map!(operands, f64, |a| libm::erf(a)),
            (Sigmoid, Number::F64) => map!(operands, f64, |a| 1.0 / (1.0 + (-a).exp())),
            (RoundToOdd, Number::F64) => map!(operands, f64, |a| odd_f32(a)),
            (RoundToOdd, Number::I64) => map!(operands, i64, |a| odd_f32(odd_f64(a))),
            (_, Number::F32) => float_function!(function, operands, f32),
            (_, Number::F64) => float_function!(function, operands, f64),
            (_, Number::I32) => integer_function!(function, operands, i32),
            (_, Number::I64) => integer_function!(function, operands, i64),
        }
    }
}

/// # Safety
///
/// As for [`apply`], with `T` as its number.
unsafe fn common<T: Scalar>(function: Function, operands: &Operands) {
    use Function::*;
    let at_most = |value: T, greatest: T| if value > greatest { greatest } else { value };
    // SAFETY: as in `apply`.
    unsafe {
        match function {
            Add => map!(operands, T, |a, b| a.plus(b)),
            Subtract => map!(operands, T, |a, b| a.minus(b)),
            Multiply => map!(operands, T, |a, b| a.times(b)),
            MultiplyAdd => map!(operands, T, |a, b, c, _| a.times(b).plus(c)),
            Maximum { ignore_nan: true } => map!(operands, T, |a, b| a.maximum(b, true)),
            Maximum { ignore_nan: false } => map!(operands, T, |a, b| a.maximum(b, false)),
            Minimum { ignore_nan: true } => map!(operands, T, |a, b| a.minimum(b, true)),
            Minimum { ignore_nan: false } => map!(operands, T, |a, b| a.minimum(b, false)),
            Clamp { ignore_nan: true } => {
                map!(operands, T, |a, b, c, _| at_most(if a >= b { a } else { b }, c))
            }
            Clamp { ignore_nan: false } => map!(operands, T, |a, b, c, _| a.clamped(b, c)),
            Equal => map!(operands, T, |a, b| i32::from(a == b)),
            Greater => map!(operands, T, |a, b| i32::from(a > b)),
            GreaterEqual => map!(operands, T, |a, b| i32::from(a >= b)),
            _ => unreachable!("{function:?} does not take this type"),
        }
    }
}

/// `as` gives the same, but does not vectorize.
#[inline(always)]
fn nearest_i32(value: f32) -> i32 {
    const BEYOND: f32 = -(i32::MIN as f32);
    let within = if value.abs() < BEYOND { value.round_ties_even() } else { 0.0 };
    // SAFETY: the value is a whole number within the range.
    let converted = unsafe { within.to_int_unchecked() };
    let converted = if value >= BEYOND { i32::MAX } else { converted };
    if value <= -BEYOND { i32::MIN } else { converted }
}

/// # Safety
///
/// The table has 256 `i8`s or 513 `i16`s, the input holds `I32`, and the output has room.
pub unsafe fn look_up(table: *const u8, stored: Stored, operands: &Operands) {
    // SAFETY: the caller's promise. Each index is cut to the table's range.
    unsafe {
        if stored == Stored::I8 {
            return map!(operands, i32, |a| i32::from(*table.cast::<i8>().add(usize::from(a as u8 ^ 0x80))));
        }
        map!(operands, i32, |a| {
            let entry = table.cast::<i16>().add(usize::from((a as u16 ^ 0x8000) >> 7));
            let base = i32::from(*entry);
            let next = i32::from(*entry.add(1));
            (base << 7) + (next - base) * (a & 0x7f)
        })
    }
}
