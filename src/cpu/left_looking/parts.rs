//! Dividing a large diagonal block into *parts*, which a solve can give to different threads.
//!
//! A part is some subtrees of the elimination tree of L + U, so no entry joins two parts. The pivots above all parts are
//! the *top*. The division depends on the factors' pattern alone, so the bits of a solve do not depend on the threads.

use std::ops::Range;

use crate::Result;
use crate::matrix::{Index, NONE, Pattern, filled};
use crate::order::positions;
use crate::symbolic::Sequence;

/// Factors with fewer entries stay on the calling thread. A solve with this many takes about half a millisecond, which
/// is several times as long as waking the threads for each of its phases.
pub const LEAST_PARALLEL_FACTOR: usize = 1 << 18;

/// The numbers of parts that are tried in turn. Fewer parts leave a smaller top.
const PARTS: [usize; 3] = [48, 16, 6];

/// The parts must hold at least this share of a block's entries, since one thread solves the rest. An estimate.
const LEAST_SHARE_IN_PARTS: f64 = 0.25;

/// A block whose pivots are numbered part by part, with the top last.
pub struct DividedBlock {
    /// Where each part starts, followed by the start of the top.
    pub starts: Vec<Index>,
    pub end: Index,
}

impl DividedBlock {
    pub fn parts(&self) -> impl Iterator<Item = Range<Index>> {
        self.starts.windows(2).map(|ends| ends[0]..ends[1])
    }

    pub fn top(&self) -> Range<Index> {
        self.starts[self.starts.len() - 1]..self.end
    }
}

/// Divides the blocks that are worth it, and renumbers their pivots. That changes neither the pivots nor the fill.
pub fn divide(sequence: &mut Sequence) -> Result<Vec<DividedBlock>> {
    let entries = |block: &Range<usize>| {
        let of = |factor: &Pattern| (factor.offsets[block.end] - factor.offsets[block.start]) as usize;
        block.len() + of(&sequence.lower) + of(&sequence.upper)
    };
    let blocks = sequence.block_starts.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
    let large: Vec<_> = blocks.filter(|block| entries(block) >= LEAST_PARALLEL_FACTOR).collect();
    if large.is_empty() {
        return Ok(Vec::new());
    }
    let (parent, size) = (elimination_tree(sequence)?, sequence.order.len());
    let mut under = filled(0, size)?;
    for k in 0..size {
        under[k] += 1 + sequence.lower(k).len() + sequence.upper(k).len();
        if parent[k] != NONE {
            under[parent[k] as usize] += under[k];
        }
    }
    let (mut olds, mut divided, mut part_of) = (filled(0, size)?, Vec::new(), filled(NONE, size)?);
    olds.iter_mut().zip(0..).for_each(|(old, k)| *old = k);
    for block in large {
        let total = entries(&block);
        let Some(count) =
            PARTS.iter().find_map(|parts| assign(&block, (&parent, &under), total, total / parts, &mut part_of))
        else {
            continue;
        };
        let olds = &mut olds[block.clone()];
        olds.sort_by_key(|&k| part_of[k as usize]);
        let start = |part| (block.start + olds.partition_point(|&k| part_of[k as usize] < part)) as Index;
        divided.push(DividedBlock { starts: (0..=count).map(start).collect(), end: block.end as Index });
    }
    if !divided.is_empty() {
        renumber(sequence, &olds)?;
    }
    Ok(divided)
}

/// The parent of each pivot in the elimination tree of L + U, or `NONE` (Liu, 1990).
fn elimination_tree(sequence: &Sequence) -> Result<Vec<Index>> {
    let (size, rows_of_lower) = (sequence.order.len(), sequence.lower.transposed()?.pattern);
    let (mut parent, mut ancestor) = (filled(NONE, size)?, filled(NONE, size)?);
    for j in 0..size as Index {
        for &(mut k) in sequence.upper(j as usize).iter().chain(rows_of_lower.row(j as usize)) {
            while k < j {
                let next = std::mem::replace(&mut ancestor[k as usize], j);
                if next == NONE {
                    parent[k as usize] = j;
                }
                k = next;
            }
        }
    }
    Ok(parent)
}

/// Gives each pivot of a block its part, of at most `most` entries, or `NONE` for the top. `under` has the entries of
/// each subtree. It returns the number of parts, unless the top is too large for them to help.
fn assign(
    block: &Range<usize>,
    (parent, under): (&[Index], &[usize]),
    total: usize,
    most: usize,
    part_of: &mut [Index],
) -> Option<Index> {
    let (mut count, mut room, mut in_parts, mut top) = (0, 0, 0, 0);
    for k in block.clone().rev() {
        part_of[k] = part_of.get(parent[k] as usize).copied().unwrap_or(NONE);
        if under[k] > most {
            top += 1;
        } else if part_of[k] == NONE {
            if under[k] > room {
                (count, room) = (count + 1, most);
            }
            (part_of[k], room, in_parts) = (count - 1, room - under[k], in_parts + under[k]);
        }
    }
    let is_worth_it = count > 1 && in_parts as f64 >= LEAST_SHARE_IN_PARTS * total as f64;
    // Each part sums its terms for the top's rows apart, in the block's idle half of the work space.
    (is_worth_it && count as usize * top <= block.len()).then_some(count)
}

/// Puts the pivots in a new order that keeps each before its parent. `olds` has their old numbers.
fn renumber(sequence: &mut Sequence, olds: &[Index]) -> Result<()> {
    let new = positions(olds);
    for order in [&mut sequence.order, &mut sequence.row_order] {
        *order = olds.iter().map(|&old| order[old as usize]).collect();
    }
    for factor in [&mut sequence.lower, &mut sequence.upper] {
        *factor = factor.with_permuted_rows(olds)?;
        factor.indices.iter_mut().for_each(|index| *index = new[*index as usize]);
        factor.offsets.windows(2).for_each(|ends| factor.indices[ends[0] as usize..ends[1] as usize].sort());
    }
    Ok(())
}
