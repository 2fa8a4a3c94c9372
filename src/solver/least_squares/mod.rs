//! A solver's life on QR factors.
//!
//! The main factors are of A or of Aᴴ, whichever is tall, and serve both if the rank is full. Each factorization
//! estimates their smallest singular value. If that is too small, each of the two systems gets factors of its own, on the
//! CPU, of a basis of its columns. The tall one's basis gives the rank, and the other's is chosen to match it.

mod engine;
mod rank;
mod solve;

use std::sync::Arc;
use std::time::Instant;

use super::estimate::qr_on_gpu;
use super::room::Demand;
use super::strategy::not_finite;
use super::{Analysis, Method, Options, Report, Route, Rungs, placement};
use crate::backend::qr::Equilibration;
use crate::device::{Columns, Device, SparseContext, SparseMatrix};
use crate::matrix::filled;
use crate::numeric::Element;
use crate::symbolic::qr::{Form, QrPlan};
use crate::{Error, Memory, Result, cuda};
use engine::Engine;
use rank::{Deficiency, RankTest};

pub struct LeastSquares<T> {
    /// Holds the current values, once there is one. A short plan never has one.
    main: Option<Engine<T>>,
    /// For A x = b and for Aᴴ x = b, where the main factors do not serve. They are kept for later values.
    own: [Option<Engine<T>>; 2],
    /// Whether each of those has factorized the current values.
    current: [bool; 2],
    /// What is known of the current values, if their rank is not full.
    deficiency: Option<Deficiency<T>>,
    test: RankTest,
    /// The scaling that last gave the main factors full rank.
    equilibration: Equilibration,
    /// The estimate of their smallest singular value, and what that is relative to.
    smallest: (f64, f64),
    /// Values, slot by slot, that stand for the uploaded ones.
    pub initial: Option<Vec<T>>,
    pub options: Options,
    pub report: Report,
    pub matrix: SparseMatrix<T>,
    pub context: SparseContext,
}

impl<T: Element> LeastSquares<T> {
    pub fn new(context: &SparseContext, matrix: &SparseMatrix<T>, mut options: Options) -> Result<Self> {
        let test = RankTest::new(matrix, &options)?;
        options.analysis.take_if(|analysis| analysis.qr().is_none());
        Ok(Self {
            main: None,
            own: [None, None],
            current: [false; 2],
            deficiency: None,
            equilibration: test.equilibration,
            test,
            smallest: (0.0, 1.0),
            initial: None,
            report: Report { engine: options.engine, ..Report::default() },
            options,
            matrix: matrix.clone(),
            context: context.clone(),
        })
    }

    pub fn analyse(&mut self) -> Result<Analysis> {
        if self.options.analysis.is_none() {
            let (start, form) =
                (Instant::now(), Form { adjoint: self.matrix.rows() < self.matrix.cols(), spares: false });
            let analyse = || Analysis::for_qr(&self.context, &self.matrix, &self.options, form);
            let analysis = match self.context.named_gpu() {
                Some(gpu) => cuda::warm_up_qr::<T, _>(gpu, analyse),
                None => analyse(),
            }?;
            self.report.analyses += 1;
            self.report.analyse_time = start.elapsed();
            self.options.analysis = Some(analysis);
        }
        let analysis = self.options.analysis.clone().expect("it was just made");
        self.report.factor_entries = self.report.factor_entries.max(analysis.factor_entries());
        Ok(analysis)
    }

    /// Where the main factors are.
    pub fn device(&self) -> Option<Device> {
        self.main.as_ref().map(|main| main.device)
    }

    pub fn plan(&mut self) -> Result<Arc<QrPlan>> {
        Ok(self.analyse()?.qr().expect("any other analysis was dropped").clone())
    }

    /// Factorizes these values, which are in the caller's order, or else the uploaded ones.
    pub fn factorize(&mut self, given: Option<Columns<'_, T>>) -> Result<()> {
        (self.deficiency, self.current) = (None, [false; 2]);
        let report = &mut self.report;
        report.forget_values();
        (report.method, report.route) = (Method::Qr, Route::Fronts);
        report.rungs = Rungs { scaling: true, ..Rungs::default() };
        let (plan, start) = (self.plan()?, Instant::now());
        let outcome = self.settle(&plan, given);
        self.report.factorize_time = start.elapsed();
        match self.report.near_singular {
            // A caller who left the method of a square system open expects it to be solved, not fitted.
            Some(unknown) if self.options.method == Method::Auto && plan.rows() == plan.cols() => {
                outcome.and(Err(Error::Singular { unknown }))
            }
            _ => outcome,
        }
    }

    fn settle(&mut self, plan: &Arc<QrPlan>, given: Option<Columns<'_, T>>) -> Result<()> {
        if self.main.is_none() {
            let mut values = filled(T::default(), self.matrix.entries())?;
            match given {
                Some(given) => engine::gather(&self.context, &self.matrix, given, &mut values)?,
                None => values.copy_from_slice(self.initial.as_ref().unwrap_or(&self.matrix.host().values)),
            }
            if plan.short {
                return self.find_rank(plan, values).map(drop);
            }
            self.main = Some(Engine::new(&self.context, &self.matrix, plan, &values, &self.options)?);
        }
        // The device allocates for a caller's values on first use, so the first ones pass this way too.
        let main = self.main.as_mut().expect("it was just made");
        given.map(|given| main.set_values(&self.matrix, given)).transpose()?;

        // Scaling the rows mends some square matrices and spoils others, so each way is tried before the rank is doubted.
        let other = match self.equilibration {
            Equilibration::Columns if plan.rows() == plan.cols() => Some(Equilibration::Both),
            Equilibration::Both => Some(Equilibration::Columns),
            _ => None,
        };
        for equilibration in [Some(self.equilibration), other].into_iter().flatten() {
            if self.has_full_rank(equilibration)? {
                self.equilibration = equilibration;
                self.keep_main();
                return Ok(());
            }
        }
        let values = self.main.as_ref().expect("it has factorized").values()?;
        if self.find_rank(plan, values)? == plan.cols() {
            // The estimate was on the edge, and only the main factors give the least norm.
            self.equilibration = self.test.equilibration;
            self.has_full_rank(self.equilibration)?;
            self.keep_main();
        }
        Ok(())
    }

    /// Makes the main factors, and estimates whether they have full rank.
    fn has_full_rank(&mut self, equilibration: Equilibration) -> Result<bool> {
        let main = self.main.as_mut().expect("there is an engine to factorize");
        self.report.factorizations += 1;
        let inspection = main.factorize(equilibration)?;
        if let Some(slot) = inspection.not_finite {
            return Err(not_finite(self.matrix.host(), slot));
        }
        let reference = inspection.reference(equilibration);
        let threshold = self.test.tolerance * reference;
        self.smallest = (main.smallest_singular_value(threshold)?, reference);
        Ok(self.smallest.0 > threshold)
    }

    /// Factorizes on the CPU, if the automatic device's GPU lacked memory for a solve with this many columns.
    pub fn leave_gpu(&mut self, columns: usize, error: Error) -> Result<()> {
        let lacking = matches!(error, Error::OutOfMemory { memory: Memory::Device, .. });
        let ours = self.deficiency.is_none() && self.options.engine == crate::Engine::Native;
        let Some(main) = self.main.as_ref().filter(|main| lacking && ours && main.device != Device::Cpu) else {
            return Err(error);
        };
        let (need, uploaded) = qr_on_gpu(&self.context, &self.matrix, &main.plan, &self.options, columns);
        let error = Demand { whole: need.device, held: uploaded + main.bytes() }.restate(error);
        let cause = placement::leave(&self.context, &self.options, main.device, error)?;
        let mut engine =
            Engine::on_cpu(&self.context, &self.matrix, &main.plan, &main.values()?, &self.options.monitor)?;
        engine.moved = Some(cause);
        engine.factorize(self.equilibration)?;
        self.report.factorizations += 1;
        self.main = Some(engine);
        Ok(())
    }

    fn keep_main(&mut self) {
        self.report.rank = Some(self.matrix.rows().min(self.matrix.cols()));
        self.describe(None);
    }

    /// Brings the report up to date with the main engine, or with that of one system.
    fn describe(&mut self, own: Option<usize>) {
        let Some(engine) = own.map_or(&self.main, |system| &self.own[system]) else { return };
        self.report.device = engine.device;
        self.report.moved_to_cpu.clone_from(&self.main.as_ref().unwrap_or(engine).moved);
        self.report.factor_entries = engine.plan.factor_entries;
        let beside = self.own.iter().chain([&self.main]).flatten().filter(|other| other.device == engine.device);
        self.report.memory_bytes = beside.map(Engine::bytes).sum();
    }

    /// An estimate of the smallest singular value of the scaled matrix over the norm of its largest column, or 0 if
    /// the rank is not full.
    pub fn reciprocal_condition(&mut self) -> Result<f64> {
        let (Some(main), None) = (&mut self.main, &self.deficiency) else { return Ok(0.0) };
        // Just above a threshold, the estimate takes all its steps.
        let (rough, reference) = self.smallest;
        Ok((main.smallest_singular_value(rough / 1024.0)? / reference).min(1.0))
    }
}
