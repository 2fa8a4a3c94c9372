//! A tree of fronts together with its layout: everything about a factorization that is known before any arithmetic.

use std::ops::{Deref, Range};
use std::sync::Arc;

use super::{Layout, PlacedFront, Tree};
use crate::Result;

/// A [`Tree`] and one [`Layout`] of it. It dereferences to the tree, which other plans may share.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    pub tree: Arc<Tree>,
    pub layout: Layout,
}

impl Plan {
    /// Lays the tree out. This fails only if the arena would be too large to address.
    pub fn new(tree: Arc<Tree>) -> Result<Self> {
        Ok(Self { layout: Layout::new(&tree)?, tree })
    }

    /// The plan of a method that is not multifrontal, whose tree has orders and counts but no fronts to lay out.
    pub fn without_fronts(tree: Tree) -> Self {
        debug_assert!(tree.fronts.is_empty());
        Self { tree: Arc::new(tree), layout: Layout::default() }
    }

    /// The bytes of host memory that the tree and the layout hold.
    pub fn bytes(&self) -> u64 {
        self.tree.bytes() + self.layout.bytes()
    }

    /// The front with this index, and its place in the arena.
    #[inline]
    pub fn front(&self, index: usize) -> PlacedFront<'_> {
        PlacedFront { front: &self.fronts[index], place: &self.layout.places[index] }
    }

    /// The fronts with these indices, and their places in the arena.
    #[inline]
    pub fn placed(&self, indices: Range<usize>) -> impl DoubleEndedIterator<Item = PlacedFront<'_>> {
        let pairs = self.fronts[indices.clone()].iter().zip(&self.layout.places[indices]);
        pairs.map(|(front, place)| PlacedFront { front, place })
    }
}

impl Deref for Plan {
    type Target = Tree;

    #[inline]
    fn deref(&self) -> &Tree {
        &self.tree
    }
}
