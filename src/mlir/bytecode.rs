//! The outline of MLIR's bytecode: who wrote it, and how its sections are aligned.

pub const MAGIC: &[u8] = b"ML\xefR";

const HAS_ALIGNMENT: u8 = 0x80;

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    /// Reads past the magic number, the format's version and the producer, and returns the last.
    fn after_header(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let mut cursor = Self { bytes, at: MAGIC.len() };
        cursor.number()?;
        let rest = bytes.get(cursor.at..)?;
        let producer = &rest[..rest.iter().position(|&byte| byte == 0)?];
        cursor.at += producer.len() + 1;
        Some((cursor, producer))
    }

    fn number(&mut self) -> Option<usize> {
        let width = self.bytes.get(self.at)?.trailing_zeros() as usize + 1;
        let bytes = self.bytes.get(self.at..self.at + width)?;
        self.at += width;
        let value = bytes.iter().rev().fold(0u128, |value, &byte| value << 8 | u128::from(byte));
        usize::try_from(value >> width.min(8)).ok()
    }

    /// Reads past a section, and returns its alignment.
    fn section(&mut self) -> Option<usize> {
        let id = *self.bytes.get(self.at)?;
        self.at += 1;
        let length = self.number()?;
        let alignment = if id & HAS_ALIGNMENT == 0 { 1 } else { self.number()? };
        self.at = self.at.checked_next_multiple_of(alignment)?.checked_add(length)?;
        Some(alignment)
    }
}

fn alignments(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let mut cursor = Cursor::after_header(bytes).map(|(cursor, _)| cursor);
    std::iter::from_fn(move || cursor.as_mut()?.section())
}

/// The version of the MLIR that wrote `bytes`, such as `23.0.0git`.
pub fn producer_version(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(Cursor::after_header(bytes)?.1).ok()?.strip_prefix("MLIR")
}

/// Whether `bytes` is bytecode at an address that suits its sections, as MLIR's reader demands.
pub fn is_aligned(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
        && alignments(bytes).all(|alignment| bytes.as_ptr().addr().is_multiple_of(alignment))
}
