//! Windows that keep channels apart: depthwise convolutions, pools, and reductions across rows.

use std::ops::Range;

use super::slide::{Images, Line, Span};
use super::window::Window;
use crate::elementwise::{
    CHUNK, Patch, PlainStore, Program, Reduction, Strip, Varies, first_fault, with_reduction,
};
use crate::instructions::Fused;
use crate::numbers::{Scalar, with_number};
use crate::{Address, Fault, Kernel, Number, Reach, Worker};

/// The most channels in an item.
const COLUMNS: usize = 128;

/// The most results in an item.
const BLOCK: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub enum Combination {
    Reduced(Reduction),
    /// A sum with weights `[tap][channel]`, which starts from a bias for each channel.
    Weighted {
        weights: Address,
        bias: Address,
    },
}

#[derive(Debug)]
pub struct Channelwise {
    number: Number,
    /// With windows on the last two axes only.
    images: Images,
    combination: Combination,
    epilogue: Program,
    /// What the tiles can do in place of the epilogue.
    plain_store: Option<PlainStore>,
    /// Along the innermost axis.
    spans: Vec<Span>,
    columns: usize,
    rows: usize,
}

impl Channelwise {
    pub fn new(number: Number, images: Images, combination: Combination, epilogue: Program) -> Self {
        assert!(images.slides[1].taps == 1 && images.slides[1].before == 0);
        let pieces = images.channels.div_ceil(COLUMNS);
        let columns = images.channels.div_ceil(pieces).next_multiple_of(2 * CHUNK).min(images.channels);
        // Large windows make few results, and those should still be shared among threads.
        let rows = (BLOCK / columns.next_multiple_of(CHUNK)).min((1 << 17) / columns / images.taps() + 1);
        let spans = images.slides[3].spans_by_output();
        let plain_store = epilogue.as_plain_store(number);
        Self { number, images, combination, epilogue, plain_store, spans, columns, rows }
    }

    fn across(&self) -> usize {
        self.images.channels.div_ceil(self.columns)
    }

    /// # Safety
    ///
    /// As for [`Kernel::run`](crate::Kernel::run), with `T` as the kernel's number.
    #[inline(always)]
    unsafe fn run_item<T: Scalar>(
        &self,
        worker: &Worker,
        item: usize,
        start: T,
        combine: impl Fn(T, T, *const T, Fused) -> T + Copy,
    ) -> Result<(), Fault> {
        let images = &self.images;
        let (first, column) = (item / self.across() * self.rows, item % self.across() * self.columns);
        let pixels = first..images.pixels().min(first + self.rows);
        let columns = self.columns.min(images.channels - column);
        let results = worker.scratch.wrapping_add(self.epilogue.scratch());
        let source = Strip::packed(results, size_of::<T>(), columns, Varies::BOTH);
        let at = |address| worker.memory.at::<T>(address).wrapping_add(column).cast_const();
        let (weights, bias) = match self.combination {
            Combination::Weighted { weights, bias } => (at(weights), at(bias)),
            Combination::Reduced(_) => (std::ptr::null(), std::ptr::null()),
        };
        let block = Patch {
            first: first * images.channels + column,
            pitch: images.channels,
            rows: pixels.len(),
            columns,
        };
        let target = self.plain_store.as_ref().and_then(|store| store.target(worker, block));
        // SAFETY: the store is of this kernel's number.
        let bounds = target.and(self.plain_store.as_ref()).and_then(|store| unsafe { store.bounds() });
        let home = target.unwrap_or(source);
        let mut lookahead = self.epilogue.lookahead(worker, block);
        let [image, depth, height, width] = &images.slides;
        for Line { position, length, row } in images.lines(pixels.clone()) {
            let high = height.span_from(position[2]);
            let offset = (position[0] as isize * image.pitch + position[1] as isize * depth.pitch)
                .wrapping_add((high.input as isize).wrapping_mul(height.pitch));
            let outputs = position[3]..position[3] + length;
            let passed = self.spans.partition_point(|span| span.output + span.count <= outputs.start);
            for wide in self.spans[passed..].iter().take_while(|span| span.output < outputs.end) {
                let positions = wide.positions(outputs.clone());
                let count = positions.len();
                lookahead.advance(count * columns.div_ceil(CHUNK));
                let step = |slide: &super::Slide, by: usize| slide.pitch.wrapping_mul(by as isize);
                // A pool has no weights, and a window of any size.
                let first_tap = high.taps.start.wrapping_mul(width.taps).wrapping_add(wide.taps.start);
                let window = Window {
                    input: at(images.address)
                        .wrapping_offset(offset.wrapping_add(step(width, wide.input_at(positions.start)))),
                    weights: weights.wrapping_add(first_tap.wrapping_mul(images.channels)),
                    bias,
                    results: home.row::<T>(row + wide.output + positions.start - outputs.start).cast_mut(),
                    bounds,
                    taps: [high.taps.len(), wide.taps.len()],
                    input_pitches: [step(height, height.dilation), step(width, width.dilation)],
                    weight_pitches: [width.taps.wrapping_mul(images.channels), images.channels],
                    pixel_pitch: step(width, width.stride),
                    result_pitch: home.pitch / size_of::<T>() as isize,
                };
                // SAFETY: the window has only taps that meet the input, for which `run`'s caller vouches.
                unsafe {
                    worker.instructions.enable(
                        #[inline(always)]
                        |fused| {
                            let combine = |total, value, weight| combine(total, value, weight, fused);
                            window.cover(worker.instructions, count, columns, start, combine)
                        },
                    )
                }
            }
        }
        // SAFETY: the results are complete.
        if target.is_some() { Ok(()) } else { unsafe { self.epilogue.finish(worker, block, source) } }
    }
}

impl Kernel for Channelwise {
    fn items(&self) -> usize {
        self.images.pixels().div_ceil(self.rows) * self.across()
    }

    fn cost(&self) -> usize {
        let count = self.images.pixels() * self.images.channels;
        count.saturating_mul(self.images.taps()) / 8 + self.epilogue.cost(count)
    }

    fn scratch(&self) -> usize {
        self.epilogue.scratch() + BLOCK * self.number.width()
    }

    fn reaches(&self) -> Vec<Reach> {
        let (images, width) = (&self.images, self.number.width());
        let mut reaches = vec![images.reach(width, (1, 0))];
        if let Combination::Weighted { weights, bias } = self.combination {
            reaches.push(Reach::dense(weights, width, images.taps().saturating_mul(images.channels)));
            reaches.push(Reach::dense(bias, width, images.channels));
        }
        reaches.extend(self.epilogue.reaches(images.pixels() * images.channels));
        reaches
    }

    unsafe fn run(&self, worker: &Worker, items: Range<usize>) -> Result<(), Fault> {
        // SAFETY: the caller's promise, which covers the weights where there are any.
        first_fault(items.map(|item| unsafe {
            with_number!(self.number, T => match self.combination {
                Combination::Weighted { .. } => {
                    let add = |total, value: T, weight: *const T, fused| value.times_plus(*weight, total, fused);
                    self.run_item(worker, item, T::default(), add)
                }
                Combination::Reduced(reduction) => with_reduction!(reduction, T, |start, combine| {
                    self.run_item(worker, item, start, move |total, value, _, _| combine(total, value))
                }),
            })
        }))
    }
}
