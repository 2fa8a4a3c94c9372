//! Pattern in, [`Plan`] out.
//!
//! An order gives the elimination tree and the column counts. Columns are gathered into supernodes, and
//! those are merged into fronts. Fronts then get their rows, their levels, their index maps and their places in memory.

mod amalgamation;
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
mod rows;
mod supernodes;
#[cfg(test)]
mod tests;

pub use layout::TILE;
pub use plan::{Entry, Front, Level, MAX_CHILDREN, Plan};

use crate::matrix::Pattern;
use crate::order::{Graph, Ordering};
use crate::{Error, Result};
use choice::Candidate;
use rows::FrontTree;

/// Plans the factorization of a square matrix on the pattern of A + Aᵀ, and says which ordering it used.
pub fn analyse(pattern: &Pattern, ordering: &Ordering) -> Result<(Plan, Ordering)> {
    if pattern.rows != pattern.cols {
        return Err(Error::NotSquare { rows: pattern.rows, cols: pattern.cols });
    }
    let graph = Graph::new(pattern)?;
    let (chosen, used) = choice::choose(&graph, ordering)?;
    let mut tree = FrontTree::new(&graph, &chosen.elimination, &chosen.fronts)?;
    families::split_wide_families(&mut tree)?;
    Ok((plan(pattern, &graph, &chosen, tree)?, used))
}

/// Numbers a finished tree, maps its indices and lays it out.
fn plan(pattern: &Pattern, graph: &Graph, chosen: &Candidate, tree: FrontTree) -> Result<Plan> {
    let Candidate { elimination, fronts: supernodes } = chosen;
    let levels::Numbering { order, mut fronts, mut levels, rows } = levels::number(tree, elimination, supernodes)?;
    let parent_rows = rows::parent_rows(&fronts, &rows)?;
    let (entry_offsets, entries) = entries::map_entries(pattern, graph, &order, &fronts, &rows)?;
    let arena = layout::lay_out(&mut fronts, &mut levels)?;
    let (factor_entries, flops) = (elimination.factor_entries(), supernodes.flops());
    Ok(Plan { order, fronts, levels, rows, parent_rows, entry_offsets, entries, arena, factor_entries, flops })
}
