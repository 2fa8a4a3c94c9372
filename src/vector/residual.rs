//! Residuals and their bounds, for the checks of systems that no single back end holds.

use super::Algebra;
use super::algebra::address;
use super::kernels::{Name, launch, over};
use crate::Result;
use crate::device::{Buffer, Pointer, SparseMatrix};
use crate::matrix::Index;
use crate::numeric::{Element, convert, larger, ratio};
use crate::order::{for_each_chunk, map_in_parallel};

/// The rows that one thread takes at a time. An estimate.
const ROWS_PER_TASK: usize = 1 << 12;

/// A matrix that multiplies.
#[derive(Clone, Copy)]
pub enum Lines<'a, T> {
    Sparse(&'a SparseMatrix<T>),
    /// Packed columns of this many rows.
    Dense(&'a Buffer<T>, usize),
}

/// Mirrors `Lines` in `kernels/vector/lines.cuh`.
#[repr(C)]
struct LinesArgument<T> {
    offsets: Pointer<Index>,
    indices: Pointer<Index>,
    values: Pointer<T>,
    rows: u64,
    cols: u64,
}

/// The bounds of a residual, to which |A| |x| is added, and what stands for |x| if not its own moduli.
pub type Bounds<'a> = Option<(&'a mut Buffer<f64>, Option<&'a Buffer<f64>>)>;

/// The maxima over a range of rows. NaN counts as the largest.
#[derive(Debug, Clone, Copy, Default)]
pub struct Maxima {
    /// |r| / (bound + |b|).
    pub error: f64,
    pub residual: f64,
    pub right_side: f64,
    pub bound: f64,
    pub solution: f64,
}

impl Maxima {
    fn from_array([error, residual, right_side, bound, solution]: [f64; 5]) -> Self {
        Self { error, residual, right_side, bound, solution }
    }
}

impl Algebra<'_> {
    /// r −= A x for packed columns, summed in double precision. The buffers must fit the matrix and each other.
    pub fn subtract<T: Element>(
        self,
        a: Lines<'_, T>,
        x: &Buffer<T>,
        r: &mut Buffer<T>,
        bounds: Bounds<'_>,
    ) -> Result<()> {
        let (rows, cols) = match a {
            Lines::Sparse(a) => (a.rows(), a.cols()),
            Lines::Dense(values, rows) => (rows, values.len() / rows.max(1)),
        };
        let (columns, (bounds, sizes)) =
            (r.len() / rows.max(1), bounds.map_or((None, None), |(to, sizes)| (Some(to), sizes)));
        let Some(gpu) = self.gpu else { return self.subtract_on_host(a, [rows, cols], x, r, bounds, sizes) };
        let (matrix, [rows, cols]) = (a.sparse().map(|a| a.on_gpu(gpu)).transpose()?, [rows, cols].map(|n| n as u64));
        let (lines, lanes) = match (a, &matrix) {
            (Lines::Sparse(a), Some(matrix)) => {
                let (offsets, indices) = (matrix.offsets.pointer(), matrix.indices.pointer());
                // Each lane of a row gets about four of its entries.
                let lanes = (a.entries() / a.rows().max(1) / 4).next_power_of_two().min(32);
                (LinesArgument { offsets, indices, values: a.values_on_gpu(matrix, gpu)?, rows, cols }, lanes)
            }
            (Lines::Dense(values, _), _) => {
                let (offsets, values) = (Pointer::NULL, values.on_gpu(gpu)?.pointer());
                (LinesArgument { offsets, indices: offsets, values, rows, cols }, 1)
            }
            (Lines::Sparse(_), None) => unreachable!("a sparse matrix was just sent"),
        };
        let (x, sizes, grid) = (x.on_gpu(gpu)?.pointer(), address(sizes, gpu)?, over(r.len() * lanes));
        let bounds = bounds.map_or(Ok(Pointer::NULL), |bounds| bounds.update_on_gpu(gpu).map(|to| to.pointer()))?;
        let r = r.update_on_gpu(gpu)?.pointer();
        // SAFETY: these are the kernel's parameters, and the buffers fit the matrix.
        unsafe {
            launch::<T>(gpu, Name::SubtractLines, grid, &[&lines, &x, &sizes, &r, &bounds, &columns, &(lanes as i32)])
        }
    }

    fn subtract_on_host<T: Element>(
        self,
        a: Lines<'_, T>,
        [rows, cols]: [usize; 2],
        x: &Buffer<T>,
        r: &mut Buffer<T>,
        bounds: Option<&mut Buffer<f64>>,
        sizes: Option<&Buffer<f64>>,
    ) -> Result<()> {
        let (pattern, values) = match a {
            Lines::Sparse(a) => (Some(&*a.host().pattern), a.values_on_host()?),
            Lines::Dense(values, _) => (None, values.on_host()?),
        };
        let (x, sizes) = (x.on_host()?, sizes.map(Buffer::on_host).transpose()?);
        let mut bounds = bounds.map(Buffer::as_mut_slice).transpose()?.map(|bounds| bounds.chunks_mut(ROWS_PER_TASK));
        let with_bounds = |r| (r, bounds.as_mut().and_then(Iterator::next));
        let mut tasks: Vec<_> = r.as_mut_slice()?.chunks_mut(ROWS_PER_TASK).map(with_bounds).collect();
        let work = |task: usize, parts: &mut [(&mut [T], Option<&mut [f64]>)]| {
            let (r, bounds) = &mut parts[0];
            for (k, r) in r.iter_mut().enumerate() {
                let (row, first) = ((task * ROWS_PER_TASK + k) % rows, (task * ROWS_PER_TASK + k) / rows * cols);
                let (mut left, mut bound) = (r.widen(), 0.0);
                let mut take = |value: T, at: usize| {
                    left -= value.widen() * x[at].widen();
                    bound += value.modulus() * sizes.map_or_else(|| x[at].modulus(), |sizes| sizes[at]);
                };
                match pattern {
                    Some(pattern) => (pattern.slots(row).zip(pattern.row(row)))
                        .for_each(|(slot, &col)| take(values[slot], first + col as usize)),
                    None => (0..cols).for_each(|col| take(values[row + col * rows], first + col)),
                }
                *r = convert(left);
                bounds.iter_mut().for_each(|bounds| bounds[k] += bound);
            }
        };
        self.context.on_threads(|| for_each_chunk(&mut tasks, 1, 0, &work));
        Ok(())
    }

    /// The maxima over each of the ranges between `offsets`, for one column after another. The last offset is the number
    /// of rows. On a GPU they are rounded up to six digits.
    pub fn measure<T: Element>(
        self,
        offsets: &Buffer<u32>,
        [r, b, x]: [&Buffer<T>; 3],
        bounds: Option<&Buffer<f64>>,
    ) -> Result<Vec<Maxima>> {
        let (starts, ranges) = (offsets.on_host()?, offsets.len() - 1);
        let count = ranges * (r.len() / (starts[ranges] as usize).max(1));
        let Some(gpu) = self.gpu else {
            let (r, b, x, bounds) =
                (r.on_host()?, b.on_host()?, x.on_host()?, bounds.map(Buffer::on_host).transpose()?);
            let of_range = |k: usize| {
                let (origin, range) = (k / ranges * starts[ranges] as usize, k % ranges);
                let rows = origin + starts[range] as usize..origin + starts[range + 1] as usize;
                Maxima::from_array(rows.fold([0.0; 5], |most, i| {
                    let (left, given, bound) = (r[i].modulus(), b[i].modulus(), bounds.map_or(0.0, |bounds| bounds[i]));
                    let values = [ratio(left, bound + given), left, given, bound, x[i].modulus()];
                    std::array::from_fn(|m| larger(most[m], values[m]))
                }))
            };
            return Ok(self.context.on_threads(|| map_in_parallel(count, 8, of_range)));
        };
        let mut maxima = self.context.zeros::<u32>(5 * count);
        let ([r, b, x], bounds) = ([r, b, x].map(|vector| address(Some(vector), gpu)), address(bounds, gpu)?);
        let (offsets, to) = (offsets.on_gpu(gpu)?.pointer(), maxima.replace_on_gpu(gpu)?.pointer());
        // SAFETY: these are the kernel's parameters, and the vectors have whole columns.
        unsafe {
            launch::<T>(
                gpu,
                Name::MeasureRanges,
                over(32 * count),
                &[&offsets, &ranges, &count, &r?, &bounds, &b?, &x?, &to],
            )
        }?;
        let magnitude = |bits: u32| f64::from_bits(u64::from(bits + u32::from((1..0x7ff0_0000).contains(&bits))) << 32);
        Ok(maxima
            .on_host()?
            .chunks_exact(5)
            .map(|bits| Maxima::from_array(std::array::from_fn(|m| magnitude(bits[m]))))
            .collect())
    }

    /// For a dense square matrix with these scales of its rows and then of its columns, the largest entry of each.
    pub fn largest_in_lines<T: Element>(self, matrix: &Buffer<T>, scales: &[f64]) -> Result<Vec<f64>> {
        let size = scales.len() / 2;
        let Some(gpu) = self.gpu else {
            let mut largest = vec![0.0_f64; 2 * size];
            for (col, column) in matrix.on_host()?.chunks_exact(size.max(1)).enumerate() {
                for (row, entry) in column.iter().enumerate() {
                    let scaled = entry.modulus() * scales[row] * scales[size + col];
                    [row, size + col].into_iter().for_each(|line| largest[line] = largest[line].max(scaled));
                }
            }
            return Ok(largest);
        };
        let (scales, mut largest) = (self.context.buffer(scales)?, self.context.zeros(2 * size));
        let (matrix, from, to) =
            (matrix.on_gpu(gpu)?.pointer(), scales.on_gpu(gpu)?.pointer(), largest.replace_on_gpu(gpu)?.pointer());
        // SAFETY: these are the kernel's parameters, and the matrix has that size.
        unsafe { launch::<T>(gpu, Name::LargestInLines, over(64 * size), &[&matrix, &size, &from, &to]) }?;
        largest.to_vec()
    }
}

impl<'a, T> Lines<'a, T> {
    fn sparse(self) -> Option<&'a SparseMatrix<T>> {
        if let Self::Sparse(a) = self { Some(a) } else { None }
    }
}
