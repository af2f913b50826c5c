//! A checked copy, for callers that have no plan.

use crate::{Address, Axis, Instructions, Kernel, Memory, Move, Movement, Worker};

/// Fills `target` with the elements of `source` that `axes` reach from element `first`, in order.
///
/// # Panics
///
/// Unless both hold those elements, aligned, with a `width` of 1, 2, 4 or 8 bytes.
pub fn copy_strided(width: usize, source: &[u8], first: usize, axes: &[Axis], target: &mut [u8]) {
    let bytes = axes.iter().fold(width, |bytes, axis| bytes.saturating_mul(axis.size));
    assert_eq!(bytes, target.len());
    if target.is_empty() {
        return;
    }
    let starts = [source.as_ptr().cast_mut(), target.as_mut_ptr()];
    assert!([1, 2, 4, 8].contains(&width) && starts.iter().all(|start| start.addr().is_multiple_of(width)));

    let mut to = bytes / width;
    let movement = |axis: &Axis| {
        to /= axis.size;
        Movement { size: axis.size, from: axis.stride, to: to as isize }
    };
    let from = Address { buffer: 0, byte: (first * width) as isize };
    let kernel = Move::new(width, from, Address { buffer: 1, byte: 0 }, axes.iter().map(movement).collect());
    assert!(kernel.reaches().iter().all(|reach| reach.fits([source.len(), bytes][reach.buffer])));
    let worker = Worker {
        instructions: Instructions::Baseline,
        memory: Memory(&starts),
        scratch: std::ptr::null_mut(),
    };
    // SAFETY: the elements have been checked, the source is only read, and a move needs no scratch memory.
    unsafe { kernel.run(&worker, 0..kernel.items()) }.expect("a move has no checks");
}
