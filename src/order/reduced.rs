//! The smaller graph that orderings work on: indistinguishable vertices merged, and dense ones set aside.

use std::iter::successors;

use super::dissection::{Dissection, MESH_ENTRIES};
use super::{Graph, copies, lists_per_task, map_in_parallel, minimum_degree::minimum_degree, tabulate};
use crate::Result;
use crate::matrix::{Index, NONE};
use crate::progress::Monitor;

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
        let leader_of = leaders(graph);
        let is_leader = |v: Index| leader_of[v as usize] == v;
        let mut next_member = copies(NONE, graph.vertices());
        for v in (0..graph.vertices() as Index).rev().filter(|&v| !is_leader(v)) {
            next_member[v as usize] = std::mem::replace(&mut next_member[leader_of[v as usize] as usize], v);
        }

        let mut leaders: Vec<Index> = (0..graph.vertices() as Index).filter(|&v| is_leader(v)).collect();
        let degree = |v: Index| graph.neighbours(v).iter().filter(|&&u| is_leader(u)).count();
        let limit = (DENSE_FACTOR * (leaders.len() as f64).sqrt()) as usize;
        let is_dense = |&mut v: &mut Index| graph.neighbours(v).len() > limit && degree(v) > limit;
        let mut dense: Vec<Index> = leaders.extract_if(.., is_dense).collect();
        dense.sort_by_cached_key(|&v| degree(v));

        // Whatever touches one member of a class touches its leader, so the leaders' subgraph is the quotient graph.
        let mut label = copies(NONE, graph.vertices());
        (0..).zip(&leaders).for_each(|(class, &leader)| label[leader as usize] = class);
        let quotient = Graph::from_lists(leaders.len(), graph.mean_degree(), |class, list| {
            let labels = graph.neighbours(leaders[class as usize]).iter().map(|&u| label[u as usize]);
            list.extend(labels.filter(|&u| u != NONE));
        });
        let weights = tabulate(leaders.len(), |class| members(&next_member, leaders[class]).count() as Index);
        Self { graph: quotient.expect("a subgraph is no larger than its graph"), weights, leaders, dense, next_member }
    }

    /// An order of the original vertices by minimum degree.
    pub fn minimum_degree(&self) -> Result<Vec<Index>> {
        Ok(self.expand(&minimum_degree(&self.graph)?))
    }

    /// An order of the original vertices by nested dissection.
    pub fn dissection(&self, monitor: &Monitor) -> Result<Vec<Index>> {
        Ok(self.expand(&Dissection::new(&self.graph, &self.weights)?.order(monitor)?))
    }

    /// The order by nested dissection if the graph is a large mesh, and otherwise `None`.
    pub fn mesh_dissection(&self, monitor: &Monitor) -> Result<Option<Vec<Index>>> {
        if self.graph.adjacent.len() < MESH_ENTRIES {
            return Ok(None);
        }
        let dissection = Dissection::new(&self.graph, &self.weights)?;
        dissection.is_mesh().then(|| Ok(self.expand(&dissection.order(monitor)?))).transpose()
    }

    /// The members of the classes in the order given, and then the dense vertices.
    fn expand(&self, order: &[Index]) -> Vec<Index> {
        let mut leaders = tabulate(order.len(), |k| self.leaders[order[k] as usize]);
        leaders.extend(&self.dense);
        if leaders.len() == self.next_member.len() {
            return leaders;
        }
        let mut expanded = Vec::with_capacity(self.next_member.len());
        leaders.into_iter().for_each(|leader| expanded.extend(members(&self.next_member, leader)));
        expanded
    }
}

fn members(next_member: &[Index], leader: Index) -> impl Iterator<Item = Index> {
    successors(Some(leader), |&v| Some(next_member[v as usize]).filter(|&next| next != NONE))
}

/// The first member of each vertex's class (Ashcraft, 1995).
///
/// Two vertices are indistinguishable if they are adjacent and their other neighbours are the same. A sum of hashes
/// over each closed neighbourhood rules out almost every other pair, so the time is linear.
fn leaders(graph: &Graph) -> Vec<Index> {
    let (vertices, least) = (graph.vertices(), lists_per_task(graph.mean_degree()));
    let checksum = |v: Index| graph.neighbours(v).iter().fold(hash(v), |sum, &u| sum.wrapping_add(hash(u)));
    let checksums = map_in_parallel(vertices, least, |v| checksum(v as Index));
    let others = |v: Index, except: Index| graph.neighbours(v).iter().filter(move |&&u| u != except);
    let leader = |v: Index| {
        let same = |&u: &Index| checksums[u as usize] == checksums[v as usize] && others(u, v).eq(others(v, u));
        graph.neighbours(v).iter().copied().take_while(|&u| u < v).find(same).unwrap_or(v)
    };
    map_in_parallel(vertices, least, |v| leader(v as Index))
}

/// A hash of a vertex. It is not linear, since on a regular grid plain sums of indices often agree.
#[inline]
pub(super) fn hash(vertex: Index) -> u64 {
    let spread = (u64::from(vertex) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (spread ^ (spread >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
