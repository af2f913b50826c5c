//! Rearranging a constant's elements on the host. Callers have checked axes and ranges.

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use melior_tosa_kernels::{Axis, copy_strided};

use super::storage::Single;
use super::{AlignedBytes, Constant, Form};
use crate::Result;
use crate::types::sizes::{self, Sizes};

impl Constant {
    pub(crate) fn reshaped(&self, shape: &[i64]) -> Self {
        assert_eq!(sizes::product(shape), sizes::product(&self.shape));
        Self { shape: shape.into(), ..self.clone() }
    }

    /// The stored element at `index`, as a scalar.
    pub(crate) fn element_at(&self, index: usize) -> Self {
        let width = self.element.width();
        let mut bits = [0];
        cast_slice_mut::<i64, u8>(&mut bits)[..width]
            .copy_from_slice(&self.stored()[index * width..][..width]);
        Self {
            element: self.element,
            shape: Sizes::new(),
            bytes: Arc::new(Single(bits, width)),
            form: Form::Splat,
        }
    }

    pub(crate) fn transposed(&self, order: &[usize]) -> Result<Self> {
        let (shape, strides): (Sizes, Sizes) =
            (sizes::permuted(&self.shape, order), sizes::permuted(&sizes::strides(&self.shape), order));
        self.strided(&shape, 0, &strides)
    }

    /// `shape[axis]` elements of each axis, from `starts[axis]` in steps of `steps[axis]`.
    pub(crate) fn sliced(&self, starts: &[i64], steps: &[i64], shape: &[i64]) -> Result<Self> {
        let strides = sizes::strides(&self.shape);
        let offset = starts.iter().zip(&strides).map(|(start, stride)| start * stride).sum();
        self.strided(
            shape,
            offset,
            &steps.iter().zip(&strides).map(|(step, stride)| step * stride).collect::<Sizes>(),
        )
    }

    pub(crate) fn reversed(&self, axis: usize) -> Result<Self> {
        let (mut starts, mut steps) = (vec![0; self.shape.len()], vec![1; self.shape.len()]);
        (starts[axis], steps[axis]) = (self.shape[axis] - 1, -1);
        self.sliced(&starts, &steps, &self.shape)
    }

    pub(crate) fn tiled(&self, multiples: &[i64]) -> Result<Self> {
        let pairs = || multiples.iter().zip(&self.shape);
        let tiled = pairs()
            .map(|(&multiple, &size)| sizes::narrow(i128::from(multiple) * i128::from(size)))
            .collect::<Result<Sizes>>()?;
        sizes::check(&tiled)?;
        let shape: Sizes = pairs().flat_map(|(&multiple, &size)| [multiple, size]).collect();
        let strides: Sizes = sizes::strides(&self.shape).into_iter().flat_map(|stride| [0, stride]).collect();
        Ok(self.strided(&shape, 0, &strides)?.reshaped(&tiled))
    }

    pub(crate) fn concatenated(parts: &[Self], axis: usize) -> Result<Self> {
        let mut shape = parts[0].shape.clone();
        shape[axis] = parts.iter().map(|part| part.shape[axis]).sum();
        let width = parts[0].element.width();
        let mut joined = AlignedBytes::zeroed(sizes::count(&shape)? * width)?;
        let row = sizes::product(&shape[axis..]) as usize * width;
        let mut offset = 0;
        for part in parts.iter().filter(|part| part.count() > 0) {
            let length = sizes::product(&part.shape[axis..]) as usize * width;
            for (target, source) in
                joined.as_mut().chunks_mut(row).zip(part.expanded()?.stored().chunks(length))
            {
                target[offset..offset + length].copy_from_slice(source);
            }
            offset += length;
        }
        let form = if parts.iter().any(|part| part.form == Form::HandedOver) {
            Form::HandedOver
        } else {
            Form::Copied
        };
        Ok(Self { element: parts[0].element, shape, bytes: Arc::new(joined), form })
    }

    /// Adds `padding[2 * axis]` copies of the one-element `value` before each axis, and the next after.
    pub(crate) fn padded(&self, padding: &[i64], value: &Self) -> Result<Self> {
        let mut padded = self.clone();
        for (axis, pads) in padding.chunks(2).enumerate().filter(|(_, pads)| pads != &[0, 0]) {
            let border = |size| {
                let mut shape = padded.shape.clone();
                shape[axis] = size;
                Self { shape, form: Form::Splat, ..value.clone() }
            };
            padded = Self::concatenated(&[border(pads[0]), padded.clone(), border(pads[1])], axis)?;
        }
        Ok(padded)
    }

    /// The slices of `axis` at `indices`.
    pub(crate) fn taken(&self, axis: usize, indices: &[i64]) -> Result<Self> {
        let mut shape = self.shape.clone();
        shape[axis] = indices.len() as i64;
        let length = sizes::product(&shape[axis + 1..]) as usize * self.element.width();
        let source = self.expanded()?;
        let mut taken = AlignedBytes::zeroed(sizes::count(&shape)? * self.element.width())?;
        for (at, target) in taken.as_mut().chunks_mut(length.max(1)).enumerate() {
            let row = at / indices.len() * self.shape[axis] as usize + indices[at % indices.len()] as usize;
            target.copy_from_slice(&source.stored()[row * length..][..length]);
        }
        Ok(Self { shape, bytes: Arc::new(taken), ..source.into_owned() })
    }

    fn strided(&self, shape: &[i64], offset: i64, strides: &[i64]) -> Result<Self> {
        if self.is_splat() || self.count() == 1 {
            return Ok(Self { shape: shape.into(), form: Form::Splat, ..self.clone() });
        }
        let axes = shape.iter().zip(strides);
        let axes: Vec<_> =
            axes.map(|(&size, &stride)| Axis { size: size as usize, stride: stride as isize }).collect();
        let in_order = sizes::strides(shape);
        let is_unmoved = (0..shape.len()).all(|axis| shape[axis] == 1 || strides[axis] == in_order[axis]);
        if is_unmoved && sizes::product(shape) == self.count() as i64 {
            return Ok(self.reshaped(shape));
        }
        let mut target = AlignedBytes::zeroed(sizes::product(shape) as usize * self.element.width())?;
        copy_strided(self.element.width(), self.stored(), offset as usize, &axes, target.as_mut());
        Ok(Self { shape: shape.into(), bytes: Arc::new(target), ..self.clone() })
    }
}
