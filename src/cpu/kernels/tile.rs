//! The innermost loops of a matrix product, which keep a tile of the result in registers (Goto and van de Geijn, 2008).

use super::operand::Part;
use super::simd::{Simd, prefetch};
use crate::numeric::Element;

/// The parts in one row of a tile. With [`Simd::HEIGHT`] vectors in a column, the sums take three quarters of the
/// registers.
pub const WIDTH: usize = 6;

/// The columns of a tile. A complex column has a sum for each part of B.
pub const fn tile_columns<T: Element>() -> usize {
    if T::IS_COMPLEX { WIDTH / 2 } else { WIDTH }
}

/// An operand as slivers, each of which serves one row or one column of tiles. Strides count elements.
#[derive(Clone, Copy)]
pub struct Slivers<T> {
    pub start: *const T,
    /// From one row of A to the next within a sliver, where it must be 1, or from one column of B to the next.
    pub across: isize,
    /// From one term of a sum to the next.
    pub deeper: isize,
    /// From one sliver to the next.
    pub next: isize,
}

/// C = ±A B or C ±= A B, for a column-major C.
#[derive(Clone, Copy)]
pub struct Block<T> {
    pub c: *mut T,
    pub c_stride: isize,
    pub rows: usize,
    pub cols: usize,
    pub part: Part,
    pub a: Slivers<T>,
    pub b: Slivers<T>,
    pub depth: usize,
    pub conjugate_b: bool,
    pub sign: f64,
    pub accumulate: bool,
}

impl<T: Element> Block<T> {
    /// Computes it, tile by tile.
    ///
    /// # Safety
    /// All entries of C must be writable, and those of A and B readable and apart from them.
    #[inline(always)]
    pub unsafe fn compute<S: Simd>(&self, simd: S) {
        let (lanes, width) = (simd.lanes::<T>(), tile_columns::<T>());
        let (height, cols) = (S::HEIGHT * lanes, self.part.columns(self.rows, self.cols));
        for sliver in 0..cols.div_ceil(width) {
            let (col, b) = (sliver * width, self.b.start.wrapping_offset(sliver as isize * self.b.next));
            let mut row = self.part.first_row(col) / lanes * lanes;
            while row < self.rows {
                let a = self.a.start.wrapping_offset((row / height) as isize * self.a.next).wrapping_add(row % height);
                let c = self.c.wrapping_offset(row as isize + col as isize * self.c_stride);
                let shape = ((height - row % height).min(self.rows - row), width.min(cols - col));
                // SAFETY: the tile lies within C, and the pointers are those of its rows of A and its columns of B.
                unsafe {
                    match shape.0.div_ceil(lanes) {
                        4 if S::HEIGHT >= 4 => self.tile::<S, 4>(simd, c, shape, a, b),
                        3 if S::HEIGHT >= 3 => self.tile::<S, 3>(simd, c, shape, a, b),
                        2 if S::HEIGHT >= 2 => self.tile::<S, 2>(simd, c, shape, a, b),
                        _ => self.tile::<S, 1>(simd, c, shape, a, b),
                    }
                }
                row += shape.0;
            }
        }
    }

    /// A tile whose columns take `H` vectors, of which the last may be partial.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the compiler unrolls these loops only in their plainest form")]
    unsafe fn tile<S: Simd, const H: usize>(
        &self,
        simd: S,
        c: *mut T,
        (rows, cols): (usize, usize),
        mut a: *const T,
        mut b: *const T,
    ) {
        let (lanes, parts) = (simd.lanes::<T>(), WIDTH / tile_columns::<T>());
        let mask = simd.mask::<T>(rows - (H - 1) * lanes);
        // A narrow tile repeats its last column, and drops the repeats at the end.
        let mut offsets = [0; WIDTH];
        for j in 0..WIDTH {
            let col = (j / parts).min(cols - 1) as isize;
            offsets[j] = col * self.b.across;
            for i in 0..H {
                prefetch(c.wrapping_offset(col * self.c_stride).wrapping_add(i * lanes));
            }
        }
        let mut sums = [[simd.zero::<T>(); H]; WIDTH];
        for _ in 0..self.depth {
            let mut column = [simd.zero::<T>(); H];
            for i in 0..H {
                let a = a.wrapping_add(i * lanes);
                // SAFETY: these are the tile's rows of a column of A.
                column[i] = unsafe { if i + 1 < H { simd.load(a) } else { simd.load_masked(a, mask) } };
            }
            for j in 0..WIDTH {
                // SAFETY: this is an entry of B in one of the tile's columns.
                let factor = simd.splat_part(unsafe { &*b.wrapping_offset(offsets[j]) }, j % parts);
                for i in 0..H {
                    sums[j][i] = simd.mul_add(column[i], factor, sums[j][i]);
                }
            }
            (a, b) = (a.wrapping_offset(self.a.deeper), b.wrapping_offset(self.b.deeper));
        }

        let turn = if self.conjugate_b { -self.sign } else { self.sign };
        let (sign, times_i) = (simd.splat_parts::<T>(self.sign, self.sign), simd.splat_parts::<T>(-turn, turn));
        for j in 0..tile_columns::<T>() {
            if j == cols {
                break;
            }
            for i in 0..H {
                let c = c.wrapping_offset(j as isize * self.c_stride).wrapping_add(i * lanes);
                let whole = i + 1 < H || rows == H * lanes;
                // SAFETY: these are the tile's rows of one of its columns.
                unsafe {
                    let old = match self.accumulate {
                        true if i + 1 < H => simd.load(c),
                        true => simd.load_masked(c, mask),
                        false => simd.zero(),
                    };
                    let mut new = simd.mul_add(sums[j * parts][i], sign, old);
                    if T::IS_COMPLEX {
                        new = simd.mul_add(simd.swap_parts(sums[j * parts + parts - 1][i]), times_i, new);
                    }
                    if whole { simd.store(c, new) } else { simd.store_masked(c, mask, new) }
                }
            }
        }
    }
}
