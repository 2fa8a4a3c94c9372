//! The place of every panel and contribution block in the *arena*, the one array that holds the numbers of a
//! factorization. Offsets and sizes count elements, of whatever type.
//!
//! Panels grow from offset 0, level after level. A level's blocks live until the next level has summed them, and borrow
//! the space of panels that are not yet written. Levels alternate between two places for their blocks, *near* the
//! panels and at the far end of the arena, so that the blocks of consecutive levels never overlap:
//!
//! ```text
//!   | panels up to level k + 1 | blocks of level k |   ...   | blocks of level k − 1, later of k + 1 |
//! ```

use std::ops::{Deref, Range};

use super::{Front, Tree};
use crate::matrix::{Index, held};
use crate::{Error, Result, ensure};

/// The offsets and strides of a front with more than so many rows are multiples of so many elements.
///
/// Fronts of over 96 rows go to kernels that load columns in words of 16 bytes. On an H100 a product of tiles in double
/// precision runs at 31 TFLOP/s if its columns start on such a word, at 46 if on 32 bytes, and at 49 if on 128.
const ALIGNMENTS: [(usize, usize); 2] = [(768, MOST_ALIGNMENT), (96, 4)];
pub const MOST_ALIGNMENT: usize = 16;

/// The side of the tiles that large fronts are cut into. The width of a strip is a multiple of it.
pub const TILE: usize = 64;

/// A large block is cut into at most this many strips, which take 5/8 of its square. That brings the arena of a
/// 100³ grid from 2.15 times its factor to under 1.7, and leaves each strip wide enough for a library call.
const STRIPS: usize = 4;

/// A block of up to this many rows is stored whole, since blocks so small never set the peak of memory.
const ONE_STRIP_UP_TO: usize = 512;

/// The most elements in an arena, such that its bytes fit an `isize` for elements of 16 bytes.
const MAX_ARENA: usize = isize::MAX as usize / 16;

/// The places in memory of the fronts of one [`Tree`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Layout {
    /// The place of each of the tree's fronts.
    pub places: Vec<Place>,
    /// The parts of the arena that each of the tree's levels writes.
    pub levels: Vec<LevelRanges>,
    /// The number of elements in the arena.
    pub arena: usize,
}

/// Where one front's panel and contribution block are stored. Both are column-major.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    /// The panel's offset in the arena.
    pub panel: usize,
    /// The panel's leading dimension.
    pub panel_stride: Index,
    /// The contribution block's offset in the arena.
    pub block: usize,
    /// The leading dimension of the block's first strip.
    pub block_stride: Index,
    /// The number of columns in each [`Strip`] of the block but the last.
    pub strip_width: Index,
}

/// The parts of the arena that hold one level's panels and blocks. Within each, the fronts lie in order.
///
/// `blocks` is live during this level and the next. It may lie where the panels of later levels will be written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LevelRanges {
    pub panels: Range<usize>,
    pub blocks: Range<usize>,
}

/// A front together with its place. It dereferences to the front.
#[derive(Debug, Clone, Copy)]
pub struct PlacedFront<'a> {
    pub front: &'a Front,
    pub place: &'a Place,
}

/// Columns of a contribution block, stored from their first diagonal entry down. Cutting a large block into strips
/// leaves out most of its unused upper triangle.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Strip {
    pub columns: Range<usize>,
    /// The offset from the start of the block.
    pub offset: usize,
    pub stride: usize,
}

impl Deref for PlacedFront<'_> {
    type Target = Front;

    #[inline]
    fn deref(&self) -> &Front {
        self.front
    }
}

impl PlacedFront<'_> {
    /// The strips of the contribution block, which are contiguous in memory.
    #[inline]
    pub fn strips(self) -> impl Iterator<Item = Strip> + use<> {
        let (updates, width) = (self.updates as usize, self.place.strip_width as usize);
        let stride = self.place.block_stride as usize;
        (0..updates).step_by(width.max(1)).map(move |top| Strip {
            columns: top..(top + width).min(updates),
            offset: top * stride - top * top.saturating_sub(width) / 2,
            stride: stride - top,
        })
    }

    /// The number of elements that the contribution block takes.
    pub fn block_len(self) -> usize {
        self.strips().last().map_or(0, |strip| strip.offset + strip.stride * strip.columns.len())
    }
}

impl Layout {
    /// Lays out a tree that is factorized level by level. If its root has a contribution block, as that of a subtree
    /// does, the block is still in the arena after the last level.
    pub fn new(tree: &Tree) -> Result<Self> {
        let (mut places, mut levels) = (Vec::with_capacity(tree.fronts.len()), Vec::with_capacity(tree.levels.len()));
        // Each level's blocks are laid from 0 at first, and moved once their place is known.
        let mut panels_end = 0;
        for level in &tree.levels {
            let (panels_start, mut blocks_end) = (panels_end, 0);
            for front in &tree.fronts[level.fronts.clone()] {
                let (mut place, alignment) = (Self::shape_of(front), alignment(front.size()));
                place.panel = reserve(&mut panels_end, place.panel_stride as usize * front.pivots as usize, alignment)?;
                place.block = reserve(&mut blocks_end, PlacedFront { front, place: &place }.block_len(), alignment)?;
                places.push(place);
            }
            levels.push(LevelRanges { panels: panels_start..panels_end, blocks: 0..blocks_end });
        }

        // Either the even (0) or the odd (1) levels keep their blocks near the panels, whichever takes less memory.
        let (arena, near_parity) = (arena_size(&levels, 0), 0).min((arena_size(&levels, 1), 1));
        checked_arena_size(arena as u64)?;

        for (k, level) in tree.levels.iter().enumerate() {
            // The roots of a whole tree have no blocks, and their range stays 0..0.
            if !levels[k].blocks.is_empty() {
                let near = k % 2 == near_parity;
                let start = if near { panels_through(&levels, k + 1) } else { arena - blocks_of(&levels, k) };
                levels[k].blocks = start..start + levels[k].blocks.len();
                places[level.fronts.clone()].iter_mut().for_each(|place| place.block += start);
            }
        }
        Ok(Self { places, levels, arena })
    }

    /// A front's strides and strips, which depend on its shape alone. The offsets are 0.
    pub fn shape_of(front: &Front) -> Place {
        let (updates, alignment) = (front.updates as usize, alignment(front.size()));
        Place {
            panel: 0,
            panel_stride: front.size().next_multiple_of(alignment) as Index,
            block: 0,
            block_stride: updates.next_multiple_of(alignment) as Index,
            strip_width: strip_width(updates) as Index,
        }
    }

    /// Where the last panel ends. In a whole tree, the rest of the arena is idle between factorizations.
    pub fn panels_end(&self) -> usize {
        self.levels.last().map_or(0, |level| level.panels.end)
    }

    /// The bytes of host memory that the layout itself holds.
    pub fn bytes(&self) -> u64 {
        held(&self.places) + held(&self.levels)
    }
}

/// What the offsets and strides of a matrix with so many rows are multiples of.
pub fn alignment(rows: usize) -> usize {
    ALIGNMENTS.into_iter().find(|&(above, _)| rows > above).map_or(1, |(_, alignment)| alignment)
}

fn strip_width(updates: usize) -> usize {
    if updates <= ONE_STRIP_UP_TO { updates } else { updates.div_ceil(STRIPS).next_multiple_of(TILE) }
}

/// Puts `len` elements at or just after `end`, moves `end` past them, and returns their offset.
fn reserve(end: &mut usize, len: usize, alignment: usize) -> Result<usize> {
    let offset = end.next_multiple_of(alignment);
    *end = checked_arena_size(offset as u64 + len as u64)?;
    Ok(offset)
}

/// The size, or an error if no arena can have that many elements.
pub fn checked_arena_size(size: u64) -> Result<usize> {
    let limit = MAX_ARENA as u64;
    ensure!(size <= limit, Error::TooLarge { what: "the number of elements in the factor", size, limit });
    Ok(size as usize)
}

/// The arena needed if the levels of one parity keep their blocks near the panels, and the others at the far end.
fn arena_size(levels: &[LevelRanges], near_parity: usize) -> usize {
    let during = |k: usize| {
        // Blocks near the panels have to leave space for the panels of the level that sums them.
        let panels = panels_through(levels, if k % 2 == near_parity { k + 1 } else { k });
        panels + blocks_of(levels, k) + k.checked_sub(1).map_or(0, |previous| blocks_of(levels, previous))
    };
    (0..levels.len()).map(during).max().unwrap_or(0)
}

/// Where the panels of the levels up to `k` end, or those of all levels if there are fewer.
fn panels_through(levels: &[LevelRanges], k: usize) -> usize {
    levels[k.min(levels.len() - 1)].panels.end.next_multiple_of(MOST_ALIGNMENT)
}

fn blocks_of(levels: &[LevelRanges], k: usize) -> usize {
    levels[k].blocks.len().next_multiple_of(MOST_ALIGNMENT)
}
