//! Room in a tree for pivots that are delayed to a front's parent.
//!
//! A front's *slack* is some spare update rows. Each belongs to a *spare unknown*, which the parent eliminates after its
//! own. A spare unknown has a diagonal entry of 1 and nothing else, until a delayed pivot moves into it.
//! `kernels/factor/delay.cuh` does that, and `docs/internals/delayed-pivots.md` explains why the system stays the same.

use bytemuck::{Pod, Zeroable};

use super::rows::parent_rows;
use super::{Entry, Front, Level, TILE, Tree};
use crate::Result;
use crate::matrix::{Index, NONE, check_size};

/// The spare rows of one front. Mirrors `FrontSlack` in `kernels/common/front.cuh`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct FrontSlack {
    /// The pivots from this one on are spare unknowns of the fronts below.
    pub own_pivots: Index,
    /// The first spare row, counted from the top of the front.
    pub first_row: Index,
    pub rows: Index,
    /// The pivots that failed their test in the last factorization, whether or not a spare row was left for them.
    pub failures: Index,
}

/// What a tree with spare unknowns has besides its fronts. In its orders they are numbered after the caller's unknowns.
#[derive(Debug, Clone, PartialEq)]
pub struct Slack {
    pub fronts: Vec<FrontSlack>,
    /// The number of the caller's unknowns.
    pub unknowns: usize,
    /// The order of elimination, with each spare unknown replaced by one of the caller's from the front that it serves.
    pub named_order: Vec<Index>,
}

/// Where a front's unknowns go in the larger tree.
#[derive(Clone, Copy, Default)]
struct Shift {
    /// The spare unknowns that it passes to its parent. A front that only sums its children passes on theirs.
    passed: Index,
    /// The position of the first of those in the order of elimination.
    passed_at: Index,
    /// The spare unknowns that it eliminates.
    received: Index,
    first: Index,
}

impl Tree {
    /// The number of the caller's unknowns, without any spare ones.
    pub fn unknowns(&self) -> usize {
        self.slack.as_ref().map_or(self.size(), |slack| slack.unknowns)
    }

    /// The caller's unknown that stands for each pivot in reports.
    pub fn named_order(&self) -> &[Index] {
        self.slack.as_ref().map_or(&self.order, |slack| &slack.named_order)
    }

    /// Whether [`Self::with_slack`] serves this tree, and some pivot has rows below its diagonal tile.
    pub fn can_use_slack(&self) -> bool {
        let has_rows_below = |front: &Front| front.updates > 0 || front.pivots as usize > TILE;
        self.border == 0 && self.tiers.is_none() && self.fronts.iter().any(has_rows_below)
    }

    /// The same tree with up to this many spare rows in each front. The fronts keep their indices.
    ///
    /// A root of one tile needs none, since its pivoting is complete. A larger root gets a new parent for its own.
    pub fn with_slack(&self, wanted: &[Index]) -> Result<Self> {
        let mut shifts = self.count_spare_unknowns(wanted);
        let spare: usize = shifts.iter().map(|shift| shift.received as usize).sum();
        let of_roots = self.fronts.iter().zip(&shifts).filter(|(front, _)| front.updates == 0);
        let spare = spare + of_roots.map(|(_, shift)| shift.passed as usize).sum::<usize>();
        check_size("the number of unknowns, with those for delayed pivots", self.size() + spare)?;
        self.place_spare_unknowns(&mut shifts);

        let moved = self.fronts.iter().zip(&shifts).flat_map(|(front, shift)| shift.first..shift.first + front.pivots);
        let moved: Vec<Index> = moved.collect();
        let mut larger = Builder::new(self, self.size() + spare);
        for (front, shift) in self.fronts.iter().zip(&shifts) {
            larger.add_front(front, shift, &moved);
        }
        for (index, (front, shift)) in (0..).zip(self.fronts.iter().zip(&shifts)) {
            if front.updates == 0 && shift.passed > 0 {
                let parent = Front { first: 0, pivots: 0, updates: 0, children: index..index + 1, rows_at: 0 };
                let shift = Shift { first: shift.passed_at, received: shift.passed, ..Shift::default() };
                larger.add_front(&parent, &shift, &moved);
            }
        }
        larger.finish()
    }

    fn count_spare_unknowns(&self, wanted: &[Index]) -> Vec<Shift> {
        let mut shifts = vec![Shift::default(); self.fronts.len()];
        for (index, front) in self.fronts.iter().enumerate() {
            let from_children: Index = shifts[front.child_indices()].iter().map(|child| child.passed).sum();
            let pivots = front.pivots + from_children;
            let (received, passed) = match front.pivots {
                0 => (0, from_children),
                _ if front.updates == 0 && pivots as usize <= TILE => (from_children, 0),
                _ => (from_children, wanted[index].min(pivots)),
            };
            shifts[index] = Shift { passed, received, ..Shift::default() };
        }
        shifts
    }

    fn place_spare_unknowns(&self, shifts: &mut [Shift]) {
        let mut next = 0;
        for (front, shift) in self.fronts.iter().zip(&mut *shifts) {
            (shift.first, next) = (next, next + front.pivots + shift.received);
        }
        for (_, root) in self.fronts.iter().zip(&mut *shifts).filter(|(front, _)| front.updates == 0) {
            (root.passed_at, next) = (next, next + root.passed);
        }
        for (index, front) in self.fronts.iter().enumerate().rev() {
            let mut next = if front.pivots > 0 { shifts[index].first + front.pivots } else { shifts[index].passed_at };
            for child in &mut shifts[front.child_indices()] {
                (child.passed_at, next) = (next, next + child.passed);
            }
        }
    }
}

/// The larger tree, as it is made front by front.
struct Builder<'a> {
    old: &'a Tree,
    new: Tree,
    slack: Slack,
    next_spare: Index,
}

impl<'a> Builder<'a> {
    fn new(old: &'a Tree, size: usize) -> Self {
        let Tree { factor_entries, flops, .. } = *old;
        let new = Tree { levels: old.levels.clone(), entry_offsets: vec![0], factor_entries, flops, ..Tree::default() };
        let slack = Slack { fronts: Vec::new(), unknowns: old.size(), named_order: vec![0; size] };
        Self { old, new, slack, next_spare: old.size() as Index }
    }

    /// `moved` has the new position of each of the old tree's pivots.
    fn add_front(&mut self, front: &Front, &Shift { passed, passed_at, received, first }: &Shift, moved: &[Index]) {
        let (old, new, pivots) = (self.old, &mut self.new, front.pivots + received);
        let (rows_at, rows) = (new.rows.len(), &old.rows[front.update_rows()]);
        let (before, after) = rows.split_at(rows.partition_point(|&row| moved[row as usize] < passed_at));
        new.rows.extend(before.iter().map(|&row| moved[row as usize]));
        new.rows.extend(passed_at..passed_at + passed);
        new.rows.extend(after.iter().map(|&row| moved[row as usize]));
        new.fronts.push(Front { first, pivots, updates: front.updates + passed, rows_at, ..front.clone() });

        let gap = front.pivots + before.len() as Index;
        let lowered = |row| row + if row < front.pivots { 0 } else { received } + if row < gap { 0 } else { passed };
        for column in front.columns() {
            new.entries.extend(old.column(column).iter().map(|entry| Entry { row: lowered(entry.row), ..*entry }));
            new.entry_offsets.push(new.entries.len() as Index);
            new.order.push(old.order[column]);
            new.row_order.push(old.row_order[column]);
            self.slack.named_order[moved[column] as usize] = old.order[column];
        }
        for (row, spare) in (front.pivots..pivots).zip(self.next_spare..) {
            new.entries.push(Entry { row, lower: NONE, upper: NONE });
            new.entry_offsets.push(new.entries.len() as Index);
            new.order.push(spare);
            new.row_order.push(spare);
        }
        self.next_spare += received;

        let rows = if front.pivots > 0 { passed } else { 0 };
        if let Some(last) = front.columns().last() {
            self.slack.named_order[passed_at as usize..][..rows as usize].fill(old.order[last]);
        }
        self.slack.fronts.push(FrontSlack { own_pivots: front.pivots, first_row: gap + received, rows, failures: 0 });
    }

    fn finish(self) -> Result<Tree> {
        let Self { old, mut new, slack, .. } = self;
        let added = old.fronts.len()..new.fronts.len();
        new.levels.extend((!added.is_empty()).then_some(Level { fronts: added }));
        Ok(Tree { parent_rows: parent_rows(&new.fronts, &new.rows)?, slack: Some(slack), ..new })
    }
}
