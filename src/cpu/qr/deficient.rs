//! The back end for QR when the rank is not full.
//!
//! A x = b and Aᴴ x = b each get factors of their own, of a basis of their columns. The basis of whichever system is
//! tall gives the rank, and the other's is chosen to match it. The plans are kept for later values.

use std::sync::Arc;

use super::Qr;
use super::basis::{basis_exceeds, choose_basis};
use super::rows::choose_rows;
use super::scale::Scaled;
use crate::backend::qr::{Equilibration, QrFactors, RankTest, no_pivots};
use crate::backend::{
    Backend, Border, ExtraWork, Findings, PivotProduct, Pivoting, Properties, Request, Summary, Values,
};
use crate::device::Device;
use crate::matrix::{Index, Pattern, filled};
use crate::numeric::{Element, Kind, Operation};
use crate::order::Ordering;
use crate::progress::Monitor;
use crate::symbolic::qr::{self, Form, QrPlan};
use crate::{Error, Result};

/// Well-chosen rows of a basis lower its smallest singular value by at most the root of its rows times its columns.
/// This further factor allows for the errors of the two estimates.
const SLACK: f64 = 16.0;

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

/// QR with column pivoting. Arrays of two are for A x = b, then for Aᴴ x = b.
pub struct Deficient<T> {
    /// The plan for full rank, whose form is that of the tall system.
    plan: Arc<QrPlan>,
    test: RankTest,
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
    pub fn new(plan: &Arc<QrPlan>, test: RankTest, monitor: &Monitor, allocate: Allocate<T>) -> Self {
        let (plan, monitor, work) = (plan.clone(), monitor.clone(), ExtraWork::default());
        Self { plan, test, systems: [None, None], current: [false; 2], latest: 0, found: None, work, allocate, monitor }
    }

    fn system(&mut self, adjoint: bool) -> &mut Qr<T> {
        self.systems[usize::from(adjoint)].as_mut().expect("the system was planned")
    }

    /// Chooses the tall system's basis, given the scaled matrix and the norm that the tolerance refers to.
    fn find_rank(&mut self, values: &Values<T>, matrix: &Scaled<T>, reference: f64) -> Result<Rank<T>> {
        let (plan, threshold) = (self.plan.clone(), self.test.tolerance * reference);
        let mut scaled = filled(T::default(), values.matrix.entries())?;
        for (&slot, &value) in plan.slots.iter().zip(&matrix.values) {
            scaled[slot as usize] = if plan.form.adjoint { value.conjugate() } else { value };
        }
        let form = Form { spares: true, ..plan.form };
        if self.systems[usize::from(form.adjoint)].is_none() {
            let order = Ordering::Given(plan.order.iter().map(|&col| col as usize).collect());
            self.replan(form, values, &|pattern, monitor| Ok(qr::analyse(pattern, form, &order, monitor)?.0))?;
        }
        let tall = self.system(form.adjoint);
        let (rank, smallest) = values.context.on_threads(|| choose_basis(tall, &scaled, threshold))?;
        Ok(Rank { rank, scaled, threshold, smallest })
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
        let (own, least) =
            (self.system(form.adjoint), smallest / (SLACK * (kept.len() as f64 * rank.max(1) as f64).sqrt()));
        let enough = kept.iter().filter(|&&kept| kept).count() == rank;
        if enough && values.context.on_threads(|| basis_exceeds(own, scaled, least))? {
            return Ok(());
        }

        // Partial pivoting bounds L but not its inverse, so the rows that it picks can be dependent.
        let whole =
            self.replan(form, values, &|pattern, monitor| Ok(qr::analyse(pattern, form, &Ordering::Auto, monitor)?.0))?;
        let (own_rank, _) = values.context.on_threads(|| choose_basis(whole, scaled, threshold))?;
        if own_rank == rank { Ok(()) } else { Err(Error::RankUnclear { rank }) }
    }

    /// Replaces the factors of the system that has this form by those of a new plan.
    fn replan(&mut self, form: Form, values: &Values<T>, analyse: &Analyse<'_>) -> Result<&mut Qr<T>> {
        let own = &mut self.systems[usize::from(form.adjoint)];
        *own = None;
        let plan = Arc::new(values.context.on_threads(|| analyse(values.pattern(), &self.monitor))?);
        self.work.analyses += 1;
        Ok(own.insert((self.allocate)(&plan, values, &self.monitor)?))
    }
}

impl<T: Element> Backend<T> for Deficient<T> {
    fn properties(&self) -> Properties {
        Properties { kind: Kind::Qr, pivoting: Pivoting::Columns, single_precision: false, device: Device::Cpu }
    }

    fn summary(&self) -> Summary {
        let latest = self.systems[self.latest].as_ref().filter(|_| self.current[self.latest]);
        let columns = latest.into_iter().flat_map(|qr| qr.basis.iter().flatten().zip(&qr.factors.plan.order));
        Summary {
            factor_entries: latest.map_or(&self.plan, |qr| &qr.factors.plan).factor_entries,
            bytes: self.systems.iter().flatten().map(Qr::bytes).sum(),
            rank: self.found.as_ref().map(|found| found.rank),
            left_at_zero: columns.filter(|&(&kept, _)| !kept).map(|(_, &col)| col as usize).min(),
            ..Summary::default()
        }
    }

    fn factorize(&mut self, values: &mut Values<T>, _: Option<&mut Border<T>>) -> Result<Findings> {
        (self.found, self.current) = (None, [false; 2]);
        let (mut matrix, equilibration) = (Scaled::new(&self.plan)?, self.test.equilibration);
        let inspection = matrix.update(&self.plan, values.on_host()?, None, equilibration);
        if let Some(slot) = inspection.not_finite {
            return Ok(Findings { not_finite: Some(slot as Index), ..Findings::default() });
        }
        let found = self.find_rank(values, &matrix, inspection.reference(equilibration))?;
        if self.found.insert(found).rank == self.plan.cols() && !self.plan.short {
            return Ok(Findings::default());
        }
        self.factorize_system(false, values)?;
        Ok(Findings { breakdown: Some(self.summary().left_at_zero.unwrap_or(0) as Index), ..Findings::default() })
    }

    fn solve(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()> {
        let adjoint = request.operation != Operation::Plain;
        if !self.current[usize::from(adjoint)] {
            self.work.factorizations += 1;
            self.factorize_system(adjoint, values)?;
        }
        self.latest = adjoint.into();
        self.system(adjoint).solve(values, request)
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        Err(no_pivots("the determinant"))
    }

    fn reciprocal_condition(&mut self) -> Result<Option<f64>> {
        Ok(Some(0.0))
    }

    fn take_extra_work(&mut self) -> ExtraWork {
        std::mem::take(&mut self.work)
    }
}
