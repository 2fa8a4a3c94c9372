//! Placing blocks in a pool that cannot hold them all, by moving others to the host.
//!
//! All tasks are known beforehand, so this is done once, against a model of their times. A new block goes where it costs
//! least: the time that the GPU would wait for the place, and the time to bring back what was there, with less weight
//! for a block that is needed later (as in Belady's rule). A block that has to leave is copied out as soon as it is
//! last written, long before its place is wanted.

use std::collections::BTreeMap;
use std::ops::Range;

use super::factorization::{Block, Task, Work};
use super::first_fit::GRAIN;
use super::schedule::{Move, Placement};

/// The elements that the bus moves in a second in one direction while it is busy in both, and the flops of a second.
/// They are those of doubles on an H100. Only their ratio matters, and no result depends on it.
const ELEMENTS_PER_SECOND: f64 = 4.5e9;
const FLOPS_PER_SECOND: f64 = 2.5e13;

/// The least seconds of a task. An estimate.
const TASK_SECONDS: f64 = 5e-6;

/// The weights of the time to move a block that only the solves need, and one that is needed in the far future, where
/// one that is needed at once has 1 more than that. Both are estimates.
const FINISHED_WEIGHT: f64 = 0.05;
const DISTANT_WEIGHT: f64 = 0.25;

/// The most places that are compared for one block, which keeps the time linear when there are very many blocks.
const MOST_CANDIDATES: usize = 256;

/// A range of the pool, which reaches to the start of the next.
#[derive(Clone, Copy)]
struct Segment {
    block: Option<Block>,
    /// When the last task or copy that touches it ends.
    idle_at: f64,
}

#[derive(Clone, Default)]
struct State {
    /// The tasks that are yet to touch it, the last one first.
    uses: Vec<usize>,
    /// The task that wrote it, if the host does not have that version.
    unsaved: Option<usize>,
    /// When a copy to the host could end.
    saved_at: f64,
    is_written: bool,
    is_panel: bool,
}

struct Pool<'a> {
    work: &'a Work,
    capacity: usize,
    segments: BTreeMap<usize, Segment>,
    states: Vec<State>,
    placement: Placement,
    /// The seconds of all tasks before each one.
    before: Vec<f64>,
    now: f64,
    /// When the finished panels will all have been copied to the host.
    stored_at: f64,
    last_place: usize,
}

fn bus_seconds(len: usize) -> f64 {
    len as f64 / ELEMENTS_PER_SECOND
}

/// Places all blocks, and in the end moves out the panels that lie under `reserved`. It gives `None` if a task's blocks
/// do not fit.
pub fn place(work: &Work, capacity: usize, reserved: usize) -> Option<Placement> {
    let (mut states, mut before) = (vec![State::default(); work.lengths.len()], vec![0.0]);
    for (number, task) in work.tasks.iter().enumerate().rev() {
        task.blocks().for_each(|block| states[block].uses.push(number));
    }
    work.tasks
        .iter()
        .for_each(|task| before.push(before[before.len() - 1] + TASK_SECONDS + task.flops / FLOPS_PER_SECOND));
    work.panels.iter().for_each(|&block| states[block].is_panel = true);
    let segments = [0, capacity].map(|start| (start, Segment { block: None, idle_at: 0.0 })).into();
    let placement = Placement::new(work);
    let mut pool =
        Pool { work, capacity, segments, states, placement, before, now: 0.0, stored_at: 0.0, last_place: 0 };
    work.tasks.iter().enumerate().try_for_each(|(number, task)| pool.run(number, task))?;
    pool.evict(0..reserved);
    Some(pool.placement)
}

impl Pool<'_> {
    fn run(&mut self, number: usize, task: &Task) -> Option<()> {
        for block in task.blocks() {
            if self.placement.current[block].is_none() {
                self.bring(number, task, block)?;
            }
        }
        self.placement.record(task);
        self.now += self.before[number + 1] - self.before[number];
        for block in task.blocks() {
            self.states[block].uses.pop();
            let (state, range) = (&self.states[block], self.range(block));
            let lives = state.is_panel || !state.uses.is_empty();
            self.assign(range.clone(), Segment { block: Some(block).filter(|_| lives), idle_at: self.now });
            if task.writes == Some(block) {
                for &(inner, offset) in &task.leaves {
                    self.put(inner, range.start + offset);
                    self.mark_written(number, inner);
                }
                self.mark_written(number, block);
            }
        }
        Some(())
    }

    fn range(&self, block: Block) -> Range<usize> {
        let start = self.placement.current[block].expect("the block is in the pool");
        start..start + self.work.lengths[block]
    }

    fn mark_written(&mut self, task: usize, block: Block) {
        let (state, seconds) = (&mut self.states[block], bus_seconds(self.work.lengths[block]));
        (state.unsaved, state.is_written, state.saved_at) = (Some(task), true, self.stored_at.max(self.now) + seconds);
        if state.is_panel && matches!(self.work.tasks[task].action, super::Action::Factorize(_)) {
            self.stored_at = state.saved_at;
        }
    }

    fn put(&mut self, block: Block, start: usize) {
        self.placement.current[block] = Some(start);
        self.assign(self.range(block), Segment { block: Some(block), idle_at: self.now });
    }

    /// Makes a range one segment. It must cut no block that is to stay.
    fn assign(&mut self, range: Range<usize>, segment: Segment) {
        if !range.is_empty() {
            let (_, &at_end) = self.segments.range(..=range.end).next_back().expect("a segment starts at 0");
            self.segments.insert(range.end, at_end);
            while let Some((&inner, _)) = self.segments.range(range.clone()).next() {
                self.segments.remove(&inner);
            }
            self.segments.insert(range.start, segment);
        }
    }

    /// The segments that overlap a range.
    fn overlapping(&self, range: Range<usize>) -> impl Iterator<Item = &Segment> {
        let first = self.segments.range(..=range.start).next_back().map_or(0, |(&start, _)| start);
        self.segments.range(first..range.end).map(|(_, segment)| segment)
    }

    /// Finds a place for one of a task's blocks, and loads the block if it has been written.
    fn bring(&mut self, number: usize, task: &Task, block: Block) -> Option<()> {
        let len = self.work.lengths[block];
        let loading = if self.states[block].is_written { bus_seconds(len) } else { 0.0 };
        let starts = self.segments.range(self.last_place..).chain(self.segments.range(..self.last_place));
        let starts =
            starts.map(|(start, _)| start.next_multiple_of(GRAIN)).filter(|start| start + len <= self.capacity);
        let costs = starts.filter_map(|start| Some((start, self.cost(number, task, start..start + len, loading)?)));
        let total = |[waiting, returning]: [f64; 2]| waiting + returning;
        let (start, [waiting, _]) = costs.take(MOST_CANDIDATES).min_by(|a, b| total(a.1).total_cmp(&total(b.1)))?;
        self.evict(start..start + len);
        (self.now, self.last_place) = (self.now + waiting, start + len);
        self.put(block, start);
        if self.states[block].is_written {
            self.placement.loads[number].push(Move { block, at: start });
        }
        Some(())
    }

    /// The seconds that a task would wait for a range, and the weighted seconds of bringing back what is in it. It gives
    /// `None` if the task's other block is there.
    fn cost(&self, number: usize, task: &Task, range: Range<usize>, loading: f64) -> Option<[f64; 2]> {
        let (mut ready, mut returning) = (0.0_f64, 0.0);
        for segment in self.overlapping(range) {
            ready = ready.max(segment.idle_at);
            let Some(block) = segment.block else { continue };
            if task.blocks().any(|own| own == block) {
                return None;
            }
            let state = &self.states[block];
            ready = ready.max(state.unsaved.map_or(0.0, |_| state.saved_at));
            let weight = state.uses.last().map_or(FINISHED_WEIGHT, |&next| {
                let distance = (self.before[next] - self.before[number]) / bus_seconds(self.capacity);
                let trips = if state.unsaved.is_some() { 2.0 } else { 1.0 };
                trips * (DISTANT_WEIGHT + 1.0 / (1.0 + distance))
            });
            returning += weight * bus_seconds(self.work.lengths[block]);
        }
        Some([(ready + loading - self.now).max(0.0), returning])
    }

    fn evict(&mut self, range: Range<usize>) {
        for segment in self.overlapping(range).copied().collect::<Vec<_>>() {
            let Some(block) = segment.block else { continue };
            let (range, mut idle_at) = (self.range(block), segment.idle_at);
            if let Some(task) = self.states[block].unsaved.take() {
                self.placement.stores[task].push(Move { block, at: range.start });
                idle_at = idle_at.max(self.states[block].saved_at);
            }
            self.assign(range, Segment { block: None, idle_at });
            self.placement.current[block] = None;
        }
    }
}
