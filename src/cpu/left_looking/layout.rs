//! Where the factors are stored, which is the order in which a solve uses them.
//!
//! With y = b and z = 0 at first, solving B z = −b is a list of steps `w[target] += value * w[source]` on w = (y, z), one
//! for each stored value. They go block by block from the last. First y(i) += B(i, k) z(k) for the entries to the right of
//! the block, row by row. Then y(i) += −L(i, k) y(k) for each column k, and then, from the last column,
//! z(k) += −y(k) / U(k, k) and y(i) += U(i, k) z(k). Columns of two or three entries thus cost no loop of their own. The
//! list backwards, with each step's ends exchanged, solves with Bᵀ.
//!
//! In a [divided](super::parts) block the steps of L go part by part and end with the top, and those of U start with it.

use std::ops::Range;

use super::parts::DividedBlock;
use crate::Result;
use crate::matrix::{Index, Pattern, accumulate, check_size, filled, try_with_capacity};
use crate::order::positions;
use crate::symbolic::Sequence;

/// A pivot with at most this many entries in L has its updates listed one by one, so that list has at most this many
/// items for each entry of U. An estimate of the length at which a loop repays its overhead.
pub const LONGEST_LISTED: usize = 12;

/// The level that marks the *tail*: the pivots that have a long column of L, or that depend on a pivot which has.
pub const TAIL: Index = Index::MAX;

/// From this many entries outside its block, a row is summed in registers. Each of its steps would otherwise wait for the
/// last to reach memory. An estimate.
const LONG_ROW_ENTRIES: Index = 16;

/// Up to this many pivots are sorted by comparisons, which need no work space.
const FEW_PIVOTS: usize = 20;

/// One step of a solve: `w[target] += value * w[source]`.
#[derive(Clone, Copy, Default)]
pub struct Step {
    pub target: Index,
    pub source: Index,
}

pub struct Layout {
    steps: Vec<Step>,
    /// Where each column of L starts.
    lower: Vec<Index>,
    /// The position of each pivot among the stored values.
    pub pivots: Vec<Index>,
    /// The position among the stored values of each slot of the matrix.
    pub places: Vec<Index>,
    /// The steps of each long row outside the blocks, in their order. The parts of a divided block have none.
    pub long_rows: Vec<Range<Index>>,
    /// The divided blocks in the order of their steps. Each has the positions at which its parts' steps start and the
    /// last part's end, for L and for U.
    pub divided: Vec<(DividedBlock, [Vec<Index>; 2])>,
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
    /// Lays out a sequence whose `divided` blocks are listed in their order. It also returns the position among the
    /// stored values of each entry of U.
    pub fn new(
        pattern: &Pattern,
        sequence: &Sequence,
        mut divided: Vec<DividedBlock>,
        levels: &[Index],
    ) -> Result<(Self, Vec<Index>)> {
        let (n, columns) = (pattern.rows, pattern.transposed()?);
        let (row_of, col_of) = (positions(&sequence.row_order), positions(&sequence.order));
        let blocks = sequence.block_starts.windows(2).map(|ends| ends[0]..ends[1]);
        // The entries of a row that lie to the right of its block, as their columns and slots.
        let beside = |i: Index, block_end: Index| {
            let slots =
                if block_end as usize == n { 0..0 } else { pattern.slots(sequence.row_order[i as usize] as usize) };
            let cols = pattern.indices[slots.clone()].iter().map(|&col| col_of[col as usize]);
            cols.zip(slots).filter(move |&(k, _)| k >= block_end)
        };
        let outside = blocks.clone().map(|block| block.clone().map(|i| beside(i, block.end).count()).sum::<usize>());
        let len = n + sequence.lower.entries() + sequence.upper.entries() + outside.sum::<usize>();
        check_size("the number of entries in the left-looking factors", len)?;

        let (steps, places) = (try_with_capacity(len)?, filled(0, pattern.entries())?);
        let mut layout = Self {
            steps,
            lower: filled(0, n)?,
            pivots: filled(0, n)?,
            places,
            long_rows: Vec::new(),
            divided: Vec::new(),
        };
        let (mut upper, mut place_of_row) = (filled(0, sequence.upper.entries())?, filled(0, n)?);
        let mut by_level: Vec<Index> = (0..n as Index).collect();
        for block in blocks.rev() {
            let division = divided.pop_if(|division| division.end == block.end);
            let (parts, top) = (
                || division.iter().flat_map(DividedBlock::parts),
                division.as_ref().map_or(block.clone(), DividedBlock::top),
            );
            let mut stages: [Vec<Index>; 2] = Default::default();
            for columns in parts().chain([top.clone()]) {
                stages[0].extend(division.is_some().then(|| layout.next()));
                for i in columns.clone() {
                    let first = layout.next();
                    for (k, slot) in beside(i, block.end) {
                        layout.places[slot] = layout.push(i, n as Index + k);
                    }
                    if columns == top && layout.next() - first >= LONG_ROW_ENTRIES {
                        layout.long_rows.push(first..layout.next());
                    }
                }
                // Columns of one level are independent, so the processor overlaps their steps.
                let columns = &mut by_level[columns.start as usize..columns.end as usize];
                sort_by_level(columns, levels);
                columns.iter().for_each(|&k| layout.push_lower(sequence, k));
            }
            for rows in [top.clone()].into_iter().chain(parts()) {
                // The top's columns are solved first, and each part then takes their entries in its own rows.
                let from_top = if rows == top { 0..0 } else { top.clone() };
                from_top.for_each(|k| layout.push_upper(sequence, k, &rows, &mut upper));
                for &k in by_level[rows.start as usize..rows.end as usize].iter().rev() {
                    layout.pivots[k as usize] = layout.push(n as Index + k, k);
                    layout.push_upper(sequence, k, &rows, &mut upper);
                }
                stages[1].extend(division.is_some().then(|| layout.next()));
            }
            for col in block.start as usize..block.end as usize {
                place_of_row[col] = layout.pivots[col];
                let in_upper = sequence.upper(col).iter().zip(&upper[sequence.upper.slots(col)]);
                in_upper.for_each(|(&i, &at)| place_of_row[i as usize] = at);
                sequence.lower(col).iter().zip(layout.lower[col]..).for_each(|(&i, at)| place_of_row[i as usize] = at);
                let slots = columns.pattern.slots(sequence.order[col] as usize);
                for (&row, &slot) in columns.pattern.indices[slots.clone()].iter().zip(&columns.slots[slots]) {
                    // The entries above the block get their places when their rows' blocks come, which is later.
                    layout.places[slot as usize] = place_of_row[row_of[row as usize] as usize];
                }
            }
            layout.divided.extend(division.map(|division| (division, stages)));
        }
        Ok((layout, upper))
    }

    /// The position of the next step.
    #[inline]
    fn next(&self) -> Index {
        self.steps.len() as Index
    }

    #[inline]
    fn push(&mut self, target: Index, source: Index) -> Index {
        self.steps.push(Step { target, source });
        self.next() - 1
    }

    #[inline]
    fn push_lower(&mut self, sequence: &Sequence, k: Index) {
        self.lower[k as usize] = self.next();
        self.steps.extend(sequence.lower(k as usize).iter().map(|&target| Step { target, source: k }));
    }

    /// Adds the entries that a column of U has in these rows, and notes their positions in `upper`.
    #[inline]
    fn push_upper(&mut self, sequence: &Sequence, k: Index, rows: &Range<Index>, upper: &mut [Index]) {
        let (column, source) = (sequence.upper(k as usize), self.pivots.len() as Index + k);
        let skipped = if column.first() >= Some(&rows.start) { 0 } else { column.partition_point(|&i| i < rows.start) };
        let places = &mut upper[sequence.upper.slots(k as usize)][skipped..];
        for (&i, place) in column[skipped..].iter().take_while(|&&i| i < rows.end).zip(places) {
            *place = self.push(i, source);
        }
    }

    /// The step of each stored value, whose ends are under twice the size of the matrix. For an entry of L or U, the
    /// step's target is the entry's row.
    #[inline]
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The positions of a column of L among the stored values.
    #[inline]
    pub fn lower(&self, sequence: &Sequence, col: usize) -> Range<Index> {
        self.lower[col]..self.lower[col] + sequence.lower(col).len() as Index
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.steps[..])
            + size_of_val(&self.long_rows[..])
            + (2 * self.pivots.len() + self.places.len()) * size_of::<Index>()
    }
}

/// Sorts pivots by their levels, with the tail last, and keeps their order within each.
pub fn sort_by_level(pivots: &mut [Index], levels: &[Index]) {
    if pivots.len() <= FEW_PIVOTS {
        return pivots.sort_by_key(|&k| levels[k as usize]);
    }
    let of = |&k: &Index| levels[k as usize];
    let tail = pivots.iter().map(of).filter(|&level| level != TAIL).max().map_or(0, |level| level + 1);
    let (mut next, unsorted) = (vec![0; tail as usize + 2], pivots.to_vec());
    unsorted.iter().for_each(|k| next[of(k).min(tail) as usize + 1] += 1);
    accumulate(&mut next);
    for k in unsorted {
        let next = &mut next[of(&k).min(tail) as usize];
        pivots[*next as usize] = k;
        *next += 1;
    }
}
