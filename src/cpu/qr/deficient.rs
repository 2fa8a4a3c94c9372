//! The back end for QR when the rank is in doubt.
//!
//! A x = b and Aᴴ x = b each get factors of their own, of a basis of their columns. The basis of whichever system is
//! tall gives the rank, and the other's is chosen to match it. The plans are kept for later values.
//!
//! The weights of the rows do not change the rank, but heavy rows can hide light ones from its test. So a *stiff*
//! matrix, whose rows differ widely in norm, is also tested with its rows scaled. All factors here pivot on rows, which
//! keeps what the light rows say.

use std::sync::Arc;

use super::Qr;
use super::basis::{basis_exceeds, choose_basis};
use super::least_norm::shorten;
use super::rows::choose_rows;
use super::scale::Scaled;
use crate::backend::qr::{Equilibration, NOISE, QrFactors, RankTest, factors_for, no_pivots};
use crate::backend::{
    Backend, Border, ExtraWork, Findings, PivotProduct, Pivoting, Properties, Request, Summary, Values,
};
use crate::device::{Device, get_or_insert};
use crate::matrix::{Index, Pattern, filled};
use crate::numeric::{Element, Kind, Operation};
use crate::order::Ordering;
use crate::progress::Monitor;
use crate::symbolic::qr::{self, Form, QrPlan};
use crate::{Error, Result};

/// Well-chosen rows of a basis lower its smallest singular value by at most the root of its rows times its columns.
/// This further factor allows for the errors of the two estimates.
const SLACK: f64 = 16.0;

/// Scaling the rows changes singular values by at most the spread of the rows' norms. Up to this spread that is within
/// the uncertainty of the rank's test, so it is not tried.
const STIFF: f64 = 16.0;

/// Makes a plan for a pattern.
type Analyse<'a> = dyn Fn(&Pattern, &Monitor) -> Result<QrPlan> + Sync + 'a;

/// Makes factors for a plan, if the host has the memory.
type Allocate<T> = fn(&Arc<QrPlan>, &Values<T>, &Monitor) -> Result<Qr<T>>;

/// What the choice of the tall system's basis found.
struct Rank<T> {
    rank: usize,
    /// The values, slot by slot, under the scaling of the rank's test.
    scaled: Vec<T>,
    /// Up to this, a singular value counts as zero.
    threshold: f64,
    /// The smallest singular value of the basis.
    smallest: f64,
}

/// Factors of a matrix whose rank is full after all, but which the usual factors cannot serve.
struct AllColumns<T> {
    factors: Box<dyn QrFactors<T>>,
    /// The smallest singular value, under the scaling that showed the rank.
    smallest: f64,
}

/// QR with column pivoting. Arrays of two are for A x = b, then for Aᴴ x = b.
pub struct Deficient<T> {
    /// The plan for full rank, whose form is that of the tall system.
    plan: Arc<QrPlan>,
    /// The same without stretching, once it is needed. A basis must not leave out a link.
    unstretched: Option<Arc<QrPlan>>,
    test: RankTest,
    least_norm: bool,
    /// If these are there, they serve both systems.
    all_columns: Option<AllColumns<T>>,
    systems: [Option<Qr<T>>; 2],
    /// Whether each system's factors are those of the current values.
    current: [bool; 2],
    /// The system that was factorized or solved last.
    latest: usize,
    found: Option<Rank<T>>,
    work: ExtraWork,
    allocate: Allocate<T>,
    monitor: Monitor,
}

impl<T: Element> Deficient<T> {
    /// With `least_norm`, its solutions are those of least norm instead of basic ones.
    pub fn new(plan: &Arc<QrPlan>, test: RankTest, least_norm: bool, monitor: &Monitor, allocate: Allocate<T>) -> Self {
        Self {
            plan: plan.clone(),
            unstretched: plan.stretching.is_none().then(|| plan.clone()),
            test,
            least_norm,
            all_columns: None,
            systems: [None, None],
            current: [false; 2],
            latest: 0,
            found: None,
            work: ExtraWork::default(),
            allocate,
            monitor: monitor.clone(),
        }
    }

    fn system(&mut self, adjoint: bool) -> &mut Qr<T> {
        self.systems[usize::from(adjoint)].as_mut().expect("the system was planned")
    }

    /// Factors that pivot on rows.
    fn allocate(&self, plan: &Arc<QrPlan>, values: &Values<T>) -> Result<Qr<T>> {
        let mut qr = (self.allocate)(plan, values, &self.monitor)?;
        qr.factors.pivot_rows().map(|()| qr)
    }

    /// Factorizes all the columns if, with the rows scaled, their singular values are above `least`. It says whether
    /// they are.
    fn keep_all_columns(&mut self, values: &mut Values<T>, least: f64) -> Result<bool> {
        if self.plan.short {
            return Ok(false);
        }
        let mut factors =
            factors_for(&self.plan, values, &mut |values| Ok(Box::new(self.allocate(&self.plan, values)?)))?;
        factors.factorize(values, Equilibration::Both)?;
        let smallest = factors.smallest_singular_value(least)?;
        if smallest > least {
            factors.factorize(values, Equilibration::Columns)?;
            self.all_columns = Some(AllColumns { factors, smallest });
        }
        Ok(smallest > least)
    }

    fn unstretched(&mut self, values: &Values<T>) -> Result<Arc<QrPlan>> {
        let analyse = || {
            self.work.analyses += 1;
            let analyse = || qr::analyse(values.pattern(), self.plan.form, &Ordering::Auto.into(), &self.monitor);
            values.context.on_threads(analyse).map(|(plan, _)| Arc::new(plan))
        };
        get_or_insert(&mut self.unstretched, analyse).cloned()
    }

    /// Chooses the tall system's basis under a scaling, for which `matrix` is the work space.
    fn find_rank(
        &mut self,
        values: &Values<T>,
        matrix: &mut Scaled<T>,
        equilibration: Equilibration,
    ) -> Result<Rank<T>> {
        let plan = self.unstretched(values)?;
        let reference = matrix.update(&plan, values.on_host()?, None, equilibration).reference(equilibration);
        let (threshold, mut scaled) = (self.test.tolerance * reference, filled(T::default(), values.matrix.entries())?);
        for (&slot, &value) in plan.slots.iter().zip(&matrix.values) {
            scaled[slot as usize] = if plan.form.adjoint { value.conjugate() } else { value };
        }
        let form = Form { spares: true, ..plan.form };
        if self.systems[usize::from(form.adjoint)].is_none() {
            let order = Ordering::Given(plan.order.iter().map(|&col| col as usize).collect()).into();
            self.replan(form, values, &|pattern, monitor| Ok(qr::analyse(pattern, form, &order, monitor)?.0))?;
        }
        let tall = self.system(form.adjoint);
        let (rank, smallest) = values.context.on_threads(|| choose_basis(tall, &scaled, threshold))?;
        Ok(Rank { rank, scaled, threshold, smallest })
    }

    /// Finds the rank, and chooses the tall system's basis unless [`Self::all_columns`] serves.
    fn choose_columns(&mut self, values: &mut Values<T>) -> Result<()> {
        // The caller's own tolerance refers to the rows as they are.
        let (RankTest { tolerance, equilibration }, adjoint) = (self.test, self.plan.form.adjoint);
        let (may_scale, stretched) = (equilibration == Equilibration::Columns, self.plan.stretching.is_some());
        if may_scale && stretched && self.keep_all_columns(values, tolerance)? {
            return Ok(());
        }
        let plan = self.unstretched(values)?;
        let mut matrix = Scaled::new(&plan)?;
        matrix.update(&plan, values.on_host()?, None, equilibration);
        let is_stiff = may_scale && matrix.spread_of_rows(&plan) > STIFF;
        if is_stiff && !stretched && self.keep_all_columns(values, tolerance)? {
            return Ok(());
        }
        let mut found = self.find_rank(values, &mut matrix, equilibration)?;
        if is_stiff && found.rank < plan.cols() {
            // Rounding cannot feign a rank under either scaling, so the higher one counts.
            let basis = self.system(adjoint).basis.take();
            match self.find_rank(values, &mut matrix, Equilibration::Both)? {
                scaled if scaled.rank <= found.rank => self.system(adjoint).basis = basis,
                scaled => found = scaled,
            }
        }
        // The factors without row pivoting could not serve it, however close the test was.
        if is_stiff && !stretched && found.rank == plan.cols() && self.keep_all_columns(values, 0.0)? {
            return Ok(());
        }
        self.found = Some(found);
        Ok(())
    }

    /// If only stretching put a full rank in doubt, the stretched factors cannot serve, so this makes others.
    fn keep_unstretched(&mut self, values: &Values<T>) -> Result<()> {
        if let (Some(found), Some(plan), Some(_)) = (&self.found, &self.unstretched, &self.plan.stretching) {
            let mut factors = Box::new(self.allocate(plan, values)?);
            factors.factorize(values, Equilibration::Columns)?;
            self.all_columns = Some(AllColumns { factors, smallest: found.smallest });
        }
        Ok(())
    }

    /// The factors of one of the systems for the current values.
    fn current_system(&mut self, adjoint: bool, values: &Values<T>) -> Result<&mut Qr<T>> {
        if !self.current[usize::from(adjoint)] {
            self.work.factorizations += 1;
            self.factorize_system(adjoint, values)?;
        }
        Ok(self.system(adjoint))
    }

    /// Factorizes the current values for one of the systems.
    fn factorize_system(&mut self, adjoint: bool, values: &Values<T>) -> Result<()> {
        if adjoint != self.plan.form.adjoint {
            let found = self.found.take().expect("the rank is found first");
            let matched = self.match_basis(Form { adjoint, spares: true }, values, &found);
            self.found = Some(found);
            matched?;
        }
        self.system(adjoint).factorize(values, Equilibration::Columns)?;
        (self.current[usize::from(adjoint)], self.latest) = (true, adjoint.into());
        Ok(())
    }

    /// Gives the system of this form, which is not the tall one, a basis as large as the tall one's.
    fn match_basis(&mut self, form: Form, values: &Values<T>, found: &Rank<T>) -> Result<()> {
        let &Rank { rank, ref scaled, threshold, smallest } = found;
        // A plan for all of its unknowns would be dense in as many of them as one equation has.
        let kept = choose_rows(self.system(!form.adjoint), scaled)?;
        let basis = |own: &Qr<T>| Some(own.factors.plan.order.iter().map(|&col| kept[col as usize]).collect());
        if self.systems[usize::from(form.adjoint)].as_ref().is_none_or(|own| basis(own) != own.basis) {
            let own = self.replan(form, values, &|pattern, monitor| qr::analyse_part(pattern, form, &kept, monitor))?;
            own.basis = basis(own);
        }
        let expected = smallest / (SLACK * (kept.len() as f64 * rank.max(1) as f64).sqrt());
        let (own, least) = (self.system(form.adjoint), expected.max(NOISE * T::EPSILON));
        let enough = kept.iter().filter(|&&kept| kept).count() == rank;
        if enough && values.context.on_threads(|| basis_exceeds(own, scaled, least))? {
            return Ok(());
        }

        // Partial pivoting bounds L but not its inverse, so the rows that it picks can be dependent.
        let whole = self.replan(form, values, &|pattern, monitor| {
            Ok(qr::analyse(pattern, form, &Ordering::Auto.into(), monitor)?.0)
        })?;
        // Without a gap in the singular values this basis may have another size, which is as good a rank.
        values.context.on_threads(|| choose_basis(whole, scaled, threshold)).map(drop)
    }

    /// Replaces the factors of the system that has this form by those of a new plan.
    fn replan(&mut self, form: Form, values: &Values<T>, analyse: &Analyse<'_>) -> Result<&mut Qr<T>> {
        self.systems[usize::from(form.adjoint)] = None;
        let plan = Arc::new(values.context.on_threads(|| analyse(values.pattern(), &self.monitor))?);
        self.work.analyses += 1;
        let own = self.allocate(&plan, values)?;
        Ok(self.systems[usize::from(form.adjoint)].insert(own))
    }
}

impl<T: Element> Backend<T> for Deficient<T> {
    fn properties(&self) -> Properties {
        let pivoting = if self.all_columns.is_some() { Pivoting::Orthogonal } else { Pivoting::Columns };
        Properties { kind: Kind::Qr, pivoting, single_precision: false, device: Device::Cpu }
    }

    fn summary(&self) -> Summary {
        let latest = self.systems[self.latest].as_ref().filter(|_| self.current[self.latest]);
        let columns = latest.into_iter().flat_map(|qr| qr.basis.iter().flatten().zip(&qr.factors.plan.order));
        let rank = match self.all_columns {
            Some(_) => Some(self.plan.given_order().len()),
            None => self.found.as_ref().map(|found| found.rank),
        };
        let doubtful = self.all_columns.as_ref().and_then(|all| all.factors.doubtful_pivot());
        let all_bytes = self.all_columns.as_ref().map_or(0, |all| all.factors.bytes());
        Summary {
            factor_entries: latest.map_or(&self.plan, |qr| &qr.factors.plan).factor_entries,
            bytes: self.systems.iter().flatten().map(Qr::bytes).sum::<u64>() + all_bytes,
            rank: latest.map(|_| columns.clone().filter(|&(&kept, _)| kept).count()).or(rank),
            left_at_zero: columns.filter(|&(&kept, _)| !kept).map(|(_, &col)| col as usize).min().or(doubtful),
            ..Summary::default()
        }
    }

    fn factorize(&mut self, values: &mut Values<T>, _: Option<&mut Border<T>>) -> Result<Findings> {
        (self.found, self.all_columns, self.current) = (None, None, [false; 2]);
        if let Some(slot) = values.on_host()?.iter().position(|value| !value.modulus().is_finite()) {
            return Ok(Findings { not_finite: Some(slot as Index), ..Findings::default() });
        }
        self.choose_columns(values)?;
        let is_full = |found: &Rank<T>| found.rank == self.plan.given_order().len() && !self.plan.short;
        if self.found.as_ref().is_none_or(is_full) {
            return self.keep_unstretched(values).map(|()| Findings::default());
        }
        self.factorize_system(false, values)?;
        Ok(Findings { breakdown: Some(self.summary().left_at_zero.unwrap_or(0) as Index), ..Findings::default() })
    }

    fn solve(&mut self, values: &Values<T>, mut request: Request<'_, T>) -> Result<()> {
        if let Some(all) = &mut self.all_columns {
            return all.factors.solve(values, request);
        }
        let (adjoint, pass) = (request.operation != Operation::Plain, request.pass);
        self.current_system(adjoint, values)?.solve(values, request.again(pass))?;
        let unknowns = request.x.shape.rows as f64;
        let moved =
            if self.least_norm { shorten(self.current_system(!adjoint, values)?, values, request)? } else { 0.0 };
        self.latest = adjoint.into();
        if moved > SLACK * unknowns.sqrt() * self.test.tolerance {
            return Err(Error::RankUnclear { rank: self.summary().rank.unwrap_or(0) });
        }
        Ok(())
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        Err(no_pivots("the determinant"))
    }

    fn reciprocal_condition(&mut self) -> Result<Option<f64>> {
        Ok(Some(self.all_columns.as_ref().map_or(0.0, |all| all.smallest.min(1.0))))
    }

    fn take_extra_work(&mut self) -> ExtraWork {
        std::mem::take(&mut self.work)
    }
}
