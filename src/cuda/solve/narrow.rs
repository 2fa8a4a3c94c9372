//! The launches of a narrow solve, in which each right-hand side has its own row of the grid.

use std::sync::Arc;

use super::graph::{Arguments, grain};
use super::narrow_schedule::{Product, SolveSchedule, Step};
use crate::Result;
use crate::cuda::Tuning;
use crate::cuda::programs::kernels;
use crate::cuda::tables::{Tile, VectorLayout};
use crate::device::{Branch, DeviceBuffer, Gpu, Graph, Grid, Program, Queue};
use crate::numeric::Kind;
use crate::symbolic::Plan;

kernels! {
    struct Kernels { forward_small, backward_small, forward_gather, backward_gather, multiply, multiply_adjoint }
}

/// The schedule of a narrow solve, and its kernels.
pub struct Narrow {
    pub stages: Vec<Vec<Vec<Step>>>,
    overlap: bool,
    tiles: DeviceBuffer<Tile>,
    products: DeviceBuffer<Product>,
    kernels: Kernels,
}

impl Narrow {
    pub fn new(program: &Arc<Program>, plan: &Plan, gpu: &Arc<Gpu>, tuning: &Tuning, kind: Kind) -> Result<Self> {
        Self::with_schedule(
            program,
            SolveSchedule::new(plan, VectorLayout::new(plan), tuning, grain(kind)),
            gpu,
            tuning,
        )
    }

    pub fn with_schedule(
        program: &Arc<Program>,
        schedule: SolveSchedule,
        gpu: &Arc<Gpu>,
        tuning: &Tuning,
    ) -> Result<Self> {
        let SolveSchedule { stages, tiles, products, .. } = schedule;
        Ok(Self {
            stages,
            overlap: tuning.overlap,
            tiles: DeviceBuffer::from_slice(gpu, &tiles)?,
            products: DeviceBuffer::from_slice(gpu, &products)?,
            kernels: Kernels::load(program)?,
        })
    }

    /// Records the launches. The arguments must belong to the plan that this was made for.
    pub fn record(&self, arguments: Arguments<'_>) -> Result<Graph> {
        // SAFETY: nothing runs until the graph is launched.
        let issue = |step: &Step, branch: &Branch<'_>| unsafe { self.launch(step, branch, arguments) };
        arguments.record(self.tiles.gpu(), &self.stages, self.overlap, issue)
    }

    /// # Safety
    /// The step must be one of this schedule's, and the arguments must belong to its plan and be valid when it runs.
    pub unsafe fn launch(&self, step: &Step, branch: &impl Queue, arguments: Arguments<'_>) -> Result<()> {
        let Arguments { plan, sides, vectors, element_bytes, groups, .. } = arguments;
        let grid =
            |blocks, threads, shared: usize| Grid { blocks, groups, threads, shared_bytes: shared * element_bytes };
        let (kernels, first_tile, first_product) = (&self.kernels, self.tiles.pointer(), self.products.pointer());
        // SAFETY: the caller's promise, and these are the kernels' parameters.
        unsafe {
            match step {
                Step::Small { forward, tiles, threads, shared_rows } => {
                    let kernel = if *forward { &kernels.forward_small } else { &kernels.backward_small };
                    let grid = grid(tiles.len(), *threads, *shared_rows);
                    kernel.launch(branch, grid, &[plan, sides, vectors, &first_tile.at(tiles.start)])
                }
                Step::Gather { forward, tiles } => {
                    let kernel = if *forward { &kernels.forward_gather } else { &kernels.backward_gather };
                    kernel.launch(branch, grid(tiles.len(), 256, 0), &[plan, vectors, &first_tile.at(tiles.start)])
                }
                Step::Multiply { products, threads } => {
                    let grid = grid(products.len(), *threads, *threads);
                    kernels.multiply.launch(branch, grid, &[sides, vectors, &first_product.at(products.start)])
                }
                Step::MultiplyAdjoint { products, lanes } => {
                    let (grid, lanes) = (grid(products.len(), 256, 0), *lanes as i32);
                    kernels.multiply_adjoint.launch(
                        branch,
                        grid,
                        &[sides, vectors, &first_product.at(products.start), &lanes],
                    )
                }
            }
        }
    }

    pub fn bytes(&self) -> u64 {
        self.tiles.bytes() + self.products.bytes()
    }
}
