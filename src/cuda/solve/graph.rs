//! Both triangular solves recorded as graphs, for right-hand sides in groups of one width.

use super::narrow::Narrow;
use super::wide::Wide;
use crate::Result;
use crate::cuda::Tuning;
use crate::cuda::check::residual::ColumnsArgument;
use crate::cuda::programs::solve_program;
use crate::cuda::tables::{PlanArgument, Tables};
use crate::device::{DeviceBuffer, Graph, Grid, Kernel, Pointer};
use crate::matrix::Index;
use crate::numeric::{Element, Kind, Orientation};
use crate::symbolic::{Plan, TILE};

/// Mirrors `Vectors` in `kernels/vectors.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VectorsArgument<T> {
    rows: Pointer<T>,
    size: Index,
    stride: Index,
    idle: Pointer<Index>,
    pitch: Index,
    unused: Index,
}

/// Mirrors `Sides` in `kernels/vectors.cuh`.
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

/// Pivoting makes the diagonal one of whole tiles.
pub fn grain(kind: Kind) -> usize {
    if kind == Kind::Cholesky { 1 } else { TILE }
}

/// Mirrors `Mapping` in `kernels/residual.cuh`.
#[repr(C)]
pub struct MappingArgument {
    position: Pointer<Index>,
    pub scale: Pointer<f64>,
    conjugate: i32,
    unused: i32,
}

impl MappingArgument {
    /// For b and for x.
    pub fn pair<T: Element>(tables: &Tables<T>, orientation: Orientation) -> [Self; 2] {
        [orientation.exchange, !orientation.exchange].map(usize::from).map(|axis| Self {
            position: tables.positions[axis].pointer(),
            scale: tables.scaled.as_ref().map_or(Pointer::NULL, |scaled| scaled.scales[axis].pointer()),
            conjugate: orientation.conjugate.into(),
            unused: 0,
        })
    }
}

/// The first arguments of the solves' kernels.
pub struct Arguments<T> {
    pub plan: PlanArgument<T>,
    pub sides: SidesArgument<T>,
    pub vectors: VectorsArgument<T>,
    pub groups: usize,
}

enum Steps {
    Narrow(Narrow),
    Wide(Wide),
}

/// Fields drop in the order written: the graphs go before what they refer to.
pub struct Sweep<T> {
    /// For each number of groups, one with A's factors and one with Aᴴ's, and those again with a flag to idle on.
    /// Each is recorded on first use.
    graphs: Vec<[Option<Graph>; 4]>,
    steps: Steps,
    load: Kernel,
    store: Kernel,
    measure: Kernel,
    width: usize,
    rows: Pointer<T>,
    /// The vectors, unless they fit where the contribution blocks were.
    memory: Option<DeviceBuffer<T>>,
}

impl<T: Element> Sweep<T> {
    /// Solves with the factors in `tables`, which must outlive the result, for up to `groups` groups.
    pub fn new(plan: &Plan, tables: &Tables<T>, tuning: &Tuning, width: usize, groups: usize) -> Result<Self> {
        let (gpu, len) = (tables.gpu(), tables.vectors.rows() * width * groups);
        let idle_from = plan.layout.panels_end().next_multiple_of(32);
        let memory = if idle_from + len <= plan.layout.arena { None } else { Some(DeviceBuffer::new(gpu, len)?) };
        let program = gpu.program(&solve_program(T::PRECISION, width))?;
        Ok(Self {
            graphs: (0..groups).map(|_| Default::default()).collect(),
            steps: match width {
                1 => Steps::Narrow(Narrow::new(&program, plan, tables, tuning)?),
                _ => Steps::Wide(Wide::new(&program, plan, gpu, tuning)?),
            },
            load: program.kernel(c"load_columns")?,
            store: program.kernel(c"store_columns")?,
            measure: program.kernel(c"measure_residual")?,
            width,
            rows: memory.as_ref().map_or(tables.argument().arena.at(idle_from), DeviceBuffer::pointer),
            memory,
        })
    }

    /// The most columns that one run takes.
    pub fn capacity(&self) -> usize {
        self.graphs.len() * self.width
    }

    /// The kernel that checks an answer, and the number of groups that `count` columns make.
    pub fn measure(&self, count: usize) -> (&Kernel, usize) {
        (&self.measure, count.div_ceil(self.width))
    }

    /// Queues x = A \ b, or x += A \ b, for `count` columns. It clears their measures and sets ‖x‖. It does
    /// nothing if `idle` is set by then.
    ///
    /// # Safety
    /// The columns must be valid until the stream has run this, and `measures` must cover whole groups. `idle`
    /// must be null, or the same valid flag in every call.
    pub unsafe fn run_unless(
        &mut self,
        tables: &Tables<T>,
        [b, x]: [ColumnsArgument<T>; 2],
        count: usize,
        orientation: Orientation,
        add: bool,
        [measures, idle]: [Pointer<u32>; 2],
    ) -> Result<()> {
        let (gpu, size, groups) = (tables.gpu(), tables.vectors.size, count.div_ceil(self.width));
        // Single columns follow each other. The groups of a wide solve lie side by side in each row.
        let [stride, pitch] =
            if self.width == 1 { [tables.vectors.rows(), 1] } else { [1, groups] }.map(|step| step as Index);
        let vectors = VectorsArgument { rows: self.rows, size: size as Index, stride, idle, pitch, unused: 0 };
        let variant = usize::from(orientation.exchange) + 2 * usize::from(idle != Pointer::NULL);
        let graph = match &mut self.graphs[groups - 1][variant] {
            Some(graph) => graph,
            empty => {
                let sides = SidesArgument::new(tables, orientation.exchange);
                let arguments = Arguments { plan: tables.argument(), sides, vectors, groups };
                empty.insert(match &self.steps {
                    Steps::Narrow(steps) => steps.record(&arguments),
                    Steps::Wide(steps) => steps.record(&arguments),
                }?)
            }
        };
        let blocks = size.div_ceil(256).min(8 * gpu.info.multiprocessors as usize);
        let (grid, count) = (Grid { groups, ..Grid::new(blocks, 256) }, count as Index);
        let [inward, outward] = MappingArgument::pair(tables, orientation);
        // SAFETY: the caller's promise; these are the kernels' parameters; the graph uses only `tables` and `self`, whose
        // vectors hold this many groups.
        unsafe {
            self.load.launch(&gpu.stream, grid, &[&vectors, &inward, &b, &count, &measures])?;
            graph.launch()?;
            self.store.launch(&gpu.stream, grid, &[&vectors, &outward, &x, &count, &i32::from(add), &measures])
        }
    }

    pub fn bytes(&self) -> u64 {
        let steps = match &self.steps {
            Steps::Narrow(steps) => steps.bytes(),
            Steps::Wide(steps) => steps.bytes(),
        };
        steps + self.memory.as_ref().map_or(0, DeviceBuffer::bytes)
    }
}
