//! Factors in single precision for a system in double, as [`crate::cpu`] has them on the host.

use std::sync::Arc;

use super::Tuning;
use super::check::residual::{ColumnsArgument, System};
use super::factor::graph::Factors;
use super::factors::{Exact, Request, Triangles, width};
use super::programs::{solve_program, tools_program};
use super::tables::Mirror;
use crate::Result;
use crate::backend::{Border, MOST_COLUMNS, Setup};
use crate::device::{DeviceBuffer, DeviceMatrix, Gpu, Grid, Kernel, Pointer, Shape};
use crate::matrix::Index;
use crate::numeric::{Element, MEASURES, Operation, allowed_asymmetry, convert, rounding_asymmetry};

/// Factors of the values rounded to `S`.
pub struct Rounded<T, S> {
    exact: Exact<S>,
    round_values: Kernel,
    inspect_values: Kernel,
    draw_trial: Kernel,
    measure_columns: Kernel,
    round_columns: Kernel,
    widen_columns: Kernel,
    /// The check in `T`, for few right-hand sides and for many, loaded on first use.
    measure: [Option<Kernel>; 2],
    values: DeviceBuffer<T>,
    trial: DeviceBuffer<T>,
    /// Packed columns of b, which the solve replaces by those of x.
    columns: Option<DeviceBuffer<S>>,
    /// The norm of each column of b.
    norms: DeviceBuffer<u32>,
    /// The measures of the solve in `S`, which nothing reads.
    unread: DeviceBuffer<[u32; MEASURES]>,
}

impl<T: Element, S: Element> Rounded<T, S> {
    pub fn new(gpu: &Arc<Gpu>, setup: &Setup, slots: usize, tuning: Tuning) -> Result<Self> {
        let program = gpu.program(&tools_program(T::PRECISION))?;
        Ok(Self {
            exact: Exact::new(gpu, setup, slots, tuning)?,
            round_values: program.kernel(c"round_values")?,
            inspect_values: program.kernel(c"inspect_values")?,
            draw_trial: program.kernel(c"draw_trial")?,
            measure_columns: program.kernel(c"measure_columns")?,
            round_columns: program.kernel(c"round_columns")?,
            widen_columns: program.kernel(c"widen_columns")?,
            measure: [None, None],
            values: DeviceBuffer::new(gpu, slots)?,
            trial: DeviceBuffer::new(gpu, setup.plan.size())?,
            columns: None,
            norms: DeviceBuffer::new(gpu, MOST_COLUMNS)?,
            unread: DeviceBuffer::new(gpu, MOST_COLUMNS)?,
        })
    }
}

impl<T: Element, S: Element> Triangles<T> for Rounded<T, S> {
    fn values(&self) -> &DeviceBuffer<T> {
        &self.values
    }

    fn values_mut(&mut self) -> &mut DeviceBuffer<T> {
        &mut self.values
    }

    fn factorize(&mut self, matrix: &DeviceMatrix<T>, _: Option<&mut Border<T>>) -> Result<()> {
        let (stream, slots, size) = (&self.values.gpu().stream, self.values.len(), self.trial.len());
        let (tables, findings) = (&self.exact.tables, self.exact.factors.findings());
        let mut plan = tables.argument();
        // These kernels read only the values and the maps, and take the values as `T`.
        plan.values = self.values.pointer().cast();
        let (rounded, position, mirror) =
            (tables.values.pointer(), tables.positions[0].pointer(), Mirror::from(tables.kind));
        let row_scale = self.scales().map_or(Pointer::NULL, |[rows, _]| rows.pointer());
        let each = |len: usize, per_block| Grid::new(len.div_ceil(per_block), 256);
        let (rounding, allowed, rows) = (rounding_asymmetry::<T>(), allowed_asymmetry::<T>(), size as Index);
        self.exact.factors.clear_findings()?;
        // SAFETY: these are the kernels' parameters, and the arrays have the sizes that those state.
        unsafe {
            self.round_values.launch(
                stream,
                each(slots, 256),
                &[&plan.values, &rounded, &(slots as Index), &findings],
            )?;
            self.inspect_values.launch(
                stream,
                each(size, 64),
                &[&plan, &rows, &mirror, &rounding, &allowed, &findings],
            )?;
            self.exact.scale(matrix)?;
            self.draw_trial.launch(
                stream,
                each(size, 256),
                &[&plan, &position, &row_scale, &self.trial.pointer(), &rows],
            )?;
        }
        self.exact.factors.run(&self.exact.tables)?;
        // Symmetry has been judged before rounding.
        self.exact.factors.inspect(&self.exact.tables, [f64::INFINITY; 2])
    }

    fn factors(&mut self) -> &mut Factors {
        &mut self.exact.factors
    }

    fn trial(&self) -> Option<&DeviceBuffer<T>> {
        Some(&self.trial)
    }

    unsafe fn solve(&mut self, request: Request<T>, operation: Operation) -> Result<(System<T>, (&Kernel, usize))> {
        let Request { b, x, count, orientation, add, measures, idle } = request;
        let (gpu, size, width) = (self.values.gpu(), self.trial.len(), width(count));
        let slot = &mut self.measure[usize::from(width > 1)];
        let load = || gpu.program(&solve_program(T::PRECISION, width))?.kernel(c"measure_residual");
        let measure = slot.take().map_or_else(load, Ok)?;
        let columns = &*DeviceBuffer::at_least(&mut self.columns, gpu, size * count)?;
        let (packed, single) = (ColumnsArgument::new(columns, Shape::packed(size, count)), columns.pointer());
        let unread = self.unread.pointer().cast();
        let rounded = Request { b: packed, x: packed, count, orientation, add: false, measures: unread, idle };
        let blocks = size.div_ceil(256).min(8 * gpu.info.multiprocessors as usize);
        let (grid, rows, norms) =
            (Grid { groups: count, ..Grid::new(blocks, 256) }, size as Index, self.norms.pointer());
        self.norms.fill_bytes(0)?;
        // SAFETY: the caller's promise, and these are the kernels' parameters. A sweep has read b before it writes x.
        let row_scale = unsafe {
            self.measure_columns.launch(&gpu.stream, grid, &[&b, &rows, &norms, &idle])?;
            self.round_columns.launch(&gpu.stream, grid, &[&b, &single, &rows, &norms, &measures, &idle])?;
            let (system, _) = self.exact.solve(rounded, operation)?;
            let add = i32::from(add);
            self.widen_columns.launch(&gpu.stream, grid, &[&single, &x, &rows, &norms, &add, &measures, &idle])?;
            system.row_scale
        };
        let system = System { values: self.values.pointer(), row_scale, operation, idle };
        Ok((system, (slot.insert(measure), count.div_ceil(width))))
    }

    fn scales(&self) -> Option<&[DeviceBuffer<f64>; 2]> {
        self.exact.scales()
    }

    fn pivots(&self) -> Result<Vec<T>> {
        Ok(self.exact.pivots()?.into_iter().map(convert).collect())
    }

    fn bytes(&self) -> u64 {
        let columns = self.columns.as_ref().map_or(0, DeviceBuffer::bytes);
        self.exact.bytes() + self.values.bytes() + self.trial.bytes() + columns
    }
}
