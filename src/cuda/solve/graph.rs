//! The forward and backward triangular solves, recorded as graphs.
//!
//! Right-hand sides go in groups. A narrow solve has one in each group, and uses matrix-vector products. A wide solve
//! has several, and uses products of matrices.

use std::any::Any;
use std::ops::Range;

use super::narrow::Narrow;
use super::narrow_schedule::SolveSchedule;
use super::tiers::Tour;
use super::wide::Wide;
use crate::Result;
use crate::cuda::Tuning;
use crate::cuda::check::residual::ColumnsArgument;
use crate::cuda::programs::{kernels, solve_program, striding};
use crate::cuda::tables::Tables;
use crate::device::{DeviceBuffer, Graph, Grid, Pointer, bytes_of};
use crate::matrix::Index;
use crate::numeric::{Element, Kind, Noise, Orientation};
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

impl VectorsArgument {
    /// Just an x of `size` rows, in which these groups lie side by side.
    pub fn of_rows<T>(rows: Pointer<T>, size: usize, groups: usize) -> Self {
        Self {
            rows: rows.cast(),
            size: size as Index,
            stride: 1,
            idle: Pointer::NULL,
            pitch: groups as Index,
            unused: 0,
        }
    }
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
    pub fn new(tables: &Tables<T>, exchange: bool) -> Self {
        let (plan, kind) = (tables.argument(), tables.kind);
        let arenas = (plan.arena, plan.arena.at(plan.right as usize));
        let (left, right) = if exchange { (arenas.1, arenas.0) } else { arenas };
        let signs = if kind == Kind::Hermitian { plan.pivots } else { Pointer::NULL };
        Self { left, right, signs, conjugate: (kind == Kind::Symmetric).into(), grain: grain(kind) as i32 }
    }
}

/// The size of the diagonal blocks of the stored inverses. With pivoting these are only block triangular, in whole
/// tiles.
fn grain(kind: Kind) -> usize {
    if kind == Kind::Cholesky { 1 } else { TILE }
}

/// The permutation and scaling between the caller's rows and the vectors'. Mirrors `Mapping` in
/// `kernels/solve/mapping.cuh`.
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
            scale: tables.scale_pointers()[axis],
            conjugate: orientation.conjugate.into(),
            size: tables.vectors.unknowns as Index,
        })
    }

    /// The mapping of `size` rows to the first of these positions, with no scaling.
    pub fn unscaled(positions: &DeviceBuffer<Index>, size: usize) -> Self {
        Self { position: positions.pointer(), scale: Pointer::NULL, conjugate: 0, size: size as Index }
    }

    /// The same, with these scales unless they are null.
    pub fn scaled(self, scale: Pointer<f64>) -> Self {
        Self { scale, ..self }
    }

    pub fn conjugated(self, conjugate: bool) -> Self {
        Self { conjugate: conjugate.into(), ..self }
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
    /// The levels of a single sweep, if it does not go through all.
    pub levels: Option<&'a Range<usize>>,
}

/// Which of the two triangular solves to make. Fronts in tiers always make both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sweeps {
    Both,
    Forward,
    Backward,
}

impl Sweeps {
    /// Whether each sweep goes forward.
    pub fn directions(self) -> &'static [bool] {
        match self {
            Self::Both => &[true, false],
            Self::Forward => &[true],
            Self::Backward => &[false],
        }
    }
}

/// One of the two triangular solves, through some consecutive levels.
#[derive(Clone)]
pub struct Sweep {
    pub levels: Range<usize>,
    pub forward: bool,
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

/// A request for one of the two triangular solves, for `count` columns. It overwrites their measures.
pub struct HalfSolve<T> {
    pub sweeps: Sweeps,
    pub adjoint: bool,
    pub from: Load<T>,
    pub to: (MappingArgument, ColumnsArgument<T>),
    pub count: usize,
    pub measures: Pointer<u32>,
}

/// What goes into the vectors.
pub enum Load<T> {
    Columns(MappingArgument, ColumnsArgument<T>),
    /// It fills y.
    Noise(Noise),
}

enum Steps {
    Narrow(Narrow),
    Wide(Wide),
}

kernels! { struct Kernels { load_columns, load_noise, store_columns, subtract_couplings } }

/// Triangular solves for right-hand sides in groups of one width.
///
/// Fields drop in the order written, so the graphs go before the kernels and memory that they refer to.
pub struct TriangularSolve<T> {
    /// For each number of groups, the graphs for A and for Aᴴ: of a solve, of one with the `idle` flag, of the forward half
    /// and of the backward half. Each is recorded on first use.
    graphs: Vec<[[Option<Graph>; 2]; 4]>,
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
        let (gpu, len) = (tables.gpu(), tables.vectors.rows(width) * width * groups);
        let unused_from = plan.layout.panels_end().next_multiple_of(32);
        let fits = !tables.is_frozen && unused_from + len <= plan.layout.arena;
        let memory = if fits { None } else { Some(DeviceBuffer::new(gpu, len)?) };
        let rows = memory.as_ref().map_or(tables.argument().arena.at(unused_from), DeviceBuffer::pointer);
        Self::on_rows(plan, tables, tuning, [width, groups], rows).map(|solve| Self { memory, ..solve })
    }

    /// As [`Self::new`], with vectors at this address, which must have room for them.
    pub fn on_rows(
        plan: &Plan,
        tables: &Tables<T>,
        tuning: &Tuning,
        [width, groups]: [usize; 2],
        rows: Pointer<T>,
    ) -> Result<Self> {
        let (gpu, program) = (tables.gpu(), tables.gpu().program(&solve_program(T::PRECISION, width))?);
        Ok(Self {
            graphs: (0..groups).map(|_| Default::default()).collect(),
            steps: match width {
                1 => Steps::Narrow(Narrow::new(&program, plan, SolveSchedule::new(plan, tuning, groups), gpu, tuning)?),
                _ => Steps::Wide(Wide::new(&program, plan, gpu, tuning)?),
            },
            kernels: Kernels::load(&program)?,
            width,
            rows,
            memory: None,
        })
    }

    /// The most columns that one run takes.
    pub fn capacity(&self) -> usize {
        self.graphs.len() * self.width
    }

    /// The vectors of a wide solve, which are idle between solves and have at least two rows for each unknown. A narrow
    /// solve gives null.
    pub fn scratch(&self) -> Pointer<T> {
        if self.width == 1 { Pointer::NULL } else { self.rows }
    }

    /// The vectors, as they hold this many groups.
    pub fn vectors(&self, tables: &Tables<T>, groups: usize, idle: Pointer<Index>) -> VectorsArgument {
        // Single columns follow each other. The groups of a wide solve lie side by side in each row.
        let [stride, pitch] =
            if self.width == 1 { [tables.vectors.rows(1), 1] } else { [1, groups] }.map(|step| step as Index);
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
        let couplings = tables.tiers.as_ref().map(|tiers| tiers.argument(tables, adjoint, self.width));
        let subtract_couplings = &self.kernels.subtract_couplings;
        let tour = couplings.as_ref().map(|couplings| Tour { visits, subtract_couplings, couplings });
        let arguments =
            Arguments { plan, sides, vectors, element_bytes: size_of::<T>(), groups, tour, sweeps, levels: None };
        self.record_with(arguments)
    }

    /// Records one sweep through some levels of a part's plan, whose panels start at this offset in the arena.
    pub fn record_piece(
        &self,
        tables: &Tables<T>,
        groups: usize,
        (adjoint, sweeps): (bool, Sweeps),
        (levels, offset): (&Range<usize>, usize),
    ) -> Result<Graph> {
        let (plan, whole, vectors) =
            (&tables.argument(), SidesArgument::new(tables, adjoint), &self.vectors(tables, groups, Pointer::NULL));
        let sides = &SidesArgument { left: whole.left.at(offset), right: whole.right.at(offset), ..whole };
        self.record_with(Arguments {
            plan,
            sides,
            vectors,
            element_bytes: size_of::<T>(),
            groups,
            tour: None,
            sweeps,
            levels: Some(levels),
        })
    }

    fn record_with(&self, arguments: Arguments<'_>) -> Result<Graph> {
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
        let b_at = tables.vectors.b_at(self.width).unwrap_or(0) * vectors.pitch as usize * self.width;
        let loaded = &VectorsArgument { rows: self.rows.at(b_at).cast(), ..*vectors };
        let (graph, Kernels { load_columns, store_columns, .. }) =
            self.recorded(tables, vectors, groups, (orientation.exchange, Sweeps::Both))?;
        let (grid, count) = (Grid { groups, ..striding(gpu, size) }, count as Index);
        let [inward, outward] = MappingArgument::pair(tables, orientation);
        // SAFETY: the caller keeps the columns and measures valid, these are the kernels' parameters, and the graph
        // uses only `tables` and `self`, whose vectors hold this many groups.
        unsafe {
            load_columns.launch(&gpu.stream, grid, &[loaded, &inward, &b, &count, &measures])?;
            graph.launch()?;
            store_columns.launch(&gpu.stream, grid, &[vectors, &outward, &x, &count, &i32::from(add), &measures])
        }
    }

    /// Queues one half of a solve. The tables must have no tiers.
    ///
    /// # Safety
    /// The columns and the mappings must be valid until the stream has run this, and `measures` must cover whole groups.
    pub unsafe fn run_half(&mut self, tables: &Tables<T>, request: HalfSolve<T>) -> Result<()> {
        let HalfSolve { sweeps, adjoint, from, to: (outward, x), count, measures } = request;
        let (gpu, size, width, groups) = (tables.gpu(), tables.vectors.size, self.width, count.div_ceil(self.width));
        let (vectors, count) = (&self.vectors(tables, groups, Pointer::NULL), count as Index);
        let (graph, kernels) = self.recorded(tables, vectors, groups, (adjoint, sweeps))?;
        let (stream, grid) = (&gpu.stream, |items| Grid { groups, ..striding(gpu, items) });
        // SAFETY: as in `run`.
        unsafe {
            match &from {
                Load::Columns(inward, b) => {
                    kernels.load_columns.launch(stream, grid(size), &[vectors, inward, b, &count, &measures])
                }
                Load::Noise(noise) => kernels.load_noise.launch(stream, grid(size * width), &[vectors, noise]),
            }?;
            graph.launch()?;
            kernels.store_columns.launch(stream, grid(size), &[vectors, &outward, &x, &count, &0_i32, &measures])
        }
    }

    /// The graph for these vectors, which is recorded unless that is done, and the kernels that go around it.
    fn recorded(
        &mut self,
        tables: &Tables<T>,
        vectors: &VectorsArgument,
        groups: usize,
        (adjoint, sweeps): (bool, Sweeps),
    ) -> Result<(&Graph, &Kernels)> {
        let variant = match sweeps {
            Sweeps::Both => usize::from(vectors.idle != Pointer::NULL),
            Sweeps::Forward => 2,
            Sweeps::Backward => 3,
        };
        let kept = self.graphs[groups - 1][variant][usize::from(adjoint)].take();
        let graph = kept.map(Ok).unwrap_or_else(|| {
            let visits: Vec<_> = tables.tiers.iter().flat_map(|tiers| tiers.on_host().visits(adjoint)).collect();
            self.record(tables, vectors, groups, (adjoint, sweeps), &visits)
        })?;
        Ok((self.graphs[groups - 1][variant][usize::from(adjoint)].insert(graph), &self.kernels))
    }

    pub fn bytes(&self) -> u64 {
        let steps = match &self.steps {
            Steps::Narrow(steps) => steps.bytes(),
            Steps::Wide(steps) => steps.bytes(),
        };
        steps + bytes_of(&self.memory)
    }
}
