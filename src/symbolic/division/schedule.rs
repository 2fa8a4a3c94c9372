//! From a part's tasks to its steps: where each block is at each moment, and the copies to and from the host.

use std::cmp::Reverse;
use std::ops::Range;

use super::factorization::{Block, Task, Work};
use super::first_fit::{FirstFit, GRAIN};
use super::{Action, Lane, MOST_TARGETS, Part, Step, eviction, waits};

/// The numbers of right-hand sides that the solves may take at once, each with the share of the pool that its work space
/// may take. They get the first that fits, or else one. A larger work space leaves less room for the factors.
const COLUMNS: [(usize, usize); 3] = [(32, 4), (16, 3), (8, 2)];

/// What the executor of a schedule asks of it.
#[derive(Debug, Clone, Copy)]
pub struct WorkSpace {
    /// The elements of the pool that each right-hand side takes during a solve.
    pub per_column: usize,
    /// The elements that a solve takes beside those.
    pub extra: usize,
    /// Whether the messages of a solve are copies that can go in the lane of its other steps.
    pub copies_rows: bool,
}

impl WorkSpace {
    fn elements(self, columns: usize) -> usize {
        columns * self.per_column + self.extra
    }
}

/// All that a part does to factorize and to solve.
#[allow(missing_docs, reason = "it is public only to the benchmarks")]
pub struct Schedule {
    pub factorization: Vec<Step>,
    pub solve: Vec<Step>,
    /// The elements of the pool and of the host's memory that the steps use, for each side.
    pub pool: usize,
    pub host: usize,
    /// The number of events that they use.
    pub events: usize,
    /// Where the solves have their work space, and the most right-hand sides that it holds.
    pub work: usize,
    pub columns: usize,
    /// The elements of the panels that stay in the pool, and of those that each solve loads twice.
    pub panels: [usize; 2],
}

/// A block that is copied between the host and this place in the pool.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub block: Block,
    pub at: usize,
}

/// The places of the blocks as the tasks go by.
pub(super) struct Placement {
    /// For each task, where the block that it reads and the one that it writes start.
    starts: Vec<[usize; 2]>,
    /// For each task, the copies before it and after it.
    pub loads: Vec<Vec<Move>>,
    pub stores: Vec<Vec<Move>>,
    /// Where each block is after the tasks so far, unless it is on the host.
    pub current: Vec<Option<usize>>,
}

impl Placement {
    pub fn new(work: &Work) -> Self {
        let none = vec![Vec::new(); work.tasks.len()];
        Self { starts: Vec::new(), loads: none.clone(), stores: none, current: vec![None; work.lengths.len()] }
    }

    /// Notes where the blocks of the next task are.
    pub fn record(&mut self, task: &Task) {
        let blocks = [task.reads.as_ref().map(|(block, _)| *block), task.writes];
        self.starts.push(blocks.map(|block| block.and_then(|block| self.current[block]).unwrap_or(0)));
    }

    /// Places all blocks in a pool that grows as needed.
    fn in_core(work: &Work) -> (Self, FirstFit) {
        let (mut placement, mut pool, last_uses) = (Self::new(work), FirstFit::new(0..usize::MAX), last_uses(work));
        for (number, task) in work.tasks.iter().enumerate() {
            if let Some(block) = task.writes.filter(|&block| placement.current[block].is_none()) {
                placement.current[block] = pool.allocate(work.lengths[block]);
            }
            placement.record(task);
            let range = |block: Block, start: usize| start..start + work.lengths[block];
            for block in task.blocks().filter(|&block| last_uses[block] == number) {
                placement.current[block].into_iter().for_each(|start| pool.release(range(block, start)));
            }
            for &(block, offset) in &task.leaves {
                pool.take(range(block, *placement.current[block].insert(placement.starts[number][1] + offset)));
            }
        }
        (placement, pool)
    }
}

/// The last task that touches each block. Panels outlast all tasks.
fn last_uses(work: &Work) -> Vec<usize> {
    let mut last = vec![0; work.lengths.len()];
    work.tasks.iter().enumerate().for_each(|(number, task)| task.blocks().for_each(|block| last[block] = number));
    work.panels.iter().for_each(|&block| last[block] = usize::MAX);
    last
}

impl Schedule {
    /// A schedule whose pool has at most `capacity` elements, if there is one.
    pub fn new(part: &Part, capacity: usize, space: WorkSpace) -> Option<Self> {
        let work = &part.factorization;
        let columns_for = |pool: usize| {
            COLUMNS
                .into_iter()
                .find(|(count, share)| count * space.per_column <= pool / share)
                .map_or(1, |(count, _)| count)
        };
        let (placement, pool) = Placement::in_core(work);
        for columns in
            COLUMNS.map(|(count, _)| count).into_iter().chain([1]).filter(|&count| count <= columns_for(pool.peak))
        {
            let start = pool.find(space.elements(columns))?;
            let len = pool.peak.max(start + space.elements(columns));
            // More memory is spent only on the first group of right-hand sides.
            if len <= capacity && (len == pool.peak || columns <= COLUMNS[2].0) {
                return Some(Self { pool: len, work: start, columns, ..Self::with(part, placement, &[], 0..0, space) });
            }
        }
        // The panels that are not kept pass through a ring, which holds the largest and some of the next.
        let (columns, largest) = (columns_for(capacity), work.panels.iter().map(|&block| work.lengths[block]).max()?);
        let ring_start = space.elements(columns).next_multiple_of(GRAIN);
        let ring = ring_start..capacity.min(ring_start + largest + largest / 2);
        let mut placement = eviction::place(work, capacity, ring.end).filter(|_| ring.len() >= largest)?;
        let returning = fill_gaps(work, &mut placement, ring.end..capacity);
        Some(Self { pool: capacity, columns, ..Self::with(part, placement, &returning, ring, space) })
    }

    /// The steps for a placement, which ends by loading the panels in `returning`.
    fn with(part: &Part, placement: Placement, returning: &[Move], ring: Range<usize>, space: WorkSpace) -> Self {
        let work = &part.factorization;
        let mut host = Host { work, ranges: FirstFit::new(0..usize::MAX), starts: vec![None; work.lengths.len()] };
        let (mut factorization, last_uses) = (Vec::<Step>::new(), last_uses(work));
        for (number, (task, &[from, to])) in work.tasks.iter().zip(&placement.starts).enumerate() {
            factorization.extend(placement.loads[number].iter().map(|&load| host.load(load)));
            let from = task.reads.as_ref().map_or(0..0, |(_, range)| from + range.start..from + range.end);
            let to = task.writes.map_or(0..0, |block| to..to + work.lengths[block]);
            append(
                &mut factorization,
                Step { flops: task.flops, ..Step::new(task.action.clone(), task.lane, from, to) },
            );
            task.blocks().filter(|&block| last_uses[block] == number).for_each(|block| host.release(block));
            factorization.extend(placement.stores[number].iter().map(|&store| host.store(store)));
        }
        factorization.extend(returning.iter().map(|&load| host.load(load)));
        let kept: Vec<_> = work.panels.iter().map(|&block| placement.current[block]).collect();
        let mut panels = [0; 2];
        kept.iter()
            .zip(&work.panels)
            .for_each(|(kept, &block)| panels[usize::from(kept.is_none())] += work.lengths[block]);
        let mut solve = solve_steps(part, &kept, &host, ring);
        solve.iter_mut().filter(|step| space.copies_rows && step.has_rows()).for_each(|step| step.lane = Lane::Compute);
        let events = waits::add(&mut factorization).max(waits::add(&mut solve));
        Self { factorization, solve, pool: 0, host: host.ranges.peak, events, work: 0, columns: 1, panels }
    }
}

/// Appends a step. An update joins the one before it if both have the same source.
fn append(steps: &mut Vec<Step>, mut step: Step) {
    if let Action::Update { targets: own, .. } = &mut step.action {
        own[0].at = std::mem::take(&mut step.to).start;
        if let Some(Step { action: Action::Update { targets, .. }, lane, from, flops, .. }) = steps.last_mut()
            && (*lane, &*from) == (step.lane, &step.from)
            && targets.len() < MOST_TARGETS
        {
            *flops += step.flops;
            return targets.append(own);
        }
    }
    steps.push(step);
}

/// Puts as many panels from the host as fit into the unused parts of this range of the pool, the largest first.
fn fill_gaps(work: &Work, placement: &mut Placement, range: Range<usize>) -> Vec<Move> {
    let (mut gaps, mut absent) = (FirstFit::new(range), Vec::new());
    for &block in &work.panels {
        match placement.current[block] {
            Some(start) => gaps.take(start..start + work.lengths[block]),
            None => absent.push(block),
        }
    }
    absent.sort_by_key(|&block| Reverse(work.lengths[block]));
    absent.iter().for_each(|&block| placement.current[block] = gaps.allocate(work.lengths[block]));
    absent.into_iter().filter_map(|block| Some(Move { block, at: placement.current[block]? })).collect()
}

fn solve_steps(part: &Part, kept: &[Option<usize>], host: &Host<'_>, ring: Range<usize>) -> Vec<Step> {
    let (mut steps, mut next) = (Vec::new(), ring.start);
    for mut step in part.solve.iter().cloned() {
        if let Action::Forward(piece) | Action::Backward(piece) = step.action {
            let block = host.work.panels[piece];
            let len = host.work.lengths[block];
            let start = kept[piece].unwrap_or_else(|| {
                let at = if next + len <= ring.end { next } else { ring.start };
                next = (at + len).next_multiple_of(GRAIN);
                steps.push(host.load(Move { block, at }));
                at
            });
            step.from = start..start + len;
        }
        steps.push(step);
    }
    steps
}

/// The places of blocks in the host's memory.
struct Host<'a> {
    work: &'a Work,
    ranges: FirstFit,
    starts: Vec<Option<usize>>,
}

impl Host<'_> {
    /// A block's range in the pool and its range on the host.
    fn ranges(&self, Move { block, at }: Move) -> [Range<usize>; 2] {
        [at, self.starts[block].expect("the block has been stored")]
            .map(|start| start..start + self.work.lengths[block])
    }

    fn load(&self, load: Move) -> Step {
        let [pool, host] = self.ranges(load);
        Step::new(Action::Load, Lane::Load, host, pool)
    }

    fn store(&mut self, store: Move) -> Step {
        self.starts[store.block] =
            self.starts[store.block].or_else(|| self.ranges.allocate(self.work.lengths[store.block]));
        let [pool, host] = self.ranges(store);
        Step::new(Action::Store, Lane::Store, pool, host)
    }

    fn release(&mut self, block: Block) {
        self.starts[block]
            .take()
            .into_iter()
            .for_each(|start| self.ranges.release(start..start + self.work.lengths[block]));
    }
}
