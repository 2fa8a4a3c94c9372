//! Some subtrees as a forest of their own.

use crate::Result;
use crate::matrix::Index;
use crate::symbolic::levels::breadth_first;
use crate::symbolic::{Front, Layout, Level, Tree};

/// The shapes of the fronts under some roots, and their places in an arena of their own.
pub struct Subtrees {
    /// Only its fronts and its levels are filled in. The roots are the last level, and keep their update rows.
    pub forest: Tree,
    pub layout: Layout,
    /// The index of each front in the whole tree.
    pub originals: Vec<usize>,
}

impl Subtrees {
    pub fn new(tree: &Tree, roots: &[usize]) -> Result<Self> {
        let mut visited = roots.to_vec();
        let depths =
            breadth_first(&mut visited, |visited, at| visited.extend(tree.fronts[visited[at]].child_indices()));
        let (mut forest, mut originals) = (Tree::default(), Vec::with_capacity(visited.len()));
        let (mut first, mut rows_at, mut next_child) = (0, 0, 0);
        for depth in depths.into_iter().rev() {
            forest.levels.push(Level { fronts: originals.len()..originals.len() + depth.len() });
            for &index in &visited[depth] {
                let front = &tree.fronts[index];
                let children = next_child..next_child + front.children.len() as Index;
                next_child = children.end;
                forest.fronts.push(Front { first, children, rows_at, ..*front });
                (first, rows_at) = (first + front.pivots, rows_at + front.updates as usize);
                originals.push(index);
            }
        }
        Ok(Self { layout: Layout::new(&forest)?, forest, originals })
    }
}

/// For each front, the elements in the panels of its subtree.
pub fn panels_under(tree: &Tree) -> Vec<usize> {
    let mut panels = Vec::with_capacity(tree.fronts.len());
    for front in &tree.fronts {
        panels.push(panels[front.child_indices()].iter().sum::<usize>() + front.size() * front.pivots as usize);
    }
    panels
}
