//! Left-looking LU with threshold partial pivoting, in time proportional to its arithmetic (Gilbert and Peierls, 1988).
//!
//! Column j of the factors is x = L \ B(:, j), whose entries are the rows that B(:, j) reaches in the graph of L.

use std::ops::Range;

use super::threshold::{PivotTest, Threshold};
use crate::backend::Findings;
use crate::matrix::{Index, NONE, Pattern, check_size, filled};
use crate::numeric::{Element, Number, larger, size};
use crate::order::{Blocks, Scaling, positions};
use crate::progress::{Monitor, Phase};
use crate::symbolic::Sequence;
use crate::{Error, Result};

/// Progress is reported after this many columns, since reading the clock takes as long as a short column does.
const COLUMNS_PER_REPORT: Index = 8;

/// Factorizes the diagonal blocks of the scaled matrix in double precision, and returns the pivots. In each column, the
/// row that `blocks` expects is kept as the pivot if it passes the threshold. A column that only a long row can serve
/// is delayed to the end of its block, since that row would fill all the rows that follow it.
///
/// A column without a pivot shows the matrix to be singular only if the entries have not grown much. After much growth,
/// the result is `None`.
pub fn search<T: Element>(
    pattern: &Pattern,
    values: &[T],
    scaling: &Scaling,
    blocks: &Blocks,
    threshold: Threshold,
    monitor: &Monitor,
) -> Result<Option<Sequence>> {
    monitor.start(Phase::Factorizing, pattern.rows as f64)?;
    let (n, columns) = (pattern.rows, pattern.transposed()?);
    let (mut row_order, mut place) = (blocks.row_order.clone(), positions(&blocks.row_order));
    let (mut order, mut test) = (blocks.order.clone(), PivotTest::new(pattern, values, threshold));
    let (mut lower, mut reach) = (Lower::<T::Wide>::new(n)?, Reach::new(n)?);
    let mut upper = Pattern { rows: n, cols: n, offsets: filled(0, n + 1)?, indices: Vec::new() };
    // A circuit's factors have about as many entries as its matrix, so most searches never have to move them.
    reserve(&mut lower.entries, pattern.entries())?;
    reserve(&mut upper.indices, pattern.entries())?;
    let mut x = filled(T::Wide::default(), n)?;
    // The largest sum of sizes in a column of the matrix, and the largest entry of U.
    let (mut norm, mut largest) = (f64::MIN_POSITIVE, 0.0);
    // The column, its block, and the number of that block's columns that have been delayed.
    let (mut j, mut block, mut delayed) = (0, 0, 0);
    while (j as usize) < n {
        if j == blocks.starts[block + 1] {
            (block, delayed) = (block + 1, 0);
        }
        let (start, end, unknown) = (blocks.starts[block], blocks.starts[block + 1], order[j as usize] as usize);
        reach.eliminated.clear();
        reach.candidates.clear();
        let mut sum = 0.0;
        for (&row, &slot) in columns.pattern.row(unknown).iter().zip(&columns.slots[columns.pattern.slots(unknown)]) {
            if place[row as usize] >= start {
                let value = values[slot as usize].widen();
                x[row as usize] = value.scaled(scaling.rows[row as usize]).scaled(scaling.cols[unknown]);
                sum += size(x[row as usize]);
                reach.extend(row, j, &place, &lower);
            }
        }
        norm = norm.max(sum);
        for &k in reach.eliminated.iter().rev() {
            let u = std::mem::take(&mut x[row_order[k as usize] as usize]);
            largest = larger(largest, size(u));
            lower.column(k).iter().for_each(|&(row, l)| x[row as usize] -= l * u);
        }

        let expected = row_order[j as usize];
        let Some(pivot) = test.choose(unknown, expected, &reach.candidates, |row| size(x[row as usize]))? else {
            let modest = Findings::is_modest(largest / norm, f64::EPSILON);
            return if modest { Err(Error::Singular { unknown }) } else { Ok(None) };
        };
        // Delayed columns may end up dense, and the square of this many is no more than the size of the block.
        if test.is_long(pivot) && !test.is_long(expected) && delayed < (end - start).isqrt().min(end - j - 1) {
            reach.candidates.iter().for_each(|&row| x[row as usize] = T::Wide::default());
            reach.forget(&row_order);
            [&mut order, &mut row_order].into_iter().for_each(|list| list[j as usize..end as usize].rotate_left(1));
            (j..end).for_each(|k| place[row_order[k as usize] as usize] = k);
            delayed += 1;
            monitor.poll()?;
            continue;
        }
        // The displaced row is now expected where the pivot's was.
        row_order.swap(j as usize, place[pivot as usize] as usize);
        place.swap(expected as usize, pivot as usize);

        let inverse = reciprocal(std::mem::take(&mut x[pivot as usize]));
        reserve(&mut lower.entries, reach.candidates.len())?;
        let below = reach.candidates.iter().filter(|&&row| row != pivot);
        lower.push(j, below.map(|&row| (row, std::mem::take(&mut x[row as usize]) * inverse)));
        reach.eliminated.iter().for_each(|&k| lower.prune(k, j, &place));
        reach.eliminated.sort_unstable();
        reserve(&mut upper.indices, reach.eliminated.len())?;
        upper.indices.extend(&reach.eliminated);
        upper.offsets[j as usize + 1] = upper.indices.len() as Index;
        j += 1;
        if j % COLUMNS_PER_REPORT == 0 {
            monitor.advance(COLUMNS_PER_REPORT as usize)?;
        }
    }
    monitor.finish(Phase::Factorizing)?;
    upper.indices.shrink_to_fit();
    let block_starts = blocks.starts.clone();
    Ok(Some(Sequence { row_order, order, block_starts, lower: lower.into_pattern(&place)?, upper }))
}

/// 1 / z, without overflow in the squares.
#[inline]
pub fn reciprocal<T: Element>(z: T) -> T {
    if !T::IS_COMPLEX {
        return T::from_complex(z.real_part().recip().into());
    }
    let inverse = size(z).recip();
    let z = z.to_complex() * inverse;
    T::from_complex(z.conj() * (inverse / z.norm_sqr()))
}

/// Reserves space for `more` entries of a factor, or fails where `push` would abort.
fn reserve<T>(factor: &mut Vec<T>, more: usize) -> Result<()> {
    check_size("the number of entries in a left-looking factor", factor.len() + more)?;
    crate::matrix::reserve(factor, more)
}

/// The columns of L so far, with A's row numbers.
struct Lower<T> {
    offsets: Vec<Index>,
    entries: Vec<(Index, T)>,
    /// For each pruned column, how many of its first entries a depth-first search has to follow. It is `NONE` for a
    /// column that has not been pruned.
    followed: Vec<Index>,
}

impl<T: Copy> Lower<T> {
    fn new(n: usize) -> Result<Self> {
        Ok(Self { offsets: filled(0, n + 1)?, entries: Vec::new(), followed: filled(NONE, n)? })
    }

    fn column(&self, k: Index) -> &[(Index, T)] {
        &self.entries[self.offsets[k as usize] as usize..self.offsets[k as usize + 1] as usize]
    }

    /// The entries of a column that a depth-first search follows.
    #[inline]
    fn edges(&self, k: Index) -> Range<usize> {
        let (start, end) = (self.offsets[k as usize], self.offsets[k as usize + 1]);
        start as usize..end.min(start.saturating_add(self.followed[k as usize])) as usize
    }

    fn push(&mut self, j: Index, column: impl Iterator<Item = (Index, T)>) {
        self.entries.extend(column);
        self.offsets[j as usize + 1] = self.entries.len() as Index;
    }

    /// Symmetric pruning (Eisenstat and Liu, 1992): if both U(k, j) and L(j, k) are entries, the later rows of column k
    /// are reached through column j, and need not be followed from column k.
    fn prune(&mut self, k: Index, j: Index, place: &[Index]) {
        if self.followed[k as usize] != NONE {
            return;
        }
        let column = &mut self.entries[self.offsets[k as usize] as usize..self.offsets[k as usize + 1] as usize];
        if column.iter().any(|&(row, _)| place[row as usize] == j) {
            let mut kept = 0;
            for at in 0..column.len() {
                if place[column[at].0 as usize] <= j {
                    column.swap(kept, at);
                    kept += 1;
                }
            }
            self.followed[k as usize] = kept as Index;
        }
    }

    fn into_pattern(self, place: &[Index]) -> Result<Pattern> {
        let (n, mut indices) = (place.len(), filled(0, self.entries.len())?);
        indices.iter_mut().zip(&self.entries).for_each(|(index, &(row, _))| *index = place[row as usize]);
        self.offsets.windows(2).for_each(|ends| indices[ends[0] as usize..ends[1] as usize].sort_unstable());
        Ok(Pattern { rows: n, cols: n, offsets: self.offsets, indices })
    }
}

/// The structure of one column, by depth-first search.
struct Reach {
    /// The earlier pivots that update this column, in reverse topological order.
    eliminated: Vec<Index>,
    /// The rows that are not pivots yet.
    candidates: Vec<Index>,
    /// The last column that reached each row.
    seen: Vec<Index>,
    /// The pivots being searched, each with the edges that it has yet to follow.
    path: Vec<(Index, Range<usize>)>,
}

impl Reach {
    fn new(n: usize) -> Result<Self> {
        Ok(Self { eliminated: Vec::new(), candidates: Vec::new(), seen: filled(NONE, n)?, path: Vec::new() })
    }

    /// Unmarks the rows that were reached, so that another column can take the place of this one.
    fn forget(&mut self, row_order: &[Index]) {
        let rows = self.eliminated.iter().map(|&k| &row_order[k as usize]).chain(&self.candidates);
        rows.for_each(|&row| self.seen[row as usize] = NONE);
    }

    /// Adds every row that is reachable from one entry of column j.
    #[inline]
    fn extend<T: Copy>(&mut self, row: Index, j: Index, place: &[Index], lower: &Lower<T>) {
        let Some(mut k) = self.visit(row, j, place) else { return };
        let mut edges = lower.edges(k);
        loop {
            if let Some(edge) = edges.next() {
                if let Some(deeper) = self.visit(lower.entries[edge].0, j, place) {
                    self.path.push((k, edges));
                    (k, edges) = (deeper, lower.edges(deeper));
                }
                continue;
            }
            self.eliminated.push(k);
            let Some(above) = self.path.pop() else { return };
            (k, edges) = above;
        }
    }

    /// Marks a row, and gives its pivot if it has one that is still to be searched.
    #[inline]
    fn visit(&mut self, row: Index, j: Index, place: &[Index]) -> Option<Index> {
        if std::mem::replace(&mut self.seen[row as usize], j) != j {
            match place[row as usize] {
                k if k < j => return Some(k),
                _ => self.candidates.push(row),
            }
        }
        None
    }
}
