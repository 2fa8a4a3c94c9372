//! Sorting each front's rows into a staircase, from the leaves up.

use super::row_tree::RowTree;
use super::{QrFront, QrPlan};
use crate::Result;
use crate::matrix::{Index, NONE, filled, reserve};
use crate::symbolic::{Plan, layout::checked_arena_size};

/// Where a row of a front comes from.
#[derive(Clone, Copy)]
enum Source {
    /// A row that a child passes up, as a position in the plan's per-row lists.
    Child(usize),
    /// A row of M.
    Matrix(Index),
}

/// Fills in the plan's fronts and their lists.
pub fn lay_out(plan: &mut QrPlan, columns: &Plan, tree: &RowTree) -> Result<()> {
    let mut number = filled(0, tree.nodes.len())?;
    let upward = || tree.depths.iter().rev().cloned();
    (0..).zip(upward().flatten()).for_each(|(new, old)| number[old] = new);
    plan.targets = filled(0, plan.matrix.entries())?;
    plan.pivot_rows = filled(NONE, plan.cols())?;

    let (mut place, mut rows) = (filled(NONE, plan.cols())?, Vec::new());
    for depth in upward() {
        plan.levels.push(plan.fronts.len()..plan.fronts.len() + depth.len());
        for node in &tree.nodes[depth] {
            let own = &columns.fronts[node.front];
            let mut front = QrFront {
                offset: plan.arena as u64,
                rows_at: plan.row_ids.len() as u64,
                cols_at: plan.columns.len() as u64,
                rows: 0,
                cols: own.size() as Index,
                pivots: if node.reduces { 0 } else { own.pivots },
                parent: if node.parent == NONE { NONE } else { number[node.parent as usize] },
                first_child: node.children.clone().next().map_or(0, |child| number[child]),
                children: node.children.len() as Index,
            };
            // Under a poor order these lists far outgrow the matrix.
            let by_column = [&mut plan.columns, &mut plan.parent_columns, &mut plan.stairs];
            by_column.into_iter().try_for_each(|list| reserve(list, own.size()))?;
            plan.columns
                .extend((own.first..own.first + own.pivots).chain(columns.rows[own.update_rows()].iter().copied()));
            plan.parent_columns.resize(plan.columns.len(), NONE);
            (0..).zip(&plan.columns[front.col_list()]).for_each(|(j, &col)| place[col as usize] = j);

            stack(plan, &front, &tree.rows[node.rows.clone()], &place, &mut rows);
            front.rows = rows.len() as Index;
            checked_arena_size(front.offset + u64::from(front.rows) * u64::from(front.cols))?;
            [&mut plan.row_ids, &mut plan.parent_rows].into_iter().try_for_each(|list| reserve(list, rows.len()))?;
            record(plan, &front, &place, &rows);
        }
    }
    Ok(())
}

/// Sets `rows` to the front's rows, each with the column of its first entry, and sorted by that column. `own` has the
/// rows of M that the front takes, and `place` maps a column of M to its column in the front.
fn stack(plan: &mut QrPlan, front: &QrFront, own: &[Index], place: &[Index], rows: &mut Vec<(Index, Source)>) {
    rows.clear();
    for child in &plan.fronts[front.child_list()] {
        for at in child.col_list().skip(child.pivots as usize) {
            plan.parent_columns[at] = place[plan.columns[at] as usize];
        }
        let passed = |i| (plan.parent_columns[child.cols_at as usize + i], Source::Child(child.rows_at as usize + i));
        rows.extend(child.passed().map(passed));
    }
    let pivots = &plan.columns[front.col_list()][..if plan.form.spares { front.pivots as usize } else { 0 }];
    let own = own.iter().copied().chain(pivots.iter().map(|col| plan.given_rows() as Index + col));
    rows.extend(own.map(|row| (place[plan.matrix.row(row as usize)[0] as usize], Source::Matrix(row))));
    // The sort is stable, so a spare row is the last above its column's stair.
    rows.sort_by_key(|&(first, _)| first);
}

/// Adds a front with these rows to the plan.
fn record(plan: &mut QrPlan, front: &QrFront, place: &[Index], rows: &[(Index, Source)]) {
    for (i, &(_, source)) in (0..).zip(rows) {
        let id = match source {
            Source::Child(at) => {
                plan.parent_rows[at] = i;
                plan.row_ids[at]
            }
            Source::Matrix(row) => {
                for entry in plan.matrix.slots(row as usize) {
                    let j = place[plan.matrix.indices[entry] as usize];
                    plan.targets[entry] = front.offset + u64::from(i) + u64::from(j) * u64::from(front.rows);
                }
                row
            }
        };
        plan.row_ids.push(id);
    }
    plan.parent_rows.resize(plan.row_ids.len(), NONE);
    for j in 0..front.cols {
        let stair = rows.partition_point(|&(first, _)| first <= j) as Index;
        plan.stairs.push(stair);
        plan.flops += 4.0 * f64::from(stair.saturating_sub(j)) * f64::from(front.cols - j);
    }
    let pivots = plan.columns[front.col_list()].iter().zip(&plan.row_ids[front.row_list()]).take(front.pivots as usize);
    pivots.for_each(|(&col, &row)| plan.pivot_rows[col as usize] = row);
    plan.short |= front.rows < front.pivots;
    plan.arena = front.elements().end;
    plan.fronts.push(*front);
}
