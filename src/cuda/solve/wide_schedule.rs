//! The launches of the two triangular solves for many right-hand sides.
//!
//! A level's small fronts have one launch for each solve. The others are solved one inverted diagonal block at a time. They
//! fall into two classes by size, and a launch holds one step of all the fronts of a class. `kernels/solve/wide.cuh`
//! describes the steps.

use std::ops::Range;

use crate::cuda::Tuning;
use crate::cuda::tables::{Tile, append};
use crate::symbolic::{Front, Plan, TILE};

/// The rows of a task, which is the part of a step that one warp, or a few together, compute.
const ROWS: usize = 32;

/// Fronts of up to this many rows have launches of their own, in which a task seldom needs more than one warp. The
/// threshold is an estimate.
const SHORT: usize = 192;

/// An estimate of the number of warps that fill a large GPU.
const BUSY_WARPS: usize = 2048;

/// A warp's share of a sum is kept between these numbers of terms, as far as eight warps allow. Both are estimates.
const TERMS_PER_WARP: Range<usize> = 16..128;

/// The kernel of a launch, with its flag.
#[derive(Debug, Clone, Copy)]
pub enum Job {
    ForwardUpdate { gather: bool },
    ForwardInverse,
    BackwardUpdate { updates: bool },
    BackwardInverse,
    ForwardSmall,
    BackwardSmall,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub job: Job,
    pub tiles: Range<usize>,
    /// The warps that share each task.
    pub warps: usize,
    /// The first pivot of the inverted block.
    pub from: usize,
}

/// Stages of parallel branches, as [`Graph::record`](crate::device::Graph::record) takes them.
pub struct WideSchedule {
    pub stages: Vec<Vec<Vec<Step>>>,
    pub tiles: Vec<Tile>,
    /// The most pivots in an inverted block.
    pub inverse: usize,
}

impl WideSchedule {
    pub fn new(plan: &Plan, tuning: &Tuning) -> Self {
        let mut schedule = Self { stages: Vec::new(), tiles: Vec::new(), inverse: tuning.inverse_tiles * TILE };
        let mut backward = Vec::new();
        for level in &plan.levels {
            let fronts = level.fronts.clone().zip(&plan.fronts[level.fronts.clone()]);
            let is_small = |front: &Front| front.pivots as usize <= ROWS && front.updates as usize <= tuning.small_wide;
            let (small, others): (Vec<_>, Vec<_>) = fronts.partition(|(_, front)| is_small(front));
            let (long, short): (Vec<_>, Vec<_>) = others.into_iter().partition(|(_, front)| front.size() > SHORT);
            let (mut up, mut down): (Vec<_>, Vec<_>) =
                [long, short].iter().filter(|class| !class.is_empty()).map(|class| schedule.both_ways(class)).unzip();
            if !small.is_empty() {
                let tiles = append(&mut schedule.tiles, small.iter().map(|&(index, _)| Tile::new(index, 0, 0)));
                up.push(vec![Step { job: Job::ForwardSmall, tiles: tiles.clone(), warps: 1, from: 0 }]);
                down.push(vec![Step { job: Job::BackwardSmall, tiles, warps: 1, from: 0 }]);
            }
            schedule.stages.push(up);
            backward.push(down);
        }
        schedule.stages.extend(backward.into_iter().rev());
        schedule
    }

    /// The forward steps and the backward steps for one class of fronts.
    fn both_ways(&mut self, fronts: &[(usize, &Front)]) -> (Vec<Step>, Vec<Step>) {
        let most = fronts.iter().map(|(_, front)| front.pivots as usize).max().unwrap_or(0);
        let blocks = (0..most.max(1)).step_by(self.inverse);
        let forward =
            blocks.clone().flat_map(|from| [(Job::ForwardInverse, from), (Job::ForwardUpdate { gather: false }, from)]);
        let backward = blocks
            .rev()
            .flat_map(|from| [(Job::BackwardInverse, from), (Job::BackwardUpdate { updates: false }, from)]);
        let mut step = |(job, from)| self.step(fronts, job, from);
        let up = [(Job::ForwardUpdate { gather: true }, 0)].into_iter().chain(forward).filter_map(&mut step).collect();
        (up, [(Job::BackwardUpdate { updates: true }, 0)].into_iter().chain(backward).filter_map(step).collect())
    }

    /// The launch of one job for the inverted blocks that start at `from`, if it has any tasks.
    fn step(&mut self, fronts: &[(usize, &Front)], job: Job, from: usize) -> Option<Step> {
        let (inverse, mut longest) = (self.inverse, 0);
        let tasks =
            fronts.iter().filter(|(_, front)| from == 0 || from < front.pivots as usize).flat_map(|&(index, front)| {
                let (pivots, updates) = (front.pivots as usize, front.updates as usize);
                let block = inverse.min(pivots - from);
                let (rows, terms) = match job {
                    Job::ForwardUpdate { gather: true } => (if front.children.is_empty() { 0 } else { block }, 0),
                    Job::ForwardUpdate { gather: false } => (front.size() - from - block, block),
                    Job::ForwardInverse | Job::BackwardInverse => (block, block),
                    Job::BackwardUpdate { updates: true } => (if updates == 0 { 0 } else { pivots }, updates),
                    Job::BackwardUpdate { updates: false } => (from, block),
                    Job::ForwardSmall | Job::BackwardSmall => unreachable!("small fronts are not divided into steps"),
                };
                longest = terms.max(longest);
                (0..rows.div_ceil(ROWS)).map(move |task| Tile::new(index, task, 0))
            });
        let tiles = append(&mut self.tiles, tasks);
        let wanted = BUSY_WARPS.checked_div(tiles.len())?.max(longest / TERMS_PER_WARP.end);
        Some(Step { job, tiles, warps: wanted.min(longest / TERMS_PER_WARP.start).next_power_of_two().min(8), from })
    }
}
