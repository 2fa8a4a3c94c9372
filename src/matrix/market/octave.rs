//! Octave's text format. Its header is in comments. A sparse matrix follows as in a coordinate file, and a dense one as plain
//! columns.

use super::header::{self, Field, Layout};
use super::number::parse_size;
use super::scanner::{Scanner, quote};
use super::source::{lines, whole_file, words};
use super::{Contents, columns::read_plain, read::read_matrix};
use crate::{Error, Result, ensure};

/// The words that Octave's numeric types are made of, as in `sparse complex matrix`, apart from the integers' names.
const TYPE_WORDS: &str = "matrix scalar sparse complex float bool diagonal permutation range double_range";

/// The start of a file that has Octave's header.
pub struct Header<'a> {
    head: &'a [u8],
    kind: Vec<u8>,
}

impl<'a> Header<'a> {
    /// The header, if the comments that start a file give a name and one of Octave's types.
    pub fn find(head: &'a [u8]) -> Option<Self> {
        let kind = value(head, "name").and(value(head, "type"))?.to_ascii_lowercase();
        let is_integer = |word: &[u8]| {
            word.strip_prefix(b"u").unwrap_or(word).strip_prefix(b"int").is_some_and(|bits| parse_size(bits).is_ok())
        };
        let is_known = |word: &[u8]| is_integer(word) || words(TYPE_WORDS.as_bytes()).any(|known| known == word);
        let is_octaves = !kind.is_empty() && words(&kind).all(is_known);
        is_octaves.then_some(Self { head, kind })
    }

    pub fn read(&self, scanner: &mut Scanner) -> Result<Contents> {
        let says = |wanted: &str| words(&self.kind).any(|word| word == wanted.as_bytes());
        let contents = if says("scalar") {
            read_plain(scanner, 1)
        } else if says("sparse") {
            let (rows, cols, entries) = (self.size("rows")?, self.size("columns")?, self.size("nnz")?);
            let field = if says("complex") { Field::Complex } else { Field::Real };
            let possible = entries == 0 || rows.min(cols) > 0;
            ensure!(possible, whole_file(format!("a {rows} by {cols} matrix cannot have entries")));
            read_matrix(
                scanner,
                &header::Header { layout: Layout::Coordinate, field, symmetry: None, rows, cols, entries },
            )
        } else if says("diagonal") || says("permutation") || !says("matrix") || value(self.head, "rows").is_none() {
            // These list their values in a form of their own, which could pass for plain columns.
            let remedy = "save `sparse(A)`, or `double(full(A))` in two dimensions";
            return Err(whole_file(format!("Octave's type {} is not read: {remedy}", quote(&self.kind))));
        } else {
            read_plain(scanner, self.size("rows")?)
        };
        contents.map(|contents| Contents { warning: None, ..contents }).map_err(|error| match error {
            Error::Format { line, cause } if cause.starts_with("there are more") => {
                Error::Format { line, cause: "more follows the first variable: save one in each file".into() }
            }
            other => other,
        })
    }

    fn size(&self, key: &str) -> Result<usize> {
        let word = value(self.head, key).ok_or_else(|| whole_file(format!("Octave's header lacks `# {key}:`")))?;
        parse_size(word)
            .map_err(|fault| whole_file(format!("the `{key}` of Octave's header, {}, {fault}", quote(word))))
    }
}

/// What follows `# key:` in the comments that start a file.
fn value<'a>(head: &'a [u8], key: &str) -> Option<&'a [u8]> {
    lines(head).map_while(|line| line.strip_prefix(b"#")).find_map(|line| {
        let (start, rest) = line.trim_ascii().split_at_checked(key.len())?;
        rest.strip_prefix(b":").filter(|_| start.eq_ignore_ascii_case(key.as_bytes())).map(<[u8]>::trim_ascii)
    })
}
