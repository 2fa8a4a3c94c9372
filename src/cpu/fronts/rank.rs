//! The part of one MPI rank on the CPU.

use std::ops::Range;
use std::sync::Arc;

use super::assemble::{add_entries, panel_view};
use super::dense::Workers;
use super::inspect::{inspect_values, value_at};
use super::pivot_tile::PivotRule;
use super::solve::Vectors;
use super::triangular_solve::Sides;
use super::{block_columns, cholesky, dense, pivoted, schedule};
use crate::Result;
use crate::backend::{Findings, PartMemory, PivotProduct, Setup, Worker};
use crate::cpu::parallel::inside_pool;
use crate::device::SparseContext;
use crate::matrix::{bytes, zeroed};
use crate::numeric::{Element, Kind, Orientation, convert};
use crate::symbolic::TILE;
use crate::symbolic::division::{Action, ColumnShape, Part, Schedule, Step, Target, WorkSpace};

/// The most open messages. They take no memory of their own, so this only bounds the requests that are polled.
const SLOTS: usize = 256;

/// One side of the pool. MPI uses some ranges of it while steps use others, so it is never borrowed whole.
struct Pool<T>(Vec<T>);

impl<T> Pool<T> {
    fn raw(&mut self, range: &Range<usize>) -> *mut [T] {
        assert!(range.start <= range.end && range.end <= self.0.len());
        std::ptr::slice_from_raw_parts_mut(self.0.as_mut_ptr().wrapping_add(range.start), range.len())
    }

    /// The range that a step reads and the one that it writes. A side that has no memory gives empty ones.
    fn ranges(&mut self, from: &Range<usize>, to: &Range<usize>) -> (&[T], &mut [T]) {
        if self.0.is_empty() {
            return Default::default();
        }
        assert!(from.end <= to.start || to.end <= from.start);
        // SAFETY: the two are apart, and a step runs only after the messages that conflict with it have ended.
        unsafe { (&*self.raw(from), &mut *self.raw(to)) }
    }
}

pub struct RankOnCpu<T> {
    /// Its plan is the part's.
    setup: Setup,
    part: Arc<Part>,
    schedule: Arc<Schedule>,
    /// The sides for L and for R. Only LU has the second.
    pools: [Pool<T>; 2],
    /// The pivots or, for Cholesky, their square roots.
    pivots: Vec<T>,
    negative: Vec<bool>,
    /// The tasks for this rank's threads.
    tasks: schedule::TaskSchedule,
    vectors: Vectors<T>,
    adjoint: bool,
    context: SparseContext,
}

impl<T: Element> RankOnCpu<T> {
    /// The most columns in a block column. Wider ones would leave other ranks waiting for longer.
    pub const WIDEST: usize = 4 * TILE;

    /// Its vectors are not in the pool.
    pub const WORK_SPACE: WorkSpace = WorkSpace { per_column: 0, extra: 0, copies_rows: false };

    /// The bytes of the pool for a schedule.
    pub fn pool_bytes(kind: Kind, schedule: &Schedule) -> u64 {
        bytes::<T>(schedule.pool * kind.sides())
    }

    /// `setup` is that of the whole matrix. The schedule must keep everything in the pool.
    pub fn new(context: &SparseContext, setup: &Setup, part: &Arc<Part>, schedule: &Arc<Schedule>) -> Result<Self> {
        let setup = Setup { plan: part.plan.clone(), ..setup.clone() };
        let right = if setup.kind == Kind::Lu { schedule.pool } else { 0 };
        Ok(Self {
            part: part.clone(),
            schedule: schedule.clone(),
            pools: [Pool(zeroed(schedule.pool)?), Pool(zeroed(right)?)],
            pivots: zeroed(part.plan.pivots())?,
            negative: setup.negative_pivots(),
            tasks: schedule::TaskSchedule::new(&part.plan)?,
            vectors: Vectors::new(&part.plan, 1)?,
            adjoint: false,
            context: context.clone(),
            setup,
        })
    }

    fn factorize(&mut self, piece: usize, to: &Range<usize>, values: &[T]) -> Result<()> {
        let (Setup { plan, kind, monitor, .. }, piece) = (&self.setup, &self.part.pieces[piece]);
        let [left, right] = self.pools.each_mut().map(|pool| pool.ranges(&(0..0), to).1);
        let fronts = plan.levels[piece.levels.start].fronts.start..plan.levels[piece.levels.end - 1].fronts.end;
        let (front, levels) = (plan.front(fronts.start), piece.levels.clone());
        let rule = PivotRule { kind: *kind, floor: self.setup.floor::<T>(), negative: &self.negative };
        if piece.is_column {
            add_entries(plan, front, left, |entry| value_at(values, entry.lower));
            if *kind == Kind::Lu {
                add_entries(plan, front, right, |entry| value_at(values, entry.upper).conjugate());
            }
        }
        let (tasks, workers) = ((&**plan, &self.tasks), Workers::all(monitor));
        match (kind, piece.is_column) {
            (Kind::Cholesky, false) => cholesky::factorize(tasks, levels, values, left, monitor)?,
            (Kind::Cholesky, true) => _ = dense::cholesky(panel_view(front, left), workers),
            (_, false) => pivoted::factorize(tasks, levels, rule, values, [left, right], &mut self.pivots, monitor)?,
            (_, true) => {
                let (panels, pivots) = (
                    (panel_view(front, left), (*kind == Kind::Lu).then(|| panel_view(front, right))),
                    &mut self.pivots[front.columns()],
                );
                pivoted::factor_panels(rule.after(front.first as usize), panels, pivots, workers);
                left[to.len() - pivots.len()..].copy_from_slice(pivots);
            }
        }
        if *kind == Kind::Cholesky {
            let roots = cholesky::roots_of(plan, fronts, left);
            self.pivots[front.first as usize..].iter_mut().zip(roots).for_each(|(pivot, root)| *pivot = convert(root));
        }
        Ok(())
    }

    fn update(&mut self, (source, from): (ColumnShape, &Range<usize>), Target { shape, at }: Target) {
        let (kind, monitor) = (self.setup.kind, &self.setup.monitor);
        let [(left, left_target), (right, right_target)] =
            self.pools.each_mut().map(|pool| pool.ranges(from, &(at..at + shape.len())));
        let left_rows = block_columns::rows_beside(left, source, shape);
        let right_rows = if kind == Kind::Lu { block_columns::rows_beside(right, source, shape) } else { left_rows };
        let pivots = &left[source.pivots_at()..][..source.width];
        block_columns::update(left_target, shape, left_rows, pivoted::right_factor(kind, right_rows, pivots), monitor);
        if kind == Kind::Lu {
            block_columns::update(right_target, shape, right_rows, (left_rows.into(), &[]), monitor);
        }
    }

    fn solve(&mut self, piece: usize, from: &Range<usize>, forward: bool) -> Result<()> {
        let Setup { plan, kind, monitor, .. } = &self.setup;
        let [left, right] = self.pools.each_mut().map(|pool| pool.ranges(from, &(0..0)).0);
        let sides =
            Sides::new(*kind, [left, right], &self.pivots, Orientation { exchange: self.adjoint, conjugate: false });
        let (tasks, levels) = ((&**plan, &self.tasks), self.part.pieces[piece].levels.clone());
        let large = self.tasks.is_large(schedule::Job::Solve(self.vectors.width));
        inside_pool(large, || match forward {
            true => self
                .vectors
                .forward(tasks, levels, sides, monitor)
                .map(|()| self.vectors.pass_on(plan, self.part.roots(piece))),
            false => self.vectors.backward(tasks, levels, sides, monitor),
        })
    }

    fn run_on_threads(&mut self, step: &Step, values: &[T]) -> Result<()> {
        let assembled = self.pools.iter_mut().take(self.setup.kind.sides());
        match &step.action {
            &Action::Factorize(piece) => self.factorize(piece, &step.to, values)?,
            Action::Clear => assembled.for_each(|pool| pool.ranges(&step.from, &step.to).1.fill(T::default())),
            Action::Add(addition) => assembled.for_each(|pool| {
                let (from, to) = pool.ranges(&step.from, &step.to);
                block_columns::add(addition, &self.part.parent_rows[addition.map..], from, to);
            }),
            Action::Update { source, targets } => {
                targets.iter().for_each(|&target| self.update((*source, &step.from), target))
            }
            &Action::Forward(piece) => self.solve(piece, &step.from, true)?,
            &Action::Backward(piece) => self.solve(piece, &step.from, false)?,
            Action::AddRows => {
                let (rows, inbox) = self.vectors.x.split_at_mut(step.from.start * self.vectors.width);
                let rows = &mut rows[step.to.start * self.vectors.width..step.to.end * self.vectors.width];
                rows.iter_mut().zip(inbox).for_each(|(sum, term)| *sum += *term);
            }
            _ => unreachable!("messages go through the owner, and all blocks stay in the pool"),
        }
        Ok(self.setup.monitor.check()?)
    }
}

impl<T: Element> Worker<T> for RankOnCpu<T> {
    fn start_factorization(&mut self, _: &[T]) -> Result<()> {
        Ok(())
    }

    fn finish_factorization(&mut self, values: &[T]) -> Result<Findings> {
        let Setup { plan, kind, .. } = &self.setup;
        self.context.on_threads(|| {
            let Findings { not_finite, not_symmetric, inexact, .. } = inspect_values(plan, *kind, values);
            let of_pivots = match kind {
                Kind::Cholesky => Findings::of_roots(plan, values, 0, self.pivots.iter().map(|root| root.real_part())),
                _ => Findings::of_pivots(&self.pivots, self.setup.floor::<T>().tiny),
            };
            Ok(Findings { not_finite, not_symmetric, inexact, ..of_pivots })
        })
    }

    fn start_solve(&mut self, b: &[T], width: usize, adjoint: bool) -> Result<()> {
        let len = self.part.plan.size() * width;
        if self.vectors.x.len() < len {
            self.vectors = Vectors::new(&self.part.plan, width)?;
        }
        (self.vectors.width, self.adjoint) = (width, adjoint);
        self.vectors.x[..b.len()].copy_from_slice(b);
        self.vectors.x[b.len()..len].fill(T::default());
        Ok(())
    }

    fn finish_solve(&mut self, x: &mut [T]) -> Result<()> {
        x.copy_from_slice(&self.vectors.x[..x.len()]);
        Ok(())
    }

    fn run(&mut self, step: &Step, values: &[T]) -> Result<()> {
        self.context.clone().on_threads(|| self.run_on_threads(step, values))
    }

    fn computes_itself(&self) -> bool {
        true
    }

    fn slots(&self) -> usize {
        SLOTS
    }

    fn open(&mut self, _: &Step, _: usize) -> Result<bool> {
        Ok(true)
    }

    fn buffers(&mut self, step: &Step, _: usize) -> ([*mut [u8]; 2], Result<()>) {
        let (range, width) = (step.message(), self.vectors.width);
        let [left, right] = match step.has_rows() {
            true => [
                std::ptr::from_mut(&mut self.vectors.x[range.start * width..range.end * width]),
                self.pools[0].raw(&(0..0)),
            ],
            false => [
                self.pools[0].raw(&range),
                self.pools[1].raw(if self.setup.kind == Kind::Lu { &range } else { &(0..0) }),
            ],
        };
        ([left, right].map(|list| std::ptr::slice_from_raw_parts_mut(list.cast(), list.len() * size_of::<T>())), Ok(()))
    }

    fn close(&mut self, _: &Step, _: usize) -> Result<()> {
        Ok(())
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        let floor = self.setup.floor::<T>();
        let pivot = |&stored: &T| {
            if self.setup.kind == Kind::Cholesky { stored.to_complex().powi(2) } else { floor.usable(stored) }
        };
        Ok(PivotProduct::of(self.pivots.iter().map(pivot)))
    }

    fn memory(&self) -> PartMemory {
        let numbers = bytes::<T>(self.pivots.len() + self.vectors.len()) + self.tasks.bytes();
        let held = Self::pool_bytes(self.setup.kind, &self.schedule) + numbers + self.part.bytes();
        PartMemory::new::<T>(held, &self.schedule, self.setup.kind.sides())
    }
}
