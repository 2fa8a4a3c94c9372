//! The container of saved files: a signature, and then records that each end with a checksum.
//!
//! docs/internals/saved-files.md describes the format.

use std::io::{self, BufReader, BufWriter, Read, Write};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use crc32fast::Hasher;

use crate::matrix::zeroed;
use crate::{Error, Result, ensure};

const SIGNATURE: &[u8; 12] = b"sparsefront\n";

/// The version that is written. Every earlier one must stay readable.
const VERSION: u32 = 1;

/// The bytes that are checksummed at a time when a record is made of many small pieces.
const BUFFER_BYTES: usize = 1 << 18;

pub fn fault(cause: impl Into<String>) -> Error {
    Error::Saved { cause: cause.into() }
}

pub fn damaged(what: &str) -> Error {
    fault(format!("is damaged: {what}"))
}

/// A stream, with the CRC-32 of all that has passed through it.
pub struct Summed<S> {
    stream: S,
    sum: Hasher,
}

pub type Writer<'a> = Summed<&'a mut dyn Write>;
pub type Reader<'a> = Summed<&'a mut dyn Read>;

impl Write for Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes).inspect(|&len| self.sum.update(&bytes[..len]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.stream.read(bytes).inspect(|&len| self.sum.update(&bytes[..len]))
    }
}

impl<S> Summed<S> {
    fn new(stream: S) -> Result<Self> {
        ensure!(cfg!(target_endian = "little"), "saved files need a little-endian machine");
        Ok(Self { stream, sum: Hasher::new() })
    }
}

impl<'a> Writer<'a> {
    pub fn begin(stream: &'a mut dyn Write) -> Result<Self> {
        let mut writer = Self::new(stream)?;
        writer.write_all(SIGNATURE)?;
        writer.write_all(&VERSION.to_le_bytes())?;
        Ok(writer)
    }

    pub fn record<P: Pod>(&mut self, values: &[P]) -> Result<()> {
        self.record_in_pieces(values.len(), &mut [values].into_iter())
    }

    /// A record of `len` values, which the pieces must add up to.
    pub fn record_in_pieces<P: Pod>(&mut self, len: usize, pieces: &mut dyn Iterator<Item = &[P]>) -> Result<()> {
        let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, &mut *self);
        buffered.write_all(&((len * size_of::<P>()) as u64).to_le_bytes())?;
        for piece in pieces {
            buffered.write_all(cast_slice(piece))?;
        }
        buffered.into_inner().map_err(|error| error.into_error())?;
        let sum = self.sum.clone().finalize();
        Ok(self.stream.write_all(&sum.to_le_bytes())?)
    }
}

impl<'a> Reader<'a> {
    pub fn open(stream: &'a mut dyn Read) -> Result<Self> {
        let (mut reader, mut start) = (Self::new(stream)?, Vec::new());
        (&mut reader).take(SIGNATURE.len() as u64).read_to_end(&mut start)?;
        ensure!(!start.is_empty(), fault("is empty"));
        ensure!(SIGNATURE.starts_with(&start), fault("is not an analysis or factors of sparsefront's"));
        match u32::from_le_bytes(bytes(&mut reader)?) {
            VERSION => Ok(reader),
            0 => Err(damaged("its version is 0")),
            newer => Err(fault(format!(
                "has format version {newer}, but this release reads up to {VERSION}: use a later one"
            ))),
        }
    }

    /// A record of exactly `N` values.
    pub fn array<P: Pod, const N: usize>(&mut self) -> Result<[P; N]> {
        self.record(N).map(|values| std::array::from_fn(|k| values[k]))
    }

    /// A record of exactly `len` values. Memory is touched only as they arrive.
    pub fn record<P: Pod>(&mut self, len: usize) -> Result<Vec<P>> {
        self.record_with::<P, _>(len, |fill| {
            let mut values = zeroed(len)?;
            fill(&mut values).map(|()| values)
        })
    }

    /// Has `take` read a record of `len` values, all of them, piece by piece with the function that it is given.
    pub fn record_with<P: Pod, R>(
        &mut self,
        len: usize,
        take: impl FnOnce(&mut dyn FnMut(&mut [P]) -> Result<()>) -> Result<R>,
    ) -> Result<R> {
        let length = u64::from_le_bytes(bytes(self)?);
        ensure!(
            Some(length) == (len as u64).checked_mul(size_of::<P>() as u64),
            damaged("a record has the wrong length")
        );
        // The limit keeps the buffer from reading past the record, and so past the end of the file in a longer stream.
        let mut buffered = BufReader::with_capacity(BUFFER_BYTES.min(length as usize), (&mut *self).take(length));
        let taken = take(&mut |piece| buffered.read_exact(cast_slice_mut(piece)).map_err(truncated))?;
        let sum = self.sum.clone().finalize();
        ensure!(u32::from_le_bytes(bytes(&mut self.stream)?) == sum, damaged("a checksum does not match"));
        Ok(taken)
    }
}

fn bytes<const N: usize>(stream: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).map(|()| bytes).map_err(truncated)
}

fn truncated(error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::UnexpectedEof { fault("is truncated") } else { error.into() }
}
