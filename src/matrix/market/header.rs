//! The banner and the size line.

use std::fmt;

use super::number::parse_size;
use super::scanner::Scanner;
use crate::{MAX_SIZE, Result, Symmetry, ensure};

/// What a file stores for each entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Field {
    /// A real number.
    Real,
    /// A whole number.
    Integer,
    /// A real and an imaginary part.
    Complex,
    /// No value, only the place. Arrays cannot have this field.
    Pattern,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Each entry gives its row and column.
    Coordinate,
    /// Values only, column by column.
    Array,
}

const BANNER: &str = "%%MatrixMarket";
const LAYOUTS: &[(&str, Layout)] = &[("coordinate", Layout::Coordinate), ("array", Layout::Array)];
/// `double` and `unsigned-integer` are not in the standard, but some programs write them.
const FIELDS: &[(&str, Field)] = &[
    ("real", Field::Real),
    ("double", Field::Real),
    ("integer", Field::Integer),
    ("unsigned-integer", Field::Integer),
    ("complex", Field::Complex),
    ("pattern", Field::Pattern),
];
const SYMMETRIES: &[(&str, Option<Symmetry>)] = &[
    ("general", None),
    ("symmetric", Some(Symmetry::Symmetric)),
    ("skew-symmetric", Some(Symmetry::SkewSymmetric)),
    ("hermitian", Some(Symmetry::Hermitian)),
];

pub struct Header {
    pub layout: Layout,
    pub field: Field,
    pub symmetry: Option<Symmetry>,
    pub rows: usize,
    pub cols: usize,
    /// How many entries the file lists.
    pub entries: usize,
}

impl Header {
    /// The header of an array, whose size must be within [`MAX_SIZE`] values and, given a symmetry, square.
    pub fn array(field: Field, symmetry: Option<Symmetry>, rows: usize, cols: usize) -> Self {
        let entries = match symmetry {
            None => rows * cols,
            Some(Symmetry::SkewSymmetric) => (rows * rows - rows) / 2,
            Some(_) => (rows * rows + rows) / 2,
        };
        Self { layout: Layout::Array, field, symmetry, rows, cols, entries }
    }

    /// The (row, column) of each value of an array, in the order of the file.
    pub fn array_places(&self) -> impl Iterator<Item = (usize, usize)> {
        let first_row = |col| match self.symmetry {
            None => 0,
            Some(Symmetry::SkewSymmetric) => col + 1,
            Some(_) => col,
        };
        // Stopping at the count keeps an array with no rows from walking over all its columns.
        (0..self.cols).flat_map(move |col| (first_row(col)..self.rows).map(move |row| (row, col))).take(self.entries)
    }

    pub fn read(scanner: &mut Scanner) -> Result<Self> {
        let (layout, field, symmetry) = read_banner(scanner)?;
        ensure!(scanner.seek_data()?, scanner.error("the file ends before the size line"));
        let rows = scanner.parse("number of rows", parse_size)?;
        let cols = scanner.parse("number of columns", parse_size)?;
        if symmetry.is_some() && rows != cols {
            let name = name(SYMMETRIES, symmetry);
            return Err(scanner.error(format!("a {name} matrix must be square, but this one is {rows} by {cols}")));
        }
        if layout == Layout::Array {
            scanner.finish_line("the size line of an array holds only the numbers of rows and columns")?;
            let fits = rows.saturating_mul(cols) <= MAX_SIZE;
            ensure!(fits, scanner.error(format!("{rows} by {cols} values are above the limit of {MAX_SIZE}")));
            return Ok(Self::array(field, symmetry, rows, cols));
        }
        let entries = scanner.parse("number of entries", parse_size)?;
        scanner.finish_line("the size line holds only the numbers of rows, columns and entries")?;
        let possible = entries == 0 || rows.min(cols) > 0;
        ensure!(possible, scanner.error(format!("a {rows} by {cols} matrix cannot have entries")));
        Ok(Self { layout, field, symmetry, rows, cols, entries })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(name(FIELDS, *self))
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // The standard has only complex Hermitian matrices, and no skew-symmetric patterns.
        let symmetry = match (self.field, self.symmetry) {
            (Field::Pattern, Some(_)) | (Field::Real | Field::Integer, Some(Symmetry::Hermitian)) => {
                Some(Symmetry::Symmetric)
            }
            (_, symmetry) => symmetry,
        };
        let (layout, field) = (name(LAYOUTS, self.layout), self.field);
        writeln!(f, "{BANNER} matrix {layout} {field} {}", name(SYMMETRIES, symmetry))?;
        match self.layout {
            Layout::Coordinate => write!(f, "{} {} {}", self.rows, self.cols, self.entries),
            Layout::Array => write!(f, "{} {}", self.rows, self.cols),
        }
    }
}

/// Whether a file's first word is that of a banner. C's `printf` leaves only one of its two percent signs.
pub fn is_banner(word: &[u8]) -> bool {
    [BANNER, &BANNER[1..]].iter().any(|banner| word.eq_ignore_ascii_case(banner.as_bytes()))
}

fn read_banner(scanner: &mut Scanner) -> Result<(Layout, Field, Option<Symmetry>)> {
    scanner.parse("first word", |word| {
        let example = "matrix coordinate real general";
        is_banner(word).then_some(()).ok_or_else(|| format!("is not `{BANNER}`, as in the banner `{BANNER} {example}`"))
    })?;
    scanner.parse("banner's object", |word| keyword(&[("matrix", ())], word))?;
    let layout = scanner.parse("banner's format", |word| keyword(LAYOUTS, word))?;
    let field = scanner.parse("banner's field", |word| keyword(FIELDS, word))?;
    let symmetry = scanner.parse("banner's symmetry", |word| keyword(SYMMETRIES, word))?;
    scanner.finish_line("the banner ends with the symmetry")?;
    match (layout, field, symmetry) {
        (Layout::Array, Field::Pattern, _) => Err(scanner.error("an array cannot have the field `pattern`")),
        (_, Field::Pattern, Some(Symmetry::SkewSymmetric)) => Err(scanner.error("a pattern cannot be skew-symmetric")),
        banner => Ok(banner),
    }
}

fn keyword<T: Copy>(table: &[(&str, T)], word: &[u8]) -> Result<T, String> {
    let found = table.iter().find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes()));
    found.map(|&(_, meaning)| meaning).ok_or_else(|| {
        let names: Vec<_> = table.iter().map(|&(name, _)| name).collect();
        format!("is unknown (known: {})", names.join(", "))
    })
}

fn name<T: PartialEq>(table: &[(&'static str, T)], meaning: T) -> &'static str {
    table.iter().find(|entry| entry.1 == meaning).expect("every variant is in its table").0
}
