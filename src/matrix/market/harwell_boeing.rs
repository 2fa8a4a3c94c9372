//! Assembled matrices in the Harwell-Boeing and Rutherford-Boeing formats (Duff, Grimes and Lewis, 1992 and 1997).
//!
//! The header has a title, the numbers of lines, the type with the sizes, and the Fortran formats. The matrix follows in
//! compressed columns, counted from 1. Any right-hand sides after it are not read.

use super::fortran::FortranFormat;
use super::header::Field;
use super::number::{parse_index, parse_size};
use super::scanner::{Scanner, quote};
use super::source::{lines, words};
use super::{Contents, Matrix, diagonal::Diagonal};
use crate::{Complex64, Element, Error, Result, Symmetry, Triplets, ensure};

struct Header {
    field: Field,
    symmetry: Option<Symmetry>,
    rows: usize,
    cols: usize,
    entries: usize,
    /// Those of the pointers, the row indices and, unless it is a pattern, the values.
    formats: Vec<FortranFormat>,
}

/// Whether a line starts with a type such as `RUA`, which a number follows.
fn is_type_line(line: &[u8]) -> bool {
    let mut words = words(line);
    let letters = words.next().unwrap_or_default().to_ascii_uppercase();
    matches!(letters[..], [b'R' | b'C' | b'I' | b'P' | b'Q', b'S' | b'U' | b'H' | b'Z' | b'R', b'A' | b'E'])
        && words.next().is_some_and(|word| word[0].is_ascii_digit())
}

/// Whether a file starts with a title, which may be blank, a line of counts, and the type.
pub fn is_header(head: &[u8]) -> bool {
    let are_counts = |line: &[u8]| words(line).count() >= 3 && words(line).flatten().all(u8::is_ascii_digit);
    let first: Vec<_> = lines(head).take(3).collect();
    first.windows(2).any(|pair| are_counts(pair[0]) && is_type_line(pair[1]))
}

pub fn read(scanner: &mut Scanner) -> Result<Contents> {
    let header = read_header(scanner)?;
    let matrix = match header.field {
        Field::Complex => Matrix::Complex(read_columns(scanner, &header)?),
        _ => Matrix::Real(read_columns(scanner, &header)?),
    };
    Ok(Contents::new(matrix, header.field))
}

fn read_header(scanner: &mut Scanner) -> Result<Header> {
    let next = |scanner: &mut Scanner| {
        let line = scanner.next_line()?.map(|(_, text)| text.to_vec());
        line.ok_or_else(|| scanner.error("the file ends within its header"))
    };
    let (mut counts, mut sizes) = (next(scanner)?, next(scanner)?);
    if !is_type_line(&sizes) {
        (counts, sizes) = (sizes, next(scanner)?);
    }
    let mut sizes = words(&sizes);
    let letters = sizes.next().unwrap_or_default().to_ascii_uppercase();
    let (field, symmetry) =
        kind(&letters).map_err(|fault| scanner.error(format!("the type {} {fault}", quote(&letters))))?;
    let mut size = |what| {
        let word = sizes.next().ok_or_else(|| scanner.error(format!("the number of {what} is missing")))?;
        parse_size(word).map_err(|fault| scanner.error(format!("the number of {what} {} {fault}", quote(word))))
    };
    let (rows, cols, entries) = (size("rows")?, size("columns")?, size("entries")?);
    let square = symmetry.is_none() || rows == cols;
    ensure!(square, scanner.error(format!("a matrix of this type must be square, but it is {rows} by {cols}")));

    let (line, wanted) = (next(scanner)?, if field == Field::Pattern || entries == 0 { 2 } else { 3 });
    let parse = |text: &[u8]| {
        FortranFormat::parse(text)
            .ok_or_else(|| scanner.error(format!("the Fortran format {} is not known", quote(text))))
    };
    let formats = parenthesized(&line).into_iter().take(wanted).map(parse).collect::<Result<Vec<_>>>()?;
    ensure!(
        formats.len() == wanted,
        scanner.error(format!("the line must hold {wanted} Fortran formats, such as `(8I10)`"))
    );
    // A fifth count is that of the right-hand sides' lines, which have one more line of header.
    if words(&counts).nth(4).is_some_and(|count| count.iter().any(|&digit| digit != b'0')) {
        next(scanner)?;
    }
    Ok(Header { field, symmetry, rows, cols, entries, formats })
}

fn kind(letters: &[u8]) -> Result<(Field, Option<Symmetry>), &'static str> {
    let field = match letters {
        [_, _, b'E'] => return Err("lists unassembled elements: assemble them first"),
        [b'R', _, _] => Field::Real,
        [b'C', _, _] => Field::Complex,
        [b'I', _, _] => Field::Integer,
        [b'P', b'Z', _] => return Err("is a pattern, which cannot be skew-symmetric"),
        [b'P', _, _] => Field::Pattern,
        _ => return Err("has its values in another file"),
    };
    let symmetry = match letters[1] {
        b'S' => Some(Symmetry::Symmetric),
        b'H' => Some(Symmetry::Hermitian),
        b'Z' => Some(Symmetry::SkewSymmetric),
        _ => None,
    };
    Ok((field, symmetry))
}

/// The texts inside the outermost pairs of parentheses.
fn parenthesized(line: &[u8]) -> Vec<&[u8]> {
    let (mut groups, mut open) = (Vec::new(), Vec::new());
    for (at, byte) in line.iter().enumerate() {
        match byte {
            b'(' => open.push(at + 1),
            b')' => groups.extend(open.pop().filter(|_| open.is_empty()).map(|start| &line[start..at])),
            _ => {}
        }
    }
    groups
}

fn read_columns<T: Element>(scanner: &mut Scanner, header: &Header) -> Result<Triplets<T>> {
    let &Header { field, symmetry, rows, cols, entries, ref formats } = header;
    let mut least = 0;
    let starts = formats[0].read_list(scanner, (cols + 1, "column pointers"), |word| {
        let start = parse_index(word, entries + 1)?;
        (start >= std::mem::replace(&mut least, start)).then_some(start).ok_or("is less than the one before".into())
    })?;
    let spans = starts[0] == 0 && starts[cols] == entries;
    ensure!(spans, scanner.error(format!("the column pointers must run from 1 to {}", entries + 1)));
    let indices = formats[1].read_list(scanner, (entries, "row indices"), |word| parse_index(word, rows))?;
    let (parts, scratch, first_line) = (if T::IS_COMPLEX { 2 } else { 1 }, &mut Vec::new(), scanner.line() + 1);
    let numbers = match formats.get(2) {
        Some(format) => format.read_list(scanner, (parts * entries, "values"), |word| format.real(word, scratch))?,
        None => Vec::new(),
    };

    let (mut matrix, mut diagonal) = (Triplets { symmetry, ..Triplets::new(rows, cols) }, Diagonal::default());
    matrix.reserve(entries)?;
    for (col, at) in (0..cols).flat_map(|col| (starts[col]..starts[col + 1]).map(move |at| (col, at))) {
        let value = match field {
            Field::Pattern => Complex64::ONE,
            Field::Complex => Complex64::new(numbers[2 * at], numbers[2 * at + 1]),
            _ => numbers[at].into(),
        };
        diagonal.push(&mut matrix, (indices[at], col, value), first_line).map_err(|error| in_column(error, col))?;
    }
    diagonal.finish(&mut matrix).map(|()| matrix)
}

/// A line holds several values, so a fault of one also names its column.
fn in_column(error: Error, col: usize) -> Error {
    match error {
        Error::Format { line, cause } => Error::Format { line, cause: format!("in column {}: {cause}", col + 1) },
        other => other,
    }
}
