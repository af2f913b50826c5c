//! `dense_resource<..>` attributes, whose bytes stay where their owner put them.

use std::ffi::c_void;
use std::sync::Arc;

use melior::ir::{Attribute, AttributeLike, Type, TypeLike};
use mlir_sys::*;

use super::cache::Cache;
use super::{shim, string};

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
    /// # Safety
    ///
    /// `owner` is the box that MLIR was given, and is not used again.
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

/// A resource's bytes; none for another attribute, or if the file left them out.
pub fn bytes<'c>(attribute: Attribute<'c>) -> Option<&'c [u8]> {
    let mut bytes = string::to_raw("");
    // SAFETY: a live handle, whose context keeps the bytes.
    unsafe { shim::meliorTosaResourceBytes(attribute.to_raw(), &mut bytes).then(|| string::from_raw(bytes)) }
}
