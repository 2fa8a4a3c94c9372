//! The entries of the inverse that a selected inversion is to deliver, sorted by the fronts that hold them.

use std::sync::{Arc, OnceLock};

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::device::{DeviceBuffer, Gpu, bytes_of, get_or_make};
use crate::matrix::{Index, NONE, accumulate, zeroed};
use crate::numeric::Element;
use crate::order::{ITEMS_PER_TASK, map_in_parallel};
use crate::symbolic::Tree;

/// One entry of the inverse. Mirrors `Pick` in `kernels/inverse/picks.cuh`.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pick {
    /// The front, or `NONE` if no front holds the entry, and the row and column within it.
    pub front: Index,
    pub row: Index,
    pub col: Index,
    /// The caller's row and column of the inverse.
    pub unknown: Index,
    pub equation: Index,
    /// The element of the result that it is added to.
    pub to: Index,
}

/// What is done to an entry before it is added. Mirrors `Twist` in `kernels/inverse/picks.cuh`.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
pub struct Twist {
    pub conjugate: i32,
    pub negate: i32,
}

impl Twist {
    #[inline]
    pub fn apply<T: Element>(self, value: T) -> T {
        let value = if self.conjugate == 0 { value } else { value.conjugate() };
        if self.negate == 0 { value } else { -value }
    }
}

/// Entries of which no two go to the same element of the result.
pub struct Picks {
    /// Those that the fronts hold, front by front, and then the others.
    all: Vec<Pick>,
    /// Where each front's part of `all` starts, followed by where the others start.
    pub offsets: Vec<Index>,
    pub twist: Twist,
    on_gpu: OnceLock<DeviceBuffer<Pick>>,
}

/// A result is the sum over these lists.
pub type Selection = [Picks];

impl Picks {
    /// Finds the entries `place(k)`, for `k` below `len`. `positions` are those of the caller's rows, and of its unknowns.
    pub fn new(
        tree: &Tree,
        positions: &[Vec<Index>; 2],
        len: usize,
        place: &(dyn Fn(usize) -> Option<[Index; 2]> + Sync),
        twist: Twist,
    ) -> Result<Self> {
        let found = map_in_parallel(len, ITEMS_PER_TASK, |to| {
            let [unknown, equation] = place(to)?;
            let (row, col) = (positions[1][unknown as usize], positions[0][equation as usize]);
            let index = tree.front_of(row.min(col));
            let within = |position| tree.row_within(&tree.fronts[index], position);
            let (front, (row, col)) = within(row).zip(within(col)).map_or((NONE, (0, 0)), |at| (index as Index, at));
            Some(Pick { front, row, col, unknown, equation, to: to as Index })
        });
        let list = |pick: &Pick| (pick.front as usize).min(tree.fronts.len());
        let mut offsets: Vec<Index> = zeroed(tree.fronts.len() + 1)?;
        found.iter().flatten().for_each(|pick| offsets[list(pick)] += 1);
        accumulate(&mut offsets);
        // Filling from the back turns each list's end into its start.
        let mut all = zeroed(offsets[tree.fronts.len()] as usize)?;
        for pick in found.iter().flatten().rev() {
            offsets[list(pick)] -= 1;
            all[offsets[list(pick)] as usize] = *pick;
        }
        Ok(Self { all, offsets, twist, on_gpu: OnceLock::new() })
    }

    pub fn of_front(&self, front: usize) -> &[Pick] {
        &self.all[self.offsets[front] as usize..self.offsets[front + 1] as usize]
    }

    /// The entries that no front holds, which a back end leaves out.
    pub fn outside(&self) -> &[Pick] {
        &self.all[self.offsets[self.offsets.len() - 1] as usize..]
    }

    /// The entries on a GPU, which are uploaded on first use.
    pub fn on_gpu(&self, gpu: &Arc<Gpu>) -> Result<&DeviceBuffer<Pick>> {
        get_or_make(&self.on_gpu, || DeviceBuffer::from_slice(gpu, &self.all))
    }

    pub fn device_bytes(&self) -> u64 {
        bytes_of(self.on_gpu.get())
    }
}
