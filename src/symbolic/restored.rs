//! A plan from the outline of its tree, which may come from anywhere and so is checked in full.

use std::sync::Arc;

use super::{Front, Level, MAX_CHILDREN, Plan, Tree, entries, graph_and_pairs, rows};
use crate::Result;
use crate::matrix::{Index, NONE, Pattern};
use crate::order::{Pivots, join, tabulate};

/// What determines a tree, beside the pattern and the pivots. Both orders must be permutations.
pub struct Outline {
    pub order: Vec<Index>,
    pub postorder: Vec<Index>,
    /// The numbers of pivots, of update rows and of children of each front.
    pub fronts: Vec<[Index; 3]>,
    pub rows: Vec<Index>,
    pub factor_entries: u64,
    pub flops: f64,
}

/// The plan, or `None` unless the outline is that of a tree whose fronts hold the pattern and all its fill.
pub fn restore(pattern: &Pattern, pivots: &Pivots, outline: Outline) -> Result<Option<Plan>> {
    let Outline { order, postorder, fronts, rows, factor_entries, flops } = outline;
    let tree = || -> Result<_> {
        let Some((fronts, levels)) = number(&fronts, &rows, order.len()) else { return Ok(None) };
        let parent_rows = rows::parent_rows(&fronts, &rows)?;
        Ok((!parent_rows.contains(&NONE)).then_some((fronts, levels, parent_rows)))
    };
    let (graph, tree) = join(pattern.entries(), || graph_and_pairs(pattern, pivots), tree);
    let (Some((fronts, levels, parent_rows)), (graph, _)) = (tree?, graph?) else { return Ok(None) };
    let row_order = tabulate(order.len(), |k| pivots.row_of(order[k]));
    let mut tree = Tree {
        order,
        row_order,
        postorder,
        fronts,
        levels,
        rows,
        parent_rows,
        factor_entries,
        flops,
        ..Tree::default()
    };
    (tree.entry_offsets, tree.entries) = entries::map_entries(pattern, pivots, &graph, &tree)?;
    // Each column's entries ascend by their rows.
    let is_held = tabulate(tree.size(), |column| tree.entries[tree.entry_offsets[column + 1] as usize - 1].row != NONE);
    let room: u64 = tree.fronts.iter().map(|front| front.size() as u64 * u64::from(front.pivots)).sum();
    let is_sound = !is_held.contains(&false) && (tree.size() as u64..=room).contains(&factor_entries);
    is_sound.then(|| Plan::new(Arc::new(tree))).transpose()
}

/// The fronts and their levels, if the counts are those of a forest whose fronts are numbered level by level.
fn number(counts: &[[Index; 3]], rows: &[Index], size: usize) -> Option<(Vec<Front>, Vec<Level>)> {
    let (mut fronts, mut first, mut rows_at, mut next_child) = (Vec::with_capacity(counts.len()), 0, 0, 0);
    for &[pivots, updates, children] in counts {
        let (end, own) = (first + pivots as usize, rows.get(rows_at..rows_at + updates as usize)?);
        let ascends = own.is_sorted_by(|a, b| a < b) && own.iter().all(|&row| (end..size).contains(&(row as usize)));
        let has_work = pivots > 0 || (updates > 0 && children > 0);
        if !(ascends && has_work && end <= size && children as usize <= MAX_CHILDREN) {
            return None;
        }
        fronts.push(Front {
            first: first as Index,
            pivots,
            updates,
            children: next_child..next_child.checked_add(children)?,
            rows_at,
        });
        (first, rows_at, next_child) = (end, rows_at + own.len(), next_child + children);
    }
    // The fronts that are no front's children are the roots, and the children of each level are the level before it.
    let (mut levels, mut level) = (Vec::new(), next_child as usize..fronts.len());
    let is_rooted = fronts.iter().enumerate().all(|(index, front)| (front.updates == 0) == level.contains(&index));
    while !level.is_empty() {
        let below = fronts[level.start].child_indices().start..fronts[level.end - 1].child_indices().end;
        (below.end == level.start).then_some(())?;
        levels.push(Level { fronts: std::mem::replace(&mut level, below) });
    }
    levels.reverse();
    (is_rooted && level.end == 0 && first == size && rows_at == rows.len()).then_some((fronts, levels))
}
