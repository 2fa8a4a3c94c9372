//! The graph of A + Aᵀ.

use crate::Result;
use crate::matrix::{Index, NONE, Pattern, check_size, filled};

/// An undirected graph without loops. Each edge is listed at both ends, and each list ascends.
///
/// Its vertices and its list entries each number at most `MAX_SIZE`, so every index also fits an `i32`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Graph {
    pub(super) offsets: Vec<Index>,
    pub(super) adjacent: Vec<Index>,
}

impl Graph {
    /// The graph of A + Aᵀ, for a square A.
    pub fn new(pattern: &Pattern) -> Result<Self> {
        check_size("the number of unknowns", pattern.rows)?;
        let transpose = transpose(pattern)?;
        let mut offsets = filled(0, pattern.rows + 1)?;
        let mut adjacent = Vec::with_capacity(pattern.entries());
        for vertex in 0..pattern.rows {
            let (mut row, mut column) = (pattern.row(vertex), transpose.row(vertex));
            while !(row.is_empty() && column.is_empty()) {
                let (in_row, in_column) = (*row.first().unwrap_or(&NONE), *column.first().unwrap_or(&NONE));
                let next = in_row.min(in_column);
                row = &row[usize::from(in_row == next)..];
                column = &column[usize::from(in_column == next)..];
                if next as usize != vertex {
                    adjacent.push(next);
                }
            }
            offsets[vertex + 1] = adjacent.len() as Index;
        }
        check_size("the number of entries in A + Aᵀ", adjacent.len())?;
        Ok(Self { offsets, adjacent })
    }

    pub fn vertices(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn edges(&self) -> usize {
        self.adjacent.len() / 2
    }

    #[inline]
    pub fn neighbours(&self, vertex: Index) -> &[Index] {
        &self.adjacent[self.offsets[vertex as usize] as usize..self.offsets[vertex as usize + 1] as usize]
    }

    /// The subgraph on `kept`, which ascends. `label` holds the place in `kept` of each kept vertex, and `NONE` for
    /// their other neighbours.
    pub(super) fn induced(&self, kept: &[Index], label: &[Index]) -> Self {
        let mut offsets = Vec::with_capacity(kept.len() + 1);
        let mut adjacent = Vec::new();
        offsets.push(0);
        for &vertex in kept {
            adjacent.extend(self.neighbours(vertex).iter().map(|&u| label[u as usize]).filter(|&u| u != NONE));
            offsets.push(adjacent.len() as Index);
        }
        Self { offsets, adjacent }
    }
}

/// The pattern of Aᵀ, by a counting sort.
fn transpose(pattern: &Pattern) -> Result<Pattern> {
    let mut offsets: Vec<Index> = filled(0, pattern.cols + 1)?;
    for &col in &pattern.indices {
        offsets[col as usize] += 1;
    }
    for col in 0..pattern.cols {
        offsets[col + 1] += offsets[col];
    }
    // Each offset now marks the end of its column, and moves to the start as the column fills backwards.
    let mut indices = filled(0, pattern.entries())?;
    for row in (0..pattern.rows).rev() {
        for &col in pattern.row(row) {
            offsets[col as usize] -= 1;
            indices[offsets[col as usize] as usize] = row as Index;
        }
    }
    Ok(Pattern { rows: pattern.cols, cols: pattern.rows, offsets, indices })
}
