//! The numerical rank, and the factors of a system that the main ones do not serve.

use std::sync::Arc;

use super::LeastSquares;
use super::engine::Engine;
use crate::backend::qr::Equilibration;
use crate::cpu::qr::{NOISE, Scaled, basis_exceeds, choose_basis, choose_rows};
use crate::device::{Device, SparseMatrix};
use crate::matrix::{Pattern, filled};
use crate::numeric::Element;
use crate::order::Ordering;
use crate::progress::Monitor;
use crate::solver::Options;
use crate::solver::strategy::not_finite;
use crate::symbolic::qr::{self, Form, QrPlan};
use crate::{Error, Result};

/// Which singular values count as zero.
#[derive(Clone, Copy)]
pub struct RankTest {
    pub tolerance: f64,
    /// The scaling that they are taken under.
    pub equilibration: Equilibration,
}

impl RankTest {
    pub fn new<T: Element>(a: &SparseMatrix<T>, options: &Options) -> Result<Self> {
        let (least, equilibration) = (NOISE * T::EPSILON, Equilibration::Columns);
        match options.rank_tolerance {
            // The customary size × ε, but for a large matrix that is far above any rounding.
            None => {
                let size = (a.rows().max(a.cols()) as f64).min(T::EPSILON.powf(-0.25));
                Ok(Self { tolerance: least.max(size * T::EPSILON), equilibration })
            }
            Some(tolerance) if (0.0..least).contains(&tolerance) => Ok(Self { tolerance: least, equilibration }),
            Some(tolerance) if (least..1.0).contains(&tolerance) => {
                Ok(Self { tolerance, equilibration: Equilibration::Uniform })
            }
            Some(tolerance) => Err(Error::Invalid(format!(
                "the rank's tolerance is {tolerance}, but must be at least 0 and less than 1"
            ))),
        }
    }
}

/// Values whose rank is in doubt, slot by slot.
pub struct Deficiency<T> {
    values: Vec<T>,
    /// As the main factors scale them.
    scaled: Vec<T>,
    /// The system that has the form of the main factors. Its basis gives the rank.
    tall: usize,
    rank: usize,
    /// Up to this a singular value counts as zero.
    threshold: f64,
    /// The smallest one of that basis.
    smallest: f64,
}

/// Good rows of a basis lower its smallest singular value by at most the root of its rows times its columns. This
/// leaves room for the errors of the two estimates.
const SLACK: f64 = 16.0;

impl<T: Element> LeastSquares<T> {
    /// Finds the rank and returns it. If it is not full, A x = b gets its factors.
    pub(super) fn find_rank(&mut self, plan: &QrPlan, values: Vec<T>) -> Result<usize> {
        let (mut m, equilibration) = (Scaled::new(plan)?, self.test.equilibration);
        let inspection = m.update(plan, &values, None, equilibration);
        if let Some(slot) = inspection.not_finite {
            return Err(not_finite(self.matrix.host(), slot));
        }
        let on_gpu = self.main.as_ref().map_or(self.context.named_gpu().is_some(), |main| main.device != Device::Cpu);
        if self.options.stay_on_gpu && on_gpu {
            return Err(Error::RankNeedsCpu);
        }
        let mut scaled = filled(T::default(), values.len())?;
        for (&slot, &value) in plan.slots.iter().zip(&m.values) {
            scaled[slot as usize] = if plan.form.adjoint { value.conjugate() } else { value };
        }
        let threshold = self.test.tolerance * inspection.reference(equilibration);
        let (tall, form) = (usize::from(plan.form.adjoint), Form { spares: true, ..plan.form });
        if self.own[tall].as_ref().is_none_or(|engine| engine.plan.form != form) {
            let order = Ordering::Given(plan.order.iter().map(|&col| col as usize).collect());
            self.replan(form, &values, |pattern, monitor| Ok(qr::analyse(pattern, form, &order, monitor)?.0))?;
        }
        let engine = self.own[tall].as_mut().and_then(Engine::cpu).expect("spare rows are on the CPU");
        let (rank, smallest) = self.context.on_threads(|| choose_basis(engine, &scaled, threshold))?;
        (self.report.rank, self.report.rungs.column_pivoting) = (Some(rank), true);
        if rank < plan.cols() {
            self.deficiency = Some(Deficiency { values, scaled, tall, rank, threshold, smallest });
            self.prepare(0)?;
            self.describe(Some(0));
        }
        Ok(rank)
    }

    /// Factorizes the current values for A x = b (system 0) or for Aᴴ x = b (system 1), unless that is done.
    pub(super) fn prepare(&mut self, system: usize) -> Result<()> {
        if !self.current[system] {
            let deficiency = self.deficiency.take();
            let loaded = self.load(system, deficiency.as_ref());
            self.deficiency = deficiency;
            let equilibration = loaded?;
            self.report.factorizations += 1;
            self.own[system].as_mut().expect("it was loaded").factorize(equilibration)?;
            self.current[system] = true;
        }
        self.report.near_singular = self.own[system].as_ref().and_then(Engine::left_out);
        Ok(())
    }

    /// Gives a system an engine that has the current values and its basis, and says how to scale them.
    fn load(&mut self, system: usize, deficiency: Option<&Deficiency<T>>) -> Result<Equilibration> {
        let form = Form { adjoint: system == 1, spares: deficiency.is_some() };
        let Some(deficiency) = deficiency else {
            let values = self.main.as_ref().expect("the rank is full").values()?;
            if self.own[system].as_ref().is_none_or(|engine| engine.plan.form != form) {
                self.replan(form, &values, |pattern, monitor| {
                    Ok(qr::analyse(pattern, form, &Ordering::Auto, monitor)?.0)
                })?;
            }
            return self.own[system].as_mut().expect("it has a plan").set_slots(&values).map(|()| self.equilibration);
        };
        if system != deficiency.tall {
            self.match_basis(form, deficiency)?;
        }
        self.own[system].as_mut().expect("it has a plan").set_slots(&deficiency.values).map(|()| Equilibration::Columns)
    }

    /// Gives the system of this form, which is not the tall one, as large a basis as that has.
    fn match_basis(&mut self, form: Form, deficiency: &Deficiency<T>) -> Result<()> {
        const ON_CPU: &str = "spare rows are on the CPU";
        let (context, system) = (self.context.clone(), usize::from(form.adjoint));
        let &Deficiency { ref values, ref scaled, tall, rank, threshold, smallest } = deficiency;
        // A plan for all its unknowns would be dense in as many of them as one equation has.
        let kept = choose_rows(self.own[tall].as_mut().and_then(Engine::cpu).expect(ON_CPU), scaled)?;
        let basis = |plan: &QrPlan| Some(plan.order.iter().map(|&col| kept[col as usize]).collect());
        let differs = |own: &mut Engine<T>| basis(&own.plan) != own.cpu().and_then(|cpu| cpu.basis.clone());
        if self.own[system].as_mut().is_none_or(differs) {
            let own = self.replan(form, values, |pattern, monitor| qr::analyse_part(pattern, form, &kept, monitor))?;
            own.cpu().expect(ON_CPU).basis = basis(&own.plan);
        }
        let least = smallest / (SLACK * (kept.len() as f64 * rank.max(1) as f64).sqrt());
        let own = self.own[system].as_mut().and_then(Engine::cpu).expect(ON_CPU);
        if kept.iter().filter(|&&kept| kept).count() == rank
            && context.on_threads(|| basis_exceeds(own, scaled, least))?
        {
            return Ok(());
        }

        // Partial pivoting bounds L but not its inverse, so the rows that it picks can be dependent.
        let whole =
            self.replan(form, values, |pattern, monitor| Ok(qr::analyse(pattern, form, &Ordering::Auto, monitor)?.0))?;
        let whole = whole.cpu().expect(ON_CPU);
        if context.on_threads(|| choose_basis(whole, scaled, threshold))?.0 == rank {
            return Ok(());
        }
        Err(Error::RankUnclear { rank })
    }

    /// Replaces the engine of the system that has this form.
    fn replan(
        &mut self,
        form: Form,
        values: &[T],
        analyse: impl FnOnce(&Pattern, &Monitor) -> Result<QrPlan> + Send,
    ) -> Result<&mut Engine<T>> {
        let (own, pattern) = (&mut self.own[usize::from(form.adjoint)], &self.matrix.host().pattern);
        *own = None;
        let plan = Arc::new(self.context.on_threads(|| analyse(pattern, &self.options.monitor))?);
        self.report.analyses += 1;
        Ok(own.insert(match form.spares {
            true => Engine::on_cpu(&self.context, &self.matrix, &plan, values, &self.options.monitor),
            false => Engine::new(&self.context, &self.matrix, &plan, values, &self.options),
        }?))
    }
}
