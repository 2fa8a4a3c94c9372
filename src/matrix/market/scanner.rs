//! Splits a stream into lines and words, in bounded memory.

use std::{fmt::Display, io::Read};

use super::number::is_error_cell;
use crate::{Error, Result};

/// The longest line, in bytes. The format itself allows 1,024 characters.
pub const MAX_LINE: usize = 1 << 20;

/// A file may hold this many bytes, and [`BYTES_PER_ENTRY`] more for each entry so far.
/// That stops a small gzip file that unpacks to gigabytes of blanks.
const MAX_PADDING: u64 = 64 << 20;
const BYTES_PER_ENTRY: u64 = 256;

/// A cursor over the words of a text. Lines end in LF, CRLF or CR.
pub struct Scanner<'a> {
    source: &'a mut dyn Read,
    /// Whole lines up to `end`, and then the start of the next. A line end therefore stops every scan.
    buffer: Vec<u8>,
    end: usize,
    cursor: usize,
    /// Whether the last line end was a CR, whose LF may follow in the next buffer.
    after_return: bool,
    line: u64,
    entries: u64,
    bytes_read: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(source: &'a mut dyn Read) -> Self {
        let buffer = Vec::new();
        Self { source, buffer, end: 0, cursor: 0, after_return: false, line: 1, entries: 0, bytes_read: 0 }
    }

    /// A format error at the current line.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::Format { line: self.line, cause: cause.into() }
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    /// Counts entries that have been read, which raises the limit on the text.
    #[inline]
    pub fn allow_for(&mut self, entries: usize) {
        self.entries += entries as u64;
    }

    /// Moves over blanks and line ends to the next word. False at the end of the text, which counts as its last line.
    #[inline(always)]
    pub fn seek_word(&mut self) -> Result<bool> {
        loop {
            if self.cursor == self.end && !self.refill()? {
                self.line = (self.line - 1).max(1);
                return Ok(false);
            }
            let byte = self.buffer[self.cursor];
            self.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.after_return));
            self.after_return = byte == b'\r';
            if !byte.is_ascii_whitespace() {
                return Ok(true);
            }
            self.cursor += 1;
        }
    }

    /// Moves to the next word outside a comment. False at the end of the text.
    #[inline(always)]
    pub fn seek_data(&mut self) -> Result<bool> {
        while self.seek_word()? {
            if !starts_comment(&self.buffer[self.cursor..]) {
                return Ok(true);
            }
            while !ends_line(self.buffer[self.cursor]) {
                self.cursor += 1;
            }
        }
        Ok(false)
    }

    /// The number and the whole text of the next line that is not blank, for formats in fixed columns.
    pub fn next_line(&mut self) -> Result<Option<(u64, &[u8])>> {
        if !self.seek_word()? {
            return Ok(None);
        }
        let start = self.buffer[..self.cursor].iter().rposition(|&byte| ends_line(byte)).map_or(0, |end| end + 1);
        while !ends_line(self.buffer[self.cursor]) {
            self.cursor += 1;
        }
        Ok(Some((self.line, &self.buffer[start..self.cursor])))
    }

    /// The next word of the line that a seek found; empty once there are no more.
    #[inline]
    pub fn word(&mut self) -> &[u8] {
        let text = self.buffer.as_slice();
        let mut start = self.cursor;
        while matches!(text[start], b' ' | b'\t' | b'\x0c') {
            start += 1;
        }
        let mut end = start;
        while text[end] > b' ' || !text[end].is_ascii_whitespace() {
            end += 1;
        }
        self.cursor = end;
        &text[start..end]
    }

    /// The next word of the line, without moving past it.
    pub fn peek_word(&mut self) -> &[u8] {
        let len = self.word().len();
        self.cursor -= len;
        &self.buffer[self.cursor..][..len]
    }

    /// Whether nothing but a comment is left on the line.
    pub fn at_line_end(&mut self) -> bool {
        let word = self.peek_word();
        word.is_empty() || starts_comment(word)
    }

    /// Parses the next word, which messages call `what`.
    #[inline]
    pub fn parse<T>(&mut self, what: &str, parser: impl FnOnce(&[u8]) -> Result<T, String>) -> Result<T> {
        let cause = match self.word() {
            [] => format!("the {what} is missing"),
            word => match parser(word) {
                Ok(value) => return Ok(value),
                Err(fault) => format!("the {what} {} {fault}", quote(word)),
            },
        };
        Err(self.error(cause))
    }

    /// Lets `parser` take the rest of the line at once. The text that it gets runs on past the end of the line. If it
    /// fails or leaves a word, the cursor does not move.
    #[inline(always)]
    pub fn try_line<T>(&mut self, parser: impl FnOnce(&mut &[u8]) -> Option<T>) -> Option<T> {
        let mut text = &self.buffer[self.cursor..self.end];
        let value = parser(&mut text).filter(|_| text.first().is_some_and(|&byte| ends_line(byte)))?;
        self.cursor = self.end - text.len();
        Some(value)
    }

    /// Fails if anything but a comment is left on the line; `rule` says what the line should hold.
    #[inline]
    pub fn finish_line(&mut self, rule: impl Display) -> Result<()> {
        if self.at_line_end() {
            return Ok(());
        }
        let cause = format!("unexpected {}: {rule}", quote(self.word()));
        Err(self.error(cause))
    }

    /// Replaces the lines that have been scanned with new ones. False if there are none.
    #[cold]
    fn refill(&mut self) -> Result<bool> {
        if self.bytes_read > MAX_PADDING + BYTES_PER_ENTRY * self.entries {
            let mib = MAX_PADDING >> 20;
            return Err(self.error(format!("the file holds more than {mib} MiB of blanks and comments")));
        }
        self.buffer.drain(..self.end);
        let space = MAX_LINE + 1 - self.buffer.len();
        let read = (&mut self.source).take(space as u64).read_to_end(&mut self.buffer)?;
        self.bytes_read += read as u64;
        if read < space && self.buffer.last().is_some_and(|&byte| !ends_line(byte)) {
            self.buffer.push(b'\n');
        }
        self.cursor = 0;
        self.end = self.buffer.iter().rposition(|&byte| ends_line(byte)).map_or(0, |last| last + 1);
        if self.end == 0 && !self.buffer.is_empty() {
            return Err(self.error(format!("the line is longer than the limit of {MAX_LINE} bytes")));
        }
        Ok(self.end > 0)
    }
}

#[inline]
fn ends_line(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

#[inline]
fn starts_comment(text: &[u8]) -> bool {
    text[0] == b'%' || (text[0] == b'#' && !is_error_cell(text))
}

/// A word made safe and short enough for a message.
pub fn quote(word: &[u8]) -> String {
    const SHOWN: usize = 40;
    let ellipsis = if word.len() > SHOWN { "..." } else { "" };
    format!("`{}{ellipsis}`", word[..word.len().min(SHOWN)].escape_ascii())
}
