//! A tensor as strides over a buffer. Making one moves no data.

use melior_tosa_kernels::{Access, Address, Axis, Number, Stored};
use smallvec::SmallVec;

use crate::error::error;
use crate::types::sizes::{Shown, Sizes};
use crate::{ElementType, Result};

pub type Shape = SmallVec<[usize; 6]>;

#[derive(Clone)]
pub struct View {
    pub buffer: usize,
    pub element: ElementType,
    /// In elements.
    pub offset: isize,
    pub axes: SmallVec<[Axis; 4]>,
    /// Whether no other op will read these elements.
    pub is_sole: bool,
}

pub fn stored(element: ElementType) -> Stored {
    match element.container() {
        ElementType::F32 => Stored::Plain(Number::F32),
        ElementType::F64 => Stored::Plain(Number::F64),
        ElementType::I32 => Stored::Plain(Number::I32),
        ElementType::I64 => Stored::Plain(Number::I64),
        ElementType::F16 => Stored::F16,
        ElementType::BF16 => Stored::BF16,
        ElementType::I16 => Stored::I16,
        ElementType::U16 => Stored::U16,
        ElementType::I8 => Stored::I8,
        _ => Stored::U8,
    }
}

/// The element type that holds every value of a register.
pub fn element_of(number: Number) -> ElementType {
    match number {
        Number::F32 => ElementType::F32,
        Number::F64 => ElementType::F64,
        Number::I32 => ElementType::I32,
        Number::I64 => ElementType::I64,
    }
}

pub fn to_shape(sizes: &[i64]) -> Shape {
    sizes.iter().map(|&size| size as usize).collect()
}

pub fn to_sizes(shape: &[usize]) -> Sizes {
    shape.iter().map(|&size| size as i64).collect()
}

impl View {
    /// Row-major, from the start of a buffer.
    pub fn dense(buffer: usize, element: ElementType, shape: &[usize]) -> Self {
        let mut axes: SmallVec<[Axis; 4]> = shape.iter().map(|&size| Axis { size, stride: 0 }).collect();
        let mut stride = 1;
        for axis in axes.iter_mut().rev() {
            axis.stride = stride;
            stride *= axis.size as isize;
        }
        Self { buffer, element, offset: 0, axes, is_sole: true }
    }

    pub fn shape(&self) -> Shape {
        self.axes.iter().map(|axis| axis.size).collect()
    }

    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.size).product()
    }

    pub fn number(&self) -> Number {
        stored(self.element).number()
    }

    pub fn address(&self) -> Address {
        Address { buffer: self.buffer, byte: self.offset * self.element.width() as isize }
    }

    pub fn access(&self) -> Access {
        self.repeated_access(1)
    }

    /// With each element `times` in a row.
    pub fn repeated_access(&self, times: usize) -> Access {
        Access::new(self.address(), self.axes.iter().copied().chain([Axis { size: times, stride: 0 }]))
    }

    pub fn is_dense(&self) -> bool {
        self.count() <= 1 || matches!(self.access().axes(), [Axis { stride: 1, .. }])
    }

    pub fn permuted(&self, order: &[usize]) -> Self {
        Self { axes: order.iter().map(|&axis| self.axes[axis]).collect(), ..self.clone() }
    }

    /// The reverse of `permuted`.
    pub fn restored(&self, order: &[usize]) -> Self {
        let mut restored = self.clone();
        order.iter().zip(&self.axes).for_each(|(&place, &axis)| restored.axes[place] = axis);
        restored
    }

    /// The axes from the longest stride to the shortest. Those that go nowhere come first.
    pub fn memory_order(&self) -> Shape {
        let mut order: Shape = (0..self.axes.len()).collect();
        order.sort_by_key(|&axis| match self.axes[axis] {
            Axis { size: 1, .. } | Axis { stride: 0, .. } => isize::MIN,
            Axis { stride, .. } => -stride.abs(),
        });
        order
    }

    pub fn sliced(&self, axis: usize, start: usize, size: usize) -> Self {
        let mut part = self.clone();
        part.offset += start as isize * self.axes[axis].stride;
        part.axes[axis].size = size;
        part
    }

    pub fn reversed(&self, axis: usize) -> Self {
        let Axis { size, stride } = self.axes[axis];
        let mut reversed = self.sliced(axis, size - 1, size);
        reversed.axes[axis].stride = -stride;
        reversed
    }

    /// `axis` as `outer` runs of equal length.
    pub fn split(&self, axis: usize, outer: usize) -> Self {
        let mut split = self.clone();
        split.axes[axis].size /= outer;
        let Axis { size, stride } = split.axes[axis];
        split.axes.insert(axis, Axis { size: outer, stride: stride * size as isize });
        split
    }

    /// The same elements in the same order, if strides can say that.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let mut reshaped = Self {
            offset: self.offset,
            is_sole: self.is_sole,
            ..Self::dense(self.buffer, self.element, shape)
        };
        if self.count() == 0 {
            return Some(reshaped);
        }
        let access = self.access();
        let mut runs = access.axes().iter().copied();
        let mut run = runs.next()?;
        for axis in reshaped.axes.iter_mut().rev() {
            if run.size == 1 && axis.size > 1 {
                run = runs.next()?;
            }
            if !run.size.is_multiple_of(axis.size) {
                return None;
            }
            axis.stride = run.stride;
            run = Axis { size: run.size / axis.size, stride: run.stride * axis.size as isize };
        }
        Some(reshaped)
    }

    /// Aligns the last axes, and repeats those of size 1.
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let mut axes: SmallVec<[Axis; 4]> = shape.iter().map(|&size| Axis { size, stride: 0 }).collect();
        let mut wanted = axes.iter_mut().rev();
        for own in self.axes.iter().rev() {
            match wanted.next() {
                Some(axis) if axis.size == own.size => *axis = *own,
                _ if own.size == 1 => {}
                _ => {
                    let own = to_sizes(&self.shape());
                    let wanted = to_sizes(shape);
                    return Err(error!(
                        Invalid,
                        "an operand is {}, and the result is {}",
                        Shown(&own),
                        Shown(&wanted)
                    ));
                }
            }
        }
        Ok(Self { axes, ..self.clone() })
    }

    /// With one element left of each axis that only repeats and that `may_shrink`.
    pub fn shrunk(&self, may_shrink: impl Fn(usize) -> bool) -> Self {
        let mut shrunk = self.clone();
        for (index, axis) in shrunk.axes.iter_mut().enumerate() {
            if axis.stride == 0 && may_shrink(index) {
                axis.size = axis.size.min(1);
            }
        }
        shrunk
    }
}
