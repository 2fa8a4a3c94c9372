//! Plans whose last front holds a chosen set of unknowns, the *border*, and nothing else.
//!
//! What the children of that front pass up is then the change that eliminating the rest makes to the border's block.

use super::amalgamation::{COSTS, amalgamate};
use super::choice::{self, Candidate};
use super::{Plan, elimination::Elimination, families, rows::FrontTree, supernodes::Supernodes};
use crate::Result;
use crate::matrix::{Index, NONE, Pattern, filled};
use crate::order::{Graph, Ordering, Pairs, Pivots, check_memory};
use crate::progress::{Monitor, Phase};

/// As [`analyse`](super::analyse), with `border` last and in its own order.
///
/// The pattern must join each unknown of the border to the first, which makes them one dense front. Their pivots must
/// be on the diagonal.
pub fn analyse_bordered(
    pattern: &Pattern,
    ordering: &Ordering,
    pivots: &Pivots,
    border: &[Index],
    monitor: &Monitor,
) -> Result<(Plan, Ordering)> {
    monitor.reach(Phase::Ordering, 0.0)?;
    check_memory(pattern)?;
    let mut inside = filled(true, pattern.rows)?;
    border.iter().for_each(|&unknown| inside[unknown as usize] = false);
    let pairs = if let Pivots::Paired(partners) = pivots { Pairs(partners) } else { Pairs::default() };
    let graph_of = |pattern: &Pattern| match pivots {
        Pivots::Matched(row_of_col) => Graph::new(&super::permute_rows(pattern, row_of_col)),
        _ => Graph::new(pattern),
    };
    let (interior, used) = choice::choose(&graph_of(&restrict(pattern, &inside))?, ordering, pairs, monitor)?;
    let mut order = interior.elimination.order;
    order.retain(|&unknown| inside[unknown as usize]);
    order.extend_from_slice(border);

    let graph = graph_of(pattern)?;
    let mut elimination = Elimination::new(&graph, &order, pairs);
    // Nothing merges into the border while the subtrees below it are cut loose.
    let first = pattern.rows - border.len();
    elimination.parent[..first].iter_mut().filter(|parent| **parent as usize >= first).for_each(|p| *p = NONE);
    let mut fronts = amalgamate(&Supernodes::fundamental(&elimination), &COSTS);
    let root = fronts.nodes.len().saturating_sub(1) as Index;
    fronts.nodes.iter_mut().filter(|node| node.parent == NONE && node.updates > 0).for_each(|node| node.parent = root);

    let mut tree = FrontTree::new(&graph, &elimination, &fronts)?;
    families::split_wide_families(&mut tree)?;
    let plan = super::plan(pattern, pivots, &graph, &Candidate { elimination, fronts }, tree, border.len(), monitor)?;
    debug_assert_eq!(&plan.order[first..], border);
    Ok((plan, used))
}

/// The entries whose row and column are both kept.
fn restrict(pattern: &Pattern, kept: &[bool]) -> Pattern {
    let (mut offsets, mut indices) = (vec![0], Vec::with_capacity(pattern.entries()));
    for row in 0..pattern.rows {
        indices.extend(pattern.row(row).iter().filter(|&&col| kept[row] && kept[col as usize]));
        offsets.push(indices.len() as Index);
    }
    Pattern { offsets, indices, ..*pattern }
}
