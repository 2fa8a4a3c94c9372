//! Factors as something to compute with: what a back end offers beyond whole solves.
//!
//! The scaled matrix in the plan's order is M = L Rᴴ. With pivoting, L and R are only block triangular: their diagonal
//! blocks are the fronts' tiles, each of which includes its own permutation and its share of the pivots.

use std::sync::Arc;

use faer::MatRef;

use super::{Backend, Selection, Values};
use crate::Result;
use crate::device::{Columns, ColumnsMut};
use crate::matrix::Index;
use crate::numeric::{Element, Kind, Noise, Orientation};
use crate::order::Scaling;
use crate::progress::Monitor;
use crate::symbolic::{PlacedFront, Plan};

/// Factors of the whole matrix, in its own precision, on the fronts of a plan. Nothing here is checked.
///
/// Views have been checked and have at most [`MOST_COLUMNS`](super::MOST_COLUMNS) columns. A back end on the CPU gets them
/// on the host. One on a GPU may only queue its work, unless the result goes to the host.
pub trait Panels<T> {
    fn plan(&self) -> &Arc<Plan>;

    /// The first half of a solve. b is in the caller's units and order, and y has a row for each pivot.
    fn forward(&mut self, orientation: Orientation, b: Columns<'_, T>, y: ColumnsMut<'_, T>) -> Result<()>;

    /// The second half of a solve.
    fn backward(&mut self, orientation: Orientation, y: Input<'_, T>, x: ColumnsMut<'_, T>) -> Result<()>;

    /// Some rows of the solution for a sparse b of up to [`MOST_SUBSTITUTED`](super::MOST_SUBSTITUTED) columns.
    fn solve_on_paths(&mut self, request: &PathSolve<T>, x: ColumnsMut<'_, T>) -> Result<()>;

    /// The selected entries of the inverse, as one column.
    fn invert(&mut self, selection: &Selection, to: ColumnsMut<'_, T>) -> Result<()>;

    /// Where each row stands in its tile of L, and then the same for R. The factors must be pivoted ones.
    fn pivot_rows(&mut self) -> Result<[PivotRows<T>; 2]>;

    /// The pivots of the scaled matrix, in the order of elimination. Within a tile, only their product has a meaning.
    fn pivots(&self) -> Result<Vec<T>>;

    fn read(&self) -> Result<HostPanels<T>>;

    /// Takes these factors as its own, in place of a factorization.
    fn write(&mut self, panels: HostPanels<T>) -> Result<()>;

    /// A second back end with these factors, for a fork of the values. The factors of each stay as they are when the
    /// other factorizes.
    fn fork(&self, values: &mut Values<T>, monitor: &Monitor) -> Result<Box<dyn Backend<T>>>;
}

/// What a backward solve starts from.
#[derive(Clone, Copy)]
pub enum Input<'a, T> {
    Columns(Columns<'a, T>),
    Noise(Noise),
}

/// An entry of b or of x. Mirrors `Cell` in `kernels/solve/cells.cuh`.
#[derive(Debug, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Cell {
    /// The caller's row.
    pub row: Index,
    /// That row's place in the order of elimination.
    pub position: Index,
    /// The right-hand side, for an entry of b.
    pub col: Index,
}

/// A solve that visits only the fronts between its entries and the roots (Gilbert, 1994; Amestoy et al., 2012).
pub struct PathSolve<T> {
    pub orientation: Orientation,
    /// The entries of b, of which no two share a place, and their values.
    pub given: Vec<Cell>,
    pub values: Vec<T>,
    pub wanted: Vec<Cell>,
    /// The fronts of the forward solve, and those of the backward solve. Both lists ascend.
    pub fronts: [Vec<usize>; 2],
}

/// What the inverse of a diagonal tile shows of the tile's pivoting, for each row in the plan's order.
///
/// A row first enters the elimination at the step that takes its pivot, so its column of the inverse is zero above that
/// step. The two rows of a 2 × 2 pivot enter together, and the next step belongs to them too.
pub struct PivotRows<T> {
    /// The step, as a place in the order of elimination.
    pub steps: Vec<Index>,
    /// The inverse's entries for that step and for the next.
    pub entries: Vec<[T; 2]>,
}

/// Factors on the host, with each panel where the plan's layout puts it.
///
/// A panel of Cholesky's L holds L on and below its diagonal. With pivoting, the panels of L and of R hold those
/// factors below the diagonal tiles, and the tiles hold inverse(R)ᴴ and inverse(L)ᴴ. Whatever lies above means nothing.
pub struct HostPanels<T> {
    pub left: Arc<Vec<T>>,
    /// It is read only for LU.
    pub right: Arc<Vec<T>>,
    /// The pivots in the order of elimination. Cholesky has none.
    pub pivots: Vec<T>,
    pub scaling: Option<Scaling>,
}

impl<T: Element> HostPanels<T> {
    /// An entry of a front's panel of L (side 0) or of R (side 1).
    #[inline]
    pub fn entry(&self, kind: Kind, side: usize, front: PlacedFront<'_>, (row, col): (usize, usize)) -> T {
        let at = front.place.panel + row + col * front.place.panel_stride as usize;
        match (side, kind) {
            (0, _) | (_, Kind::Cholesky) => self.left[at],
            (_, Kind::Lu) => self.right[at],
            _ => kind.right_entry(self.left[at], self.pivots[front.first as usize + col]),
        }
    }
}

/// A front's panel in an arena.
pub fn panel<'a, T: Element>(arena: &'a [T], front: PlacedFront<'_>) -> MatRef<'a, T> {
    let (pivots, stride) = (front.pivots as usize, front.place.panel_stride as usize);
    MatRef::from_column_major_slice_with_stride(&arena[front.place.panel..], front.size(), pivots, stride)
}
