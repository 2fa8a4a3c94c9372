//! Symbolic analysis: from a sparsity pattern to the [`Tree`] of fronts and its [`Layout`] in memory.
//!
//! An order gives the elimination tree and the column counts. Columns are gathered into supernodes, and supernodes are
//! merged into fronts. The fronts then get their rows, levels and index maps, which completes the tree. A [`Plan`]
//! pairs the tree with the places of its fronts in memory.

mod amalgamation;
mod asymmetry;
mod blocks;
mod bordered;
mod bottom_up;
mod choice;
mod counts;
mod derived;
pub mod division;
mod elimination;
mod entries;
mod etree;
mod layout;
mod levels;
mod plan;
mod postorder;
pub mod qr;
mod restored;
mod rows;
mod sequence;
mod slack;
mod stacked;
mod summing_fronts;
mod supernodes;
#[cfg(test)]
mod tests;
mod tiers;
mod tree;
mod unsymmetric;

use std::sync::Arc;

pub use blocks::BlockAnalysis;
pub use bordered::analyse_bordered;
pub use derived::earlier;
pub use elimination::Elimination;
pub use layout::{Layout, MOST_ALIGNMENT, PlacedFront, Strip, TILE, alignment};
pub use plan::Plan;
pub use restored::{Outline, restore};
pub use rows::FRONTS_PER_TASK;
pub use sequence::Sequence;
pub use slack::{FrontSlack, Slack};
pub use stacked::stack;
pub use tiers::{COMPLEMENT_COLUMNS, Couplings, Tiers, Visit};
pub use tree::{Entry, Front, Level, MAX_CHILDREN, Tree};
pub use unsymmetric::analyse_lu;

use crate::matrix::{Index, Pattern};
use crate::order::{Digraph, Graph, Ordering, Pairs, Pivots, Request, check_memory, tabulate};
use crate::progress::{Monitor, Phase};
use crate::{Error, Result, ensure};
use choice::Candidate;
use rows::FrontTree;

/// Plans the factorization of a square matrix on the pattern of A + Aᵀ, and says which ordering it used.
///
/// With matched pivots, A is the matrix whose rows are permuted to put the pivots on the diagonal, and a given ordering
/// orders its columns. With paired pivots, the two partners become pivots 2k and 2k + 1 of one front, and so share a
/// tile. Under a given or the natural ordering, the earlier partner is put off until just before the later one.
pub fn analyse(pattern: &Pattern, request: &Request, pivots: &Pivots, monitor: &Monitor) -> Result<(Plan, Ordering)> {
    ensure!(pattern.rows == pattern.cols, Error::NotSquare { rows: pattern.rows, cols: pattern.cols });
    monitor.reach(Phase::Ordering, 0.0)?;
    check_memory(pattern)?;
    let (graph, pairs) = graph_and_pairs(request.cover.as_deref().unwrap_or(pattern), pivots)?;
    let (chosen, used) = choice::choose(&graph, request, pairs, monitor)?;
    Ok((plan(pattern, pivots, &graph, &chosen, 0, monitor)?, used))
}

/// The postorder of `order`'s elimination tree. It gives the same fill, and makes every subtree a contiguous range.
pub fn postordered(pattern: &Pattern, order: &[Index]) -> Result<Vec<Index>> {
    Ok(Elimination::new(&Graph::new(pattern)?, order, Pairs::default()).order)
}

/// The graph to order, with any matched pivots moved to the diagonal, and the 2 × 2 pivots that must stay together.
pub fn graph_and_pairs<'a>(pattern: &Pattern, pivots: &'a Pivots) -> Result<(Graph, Pairs<'a>)> {
    match pivots {
        Pivots::Diagonal => Ok((Graph::new(pattern)?, Pairs::default())),
        Pivots::Matched(rows) => {
            Error::check_length("the number of matched rows", pattern.rows, rows.len())?;
            Ok((Graph::new(&pattern.with_permuted_rows(rows)?)?, Pairs::default()))
        }
        Pivots::Paired(partners) => {
            Error::check_length("the number of partners", pattern.rows, partners.len())?;
            Ok((Graph::new(pattern)?, Pairs(partners)))
        }
    }
}

/// Builds the tree for the chosen order and supernodes, with its index maps, and lays it out.
fn plan(
    pattern: &Pattern,
    pivots: &Pivots,
    graph: &Graph,
    candidate: &Candidate,
    border: usize,
    monitor: &Monitor,
) -> Result<Plan> {
    lay_out(Tree { border, ..tree(Digraph { pattern, pivots }, graph, candidate, &[], monitor)? }, monitor)
}

/// The tree alone. `tier_of` is empty, or gives the tier of each unknown.
fn tree(
    Digraph { pattern, pivots }: Digraph<'_>,
    graph: &Graph,
    Candidate { elimination, fronts: supernodes }: &Candidate,
    tier_of: &[Index],
    monitor: &Monitor,
) -> Result<Tree> {
    let mut unnumbered = FrontTree::new(graph, elimination, supernodes)?;
    summing_fronts::limit_children(&mut unnumbered)?;
    monitor.reach(Phase::Planning, 0.3)?;
    let mut tree = levels::number(unnumbered, elimination, tier_of)?;
    tree.parent_rows = rows::parent_rows(&tree.fronts, &tree.rows)?;
    monitor.reach(Phase::Planning, 0.6)?;
    tree.row_order = tabulate(tree.order.len(), |k| pivots.row_of(tree.order[k]));
    (tree.entry_offsets, tree.entries) = entries::map_entries(pattern, pivots, graph, &tree)?;
    tree.postorder.clone_from(&elimination.order);
    Ok(Tree { factor_entries: elimination.factor_entries(), flops: supernodes.flops(), ..tree })
}

/// Completes the plan.
fn lay_out(tree: Tree, monitor: &Monitor) -> Result<Plan> {
    let plan = Plan::new(Arc::new(tree))?;
    monitor.finish(Phase::Planning)?;
    Ok(plan)
}
