//! What a derived analysis takes from the plan of an earlier one.

use super::{Tree, postorder::postorder};
use crate::matrix::{Index, NONE};
use crate::order::{Earlier, copies, tabulate};

/// The fronts of `tree` for a pattern whose unknowns had these numbers in it. Added ones have `NONE`, and no other number
/// is repeated. `fill` is passed on.
pub fn earlier(tree: &Tree, numbers: &[Index], fill: f64) -> Earlier {
    let root = tree.fronts.len();
    let mut parents = copies(root as Index, root + 1);
    parents[root] = NONE;
    (0..).zip(&tree.fronts).for_each(|(number, front)| parents[front.child_indices()].fill(number));
    let places = postorder(&parents);
    let (mut renumbered, mut front_of) = (copies(root as Index, root + 1), copies(NONE, tree.size()));
    for ((front, &parent), &place) in tree.fronts.iter().zip(&parents).zip(&places) {
        renumbered[place as usize] = places[parent as usize];
        tree.order[front.columns()].iter().for_each(|&unknown| front_of[unknown as usize] = place);
    }
    let mut successors = copies(NONE, tree.size());
    (0..).zip(numbers).filter(|(_, old)| **old != NONE).for_each(|(new, &old)| successors[old as usize] = new);
    Earlier {
        parents: renumbered,
        front_of: tabulate(numbers.len(), |new| front_of.get(numbers[new] as usize).copied().unwrap_or(NONE)),
        order: tree.postorder.iter().map(|&old| successors[old as usize]).filter(|&new| new != NONE).collect(),
        fill,
    }
}
