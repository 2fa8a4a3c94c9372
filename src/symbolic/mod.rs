//! Pattern in, [`Plan`] out.
//!
//! An order gives the elimination tree and the column counts. Columns are gathered into supernodes, and
//! those are merged into fronts. Fronts then get their rows, their levels, their index maps and their places in memory.

mod amalgamation;
mod bordered;
mod choice;
mod counts;
mod elimination;
mod entries;
mod etree;
mod families;
mod layout;
mod levels;
mod plan;
mod postorder;
pub mod qr;
mod rows;
mod sequence;
mod supernodes;
mod sweep;
#[cfg(test)]
mod tests;
mod tree;

use std::sync::Arc;

pub use bordered::analyse_bordered;
pub use elimination::Elimination;
pub use layout::{Layout, PlacedFront, TILE};
pub use plan::Plan;
pub use sequence::Sequence;
pub use tree::{Entry, Front, Level, MAX_CHILDREN, Tree};

use crate::matrix::{Index, Pattern};
use crate::order::{Blocks, Graph, Ordering, Pairs, Pivots, check_memory};
use crate::progress::{Monitor, Phase};
use crate::{Error, Result};
use choice::Candidate;
use rows::FrontTree;

/// Plans the factorization of a square matrix on the pattern of A + Aᵀ, and says which ordering it used.
///
/// With matched pivots, A is the matrix whose rows are permuted to put them on the diagonal, and a given ordering is
/// of its columns. With paired ones, partners are pivots 2k and 2k + 1 of one front, and so share a tile; under a given
/// or the natural ordering the earlier waits for the later.
pub fn analyse(pattern: &Pattern, ordering: &Ordering, pivots: &Pivots, monitor: &Monitor) -> Result<(Plan, Ordering)> {
    if pattern.rows != pattern.cols {
        return Err(Error::NotSquare { rows: pattern.rows, cols: pattern.cols });
    }
    monitor.reach(Phase::Ordering, 0.0)?;
    check_memory(pattern)?;
    let (graph, pairs) = match pivots {
        Pivots::Diagonal => (Graph::new(pattern)?, Pairs::default()),
        Pivots::Matched(row_of_col) => {
            Error::check_length("the number of matched rows", pattern.rows, row_of_col.len())?;
            (Graph::new(&permute_rows(pattern, row_of_col))?, Pairs::default())
        }
        Pivots::Paired(partners) => {
            Error::check_length("the number of partners", pattern.rows, partners.len())?;
            (Graph::new(pattern)?, Pairs(partners))
        }
    };
    let (chosen, used) = choice::choose(&graph, ordering, pairs, monitor)?;
    let mut tree = FrontTree::new(&graph, &chosen.elimination, &chosen.fronts)?;
    families::split_wide_families(&mut tree)?;
    Ok((plan(pattern, pivots, &graph, &chosen, tree, 0, monitor)?, used))
}

/// An order of a square matrix with the same fill as this one, in which every subtree is a range.
pub fn postordered(pattern: &Pattern, order: &[Index]) -> Result<Vec<Index>> {
    Ok(Elimination::new(&Graph::new(pattern)?, order, Pairs::default()).order)
}

/// A plan without fronts: the orders of these blocks, and their cost on the graph of the entries inside them.
pub fn outline(blocks: &Blocks, graph: &Graph) -> (Plan, Elimination) {
    let elimination = Elimination::new(graph, &blocks.order, Pairs::default());
    let (factor_entries, flops) = (elimination.factor_entries(), elimination.flops());
    let (order, row_order) = (blocks.order.clone(), blocks.row_order.clone());
    (Plan::without_fronts(Tree { order, row_order, factor_entries, flops, ..Tree::default() }), elimination)
}

/// The pattern whose row `k` is row `rows[k]`.
fn permute_rows(pattern: &Pattern, rows: &[Index]) -> Pattern {
    let (mut offsets, mut indices) = (vec![0], Vec::with_capacity(pattern.entries()));
    for &row in rows {
        indices.extend_from_slice(pattern.row(row as usize));
        offsets.push(indices.len() as Index);
    }
    Pattern { offsets, indices, ..*pattern }
}

/// Numbers a finished tree, maps its indices and lays it out.
fn plan(
    pattern: &Pattern,
    pivots: &Pivots,
    graph: &Graph,
    chosen: &Candidate,
    tree: FrontTree,
    border: usize,
    monitor: &Monitor,
) -> Result<Plan> {
    let Candidate { elimination, fronts: supernodes } = chosen;
    monitor.reach(Phase::Planning, 0.3)?;
    let levels::Numbering { order, fronts, levels, rows } = levels::number(tree, elimination, supernodes)?;
    let parent_rows = rows::parent_rows(&fronts, &rows)?;
    monitor.reach(Phase::Planning, 0.6)?;
    let row_of = |col: Index| if let Pivots::Matched(row_of_col) = pivots { row_of_col[col as usize] } else { col };
    let row_order = order.iter().map(|&col| row_of(col)).collect();
    let (entry_offsets, entries) = entries::map_entries(pattern, row_of, graph, &order, &fronts, &rows)?;
    let (factor_entries, flops) = (elimination.factor_entries(), supernodes.flops());
    let tree = Tree {
        order,
        row_order,
        fronts,
        levels,
        rows,
        parent_rows,
        entry_offsets,
        entries,
        factor_entries,
        flops,
        border,
    };
    let plan = Plan::new(Arc::new(tree))?;
    monitor.finish(Phase::Planning)?;
    Ok(plan)
}
