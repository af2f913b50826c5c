//! `dense<..>` attributes as raw bytes.

use melior::ir::{Attribute, AttributeLike, Type, TypeLike};
use mlir_sys::*;

use super::string;

/// Makes dense elements of a static tensor type with integer or float elements.
///
/// `bytes` is in MLIR's layout: one element for a splat, bit-packed for `i1`, and otherwise whole
/// bytes for each element. MLIR checks the length.
pub fn from_bytes<'c>(r#type: Type<'c>, bytes: &[u8]) -> Option<Attribute<'c>> {
    // SAFETY: the length is that of the slice, which MLIR copies; a wrong one gives null.
    unsafe {
        Attribute::from_option_raw(mlirDenseElementsAttrRawBufferGet(
            r#type.to_raw(),
            bytes.len(),
            bytes.as_ptr().cast(),
        ))
    }
}

/// The stored bytes of dense integers or floats, and whether they are one repeated element.
pub fn bytes<'c>(attribute: Attribute<'c>) -> Option<(&'c [u8], bool)> {
    let raw = attribute.to_raw();
    // SAFETY: the kind is tested first, the length follows MLIR's layout for the attribute's own
    // type, and the context owns the bytes.
    unsafe {
        if !mlirAttributeIsADenseIntElements(raw) && !mlirAttributeIsADenseFPElements(raw) {
            return None;
        }
        let element = mlirShapedTypeGetElementType(mlirAttributeGetType(raw));
        let bits = match () {
            () if mlirTypeIsAInteger(element) => mlirIntegerTypeGetWidth(element),
            () if mlirTypeIsAFloat(element) => mlirFloatTypeGetWidth(element),
            () => 64,
        } as usize;
        let splat = mlirDenseElementsAttrIsSplat(raw);
        let count = if splat { 1 } else { mlirElementsAttrGetNumElements(raw) as usize };
        let length = if bits == 1 { count.div_ceil(8) } else { count * bits.div_ceil(8) };
        let data = mlirDenseElementsAttrGetRawData(raw).cast();
        Some((string::from_raw(MlirStringRef { data, length }), splat))
    }
}
