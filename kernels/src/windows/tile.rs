//! Rows times one stretch of a panel, in tiles that fit the registers.

use super::vectors::{Vector, prefetch};
use crate::{LINE, share};

const TILE_ROWS: usize = 6;

/// One pixel's words, and its sums.
#[derive(Clone, Copy)]
pub struct Row<T> {
    pub left: *const T,
    pub sums: *mut T,
}

/// `depth` rows of a panel.
#[derive(Clone, Copy)]
pub struct Stretch<T> {
    pub right: *const T,
    pub pitch: isize,
    pub depth: usize,
    pub columns: usize,
    /// What the sums start from, unless they go on from their own values.
    pub start: Option<*const T>,
}

/// # Safety
///
/// Each row has `depth` words, and whole vectors of sums. Whole vectors of the stretch can be read.
pub unsafe fn multiply<V: Vector>(rows: &[Row<V::Word>], stretch: Stretch<V::Word>) {
    let (tiles, vectors) = (rows.len().div_ceil(TILE_ROWS), stretch.columns.div_ceil(V::LANES));
    // Weights come from main memory, so the next stretch is fetched while this one is used.
    let length = stretch.depth as isize * stretch.pitch;
    let mut ahead = stretch.right.wrapping_offset(length).cast::<u8>();
    let end = stretch.right.wrapping_offset(2 * length).cast::<u8>();
    for index in 0..tiles {
        let rows = &rows[share(rows.len(), tiles, index)];
        let mut done = 0;
        while done < vectors {
            let across =
                if rows.len() == 1 && vectors - done >= 8 { 8 } else { V::ACROSS.min(vectors - done) };
            let column = done * V::LANES;
            let fetched = if ahead < end { ahead } else { stretch.right.cast() };
            ahead = ahead.wrapping_add(stretch.depth * LINE);
            macro_rules! tiles {
                ($($rows:literal: $($across:literal)*;)*) => {
                    match (rows.len(), across) {
                        // SAFETY: the caller's promise.
                        $($(($rows, $across) if const { $across <= V::ACROSS || $rows == 1 } => unsafe {
                            tile::<V, $rows, $across>(rows, column, &stretch, fetched)
                        })*)*
                        _ => unreachable!(),
                    }
                };
            }
            tiles! { 1: 1 2 3 4 8; 2: 1 2 3 4; 3: 1 2 3 4; 4: 1 2 3 4; 5: 1 2 3 4; 6: 1 2 3 4; }
            done += across;
        }
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the indices are those of registers")]
unsafe fn tile<V: Vector, const ROWS: usize, const ACROSS: usize>(
    rows: &[Row<V::Word>],
    column: usize,
    stretch: &Stretch<V::Word>,
    ahead: *const u8,
) {
    // SAFETY: as in `multiply`.
    unsafe {
        V::enable(
            #[inline(always)]
            move |_| {
                let rows = *rows.as_ptr().cast::<[Row<V::Word>; ROWS]>();
                let zero = V::splat(Default::default());
                let mut sums = [[zero; ACROSS]; ROWS];
                for row in 0..ROWS {
                    let start = stretch.start.unwrap_or(rows[row].sums).add(column);
                    for vector in 0..ACROSS {
                        sums[row][vector] = V::load(start.add(vector * V::LANES));
                    }
                }
                let (mut right, pitch) = (stretch.right.add(column), stretch.pitch);
                for level in 0..stretch.depth {
                    let mut weights = [zero; ACROSS];
                    for vector in 0..ACROSS {
                        weights[vector] = V::load(right.add(vector * V::LANES));
                    }
                    prefetch(ahead.wrapping_add(level * LINE));
                    for row in 0..ROWS {
                        let left = V::splat(*rows[row].left.add(level));
                        for vector in 0..ACROSS {
                            sums[row][vector] = sums[row][vector].plus_product(left, weights[vector]);
                        }
                    }
                    right = right.wrapping_offset(pitch);
                }
                for row in 0..ROWS {
                    for vector in 0..ACROSS {
                        sums[row][vector].store(rows[row].sums.add(column + vector * V::LANES));
                    }
                }
            },
        )
    }
}
