//! The division of a tree into tasks for the threads.
//!
//! A task is either one large front, or some neighbouring small subtrees. It runs during the level of its roots. One
//! thread takes the subtrees through all their levels, and keeps what their inner fronts pass up in its own
//! [scratch space](Scratch), which stays in its cache. Only the roots write to the places of the plan's layout.
//!
//! The layout allows that. It lets a level's blocks borrow only the space of later levels' panels, and a task writes
//! no panel of a level after its own. No arithmetic depends on the tasks, so neither do the bits of a result.

use std::ops::Range;

use super::dense::{LEAST_TASK, Workers};
use crate::Result;
use crate::backend::MOST_COLUMNS;
use crate::cpu::kernels::Scratch;
use crate::matrix::{Index, filled, held, reserve, try_with_capacity};
use crate::numeric::Element;
use crate::order::in_parallel;
use crate::progress::Monitor;
use crate::symbolic::{COMPLEMENT_COLUMNS, MOST_ALIGNMENT, PlacedFront, Plan};

/// The most elements that one level of a task's subtrees passes to the next. Two such levels in double precision take
/// 1 MiB, which is about a second-level cache.
const PASSED_ELEMENTS: usize = 1 << 16;

// The scratch space for what is passed on has room for a solve with the most columns.
const _: () = assert!(COMPLEMENT_COLUMNS <= MOST_COLUMNS);

/// Subtrees may hold this share of the factor, so that each thread of a large machine gets many tasks. An estimate.
const SHARE_OF_FACTOR: f32 = 1.0 / 256.0;

/// The bounds on that share, in entries: a solve takes some microseconds for the first and about 100 for the second.
const SUBTREE_ENTRIES: [f32; 2] = [8192.0, 131072.0];

/// A level is cut into about this many pieces for each thread. An estimate.
const PIECES_PER_THREAD: usize = 4;

/// A job of fewer multiply-adds stays on the calling thread. An estimate: about as long as waking the pool takes.
const LEAST_PARALLEL_JOB: f32 = (8 * LEAST_TASK) as f32;

/// What the threads are to do with the fronts.
#[derive(Clone, Copy)]
pub enum Job {
    Factorize,
    /// One half of a solve with this many right-hand sides.
    Solve(usize),
}

impl Job {
    /// Whether it is large enough on these fronts for any of it to run in parallel.
    pub fn is_large_on<'a>(self, fronts: impl Iterator<Item = PlacedFront<'a>>) -> bool {
        fronts.map(Work::of).fold(Work::default(), Work::and).cost(self) >= LEAST_PARALLEL_JOB
    }
}

/// The work on some fronts, with estimates for assembly and for the calls themselves.
#[derive(Clone, Copy, Default)]
struct Work {
    multiply_adds: f32,
    entries: f32,
}

impl Work {
    fn of(front: PlacedFront<'_>) -> Self {
        let (size, pivots) = (front.size() as f32, front.pivots as f32);
        let multiply_adds = front.flops() as f32 / 2.0 + 8.0 * size * size + 1000.0 * pivots;
        Self { multiply_adds, entries: size * (pivots + 4.0) + 64.0 }
    }

    fn and(self, other: Self) -> Self {
        Self { multiply_adds: self.multiply_adds + other.multiply_adds, entries: self.entries + other.entries }
    }

    /// Its time, in multiply-adds of a large product. Reading an entry from memory takes about as long as 12.
    fn cost(self, job: Job) -> f32 {
        match job {
            Job::Factorize => self.multiply_adds,
            Job::Solve(width) => self.entries * (12 + width) as f32,
        }
    }
}

/// What decides whether some subtrees can make one task.
#[derive(Clone, Copy, Default)]
struct Subtrees {
    work: Work,
    /// A bound on the elements that any level under the roots passes up.
    passed: usize,
}

impl Subtrees {
    fn and(self, other: Self) -> Self {
        Self { work: self.work.and(other.work), passed: self.passed.saturating_add(other.passed) }
    }
}

struct Task {
    /// Its part of [`TaskSchedule::runs`].
    runs: Range<Index>,
    work: Work,
}

/// The tasks of one plan. The lists go from the roots of the tree down.
///
/// Tasks share no front because a front's children lie in the level just under it, and the children of neighbouring fronts
/// are neighbours too. Every [`Plan`] is numbered that way.
pub struct TaskSchedule {
    /// The consecutive fronts that a task has in each of its levels.
    runs: Vec<Range<Index>>,
    tasks: Vec<Task>,
    /// Where the tasks of each level start, followed by their number.
    level_starts: Vec<Index>,
    total: Work,
}

impl TaskSchedule {
    pub fn new(plan: &Plan) -> Result<Self> {
        let mut under: Vec<Subtrees> = try_with_capacity(plan.fronts.len())?;
        let mut total = Work::default();
        for front in plan.placed(0..plan.fronts.len()) {
            let below = under[front.child_indices()].iter().fold(Subtrees::default(), |sum, &child| sum.and(child));
            let passed = |child: PlacedFront<'_>| {
                (child.block_len() + MOST_ALIGNMENT).max(child.updates as usize * MOST_COLUMNS)
            };
            // The blocks of the border's children are read after the factorization, so they must be in the arena.
            let taken =
                if plan.is_border(&front) { usize::MAX } else { plan.placed(front.child_indices()).map(passed).sum() };
            let own = Work::of(front);
            under.push(Subtrees { work: below.work.and(own), passed: below.passed.max(taken) });
            total = total.and(own);
        }
        let most_entries = (total.entries * SHARE_OF_FACTOR).clamp(SUBTREE_ENTRIES[0], SUBTREE_ENTRIES[1]);
        let is_small = |subtrees: Subtrees| subtrees.passed <= PASSED_ELEMENTS && subtrees.work.entries <= most_entries;

        let mut level_starts = try_with_capacity(plan.levels.len() + 1)?;
        let (mut runs, mut tasks, mut is_taken) = (Vec::new(), Vec::new(), filled(false, plan.fronts.len())?);
        level_starts.push(0);
        for level in plan.levels.iter().rev() {
            let mut next = level.fronts.start;
            while let Some(first) = (next..level.fronts.end).find(|&front| !is_taken[front]) {
                let (mut subtrees, first_run) = (under[first], runs.len() as Index);
                next = first + 1;
                while next < level.fronts.end && !is_taken[next] && is_small(subtrees.and(under[next])) {
                    (subtrees, next) = (subtrees.and(under[next]), next + 1);
                }
                let (mut run, descends) = (first..next, is_small(subtrees));
                while !run.is_empty() {
                    reserve(&mut runs, 1)?;
                    runs.push(run.start as Index..run.end as Index);
                    is_taken[run.clone()].fill(true);
                    let children =
                        plan.fronts[run.start].child_indices().start..plan.fronts[run.end - 1].child_indices().end;
                    run = if descends { children } else { 0..0 };
                }
                let work = if descends { subtrees.work } else { Work::of(plan.front(first)) };
                reserve(&mut tasks, 1)?;
                tasks.push(Task { runs: first_run..runs.len() as Index, work });
            }
            level_starts.push(tasks.len() as Index);
        }
        runs.shrink_to_fit();
        tasks.shrink_to_fit();
        Ok(Self { runs, tasks, level_starts, total })
    }

    pub fn bytes(&self) -> u64 {
        held(&self.runs) + held(&self.tasks) + held(&self.level_starts)
    }

    /// Whether the job is large enough for any of it to run in parallel.
    pub fn is_large(&self, job: Job) -> bool {
        self.total.cost(job) >= LEAST_PARALLEL_JOB
    }

    /// Runs the tasks of one level in parallel.
    pub fn run_level(&self, level: usize, job: Job, monitor: &Monitor, work: &TaskWork<'_>) -> Result<()> {
        let from_top = self.level_starts.len() - 2 - level;
        let tasks = &self.tasks[self.level_starts[from_top] as usize..self.level_starts[from_top + 1] as usize];
        let cost = cost_of(tasks, job);
        let parallel = self.is_large(job) && cost >= (2 * LEAST_TASK) as f32;
        let threads = if parallel { rayon::current_num_threads() } else { 1 };
        let piece = if threads == 1 { f32::INFINITY } else { cost / (PIECES_PER_THREAD * threads) as f32 };
        run_tasks(tasks, job, threads > 1, &|task| {
            let runs = &self.runs[task.runs.start as usize..task.runs.end as usize];
            let pieces = (task.work.cost(job) / piece).ceil() as usize;
            // A thread that waited for others would take more tasks meanwhile, while its scratch space is in use.
            work(Runs(runs), Workers { pieces: if runs.len() > 1 { 1 } else { pieces.max(1) }, monitor })
        })
    }
}

/// Runs tasks, in parallel if they are worth it.
fn run_tasks(tasks: &[Task], job: Job, parallel: bool, work: &(dyn Fn(&Task) -> Result<()> + Sync)) -> Result<()> {
    if !parallel || tasks.len() <= 1 || cost_of(tasks, job) < (2 * LEAST_TASK) as f32 {
        return tasks.iter().try_for_each(work);
    }
    let (first, second) = tasks.split_at(tasks.len() / 2);
    let (first, second) = in_parallel(|| run_tasks(first, job, true, work), || run_tasks(second, job, true, work));
    first.and(second)
}

fn cost_of(tasks: &[Task], job: Job) -> f32 {
    tasks.iter().map(|task| task.work.cost(job)).sum()
}

pub type TaskWork<'a> = dyn Fn(Runs<'_>, Workers<'_>) -> Result<()> + Sync + 'a;

/// The fronts of one task, as a range for each of its levels.
#[derive(Clone, Copy)]
pub struct Runs<'a>(&'a [Range<Index>]);

/// The scratch space of one level of a task, for each side of the factors.
pub type Passed<'a, T> = [&'a mut [T]; 2];

impl Runs<'_> {
    /// Visits the levels from the leaves up. `work` gets the fronts, the space that their children have written with the
    /// first of those children, and the space for what they pass up. The lowest level has only children that belong to
    /// other tasks, and gets `None` for the first space. The roots get `None` for the second.
    pub fn climb<T: Element>(
        self,
        mut work: impl FnMut(Range<usize>, Option<(Passed<'_, T>, usize)>, Option<Passed<'_, T>>),
    ) -> Result<()> {
        let (mut scratch, mut first_child) = (self.scratch::<T>()?, None);
        let space = scratch.as_mut().map_or(&mut [][..], Scratch::elements);
        let (mut below, mut above) = halves(space).into();
        for (depth, run) in self.0.iter().enumerate().rev() {
            let children = first_child.replace(run.start as usize).map(|first| (halves(below), first));
            work(run.start as usize..run.end as usize, children, (depth > 0).then(|| halves(above)));
            std::mem::swap(&mut below, &mut above);
        }
        Ok(())
    }

    /// Visits the levels from the roots down. All but the roots get work space for their update rows.
    pub fn descend<T: Element>(self, mut work: impl FnMut(Range<usize>, Option<&mut [T]>)) -> Result<()> {
        let mut scratch = self.scratch::<T>()?;
        for (depth, run) in self.0.iter().enumerate() {
            work(run.start as usize..run.end as usize, scratch.as_mut().filter(|_| depth > 0).map(Scratch::elements));
        }
        Ok(())
    }

    fn scratch<T>(self) -> Result<Option<Scratch>> {
        (self.0.len() > 1).then(|| Scratch::for_subtrees(4 * PASSED_ELEMENTS * size_of::<T>())).transpose()
    }
}

fn halves<T>(space: &mut [T]) -> [&mut [T]; 2] {
    space.split_at_mut(space.len() / 2).into()
}
