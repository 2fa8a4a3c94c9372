//! Elimination with known pivots, in place. It leaves U, −L, and −1 / U(k, k) in each pivot's place.
//!
//! Most of a circuit's columns are so short that looping over them costs more than their arithmetic. Their operations
//! are listed with all positions worked out, a level of independent pivots at a time. The *tail* that remains is
//! eliminated column by column, looking left.

use std::ops::Range;

use super::layout::{Layout, TAIL, sort_by_level};
use super::search::reciprocal;
use crate::Result;
use crate::matrix::{Index, filled, held, try_with_capacity};
use crate::numeric::{Element, size};
use crate::progress::Monitor;
use crate::symbolic::Sequence;

/// How many items one level has in each of the lists of a [`Replay`].
#[derive(Clone, Copy, Default)]
struct Level {
    pivots: usize,
    multipliers: usize,
    updates: usize,
}

/// The positions among the stored values of one column of the tail.
pub struct Column {
    row: Index,
    pivot: Index,
    lower: Range<Index>,
    /// The column's range of [`Replay::sources`].
    sources: Range<Index>,
}

/// An entry U(k, j) of the tail, and the column L(:, k) that it multiplies.
pub struct Source {
    row: Index,
    place: Index,
    lower: Range<Index>,
}

/// The operations of a factorization, with every operand given by its position among the stored values.
pub struct Replay {
    levels: Vec<Level>,
    pivots: Vec<Index>,
    /// The positions of an entry of L and of the pivot that divides it.
    multipliers: Vec<[Index; 2]>,
    /// The positions of B(i, j), L(i, k) and U(k, j), for the update B(i, j) −= L(i, k) U(k, j).
    updates: Vec<[Index; 3]>,
    tail: Vec<Column>,
    sources: Vec<Source>,
}

/// The largest multiplier and reciprocal pivot of an elimination, by size. Each is NaN if any was.
pub struct Extremes {
    pub multiplier: f64,
    pub reciprocal_pivot: f64,
}

impl Replay {
    /// `upper` has the position of each entry of U among the stored values.
    pub fn new(sequence: &Sequence, layout: &Layout, upper: &[Index], level_of: &[Index]) -> Result<Self> {
        let n = level_of.len();
        let mut row_lengths = filled(0, n)?;
        sequence.upper.indices.iter().for_each(|&k| row_lengths[k as usize] += 1);
        let mut listed: Vec<Index> = (0..n as Index).filter(|&k| level_of[k as usize] != TAIL).collect();
        sort_by_level(&mut listed, level_of);
        let listed: Vec<usize> = listed.into_iter().map(|k| k as usize).collect();

        let mut levels = filled(Level::default(), listed.last().map_or(0, |&k| level_of[k] as usize + 1))?;
        let mut multipliers = try_with_capacity(listed.iter().map(|&k| sequence.lower(k).len()).sum())?;
        let (mut next_update, mut total) = (filled(0, n)?, 0);
        for &k in &listed {
            let (level, lower) = (&mut levels[level_of[k] as usize], layout.lower(sequence, k));
            level.pivots += 1;
            level.multipliers += lower.len();
            level.updates += lower.len() * row_lengths[k];
            next_update[k] = total;
            total += lower.len() * row_lengths[k];
            multipliers.extend(lower.map(|place| [place, layout.pivots[k]]));
        }

        let (mut updates, mut place_of_row) = (filled([0; 3], total)?, filled(0, n)?);
        let in_tail = (0..n).filter(|&k| level_of[k] == TAIL).map(|k| row_lengths[k]).sum();
        let (mut tail, mut sources) = (try_with_capacity(n - listed.len())?, try_with_capacity(in_tail)?);
        for j in 0..n {
            let (lower, upper) =
                (layout.lower(sequence, j), sequence.upper(j).iter().zip(&upper[sequence.upper.slots(j)]));
            place_of_row[j] = layout.pivots[j];
            sequence.lower(j).iter().zip(lower.clone()).for_each(|(&i, place)| place_of_row[i as usize] = place);
            upper.clone().for_each(|(&i, &place)| place_of_row[i as usize] = place);
            let first = sources.len() as Index;
            for (&row, &place) in upper {
                let (k, lower) = (row as usize, layout.lower(sequence, row as usize));
                if level_of[k] == TAIL {
                    sources.push(Source { row, place, lower });
                    continue;
                }
                let own = &mut updates[next_update[k]..][..lower.len()];
                next_update[k] += lower.len();
                for ((update, &i), multiplier) in own.iter_mut().zip(sequence.lower(k)).zip(lower) {
                    *update = [place_of_row[i as usize], multiplier, place];
                }
            }
            if level_of[j] == TAIL {
                let sources = first..sources.len() as Index;
                tail.push(Column { row: j as Index, pivot: layout.pivots[j], lower, sources });
            }
        }
        let pivots = listed.iter().map(|&k| layout.pivots[k]).collect();
        Ok(Self { levels, pivots, multipliers, updates, tail, sources })
    }

    /// Factorizes the matrix in `factors`. `x` is work space for one column. The monitor advances by the entries of the
    /// tail.
    pub fn run<T: Element>(&self, layout: &Layout, factors: &mut [T], x: &mut [T], monitor: &Monitor) -> Extremes {
        // As integers, the bits of nonnegative floats are ordered as the floats are, with NaN last.
        let (mut largest_multiplier, mut largest_reciprocal) = (0, 0);
        let mut invert = |pivot: T| {
            let inverse = -reciprocal(pivot);
            largest_reciprocal = largest_reciprocal.max(size(inverse).to_bits());
            inverse
        };
        let mut divide = |entry: T, inverse: T| {
            let multiplier = entry * inverse;
            largest_multiplier = largest_multiplier.max(size(multiplier).to_bits());
            multiplier
        };

        const LISTED: &str = "the lists hold the items of every level";
        let (mut pivots, mut multipliers, mut updates) = (&self.pivots[..], &self.multipliers[..], &self.updates[..]);
        for level in &self.levels {
            for &pivot in pivots.split_off(..level.pivots).expect(LISTED) {
                factors[pivot as usize] = invert(factors[pivot as usize]);
            }
            for &[entry, pivot] in multipliers.split_off(..level.multipliers).expect(LISTED) {
                factors[entry as usize] = divide(factors[entry as usize], factors[pivot as usize]);
            }
            for &[target, l, u] in updates.split_off(..level.updates).expect(LISTED) {
                let term = factors[l as usize] * factors[u as usize];
                factors[target as usize] += term;
            }
        }

        let span = |range: &Range<Index>| range.start as usize..range.end as usize;
        for column in self.tail.iter().take_while(|own| monitor.advance(own.sources.len() + own.lower.len()).is_ok()) {
            let (sources, steps) = (&self.sources[span(&column.sources)], &layout.steps()[span(&column.lower)]);
            sources.iter().for_each(|source| x[source.row as usize] = factors[source.place as usize]);
            x[column.row as usize] = factors[column.pivot as usize];
            steps.iter().zip(&factors[span(&column.lower)]).for_each(|(step, &entry)| x[step.target as usize] = entry);
            for source in sources {
                let u = x[source.row as usize];
                factors[source.place as usize] = u;
                for (step, &l) in layout.steps()[span(&source.lower)].iter().zip(&factors[span(&source.lower)]) {
                    x[step.target as usize] += l * u;
                }
            }
            let inverse = invert(x[column.row as usize]);
            factors[column.pivot as usize] = inverse;
            for (step, entry) in steps.iter().zip(&mut factors[span(&column.lower)]) {
                *entry = divide(x[step.target as usize], inverse);
            }
        }
        Extremes {
            multiplier: f64::from_bits(largest_multiplier),
            reciprocal_pivot: f64::from_bits(largest_reciprocal),
        }
    }

    pub fn bytes(&self) -> u64 {
        let listed = held(&self.pivots) + held(&self.multipliers) + held(&self.updates);
        held(&self.levels) + listed + held(&self.tail) + held(&self.sources)
    }
}
