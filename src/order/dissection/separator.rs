//! A vertex separator, and what makes one better than another.

use rayon::prelude::*;

use super::weighted::Weighted;
use crate::matrix::Index;
use crate::order::{ITEMS_PER_TASK, tabulate};

/// 0, 1 or [`SEPARATOR`].
pub type Side = u8;

pub const SEPARATOR: Side = 2;

/// A division of a graph's vertices in which no edge joins side 0 to side 1.
#[derive(Clone)]
pub struct Separator {
    pub sides: Vec<Side>,
    /// The vertices of the separator itself.
    pub members: Vec<Index>,
    /// The weights of the two sides and of the separator.
    pub weights: [Index; 3],
}

impl Separator {
    /// The same separator in a finer graph, whose vertices were merged into `clusters`.
    pub fn project(&self, clusters: &[Index]) -> Self {
        let sides = tabulate(clusters.len(), |vertex| self.sides[clusters[vertex] as usize]);
        let (all, is_member) = (0..sides.len() as Index, |&vertex: &Index| sides[vertex as usize] == SEPARATOR);
        let members = if all.len() <= 32 * ITEMS_PER_TASK {
            all.filter(is_member).collect()
        } else {
            all.into_par_iter().with_min_len(16 * ITEMS_PER_TASK).filter(is_member).collect()
        };
        Self { sides, members, weights: self.weights }
    }

    /// Moves a vertex and its weight to another side. The caller must update `members`.
    pub fn shift(&mut self, graph: &Weighted, vertex: Index, side: Side) {
        let old = std::mem::replace(&mut self.sides[vertex as usize], side);
        self.weights[old as usize] -= graph.weights[vertex as usize];
        self.weights[side as usize] += graph.weights[vertex as usize];
    }

    pub fn cost(&self) -> f64 {
        cost(self.weights)
    }

    /// The cheaper of two separators, or `self` in a tie.
    pub fn better(self, other: Self) -> Self {
        if other.cost() < self.cost() { other } else { self }
    }
}

/// The weight of a separator relative to its sides, with a penalty for their imbalance: 4% at 60 to 40, 23% at 70 to 30
/// and 88% at 80 to 20. It is infinite if a side is empty.
#[inline]
pub fn cost(weights: [Index; 3]) -> f64 {
    let [a, b, separator] = weights.map(f64::from);
    if a * b == 0.0 {
        return f64::INFINITY;
    }
    let skew = (a - b) * (a - b) / (4.0 * a * b);
    separator / (a + b) * (1.0 + skew * (1.0 + skew))
}
