//! Maps four values at a time, for functions whose steps each wait for the one before.
//!
//! A CPU looks too few instructions ahead to overlap one chunk's steps with the next one's by itself.

use super::strip::{CHUNK, Operands, keep_rolled};
use crate::instructions::Fused;

const WAYS: usize = 4;

/// One value from each of several chunks.
pub type Ways = [f32; WAYS];

/// Evaluates an expression for each way, in which these names of arrays stand for their elements.
macro_rules! each_way {
    (|$($name:ident),+| $result:expr) => {
        [
            { $(let $name = $name[0];)+ $result },
            { $(let $name = $name[1];)+ $result },
            { $(let $name = $name[2];)+ $result },
            { $(let $name = $name[3];)+ $result },
        ]
    };
}

pub(super) use each_way;

pub const fn splat(value: f32) -> Ways {
    [value; WAYS]
}

/// # Safety
///
/// The first input holds `f32`, and the output has room for the patch.
#[inline(always)]
pub unsafe fn map(operands: &Operands, function: impl Fn(Ways, Fused) -> Ways) {
    // SAFETY: the caller's promise. Every chunk is within its row, or is the whole of a short one.
    unsafe {
        operands.instructions.enable(
            #[inline(always)]
            |fused| {
                let input = *operands.inputs[0];
                let output = *operands.output;
                let (rows, columns) = operands.extent();
                let way: [usize; WAYS] = std::array::from_fn(|way| way);
                let mut row = 0;
                while row < rows {
                    // The ways are rows, or else parts of one row, which may overlap.
                    let are_rows = rows - row >= WAYS;
                    let length =
                        if are_rows { columns } else { columns.div_ceil(WAYS).next_multiple_of(CHUNK) };
                    let start = each_way!(|way| match are_rows {
                        true => (row + way, 0),
                        false => (row, (way * length).min(columns - length)),
                    });
                    let source = each_way!(|start| input.element::<f32>(start.0, start.1));
                    let target = each_way!(|start| output.element::<f32>(start.0, start.1).cast_mut());
                    for column in (0..length).step_by(CHUNK).map(|column| column.min(length - CHUNK)) {
                        let chunk: [[f32; CHUNK]; WAYS] = each_way!(|source| *source.add(column).cast());
                        let mut results = [[0.0; CHUNK]; WAYS];
                        for lane in 0..CHUNK {
                            let values = function(each_way!(|chunk| chunk[lane]), fused);
                            for way in 0..WAYS {
                                results[way][lane] = values[way];
                            }
                        }
                        each_way!(|target, results| *target.add(column).cast() = results);
                        keep_rolled();
                    }
                    row += if are_rows { WAYS } else { 1 };
                }
            },
        )
    }
}
