//! A narrow solve that visits only some fronts. Its launches serve once, so they are not recorded.

use super::graph::{Arguments, MappingArgument, SidesArgument, Sweep, Sweeps, VectorsArgument};
use super::narrow::Narrow;
use super::narrow_schedule::SolveSchedule;
use crate::Result;
use crate::backend::PathSolve;
use crate::cuda::Tuning;
use crate::cuda::check::residual::ColumnsArgument;
use crate::cuda::programs::{kernels, solve_program};
use crate::cuda::tables::Tables;
use crate::device::{Columns, DeviceBuffer, Grid};
use crate::matrix::Index;
use crate::numeric::Element;
use crate::symbolic::Plan;

kernels! { struct Kernels { clear_rows, load_cells, store_cells } }

/// Sets the wanted rows of x, which is on the device, and waits.
///
/// # Safety
/// `vectors` must be those of a narrow solve with these tables, for as many columns as x has.
pub unsafe fn solve<T: Element>(
    (plan, tables, tuning): (&Plan, &Tables<T>, &Tuning),
    vectors: &VectorsArgument,
    request: &PathSolve<T>,
    x: Columns<'_, T>,
) -> Result<()> {
    let (gpu, layout, groups) = (tables.gpu(), tables.vectors, x.shape.cols);
    // Both sweeps take the paths of both the given and the wanted rows.
    let mut fronts = request.fronts.concat();
    fronts.sort_unstable();
    fronts.dedup();
    let program = gpu.program(&solve_program(T::PRECISION, 1))?;
    let schedule = SolveSchedule::of_paths(plan, tuning, &fronts);
    let (narrow, kernels) = (Narrow::new(&program, plan, schedule, gpu, tuning)?, Kernels::load(&program)?);
    let [given, wanted] = DeviceBuffer::from_slices(gpu, [&request.given, &request.wanted])?;
    let values = DeviceBuffer::from_slice(gpu, &request.values)?;

    let (stream, [inward, outward]) = (&gpu.stream, MappingArgument::pair(tables, request.orientation));
    let (argument, sides) = (&tables.argument(), &SidesArgument::new(tables, request.orientation.exchange));
    let (element_bytes, sweeps) = (size_of::<T>(), Sweeps::Both);
    let arguments =
        Arguments { plan: argument, sides, vectors, element_bytes, groups, tour: None, sweeps, levels: None };
    let grid = |count: usize| Grid { groups, ..Grid::thread_each(count) };
    // SAFETY: these are the kernels' parameters, the cells lie within the vectors, and the wait outlasts the launches.
    unsafe {
        kernels.clear_rows.launch(stream, grid(layout.size), &[vectors])?;
        let (cells, count) = (given.pointer(), given.len() as Index);
        let each = Grid::thread_each(given.len());
        kernels.load_cells.launch(stream, each, &[vectors, &inward, &cells, &values.pointer(), &count])?;
        for &forward in sweeps.directions() {
            narrow.launch(&Sweep { levels: 0..plan.levels.len(), forward }, stream, arguments)?;
        }
        let (cells, count, x) = (wanted.pointer(), wanted.len() as Index, ColumnsArgument::of(x));
        kernels.store_cells.launch(stream, grid(wanted.len()), &[vectors, &outward, &cells, &x, &count])?;
    }
    stream.synchronize()
}
