//! Matrix products, in blocks that fit the caches.

use faer::reborrow::Reborrow;
use faer::{MatMut, MatRef};

use super::operand::{Operand, Part};
use super::pack::pack;
use super::scratch::Scratch;
use super::simd::{Simd, vectorized};
use super::tile::{Block, Slivers, tile_columns};
use crate::numeric::Element;

/// The terms of a sum that are added up in registers before they go to C. A sliver of B then takes 12 KiB of the
/// first-level cache. This alone decides the order of the additions.
pub const DEPTH: usize = 256;

/// The bytes in one column of a packed block of A, and in one row of a packed block of B. The block of A takes 384 KiB,
/// and so stays in a second-level cache that two threads share.
const PACKED_BYTES: [usize; 2] = [1536, 4608];

/// The same if there is no memory for those: the least that holds whole slivers for every instruction set.
const LEAST_PACKED_BYTES: [usize; 2] = [256, 48];

/// An operand with at most this many entries is read where it lies, since it stays in the first-level cache. An estimate.
const SMALL_OPERAND: usize = 4096;

/// A larger one is packed if it is read by more tiles than this. An estimate.
const FEW_READS: usize = 4;

/// What becomes of C.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// C −= A S B.
    Subtract,
    /// C = −A S B.
    SetNegative,
    /// C = A S B.
    Set,
}

/// Computes a part of C, whose columns must be contiguous. S is diagonal, with the signs of the real parts of `signs`.
/// If that list is empty, S is the identity.
#[inline]
pub fn multiply<T: Element>(c: MatMut<'_, T>, part: Part, mode: Mode, [a, b]: [Operand<'_, T>; 2], signs: &[T]) {
    // SAFETY: C is borrowed exclusively, so it lies apart from the operands.
    unsafe { multiply_into(&Product { c: c.rb(), part, mode, a, b, signs, in_place: false }) }
}

/// X = X G, for a square G of small order. The columns of X must be contiguous.
#[inline]
pub fn multiply_in_place<T: Element>(x: MatMut<'_, T>, g: Operand<'_, T>) {
    assert!(x.ncols() <= DEPTH);
    let (c, a) = (x.rb(), x.rb().into());
    // SAFETY: X is borrowed exclusively, and its sums are short enough to be made in one block.
    unsafe { multiply_into(&Product { c, part: Part::All, mode: Mode::Set, a, b: g, signs: &[], in_place: true }) }
}

struct Product<'a, T> {
    c: MatRef<'a, T>,
    part: Part,
    mode: Mode,
    a: Operand<'a, T>,
    b: Operand<'a, T>,
    signs: &'a [T],
    /// Whether A is C. Each block of its rows is then packed before those rows of C are written.
    in_place: bool,
}

/// # Safety
/// C must be writable, and apart from B. It must be apart from A too, unless the product is in place and has at most
/// [`DEPTH`] terms.
#[inline(never)]
unsafe fn multiply_into<T: Element>(product: &Product<'_, T>) {
    let Product { c, a, b, signs, .. } = product;
    let depth = a.stored.ncols();
    assert!(a.stored.nrows() == c.nrows() && b.stored.shape() == (depth, c.ncols()));
    assert!((c.row_stride() == 1 || c.nrows() <= 1) && (signs.is_empty() || signs.len() == depth));
    // SAFETY: the shapes agree, and the caller vouches for the rest.
    vectorized!(|simd| unsafe { product.compute(simd) })
}

impl<T: Element> Product<'_, T> {
    #[inline(always)]
    unsafe fn compute<S: Simd>(&self, simd: S) {
        let Self { c, part, mode, a, b, signs, in_place } = *self;
        let (rows, cols, depth) = (c.nrows(), part.columns(c.nrows(), c.ncols()), a.stored.ncols());
        let (height, width) = (S::HEIGHT * simd.lanes::<T>(), tile_columns::<T>());
        let scattered = a.conjugated || a.stored.row_stride() != 1;
        let packs_a = in_place || scattered || (rows * depth > SMALL_OPERAND && cols > FEW_READS * width);
        // A tile that reads a large B in place would touch a new cache line for each term, unless its columns are contiguous.
        let slow_b = rows > FEW_READS * height || b.stored.row_stride().abs() != 1;
        let packs_b = !in_place && (!signs.is_empty() || (cols * depth > 4 * SMALL_OPERAND && slow_b));

        let (mut scratch, mut fallback, mut bytes) = (None, Vec::new(), PACKED_BYTES);
        if packs_a || packs_b {
            scratch = Scratch::for_packing((bytes[0] + bytes[1]) * DEPTH).ok();
            if scratch.is_none() {
                bytes = LEAST_PACKED_BYTES;
                fallback.resize((bytes[0] + bytes[1]) * DEPTH / size_of::<T>(), T::default());
            }
        }
        let space = scratch.as_mut().map_or(&mut fallback[..], Scratch::elements);
        let block_rows = bytes[0] / size_of::<T>();
        let block_cols = if packs_b { bytes[1] / size_of::<T>() } else { cols.max(1) };
        let (a_space, b_space) = space.split_at_mut((block_rows * DEPTH).min(space.len()));

        let mut col = 0;
        while col < cols {
            let (columns, mut k) = (col..cols.min(col + block_cols), 0);
            loop {
                let terms = k..depth.min(k + DEPTH);
                let b = b.block(terms.clone(), columns.clone()).transpose();
                let b_slivers = match packs_b {
                    true => pack(simd, b, signs.get(terms.clone()).unwrap_or_default(), width, b_space),
                    false => in_slivers(b.stored, width),
                };
                let mut row = part.first_row(col);
                while row < rows {
                    let a = a.block(row..rows.min(row + block_rows), terms.clone());
                    let block = Block {
                        c: c.as_ptr().cast_mut().wrapping_offset(row as isize + col as isize * c.col_stride()),
                        c_stride: c.col_stride(),
                        rows: a.stored.nrows(),
                        cols: columns.len(),
                        part: part.within(row, col),
                        a: if packs_a { pack(simd, a, &[], height, a_space) } else { in_slivers(a.stored, height) },
                        b: b_slivers,
                        depth: terms.len(),
                        conjugate_b: b.conjugated && !packs_b,
                        sign: if mode == Mode::Set { 1.0 } else { -1.0 },
                        accumulate: mode == Mode::Subtract || k > 0,
                    };
                    // SAFETY: the block lies within C, and its operands are packed copies or are apart from C.
                    unsafe { block.compute(simd) };
                    row += block_rows;
                }
                k = terms.end;
                if k == depth {
                    break;
                }
            }
            col = columns.end;
        }
    }
}

/// A matrix where it lies, as slivers of this many rows.
#[inline(always)]
fn in_slivers<T>(matrix: MatRef<'_, T>, height: usize) -> Slivers<T> {
    let (across, deeper) = (matrix.row_stride(), matrix.col_stride());
    Slivers { start: matrix.as_ptr(), across, deeper, next: across * height as isize }
}
