//! The numerical rank, and the factors of a system that the main ones do not serve.

use std::sync::Arc;

use super::LeastSquares;
use super::engine::Engine;
use crate::cpu::qr::{Equilibration, NOISE, Scaled, choose_basis};
use crate::device::{Device, SparseMatrix};
use crate::matrix::{Element, filled};
use crate::order::Ordering;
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
    /// As the main factors scale them, so that both systems are judged by the same singular values.
    scaled: Vec<T>,
    threshold: f64,
}

impl<T: Element> LeastSquares<T> {
    /// Finds a basis for A x = b, and returns its size.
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
        self.deficiency = Some(Deficiency { values, scaled, threshold });
        self.report.rungs.column_pivoting = true;
        self.prepare(0)?;
        self.describe(Some(0));
        Ok(self.report.rank.unwrap_or(0))
    }

    /// Factorizes the current values for A x = b (system 0) or for Aᴴ x = b (system 1), unless that is done.
    pub(super) fn prepare(&mut self, system: usize) -> Result<()> {
        if self.current[system] {
            return Ok(());
        }
        let (form, main) = (Form { adjoint: system == 1, spares: self.deficiency.is_some() }, self.main.as_ref());
        let fetched = main.filter(|_| !form.spares).map(Engine::values).transpose()?.unwrap_or_default();
        let values = self.deficiency.as_ref().map_or(&fetched, |deficiency| &deficiency.values);
        let engine = match self.own[system].take().filter(|engine| engine.plan.form == form) {
            Some(engine) => self.own[system].insert(engine),
            None => {
                let plan = Arc::new(self.plan_for(form)?);
                self.report.analyses += 1;
                self.own[system].insert(match form.spares {
                    true => Engine::on_cpu(&self.context, &plan, values),
                    false => Engine::new(&self.context, &self.matrix, &plan, values, &self.options),
                }?)
            }
        };
        engine.set_slots(values)?;
        let mut equilibration = self.equilibration;
        if let (Some(Deficiency { scaled, threshold, .. }), plan, Some(cpu)) =
            (&self.deficiency, engine.plan.clone(), engine.cpu())
        {
            let rank = self.context.on_threads(|| choose_basis(cpu, scaled, *threshold))?;
            let left_out = cpu.basis.iter().flatten().zip(&plan.order).filter(|&(&kept, _)| !kept);
            let deficient = rank < self.matrix.rows().min(self.matrix.cols());
            self.report.near_singular = left_out.map(|(_, &unknown)| unknown as usize).min().filter(|_| deficient);
            (self.report.rank, equilibration) = (Some(rank), Equilibration::Columns);
        }
        self.report.factorizations += 1;
        engine.factorize(equilibration)?;
        self.current[system] = true;
        Ok(())
    }

    fn plan_for(&self, form: Form) -> Result<QrPlan> {
        let main = self
            .options
            .analysis
            .as_ref()
            .and_then(|analysis| analysis.qr())
            .filter(|main| main.form.adjoint == form.adjoint);
        let ordering =
            main.map_or(Ordering::Auto, |main| Ordering::Given(main.order.iter().map(|&col| col as usize).collect()));
        Ok(self.context.on_threads(|| qr::analyse(&self.matrix.host().pattern, form, &ordering))?.0)
    }
}
