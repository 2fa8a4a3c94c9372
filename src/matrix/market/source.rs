//! Unpacking a stream, and telling its format from its first bytes.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

use super::scanner::Scanner;
use super::{Contents, foreign, harwell_boeing, numpy, octave, scipy};
use crate::{Error, Result};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The bytes that a format is told by. They hold the header of a Harwell-Boeing or an Octave file.
const HEAD_BYTES: usize = 2048;

/// Reads a stream, plain or gzipped. Text of no other known format goes to `parse`, with the scanner at its first word.
pub fn read_any(source: &mut dyn Read, parse: &dyn Fn(&mut Scanner) -> Result<Contents>) -> Result<Contents> {
    let head = read_head(source, GZIP_MAGIC.len())?;
    let mut source = head.as_slice().chain(source);
    if head != GZIP_MAGIC {
        return read_unpacked(&mut source, scipy::read, parse);
    }
    // An archive is held whole, so a small gzip file of one could take any amount of memory.
    let refuse = |_: &mut dyn Read| Err(whole_file("the file is a zip archive within gzip: unpack it first"));
    read_unpacked(&mut MultiGzDecoder::new(source), refuse, parse).map_err(|error| match error {
        Error::Io(cause) => io::Error::new(cause.kind(), format!("cannot unpack the gzip data: {cause}")).into(),
        error => error,
    })
}

fn read_unpacked(
    source: &mut dyn Read,
    read_zip: fn(&mut dyn Read) -> Result<Contents>,
    parse: &dyn Fn(&mut Scanner) -> Result<Contents>,
) -> Result<Contents> {
    let head = read_head(source, HEAD_BYTES)?;
    let head = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&head);
    let whole = &mut head.chain(source);
    if head.starts_with(numpy::MAGIC) {
        return numpy::Array::read(whole, None)?.into_contents();
    } else if head.starts_with(scipy::ZIP_MAGIC) {
        return read_zip(whole);
    } else if let Some(kind) = foreign::kind(head) {
        return Err(whole_file(format!("the file is {kind}")));
    }
    let scanner = &mut Scanner::new(whole);
    if !scanner.seek_word()? {
        Err(scanner.error("the file is empty"))
    } else if harwell_boeing::is_header(head) {
        harwell_boeing::read(scanner)
    } else if let Some(header) = octave::Header::find(head) {
        header.read(scanner)
    } else {
        parse(scanner)
    }
}

/// An error that belongs to no one line, as in a binary file.
pub fn whole_file(cause: impl Into<String>) -> Error {
    Error::Format { line: 1, cause: cause.into() }
}

/// The first `len` bytes, or all if there are fewer. A pipe may deliver them one at a time.
pub fn read_head(source: &mut dyn Read, len: usize) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    source.take(len as u64).read_to_end(&mut head)?;
    Ok(head)
}

/// The lines of a text that are not blank, without the blanks around them.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
}

pub fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}
