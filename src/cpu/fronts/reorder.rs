//! Copying right-hand sides into the order of elimination, and solutions out of it.

use super::solve::Vectors;
use crate::Result;
use crate::cpu::kernels::CACHE_LINE;
use crate::cpu::parallel::{Shared, for_each_range};
use crate::device::Shape;
use crate::matrix::{Index, bytes, filled, held};
use crate::numeric::{Element, Number, Orientation};
use crate::order::Scaling;
use crate::progress::Monitor;
use crate::symbolic::Plan;

/// The elements that one thread copies at a time. An estimate: some tens of microseconds.
const GRAIN: usize = 1 << 13;

/// The rows that are transposed together. They are a few cache lines of each of the caller's columns, and stay in the
/// first-level cache.
const BLOCK_ROWS: usize = 64;

/// The inverses of a plan's orders.
pub struct Positions {
    of_unknowns: Vec<Index>,
    /// `None` if the rows have the order of the unknowns.
    of_rows: Option<Vec<Index>>,
}

impl Positions {
    pub fn new(plan: &Plan) -> Result<Self> {
        let invert = |order: &[Index]| -> Result<_> {
            let mut positions = filled(0, order.len())?;
            (0..).zip(order).for_each(|(position, &item)| positions[item as usize] = position);
            Ok(positions)
        };
        let of_rows = (plan.row_order != plan.order).then(|| invert(&plan.row_order)).transpose()?;
        Ok(Self { of_unknowns: invert(&plan.order)?, of_rows })
    }

    pub fn bytes(&self) -> u64 {
        held(&self.of_unknowns) + self.of_rows.as_ref().map_or(0, held)
    }

    pub fn bytes_for(plan: &Plan) -> u64 {
        bytes::<Index>(plan.size() * if plan.row_order == plan.order { 1 } else { 2 })
    }
}

/// How the rows of the vectors correspond to the caller's.
#[derive(Clone, Copy)]
pub struct Mapping<'a> {
    /// The order of elimination and its inverse. `None` if the caller's rows are in that order.
    order: Option<[&'a [Index]; 2]>,
    size: usize,
    scale: Option<&'a [f64]>,
    conjugate: bool,
}

impl<'a> Mapping<'a> {
    /// The mapping that loads b, and the mapping that stores x.
    pub fn pair(
        plan: &'a Plan,
        positions: &'a Positions,
        scaling: Option<&'a Scaling>,
        orientation: Orientation,
    ) -> [Self; 2] {
        let (plain, Positions { of_unknowns, of_rows }) = (Self::of_pivots(plan, orientation), positions);
        let rows = Some([&plan.row_order[..], of_rows.as_ref().unwrap_or(of_unknowns)]);
        let rows = Self { order: rows, scale: scaling.map(|scaling| &scaling.rows[..]), ..plain };
        let cols =
            Self { order: Some([&plan.order, of_unknowns]), scale: scaling.map(|scaling| &scaling.cols[..]), ..plain };
        if orientation.exchange { [cols, rows] } else { [rows, cols] }
    }

    /// The mapping for what stands between the two halves of a solve, which has a row for each pivot.
    pub fn of_pivots(plan: &Plan, orientation: Orientation) -> Self {
        Self { order: None, size: plan.size(), scale: None, conjugate: orientation.conjugate }
    }

    /// The caller's row that has this position in the order of elimination.
    #[inline]
    fn row(self, position: usize) -> usize {
        self.order.map_or(position, |[order, _]| order[position] as usize)
    }

    #[inline]
    fn position(self, row: usize) -> usize {
        self.order.map_or(row, |[_, positions]| positions[row] as usize)
    }

    #[inline]
    pub fn apply<T: Element>(self, row: Index, value: T) -> T {
        let value = self.scale.map_or(value, |s| T::from_complex(value.widen().scaled(s[row as usize]).to_complex()));
        if self.conjugate { value.conjugate() } else { value }
    }

    /// Calls `work` in parallel on ranges of at most [`BLOCK_ROWS`] rows, or on longer ones for one column.
    fn for_each_block(self, width: usize, monitor: &Monitor, work: &(dyn Fn(usize, usize) + Sync)) -> Result<()> {
        let (grain, block) = (GRAIN / width.clamp(1, 8), if width == 1 { GRAIN } else { BLOCK_ROWS });
        for_each_range(0..self.size, grain, &|rows| {
            if monitor.poll().is_ok() {
                rows.clone().step_by(block).for_each(|first| work(first, block.min(rows.end - first)));
            }
        });
        Ok(monitor.check()?)
    }
}

impl<T: Element> Vectors<T> {
    /// Copies b into the order of elimination, with the mapping's scaling and conjugation.
    pub fn load(&mut self, mapping: Mapping<'_>, b: &[T], shape: Shape, monitor: &Monitor) -> Result<()> {
        self.width = shape.cols;
        let (width, mine) = (shape.cols, Shared::new(&mut self.x));
        // Rows shorter than a cache line are written in their own order, so that threads do not share lines.
        if width * size_of::<T>() < CACHE_LINE {
            return mapping.for_each_block(width, monitor, &|first, count| {
                // SAFETY: the blocks do not overlap.
                let mine = unsafe { mine.write(first * width, count * width) };
                for col in 0..width {
                    let b = &b[shape.column(col)];
                    for (k, row) in (first..first + count).map(|position| mapping.row(position)).enumerate() {
                        mine[k * width + col] = mapping.apply(row as Index, b[row]);
                    }
                }
            });
        }
        mapping.for_each_block(width, monitor, &|first, count| {
            let mut block: [&mut [T]; BLOCK_ROWS] = std::array::from_fn(|k| match k < count {
                // SAFETY: the blocks do not overlap, and no two rows have the same position.
                true => unsafe { mine.write(mapping.position(first + k) * width, width) },
                false => &mut [],
            });
            for col in 0..width {
                let b = &b[shape.column(col)][first..first + count];
                for ((row, &b), mine) in (first as Index..).zip(b).zip(&mut block) {
                    mine[col] = mapping.apply(row, b);
                }
            }
        })
    }

    /// Sets x to the solution, or adds the solution to it.
    pub fn store(&self, mapping: Mapping<'_>, x: &mut [T], shape: Shape, add: bool, monitor: &Monitor) -> Result<()> {
        let (width, x, mine) = (shape.cols, Shared::new(x), &self.x[..]);
        assert!(mapping.size <= shape.rows);
        mapping.for_each_block(width, monitor, &|first, count| {
            for col in 0..width {
                // SAFETY: the blocks do not overlap, and neither do the columns of a shape that has been checked.
                let x = unsafe { x.write(shape.column(col).start + first, count) };
                for (row, x) in (first..).zip(x) {
                    let mine = mapping.apply(row as Index, mine[mapping.position(row) * width + col]);
                    *x = if add { *x + mine } else { mine };
                }
            }
        })
    }
}
