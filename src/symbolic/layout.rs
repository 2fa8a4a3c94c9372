//! The place of every panel and contribution block in the arena.
//!
//! Panels grow from offset 0, level after level. A level's blocks live until the next level has summed them, and borrow
//! the space of panels that are not yet written. Levels take turns at two places, so that neighbours never meet:
//!
//! ```text
//!   | panels up to level k + 1 | blocks of level k |   ...   | blocks of level k − 1, later of k + 1 |
//! ```

use super::{Front, Level};
use crate::matrix::Index;
use crate::{Error, Result};

/// Fronts with more rows than this go to tiled kernels and library calls, which load aligned columns in wide words.
pub const ALIGNED_ABOVE: usize = 96;

/// The multiple of elements that their offsets and strides are rounded to: 16 bytes of the smallest element.
pub const ALIGNMENT: usize = 4;

/// The side of the tiles that large fronts are cut into. No tile straddles two strips.
pub const TILE: usize = 64;

/// A large block is cut into at most this many strips, which take 5/8 of its square. That brings the arena of a
/// 100³ grid from 2.15 times its factor to under 1.7, and leaves each strip wide enough for a library call.
const STRIPS: usize = 4;

/// Smaller blocks stay whole: they are never what sets the peak.
const ONE_STRIP_UP_TO: usize = 512;

/// The most elements in an arena, such that its bytes fit an `isize` for elements of 16 bytes.
pub const MAX_ARENA: usize = isize::MAX as usize / 16;

/// Sets the offsets and strides of the fronts and the ranges of the levels, and returns the size of the arena.
pub fn lay_out(fronts: &mut [Front], levels: &mut [Level]) -> Result<usize> {
    // Each level's blocks are laid from 0 at first, and moved once their place is known.
    let mut panels_end = 0;
    for level in levels.iter_mut() {
        let (panels_start, mut blocks_end) = (panels_end, 0);
        for front in &mut fronts[level.fronts.clone()] {
            let (size, pivots, updates) = (front.size(), front.pivots as usize, front.updates as usize);
            let alignment = if size > ALIGNED_ABOVE { ALIGNMENT } else { 1 };
            front.panel_stride = size.next_multiple_of(alignment) as Index;
            front.block_stride = updates.next_multiple_of(alignment) as Index;
            front.strip_width = strip_width(updates) as Index;
            front.panel = place(&mut panels_end, front.panel_stride as usize * pivots, alignment)?;
            front.block = place(&mut blocks_end, front.block_len(), alignment)?;
        }
        level.panels = panels_start..panels_end;
        level.blocks = 0..blocks_end;
    }

    let (arena, near_parity) = smallest_arena(levels);
    within_limit(arena as u64)?;

    // The roots have no blocks, and their range stays 0..0.
    for k in 0..levels.len().saturating_sub(1) {
        let start = if k % 2 == near_parity { panels_through(levels, k + 1) } else { arena - blocks_of(levels, k) };
        let level = &mut levels[k];
        level.blocks = start..start + level.blocks.len();
        fronts[level.fronts.clone()].iter_mut().for_each(|front| front.block += start);
    }
    Ok(arena)
}

fn strip_width(updates: usize) -> usize {
    if updates <= ONE_STRIP_UP_TO { updates } else { updates.div_ceil(STRIPS).next_multiple_of(TILE) }
}

/// Puts `len` elements at or just after `end`, moves `end` past them, and returns their offset.
fn place(end: &mut usize, len: usize, alignment: usize) -> Result<usize> {
    let offset = end.next_multiple_of(alignment);
    *end = within_limit(offset as u64 + len as u64)?;
    Ok(offset)
}

fn within_limit(size: u64) -> Result<usize> {
    if size > MAX_ARENA as u64 {
        return Err(Error::TooLarge { what: "the number of elements in the factor", size, limit: MAX_ARENA as u64 });
    }
    Ok(size as usize)
}

/// The size of the arena for these panels and these lengths of blocks, and the parity that achieves it.
fn smallest_arena(levels: &[Level]) -> (usize, usize) {
    (arena_size(levels, 0), 0).min((arena_size(levels, 1), 1))
}

/// The arena needed if the levels of one parity keep their blocks near the panels, and the others at the far end.
fn arena_size(levels: &[Level], near_parity: usize) -> usize {
    let during = |k: usize| {
        // Near blocks have to leave room for the panels of the level that sums them.
        let panels = panels_through(levels, if k % 2 == near_parity { (k + 1).min(levels.len() - 1) } else { k });
        panels + blocks_of(levels, k) + k.checked_sub(1).map_or(0, |previous| blocks_of(levels, previous))
    };
    (0..levels.len()).map(during).max().unwrap_or(0)
}

fn panels_through(levels: &[Level], k: usize) -> usize {
    levels[k].panels.end.next_multiple_of(ALIGNMENT)
}

fn blocks_of(levels: &[Level], k: usize) -> usize {
    levels[k].blocks.len().next_multiple_of(ALIGNMENT)
}
