//! Plans whose last front holds a chosen set of unknowns, the *border*, and nothing else.
//!
//! The contribution blocks of that front's children then sum to the Schur complement minus the border's own block of
//! the matrix.

use super::amalgamation::amalgamate;
use super::choice::{self, Candidate};
use super::{Plan, elimination::Elimination, graph_and_pairs, supernodes::Supernodes};
use crate::Result;
use crate::matrix::{Index, NONE, Pattern, filled};
use crate::order::{Ordering, Pivots, Request, check_memory};
use crate::progress::{Monitor, Phase};

/// As [`analyse`](super::analyse), with `border` last and in its own order.
///
/// The pattern must join each unknown of the border to the border's first, which makes them one dense front. The pivots
/// of these unknowns must be on the diagonal.
pub fn analyse_bordered(
    pattern: &Pattern,
    request: &Request,
    pivots: &Pivots,
    border: &[Index],
    monitor: &Monitor,
) -> Result<(Plan, Ordering)> {
    monitor.reach(Phase::Ordering, 0.0)?;
    check_memory(pattern)?;
    let mut inside = filled(true, pattern.rows)?;
    border.iter().for_each(|&unknown| inside[unknown as usize] = false);
    let (inner_graph, pairs) = graph_and_pairs(&restrict(pattern, &inside)?, pivots)?;
    let (interior, used) = choice::choose(&inner_graph, request, pairs, monitor)?;
    drop(inner_graph);
    let mut order = interior.elimination.order;
    order.retain(|&unknown| inside[unknown as usize]);
    order.extend_from_slice(border);

    let (graph, _) = graph_and_pairs(pattern, pivots)?;
    let mut elimination = Elimination::new(&graph, &order, pairs);
    // Detach the subtrees below the border during amalgamation, so that nothing merges into it.
    let first = pattern.rows - border.len();
    elimination.parent[..first].iter_mut().filter(|parent| **parent as usize >= first).for_each(|p| *p = NONE);
    let mut fronts = amalgamate(&Supernodes::fundamental(&elimination));
    let root = fronts.nodes.len().saturating_sub(1) as Index;
    fronts.nodes.iter_mut().filter(|node| node.parent == NONE && node.updates > 0).for_each(|node| node.parent = root);

    let plan = super::plan(pattern, pivots, &graph, &Candidate { elimination, fronts }, border.len(), monitor)?;
    debug_assert_eq!(&plan.order[first..], border);
    Ok((plan, used))
}

/// The entries whose row and column are both kept.
fn restrict(pattern: &Pattern, kept: &[bool]) -> Result<Pattern> {
    pattern.with_rows(|row| pattern.row(row).iter().filter(move |&&col| kept[row] && kept[col as usize]))
}
