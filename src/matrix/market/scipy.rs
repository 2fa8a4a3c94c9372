//! The zip archives of `scipy.sparse.save_npz`, in each of its formats, and those of `numpy.savez` with one array.

use std::io::{Cursor, Read};
use std::ops::{Range, RangeInclusive};

use zip::ZipArchive;

use super::numpy::{Array, read_word};
use super::scanner::quote;
use super::source::whole_file;
use super::{Contents, Field, foreign};
use crate::matrix::try_with_capacity;
use crate::{Complex64, Error, MAX_SIZE, Result, ensure};

pub const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// The most arrays that a message names.
const MOST_NAMED: usize = 4;

struct Archive(ZipArchive<Cursor<Vec<u8>>>);

/// Reads a whole stream. A zip archive has its directory at the end, so the stream is held in memory meanwhile.
pub fn read(source: &mut dyn Read) -> Result<Contents> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    let opened = ZipArchive::new(Cursor::new(bytes));
    let mut archive =
        Archive(opened.map_err(|_| whole_file("the file is a zip archive that is cut short or damaged"))?);
    if archive.has("format.npy") {
        return archive.sparse();
    } else if archive.has("[Content_Types].xml") || archive.has("content.xml") {
        return Err(whole_file(format!("the file is {}", foreign::SPREADSHEET)));
    }
    let names = archive.0.file_names().flatten().filter_map(|name| Some(name.strip_suffix(".npy")?.to_owned()));
    match &names.collect::<Vec<_>>()[..] {
        [] => Err(whole_file("the file is a zip archive: unpack it first")),
        [only] => archive.array(only)?.into_contents(),
        several => {
            let names: Vec<_> = several.iter().take(MOST_NAMED).map(|name| quote(name.as_bytes())).collect();
            let remedy = "save one with `numpy.save`, or a sparse matrix with `scipy.sparse.save_npz`";
            Err(whole_file(format!(
                "the file holds {} arrays, among them {}: {remedy}",
                several.len(),
                names.join(", ")
            )))
        }
    }
}

impl Archive {
    fn has(&self, name: &str) -> bool {
        self.0.index_for_name(name).is_some()
    }

    /// Reads a member, and names it in any error.
    fn member<R>(&mut self, name: &str, read: impl FnOnce(&mut dyn Read) -> Result<R>) -> Result<R> {
        let blame = |cause: &str| whole_file(format!("in the array {}: {cause}", quote(name.as_bytes())));
        let opened = self.0.by_name(&format!("{name}.npy"));
        read(&mut opened.map_err(|_| blame("it is missing, damaged or encrypted"))?).map_err(|error| match error {
            Error::Format { cause, .. } => blame(&cause),
            Error::Io(_) => blame("its data is damaged"),
            other => other,
        })
    }

    fn array(&mut self, name: &str) -> Result<Array> {
        self.member(name, |member| Array::read(member, None))
    }

    /// An array of so many whole numbers, in C's order, that lie in this range.
    fn whole_numbers(&mut self, name: &str, count: RangeInclusive<usize>, range: Range<i64>) -> Result<Vec<i64>> {
        let array = self.member(name, |member| Array::read(member, Some(count)))?;
        ensure!(array.field == Field::Integer, whole_file(format!("the array `{name}` does not hold integers")));
        let mut numbers = try_with_capacity(array.len())?;
        numbers.extend((0..array.len()).map(|at| array.value(at).re as i64));
        match numbers.iter().position(|number| !range.contains(number)) {
            Some(at) => Err(whole_file(format!("`{name}[{at}]` is {}, which is out of range", numbers[at]))),
            None => Ok(numbers),
        }
    }

    /// An array of `len` indices below `size`.
    fn indices(&mut self, name: &str, len: usize, size: usize) -> Result<Vec<usize>> {
        Ok(self.whole_numbers(name, len..=len, 0..size as i64)?.into_iter().map(|number| number as usize).collect())
    }

    fn sparse(&mut self) -> Result<Contents> {
        let (format, data) = (self.member("format", read_word)?, self.array("data")?);
        let shape = self.whole_numbers("shape", 1..=2, 0..MAX_SIZE as i64 + 1)?;
        match (&format[..], &shape.iter().map(|&size| size as usize).collect::<Vec<_>>()[..], &data.shape[..]) {
            (b"csr", &[rows, cols], &[len]) => data.arrange([rows, cols], self.compressed([rows, cols], len)?),
            (b"csc", &[rows, cols], &[len]) => {
                data.arrange([rows, cols], self.compressed([cols, rows], len)?.map(|[col, row, at]| [row, col, at]))
            }
            (b"bsr", &[rows, cols], &[len, height, width]) => self.blocks(&data, [rows, cols], [len, height, width]),
            (b"dia", &[rows, cols], &[count, len]) => self.diagonals(&data, [rows, cols], [count, len]),
            (b"coo", &[rows, cols], &[len]) => self.coordinates(&data, [rows, cols], len),
            // An array of one dimension is a column.
            (b"coo" | b"csr", &[rows], &[len]) => {
                let indices = self.indices(if format == b"coo" { "coords" } else { "indices" }, len, rows)?;
                data.arrange([rows, 1], (0..len).map(|at| [indices[at], 0, at]))
            }
            (_, shape, of_data) => {
                let (format, sizes) = (quote(&format), [shape.len(), of_data.len()]);
                Err(whole_file(format!(
                    "SciPy's format {format} is not read in {} dimensions, with data in {}",
                    sizes[0], sizes[1]
                )))
            }
        }
    }

    /// The row, the column and the position of each of `len` entries in compressed rows.
    fn compressed(&mut self, [rows, cols]: [usize; 2], len: usize) -> Result<impl Iterator<Item = [usize; 3]> + use<>> {
        let (starts, indices) = (self.indices("indptr", rows + 1, len + 1)?, self.indices("indices", len, cols)?);
        ensure!(starts[0] == 0 && starts.is_sorted(), whole_file("the array `indptr` does not ascend from 0"));
        // SciPy may keep unused entries after the last row.
        let mut row = 0;
        Ok((0..starts[rows]).map(move |at| {
            row += starts[row + 1..].iter().take_while(|&&end| end <= at).count();
            [row, indices[at], at]
        }))
    }

    fn blocks(&mut self, data: &Array, [rows, cols]: [usize; 2], [len, height, width]: [usize; 3]) -> Result<Contents> {
        let (area, fits) = (height * width, rows.is_multiple_of(height) && cols.is_multiple_of(width));
        ensure!(area > 0 && fits, whole_file(format!("blocks of {height} by {width} do not tile {rows} by {cols}")));
        let of_block = move |[row, col, at]: [usize; 3]| {
            (0..area).map(move |k| [row * height + k / width, col * width + k % width, at * area + k])
        };
        data.arrange([rows, cols], self.compressed([rows / height, cols / width], len)?.flat_map(of_block))
    }

    /// Row d of the data has the entries of diagonal d by their columns. Its zeros are padding, as they are to SciPy.
    fn diagonals(&mut self, data: &Array, [rows, cols]: [usize; 2], [count, len]: [usize; 2]) -> Result<Contents> {
        let offsets = self.whole_numbers("offsets", count..=count, -(MAX_SIZE as i64)..MAX_SIZE as i64)?;
        let place = |at: usize| {
            let (row, col) = (usize::try_from((at % len) as i64 - offsets[at / len]).ok()?, at % len);
            (row < rows && col < cols && data.value(at) != Complex64::ZERO).then_some([row, col, at])
        };
        data.arrange([rows, cols], (0..count * len).filter_map(place))
    }

    /// Older releases of SciPy save the arrays `row` and `col`, and later ones may save both as `coords`.
    fn coordinates(&mut self, data: &Array, size @ [rows, cols]: [usize; 2], len: usize) -> Result<Contents> {
        if self.has("row.npy") {
            let (of_rows, of_cols) = (self.indices("row", len, rows)?, self.indices("col", len, cols)?);
            return data.arrange(size, (0..len).map(|at| [of_rows[at], of_cols[at], at]));
        }
        let both = self.indices("coords", 2 * len, rows.max(cols))?;
        let inside = (0..len).all(|at| both[at] < rows && both[len + at] < cols);
        ensure!(inside, whole_file("the array `coords` has an index that is out of range"));
        data.arrange(size, (0..len).map(|at| [both[at], both[len + at], at]))
    }
}
