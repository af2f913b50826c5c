//! Strided copies: transposes, slices, concats, tiles and fills.

use std::cmp::Reverse;
use std::ops::Range;

use crate::transpose::{self, SIDE};
use crate::{Address, Fault, Instructions, Kernel, Reach, Worker};

/// One axis of a copy, with its strides in elements.
#[derive(Clone, Copy, Debug)]
pub struct Movement {
    pub size: usize,
    pub from: isize,
    pub to: isize,
}

const SINGLE: Movement = Movement { size: 1, from: 0, to: 0 };

/// The elements in one item, which is a block of two axes.
const BLOCK: usize = 4096;

#[derive(Debug)]
pub struct Move {
    width: usize,
    source: Address,
    target: Address,
    outer: Vec<Movement>,
    rows: Movement,
    columns: Movement,
    block_rows: usize,
    block_columns: usize,
}

impl Move {
    /// Copies elements of `width` bytes: 1, 2, 4 or 8.
    pub fn new(width: usize, source: Address, target: Address, mut axes: Vec<Movement>) -> Self {
        axes.retain(|axis| axis.size != 1);
        axes.sort_by_key(|axis| Reverse(axis.to.abs()));
        axes.dedup_by(|inner, outer| {
            let size = inner.size as isize;
            let continues = outer.from == inner.from * size && outer.to == inner.to * size;
            if continues {
                *outer = Movement { size: outer.size * inner.size, ..*inner };
            }
            continues
        });
        let mut columns = axes.pop().unwrap_or(SINGLE);
        // A transposition walks both tensors' innermost axes, so that it uses all of each cache line.
        let across = axes.iter().position(|axis| axis.from == 1).filter(|_| columns.from.abs() > 1);
        let mut rows = across.map(|at| axes.remove(at)).or_else(|| axes.pop()).unwrap_or(SINGLE);
        if columns.size < 8 && rows.size > columns.size {
            (rows, columns) = (columns, rows);
        }
        let longest = if across.is_some() {
            (BLOCK / rows.size / SIDE).max(4) * SIDE
        } else {
            BLOCK / rows.size.min(8)
        };
        let block_columns = columns.size.min(longest);
        let block_rows = BLOCK / block_columns;
        Self { width, source, target, outer: axes, rows, columns, block_rows, block_columns }
    }

    fn blocks(&self) -> [usize; 2] {
        [self.rows.size.div_ceil(self.block_rows), self.columns.size.div_ceil(self.block_columns)]
    }

    /// # Safety
    ///
    /// As for [`Kernel::run`](crate::Kernel::run).
    unsafe fn copy_item<T: Copy>(&self, worker: &Worker, item: usize) {
        let [down, across] = self.blocks();
        let (row, column) = (item / across % down * self.block_rows, item % across * self.block_columns);
        let mut source = worker.memory.at::<T>(self.source);
        let mut target = worker.memory.at::<T>(self.target);
        let mut advance = |axis: &Movement, position: usize| {
            source = source.wrapping_offset(position as isize * axis.from);
            target = target.wrapping_offset(position as isize * axis.to);
        };
        advance(&self.rows, row);
        advance(&self.columns, column);
        let mut rest = item / across / down;
        for axis in self.outer.iter().rev() {
            advance(axis, rest % axis.size);
            rest /= axis.size;
        }
        let rows = Movement { size: self.block_rows.min(self.rows.size - row), ..self.rows };
        let columns = Movement { size: self.block_columns.min(self.columns.size - column), ..self.columns };
        // SAFETY: the block is among the elements that `run`'s caller vouches for.
        unsafe { copy_block(worker.instructions, source, target, rows, columns) }
    }
}

/// # Safety
///
/// Both blocks lie in their buffers and apart, and the instructions are available.
#[inline(always)]
unsafe fn copy_block<T: Copy>(
    instructions: Instructions,
    source: *const T,
    target: *mut T,
    rows: Movement,
    columns: Movement,
) {
    let mut first = 0;
    // SAFETY: every offset is that of an element of the block.
    unsafe {
        if rows.from == 1 && columns.to == 1 && size_of::<T>() == 4 {
            let (source, target) = (source.cast::<u32>(), target.cast::<u32>());
            if rows.size >= SIDE && columns.size >= SIDE {
                return transpose::squares(instructions, source, target, rows, columns);
            }
            first = rows.size as isize & !3;
            for row in (0..first).step_by(4) {
                transpose::four_rows(source.offset(row), target.offset(row * rows.to), rows.to, columns);
            }
        }
        for row in first..rows.size as isize {
            let (source, target) = (source.offset(row * rows.from), target.offset(row * rows.to));
            match (columns.from, columns.to) {
                (1, 1) => target.copy_from_nonoverlapping(source, columns.size),
                (0, 1) => std::slice::from_raw_parts_mut(target, columns.size).fill(*source),
                (from, to) => {
                    for column in 0..columns.size as isize {
                        *target.offset(column * to) = *source.offset(column * from);
                    }
                }
            }
        }
    }
}

impl Kernel for Move {
    fn items(&self) -> usize {
        self.outer.iter().map(|axis| axis.size).chain(self.blocks()).product()
    }

    fn cost(&self) -> usize {
        self.outer.iter().chain([&self.rows, &self.columns]).map(|axis| axis.size).product::<usize>() / 2
    }

    fn reaches(&self) -> Vec<Reach> {
        let axes = || self.outer.iter().chain([&self.rows, &self.columns]);
        vec![
            Reach::new(self.source, self.width, axes().map(|axis| (axis.size, axis.from))),
            Reach::new(self.target, self.width, axes().map(|axis| (axis.size, axis.to))).written(),
        ]
    }

    unsafe fn run(&self, worker: &Worker, items: Range<usize>) -> Result<(), Fault> {
        for item in items {
            // SAFETY: the caller's promise.
            unsafe {
                match self.width {
                    1 => self.copy_item::<u8>(worker, item),
                    2 => self.copy_item::<u16>(worker, item),
                    4 => self.copy_item::<u32>(worker, item),
                    _ => self.copy_item::<u64>(worker, item),
                }
            }
        }
        Ok(())
    }
}
