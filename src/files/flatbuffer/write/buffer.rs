//! The bytes of the file. Tables are built in memory, and the values of constants are streamed after them.

use std::collections::HashMap;
use std::io::Write;

use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset, field_index_to_field_offset};
use melior::ir::{Attribute, AttributeLike};

use crate::error::{ensure, error};
use crate::files::flatbuffer::{IDENTIFIER, data};
use crate::limits::MAX_FLATBUFFER_BYTES;
use crate::types::TensorType;
use crate::{Constant, Result};

/// Data starts at a multiple of this.
const ALIGNMENT: usize = 8;

pub type Offset = WIPOffset<UnionWIPOffset>;

pub enum Field<'c> {
    Byte(u8),
    Word(u32),
    Offset(Offset),
    Values(Attribute<'c>),
}

#[derive(Default)]
pub struct Buffer<'c> {
    builder: FlatBufferBuilder<'static>,
    /// The fields that will point to values, each by its distance from the end of the tables.
    waiting: Vec<(usize, Attribute<'c>)>,
}

impl<'c> Buffer<'c> {
    pub fn table(&mut self, fields: impl IntoIterator<Item = (u16, Field<'c>)>) -> Offset {
        let start = self.builder.start_table();
        for (number, field) in fields {
            let slot = field_index_to_field_offset(number);
            match field {
                Field::Byte(byte) => self.builder.push_slot_always(slot, byte),
                Field::Word(word) => self.builder.push_slot_always(slot, word),
                Field::Offset(offset) => self.builder.push_slot_always(slot, offset),
                Field::Values(values) => {
                    self.builder.push_slot_always(slot, 0u32);
                    self.waiting.push((self.builder.unfinished_data().len(), values));
                }
            }
        }
        self.builder.end_table(start).as_union_value()
    }

    pub fn list<T: flatbuffers::Push<Output: 'static> + 'static>(&mut self, items: &[T]) -> Field<'c> {
        Field::Offset(self.builder.create_vector(items).as_union_value())
    }

    pub fn integers(&mut self, values: &[i64]) -> Result<Field<'c>> {
        let narrow: Result<Vec<_>, _> = values.iter().map(|&value| i32::try_from(value)).collect();
        let narrow =
            narrow.map_err(|_| error!(Limit, "{values:?} does not fit the 32 bits of a TOSA flatbuffer"))?;
        Ok(self.list(&narrow))
    }

    /// A few bytes of data. The builder fills its memory from the end, so the padding comes first.
    pub fn data(&mut self, bytes: &[u8]) -> Field<'c> {
        self.builder.push(0u64);
        for _ in 0..bytes.len().wrapping_neg() % ALIGNMENT {
            self.builder.push(0u8);
        }
        self.list(bytes)
    }

    pub fn text(&mut self, text: &str) -> Offset {
        self.builder.create_shared_string(text).as_union_value()
    }

    /// The builder panics when it outgrows the format, so this is asked after each op.
    pub fn check_room(&self) -> Result<()> {
        require_room(2 * self.builder.unfinished_data().len())
    }

    pub fn finish(mut self, root: Offset, out: &mut dyn Write) -> Result<()> {
        self.builder.finish(root, Some(IDENTIFIER));
        let (mut memory, start) = self.builder.collapse();
        let tables = &mut memory[start..];
        let mut end = tables.len();
        let mut places = HashMap::new();
        let mut streamed = Vec::new();
        for &(distance, values) in &self.waiting {
            let r#type = TensorType::try_from(values.r#type())?;
            let length = data::packed_length(r#type.element_type(), r#type.count())?;
            let place = *places.entry(values.to_raw().ptr).or_insert_with(|| {
                // The length comes just before the data.
                let place = (end + size_of::<u32>()).next_multiple_of(ALIGNMENT) - size_of::<u32>();
                streamed.push((
                    [&[0; ALIGNMENT][..place - end], &(length as u32).to_le_bytes()].concat(),
                    values,
                ));
                end = place + size_of::<u32>() + length;
                place
            });
            require_room(end)?;
            let field = tables.len() - distance;
            tables[field..][..size_of::<u32>()].copy_from_slice(&((place - field) as u32).to_le_bytes());
        }
        out.write_all(tables)?;
        for (head, values) in streamed {
            out.write_all(&head)?;
            write_values(values, out)?;
        }
        Ok(out.flush()?)
    }
}

fn require_room(length: usize) -> Result<()> {
    ensure!(
        kind = Limit,
        length <= MAX_FLATBUFFER_BYTES,
        "a TOSA flatbuffer holds {MAX_FLATBUFFER_BYTES} bytes, and this needs at least {length}"
    );
    Ok(())
}

fn write_values(values: Attribute, out: &mut dyn Write) -> Result<()> {
    let element = TensorType::try_from(values.r#type())?.element_type();
    let mut write = |stored: &[u8]| out.write_all(&data::packed(element, stored));
    if Constant::is_splat_attribute(values) {
        return Ok(write(Constant::from_attribute(values)?.expanded()?.stored())?);
    }
    Ok(Constant::with_stored(values, write)??)
}
