//! The launches of the kernels in `kernels/divided/`.

use std::ops::Range;

use crate::Result;
use crate::cuda::factor::launcher::product_grid;
use crate::cuda::programs::{divided_program, kernels};
use crate::cuda::tables::Tables;
use crate::device::{DeviceBuffer, Grid, Pointer, Stream};
use crate::matrix::Index;
use crate::numeric::Element;
use crate::symbolic::TILE;
use crate::symbolic::division::{Addition, ColumnShape, MOST_TARGETS, Part, Step, Target};

/// Mirrors `Target` in `kernels/divided/update.cuh`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct TargetArgument {
    at: u64,
    top: Index,
    width: Index,
    stride: Index,
    first_tile: Index,
}

/// Mirrors `ColumnUpdate` in `kernels/divided/update.cuh`.
#[repr(C)]
struct UpdateArgument {
    source: u64,
    rows: Index,
    width: Index,
    stride: Index,
    count: Index,
    targets: [TargetArgument; MOST_TARGETS],
}

/// Mirrors `Addition` in `kernels/divided/add.cuh`.
#[repr(C)]
struct AdditionArgument {
    from: u64,
    to: u64,
    parent_rows: Pointer<Index>,
    first: Index,
    count: Index,
    top: Index,
    end: Index,
    stride: Index,
    target_top: Index,
    target_stride: Index,
    unused: Index,
}

kernels! {
    struct Kernels { update_columns, add_columns, add_rows }
}

pub struct Dense {
    kernels: Kernels,
    parent_rows: DeviceBuffer<Index>,
}

impl Dense {
    pub fn new<T: Element>(part: &Part, tables: &Tables<T>) -> Result<Self> {
        let kernels = Kernels::load(&tables.gpu().program(&divided_program(T::PRECISION, tables.kind))?)?;
        kernels.update_columns.allow_shared_memory(product_grid(0, size_of::<T>()).shared_bytes)?;
        Ok(Self { kernels, parent_rows: DeviceBuffer::from_slice(tables.gpu(), &part.parent_rows)? })
    }

    /// # Safety
    /// The step must be of the schedule whose pool is the arena of `tables`.
    pub unsafe fn add<T: Element>(
        &self,
        stream: &Stream,
        tables: &Tables<T>,
        step: &Step,
        addition: &Addition,
    ) -> Result<()> {
        let Addition { columns, rows, stride, map, target } = addition;
        let argument = AdditionArgument {
            from: step.from.start as u64,
            to: step.to.start as u64,
            parent_rows: self.parent_rows.pointer().at(*map),
            first: columns.start as Index,
            count: columns.len() as Index,
            top: rows.start as Index,
            end: rows.end as Index,
            stride: *stride as Index,
            target_top: target.top as Index,
            target_stride: target.stride() as Index,
            unused: 0,
        };
        let blocks = (rows.end - columns.start).div_ceil(256) * columns.len().div_ceil(8);
        let grid = Grid { groups: tables.kind.sides(), ..Grid::new(blocks, 256) };
        // SAFETY: the caller's promise, and these are the kernel's parameters.
        unsafe { self.kernels.add_columns.launch(stream, grid, &[&tables.argument(), &argument]) }
    }

    /// # Safety
    /// As for [`Self::add`].
    pub unsafe fn update<T: Element>(
        &self,
        stream: &Stream,
        tables: &Tables<T>,
        (source, at): (ColumnShape, usize),
        targets: &[Target],
    ) -> Result<()> {
        let (mut listed, mut blocks) = ([TargetArgument::default(); MOST_TARGETS], 0);
        for (listed, &Target { shape, at }) in listed.iter_mut().zip(targets) {
            let [top, width, stride, first_tile] =
                [shape.top - source.top, shape.width, shape.stride(), blocks].map(|n| n as Index);
            *listed = TargetArgument { at: at as u64, top, width, stride, first_tile };
            blocks += shape.rows.div_ceil(TILE) * shape.width.div_ceil(TILE);
        }
        let [rows, width, stride, count] =
            [source.rows, source.width, source.stride(), targets.len()].map(|n| n as Index);
        let argument = UpdateArgument { source: at as u64, rows, width, stride, count, targets: listed };
        let grid = Grid { groups: tables.kind.sides(), ..product_grid(blocks, size_of::<T>()) };
        // SAFETY: the caller's promise, and these are the kernel's parameters.
        unsafe { self.kernels.update_columns.launch(stream, grid, &[&tables.argument(), &argument]) }
    }

    /// Adds some rows of vectors of this width to the rows that `listed` names or, if that is null, to those from `to` on.
    ///
    /// # Safety
    /// All those rows must be within the vectors.
    pub unsafe fn add_rows<T: Element>(
        &self,
        stream: &Stream,
        (vectors, width): (Pointer<T>, usize),
        from: Range<usize>,
        (listed, to): (Pointer<Index>, usize),
    ) -> Result<()> {
        let grid = Grid::thread_each(from.len() * width);
        let [first, to, count, width] = [from.start, to, from.len(), width].map(|n| n as Index);
        // SAFETY: the caller's promise, and these are the kernel's parameters.
        unsafe { self.kernels.add_rows.launch(stream, grid, &[&vectors, &listed, &first, &to, &count, &width]) }
    }

    pub fn bytes(&self) -> u64 {
        self.parent_rows.bytes()
    }
}
