//! The dense work on the block columns of a [divided](crate::symbolic::division) front.

use std::ops::Range;

use faer::{MatMut, MatRef};

use super::assemble::ASSEMBLY_GRAIN;
use super::dense::subtract_lower;
use crate::matrix::Index;
use crate::numeric::{Element, Kind};
use crate::order::in_parallel;
use crate::progress::Monitor;
use crate::symbolic::division::{Addition, ColumnShape};

/// Adds columns of a contribution block to a block column. `rows` has the parent's row for each of the block's.
pub fn add<T: Element>(addition: &Addition, rows: &[Index], from: &[T], to: &mut [T]) {
    add_columns(addition, &rows[..addition.rows.end], addition.columns.clone(), from, (to, addition.target.top));
}

/// `to` starts at the column `first` of the parent.
fn add_columns<T: Element>(
    addition: &Addition,
    rows: &[Index],
    columns: Range<usize>,
    from: &[T],
    (to, first): (&mut [T], usize),
) {
    let (target, stride) = (addition.target, addition.target.stride());
    if columns.len() > 1 && columns.len() * addition.stride > ASSEMBLY_GRAIN {
        let middle = columns.start + columns.len() / 2;
        let (left, right) = to.split_at_mut((rows[middle] as usize - first) * stride);
        in_parallel(
            || add_columns(addition, rows, columns.start..middle, from, (left, first)),
            || add_columns(addition, rows, middle..columns.end, from, (right, rows[middle] as usize)),
        );
        return;
    }
    for j in columns {
        let from = &from[(j - addition.columns.start) * addition.stride + j - addition.rows.start..];
        let column = &mut to[(rows[j] as usize - first) * stride..];
        rows[j..].iter().zip(from).for_each(|(&row, &value)| column[row as usize - target.top] += value);
    }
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

/// The rows of LDL's R that belong to the columns of a later block column. Messages hold only L and the pivots.
pub fn right_rows<'a, T: Element>(
    kind: Kind,
    block: &[T],
    [source, target]: [ColumnShape; 2],
    room: &'a mut Vec<T>,
) -> MatRef<'a, T> {
    room.clear();
    for (column, &pivot) in block.chunks(source.stride()).zip(&block[source.pivots_at()..]) {
        room.extend(
            column[target.top - source.top..][..target.width].iter().map(|&left| kind.right_entry(left, pivot)),
        );
    }
    MatRef::from_column_major_slice(room, target.width, source.width)
}

/// Subtracts L Rᴴ from a block column.
pub fn update<T: Element>(block: &mut [T], shape: ColumnShape, [left, right]: [MatRef<'_, T>; 2], monitor: &Monitor) {
    subtract_lower(
        MatMut::from_column_major_slice_with_stride_mut(block, shape.rows, shape.width, shape.stride()),
        left,
        right,
        monitor,
    );
}
