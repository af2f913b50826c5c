//! Asks for the memory that a chain will need, a little at a time, while other work goes on.

use super::strip::{CHUNK, Patch, Strip};
use crate::memory::prefetch;

/// More streams than this would push each other out of the cache.
const MOST: usize = 3;

/// A patch of some tensors, and how far it has been fetched.
pub struct Lookahead {
    strips: [Strip; MOST],
    count: usize,
    patch: Patch,
    row: usize,
    column: usize,
}

impl Lookahead {
    pub const NONE: Self = Self {
        strips: [Strip::NONE; MOST],
        count: 0,
        patch: Patch { first: 0, pitch: 0, rows: 0, columns: 0 },
        row: 0,
        column: 0,
    };

    #[inline(always)]
    pub fn new(strips: impl Iterator<Item = Strip>, patch: Patch) -> Self {
        let mut lookahead = Self { patch, ..Self::NONE };
        for (slot, strip) in lookahead.strips.iter_mut().zip(strips) {
            *slot = strip;
            lookahead.count += 1;
        }
        lookahead
    }

    /// Fetches the next `chunks` of each tensor.
    #[inline(always)]
    pub fn advance(&mut self, mut chunks: usize) {
        while self.count > 0 && chunks > 0 && self.row < self.patch.rows {
            let taken = chunks.min((self.patch.columns - self.column).div_ceil(CHUNK));
            for strip in &self.strips[..self.count] {
                (0..taken).for_each(|chunk| prefetch(strip.element(self.row, self.column + chunk * CHUNK)));
            }
            chunks -= taken;
            self.column += taken * CHUNK;
            if self.column >= self.patch.columns {
                self.row += 1;
                self.column = 0;
            }
        }
    }
}
