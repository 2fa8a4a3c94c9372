//! NumPy's `.npy` files, through npyz.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::{ops::RangeInclusive, path::Path};

use npyz::{AutoSerialize, Deserialize, NpyFile, NpyReader, Order, WriteOptions, WriterBuilder};

use super::source::{read_head, whole_file};
use super::{Contents, Field, Matrix, output};
use crate::matrix::reserve;
use crate::numeric::Number;
use crate::{Complex32, Complex64, Element, Error, MAX_SIZE, Result, Triplets, ensure};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// The longest header, which is NumPy's own limit.
const MAX_HEADER: usize = 10_000;

/// An array of numbers, each as the nearest double.
pub struct Array {
    pub shape: Vec<usize>,
    by_columns: bool,
    pub field: Field,
    /// The values as they are stored. A complex one takes two places.
    pub numbers: Vec<f64>,
}

impl Array {
    /// Reads a whole stream. Unless the array has the `expected` number of values, none of them is read.
    pub fn read(source: &mut dyn Read, expected: Option<RangeInclusive<usize>>) -> Result<Self> {
        let mut source = BufReader::new(source);
        let mut file = open(&mut source)?;
        if let Some(expected) = expected.filter(|expected| !expected.contains(&(file.len() as usize))) {
            return Err(whole_file(format!("it has {} values instead of {}", file.len(), expected.end())));
        }
        let (shape, by_columns) =
            (file.shape().iter().map(|&size| size as usize).collect(), file.order() == Order::Fortran);
        let (field, numbers) = 'read: {
            macro_rules! try_types {
                ($field:ident: $($type:ty),+ => $parts:expr) => {$(
                    file = match file.try_data::<$type>() {
                        Ok(values) => break 'read (Field::$field, collect(values, $parts)?),
                        Err(file) => file,
                    };
                )+};
            }
            try_types!(Real: f64, f32 => |x| [x.real_part()]);
            try_types!(Complex: Complex64, Complex32 => |z| [z.re, z.im].map(f64::from));
            try_types!(Integer: i64, i32, i16, i8, u64, u32, u16, u8 => |n| [n as f64]);
            try_types!(Integer: bool => |truth| [f64::from(truth)]);
            let kind = file.dtype().descr();
            return Err(whole_file(format!(
                "NumPy's type {kind:.20} is not read: convert the array with `astype(float)`"
            )));
        };
        ensure!(read_head(&mut source, 1)?.is_empty(), whole_file("there is more data than one NumPy array"));
        Ok(Self { shape, by_columns, field, numbers })
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The value at a position in C's order, in which the last index runs fastest.
    pub fn value(&self, mut at: usize) -> Complex64 {
        if self.by_columns {
            let mut stored = 0;
            for size in self.shape.iter().rev() {
                (stored, at) = (stored * size + at % size, at / size);
            }
            at = stored;
        }
        match self.field {
            Field::Complex => Complex64::new(self.numbers[2 * at], self.numbers[2 * at + 1]),
            _ => self.numbers[at].into(),
        }
    }

    /// A matrix with this array's values. `places` gives the row, the column and the value's position for each entry.
    pub fn arrange(&self, size: [usize; 2], places: impl Iterator<Item = [usize; 3]>) -> Result<Contents> {
        fn triplets<T: Element>(
            array: &Array,
            [rows, cols]: [usize; 2],
            places: impl Iterator<Item = [usize; 3]>,
        ) -> Result<Triplets<T>> {
            let mut matrix = Triplets::new(rows, cols);
            matrix.reserve(array.len())?;
            places.for_each(|[row, col, at]| matrix.push(row, col, T::from_complex(array.value(at))));
            Ok(matrix)
        }
        let matrix = match self.field {
            Field::Complex => Matrix::Complex(triplets(self, size, places)?),
            _ => Matrix::Real(triplets(self, size, places)?),
        };
        Ok(Contents::new(matrix, self.field))
    }

    /// The array as a dense matrix. One of a single dimension is a column.
    pub fn into_contents(self) -> Result<Contents> {
        let [rows, cols] = match self.shape[..] {
            [] => [1, 1],
            [rows] => [rows, 1],
            [rows, cols] => [rows, cols],
            _ => return Err(whole_file(format!("the array has {} dimensions, and not one or two", self.shape.len()))),
        };
        self.arrange([rows, cols], (0..self.len()).map(|k| [k % rows, k / rows, k % rows * cols + k / rows]))
    }
}

/// The text in a stream with an array of one short string.
pub fn read_word(source: &mut dyn Read) -> Result<Vec<u8>> {
    let file = open(source)?;
    let is_short = file.len() == 1 && file.dtype().num_bytes().is_some_and(|bytes| bytes <= 64);
    ensure!(is_short, whole_file("the array is not one short string"));
    let word = match file.try_data::<Vec<u8>>() {
        Ok(mut bytes) => bytes.next(),
        Err(file) => file.data::<String>().ok().and_then(|mut text| Some(text.next()?.map(String::into_bytes))),
    };
    word.ok_or_else(|| whole_file("the array is not a string"))?.map_err(damaged)
}

/// Parses the header, once it is known to be short and flat, with a shape within the limit. npyz checks none of that.
fn open(source: &mut dyn Read) -> Result<NpyFile<&mut dyn Read>> {
    let mut header = read_head(source, MAGIC.len() + 2)?;
    let length = read_head(source, if header.get(MAGIC.len()) == Some(&1) { 2 } else { 4 })?;
    let len = length.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte));
    ensure!(len <= MAX_HEADER, whole_file(format!("NumPy's header is longer than the limit of {MAX_HEADER} bytes")));
    let text = read_head(source, len)?;
    let is_flat = text.iter().filter(|byte| b"{([".contains(byte)).count() <= 2;
    ensure!(is_flat, whole_file("the array has named fields: save the one with the numbers"));
    let mut count = 1_usize;
    for size in text.split(|byte| b"()".contains(byte)).nth(1).unwrap_or_default().split(|&byte| byte == b',') {
        let size = str::from_utf8(size.trim_ascii())
            .ok()
            .and_then(|size| if size.is_empty() { Some(1) } else { size.parse().ok() });
        count = count.saturating_mul(size.ok_or_else(|| whole_file("the shape in NumPy's header is damaged"))?.max(1));
    }
    ensure!(count <= MAX_SIZE, whole_file(format!("the array's shape is above the limit of {MAX_SIZE} values")));
    header.extend(length.into_iter().chain(text));
    let header = npyz::NpyHeader::from_reader(&header[..]).map_err(|_| whole_file("NumPy's header is damaged"))?;
    let remedy = "the array holds Python objects: save a sparse matrix with `scipy.sparse.save_npz`";
    ensure!(!header.uses_pickled_array(), whole_file(remedy));
    Ok(NpyFile::with_header(header, source))
}

/// Memory grows with the values that are there, not with those declared.
fn collect<T: Deserialize, const PARTS: usize>(
    values: NpyReader<T, &mut dyn Read>,
    parts: fn(T) -> [f64; PARTS],
) -> Result<Vec<f64>> {
    let mut numbers = Vec::new();
    for value in values {
        reserve(&mut numbers, PARTS)?;
        numbers.extend(parts(value.map_err(damaged)?));
    }
    Ok(numbers)
}

fn damaged(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => whole_file("the file ends before its array does"),
        io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => whole_file("the array's data is damaged"),
        _ => error.into(),
    }
}

/// Writes a NumPy `.npy` file of this shape, in double precision. `values` are in Fortran's order, so a matrix is given
/// column by column. The file is replaced as [`Format`](super::Format) describes.
pub fn write_npy<T: Element>(path: impl AsRef<Path>, shape: &[usize], values: &[T]) -> Result<()> {
    fn write<V: AutoSerialize>(sink: &mut dyn Write, shape: &[u64], values: impl Iterator<Item = V>) -> io::Result<()> {
        let options = WriteOptions::new().default_dtype().shape(shape).order(Order::Fortran);
        let mut writer = options.writer(BufWriter::new(sink)).begin_nd()?;
        writer.extend(values).and_then(|()| writer.finish())
    }
    Error::check_length("values", shape.iter().fold(1, |count, &size| size.saturating_mul(count)), values.len())?;
    let (shape, values) =
        (shape.iter().map(|&size| size as u64).collect::<Vec<_>>(), values.iter().map(|x| x.to_complex()));
    Ok(output::save(path.as_ref(), |mut file| match T::IS_COMPLEX {
        true => write(&mut file, &shape, values),
        false => write(&mut file, &shape, values.map(|value| value.re)),
    })?)
}
