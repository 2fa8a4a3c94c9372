//! The graph of A + Aᵀ.

use std::mem::replace;

use rayon::prelude::*;

use super::{
    PARALLEL_ENTRIES, copies, filled_in_parallel, for_each_in_parallel, lists_per_task, rows_in_parallel, split,
};
use crate::Result;
use crate::matrix::{Index, NONE, Pattern, check_size};

/// An undirected graph without loops. Each edge is listed at both ends, and each list ascends.
///
/// It has at most `MAX_SIZE` vertices and at most as many list entries, so every index also fits an `i32`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Graph {
    pub(super) offsets: Vec<Index>,
    pub(super) adjacent: Vec<Index>,
}

impl Graph {
    /// The graph of A + Aᵀ, for a square A.
    pub fn new(pattern: &Pattern) -> Result<Self> {
        check_size("the number of unknowns", pattern.rows)?;
        if pattern.entries() < PARALLEL_ENTRIES {
            return Self::by_merging(pattern);
        }
        let absent = absent_mirrors(pattern);
        Self::from_lists(pattern.rows, 1 + (pattern.entries() + absent.len()) / pattern.rows.max(1), |vertex, list| {
            let start = list.len();
            list.extend(pattern.row(vertex as usize).iter().filter(|&&other| other != vertex));
            let stored = list.len();
            let mirrors = &absent[absent.partition_point(|&(row, _)| row < vertex)..];
            list.extend(mirrors.iter().take_while(|&&(row, _)| row == vertex).map(|&(_, col)| col));
            if list.len() > stored {
                list[start..].sort();
            }
        })
    }

    /// The same on one thread, by merging each row with that of the transpose.
    fn by_merging(pattern: &Pattern) -> Result<Self> {
        let transposed = pattern.transposed()?.pattern;
        let (mut offsets, mut adjacent, mut len) = (vec![0; pattern.rows + 1], vec![0; 2 * pattern.entries()], 0);
        for (vertex, end) in offsets[1..].iter_mut().enumerate() {
            let (row, column, mut i, mut j) = (pattern.row(vertex), transposed.row(vertex), 0, 0);
            while i < row.len() || j < column.len() {
                let (a, b) = (*row.get(i).unwrap_or(&NONE), *column.get(j).unwrap_or(&NONE));
                adjacent[len] = a.min(b);
                (i, j, len) =
                    (i + usize::from(a <= b), j + usize::from(b <= a), len + usize::from(a.min(b) as usize != vertex));
            }
            *end = len as Index;
        }
        adjacent.truncate(len);
        Ok(Self { offsets, adjacent })
    }

    /// The graph in which `push(vertex, list)` appends the neighbours of a vertex, about `degree` of them.
    pub(super) fn from_lists(
        vertices: usize,
        degree: usize,
        push: impl Fn(Index, &mut Vec<Index>) + Sync,
    ) -> Result<Self> {
        let per_task = lists_per_task(degree).max(vertices / 256);
        let mut offsets = filled_in_parallel(0, vertices + 1)?;
        let mut parts: Vec<_> = offsets[1..].chunks_mut(per_task).map(|ends| (ends, Vec::new())).collect();
        for_each_in_parallel(&mut parts, 1, |task, (ends, part)| {
            // Growing a local list keeps the tasks from writing to each other's cache lines.
            let mut entries = Vec::with_capacity(degree * ends.len());
            for (vertex, end) in (task * per_task..).zip(&mut **ends) {
                push(vertex as Index, &mut entries);
                *end = entries.len() as Index;
            }
            *part = entries;
        });
        Ok(Self { adjacent: concatenate(parts)?, offsets })
    }

    /// As [`from_lists`](Self::from_lists), with neighbours in any order, repeated, or equal to the vertex itself.
    pub(super) fn from_loose_lists(
        vertices: usize,
        degree: usize,
        push: impl Fn(Index, &mut Vec<Index>) + Sync,
    ) -> Result<Self> {
        Self::from_lists(vertices, degree, |vertex, list| {
            let start = list.len();
            push(vertex, list);
            list[start..].sort_unstable();
            let mut previous = vertex;
            let redundant = |&mut other: &mut Index| replace(&mut previous, other) == other || other == vertex;
            list.extract_if(start.., redundant).for_each(drop);
        })
    }

    /// The subgraph on these vertices, which ascend.
    pub(super) fn induced(&self, vertices: &[Index]) -> Result<Self> {
        let mut labels = copies(NONE, self.vertices());
        (0..).zip(vertices).for_each(|(label, &vertex)| labels[vertex as usize] = label);
        let degree = 1 + self.mean_degree() * vertices.len() / self.vertices().max(1);
        Self::from_lists(vertices.len(), degree, |label, list| {
            let labels = self.neighbours(vertices[label as usize]).iter().map(|&other| labels[other as usize]);
            list.extend(labels.filter(|&other| other != NONE));
        })
    }

    /// Whether two vertices are adjacent and their other neighbours are the same.
    pub fn are_twins(&self, a: Index, b: Index) -> bool {
        let (low, high) = (a.min(b), a.max(b));
        let (of_low, of_high) = (self.neighbours(low), self.neighbours(high));
        // Twins share their first neighbour, unless that is one of them. This rules out most others at once.
        if of_low.len() != of_high.len() || (of_low.first() != of_high.first() && of_high.first() != Some(&low)) {
            return false;
        }
        let (Ok(early), Ok(late)) = (of_high.binary_search(&low), of_low.binary_search(&high)) else { return false };
        early <= late
            && of_low[..early] == of_high[..early]
            && of_low[early..late] == of_high[early + 1..=late]
            && of_low[late + 1..] == of_high[late + 1..]
    }

    pub fn vertices(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn edges(&self) -> usize {
        self.adjacent.len() / 2
    }

    /// The average length of a list, as a measure of work: at least 1.
    pub fn mean_degree(&self) -> usize {
        1 + self.adjacent.len() / self.offsets.len()
    }

    #[inline]
    pub fn neighbours(&self, vertex: Index) -> &[Index] {
        &self.adjacent[self.offsets[vertex as usize] as usize..self.offsets[vertex as usize + 1] as usize]
    }
}

/// Joins the entries that the tasks of [`Graph::from_lists`] made, and shifts each task's offsets to match.
fn concatenate(parts: Vec<(&mut [Index], Vec<Index>)>) -> Result<Vec<Index>> {
    let mut total = 0;
    let starts: Vec<usize> = parts.iter().map(|(_, part)| (total, total += part.len()).0).collect();
    check_size("the number of entries in a graph", total)?;
    let mut entries = filled_in_parallel(0, total)?;
    let places = split(&mut entries, parts.iter().map(|(_, part)| part.len()));
    for_each_in_parallel(&mut places.into_iter().zip(parts).collect::<Vec<_>>(), 1, |task, (place, (ends, part))| {
        place.copy_from_slice(part);
        ends.iter_mut().for_each(|end| *end += starts[task] as Index);
    });
    Ok(entries)
}

/// The row and column of each entry that is not stored though its mirror image is, in order.
fn absent_mirrors(pattern: &Pattern) -> Vec<(Index, Index)> {
    if pattern.is_symmetric() {
        return Vec::new();
    }
    let mirrors = |row: usize| {
        let unmatched = pattern.row(row).iter().filter(move |&&col| pattern.find(col as usize, row).is_none());
        unmatched.map(move |&col| (col, row as Index))
    };
    let mut mirrors: Vec<_> = rows_in_parallel(pattern).flat_map_iter(mirrors).collect();
    mirrors.par_sort_unstable();
    mirrors
}
