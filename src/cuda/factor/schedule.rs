//! The launches of a factorization.
//!
//! In each level the small fronts are sorted into classes by size, with one launch for each class. The large fronts are
//! divided among a few chains, which run in parallel. A chain is a sequence of launches that takes all its fronts
//! through the same steps together, one column of tiles at a time.

use std::{cmp::Reverse, ffi::CStr, ops::Range};

use crate::cuda::Tuning;
use crate::cuda::tables::{Tile, append};
use crate::device::Blas;
use crate::numeric::{Element, Kind};
use crate::order::{ITEMS_PER_TASK, copies, for_each_in_parallel, map_in_parallel, split};
use crate::symbolic::division::Part;
use crate::symbolic::{PlacedFront, Plan, TILE};

/// For each class of small fronts: its largest front, the threads in its blocks, and its kernel. Where two classes have
/// the same size, the first has the higher throughput and the second the lower latency.
pub const SMALL_CLASSES: [(usize, usize, &CStr); 7] = [
    (16, 64, c"factor_small_16"),
    (32, 64, c"factor_small_32"),
    (32, 256, c"factor_few_32"),
    (48, 64, c"factor_small_48"),
    (48, 256, c"factor_few_48"),
    (64, 256, c"factor_small_64"),
    (96, 256, c"factor_small_96"),
];

/// The most shared memory for a small front's panel, leaving room for static arrays within 48 KiB.
const SMALL_PANEL_BYTES: usize = 40 << 10;

/// From this many entries of the factor, the levels are scheduled on all threads. An estimate.
const PARALLEL_FROM: u64 = 1 << 20;

/// The kernel of a launch, in which each block takes one [`Tile`]. For small fronts, `class` indexes [`SMALL_CLASSES`],
/// and `panel` is the number of elements of shared memory.
#[derive(Debug, Clone, Copy)]
pub enum Task {
    Small { class: usize, panel: usize },
    AssemblePanels,
    AssembleBlocks,
    AddEntries,
    FactorDiagonal,
    DivideTiles,
    UpdatePanels { from: usize, to: usize },
    UpdateBlocks,
}

/// C −= A A₁ᴴ by cuBLAS, on and below the diagonal of C, where A₁ is the first `cols` rows of A.
/// C and A are offsets in the arena with their strides.
#[derive(Debug, Clone, Copy)]
pub struct Update {
    pub c: (usize, usize),
    pub a: (usize, usize),
    pub rows: usize,
    pub cols: usize,
    pub rank: usize,
}

/// A launch of one of our kernels on a range of the schedule's tiles, or an update by cuBLAS.
#[derive(Debug, Clone)]
pub enum Step {
    Kernel(Task, Range<usize>),
    Library(Update),
}

/// Stages of parallel branches, as [`Graph::record`](crate::device::Graph::record) takes them. Chains come first in a
/// stage, so that a chain's number is its branch's.
#[derive(Default)]
pub struct FactorSchedule {
    pub stages: Vec<Vec<Vec<Step>>>,
    pub tiles: Vec<Tile>,
    /// Whether our kernels make updates that cuBLAS would make, if it could be used.
    pub without_cublas: bool,
}

impl FactorSchedule {
    /// The schedule that `make` gives or, if that calls cuBLAS and cuBLAS cannot be used, one of our kernels alone.
    pub fn for_this_machine<T: Element>(tuning: &Tuning, make: impl Fn(&Tuning) -> Self) -> Self {
        let usual = make(tuning);
        if usual.library_branches() == 0 || Blas::serves(T::PRECISION) {
            return usual;
        }
        Self { without_cublas: true, ..make(&tuning.without_library()) }
    }

    pub fn new(plan: &Plan, kind: Kind, tuning: &Tuning, element_bytes: usize) -> Self {
        Self::of_levels(plan, kind, tuning, element_bytes, &[])
    }

    /// The schedule of a part's plan, with a stage for each level.
    pub fn of_part(part: &Part, kind: Kind, tuning: &Tuning, element_bytes: usize) -> Self {
        let columns: Vec<_> =
            part.pieces.iter().filter(|piece| piece.is_column).map(|piece| piece.levels.start).collect();
        Self::of_levels(&part.plan, kind, tuning, element_bytes, &columns)
    }

    /// `columns` lists the levels that are one block column each, in ascending order.
    fn of_levels(plan: &Plan, kind: Kind, tuning: &Tuning, element_bytes: usize, columns: &[usize]) -> Self {
        // cuBLAS has no product with signs, nor one that keeps to a triangle for two different operands.
        let library_rank = if kind == Kind::Cholesky { tuning.library_rank } else { usize::MAX };
        // Only the kernel for diagonal tiles delays pivots.
        let small_front = if plan.slack.is_some() { 0 } else { tuning.small_front };
        let tuning = &Tuning { library_rank, small_front, ..*tuning };
        let shared = |front: PlacedFront<'_>| panel_len(front) * kind.sides();
        let stage = |fronts: Range<usize>| {
            let mut tiles = Vec::new();
            let (mut classes, mut large) = (vec![Vec::new(); SMALL_CLASSES.len()], Vec::new());
            let few = fronts.len() <= tuning.few_fronts;
            for (index, front) in fronts.clone().zip(plan.placed(fronts)).filter(|(_, front)| !plan.is_border(front)) {
                let fits = front.size() <= tuning.small_front
                    && shared(front) * element_bytes <= SMALL_PANEL_BYTES
                    && (kind == Kind::Cholesky || front.pivots as usize <= TILE);
                match SMALL_CLASSES.iter().position(|&(most, ..)| fits && front.size() <= most) {
                    Some(class @ (1 | 3)) if few => classes[class + 1].push((index, front)),
                    Some(class) => classes[class].push((index, front)),
                    None => large.push((index, front)),
                }
            }
            let mut branches = Vec::new();
            for fronts in divide_among_chains(large, tuning) {
                branches.push(Chain { fronts, tuning, tiles: &mut tiles, steps: Vec::new() }.schedule());
            }
            for (class, fronts) in classes.iter().enumerate().rev() {
                let Some(panel) = fronts.iter().map(|&(_, front)| shared(front)).max() else { continue };
                let range = append(&mut tiles, fronts.iter().map(|&(index, _)| Tile::new(index, 0, 0)));
                branches.push(vec![Step::Kernel(Task::Small { class, panel }, range)]);
            }
            (branches, tiles)
        };
        let least = if plan.factor_entries < PARALLEL_FROM { usize::MAX } else { 1 };
        // A block column runs beside other pieces, which may be using cuBLAS's workspaces.
        let column = |index: usize| {
            let (mut tiles, fronts) = (Vec::new(), vec![(index, plan.front(index))]);
            let mut chain = Chain { fronts, tuning: &tuning.without_library(), tiles: &mut tiles, steps: Vec::new() };
            chain.factor_panels();
            (vec![chain.steps], tiles)
        };
        Self::join(map_in_parallel(plan.levels.len(), least, |level| match columns.binary_search(&level) {
            Ok(_) => column(plan.levels[level].fronts.start),
            Err(_) => stage(plan.levels[level].fronts.clone()),
        }))
    }

    /// Puts the tiles of all stages into one list. Each stage's ranges counted from its own first tile.
    fn join(stages: Vec<(Vec<Vec<Step>>, Vec<Tile>)>) -> Self {
        let (mut stages, lists): (Vec<_>, Vec<_>) = stages.into_iter().unzip();
        let mut first = 0;
        for (stage, own) in stages.iter_mut().zip(&lists) {
            for step in stage.iter_mut().flatten() {
                if let Step::Kernel(_, range) = step {
                    *range = first + range.start..first + range.end;
                }
            }
            first += own.len();
        }
        let mut tiles = copies(Tile::new(0, 0, 0), first);
        let mut places = split(&mut tiles, lists.iter().map(Vec::len));
        let least = 1 + 32 * ITEMS_PER_TASK * lists.len() / first.max(1);
        for_each_in_parallel(&mut places, least, |stage, place| place.copy_from_slice(&lists[stage]));
        Self { stages, tiles, without_cublas: false }
    }

    /// The number of branches that call cuBLAS, each of which needs a workspace.
    pub fn library_branches(&self) -> usize {
        let calls = |steps: &Vec<Step>| steps.iter().any(|step| matches!(step, Step::Library(_)));
        self.stages.iter().filter_map(|stage| stage.iter().rposition(calls)).max().map_or(0, |last| last + 1)
    }
}

fn panel_len(front: PlacedFront<'_>) -> usize {
    front.size() * front.pivots as usize
}

/// Divides large fronts among chains of about equal work, the heaviest first. A single chain batches best, but cuBLAS
/// takes one front at a time, and with several chains the small launches of one overlap with the large ones of another.
fn divide_among_chains<'a>(
    mut fronts: Vec<(usize, PlacedFront<'a>)>,
    tuning: &Tuning,
) -> Vec<Vec<(usize, PlacedFront<'a>)>> {
    let work = |front: PlacedFront<'_>| panel_len(front).saturating_mul(front.size()) / 2;
    fronts.sort_by_key(|&(_, front)| Reverse(work(front)));
    let heavy = fronts.iter().take_while(|&&(_, front)| work(front) >= tuning.chain_work).count();
    let mut chains = vec![(0_usize, Vec::new()); heavy.clamp(1, tuning.chains).min(fronts.len())];
    for (index, front) in fronts {
        if let Some((load, chain)) = chains.iter_mut().min_by_key(|(load, _)| *load) {
            *load = load.saturating_add(work(front));
            chain.push((index, front));
        }
    }
    chains.into_iter().map(|(_, chain)| chain).collect()
}

struct Chain<'a> {
    fronts: Vec<(usize, PlacedFront<'a>)>,
    tuning: &'a Tuning,
    tiles: &'a mut Vec<Tile>,
    steps: Vec<Step>,
}

impl Chain<'_> {
    fn schedule(mut self) -> Vec<Step> {
        let all = self.fronts.clone();
        self.launch(Task::AssemblePanels, |front| lower_tiles(0..pivot_tiles(front), row_tiles(front)));
        self.factor_panels();
        self.fronts = all;
        self.update_blocks();
        self.steps
    }

    /// Adds the matrix's entries to the panels, and factorizes them. It leaves the chain without fronts.
    fn factor_panels(&mut self) {
        self.launch(Task::AddEntries, |front| {
            (0..(front.pivots as usize).div_ceil(TILE / 4)).map(|quarter| (quarter % 4, quarter / 4))
        });
        for col in 0.. {
            self.fronts.retain(|&(_, front)| pivot_tiles(front) > col);
            if self.fronts.is_empty() {
                break;
            }
            if col > 0 {
                self.update_panels(col);
            }
            self.factor_column(col);
        }
    }

    /// Finishes one column of tiles, from the top of its inverted diagonal block down.
    fn factor_column(&mut self, col: usize) {
        let first = col - col % self.tuning.inverse_tiles;
        self.launch(Task::FactorDiagonal, |_| [(col, col)]);
        self.launch(Task::DivideTiles, |front| {
            (first..col).chain(col + 1..row_tiles(front)).map(move |row| (row, col))
        });
    }

    /// With `done` columns of tiles finished, the last 2ᵏ of them update the next 2ᵏ, for the largest 2ᵏ that divides
    /// `done`. That is recursive halving, unrolled: most of the work is in updates of high rank.
    fn update_panels(&mut self, done: usize) {
        let (span, tuning) = (1 << done.trailing_zeros(), self.tuning);
        let (from, to) = ((done - span) * TILE, done * TILE);
        let update = move |front: PlacedFront<'_>| {
            let stride = front.place.panel_stride as usize;
            let at = |col| (front.place.panel + to + col * stride, stride);
            let cols = (front.pivots as usize - to).min(span * TILE);
            Update { c: at(to), a: at(from), rows: front.size() - to, cols, rank: to - from }
        };
        self.launch(Task::UpdatePanels { from, to }, |front| {
            let cols = done..(done + span).min(pivot_tiles(front));
            let own = if update(front).suits_library(tuning) { 0..0 } else { cols.clone() };
            let inverse_rows = done - done % tuning.inverse_tiles..done;
            let inverse = cols.flat_map(move |col| inverse_rows.clone().map(move |row| (row, col)));
            lower_tiles(own, row_tiles(front)).chain(inverse)
        });
        let updates = self.fronts.iter().map(|&(_, front)| update(front));
        self.steps.extend(updates.filter(|update| update.suits_library(tuning)).map(Step::Library));
    }

    fn update_blocks(&mut self) {
        let tuning = self.tuning;
        let by_library = |front: PlacedFront<'_>| {
            let (rows, rank) = (front.updates as usize, front.pivots as usize);
            Update { c: (0, 0), a: (0, 0), rows, cols: rows, rank }.suits_library(tuning)
        };
        let tiles_if = |chosen: bool, front: PlacedFront<'_>| {
            let side = if chosen { (front.updates as usize).div_ceil(TILE) } else { 0 };
            lower_tiles(0..side, side)
        };
        self.launch(Task::AssembleBlocks, |front| tiles_if(by_library(front), front));
        for (_, front) in self.fronts.iter().filter(|&&(_, front)| by_library(front)) {
            self.steps.extend(front.strips().map(|strip| {
                let top = front.pivots as usize + strip.columns.start;
                Step::Library(Update {
                    c: (front.place.block + strip.offset, strip.stride),
                    a: (front.place.panel + top, front.place.panel_stride as usize),
                    rows: front.size() - top,
                    cols: strip.columns.len(),
                    rank: front.pivots as usize,
                })
            }));
        }
        self.launch(Task::UpdateBlocks, |front| tiles_if(!by_library(front), front));
    }

    /// Adds one launch over the (row, column) tiles that `tiles_of` gives for each front, if there are any.
    fn launch<I: IntoIterator<Item = (usize, usize)>>(&mut self, task: Task, tiles_of: impl Fn(PlacedFront<'_>) -> I) {
        let of_front = |&(index, front)| tiles_of(front).into_iter().map(move |(row, col)| Tile::new(index, row, col));
        let range = append(self.tiles, self.fronts.iter().flat_map(of_front));
        if !range.is_empty() {
            self.steps.push(Step::Kernel(task, range));
        }
    }
}

impl Update {
    fn suits_library(&self, tuning: &Tuning) -> bool {
        let work = ((self.rows - self.cols / 2) * self.cols).saturating_mul(self.rank);
        work > 0 && work >= tuning.library_work && self.rank >= tuning.library_rank
    }
}

fn pivot_tiles(front: PlacedFront<'_>) -> usize {
    (front.pivots as usize).div_ceil(TILE)
}

fn row_tiles(front: PlacedFront<'_>) -> usize {
    front.size().div_ceil(TILE)
}

/// The tiles of `cols` on and below the diagonal. They go in bands of columns, row by row, so that the blocks which run
/// at one time share their operands in the L2 cache. The width of a band is an estimate.
fn lower_tiles(cols: Range<usize>, rows: usize) -> impl Iterator<Item = (usize, usize)> {
    const BAND: usize = 16;
    let end = cols.end;
    cols.step_by(BAND).flat_map(move |left| {
        (left..rows).flat_map(move |row| (left..end.min(left + BAND).min(row + 1)).map(move |col| (row, col)))
    })
}
