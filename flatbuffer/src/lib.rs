//! Reading flatbuffer tables by field number. Each field is verified as it is read.
//!
//! The TOSA reader and the TFLite frontend share it. Nothing here is stable.

#![warn(clippy::undocumented_unsafe_blocks)]

use std::cell::Cell;
use std::fmt;

use flatbuffers::{
    Follow, ForwardsUOffset, InvalidFlatbuffer, Vector, Verifiable, Verifier, VerifierOptions,
};

#[derive(Debug)]
pub enum Damage {
    Layout,
    /// Tables can share their parts, so a small file can stand for any amount.
    Repetition,
}

type Result<T> = std::result::Result<T, Damage>;

pub struct File<'a> {
    bytes: &'a [u8],
    options: VerifierOptions,
    /// How many more bytes may be read.
    budget: Cell<usize>,
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    file: &'a File<'a>,
    position: usize,
}

/// A table, of which only the list of fields is verified.
struct Outline;

impl Follow<'_> for Outline {
    type Inner = usize;

    unsafe fn follow(_: &[u8], position: usize) -> usize {
        position
    }
}

impl Verifiable for Outline {
    fn run_verifier(verifier: &mut Verifier, position: usize) -> std::result::Result<(), InvalidFlatbuffer> {
        verifier.visit_table(position)?.finish();
        Ok(())
    }
}

/// A number of which any bits are a value.
pub trait Scalar:
    for<'a> Follow<'a, Inner = Self> + Verifiable + flatbuffers::SimpleToVerifyInSlice + Copy + 'static
{
}

impl Scalar for u8 {}
impl Scalar for u16 {}
impl Scalar for i32 {}
impl Scalar for u32 {}
impl Scalar for i64 {}
impl Scalar for u64 {}
impl Scalar for f32 {}

impl<'a> File<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        const READS_OF_EACH_BYTE: usize = 8;
        const SPARE: usize = 1 << 20;
        let options = VerifierOptions {
            max_tables: usize::MAX,
            max_apparent_size: usize::MAX,
            ..VerifierOptions::default()
        };
        Self {
            bytes,
            options,
            budget: Cell::new(bytes.len().saturating_mul(READS_OF_EACH_BYTE).saturating_add(SPARE)),
        }
    }

    pub fn root(&'a self) -> Result<Table<'a>> {
        let position =
            flatbuffers::root_with_opts::<Outline>(&self.options, self.bytes).map_err(|_| Damage::Layout)?;
        Ok(Table { file: self, position })
    }

    fn spend(&self, bytes: usize) -> Result<()> {
        self.budget.set(self.budget.get().checked_sub(bytes).ok_or(Damage::Repetition)?);
        Ok(())
    }
}

impl<'a> Table<'a> {
    fn field<T: Follow<'a> + Verifiable + 'a>(self, number: u16) -> Result<Option<T::Inner>> {
        let File { bytes, options, .. } = self.file;
        let slot = flatbuffers::field_index_to_field_offset(number);
        self.file.spend(1)?;
        let mut verifier = Verifier::new(options, bytes);
        let verified =
            verifier.visit_table(self.position).and_then(|table| table.visit_field::<T>("", slot, false));
        verified.map_err(|_| Damage::Layout)?;
        // SAFETY: the table and this field have just been verified, as a `T`.
        Ok(unsafe { flatbuffers::Table::new(bytes, self.position).get::<T>(slot, None) })
    }

    pub fn scalar<T: Scalar>(self, number: u16, default: T) -> Result<T> {
        Ok(self.field::<T>(number)?.unwrap_or(default))
    }

    pub fn flag(self, number: u16) -> Result<bool> {
        Ok(self.scalar(number, 0u8)? != 0)
    }

    pub fn table(self, number: u16) -> Result<Option<Self>> {
        Ok(self.field::<ForwardsUOffset<Outline>>(number)?.map(|position| Self { position, ..self }))
    }

    pub fn tables(self, number: u16) -> Result<Vec<Self>> {
        let positions =
            self.field::<ForwardsUOffset<Vector<ForwardsUOffset<Outline>>>>(number)?.unwrap_or_default();
        self.file.spend(size_of_val(&self) * positions.len())?;
        Ok(positions.iter().map(|position| Self { position, ..self }).collect())
    }

    pub fn scalars<T: Scalar>(self, number: u16) -> Result<Vec<T>> {
        let values = self.field::<ForwardsUOffset<Vector<T>>>(number)?.unwrap_or_default();
        self.file.spend(size_of::<T>() * values.len())?;
        Ok(values.iter().collect())
    }

    pub fn bytes(self, number: u16) -> Result<&'a [u8]> {
        let bytes =
            self.field::<ForwardsUOffset<Vector<u8>>>(number)?.map_or(&[][..], |vector| vector.bytes());
        self.file.spend(bytes.len())?;
        Ok(bytes)
    }

    pub fn text(self, number: u16) -> Result<&'a str> {
        str::from_utf8(self.bytes(number)?).map_err(|_| Damage::Layout)
    }

    pub fn texts(self, number: u16) -> Result<Vec<&'a str>> {
        let all =
            self.field::<ForwardsUOffset<Vector<ForwardsUOffset<Vector<u8>>>>>(number)?.unwrap_or_default();
        let text = |bytes: Vector<'a, u8>| {
            self.file.spend(size_of::<u32>() + bytes.len())?;
            str::from_utf8(bytes.bytes()).map_err(|_| Damage::Layout)
        };
        all.iter().map(text).collect()
    }

    /// The bytes in field `inside`, or those that a file of over 2 GB keeps after its tables, at
    /// the offset in field `outside` and with the length in the next.
    pub fn data(self, inside: u16, outside: u16) -> Result<&'a [u8]> {
        let offset = self.scalar(outside, 0u64)? as usize;
        let length = self.scalar(outside + 1, 0u64)? as usize;
        if offset <= 1 {
            return self.bytes(inside);
        }
        let bytes =
            self.file.bytes.get(offset..).and_then(|rest| rest.get(..length)).ok_or(Damage::Layout)?;
        self.file.spend(length)?;
        Ok(bytes)
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Layout => "the file is truncated or damaged",
            Self::Repetition => "the file uses its parts so often that it stands for over 8 times its size",
        })
    }
}

impl std::error::Error for Damage {}
