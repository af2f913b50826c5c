//! Elements as the format packs them: `i4` two to a byte, `i48` in six, and the others as they are.

use std::borrow::Cow;

use crate::constant::AlignedBytes;
use crate::error::{ensure, error};
use crate::types::sizes;
use crate::{Constant, ElementType, Result};

pub fn packed_length(element: ElementType, count: usize) -> Result<usize> {
    ensure!(
        kind = Unsupported,
        !element.is_float() || element.bits() >= 8,
        "constants of {element} have no fixed layout in a TOSA flatbuffer"
    );
    Ok((count * if element == ElementType::Bool { 8 } else { element.bits() as usize }).div_ceil(8))
}

/// `stored` has every element, in its Rust container.
pub fn packed(element: ElementType, stored: &[u8]) -> Cow<'_, [u8]> {
    match element {
        ElementType::I4 => {
            stored.chunks(2).map(|pair| pair[0] & 0xf | pair.get(1).map_or(0, |high| high << 4)).collect()
        }
        ElementType::I48 => stored.chunks(8).flat_map(|wide| &wide[..6]).copied().collect(),
        _ => Cow::Borrowed(stored),
    }
}

/// Writers pad the data, so more than is needed is no fault.
pub fn unpacked(element: ElementType, shape: &[i64], data: &[u8]) -> Result<Constant> {
    let count = sizes::count(shape)?;
    let length = packed_length(element, count)?;
    let data = data
        .get(..length)
        .ok_or_else(|| error!(Parse, "a constant has {} bytes, and needs {length}", data.len()))?;
    match element {
        ElementType::I4 => {
            let nibbles = data.iter().flat_map(|&byte| [(byte << 4) as i8 >> 4, byte as i8 >> 4]);
            Constant::from_vec(shape, nibbles.take(count).collect())?.with_element_type(element)
        }
        ElementType::I48 => {
            let widened = data.chunks(6).map(|bytes| {
                bytes.iter().rev().fold(0, |value, &byte| value << 8 | i64::from(byte)) << 16 >> 16
            });
            Constant::from_vec(shape, widened.collect())?.with_element_type(element)
        }
        // MLIR's verifier reads some vectors, such as shifts, and cannot read a resource.
        _ if shape.len() < 2 => {
            Ok(Constant::from_bytes(element, shape, AlignedBytes::copy_of(data)?)?.for_a_copy())
        }
        _ => Constant::from_bytes(element, shape, AlignedBytes::copy_of(data)?),
    }
}
