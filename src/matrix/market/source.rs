//! Getting the text of a stream: unpacking gzip, and recognizing formats that are not text.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

use super::scanner::Scanner;
use crate::{Error, Result};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The offset of a tar archive's signature, which lies furthest into the file of all the signatures that are checked.
const TAR_AT: usize = 257;
const TAR_MAGIC: &[u8] = b"ustar";

/// Calls `parse` with a scanner at the first word of a stream, plain or gzipped.
pub fn scan<R>(source: &mut dyn Read, parse: impl FnOnce(&mut Scanner) -> Result<R>) -> Result<R> {
    let head = read_head(source, GZIP_MAGIC.len())?;
    let mut source = head.as_slice().chain(source);
    if head != GZIP_MAGIC {
        return scan_text(&mut source, parse);
    }
    scan_text(&mut MultiGzDecoder::new(source), parse).map_err(|error| match error {
        Error::Io(cause) => io::Error::new(cause.kind(), format!("cannot unpack the gzip data: {cause}")).into(),
        error => error,
    })
}

fn scan_text<R>(source: &mut dyn Read, parse: impl FnOnce(&mut Scanner) -> Result<R>) -> Result<R> {
    let head = read_head(source, TAR_AT + TAR_MAGIC.len())?;
    if let Some(kind) = other_kind(&head) {
        return Err(Error::Format { line: 1, cause: format!("the file is {kind}") });
    }
    let mut text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&head).chain(source);
    let mut scanner = Scanner::new(&mut text);
    if scanner.seek_word()? { parse(&mut scanner) } else { Err(scanner.error("the file is empty")) }
}

/// The first `len` bytes, or all if there are fewer. A pipe may deliver them one at a time.
fn read_head(source: &mut dyn Read, len: usize) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    source.take(len as u64).read_to_end(&mut head)?;
    Ok(head)
}

/// What a file with this start is, and what to do about it, if it is not text that the scanner can read.
fn other_kind(head: &[u8]) -> Option<&'static str> {
    match head {
        _ if head.get(TAR_AT..) == Some(TAR_MAGIC) && head.contains(&0) => Some("a tar archive: unpack it first"),
        [b'P', b'K', 3, 4, ..] => Some("a zip archive or a spreadsheet: unpack it, or save it as text"),
        [b'B', b'Z', b'h', ..] | [0xfd, b'7', b'z', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            Some("compressed, but not by gzip: unpack it first")
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] => {
            Some("UTF-16: save it as UTF-8 or ASCII")
        }
        _ => None,
    }
}
