//! Numbering fronts and unknowns level by level.

use std::ops::Range;

use rayon::prelude::*;

use super::rows::{FRONTS_PER_TASK, FrontTree};
use super::{Front, Level, elimination::Elimination, supernodes::Supernodes};
use crate::Result;
use crate::matrix::Index;
use crate::order::{copies, filled_in_parallel, split, tabulate};

/// The parts of a tree that the numbering decides.
pub struct Numbering {
    pub order: Vec<Index>,
    pub fronts: Vec<Front>,
    pub levels: Vec<Level>,
    pub rows: Vec<Index>,
}

/// Numbers the fronts from the deepest level to the roots, and the unknowns as their fronts eliminate them.
///
/// Every column still comes before its parent in the elimination tree, so the fill is unchanged. A front's update rows
/// lie on one path of that tree, so they still ascend. Aligning pairs is the exception, within a front that is dense.
pub fn number(tree: FrontTree, elimination: &Elimination, supernodes: &Supernodes) -> Result<Numbering> {
    let (visited, depths) = breadth_first(&tree);
    let columns = supernodes.columns();
    let mut order = Vec::with_capacity(elimination.order.len());
    let mut renumbered = copies(0, elimination.order.len());
    let mut fronts = Vec::with_capacity(visited.len());
    let mut levels = Vec::with_capacity(depths.len());

    let has_pairs = elimination.ends_pair.contains(&true);
    let mut pivots = Vec::new();
    let (mut rows_at, mut next_child) = (0, 0);
    for depth in depths.iter().rev().cloned() {
        levels.push(Level { fronts: fronts.len()..fronts.len() + depth.len() });
        for &old in &visited[depth] {
            let node = &tree.nodes[old as usize];
            let children = next_child..next_child + node.children.len() as Index;
            next_child = children.end;
            fronts.push(Front {
                first: order.len() as Index,
                pivots: node.pivots,
                updates: node.rows.len() as Index,
                children,
                rows_at,
            });
            rows_at += node.rows.len();
            if node.pivots > 0 {
                pivots.extend_from_slice(columns.of(old as usize));
                if has_pairs {
                    align_pairs(&mut pivots, &elimination.ends_pair);
                }
                for column in pivots.drain(..) {
                    renumbered[column as usize] = order.len() as Index;
                    order.push(column);
                }
            }
        }
    }

    let order = tabulate(order.len(), |k| elimination.order[order[k] as usize]);
    let mut rows = filled_in_parallel(0, rows_at)?;
    let parts = split(&mut rows, fronts.iter().map(|front| front.updates as usize));
    let olds: Vec<Index> = depths.into_iter().rev().flat_map(|depth| &visited[depth]).copied().collect();
    (parts, olds).into_par_iter().with_min_len(FRONTS_PER_TASK).for_each(|(part, old)| {
        part.iter_mut().zip(tree.rows_of(old)).for_each(|(new, &row)| *new = renumbered[row as usize]);
        if has_pairs {
            part.sort();
        }
    });
    Ok(Numbering { order, fronts, levels, rows })
}

/// Starts every pair at an even place among a front's columns, so that none straddles two tiles.
///
/// Single pivots go first, but for an odd one out. In a saddle point they are primal unknowns, and eliminating those
/// can only strengthen the pivots of the constraints.
fn align_pairs(columns: &mut [Index], ends_pair: &[bool]) {
    let paired = |&column: &Index| ends_pair[column as usize] || ends_pair.get(column as usize + 1) == Some(&true);
    columns.sort_by_key(paired);
    let singles = columns.partition_point(|column| !paired(column));
    if singles % 2 == 1 {
        columns[singles - 1..].rotate_left(1);
    }
}

/// The fronts in breadth-first order from the roots, and the part of that order at each depth.
pub fn breadth_first(tree: &FrontTree) -> (Vec<Index>, Vec<Range<usize>>) {
    let mut visited: Vec<Index> = (0..tree.nodes.len() as Index).filter(|&f| tree.rows_of(f).is_empty()).collect();
    let mut depths = Vec::new();
    let mut depth = 0..visited.len();
    while !depth.is_empty() {
        for at in depth.clone() {
            visited.extend_from_slice(tree.children_of(visited[at]));
        }
        let next = depth.end..visited.len();
        depths.push(std::mem::replace(&mut depth, next));
    }
    (visited, depths)
}
