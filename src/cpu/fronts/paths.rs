//! A solve that visits only some fronts. Each front reads and writes its ancestors' rows directly, so the others need
//! no work space.

use faer::reborrow::Reborrow;

use super::dense::Workers;
use super::reorder::Mapping;
use super::solve::rows;
use super::triangular_solve::Sides;
use crate::Result;
use crate::backend::{Cell, PathSolve};
use crate::device::Shape;
use crate::matrix::zeroed;
use crate::numeric::Element;
use crate::symbolic::{PlacedFront, Plan, TILE};

/// Sets the wanted rows of x. `vectors` is work space for the whole solution, row by row.
pub fn solve<T: Element>(
    plan: &Plan,
    sides: Sides<'_, T>,
    [inward, outward]: [Mapping<'_>; 2],
    PathSolve { given, values, wanted, fronts: [up, down], .. }: &PathSolve<T>,
    vectors: &mut [T],
    (x, shape): (&mut [T], Shape),
    workers: Workers<'_>,
) -> Result<()> {
    let (width, visited) = (shape.cols, || up.iter().chain(down).map(|&front| &plan.fronts[front]));
    visited().for_each(|front| vectors[front.first as usize * width..front.columns().end * width].fill(T::default()));
    let at = |cell: &Cell| cell.position as usize * width + cell.col as usize;
    given.iter().zip(values).for_each(|(cell, &value)| vectors[at(cell)] = inward.apply(cell.row, value));
    let mut work = zeroed(visited().map(|front| front.updates as usize).max().unwrap_or(0) * width)?;
    let update_rows = |front: PlacedFront<'_>| plan.rows[front.update_rows()].iter().map(|&row| row as usize * width);

    for front in up.iter().map(|&front| plan.front(front)) {
        let own = &mut vectors[front.first as usize * width..front.columns().end * width];
        // The tiles before the first nonzero stay zero.
        let Some(start) = own.iter().position(|&value| value != T::default()) else { continue };
        let columns = start / width / TILE * TILE..front.pivots as usize;
        let own = rows(&mut own[columns.start * width..], columns.len(), width);
        work.fill(T::default());
        sides.of(front).columns(columns).forward(own, rows(&mut work, front.updates as usize, width), workers);
        for (row, terms) in update_rows(front).zip(work.chunks_exact(width)) {
            vectors[row..].iter_mut().zip(terms).for_each(|(to, &term)| *to += term);
        }
    }

    for front in down.iter().rev().map(|&front| plan.front(front)) {
        for (row, to) in update_rows(front).zip(work.chunks_exact_mut(width)) {
            to.copy_from_slice(&vectors[row..][..width]);
        }
        let own = rows(&mut vectors[front.first as usize * width..], front.pivots as usize, width);
        sides.of(front).backward(own, rows(&mut work, front.updates as usize, width).rb().into(), workers);
    }

    for col in 0..width {
        for (x, cell) in x[shape.column(col)].iter_mut().zip(wanted) {
            *x = outward.apply(cell.row, vectors[at(cell) + col]);
        }
    }
    Ok(())
}
