//! The dense work on the block columns of a [divided](crate::symbolic::division) front.

use faer::{MatMut, MatRef};

use super::dense::{Workers, subtract_lower};
use crate::cpu::kernels::{Operand, Part, extend_add};
use crate::cpu::parallel::{Shared, for_each_range};
use crate::matrix::Index;
use crate::numeric::Element;
use crate::progress::Monitor;
use crate::symbolic::division::{Addition, ColumnShape};

/// The elements of a block that one thread adds at a time. An estimate: few enough to stay in its cache.
const ADDITION_GRAIN: usize = 1 << 16;

/// Adds columns of a contribution block to a block column. `rows` has the parent's row for each of the block's.
pub fn add<T: Element>(addition: &Addition, rows: &[Index], from: &[T], to: &mut [T]) {
    let (Addition { target, stride, .. }, rows, to) = (addition, &rows[..addition.rows.end], Shared::new(to));
    for_each_range(addition.columns.clone(), ADDITION_GRAIN.div_ceil(*stride), &|columns| {
        let (rows, cols) = (&rows[columns.start..], &rows[columns.clone()]);
        let (Some(&first), Some(&last)) = (cols.first(), cols.last()) else { return };
        let (first, width) = (first as usize, (last - first) as usize + 1);
        // SAFETY: the parent's columns ascend, so those between the first and the last belong to no other range.
        let to =
            unsafe { to.write((first - target.top) * target.stride(), (width - 1) * target.stride() + target.rows) };
        let to = MatMut::from_column_major_slice_with_stride_mut(to, target.rows, width, target.stride());
        let from = &from[(columns.start - addition.columns.start) * stride + columns.start - addition.rows.start..];
        let from = MatRef::from_column_major_slice_with_stride(from, rows.len(), cols.len(), *stride);
        extend_add(to, [target.top, first], from, Part::Lower(0), [rows, cols]);
    });
}

/// The rows of a factorized block column from the first row of a later one down.
pub fn rows_beside<T: Element>(block: &[T], source: ColumnShape, target: ColumnShape) -> MatRef<'_, T> {
    MatRef::from_column_major_slice_with_stride(
        &block[target.top - source.top..],
        target.rows,
        source.width,
        source.stride(),
    )
}

/// Subtracts L S Rᴴ from a block column, where S has the signs of `signs` or, if there are none, is the identity.
pub fn update<T: Element>(
    block: &mut [T],
    shape: ColumnShape,
    left: MatRef<'_, T>,
    (right, signs): (Operand<'_, T>, &[T]),
    monitor: &Monitor,
) {
    let block = MatMut::from_column_major_slice_with_stride_mut(block, shape.rows, shape.width, shape.stride());
    subtract_lower(block, left, right, signs, Workers::all(monitor));
}
