//! The QR factors of the cuSOLVER engine.
//!
//! cuSOLVER cannot solve with the adjoint of its factors. So the first such solve of a square system analyses and
//! factorizes the adjoint as a matrix of its own.

use std::sync::Arc;

use crate::Result;
use crate::backend::qr::{Equilibration, Inspection, Problem, QrFactors};
use crate::backend::{ExtraWork, Request, Values};
use crate::cuda::programs::qr_program;
use crate::cuda::qr::Qr;
use crate::device::{DeviceBuffer, Gpu, get_or_insert};
use crate::numeric::Element;
use crate::order::Ordering;
use crate::progress::Monitor;
use crate::symbolic::qr::{Form, QrPlan, analyse};

pub struct CusolverQr<T> {
    main: Qr<T>,
    adjoint: Option<Qr<T>>,
    /// The scaling under which the adjoint is yet to be factorized, unless its factors are current.
    pending: Option<Equilibration>,
    values: DeviceBuffer<T>,
    work: ExtraWork,
    monitor: Monitor,
}

impl<T: Element> CusolverQr<T> {
    pub fn new(gpu: &Arc<Gpu>, plan: &QrPlan, values: &mut Values<T>, monitor: &Monitor) -> Result<Self> {
        let values = values.move_to_gpu(gpu, &qr_program(T::PRECISION))?;
        let main = Qr::of_buffer(values.share(), plan, None, monitor)?;
        Ok(Self { main, adjoint: None, pending: None, values, work: ExtraWork::default(), monitor: monitor.clone() })
    }

    /// The factors of the adjoint of the current values.
    fn adjoint(&mut self, values: &Values<T>) -> Result<&mut Qr<T>> {
        let make = || {
            let (pattern, form) = (values.pattern(), Form { adjoint: true, spares: false });
            let (plan, _) =
                values.context.on_threads(|| analyse(pattern, form, &Ordering::Auto.into(), &self.monitor))?;
            self.work.analyses += 1;
            Qr::of_buffer(self.values.share(), &plan, None, &self.monitor)
        };
        let adjoint = get_or_insert(&mut self.adjoint, make)?;
        if let Some(equilibration) = self.pending {
            self.work.factorizations += 1;
            adjoint.factorize(values, equilibration)?;
            self.pending = None;
        }
        Ok(adjoint)
    }
}

impl<T: Element> QrFactors<T> for CusolverQr<T> {
    fn factorize(&mut self, values: &Values<T>, equilibration: Equilibration) -> Result<Inspection> {
        self.pending = Some(equilibration);
        self.main.factorize(values, equilibration)
    }

    fn smallest_singular_value(&mut self, threshold: f64) -> Result<f64> {
        self.main.smallest_singular_value(threshold)
    }

    fn solve(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()> {
        let factors =
            if Problem::new(&request, self.main.adjoint).least_norm { self.adjoint(values)? } else { &mut self.main };
        factors.solve(values, request)
    }

    fn bytes(&self) -> u64 {
        self.main.bytes() + self.adjoint.as_ref().map_or(0, Qr::bytes)
    }

    fn take_extra_work(&mut self) -> ExtraWork {
        std::mem::take(&mut self.work)
    }
}
