//! The Schur complement of the [torn unknowns](crate::symbolic::Tiers), by narrow solves side by side.

use super::graph::{Sweeps, TriangularSolve};
use super::tiers::{DeviceTiers, ROWS_PER_BLOCK};
use crate::Result;
use crate::cuda::Tuning;
use crate::cuda::programs::{kernels, solve_program};
use crate::cuda::tables::Tables;
use crate::device::{Graph, Grid, Pointer};
use crate::matrix::Index;
use crate::numeric::Element;
use crate::symbolic::Plan;

kernels! { struct Kernels { start_complement, store_complement } }

/// Fields drop in the order written, so the graph goes before the kernels and memory that it refers to.
pub struct Complement<T> {
    /// One sweep through the tiers of the other unknowns.
    sweep: Graph,
    solve: TriangularSolve<T>,
    kernels: Kernels,
}

fn tiers_of<T>(tables: &Tables<T>) -> &DeviceTiers {
    tables.tiers.as_ref().expect("torn unknowns come with tiers")
}

impl<T: Element> Complement<T> {
    /// Records the solves with the factors in `tables`, which must outlive the result.
    pub fn new(plan: &Plan, tables: &Tables<T>, tuning: &Tuning) -> Result<Self> {
        let tiers = tiers_of(tables).on_host();
        let (groups, visits) = (tiers.complement_columns(), tiers.sweep(false, plan.size()).collect::<Vec<_>>());
        let solve = TriangularSolve::new(plan, tables, tuning, 1, groups)?;
        let kernels = Kernels::load(&tables.gpu().program(&solve_program(T::PRECISION, 1))?)?;
        let vectors = &solve.vectors(tables, groups, Pointer::NULL);
        let sweep = solve.record(tables, vectors, groups, (false, Sweeps::Both), &visits)?;
        Ok(Self { sweep, solve, kernels })
    }

    /// Queues computing the complement into the scaled values of the tables, which must be those given to `new`.
    pub fn run(&self, tables: &Tables<T>) -> Result<()> {
        let (tiers, couplings) = (tiers_of(tables).on_host(), &tiers_of(tables).argument(tables, false, 1));
        let (stream, groups, torn) = (&tables.gpu().stream, tiers.complement_columns(), &tiers.torn.columns);
        let vectors = &self.solve.vectors(tables, groups, Pointer::NULL);
        let rows = Grid { groups, ..Grid::thread_each(torn.end) };
        let entries = Grid { groups, ..Grid::new(torn.len().div_ceil(ROWS_PER_BLOCK), 256) };
        let (first, at) = (torn.start as Index, tiers.complement_at as Index);
        for from in (0..torn.len() as Index).step_by(groups) {
            // SAFETY: these are the kernels' parameters, and they and the graph use only `tables` and `self`.
            unsafe {
                self.kernels.start_complement.launch(stream, rows, &[couplings, vectors, &first, &from])?;
                self.sweep.launch()?;
                self.kernels.store_complement.launch(stream, entries, &[couplings, vectors, &first, &from, &at])?;
            }
        }
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        self.solve.bytes()
    }
}
