//! Adding a block of a child's front to the rows and columns that it has in its parent.

use faer::{MatMut, MatRef};

use super::operand::Part;
use super::simd::{Simd, prefetch, vectorized};
use crate::matrix::Index;
use crate::numeric::Element;

/// The columns that share one search for consecutive rows. An estimate: few enough to be read as streams.
const COLUMNS: usize = 16;

/// Adds a part of `from` to `to`. Its row i goes to row `rows[i] − top`, and its column j to column `cols[j] − left`.
/// Both lists must ascend strictly, and both matrices must have contiguous columns.
///
/// Most rows of a child are followed by their successors in the parent, so they are added in runs of up to a vector.
#[inline(never)]
pub fn extend_add<T: Element>(
    to: MatMut<'_, T>,
    corner: [usize; 2],
    from: MatRef<'_, T>,
    part: Part,
    [rows, cols]: [&[Index]; 2],
) {
    assert!(to.row_stride() == 1 && from.row_stride() == 1 && from.shape() == (rows.len(), cols.len()));
    vectorized!(|simd| add_runs(simd, to, corner, from, part, [rows, cols]))
}

#[inline(always)]
fn add_runs<S: Simd, T: Element>(
    simd: S,
    to: MatMut<'_, T>,
    [top, left]: [usize; 2],
    from: MatRef<'_, T>,
    part: Part,
    [rows, cols]: [&[Index]; 2],
) {
    let (lanes, one, stride) = (simd.lanes::<T>(), simd.splat_parts::<T>(1.0, 1.0), from.col_stride());
    for (group, cols) in cols.chunks(COLUMNS).enumerate() {
        let (first, mut targets) = (group * COLUMNS, [to.as_ptr_mut(); COLUMNS]);
        for (target, &col) in targets.iter_mut().zip(cols) {
            let col = (col as usize).wrapping_sub(left);
            assert!(col < to.ncols());
            *target = target.wrapping_offset(col as isize * to.col_stride());
        }
        let mut i = part.first_row(first);
        while i < rows.len() {
            let (start, mut count) = (rows[i] as usize, lanes.min(rows.len() - i));
            if rows[i + count - 1] as usize != start + count - 1 {
                count = 1;
                while rows[i + count] as usize == start + count {
                    count += 1;
                }
            }
            assert!(top <= start && start - top + count <= to.nrows());
            let (mask, wanted) = (simd.mask::<T>(count), part.within(0, first).columns(i + count, cols.len()));
            let mut source = from.as_ptr().wrapping_offset(i as isize + first as isize * stride);
            for target in &targets[..wanted] {
                let target = target.wrapping_add(start - top);
                prefetch(source.wrapping_offset(COLUMNS as isize * stride));
                // SAFETY: the assertions show that the run lies within a column of each matrix, and the mask keeps to it.
                unsafe {
                    let sum = simd.mul_add(simd.load_masked(source, mask), one, simd.load_masked(target, mask));
                    if count == lanes { simd.store(target, sum) } else { simd.store_masked(target, mask, sum) }
                }
                source = source.wrapping_offset(stride);
            }
            i += count;
        }
    }
}
