//! Dense operations on large matrices, divided among threads. The bits of a result do not depend on that division.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::Conjugate;
use faer::{Conj, MatMut, MatRef};

use crate::cpu::kernels::{self, Mode, Operand, Part, subtract_columns, subtract_dots, vectorized};
use crate::numeric::Element;
use crate::order::join_if;
use crate::progress::{Monitor, UNMONITORED};

/// The fewest multiply-adds that are worth handing to another thread. An estimate: about ten microseconds.
pub const LEAST_TASK: usize = 1 << 18;

/// An operation is cut into at most this many pieces for each thread. More would balance better, but each packs its own
/// operands. An estimate.
const MOST_PIECES_PER_THREAD: usize = 3;

/// A product with one column is bound by memory, and is divided as one with this many columns would be. On 16 Xeon cores,
/// solves on 3D meshes were up to 5% faster than with half as many.
const VECTOR_COST: usize = 24;

/// Such a product is cut at multiples of this many rows, so that the 128 of a look-ahead block can occupy 16 threads.
const VECTOR_CUT: usize = 8;

/// The most bytes in a tile of a result, which then stays in the cache while the children are added to it. An estimate.
const MOST_TILE_BYTES: usize = 2 << 20;

/// Tiles are cut at multiples of these numbers of rows and columns, which are those of the kernels' own tiles.
const CUTS: [usize; 2] = [32, 6];

/// A panel of up to this many columns is factorized without recursion, in chunks of [`CHUNK_ROWS`] rows. A chunk then
/// fits the first-level cache.
const NARROW_PANEL: usize = 48;
const CHUNK_ROWS: usize = 96;

/// The threads that an operation may use, and the monitor that it reports its flops to. Every function that takes them
/// leaves garbage in its result if the monitor stops it.
#[derive(Clone, Copy)]
pub struct Workers<'a> {
    /// The most pieces to cut an operation into. With one, it stays on the calling thread.
    pub pieces: usize,
    pub monitor: &'a Monitor,
}

impl<'a> Workers<'a> {
    /// All threads of the current pool.
    pub fn all(monitor: &'a Monitor) -> Self {
        Self { pieces: usize::MAX, monitor }
    }

    /// The same threads, for work that is no part of the monitor's total.
    pub fn uncounted(self) -> Workers<'static> {
        Workers { pieces: self.pieces, monitor: UNMONITORED }
    }

    /// The number of pieces for this many multiply-adds.
    fn pieces_for(self, multiply_adds: usize) -> usize {
        match self.pieces.min(multiply_adds / LEAST_TASK) {
            0 | 1 => 1,
            pieces => pieces.min(MOST_PIECES_PER_THREAD * rayon::current_num_threads()),
        }
    }
}

/// Work on a tile, given the row and the column at which it starts.
pub type TileWork<'a, T> = dyn Fn(MatMut<'_, T>, usize, usize) + Sync + 'a;

/// Calls `work` on tiles that cover a part of C. An entry costs `depth` multiply-adds.
#[inline]
pub fn for_each_tile<T: Element>(
    c: MatMut<'_, T>,
    part: Part,
    depth: usize,
    workers: Workers<'_>,
    work: &TileWork<'_, T>,
) {
    let (area, most) = (area(c.shape(), part), MOST_TILE_BYTES / size_of::<T>());
    match workers.pieces_for(area.saturating_mul(depth)) {
        1 if area <= most => work(c, 0, 0),
        pieces => cut(c, (0, 0), part, (area.div_ceil(pieces).min(most), pieces > 1), work),
    }
}

/// About the number of entries in a part of a matrix.
#[inline]
fn area((rows, cols): (usize, usize), part: Part) -> usize {
    let cols = part.columns(rows, cols);
    (rows * cols).saturating_sub(part.first_row(cols).min(rows).pow(2) / 2)
}

/// Halves C along its longer side until the tiles have about `most` entries.
fn cut<T: Element>(
    c: MatMut<'_, T>,
    (row, col): (usize, usize),
    part: Part,
    (most, parallel): (usize, bool),
    work: &TileWork<'_, T>,
) {
    let skipped = part.within(row, col).first_row(0).min(c.nrows());
    let (c, row) = (c.split_at_row_mut(skipped).1, row + skipped);
    let (rows, cols) = (c.nrows(), part.within(row, col).columns(c.nrows(), c.ncols()));
    let c = c.subcols_mut(0, cols);
    let rest = |c, corner| cut(c, corner, part, (most, parallel), work);
    if 2 * area((rows, cols), part.within(row, col)) <= 3 * most || rows.max(cols) <= CUTS[0] {
        if rows > 0 && cols > 0 {
            work(c, row, col);
        }
    } else if rows > cols {
        let half = (rows / 2).next_multiple_of(CUTS[0]);
        let (top, bottom) = c.split_at_row_mut(half);
        join_if(parallel, || rest(top, (row, col)), || rest(bottom, (row + half, col)));
    } else {
        let half = (cols / 2).next_multiple_of(CUTS[1]);
        let (left, right) = c.split_at_col_mut(half);
        join_if(parallel, || rest(left, (row, col)), || rest(right, (row, col + half)));
    }
}

/// Calls `work` on chunks of whole rows of X. A row costs this many multiply-adds.
pub fn for_each_row_chunk<T: Element>(x: MatMut<'_, T>, cost: usize, workers: Workers<'_>, work: &TileWork<'_, T>) {
    let pieces = workers.pieces_for(x.nrows().saturating_mul(cost));
    cut_rows(x, 0, (pieces, CUTS[0]), work);
}

/// Cuts X, which starts at this row of the whole, into about `pieces` chunks at multiples of `step` rows.
fn cut_rows<T: Element>(x: MatMut<'_, T>, row: usize, (pieces, step): (usize, usize), work: &TileWork<'_, T>) {
    if pieces <= 1 || x.nrows() <= step {
        return work(x, row, 0);
    }
    let half = (x.nrows() * (pieces / 2) / pieces).max(1).next_multiple_of(step);
    let (top, bottom) = x.split_at_row_mut(half);
    let rest = |x, row, pieces| cut_rows(x, row, (pieces, step), work);
    join_if(true, || rest(top, row, pieces / 2), || rest(bottom, row + half, pieces - pieces / 2));
}

/// Computes one tile of a product, which starts at this row and column of the whole. The mode must be one that negates.
#[inline]
pub fn multiply_tile<T: Element>(
    mut tile: MatMut<'_, T>,
    (row, col): (usize, usize),
    (part, mode): (Part, Mode),
    ([a, b], signs): ([Operand<'_, T>; 2], &[T]),
    monitor: &Monitor,
) {
    let ((rows, cols), depth, part) = (tile.shape(), a.stored.ncols(), part.within(row, col));
    // A callback is to run every few milliseconds, so a deep product then goes in the runs that the kernel sums anyway.
    let step = if monitor.is_set() { kernels::DEPTH } else { depth.max(1) };
    for first in (0..depth.max(1)).step_by(step) {
        let terms = first..depth.min(first + step);
        if monitor.advance(2 * area((rows, cols), part) * terms.len()).is_err() {
            return;
        }
        let operands = [a.block(row..row + rows, terms.clone()), b.block(terms.clone(), col..col + cols)];
        let mode = if first == 0 { mode } else { Mode::Subtract };
        kernels::multiply(tile.rb_mut(), part, mode, operands, signs.get(terms).unwrap_or_default());
    }
}

/// C −= A S Bᴴ on and below the diagonal, where S has the signs of `signs` or, if there are none, is the identity. C may
/// be tall: it then holds only the first columns of the product.
pub fn subtract_lower<T: Element>(
    c: MatMut<'_, T>,
    a: MatRef<'_, T>,
    b: Operand<'_, T>,
    signs: &[T],
    workers: Workers<'_>,
) {
    let (operands, how) = (([a.into(), b.adjoint()], signs), (Part::Lower(0), Mode::Subtract));
    for_each_tile(c, how.0, a.ncols(), workers, &|tile, row, col| {
        multiply_tile(tile, (row, col), how, operands, workers.monitor)
    });
}

/// C −= A B. The rows or the columns of C must be contiguous.
///
/// If C is one column, however short, and the columns of A are contiguous, the terms are subtracted one by one. A pivot
/// that nearly cancels then keeps its last digits, where subtracting their rounded sum would often leave exactly zero.
pub fn subtract<T: Element>(c: MatMut<'_, T>, a: Operand<'_, T>, b: Operand<'_, T>, workers: Workers<'_>) {
    let depth = a.stored.ncols();
    if c.nrows() == 0 || c.ncols() == 0 || depth == 0 {
        return;
    }
    let by_rows = if c.nrows() == 1 && c.ncols() > 1 { c.col_stride() == 1 } else { c.row_stride() != 1 };
    let (c, a, b) = if by_rows { (c.transpose_mut(), b.transpose(), a.transpose()) } else { (c, a, b) };
    let x = b.stored.col(0).try_as_col_major().filter(|_| c.ncols() == 1 && c.row_stride() == 1 && !b.conjugated);
    let vector_pieces = (workers.pieces_for(c.nrows().saturating_mul(VECTOR_COST * depth)), VECTOR_CUT);
    match x.filter(|_| a.stored.col_stride() == 1 || (a.stored.row_stride() == 1 && !a.conjugated)) {
        Some(x) => cut_rows(c, 0, vector_pieces, &|y, row, _| {
            if workers.monitor.advance(2 * y.nrows() * depth).is_ok() {
                subtract_vector(a.block(row..row + y.nrows(), 0..depth), x.as_slice(), contiguous(y));
            }
        }),
        None => for_each_tile(c, Part::All, depth, workers, &|tile, row, col| {
            multiply_tile(tile, (row, col), (Part::All, Mode::Subtract), ([a, b], &[]), workers.monitor)
        }),
    }
}

/// The entries of a matrix with one contiguous column.
#[inline]
pub fn contiguous<T>(x: MatMut<'_, T>) -> &mut [T] {
    x.col_mut(0).try_as_col_major_mut().expect("the column is contiguous").as_slice_mut()
}

/// y −= A x, for an A with contiguous rows, or with contiguous columns and no conjugation.
fn subtract_vector<T: Element>(a: Operand<'_, T>, x: &[T], y: &mut [T]) {
    let by_columns = a.stored.row_stride() == 1 && !a.conjugated;
    let stored = if by_columns { a.stored } else { a.stored.transpose() };
    match by_columns {
        true => vectorized!(|simd| subtract_columns(simd, y, stored, x)),
        false => vectorized!(|simd| subtract_dots(simd, y, stored, a.conjugated, x)),
    }
}

/// C −= A B, on all threads.
pub fn subtract_product<T: Element>(
    c: MatMut<'_, T>,
    a: MatRef<'_, impl Conjugate<Canonical = T>>,
    b: MatRef<'_, impl Conjugate<Canonical = T>>,
) {
    subtract_counted(c, a, b, UNMONITORED);
}

/// The same, with the flops reported to the monitor.
pub fn subtract_counted<T: Element, A: Conjugate<Canonical = T>, B: Conjugate<Canonical = T>>(
    c: MatMut<'_, T>,
    a: MatRef<'_, A>,
    b: MatRef<'_, B>,
    monitor: &Monitor,
) {
    let a = Operand { stored: a.canonical(), conjugated: T::IS_COMPLEX && Conj::get::<A>() == Conj::Yes };
    let b = Operand { stored: b.canonical(), conjugated: T::IS_COMPLEX && Conj::get::<B>() == Conj::Yes };
    subtract(c, a, b, Workers::all(monitor));
}

/// Factorizes a panel: its top square becomes L, and the rows below are divided by Lᴴ.
///
/// It stops and returns false at a pivot that is not positive, which it leaves on the diagonal.
pub fn cholesky<T: Element>(mut panel: MatMut<'_, T>, workers: Workers<'_>) -> bool {
    let (rows, pivots) = panel.shape();
    if pivots <= NARROW_PANEL {
        let first_rows = if rows <= CHUNK_ROWS { rows } else { pivots };
        let (mut top, below) = panel.split_at_row_mut(first_rows);
        if workers.monitor.advance(rows * pivots * pivots).is_err() || !kernels::cholesky(top.rb_mut()) {
            return false;
        }
        let upper = Operand::from(top.rb().subrows(0, pivots)).adjoint();
        for_each_row_chunk(below, pivots * pivots, workers, &|mut x, _, _| {
            for row in (0..x.nrows()).step_by(CHUNK_ROWS) {
                let count = CHUNK_ROWS.min(x.nrows() - row);
                kernels::divide(x.rb_mut().subrows_mut(row, count), upper);
            }
        });
        return true;
    }
    let half = (pivots / 2).next_multiple_of(if pivots > 2 * NARROW_PANEL { NARROW_PANEL } else { CUTS[1] });
    if !cholesky(panel.rb_mut().split_at_col_mut(half).0, workers) {
        return false;
    }
    let (_, _, done, mut rest) = panel.split_at_mut(half, half);
    subtract_lower(rest.rb_mut(), done.rb(), done.rb().into(), &[], workers);
    cholesky(rest, workers)
}
