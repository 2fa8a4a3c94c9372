//! The forward and backward triangular solves, recorded as graphs.
//!
//! Right-hand sides go in groups. A narrow solve has one in each group, and uses matrix-vector products. A wide solve
//! has several, and uses products of matrices.

use std::any::Any;

use super::narrow::Narrow;
use super::tiers::Tour;
use super::wide::Wide;
use crate::Result;
use crate::cuda::Tuning;
use crate::cuda::check::residual::ColumnsArgument;
use crate::cuda::programs::{kernels, solve_program, striding};
use crate::cuda::tables::Tables;
use crate::device::{DeviceBuffer, Graph, Grid, Kernel, Pointer, bytes_of};
use crate::matrix::Index;
use crate::numeric::{Element, Kind, Orientation};
use crate::symbolic::{Plan, TILE, Visit};

/// Mirrors `Vectors` in `kernels/solve/vectors.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VectorsArgument {
    rows: Pointer<()>,
    size: Index,
    stride: Index,
    idle: Pointer<Index>,
    pitch: Index,
    unused: Index,
}

/// The two factors of A = L Rᴴ. Mirrors `Sides` in `kernels/solve/vectors.cuh`.
#[repr(C)]
pub struct SidesArgument<T> {
    left: Pointer<T>,
    right: Pointer<T>,
    signs: Pointer<T>,
    conjugate: i32,
    grain: i32,
}

impl<T: Element> SidesArgument<T> {
    fn new(tables: &Tables<T>, exchange: bool) -> Self {
        let (plan, kind) = (tables.argument(), tables.kind);
        let arenas = (plan.arena, plan.arena.at(plan.right as usize));
        let (left, right) = if exchange { (arenas.1, arenas.0) } else { arenas };
        let signs = if kind == Kind::Hermitian { plan.pivots } else { Pointer::NULL };
        Self { left, right, signs, conjugate: (kind == Kind::Symmetric).into(), grain: grain(kind) as i32 }
    }
}

/// The size of the diagonal blocks of the stored inverses. With pivoting these are only block triangular, in whole
/// tiles.
pub fn grain(kind: Kind) -> usize {
    if kind == Kind::Cholesky { 1 } else { TILE }
}

/// The permutation and scaling between the caller's rows and the vectors'. Mirrors `Mapping` in
/// `kernels/solve/columns.cuh`.
#[repr(C)]
pub struct MappingArgument {
    position: Pointer<Index>,
    pub scale: Pointer<f64>,
    conjugate: i32,
    size: Index,
}

impl MappingArgument {
    /// The mappings for b and for x.
    pub fn pair<T: Element>(tables: &Tables<T>, orientation: Orientation) -> [Self; 2] {
        [orientation.exchange, !orientation.exchange].map(usize::from).map(|axis| Self {
            position: tables.positions[axis].pointer(),
            scale: tables.scaled.as_ref().map_or(Pointer::NULL, |scaled| scaled.scales[axis].pointer()),
            conjugate: orientation.conjugate.into(),
            size: tables.vectors.unknowns as Index,
        })
    }

    /// The mapping of `size` rows to the first of these positions, with no scaling.
    pub fn unscaled(positions: &DeviceBuffer<Index>, size: usize) -> Self {
        Self { position: positions.pointer(), scale: Pointer::NULL, conjugate: 0, size: size as Index }
    }
}

/// What the kernels of a solve are launched with. The element type is erased, so that recording is compiled only once.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    /// A `PlanArgument` and a [`SidesArgument`] of the kernels' element type.
    pub plan: &'a dyn Any,
    pub sides: &'a dyn Any,
    pub vectors: &'a VectorsArgument,
    pub element_bytes: usize,
    pub groups: usize,
    /// It is given if the fronts are in tiers.
    pub tour: Option<Tour<'a>>,
    pub sweeps: Sweeps,
}

/// Which of the two triangular solves to make. Fronts in tiers always make both.
#[derive(Clone, Copy)]
pub enum Sweeps {
    Both,
    Forward,
    Backward,
}

/// A request for x = A \ b, or x += A \ b, for `count` columns. It clears their measures and sets ‖x‖.
#[derive(Clone, Copy)]
pub struct Solve<T> {
    pub b: ColumnsArgument<T>,
    pub x: ColumnsArgument<T>,
    pub count: usize,
    pub orientation: Orientation,
    pub add: bool,
    pub measures: Pointer<u32>,
    /// Null, or the one flag that makes the kernels return at once.
    pub idle: Pointer<Index>,
}

enum Steps {
    Narrow(Narrow),
    Wide(Wide),
}

kernels! { struct Kernels { load_columns, store_columns, subtract_couplings, measure_residual } }

/// Triangular solves for right-hand sides in groups of one width.
///
/// Fields drop in the order written, so the graphs go before the kernels and memory that they refer to.
pub struct TriangularSolve<T> {
    /// For each number of groups, four graphs: for A or for Aᴴ, each without and with the `idle` flag. Each is recorded
    /// on first use.
    graphs: Vec<[Option<Graph>; 4]>,
    steps: Steps,
    kernels: Kernels,
    width: usize,
    rows: Pointer<T>,
    /// The vectors' memory, unless they fit in the part of the arena where the contribution blocks were.
    memory: Option<DeviceBuffer<T>>,
}

impl<T: Element> TriangularSolve<T> {
    /// Solves with the factors in `tables`, which must outlive the result, for up to `groups` groups.
    pub fn new(plan: &Plan, tables: &Tables<T>, tuning: &Tuning, width: usize, groups: usize) -> Result<Self> {
        let (gpu, len) = (tables.gpu(), tables.vectors.rows() * width * groups);
        let unused_from = plan.layout.panels_end().next_multiple_of(32);
        let memory = if unused_from + len <= plan.layout.arena { None } else { Some(DeviceBuffer::new(gpu, len)?) };
        let program = gpu.program(&solve_program(T::PRECISION, width))?;
        Ok(Self {
            graphs: (0..groups).map(|_| Default::default()).collect(),
            steps: match width {
                1 => Steps::Narrow(Narrow::new(&program, plan, gpu, tuning, tables.kind)?),
                _ => Steps::Wide(Wide::new(&program, plan, gpu, tuning)?),
            },
            kernels: Kernels::load(&program)?,
            width,
            rows: memory.as_ref().map_or(tables.argument().arena.at(unused_from), DeviceBuffer::pointer),
            memory,
        })
    }

    /// The most columns that one run takes.
    pub fn capacity(&self) -> usize {
        self.graphs.len() * self.width
    }

    /// The kernel that checks an answer, and the number of groups that `count` columns make.
    pub fn measure(&self, count: usize) -> (&Kernel, usize) {
        (&self.kernels.measure_residual, count.div_ceil(self.width))
    }

    /// The vectors, as they hold this many groups.
    pub fn vectors(&self, tables: &Tables<T>, groups: usize, idle: Pointer<Index>) -> VectorsArgument {
        // Single columns follow each other. The groups of a wide solve lie side by side in each row.
        let [stride, pitch] =
            if self.width == 1 { [tables.vectors.rows(), 1] } else { [1, groups] }.map(|step| step as Index);
        VectorsArgument { rows: self.rows.cast(), size: tables.vectors.size as Index, stride, idle, pitch, unused: 0 }
    }

    /// Records a solve with the matrix or, if `adjoint`, with its adjoint. If the fronts are in tiers, it makes these
    /// visits.
    pub fn record(
        &self,
        tables: &Tables<T>,
        vectors: &VectorsArgument,
        groups: usize,
        (adjoint, sweeps): (bool, Sweeps),
        visits: &[Visit<'_>],
    ) -> Result<Graph> {
        let (plan, sides) = (&tables.argument(), &SidesArgument::new(tables, adjoint));
        let couplings = tables.tiers.as_ref().map(|tiers| tiers.argument(tables, adjoint));
        let subtract_couplings = &self.kernels.subtract_couplings;
        let tour = couplings.as_ref().map(|couplings| Tour { visits, subtract_couplings, couplings });
        let arguments = Arguments { plan, sides, vectors, element_bytes: size_of::<T>(), groups, tour, sweeps };
        match &self.steps {
            Steps::Narrow(steps) => steps.record(arguments),
            Steps::Wide(steps) => steps.record(arguments),
        }
    }

    /// Queues x = A \ b, or x += A \ b, for `count` columns. It clears their measures and sets ‖x‖. It does nothing if
    /// the flag `idle` is set by the time it runs.
    ///
    /// # Safety
    /// The columns must be valid until the stream has run this, and `measures` must cover whole groups. `idle` must be
    /// null, or the same valid flag in every call.
    pub unsafe fn run(&mut self, tables: &Tables<T>, request: Solve<T>) -> Result<()> {
        let Solve { b, x, count, orientation, add, measures, idle } = request;
        let (gpu, size, groups) = (tables.gpu(), tables.vectors.size, count.div_ceil(self.width));
        let vectors = &self.vectors(tables, groups, idle);
        let variant = usize::from(orientation.exchange) + 2 * usize::from(idle != Pointer::NULL);
        let graph = match &self.graphs[groups - 1][variant] {
            Some(graph) => graph,
            None => {
                let visits: Vec<_> =
                    tables.tiers.iter().flat_map(|tiers| tiers.on_host().visits(orientation.exchange)).collect();
                let graph = self.record(tables, vectors, groups, (orientation.exchange, Sweeps::Both), &visits)?;
                self.graphs[groups - 1][variant].insert(graph)
            }
        };
        let b_at = tables.vectors.b_at().unwrap_or(0) * vectors.pitch as usize * self.width;
        let loaded = &VectorsArgument { rows: self.rows.at(b_at).cast(), ..*vectors };
        let (grid, count) = (Grid { groups, ..striding(gpu, size) }, count as Index);
        let Kernels { load_columns, store_columns, .. } = &self.kernels;
        let [inward, outward] = MappingArgument::pair(tables, orientation);
        // SAFETY: the caller keeps the columns and measures valid, these are the kernels' parameters, and the graph
        // uses only `tables` and `self`, whose vectors hold this many groups.
        unsafe {
            load_columns.launch(&gpu.stream, grid, &[loaded, &inward, &b, &count, &measures])?;
            graph.launch()?;
            store_columns.launch(&gpu.stream, grid, &[vectors, &outward, &x, &count, &i32::from(add), &measures])
        }
    }

    /// The kernels that move columns into the vectors, and out of them.
    pub(super) fn movers(&self) -> [&Kernel; 2] {
        [&self.kernels.load_columns, &self.kernels.store_columns]
    }

    pub fn bytes(&self) -> u64 {
        let steps = match &self.steps {
            Steps::Narrow(steps) => steps.bytes(),
            Steps::Wide(steps) => steps.bytes(),
        };
        steps + bytes_of(&self.memory)
    }
}
