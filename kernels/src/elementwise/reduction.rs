//! Totals of rows.

use super::strip::{CHUNK, Operands, Strip, keep_rolled};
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
/// The input holds `number`, and the output has room for the patch.
pub unsafe fn reduce(reduction: Reduction, number: Number, operands: &Operands) -> Strip {
    // SAFETY: the caller's promise.
    unsafe {
        with_number!(number, T => with_reduction!(reduction, T, |start, combine| fold(operands, start, combine)))
    }
}

#[inline(always)]
unsafe fn fold<T: Scalar>(operands: &Operands, start: T, combine: impl Fn(T, T) -> T) -> Strip {
    let (input, patch) = (operands.inputs[0], operands.patch);
    // SAFETY: strips hold whole chunks.
    unsafe {
        operands.instructions.enable(
            #[inline(always)]
            |_| {
                let (whole, rest) = (patch.columns / CHUNK, (patch.columns % CHUNK) as u32);
                let output = operands.output.cast::<[T; CHUNK]>();
                for row in 0..patch.rows {
                    let mut totals = [start; CHUNK];
                    if rest > 0 {
                        let values = *input.chunk::<T>(row, whole);
                        for lane in 0..CHUNK {
                            totals[lane] = if (lane as u32) < rest { values[lane] } else { start };
                        }
                    }
                    *output.add(row) = totals;
                }
                // Rows take turns, so that one's additions need not wait for each other.
                for chunk in 0..whole {
                    for row in 0..patch.rows {
                        let (mut totals, values) = (*output.add(row), *input.chunk::<T>(row, chunk));
                        for lane in 0..CHUNK {
                            totals[lane] = combine(totals[lane], values[lane]);
                        }
                        *output.add(row) = totals;
                        keep_rolled();
                    }
                }
                for row in 0..patch.rows {
                    let mut totals = *output.add(row);
                    for half in [8, 4, 2, 1] {
                        for lane in 0..half {
                            totals[lane] = combine(totals[lane], totals[lane + half]);
                        }
                    }
                    *output.add(row) = [totals[0]; CHUNK];
                    keep_rolled();
                }
            },
        )
    }
    Strip::packed::<T>(operands.output, patch.columns, true, false)
}
