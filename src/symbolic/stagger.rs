//! Taking large subtrees in turn, to lower the peak of memory.
//!
//! Level by level, all subtrees reach their largest blocks at once: on a dissected 3D grid the arena is then over twice
//! the factor. A *relay* is a front with no pivots and one child, whose block it passes on. A few relays above a subtree
//! move it that many levels earlier, so that it is past its peak when its siblings reach theirs.

use std::cmp::Reverse;

use super::{Level, layout, levels::breadth_first, rows::FrontTree};
use crate::Result;
use crate::matrix::Index;

/// Relays lengthen the critical path and copy large blocks. Under this many flops that would show in the time, and the
/// arena is small beside a GPU's memory. An estimate.
const STAGGER_ABOVE_FLOPS: f64 = 1e12;

/// An arena of this many times the factor's entries is left alone: it leaves room for all else under twice the factor.
const TARGET: f64 = 1.85;

/// Each relay must shrink the arena by this fraction. An estimate.
const GAIN_PER_RELAY: f64 = 0.004;

/// The heaviest subtrees that are tried, the most relays tried above one, and the most subtrees moved. They bound the
/// search, which passes over all fronts for each trial.
const CANDIDATES: usize = 6;
const MAX_RELAYS: usize = 6;
const MAX_MOVES: usize = 3;

/// Moves subtrees of a large factorization until its arena is small enough, or stops shrinking.
pub fn stagger(tree: &mut FrontTree, factor_entries: u64, flops: f64) -> Result<()> {
    if flops > STAGGER_ABOVE_FLOPS { shrink(tree, (TARGET * factor_entries as f64) as usize) } else { Ok(()) }
}

/// Makes the best single move, again and again, while the arena is over `target`.
pub fn shrink(tree: &mut FrontTree, target: usize) -> Result<()> {
    for _ in 0..MAX_MOVES {
        let (top_down, _) = breadth_first(tree);
        let now = predicted_arena(tree, &top_down, None);
        if now <= target {
            break;
        }
        let score = |step: Move| {
            predicted_arena(tree, &top_down, Some(step)) as f64 / now as f64 + GAIN_PER_RELAY * step.relays as f64
        };
        let best = heaviest(tree, &top_down)
            .flat_map(|front| (1..=MAX_RELAYS).map(move |relays| Move { front, relays }))
            .map(|step| (score(step), step))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        match best {
            Some((score, step)) if score < 1.0 => insert_relays(tree, step)?,
            _ => break,
        }
    }
    Ok(())
}

/// Relays between a front and its parent.
#[derive(Clone, Copy)]
struct Move {
    front: Index,
    relays: usize,
}

/// The elements in a front's panel and in its block, without alignment.
fn storage(tree: &FrontTree, front: Index) -> (usize, usize) {
    let (pivots, updates) = (tree.nodes[front as usize].pivots as usize, tree.rows_of(front).len());
    (pivots.saturating_mul(pivots + updates), updates.saturating_mul(updates))
}

/// The fronts with a parent whose subtrees hold the most panel entries.
fn heaviest(tree: &FrontTree, top_down: &[Index]) -> impl Iterator<Item = Index> + use<> {
    let mut weights = vec![0_usize; tree.nodes.len()];
    for &front in top_down.iter().rev() {
        let below = tree.children_of(front).iter().map(|&child| weights[child as usize]);
        weights[front as usize] = below.fold(storage(tree, front).0, usize::saturating_add);
    }
    let mut fronts: Vec<Index> = top_down.iter().copied().filter(|&front| !tree.rows_of(front).is_empty()).collect();
    fronts.sort_by_key(|&front| Reverse(weights[front as usize]));
    fronts.into_iter().take(CANDIDATES)
}

/// The arena after a move, without alignment.
fn predicted_arena(tree: &FrontTree, top_down: &[Index], step: Option<Move>) -> usize {
    let mut depths = vec![0; tree.nodes.len()];
    let mut totals: Vec<(usize, usize)> = Vec::new();
    let add = |total: &mut usize, more: usize| *total = total.saturating_add(more).min(layout::MAX_ARENA);
    for &front in top_down {
        let relays = step.filter(|step| step.front == front).map_or(0, |step| step.relays);
        let (top, (panel, block)) = (depths[front as usize], storage(tree, front));
        let depth = top + relays;
        totals.resize(totals.len().max(depth + 1), (0, 0));
        add(&mut totals[depth].0, panel);
        totals[top..=depth].iter_mut().for_each(|total| add(&mut total.1, block));
        tree.children_of(front).iter().for_each(|&child| depths[child as usize] = depth + 1);
    }
    let mut end = 0;
    let level = |&(panels, blocks): &(usize, usize)| {
        let start = end;
        add(&mut end, panels);
        Level { fronts: 0..0, panels: start..end, blocks: 0..blocks }
    };
    layout::smallest_arena(&totals.iter().rev().map(level).collect::<Vec<_>>()).0
}

fn insert_relays(tree: &mut FrontTree, Move { front, relays }: Move) -> Result<()> {
    let (rows, known) = (tree.rows_of(front).to_vec(), tree.children.len());
    let mut top = front;
    for _ in 0..relays {
        top = tree.push(0, &rows, &[top])?;
    }
    // Splitting a family leaves stale copies behind in the list, so every mention is replaced.
    tree.children[..known].iter_mut().filter(|child| **child == front).for_each(|child| *child = top);
    Ok(())
}
