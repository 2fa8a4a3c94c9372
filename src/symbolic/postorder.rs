//! Postorder of a forest, without a stack.

use crate::matrix::{Index, NONE};
use crate::order::copies;

/// Each node's position in a postorder, in which every subtree is a range that ends at its root. Parents must be
/// numbered after their children. Siblings keep their order.
pub fn postorder(parent: &[Index]) -> Vec<Index> {
    let mut subtree: Vec<Index> = copies(1, parent.len());
    for (node, &above) in parent.iter().enumerate().filter(|&(_, &above)| above != NONE) {
        subtree[above as usize] += subtree[node];
    }
    // From the roots down, each subtree takes the end of what is still free in its parent's range.
    let mut position = copies(0, parent.len());
    let mut free_end = copies(0, parent.len());
    let mut forest_end = parent.len() as Index;
    for (node, &above) in parent.iter().enumerate().rev() {
        let end = if above == NONE { &mut forest_end } else { &mut free_end[above as usize] };
        position[node] = *end - 1;
        *end -= subtree[node];
        free_end[node] = position[node];
    }
    position
}
