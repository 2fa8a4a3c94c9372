//! Stretching dense rows into sparse ones (Grcar, 1990; Scott and Tůma, 2019).
//!
//! A dense row d x ≈ β is cut into p *pieces*, which are the nodes of a tree. Each edge gets a new unknown, a *link*:
//!
//! ```text
//!   √p (the piece's part of d) x + γ (its children's links − its own link) ≈ β / √p
//! ```
//!
//! The links cancel in the sum of the pieces, and can share out the residual in any way. Equal shares are best, and
//! their squares add up to that of the row's residual. So x is unchanged, and the stretched matrix has full rank just
//! if M has, whatever the rank of the sparse rows alone.
//!
//! The tree follows the elimination tree of the sparse rows, so a piece joins only columns that soon meet in a front.

use std::ops::Range;
use std::sync::Arc;

use crate::Result;
use crate::matrix::{Index, NONE, Pattern, accumulate, check_size, filled, held, reserve};
use crate::symbolic::Plan;

/// The least number of columns and links in a piece. Larger pieces need fewer links, but fill more. An estimate.
const PIECE: usize = 16;

/// What an entry of the stretched matrix holds. `dense` is an index into [`Stretching::dense`].
#[derive(Debug, Clone, Copy)]
pub enum Origin {
    /// The value in this slot of the caller's matrix.
    Sparse { slot: Index },
    /// √p times that.
    Piece { dense: Index, slot: Index },
    /// γ in the row of the parent piece, and −γ in the link's own.
    Link { dense: Index, own: bool },
}

/// A dense row of M.
#[derive(Debug, Clone)]
pub struct DenseRow {
    /// Its number, which the root of its pieces takes over.
    pub row: usize,
    /// The rows of its other pieces.
    pub others: Range<usize>,
}

impl DenseRow {
    /// √p.
    pub fn weight(&self) -> f64 {
        (self.others.len() as f64 + 1.0).sqrt()
    }
}

/// How a matrix is stretched. The new rows and columns of M follow the old ones, and there are equally many of each.
#[derive(Debug)]
pub struct Stretching {
    /// The stretched pattern, which is wide if the caller's is.
    pub pattern: Arc<Pattern>,
    /// What each of its slots holds.
    pub origins: Vec<Origin>,
    pub dense: Vec<DenseRow>,
    pub links: usize,
    /// The columns of M without the links, in their order of elimination.
    pub order: Vec<Index>,
}

impl Stretching {
    /// Stretches the `dense` rows of M, given the caller's slot of each of its entries and the plan for its other rows.
    /// It also returns an order of elimination for the stretched columns.
    pub fn new(
        m: &Pattern,
        slot: &dyn Fn(usize) -> Index,
        adjoint: bool,
        dense: &[usize],
        sparse: &Plan,
    ) -> Result<(Self, Vec<usize>)> {
        let groups = Groups::new(sparse, PIECE.max(dense.len()))?;
        let (mut entries, mut is_dense) = (Vec::new(), filled(false, m.rows)?);
        dense.iter().for_each(|&row| is_dense[row] = true);
        reserve(&mut entries, m.entries())?;
        for row in (0..m.rows).filter(|&row| !is_dense[row]) {
            entries.extend(m.slots(row).map(|at| (row as Index, m.indices[at], Origin::Sparse { slot: slot(at) })));
        }

        // A link is eliminated just before the pivots of the front at which its parent piece is complete.
        let mut turns = filled((0, NONE), m.cols)?;
        (0..).zip(&sparse.order).for_each(|(position, &col)| turns[col as usize].0 = position);
        let (mut rows, mut links) = (Vec::new(), 0);
        for (dense, &row) in (0..).zip(dense) {
            let (pieces, count) = groups.pieces(m.row(row), row as Index, m.rows + links)?;
            check_size("the number of rows and columns together", m.rows + m.cols + 2 * (links + count))?;
            reserve(&mut entries, m.row(row).len() + 2 * count)?;
            reserve(&mut turns, count)?;
            for (at, &col) in m.slots(row).zip(m.row(row)) {
                entries.push((
                    pieces[groups.of_column[col as usize] as usize],
                    col,
                    Origin::Piece { dense, slot: slot(at) },
                ));
            }
            for (&piece, &parent) in
                pieces.iter().zip(&groups.parents).filter(|&(&piece, &up)| piece != NONE && up != NONE)
            {
                let link = turns.len() as Index;
                entries.push((piece, link, Origin::Link { dense, own: true }));
                entries.push((pieces[parent as usize], link, Origin::Link { dense, own: false }));
                turns.push((groups.turns[parent as usize], parent));
            }
            rows.push(DenseRow { row, others: m.rows + links..m.rows + links + count });
            links += count;
        }
        check_size("the number of entries", entries.len())?;
        let mut order: Vec<usize> = (0..turns.len()).collect();
        order.sort_by_key(|&col| turns[col]);

        let mut shape = [m.rows + links, m.cols + links];
        if adjoint {
            shape.reverse();
            entries.iter_mut().for_each(|(row, col, _)| std::mem::swap(row, col));
        }
        entries.sort_unstable_by_key(|&(row, col, _)| (row, col));
        let mut offsets = filled(0, shape[0] + 1)?;
        entries.iter().for_each(|&(row, ..)| offsets[row as usize + 1] += 1);
        accumulate(&mut offsets);
        let (indices, origins) = entries.into_iter().map(|(_, col, origin)| (col, origin)).unzip();
        let pattern = Arc::new(Pattern { rows: shape[0], cols: shape[1], offsets, indices });
        Ok((Self { pattern, origins, dense: rows, links, order: sparse.postorder.clone() }, order))
    }

    pub fn bytes(&self) -> u64 {
        self.pattern.bytes() + held(&self.origins) + held(&self.dense) + held(&self.order)
    }
}

/// A column of M, or the link of a group.
#[derive(Clone, Copy)]
enum Member {
    Column(Index),
    Link(Index),
}

/// A tree of groups of columns, along which every dense row is cut. Children come before parents, and the root is last.
struct Groups {
    of_column: Vec<Index>,
    parents: Vec<Index>,
    /// For each group, the first pivot of the front at which it is complete.
    turns: Vec<Index>,
}

impl Groups {
    /// Walks up the fronts, and closes a group whenever it has `size` members.
    fn new(plan: &Plan, size: usize) -> Result<Self> {
        let mut groups = Self { of_column: filled(NONE, plan.order.len())?, parents: Vec::new(), turns: Vec::new() };
        let mut waiting = filled(Vec::new(), plan.fronts.len())?;
        for (at, front) in plan.fronts.iter().enumerate() {
            let below = front.children.clone().flat_map(|child| std::mem::take(&mut waiting[child as usize]));
            let mut members = groups.reduce(below.collect(), size, front.first);
            members.extend(plan.order[front.columns()].iter().map(|&col| Member::Column(col)));
            waiting[at] = if members.len() < size { members } else { vec![groups.close(&members, front.first)] };
        }
        let end = plan.order.len() as Index;
        let members = groups.reduce(waiting.into_iter().flatten().collect(), size, end);
        groups.close(&members, end);
        Ok(groups)
    }

    /// Replaces members by a balanced tree of groups until few are left.
    fn reduce(&mut self, mut members: Vec<Member>, size: usize, turn: Index) -> Vec<Member> {
        while members.len() >= 2 * size {
            members = members.chunks(size).map(|part| self.close(part, turn)).collect();
        }
        members
    }

    /// Makes a group, and returns its link.
    fn close(&mut self, members: &[Member], turn: Index) -> Member {
        let group = self.parents.len() as Index;
        for member in members {
            match *member {
                Member::Column(col) => self.of_column[col as usize] = group,
                Member::Link(child) => self.parents[child as usize] = group,
            }
        }
        self.parents.push(NONE);
        self.turns.push(turn);
        Member::Link(group)
    }

    /// The row of each group's piece for a dense row with these columns, or `NONE` if no column is in or under the
    /// group. The root gets the row `root`. The others are numbered from `first` on, and their number is returned too.
    fn pieces(&self, columns: &[Index], root: Index, first: usize) -> Result<(Vec<Index>, usize)> {
        let (mut pieces, mut count) = (filled(NONE, self.parents.len())?, 0);
        columns.iter().for_each(|&col| pieces[self.of_column[col as usize] as usize] = root);
        for (group, &parent) in self.parents.iter().enumerate() {
            if pieces[group] != NONE && parent != NONE {
                (pieces[group], pieces[parent as usize]) = ((first + count) as Index, root);
                count += 1;
            }
        }
        Ok((pieces, count))
    }
}
