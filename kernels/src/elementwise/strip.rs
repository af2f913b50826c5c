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

/// Whole chunks can be read, and lanes past the patch's last column hold anything.
#[derive(Clone, Copy)]
pub struct Strip {
    pub start: *const u8,
    /// The bytes to the next row; 0 if all rows are equal.
    pub pitch: isize,
    /// The bytes to the next chunk; 0 if a row repeats one value, which then fills one chunk.
    pub step: usize,
}

impl Strip {
    pub const NONE: Self = Self { start: std::ptr::null(), pitch: 0, step: 0 };

    /// Packed rows of `columns` elements, or one row, or one chunk in each.
    #[inline(always)]
    pub fn packed<T>(start: *mut u8, columns: usize, rows_differ: bool, columns_differ: bool) -> Self {
        let length = if columns_differ { columns.next_multiple_of(CHUNK) } else { CHUNK };
        Self {
            start,
            pitch: if rows_differ { (length * size_of::<T>()) as isize } else { 0 },
            step: if columns_differ { CHUNK * size_of::<T>() } else { 0 },
        }
    }

    #[inline(always)]
    pub fn row<T>(self, row: usize) -> *const T {
        self.start.wrapping_offset(row as isize * self.pitch).cast()
    }

    #[inline(always)]
    pub fn chunk<T>(self, row: usize, chunk: usize) -> *const [T; CHUNK] {
        self.row::<u8>(row).wrapping_add(chunk * self.step).cast()
    }

    #[inline(always)]
    pub fn element<T>(self, row: usize, column: usize) -> *const T {
        self.row::<T>(row).wrapping_add(if self.step == 0 { 0 } else { column })
    }
}

/// One instruction's inputs, and the scratch memory for its result.
pub struct Operands {
    pub instructions: Instructions,
    pub patch: Patch,
    pub inputs: [Strip; 3],
    pub output: *mut u8,
}

impl Operands {
    /// # Safety
    ///
    /// The inputs hold these types, and the output has room for the patch.
    #[inline(always)]
    pub unsafe fn map<A: Copy, B: Copy, C: Copy, R: Copy + Default>(
        &self,
        function: impl Fn(A, B, C, Fused) -> R,
    ) -> Strip {
        // SAFETY: the caller's promise, and strips hold whole chunks.
        unsafe {
            self.instructions.enable(
                #[inline(always)]
                |fused| {
                    let [a, b, c] = self.inputs;
                    let (rows_differ, columns_differ) =
                        (a.pitch | b.pitch | c.pitch != 0, a.step | b.step | c.step != 0);
                    let chunks = if columns_differ { self.patch.columns.div_ceil(CHUNK) } else { 1 };
                    let rows = if rows_differ { self.patch.rows } else { 1 };
                    // Rows that follow each other in every input are one long row.
                    let is_packed = |strip: Strip| strip.pitch == (chunks * strip.step) as isize;
                    let (rows, chunks) = if is_packed(a) && is_packed(b) && is_packed(c) {
                        (1, rows * chunks)
                    } else {
                        (rows, chunks)
                    };
                    let mut output = self.output.cast::<[R; CHUNK]>();
                    for row in 0..rows {
                        for chunk in 0..chunks {
                            let (a, b, c) =
                                (*a.chunk(row, chunk), *b.chunk(row, chunk), *c.chunk(row, chunk));
                            let mut result = [R::default(); CHUNK];
                            for lane in 0..CHUNK {
                                result[lane] = function(a[lane], b[lane], c[lane], fused);
                            }
                            *output = result;
                            output = output.add(1);
                            keep_rolled();
                        }
                    }
                    Strip::packed::<R>(self.output, self.patch.columns, rows_differ, columns_differ)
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
