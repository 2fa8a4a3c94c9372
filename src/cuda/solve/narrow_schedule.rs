//! The launches of the two triangular solves for one right-hand side.
//!
//! A small front is solved by one block. A large front is solved one inverted diagonal block at a time: a product with
//! the inverse gives that block's unknowns, and a second product subtracts their terms from the other rows. A launch
//! holds one such step of every large front in the level.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::cuda::Tuning;
use crate::cuda::tables::{Tile, VectorLayout, append};
use crate::matrix::Index;
use crate::symbolic::{Level, PlacedFront, Plan, TILE};

/// For each class of small fronts, the largest sum of a front's rows and pivots, and the threads in a block.
const SMALL_CLASSES: [(usize, usize); 2] = [(64, 32), (320, 128)];

/// The rows that one block of a gather kernel owns.
const GATHER_ROWS: usize = 256;

/// An estimate of the number of threads that keep enough loads in flight to fill the memory bus of a large GPU.
const BUSY_THREADS: usize = 1 << 17;

/// One block's product with a piece of a panel. Mirrors `Product` in `kernels/solve/narrow_large.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Product {
    matrix: u64,
    stride: Index,
    rows: Index,
    cols: Index,
    input: Index,
    output: Index,
    inverse: Index,
}

/// A launch, with its range of tiles or of products.
#[derive(Debug, Clone)]
pub enum Step {
    Small { forward: bool, tiles: Range<usize>, threads: usize, shared_rows: usize },
    Gather { forward: bool, tiles: Range<usize> },
    Multiply { products: Range<usize>, threads: usize },
    MultiplyAdjoint { products: Range<usize>, lanes: usize },
}

/// Stages of parallel branches, as [`Graph::record`](crate::device::Graph::record) takes them.
#[derive(Default)]
pub struct SolveSchedule {
    pub stages: Vec<Vec<Vec<Step>>>,
    pub tiles: Vec<Tile>,
    pub products: Vec<Product>,
    /// The size of the blocks that the inverses' diagonals are made of.
    grain: usize,
}

/// A large front, and the rows of the vectors where its x, its y and its update rows start.
struct Large<'a> {
    index: usize,
    front: PlacedFront<'a>,
    x: usize,
    y: usize,
    work: usize,
}

/// A part of a panel, and the rows of the vectors that its product reads and writes.
struct Piece<'a> {
    front: PlacedFront<'a>,
    rows: Range<usize>,
    cols: Range<usize>,
    input: usize,
    output: usize,
}

impl Large<'_> {
    fn piece(&self, rows: Range<usize>, cols: Range<usize>, input: usize, output: usize) -> Piece<'_> {
        Piece { front: self.front, rows, cols, input, output }
    }

    fn pivots(&self) -> usize {
        self.front.pivots as usize
    }
}

impl Piece<'_> {
    /// Whether this is a diagonal block, in whose place the panel holds the inverse.
    fn is_inverse(&self) -> bool {
        self.rows == self.cols
    }

    fn product(&self, rows: Range<usize>, cols: Range<usize>, input: usize, output: usize) -> Product {
        Product {
            matrix: (self.front.place.panel + rows.start + cols.start * self.front.place.panel_stride as usize) as u64,
            stride: self.front.place.panel_stride,
            rows: rows.len() as Index,
            cols: cols.len() as Index,
            input: input as Index,
            output: output as Index,
            inverse: self.is_inverse().into(),
        }
    }
}

fn chunks(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(len).map(move |start| start..range.end.min(start + len))
}

impl SolveSchedule {
    pub fn new(plan: &Plan, layout: VectorLayout, tuning: &Tuning, grain: usize) -> Self {
        Self::of_fronts(plan, layout, tuning, grain, |level| level.fronts.clone())
    }

    /// The schedule for the fronts that `fronts_of` chooses in each level.
    pub fn of_fronts<Chosen: ExactSizeIterator<Item = usize>>(
        plan: &Plan,
        layout: VectorLayout,
        tuning: &Tuning,
        grain: usize,
        fronts_of: impl Fn(&Level) -> Chosen,
    ) -> Self {
        let (mut schedule, mut backward) = (Self { grain, ..Self::default() }, Vec::new());
        let inverse = tuning.inverse_tiles * TILE;
        for (number, level) in plan.levels.iter().enumerate() {
            let (mut classes, mut large) = (vec![Vec::new(); SMALL_CLASSES.len()], Vec::new());
            let few = fronts_of(level).len() <= tuning.few_fronts;
            for (index, front) in fronts_of(level).map(|index| (index, plan.front(index))) {
                let (pivots, x, work) = (front.pivots as usize, front.first as usize, layout.work(plan, number, index));
                let fits = front.size() * pivots <= tuning.small_solve && pivots <= inverse;
                let mut fitting =
                    (0..SMALL_CLASSES.len()).filter(|&c| fits && front.size() + pivots <= SMALL_CLASSES[c].0);
                match if few { fitting.next_back() } else { fitting.next() } {
                    Some(class) => classes[class].push((index, front.size() + pivots)),
                    None => large.push(Large { index, front, x, y: layout.size + x, work }),
                }
            }
            let (mut up, mut down) = (Vec::new(), Vec::new());
            if !large.is_empty() {
                up.push(schedule.forward(&large, inverse));
                down.push(schedule.backward(&large, inverse));
            }
            for (fronts, (_, threads)) in classes.iter().zip(SMALL_CLASSES).rev() {
                let Some(shared_rows) = fronts.iter().map(|&(_, rows)| rows).max() else { continue };
                let tiles = append(&mut schedule.tiles, fronts.iter().map(|&(index, _)| Tile::new(index, 0, 0)));
                up.push(vec![Step::Small { forward: true, tiles: tiles.clone(), threads, shared_rows }]);
                down.push(vec![Step::Small { forward: false, tiles, threads, shared_rows }]);
            }
            schedule.stages.push(up);
            backward.push(down);
        }
        schedule.stages.extend(backward.into_iter().rev());
        schedule
    }

    fn forward(&mut self, large: &[Large<'_>], inverse: usize) -> Vec<Step> {
        let mut steps = vec![self.gather(large, true)];
        for blocks in diagonal_blocks(large, inverse) {
            // y = L₁ \ x
            let inverses = blocks.iter().map(|(f, b)| f.piece(b.clone(), b.clone(), f.x + b.start, f.y + b.start));
            steps.push(self.multiply_adjoint(inverses.collect()));
            // Subtract L y from the later pivot rows and the update rows.
            let below = blocks.iter().flat_map(|(f, b)| {
                let later = f.piece(b.end..f.pivots(), b.clone(), f.y + b.start, f.x + b.end);
                [later, f.piece(f.pivots()..f.front.size(), b.clone(), f.y + b.start, f.work)]
            });
            steps.push(self.multiply(below.collect()));
        }
        steps
    }

    fn backward(&mut self, large: &[Large<'_>], inverse: usize) -> Vec<Step> {
        // Subtract Rᴴ x, for the x of the update rows, from y.
        let below = large.iter().map(|f| f.piece(f.pivots()..f.front.size(), 0..f.pivots(), f.work, f.y));
        let mut steps = vec![self.gather(large, false), self.multiply_adjoint(below.collect())];
        for blocks in diagonal_blocks(large, inverse).iter().rev() {
            // x = R₁ᴴ \ y
            let inverses = blocks.iter().map(|(f, b)| f.piece(b.clone(), b.clone(), f.y + b.start, f.x + b.start));
            steps.push(self.multiply(inverses.collect()));
            // Subtract Rᴴ x, for the x of this block, from the earlier rows of y.
            let left = blocks.iter().map(|(f, b)| f.piece(b.clone(), 0..b.start, f.x + b.start, f.y));
            steps.push(self.multiply_adjoint(left.collect()));
        }
        steps
    }

    fn gather(&mut self, large: &[Large<'_>], forward: bool) -> Step {
        let tiles = large.iter().flat_map(|f| {
            let rows = if forward { f.front.size() } else { f.front.updates as usize };
            (0..rows.div_ceil(GATHER_ROWS)).map(|row| Tile::new(f.index, row, 0))
        });
        Step::Gather { forward, tiles: append(&mut self.tiles, tiles) }
    }

    fn multiply(&mut self, mut pieces: Vec<Piece<'_>>) -> Step {
        pieces.retain(|piece| !piece.rows.is_empty() && !piece.cols.is_empty());
        let wanted = threads_per_sum(pieces.iter().map(|piece| (piece.rows.len(), piece.cols.len())));
        let grain = self.grain;
        let products = pieces.iter().flat_map(|piece| {
            chunks(piece.rows.clone(), 32).map(move |rows| {
                let skipped = rows.start - piece.rows.start;
                let left = if piece.is_inverse() { skipped - skipped % grain } else { 0 };
                piece.product(rows, piece.cols.start + left..piece.cols.end, piece.input + left, piece.output + skipped)
            })
        });
        Step::Multiply { products: append(&mut self.products, products), threads: 32 * wanted.clamp(2, 32) }
    }

    fn multiply_adjoint(&mut self, mut pieces: Vec<Piece<'_>>) -> Step {
        pieces.retain(|piece| !piece.rows.is_empty() && !piece.cols.is_empty());
        let wanted = threads_per_sum(pieces.iter().map(|piece| (piece.cols.len(), piece.rows.len())));
        let lanes = wanted.clamp(16, 256);
        let grain = self.grain;
        let products = pieces.iter().flat_map(|piece| {
            chunks(piece.cols.clone(), 256 / lanes).map(move |cols| {
                let rows = if piece.is_inverse() {
                    piece.rows.start..cols.end.next_multiple_of(grain).min(piece.rows.end)
                } else {
                    piece.rows.clone()
                };
                let output = piece.output + cols.start - piece.cols.start;
                piece.product(rows, cols, piece.input, output)
            })
        });
        Step::MultiplyAdjoint { products: append(&mut self.products, products), lanes }
    }
}

/// For each step, the fronts that have a diagonal block left, each with the columns of that block.
fn diagonal_blocks<'a, 'f>(large: &'a [Large<'f>], inverse: usize) -> Vec<Vec<(&'a Large<'f>, Range<usize>)>> {
    let mut steps = vec![Vec::new(); large.iter().map(|f| f.pivots().div_ceil(inverse)).max().unwrap_or(0)];
    for front in large {
        steps.iter_mut().zip(chunks(0..front.pivots(), inverse)).for_each(|(step, block)| step.push((front, block)));
    }
    steps
}

/// How many threads should share each sum, given the number and the length of the sums in each piece: enough to fill
/// the device and to keep the longest sum from outlasting the rest, but not fewer than eight terms each.
fn threads_per_sum(pieces: impl Iterator<Item = (usize, usize)>) -> usize {
    let (terms, longest) = pieces.fold((0, 1), |(terms, longest), (sums, len)| (terms + sums * len, len.max(longest)));
    let terms_each = (terms / BUSY_THREADS).clamp(8, 64);
    longest.div_ceil(terms_each).next_power_of_two()
}
