//! The tiles of a window that keeps channels apart.

use crate::Instructions;
use crate::elementwise::{CHUNK, keep_rolled};
use crate::numbers::Scalar;

/// The most vectors of totals in a tile.
const CELLS: usize = 6;

/// The taps that some pixels of a line share, and where their results go.
#[derive(Clone, Copy)]
pub struct Window<T> {
    pub input: *const T,
    pub weights: *const T,
    /// Null where the results start from one value.
    pub bias: *const T,
    pub results: *mut T,
    /// What the results are clamped to.
    pub bounds: Option<[T; 2]>,
    pub taps: [usize; 2],
    pub input_pitches: [isize; 2],
    pub weight_pitches: [usize; 2],
    pub pixel_pitch: isize,
    pub result_pitch: isize,
}

impl<T: Scalar> Window<T> {
    /// Computes `count` pixels of `columns` channels. Few pixels take more channels at a time, so
    /// that there are enough totals not to wait for each other.
    ///
    /// # Safety
    ///
    /// Every tap of every pixel meets the input, and the results have room.
    #[inline(always)]
    pub unsafe fn cover(
        self,
        instructions: Instructions,
        count: usize,
        columns: usize,
        start: T,
        combine: impl Fn(T, T, *const T) -> T,
    ) {
        // Only AVX-512 has registers for the inputs beside the totals.
        let is_sliding =
            instructions.is_wide() && self.pixel_pitch == self.input_pitches[1] && self.taps[1] > 2;
        // SAFETY: the caller's promise, and each tile fits the pixels and the channels.
        unsafe {
            match (count, columns / CHUNK) {
                (4.., 0) => self.tiles::<4, 1, 1, false>(count, columns, start, combine),
                (_, 0) => self.tiles::<1, 1, 1, false>(count, columns, start, combine),
                (6.., _) if is_sliding => self.tiles::<6, 1, CHUNK, true>(count, columns, start, combine),
                (6.., _) => self.tiles::<6, 1, CHUNK, false>(count, columns, start, combine),
                (3.., 2..) => self.tiles::<3, 2, CHUNK, false>(count, columns, start, combine),
                (_, 4..) => self.tiles::<1, 4, CHUNK, false>(count, columns, start, combine),
                _ => self.tiles::<1, 1, CHUNK, false>(count, columns, start, combine),
            }
        }
    }

    /// A tile has `PIXELS` times `ACROSS` vectors of `LANES`. The last tiles overlap earlier ones.
    ///
    /// `SLIDES` says that a pixel's next tap meets what its neighbour's last one did, which then
    /// need not be loaded again.
    ///
    /// # Safety
    ///
    /// As for `cover`, and there are pixels and channels for one tile or more.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the indices are those of registers")]
    unsafe fn tiles<const PIXELS: usize, const ACROSS: usize, const LANES: usize, const SLIDES: bool>(
        self,
        count: usize,
        columns: usize,
        start: T,
        combine: impl Fn(T, T, *const T) -> T,
    ) {
        const { assert!(PIXELS * ACROSS <= CELLS && (!SLIDES || ACROSS == 1)) };
        // LLVM would leave a loop over the cells rolled, with the totals in memory and not in vectors.
        macro_rules! each_cell {
            (|$cell:ident, $pixel:pat_param, $lane:pat_param| $turn:expr) => {
                each_cell!($cell, $pixel, $lane, $turn, 0 1 2 3 4 5)
            };
            ($cell:ident, $pixel:pat_param, $lane:pat_param, $turn:expr, $($index:literal)*) => {
                $(let $cell: usize = $index;
                if $cell < PIXELS * ACROSS {
                    let ($pixel, $lane) = ($cell / ACROSS, $cell % ACROSS * LANES);
                    $turn;
                })*
            };
        }
        let width = ACROSS * LANES;
        for first in (0..count).step_by(PIXELS).map(|first| first.min(count - PIXELS)) {
            let line = self.input.wrapping_offset((first as isize).wrapping_mul(self.pixel_pitch));
            for column in (0..columns).step_by(width).map(|column| column.min(columns - width)) {
                // SAFETY: the tile is within the pixels and the channels.
                unsafe {
                    let read = |at: *const T, pixel: usize, lane: usize| -> [T; LANES] {
                        *at.offset(pixel as isize * self.pixel_pitch).add(lane).cast()
                    };
                    let mut totals = [[start; LANES]; CELLS];
                    let mut values = totals;
                    if !self.bias.is_null() {
                        each_cell!(|cell, _, lane| totals[cell] = *self.bias.add(column + lane).cast());
                    }
                    for down in 0..self.taps[0] {
                        let mut input = line
                            .wrapping_add(column)
                            .wrapping_offset((down as isize).wrapping_mul(self.input_pitches[0]));
                        let mut weights = self.weights.wrapping_add(down * self.weight_pitches[0] + column);
                        if SLIDES {
                            each_cell!(
                                |cell, pixel, _| values[cell] = read(input, pixel.saturating_sub(1), 0)
                            );
                        }
                        for _ in 0..self.taps[1] {
                            each_cell!(|cell, pixel, first_lane| {
                                values[cell] = match SLIDES && pixel + 1 < PIXELS {
                                    true => values[(cell + 1) % CELLS],
                                    false => read(input, pixel, first_lane),
                                };
                                for lane in 0..LANES {
                                    let weight = weights.wrapping_add(first_lane + lane);
                                    totals[cell][lane] =
                                        combine(totals[cell][lane], values[cell][lane], weight);
                                }
                            });
                            input = input.wrapping_offset(self.input_pitches[1]);
                            weights = weights.wrapping_add(self.weight_pitches[1]);
                            keep_rolled();
                        }
                    }
                    if let Some([least, greatest]) = self.bounds {
                        each_cell!(|cell, _, _| for lane in 0..LANES {
                            totals[cell][lane] = totals[cell][lane].clamped(least, greatest);
                        });
                    }
                    each_cell!(|cell, pixel, lane| {
                        let results = self.results.offset((first + pixel) as isize * self.result_pitch);
                        *results.add(column + lane).cast() = totals[cell]
                    });
                }
            }
        }
    }
}
