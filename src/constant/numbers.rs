//! A constant's elements as `i64` or `f64`, whatever their type.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned as read};
use half::{bf16, f16};
use melior_tosa_kernels::{odd_f32, odd_f64};

use super::{AlignedBytes, Constant, Form};
use crate::Result;
use crate::error::error;
use crate::types::{ElementType, sizes};

impl Constant {
    /// The stored elements of an integer or bool constant, or the bits of a narrow float.
    pub(super) fn stored_integers(&self) -> impl Iterator<Item = i64> {
        let container = self.element.container();
        self.stored().chunks_exact(self.element.width()).map(move |bytes| match container {
            ElementType::I8 => read::<i8>(bytes).into(),
            ElementType::I16 => read::<i16>(bytes).into(),
            ElementType::U16 => read::<u16>(bytes).into(),
            ElementType::I32 => read::<i32>(bytes).into(),
            ElementType::I64 => read::<i64>(bytes),
            _ => bytes[0].into(),
        })
    }

    /// Every element of an integer or bool constant.
    pub(crate) fn integers(&self) -> Option<Vec<i64>> {
        let countable = self.element.is_integer() || self.element == ElementType::Bool;
        Some(countable.then(|| self.expanded())?.ok()?.stored_integers().collect())
    }

    /// Every element, unless the type is a float narrower than 16 bits.
    pub(crate) fn floats(&self) -> Option<Vec<f64>> {
        fn widen<T: bytemuck::Pod + Into<f64>>(bytes: &[u8]) -> Vec<f64> {
            if bytes.is_empty() {
                Vec::new()
            } else {
                cast_slice::<u8, T>(bytes).iter().map(|&value| value.into()).collect()
            }
        }
        let all = self.expanded().ok()?;
        Some(match self.element {
            ElementType::F32 => widen::<f32>(all.stored()),
            ElementType::F64 => widen::<f64>(all.stored()),
            ElementType::F16 => widen::<f16>(all.stored()),
            ElementType::BF16 => widen::<bf16>(all.stored()),
            _ => all.integers()?.into_iter().map(|value| value as f64).collect(),
        })
    }

    /// The first element, as in `floats`.
    pub(crate) fn first(&self) -> Option<f64> {
        let zeros = vec![0; self.shape.len()];
        (self.count() > 0).then(|| self.sliced(&zeros, &zeros, &[]))?.ok()?.floats()?.pop()
    }

    /// Wraps each value into an integer type, or tests it against zero for bool.
    pub(crate) fn from_integers(element: ElementType, shape: &[i64], values: &[i64]) -> Result<Self> {
        if element.is_float() {
            let widen =
                |&value: &i64| if element == ElementType::F64 { value as f64 } else { odd_f64(value) };
            return Self::from_floats(element, shape, &values.iter().map(widen).collect::<Vec<_>>());
        }
        let width = element.width();
        let unused = 64 - element.bits();
        Self::filled(element, shape, values.len(), |bytes| {
            for (slot, &value) in bytes.chunks_exact_mut(width).zip(values) {
                let value = if element == ElementType::Bool {
                    (value != 0).into()
                } else {
                    value << unused >> unused
                };
                slot.copy_from_slice(&value.to_le_bytes()[..width]);
            }
        })
    }

    /// Rounds each value to a float type, or truncates it to an integer type, saturating.
    pub(crate) fn from_floats(element: ElementType, shape: &[i64], values: &[f64]) -> Result<Self> {
        fn narrow<T: bytemuck::Pod>(bytes: &mut [u8], values: &[f64], convert: fn(f64) -> T) {
            cast_slice_mut(bytes).iter_mut().zip(values).for_each(|(slot, &value)| *slot = convert(value));
        }
        let (least, greatest) = element.range();
        let write: fn(&mut [u8], &[f64]) = match element {
            ElementType::F32 => |bytes, values| narrow(bytes, values, |value| value as f32),
            ElementType::F64 => |bytes, values| narrow(bytes, values, |value| value),
            ElementType::F16 => |bytes, values| narrow(bytes, values, |value| f16::from_f32(odd_f32(value))),
            ElementType::BF16 => {
                |bytes, values| narrow(bytes, values, |value| bf16::from_f32(odd_f32(value)))
            }
            _ if element.is_float() => {
                return Err(error!(Unsupported, "numbers cannot be rounded to {element} here"));
            }
            _ => {
                let convert = |&value: &f64| {
                    if element == ElementType::Bool {
                        (value != 0.0).into()
                    } else {
                        (value as i64).clamp(least, greatest)
                    }
                };
                return Self::from_integers(element, shape, &values.iter().map(convert).collect::<Vec<_>>());
            }
        };
        Self::filled(element, shape, values.len(), |bytes| write(bytes, values))
    }

    /// A constant of `count` stored elements: all that the shape has, or one for a splat.
    fn filled(
        element: ElementType,
        shape: &[i64],
        count: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<Self> {
        assert!(count == 1 || count == sizes::count(shape)?);
        sizes::count(shape)?;
        let mut bytes = AlignedBytes::zeroed(count * element.width())?;
        fill(bytes.as_mut());
        Ok(Self {
            element,
            shape: shape.into(),
            bytes: Arc::new(bytes),
            form: if count == 1 { Form::Splat } else { Form::Copied },
        })
    }

    /// Integers in a narrower type, each as the nearest value that it has.
    pub(crate) fn saturated_to(&self, element: ElementType) -> Result<Self> {
        let (least, greatest) = element.range();
        let values: Vec<_> = self.stored_integers().map(|value| value.clamp(least, greatest)).collect();
        Self::from_integers(element, &self.shape, &values)
    }

    /// The values in another type, converted as Rust's `as` would.
    pub(crate) fn converted(&self, element: ElementType) -> Result<Self> {
        if element == self.element {
            return Ok(self.clone());
        }
        let stored =
            if self.is_splat() { Self { shape: Default::default(), ..self.clone() } } else { self.clone() };
        let converted = match stored.integers() {
            Some(values) => Self::from_integers(element, &self.shape, &values),
            None => {
                let values = stored
                    .floats()
                    .ok_or_else(|| error!(Unsupported, "{} cannot be converted here", self.element))?;
                Self::from_floats(element, &self.shape, &values)
            }
        }?;
        Ok(if converted.is_splat() { converted } else { Self { form: self.form, ..converted } })
    }
}
