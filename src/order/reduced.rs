//! The smaller graph that orderings work on: indistinguishable vertices merged, and dense ones set aside.

use std::borrow::Cow;
use std::iter::{once, successors};
use std::sync::atomic::AtomicBool;

use super::dissection::{Dissection, MESH_ENTRIES};
use super::{
    Graph, Pairs, Workload, copies, lists_per_task, map_in_parallel, minimum_degree::minimum_degree, tabulate,
};
use crate::Result;
use crate::matrix::{Index, NONE};
use crate::progress::Monitor;

/// A vertex is dense if its degree is over this many times the square root of the number of vertices. Such a vertex
/// makes minimum degree quadratic and hides separators. The value is AMD's default.
const DENSE_FACTOR: f64 = 10.0;

/// A graph with one vertex for each class of indistinguishable vertices that is not dense.
pub struct Reduced<'a> {
    pub(super) graph: Cow<'a, Graph>,
    /// The size of each class.
    pub(super) weights: Vec<Index>,
    /// The first member of each class.
    leaders: Vec<Index>,
    /// The first member of each dense class, by ascending degree.
    dense: Vec<Index>,
    /// For each original vertex, the next member of its class.
    next_member: Vec<Index>,
}

impl<'a> Reduced<'a> {
    pub fn new(graph: &'a Graph) -> Self {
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
        let graph = match leaders.len() == graph.vertices() {
            true => Cow::Borrowed(graph),
            false => Cow::Owned(graph.induced(&leaders).expect("a subgraph is no larger than its graph")),
        };
        Self { graph, weights: weights(&next_member, &leaders), leaders, dense, next_member }
    }

    /// As [`new`](Self::new), with each pair as one vertex that has the neighbours of both (Duff and Pralet, 2005).
    ///
    /// On a 36³ Stokes grid that gives 5% less fill than joining the pairs in an order of the plain graph.
    pub fn with_pairs(graph: &'a Graph, pairs: Pairs) -> Result<Self> {
        if pairs.0.is_empty() {
            return Ok(Self::new(graph));
        }
        let both = |vertex: Index| once(vertex).chain(pairs.partner(vertex));
        let firsts: Vec<Index> = (0..graph.vertices() as Index).filter(|&v| pairs.0[v as usize] > v).collect();
        let mut labels = copies(NONE, graph.vertices());
        (0..).zip(&firsts).for_each(|(label, &first)| both(first).for_each(|v| labels[v as usize] = label));
        let merged = Graph::from_loose_lists(firsts.len(), 2 * graph.mean_degree(), |label, list| {
            for vertex in both(firsts[label as usize]) {
                list.extend(graph.neighbours(vertex).iter().map(|&other| labels[other as usize]));
            }
        })?;

        let inner = Reduced::new(&merged);
        let first = |label: Index| firsts.get(label as usize).copied().unwrap_or(NONE);
        let next_member = tabulate(graph.vertices(), |v| {
            let later_partner = pairs.partner(v as Index).filter(|&partner| partner as usize > v);
            later_partner.unwrap_or_else(|| first(inner.next_member[labels[v] as usize]))
        });
        let [leaders, dense] = [&inner.leaders, &inner.dense].map(|list| tabulate(list.len(), |k| first(list[k])));
        let smaller = if let Cow::Owned(smaller) = inner.graph { Some(smaller) } else { None };
        let graph = Cow::Owned(smaller.unwrap_or(merged));
        Ok(Self { graph, weights: weights(&next_member, &leaders), leaders, dense, next_member })
    }

    /// An order of the original vertices by minimum degree.
    pub fn minimum_degree(&self) -> Result<Vec<Index>> {
        Ok(self.expand(&minimum_degree(&self.graph)?))
    }

    /// An order of the original vertices by nested dissection.
    pub fn dissection(&self, workload: Workload, monitor: &Monitor) -> Result<Vec<Index>> {
        Ok(self.expand(&self.prepare()?.order(workload, &AtomicBool::new(false), monitor)?))
    }

    /// The first step of a dissection, whose order is to be [expanded](Self::expand).
    pub fn prepare(&self) -> Result<Dissection<'_>> {
        Dissection::new(&self.graph, &self.weights)
    }

    /// Whether minimum degree takes more than a few milliseconds.
    pub fn is_large(&self) -> bool {
        self.graph.adjacent.len() >= MESH_ENTRIES
    }

    /// The members of the classes in the order given, and then the dense vertices.
    pub fn expand(&self, order: &[Index]) -> Vec<Index> {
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

fn weights(next_member: &[Index], leaders: &[Index]) -> Vec<Index> {
    tabulate(leaders.len(), |class| members(next_member, leaders[class]).count() as Index)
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
    let leader = |v: Index| {
        let same = |&u: &Index| checksums[u as usize] == checksums[v as usize] && graph.are_twins(u, v);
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
