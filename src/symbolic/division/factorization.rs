//! The tasks of one part's factorization, on blocks that have no places yet.
//!
//! Every part walks through the work of all parts in the same order, and keeps its own. So no two parts can wait for
//! each other: the earliest task that is not done waits for none that is not.

use std::collections::HashMap;
use std::ops::Range;

use super::{Action, Addition, ColumnShape, Division, Lane, PartPiece, Piece, SplitFront, Target};
use crate::matrix::Index;
use crate::symbolic::{Front, Layout, PlacedFront, Plan, Tree};

/// The owner of a block column sends it to up to this many parts itself. More parts pass it on from one to the next,
/// so that no link carries it twice. It is the number of other GPUs in a large machine.
const MOST_DIRECT: usize = 7;

/// The number of a block.
pub type Block = usize;

/// A step with blocks in place of ranges. It touches at most two, so any pool that holds three will do for it.
pub struct Task {
    pub action: Action,
    pub lane: Lane,
    /// The block that it reads, and the range within that.
    pub reads: Option<(Block, Range<usize>)>,
    pub writes: Option<Block>,
    /// The blocks that take the place of the one that it writes, each with its offset in that.
    pub leaves: Vec<(Block, usize)>,
    pub flops: f64,
}

/// A child of a front, and the pieces of its contribution block if it was split.
type Child = (usize, Option<Vec<Stored>>);

impl Task {
    pub fn blocks(&self) -> impl Iterator<Item = Block> + use<> {
        self.reads.as_ref().map(|(block, _)| *block).into_iter().chain(self.writes)
    }
}

#[derive(Default)]
pub struct Work {
    pub tasks: Vec<Task>,
    /// The length of each block.
    pub lengths: Vec<usize>,
    /// The block that holds the panels of each of the part's pieces. All other blocks end with their last use.
    pub panels: Vec<Block>,
}

/// Columns of a contribution block that are stored together, on one part.
struct Stored {
    columns: Range<usize>,
    stride: usize,
    owner: usize,
    /// It is known only to the owner.
    block: Option<Block>,
}

struct Walk<'a> {
    tree: &'a Tree,
    part: usize,
    plan: &'a Plan,
    pieces: &'a [PartPiece],
    work: Work,
    parent_rows: Vec<Index>,
    /// The contribution blocks that wait for their parents, by their fronts.
    waiting: HashMap<usize, Vec<Stored>>,
}

/// One part's work, and the rows that its additions go to.
pub fn work(
    tree: &Tree,
    division: &Division,
    part: usize,
    (plan, pieces): (&Plan, &[PartPiece]),
) -> (Work, Vec<Index>) {
    let mut walk =
        Walk { tree, part, plan, pieces, work: Work::default(), parent_rows: Vec::new(), waiting: HashMap::new() };
    for piece in &division.pieces {
        match piece {
            Piece::Subtrees { part: owner, roots } => walk.subtrees(*owner, roots),
            Piece::Front(split) => walk.front(split, division.resources.pool / 2),
        }
    }
    (walk.work, walk.parent_rows)
}

impl Walk<'_> {
    fn block(&mut self, len: usize) -> Block {
        self.work.lengths.push(len);
        self.work.lengths.len() - 1
    }

    fn push(
        &mut self,
        action: Action,
        lane: Lane,
        reads: Option<(Block, Range<usize>)>,
        writes: Option<Block>,
    ) -> &mut Task {
        self.work.tasks.push(Task { action, lane, reads, writes, leaves: Vec::new(), flops: 0.0 });
        self.work.tasks.last_mut().expect("one was just pushed")
    }

    /// Moves a range of a block between two parts, and gives its copy to the second. `block` is given on the first.
    fn transfer(&mut self, [from, to]: [usize; 2], block: Option<Block>, range: Range<usize>) -> Option<Block> {
        if from == self.part {
            self.push(Action::Send(to), Lane::Send, block.map(|block| (block, range.clone())), None);
        }
        let copy = (to == self.part).then(|| self.block(range.len()))?;
        self.push(Action::Receive(from), Lane::Receive, None, Some(copy)).writes
    }

    fn subtrees(&mut self, owner: usize, roots: &[usize]) {
        let mut leaves = Vec::new();
        let piece = self.pieces.get(self.work.panels.len()).filter(|_| owner == self.part);
        let own_roots = piece.map(|piece| self.plan.levels[piece.levels.end - 1].fronts.start);
        for (number, &root) in roots.iter().enumerate().filter(|&(_, &root)| self.tree.fronts[root].updates > 0) {
            let (front, mut stored) = (&self.tree.fronts[root], Vec::new());
            for strip in (PlacedFront { front, place: &Layout::shape_of(front) }).strips() {
                let block = own_roots.map(|first| {
                    let block = self.block(strip.stride * strip.columns.len());
                    leaves.push((block, self.plan.layout.places[first + number].block + strip.offset));
                    block
                });
                stored.push(Stored { columns: strip.columns, stride: strip.stride, owner, block });
            }
            self.waiting.insert(root, stored);
        }
        let Some(PartPiece { levels, .. }) = piece else { return };
        let ranges = &self.plan.layout.levels[levels.clone()];
        let panels_end = ranges[ranges.len() - 1].panels.end;
        let arena = ranges.iter().map(|level| level.blocks.end).fold(panels_end, usize::max);
        let (arena, panels) = (self.block(arena), self.block(panels_end));
        leaves.push((panels, 0));
        let fronts = self.plan.levels[levels.start].fronts.start..self.plan.levels[levels.end - 1].fronts.end;
        let flops = self.plan.fronts[fronts].iter().map(Front::flops).sum();
        let task = self.push(Action::Factorize(self.work.panels.len()), Lane::Compute, None, Some(arena));
        (task.leaves, task.flops) = (leaves, flops);
        self.work.panels.push(panels);
    }

    /// Goes through a front one *window* at a time: as many block columns as leave each part at most `room` elements.
    /// Earlier block columns pass by each window once (left-looking), and within it the work is right-looking.
    fn front(&mut self, split: &SplitFront, room: usize) {
        let front = &self.tree.fronts[split.index];
        let children: Vec<_> = front.child_indices().map(|child| (child, self.waiting.remove(&child))).collect();
        let columns =
            split.columns.iter().map(|column| (column.owner == self.part).then(|| self.block(column.shape.len())));
        let blocks: Vec<_> = columns.collect();
        let (mut start, mut maps) = (0, Vec::new());
        for &(child, _) in children.iter().filter(|_| blocks.iter().any(Option::is_some)) {
            maps.push(self.parent_rows.len());
            self.parent_rows.extend(&self.tree.parent_rows[self.tree.fronts[child].update_rows()]);
        }
        while start < blocks.len() && split.group.contains(&self.part) {
            let mut taken = vec![0; split.group.end];
            let fitting = split.columns[start..].iter().take_while(|column| {
                taken[column.owner] += column.shape.len();
                taken[column.owner] <= room
            });
            let window = start..start + fitting.count().max(1);
            for first in window.clone().step_by(split.group.len()) {
                self.assemble(split, &blocks, first..window.end.min(first + split.group.len()), (&children, &maps));
            }
            start = window.end;
            self.eliminate(split, &blocks, window);
        }
        let stored = split.columns.iter().zip(blocks).skip(split.panels).map(|(column, block)| {
            let first = column.shape.top - front.pivots as usize;
            Stored {
                columns: first..first + column.shape.width,
                stride: column.shape.stride(),
                owner: column.owner,
                block,
            }
        });
        self.waiting.insert(split.index, stored.collect());
    }

    /// Sets about one block column for each part to the sum of the children. All messages come before any addition, or
    /// each part would wait for the additions of the one before it.
    fn assemble(
        &mut self,
        split: &SplitFront,
        blocks: &[Option<Block>],
        round: Range<usize>,
        (children, maps): (&[Child], &[usize]),
    ) {
        let mut tasks = Vec::new();
        for (column, &block) in split.columns[round.clone()].iter().zip(&blocks[round]) {
            let target = column.shape;
            tasks.extend(block.map(|block| (Action::Clear, None, block)));
            for (number, (child, stored)) in children.iter().enumerate() {
                let rows = &self.tree.parent_rows[self.tree.fronts[*child].update_rows()];
                let [first, end] =
                    [target.top, target.top + target.width].map(|at| rows.partition_point(|&row| (row as usize) < at));
                for stored in stored.iter().flatten() {
                    let (top, stride) = (stored.columns.start, stored.stride);
                    let columns = first.max(top)..end.min(stored.columns.end);
                    if columns.is_empty() {
                        continue;
                    }
                    let range = (columns.start - top) * stride..(columns.end - top) * stride;
                    let source = match stored.owner == column.owner {
                        true => stored.block.map(|block| (block, range)),
                        false => self
                            .transfer([stored.owner, column.owner], stored.block, range.clone())
                            .map(|copy| (copy, 0..range.len())),
                    };
                    let addition = || Addition { columns, rows: top..rows.len(), stride, map: maps[number], target };
                    tasks.extend(block.map(|block| (Action::Add(addition()), source, block)));
                }
            }
        }
        tasks.into_iter().for_each(|(action, reads, block)| _ = self.push(action, Lane::Compute, reads, Some(block)));
    }

    /// Updates a window by every block column of the panel before its end, and factorizes those that are in it. Each is
    /// factorized and sent one turn ahead, while the one before it is still being applied.
    fn eliminate(&mut self, split: &SplitFront, blocks: &[Option<Block>], window: Range<usize>) {
        let sources = split.panels.min(window.end);
        let mut next = (sources > 0).then(|| self.offer(split, blocks, 0, &window));
        for source in 0..sources {
            let (mut copy, relays) = next.take().expect("each turn offers the next block column");
            let shape = split.columns[source].shape;
            for pair in relays.windows(2) {
                copy = self.transfer([pair[0], pair[1]], copy, 0..shape.len()).or(copy);
            }
            let update = |walk: &mut Self, target: usize, lane| {
                if let Some((source, block)) = copy.zip(blocks[target]) {
                    walk.update((source, shape), (block, split.columns[target].shape), lane);
                }
            };
            let mut targets = window.start.max(source + 1)..window.end;
            if source + 1 < sources {
                if targets.start == source + 1 {
                    update(self, source + 1, Lane::Panel);
                    targets.start += 1;
                }
                next = Some(self.offer(split, blocks, source + 1, &window));
            }
            targets.for_each(|target| update(self, target, Lane::Compute));
        }
    }

    /// Factorizes a block column if it is in the window, and sends it to the parts that it updates there. It gives this
    /// part's copy, and the parts along which it has yet to be passed on.
    fn offer(
        &mut self,
        split: &SplitFront,
        blocks: &[Option<Block>],
        source: usize,
        window: &Range<usize>,
    ) -> (Option<Block>, Vec<usize>) {
        let (owner, shape, mut copy) = (split.columns[source].owner, split.columns[source].shape, blocks[source]);
        if let Some(block) = copy.filter(|_| window.contains(&source)) {
            let task = self.push(Action::Factorize(self.work.panels.len()), Lane::Panel, None, Some(block));
            task.flops = (shape.rows - 2 * shape.width / 3) as f64 * (shape.width as f64).powi(2);
            self.work.panels.push(block);
        }
        let mut receivers = Vec::new();
        for column in split.columns[window.start.max(source + 1)..window.end].iter() {
            if column.owner != owner && !receivers.contains(&column.owner) {
                receivers.push(column.owner);
            }
        }
        let direct = if receivers.len() <= MOST_DIRECT { receivers.len() } else { 1 };
        for &receiver in &receivers[..direct] {
            copy = self.transfer([owner, receiver], blocks[source], 0..shape.len()).or(copy);
        }
        (copy, receivers.split_off(direct.saturating_sub(1)))
    }

    fn update(&mut self, (from, source): (Block, ColumnShape), (to, shape): (Block, ColumnShape), lane: Lane) {
        let action = Action::Update { source, targets: vec![Target { shape, at: 0 }] };
        let task = self.push(action, lane, Some((from, 0..source.len())), Some(to));
        task.flops = (2 * shape.rows - shape.width) as f64 * (shape.width * source.width) as f64;
    }
}
