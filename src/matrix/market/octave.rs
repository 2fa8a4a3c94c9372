//! Octave's text format. Its header is in comments, and a sparse matrix's entries are as in a coordinate file.

use super::header::{Field, Header, Layout};
use super::number::parse_size;
use super::scanner::quote;
use super::source::{lines, whole_file};
use crate::{Result, ensure};

/// The types whose values are listed in a short form, which would pass for plain columns.
const ABRIDGED: [&[u8]; 3] = [b"diagonal", b"range", b"permutation"];

/// The header of a sparse matrix, if a file starts with one. Octave's dense matrices are plain columns.
pub fn header(head: &[u8]) -> Result<Option<Header>> {
    let value = |key: &str| {
        let mut comments = lines(head).map_while(|line| line.strip_prefix(b"#").or(line.strip_prefix(b"%")));
        comments.find_map(|line| {
            let (start, rest) = line.trim_ascii().split_at_checked(key.len())?;
            rest.strip_prefix(b":").filter(|_| start.eq_ignore_ascii_case(key.as_bytes())).map(<[u8]>::trim_ascii)
        })
    };
    let Some(kind) = value("name").and(value("type")).map(<[u8]>::to_ascii_lowercase) else { return Ok(None) };
    let says = |word: &[u8]| kind.windows(word.len()).any(|part| part == word);
    if ABRIDGED.into_iter().any(says) {
        return Err(whole_file(format!("Octave's type {} is not read: save `sparse(A)` or `full(A)`", quote(&kind))));
    } else if !says(b"sparse") {
        return Ok(None);
    }
    let size = |key| {
        let word = value(key).ok_or_else(|| whole_file(format!("Octave's header lacks `# {key}:`")))?;
        parse_size(word)
            .map_err(|fault| whole_file(format!("the `{key}` of Octave's header, {}, {fault}", quote(word))))
    };
    let (rows, cols, entries) = (size("rows")?, size("columns")?, size("nnz")?);
    let field = if says(b"complex") { Field::Complex } else { Field::Real };
    let possible = entries == 0 || rows.min(cols) > 0;
    ensure!(possible, whole_file(format!("a {rows} by {cols} matrix cannot have entries")));
    Ok(Some(Header { layout: Layout::Coordinate, field, symmetry: None, rows, cols, entries }))
}
