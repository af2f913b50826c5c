//! Owners of element bytes.

use crate::types::Element;

pub struct Owned<T>(pub Vec<T>);

impl<T: Element> AsRef<[u8]> for Owned<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

/// One element of so many bytes.
pub struct Single(pub [i64; 1], pub usize);

impl AsRef<[u8]> for Single {
    fn as_ref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.0)[..self.1]
    }
}
