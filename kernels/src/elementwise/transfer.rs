//! Between tensors in memory and registers.

use half::bf16;

use super::halves;
use super::strip::{CHUNK, Patch, Strip, Varies, keep_rolled};
use crate::{Access, Stored, Worker};

/// A patch whose rows and columns are evenly spaced in memory.
#[derive(Clone, Copy)]
struct Grid {
    offset: isize,
    pitch: isize,
    step: isize,
}

#[inline(always)]
fn grid(access: &Access, patch: Patch) -> Option<Grid> {
    let place = access.locate(patch.first);
    let inner = access.inner();
    let below = patch.rows - 1;
    let pitch = if below * patch.pitch + patch.columns <= place.left[0] {
        patch.pitch as isize * inner.stride
    } else if patch.columns <= place.left[0] && patch.pitch == inner.size && below < place.left[1] {
        access.axes()[1].stride
    } else {
        return None;
    };
    Some(Grid { offset: place.offset, pitch, step: inner.stride })
}

/// The patch where it lies in a tensor with elements of `width` bytes, if whole chunks are there.
#[inline(always)]
pub fn in_place(worker: &Worker, access: &Access, width: usize, patch: Patch) -> Option<Strip> {
    let grid = grid(access, patch).filter(|grid| grid.step == 1 && patch.columns >= CHUNK)?;
    let start = worker.memory.at::<u8>(access.address).wrapping_offset(grid.offset * width as isize);
    Some(Strip { start, pitch: grid.pitch * width as isize, step: width })
}

/// Calls `visit` with the row, first column, length and offset of each evenly spaced run.
#[inline(always)]
fn each_run(
    access: &Access,
    patch: Patch,
    grid: Option<Grid>,
    mut visit: impl FnMut(usize, usize, usize, isize),
) {
    let inner = access.inner();
    for row in 0..patch.rows {
        let (mut column, mut following, mut next) = (0, 0, 0);
        while column < patch.columns {
            let (offset, length) = if let Some(grid) = grid {
                (grid.offset + row as isize * grid.pitch, patch.columns)
            } else if following > 0 {
                following -= 1;
                next += access.axes()[1].stride;
                (next, inner.size)
            } else {
                let place = access.locate(patch.first + row * patch.pitch + column);
                following = place.left[1] - 1;
                next = place.offset - (inner.size - place.left[0]) as isize * inner.stride;
                (place.offset, place.left[0])
            };
            let length = length.min(patch.columns - column);
            visit(row, column, length, offset);
            column += length;
        }
    }
}

/// # Safety
///
/// Both runs have `length` elements, and lie apart.
#[inline(always)]
unsafe fn convert_run<A: Copy, B: Copy + Default>(
    (source, from): (*const A, isize),
    (target, to): (*mut B, isize),
    length: usize,
    convert: &impl Fn(A) -> B,
) {
    // SAFETY: both runs have `length` elements.
    unsafe {
        if length >= CHUNK && to == 1 && (from == 0 || from == 1) {
            let repeated = [*source; CHUNK];
            // The last chunk overlaps the one before it.
            for start in (0..length).step_by(CHUNK).map(|start| start.min(length - CHUNK)) {
                let chunk = if from == 0 { repeated } else { *source.add(start).cast::<[A; CHUNK]>() };
                convert_chunk(chunk, target.add(start), convert);
            }
        } else {
            for index in 0..length as isize {
                *target.offset(index * to) = convert(*source.offset(index * from));
                keep_rolled();
            }
        }
    }
}

/// # Safety
///
/// The target has room for a chunk.
#[inline(always)]
unsafe fn convert_chunk<A: Copy, B: Copy + Default>(
    chunk: [A; CHUNK],
    target: *mut B,
    convert: &impl Fn(A) -> B,
) {
    let mut converted = [B::default(); CHUNK];
    for lane in 0..CHUNK {
        converted[lane] = convert(chunk[lane]);
    }
    // SAFETY: the caller has room for a chunk.
    unsafe { *target.cast() = converted };
    keep_rolled();
}

/// The usual case of dense rows, which are often too short to pay for `each_run`.
///
/// # Safety
///
/// Both strips hold the patch, whose rows have a chunk or more.
#[inline(always)]
unsafe fn convert_rows<A: Copy, B: Copy + Default>(
    worker: &Worker,
    source: Strip,
    target: Strip,
    patch: Patch,
    convert: impl Fn(A) -> B,
) {
    // SAFETY: the rows have a chunk or more, and the last chunk overlaps the one before it.
    unsafe {
        worker.instructions.enable(
            #[inline(always)]
            move |_| {
                // Copies, since what a closure holds is read again after every store.
                let source = source;
                let target = target;
                let Patch { rows, columns, .. } = patch;
                let last = columns - CHUNK;
                for row in 0..rows {
                    let source = source.row::<A>(row);
                    let target = target.row::<B>(row).cast_mut();
                    let mut start = 0;
                    while start < last {
                        convert_chunk(*source.add(start).cast(), target.add(start), &convert);
                        start += CHUNK;
                    }
                    convert_chunk(*source.add(last).cast(), target.add(last), &convert);
                }
            },
        )
    }
}

/// # Safety
///
/// `access` holds the patch as `A`, and `output` is a slot that fits it as `B`.
#[inline(always)]
unsafe fn read<A: Copy, B: Copy + Default>(
    worker: &Worker,
    access: &Access,
    mut patch: Patch,
    output: *mut u8,
    convert: impl Fn(A) -> B,
) -> Strip {
    if let Some(source) = in_place(worker, access, size_of::<A>(), patch) {
        if size_of::<A>() == size_of::<B>() {
            return source;
        }
        let varies = Varies { by_row: source.pitch != 0, by_column: true };
        let strip = Strip::packed(output, size_of::<B>(), patch.columns, varies);
        patch.rows = if varies.by_row { patch.rows } else { 1 };
        // SAFETY: the rows are those of the tensor, and of the slot.
        unsafe { convert_rows(worker, source, strip, patch, convert) };
        return strip;
    }
    let base = worker.memory.at::<A>(access.address);
    let grid = grid(access, patch);
    let varies = Varies {
        by_row: grid.is_none_or(|grid| grid.pitch != 0),
        by_column: grid.is_none_or(|grid| grid.step != 0),
    };
    let strip = Strip::packed(output, size_of::<B>(), patch.columns, varies);
    patch.rows = if varies.by_row { patch.rows } else { 1 };
    patch.columns = if varies.by_column { patch.columns } else { CHUNK };
    let step = access.inner().stride;
    // SAFETY: the runs are elements of the tensor, and of the slot.
    unsafe {
        worker.instructions.enable(
            #[inline(always)]
            |_| {
                each_run(
                    access,
                    patch,
                    grid,
                    #[inline(always)]
                    |row, column, length, offset| {
                        let target = strip.row::<B>(row).add(column).cast_mut();
                        convert_run((base.offset(offset), step), (target, 1), length, &convert);
                    },
                )
            },
        )
    }
    strip
}

/// # Safety
///
/// `strip` holds the patch as `A`, and `access` has room for it as `B`.
#[inline(always)]
unsafe fn write<A: Copy, B: Copy + Default>(
    worker: &Worker,
    access: &Access,
    patch: Patch,
    strip: Strip,
    convert: impl Fn(A) -> B,
) {
    if let Some(target) = in_place(worker, access, size_of::<B>(), patch)
        && strip.step != 0
    {
        // The instruction that made the values may have put them there.
        if target.start != strip.start {
            // SAFETY: the rows are those of the strip, and of the tensor.
            unsafe { convert_rows(worker, strip, target, patch, convert) };
        }
        return;
    }
    let base = worker.memory.at::<B>(access.address);
    let step = access.inner().stride;
    let grid = grid(access, patch);
    // SAFETY: the runs are elements of the strip, and of the tensor.
    unsafe {
        worker.instructions.enable(
            #[inline(always)]
            |_| {
                each_run(
                    access,
                    patch,
                    grid,
                    #[inline(always)]
                    |row, column, length, offset| {
                        let source = (strip.element::<A>(row, column), isize::from(strip.step != 0));
                        // A row's total is stored once.
                        let length = if step == 0 { 1 } else { length };
                        convert_run(source, (base.offset(offset), step), length, &convert);
                    },
                )
            },
        )
    }
}

/// # Safety
///
/// The tensor holds `stored`, and `output` has room for the patch.
pub unsafe fn load(worker: &Worker, access: &Access, stored: Stored, patch: Patch, output: *mut u8) -> Strip {
    // SAFETY: the caller's promise.
    unsafe {
        match stored {
            Stored::I8 => read::<i8, i32>(worker, access, patch, output, i32::from),
            Stored::U8 => read::<u8, i32>(worker, access, patch, output, i32::from),
            Stored::I16 => read::<i16, i32>(worker, access, patch, output, i32::from),
            Stored::U16 => read::<u16, i32>(worker, access, patch, output, i32::from),
            Stored::F16 => read(worker, access, patch, output, halves::widen),
            Stored::BF16 => read(worker, access, patch, output, bf16::to_f32_const),
            Stored::Plain(number) if number.width() == 4 => {
                read(worker, access, patch, output, |bits: u32| bits)
            }
            Stored::Plain(_) => read(worker, access, patch, output, |bits: u64| bits),
        }
    }
}

/// # Safety
///
/// The tensor holds `stored`, and the strip the number that goes with it.
pub unsafe fn store(worker: &Worker, access: &Access, stored: Stored, patch: Patch, strip: Strip) {
    // SAFETY: the caller's promise.
    unsafe {
        match stored {
            Stored::I8 | Stored::U8 => write(worker, access, patch, strip, |value: i32| value as u8),
            Stored::I16 | Stored::U16 => write(worker, access, patch, strip, |value: i32| value as u16),
            Stored::F16 => write(worker, access, patch, strip, halves::narrow),
            Stored::BF16 => write(worker, access, patch, strip, bf16::from_f32_const),
            Stored::Plain(number) if number.width() == 4 => {
                write(worker, access, patch, strip, |bits: u32| bits)
            }
            Stored::Plain(_) => write(worker, access, patch, strip, |bits: u64| bits),
        }
    }
}
