//! The tasks of the two triangular solves for one right-hand side, in the order in which blocks take them.
//!
//! A block solves several small fronts side by side. A large front is solved one inverted diagonal block at a time, by
//! many blocks. Every task comes after those whose results it waits for, so one launch can hold all levels.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::backend::MOST_COLUMNS;
use crate::cuda::Tuning;
use crate::cuda::factors::NARROW_UP_TO;
use crate::matrix::{Index, held};
use crate::symbolic::{Front, Level, Plan, TILE};

/// The threads of a block: `THREADS` in `kernels/solve/narrow_task.cuh`.
pub const THREADS: usize = 128;

/// The terms that a thread loads at once, and the most threads that share a sum, as in `kernels/solve/narrow_large.cuh`.
const BATCH: usize = 16;
const MOST_WAYS: usize = 16;

/// The shared memory that the tasks of large fronts need, in elements: two batches of inputs, and the shares of the sums.
const STRIP_ELEMENTS: usize = 2 * BATCH * MOST_WAYS + THREADS + MOST_WAYS;

/// The fewest threads that share a sum along a column. Together they read 32 bytes of real doubles.
const FEWEST_COLUMN_WAYS: usize = 4;

/// The threads that share a long sum while the GPU is full. From 1 to 8 measured within 2% of each other on an H100.
const USUAL_WAYS: usize = 4;

/// The most rows of a small front for each of its threads. An estimate.
const ROWS_PER_THREAD: usize = 4;

/// What a task does. The kernels' `Job` has the same values.
#[derive(Clone, Copy)]
enum Job {
    /// Solves with some consecutive small fronts.
    SmallFronts,
    /// Subtracts the terms of the known unknowns from some rows of a large front.
    Update,
    /// Multiplies by some rows of the inverse of a diagonal block.
    Inverse,
    /// Passes up zeros for a front that the solve leaves out.
    PassZeros,
}

/// Mirrors `NarrowTask` in `kernels/solve/narrow_task.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct NarrowTask {
    front: Index,
    first: Index,
    job: u16,
    threads: u16,
}

impl NarrowTask {
    fn new(job: Job, front: usize, first: usize, threads: usize) -> Self {
        Self { front: front as Index, first: first as Index, job: job as u16, threads: threads as u16 }
    }
}

pub struct SolveSchedule {
    /// The tasks of the forward solve from the first level to the last, and then those of the backward solve from the last
    /// level to the first.
    pub tasks: Vec<NarrowTask>,
    /// Where the tasks of each of those levels start, followed by the number of tasks.
    pub starts: Vec<usize>,
    /// The shared memory of a block, in elements.
    pub shared_elements: usize,
    /// The most pivots in an inverted block.
    pub inverse: usize,
}

/// The fronts of a level, as the tasks for the small ones and a list of the large ones.
struct Sorted<'a> {
    small: Vec<NarrowTask>,
    large: Vec<(usize, &'a Front)>,
}

impl SolveSchedule {
    /// The schedule for up to this many right-hand sides, which share the GPU's threads.
    pub fn new(plan: &Plan, tuning: &Tuning, columns: usize) -> Self {
        // The schedule sets the order of summation, so it is the same for all counts that one recorded solve may serve.
        let sharers = if columns <= NARROW_UP_TO { 1 } else { MOST_COLUMNS };
        let tuning = &Tuning { busy_threads: tuning.busy_threads / sharers, ..*tuning };
        Self::of_levels(plan, tuning, |level| level.fronts.clone(), |_| None)
    }

    /// The schedule for these fronts alone, which ascend and include the parent of each.
    pub fn of_paths(plan: &Plan, tuning: &Tuning, fronts: &[usize]) -> Self {
        let chosen = |level: &Level| {
            let [first, end] = [level.fronts.start, level.fronts.end].map(|at| fronts.partition_point(|&f| f < at));
            fronts[first..end].iter().copied()
        };
        let children = |level: &Level| chosen(level).flat_map(|front| plan.fronts[front].child_indices());
        Self::of_levels(plan, tuning, chosen, |level| {
            children(level).filter(|child| fronts.binary_search(child).is_err())
        })
    }

    /// `chosen` gives the fronts of a level, and `left_out` those of their children that have no tasks of their own.
    fn of_levels<Chosen: ExactSizeIterator<Item = usize>, LeftOut: IntoIterator<Item = usize>>(
        plan: &Plan,
        tuning: &Tuning,
        chosen: impl Fn(&Level) -> Chosen,
        left_out: impl Fn(&Level) -> LeftOut,
    ) -> Self {
        let (shared_elements, inverse) = (tuning.small_solve.max(STRIP_ELEMENTS), tuning.inverse_tiles * TILE);
        let mut schedule = Self { tasks: Vec::new(), starts: vec![0], shared_elements, inverse };
        let sorted: Vec<_> = plan.levels.iter().map(|level| schedule.sort(plan, tuning, chosen(level))).collect();
        for (level, Sorted { small, large }) in plan.levels.iter().zip(&sorted) {
            schedule
                .tasks
                .extend(left_out(level).into_iter().map(|front| NarrowTask::new(Job::PassZeros, front, 0, 0)));
            schedule.tasks.extend(small);
            schedule.forward(large, tuning);
            schedule.starts.push(schedule.tasks.len());
        }
        for Sorted { small, large } in sorted.iter().rev() {
            schedule.backward(large, tuning);
            schedule.tasks.extend(small);
            schedule.starts.push(schedule.tasks.len());
        }
        schedule
    }

    /// Gives each block as many consecutive small fronts as its threads and its shared memory hold, or fewer if the level
    /// would then leave the GPU idle.
    fn sort<'a>(&self, plan: &'a Plan, tuning: &Tuning, fronts: impl ExactSizeIterator<Item = usize>) -> Sorted<'a> {
        let fewest = (tuning.busy_threads / fronts.len().max(1)).clamp(1, THREADS);
        let mut sorted = Sorted { small: Vec::new(), large: Vec::new() };
        for (index, front) in fronts.map(|index| (index, &plan.fronts[index])) {
            let (pivots, size) = (front.pivots as usize, front.size());
            let elements = (size | 1) * pivots + size + pivots;
            let for_memory = (elements * THREADS).div_ceil(self.shared_elements);
            let threads = for_memory.max(pivots).max(size.div_ceil(ROWS_PER_THREAD)).max(fewest).next_power_of_two();
            if elements > tuning.small_solve || threads > THREADS {
                sorted.large.push((index, front));
                continue;
            }
            let has_room = |task: &&mut NarrowTask| {
                let count = task.first as usize;
                task.front as usize + count == index && (count + 1) * threads.max(task.threads.into()) <= THREADS
            };
            match sorted.small.last_mut().filter(has_room) {
                Some(task) => (task.first, task.threads) = (task.first + 1, task.threads.max(threads as u16)),
                None => sorted.small.push(NarrowTask::new(Job::SmallFronts, index, 1, threads)),
            }
        }
        sorted
    }

    fn forward(&mut self, large: &[(usize, &Front)], tuning: &Tuning) {
        let most_ways = most_ways(large.iter().map(|(_, front)| front.size()).sum(), tuning);
        for blocks in self.diagonal_blocks(large) {
            for (index, _, block) in &blocks {
                self.strips(Job::Update, *index, block.clone(), ways(block.start, 1, most_ways));
            }
            for (index, _, block) in blocks {
                let ways = ways(block.len(), FEWEST_COLUMN_WAYS, most_ways);
                self.strips(Job::Inverse, index, block, ways);
            }
        }
        for &(index, front) in large {
            let pivots = front.pivots as usize;
            self.strips(Job::Update, index, pivots..front.size(), ways(pivots, 1, USUAL_WAYS));
        }
    }

    fn backward(&mut self, large: &[(usize, &Front)], tuning: &Tuning) {
        let most_ways = most_ways(large.iter().map(|(_, front)| front.pivots as usize).sum(), tuning);
        for blocks in self.diagonal_blocks(large).into_iter().rev() {
            for (index, front, block) in &blocks {
                self.strips(
                    Job::Update,
                    *index,
                    block.clone(),
                    ways(front.size() - block.end, FEWEST_COLUMN_WAYS, most_ways),
                );
            }
            for (index, _, block) in blocks {
                let ways = ways(block.len(), 1, most_ways);
                self.strips(Job::Inverse, index, block, ways);
            }
        }
    }

    /// Adds the tasks for these rows of a front, with `ways` threads for each row.
    fn strips(&mut self, job: Job, front: usize, rows: Range<usize>, ways: usize) {
        self.tasks.extend(rows.step_by(THREADS / ways).map(|first| NarrowTask::new(job, front, first, ways)));
    }

    /// For each step, the fronts that have a diagonal block left, each with the columns of that block.
    fn diagonal_blocks<'a>(&self, large: &[(usize, &'a Front)]) -> Vec<Vec<(usize, &'a Front, Range<usize>)>> {
        let most = large.iter().map(|(_, front)| front.pivots as usize).max().unwrap_or(0);
        let mut steps = vec![Vec::new(); most.div_ceil(self.inverse)];
        for &(index, front) in large {
            let pivots = front.pivots as usize;
            for (step, first) in steps.iter_mut().zip((0..pivots).step_by(self.inverse)) {
                step.push((index, front, first..pivots.min(first + self.inverse)));
            }
        }
        steps
    }

    /// The bytes of the tasks and of the counter of tickets on the device.
    pub fn bytes(&self) -> u64 {
        (size_of_val(&self.tasks[..]) + size_of::<Index>()) as u64
    }

    /// The bytes that it holds on the host.
    pub fn host_bytes(&self) -> u64 {
        held(&self.tasks) + held(&self.starts)
    }
}

/// The most threads for each of a level's sums. More than the usual are worth their narrower reads only if the GPU would
/// otherwise be idle.
fn most_ways(sums: usize, tuning: &Tuning) -> usize {
    (tuning.busy_threads / sums.max(1)).next_power_of_two().clamp(USUAL_WAYS, MOST_WAYS)
}

/// The threads that share a sum of so many terms: enough to load them in one batch, within these bounds.
fn ways(terms: usize, fewest: usize, most: usize) -> usize {
    terms.div_ceil(BATCH).next_power_of_two().min(most).max(fewest)
}
