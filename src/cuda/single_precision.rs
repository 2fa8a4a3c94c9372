//! Factors in single precision for a system in double, by the same rules as on the CPU.

use std::sync::Arc;

use super::Tuning;
use super::check::residual::{ColumnsArgument, System};
use super::factor::graph::Factors;
use super::factors::{FrontFactors, FullPrecision};
use super::programs::{kernels, tools_program};
use super::solve::graph::Solve;
use super::tables::Mirror;
use crate::Result;
use crate::backend::{Border, MOST_COLUMNS, PivotProduct, Setup};
use crate::device::{DeviceBuffer, DeviceMatrix, Gpu, Grid, Pointer, Shape, bytes_of};
use crate::matrix::Index;
use crate::numeric::{Element, MEASURES, Operation, allowed_asymmetry, rounding_asymmetry};

kernels! {
    struct Kernels { round_values, inspect_values, fill_test_vector, measure_columns, round_columns, widen_columns }
}

/// Factors of the values rounded to `S`.
pub struct SinglePrecision<T, S> {
    inner: FullPrecision<S>,
    kernels: Kernels,
    /// The values that were lent, before rounding.
    values: DeviceBuffer<T>,
    test_vector: DeviceBuffer<T>,
    /// Packed columns of b, which the solve replaces by those of x.
    columns: Option<DeviceBuffer<S>>,
    /// The norm of each column of b.
    norms: DeviceBuffer<u32>,
    /// The measures of the solve in `S`, which nothing reads.
    unread: DeviceBuffer<[u32; MEASURES]>,
}

impl<T: Element, S: Element> SinglePrecision<T, S> {
    pub fn new(gpu: &Arc<Gpu>, setup: &Setup, values: DeviceBuffer<T>, tuning: Tuning) -> Result<Self> {
        Ok(Self {
            inner: FullPrecision::new(
                gpu,
                setup,
                DeviceBuffer::new(gpu, values.len())?,
                Tuning { splits_products: true, ..tuning },
            )?,
            kernels: Kernels::load(&gpu.program(&tools_program(T::PRECISION))?)?,
            values,
            test_vector: DeviceBuffer::new(gpu, setup.plan.size())?,
            columns: None,
            norms: DeviceBuffer::new(gpu, MOST_COLUMNS)?,
            unread: DeviceBuffer::new(gpu, MOST_COLUMNS)?,
        })
    }
}

impl<T: Element, S: Element> FrontFactors<T> for SinglePrecision<T, S> {
    fn factorize(&mut self, matrix: &DeviceMatrix<T>, _: Option<&mut Border<T>>) -> Result<()> {
        let (stream, slots, size) = (&self.values.gpu().stream, self.values.len(), self.test_vector.len());
        let (tables, findings) = (&self.inner.tables, self.inner.factors.findings());
        let mut plan = tables.argument();
        // These kernels read only the values and the maps, and take the values as `T`.
        plan.values = self.values.pointer().cast();
        let (rounded, position, mirror) =
            (tables.values.pointer(), tables.positions[0].pointer(), Mirror::from(tables.kind));
        let row_scale = self.scales().map_or(Pointer::NULL, |[rows, _]| rows.pointer());
        let (kernels, b) = (&self.kernels, self.test_vector.pointer());
        let (entries, columns) = (Grid::thread_each(slots), Grid::new(size.div_ceil(64), 256));
        let (rounding, allowed, rows) = (rounding_asymmetry::<T>(), allowed_asymmetry::<T>(), size as Index);
        let untorn = tables.untorn() as Index;
        self.inner.factors.clear_findings()?;
        // SAFETY: these are the kernels' parameters, and the arrays have the sizes that those state.
        unsafe {
            kernels.round_values.launch(stream, entries, &[&plan.values, &rounded, &(slots as Index), &findings])?;
            kernels.inspect_values.launch(
                stream,
                columns,
                &[&plan, &untorn, &mirror, &rounding, &allowed, &findings],
            )?;
            self.inner.scale(matrix)?;
            kernels.fill_test_vector.launch(
                stream,
                Grid::thread_each(size),
                &[&plan, &position, &row_scale, &b, &rows],
            )?;
        }
        self.inner.run()?;
        // Symmetry has been judged before rounding.
        self.inner.factors.inspect(&self.inner.tables, [f64::INFINITY; 2])
    }

    fn graph(&mut self) -> &mut Factors {
        &mut self.inner.factors
    }

    fn test_vector(&self) -> Option<&DeviceBuffer<T>> {
        Some(&self.test_vector)
    }

    unsafe fn solve(&mut self, request: Solve<T>, operation: Operation) -> Result<System<T>> {
        let Solve { b, x, count, orientation, add, measures, idle } = request;
        let (gpu, size, kernels) = (self.values.gpu(), self.test_vector.len(), &self.kernels);
        let columns = &*DeviceBuffer::at_least(&mut self.columns, gpu, size * count)?;
        let (packed, single) = (ColumnsArgument::new(columns, Shape::packed(size, count)), columns.pointer());
        let unread = self.unread.pointer().cast();
        let rounded = Solve { b: packed, x: packed, count, orientation, add: false, measures: unread, idle };
        let blocks = size.div_ceil(256).min(8 * gpu.info.multiprocessors as usize);
        let (grid, rows, norms) =
            (Grid { groups: count, ..Grid::new(blocks, 256) }, size as Index, self.norms.pointer());
        // The b of a step of refinement is the last pass's residual, whose norms are among that pass's measures.
        if !add {
            self.norms.fill_bytes(0)?;
        }
        // SAFETY: the caller promises valid columns, and these are the kernels' parameters. The solve has read b before it writes x.
        let System { row_scale, scratch, .. } = unsafe {
            if !add {
                kernels.measure_columns.launch(&gpu.stream, grid, &[&b, &rows, &norms, &idle])?;
            }
            let add = i32::from(add);
            kernels.round_columns.launch(&gpu.stream, grid, &[&b, &single, &rows, &norms, &add, &measures, &idle])?;
            let system = self.inner.solve(rounded, operation)?;
            kernels.widen_columns.launch(&gpu.stream, grid, &[&single, &x, &rows, &norms, &add, &measures, &idle])?;
            system
        };
        // Two rows of `S` have room for one of `T`.
        Ok(System { values: self.values.pointer(), row_scale, operation, idle, scratch: scratch.cast() })
    }

    fn scales(&self) -> Option<&[DeviceBuffer<f64>; 2]> {
        self.inner.scales()
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        self.inner.pivot_product()
    }

    fn bytes(&self) -> u64 {
        self.inner.bytes() + self.inner.tables.values.bytes() + self.test_vector.bytes() + bytes_of(&self.columns)
    }
}
