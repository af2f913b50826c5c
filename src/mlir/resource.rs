//! `dense_resource<..>` attributes, whose bytes stay where their owner put them.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use melior::ir::{Attribute, AttributeLike, Location, Module, Type, TypeLike};
use mlir_sys::*;

use super::cache::Cache;
use super::{bytecode, creation, string};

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

/// Lends a resource's bytes to `read`; none if the file left them out.
///
/// The C API reads single elements but never tells how many there are. The bytecode writer does
/// know, and hands the bytes out in one piece without copying them.
pub fn with_bytes<T>(attribute: Attribute, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
    // SAFETY: makes a location in a live context.
    let location =
        unsafe { Location::from_raw(mlirLocationUnknownGet(Cache::of_attribute(attribute).raw())) };
    let carrier = Module::new(location);
    creation::set_attribute(carrier.as_operation(), "tosa.resource", attribute);
    let mut head = Vec::new();
    let mut read = Some(read);
    let mut outcome = None;
    let sink = |piece: &[u8]| {
        if read.is_some() && !piece.is_empty() {
            match bytecode::length_of_next_resource(&head) {
                Some(length) => {
                    outcome = read
                        .take()
                        .zip(piece.get(..length))
                        .map(|(read, bytes)| catch_unwind(AssertUnwindSafe(|| read(bytes))))
                }
                None => head.extend_from_slice(piece),
            }
        }
    };
    // SAFETY: writes a live module.
    string::stream(sink, |sink, data| unsafe {
        mlirOperationWriteBytecode(carrier.as_operation().to_raw(), sink, data)
    });
    // A panic cannot pass through MLIR.
    outcome.map(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic)))
}
