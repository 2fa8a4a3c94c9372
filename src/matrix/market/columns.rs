//! Right-hand sides, which may also be plain columns of numbers.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::header::{Field, Header, is_banner};
use super::number::{is_integer, parse_complex, parse_pair, parse_real};
use super::read::read_matrix;
use super::scanner::{Scanner, quote};
use super::source::{read_any, whole_file};
use super::{Contents, Matrix};
use crate::matrix::check_size;
use crate::{Complex64, Error, MAX_SIZE, Result, Triplets, ensure};

const LIST_NEEDS_HEADER: &str = "a list of `row column value` lines needs a Matrix Market banner or Octave's header";

/// Reads right-hand sides of `rows` equations, from any file that [`read`](super::read) takes or from plain columns of numbers.
///
/// Plain text has one row on each line, with blanks, tabs or commas between the values, which may be in
/// double quotes. Comments start with `#` or
/// `%`. A complex value is one word, such as `1.5-2i` or `(1.5-2j)`, so two real columns are two right-hand sides.
/// The rest is as for [`read`](super::read).
///
/// # Errors
///
/// Those of [`read`](super::read). [`Error::Format`] also names rows of unequal length, another number of rows, and
/// commas that could all belong to numbers, as in `1,5` and `1,234.5`.
pub fn read_columns(path: impl AsRef<Path>, rows: usize) -> Result<Matrix> {
    read_columns_from(File::open(path)?, rows)
}

/// Reads a stream, as [`read_columns`] reads a file.
///
/// ```
/// let text = "# two loads\n1.5  0\n-2   1e3\n";
/// let b = sparsefront::market::read_columns_from(text.as_bytes(), 2)?.into_triplets::<f64>()?;
/// assert_eq!(b.to_dense()?, [1.5, -2.0, 0.0, 1000.0]);
/// # Ok::<(), sparsefront::Error>(())
/// ```
pub fn read_columns_from(mut source: impl Read, rows: usize) -> Result<Matrix> {
    read_stream(&mut source, rows).map(|contents| contents.matrix)
}

/// As [`read_columns`], with a warning if the file may have been meant otherwise: three plain columns that could also be a
/// list of `row column value` lines are read as three right-hand sides.
pub fn read_columns_with_warning(path: impl AsRef<Path>, rows: usize) -> Result<(Matrix, Option<String>)> {
    read_stream(&mut File::open(path)?, rows).map(|contents| (contents.matrix, contents.warning))
}

fn read_stream(source: &mut dyn Read, rows: usize) -> Result<Contents> {
    let contents = read_any(source, &|scanner| {
        if !is_banner(scanner.peek_word()) {
            return read_plain(scanner, rows);
        }
        let header = Header::read(scanner)?;
        ensure!(header.rows == rows, scanner.error(wrong_rows(header.rows, header.cols, rows)));
        read_matrix(scanner, &header)
    })?;
    let Contents { matrix, warning, .. } = &contents;
    ensure!(matrix.rows() == rows, whole_file(wrong_rows(matrix.rows(), matrix.cols(), rows)));
    warning.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(contents)
}

fn wrong_rows(found: usize, cols: usize, rows: usize) -> String {
    format!("the right-hand side is {found} by {cols}, but the system has {rows} equations")
}

pub(super) fn read_plain(scanner: &mut Scanner, rows: usize) -> Result<Contents> {
    let mut table = Table { values: Triplets::new(0, 0), complex: false, commas: Commas::Unseen, scratch: Vec::new() };
    let outcome = table.read(scanner, rows);
    // Decimal commas make rows look uneven too, so they are named first.
    if let Commas::Doubtful(error) = table.commas {
        return Err(error);
    }
    let is_list = may_list_entries(&table.values, rows);
    outcome.map_err(|error| match error {
        Error::Format { line, cause } if is_list => {
            Error::Format { line, cause: format!("{cause} ({LIST_NEEDS_HEADER})") }
        }
        other => other,
    })?;
    let (matrix, field) = match table.complex {
        true => (Matrix::Complex(table.values), Field::Complex),
        false => (Matrix::Real(table.values.cast()), Field::Real),
    };
    let warning =
        is_list.then(|| format!("the three columns were read as three right-hand sides: {LIST_NEEDS_HEADER}"));
    Ok(Contents { matrix, field, warning })
}

/// Whether there are three columns, of which the first two could be distinct places in a right-hand side of `rows` rows.
fn may_list_entries(table: &Triplets<Complex64>, rows: usize) -> bool {
    let index = |z: Complex64, most: usize| {
        (z.im == 0.0 && is_integer(z.re) && (0.0..=most as f64).contains(&z.re)).then_some(z.re as usize)
    };
    let place = |line: &[Complex64]| index(line[0], rows).zip(index(line[1], MAX_SIZE));
    let places = (table.cols == 3).then(|| table.values.chunks_exact(3).map(place).collect::<Option<Vec<_>>>());
    places.flatten().is_some_and(|mut places| {
        places.sort_unstable();
        places.windows(2).all(|pair| pair[0] != pair[1])
    })
}

/// The rows that have been read.
struct Table {
    values: Triplets<Complex64>,
    complex: bool,
    commas: Commas,
    scratch: Vec<u8>,
}

/// What is known about the commas inside words: they may separate values, or be decimal or thousands marks.
enum Commas {
    Unseen,
    /// Every comma so far could belong to a number. The error names the first.
    Doubtful(Error),
    Separators,
}

impl Table {
    fn read(&mut self, scanner: &mut Scanner, rows: usize) -> Result<()> {
        while scanner.seek_data()? {
            // A spreadsheet saves an empty row as its commas.
            if scanner
                .try_line(|text| text.split_off(..text.iter().position(|byte| !b", \t".contains(byte))?).map(drop))
                .is_some()
            {
                continue;
            } else if self.values.rows == rows {
                return Err(scanner.error(format!("there are more rows than the system's {rows} equations")));
            }
            let found = self.read_row(scanner)?;
            let cols = if self.values.rows == 0 { found } else { self.values.cols };
            if found != cols {
                let cause = format!("the rows are uneven: the first has {cols} values, and this {found}");
                return Err(scanner.error(cause));
            }
            (self.values.rows, self.values.cols) = (self.values.rows + 1, cols);
            check_size("the number of values in the right-hand side", rows.saturating_mul(cols))?;
            scanner.allow_for(cols);
        }
        ensure!(self.values.rows == rows, scanner.error(wrong_rows(self.values.rows, self.values.cols, rows)));
        Ok(())
    }

    /// Reads one line, and returns the number of values in it.
    fn read_row(&mut self, scanner: &mut Scanner) -> Result<usize> {
        let (line, mut col, mut gap, mut after_comma) = (scanner.line(), 0, false, false);
        let error = |cause| Error::Format { line, cause };
        while !scanner.at_line_end() {
            let word = scanner.word();
            let (mut list, mut commas) = (word, 0);
            while let Some(shorter) = list.strip_suffix(b",").or(list.strip_suffix(b",\"\"")) {
                (list, commas) = (shorter, commas + 1);
            }
            ensure!(!gap || list.is_empty(), error(format!("{} follows a comma with no value beside it", quote(word))));
            // Empty cells may only end a row.
            gap |= commas > 1 || (list.is_empty() && (col == 0 || after_comma));
            after_comma = commas > 0;
            if list.is_empty() {
                continue;
            }
            match self.commas {
                _ if !list.contains(&b',') => {}
                _ if !may_be_one_number(list) => self.commas = Commas::Separators,
                Commas::Unseen => {
                    let advice = "write decimal points, no thousands separators, and blanks between values";
                    let cause = format!("the comma in {} may be part of a number: {advice}", quote(list));
                    self.commas = Commas::Doubtful(error(cause));
                }
                _ => {}
            }
            let mut enclosed = false;
            let separates = |&byte: &u8| {
                enclosed ^= b"\"()".contains(&byte);
                byte == b',' && !enclosed
            };
            for cell in list.split(separates) {
                let text = cell.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(cell);
                let value = self.parse(text).map_err(|fault| error(format!("{} {fault}", quote(word))))?;
                if self.values.values.len() == self.values.values.capacity() {
                    self.values.reserve(self.values.values.len().max(1))?;
                }
                self.values.push(self.values.rows, col, value);
                col += 1;
            }
        }
        Ok(col)
    }

    fn parse(&mut self, text: &[u8]) -> Result<Complex64, String> {
        match text {
            [] => Err("has a comma with no value beside it".into()),
            _ if text.contains(&b';') => Err("has a semicolon: write decimal points, and blanks between values".into()),
            _ => parse_real(text, &mut self.scratch).map(Complex64::from).or_else(|fault| {
                self.complex = true;
                let hint = if self.values.rows == 0 && !text.starts_with(b"#") {
                    " (a heading must start with `#`)"
                } else {
                    ""
                };
                let value = parse_complex(text, &mut self.scratch).or_else(|| parse_pair(text, &mut self.scratch).ok());
                value.ok_or_else(|| format!("{fault}{hint}"))
            }),
        }
    }
}

/// Whether a word could be one number with a decimal comma, or with commas or points between its thousands.
fn may_be_one_number(word: &[u8]) -> bool {
    let is_sign = |byte: &u8| matches!(byte, b'+' | b'-');
    let mut parts = word[usize::from(is_sign(&word[0]))..].splitn(2, |byte| b"eEdD".contains(byte));
    let groups: Vec<_> = parts.next().unwrap_or_default().split(|byte| matches!(byte, b',' | b'.')).collect();
    parts.all(|exponent| exponent.iter().all(|byte| byte.is_ascii_digit() || is_sign(byte)))
        && groups.iter().all(|group| group.iter().all(u8::is_ascii_digit))
        && groups.iter().rev().skip(1).rev().skip(1).all(|inner| inner.len() == 3)
}
