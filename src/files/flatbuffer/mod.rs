//! The TOSA flatbuffer.

mod data;
mod numbering;
mod ports;
mod read;
mod write;

pub use read::read;
pub use write::write;

use melior_tosa_flatbuffer::Damage;

use crate::{Error, ErrorKind};

const IDENTIFIER: &str = "TOSA";

pub fn is_flatbuffer(bytes: &[u8]) -> bool {
    // Text may have the same four letters there, but not the zeros of a short offset before them.
    bytes.get(4..8) == Some(IDENTIFIER.as_bytes()) && bytes[..4].contains(&0)
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        let kind = if matches!(damage, Damage::Layout) { ErrorKind::Parse } else { ErrorKind::Limit };
        Self::new(kind, damage.to_string())
    }
}
