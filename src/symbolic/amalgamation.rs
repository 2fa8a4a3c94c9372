//! Merging supernodes into fewer and larger fronts, at the price of stored zeros.
//!
//! Costs are in units of one panel entry, which is stored and is read by every solve. They were chosen by counting
//! entries, fronts and levels on dissected 2D and 3D grids, not by timing.

use std::convert::identity;

use rayon::prelude::*;

use super::bottom_up::{BottomUp, open};
use super::supernodes::{Supernode, Supernodes};
use crate::matrix::{Index, NONE};
use crate::order::{ITEMS_PER_TASK, copies, tabulate};

/// The cost of scheduling one front, however small.
const FRONT: f64 = 200.0;

/// The cost of one floating-point operation.
const FLOP: f64 = 0.002;

/// The cost of writing and reading back a contribution block, for each of its updates² entries.
const BLOCK_ENTRY: f64 = 0.1;

/// The cost of eliminating a pivot after those of a sibling instead of in parallel with them, for each row of the
/// front. This keeps the separators of two halves from merging into the separator between them, so that both halves
/// advance together, level by level.
const SERIAL_PIVOT: f64 = 1.0;

/// The number of pivots that are too few for [`SERIAL_PIVOT`] to matter.
const FREE_PIVOTS: Index = 16;

/// The waste already in two fronts counts against merging them, up to this many times the new waste. Along a chain or
/// around a star each step looks cheap while the total grows quadratically; counting the total stops where the cost per
/// pivot is least. The limit lets a merge that adds next to nothing go ahead regardless.
const OLD_WASTE_LIMIT: f64 = 8.0;

/// The work on one supernode, in the items that [`ITEMS_PER_TASK`] counts. An estimate.
const WORK: usize = 8;

/// A front while children are being merged into it.
#[derive(Clone, Copy)]
struct Growing {
    node: Supernode,
    /// The cost of the front's stored zeros and of the operations on them.
    waste: f64,
    /// Whether the front has been merged into its parent.
    merged: bool,
}

/// The merged front, and by how much merging lowers the cost. `rival` is the most pivots that a sibling has.
fn merge(child: Growing, parent: Growing, rival: Index) -> (Growing, f64) {
    let node = Supernode { pivots: parent.node.pivots + child.node.pivots, ..parent.node };
    let parent_size = parent.node.pivots + parent.node.updates;
    // The child's columns lengthen from its own update rows to all the parent's rows.
    let zeros = f64::from(child.node.pivots) * f64::from(parent_size - child.node.updates);
    let flops = Supernode { updates: parent_size, ..child.node }.flops() - child.node.flops();
    let (new_waste, old_waste) = (zeros + FLOP * flops, child.waste + parent.waste);

    let serial_pivots = child.node.pivots.min(rival).saturating_sub(FREE_PIVOTS);
    let serial = SERIAL_PIVOT * f64::from(serial_pivots) * f64::from(node.pivots + node.updates);
    let saved = FRONT + BLOCK_ENTRY * f64::from(child.node.updates) * f64::from(child.node.updates);
    let gain = saved - serial - new_waste - old_waste.min(OLD_WASTE_LIMIT * new_waste);
    (Growing { node, waste: old_waste + new_waste, merged: false }, gain)
}

/// Merges into a front those of its children for which that lowers the cost, best first. `candidates` is workspace.
fn merge_family(
    fronts: &mut [Growing],
    parent: usize,
    children: impl Iterator<Item = usize> + Clone,
    candidates: &mut Vec<(f64, usize)>,
) {
    let (mut most, mut second) = (0, 0);
    for pivots in children.clone().map(|child| fronts[child].node.pivots) {
        (most, second) = (most.max(pivots), second.max(most.min(pivots)));
    }
    let merge = |child: Growing, into| merge(child, into, if child.node.pivots == most { second } else { most });

    candidates.extend(children.map(|child| (merge(fronts[child], fronts[parent]).1, child)));
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, child) in candidates.drain(..) {
        let (front, gain) = merge(fronts[child], fronts[parent]);
        if gain > 0.0 {
            fronts[parent] = front;
            fronts[child].merged = true;
        }
    }
}

/// Merges children into their parents, from the leaves up.
///
/// A child is weighed against its own parent only. If that parent is merged in turn, the front only gets larger.
pub fn amalgamate(supernodes: &Supernodes) -> Supernodes {
    let (nodes, children) = (&supernodes.nodes, supernodes.children());
    let mut fronts = tabulate(nodes.len(), |k| Growing { node: nodes[k], waste: 0.0, merged: false });
    let first_child = |parent: usize| children.of(parent).first().map_or(parent as Index, |&child| child);
    BottomUp::new(nodes.len(), WORK, first_child).run(&mut fronts, identity, |range, parts, fronts| {
        let mut candidates = Vec::new();
        for parent in open(parts) {
            let family = children.of(parent).iter().map(|&child| child as usize - range.start);
            merge_family(fronts, parent - range.start, family, &mut candidates);
        }
    });
    contract(supernodes, &fronts)
}

/// The tree of the supernodes that were not merged into their parents.
fn contract(supernodes: &Supernodes, fronts: &[Growing]) -> Supernodes {
    let kept = fronts.par_iter().with_min_len(16 * ITEMS_PER_TASK).filter(|front| !front.merged);
    let mut nodes: Vec<Supernode> = kept.map(|front| front.node).collect();
    let mut front_of = copies(NONE, fronts.len());
    let mut next = nodes.len();
    for (old, Growing { node, merged, .. }) in fronts.iter().enumerate().rev() {
        let above = if node.parent == NONE { NONE } else { front_of[node.parent as usize] };
        if *merged {
            front_of[old] = above;
        } else {
            next -= 1;
            front_of[old] = next as Index;
            nodes[next].parent = above;
        }
    }
    let of_column = tabulate(supernodes.of_column.len(), |column| front_of[supernodes.of_column[column] as usize]);
    Supernodes { nodes, of_column }
}
