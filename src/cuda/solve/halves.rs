//! The forward and the backward solve each alone, for a few columns on the host.

use super::graph::{HalfSolve, Load, MappingArgument, Sweeps, TriangularSolve};
use crate::Result;
use crate::cuda::Tuning;
use crate::cuda::check::residual::ColumnsArgument;
use crate::cuda::tables::Tables;
use crate::device::{DeviceBuffer, Shape};
use crate::matrix::{Index, filled};
use crate::numeric::{Element, MEASURES, Operation};
use crate::symbolic::Plan;

pub struct Halves<T> {
    pub solve: TriangularSolve<T>,
    /// The measures of each column, which nothing reads.
    unread: DeviceBuffer<[u32; MEASURES]>,
}

impl<T: Element> Halves<T> {
    /// Solves for up to this many columns with the factors in `tables`, which must outlive the result and have no tiers.
    pub fn new(plan: &Plan, tables: &Tables<T>, tuning: &Tuning, columns: usize) -> Result<Self> {
        let solve = TriangularSolve::new(plan, tables, tuning, 1, columns)?;
        Ok(Self { solve, unread: DeviceBuffer::new(tables.gpu(), columns)? })
    }

    /// L⁻¹ b, with a row for each pivot, column after column. b is in the caller's units and order.
    pub fn forward(&mut self, tables: &Tables<T>, b: &[T]) -> Result<Vec<T>> {
        let pivots = tables.vectors.size;
        let (rows, [inward, _]) = (rows_of_y(tables, 0..pivots as Index)?, mappings(tables));
        let outward = MappingArgument::unscaled(&rows, pivots);
        self.run(tables, Sweeps::Forward, b, [inward, outward], [tables.vectors.unknowns, pivots])
    }

    /// The columns of R⁻ᴴ that belong to these pivots, in the caller's units and order. The pivots must ascend.
    pub fn backward(&mut self, tables: &Tables<T>, pivots: &[Index]) -> Result<Vec<T>> {
        let others = (0..tables.vectors.size as Index).filter(|k| pivots.binary_search(k).is_err());
        let (rows, [_, outward]) = (rows_of_y(tables, pivots.iter().copied().chain(others))?, mappings(tables));
        let mut identity = filled(T::default(), pivots.len().pow(2))?;
        identity.iter_mut().step_by(pivots.len() + 1).for_each(|one| *one = T::from_complex(1.0.into()));
        let inward = MappingArgument::unscaled(&rows, pivots.len());
        self.run(tables, Sweeps::Backward, &identity, [inward, outward], [pivots.len(), tables.vectors.unknowns])
    }

    pub fn bytes(&self) -> u64 {
        self.solve.bytes() + self.unread.bytes()
    }

    /// Runs one solve between two mappings, which have these numbers of rows.
    fn run(
        &mut self,
        tables: &Tables<T>,
        sweeps: Sweeps,
        b: &[T],
        [inward, outward]: [MappingArgument; 2],
        rows: [usize; 2],
    ) -> Result<Vec<T>> {
        let (gpu, count) = (tables.gpu(), b.len() / rows[0]);
        let buffers = [DeviceBuffer::from_slice(gpu, b)?, DeviceBuffer::new(gpu, rows[1] * count)?];
        let [b, x] = [0, 1].map(|side| ColumnsArgument::new(&buffers[side], Shape::packed(rows[side], count)));
        let (from, to, measures) = (Load::Columns(inward, b), (outward, x), self.unread.pointer().cast());
        // SAFETY: everything that the solve uses outlives the wait below.
        unsafe { self.solve.run_half(tables, HalfSolve { sweeps, adjoint: false, from, to, count, measures }) }?;
        buffers[1].to_vec()
    }
}

/// The mappings for b and for x.
fn mappings<T: Element>(tables: &Tables<T>) -> [MappingArgument; 2] {
    MappingArgument::pair(tables, tables.kind.orient(Operation::Plain))
}

/// The rows of the vectors that hold y for these pivots.
pub fn rows_of_y<T: Element>(tables: &Tables<T>, pivots: impl Iterator<Item = Index>) -> Result<DeviceBuffer<Index>> {
    let rows: Vec<_> = pivots.map(|k| tables.vectors.size as Index + k).collect();
    DeviceBuffer::from_slice(tables.gpu(), &rows)
}
