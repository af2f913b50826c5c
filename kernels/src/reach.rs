//! Which bytes a kernel can touch, so that a plan can be checked before it runs.

use std::ops::Range;

use crate::{Access, Address, Axis};

/// The elements of one buffer from the lowest that a kernel touches to the highest.
#[derive(Clone, Debug)]
pub struct Reach {
    pub buffer: usize,
    /// Empty if there are no elements.
    pub bytes: Range<i128>,
    /// The bytes in an element, to which it must be aligned.
    pub width: usize,
    pub is_written: bool,
}

impl Reach {
    /// `axes` gives each one's size, and its stride in elements.
    pub fn new(address: Address, width: usize, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let mut bytes = address.byte as i128..address.byte as i128 + width as i128;
        for (size, stride) in axes {
            if size == 0 {
                bytes = 0..0;
                break;
            }
            let distance = ((size - 1) as i128 * stride as i128).saturating_mul(width as i128);
            bytes = bytes.start.saturating_add(distance.min(0))..bytes.end.saturating_add(distance.max(0));
        }
        Self { buffer: address.buffer, bytes, width, is_written: false }
    }

    pub(crate) fn dense(address: Address, width: usize, count: usize) -> Self {
        Self::new(address, width, [(count, 1)])
    }

    /// Of the first `count` elements of `access`, and of `inner` more at each.
    pub(crate) fn of_access(access: &Access, width: usize, count: usize, inner: Axis) -> Self {
        // The outermost axis takes whatever is left of an index, so only `count` bounds it.
        let (outermost, others) = access.axes().split_last().expect("an access has an axis");
        let rest = others.iter().fold(count, |rest, axis| rest.div_ceil(axis.size.max(1)));
        let axes = others.iter().chain([&inner]).map(|axis| (axis.size, axis.stride));
        Self::new(access.address, width, axes.chain([(rest, outermost.stride)]))
    }

    pub(crate) fn written(self) -> Self {
        Self { is_written: true, ..self }
    }

    /// Whether it lies, aligned, in a buffer of so many bytes.
    pub fn fits(&self, length: usize) -> bool {
        let Range { start, end } = self.bytes;
        start >= 0 && end <= length as i128 && start % self.width as i128 == 0
    }
}
