//! Everything that one solver holds on the CPU.

use std::sync::Arc;

use super::factors::{Exact, Triangles};
use super::inspect;
use super::single_precision::Rounded;
use crate::Result;
use crate::backend::Setup;
use crate::backend::{Border, Findings, Pass};
use crate::cpu::check;
use crate::device::Shape;
use crate::matrix::{Assembled, filled, zeroed};
use crate::numeric::{Element, Kind, Maxima, Operation, TEST_SOLVE_STEPS, large_residual, random, tiny_pivot};
use crate::order::Scaling;
use crate::progress::Monitor;
use crate::symbolic::Plan;

/// A factorization in host memory.
pub struct Engine<T> {
    plan: Arc<Plan>,
    kind: Kind,
    matrix: Arc<Assembled<T>>,
    pub values: Vec<T>,
    triangles: Box<dyn Triangles<T>>,
    residual: Vec<T>,
    /// The b and x that try factors in single precision.
    trial: Option<[Vec<T>; 2]>,
    monitor: Monitor,
}

impl<T: Element> Engine<T> {
    /// An engine with these values, slot by slot. With `delayed` it pivots by a threshold instead of within tiles.
    pub fn new(setup: &Setup, matrix: &Arc<Assembled<T>>, values: &[T], delayed: bool) -> Result<Self> {
        Self::around(Box::new(Exact::new(setup, values.len(), delayed)?), setup, matrix, values)
    }

    /// Likewise with factors in single precision.
    pub fn mixed(setup: &Setup, matrix: &Arc<Assembled<T>>, values: &[T]) -> Result<Self> {
        let vector = || filled(T::default(), setup.plan.size());
        let engine = Self::around(Box::new(Rounded::<T::Single>::new(setup, values.len())?), setup, matrix, values)?;
        Ok(Self { trial: Some([vector()?, vector()?]), ..engine })
    }

    fn around(
        triangles: Box<dyn Triangles<T>>,
        setup: &Setup,
        matrix: &Arc<Assembled<T>>,
        values: &[T],
    ) -> Result<Self> {
        let (plan, matrix, mut own) = (setup.plan.clone(), matrix.clone(), filled(T::default(), values.len())?);
        own.copy_from_slice(values);
        let (kind, monitor) = (setup.kind, setup.monitor.clone());
        Ok(Self { plan, kind, matrix, values: own, triangles, residual: Vec::new(), trial: None, monitor })
    }

    pub fn is_mixed(&self) -> bool {
        self.trial.is_some()
    }

    /// Takes values in the caller's order.
    pub fn set_values(&mut self, given: &[T]) {
        self.matrix.gather_values(given, &mut self.values);
    }

    /// A plan with a border needs `border`.
    pub fn factorize(&mut self, border: Option<&mut Border<T>>) -> Result<Findings> {
        let mut findings = inspect::inspect_values(&self.plan, self.kind, &self.values);
        if findings.not_finite.is_some() || findings.not_symmetric.is_some() {
            return Ok(findings);
        }
        self.triangles.factorize(&self.matrix.pattern, &mut self.values, border, &mut findings)?;
        if let Some([mut b, mut x]) = self.trial.take() {
            let hopeless = findings.imprecise
                || findings.breakdown.is_some()
                || findings.weakest.is_some_and(|(weakest, _)| weakest < tiny_pivot::<f32>());
            let passed = if hopeless { Ok(false) } else { self.try_factors(&mut b, &mut x) };
            self.trial = Some([b, x]);
            findings.imprecise = !passed?;
        }
        Ok(findings)
    }

    /// Whether refinement solves for a random right-hand side.
    fn try_factors(&mut self, b: &mut [T], x: &mut [T]) -> Result<bool> {
        let (shape, scaling) = (Shape::packed(b.len(), 1), self.scaling());
        for (row, b) in b.iter_mut().enumerate() {
            let root = || self.matrix.pattern.find(row, row).map_or(0.0, |slot| self.values[slot].modulus().sqrt());
            *b = T::from_complex((random(row as u64) * scaling.map_or_else(root, |s| s.rows[row].recip())).into());
        }
        for step in 0..=TEST_SOLVE_STEPS {
            let (pass, mut measures) = (Pass::checked(step), [Maxima::default()]);
            self.solve((Operation::Plain, pass), (b, shape), (x, shape), &mut measures)?;
            if measures[0].unexplained() <= large_residual::<T>() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// One pass over as many columns as there are `measures`.
    pub fn solve(
        &mut self,
        (operation, pass): (Operation, Pass),
        (b, b_shape): (&[T], Shape),
        (x, x_shape): (&mut [T], Shape),
        measures: &mut [Maxima],
    ) -> Result<()> {
        let packed = Shape::packed(b_shape.rows, b_shape.cols);
        if self.residual.len() < packed.rows * packed.cols {
            self.residual = zeroed(packed.rows * packed.cols)?;
        }
        let (refine, orientation) = (pass == Pass::Refine, self.kind.orient(operation));
        let from = if refine { (&self.residual[..], packed) } else { (b, b_shape) };
        self.triangles.solve(orientation, from, (x, x_shape), refine)?;
        if pass != Pass::Unchecked {
            let scale = self.triangles.scaling().map(|s| if orientation.exchange { &s.cols[..] } else { &s.rows[..] });
            let system = check::System::new(&self.matrix, &self.values, operation, scale)?;
            for (col, measures) in measures.iter_mut().enumerate() {
                self.monitor.poll()?;
                let (b, x) = (&b[b_shape.column(col)], &x[x_shape.column(col)]);
                *measures = system.measure(b, x, &mut self.residual[packed.column(col)]);
            }
        }
        Ok(())
    }

    /// The pivots in the order of elimination.
    pub fn pivots(&self) -> Vec<T> {
        self.triangles.pivots()
    }

    /// The scaling of the last factorization, unless it is Cholesky's.
    pub fn scaling(&self) -> Option<&Scaling> {
        self.triangles.scaling()
    }

    /// The entries of factors whose structure the plan does not give.
    pub fn delayed_entries(&self) -> Option<u64> {
        self.triangles.delayed_entries()
    }

    /// The memory held, without the plan, which solvers share.
    pub fn bytes(&self) -> u64 {
        let trial: usize = self.trial.iter().flatten().map(Vec::len).sum();
        ((self.values.len() + self.residual.len() + trial) * size_of::<T>()) as u64 + self.triangles.bytes()
    }
}
