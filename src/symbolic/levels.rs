//! Numbering fronts and unknowns level by level.

use std::ops::Range;

use super::rows::{FRONTS_PER_TASK, FrontTree};
use super::{Front, Level, Tree, elimination::Elimination};
use crate::Result;
use crate::matrix::Index;
use crate::order::{copies, filled_in_parallel, for_each_in_parallel, positions, split, tabulate};

/// Numbers the fronts from the deepest level to the roots, and the unknowns as their fronts eliminate them. It fills in
/// the tree's `order`, `fronts`, `levels` and `rows`. If `tier_of` gives the unknowns tiers, it numbers one tier after
/// another.
///
/// Every column still comes before its parent in the elimination tree, so the fill is unchanged. A front's update rows
/// lie on one path of that tree, so they still ascend. The one exception is [`align_pairs`], which reorders columns
/// within a front. That adds no fill, since a front is dense, but the rows must be sorted again.
pub fn number(tree: FrontTree, elimination: &Elimination, tier_of: &[Index]) -> Result<Tree> {
    let columns = &tree.columns;
    let tier = |&root: &Index| tier_of.get(elimination.order[columns.of(root as usize)[0] as usize] as usize);
    let mut roots: Vec<Index> = (0..tree.nodes.len() as Index).filter(|&f| tree.rows_of(f).is_empty()).collect();
    roots.sort_by_key(tier);
    // The old number of each front.
    let (mut olds, mut levels) = (Vec::<Index>::with_capacity(tree.nodes.len()), Vec::new());
    for roots in roots.chunk_by(|a, b| tier(a) == tier(b)) {
        let mut visited = roots.to_vec();
        let depths =
            breadth_first(&mut visited, |visited, at| visited.extend_from_slice(tree.children_of(visited[at])));
        for depth in depths.into_iter().rev() {
            levels.push(Level { fronts: olds.len()..olds.len() + depth.len() });
            olds.extend(&visited[depth]);
        }
    }
    let mut fronts = Vec::with_capacity(olds.len());
    let (mut first, mut rows_at, mut level_below) = (0, 0, 0);
    for level in &levels {
        let mut next_child = std::mem::replace(&mut level_below, level.fronts.start as Index);
        for &old in &olds[level.fronts.clone()] {
            let node = &tree.nodes[old as usize];
            let children = next_child..next_child + node.children.len() as Index;
            next_child = children.end;
            fronts.push(Front { first, pivots: node.pivots, updates: node.rows.len() as Index, children, rows_at });
            (first, rows_at) = (first + node.pivots, rows_at + node.rows.len());
        }
    }

    let (has_pairs, mut order) = (elimination.ends_pair.contains(&true), copies(0, elimination.order.len()));
    let mut parts = split(&mut order, fronts.iter().map(|front| front.pivots as usize));
    for_each_in_parallel(&mut parts, 16 * FRONTS_PER_TASK, |front, pivots| {
        if !pivots.is_empty() {
            pivots.copy_from_slice(columns.of(olds[front] as usize));
        }
        if has_pairs {
            align_pairs(pivots, &elimination.ends_pair);
        }
    });
    let renumbered = positions(&order);
    let order = tabulate(order.len(), |k| elimination.order[order[k] as usize]);
    let mut rows = filled_in_parallel(0, rows_at)?;
    let mut parts = split(&mut rows, fronts.iter().map(|front| front.updates as usize));
    for_each_in_parallel(&mut parts, FRONTS_PER_TASK, |front, part| {
        part.iter_mut().zip(tree.rows_of(olds[front])).for_each(|(new, &row)| *new = renumbered[row as usize]);
        if has_pairs {
            part.sort();
        }
    });
    Ok(Tree { order, fronts, levels, rows, ..Tree::default() })
}

/// Starts every 2 × 2 pivot at an even position among a front's columns, so that none straddles two tiles.
///
/// The 1 × 1 pivots go first, except that one goes last if their number is odd. In a saddle point problem they are
/// primal unknowns, and eliminating those can only strengthen the pivots of the constraints.
fn align_pairs(columns: &mut [Index], ends_pair: &[bool]) {
    let paired = |&column: &Index| ends_pair[column as usize] || ends_pair.get(column as usize + 1) == Some(&true);
    columns.sort_by_key(paired);
    let singles = columns.partition_point(|column| !paired(column));
    if singles % 2 == 1 {
        columns[singles - 1..].rotate_left(1);
    }
}

/// Extends a list of roots to their whole trees in breadth-first order, and returns the part of the list at each depth.
/// `push_children` appends the children of the node at a position.
pub fn breadth_first<T>(nodes: &mut Vec<T>, mut push_children: impl FnMut(&mut Vec<T>, usize)) -> Vec<Range<usize>> {
    let (mut depths, mut depth) = (Vec::new(), 0..nodes.len());
    while !depth.is_empty() {
        depth.clone().for_each(|at| push_children(nodes, at));
        let next = depth.end..nodes.len();
        depths.push(std::mem::replace(&mut depth, next));
    }
    depths
}
