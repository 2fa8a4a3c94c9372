//! The two triangular solves, up the tree and down again.

use std::ops::Range;

use faer::MatMut;
use faer::reborrow::Reborrow;

use super::dense::Workers;
use super::schedule::{Job, TaskSchedule};
use super::triangular_solve::Sides;
use super::vector_solve;
use crate::Result;
use crate::cpu::kernels::{add_to, vectorized};
use crate::cpu::parallel::Shared;
use crate::matrix::{Index, zeroed};
use crate::numeric::Element;
use crate::progress::Monitor;
use crate::symbolic::{PlacedFront, Plan};

/// Right-hand sides in the order of elimination, row by row, so that the part of each front is contiguous.
pub struct Vectors<T> {
    pub width: usize,
    pub x: Vec<T>,
    /// The right-hand sides during a solve in tiers. Without tiers it is empty.
    pub b: Vec<T>,
    /// The update rows of this level and of the one below. Only the roots of tasks use their places here.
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

    /// x = Rᴴ \ (L \ x), for the fronts of these levels, which must end with roots.
    pub fn solve(
        &mut self,
        fronts: (&Plan, &TaskSchedule),
        levels: Range<usize>,
        sides: Sides<'_, T>,
        monitor: &Monitor,
    ) -> Result<()> {
        self.forward(fronts, levels.clone(), sides, monitor)?;
        self.backward(fronts, levels, sides, monitor)
    }

    /// x = L \ x.
    pub fn forward(
        &mut self,
        (plan, schedule): (&Plan, &TaskSchedule),
        levels: Range<usize>,
        sides: Sides<'_, T>,
        monitor: &Monitor,
    ) -> Result<()> {
        let (width, mut below_origin) = (self.width, 0);
        for level in levels.filter(|_| width > 0) {
            let ([work, level_below], x) = (&mut self.work, Shared::new(&mut self.x));
            let (work, origin) = (Shared::new(work), plan.fronts[plan.levels[level].fronts.start].rows_at);
            schedule.run_level(level, Job::Solve(width), monitor, &|runs, workers| {
                monitor.poll()?;
                runs.climb::<T>(|fronts, below, above| {
                    let (below, below_origin) = match &below {
                        Some(([below, _], first)) => (&**below, plan.fronts[*first].rows_at),
                        None => (&level_below[..], below_origin),
                    };
                    let (pivots, updates) = rows_of(plan, &fronts);
                    // SAFETY: these fronts belong to this task alone, and so do their pivots and their update rows.
                    let (mut x, mut work) = unsafe {
                        let in_level = || work.write((updates.start - origin) * width, updates.len() * width);
                        (
                            x.write(pivots.start * width, pivots.len() * width),
                            above.map_or_else(in_level, |[own, _]| own),
                        )
                    };
                    work[..updates.len() * width].fill(T::default());
                    for front in plan.placed(fronts) {
                        let (x, work) = (take(&mut x, front.pivots, width), take(&mut work, front.updates, width));
                        if let [first, .., last] | [first @ last] = plan.children(&front) {
                            let targets = &plan.parent_rows[first.rows_at..last.update_rows().end];
                            add_rows(targets, &below[(first.rows_at - below_origin) * width..], [x, work], width);
                        }
                        forward_front(sides, front, [x, work], width, workers.uncounted());
                    }
                })
            })?;
            below_origin = origin;
            self.work.swap(0, 1);
        }
        Ok(())
    }

    /// Adds the update rows of the level that [`Self::forward`] ended with to x, where it has no parents to take them.
    pub fn pass_on(&mut self, plan: &Plan, roots: Range<usize>) {
        for (&row, passed) in plan.rows[rows_of(plan, &roots).1].iter().zip(self.work[1].chunks_exact(self.width)) {
            self.x[row as usize * self.width..].iter_mut().zip(passed).for_each(|(to, &passed)| *to += passed);
        }
    }

    /// x = Rᴴ \ x.
    pub fn backward(
        &mut self,
        (plan, schedule): (&Plan, &TaskSchedule),
        levels: Range<usize>,
        sides: Sides<'_, T>,
        monitor: &Monitor,
    ) -> Result<()> {
        let (width, x, work) = (self.width, Shared::new(&mut self.x), Shared::new(&mut self.work[0]));
        for level in levels.rev().filter(|_| width > 0) {
            let origin = plan.fronts[plan.levels[level].fronts.start].rows_at;
            schedule.run_level(level, Job::Solve(width), monitor, &|runs, workers| {
                monitor.poll()?;
                runs.descend::<T>(|fronts, space| {
                    let (pivots, updates) = rows_of(plan, &fronts);
                    // SAFETY: these fronts belong to this task alone, and so do their pivots and their update rows.
                    let (mut own, known) = unsafe {
                        let in_level = || work.write((updates.start - origin) * width, updates.len() * width);
                        (x.write(pivots.start * width, pivots.len() * width), space.unwrap_or_else(in_level))
                    };
                    for front in plan.placed(fronts) {
                        let known = &mut known[..front.updates as usize * width];
                        // SAFETY: a front's update rows belong to its ancestors, which have been solved.
                        unsafe { gather_rows(&plan.rows[front.update_rows()], x, known, width) };
                        backward_front(
                            sides,
                            front,
                            [take(&mut own, front.pivots, width), known],
                            width,
                            workers.uncounted(),
                        );
                    }
                })
            })?;
        }
        Ok(())
    }
}

/// The pivots of some consecutive fronts, and their part of the list of update rows.
#[inline]
fn rows_of(plan: &Plan, fronts: &Range<usize>) -> (Range<usize>, Range<usize>) {
    let (first, last) = (&plan.fronts[fronts.start], &plan.fronts[fronts.end - 1]);
    (first.first as usize..last.columns().end, first.rows_at..last.update_rows().end)
}

/// Splits the first `count` rows off some vectors.
#[inline]
fn take<'a, T>(vectors: &mut &'a mut [T], count: Index, width: usize) -> &'a mut [T] {
    vectors.split_off_mut(..count as usize * width).expect("the vectors have rows for every front")
}

/// Adds each row of `from` to a row of a front, whose pivots' rows and update rows are held apart.
#[inline]
fn add_rows<T: Element>(targets: &[Index], from: &[T], [pivots, updates]: [&mut [T]; 2], width: usize) {
    let count = pivots.len();
    if width == 1 {
        for (&row, &value) in targets.iter().zip(from) {
            let row = row as usize;
            *if row < count { &mut pivots[row] } else { &mut updates[row - count] } += value;
        }
        return;
    }
    vectorized!(|simd| for (&row, from) in targets.iter().zip(from.chunks_exact(width)) {
        let at = row as usize * width;
        let to = if at < count { &mut pivots[at..] } else { &mut updates[at - count..] };
        add_to(simd, &mut to[..width], from);
    })
}

/// Copies these rows of x.
///
/// # Safety
/// Nothing may be writing to them.
#[inline]
unsafe fn gather_rows<T: Element>(rows: &[Index], x: Shared<'_, T>, to: &mut [T], width: usize) {
    // SAFETY: the caller rules out writers.
    unsafe {
        if width == 1 {
            return to.iter_mut().zip(rows).for_each(|(to, &row)| *to = x.read(row as usize, 1)[0]);
        }
        for (to, &row) in to.chunks_exact_mut(width).zip(rows) {
            to.copy_from_slice(x.read(row as usize * width, width));
        }
    }
}

#[inline]
fn forward_front<T: Element>(
    sides: Sides<'_, T>,
    front: PlacedFront<'_>,
    [x1, x2]: [&mut [T]; 2],
    width: usize,
    workers: Workers<'_>,
) {
    let panel = sides.of(front);
    if width == 1 && panel.is_small() {
        vector_solve::forward(&panel, x1, x2);
    } else if front.pivots > 0 {
        panel.forward(rows(x1, front.pivots as usize, width), rows(x2, front.updates as usize, width), workers);
    }
}

#[inline]
fn backward_front<T: Element>(
    sides: Sides<'_, T>,
    front: PlacedFront<'_>,
    [x1, x2]: [&mut [T]; 2],
    width: usize,
    workers: Workers<'_>,
) {
    let panel = sides.of(front);
    if width == 1 && panel.is_small() {
        vector_solve::backward(&panel, x1, x2);
    } else if front.pivots > 0 {
        panel.backward(
            rows(x1, front.pivots as usize, width),
            rows(x2, front.updates as usize, width).rb().into(),
            workers,
        );
    }
}

/// The first `count` rows of vectors of this width.
#[inline]
pub fn rows<T: Element>(values: &mut [T], count: usize, width: usize) -> MatMut<'_, T> {
    MatMut::from_row_major_slice_mut(&mut values[..count * width], count, width)
}
