//! Rows picked by index.

use std::ops::Range;

use crate::windows::PANEL;
use crate::{Address, Fault, Kernel, Reach, Worker};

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
    /// The table, the indices and the picked rows.
    fn parts(&self) -> [Reach; 3] {
        let table = match self.layout {
            Rows::Strided { batch, row, channel } => {
                let axes = [(self.batches, batch), (self.rows, row), (self.channels, channel)];
                Reach::new(self.table, self.width, axes)
            }
            Rows::Packed => Reach::dense(self.table, self.width, self.rows * self.channels),
        };
        let indices = [(self.batches, self.index_pitch as isize), (self.picks, 1)];
        [
            table,
            Reach::new(self.indices, size_of::<i64>(), indices),
            Reach::dense(self.picked, self.width, self.batches * self.picks * self.channels),
        ]
    }

    /// Copies the rows of `picks` out of the table, or into it.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::run`](crate::Kernel::run), with `T` of the kernel's width.
    #[inline(always)]
    unsafe fn each_run<T, const SCATTERS: bool>(
        &self,
        worker: &Worker,
        picks: Range<usize>,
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
            let (runs, length) =
                if step == 1 && self.channels > 4 { (1, self.channels) } else { (self.channels, 1) };
            for run in 0..runs {
                let (stored, picked) =
                    (table.wrapping_offset(start + run as isize * step), picked.wrapping_add(run));
                let (source, target) = if SCATTERS { (picked, stored) } else { (stored, picked) };
                // SAFETY: the row has been checked, and the caller vouches for every row.
                unsafe {
                    if length == 1 {
                        target.write(source.read())
                    } else {
                        target.copy_from_nonoverlapping(source, length)
                    }
                }
            }
            picked = picked.wrapping_add(self.channels);
            (batch, pick) = if pick + 1 == self.picks { (batch + 1, 0) } else { (batch, pick + 1) };
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Kernel::run`](crate::Kernel::run).
    unsafe fn transfer<const SCATTERS: bool>(
        &self,
        worker: &Worker,
        picks: Range<usize>,
    ) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.width {
                1 => self.each_run::<u8, SCATTERS>(worker, picks),
                2 => self.each_run::<u16, SCATTERS>(worker, picks),
                4 => self.each_run::<u32, SCATTERS>(worker, picks),
                _ => self.each_run::<u64, SCATTERS>(worker, picks),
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

    fn reaches(&self) -> Vec<Reach> {
        let [table, indices, picked] = self.parts();
        vec![table, indices, picked.written()]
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

    fn reaches(&self) -> Vec<Reach> {
        let [table, indices, picked] = self.0.parts();
        vec![table.written(), indices, picked]
    }

    unsafe fn run(&self, worker: &Worker, items: Range<usize>) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        unsafe { self.0.transfer::<true>(worker, items.start * self.0.picks..items.end * self.0.picks) }
    }
}
