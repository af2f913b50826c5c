//! Constants to and from MLIR's attributes.

use std::borrow::Cow;
use std::sync::Arc;

use melior::Context;
use melior::ir::{Attribute, AttributeLike};

use super::{AlignedBytes, Constant, Form};
use crate::Result;
use crate::error::{ensure, error};
use crate::mlir::attribute::excerpt;
use crate::mlir::{elements, resource};
use crate::types::{ElementType, TensorType, sizes};

/// Zero points and other values that MLIR's verifier reads must stay below this.
const SMALLEST_RESOURCE: usize = 1024;

impl Constant {
    /// Returns the values as an elements attribute.
    pub fn to_attribute<'c>(&self, context: &'c Context) -> Result<Attribute<'c>> {
        ensure!(
            kind = Unsupported,
            self.element != ElementType::MxInt8,
            "MLIR's C API cannot make constants of {}",
            self.element
        );
        let r#type = TensorType::new(self.element, &self.shape)?.to_type(context);
        let width = self.element.width();
        let bits = self.element.bits() as usize;
        let length = self.count() * width;
        let attribute = if self.form == Form::HandedOver && bits == 8 * width && length >= SMALLEST_RESOURCE {
            resource::from_owner(r#type, self.bytes.clone(), length, width)
        } else {
            elements::from_bytes(r#type, &self.packed())
        };
        attribute.ok_or_else(|| error!(Invalid, "the bytes no longer fit {type}"))
    }

    /// Copies the values of a `dense<..>` or `dense_resource<..>` attribute.
    pub fn from_attribute(attribute: Attribute) -> Result<Self> {
        let unreadable = || error!(Unsupported, "{} has no values to read", excerpt(attribute));
        if !attribute.is_elements() {
            return Err(unreadable());
        }
        let r#type = TensorType::try_from(attribute.r#type())?;
        let element = r#type.element_type();
        let shape = r#type.shape().ok_or_else(unreadable)?;
        let count = sizes::count(shape)?;
        if resource::is_resource(attribute) {
            ensure!(
                kind = Unsupported,
                !matches!(element, ElementType::I4 | ElementType::I48),
                "a resource of {element} has no fixed layout"
            );
            let bytes = AlignedBytes::copy_of(resource::bytes(attribute).ok_or_else(unreadable)?)?;
            return Self::from_bytes(element, shape, bytes);
        }
        let (bytes, splat) = elements::bytes(attribute).ok_or_else(unreadable)?;
        let (count, form) = if splat && count > 0 { (1, Form::Splat) } else { (count, Form::Copied) };
        Ok(Self { element, shape: shape.into(), bytes: Arc::new(unpacked(element, bytes, count)?), form })
    }

    pub(crate) fn is_splat_attribute(attribute: Attribute) -> bool {
        elements::bytes(attribute).is_some_and(|(_, is_splat)| is_splat)
    }

    /// Lends the bytes that `from_attribute` would store, without a copy if MLIR has them in that form.
    pub(crate) fn with_stored<T>(attribute: Attribute, mut read: impl FnMut(&[u8]) -> T) -> Result<T> {
        let r#type = TensorType::try_from(attribute.r#type())?;
        let element = r#type.element_type();
        let is_unpacked = |bytes: &&[u8]| {
            element.bits() as usize == 8 * element.width()
                && bytes.len() == r#type.byte_size()
                && bytes.as_ptr().addr().is_multiple_of(element.width())
        };
        let stored = elements::bytes(attribute).map(|(bytes, _)| bytes).or(resource::bytes(attribute));
        match stored.filter(is_unpacked) {
            Some(bytes) => Ok(read(bytes)),
            None => Ok(read(Self::from_attribute(attribute)?.stored())),
        }
    }

    /// The stored bytes in MLIR's layout.
    fn packed(&self) -> Cow<'_, [u8]> {
        let bytes = if self.count() == 0 { &[] } else { self.stored() };
        match self.element {
            // A splat is all zeros or all ones.
            ElementType::Bool if self.is_splat() => bytes.iter().map(|bit| bit.wrapping_neg()).collect(),
            ElementType::Bool => {
                bytes.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, bit| byte << 1 | bit)).collect()
            }
            ElementType::I4 => bytes.iter().map(|byte| byte & 0xf).collect(),
            ElementType::I48 => bytes.chunks(8).flat_map(|value| &value[..6]).copied().collect(),
            _ => Cow::Borrowed(bytes),
        }
    }
}

fn unpacked(element: ElementType, packed: &[u8], count: usize) -> Result<AlignedBytes> {
    let mut all = AlignedBytes::zeroed(count * element.width())?;
    let bytes = all.as_mut();
    match element {
        ElementType::Bool => {
            bytes.iter_mut().enumerate().for_each(|(at, bit)| *bit = packed[at / 8] >> (at % 8) & 1)
        }
        ElementType::I4 => {
            bytes.iter_mut().zip(packed).for_each(|(byte, &nibble)| *byte = ((nibble << 4) as i8 >> 4) as u8)
        }
        ElementType::I48 => bytes.chunks_mut(8).zip(packed.chunks(6)).for_each(|(wide, narrow)| {
            wide.fill((narrow[5] as i8 >> 7) as u8);
            wide[..6].copy_from_slice(narrow);
        }),
        _ => bytes.copy_from_slice(&packed[..bytes.len()]),
    }
    Ok(all)
}
