//! The fronts of a QR factorization, level by level.

use std::sync::Arc;

use super::{front, stiff};
use crate::Result;
use crate::matrix::{Index, filled, held, zeroed};
use crate::numeric::Element;
use crate::order::join_if;
use crate::progress::{Monitor, Phase};
use crate::symbolic::qr::{QrFront, QrPlan};

/// Fronts are split between threads while they have more elements than this in all. An estimate.
const GRAIN: usize = 1 << 14;

/// The elements that are cleared between two polls of the monitor. An estimate: a few milliseconds.
const CLEARED: usize = 1 << 20;

/// Q and R, in the places that the plan gives.
pub struct Factors<T> {
    pub plan: Arc<QrPlan>,
    pub(super) arena: Vec<T>,
    /// The τ of each reflector, with a place for each column of each front.
    pub(super) taus: Vec<f64>,
    /// The row that is exchanged with the pivot's before each reflector. It is empty without row pivoting.
    pub(super) swaps: Vec<Index>,
    pub(super) monitor: Monitor,
}

impl<T: Element> Factors<T> {
    pub fn new(plan: &Arc<QrPlan>, monitor: &Monitor) -> Result<Self> {
        Ok(Self {
            plan: plan.clone(),
            monitor: monitor.clone(),
            arena: zeroed(plan.arena)?,
            taus: filled(0.0, plan.columns.len())?,
            swaps: Vec::new(),
        })
    }

    /// Makes later factorizations pivot on rows, as [`front::factorize`] describes.
    pub fn pivot_rows(&mut self) -> Result<()> {
        self.swaps = filled(0, self.taus.len())?;
        Ok(())
    }

    /// Factorizes these values of the plan's matrix.
    pub fn factorize(&mut self, values: &[T]) -> Result<()> {
        self.scatter(values)?;
        for level in &self.plan.levels {
            let fronts = &self.plan.fronts[level.clone()];
            let (done, arena) = self.arena.split_at_mut(fronts[0].offset as usize);
            let taus = &mut self.taus[fronts[0].cols_at as usize..];
            let swaps = self.swaps.get_mut(fronts[0].cols_at as usize..).unwrap_or_default();
            Inputs { plan: &self.plan, done, monitor: &self.monitor }.factorize_all(fronts, arena, taus, swaps);
        }
        Ok(self.monitor.finish(Phase::Factorizing)?)
    }

    /// As [`Self::factorize`], for factors that pivot on rows, by the slower method of [`stiff`]. It returns a column
    /// whose pivot is doubtful, if there is one.
    pub fn factorize_stiff(&mut self, values: &[T]) -> Result<Option<usize>> {
        let (plan, mut levels) = (self.plan.clone(), zeroed::<f64>(self.arena.len())?);
        self.scatter(values)?;
        plan.targets.iter().zip(values).for_each(|(&target, value)| levels[target as usize] = value.modulus().powi(2));
        let mut doubtful = None;
        for front in &plan.fronts {
            let (own, own_levels) = (assemble(&plan, front, &mut self.arena), assemble(&plan, front, &mut levels));
            let reflectors = (&mut self.taus[front.col_list()], &mut self.swaps[front.col_list()]);
            let stairs = &plan.stairs[front.col_list()];
            let found = stiff::factorize((own, own_levels), front.rows as usize, stairs, reflectors, &self.monitor);
            let pivot = found.filter(|&j| j < front.pivots as usize);
            doubtful = doubtful.or(pivot.map(|j| plan.columns[front.col_list()][j] as usize));
            self.monitor.check()?;
        }
        Ok(self.monitor.finish(Phase::Factorizing).map(|()| doubtful)?)
    }

    /// Raises every entry of R's diagonal whose modulus is under `least` to `least`, so that R can be solved with.
    pub(super) fn raise_diagonal(&mut self, least: f64) {
        for front in &self.plan.fronts {
            let diagonal = self.arena[front.elements()].iter_mut().step_by(front.rows as usize + 1);
            let small = diagonal.take(front.pivots as usize).filter(|entry| entry.modulus() < least);
            small.for_each(|entry| *entry = T::from_complex(least.into()));
        }
    }

    /// Begins a factorization: clears the arena and puts each value of the matrix in its place.
    fn scatter(&mut self, values: &[T]) -> Result<()> {
        self.monitor.start(Phase::Factorizing, self.plan.flops)?;
        self.arena.chunks_mut(CLEARED).try_for_each(|part| self.monitor.poll().map(|()| part.fill(T::default())))?;
        self.plan.targets.iter().zip(values).for_each(|(&target, &value)| self.arena[target as usize] = value);
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        (size_of_val(&self.arena[..]) + size_of_val(&self.taus[..])) as u64 + held(&self.swaps)
    }
}

/// What the fronts that are being factorized only read.
struct Inputs<'a, T> {
    plan: &'a QrPlan,
    /// The start of the arena, which holds their children.
    done: &'a [T],
    monitor: &'a Monitor,
}

impl<T: Element> Inputs<'_, T> {
    /// Factorizes some fronts of one level in parallel. The three arrays begin at the first of them.
    fn factorize_all(&self, fronts: &[QrFront], arena: &mut [T], taus: &mut [f64], swaps: &mut [Index]) {
        if let [front] = fronts {
            return self.factorize_one(front, arena, taus, swaps);
        }
        let (left, right) = fronts.split_at(fronts.len() / 2);
        let (left_arena, right_arena) = arena.split_at_mut((right[0].offset - left[0].offset) as usize);
        let left_cols = (right[0].cols_at - left[0].cols_at) as usize;
        let (left_taus, right_taus) = taus.split_at_mut(left_cols);
        let (left_swaps, right_swaps) = swaps.split_at_mut(left_cols.min(swaps.len()));
        join_if(
            right[right.len() - 1].elements().end - left[0].elements().start > GRAIN,
            || self.factorize_all(left, left_arena, left_taus, left_swaps),
            || self.factorize_all(right, right_arena, right_taus, right_swaps),
        );
    }

    fn factorize_one(&self, front: &QrFront, arena: &mut [T], taus: &mut [f64], swaps: &mut [Index]) {
        let Self { plan, done, monitor } = *self;
        if monitor.check().is_err() {
            return;
        }
        let (rows, own) = (front.rows as usize, &mut arena[..front.elements().len()]);
        take_from_children(plan, front, done, own);
        front::factorize(own, rows, &plan.stairs[front.col_list()], taus, swaps, monitor);
    }
}

/// Completes a front in a whole arena, and lends it.
fn assemble<'a, E: Copy>(plan: &QrPlan, front: &QrFront, arena: &'a mut [E]) -> &'a mut [E] {
    let (done, own) = arena[..front.elements().end].split_at_mut(front.offset as usize);
    take_from_children(plan, front, done, own);
    own
}

/// Copies the rows that a front's children pass up, from the start of the arena into the front.
fn take_from_children<E: Copy>(plan: &QrPlan, front: &QrFront, done: &[E], own: &mut [E]) {
    for child in plan.fronts[front.child_list()].iter().filter(|child| !child.passed().is_empty()) {
        let (passed, to_rows) = (child.passed(), &plan.parent_rows[child.row_list()]);
        let columns = done[child.elements()].chunks_exact(child.rows as usize);
        for (j, (from, &to)) in columns.zip(&plan.parent_columns[child.col_list()]).enumerate().skip(passed.start) {
            let to = &mut own[to as usize * front.rows as usize..];
            (passed.start..passed.end.min(j + 1)).for_each(|i| to[to_rows[i] as usize] = from[i]);
        }
    }
}
