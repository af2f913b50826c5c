//! What an item keeps in a worker's scratch memory.

use super::transforms::{TERMS, Terms};
use crate::elementwise::CHUNK;

/// The most that one item handles at a time. Channels and columns are whole chunks.
#[derive(Clone, Copy)]
pub struct Extents {
    pub quads: usize,
    pub channels: usize,
    pub columns: usize,
}

pub struct Scratch {
    pub bias: *mut f32,
    /// A pixel of padding, and what products start from.
    pub zeros: *mut f32,
    pub inputs: Terms,
    pub weights: Terms,
    pub products: Terms,
    /// The quads' upper pixels, and their lower ones.
    pub sums: [*mut f32; 2],
}

impl Extents {
    /// The parts of the memory at `start`, and their words together.
    fn divide(self, start: *mut f32) -> (Scratch, usize) {
        let Self { quads, channels, columns } = self;
        let mut taken = 0;
        let mut take = |words: usize| {
            taken += words;
            start.wrapping_add(taken - words)
        };
        let bias = take(columns);
        let zeros = take(columns.max(channels));
        let sums = [take(2 * quads * columns), take(2 * quads * columns)];
        let mut terms = |rows: usize, pitch: usize| {
            // A chunk to spare, so that the terms fall into different cache sets.
            let size = rows * pitch + CHUNK;
            Terms { start: take(TERMS * size), pitch, size }
        };
        let inputs = terms(quads, channels);
        let weights = terms(channels, columns);
        let products = terms(quads, columns);
        (Scratch { bias, zeros, inputs, weights, products, sums }, taken)
    }

    pub fn bytes(self) -> usize {
        self.divide(std::ptr::null_mut()).1 * size_of::<f32>()
    }

    /// With the bias and the zeros cleared.
    ///
    /// # Safety
    ///
    /// `memory` has `bytes()`, and is aligned.
    pub unsafe fn scratch(self, memory: *mut u8) -> Scratch {
        let (scratch, _) = self.divide(memory.cast());
        // SAFETY: the caller's promise.
        unsafe {
            scratch.bias.write_bytes(0, self.columns);
            scratch.zeros.write_bytes(0, self.columns.max(self.channels));
        }
        scratch
    }
}
