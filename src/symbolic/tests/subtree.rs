//! The subtree under one front as a tree of its own.

use std::ops::Range;

use crate::matrix::Index;
use crate::symbolic::{Front, Level, Tree};

impl Tree {
    /// The subtree under the front `root`, and the index in this tree of each of its fronts.
    ///
    /// Its unknowns are those that it eliminates, in the same order, and its entries keep the slots of the whole
    /// matrix. The root keeps its update rows, which are numbered from the subtree's size on, and its rows in the
    /// parent that it had. `factor_entries` and `flops` are left at 0.
    pub fn subtree(&self, root: usize) -> (Tree, Vec<usize>) {
        // The children of consecutive fronts are consecutive, so the subtree has one range of fronts in each level.
        let children = |fronts: &Range<usize>| {
            let below =
                self.fronts[fronts.start].child_indices().start..self.fronts[fronts.end - 1].child_indices().end;
            Some(below).filter(|below| !below.is_empty())
        };
        let levels: Vec<_> = std::iter::successors(Some(root..root + 1), children).collect();
        let originals: Vec<usize> = levels.iter().rev().cloned().flatten().collect();
        let columns = originals.iter().flat_map(|&index| self.fronts[index].columns());
        let above = self.rows[self.fronts[root].update_rows()].iter().map(|&row| row as usize);
        // These ascend, so an unknown's new number is its position among them.
        let unknowns: Vec<usize> = columns.chain(above).collect();
        let renumber = |&row: &Index| unknowns.binary_search(&(row as usize)).unwrap() as Index;

        let border = if self.is_border(&self.fronts[root]) { self.border } else { 0 };
        let (mut tree, mut next_child) = (Tree { entry_offsets: vec![0], border, ..Tree::default() }, 0);
        for level in levels.into_iter().rev() {
            tree.levels.push(Level { fronts: tree.fronts.len()..tree.fronts.len() + level.len() });
            for front in &self.fronts[level] {
                let children = next_child..next_child + front.children.len() as Index;
                next_child = children.end;
                tree.fronts.push(Front { first: tree.size() as Index, children, rows_at: tree.rows.len(), ..*front });
                tree.rows.extend(self.rows[front.update_rows()].iter().map(renumber));
                tree.parent_rows.extend(&self.parent_rows[front.update_rows()]);
                tree.order.extend(&self.order[front.columns()]);
                tree.row_order.extend(&self.row_order[front.columns()]);
                for column in front.columns() {
                    tree.entries.extend(self.column(column));
                    tree.entry_offsets.push(tree.entries.len() as Index);
                }
            }
        }
        (tree, originals)
    }
}
