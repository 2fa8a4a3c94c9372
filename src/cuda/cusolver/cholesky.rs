//! cuSOLVER's sparse Cholesky in the place of our fronts.
//!
//! It is wrapped in our own factors for the same plan with its fronts taken out. Those inspect the values and the
//! pivots as usual. Their solve is the identity, and serves to deliver x and to prepare its check.

use std::sync::Arc;

use crate::Result;
use crate::backend::{Border, PivotProduct, Setup};
use crate::cuda::Tuning;
use crate::cuda::check::residual::{ColumnsArgument, System};
use crate::cuda::factor::graph::Factors;
use crate::cuda::factors::{FrontFactors, FullPrecision};
use crate::cuda::programs::{kernels, tools_program};
use crate::cuda::solve::graph::Solve;
use crate::device::{DeviceBuffer, DeviceCsr, DeviceMatrix, Gpu, Grid, Shape, SparseCholesky, bytes_of};
use crate::matrix::{Index, MIRRORED, NONE, Pattern, check_size};
use crate::numeric::{Element, Operation, allowed_asymmetry, rounding_asymmetry};
use crate::order::positions;
use crate::symbolic::{Plan, Tree, postordered};

kernels! { struct Kernels { reorder_values, square_diagonal, reorder_columns } }

/// Fields drop in the order written: cuSOLVER's objects go before the arrays that they refer to.
pub struct CusolverCholesky<T> {
    cholesky: SparseCholesky<T>,
    wrapper: FullPrecision<T>,
    kernels: Kernels,
    /// The reordered matrix: its offsets, its indices, and the slot that each of its values comes from.
    lists: [DeviceBuffer<Index>; 3],
    /// The place of each unknown in it.
    position: DeviceBuffer<Index>,
    values: DeviceBuffer<T>,
    /// Two sets of packed columns. The first also takes L's diagonal.
    columns: Option<DeviceBuffer<T>>,
}

/// The lists of the reordered matrix, on the pattern of A + Aᵀ + I and with the values of its lower triangle.
fn reorder(pattern: &Pattern, position: &[Index]) -> Result<[Vec<Index>; 3]> {
    let mut entries = Vec::new();
    for (row, &i) in position.iter().enumerate() {
        entries.push((i, i, pattern.find(row, row).map_or(NONE, |slot| slot as Index)));
        for (slot, &col) in pattern.slots(row).zip(pattern.row(row)) {
            let (slot, j) = (slot as Index, position[col as usize]);
            if j < i {
                entries.extend([(i, j, slot), (j, i, slot | MIRRORED)]);
            } else if pattern.find(col as usize, row).is_none() {
                entries.extend([(i, j, NONE), (j, i, NONE)]);
            }
        }
    }
    check_size("the number of entries in both triangles", entries.len())?;
    entries.sort_unstable();
    let offsets =
        (0..=position.len()).map(|row| entries.partition_point(|entry| (entry.0 as usize) < row) as Index).collect();
    let (indices, sources) = entries.into_iter().map(|(_, col, source)| (col, source)).unzip();
    Ok([offsets, indices, sources])
}

fn matrix<'a, T: Element>(
    [offsets, indices, _]: &'a [DeviceBuffer<Index>; 3],
    values: &'a DeviceBuffer<T>,
) -> DeviceCsr<'a, T> {
    DeviceCsr { cols: offsets.len() - 1, offsets, indices, values }
}

impl<T: Element> CusolverCholesky<T> {
    /// Factors of the values in `given`. The setup must be for Cholesky, and the pattern must have rows.
    pub fn new(gpu: &Arc<Gpu>, setup: &Setup, pattern: &Pattern, given: DeviceBuffer<T>) -> Result<Self> {
        let Tree { order, row_order, entry_offsets, entries, .. } = Tree::clone(&setup.plan);
        let position = positions(&postordered(pattern, &order)?);
        let lists = DeviceBuffer::from_slices(gpu, reorder(pattern, &position)?.each_ref())?;
        let mut values = DeviceBuffer::new(gpu, lists[1].len())?;
        values.fill_bytes(0)?;
        let plan = Arc::new(Plan::without_fronts(Tree { order, row_order, entry_offsets, entries, ..Tree::default() }));
        Ok(Self {
            // SAFETY: `reorder` gives such a matrix.
            cholesky: unsafe { SparseCholesky::new(matrix(&lists, &values)) }?,
            wrapper: FullPrecision::new(gpu, &Setup { plan, ..setup.clone() }, given, Tuning::default())?,
            kernels: Kernels::load(&gpu.program(&tools_program(T::PRECISION))?)?,
            lists,
            position: DeviceBuffer::from_slice(gpu, &position)?,
            values,
            columns: None,
        })
    }
}

impl<T: Element> FrontFactors<T> for CusolverCholesky<T> {
    fn factorize(&mut self, _: &DeviceMatrix<T>, _: Option<&mut Border<T>>) -> Result<()> {
        let (gpu, kernels, tables) = (self.values.gpu(), &self.kernels, &self.wrapper.tables);
        let (stream, size, count) = (&gpu.stream, tables.pivots.len(), self.values.len());
        let diagonal = DeviceBuffer::at_least(&mut self.columns, gpu, 2 * size)?.pointer();
        let (given, sources, values) = (tables.values.pointer(), self.lists[2].pointer(), self.values.pointer());
        let (position, pivots, place) =
            (self.position.pointer(), tables.pivots.pointer(), tables.positions[0].pointer());
        let [entries, rows] = [count, size].map(Grid::thread_each);
        self.wrapper.factors.clear_findings()?;
        // SAFETY: these are the kernels' parameters, the pattern is the one that was analysed, and the diagonal has room.
        unsafe {
            kernels.reorder_values.launch(stream, entries, &[&given, &sources, &values, &(count as Index)])?;
            let broken = self.cholesky.factorize(matrix(&self.lists, &self.values), diagonal)?;
            let (size, broken) = (size as Index, broken.map_or(NONE, |j| j as Index));
            kernels.square_diagonal.launch(stream, rows, &[&diagonal, &position, &pivots, &place, &size, &broken])?;
        }
        self.wrapper.factors.inspect(tables, [rounding_asymmetry::<T>(), allowed_asymmetry::<T>()])
    }

    fn graph(&mut self) -> &mut Factors {
        self.wrapper.graph()
    }

    unsafe fn solve(&mut self, request: Solve<T>, operation: Operation) -> Result<System<T>> {
        let (gpu, kernel, count) = (self.values.gpu(), &self.kernels.reorder_columns, request.count);
        let (size, position) = (self.position.len(), self.position.pointer());
        let conjugate = i32::from(request.orientation.conjugate);
        let columns = DeviceBuffer::at_least(&mut self.columns, gpu, 2 * size * count)?;
        let first = ColumnsArgument::new(columns, Shape::packed(size, count));
        let (second, grid) = (first.at(size * count), Grid { groups: count, ..Grid::thread_each(size) });
        // SAFETY: the caller promises valid columns, these are the kernel's parameters, and both sets of columns have room.
        unsafe {
            let reorder = |from: ColumnsArgument<T>, to: ColumnsArgument<T>, inward: i32| {
                kernel.launch(&gpu.stream, grid, &[&from, &to, &position, &(size as Index), &inward, &conjugate])
            };
            reorder(request.b, first, 1)?;
            (0..count).try_for_each(|k| self.cholesky.solve(first.column(k), second.column(k)))?;
            reorder(second, first, 0)?;
            self.wrapper.solve(Solve { b: first, ..request }, operation)
        }
    }

    fn scales(&self) -> Option<&[DeviceBuffer<f64>; 2]> {
        None
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        self.wrapper.pivot_product()
    }

    fn bytes(&self) -> u64 {
        let arrays = bytes_of(&self.lists) + bytes_of(&self.columns) + self.values.bytes();
        self.cholesky.bytes() + self.wrapper.bytes() + arrays
    }
}
