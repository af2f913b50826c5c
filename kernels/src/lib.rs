//! The loops that `melior_tosa::jit` runs. Use that: nothing here is stable.
//!
//! They are a crate of their own so that a debug build can optimize them alone. A kernel takes all
//! sizes as values, so nothing is compiled at run time. It allocates nothing, and computes each
//! element in the same order however its items are shared out.

#![warn(clippy::undocumented_unsafe_blocks)]

mod argmax;
mod copy;
pub mod elementwise;
mod fourier;
mod indexing;
mod instructions;
mod memory;
mod numbers;
mod reach;
mod strided;
mod transpose;
pub mod windows;

use std::fmt::Debug;
use std::ops::Range;

pub use argmax::ArgMax;
pub use copy::{Move, Movement};
pub use fourier::Fourier;
pub use indexing::{Gather, Rows, Scatter};
pub use instructions::Instructions;
pub use memory::{Access, Address, Axis, Memory};
pub use numbers::{Number, Stored, odd_f32, odd_f64};
pub use reach::Reach;
pub use strided::copy_strided;

/// The alignment of scratch memory, in bytes.
pub const LINE: usize = 64;

/// One step of a run, as items of work that do not depend on each other.
pub trait Kernel: Debug + Send + Sync {
    fn items(&self) -> usize;

    /// Roughly the cycles that all items take, which tells whether threads pay.
    fn cost(&self) -> usize;

    /// Whether it checks its data, and so must run even if nothing reads its result.
    fn can_fail(&self) -> bool {
        false
    }

    /// The bytes that each worker needs.
    fn scratch(&self) -> usize {
        0
    }

    /// All that it can read and write, apart from its scratch memory.
    fn reaches(&self) -> Vec<Reach>;

    /// # Safety
    ///
    /// Each of its [`reaches`](Self::reaches) lies within its buffer, and is aligned. What it
    /// writes overlaps nothing else that it reads, and is used meanwhile only by its other items.
    /// The worker's scratch memory is its own, and its instructions are available.
    unsafe fn run(&self, worker: &Worker, items: Range<usize>) -> Result<(), Fault>;
}

/// What one thread works with.
pub struct Worker<'a> {
    pub instructions: Instructions,
    pub memory: Memory<'a>,
    pub scratch: *mut u8,
}

/// A check that failed, by the number that the caller gave it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault(pub usize);

/// Piece `index` of `total` things, cut as evenly as can be.
#[inline]
pub fn share(total: usize, pieces: usize, index: usize) -> Range<usize> {
    let (each, extra) = (total / pieces, total % pieces);
    let start = |index: usize| index * each + index.min(extra);
    start(index)..start(index + 1)
}

/// Like [`share`], but cut between whole `unit`s. The first piece is the largest.
fn share_in_units(total: usize, unit: usize, pieces: usize, index: usize) -> Range<usize> {
    let units = share(total.div_ceil(unit), pieces, index);
    unit * units.start..total.min(unit * units.end)
}
