//! The launches of a wide solve, in which a group of right-hand sides shares each read of the factors.

use std::sync::Arc;

use super::graph::{Arguments, Sweep};
use super::wide_schedule::{Job, Step, WideSchedule};
use crate::Result;
use crate::cuda::Tuning;
use crate::cuda::programs::{WIDE, kernels};
use crate::cuda::tables::Tile;
use crate::device::{DeviceBuffer, Gpu, Graph, Grid, Pointer, Program};
use crate::symbolic::Plan;

/// The shared memory of a block for elements of 8 or of 16 bytes.
const MOST_SHARED_BYTES: usize = 64 << 10;

/// Mirrors `Tasks` in `kernels/solve/wide_share.cuh`.
#[repr(C)]
struct TasksArgument {
    tiles: Pointer<Tile>,
    count: i32,
    warps: i32,
    from: i32,
    inverse: i32,
}

kernels! { struct Kernels { forward_update, forward_inverse, forward_small, backward_update, backward_inverse, backward_small } }

/// The schedule of a wide solve, and its kernels.
pub struct Wide {
    stages: Vec<Vec<Vec<Step>>>,
    overlap: bool,
    inverse: usize,
    tiles: DeviceBuffer<Tile>,
    kernels: Kernels,
}

impl Wide {
    pub fn new(program: &Arc<Program>, plan: &Plan, gpu: &Arc<Gpu>, tuning: &Tuning) -> Result<Self> {
        let WideSchedule { stages, tiles, inverse } = WideSchedule::new(plan, tuning);
        let kernels = Kernels::load(program)?;
        let forward = [&kernels.forward_update, &kernels.forward_inverse, &kernels.forward_small];
        for kernel in
            forward.into_iter().chain([&kernels.backward_update, &kernels.backward_inverse, &kernels.backward_small])
        {
            kernel.allow_shared_memory(MOST_SHARED_BYTES)?;
        }
        Ok(Self { stages, overlap: tuning.overlap, inverse, tiles: DeviceBuffer::from_slice(gpu, &tiles)?, kernels })
    }

    /// Records the launches. The arguments must belong to the plan that this was made for.
    pub fn record(&self, arguments: Arguments<'_>) -> Result<Graph> {
        let Arguments { plan, sides, vectors, element_bytes, groups, .. } = arguments;
        // The groups that a row of the grid owns: `SLAB` in the kernels.
        let slab = if element_bytes == 16 { 2 } else { 4 };
        let count = self.stages.len();
        let stages = |Sweep { levels, forward }| {
            self.stages[if forward { levels } else { count - levels.end..count - levels.start }].to_vec()
        };
        arguments.record(
            self.tiles.gpu(),
            count / 2,
            self.overlap,
            stages,
            |Step { job, tiles, warps, from }, branch| {
                let shared_bytes = 256 * WIDE * slab * element_bytes;
                let blocks = (tiles.len() * warps).div_ceil(8);
                let grid = Grid { blocks, groups: groups.div_ceil(slab), threads: 256, shared_bytes };
                let [count, warps, from, inverse] =
                    [tiles.len(), *warps, *from, self.inverse].map(|number| number as i32);
                let tasks = &TasksArgument { tiles: self.tiles.pointer().at(tiles.start), count, warps, from, inverse };
                let (kernel, flag) = match *job {
                    Job::ForwardUpdate { gather } => (&self.kernels.forward_update, Some(gather)),
                    Job::ForwardInverse => (&self.kernels.forward_inverse, None),
                    Job::BackwardUpdate { updates } => (&self.kernels.backward_update, Some(updates)),
                    Job::ForwardSmall => (&self.kernels.forward_small, None),
                    Job::BackwardSmall => (&self.kernels.backward_small, None),
                    Job::BackwardInverse => (&self.kernels.backward_inverse, None),
                };
                // SAFETY: these are the kernels' parameters, and nothing runs until the graph is launched.
                unsafe {
                    match flag {
                        Some(flag) => kernel.launch(branch, grid, &[plan, sides, vectors, tasks, &i32::from(flag)]),
                        None => kernel.launch(branch, grid, &[plan, sides, vectors, tasks]),
                    }
                }
            },
        )
    }

    pub fn bytes(&self) -> u64 {
        self.tiles.bytes()
    }
}
