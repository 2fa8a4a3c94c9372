//! The launches of a narrow solve, in which each right-hand side has its own row of the grid.

use std::sync::Arc;

use super::graph::{Arguments, grain};
use super::narrow_schedule::{Product, SolveSchedule, Step};
use crate::Result;
use crate::cuda::Tuning;
use crate::cuda::tables::{Tile, VectorLayout};
use crate::device::{DeviceBuffer, Gpu, Graph, Grid, Kernel, Program};
use crate::numeric::Kind;
use crate::symbolic::Plan;

/// The schedule of a narrow solve, and its kernels. Each pair of kernels is the backward one and then the forward one.
pub struct Narrow {
    stages: Vec<Vec<Vec<Step>>>,
    overlap: bool,
    tiles: DeviceBuffer<Tile>,
    products: DeviceBuffer<Product>,
    small: [Kernel; 2],
    gather: [Kernel; 2],
    multiply: Kernel,
    multiply_adjoint: Kernel,
}

impl Narrow {
    pub fn new(program: &Arc<Program>, plan: &Plan, gpu: &Arc<Gpu>, tuning: &Tuning, kind: Kind) -> Result<Self> {
        let SolveSchedule { stages, tiles, products, .. } =
            SolveSchedule::new(plan, VectorLayout::new(plan), tuning, grain(kind));
        Ok(Self {
            stages,
            overlap: tuning.overlap,
            tiles: DeviceBuffer::from_slice(gpu, &tiles)?,
            products: DeviceBuffer::from_slice(gpu, &products)?,
            small: [program.kernel(c"backward_small")?, program.kernel(c"forward_small")?],
            gather: [program.kernel(c"backward_gather")?, program.kernel(c"forward_gather")?],
            multiply: program.kernel(c"multiply")?,
            multiply_adjoint: program.kernel(c"multiply_adjoint")?,
        })
    }

    /// Records the launches. The arguments must belong to the plan that this was made for.
    pub fn record(&self, Arguments { plan, sides, vectors, element_bytes, groups }: Arguments<'_>) -> Result<Graph> {
        let grid =
            |blocks, threads, shared: usize| Grid { blocks, groups, threads, shared_bytes: shared * element_bytes };
        // SAFETY: these are the kernels' parameters, and nothing runs until the graph is launched.
        Graph::record(self.tiles.gpu(), &self.stages, self.overlap, |step, _, branch| unsafe {
            match step {
                Step::Small { forward, tiles, threads, shared_rows } => self.small[usize::from(*forward)].launch(
                    branch,
                    grid(tiles.len(), *threads, *shared_rows),
                    &[plan, sides, vectors, &self.tiles.pointer().at(tiles.start)],
                ),
                Step::Gather { forward, tiles } => self.gather[usize::from(*forward)].launch(
                    branch,
                    grid(tiles.len(), 256, 0),
                    &[plan, vectors, &self.tiles.pointer().at(tiles.start)],
                ),
                Step::Multiply { products, threads } => self.multiply.launch(
                    branch,
                    grid(products.len(), *threads, *threads),
                    &[sides, vectors, &self.products.pointer().at(products.start)],
                ),
                Step::MultiplyAdjoint { products, lanes } => self.multiply_adjoint.launch(
                    branch,
                    grid(products.len(), 256, 0),
                    &[sides, vectors, &self.products.pointer().at(products.start), &(*lanes as i32)],
                ),
            }
        })
    }

    pub fn bytes(&self) -> u64 {
        self.tiles.bytes() + self.products.bytes()
    }
}
