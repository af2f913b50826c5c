//! Strings across the C API.

use std::ffi::c_void;

use melior::ir::Identifier;
use mlir_sys::{MlirStringCallback, MlirStringRef, mlirIdentifierStr};

pub fn to_raw(text: &(impl AsRef<[u8]> + ?Sized)) -> MlirStringRef {
    let bytes = text.as_ref();
    MlirStringRef { data: bytes.as_ptr().cast(), length: bytes.len() }
}

/// # Safety
///
/// The bytes must outlive `'a`.
#[inline]
pub unsafe fn from_raw<'a>(raw: MlirStringRef) -> &'a [u8] {
    match raw.length {
        0 => &[],
        // SAFETY: the caller vouches for the bytes, and a non-empty string has a pointer.
        length => unsafe { std::slice::from_raw_parts(raw.data.cast(), length) },
    }
}

/// melior's own reader makes a slice of the null pointer that an empty identifier has.
pub fn of_identifier<'c>(identifier: Identifier<'c>) -> &'c str {
    // SAFETY: the context owns its identifiers.
    str::from_utf8(unsafe { from_raw(mlirIdentifierStr(identifier.to_raw())) }).unwrap_or_default()
}

/// Runs a C function that hands out its output piece by piece. `sink` must not panic.
pub fn stream(mut sink: impl FnMut(&[u8]), call: impl FnOnce(MlirStringCallback, *mut c_void)) {
    /// # Safety
    ///
    /// `sink` is that of a running `stream`, and `piece` is live.
    unsafe extern "C" fn forward(piece: MlirStringRef, sink: *mut c_void) {
        // SAFETY: `sink` is the reference below, and `piece` lives through this call.
        unsafe { (*sink.cast::<&mut dyn FnMut(&[u8])>())(from_raw(piece)) }
    }
    let mut sink: &mut dyn FnMut(&[u8]) = &mut sink;
    call(Some(forward), (&raw mut sink).cast());
}

pub fn collect(call: impl FnOnce(MlirStringCallback, *mut c_void)) -> String {
    let mut bytes = Vec::new();
    stream(|piece| bytes.extend_from_slice(piece), call);
    String::from_utf8_lossy(&bytes).into_owned()
}
