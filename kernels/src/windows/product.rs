//! Convolutions and matrix products.
//!
//! An item is a block of pixels times a band of the right matrix's columns. Its pixels are listed in
//! groups that meet the input through the same taps, and multiplied where they lie.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::slide::{Images, Line, Slide, Span};
use super::tile::{self, Row, Stretch, TILE_ROWS, Taps};
use super::vectors::{Halves, Partial, Portable, Vector, Whole};
use super::{OVERREAD, PANEL};
use crate::elementwise::{CHUNK, Lookahead, Patch, PlainStore, Program, Strip, Varies, first_fault};
use crate::{Address, Fault, Instructions, Kernel, Number, Reach, Worker, share, share_in_units};

/// The most pixels in a block.
const BLOCK: usize = 192;

/// The most columns in a band.
const BAND: usize = 8 * PANEL;

/// Products with fewer words for each sum are bound by memory, and keep their sums in the first-level cache.
const SHALLOW: usize = 128;

/// The sums that fit there beside the rest.
const CACHED_SUMS: usize = 4096;

/// The most rows of a panel that are used at a time, which then fit the second-level cache.
const STRETCH: usize = 256;

/// So many words of 16-bit values times 8-bit ones, less a zero point, have a sum that fits `i32`.
const PARTIAL_STRETCH: usize = 128;

/// What both operands hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Words {
    F32,
    F64,
    I64,
    /// Two channels of `i16` in each word, summed in `i32`.
    Pairs,
    /// The same, summed in `i64`. The right operand's are within ±255.
    WidePairs,
}

impl Words {
    pub fn sum(self) -> Number {
        match self {
            Self::F32 => Number::F32,
            Self::F64 => Number::F64,
            Self::I64 | Self::WidePairs => Number::I64,
            Self::Pairs => Number::I32,
        }
    }

    pub fn are_pairs(self) -> bool {
        matches!(self, Self::Pairs | Self::WidePairs)
    }
}

/// The right operand: a row for each channel of each tap.
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    pub address: Address,
    pub columns: usize,
    /// The words between rows, if the matrix is used as it lies; its columns are then a multiple
    /// of 16. Otherwise it is packed as `[panel][row][column]`.
    pub pitch: Option<isize>,
    /// The number of independent products.
    pub batches: usize,
    /// The words from one batch to the next, on the left and on the right.
    pub batch_pitches: [isize; 2],
}

impl Matrix {
    /// All that a product with this matrix touches.
    pub(super) fn reaches(
        &self,
        words: Words,
        left: &Images,
        bias: Option<Address>,
        epilogue: &Program,
    ) -> Vec<Reach> {
        let width = if words.are_pairs() { size_of::<i32>() } else { words.sum().width() };
        let [on_left, on_right] = self.batch_pitches.map(|pitch| (self.batches, pitch));
        let rows = left.taps().saturating_mul(left.channels);
        let own = match self.pitch {
            Some(pitch) => [on_right, (rows, pitch), (self.columns.next_multiple_of(CHUNK), 1)],
            None => [on_right, (rows.saturating_mul(self.columns), 1), (OVERREAD / width + 1, 1)],
        };
        let operands = [left.reach(width, on_left), Reach::new(self.address, width, own)];
        let bias = bias.map(|address| Reach::dense(address, words.sum().width(), self.columns));
        operands
            .into_iter()
            .chain(bias)
            .chain(epilogue.reaches(self.batches * left.pixels() * self.columns))
            .collect()
    }

    /// The words before the panel that starts at `column`, and between its rows.
    #[inline(always)]
    pub(super) fn panel(&self, column: usize, rows: usize) -> (usize, isize) {
        match self.pitch {
            Some(pitch) => (column, pitch),
            None => (column * rows, PANEL.min(self.columns - column) as isize),
        }
    }
}

#[derive(Debug)]
pub struct Product {
    words: Words,
    left: Images,
    right: Matrix,
    bias: Option<Address>,
    epilogue: Program,
    /// What the tiles can do in place of the epilogue, so that stores wait for memory behind products.
    plain_store: Option<PlainStore>,
    /// The spans along each axis but the first.
    spans: [Vec<Span>; 3],
    /// Whether each pixel is in exactly one group, so that its sums are made in one go.
    is_in_one_go: bool,
    blocks: usize,
    /// The columns in each band, which is whole panels unless there is only one.
    band: usize,
}

/// What sums start from, unless they go on from their own values, and what they are clamped to at last.
struct Ends<T> {
    start: Option<*const T>,
    bounds: Option<[T; 2]>,
}

impl Product {
    pub fn new(
        words: Words,
        left: Images,
        right: Matrix,
        bias: Option<Address>,
        epilogue: Program,
        threads: usize,
    ) -> Self {
        let [_, depth, height, width] = &left.slides;
        let is_narrow = left.channels < 32 || left.channels <= 64 && width.outputs >= 48;
        // With few channels, a single tap is too little work to list the pixels for.
        let groups_taps = [false, is_narrow && left.channels * width.taps < SHALLOW, is_narrow];
        let mut is_in_one_go = true;
        let spans = [(0, depth), (1, height), (2, width)].map(|(axis, slide)| {
            let is_by_output = groups_taps[axis] && !slide.transposed && slide.dilation == 1;
            let mut spans = if is_by_output { slide.spans_by_output() } else { slide.spans_by_tap() };
            spans.retain(|span| !span.taps.is_empty());
            let covered: usize = spans.iter().map(|span| span.count).sum();
            is_in_one_go &= (is_by_output || slide.taps == 1) && covered == slide.outputs;
            spans
        });

        let pixels = left.pixels();
        let panels = right.columns.div_ceil(PANEL);
        let is_shallow = left.taps().saturating_mul(left.channels) < SHALLOW;
        // Wide bands share the listing and the epilogue's calls, and write memory in longer runs.
        let bands = match pixels {
            ..=TILE_ROWS => right.columns.div_ceil(BAND).next_multiple_of(threads).min(panels),
            _ if is_shallow => right.columns.div_ceil(BAND / 2),
            _ => panels,
        };
        let band = (panels.div_ceil(bands) * PANEL).min(right.columns.next_multiple_of(CHUNK));
        let most = if is_shallow { (CACHED_SUMS / band / TILE_ROWS * TILE_ROWS).min(BLOCK) } else { BLOCK };
        let blocks = tile::blocks(pixels, most, right.batches * right.columns.div_ceil(band), threads);
        let stores_once = is_in_one_go && left.channels > 0 && words != Words::WidePairs;
        let plain_store = epilogue.as_plain_store(words.sum()).filter(|_| stores_once);
        Self { words, left, right, bias, epilogue, plain_store, spans, is_in_one_go, blocks, band }
    }

    fn bands(&self) -> usize {
        self.right.columns.div_ceil(self.band)
    }

    fn block(&self, index: usize) -> Range<usize> {
        share_in_units(self.left.pixels(), TILE_ROWS, self.blocks, index)
    }

    /// Lists the pixels of `lines` that all three spans have.
    #[inline(always)]
    fn list<'a, T>(
        &self,
        lines: &[Line],
        spans: [&Span; 3],
        origin: Row<T>,
        sums_pitch: isize,
        rows: &'a mut [MaybeUninit<Row<T>>],
    ) -> &'a mut [Row<T>] {
        let (slides, mut count) = (&self.left.slides, 0);
        for line in lines {
            let [image, depth, height, first] = line.position;
            let [deep, high] = [spans[0].positions(depth..depth + 1), spans[1].positions(height..height + 1)];
            if deep.is_empty() || high.is_empty() {
                continue;
            }
            let offset = image as isize * slides[0].pitch
                + spans[0].input_at(deep.start) as isize * slides[1].pitch
                + spans[1].input_at(high.start) as isize * slides[2].pitch;
            let positions = spans[2].positions(first..first + line.length);
            if positions.is_empty() {
                continue;
            }
            let row = line.row + spans[2].output + positions.start * spans[2].output_step - first;
            let column = spans[2].input_at(positions.start) as isize;
            let mut left = origin.left.wrapping_offset(offset + column * slides[3].pitch);
            let mut sums = origin.sums.wrapping_offset(row as isize * sums_pitch);
            let left_step = (spans[2].input_step as isize).wrapping_mul(slides[3].pitch);
            let sums_step = (spans[2].output_step as isize).wrapping_mul(sums_pitch);
            for slot in &mut rows[count..count + positions.len()] {
                slot.write(Row { left, sums });
                (left, sums) = (left.wrapping_offset(left_step), sums.wrapping_offset(sums_step));
            }
            count += positions.len();
        }
        // SAFETY: so many have been written.
        unsafe { rows[..count].assume_init_mut() }
    }

    /// Adds what `rows` meet through the taps of `spans` to their sums.
    ///
    /// # Safety
    ///
    /// The taps of every row meet the input, its sums have room, and `matrix` is its batch's.
    #[inline(always)]
    unsafe fn add_taps<V: Vector>(
        &self,
        rows: &mut [Row<V::Word>],
        [deep, high, wide]: [&Span; 3],
        matrix: *const V::Word,
        columns: Range<usize>,
        Ends { mut start, bounds }: Ends<V::Word>,
        lookahead: &mut Lookahead,
    ) {
        let Images { slides: [_, _, height, width], channels, .. } = &self.left;
        let tap = (deep.taps.start * height.taps + high.taps.start) * width.taps + wide.taps.start;
        // Neighbouring taps of dense pixels are one longer run of words.
        let (runs, length) = match width.pitch == *channels as isize {
            true => (1, wide.taps.len() * channels),
            false => (wide.taps.len(), *channels),
        };
        let stretches = length.div_ceil(if V::SUM_WORDS > 1 { PARTIAL_STRETCH } else { STRETCH });
        for levels in (0..stretches).map(|index| share(length, stretches, index)) {
            for column in columns.clone().step_by(PANEL) {
                let count = PANEL.min(columns.end - column);
                let (panel, pitch) = self.right.panel(column, self.left.taps() * channels);
                let taps = |count, slide: &Slide, rows: usize| Taps {
                    count,
                    left: slide.pitch,
                    right: rows as isize * pitch,
                };
                let row = |level: usize| {
                    matrix.wrapping_add(panel).wrapping_offset((tap * channels + level) as isize * pitch)
                };
                let stretch = Stretch {
                    right: row(levels.start),
                    next: row(levels.end),
                    pitch,
                    depth: levels.len(),
                    taps: [
                        taps(high.taps.len(), height, width.taps * channels),
                        taps(runs, width, *channels),
                    ],
                    first: column - columns.start,
                    columns: count,
                    start,
                    bounds: bounds.filter(|_| levels.end == length),
                };
                // SAFETY: the spans have only taps that meet the input, for which `run`'s caller vouches.
                unsafe { tile::multiply::<V>(rows, &stretch, lookahead) };
            }
            start = None;
            if levels.end < length {
                rows.iter_mut().for_each(|row| row.left = row.left.wrapping_add(levels.len()));
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Kernel::run`](crate::Kernel::run), and `V` is available and holds the kernel's words.
    unsafe fn run_item<V: Vector>(&self, worker: &Worker, item: usize) -> Result<(), Fault> {
        let Self { left, right, band, .. } = self;
        let bands = self.bands();
        let (batch, column) = (item / bands / self.blocks, item % bands * band);
        let pixels = self.block(item / bands % self.blocks);
        let columns = column..right.columns.min(column + band);
        let start_of = |address, pitch: isize| {
            worker.memory.at::<V::Word>(address).wrapping_offset(batch as isize * pitch).cast_const()
        };
        let matrix = start_of(right.address, right.batch_pitches[1]);
        let bias = worker.scratch.wrapping_add(self.epilogue.scratch()).cast::<V::Word>();
        let row_words = band * V::SUM_WORDS;
        let sums = bias.wrapping_add(row_words);
        let first = (batch * left.pixels() + pixels.start) * right.columns + column;
        let block = Patch { first, pitch: right.columns, rows: pixels.len(), columns: columns.len() };
        let store = self.plain_store.as_ref().filter(|_| columns.len().is_multiple_of(V::LANES));
        let target = store.and_then(|store| store.target(worker, block));
        let own = Strip::packed(sums.cast(), size_of::<V::Word>() * V::SUM_WORDS, *band, Varies::BOTH);
        let home = target.unwrap_or(own);
        let origin =
            Row { left: start_of(left.address, right.batch_pitches[0]), sums: home.start.cast_mut().cast() };
        let sums_pitch = home.pitch / size_of::<V::Word>() as isize;
        let mut lookahead = self.epilogue.lookahead(worker, block);

        let mut lines = [MaybeUninit::uninit(); BLOCK];
        let count =
            lines.iter_mut().zip(left.lines(pixels.clone())).map(|(slot, line)| slot.write(line)).count();
        let mut rows = [MaybeUninit::uninit(); BLOCK];
        // SAFETY: `run`'s caller vouches for the operands with their overread, and for the scratch memory.
        unsafe {
            bias.write_bytes(0, row_words);
            if let Some(address) = self.bias {
                bias.copy_from_nonoverlapping(
                    worker.memory.at::<V::Word>(address).add(column * V::SUM_WORDS),
                    columns.len() * V::SUM_WORDS,
                );
            }
            let lines = lines[..count].assume_init_ref();
            let fill = || {
                (0..pixels.len())
                    .for_each(|row| sums.add(row * row_words).copy_from_nonoverlapping(bias, row_words))
            };
            let bounds = target.and(store).and_then(|store| store.bounds());
            let mut started = false;
            for deep in &self.spans[0] {
                for high in &self.spans[1] {
                    for wide in &self.spans[2] {
                        let rows = self.list(lines, [deep, high, wide], origin, sums_pitch, &mut rows);
                        if rows.is_empty() || left.channels == 0 {
                            continue;
                        }
                        let is_first = self.is_in_one_go || !started && rows.len() == pixels.len();
                        if !started && !is_first {
                            fill();
                        }
                        let start = is_first.then_some(bias.cast_const());
                        self.add_taps::<V>(
                            rows,
                            [deep, high, wide],
                            matrix,
                            columns.clone(),
                            Ends { start, bounds },
                            &mut lookahead,
                        );
                        started = true;
                    }
                }
            }
            if !started {
                fill();
            }
            if target.is_some() { Ok(()) } else { self.epilogue.finish(worker, block, own) }
        }
    }
}

impl Kernel for Product {
    fn items(&self) -> usize {
        self.right.batches * self.blocks * self.bands()
    }

    fn cost(&self) -> usize {
        // A few rows cost what reading the right matrix does.
        let sums =
            self.right.batches * self.left.pixels().max(8) * self.right.columns.next_multiple_of(CHUNK);
        (sums / 16)
            .saturating_mul(self.left.taps() * self.left.channels)
            .saturating_add(self.epilogue.cost(sums))
    }

    fn scratch(&self) -> usize {
        // The first block is the largest, and the bias takes a row.
        self.epilogue.scratch() + (self.block(0).len() + 1) * self.band * self.words.sum().width()
    }

    fn reaches(&self) -> Vec<Reach> {
        self.right.reaches(self.words, &self.left, self.bias, &self.epilogue)
    }

    unsafe fn run(&self, worker: &Worker, items: Range<usize>) -> Result<(), Fault> {
        #[cfg(target_arch = "x86_64")]
        use std::arch::x86_64::{__m256, __m256d, __m256i, __m512, __m512d, __m512i};
        let run_item = match (self.words, worker.instructions) {
            #[cfg(target_arch = "x86_64")]
            (Words::F32, Instructions::Avx2) => Self::run_item::<__m256>,
            // A wider vector would be half empty, and could not be stored as it is.
            #[cfg(target_arch = "x86_64")]
            (Words::F32, Instructions::Avx512) if self.right.columns <= 8 => Self::run_item::<__m256>,
            #[cfg(target_arch = "x86_64")]
            (Words::F32, Instructions::Avx512) => Self::run_item::<__m512>,
            #[cfg(target_arch = "x86_64")]
            (Words::Pairs, Instructions::Avx2) => Self::run_item::<__m256i>,
            #[cfg(target_arch = "x86_64")]
            (Words::Pairs, Instructions::Avx512) => Self::run_item::<__m512i>,
            #[cfg(target_arch = "x86_64")]
            (Words::WidePairs, Instructions::Avx2) => Self::run_item::<Partial<__m256i>>,
            #[cfg(target_arch = "x86_64")]
            (Words::WidePairs, Instructions::Avx512) => Self::run_item::<Partial<__m512i>>,
            #[cfg(target_arch = "x86_64")]
            (Words::F64, Instructions::Avx2) => Self::run_item::<__m256d>,
            #[cfg(target_arch = "x86_64")]
            (Words::F64, Instructions::Avx512) => Self::run_item::<__m512d>,
            #[cfg(test)]
            (Words::F32, Instructions::Wide) => Self::run_item::<Portable<f32, Whole, 16, 4>>,
            (Words::F32, _) => Self::run_item::<Portable<f32, Whole, 4, 2>>,
            (Words::Pairs, _) => Self::run_item::<Portable<i32, Halves, 4, 2>>,
            (Words::WidePairs, _) => Self::run_item::<Partial<Portable<i32, Halves, 4, 2>>>,
            (Words::F64, _) => Self::run_item::<Portable<f64, Whole, 2, 2>>,
            (Words::I64, _) => Self::run_item::<Portable<i64, Whole, 2, 1>>,
        };
        // SAFETY: the caller's promise.
        first_fault(items.map(|item| unsafe { run_item(self, worker, item) }))
    }
}
