//! The smaller graph that orderings work on: indistinguishable vertices merged, and dense ones set aside.

use std::iter::successors;

use super::{Graph, dissection::dissection, minimum_degree::minimum_degree};
use crate::Result;
use crate::matrix::{Index, NONE};

/// A vertex is dense if its degree is over this many times the square root of the number of vertices. Such a vertex
/// makes minimum degree quadratic and hides separators. The value is AMD's default.
const DENSE_FACTOR: f64 = 10.0;

/// A graph with one vertex for each class of indistinguishable vertices that is not dense.
pub struct Reduced {
    pub(super) graph: Graph,
    /// The size of each class.
    pub(super) weights: Vec<Index>,
    /// The first member of each class.
    leaders: Vec<Index>,
    /// The first member of each dense class, by ascending degree.
    dense: Vec<Index>,
    /// For each original vertex, the next member of its class.
    next_member: Vec<Index>,
}

impl Reduced {
    pub fn new(graph: &Graph) -> Self {
        let (is_leader, next_member) = classes(graph);
        let all: Vec<Index> = (0..graph.vertices() as Index).filter(|&v| is_leader[v as usize]).collect();
        let degree = |v: Index| graph.neighbours(v).iter().filter(|&&u| is_leader[u as usize]).count();
        let limit = (DENSE_FACTOR * (all.len() as f64).sqrt()) as usize;
        let (mut dense, leaders): (Vec<Index>, Vec<Index>) =
            all.into_iter().partition(|&v| graph.neighbours(v).len() > limit && degree(v) > limit);
        dense.sort_by_cached_key(|&v| degree(v));

        // Whatever touches one member of a class touches its leader, so the leaders' subgraph is the quotient graph.
        let mut label = vec![NONE; graph.vertices()];
        for (class, &leader) in leaders.iter().enumerate() {
            label[leader as usize] = class as Index;
        }
        let weights = leaders.iter().map(|&leader| members(&next_member, leader).count() as Index).collect();
        Self { graph: graph.induced(&leaders, &label), weights, leaders, dense, next_member }
    }

    /// An order of the original vertices by minimum degree.
    pub fn minimum_degree(&self) -> Result<Vec<Index>> {
        Ok(self.expand(&minimum_degree(&self.graph)?))
    }

    /// An order of the original vertices by nested dissection.
    pub fn dissection(&self) -> Result<Vec<Index>> {
        Ok(self.expand(&dissection(&self.graph, &self.weights)?))
    }

    /// The members of the classes in the order given, and then the dense vertices.
    fn expand(&self, order: &[Index]) -> Vec<Index> {
        let leaders = order.iter().map(|&class| self.leaders[class as usize]).chain(self.dense.iter().copied());
        leaders.flat_map(|leader| members(&self.next_member, leader)).collect()
    }
}

fn members(next_member: &[Index], leader: Index) -> impl Iterator<Item = Index> {
    successors(Some(leader), |&v| Some(next_member[v as usize]).filter(|&next| next != NONE))
}

/// Whether each vertex is the first of its class, and the next member of its class (Ashcraft, 1995).
///
/// Two vertices are indistinguishable if they are adjacent and their other neighbours are the same. A sum of hashes
/// over each closed neighbourhood rules out almost every other pair, so the time is linear.
fn classes(graph: &Graph) -> (Vec<bool>, Vec<Index>) {
    let vertices = 0..graph.vertices() as Index;
    let checksum = |v: Index| graph.neighbours(v).iter().fold(hash(v), |sum, &u| sum.wrapping_add(hash(u)));
    let checksums: Vec<u64> = vertices.clone().map(checksum).collect();
    let others = |v: Index, except: Index| graph.neighbours(v).iter().filter(move |&&u| u != except);

    let mut is_leader = vec![true; graph.vertices()];
    let mut next_member = vec![NONE; graph.vertices()];
    for v in vertices {
        if !is_leader[v as usize] {
            continue;
        }
        let mut last = v;
        for &u in graph.neighbours(v) {
            if u > v && checksums[u as usize] == checksums[v as usize] && others(u, v).eq(others(v, u)) {
                is_leader[u as usize] = false;
                next_member[last as usize] = u;
                last = u;
            }
        }
    }
    (is_leader, next_member)
}

/// Not linear, since on a regular grid plain sums of indices often agree.
#[inline]
fn hash(vertex: Index) -> u64 {
    let spread = (u64::from(vertex) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (spread ^ (spread >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
