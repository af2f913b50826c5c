//! Transposes of 32-bit words: the source is dense along `rows`, and the target along `columns`.

use crate::memory::prefetch;
use crate::{Instructions, Movement};

/// The words in a cache line.
pub const SIDE: usize = 16;

type Square = [[u32; SIDE]; SIDE];

/// # Safety
///
/// The block has `SIDE` rows and columns or more, and the instructions are available.
#[inline(always)]
pub unsafe fn squares(
    instructions: Instructions,
    source: *const u32,
    target: *mut u32,
    rows: Movement,
    columns: Movement,
) {
    // SAFETY: the caller's promise.
    unsafe {
        match instructions {
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512 => instructions.enable(
                #[inline(always)]
                |_| each_square(source, target, rows, columns, turned_in_registers),
            ),
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 => instructions.enable(
                #[inline(always)]
                |_| each_square(source, target, rows, columns, turned_in_halves),
            ),
            _ => each_square(source, target, rows, columns, turned),
        }
    }
}

/// Reads and writes whole cache lines, because those of a large tensor's rows often evict each other.
///
/// # Safety
///
/// As for [`squares`], and the instructions of `turn` are available.
#[inline(always)]
unsafe fn each_square(
    source: *const u32,
    target: *mut u32,
    rows: Movement,
    columns: Movement,
    turn: unsafe fn(&Square) -> Square,
) {
    // The last squares overlap earlier ones.
    let starts = |size: usize| (0..size).step_by(SIDE).map(move |start| start.min(size - SIDE) as isize);
    let mut given = [[0; SIDE]; SIDE];
    for row in starts(rows.size) {
        for column in starts(columns.size) {
            // SAFETY: the square is within the block.
            unsafe {
                let mut start = source.offset(row + column * columns.from);
                for line in &mut given {
                    // There are more streams than a CPU follows by itself.
                    prefetch(start.wrapping_add(2 * SIDE).cast());
                    *line = *start.cast();
                    start = start.wrapping_offset(columns.from);
                }
                let mut start = target.offset(row * rows.to + column);
                for line in &turn(&given) {
                    prefetch(start.wrapping_add(2 * SIDE).cast());
                    *start.cast() = *line;
                    start = start.wrapping_offset(rows.to);
                }
            }
        }
    }
}

#[inline(always)]
fn turned(square: &Square) -> Square {
    let mut turned = [[0; SIDE]; SIDE];
    let from = square.as_ptr().cast::<u32>();
    let to = turned.as_mut_ptr().cast::<u32>();
    let within = Movement { size: SIDE, from: SIDE as isize, to: 1 };
    for first in (0..SIDE).step_by(4) {
        // SAFETY: four rows of one square go to the other.
        unsafe { four_rows(from.add(first), to.add(first * SIDE), SIDE as isize, within) };
    }
    turned
}

/// Each half of a register turns a square of four words, as SSE would.
///
/// # Safety
///
/// AVX2 is available.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn turned_in_halves(square: &Square) -> Square {
    use std::arch::x86_64::{
        _mm256_loadu2_m128i, _mm256_setzero_si256, _mm256_storeu_si256, _mm256_unpackhi_epi32,
        _mm256_unpacklo_epi32,
    };
    let mut turned = [[0; SIDE]; SIDE];
    for column in (0..SIDE).step_by(4) {
        for row in (0..SIDE).step_by(8) {
            // SAFETY: the caller's promise, and all words are within the squares.
            unsafe {
                let mut lines = [_mm256_setzero_si256(); 4];
                for (index, line) in lines.iter_mut().enumerate() {
                    let four = |row: usize| square[row + index][column..].as_ptr().cast();
                    *line = _mm256_loadu2_m128i(four(row + 4), four(row));
                }
                for _ in 0..2 {
                    let [a, b, c, d] = lines;
                    lines = [
                        _mm256_unpacklo_epi32(a, c),
                        _mm256_unpackhi_epi32(a, c),
                        _mm256_unpacklo_epi32(b, d),
                        _mm256_unpackhi_epi32(b, d),
                    ];
                }
                for (index, line) in lines.into_iter().enumerate() {
                    _mm256_storeu_si256(turned[column + index][row..].as_mut_ptr().cast(), line);
                }
            }
        }
    }
    turned
}

/// Taking words from the upper and the lower half in turn, four times over, transposes a square.
///
/// # Safety
///
/// AVX-512 is available.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn turned_in_registers(square: &Square) -> Square {
    use std::arch::x86_64::{__m512i, _mm512_permutex2var_epi32};
    use std::mem::transmute;
    let order: [u32; 2 * SIDE] = std::array::from_fn(|word| (word / 2 + word % 2 * SIDE) as u32);
    // SAFETY: the caller's promise, and all types are plain bits.
    unsafe {
        let order = transmute::<[u32; 2 * SIDE], [__m512i; 2]>(order);
        let mut lines = transmute::<Square, [__m512i; SIDE]>(*square);
        for _ in 0..SIDE.ilog2() {
            let before = lines;
            for (index, line) in lines.iter_mut().enumerate() {
                let (upper, lower) = (before[index / 2], before[index / 2 + SIDE / 2]);
                *line = _mm512_permutex2var_epi32(upper, order[index % 2], lower);
            }
        }
        transmute(lines)
    }
}

/// # Safety
///
/// The source has four consecutive elements at each column, and the target four rows `pitch` apart.
#[inline(always)]
pub unsafe fn four_rows(source: *const u32, target: *mut u32, pitch: isize, columns: Movement) {
    let whole = columns.size as isize & !3;
    // SAFETY: the four rows are within the block.
    unsafe {
        let read = |column: isize| source.offset(column * columns.from).cast::<[u32; 4]>().read();
        for column in (0..whole).step_by(4) {
            let square = transposed([read(column), read(column + 1), read(column + 2), read(column + 3)]);
            for (row, values) in (0..).zip(square) {
                target.offset(row * pitch + column).cast::<[u32; 4]>().write(values);
            }
        }
        for column in whole..columns.size as isize {
            for (row, value) in (0..).zip(read(column)) {
                *target.offset(row * pitch + column) = value;
            }
        }
    }
}

#[inline(always)]
fn transposed(square: [[u32; 4]; 4]) -> [[u32; 4]; 4] {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and both types are plain bits.
    unsafe {
        use std::arch::x86_64::{__m128, _MM_TRANSPOSE4_PS};
        let [mut a, mut b, mut c, mut d] = std::mem::transmute::<[[u32; 4]; 4], [__m128; 4]>(square);
        _MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d);
        std::mem::transmute([a, b, c, d])
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::array::from_fn(|row| square.map(|column| column[row]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_set_transposes_whole_and_overlapping_squares() {
        for instructions in Instructions::testable() {
            for (height, width) in [(SIDE, SIDE), (21, 50), (48, 17)] {
                let source: Vec<_> = (0..(height * width) as u32).collect();
                let mut target = vec![0; source.len()];
                let rows = Movement { size: height, from: 1, to: width as isize };
                let columns = Movement { size: width, from: height as isize, to: 1 };
                // SAFETY: both have the block's words, and the set is available.
                unsafe { squares(instructions, source.as_ptr(), target.as_mut_ptr(), rows, columns) };
                let expected = (0..source.len()).map(|at| source[at % width * height + at / width]);
                assert!(target.into_iter().eq(expected), "{instructions:?}, {height} by {width}");
            }
        }
    }
}
