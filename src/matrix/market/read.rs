//! Reading Matrix Market files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::header::{Field, Header, Layout};
use super::number::{is_integer, parse_index, parse_integer, parse_pair, parse_real, take_index, take_real};
use super::scanner::Scanner;
use super::source::read_any;
use super::{Contents, Entry, Matrix, diagonal::Diagonal};
use crate::{Complex64, Element, Result, Triplets, ensure};

/// The most entries that are allocated just because the size line declares them. After that, the capacity doubles as
/// entries arrive.
const FIRST_RESERVATION: usize = 1 << 16;

/// A row and a column.
type Place = (usize, usize);

/// Reads a matrix from a file, plain or gzipped, whose format is known by its content and not by its name.
///
/// The formats are Matrix Market, assembled Harwell-Boeing and Rutherford-Boeing, SciPy's `.npz`, NumPy's `.npy`, and
/// Octave's text. A NumPy array of one dimension is a column.
///
/// Entries keep the file's order, duplicates and zeros. A file with a symmetry stays one triangle, lower or upper,
/// with [`Triplets::symmetry`] set. An array gives an entry for each stored value. Every value, integers too,
/// becomes the nearest double; `nan` and `inf` are read as such.
///
/// A byte-order mark, any line ends, blank lines, `%` and `#` comments, any letter case and Fortran's exponents, as in
/// `1.5D+03` and `0.1-100`, are accepted. An imaginary part on a Hermitian diagonal is dropped if it is only rounding.
///
/// # Limits
///
/// Rows, columns and entries are each limited to [`MAX_SIZE`](crate::MAX_SIZE), a line to 1 MiB, and the text
/// to 64 MiB plus 256 bytes an entry. Memory grows with the entries that are there, not with those declared.
///
/// # Errors
///
/// [`Error::Format`](crate::Error::Format) gives the line and the cause if the file is malformed or past a limit.
/// Otherwise [`Error::Io`](crate::Error::Io) or [`Error::OutOfMemory`](crate::Error::OutOfMemory).
pub fn read(path: impl AsRef<Path>) -> Result<Matrix> {
    read_from(File::open(path)?)
}

/// As [`read`], with the field that the banner names, since integers and patterns also become [`Matrix::Real`].
pub fn read_with_field(path: impl AsRef<Path>) -> Result<(Matrix, Field)> {
    read_stream(&mut File::open(path)?)
}

/// Reads a stream to its end, as [`read`] reads a file. The stream needs no buffering.
pub fn read_from(mut source: impl Read) -> Result<Matrix> {
    read_stream(&mut source).map(|(matrix, _)| matrix)
}

fn read_stream(source: &mut dyn Read) -> Result<(Matrix, Field)> {
    let contents = read_any(source, &|scanner| Header::read(scanner).and_then(|header| read_matrix(scanner, &header)))?;
    Ok((contents.matrix, contents.field))
}

/// Reads all that follows the header.
pub(super) fn read_matrix(scanner: &mut Scanner, header: &Header) -> Result<Contents> {
    let matrix = match header.field {
        Field::Complex => Matrix::Complex(read_entries(scanner, header)?),
        _ => Matrix::Real(read_entries(scanner, header)?),
    };
    Ok(Contents::new(matrix, header.field))
}

fn read_entries<T: Element>(scanner: &mut Scanner, header: &Header) -> Result<Triplets<T>> {
    let &Header { layout, symmetry, rows, cols, entries, .. } = header;
    let mut matrix = Triplets { symmetry, ..Triplets::new(rows, cols) };
    let mut array_places = (layout == Layout::Array).then(|| header.array_places());
    let (mut scratch, mut diagonal) = (Vec::new(), Diagonal::default());
    for found in 0..entries {
        ensure!(scanner.seek_data()?, scanner.error(format!("the file ends after {found} of its {entries} entries")));
        let place = array_places.as_mut().and_then(Iterator::next);
        let entry = match scanner.try_line(|text| plain_entry(text, header, place)) {
            Some(entry) => entry,
            None => any_entry(scanner, header, place, &mut scratch)?,
        };
        if found == matrix.values.capacity() {
            matrix.reserve(found.max(FIRST_RESERVATION).min(entries - found))?;
        }
        diagonal.push(&mut matrix, entry, scanner.line())?;
        scanner.allow_for(1);
    }
    if scanner.seek_data()? {
        let hint = if symmetry.is_some() { " (a file that lists both triangles must say `general`)" } else { "" };
        return Err(scanner.error(format!("there are more entries than the {entries} that the header calls for{hint}")));
    }
    diagonal.finish(&mut matrix).map(|()| matrix)
}

/// The fast path, for an entry in the plain form that programs write. An array's entries have no indices in the file,
/// so the caller gives their `place`.
#[inline(always)]
fn plain_entry(text: &mut &[u8], header: &Header, place: Option<Place>) -> Option<Entry> {
    let (row, col) = match place {
        Some(place) => place,
        None => (take_index(text, header.rows)?, take_index(text, header.cols)?),
    };
    let re = if header.field == Field::Pattern { 1.0 } else { take_real(text)? };
    let im = if header.field == Field::Complex { take_real(text)? } else { 0.0 };
    (header.field != Field::Integer || is_integer(re)).then_some((row, col, Complex64::new(re, im)))
}

/// The slow path, which reads any other entry word by word, or says what is wrong with it.
#[inline(never)]
fn any_entry(scanner: &mut Scanner, header: &Header, place: Option<Place>, scratch: &mut Vec<u8>) -> Result<Entry> {
    let mut index = |what, size| scanner.parse(what, |word| parse_index(word, size));
    let (row, col) = match place {
        Some(place) => place,
        None => (index("row index", header.rows)?, index("column index", header.cols)?),
    };
    let is_pair = header.field == Field::Complex && scanner.peek_word().starts_with(b"(");
    let mut real = |what| scanner.parse(what, |word| parse_real(word, scratch));
    // Each value comes with what to tell the author of a line that holds too much.
    let (value, expected) = match header.field {
        Field::Real => (real("value")?.into(), "one real value"),
        Field::Integer => (scanner.parse("value", |word| parse_integer(word, scratch))?.into(), "one integer"),
        Field::Complex if is_pair => (scanner.parse("value", |word| parse_pair(word, scratch))?, "one complex value"),
        Field::Complex => {
            (Complex64::new(real("real part")?, real("imaginary part")?), "one complex value in two parts")
        }
        Field::Pattern => (Complex64::ONE, "no value"),
    };
    let indices = if header.layout == Layout::Coordinate { "a row, a column and " } else { "" };
    scanner.finish_line(format_args!("by the banner, each line holds {indices}{expected}"))?;
    Ok((row, col, value))
}
