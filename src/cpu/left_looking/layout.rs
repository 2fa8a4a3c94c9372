//! Where the factors are stored, which is the order in which a solve uses them.
//!
//! With y = b and z = 0 at first, solving B z = −b is a list of steps `w[target] += value * w[source]` on w = (y, z), one
//! for each stored value. Block by block from the last, they are y(i) += −L(i, k) y(k) for each column k, and then, from
//! the last column, z(k) += −y(k) / U(k, k) and y(i) += U(i, k) z(k), with B's entries above the block counted as U's.
//! Columns of two or three entries thus cost no loop of their own. The list backwards, with each step's ends exchanged,
//! solves with Bᵀ.

use std::ops::Range;

use crate::Result;
use crate::matrix::{Index, Pattern, check_size, filled};
use crate::numeric::Element;
use crate::order::positions;
use crate::symbolic::Sequence;

/// A pivot with at most this many entries in L has its updates listed one by one, so that list has at most this many
/// items for each entry of U. An estimate of the length at which a loop repays its overhead.
pub const LONGEST_LISTED: usize = 12;

/// The level that marks the *tail*: the pivots that have a long column of L, or that depend on a pivot which has.
pub const TAIL: Index = Index::MAX;

/// One step of a solve: `w[target] += value * w[source]`.
#[derive(Clone, Copy, Default)]
pub struct Step {
    pub target: Index,
    pub source: Index,
}

pub struct Layout {
    /// The step of each stored value. For an entry of L or U, the step's target is the entry's row.
    pub steps: Vec<Step>,
    /// Where each column of L starts.
    lower: Vec<Index>,
    /// The position of each pivot among the stored values. The pivot's column of U follows it.
    pub pivots: Vec<Index>,
    /// The position among the stored values of each slot of the matrix.
    pub places: Vec<Index>,
}

/// The level of each pivot. A pivot outside the tail depends only on pivots of lower levels.
pub fn levels(sequence: &Sequence) -> Result<Vec<Index>> {
    let mut levels: Vec<Index> = filled(0, sequence.order.len())?;
    for k in 0..levels.len() {
        let waits = sequence.upper(k).iter().map(|&i| levels[i as usize].saturating_add(1)).fold(levels[k], Index::max);
        levels[k] = if sequence.lower(k).len() > LONGEST_LISTED { TAIL } else { waits };
        for &i in sequence.lower(k) {
            levels[i as usize] = levels[i as usize].max(levels[k].saturating_add(1));
        }
    }
    Ok(levels)
}

impl Layout {
    pub fn new(pattern: &Pattern, sequence: &Sequence, levels: &[Index]) -> Result<Self> {
        let (n, columns, row_of) = (pattern.rows, pattern.transposed()?, positions(&sequence.row_order));
        let entries = |k: Index| {
            let slots = columns.pattern.slots(sequence.order[k as usize] as usize);
            slots.map(|at| (row_of[columns.pattern.indices[at] as usize], columns.slots[at]))
        };
        let blocks = sequence.block_starts.windows(2).map(|ends| ends[0]..ends[1]);
        let above = |block: Range<Index>| block.clone().flat_map(entries).filter(|&(i, _)| i < block.start).count();
        let len = n + sequence.lower.entries() + sequence.upper.entries() + blocks.clone().map(above).sum::<usize>();
        check_size("the number of entries in the left-looking factors", len)?;

        let (mut steps, mut places) = (filled(Step::default(), len)?, filled(0, pattern.entries())?);
        let (mut lower, mut pivots, mut place_of_row) = (filled(0, n)?, filled(0, n)?, filled(0, n)?);
        let (mut next, mut by_level) = (0, Vec::new());
        let mut push = |target: Index, source: Index| {
            steps[next as usize] = Step { target, source };
            next += 1;
            next - 1
        };
        for block in blocks.rev() {
            // Columns of one level are independent, so the processor overlaps their steps.
            by_level.clear();
            by_level.extend(block.clone());
            by_level.sort_by_key(|&k| levels[k as usize]);
            for &k in &by_level {
                let places = sequence.lower(k as usize).iter().map(|&i| push(i, k));
                lower[k as usize] = places.min().unwrap_or(0);
            }
            for &k in by_level.iter().rev() {
                let (z, col) = (n as Index + k, k as usize);
                pivots[col] = push(z, k);
                place_of_row[col] = pivots[col];
                sequence.upper(col).iter().for_each(|&i| place_of_row[i as usize] = push(i, z));
                sequence.lower(col).iter().zip(lower[col]..).for_each(|(&i, at)| place_of_row[i as usize] = at);
                for (i, slot) in entries(k) {
                    places[slot as usize] = if i < block.start { push(i, z) } else { place_of_row[i as usize] };
                }
            }
        }
        Ok(Self { steps, lower, pivots, places })
    }

    /// The positions of a column of L among the stored values.
    pub fn lower(&self, sequence: &Sequence, col: usize) -> Range<Index> {
        self.lower[col]..self.lower[col] + sequence.lower(col).len() as Index
    }

    /// The positions of a column of U among the stored values.
    pub fn upper(&self, sequence: &Sequence, col: usize) -> Range<Index> {
        self.pivots[col] + 1..self.pivots[col] + 1 + sequence.upper(col).len() as Index
    }

    /// Turns w = (b, 0) into (garbage, −B⁻¹ b) or, if `transposed`, w = (0, b) into (−B⁻ᵀ b, garbage).
    pub fn solve<T: Element>(&self, factors: &[T], w: &mut [T], transposed: bool) {
        let mut add = |to: Index, value: T, from: Index| {
            let term = value * w[from as usize];
            w[to as usize] += term;
        };
        let steps = self.steps.iter().zip(factors);
        if transposed {
            steps.rev().for_each(|(step, &value)| add(step.source, value, step.target));
        } else {
            steps.for_each(|(step, &value)| add(step.target, value, step.source));
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.steps[..]) + (2 * self.pivots.len() + self.places.len()) * size_of::<Index>()
    }
}
