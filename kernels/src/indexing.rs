//! Rows picked by index.

use std::ops::Range;

use crate::windows::PANEL;
use crate::{Address, Fault, Kernel, Worker};

/// How a table of `[batches][rows][channels]` lies in memory, in elements.
#[derive(Clone, Copy, Debug)]
pub enum Rows {
    Strided {
        batch: isize,
        row: isize,
        channel: isize,
    },
    /// One batch, whose rows are the columns of a packed matrix: a tied embedding.
    Packed,
}

/// `picked[batch][pick] = table[batch][indices[batch][pick]]`.
#[derive(Clone, Copy, Debug)]
pub struct Gather {
    pub table: Address,
    pub layout: Rows,
    /// `i64`s.
    pub indices: Address,
    /// From one batch's indices to the next's.
    pub index_pitch: usize,
    pub picked: Address,
    /// The bytes in an element.
    pub width: usize,
    pub batches: usize,
    pub rows: usize,
    pub picks: usize,
    pub channels: usize,
    pub fault: Fault,
}

/// A [`Gather`] the other way round. The last of several writes to a row wins.
#[derive(Debug)]
pub struct Scatter(pub Gather);

impl Gather {
    /// Calls `copy` with a place in the table, its place among the picked, and a count of elements.
    #[inline(always)]
    unsafe fn each_run<T>(
        &self,
        worker: &Worker,
        picks: Range<usize>,
        copy: impl Fn(*mut T, *mut T, usize),
    ) -> Result<(), Fault> {
        let (table, indices) = (worker.memory.at::<T>(self.table), worker.memory.at::<i64>(self.indices));
        let mut picked = worker.memory.at::<T>(self.picked).wrapping_add(picks.start * self.channels);
        let (mut batch, mut pick) = (picks.start / self.picks, picks.start % self.picks);
        for _ in picks {
            // SAFETY: `run`'s caller vouches for the indices' memory.
            let index = unsafe { *indices.add(batch * self.index_pitch + pick) };
            let index = usize::try_from(index).ok().filter(|&index| index < self.rows).ok_or(self.fault)?;
            let (start, step) = match self.layout {
                Rows::Strided { batch: pitch, row, channel } => {
                    (batch as isize * pitch + index as isize * row, channel)
                }
                Rows::Packed => {
                    let first = index - index % PANEL;
                    ((first * self.channels + index % PANEL) as isize, PANEL.min(self.rows - first) as isize)
                }
            };
            if step == 1 && self.channels > 4 {
                copy(table.wrapping_offset(start), picked, self.channels);
            } else {
                for channel in 0..self.channels {
                    copy(
                        table.wrapping_offset(start + channel as isize * step),
                        picked.wrapping_add(channel),
                        1,
                    );
                }
            }
            picked = picked.wrapping_add(self.channels);
            (batch, pick) = if pick + 1 == self.picks { (batch + 1, 0) } else { (batch, pick + 1) };
        }
        Ok(())
    }

    unsafe fn transfer<const SCATTERS: bool>(
        &self,
        worker: &Worker,
        picks: Range<usize>,
    ) -> Result<(), Fault> {
        #[inline(always)]
        fn copy<T, const SCATTERS: bool>(table: *mut T, picked: *mut T, count: usize) {
            let (source, target) = if SCATTERS { (picked, table) } else { (table, picked) };
            // SAFETY: `each_run` has checked the row, and `run`'s caller vouches for every row.
            unsafe { target.copy_from_nonoverlapping(source, count) }
        }
        // SAFETY: the caller's promise.
        unsafe {
            match self.width {
                1 => self.each_run(worker, picks, copy::<u8, SCATTERS>),
                2 => self.each_run(worker, picks, copy::<u16, SCATTERS>),
                4 => self.each_run(worker, picks, copy::<u32, SCATTERS>),
                _ => self.each_run(worker, picks, copy::<u64, SCATTERS>),
            }
        }
    }
}

impl Kernel for Gather {
    fn items(&self) -> usize {
        self.batches * self.picks
    }

    fn cost(&self) -> usize {
        self.items() * (4 + self.channels / 2)
    }

    fn can_fail(&self) -> bool {
        true
    }

    unsafe fn run(&self, worker: &Worker, items: Range<usize>) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        unsafe { self.transfer::<false>(worker, items) }
    }
}

impl Kernel for Scatter {
    fn items(&self) -> usize {
        self.0.batches
    }

    fn cost(&self) -> usize {
        self.0.cost()
    }

    fn can_fail(&self) -> bool {
        true
    }

    unsafe fn run(&self, worker: &Worker, items: Range<usize>) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        unsafe { self.0.transfer::<true>(worker, items.start * self.0.picks..items.end * self.0.picks) }
    }
}
