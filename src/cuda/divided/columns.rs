//! The caller's right-hand sides on the first GPU: their way into the parts' order and back, and the check.

use std::sync::Arc;

use super::memory::{narrow_extra, padded};
use super::part::PartFactors;
use super::solves::Mode;
use crate::Result;
use crate::cuda::check::residual::{Checker, ColumnsArgument, System};
use crate::cuda::programs::{WIDE, kernels, solve_program, striding};
use crate::cuda::solve::graph::{MappingArgument, VectorsArgument};
use crate::device::{
    Columns, ColumnsMut, DeviceBuffer, Gpu, Grid, Place, Pointer, Shape, SparseMatrix, Staging, get_or_insert,
};
use crate::matrix::Index;
use crate::numeric::{Element, Orientation};
use crate::order::positions;
use crate::symbolic::Tree;

kernels! {
    struct Kernels { load_columns, store_columns }
}

/// One group of right-hand sides on its way through a pass.
#[derive(Clone, Copy)]
pub struct Group<T> {
    pub b: ColumnsArgument<T>,
    pub x: ColumnsArgument<T>,
    pub count: usize,
    pub mode: Mode,
    pub orientation: Orientation,
}

/// Its arrays of columns lie in the first part's work space, so it must drop before that part.
pub struct CallerColumns<T> {
    pub checker: Checker<T>,
    /// The kernels for single columns and for wide groups. Each set is loaded on first use.
    kernels: [Option<Kernels>; 2],
    /// The place of each of the caller's rows, and of each unknown, among the pivots of one part after another.
    positions: [DeviceBuffer<Index>; 2],
    /// The vectors in that order. If there is only one part, they are its own.
    pub ordered: Pointer<T>,
    /// b and x when the caller's are on the host, and the residual.
    b: DeviceBuffer<T>,
    x: DeviceBuffer<T>,
    residual: DeviceBuffer<T>,
    staging: Staging<T>,
    /// The most columns in a group.
    pub capacity: usize,
    gpu: Arc<Gpu>,
}

impl<T: Element> CallerColumns<T> {
    /// # Safety
    /// The parts must outlive the result.
    pub unsafe fn new(matrix: &SparseMatrix<T>, parts: &[PartFactors<T>]) -> Result<Self> {
        let (first, size) = (&parts[0], matrix.rows());
        let (gpu, capacity) = (&first.lanes.gpu, parts.iter().map(|part| part.schedule.columns).min().unwrap_or(1));
        let start = |array: usize| {
            first.schedule.work
                + narrow_extra(first.tables.vectors)
                + (padded(first.tables.vectors.rows(WIDE)) + array * padded(size)) * capacity
        };
        // SAFETY: the caller's promise.
        let array = |number: usize| unsafe { first.tables.arena.view(start(number)..start(number + 1)) };
        let send = |order: fn(&Tree) -> &[Index]| {
            let own: Vec<_> = parts.iter().map(|part| &order(&part.part.plan)[..part.part.plan.pivots()]).collect();
            DeviceBuffer::from_slice(gpu, &positions(&own.concat()))
        };
        Ok(Self {
            checker: Checker::new(gpu, matrix)?.sparing_device(),
            kernels: [None, None],
            positions: [send(|tree| &tree.row_order)?, send(|tree| &tree.order)?],
            ordered: if parts.len() == 1 { first.vectors() } else { array(3)?.pointer() },
            b: array(0)?,
            x: array(1)?,
            residual: array(2)?,
            staging: Staging::new(gpu, size * capacity)?,
            capacity,
            gpu: gpu.clone(),
        })
    }

    /// Finds or makes places on the device for up to [`Self::capacity`] columns. An x on the host is uploaded too if it
    /// `is_read`.
    pub fn stage(
        &mut self,
        b: Columns<'_, T>,
        x: Columns<'_, T>,
        is_read: bool,
        orientation: Orientation,
    ) -> Result<Group<T>> {
        let mut place = |columns: Columns<'_, T>, own: &mut DeviceBuffer<T>, is_read: bool| match columns.data {
            Place::Device(_) => Ok(ColumnsArgument::of(columns)),
            Place::Host(values) => {
                if is_read {
                    self.staging.upload(values, columns.shape, own)?;
                }
                Result::<_>::Ok(ColumnsArgument::new(own, columns.shape.to_packed()))
            }
        };
        let (count, adjoint) = (b.shape.cols, orientation.exchange);
        let mode = Mode { width: if count == 1 { 1 } else { count.next_multiple_of(WIDE) }, adjoint };
        Ok(Group { b: place(b, &mut self.b, true)?, x: place(x, &mut self.x, is_read)?, count, mode, orientation })
    }

    /// Copies x to the host if it belongs there, and then waits.
    pub fn unstage(&mut self, x: ColumnsMut<'_, T>) -> Result<()> {
        if let Place::Host(values) = x.data { self.staging.download(&self.x, values, x.shape) } else { Ok(()) }
    }

    /// The residual of the last check.
    pub fn residual(&self) -> ColumnsArgument<T> {
        ColumnsArgument::new(&self.residual, Shape::packed(self.positions[0].len(), self.capacity))
    }

    fn kernels(&mut self, mode: Mode) -> Result<Kernels> {
        let load = || Kernels::load(&self.gpu.program(&solve_program(T::PRECISION, mode.groups()[0]))?);
        get_or_insert(&mut self.kernels[usize::from(mode.width > 1)], load).cloned()
    }

    /// What the kernels that reorder a group take, for the rows (axis 0) or the unknowns (axis 1) with their scales.
    fn arguments(
        &self,
        group: &Group<T>,
        axis: usize,
        scales: [Pointer<f64>; 2],
    ) -> (Grid, VectorsArgument, MappingArgument) {
        let (size, groups) = (self.positions[axis].len(), group.mode.groups()[1]);
        let mapping = MappingArgument::unscaled(&self.positions[axis], size).scaled(scales[axis]);
        let vectors = VectorsArgument::of_rows(self.ordered, size, groups);
        (Grid { groups, ..striding(&self.gpu, size) }, vectors, mapping.conjugated(group.orientation.conjugate))
    }

    /// Queues scaling and reordering `from`, and clearing the measures.
    ///
    /// # Safety
    /// The group's columns, `from` and the scales must be valid until the stream has run this.
    pub unsafe fn load(&mut self, group: &Group<T>, from: ColumnsArgument<T>, scales: [Pointer<f64>; 2]) -> Result<()> {
        let (grid, vectors, mapping) = self.arguments(group, group.orientation.exchange.into(), scales);
        let (kernel, count) = (self.kernels(group.mode)?.load_columns, group.count as Index);
        // SAFETY: the caller's promise, and these are the kernel's parameters.
        unsafe { kernel.launch(&self.gpu.stream, grid, &[&vectors, &mapping, &from, &count, &self.checker.measures()]) }
    }

    /// Queues setting x to the solution, or adding that to x.
    ///
    /// # Safety
    /// As for [`Self::load`].
    pub unsafe fn store(&mut self, group: &Group<T>, add: bool, scales: [Pointer<f64>; 2]) -> Result<()> {
        let (grid, vectors, mapping) = self.arguments(group, (!group.orientation.exchange).into(), scales);
        let (kernel, count, measures) =
            (self.kernels(group.mode)?.store_columns, group.count as Index, self.checker.measures());
        // SAFETY: the caller's promise, and these are the kernel's parameters.
        unsafe {
            kernel.launch(&self.gpu.stream, grid, &[&vectors, &mapping, &group.x, &count, &i32::from(add), &measures])
        }
    }

    /// Queues the residual and the measures.
    ///
    /// # Safety
    /// As for [`Self::load`], and the same holds for the system.
    pub unsafe fn check(&mut self, group: &Group<T>, system: System<T>) -> Result<()> {
        // The vectors are idle between solves.
        let system = System { scratch: if group.mode.width == 1 { Pointer::NULL } else { self.ordered }, ..system };
        // SAFETY: the caller's promise.
        unsafe { self.checker.queue(system, [group.b, group.x, self.residual()], group.count) }
    }

    pub fn bytes(&self) -> u64 {
        self.checker.bytes() + 2 * self.positions[0].bytes()
    }
}
