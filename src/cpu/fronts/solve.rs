//! The two triangular solves, up the tree and down again.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};

use super::dense::subtract_product;
use super::small_solve::SmallFront;
use super::triangular_solve::Triangles;
use crate::Result;
use crate::backend::panel;
use crate::cpu::level::for_each_front;
use crate::device::Shape;
use crate::matrix::{Index, zeroed};
use crate::numeric::{Element, Kind, Number, Orientation};
use crate::order::Scaling;
use crate::progress::Monitor;
use crate::symbolic::{Level, PlacedFront, Plan};

/// The rows that are reordered between two polls of the monitor. An estimate: some milliseconds for many right-hand
/// sides.
const ROWS_PER_POLL: usize = 1 << 14;

/// The arenas of the two factors of A = L Rᴴ, or of Aᴴ.
#[derive(Clone, Copy)]
pub struct Sides<'a, T> {
    left: &'a [T],
    right: &'a [T],
    inverted: bool,
}

impl<'a, T: Element> Sides<'a, T> {
    pub fn new(kind: Kind, left: &'a [T], right: &'a [T], orientation: Orientation) -> Self {
        match kind {
            Kind::Cholesky => Self { left, right: left, inverted: false },
            _ if orientation.exchange => Self { left: right, right: left, inverted: true },
            _ => Self { left, right, inverted: true },
        }
    }

    /// The front's panels, if they are small and there is one right-hand side.
    #[inline]
    fn small(self, front: PlacedFront<'_>, width: usize) -> Option<SmallFront<'a, T>> {
        SmallFront::new(front, [self.left, self.right], self.inverted).filter(|_| width == 1)
    }

    /// The top squares of a front's panels, and the rows of L and of R below them.
    fn of(self, front: PlacedFront<'_>) -> (Triangles<'a, T>, MatRef<'a, T>, MatRef<'a, T>) {
        self.of_columns(front, 0..front.pivots as usize)
    }

    /// The same for some columns of the panels, which must start at a tile.
    pub fn of_columns(
        self,
        front: PlacedFront<'_>,
        Range { start, end }: Range<usize>,
    ) -> (Triangles<'a, T>, MatRef<'a, T>, MatRef<'a, T>) {
        let [(left, left_below), (right, right_below)] =
            [self.left, self.right].map(|arena| panel(arena, front).get(start.., start..end).split_at_row(end - start));
        (Triangles { left, right, inverted: self.inverted }, left_below, right_below)
    }
}

/// How the rows of the vectors correspond to the caller's.
#[derive(Clone, Copy)]
pub struct Mapping<'a> {
    /// `None` if the caller's rows are in the order of elimination.
    order: Option<&'a [Index]>,
    size: usize,
    scale: Option<&'a [f64]>,
    conjugate: bool,
}

impl<'a> Mapping<'a> {
    /// The mapping that loads b, and the mapping that stores x.
    pub fn pair(plan: &'a Plan, scaling: Option<&'a Scaling>, orientation: Orientation) -> [Self; 2] {
        let plain = Self::of_pivots(plan, orientation);
        let rows = Self { order: Some(&plan.row_order), scale: scaling.map(|scaling| &scaling.rows[..]), ..plain };
        let cols = Self { order: Some(&plan.order), scale: scaling.map(|scaling| &scaling.cols[..]), ..plain };
        if orientation.exchange { [cols, rows] } else { [rows, cols] }
    }

    /// The mapping for what stands between the two halves of a solve, which has a row for each pivot.
    pub fn of_pivots(plan: &Plan, orientation: Orientation) -> Self {
        Self { order: None, size: plan.size(), scale: None, conjugate: orientation.conjugate }
    }

    /// The caller's rows in the order of elimination. They end early if the monitor stops the work.
    fn rows(self, monitor: &Monitor) -> impl Iterator<Item = Index> {
        let goes_on = move |k: &usize| !k.is_multiple_of(ROWS_PER_POLL) || monitor.poll().is_ok();
        (0..self.size).take_while(goes_on).map(move |k| self.order.map_or(k as Index, |order| order[k]))
    }

    #[inline]
    pub fn apply<T: Element>(self, row: Index, value: T) -> T {
        let value = self.scale.map_or(value, |s| T::from_complex(value.widen().scaled(s[row as usize]).to_complex()));
        if self.conjugate { value.conjugate() } else { value }
    }
}

/// Right-hand sides in the order of elimination, row by row, so that the part of each front is contiguous.
pub struct Vectors<T> {
    pub width: usize,
    pub x: Vec<T>,
    /// The right-hand sides during a solve in tiers. Without tiers it is empty.
    pub b: Vec<T>,
    /// The update rows of this level and of the one below.
    work: [Vec<T>; 2],
}

impl<T: Element> Vectors<T> {
    /// Allocates vectors for up to `width` right-hand sides.
    pub fn new(plan: &Plan, width: usize) -> Result<Self> {
        let rows = |count| zeroed(count * width);
        let (work, kept) = (plan.widest_level(), if plan.tiers.is_some() { plan.size() } else { 0 });
        Ok(Self { width, x: rows(plan.size())?, b: rows(kept)?, work: [rows(work)?, rows(work)?] })
    }

    pub fn len(&self) -> usize {
        self.x.len() + self.b.len() + 2 * self.work[0].len()
    }

    /// Copies b into the order of elimination, with the mapping's scaling and conjugation.
    pub fn load(&mut self, mapping: Mapping<'_>, b: &[T], shape: Shape, monitor: &Monitor) -> Result<()> {
        self.width = shape.cols;
        for (mine, row) in self.x.chunks_exact_mut(shape.cols.max(1)).zip(mapping.rows(monitor)) {
            for (col, mine) in mine[..shape.cols].iter_mut().enumerate() {
                *mine = mapping.apply(row, b[shape.column(col).start + row as usize]);
            }
        }
        Ok(monitor.check()?)
    }

    /// Sets x to the solution, or adds the solution to it.
    pub fn store(&self, mapping: Mapping<'_>, x: &mut [T], shape: Shape, add: bool, monitor: &Monitor) -> Result<()> {
        for (mine, row) in self.x.chunks_exact(shape.cols.max(1)).zip(mapping.rows(monitor)) {
            for (col, &mine) in mine[..shape.cols].iter().enumerate() {
                let (mine, x) = (mapping.apply(row, mine), &mut x[shape.column(col).start + row as usize]);
                *x = if add { *x + mine } else { mine };
            }
        }
        Ok(monitor.check()?)
    }

    /// x = Rᴴ \ (L \ x), for the fronts of these levels, which must end with roots.
    pub fn solve(&mut self, plan: &Plan, levels: Range<usize>, sides: Sides<'_, T>, monitor: &Monitor) -> Result<()> {
        self.forward(plan, &plan.levels[levels.clone()], sides, monitor)?;
        self.backward(plan, &plan.levels[levels], sides, monitor)
    }

    /// x = L \ x.
    pub fn forward(&mut self, plan: &Plan, levels: &[Level], sides: Sides<'_, T>, monitor: &Monitor) -> Result<()> {
        let width = self.width;
        let starts = |front: PlacedFront<'_>| starts(front, width);
        let mut below_origin = 0;
        for level in levels {
            monitor.poll()?;
            let (fronts, first) = (level.fronts.clone(), plan.front(level.fronts.start));
            let [work, below] = &mut self.work;
            for_each_front(plan, fronts, [&mut self.x[starts(first)[0]..], work], &starts, &|front, [x, work]| {
                let pivots = front.pivots as usize;
                work[..front.updates as usize * width].fill(T::default());
                for child in plan.children(&front) {
                    let passed = below[(child.rows_at - below_origin) * width..].chunks_exact(width);
                    for (&row, passed) in plan.parent_rows[child.update_rows()].iter().zip(passed) {
                        let row = row as usize;
                        let to = if row < pivots { &mut x[row * width..] } else { &mut work[(row - pivots) * width..] };
                        to.iter_mut().zip(passed).for_each(|(to, &passed)| *to += passed);
                    }
                }
                if let Some(small) = sides.small(front, width) {
                    return small.forward(&mut x[..pivots], &mut work[..front.updates as usize]);
                }
                let ((top, l2, _), mut x) = (sides.of(front), rows(x, pivots, width));
                top.forward(x.rb_mut());
                subtract_product(rows(work, l2.nrows(), width), l2, x.rb());
            });
            below_origin = first.rows_at;
            self.work.swap(0, 1);
        }
        Ok(())
    }

    /// Adds the update rows of the level that [`Self::forward`] ended with to x, where it has no parents to take them.
    pub fn pass_on(&mut self, plan: &Plan, roots: Range<usize>) {
        let rows = &plan.rows[plan.fronts[roots.start].rows_at..plan.fronts[roots.end - 1].update_rows().end];
        for (&row, passed) in rows.iter().zip(self.work[1].chunks_exact(self.width)) {
            self.x[row as usize * self.width..].iter_mut().zip(passed).for_each(|(to, &passed)| *to += passed);
        }
    }

    /// x = Rᴴ \ x.
    pub fn backward(&mut self, plan: &Plan, levels: &[Level], sides: Sides<'_, T>, monitor: &Monitor) -> Result<()> {
        let width = self.width;
        let starts = |front: PlacedFront<'_>| starts(front, width);
        for level in levels.iter().rev() {
            monitor.poll()?;
            let (fronts, first) = (level.fronts.clone(), plan.front(level.fronts.start));
            let known_from = plan.fronts[level.fronts.end - 1].columns().end;
            let (unknown, known) = self.x.split_at_mut(known_from * width);
            let parts = [&mut unknown[starts(first)[0]..], &mut self.work[0]];
            for_each_front(plan, fronts, parts, &starts, &|front, [x, work]| {
                for (to, &row) in work.chunks_exact_mut(width).zip(&plan.rows[front.update_rows()]) {
                    to.iter_mut().zip(&known[(row as usize - known_from) * width..]).for_each(|(to, &x)| *to = x);
                }
                if let Some(small) = sides.small(front, width) {
                    return small.backward(&mut x[..front.pivots as usize], &work[..front.updates as usize]);
                }
                let ((top, _, r2), mut x) = (sides.of(front), rows(x, front.pivots as usize, width));
                subtract_product(x.rb_mut(), r2.adjoint(), rows(work, r2.nrows(), width).rb());
                top.backward(x);
            });
        }
        Ok(())
    }
}

/// Where a front's rows start in x, and in the update rows of all fronts.
#[inline]
fn starts(front: PlacedFront<'_>, width: usize) -> [usize; 2] {
    [front.first as usize * width, front.rows_at * width]
}

/// The first `count` rows of vectors of this width.
pub fn rows<T: Element>(values: &mut [T], count: usize, width: usize) -> MatMut<'_, T> {
    MatMut::from_row_major_slice_mut(&mut values[..count * width], count, width)
}
