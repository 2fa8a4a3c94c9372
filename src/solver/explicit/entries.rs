//! Sparse right-hand sides, and selected entries of their solutions.

use std::ops::Range;

use crate::backend::{Cell, MOST_COLUMNS, MOST_SUBSTITUTED, PathSolve};
use crate::device::{Buffer, Columns, ColumnsMut};
use crate::matrix::{Index, MatrixView};
use crate::numeric::{Element, Operation};
use crate::solver::Core;
use crate::vector::Moves;
use crate::{Error, Result};

/// The entries of b as (row, column, value), by column.
pub type Entries<T> = [(Index, Index, T)];

/// Those of some columns.
fn within<T>(entries: &Entries<T>, columns: Range<usize>) -> &Entries<T> {
    let [first, end] =
        [columns.start, columns.end].map(|bound| entries.partition_point(|entry| (entry.1 as usize) < bound));
    &entries[first..end]
}

impl<T: Element> Core<T> {
    /// The whole solution for a sparse b, by a checked solve.
    pub(super) fn solve_sparse(
        &mut self,
        operation: Operation,
        b: MatrixView<'_, T>,
        x: ColumnsMut<'_, T>,
    ) -> Result<()> {
        let ((rows, cols), entries) = (b.shape(), b.sorted_entries("right-hand side")?);
        let unknowns = self.check_shape(operation, rows)?;
        let x = x.shaped("the solution", unknowns, cols)?;
        self.factorize()?;
        let b = self.spread(&entries, rows, 0..cols)?;
        self.solve_into(operation, Columns::new(&b, rows, cols), x)
    }

    pub(super) fn solve_entries(
        &mut self,
        operation: Operation,
        b: MatrixView<'_, T>,
        wanted: &[usize],
        x: ColumnsMut<'_, T>,
    ) -> Result<()> {
        let ((rows, cols), entries) = (b.shape(), b.sorted_entries("right-hand side")?);
        let unknowns = self.check_shape(operation, rows)?;
        if let Some(at) = wanted.iter().position(|&row| row >= unknowns) {
            return Err(Error::Invalid(format!(
                "wanted row {at} is {}, but the solution has only {unknowns}",
                wanted[at]
            )));
        }
        let x = x.shaped("the wanted part of the solution", wanted.len(), cols)?;
        self.require_regular("a solve for selected entries")?;
        self.solve_rows(operation, &entries, wanted, x)?;
        self.finish_partial()
    }

    /// As [`Self::solve_entries`], for arguments that have been checked.
    pub(super) fn solve_rows(
        &mut self,
        operation: Operation,
        b: &Entries<T>,
        wanted: &[usize],
        x: ColumnsMut<'_, T>,
    ) -> Result<()> {
        let (context, size, cols) = (self.values.context.clone(), self.policy.size, x.shape.cols);
        let algebra = self.algebra_of(&context);
        let mut x = x.on(algebra.gpu)?;
        for first in (0..if wanted.is_empty() { 0 } else { cols }).step_by(MOST_COLUMNS) {
            // The recovery of a whole solve may have replaced the factors.
            self.require_regular("a solve for selected entries")?;
            let end = cols.min(first + MOST_COLUMNS);
            let groups = (first..end).step_by(MOST_SUBSTITUTED).map(|first| first..end.min(first + MOST_SUBSTITUTED));
            let requests: Vec<_> =
                groups.map(|group| (self.paths(operation, b, wanted, group.clone()), group)).collect();
            let plan = self.explicit_plan();
            let visited = requests.iter().flat_map(|(request, _)| request.fronts.iter().flatten());
            let read: usize =
                visited.map(|&front| plan.fronts[front].size() * plan.fronts[front].pivots as usize).sum();
            // A whole solve reads each panel twice, and has the advantage of many fronts at a time.
            if read <= plan.layout.panels_end() * (requests.len() + 1) / 2 {
                for (request, group) in requests {
                    self.with_panels(|panels| panels.solve_on_paths(&request, x.part(group)))?;
                }
                continue;
            }
            let (b, count) = (self.spread(b, size, first..end)?, end - first);
            let (mut whole, mut picked) = (context.zeros(size * count), context.zeros(wanted.len() * count));
            self.solve_into(operation, Columns::new(&b, size, count), ColumnsMut::new(&mut whole, size, count))?;
            let moves = Moves::new(&context, wanted.iter().enumerate().map(|(to, &row)| [to, row]))?;
            algebra.move_entries(&moves, (&whole, &mut picked), count, false)?;
            algebra.store(&picked, x.part(first..end))?;
        }
        Ok(())
    }

    /// The request for some columns of b.
    fn paths(&mut self, operation: Operation, b: &Entries<T>, wanted: &[usize], columns: Range<usize>) -> PathSolve<T> {
        let (orientation, b) = (self.evidence.factors.kind.orient(operation), within(b, columns.clone()));
        let lookup = self.lookup();
        let cell = |axis: bool, row: Index, col| Cell {
            row,
            position: lookup.positions[usize::from(axis)][row as usize],
            col,
        };
        let given: Vec<_> =
            b.iter().map(|&(row, col, _)| cell(orientation.exchange, row, col - columns.start as Index)).collect();
        let wanted: Vec<_> = wanted.iter().map(|&row| cell(!orientation.exchange, row as Index, 0)).collect();
        let fronts = [&given, &wanted].map(|cells| lookup.plan.paths(cells.iter().map(|cell| cell.position)));
        PathSolve { orientation, given, values: b.iter().map(|entry| entry.2).collect(), wanted, fronts }
    }

    /// Some columns of a sparse matrix as packed dense ones, where the factors are.
    pub(crate) fn spread(&self, entries: &Entries<T>, rows: usize, columns: Range<usize>) -> Result<Buffer<T>> {
        let (context, entries) = (&self.values.context, within(entries, columns.clone()));
        let values = context.buffer(&entries.iter().map(|entry| entry.2).collect::<Vec<_>>())?;
        let target = |&(row, col, _): &(Index, Index, T)| row as usize + (col as usize - columns.start) * rows;
        let moves = Moves::new(context, entries.iter().enumerate().map(|(from, entry)| [target(entry), from]))?;
        let mut dense = context.zeros(rows.saturating_mul(columns.len()));
        self.algebra_of(context).move_entries(&moves, (&values, &mut dense), 1, false)?;
        Ok(dense)
    }
}
