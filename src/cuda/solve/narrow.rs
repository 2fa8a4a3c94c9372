//! The steps of a solve for right-hand sides one by one.

use std::sync::Arc;

use super::graph::{Arguments, grain};
use super::narrow_schedule::{Product, SolveSchedule, Step};
use crate::Result;
use crate::cuda::Tuning;
use crate::cuda::tables::{Tables, Tile};
use crate::device::{DeviceBuffer, Graph, Grid, Kernel, Program};
use crate::numeric::Element;
use crate::symbolic::Plan;

/// Pairs of kernels are [backward, forward].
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
    pub fn new<T: Element>(program: &Arc<Program>, plan: &Plan, tables: &Tables<T>, tuning: &Tuning) -> Result<Self> {
        let SolveSchedule { stages, tiles, products, .. } =
            SolveSchedule::new(plan, tables.vectors, tuning, grain(tables.kind));
        Ok(Self {
            stages,
            overlap: tuning.overlap,
            tiles: DeviceBuffer::from_slice(tables.gpu(), &tiles)?,
            products: DeviceBuffer::from_slice(tables.gpu(), &products)?,
            small: [program.kernel(c"backward_small")?, program.kernel(c"forward_small")?],
            gather: [program.kernel(c"backward_gather")?, program.kernel(c"forward_gather")?],
            multiply: program.kernel(c"multiply")?,
            multiply_adjoint: program.kernel(c"multiply_adjoint")?,
        })
    }

    /// Records the steps, for the arguments of the plan that this was made for.
    pub fn record<T: Element>(&self, Arguments { plan, sides, vectors, groups }: &Arguments<T>) -> Result<Graph> {
        let grid = |blocks, threads, shared: usize| Grid {
            blocks,
            groups: *groups,
            threads,
            shared_bytes: shared * size_of::<T>(),
        };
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
