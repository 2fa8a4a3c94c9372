//! Ordering a small piece by approximate minimum fill (Rothberg and Eisenstat, 1998).
//!
//! The separators around the piece count among its vertices' neighbours (Pellegrini, Roman and Amestoy, 2000). The
//! elimination graph is held outright, as a row of bits for each vertex.

use crate::matrix::{Index, NONE};
use crate::order::{Graph, reduced::hash};

/// The most vertices in a piece that is ordered here instead of being dissected. Half as many save 0.4% of the fill,
/// and take 10% longer.
pub const MAX_VERTICES: usize = 128;

/// Fills `order` with the graph's vertices `originals`, in their order of elimination.
pub fn order(graph: &Graph, originals: &[Index], order: &mut [Index]) {
    let size = originals.len();
    if size == 1 {
        return order.copy_from_slice(originals);
    }
    let (mut rows, words) = bit_rows(graph, originals);
    let mut keys: Vec<i32> =
        rows.chunks(words).enumerate().map(|(vertex, row)| key(count(row), 1, 0, vertex)).collect();
    let (mut reach, mut clique) = (vec![0; words], vec![0; words]);
    let mut step = 0;
    while step < size {
        let pivot = keys.iter().fold(i32::MAX, |least, &key| least.min(key)) as usize % MAX_VERTICES;
        reach.copy_from_slice(&rows[pivot * words..][..words]);
        clique.copy_from_slice(&reach);
        // Eliminate the pivot, and with it each neighbour that has no neighbours outside the pivot's own.
        for vertex in members(&reach, size) {
            if rows[vertex * words..][..words].iter().zip(&reach).all(|(row, reach)| row & !reach == 0) {
                (order[step], keys[vertex]) = (originals[vertex], i32::MAX);
                clique[vertex / 64] &= !(1 << (vertex % 64));
                step += 1;
            }
        }
        let clique_size = count(&clique);
        for vertex in members(&clique, size) {
            let row = &mut rows[vertex * words..][..words];
            row.iter_mut().zip(&reach).zip(&clique).for_each(|((row, reach), clique)| *row = *row & !reach | clique);
            keys[vertex] = key(count(row), clique_size, step, vertex);
        }
    }
}

/// A vertex's key, by which the least is eliminated first. Its leading bits are those of a float that counts the pairs
/// of neighbours not known to be joined. `row` and `clique` are sizes that count the vertex too. Ties go to the vertex
/// whose key has been unchanged for longest, which keeps the tree shallow.
#[inline]
fn key(row: u32, clique: u32, step: usize, vertex: usize) -> i32 {
    let pairs = |members: u32| (members as f32 - 1.0) * (members as f32 - 2.0);
    let fill = (pairs(row) - pairs(clique)).abs().to_bits() as usize;
    (fill - fill % (MAX_VERTICES * MAX_VERTICES) + step * MAX_VERTICES + vertex) as i32
}

#[inline]
fn count(row: &[u64]) -> u32 {
    row.iter().map(|word| word.count_ones()).sum()
}

/// The bits of a row that are set and come before `size`.
#[inline]
fn members(row: &[u64], size: usize) -> impl Iterator<Item = usize> {
    let mut bits = (u128::from(row[0]) | u128::from(*row.get(1).unwrap_or(&0)) << 64) & u128::MAX >> (128 - size);
    std::iter::from_fn(move || {
        let member = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(member)
    })
}

/// The closed neighbourhood of each of `originals` as a row of bits, and the number of words in a row. The vertices of
/// `originals` have the first bits.
fn bit_rows(graph: &Graph, originals: &[Index]) -> (Vec<u64>, usize) {
    let entries: usize = originals.iter().map(|&original| graph.neighbours(original).len()).sum();
    // A hash table from vertices of the whole graph to bits.
    let mut table = vec![(NONE, 0); (originals.len() + entries + entries / 4).next_power_of_two()];
    let (mask, mut count) = (table.len() - 1, 0);
    let mut bit = |original: Index| {
        let mut at = (hash(original) >> 32) as usize & mask;
        while table[at].0 != original {
            if table[at].0 == NONE {
                table[at] = (original, count);
                count += 1;
            } else {
                at = (at + 1) & mask;
            }
        }
        table[at].1
    };
    originals.iter().for_each(|&original| _ = bit(original));
    let mut bits: Vec<Index> = Vec::with_capacity(entries);
    originals.iter().for_each(|&original| bits.extend(graph.neighbours(original).iter().map(|&other| bit(other))));
    let words = (count as usize).div_ceil(64);
    let (mut rows, mut bits) = (vec![0; originals.len() * words], bits.into_iter());
    for (vertex, (row, &original)) in (0..).zip(rows.chunks_mut(words).zip(originals)) {
        for bit in bits.by_ref().take(graph.neighbours(original).len()).chain([vertex]) {
            row[bit as usize / 64] |= 1 << (bit % 64);
        }
    }
    (rows, words)
}
