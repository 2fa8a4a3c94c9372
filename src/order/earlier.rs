//! Repairing the order of a pattern after a part of it has changed.
//!
//! The fronts of the earlier analysis form a tree of separators: an edge joins only a front and one of its ancestors. An
//! added unknown goes to the front of a neighbour. Where an edge then joins two branches, one of its ends moves up to
//! the front at which they meet. Subtrees in which much has changed are ordered anew, and the rest keeps its order.

use super::{Graph, Reduced, Workload, copies, lists_per_task, map_in_parallel, tabulate};
use crate::Result;
use crate::matrix::{Index, NONE};
use crate::progress::Monitor;

/// A subtree is ordered anew if at least one in this many of its unknowns was added or moved. An estimate.
const CHANGED_SHARE: usize = 8;

/// A repair is not tried if more than one in this many of all unknowns was added or moved. An estimate.
const MOST_CHANGED_SHARE: usize = 4;

/// The fronts of an earlier analysis, in terms of the unknowns of the new pattern.
#[derive(Debug)]
pub struct Earlier {
    /// The parent of each front. They are in postorder, and the last is a root above all trees, which is its own parent.
    pub parents: Vec<Index>,
    /// The front of each unknown, or `NONE` for one that was added.
    pub front_of: Vec<Index>,
    /// The unknowns that were kept, in their earlier order.
    pub order: Vec<Index>,
    /// The entries of L for each unknown in the last analysis that was not derived.
    pub fill: f64,
}

impl Earlier {
    /// An order for the new graph, or `None` if too much has changed.
    pub fn repair(&self, graph: &Graph, workload: Workload, monitor: &Monitor) -> Result<Option<Vec<Index>>> {
        let (size, tree) = (graph.vertices(), Ancestry::new(&self.parents));
        let mut front_of = self.front_of.clone();
        let added = adopt_added(graph, &mut front_of);
        tree.separate(graph, &mut front_of);

        // The unknowns in each subtree, and how many of them have changed.
        let mut counts = vec![[0, 0]; self.parents.len()];
        for (&front, &before) in front_of.iter().zip(&self.front_of) {
            let [all, changed] = &mut counts[front as usize];
            (*all, *changed) = (*all + 1, *changed + usize::from(front != before));
        }
        let own: Vec<usize> = counts.iter().map(|&[all, _]| all).collect();
        for (front, &parent) in self.parents[..tree.root() as usize].iter().enumerate() {
            counts[parent as usize] = [0, 1].map(|k| counts[parent as usize][k] + counts[front][k]);
        }
        if counts[tree.root() as usize][1] > size / MOST_CHANGED_SHARE {
            return Ok(None);
        }
        let mut renewed = vec![false; counts.len()];
        for (front, &[all, changed]) in counts.iter().enumerate().rev() {
            renewed[front] = changed * CHANGED_SHARE >= all || renewed[self.parents[front] as usize];
        }

        // The renewed subtrees touch only their ancestors, so they can all go first.
        let loose: Vec<Index> = (0..size as Index).filter(|&v| renewed[front_of[v as usize] as usize]).collect();
        let inner = Reduced::new(&graph.induced(&loose)?).dissection(workload, &monitor.nested())?;
        let mut order = tabulate(size, |k| inner.get(k).map_or(NONE, |&vertex| loose[vertex as usize]));
        let mut taken = loose.len();
        let start = |(&own, &renewed): (&usize, &bool)| {
            let start = taken;
            taken += if renewed { 0 } else { own };
            start
        };
        let mut next: Vec<usize> = own.iter().zip(&renewed).map(start).collect();
        for &vertex in self.order.iter().chain(&added) {
            let front = front_of[vertex as usize] as usize;
            if !renewed[front] {
                order[next[front]] = vertex;
                next[front] += 1;
            }
        }
        Ok(Some(order))
    }
}

/// Gives each added vertex the front of the nearest kept one, and lists them. Of equally near fronts it takes the lowest,
/// which keeps the separators thin. Vertices that no kept one reaches go to the first front.
fn adopt_added(graph: &Graph, front_of: &mut [Index]) -> Vec<Index> {
    let added: Vec<Index> = (0..).zip(&*front_of).filter(|(_, front)| **front == NONE).map(|(v, _)| v).collect();
    let mut layer = added.clone();
    while !layer.is_empty() {
        let lowest = |&vertex: &Index| {
            let fronts = graph.neighbours(vertex).iter().map(|&other| front_of[other as usize]);
            fronts.min().filter(|&front| front != NONE).map(|front| (vertex, front))
        };
        let reached: Vec<_> = layer.iter().filter_map(lowest).collect();
        reached.iter().for_each(|&(vertex, front)| front_of[vertex as usize] = front);
        let around = reached.iter().flat_map(|&(vertex, _)| graph.neighbours(vertex));
        layer = around.copied().filter(|&other| front_of[other as usize] == NONE).collect();
        layer.sort_unstable();
        layer.dedup();
    }
    front_of.iter_mut().filter(|front| **front == NONE).for_each(|front| *front = 0);
    added
}

/// A tree in postorder.
struct Ancestry<'a> {
    parents: &'a [Index],
    /// The first front of each subtree.
    firsts: Vec<Index>,
}

impl<'a> Ancestry<'a> {
    fn new(parents: &'a [Index]) -> Self {
        let mut firsts = copies(NONE, parents.len());
        for (front, &parent) in parents.iter().enumerate() {
            firsts[front] = firsts[front].min(front as Index);
            firsts[parent as usize] = firsts[parent as usize].min(firsts[front]);
        }
        Self { parents, firsts }
    }

    fn root(&self) -> Index {
        self.parents.len() as Index - 1
    }

    /// Whether one of two fronts lies in the subtree of the other.
    fn are_related(&self, a: Index, b: Index) -> bool {
        self.firsts[a.max(b) as usize] <= a.min(b)
    }

    /// Moves vertices up until every edge joins related fronts. The edges that meet highest are mended first, since a
    /// vertex that moves for one of those mends its other edges too.
    fn separate(&self, graph: &Graph, front_of: &mut [Index]) {
        let meeting = |front_of: &[Index], vertex: Index| {
            let own = front_of[vertex as usize];
            let others = graph.neighbours(vertex).iter().map(|&other| front_of[other as usize]);
            // In postorder, the latest of these fronts is the one that branches off highest.
            let latest = others.filter(|&other| other > own && !self.are_related(own, other)).max()?;
            std::iter::successors(Some(latest), |&front| Some(self.parents[front as usize]))
                .find(|&front| self.are_related(own, front))
        };
        let least = lists_per_task(graph.mean_degree());
        let meetings = map_in_parallel(graph.vertices(), least, |vertex| meeting(front_of, vertex as Index));
        let mut moves: Vec<_> = meetings.into_iter().zip(0..).filter_map(|(front, v)| Some((front?, v))).collect();
        moves.sort_unstable();
        for (_, vertex) in moves.into_iter().rev() {
            front_of[vertex as usize] = meeting(front_of, vertex).unwrap_or(front_of[vertex as usize]);
        }
    }
}
