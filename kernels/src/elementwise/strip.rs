//! A register's values for one patch, and the loop that maps them.

use crate::Instructions;
use crate::instructions::Fused;

/// The lanes that one turn of a loop handles. Rows of a register are padded to a multiple of it.
pub const CHUNK: usize = 16;

/// Element `column` of row `row` has the row-major index `first + row * pitch + column`.
#[derive(Clone, Copy)]
pub struct Patch {
    pub first: usize,
    pub pitch: usize,
    pub rows: usize,
    pub columns: usize,
}

/// A row that is shorter than a chunk can still be read as one, whose other lanes hold anything.
#[derive(Clone, Copy)]
pub struct Strip {
    pub start: *const u8,
    /// The bytes to the next row; 0 if all rows are equal.
    pub pitch: isize,
    /// The bytes to the next element; 0 if a row repeats one value, which then fills one chunk.
    pub step: usize,
}

impl Strip {
    pub const NONE: Self = Self { start: std::ptr::null(), pitch: 0, step: 0 };

    /// Packed rows of `columns` elements, or one row, or one chunk in each.
    #[inline(always)]
    pub fn packed(start: *mut u8, width: usize, columns: usize, varies: Varies) -> Self {
        let length = if varies.by_column { columns.next_multiple_of(CHUNK) } else { CHUNK };
        Self {
            start,
            pitch: if varies.by_row { (length * width) as isize } else { 0 },
            step: if varies.by_column { width } else { 0 },
        }
    }

    #[inline(always)]
    pub fn row<T>(self, row: usize) -> *const T {
        self.start.wrapping_offset(row as isize * self.pitch).cast()
    }

    #[inline(always)]
    pub fn element<T>(self, row: usize, column: usize) -> *const T {
        self.row::<T>(row).wrapping_byte_add(column * self.step)
    }

    /// The chunk that starts at `column`.
    #[inline(always)]
    pub fn chunk<T>(self, row: usize, column: usize) -> *const [T; CHUNK] {
        self.element::<T>(row, column).cast()
    }
}

/// Along which axes of a patch a register's values may differ.
#[derive(Clone, Copy)]
pub struct Varies {
    pub by_row: bool,
    pub by_column: bool,
}

impl Varies {
    pub const BOTH: Self = Self { by_row: true, by_column: true };
}

/// One instruction's inputs, and the place of its result.
pub struct Operands<'a> {
    pub instructions: Instructions,
    pub patch: &'a Patch,
    pub inputs: [&'a Strip; 3],
    pub output: &'a Strip,
}

impl Operands<'_> {
    /// The rows and the columns to compute. A row has a chunk or more.
    #[inline(always)]
    pub fn extent(&self) -> (usize, usize) {
        let columns = if self.output.step == 0 { CHUNK } else { self.patch.columns.max(CHUNK) };
        let rows = if self.output.pitch == 0 { 1 } else { self.patch.rows };
        // Rows that follow each other everywhere are one long row.
        let is_dense = |strip: &Strip| strip.pitch == (columns * strip.step) as isize;
        if self.inputs.into_iter().all(is_dense) && is_dense(self.output) {
            (1, rows * columns)
        } else {
            (rows, columns)
        }
    }

    /// # Safety
    ///
    /// The inputs hold these types, and the output has room for the patch.
    #[inline(always)]
    pub unsafe fn map<A: Copy, B: Copy, C: Copy, R: Copy + Default>(
        &self,
        function: impl Fn(A, B, C, Fused) -> R,
    ) {
        // SAFETY: the caller's promise. Every chunk is within its row, or is the whole of a short one.
        unsafe {
            self.instructions.enable(
                #[inline(always)]
                |fused| {
                    let a = *self.inputs[0];
                    let b = *self.inputs[1];
                    let c = *self.inputs[2];
                    let output = *self.output;
                    let (rows, columns) = self.extent();
                    // The whole chunks, and then a last one that overlaps them.
                    let (mut first, mut end) = (0, columns - columns % CHUNK);
                    loop {
                        for row in 0..rows {
                            let mut column = first;
                            while column < end {
                                let a = *a.chunk(row, column);
                                let b = *b.chunk(row, column);
                                let c = *c.chunk(row, column);
                                let mut result = [R::default(); CHUNK];
                                for lane in 0..CHUNK {
                                    result[lane] = function(a[lane], b[lane], c[lane], fused);
                                }
                                *output.chunk(row, column).cast_mut() = result;
                                column += CHUNK;
                                keep_rolled();
                            }
                        }
                        if end == columns {
                            break;
                        }
                        (first, end) = (columns - CHUNK, columns);
                    }
                },
            )
        }
    }
}

/// Keeps LLVM from vectorizing across the turns of a loop, with gathers, in place of within each.
#[inline(always)]
pub fn keep_rolled() {
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
}
