//! The tasks of a launch that factorizes large fronts, in the order in which its blocks take them.
//!
//! The task for tile (i, j) waits for the tiles of rows i and j that lie left of column j, and for the diagonal tile (j, j).
//! So it must come after their tasks.
//! `kernels/factor/large.cuh` has the method. Within that rule, the order puts first what the next diagonal tile waits
//! for, and puts together the tasks that read the same tiles.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::cuda::Tuning;
use crate::cuda::tables::overhang;
use crate::matrix::Index;
use crate::symbolic::{Front, TILE};

/// The columns of tiles in a band of a contribution block. The blocks that run at one time then share their operands in
/// the L2 cache. Bands of 4 and of 16 measured the same, and single columns 6% slower.
const BLOCK_BAND: usize = 16;

/// What a task does with its tile. The kernels' `Job` has the same values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Job {
    /// Assembles a tile of the panel, updates it, and finishes it: a diagonal tile is factorized, and any other is divided
    /// by the diagonal tile of its column.
    Panel,
    /// Does the same up to the finishing.
    UpdatePanel,
    /// Does the finishing alone.
    FinishPanel,
    /// Assembles and updates a tile of the contribution block.
    Block,
    /// Only assembles that, for cuBLAS to update.
    AssembleBlock,
}

/// Mirrors `TileTask` in `kernels/factor/tile_task.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct TileTask {
    front: Index,
    counters: Index,
    row: u16,
    col: u16,
    job: Index,
}

/// A front of a launch.
#[derive(Clone, Copy)]
pub struct LargeFront<'a> {
    pub index: usize,
    pub front: &'a Front,
    /// The job for the tiles of its contribution block, if the launch makes that.
    pub block_job: Option<Job>,
}

/// What the order of the tasks depends on, beside the fronts.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub tuning: &'a Tuning,
    pub sides: usize,
    /// Whether pivots are tested against their whole columns, which must then be updated before the diagonal tile is
    /// factorized.
    pub tests_pivots: bool,
}

/// A front's tiles, and where its counters start.
struct Tiled<'a> {
    large: LargeFront<'a>,
    counters: usize,
    rows: usize,
    cols: usize,
}

struct Lister<'a> {
    tasks: &'a mut Vec<TileTask>,
    rules: Rules<'a>,
}

/// Appends the tasks for these fronts, and gives the number of counters that their launch needs.
pub fn list_tasks(fronts: &[LargeFront<'_>], rules: Rules<'_>, tasks: &mut Vec<TileTask>) -> usize {
    // The first counter is for the tickets.
    let mut counters = 1;
    let mut fronts: Vec<_> = fronts
        .iter()
        .map(|&large| {
            let (rows, cols) = (large.front.size().div_ceil(TILE), (large.front.pivots as usize).div_ceil(TILE));
            let first = counters;
            counters += rows * rules.sides;
            Tiled { large, counters: first, rows, cols }
        })
        .collect();
    fronts.sort_by_key(|front| std::cmp::Reverse(front.cols));

    let mut lister = Lister { tasks, rules };
    if rules.tests_pivots {
        lister.panels_by_columns(&fronts)
    } else {
        lister.panels_with_look_ahead(&fronts)
    }
    // The narrowest panels are the first to be finished.
    fronts.iter().rev().for_each(|front| lister.block(front));
    counters
}

/// The fronts, which go from the widest panel down, that have this column of tiles.
fn having<'a, 'f>(fronts: &'a [Tiled<'f>], col: usize) -> &'a [Tiled<'f>] {
    &fronts[..fronts.partition_point(|front| front.cols > col)]
}

impl Lister<'_> {
    /// A front of 2¹⁶ tiles a side would take terabytes, so the arena is refused long before these numbers overflow.
    fn push(&mut self, front: &Tiled<'_>, job: Job, row: usize, col: usize) {
        let (index, counters) = (front.large.index as Index, front.counters as Index);
        self.tasks.push(TileTask { front: index, counters, row: row as u16, col: col as u16, job: job as Index });
    }

    /// Adds the panels' tiles on and below the diagonal in these rows and columns, row by row.
    fn panels(&mut self, fronts: &[Tiled<'_>], job: Job, rows: Range<usize>, cols: Range<usize>) {
        for front in having(fronts, cols.start) {
            for row in rows.start..rows.end.min(front.rows) {
                (cols.start..cols.end.min(front.cols).min(row + 1)).for_each(|col| self.push(front, job, row, col));
            }
        }
    }

    /// Adds the tiles above the diagonal in these columns, which hold the inverses of the diagonal blocks.
    fn inverses(&mut self, fronts: &[Tiled<'_>], cols: Range<usize>) {
        for col in cols {
            for front in having(fronts, col) {
                (col - col % self.rules.tuning.inverse_tiles..col)
                    .for_each(|row| self.push(front, Job::Panel, row, col));
            }
        }
    }

    /// Goes through the panels in bands of columns. The diagonal block of each band comes before the bulk of the band
    /// before it, and so is factorized while that runs.
    fn panels_with_look_ahead(&mut self, fronts: &[Tiled<'_>]) {
        let tuning = self.rules.tuning;
        let band_at = |first: usize| first..first + (first / tuning.band_from).clamp(1, tuning.widest_band);
        let mut band = band_at(0);
        self.panels(fronts, Job::Panel, band.clone(), band.clone());
        while !having(fronts, band.start).is_empty() {
            let (next, ahead) = (band_at(band.end), having(fronts, band.end));
            self.panels(ahead, Job::Panel, next.clone(), band.clone());
            self.panels(&fronts[ahead.len()..], Job::Panel, band.end..usize::MAX, band.clone());
            self.panels(ahead, Job::Panel, next.clone(), next.clone());
            self.panels(ahead, Job::Panel, next.end..usize::MAX, band.clone());
            self.inverses(fronts, band);
            band = next;
        }
    }

    fn panels_by_columns(&mut self, fronts: &[Tiled<'_>]) {
        for col in 0..fronts.first().map_or(0, |front| front.cols) {
            let (own, below) = (col..col + 1, col + 1..usize::MAX);
            self.panels(fronts, Job::UpdatePanel, below.clone(), own.clone());
            self.panels(fronts, Job::Panel, own.clone(), own.clone());
            self.panels(fronts, Job::FinishPanel, below, own.clone());
            self.inverses(fronts, own);
        }
    }

    fn block(&mut self, front: &Tiled<'_>) {
        let updates = front.large.front.updates as usize;
        let Some(job) = front.large.block_job.filter(|_| updates > 0) else { return };
        let side = (overhang(front.large.front) + updates).div_ceil(TILE);
        for left in (0..side).step_by(BLOCK_BAND) {
            for row in left..side {
                (left..(left + BLOCK_BAND).min(row + 1)).for_each(|col| self.push(front, job, row, col));
            }
        }
    }
}
