//! Both triangular solves recorded as graphs, for right-hand sides in groups of one width.

use super::Tuning;
use super::programs::solve_program;
use super::residual::ColumnsArgument;
use super::solve_schedule::{Product, SolveSchedule, Step};
use super::tables::{Tables, Tile};
use crate::Result;
use crate::cpu::{Kind, Orientation};
use crate::device::{DeviceBuffer, Graph, Grid, Kernel, Pointer, Stream};
use crate::matrix::{Element, Index};
use crate::symbolic::{Plan, TILE};

/// Mirrors `Vectors` in `kernels/vectors.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
struct VectorsArgument<T> {
    rows: Pointer<T>,
    size: Index,
    stride: Index,
    idle: Pointer<Index>,
}

/// Mirrors `Sides` in `kernels/vectors.cuh`.
#[repr(C)]
struct SidesArgument<T> {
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
fn grain(kind: Kind) -> usize {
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

/// Fields drop in the order written: the graphs go before what they refer to.
pub struct Sweep<T> {
    /// For each number of groups, one with A's factors and one with Aᴴ's, and those again with a flag to idle on.
    /// Each is recorded on first use.
    graphs: Vec<[Option<Graph>; 4]>,
    launcher: Launcher<T>,
    stages: Vec<Vec<Vec<Step>>>,
    /// The vectors, unless they fit where the contribution blocks were.
    memory: Option<DeviceBuffer<T>>,
}

impl<T: Element> Sweep<T> {
    /// Solves with the factors in `tables`, which must outlive the result, for up to `groups` groups.
    pub fn new(plan: &Plan, tables: &Tables<T>, tuning: &Tuning, width: usize, groups: usize) -> Result<Self> {
        let (gpu, layout) = (tables.gpu(), tables.vectors);
        let len = layout.rows() * width * groups;
        let idle_from = plan.panels_end().next_multiple_of(32);
        let memory = if idle_from + len <= plan.arena { None } else { Some(DeviceBuffer::new(gpu, len)?) };
        let rows = memory.as_ref().map_or(tables.argument().arena.at(idle_from), DeviceBuffer::pointer);

        let SolveSchedule { stages, tiles, products, .. } =
            SolveSchedule::new(plan, layout, tuning, width, grain(tables.kind));
        let program = gpu.program(&solve_program(T::PRECISION, width))?;
        let launcher = Launcher {
            width,
            vectors: VectorsArgument {
                rows,
                size: layout.size as Index,
                stride: layout.rows() as Index,
                idle: Pointer::NULL,
            },
            tiles: DeviceBuffer::from_slice(gpu, &tiles)?,
            products: DeviceBuffer::from_slice(gpu, &products)?,
            small: [program.kernel(c"backward_small")?, program.kernel(c"forward_small")?],
            gather: [program.kernel(c"backward_gather")?, program.kernel(c"forward_gather")?],
            multiply: program.kernel(c"multiply")?,
            multiply_adjoint: program.kernel(c"multiply_adjoint")?,
            load: program.kernel(c"load_columns")?,
            store: program.kernel(c"store_columns")?,
            measure: program.kernel(c"measure_residual")?,
        };
        Ok(Self { graphs: (0..groups).map(|_| Default::default()).collect(), launcher, stages, memory })
    }

    /// The most columns that one run takes.
    pub fn capacity(&self) -> usize {
        self.graphs.len() * self.launcher.width
    }

    /// The kernel that checks an answer, and the number of groups that `count` columns make.
    pub fn measure(&self, count: usize) -> (&Kernel, usize) {
        (&self.launcher.measure, count.div_ceil(self.launcher.width))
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
        self.launcher.vectors.idle = idle;
        let (gpu, launcher) = (tables.gpu(), &self.launcher);
        let groups = count.div_ceil(launcher.width);
        let graph = match &mut self.graphs[groups - 1]
            [usize::from(orientation.exchange) + 2 * usize::from(idle != Pointer::NULL)]
        {
            Some(graph) => graph,
            empty => empty.insert(Graph::record(gpu, &self.stages, |step, _, stream| {
                // SAFETY: the steps are those of this sweep, and its vectors hold this many groups.
                unsafe { launcher.launch(stream, step, tables, orientation.exchange, groups) }
            })?),
        };
        let blocks = tables.vectors.size.div_ceil(256).min(8 * gpu.info.multiprocessors as usize);
        let grid = Grid { groups, ..Grid::new(blocks, 256) };
        let (vectors, count) = (&launcher.vectors, count as Index);
        let [inward, outward] = MappingArgument::pair(tables, orientation);
        // SAFETY: the caller's promise; these are the kernels' parameters; the graph uses only `tables` and `self`.
        unsafe {
            launcher.load.launch(&gpu.stream, grid, &[vectors, &inward, &b, &count, &measures])?;
            graph.launch()?;
            launcher.store.launch(&gpu.stream, grid, &[vectors, &outward, &x, &count, &i32::from(add), &measures])
        }
    }

    pub fn bytes(&self) -> u64 {
        self.launcher.tiles.bytes()
            + self.launcher.products.bytes()
            + self.memory.as_ref().map_or(0, DeviceBuffer::bytes)
    }
}

/// The kernels of one width and their arguments. Pairs of kernels are [backward, forward].
struct Launcher<T> {
    width: usize,
    vectors: VectorsArgument<T>,
    tiles: DeviceBuffer<Tile>,
    products: DeviceBuffer<Product>,
    small: [Kernel; 2],
    gather: [Kernel; 2],
    multiply: Kernel,
    multiply_adjoint: Kernel,
    load: Kernel,
    store: Kernel,
    measure: Kernel,
}

impl<T: Element> Launcher<T> {
    /// # Safety
    /// The step must come from the schedule whose tiles and products these are.
    unsafe fn launch(
        &self,
        stream: &Stream,
        step: &Step,
        tables: &Tables<T>,
        exchange: bool,
        groups: usize,
    ) -> Result<()> {
        let (plan, sides, vectors) = (&tables.argument(), &SidesArgument::new(tables, exchange), &self.vectors);
        let row_bytes = self.width * size_of::<T>();
        let grid = |blocks, threads, shared_rows: usize| Grid {
            blocks,
            groups,
            threads,
            shared_bytes: shared_rows * row_bytes,
        };
        // SAFETY: the caller's promise, and these are the kernels' parameters.
        unsafe {
            match step {
                Step::Small { forward, tiles, threads, shared_rows } => self.small[usize::from(*forward)].launch(
                    stream,
                    grid(tiles.len(), *threads, *shared_rows),
                    &[plan, sides, vectors, &self.tiles.pointer().at(tiles.start)],
                ),
                Step::Gather { forward, tiles } => self.gather[usize::from(*forward)].launch(
                    stream,
                    grid(tiles.len(), 256, 0),
                    &[plan, vectors, &self.tiles.pointer().at(tiles.start)],
                ),
                Step::Multiply { products, threads } => self.multiply.launch(
                    stream,
                    grid(products.len(), *threads, *threads),
                    &[sides, vectors, &self.products.pointer().at(products.start)],
                ),
                Step::MultiplyAdjoint { products, lanes } => self.multiply_adjoint.launch(
                    stream,
                    grid(products.len(), 256, 0),
                    &[sides, vectors, &self.products.pointer().at(products.start), &(*lanes as i32)],
                ),
            }
        }
    }
}
