//! The back end for Cholesky, LDL and LU on fronts in host memory.

use super::factors::{FrontFactors, FullPrecision};
use super::inspect::inspect_values;
use super::schedule::Job;
use super::single_precision::SinglePrecision;
use crate::Result;
use crate::backend::{
    Backend, Border, Findings, Panels, Pass, PivotProduct, Properties, Request, Setup, Summary, Values, on_host,
};
use crate::cpu::System;
use crate::cpu::parallel::inside_pool;
use crate::cpu::scale::copy_scaling;
use crate::device::{Device, Shape};
use crate::matrix::{Assembled, bytes, filled, zeroed};
use crate::numeric::{Accuracy, Element, Measures, Operation, Refinement, TEST_SOLVE_STEPS, random, tiny_pivot};
use crate::order::Scaling;

/// A multifrontal factorization on the context's threads.
pub struct Fronts<T> {
    pub(super) setup: Setup,
    properties: Properties,
    /// Whether the orders of the rows and columns change the sign of the determinant.
    odd: bool,
    pub(super) factors: Box<dyn FrontFactors<T>>,
    /// The packed residuals of the last pass.
    residual: Vec<T>,
    /// The b and x of the test solve, if the factors are in single precision.
    test_vectors: [Vec<T>; 2],
}

/// The pattern of a matrix, and its current values slot by slot.
type Matrix<'a, T> = (&'a Assembled<T>, &'a [T]);

impl<T: Element> Fronts<T> {
    /// Factors that follow the plan, for a matrix with this many slots.
    pub fn new(setup: &Setup, slots: usize, single_precision: bool) -> Result<Self> {
        let factors: Box<dyn FrontFactors<T>> = match single_precision {
            true => Box::new(SinglePrecision::<T::Single>::new(setup, slots)?),
            false => Box::new(FullPrecision::new(setup, slots)?),
        };
        let (properties, odd) = (setup.properties(Device::Cpu, single_precision), setup.exchanges_are_odd());
        let len = if single_precision { setup.plan.size() } else { 0 };
        let test_vectors = [filled(T::default(), len)?, filled(T::default(), len)?];
        Ok(Self { setup: setup.clone(), properties, odd, factors, residual: Vec::new(), test_vectors })
    }

    fn factorize_slots(
        &mut self,
        matrix: &Assembled<T>,
        values: &mut [T],
        border: Option<&mut Border<T>>,
    ) -> Result<Findings> {
        let mut findings = inspect_values(&self.setup.plan, self.setup.kind, values);
        if findings.not_finite.is_some() || findings.not_symmetric.is_some() {
            return Ok(findings);
        }
        findings = Findings { inexact: findings.inexact, ..self.factors.factorize(&matrix.pattern, values, border)? };
        if self.properties.single_precision {
            let tiny = findings.weakest.is_some_and(|(weakest, _)| weakest < tiny_pivot::<f32>());
            let hopeless = findings.imprecise || findings.breakdown.is_some() || tiny;
            let mut vectors = std::mem::take(&mut self.test_vectors);
            let passed = if hopeless { Ok(false) } else { self.test_solve((matrix, values), &mut vectors) };
            self.test_vectors = vectors;
            findings.imprecise = !passed?;
        }
        Ok(findings.renumbered(&self.setup.plan.order))
    }

    /// Whether refinement leaves a small residual for a random right-hand side.
    fn test_solve(&mut self, (matrix, values): Matrix<'_, T>, [b, x]: &mut [Vec<T>; 2]) -> Result<bool> {
        let scaling = self.factors.scaling();
        for (row, b) in b.iter_mut().enumerate() {
            let root = || matrix.pattern.find(row, row).map_or(0.0, |slot| values[slot].modulus().sqrt());
            *b = T::from_complex((random(row as u64) * scaling.map_or_else(root, |s| s.rows[row].recip())).into());
        }
        let target = Accuracy::of::<T>().large_residual();
        let mut refinement = Refinement::new(Accuracy { target, ..Accuracy::of::<T>() }, TEST_SOLVE_STEPS, None);
        let mut measures = [Measures::default()];
        let mut request = Request::new(Operation::Plain, (&*b).into(), x.into(), &mut measures);
        loop {
            self.pass((matrix, values), request.again(Pass::checked(refinement.steps)))?;
            if !refinement.goes_on(request.measures[0].relative_residual, false) {
                return Ok(request.measures[0].relative_residual <= target);
            }
        }
    }

    fn pass(&mut self, (matrix, values): Matrix<'_, T>, request: Request<'_, T>) -> Result<()> {
        let Request { operation, pass, b, x, measures, .. } = request;
        let ((b, b_shape), (x, x_shape)) = on_host(b, x)?;
        let packed = Shape::packed(b_shape.rows, b_shape.cols);
        if self.residual.len() < packed.rows * packed.cols {
            self.residual = zeroed(packed.rows * packed.cols)?;
        }
        let (refine, orientation) = (pass == Pass::Refine, self.setup.kind.orient(operation));
        let from = if refine { (&self.residual[..], packed) } else { (b, b_shape) };
        self.factors.solve(orientation, from, (x, x_shape), refine)?;
        if pass != Pass::Unchecked {
            let scale = self.factors.scaling().map(|s| if orientation.exchange { &s.cols[..] } else { &s.rows[..] });
            let system = System::new(matrix, values, operation, scale)?;
            system.measure_columns((b, b_shape), (x, x_shape), &mut self.residual, measures, &self.setup.monitor)?;
        }
        Ok(())
    }
}

impl<T: Element> Backend<T> for Fronts<T> {
    fn properties(&self) -> Properties {
        self.properties
    }

    fn summary(&self) -> Summary {
        let bytes = bytes::<T>(self.residual.len() + 2 * self.test_vectors[0].len()) + self.factors.bytes();
        Summary { factor_entries: self.setup.factor_entries(), bytes, ..Summary::default() }
    }

    fn factorize(&mut self, values: &mut Values<T>, border: Option<&mut Border<T>>) -> Result<Findings> {
        let (context, matrix, slots) = (values.context.clone(), values.matrix.clone(), values.on_host_mut()?);
        let (setup, large) = (self.setup.clone(), self.factors.schedule().is_large(Job::Factorize));
        setup.monitored(|| {
            context.on_threads(|| inside_pool(large, || self.factorize_slots(matrix.host(), slots, border)))
        })
    }

    fn solve(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()> {
        let matrix = (values.assembled(), values.on_host()?);
        let large = self.factors.schedule().is_large(Job::Solve(request.b.shape.cols));
        values.context.on_threads(|| inside_pool(large, || self.pass(matrix, request)))
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        Ok(self.factors.pivot_product().unpermuted(self.odd))
    }

    fn read_scaling(&self, to: &mut Scaling) -> Result<()> {
        self.factors.scaling().into_iter().for_each(|scaling| copy_scaling(scaling, to));
        Ok(())
    }

    fn panels(&mut self) -> Option<&mut dyn Panels<T>> {
        (self.factors.full_precision().is_some() && self.setup.plan.tiers.is_none()).then_some(self)
    }
}
