//! Which input each tap of each output meets.

use std::ops::Range;

use crate::{Address, Reach};

/// A window's way along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Slide {
    pub inputs: usize,
    pub outputs: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    /// The padding in front of the input, or of the output if `transposed`.
    pub before: isize,
    /// Whether the window slides over the output.
    pub transposed: bool,
    /// The elements in memory from one input to the next.
    pub pitch: isize,
}

/// Evenly spaced outputs that meet evenly spaced inputs through the same taps.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub output: usize,
    pub output_step: usize,
    pub count: usize,
    /// What the first output's first tap meets.
    pub input: usize,
    pub input_step: usize,
    pub taps: Range<usize>,
}

/// The `index`es below `count` for which `start + index * step` is within `0..limit`.
fn within(start: i128, step: usize, count: usize, limit: usize) -> Range<usize> {
    let first_from = |bound: i128| {
        let distance = (bound - start).clamp(0, u64::MAX.into()) as u64;
        (if step == 1 { distance } else { distance.div_ceil(step as u64) }).min(count as u64) as usize
    };
    first_from(0)..first_from(limit as i128)
}

impl Slide {
    /// One output for each input.
    pub fn each(size: usize, pitch: isize) -> Self {
        Self {
            inputs: size,
            outputs: size,
            taps: 1,
            stride: 1,
            dilation: 1,
            before: 0,
            transposed: false,
            pitch,
        }
    }

    pub(super) fn is_each(&self) -> bool {
        self.taps == 1
            && self.before == 0
            && self.inputs == self.outputs
            && (self.stride == 1 || self.inputs == 1)
    }

    /// Where tap 0 of `output` would be in the input. Not for a transposed slide.
    fn origin(&self, output: usize) -> i128 {
        output as i128 * self.stride as i128 - self.before as i128
    }

    /// The taps of `output` that meet the input. Not for a transposed slide.
    pub fn taps_at(&self, output: usize) -> Range<usize> {
        within(self.origin(output), self.dilation, self.taps, self.inputs)
    }

    /// `output` and those after it that have the same taps. Not for a transposed slide.
    pub(super) fn span_from(&self, output: usize) -> Span {
        let taps = self.taps_at(output);
        let input = (self.origin(output) + taps.start as i128 * self.dilation as i128) as usize;
        let mut count = 1;
        if taps.len() == self.taps {
            let room = self.inputs - 1 - input - (self.taps - 1) * self.dilation;
            count = (room / self.stride + 1).min(self.outputs - output);
        }
        Span { output, output_step: 1, count, input, input_step: self.stride, taps }
    }

    /// The outputs whose `tap` meets the input.
    fn span_of(&self, tap: usize) -> Span {
        let taps = tap..tap + 1;
        if self.transposed {
            let start = self.before as i128 + tap as i128;
            let inputs = within(start, self.stride, self.inputs, self.outputs);
            let output = (start + inputs.start as i128 * self.stride as i128) as usize;
            return Span {
                output,
                output_step: self.stride,
                count: inputs.len(),
                input: inputs.start,
                input_step: 1,
                taps,
            };
        }
        let offset = tap as i128 * self.dilation as i128;
        let outputs = within(self.origin(0) + offset, self.stride, self.outputs, self.inputs);
        let input = (self.origin(outputs.start) + offset) as usize;
        Span {
            output: outputs.start,
            output_step: 1,
            count: outputs.len(),
            input,
            input_step: self.stride,
            taps,
        }
    }

    /// A span for each tap that meets anything.
    pub(super) fn spans_by_tap(&self) -> Vec<Span> {
        (0..self.taps).map(|tap| self.span_of(tap)).filter(|span| span.count > 0).collect()
    }

    /// Spans that cover each output once, in order, with all its taps. Not for a transposed slide.
    pub(super) fn spans_by_output(&self) -> Vec<Span> {
        let mut spans = Vec::<Span>::new();
        let mut output = 0;
        while output < self.outputs {
            let span = self.span_from(output);
            output += span.count;
            match spans.last_mut() {
                Some(last) if last.taps == span.taps => last.count += span.count,
                _ => spans.push(span),
            }
        }
        spans
    }
}

impl Span {
    /// The positions in the span of those of `outputs` that it has.
    #[inline(always)]
    pub fn positions(&self, outputs: Range<usize>) -> Range<usize> {
        let first_from = |output: usize| {
            let distance = output.saturating_sub(self.output);
            (if self.output_step == 1 { distance } else { distance.div_ceil(self.output_step) })
                .min(self.count)
        };
        first_from(outputs.start)..first_from(outputs.end)
    }

    #[inline(always)]
    pub fn input_at(&self, position: usize) -> usize {
        // A span without taps may start anywhere.
        self.input.wrapping_add(position.wrapping_mul(self.input_step))
    }
}

/// Pixels on four axes, each with `channels` consecutive elements.
#[derive(Clone, Debug)]
pub struct Images {
    pub(super) address: Address,
    /// Outermost first. The first has one tap.
    pub(super) slides: [Slide; 4],
    pub(super) channels: usize,
}

/// Consecutive outputs along the innermost axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    pub position: [usize; 4],
    pub length: usize,
    /// How many pixels of the block come before it.
    pub row: usize,
}

impl Images {
    /// Of up to three axes with windows, and any one before them without.
    pub fn new(address: Address, given: &[Slide], channels: usize) -> Self {
        // Fewer and longer lines cost less to walk.
        let mut kept: Vec<_> =
            given.iter().copied().filter(|slide| !(slide.is_each() && slide.inputs == 1)).collect();
        kept.dedup_by(|inner, outer| {
            let continues =
                inner.is_each() && outer.is_each() && outer.pitch == inner.pitch * inner.inputs as isize;
            if continues {
                *outer = Slide::each(outer.inputs * inner.inputs, inner.pitch);
            }
            continues
        });
        let mut slides = [Slide::each(1, 0); 4];
        slides[4 - kept.len()..].copy_from_slice(&kept);
        assert!(slides[0].is_each());
        Self { address, slides, channels }
    }

    /// `batches` gives how many sets of these images there are, and the elements between two.
    pub(super) fn reach(&self, width: usize, batches: (usize, isize)) -> Reach {
        let pixels = self.slides.iter().map(|slide| (slide.inputs, slide.pitch));
        Reach::new(self.address, width, pixels.chain([batches, (self.channels, 1)]))
    }

    pub(super) fn pixels(&self) -> usize {
        self.slides.iter().map(|slide| slide.outputs).product()
    }

    pub(super) fn taps(&self) -> usize {
        self.slides.iter().map(|slide| slide.taps).fold(1, usize::saturating_mul)
    }

    #[inline(always)]
    pub(super) fn lines(&self, pixels: Range<usize>) -> impl Iterator<Item = Line> + Clone {
        let sizes = self.slides.map(|slide| slide.outputs);
        let (mut position, mut rest) = ([0; 4], pixels.start);
        for axis in (0..4).rev() {
            if rest > 0 {
                (rest, position[axis]) = (rest / sizes[axis], rest % sizes[axis]);
            }
        }
        let mut row = 0;
        std::iter::from_fn(move || {
            let line = Line { position, length: (sizes[3] - position[3]).min(pixels.len() - row), row };
            row += line.length;
            position[3] = 0;
            for axis in (0..3).rev() {
                position[axis] += 1;
                if position[axis] < sizes[axis] {
                    break;
                }
                position[axis] = 0;
            }
            (line.length > 0).then_some(line)
        })
    }
}
