//! The position of the first maximum.

use std::ops::Range;

use crate::numbers::{Scalar, with_number};
use crate::{Access, Address, Axis, Fault, Kernel, Number, Reach, Worker};

#[derive(Debug)]
pub struct ArgMax {
    pub number: Number,
    /// The first element of each search.
    pub starts: Access,
    pub searched: Axis,
    /// An `i64` for each search.
    pub output: Address,
    pub count: usize,
    pub ignore_nan: bool,
}

impl ArgMax {
    /// # Safety
    ///
    /// As for [`Kernel::run`](crate::Kernel::run).
    unsafe fn search<T: Scalar>(&self, worker: &Worker, item: usize) -> usize {
        let start =
            worker.memory.at::<T>(self.starts.address).wrapping_offset(self.starts.locate(item).offset);
        let mut best: Option<(usize, T)> = None;
        for position in 0..self.searched.size {
            // SAFETY: an element that `run`'s caller vouches for.
            let value = unsafe { *start.offset(position as isize * self.searched.stride) };
            if value.is_nan() {
                if !self.ignore_nan {
                    return position;
                }
            } else if best.is_none_or(|(_, greatest)| value > greatest) {
                best = Some((position, value));
            }
        }
        best.map_or(0, |(position, _)| position)
    }
}

impl Kernel for ArgMax {
    fn items(&self) -> usize {
        self.count
    }

    fn cost(&self) -> usize {
        2 * self.count * self.searched.size
    }

    fn reaches(&self) -> Vec<Reach> {
        vec![
            Reach::of_access(&self.starts, self.number.width(), self.count, self.searched),
            Reach::dense(self.output, size_of::<i64>(), self.count).written(),
        ]
    }

    unsafe fn run(&self, worker: &Worker, items: Range<usize>) -> Result<(), Fault> {
        for item in items {
            // SAFETY: the caller's promise.
            unsafe {
                let position = with_number!(self.number, T => self.search::<T>(worker, item));
                *worker.memory.at::<i64>(self.output).add(item) = position as i64;
            }
        }
        Ok(())
    }
}
