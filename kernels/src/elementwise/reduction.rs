//! Totals of rows.

use super::strip::{CHUNK, Operands, Patch, keep_rolled};
use crate::Number;
use crate::numbers::{Scalar, with_number};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Sum,
    Product,
    Maximum { ignore_nan: bool },
    Minimum { ignore_nan: bool },
}

/// Runs `$work` with the value that a reduction of `$type` starts from, and its operation.
macro_rules! with_reduction {
    ($reduction:expr, $type:ty, |$start:ident, $combine:ident| $work:expr) => {{
        use $crate::elementwise::Reduction;
        macro_rules! case {
            ($first:expr, $operation:expr) => {{
                let ($start, $combine): ($type, _) = ($first, $operation);
                $work
            }};
        }
        let absent = <$type as Scalar>::ABSENT;
        match ($reduction, absent) {
            (Reduction::Sum, _) => case!(Default::default(), <$type>::plus),
            (Reduction::Product, _) => case!(Scalar::ONE, <$type>::times),
            (Reduction::Maximum { ignore_nan: true }, Some(nan)) => {
                case!(nan, |a, b| Scalar::maximum(a, b, true))
            }
            (Reduction::Minimum { ignore_nan: true }, Some(nan)) => {
                case!(nan, |a, b| Scalar::minimum(a, b, true))
            }
            (Reduction::Maximum { .. }, _) => case!(Scalar::LEAST, |a, b| Scalar::maximum(a, b, false)),
            (Reduction::Minimum { .. }, _) => case!(Scalar::GREATEST, |a, b| Scalar::minimum(a, b, false)),
        }
    }};
}

pub(crate) use with_reduction;

/// # Safety
///
/// The input holds `number`, and the output has a chunk for each row.
pub unsafe fn reduce(reduction: Reduction, number: Number, operands: &Operands) {
    // SAFETY: the caller's promise.
    unsafe {
        with_number!(number, T => with_reduction!(reduction, T, |start, combine| fold(operands, start, combine)))
    }
}

/// # Safety
///
/// As for [`reduce`], with `T` as its number.
#[inline(always)]
unsafe fn fold<T: Scalar>(operands: &Operands, start: T, combine: impl Fn(T, T) -> T + Copy) {
    // SAFETY: every chunk is within its row, or is the whole of a short one.
    unsafe {
        operands.instructions.enable(
            #[inline(always)]
            |_| {
                let input = *operands.inputs[0];
                let output = *operands.output;
                let Patch { rows, columns, .. } = *operands.patch;
                let whole = columns - columns % CHUNK;
                let last = columns.saturating_sub(CHUNK);
                // The lanes of the last chunk that no whole one has.
                let (least, beyond) = ((whole - last) as u32, (columns - last) as u32);
                for row in 0..rows {
                    let mut rest = *input.chunk::<T>(row, last);
                    for (lane, value) in (0..).zip(&mut rest) {
                        *value = if lane >= least && lane < beyond { *value } else { start };
                    }
                    // Four totals, so that a step need not wait for the one before it.
                    let (mut a, mut b, mut c, mut d) = (rest, [start; CHUNK], [start; CHUNK], [start; CHUNK]);
                    let mut column = 0;
                    let next = |column: usize, nth: usize| *input.chunk::<T>(row, column + nth * CHUNK);
                    while column + 4 * CHUNK <= whole {
                        (a, b) =
                            (combined(a, next(column, 0), combine), combined(b, next(column, 1), combine));
                        (c, d) =
                            (combined(c, next(column, 2), combine), combined(d, next(column, 3), combine));
                        column += 4 * CHUNK;
                        keep_rolled();
                    }
                    while column < whole {
                        a = combined(a, next(column, 0), combine);
                        column += CHUNK;
                        keep_rolled();
                    }
                    *output.chunk(row, 0).cast_mut() =
                        combined(combined(a, b, combine), combined(c, d, combine), combine);
                }
                for row in 0..rows {
                    let mut totals = *output.chunk::<T>(row, 0);
                    halve::<T, 8>(&mut totals, combine);
                    halve::<T, 4>(&mut totals, combine);
                    halve::<T, 2>(&mut totals, combine);
                    *output.chunk(row, 0).cast_mut() = [combine(totals[0], totals[1]); CHUNK];
                    keep_rolled();
                }
            },
        )
    }
}

#[inline(always)]
fn halve<T: Copy, const HALF: usize>(totals: &mut [T; CHUNK], combine: impl Fn(T, T) -> T) {
    for lane in 0..HALF {
        totals[lane] = combine(totals[lane], totals[lane + HALF]);
    }
}

#[inline(always)]
fn combined<T: Copy>(mut totals: [T; CHUNK], values: [T; CHUNK], combine: impl Fn(T, T) -> T) -> [T; CHUNK] {
    for lane in 0..CHUNK {
        totals[lane] = combine(totals[lane], values[lane]);
    }
    totals
}
