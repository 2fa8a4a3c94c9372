//! Between the caller's whole vectors, which every rank has, and the rows of each rank's own pivots.

use std::ops::Range;

use crate::Result;
use crate::device::Shape;
use crate::matrix::{Index, bytes, held, zeroed};
use crate::numeric::{Element, Number, Orientation};
use crate::order::Scaling;
use crate::ranks::{Ranks, starts_of};
use crate::symbolic::Tree;

/// Vectors whose rows are the pivots of one rank after those of another. The columns of a row are adjacent.
pub struct Ordered<T> {
    /// The caller's row, and the caller's unknown, of each pivot.
    orders: [Vec<Index>; 2],
    /// Where each rank's pivots start, followed by their number.
    starts: Vec<usize>,
    own: Range<usize>,
    values: Vec<T>,
    width: usize,
}

/// What happens to the numbers on their way in and out.
#[derive(Clone, Copy)]
pub struct Transform<'a> {
    pub scaling: Option<&'a Scaling>,
    pub orientation: Orientation,
}

impl Transform<'_> {
    /// For an entry of b (axis 0 of the system that is solved) or of x (axis 1), the axis of the matrix.
    fn axis(self, of_x: bool) -> usize {
        usize::from(of_x != self.orientation.exchange)
    }

    #[inline]
    fn apply<T: Element>(self, axis: usize, row: usize, value: T) -> T {
        let scale = self.scaling.map(|scaling| if axis == 0 { scaling.rows[row] } else { scaling.cols[row] });
        let value = scale.map_or(value, |scale| T::from_complex(value.widen().scaled(scale).to_complex()));
        if self.orientation.conjugate { value.conjugate() } else { value }
    }
}

impl<T: Element> Ordered<T> {
    /// `part` is the tree of this rank's part.
    pub fn new(ranks: &Ranks, part: &Tree) -> Result<Self> {
        let starts = starts_of(ranks.gather("the numbers of pivots", part.pivots())?.into_iter());
        let own = starts[ranks.rank()]..starts[ranks.rank() + 1];
        let whole = |order: &[Index]| {
            let mut all = zeroed(starts[ranks.size()])?;
            all[own.clone()].copy_from_slice(&order[..own.len()]);
            ranks.complete(&mut all, starts.iter().copied()).map(|()| all)
        };
        Ok(Self { orders: [whole(&part.row_order)?, whole(&part.order)?], starts, own, values: Vec::new(), width: 0 })
    }

    /// Fills this rank's rows from b, with zeros up to this width.
    pub fn load(&mut self, (b, shape): (&[T], Shape), width: usize, transform: Transform<'_>) -> Result<()> {
        if self.values.len() < shape.rows * width {
            self.values = zeroed(shape.rows * width)?;
        }
        let (axis, own) = (transform.axis(false), self.own.clone());
        self.width = width;
        for (to, &row) in self.values[own.start * width..].chunks_mut(width).zip(&self.orders[axis][own]) {
            let entry = |col| transform.apply(axis, row as usize, b[shape.column(col).start + row as usize]);
            to.iter_mut()
                .enumerate()
                .for_each(|(col, to)| *to = if col < shape.cols { entry(col) } else { T::default() });
        }
        Ok(())
    }

    pub fn own_rows(&mut self) -> &mut [T] {
        &mut self.values[self.own.start * self.width..self.own.end * self.width]
    }

    /// Collects the rows of all ranks, and sets x to them or adds them to it.
    pub fn store(
        &mut self,
        ranks: &Ranks,
        (x, shape): (&mut [T], Shape),
        add: bool,
        transform: Transform<'_>,
    ) -> Result<()> {
        let (axis, values) = (transform.axis(true), &mut self.values[..shape.rows * self.width]);
        ranks.complete(values, self.starts.iter().map(|start| start * self.width))?;
        for (from, &row) in values.chunks(self.width).zip(&self.orders[axis]) {
            for (col, &value) in from[..shape.cols].iter().enumerate() {
                let (value, x) =
                    (transform.apply(axis, row as usize, value), &mut x[shape.column(col).start + row as usize]);
                *x = if add { *x + value } else { value };
            }
        }
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        2 * held(&self.orders[0]) + bytes::<T>(self.values.len())
    }
}
