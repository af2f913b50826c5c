//! Where elements are.

use smallvec::SmallVec;

/// The start of each buffer in one run.
#[derive(Clone, Copy)]
pub struct Memory<'a>(pub &'a [*mut u8]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub buffer: usize,
    pub byte: isize,
}

impl Memory<'_> {
    #[inline(always)]
    pub fn at<T>(self, address: Address) -> *mut T {
        self.0[address.buffer].wrapping_offset(address.byte).cast()
    }
}

/// `size` elements, `stride` elements apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub size: usize,
    pub stride: isize,
}

/// The place of each element of a tensor, by its row-major index.
///
/// Axes that continue each other are merged, so two accesses are equal if they visit the same places.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub address: Address,
    /// Innermost first, and at least one.
    axes: SmallVec<[Axis; 3]>,
}

impl Access {
    /// `axes` has the outermost first.
    pub fn new(address: Address, axes: impl DoubleEndedIterator<Item = Axis>) -> Self {
        let mut merged = SmallVec::<[Axis; 3]>::new();
        for axis in axes.rev().filter(|axis| axis.size != 1) {
            match merged.last_mut() {
                Some(inner) if axis.stride == inner.stride * inner.size as isize => inner.size *= axis.size,
                _ => merged.push(axis),
            }
        }
        if merged.is_empty() {
            merged.push(Axis { size: 1, stride: 0 });
        }
        Self { address, axes: merged }
    }

    /// Innermost first.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    #[inline(always)]
    pub fn inner(&self) -> Axis {
        self.axes[0]
    }

    /// How many different places there are, at most.
    pub(crate) fn distinct(&self) -> usize {
        self.axes.iter().filter(|axis| axis.stride != 0).map(|axis| axis.size).product()
    }

    /// Where element `index` is, and how its neighbours follow.
    #[inline(always)]
    pub(crate) fn locate(&self, mut index: usize) -> Place {
        let mut place = Place { offset: 0, left: [1, 1] };
        for (level, axis) in self.axes.iter().enumerate() {
            let mut position = index;
            if level + 1 < self.axes.len() {
                (index, position) = (index / axis.size, index % axis.size);
            }
            place.offset += position as isize * axis.stride;
            if level < 2 {
                place.left[level] = axis.size - position;
            }
        }
        place
    }
}

pub(crate) struct Place {
    pub offset: isize,
    /// The positions from here to the end of the innermost axis, and of the next.
    pub left: [usize; 2],
}

/// Asks for a cache line that will be needed soon. Any address will do.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast())
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
