//! Owners of element bytes.

use crate::Result;
use crate::error::error;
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

/// Bytes that start at a cache line, which suits every element type and vector load.
pub struct Aligned {
    bytes: Vec<u8>,
    start: usize,
}

impl Aligned {
    const LINE: usize = 64;

    pub fn zeroed(length: usize) -> Result<Self> {
        let mut bytes = bytemuck::try_zeroed_vec::<u8>(length.saturating_add(Self::LINE))
            .map_err(|()| error!(Limit, "there is no memory for {length} bytes"))?;
        let start = bytes.as_ptr().align_offset(Self::LINE);
        bytes.truncate(start + length);
        Ok(Self { bytes, start })
    }

    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut copy = Self::zeroed(bytes.len())?;
        copy.as_mut().copy_from_slice(bytes);
        Ok(copy)
    }
}

impl AsRef<[u8]> for Aligned {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

impl AsMut<[u8]> for Aligned {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }
}
