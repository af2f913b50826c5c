//! Rows times one stretch of a panel, in tiles that fit the registers.

use std::ops::Range;

use super::PANEL;
use super::vectors::Vector;
use crate::LINE;
use crate::elementwise::{CHUNK, Lookahead, keep_rolled};
use crate::memory::prefetch;

pub const TILE_ROWS: usize = 6;

/// One pixel's words, and its sums.
#[derive(Clone, Copy)]
pub struct Row<T> {
    pub left: *const T,
    pub sums: *mut T,
}

/// Taps along one axis that are summed in one go, and the words from each to the next.
#[derive(Clone, Copy)]
pub struct Taps {
    pub count: usize,
    pub left: isize,
    pub right: isize,
}

impl Taps {
    pub const ONE: Self = Self { count: 1, left: 0, right: 0 };
}

/// `depth` rows of a panel, for each of some taps.
#[derive(Clone, Copy)]
pub struct Stretch<T> {
    pub right: *const T,
    pub pitch: isize,
    pub depth: usize,
    pub taps: [Taps; 2],
    /// As many words that will be needed next, to fetch meanwhile.
    pub next: *const T,
    /// The place of the panel's first column among the sums.
    pub first: usize,
    pub columns: usize,
    /// What the sums start from, unless they go on from their own values.
    pub start: Option<*const T>,
    /// What the sums are clamped to, if this stretch completes them.
    pub bounds: Option<[T; 2]>,
}

/// How many blocks of `most` rows or fewer to make, if each has `items` that threads should share evenly.
pub fn blocks(rows: usize, most: usize, items: usize, threads: usize) -> usize {
    let mut blocks = rows.div_ceil(most);
    while !(blocks * items).is_multiple_of(threads)
        && blocks * items < 8 * threads
        && rows / (blocks + 1) >= 2 * TILE_ROWS
    {
        blocks += 1;
    }
    blocks
}

/// # Safety
///
/// Each row has `depth` words at each tap, and whole vectors of sums. Whole vectors of the stretch can be read.
pub unsafe fn multiply<V: Vector>(
    rows: &[Row<V::Word>],
    stretch: &Stretch<V::Word>,
    lookahead: &mut Lookahead,
) {
    let tiles = rows.len().div_ceil(TILE_ROWS);
    let vectors = stretch.columns.div_ceil(V::LANES);
    let (each, extra) = (rows.len() / tiles, rows.len() % tiles);
    let length = stretch.depth as isize * stretch.pitch;
    let mut ahead = stretch.next.cast::<u8>()..stretch.next.wrapping_offset(length).cast();
    // A few tiles would leave much of it unfetched. A single one waits for memory whatever it does.
    let fetches_twice = matches!(tiles, 2 | 3) && stretch.pitch == PANEL as isize;
    for index in 0..tiles {
        let rows = &rows[index * each + index.min(extra)..][..each + usize::from(index < extra)];
        lookahead.advance(rows.len() * stretch.columns.div_ceil(CHUNK));
        let mut done = 0;
        while done < vectors {
            let across =
                if rows.len() == 1 && vectors - done >= 8 { 8 } else { V::ACROSS.min(vectors - done) };
            macro_rules! tiles {
                ($($rows:literal: $($across:literal)*;)*) => {
                    match (rows.len(), across) {
                        // SAFETY: the caller's promise.
                        $($(($rows, $across) if const { $across <= V::ACROSS || $rows == 1 } => unsafe {
                            let end = done + (vectors - done) / $across * $across;
                            if const { $across == V::ACROSS && $rows >= TILE_ROWS / 2 } && fetches_twice {
                                side_by_side::<V, $rows, $across, 2>(rows, done..end, stretch, &mut ahead);
                            } else {
                                side_by_side::<V, $rows, $across, 1>(rows, done..end, stretch, &mut ahead);
                            }
                            end
                        })*)*
                        _ => unreachable!(),
                    }
                };
            }
            done = tiles! { 1: 1 2 3 4 8; 2: 1 2 3 4; 3: 1 2 3 4; 4: 1 2 3 4; 5: 1 2 3 4; 6: 1 2 3 4; };
        }
    }
}

/// Whole tiles over `vectors`. Weights come from main memory, so each turn fetches `LINES` of `ahead`.
///
/// # Safety
///
/// As for [`multiply`], and `vectors` are among the stretch's.
#[inline(always)]
unsafe fn side_by_side<V: Vector, const ROWS: usize, const ACROSS: usize, const LINES: usize>(
    rows: &[Row<V::Word>],
    vectors: Range<usize>,
    stretch: &Stretch<V::Word>,
    ahead: &mut Range<*const u8>,
) {
    // SAFETY: as in `multiply`.
    unsafe {
        V::enable(
            #[inline(always)]
            move |_| {
                let rows = &*rows.as_ptr().cast::<[Row<V::Word>; ROWS]>();
                let mut vector = vectors.start;
                while vector < vectors.end {
                    let fetched = if ahead.is_empty() { stretch.right.cast() } else { ahead.start };
                    let turns = stretch.depth / turn(ACROSS * V::LANES);
                    ahead.start = ahead.start.wrapping_add(turns * LINES * LINE);
                    tile::<V, ROWS, ACROSS, LINES>(rows, vector * V::LANES, stretch, fetched);
                    vector += ACROSS;
                }
            },
        )
    }
}

/// The rows that a tile of so many columns takes in each turn of its loop.
/// A narrow tile does too little in one row to hide the loop and the fetch.
const fn turn(columns: usize) -> usize {
    match PANEL / columns {
        0 | 1 => 1,
        2 | 3 => 2,
        _ => 4,
    }
}

/// # Safety
///
/// As for [`multiply`], and the tile's vectors are among the stretch's.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the indices are those of registers")]
unsafe fn tile<V: Vector, const ROWS: usize, const ACROSS: usize, const LINES: usize>(
    rows: &[Row<V::Word>; ROWS],
    column: usize,
    stretch: &Stretch<V::Word>,
    mut ahead: *const u8,
) {
    // SAFETY: as in `multiply`.
    unsafe {
        let is_partial = const { V::SUM_WORDS > 1 };
        let among_sums = (stretch.first + column) * V::SUM_WORDS;
        let zero = V::splat(Default::default());
        let mut sums = [[zero; ACROSS]; ROWS];
        for row in 0..if is_partial { 0 } else { ROWS } {
            let start = stretch.start.unwrap_or(rows[row].sums).add(among_sums);
            for vector in 0..ACROSS {
                sums[row][vector] = V::load(start.add(vector * V::LANES));
            }
        }
        let Stretch { pitch, depth, taps: [high, wide], .. } = *stretch;
        let mut down = 0;
        let mut along = 0;
        while down < high.count as isize {
            let first = down * high.left + along * wide.left;
            let mut right = stretch.right.add(column).offset(down * high.right + along * wide.right);
            macro_rules! add_row {
                ($level:expr) => {
                    let mut weights = [zero; ACROSS];
                    for vector in 0..ACROSS {
                        weights[vector] = V::load(right.add(vector * V::LANES));
                    }
                    for row in 0..ROWS {
                        let left = V::splat(*rows[row].left.offset($level));
                        for vector in 0..ACROSS {
                            sums[row][vector] = sums[row][vector].plus_product(left, weights[vector]);
                        }
                    }
                    right = right.wrapping_offset(pitch);
                };
            }
            let turn = const { turn(ACROSS * V::LANES) as isize };
            let end = first + depth as isize;
            let mut level = first;
            for _ in 0..depth / turn as usize {
                for _ in 0..LINES {
                    prefetch(ahead);
                    ahead = ahead.wrapping_add(LINE);
                }
                for nth in 0..turn {
                    add_row!(level + nth);
                }
                level += turn;
            }
            while level < end {
                add_row!(level);
                level += 1;
                keep_rolled();
            }
            if is_partial {
                for row in 0..ROWS {
                    let start = stretch.start.filter(|_| (down, along) == (0, 0)).unwrap_or(rows[row].sums);
                    for vector in 0..ACROSS {
                        let offset = among_sums + vector * V::LANES * V::SUM_WORDS;
                        sums[row][vector].add_to_sums(start.add(offset), rows[row].sums.add(offset));
                        sums[row][vector] = zero;
                    }
                }
            }
            (down, along) = if along + 1 < wide.count as isize { (down, along + 1) } else { (down + 1, 0) };
        }
        if is_partial {
            return;
        }
        if let Some([least, greatest]) = stretch.bounds {
            for row in 0..ROWS {
                for vector in 0..ACROSS {
                    sums[row][vector] = sums[row][vector].clamped(V::splat(least), V::splat(greatest));
                }
            }
        }
        for row in 0..ROWS {
            let target = rows[row].sums.add(among_sums);
            for vector in 0..ACROSS {
                sums[row][vector].store(target.add(vector * V::LANES));
            }
        }
    }
}
