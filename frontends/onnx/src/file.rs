//! Decoding a model straight from its file, so that each weight is in memory once and can be freed
//! on its own.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use melior_tosa::AlignedBytes;
use prost::Message;
use prost::bytes::{Buf, Bytes};

use crate::{DAMAGED, proto};

pub fn read(path: &Path) -> Result<proto::Model> {
    let file = File::open(path)?;
    let remaining = file.metadata()?.len() as usize;
    let mut stream = Stream { reader: BufReader::new(file), remaining, failure: None };
    stream.advance(0);
    let model = proto::Model::decode(&mut stream);
    match stream.failure {
        Some(error) => Err(error.into()),
        None => model.ok().context(DAMAGED),
    }
}

struct Stream {
    reader: BufReader<File>,
    remaining: usize,
    /// `Buf` cannot fail, so zeros stand in for what could not be read.
    failure: Option<io::Error>,
}

impl Buf for Stream {
    fn remaining(&self) -> usize {
        self.remaining
    }

    fn chunk(&self) -> &[u8] {
        let bytes = if self.failure.is_some() { &[0; 4096] } else { self.reader.buffer() };
        &bytes[..bytes.len().min(self.remaining)]
    }

    fn advance(&mut self, count: usize) {
        self.remaining -= count;
        let moved = self.reader.seek_relative(count as i64).and_then(|()| self.reader.fill_buf());
        match moved {
            Ok([]) if self.remaining > 0 => self.failure = Some(io::ErrorKind::UnexpectedEof.into()),
            Ok(_) => {}
            Err(error) => self.failure = Some(error),
        }
    }

    /// Weights come this way, and go from the file straight to where they stay.
    fn copy_to_bytes(&mut self, length: usize) -> Bytes {
        let read = AlignedBytes::zeroed(length).map_err(io::Error::other).and_then(|mut bytes| {
            self.reader.read_exact(bytes.as_mut())?;
            Ok(Bytes::from_owner(bytes))
        });
        self.remaining -= length;
        self.advance(0);
        read.unwrap_or_else(|error| {
            self.failure = Some(error);
            Bytes::new()
        })
    }
}
