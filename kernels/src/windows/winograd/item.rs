//! One block of quads times one panel of columns.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::scratch::Scratch;
use super::transforms::{self, INPUTS_OF_TERM, TAPS, TERMS};
use super::{BLOCK, Winograd};
use crate::elementwise::{Lookahead, Patch, Strip, Varies, first_fault};
use crate::windows::PANEL;
use crate::windows::slide::Images;
use crate::windows::tile::{self, Row, Stretch, Taps};
use crate::windows::vectors::Vector;
use crate::{Fault, Worker};

/// Quads that lie side by side in one image.
#[derive(Clone, Copy)]
struct Strand {
    /// The image's first input.
    image: *const f32,
    /// The index of the first output, and its place in the image.
    pixel: usize,
    position: [usize; 2],
    quads: usize,
    /// How many quads of the block come before it.
    row: usize,
}

struct Item<'a> {
    kernel: &'a Winograd,
    input: *const f32,
    matrix: *const f32,
    quads: Range<usize>,
    columns: Range<usize>,
    scratch: Scratch,
}

/// # Safety
///
/// Here and below: as for [`Kernel::run`](crate::Kernel::run), and `V` is available.
pub unsafe fn run<V: Vector<Word = f32>>(
    kernel: &Winograd,
    worker: &Worker,
    item: usize,
) -> Result<(), Fault> {
    let column = item % kernel.panels() * PANEL;
    let columns = column..kernel.right.columns.min(column + PANEL);
    // SAFETY: the caller's promise.
    unsafe {
        let scratch = kernel.extents().scratch(worker.scratch.add(kernel.epilogue.scratch()));
        if let Some(address) = kernel.bias {
            scratch
                .bias
                .copy_from_nonoverlapping(worker.memory.at::<f32>(address).add(column), columns.len());
        }
        let item = Item {
            kernel,
            input: worker.memory.at(kernel.left.address),
            matrix: worker.memory.at(kernel.right.address),
            quads: kernel.block(item / kernel.panels()),
            columns,
            scratch,
        };
        for channels in kernel.stretches() {
            item.add_terms::<V, 0>(channels.clone());
            item.add_terms::<V, 1>(channels.clone());
            item.add_terms::<V, 2>(channels.clone());
            item.add_terms::<V, 3>(channels);
        }
        let height = kernel.left.slides[2].outputs;
        let lines = item
            .strands()
            .flat_map(|strand| (0..2.min(height - strand.position[0])).map(move |line| (strand, line)));
        first_fault(lines.map(|(strand, line)| item.finish::<V>(worker, strand, line)))
    }
}

impl Item<'_> {
    fn strands(&self) -> impl Iterator<Item = Strand> {
        let [batch, depth, height, width] = &self.kernel.left.slides;
        let [down, across] = [height, width].map(|slide| slide.outputs.div_ceil(2));
        let Range { start, end } = self.quads;
        (start / across..end.div_ceil(across)).map(move |line| {
            let quads = start.max(line * across)..end.min((line + 1) * across);
            let (image, y, x) = (line / down, line % down * 2, (quads.start - line * across) * 2);
            let offset = (image / depth.outputs) as isize * batch.pitch
                + (image % depth.outputs) as isize * depth.pitch;
            Strand {
                image: self.input.wrapping_offset(offset),
                pixel: (image * height.outputs + y) * width.outputs + x,
                position: [y, x],
                quads: quads.len(),
                row: quads.start - start,
            }
        })
    }

    /// The weights of a tap and a channel in the panel at `column`, and the words between channels.
    #[inline(always)]
    fn weights(&self, column: usize, tap: usize, channel: usize) -> (*const f32, isize) {
        let channels = self.kernel.left.channels;
        let (panel, pitch) = self.kernel.right.panel(column, TAPS * TAPS * channels);
        (self.matrix.wrapping_add(panel).wrapping_offset((tap * channels + channel) as isize * pitch), pitch)
    }

    /// Adds a row of terms over some channels to the sums.
    ///
    /// # Safety
    ///
    /// As for [`run`], and `channels` is one of the kernel's stretches.
    unsafe fn add_terms<V: Vector<Word = f32>, const DOWN: usize>(&self, channels: Range<usize>) {
        let Scratch { bias, weights, products, sums, .. } = self.scratch;
        let columns = self.columns.len();
        let (given, pitch) = self.weights(self.columns.start, 0, channels.start);
        let pitches = [pitch, self.kernel.left.channels as isize * pitch];
        let start = (channels.start == 0).then_some(bias.cast_const());
        // SAFETY: the caller's promise, and the scratch memory fits the item.
        unsafe {
            self.strands().for_each(|strand| self.transform_inputs::<V, DOWN>(strand, channels.clone()));
            V::enable(
                #[inline(always)]
                |_| transforms::weights::<V, DOWN>(given, pitches, channels.len(), columns, weights),
            );
            (0..TERMS).for_each(|term| self.multiply::<V>([DOWN, term], channels.clone()));
            V::enable(
                #[inline(always)]
                |_| transforms::outputs::<V, DOWN>(products, self.quads.len(), columns, sums, start),
            );
        }
    }

    /// # Safety
    ///
    /// As for `add_terms`, and the strand is one of the item's.
    unsafe fn transform_inputs<V: Vector<Word = f32>, const DOWN: usize>(
        &self,
        strand: Strand,
        channels: Range<usize>,
    ) {
        let [_, _, height, width] = self.kernel.left.slides;
        let Scratch { zeros, inputs, .. } = self.scratch;
        // Padding in front wraps round to a large index.
        let [upper, lower] = INPUTS_OF_TERM[DOWN].map(|y| {
            let y = (strand.position[0] + y).wrapping_add_signed(-height.before);
            (y < height.inputs)
                .then(|| strand.image.wrapping_offset(y as isize * height.pitch).wrapping_add(channels.start))
        });
        let pixel = move |line: Option<*const f32>, x: usize| {
            let x = x.wrapping_add_signed(-width.before);
            match line {
                Some(line) if x < width.inputs => line.wrapping_offset(x as isize * width.pitch),
                _ => zeros.cast_const(),
            }
        };
        // SAFETY: the caller's promise. Each pixel is one of the input, or the zeros.
        unsafe {
            V::enable(
                #[inline(always)]
                move |_| {
                    for quad in 0..strand.quads {
                        let x = strand.position[1] + 2 * quad;
                        let pixels = |line| {
                            [pixel(line, x), pixel(line, x + 1), pixel(line, x + 2), pixel(line, x + 3)]
                        };
                        let lines = [pixels(upper), pixels(lower)];
                        transforms::inputs::<V, DOWN>(lines, channels.len(), inputs, strand.row + quad);
                    }
                },
            )
        }
    }

    /// # Safety
    ///
    /// As for [`run`], and the inputs and weights of this term have been transformed.
    unsafe fn multiply<V: Vector<Word = f32>>(&self, [down, term]: [usize; 2], channels: Range<usize>) {
        let Scratch { zeros, inputs, weights, products, .. } = self.scratch;
        let mut rows = [MaybeUninit::uninit(); BLOCK];
        let rows = &mut rows[..self.quads.len()];
        for (row, slot) in rows.iter_mut().enumerate() {
            slot.write(Row { left: inputs.row(term, row), sums: products.row(term, row) });
        }
        let right = weights.row(term, 0).cast_const();
        // Each of the last nine terms fetches one tap of the next stretch, or of the next panel.
        let next = match (down * TERMS + term + TAPS * TAPS).checked_sub(TERMS * TERMS) {
            None => right,
            Some(tap) if channels.end < self.kernel.left.channels => {
                self.weights(self.columns.start, tap, channels.end).0
            }
            Some(tap) => self.weights(self.columns.end % self.kernel.right.columns, tap, 0).0,
        };
        let stretch = Stretch {
            right,
            next,
            pitch: weights.pitch as isize,
            depth: channels.len(),
            taps: [Taps::ONE; 2],
            first: 0,
            columns: self.columns.len(),
            start: Some(zeros),
            bounds: None,
        };
        // SAFETY: the rows have been written, and lead to terms that have been.
        unsafe { tile::multiply::<V>(rows.assume_init_ref(), &stretch, &mut { Lookahead::NONE }) }
    }

    /// Passes the upper or the lower pixels of a strand through the epilogue.
    ///
    /// # Safety
    ///
    /// As for [`run`]. The sums are complete, and the strand has this line.
    unsafe fn finish<V: Vector<Word = f32>>(
        &self,
        worker: &Worker,
        strand: Strand,
        line: usize,
    ) -> Result<(), Fault> {
        let Winograd { left, right, epilogue, .. } = self.kernel;
        let width = left.slides[3].outputs;
        let [y, x] = strand.position;
        let pitch = self.scratch.products.pitch;
        let sums = self.scratch.sums[line].wrapping_add(2 * strand.row * pitch);
        let patch = Patch {
            first: (strand.pixel + line * width) * right.columns + self.columns.start,
            pitch: right.columns,
            rows: (2 * strand.quads).min(width - x),
            columns: self.columns.len(),
        };
        // SAFETY: the caller's promise, and the sums hold the patch.
        unsafe {
            V::enable(
                #[inline(always)]
                |_| {
                    for row in 0..patch.rows {
                        let sums = sums.add(row * pitch);
                        let values = std::slice::from_raw_parts(sums, patch.columns);
                        if !values.iter().fold(true, |all, value| all & value.is_finite()) {
                            self.sum_plainly::<V>(strand.image, [y + line, x + row], sums);
                        }
                    }
                },
            );
            epilogue.finish(worker, patch, Strip::packed(sums.cast(), size_of::<f32>(), pitch, Varies::BOTH))
        }
    }

    /// Sums one output of `image` tap by tap.
    ///
    /// # Safety
    ///
    /// As for [`run`]. `image` is one of the input's, and the results have room.
    #[cold]
    unsafe fn sum_plainly<V: Vector<Word = f32>>(
        &self,
        image: *const f32,
        [y, x]: [usize; 2],
        sums: *mut f32,
    ) {
        let Images { slides: [_, _, height, width], channels, .. } = &self.kernel.left;
        let [high, wide] = [height.span_from(y), width.span_from(x)];
        let (right, pitch) = self.weights(self.columns.start, high.taps.start * TAPS + wide.taps.start, 0);
        let tap_pitch = *channels as isize * pitch;
        let stretch = Stretch {
            right,
            next: right,
            pitch,
            depth: *channels,
            taps: [
                Taps { count: high.taps.len(), left: height.pitch, right: TAPS as isize * tap_pitch },
                Taps { count: wide.taps.len(), left: width.pitch, right: tap_pitch },
            ],
            first: 0,
            columns: self.columns.len(),
            start: Some(self.scratch.bias),
            bounds: None,
        };
        let left =
            image.wrapping_offset(high.input as isize * height.pitch + wide.input as isize * width.pitch);
        // SAFETY: the caller's promise, and the spans have only taps that meet the input.
        unsafe { tile::multiply::<V>(&[Row { left, sums }], &stretch, &mut { Lookahead::NONE }) }
    }
}
