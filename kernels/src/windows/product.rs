//! Convolutions and matrix products.
//!
//! An item is a block of pixels times one panel of the right matrix. It goes tap by tap: the pixels
//! whose tap meets the input are listed, and multiplied where they lie.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::PANEL;
use super::slide::{Images, Line, Span};
use super::tile::{self, Row, Stretch};
use super::vectors::{Halves, Portable, Vector, Whole};
use crate::elementwise::{CHUNK, Patch, Program, Strip, first_fault};
use crate::{Address, Fault, Instructions, Kernel, Number, Worker, share};

/// The most pixels in a block.
const BLOCK: usize = 192;

/// The most rows of a panel that are used at a time, which then fit the second-level cache.
const STRETCH: usize = 256;

/// What both operands hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Words {
    F32,
    F64,
    I64,
    /// Two channels of `i16` in each word, summed in `i32`.
    Pairs,
}

impl Words {
    pub fn sum(self) -> Number {
        match self {
            Self::F32 => Number::F32,
            Self::F64 => Number::F64,
            Self::I64 => Number::I64,
            Self::Pairs => Number::I32,
        }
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

#[derive(Debug)]
pub struct Product {
    words: Words,
    left: Images,
    right: Matrix,
    bias: Option<Address>,
    epilogue: Program,
    /// The spans along each axis but the first.
    spans: [Vec<Span>; 3],
    blocks: usize,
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
        let [_, depth, height, width] = left.slides;
        let mut spans = [depth, height, width].map(|slide| {
            (0..slide.taps).map(|tap| slide.span_of(tap)).filter(|span| span.count > 0).collect::<Vec<_>>()
        });
        // With few channels, neighbouring taps make one longer run of words.
        let is_shallow = left.channels < 32 || left.channels <= 64 && width.outputs >= 48;
        if !width.transposed && width.dilation == 1 && width.pitch == left.channels as isize && is_shallow {
            spans[2] = width.spans_by_output();
        }
        // Shallow products are bound by memory, and their sums should stay in the first-level cache.
        let most = if left.taps() * left.channels < 128 { BLOCK / 4 } else { BLOCK };
        let (pixels, others) = (left.pixels(), right.batches * right.columns.div_ceil(PANEL));
        let mut blocks = pixels.div_ceil(most);
        while !(blocks * others).is_multiple_of(threads)
            && blocks * others < 8 * threads
            && pixels / (blocks + 1) >= 12
        {
            blocks += 1;
        }
        Self { words, left, right, bias, epilogue, spans, blocks }
    }

    /// The pixels of a block, in whole tiles as far as can be.
    fn block(&self, index: usize) -> Range<usize> {
        let pixels = self.left.pixels();
        let tiles = share(pixels.div_ceil(6), self.blocks, index);
        6 * tiles.start..pixels.min(6 * tiles.end)
    }

    /// Lists the pixels of `lines` that all three spans have.
    #[inline(always)]
    fn list<'a, T>(
        &self,
        lines: &[Line],
        spans: [&Span; 3],
        origin: Row<T>,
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
            for position in spans[2].positions(first..first + line.length) {
                let row = line.row + spans[2].output + position * spans[2].output_step - first;
                rows[count].write(Row {
                    left: origin
                        .left
                        .wrapping_offset(offset + spans[2].input_at(position) as isize * slides[3].pitch),
                    sums: origin.sums.wrapping_add(row * PANEL),
                });
                count += 1;
            }
        }
        // SAFETY: so many have been written.
        unsafe { rows[..count].assume_init_mut() }
    }

    unsafe fn run_item<V: Vector>(&self, worker: &Worker, item: usize) -> Result<(), Fault> {
        let Self { left, right, .. } = self;
        let panels = right.columns.div_ceil(PANEL);
        let (batch, column) = (item / panels / self.blocks, item % panels * PANEL);
        let (pixels, columns) = (self.block(item / panels % self.blocks), PANEL.min(right.columns - column));
        let start_of = |address, pitch: isize| {
            worker.memory.at::<V::Word>(address).wrapping_offset(batch as isize * pitch)
        };
        let panel = start_of(right.address, right.batch_pitches[1]).wrapping_add(if right.pitch.is_some() {
            column
        } else {
            column * left.taps() * left.channels
        });
        let pitch = right.pitch.unwrap_or(columns as isize);
        let sums = worker.scratch.wrapping_add(self.epilogue.scratch()).cast::<V::Word>();
        let origin = Row { left: start_of(left.address, right.batch_pitches[0]).cast_const(), sums };

        let mut lines = [MaybeUninit::uninit(); BLOCK];
        let count =
            lines.iter_mut().zip(left.lines(pixels.clone())).map(|(slot, line)| slot.write(line)).count();
        let mut rows = [MaybeUninit::uninit(); BLOCK];
        let mut bias = [V::Word::default(); PANEL];
        // SAFETY: `run`'s caller vouches for the operands with their overread, and for the scratch memory.
        unsafe {
            if let Some(address) = self.bias {
                let values = worker.memory.at::<V::Word>(address).add(column);
                bias.as_mut_ptr().copy_from_nonoverlapping(values, columns);
            }
            let bias = bias.as_ptr();
            let lines = lines[..count].assume_init_ref();
            let fill = || {
                (0..pixels.len()).for_each(|row| sums.add(row * PANEL).copy_from_nonoverlapping(bias, PANEL))
            };
            let mut started = false;
            for deep in &self.spans[0] {
                for high in &self.spans[1] {
                    for wide in &self.spans[2] {
                        let rows = self.list(lines, [deep, high, wide], origin, &mut rows);
                        if rows.is_empty() {
                            continue;
                        }
                        if !started && rows.len() < pixels.len() {
                            fill();
                            started = true;
                        }
                        let tap = (deep.taps.start * left.slides[2].taps + high.taps.start)
                            * left.slides[3].taps
                            + wide.taps.start;
                        let whole = wide.taps.len() * left.channels;
                        let stretches = whole.div_ceil(STRETCH);
                        for levels in (0..stretches).map(|index| share(whole, stretches, index)) {
                            let right = panel.offset((tap * left.channels + levels.start) as isize * pitch);
                            let start = (!started).then_some(bias);
                            tile::multiply::<V>(
                                rows,
                                Stretch { right, pitch, depth: levels.len(), columns, start },
                            );
                            started = true;
                            rows.iter_mut().for_each(|row| row.left = row.left.add(levels.len()));
                        }
                    }
                }
            }
            if !started {
                fill();
            }
            let first = (batch * left.pixels() + pixels.start) * right.columns + column;
            let width = size_of::<V::Word>();
            let source = Strip { start: sums.cast(), pitch: (PANEL * width) as isize, step: CHUNK * width };
            self.epilogue.finish(
                worker,
                Patch { first, pitch: right.columns, rows: pixels.len(), columns },
                source,
            )
        }
    }
}

impl Kernel for Product {
    fn items(&self) -> usize {
        self.right.batches * self.blocks * self.right.columns.div_ceil(PANEL)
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
        self.epilogue.scratch() + BLOCK * PANEL * self.words.sum().width()
    }

    unsafe fn run(&self, worker: &Worker, items: Range<usize>) -> Result<(), Fault> {
        #[cfg(target_arch = "x86_64")]
        use std::arch::x86_64::{__m256, __m256i, __m512, __m512i};
        let run_item = match (self.words, worker.instructions) {
            #[cfg(target_arch = "x86_64")]
            (Words::F32, Instructions::Avx2) => Self::run_item::<__m256>,
            #[cfg(target_arch = "x86_64")]
            (Words::F32, Instructions::Avx512) => Self::run_item::<__m512>,
            #[cfg(target_arch = "x86_64")]
            (Words::Pairs, Instructions::Avx2) => Self::run_item::<__m256i>,
            #[cfg(target_arch = "x86_64")]
            (Words::Pairs, Instructions::Avx512) => Self::run_item::<__m512i>,
            #[cfg(test)]
            (Words::F32, Instructions::Wide) => Self::run_item::<Portable<f32, Whole, 16, 4>>,
            (Words::F32, _) => Self::run_item::<Portable<f32, Whole, 4, 2>>,
            (Words::Pairs, _) => Self::run_item::<Portable<i32, Halves, 4, 2>>,
            (Words::F64, _) => Self::run_item::<Portable<f64, Whole, 2, 2>>,
            (Words::I64, _) => Self::run_item::<Portable<i64, Whole, 2, 1>>,
        };
        // SAFETY: the caller's promise.
        first_fault(items.map(|item| unsafe { run_item(self, worker, item) }))
    }
}
