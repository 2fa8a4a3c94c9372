//! Launching the kernels of `kernels/algebra.cu`.

use std::{any::Any, ffi::CStr};

use crate::Result;
use crate::cuda::algebra_program;
use crate::device::{Gpu, Grid, Pointer};
use crate::numeric::Element;

const THREADS: usize = 256;

/// About one for each place on an H100. It does not depend on the GPU, and so neither does the order of a sum.
const MOST_BLOCKS: usize = 1024;

#[derive(Clone, Copy)]
pub enum Name {
    Combine,
    Weigh,
    Divide,
    PlaceScalars,
    SumBlocks,
    FinishSum,
    RowWeights,
    Gather,
}

/// In the order of [`Name`].
const NAMES: &[&CStr] =
    &[c"combine", c"weigh", c"divide", c"place_scalars", c"sum_blocks", c"finish_sum", c"row_weights", c"gather"];

/// Mirrors `Term` in `kernels/vector/elementwise.cuh`.
#[repr(C)]
pub struct TermArgument<T> {
    pub address: Pointer<T>,
    pub factor: [f64; 2],
}

/// The bytes of `Sums` for the most blocks.
pub const SUMS_BYTES: usize = MOST_BLOCKS * size_of::<[f64; 3]>();

pub const ONE_THREAD: Grid = Grid { blocks: 1, groups: 1, threads: 1, shared_bytes: 0 };

/// The grid that strides over `count` items.
pub fn over(count: usize) -> Grid {
    Grid::new(count.div_ceil(THREADS).min(MOST_BLOCKS), THREADS)
}

/// # Safety
/// As for [`Kernel::launch`](crate::device::Kernel::launch).
pub unsafe fn launch<T: Element>(gpu: &Gpu, name: Name, grid: Grid, arguments: &[&dyn Any]) -> Result<()> {
    let kernels = gpu.vector_kernels(T::PRECISION, algebra_program, NAMES)?;
    // SAFETY: the caller's promise.
    unsafe { kernels[name as usize].launch(&gpu.stream, grid, arguments) }
}
