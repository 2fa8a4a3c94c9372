//! Dividing a tree among several *parts*, which are GPUs or MPI ranks, and into *pieces* that fit a part's memory.
//!
//! Low in the tree a piece is a set of whole subtrees, which one part factorizes level by level as it would a whole tree.
//! Above them each front is a piece of its own. It is cut into *block columns*, which are dealt out to the parts in turn.
//!
//! [`Division`] lists the pieces, and is the same on all parts. [`Part`] has one part's fronts and its work, in terms of
//! *blocks* of numbers. [`Schedule`] gives the blocks their places in the part's memory, its *pool*, and moves them to the
//! host and back if they do not all fit. `docs/internals/division.md` explains the method.

mod eviction;
mod factorization;
mod first_fit;
mod mapping;
mod part;
mod schedule;
mod solve;
mod step;
mod subtrees;
#[cfg(test)]
mod tests;
mod waits;

use std::ops::Range;

pub use part::{Part, PartPiece};
pub use schedule::{Schedule, WorkSpace};
pub use step::{Action, Addition, ColumnShape, Lane, MOST_TARGETS, Step, Target};

use super::{Front, TILE, Tree};
use crate::Result;
use subtrees::Subtrees;

/// A front that several parts share has about this many block columns for each, so that their shares differ little.
const COLUMNS_PER_PART: usize = 6;

/// The pool holds at least this many of a front's block columns: those being updated, and others on their way.
const COLUMNS_PER_POOL: usize = 6;

/// The pool holds at least this many pieces: one being factorized, one on its way out, and blocks that wait for parents.
const PIECES_PER_POOL: usize = 3;

/// No pool is smaller than the whole arena over this, which bounds the number of pieces and the traffic.
const MOST_POOLS_PER_ARENA: usize = 64;

/// What a tree is divided for. All parts must be given the same.
#[derive(Debug, Clone, Copy)]
pub struct Resources {
    /// The number of GPUs or ranks.
    pub parts: usize,
    /// The elements that the smallest pool holds, for each side of the factorization.
    pub pool: usize,
    /// The most columns in a block column, a multiple of `TILE`.
    pub widest: usize,
}

/// The pieces of a tree, each after all those under it.
pub struct Division {
    pieces: Vec<Piece>,
    pub resources: Resources,
}

enum Piece {
    Subtrees { part: usize, roots: Vec<usize> },
    Front(SplitFront),
}

/// A front that is cut into block columns.
struct SplitFront {
    index: usize,
    /// The parts that work on it or under it.
    group: Range<usize>,
    /// The block columns of the panel, and then those of the contribution block.
    columns: Vec<BlockColumn>,
    /// How many of them are the panel's.
    panels: usize,
}

struct BlockColumn {
    shape: ColumnShape,
    owner: usize,
}

impl Division {
    /// The tree must have neither tiers nor slack, and the pool must be at least [`Self::least_pool`].
    pub fn new(tree: &Tree, resources: Resources) -> Result<Self> {
        let (mapping, panels) = (mapping::map(tree, resources.parts), subtrees::panels_under(tree));
        let mut division = Self { pieces: Vec::new(), resources };
        for (part, roots) in mapping.subtrees.into_iter().enumerate() {
            division.add_subtrees(tree, &panels, part, roots)?;
        }
        for (index, group) in mapping.shared {
            division.add_front(&tree.fronts[index], index, group);
        }
        Ok(division)
    }

    /// The smallest pool for a tree whose whole arena has this many elements.
    pub fn least_pool(tree: &Tree, arena: usize) -> usize {
        let rows = tree.fronts.iter().map(Front::size).max().unwrap_or(0);
        (COLUMNS_PER_POOL * ColumnShape { top: 0, width: TILE, rows }.len()).max(arena / MOST_POOLS_PER_ARENA)
    }

    /// Adds one part's subtrees in postorder, which keeps few contribution blocks waiting. Subtrees that are too large
    /// together are halved, and one that is too large alone loses its root.
    fn add_subtrees(&mut self, tree: &Tree, panels: &[usize], part: usize, roots: Vec<usize>) -> Result<()> {
        enum Pending {
            Subtrees(Vec<usize>),
            Front(usize),
        }
        let (most, mut stack) = (self.resources.pool / PIECES_PER_POOL, vec![Pending::Subtrees(roots)]);
        while let Some(pending) = stack.pop() {
            let mut roots = match pending {
                Pending::Subtrees(roots) if roots.is_empty() => continue,
                Pending::Subtrees(roots) => roots,
                Pending::Front(index) => {
                    self.add_front(&tree.fronts[index], index, part..part + 1);
                    continue;
                }
            };
            let least: usize = roots.iter().map(|&root| panels[root]).sum();
            if least <= most && Subtrees::new(tree, &roots)?.layout.arena <= most {
                self.pieces.push(Piece::Subtrees { part, roots });
            } else if let [root] = roots[..] {
                stack.extend([Pending::Front(root), Pending::Subtrees(tree.fronts[root].child_indices().collect())]);
            } else {
                stack.extend([Pending::Subtrees(roots.split_off(roots.len() / 2)), Pending::Subtrees(roots)]);
            }
        }
        Ok(())
    }

    /// Cuts a front into block columns, and deals them out among a group of parts.
    fn add_front(&mut self, front: &Front, index: usize, group: Range<usize>) {
        let (size, pivots) = (front.size(), front.pivots as usize);
        let tile_columns =
            self.resources.pool / COLUMNS_PER_POOL / ColumnShape { top: 0, width: TILE, rows: size }.len();
        let balanced = if group.len() > 1 { size.div_ceil(COLUMNS_PER_PART * group.len()) } else { size };
        let width =
            balanced.next_multiple_of(TILE).min(self.resources.widest).min(tile_columns.max(1).saturating_mul(TILE));
        let cut = |columns: Range<usize>| {
            let shape = move |top: usize| ColumnShape { top, width: width.min(columns.end - top), rows: size - top };
            columns.step_by(width).map(shape)
        };
        let shapes = cut(0..pivots).chain(cut(pivots..size));
        // The first turn has the most work, so it moves on from front to front. A chain of small fronts stays on one part.
        let first_turn = if size > 2 * width { self.pieces.len() % group.len() } else { 0 };
        let columns = shapes
            .zip(group.clone().cycle().skip(first_turn))
            .map(|(shape, owner)| BlockColumn { shape, owner })
            .collect();
        self.pieces.push(Piece::Front(SplitFront { index, group, columns, panels: pivots.div_ceil(width) }));
    }
}
