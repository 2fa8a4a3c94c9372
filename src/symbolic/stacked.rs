//! The tree of a block diagonal matrix, from the trees of its blocks.

use std::ops::Range;

use super::{Entry, Front, Level, Tree};
use crate::Result;
use crate::matrix::{Index, NONE, zeroed};
use crate::order::{for_each_in_parallel, map_in_parallel, split};

/// A block's tree, and where its unknowns and its slots start in the whole matrix.
pub type Block<'a> = (&'a Tree, Index, Index);

/// The fronts of one level of one block's tree.
struct Run<'a> {
    number: usize,
    block: Block<'a>,
    fronts: Range<usize>,
    /// The places of the first pivot and of the first entry in the whole tree.
    first: Index,
    entries_at: Index,
}

impl Run<'_> {
    fn columns(&self) -> Range<usize> {
        let fronts = &self.block.0.fronts[self.fronts.clone()];
        fronts[0].first as usize..fronts[fronts.len() - 1].columns().end
    }

    fn rows(&self) -> Range<usize> {
        let fronts = &self.block.0.fronts[self.fronts.clone()];
        fronts[0].rows_at..fronts[fronts.len() - 1].update_rows().end
    }

    fn entries(&self) -> Range<usize> {
        let (offsets, columns) = (&self.block.0.entry_offsets, self.columns());
        offsets[columns.start] as usize..offsets[columns.end] as usize
    }
}

/// One tree whose levels have the fronts at the same depth in all the blocks. The blocks' trees must be plain ones.
///
/// It has no postorder, since nothing is derived from it.
pub fn stack(blocks: &[Block<'_>]) -> Result<Tree> {
    let (mut whole, mut runs) = (Tree::default(), Vec::new());
    let (mut first, mut rows_at, mut next_child, mut entries_at) = (0, 0, 0, 0);
    let mut members: Vec<usize> = (0..blocks.len()).collect();
    members.sort_by_key(|&number| std::cmp::Reverse(blocks[number].0.levels.len()));
    for depth in (0..members.first().map_or(0, |&deepest| blocks[deepest].0.levels.len())).rev() {
        let start = whole.fronts.len();
        for &number in members.iter().take_while(|&&number| depth < blocks[number].0.levels.len()) {
            let tree = blocks[number].0;
            let fronts = tree.levels[tree.levels.len() - 1 - depth].fronts.clone();
            runs.push(Run { number, block: blocks[number], fronts: fronts.clone(), first, entries_at });
            entries_at += runs[runs.len() - 1].entries().len() as Index;
            for front in &tree.fronts[fronts] {
                let children = next_child..next_child + front.children.len() as Index;
                next_child = children.end;
                whole.fronts.push(Front { first, children, rows_at, ..*front });
                (first, rows_at) = (first + front.pivots, rows_at + front.updates as usize);
            }
        }
        whole.levels.push(Level { fronts: start..whole.fronts.len() });
    }

    // A block's runs come in the order of its own columns.
    let mut runs_of = vec![Vec::new(); blocks.len()];
    runs.iter().for_each(|run| runs_of[run.number].push(run));
    let moved = |run: &&Run<'_>| run.first..run.first + run.columns().len() as Index;
    let places: Vec<Vec<Index>> =
        map_in_parallel(blocks.len(), 1, |number| runs_of[number].iter().flat_map(moved).collect());
    let unknowns = |run: &Run<'_>, own: &[Index], to: &mut [Index]| {
        to.iter_mut().zip(&own[run.columns()]).for_each(|(to, &unknown)| *to = run.block.1 + unknown);
    };
    let (columns, rows) = (|run: &Run<'_>| run.columns().len(), |run: &Run<'_>| run.rows().len());
    whole.order = joined(&runs, columns, |run, to| unknowns(run, &run.block.0.order, to))?;
    whole.row_order = joined(&runs, columns, |run, to| unknowns(run, &run.block.0.row_order, to))?;
    whole.parent_rows = joined(&runs, rows, |run, to| to.copy_from_slice(&run.block.0.parent_rows[run.rows()]))?;
    whole.rows = joined(&runs, rows, |run, to| {
        to.iter_mut().zip(&run.block.0.rows[run.rows()]).for_each(|(to, &row)| *to = places[run.number][row as usize]);
    })?;
    whole.entries = joined(
        &runs,
        |run| run.entries().len(),
        |run, to| {
            let moved = |slot: Index| if slot == NONE { NONE } else { run.block.2 + slot };
            for (to, &Entry { row, lower, upper }) in to.iter_mut().zip(&run.block.0.entries[run.entries()]) {
                *to = Entry { row, lower: moved(lower), upper: moved(upper) };
            }
        },
    )?;
    whole.entry_offsets = joined(&runs, columns, |run, to| {
        let own = &run.block.0.entry_offsets[run.columns()];
        to.iter_mut().zip(own).for_each(|(to, &offset)| *to = run.entries_at + (offset - own[0]));
    })?;
    whole.entry_offsets.push(entries_at);
    whole.factor_entries = blocks.iter().map(|block| block.0.factor_entries).sum();
    whole.flops = blocks.iter().map(|block| block.0.flops).sum();
    Ok(whole)
}

/// A list with a part for each run, which `fill` writes on any thread.
fn joined<T: bytemuck::Zeroable + Send>(
    runs: &[Run<'_>],
    len: impl Fn(&Run<'_>) -> usize,
    fill: impl Fn(&Run<'_>, &mut [T]) + Sync,
) -> Result<Vec<T>> {
    let mut list = zeroed(runs.iter().map(&len).sum())?;
    for_each_in_parallel(&mut split(&mut list, runs.iter().map(len)), 16, |run, part| fill(&runs[run], part));
    Ok(list)
}
