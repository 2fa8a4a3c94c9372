//! A refinement pass over a large separator, on several threads.
//!
//! The separator is cut into *regions*. Each region moves its own vertices in its own copy of the sides, while those of
//! the other regions stay fixed. All move towards the same side, so their results can be merged: a vertex goes as far
//! as any region took it.

use super::refinement::Refiner;
use super::separator::{SEPARATOR, Separator, Side};
use super::weighted::Weighted;
use crate::matrix::Index;
use crate::order::{for_each_in_parallel, map_in_parallel};

/// The fewest vertices of the separator in a region, and the most regions.
const MEMBERS: usize = 1000;
const REGIONS: usize = 8;

/// A region's pass ends after this many moves without improvement. On unstructured meshes, 1,000 gives the same fill
/// within 1%.
const PATIENCE: usize = 300;

/// The side of a vertex in another region's part of the separator, which is neither moved nor pulled.
const HELD: Side = SEPARATOR + 1;

pub struct Regions<'a> {
    graph: &'a Weighted,
    /// For each region its workspace, and its copy of the separator.
    copies: Vec<(Refiner<'a>, Separator)>,
    /// The vertices that the last pass moved, with the sides that they left.
    moved: Vec<(Index, Side)>,
}

impl<'a> Regions<'a> {
    /// `None` for a separator that is too small to share.
    pub fn new(graph: &'a Weighted, separator: &Separator) -> Option<Self> {
        let count = (separator.members.len() / MEMBERS).min(REGIONS);
        let copy = |_| (Refiner::new(graph), separator.clone());
        (count > 1).then(|| Self { graph, copies: map_in_parallel(count, 1, copy), moved: Vec::new() })
    }

    /// Moves vertices to side `to`. If the regions together overshoot the balance, which each judges alone, it leaves
    /// the separator as it was and gives `None`.
    pub fn pass(mut self, separator: &mut Separator, to: Side) -> Option<Self> {
        // Vertices with close numbers are close in the graph, so sorting makes each region compact.
        separator.members.sort_unstable();
        let (whole, count) = (&*separator, self.copies.len());
        for_each_in_parallel(&mut self.copies, 1, |k, (refiner, own)| {
            let part = &whole.members[k * whole.members.len() / count..(k + 1) * whole.members.len() / count];
            self.moved.iter().for_each(|&(vertex, _)| own.sides[vertex as usize] = whole.sides[vertex as usize]);
            whole.members.iter().for_each(|&vertex| own.sides[vertex as usize] = HELD);
            part.iter().for_each(|&vertex| own.sides[vertex as usize] = SEPARATOR);
            part.clone_into(&mut own.members);
            own.weights = whole.weights;
            refiner.improve(own, to, PATIENCE);
        });

        let before = separator.cost();
        self.moved.clear();
        for (refiner, own) in &self.copies {
            for &vertex in refiner.moved() {
                let (old, new) = (separator.sides[vertex as usize], own.sides[vertex as usize]);
                if old != to && old != new {
                    separator.shift(self.graph, vertex, new);
                    self.moved.push((vertex, old));
                }
            }
        }
        if separator.cost() > before {
            self.moved.iter().rev().for_each(|&(vertex, old)| separator.shift(self.graph, vertex, old));
            return None;
        }
        separator.members.extend(self.moved.iter().filter(|&&(_, old)| old != SEPARATOR).map(|&(vertex, _)| vertex));
        separator.members.retain(|&vertex| separator.sides[vertex as usize] == SEPARATOR);
        Some(self)
    }
}
