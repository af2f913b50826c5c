//! Chains of elementwise operations and row reductions.
//!
//! A chain is a list of [`Instruction`]s. It is interpreted on one patch of elements at a time, small
//! enough for the values between instructions to stay in the first-level cache.

mod functions;
mod halves;
mod lookahead;
mod maths;
mod plain_store;
mod program;
mod reduction;
mod scaling;
mod strip;
#[cfg(test)]
mod tests;
mod transfer;
mod ways;

use std::ops::Range;

pub use functions::Function;
pub(crate) use lookahead::Lookahead;
pub(crate) use plain_store::PlainStore;
pub use program::Program;
pub use reduction::Reduction;
pub(crate) use reduction::with_reduction;
pub use scaling::Scaling;
pub(crate) use strip::{CHUNK, Patch, Strip, Varies, keep_rolled};

use crate::{Access, Address, Fault, Kernel, Number, Reach, Stored, Worker};

/// The elements in a patch, unless one row that is reduced has more.
const PATCH: usize = 2048;

/// The value of the instruction at this position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub usize);

#[derive(Clone, Debug)]
pub enum Instruction {
    /// What the kernel in front of the chain has computed.
    Source,
    Constant(Number, u64),
    Load(Access, Stored),
    Store(Access, Stored, Register),
    /// The number is that of the last input. Unused inputs repeat the first.
    Apply(Function, Number, [Register; 3]),
    /// Each row's total, in all of its elements.
    Reduce(Reduction, Number, Register),
    /// Looks an `i8` up among 256, or interpolates an `i16` among 513.
    Table(Address, Stored, Register),
    /// Fails if an element is true.
    Check(Register, Fault),
}

impl Instruction {
    fn inputs(&self) -> &[Register] {
        match self {
            Self::Source | Self::Constant(..) | Self::Load(..) => &[],
            Self::Apply(_, _, inputs) => inputs,
            Self::Store(.., input)
            | Self::Reduce(.., input)
            | Self::Table(.., input)
            | Self::Check(input, _) => std::slice::from_ref(input),
        }
    }

    fn has_effect(&self) -> bool {
        matches!(self, Self::Store(..) | Self::Check(..))
    }

    /// Which instructions a store or a check depends on, those included.
    pub fn needed(instructions: &[Self], is_wanted: impl Fn(&Self) -> bool) -> Vec<bool> {
        let mut needed = vec![false; instructions.len()];
        for (index, instruction) in instructions.iter().enumerate().rev() {
            needed[index] |= instruction.has_effect() && is_wanted(instruction);
            if needed[index] {
                instruction.inputs().iter().for_each(|input| needed[input.0] = true);
            }
        }
        needed
    }
}

/// A chain with no kernel in front of it.
#[derive(Debug)]
pub struct Elementwise {
    program: Program,
    count: usize,
    row: usize,
    patch_rows: usize,
    patch_columns: usize,
}

impl Elementwise {
    /// `reduced_row` is the length of the rows, if the chain reduces them.
    pub fn new(program: Program, count: usize, reduced_row: Option<usize>) -> Self {
        // Rows along which every tensor is regular let patches be used where they lie.
        let regular = program.accesses().map(|access| access.inner().size).min().unwrap_or(count);
        let suits = regular.is_multiple_of(CHUNK) || regular > 4 * CHUNK;
        let row = reduced_row.unwrap_or(if suits { regular } else { count });
        let patch_columns = reduced_row.unwrap_or(row.min(PATCH));
        let patch_rows = (PATCH / patch_columns.next_multiple_of(CHUNK)).max(1);
        Self { program: program.with_columns(patch_columns), count, row, patch_rows, patch_columns }
    }

    fn patch(&self, item: usize) -> Patch {
        let across = self.row.div_ceil(self.patch_columns);
        let (row, column) = (item / across * self.patch_rows, item % across * self.patch_columns);
        Patch {
            first: row * self.row + column,
            pitch: self.row,
            rows: self.patch_rows.min(self.count / self.row - row),
            columns: self.patch_columns.min(self.row - column),
        }
    }
}

impl Kernel for Elementwise {
    fn items(&self) -> usize {
        (self.count / self.row).div_ceil(self.patch_rows) * self.row.div_ceil(self.patch_columns)
    }

    fn cost(&self) -> usize {
        self.program.cost(self.count)
    }

    fn scratch(&self) -> usize {
        self.program.scratch()
    }

    fn reaches(&self) -> Vec<Reach> {
        self.program.reaches(self.count).collect()
    }

    unsafe fn run(&self, worker: &Worker, items: Range<usize>) -> Result<(), Fault> {
        let end = items.end;
        first_fault(items.map(|item| {
            let next = match item + 1 < end {
                true => self.program.lookahead(worker, self.patch(item + 1)),
                false => Lookahead::NONE,
            };
            // SAFETY: the caller's promise.
            unsafe { self.program.run(worker, self.patch(item), Strip::NONE, next) }
        }))
    }
}

/// The earliest check that fails anywhere, so that the error does not depend on how work is cut.
pub(crate) fn first_fault(outcomes: impl Iterator<Item = Result<(), Fault>>) -> Result<(), Fault> {
    outcomes.filter_map(Result::err).min_by_key(|fault| fault.0).map_or(Ok(()), Err)
}
