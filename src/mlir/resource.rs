//! `dense_resource<..>` attributes, whose bytes stay where their owner put them.

use std::ffi::c_void;
use std::sync::Arc;

use melior::ir::{Attribute, AttributeLike, Location, Module, Type, TypeLike};
use mlir_sys::*;

use super::cache::Cache;
use super::{creation, string};

pub type Owner = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// Hands `owner` to the context of `type`, which drops it when it is destroyed.
///
/// MLIR never checks a resource's size, so this gives none unless there are `length` bytes at a
/// multiple of `alignment`.
pub fn from_owner<'c>(
    r#type: Type<'c>,
    owner: Owner,
    length: usize,
    alignment: usize,
) -> Option<Attribute<'c>> {
    unsafe extern "C" fn release(owner: *mut c_void, _: *const c_void, _: usize, _: usize) {
        // SAFETY: the pointer is the box below, and MLIR calls this once.
        drop(unsafe { Box::from_raw(owner.cast::<Owner>()) });
    }
    let bytes = (*owner).as_ref();
    if bytes.len() != length || !bytes.as_ptr().addr().is_multiple_of(alignment) {
        return None;
    }
    let data = bytes.as_ptr().cast_mut().cast();
    let name = format!("constant_{}", Cache::of_type(r#type).next_resource_number());
    let owner = Box::into_raw(Box::new(owner)).cast();
    // SAFETY: the `Arc` keeps the bytes in place until `release`, and MLIR is told not to write.
    unsafe {
        let name = string::to_raw(&name);
        let raw = mlirUnmanagedDenseResourceElementsAttrGet(
            r#type.to_raw(),
            name,
            data,
            length,
            alignment,
            false,
            Some(release),
            owner,
        );
        Some(Attribute::from_raw(raw))
    }
}

pub fn is_resource(attribute: Attribute) -> bool {
    // SAFETY: tests a live handle.
    unsafe { mlirAttributeIsADenseResourceElements(attribute.to_raw()) }
}

/// Lends a resource's bytes to `read`, which must not panic; none if the file left them out.
///
/// The C API reads single elements but never tells how many there are. The bytecode writer does
/// know, and hands the bytes out in one piece without copying them.
pub fn with_bytes<T>(attribute: Attribute, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
    // SAFETY: makes a location in a live context.
    let location =
        unsafe { Location::from_raw(mlirLocationUnknownGet(Cache::of_attribute(attribute).raw())) };
    let carrier = Module::new(location);
    creation::set_attribute(carrier.as_operation(), "tosa.resource", attribute);
    let (mut head, mut read, mut outcome) = (Vec::new(), Some(read), None);
    let sink = |piece: &[u8]| {
        if read.is_some() && !piece.is_empty() {
            match length_of_next_resource(&head) {
                Some(length) => {
                    outcome = read.take().zip(piece.get(..length)).map(|(read, bytes)| read(bytes))
                }
                None => head.extend_from_slice(piece),
            }
        }
    };
    // SAFETY: writes a live module.
    string::stream(sink, |sink, data| unsafe {
        mlirOperationWriteBytecode(carrier.as_operation().to_raw(), sink, data)
    });
    outcome
}

/// The length of the resource that starts exactly where the bytecode `head` ends.
fn length_of_next_resource(head: &[u8]) -> Option<usize> {
    const RESOURCE_SECTION: u8 = 5;
    const HAS_ALIGNMENT: u8 = 0x80;
    let number = |at: &mut usize| {
        let width = head.get(*at)?.trailing_zeros() as usize + 1;
        let bytes = head.get(*at..*at + width)?;
        *at += width;
        let value = bytes.iter().rev().fold(0u128, |value, &byte| value << 8 | u128::from(byte));
        usize::try_from(value >> width.min(8)).ok()
    };
    // After the magic number come the version and the producer's name.
    let mut at = 4;
    number(&mut at)?;
    at += head.get(at..)?.iter().position(|&byte| byte == 0)? + 1;
    loop {
        let section = *head.get(at)?;
        at += 1;
        let length = number(&mut at)?;
        if section & HAS_ALIGNMENT != 0 {
            let alignment = number(&mut at)?;
            at = at.checked_next_multiple_of(alignment)?;
        }
        if section & !HAS_ALIGNMENT == RESOURCE_SECTION && length > 0 {
            let (alignment, length) = (number(&mut at)?, number(&mut at)?);
            return (at.checked_next_multiple_of(alignment)? == head.len()).then_some(length);
        }
        at += length;
    }
}
