//! 3x3 convolutions of floats in quads of 2x2 outputs, with 16 products where the plain way has 36.
//!
//! An item is a block of quads times a panel of columns. It transforms the weights as it goes, so they
//! are the same matrix that [`Product`](super::Product) reads. An output still depends only on its own
//! window, but an infinity there cancels to NaN, so a pixel that is not finite is summed again plainly.

mod item;
mod scratch;
mod transforms;

use std::ops::Range;

use self::scratch::Extents;
use self::transforms::TAPS;
use super::slide::{Images, Slide};
use super::tile::{self, TILE_ROWS};
use super::vectors::{Portable, Whole};
use super::{Matrix, PANEL};
use crate::elementwise::{CHUNK, Program, first_fault};
use crate::{Address, Fault, Instructions, Kernel, Reach, Worker, share_in_units};

/// The most quads in a block, and channels in a stretch. Their terms then fit the second-level cache.
const BLOCK: usize = 144;
const STRETCH: usize = 128;

/// Below these sizes the transforms cost more than they save.
const FEWEST_CHANNELS: usize = 32;
const FEWEST_COLUMNS: usize = 16;
const SHORTEST_SIDE: usize = 8;

#[derive(Debug)]
pub struct Winograd {
    left: Images,
    right: Matrix,
    bias: Option<Address>,
    epilogue: Program,
    blocks: usize,
}

impl Winograd {
    /// Whether this can compute the convolution, and faster. The batch has no say, so it changes no bits.
    pub fn suits(left: &Images, right: &Matrix) -> bool {
        let [_, depth, height, width] = &left.slides;
        let suits = |slide: &Slide| {
            (slide.taps, slide.stride, slide.dilation, slide.transposed) == (TAPS, 1, 1, false)
                && slide.outputs >= SHORTEST_SIDE
                && !slide.taps_at(0).is_empty()
                && !slide.taps_at(slide.outputs - 1).is_empty()
        };
        let is_wide = left.channels >= FEWEST_CHANNELS && right.columns >= FEWEST_COLUMNS;
        depth.is_each() && suits(height) && suits(width) && is_wide && right.batches == 1
    }

    /// The words are `f32`.
    ///
    /// # Panics
    ///
    /// Unless the convolution [`suits`](Self::suits).
    pub fn new(
        left: Images,
        right: Matrix,
        bias: Option<Address>,
        epilogue: Program,
        threads: usize,
    ) -> Self {
        assert!(Self::suits(&left, &right));
        let mut kernel = Self { left, right, bias, epilogue, blocks: 0 };
        kernel.blocks = tile::blocks(kernel.quads(), BLOCK, kernel.panels(), threads);
        kernel
    }

    fn quads(&self) -> usize {
        let [batch, depth, height, width] = self.left.slides.map(|slide| slide.outputs);
        batch * depth * height.div_ceil(2) * width.div_ceil(2)
    }

    fn block(&self, index: usize) -> Range<usize> {
        share_in_units(self.quads(), TILE_ROWS, self.blocks, index)
    }

    fn panels(&self) -> usize {
        self.right.columns.div_ceil(PANEL)
    }

    /// The channels that are transformed together. Each stretch has a chunk or more.
    fn stretches(&self) -> impl Iterator<Item = Range<usize>> {
        let channels = self.left.channels;
        let count = channels.div_ceil(STRETCH);
        (0..count).map(move |index| share_in_units(channels, CHUNK, count, index))
    }

    fn extents(&self) -> Extents {
        // The first block, stretch and panel are the largest.
        Extents {
            quads: self.block(0).len(),
            channels: self.stretches().next().map_or(0, |first| first.len().next_multiple_of(CHUNK)),
            columns: PANEL.min(self.right.columns.next_multiple_of(CHUNK)),
        }
    }
}

impl Kernel for Winograd {
    fn items(&self) -> usize {
        self.blocks * self.panels()
    }

    fn cost(&self) -> usize {
        let sums = self.left.pixels() * self.right.columns;
        (sums / 3).saturating_mul(self.left.channels).saturating_add(self.epilogue.cost(sums))
    }

    fn scratch(&self) -> usize {
        self.epilogue.scratch() + self.extents().bytes()
    }

    fn reaches(&self) -> Vec<Reach> {
        self.right.reaches(super::Words::F32, &self.left, self.bias, &self.epilogue)
    }

    unsafe fn run(&self, worker: &Worker, items: Range<usize>) -> Result<(), Fault> {
        #[cfg(target_arch = "x86_64")]
        use std::arch::x86_64::{__m256, __m512};
        let run_item = match worker.instructions {
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 => item::run::<__m256>,
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512 => item::run::<__m512>,
            #[cfg(test)]
            Instructions::Wide => item::run::<Portable<f32, Whole, 16, 4>>,
            _ => item::run::<Portable<f32, Whole, 4, 2>>,
        };
        // SAFETY: the caller's promise.
        first_fault(items.map(|item| unsafe { run_item(self, worker, item) }))
    }
}
