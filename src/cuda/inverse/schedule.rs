//! The launches of a selected inversion, and the places of each level's Z in its work space.
//!
//! A level needs only its parent level, so levels take the two ends of the work space in turn. Once a level has gathered
//! from its parents, its multipliers take their place.

use std::ops::Range;

use crate::cuda::Tuning;
use crate::cuda::tables::{Tile, append};
use crate::symbolic::{Front, Plan, TILE};

/// For each class of small fronts, the most bytes of shared memory, and the threads in a block.
const SMALL_CLASSES: [(usize, usize); 3] = [(6 << 10, 64), (16 << 10, 128), (40 << 10, 256)];

/// A launch with fewer tiles than this cuts its sums into parts. An estimate: the blocks that a large GPU holds at once.
/// It is the same on every GPU, so that the order of a sum is too.
const BUSY_BLOCKS: usize = 396;

/// The fewest tiles in a part of a sum, and the most parts.
const TILES_PER_PART: usize = 2;
const MOST_PARTS: usize = 16;

/// What a launch computes.
#[derive(Debug, Clone, Copy)]
pub enum Task {
    /// Whole fronts, with this shared memory in bytes.
    Small {
        threads: usize,
        shared_bytes: usize,
    },
    Gather,
    Multipliers,
    /// Tiles below a diagonal block, with each sum in this many parts.
    Below {
        parts: usize,
    },
    Diagonal {
        parts: usize,
    },
}

/// Mirrors `Shift` in `kernels/inverse/level.cuh`.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
pub struct Shift {
    panels: i64,
    blocks: i64,
}

pub struct LevelSchedule {
    pub fronts: Range<usize>,
    pub own: Shift,
    pub parent: Shift,
    pub multipliers: i64,
    /// The launches in their order, each with its range of tiles.
    pub steps: Vec<(Task, Range<usize>)>,
}

pub struct InverseSchedule {
    /// The levels from the roots down.
    pub levels: Vec<LevelSchedule>,
    pub tiles: Vec<Tile>,
    /// The elements of work space for one side.
    pub work: usize,
    /// The elements for the parts of sums, for one side.
    pub partial: usize,
}

impl InverseSchedule {
    pub fn new(plan: &Plan, tuning: &Tuning, element_bytes: usize) -> Self {
        let ranges = &plan.layout.levels;
        let len = |level: usize| ranges.get(level).map_or(0, |level| level.panels.len() + level.blocks.len());
        let need = |level: usize| len(level) + len(level + 1).max(ranges[level].panels.len());
        let work = (0..ranges.len()).map(need).max().unwrap_or(0);
        let start = |level: usize, len: usize| if level.is_multiple_of(2) { 0 } else { (work - len) as i64 };
        let (mut schedule, mut parent) =
            (Self { levels: Vec::new(), tiles: Vec::new(), work, partial: 0 }, Shift::default());
        for (number, (level, range)) in plan.levels.iter().zip(ranges).enumerate().rev() {
            let (first, panels) = (start(number, len(number)), range.panels.start as i64);
            let own =
                Shift { panels: first - panels, blocks: first + range.panels.len() as i64 - range.blocks.start as i64 };
            let multipliers = start(number + 1, range.panels.len()) - panels;
            let steps = schedule.steps(plan, level.fronts.clone(), tuning, element_bytes);
            schedule.levels.push(LevelSchedule { fronts: level.fronts.clone(), own, parent, multipliers, steps });
            parent = own;
        }
        schedule
    }

    fn steps(
        &mut self,
        plan: &Plan,
        fronts: Range<usize>,
        tuning: &Tuning,
        element_bytes: usize,
    ) -> Vec<(Task, Range<usize>)> {
        let (mut classes, mut large, mut steps) = (vec![Vec::new(); SMALL_CLASSES.len()], Vec::new(), Vec::new());
        for (index, front) in fronts.clone().zip(&plan.fronts[fronts]) {
            let (pivots, updates) = (front.pivots as usize, front.updates as usize);
            let shared = ((updates | 1) * (updates + 2 * pivots) + pivots * pivots) * element_bytes;
            match SMALL_CLASSES.iter().position(|&(most, _)| shared <= most && front.size() <= tuning.small_front) {
                Some(class) => classes[class].push((index, shared)),
                None => large.push(Tiling::new(index, front, tuning.inverse_tiles)),
            }
        }
        for (fronts, (_, threads)) in classes.iter().zip(SMALL_CLASSES) {
            let shared_bytes = fronts.iter().map(|&(_, shared)| shared).max().unwrap_or(0);
            let tiles = append(&mut self.tiles, fronts.iter().map(|&(index, _)| Tile::new(index, 0, 0)));
            steps.push((Task::Small { threads, shared_bytes }, tiles));
        }
        steps.push((Task::Gather, append(&mut self.tiles, large.iter().flat_map(|front| front.block()))));
        let multipliers = large.iter().flat_map(|front| (0..front.blocks()).flat_map(|back| front.below(back)));
        steps.push((Task::Multipliers, append(&mut self.tiles, multipliers)));
        // The longest sums start first.
        large.sort_by_key(|front| std::cmp::Reverse(front.rows));
        for back in 0..large.iter().map(|front| front.blocks()).max().unwrap_or(0) {
            let active = || large.iter().filter(|front| back < front.blocks());
            let depth = active().map(|front| front.rows - front.columns(back).start).max().unwrap_or(0);
            let below = append(&mut self.tiles, active().flat_map(|front| front.below(back)));
            steps.push((Task::Below { parts: self.parts(below.len(), depth) }, below));
            let diagonal = append(&mut self.tiles, active().flat_map(|front| front.diagonal(back)));
            steps.push((Task::Diagonal { parts: self.parts(diagonal.len(), depth) }, diagonal));
        }
        steps.retain(|(_, tiles)| !tiles.is_empty());
        steps
    }

    /// The number of parts for this many sums over up to `depth` tiles each. It reserves their memory.
    fn parts(&mut self, sums: usize, depth: usize) -> usize {
        let parts = (2 * BUSY_BLOCKS / sums.max(1)).min(depth / TILES_PER_PART).clamp(1, MOST_PARTS);
        if parts > 1 {
            self.partial = self.partial.max(sums * parts * TILE * TILE);
        }
        parts
    }
}

/// A large front, counted in tiles. Its diagonal blocks are numbered `back` from the last.
#[derive(Clone, Copy)]
struct Tiling {
    index: usize,
    pivots: usize,
    rows: usize,
    width: usize,
}

impl Tiling {
    fn new(index: usize, front: &Front, width: usize) -> Self {
        let [pivots, updates] = [front.pivots, front.updates].map(|rows| (rows as usize).div_ceil(TILE));
        Self { index, pivots, rows: pivots + updates, width }
    }

    fn blocks(self) -> usize {
        self.pivots.div_ceil(self.width)
    }

    fn columns(self, back: usize) -> Range<usize> {
        let first = (self.blocks() - 1 - back) * self.width;
        first..self.pivots.min(first + self.width)
    }

    fn lower_triangle(self, tiles: Range<usize>) -> impl Iterator<Item = Tile> {
        tiles.clone().flat_map(move |row| (tiles.start..=row).map(move |col| Tile::new(self.index, row, col)))
    }

    fn block(self) -> impl Iterator<Item = Tile> {
        self.lower_triangle(0..self.rows - self.pivots)
    }

    fn diagonal(self, back: usize) -> impl Iterator<Item = Tile> {
        self.lower_triangle(self.columns(back))
    }

    fn below(self, back: usize) -> impl Iterator<Item = Tile> {
        let row = move |row| self.columns(back).map(move |col| Tile::new(self.index, row, col));
        (self.columns(back).end..self.rows).flat_map(row)
    }
}
