//! Writing Matrix Market files.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::header::{Field, Header, Layout};
use super::number::{is_integer, write_real};
use super::{Entry, output};
use crate::matrix::check::{check_dense, check_triplets};
use crate::{Complex64, Element, Error, Result, Symmetry, Triplets, ensure};

const BUFFER_BYTES: usize = 1 << 16;

/// Writes a coordinate file in the default [`Format`], which describes the file and the errors.
pub fn write<T: Element>(path: impl AsRef<Path>, matrix: &Triplets<T>) -> Result<()> {
    Format::new().write(path, matrix)
}

/// Writes an array file from `values`, column by column, in the default [`Format`].
pub fn write_dense<T: Element>(path: impl AsRef<Path>, rows: usize, cols: usize, values: &[T]) -> Result<()> {
    Format::new().write_dense(path, rows, cols, values)
}

/// How to write a matrix. By default the field is the element type's, real or complex, and an array is general.
///
/// Each value has the fewest digits that give its double-precision form exactly, so it reads back to the same
/// bits (but for those of a NaN). A matrix with a symmetry is written as its lower triangle.
///
/// A path that ends in `.gz` is compressed. A file is replaced whole or not at all and keeps its permissions,
/// and a read-only one is refused. A symbolic link is followed, and a device or a pipe, such as `/dev/stdout`, is
/// written directly.
///
/// ```
/// use sparsefront::Symmetry;
/// use sparsefront::market::{Field, Format};
///
/// let format = Format::new().field(Field::Integer).symmetry(Symmetry::Symmetric);
/// let mut text = Vec::new();
/// format.write_dense_to(&mut text, 2, 2, &[2.0, -1.0, -1.0, 3.0])?;
/// assert_eq!(text, b"%%MatrixMarket matrix array integer symmetric\n2 2\n2\n-1\n3\n");
/// # Ok::<(), sparsefront::Error>(())
/// ```
///
/// # Errors
///
/// Nothing is written if the lengths disagree, an index is out of range, the entries are at odds with the
/// symmetry, or the field cannot hold a value: a fraction as an integer, or an imaginary part as a real number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[must_use]
pub struct Format {
    field: Option<Field>,
    symmetry: Option<Symmetry>,
}

impl Format {
    /// The default format.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes the values as this field. [`Field::Pattern`] leaves them out.
    pub fn field(self, field: Field) -> Self {
        Self { field: Some(field), ..self }
    }

    /// Writes one triangle of an array, whose values must have this symmetry exactly.
    /// Triplets carry their own symmetry, which must then be the same.
    pub fn symmetry(self, symmetry: Symmetry) -> Self {
        Self { symmetry: Some(symmetry), ..self }
    }

    /// Writes a coordinate file, with the entries in the order given.
    pub fn write<T: Element>(self, path: impl AsRef<Path>, matrix: &Triplets<T>) -> Result<()> {
        save(path.as_ref(), &|file| self.write_to(file, matrix))
    }

    /// Writes an array file from `values`, which hold the whole matrix column by column.
    pub fn write_dense<T: Element>(self, path: impl AsRef<Path>, rows: usize, cols: usize, values: &[T]) -> Result<()> {
        save(path.as_ref(), &|file| self.write_dense_to(file, rows, cols, values))
    }

    /// Writes the text of a coordinate file to a stream, which needs no buffering.
    pub fn write_to<T: Element>(self, mut sink: impl Write, matrix: &Triplets<T>) -> Result<()> {
        let &Triplets { rows, cols, symmetry, .. } = matrix;
        check_triplets(matrix)?;
        let declared = self.symmetry.is_none() || self.symmetry == symmetry;
        ensure!(declared, "the format asks for a symmetry that the triplets do not declare");
        let field = self.field_for(&matrix.values)?;
        // The format has no place for the zeros on a skew-symmetric diagonal.
        let listed = || matrix.iter().filter(|(row, col, _)| row != col || symmetry != Some(Symmetry::SkewSymmetric));
        let header = Header { layout: Layout::Coordinate, field, symmetry, rows, cols, entries: listed().count() };
        let mut lower = listed().map(|(row, col, value)| match symmetry {
            Some(symmetry) if row < col => (col, row, symmetry.mirror(value).to_complex()),
            _ => (row, col, value.to_complex()),
        });
        Ok(write_text(&mut sink, &header, &mut lower)?)
    }

    /// Writes the text of an array file to a stream, which needs no buffering.
    pub fn write_dense_to<T: Element>(
        self,
        mut sink: impl Write,
        rows: usize,
        cols: usize,
        values: &[T],
    ) -> Result<()> {
        check_dense(rows, cols, values, self.symmetry)?;
        ensure!(self.field != Some(Field::Pattern), "an array cannot have the field `pattern`");
        let header = Header::array(self.field_for(values)?, self.symmetry, rows, cols);
        let mut entries = header.array_places().map(|(row, col)| (row, col, values[col * rows + row].to_complex()));
        Ok(write_text(&mut sink, &header, &mut entries)?)
    }

    /// The field to write, once it is known to hold every value.
    fn field_for<T: Element>(self, values: &[T]) -> Result<Field> {
        let field = self.field.unwrap_or(if T::IS_COMPLEX { Field::Complex } else { Field::Real });
        let (kind, holds): (_, fn(Complex64) -> bool) = match field {
            Field::Real => ("a real number", |value| value.im == 0.0),
            Field::Integer => ("an integer", |value| value.im == 0.0 && is_integer(value.re)),
            Field::Complex | Field::Pattern => return Ok(field),
        };
        match values.iter().find(|value| !holds(value.to_complex())) {
            Some(value) => Err(Error::Invalid(format!("the value {value:?} cannot be written as {kind}"))),
            None => Ok(field),
        }
    }
}

/// Puts what `contents` writes at `path`, compressed if the name ends in `.gz`.
fn save(path: &Path, contents: &dyn Fn(&mut dyn Write) -> Result<()>) -> Result<()> {
    output::save(path, |mut file| {
        if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz")) {
            return contents(&mut file);
        }
        let mut encoder = GzEncoder::new(file, Compression::fast());
        contents(&mut encoder)?;
        Ok(encoder.try_finish()?)
    })
}

fn write_text(sink: &mut dyn Write, header: &Header, entries: &mut dyn Iterator<Item = Entry>) -> io::Result<()> {
    let mut text = BufWriter::with_capacity(BUFFER_BYTES, sink);
    writeln!(text, "{header}")?;
    for (row, col, value) in entries {
        if header.layout == Layout::Coordinate {
            let blank = if header.field == Field::Pattern { "" } else { " " };
            write!(text, "{} {}{blank}", row + 1, col + 1)?;
        }
        match header.field {
            Field::Real => write_real(&mut text, value.re)?,
            // Every digit is written: a reader of integers would take the shortest form of 2⁶⁰ for another number.
            Field::Integer => write!(text, "{:.0}", value.re)?,
            Field::Complex => {
                write_real(&mut text, value.re)?;
                text.write_all(b" ")?;
                write_real(&mut text, value.im)?;
            }
            Field::Pattern => {}
        }
        text.write_all(b"\n")?;
    }
    text.flush()
}
