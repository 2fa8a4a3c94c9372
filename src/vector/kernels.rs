//! Launching the kernels of `kernels/algebra.cu`.

use std::{any::Any, ffi::CStr};

use crate::Result;
use crate::cuda::algebra_program;
use crate::device::{Gpu, Grid, Pointer};
use crate::matrix::Index;
use crate::numeric::Element;

/// The threads of a block, which the kernels' sums assume.
const THREADS: usize = 256;

/// An estimate of the blocks that an H100 keeps resident at once. The number is the same on every GPU, so that the order
/// of a sum is too.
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
    NarrowUnweighted,
    WidenWeighted,
    Multiply,
    SubtractLines,
    MeasureRanges,
    LargestInLines,
    MoveEntries,
    FindNotFinite,
    ConjugateAll,
    SubtractOuter,
}

/// The kernels' names in the program, in the order of [`Name`].
const NAMES: &[&CStr] = &[
    c"combine",
    c"weigh",
    c"divide",
    c"place_scalars",
    c"sum_blocks",
    c"finish_sum",
    c"row_weights",
    c"gather",
    c"narrow_unweighted",
    c"widen_weighted",
    c"multiply",
    c"subtract_lines",
    c"measure_ranges",
    c"largest_in_lines",
    c"move_entries",
    c"find_not_finite",
    c"conjugate_all",
    c"subtract_outer",
];

/// Mirrors `Term` in `kernels/vector/elementwise.cuh`.
#[repr(C)]
pub struct TermArgument<T> {
    pub address: Pointer<T>,
    pub factor: [f64; 2],
}

/// Mirrors `Product` in `kernels/vector/product.cuh`.
#[repr(C)]
pub struct ProductArgument<T> {
    pub offsets: Pointer<Index>,
    pub indices: Pointer<Index>,
    pub values: Pointer<T>,
    pub x: Pointer<T>,
    pub y: Pointer<T>,
    pub x_stride: u64,
    pub y_stride: u64,
    pub rows: u64,
    pub cols: u64,
}

/// The scratch memory for the partial sums of a dot product or a norm: one `Sums` of the kernels for each block.
pub const SUMS_BYTES: usize = MOST_BLOCKS * size_of::<[f64; 3]>();

pub const ONE_THREAD: Grid = Grid { blocks: 1, groups: 1, threads: 1, shared_bytes: 0 };

/// The grid for a grid-stride loop over `count` items.
pub fn over(count: usize) -> Grid {
    Grid::new(count.div_ceil(THREADS).min(MOST_BLOCKS), THREADS)
}

/// Queues one of the kernels, for the element type `T`, on the GPU's stream.
///
/// # Safety
/// As for [`Kernel::launch`](crate::device::Kernel::launch).
pub unsafe fn launch<T: Element>(gpu: &Gpu, name: Name, grid: Grid, arguments: &[&dyn Any]) -> Result<()> {
    let kernels = gpu.vector_kernels(T::PRECISION, algebra_program, NAMES)?;
    // SAFETY: the caller vouches for the arguments and the memory that they point to.
    unsafe { kernels[name as usize].launch(&gpu.stream, grid, arguments) }
}
