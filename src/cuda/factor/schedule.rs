//! The launches of a factorization.
//!
//! In each level the small fronts are sorted into classes by size, with one launch for each class. The large fronts have
//! one launch between them. Those whose contribution blocks cuBLAS updates are set apart in a few branches, each of which
//! is such a launch followed by the calls.

use std::{cmp::Reverse, ffi::CStr, ops::Range};

use super::tile_tasks::{Job, LargeFront, Rules, TileTask, list_tasks};
use crate::cuda::Tuning;
use crate::cuda::tables::{Tile, append};
use crate::device::Blas;
use crate::matrix::{Index, bytes};
use crate::numeric::{Element, Kind};
use crate::order::map_in_parallel;
use crate::symbolic::division::Part;
use crate::symbolic::{self, PlacedFront, Plan, TILE};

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

/// The most shared memory for a small front's panel, leaving room for static arrays within 64 KiB.
pub const SMALL_PANEL_BYTES: usize = 40 << 10;

/// From this many entries of the factor, the levels are scheduled on all threads. An estimate.
const PARALLEL_FROM: u64 = 1 << 20;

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

/// A launch for large fronts.
#[derive(Debug, Clone, Copy)]
pub struct Large {
    /// Where its tasks and its counters start in the schedule's.
    pub tasks: usize,
    pub counters: usize,
    /// The number of tasks. Each block takes the next ticket, so launches with the same counters continue one another.
    pub len: usize,
    /// Whether the panels already hold everything but the matrix's entries.
    pub is_assembled: bool,
}

#[derive(Debug, Clone)]
pub enum Step {
    /// A launch with a block for each of these small fronts. `class` indexes [`SMALL_CLASSES`], and `panel` is the number
    /// of elements of shared memory.
    Small {
        class: usize,
        panel: usize,
        fronts: Range<usize>,
    },
    Large(Large),
    Library(Update),
}

/// Stages of parallel branches, as [`Graph::record`](crate::device::Graph::record) takes them. The branches that call
/// cuBLAS come first in a stage, so that their numbers are those of their workspaces.
#[derive(Default)]
pub struct FactorSchedule {
    pub stages: Vec<Vec<Vec<Step>>>,
    pub small_fronts: Vec<Tile>,
    pub tasks: Vec<TileTask>,
    /// The number of counters of all launches for large fronts.
    pub counters: usize,
    /// As in the [`Tuning`].
    pub splits_products: bool,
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
        // Only the kernel for large fronts delays pivots.
        let small_front = if plan.slack.is_some() { 0 } else { tuning.small_front };
        let tuning = &Tuning { library_rank, small_front, ..*tuning };
        let rules = Rules { tuning, sides: kind.sides(), tests_pivots: plan.slack.is_some() };

        let least = if plan.factor_entries < PARALLEL_FROM { usize::MAX } else { 1 };
        let levels = map_in_parallel(plan.levels.len(), least, |level| {
            let (mut own, fronts) = (Self::default(), plan.levels[level].fronts.clone());
            let stage = if columns.binary_search(&level).is_ok() {
                let column = LargeFront { index: fronts.start, front: &plan.fronts[fronts.start], block_job: None };
                vec![vec![Step::Large(Large { is_assembled: true, ..own.large(&[column], rules) })]]
            } else {
                own.stage(plan, fronts, kind, rules, element_bytes)
            };
            (stage, own)
        });
        let empty = Self { splits_products: tuning.splits_products, ..Self::default() };
        levels.into_iter().fold(empty, |all, (stage, own)| all.followed_by(stage, own))
    }

    /// The branches for the fronts of a level.
    fn stage(
        &mut self,
        plan: &Plan,
        fronts: Range<usize>,
        kind: Kind,
        rules: Rules<'_>,
        element_bytes: usize,
    ) -> Vec<Vec<Step>> {
        let (tuning, few) = (rules.tuning, fronts.len() <= rules.tuning.few_fronts);
        let shared = |front: PlacedFront<'_>| front.size() * front.pivots as usize * kind.sides();
        let (mut classes, mut large, mut for_library) = (vec![Vec::new(); SMALL_CLASSES.len()], Vec::new(), Vec::new());
        for (index, front) in fronts.clone().zip(plan.placed(fronts)).filter(|(_, front)| !plan.is_border(front)) {
            let fits = front.size() <= tuning.small_front
                && shared(front) * element_bytes <= SMALL_PANEL_BYTES
                && (kind == Kind::Cholesky || front.pivots as usize <= TILE);
            let with_job = |job| LargeFront { index, front: front.front, block_job: Some(job) };
            match SMALL_CLASSES.iter().position(|&(most, ..)| fits && front.size() <= most) {
                Some(class @ (1 | 3)) if few => classes[class + 1].push((index, front)),
                Some(class) => classes[class].push((index, front)),
                None if suits_library(front, tuning) => for_library.push(with_job(Job::AssembleBlock)),
                None => large.push(with_job(Job::Block)),
            }
        }

        let mut branches = Vec::new();
        for fronts in divide_among_branches(for_library, tuning.library_branches) {
            let calls = fronts.iter().flat_map(|large| block_updates(plan.front(large.index))).map(Step::Library);
            branches.push([Step::Large(self.large(&fronts, rules))].into_iter().chain(calls).collect());
        }
        if !large.is_empty() {
            branches.push(vec![Step::Large(self.large(&large, rules))]);
        }
        for (class, fronts) in classes.iter().enumerate().rev() {
            let Some(panel) = fronts.iter().map(|&(_, front)| shared(front)).max() else { continue };
            let fronts = append(&mut self.small_fronts, fronts.iter().map(|&(index, _)| Tile::new(index, 0, 0)));
            branches.push(vec![Step::Small { class, panel, fronts }]);
        }
        branches
    }

    fn large(&mut self, fronts: &[LargeFront<'_>], rules: Rules<'_>) -> Large {
        let (tasks, counters) = (self.tasks.len(), self.counters);
        self.counters += list_tasks(fronts, rules, &mut self.tasks);
        Large { tasks, counters, len: self.tasks.len() - tasks, is_assembled: false }
    }

    /// Adds a stage whose steps refer to the lists of `own`.
    fn followed_by(mut self, mut stage: Vec<Vec<Step>>, own: Self) -> Self {
        let first = self.small_fronts.len();
        for step in stage.iter_mut().flatten() {
            match step {
                Step::Small { fronts, .. } => *fronts = first + fronts.start..first + fronts.end,
                Step::Large(large) => {
                    large.tasks += self.tasks.len();
                    large.counters += self.counters;
                }
                Step::Library(_) => {}
            }
        }
        self.stages.push(stage);
        self.small_fronts.extend(own.small_fronts);
        self.tasks.extend(own.tasks);
        self.counters += own.counters;
        self
    }

    /// The number of branches that call cuBLAS, each of which needs a workspace.
    pub fn library_branches(&self) -> usize {
        let calls = |steps: &Vec<Step>| steps.iter().any(|step| matches!(step, Step::Library(_)));
        self.stages.iter().filter_map(|stage| stage.iter().rposition(calls)).max().map_or(0, |last| last + 1)
    }

    /// The bytes of the lists and the counters on the device.
    pub fn bytes(&self) -> u64 {
        bytes::<Tile>(self.small_fronts.len()) + bytes::<TileTask>(self.tasks.len()) + bytes::<Index>(self.counters)
    }
}

impl Step {
    /// The same work in up to this many steps.
    pub fn cut(&self, pieces: usize) -> Vec<Self> {
        let &Self::Large(whole) = self else { return vec![self.clone()] };
        let pieces = pieces.min(whole.len).max(1);
        let end = |piece: usize| whole.len * piece / pieces;
        (0..pieces).map(|piece| Self::Large(Large { len: end(piece + 1) - end(piece), ..whole })).collect()
    }
}

/// The multiply-adds in the update of a front's contribution block.
fn block_work(front: &symbolic::Front) -> usize {
    ((front.updates as usize).pow(2) / 2).saturating_mul(front.pivots as usize)
}

fn suits_library(front: PlacedFront<'_>, tuning: &Tuning) -> bool {
    block_work(&front) >= tuning.library_work.max(1) && front.pivots as usize >= tuning.library_rank
}

/// The updates of a front's contribution block, one for each strip.
fn block_updates(front: PlacedFront<'_>) -> impl Iterator<Item = Update> {
    front.strips().map(move |strip| {
        let top = front.pivots as usize + strip.columns.start;
        Update {
            c: (front.place.block + strip.offset, strip.stride),
            a: (front.place.panel + top, front.place.panel_stride as usize),
            rows: front.size() - top,
            cols: strip.columns.len(),
            rank: front.pivots as usize,
        }
    })
}

/// Divides fronts among branches of about equal work, the heaviest first. cuBLAS takes one front at a time, and the other
/// branches fill the GPU while one of its launches ends.
fn divide_among_branches(mut fronts: Vec<LargeFront<'_>>, most: usize) -> Vec<Vec<LargeFront<'_>>> {
    fronts.sort_by_key(|large| Reverse(block_work(large.front)));
    let mut branches = vec![(0_usize, Vec::new()); most.min(fronts.len())];
    for large in fronts {
        if let Some((load, branch)) = branches.iter_mut().min_by_key(|(load, _)| *load) {
            *load = load.saturating_add(block_work(large.front));
            branch.push(large);
        }
    }
    branches.into_iter().map(|(_, branch)| branch).collect()
}
