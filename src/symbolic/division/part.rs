//! One part's fronts, in a numbering of its own.

use std::ops::Range;
use std::sync::Arc;

use super::factorization::{self, Work};
use super::subtrees::Subtrees;
use super::{BlockColumn, Division, Piece, Step, solve};
use crate::Result;
use crate::matrix::{Index, NONE, filled, held, reserve};
use crate::symbolic::layout::{LevelRanges, Place};
use crate::symbolic::{Entry, Front, Layout, Level, Plan, Tree};

/// What one part factorizes, and the work that that takes.
pub struct Part {
    /// The levels of one piece after those of another, with places that count from the start of each piece's block.
    ///
    /// A block column of a panel is a front without children, whose update rows are all the rows under its diagonal
    /// block. So the solves need nothing new for it.
    ///
    /// The part's own pivots come first. Then come the *ghosts*, which are the other parts' pivots in the fronts that it
    /// shares, and last some rows that receive messages. Entries keep the slots of the whole matrix.
    pub plan: Arc<Plan>,
    pub pieces: Vec<PartPiece>,
    /// The lists that [`Addition::map`](super::Addition::map) points into.
    pub parent_rows: Vec<Index>,
    pub(super) factorization: Work,
    pub(super) solve: Vec<Step>,
}

/// Some subtrees, or one block column of a panel.
pub struct PartPiece {
    pub levels: Range<usize>,
    pub is_column: bool,
    /// Its place among the pieces of all parts, which comes after that of any piece that it depends on.
    pub serial: usize,
}

impl Part {
    pub fn new(tree: &Tree, division: &Division, part: usize) -> Result<Self> {
        let mut builder = Builder::new(tree)?;
        let (mut serial, mut ghosts) = (0, Vec::new());
        for piece in &division.pieces {
            match piece {
                Piece::Subtrees { part: owner, roots } => {
                    if *owner == part {
                        builder.add_subtrees(Subtrees::new(tree, roots)?, serial)?;
                    }
                    serial += 1;
                }
                Piece::Front(split) => {
                    let front = &tree.fronts[split.index];
                    for (number, column) in split.columns[..split.panels].iter().enumerate() {
                        if column.owner == part {
                            builder.add_column(front, column, serial + number)?;
                        } else if split.group.contains(&part) {
                            ghosts.push(column.pivots(front));
                        }
                    }
                    serial += split.panels;
                }
            }
        }
        ghosts.into_iter().for_each(|pivots| builder.number(pivots));
        let Builder { mut own, layout, pieces, local, .. } = builder;
        own.rows.iter_mut().for_each(|row| *row = local[*row as usize]);
        let (solve, inbox) = solve::tasks(tree, division, part, (&local, own.size()));
        [&mut own.order, &mut own.row_order].into_iter().for_each(|order| order.resize(order.len() + inbox, 0));
        let plan = Arc::new(Plan { tree: Arc::new(own), layout });
        let (factorization, parent_rows) = factorization::work(tree, division, part, (&plan, &pieces));
        Ok(Self { plan, pieces, parent_rows, factorization, solve })
    }

    /// The fronts of a piece's last level. Their update rows belong to other pieces.
    pub fn roots(&self, piece: usize) -> Range<usize> {
        self.plan.levels[self.pieces[piece].levels.end - 1].fronts.clone()
    }

    /// The piece that eliminates one of the part's own pivots.
    pub fn piece_of(&self, pivot: Index) -> &PartPiece {
        let front = self.plan.front_of(pivot);
        &self.pieces[self.pieces.partition_point(|piece| self.plan.levels[piece.levels.end - 1].fronts.end <= front)]
    }

    /// Numbers the slots that its entries use from 0 in their order, and lists them. The whole matrix has `slots`.
    pub fn compress_slots(&mut self, slots: usize) -> Result<Vec<Index>> {
        let entries = &mut Arc::make_mut(&mut Arc::make_mut(&mut self.plan).tree).entries;
        let (mut numbers, mut used) = (filled(NONE, slots)?, Vec::new());
        let stored = entries.iter().flat_map(|entry| [entry.lower, entry.upper]).filter(|&slot| slot != NONE);
        stored.for_each(|slot| numbers[slot as usize] = 0);
        for (slot, number) in (0..).zip(&mut numbers).filter(|(_, number)| **number != NONE) {
            *number = used.len() as Index;
            used.push(slot);
        }
        for slot in entries.iter_mut().flat_map(|entry| [&mut entry.lower, &mut entry.upper]) {
            *slot = numbers.get(*slot as usize).copied().unwrap_or(NONE);
        }
        Ok(used)
    }

    /// The bytes of host memory that its index maps hold.
    pub fn bytes(&self) -> u64 {
        self.plan.bytes() + held(&self.parent_rows)
    }
}

impl BlockColumn {
    /// The places of its pivots in the whole tree's order.
    pub(super) fn pivots(&self, front: &Front) -> Range<usize> {
        front.first as usize + self.shape.top..front.first as usize + self.shape.top + self.shape.width
    }
}

struct Builder<'a> {
    tree: &'a Tree,
    /// Its update rows are in the whole tree's numbering until all pivots and ghosts have their numbers.
    own: Tree,
    layout: Layout,
    pieces: Vec<PartPiece>,
    /// The part's number for each place in the whole tree's order, or `NONE`.
    local: Vec<Index>,
}

impl<'a> Builder<'a> {
    fn new(tree: &'a Tree) -> Result<Self> {
        let own = Tree { entry_offsets: vec![0], ..Tree::default() };
        Ok(Self { tree, own, layout: Layout::default(), pieces: Vec::new(), local: filled(NONE, tree.size())? })
    }

    fn number(&mut self, pivots: Range<usize>) {
        self.local[pivots.clone()].iter_mut().zip(self.own.size() as Index..).for_each(|(local, k)| *local = k);
        self.own.order.extend(&self.tree.order[pivots.clone()]);
        self.own.row_order.extend(&self.tree.row_order[pivots]);
    }

    /// Adds pivots with their entries, for a front that starts at row `top` of the one that they had.
    fn add_pivots(&mut self, pivots: Range<usize>, top: Index) -> Result<()> {
        let offsets = &self.tree.entry_offsets[pivots.start..=pivots.end];
        let entries = &self.tree.entries[offsets[0] as usize..offsets[pivots.len()] as usize];
        let first = self.own.entries.len() as Index;
        reserve(&mut self.own.entries, entries.len())?;
        self.own.entries.extend(entries.iter().map(|entry| Entry { row: entry.row - top, ..*entry }));
        self.own.entry_offsets.extend(offsets[1..].iter().map(|end| first + (end - offsets[0])));
        self.number(pivots);
        Ok(())
    }

    fn add_subtrees(&mut self, Subtrees { forest, layout, originals }: Subtrees, serial: usize) -> Result<()> {
        let (before, first_level) = (self.own.fronts.len(), self.own.levels.len());
        for (front, index) in forest.fronts.into_iter().zip(originals) {
            let (original, shift) = (&self.tree.fronts[index], before as Index);
            let children = front.children.start + shift..front.children.end + shift;
            self.own.fronts.push(Front {
                first: self.own.size() as Index,
                children,
                rows_at: self.own.rows.len(),
                ..front
            });
            self.own.rows.extend(&self.tree.rows[original.update_rows()]);
            self.own.parent_rows.extend(&self.tree.parent_rows[original.update_rows()]);
            self.add_pivots(original.columns(), 0)?;
        }
        let shifted = |level: Level| Level { fronts: before + level.fronts.start..before + level.fronts.end };
        self.own.levels.extend(forest.levels.into_iter().map(shifted));
        self.layout.places.extend(layout.places);
        self.layout.levels.extend(layout.levels);
        self.pieces.push(PartPiece { levels: first_level..self.own.levels.len(), is_column: false, serial });
        Ok(())
    }

    fn add_column(&mut self, front: &Front, column: &BlockColumn, serial: usize) -> Result<()> {
        let (shape, pivots, index, own) = (column.shape, column.pivots(front), self.own.fronts.len(), &mut self.own);
        own.fronts.push(Front {
            first: own.size() as Index,
            pivots: shape.width as Index,
            updates: (shape.rows - shape.width) as Index,
            children: index as Index..index as Index,
            rows_at: own.rows.len(),
        });
        own.rows.extend(pivots.end as Index..front.first + front.pivots);
        own.rows.extend(&self.tree.rows[front.update_rows()]);
        own.parent_rows.resize(own.rows.len(), NONE);
        let panel_stride = shape.stride() as Index;
        self.layout.places.push(Place { panel: 0, panel_stride, block: 0, block_stride: 0, strip_width: 0 });
        self.layout.levels.push(LevelRanges { panels: 0..shape.stride() * shape.width, blocks: 0..0 });
        self.pieces.push(PartPiece { levels: own.levels.len()..own.levels.len() + 1, is_column: true, serial });
        own.levels.push(Level { fronts: index..index + 1 });
        self.add_pivots(pivots, shape.top as Index)
    }
}
