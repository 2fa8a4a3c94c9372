//! Symbolic analysis for QR: from a sparsity pattern to a [`QrPlan`].
//!
//! R is the Cholesky factor of Mᴴ M, so the plan for that pattern gives the order and the columns of every front. Only
//! the pattern of Mᴴ M is ever formed. What is left to decide is each front's rows.

mod normal;
mod plan;
mod row_tree;
mod staircase;
mod stretching;

pub use plan::{QrFront, QrPlan};
pub use stretching::{Origin, Stretching};

use std::sync::Arc;

use super::Plan;
use crate::Result;
use crate::matrix::{Index, NONE, Pattern, Transposed, check_size, filled};
use crate::order::{Ordering, Pivots, Request, positions};
use crate::progress::Monitor;

/// Which matrix M is factorized for the caller's A.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Form {
    /// M is built from Aᴴ instead of A.
    pub adjoint: bool,
    /// M ends with one *spare row* for each column, which has a single entry in that column. Setting that entry to 1
    /// replaces a dependent column, so M can have full rank whatever the rank of A.
    pub spares: bool,
}

/// Plans the QR factorization of a matrix in some form, and says which ordering of M's columns it used.
pub fn analyse(pattern: &Pattern, form: Form, request: &Request, monitor: &Monitor) -> Result<(QrPlan, Ordering)> {
    let flipped = pattern.transposed()?;
    normal::refuse_dense_rows(if form.adjoint { &flipped.pattern } else { pattern }, form.adjoint)?;
    plan_fronts(pattern, &flipped, form, request, monitor)
}

/// As [`analyse`], given the transposed pattern too, and whatever the rows' lengths.
fn plan_fronts(
    pattern: &Pattern,
    flipped: &Transposed,
    form: Form,
    request: &Request,
    monitor: &Monitor,
) -> Result<(QrPlan, Ordering)> {
    let (by_row, by_column) = if form.adjoint { (&flipped.pattern, pattern) } else { (pattern, &flipped.pattern) };
    let (columns, used) =
        super::analyse(&normal::upper_pattern(by_row, by_column)?, request, &Pivots::Diagonal, monitor)?;

    let slot = |entry: usize| if form.adjoint { flipped.slots[entry] } else { entry as Index };
    let (matrix, slots) = reorder(by_row, slot, &columns, form.spares)?;
    let Transposed { pattern: by_column, slots: by_column_entries } = matrix.transposed()?;
    let (order, factor_entries) = (columns.order.clone(), columns.factor_entries);
    let postorder = columns.postorder.clone();
    let mut plan = QrPlan {
        form,
        order,
        postorder,
        matrix,
        slots,
        by_column,
        by_column_entries,
        factor_entries,
        ..QrPlan::default()
    };
    monitor.poll()?;
    let tree = row_tree::RowTree::new(&columns, &plan)?;
    staircase::lay_out(&mut plan, &columns, &tree)?;
    Ok((plan, used))
}

/// As [`analyse`], but the plan is of the [stretched](Stretching) matrix if that takes fewer operations.
pub fn analyse_with_stretching(
    pattern: &Pattern,
    form: Form,
    request: &Request,
    monitor: &Monitor,
) -> Result<(QrPlan, Ordering)> {
    let flipped = if form.adjoint { Some(pattern.transposed()?) } else { None };
    let m = flipped.as_ref().map_or(pattern, |flipped| &flipped.pattern);
    let mut dense = normal::rows_to_stretch(m)?;
    let Some(longest) = dense.first().map(|&row| m.row(row).len() as f64) else {
        drop(flipped);
        return analyse(pattern, form, request, monitor);
    };
    dense.sort_unstable();
    let sparse = m.with_rows(|row| if dense.binary_search(&row).is_ok() { &[] } else { m.row(row) }.iter())?;
    if normal::refuse_dense_rows(&sparse, form.adjoint).is_err() {
        return analyse(pattern, form, request, monitor);
    }
    let normal = normal::upper_pattern(&sparse, &sparse.transposed()?.pattern)?;
    let (columns, used) = super::analyse(&normal, request, &Pivots::Diagonal, monitor)?;
    let slot = |entry: usize| flipped.as_ref().map_or(entry as Index, |flipped| flipped.slots[entry]);
    let (stretching, order) = Stretching::new(m, &slot, form.adjoint, &dense, &columns)?;
    let stretched = &stretching.pattern;
    let (plan, _) = plan_fronts(stretched, &stretched.transposed()?, form, &Ordering::Given(order).into(), monitor)?;

    // The longest row alone would give R a full triangle of its length.
    if plan.factor_entries as f64 > longest * longest / 2.0 && normal::refuse_dense_rows(m, form.adjoint).is_ok() {
        let plain = analyse(pattern, form, request, monitor)?;
        if plain.0.flops <= plan.flops {
            return Ok(plain);
        }
    }
    Ok((QrPlan { stretching: Some(Arc::new(stretching)), ..plan }, used))
}

/// As [`analyse`], with the automatic ordering and only the `kept` columns of M. The other columns stay, but are empty.
pub fn analyse_part(pattern: &Pattern, form: Form, kept: &[bool], monitor: &Monitor) -> Result<QrPlan> {
    let keeps = |row: usize, col: Index| kept[if form.adjoint { row } else { col as usize }];
    let part = pattern.with_rows(|row| pattern.row(row).iter().filter(move |&&col| keeps(row, col)))?;
    let kept_slots = |row| pattern.slots(row).filter(move |&slot| keeps(row, pattern.indices[slot]));
    let slots: Vec<usize> = (0..pattern.rows).flat_map(kept_slots).collect();
    let (mut plan, _) = analyse(&part, form, &Request::default(), monitor)?;
    plan.slots.iter_mut().filter(|slot| **slot != NONE).for_each(|slot| *slot = slots[*slot as usize] as Index);
    Ok(plan)
}

/// M with its columns in the order of elimination, and the caller's slot of each entry.
fn reorder(
    rows: &Pattern,
    slot: impl Fn(usize) -> Index,
    columns: &Plan,
    spares: bool,
) -> Result<(Pattern, Vec<Index>)> {
    let (position, spares) = (positions(&columns.order), if spares { rows.cols } else { 0 });
    check_size("the number of rows and columns together", rows.rows + spares + rows.cols)?;
    check_size("the number of entries and columns together", rows.entries() + spares)?;
    let mut entries = filled((0, NONE), rows.entries() + spares)?;
    for (at, &col) in rows.indices.iter().enumerate() {
        entries[at] = (position[col as usize], slot(at));
    }
    (0..rows.rows).for_each(|row| entries[rows.slots(row)].sort_unstable());
    (0..).zip(&mut entries[rows.entries()..]).for_each(|(col, spare)| spare.0 = col);

    let offsets = rows.offsets.iter().copied().chain((1..=spares).map(|k| (rows.entries() + k) as Index)).collect();
    let (indices, slots) = entries.into_iter().unzip();
    Ok((Pattern { rows: rows.rows + spares, cols: rows.cols, offsets, indices }, slots))
}
