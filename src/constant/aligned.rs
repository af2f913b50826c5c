//! Memory for weights and other large tensors.

use std::fmt;

use memmap2::MmapMut;

use crate::Result;
use crate::error::error;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// Bytes to read a weight into, which [`Constant::from_bytes`](crate::Constant::from_bytes) takes
/// without a copy.
///
/// They start at a cache line. On Linux, many of them lie in huge pages, which are several times
/// quicker to fill than a new `Vec`.
///
/// ```
/// use std::io::Read;
/// use melior_tosa::{AlignedBytes, Constant, ElementType};
///
/// let mut file = &1.5f32.to_le_bytes()[..];
/// let mut bytes = AlignedBytes::zeroed(4)?;
/// file.read_exact(bytes.as_mut())?;
/// assert_eq!(Constant::from_bytes(ElementType::F32, &[1], bytes)?.to_vec::<f32>()?, [1.5]);
/// # Ok::<(), melior_tosa::Error>(())
/// ```
pub struct AlignedBytes(Storage);

enum Storage {
    Heap { bytes: Vec<u8>, start: usize },
    Pages { map: MmapMut, length: usize },
}

impl AlignedBytes {
    /// Makes `length` zeros. Too little memory is a [`Limit`](crate::ErrorKind::Limit) error.
    pub fn zeroed(length: usize) -> Result<Self> {
        if length < HUGE_PAGE {
            return Self::on_heap(length);
        }
        // Linux starts a map at a huge page if its length is a whole number of them.
        let whole = length.checked_next_multiple_of(HUGE_PAGE).ok_or_else(|| shortage(length))?;
        let map = MmapMut::map_anon(whole).map_err(|_| shortage(length))?;
        #[cfg(target_os = "linux")]
        {
            // Advice may be refused. A huge page under the tail would be mostly waste.
            let tail = length - length % HUGE_PAGE;
            let _ = map.advise_range(memmap2::Advice::HugePage, 0, tail);
            let _ = map.advise_range(memmap2::Advice::NoHugePage, tail, whole - tail);
        }
        Ok(Self(Storage::Pages { map, length }))
    }

    /// For bytes that are soon freed and asked for again, which the allocator then has at hand.
    pub(crate) fn on_heap(length: usize) -> Result<Self> {
        let mut bytes = bytemuck::try_zeroed_vec::<u8>(length.saturating_add(CACHE_LINE))
            .map_err(|()| shortage(length))?;
        let start = bytes.as_ptr().align_offset(CACHE_LINE);
        bytes.truncate(start + length);
        Ok(Self(Storage::Heap { bytes, start }))
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut copy = Self::zeroed(bytes.len())?;
        copy.as_mut().copy_from_slice(bytes);
        Ok(copy)
    }
}

fn shortage(length: usize) -> crate::Error {
    error!(Limit, "there is no memory for {length} bytes")
}

impl AsRef<[u8]> for AlignedBytes {
    fn as_ref(&self) -> &[u8] {
        match &self.0 {
            Storage::Heap { bytes, start } => &bytes[*start..],
            Storage::Pages { map, length } => &map[..*length],
        }
    }
}

impl AsMut<[u8]> for AlignedBytes {
    fn as_mut(&mut self) -> &mut [u8] {
        match &mut self.0 {
            Storage::Heap { bytes, start } => &mut bytes[*start..],
            Storage::Pages { map, length } => &mut map[..*length],
        }
    }
}

impl fmt::Debug for AlignedBytes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "AlignedBytes({})", self.as_ref().len())
    }
}
