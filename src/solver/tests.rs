//! Adds a small dense back end in the way that `docs/internals/back-ends.md` describes, and solves with it.

use approx::assert_relative_eq;

use super::analysis::Recipe;
use super::placement::{Placed, Variant};
use super::{Core, Options};
use crate::backend::{
    Backend, Border, Findings, Pass, PivotProduct, Pivoting, Properties, Request, Summary, Values, on_host,
};
use crate::cpu::System;
use crate::device::{Device, SparseContext};
use crate::matrix::{Index, MatrixView, bytes};
use crate::numeric::{Kind, Operation};
use crate::order::is_odd;
use crate::{Error, Result};

/// P A = L U by partial pivoting, with the factors rounded to `f32` so that every answer needs refinement.
#[derive(Default)]
struct Dense {
    /// L below the diagonal, and U on and above it.
    factors: Vec<Vec<f64>>,
    rows: Vec<Index>,
    residuals: Vec<Vec<f64>>,
}

impl Dense {
    fn substitute(&self, b: &[f64]) -> Vec<f64> {
        let mut x: Vec<f64> = self.rows.iter().map(|&row| b[row as usize]).collect();
        for (i, row) in self.factors.iter().enumerate() {
            x[i] -= (0..i).map(|j| row[j] * x[j]).sum::<f64>();
        }
        for (i, row) in self.factors.iter().enumerate().rev() {
            x[i] = (x[i] - (i + 1..b.len()).map(|j| row[j] * x[j]).sum::<f64>()) / row[i];
        }
        x
    }
}

impl Backend<f64> for Dense {
    fn properties(&self) -> Properties {
        Properties { kind: Kind::Lu, pivoting: Pivoting::Threshold, single_precision: false, device: Device::Cpu }
    }

    fn summary(&self) -> Summary {
        let entries = self.rows.len().pow(2);
        Summary { factor_entries: entries as u64, bytes: bytes::<f64>(entries), ..Summary::default() }
    }

    fn factorize(&mut self, values: &mut Values<f64>, _: Option<&mut Border<f64>>) -> Result<Findings> {
        let (pattern, slots, n) = (values.pattern(), values.on_host()?, values.matrix.rows());
        if let Some(slot) = slots.iter().position(|value| !value.is_finite()) {
            return Ok(Findings { not_finite: Some(slot as Index), ..Findings::default() });
        }
        let row = |i| (0..n).map(|j| pattern.find(i, j).map_or(0.0, |slot| slots[slot])).collect();
        (self.factors, self.rows) = ((0..n).map(row).collect(), (0..n as Index).collect());
        for k in 0..n {
            let largest =
                (k..n).max_by(|&i, &j| self.factors[i][k].abs().total_cmp(&self.factors[j][k].abs())).unwrap();
            self.factors.swap(k, largest);
            self.rows.swap(k, largest);
            let (pivot, below) = self.factors[k..].split_first_mut().unwrap();
            if pivot[k] == 0.0 {
                return Ok(Findings { breakdown: Some(k as Index), ..Findings::default() });
            }
            for row in below {
                row[k] /= pivot[k];
                (k + 1..n).for_each(|j| row[j] -= row[k] * pivot[j]);
            }
        }
        self.factors.iter_mut().flatten().for_each(|entry| *entry = f64::from(*entry as f32));
        Ok(Findings::default())
    }

    fn solve(&mut self, values: &Values<f64>, request: Request<'_, f64>) -> Result<()> {
        let Request { operation, pass, b, x, measures, .. } = request;
        if operation != Operation::Plain {
            return Err(Error::Invalid("the dense back end solves only A x = b".into()));
        }
        let (((b, b_shape), (x, x_shape)), ones) = (on_host(b, x)?, vec![1.0; self.rows.len()]);
        let system = System::new(values.assembled(), values.on_host()?, operation, Some(&ones))?;
        self.residuals.resize(measures.len(), ones.clone());
        for (col, measures) in measures.iter_mut().enumerate() {
            let (b, x, refines) = (&b[b_shape.column(col)], &mut x[x_shape.column(col)], pass == Pass::Refine);
            let step = self.substitute(if refines { &self.residuals[col] } else { b });
            x.iter_mut().zip(step).for_each(|(x, step)| *x = if refines { *x + step } else { step });
            *measures = system.alone().measure(b, x, &mut self.residuals[col]);
        }
        Ok(())
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        let pivots = self.factors.iter().enumerate().map(|(k, row)| row[k].into());
        Ok(PivotProduct::of(pivots).unpermuted(is_odd(self.rows.clone())))
    }
}

/// The line that `placement::place` would gain.
fn place(_: &Options, _: &Recipe, _: Variant, _: &mut Values<f64>) -> Result<Placed<f64>> {
    Ok(Placed::new(Dense::default()))
}

/// The rows of a matrix whose determinant is 2.275, and which takes x = (1, 2, 3) to b.
const A: [f64; 9] = [0.1, 1.3, 0.2, 2.1, 0.3, 0.7, 0.4, 0.9, -0.6];
const B: [f64; 3] = [3.3, 4.8, 0.4];

fn solver() -> Core<f64> {
    let context = SparseContext::builder().device(Device::Cpu).build().unwrap();
    let a = context.upload(MatrixView::csr(3, 3, &[0, 3, 6, 9], &[0, 1, 2, 0, 1, 2, 0, 1, 2], &A)).unwrap();
    Core::with_placement(&context, (&a, &a.host().pattern), Options::new(), place).unwrap()
}

#[test]
fn a_new_back_end_gets_refinement_the_check_and_the_report() {
    let mut solver = solver();
    let x = solver.solve(Operation::Plain, (&B).into()).unwrap();
    assert_relative_eq!(x[..], [1.0, 2.0, 3.0], max_relative = 1e-12);
    let report = &solver.report;
    assert!(report.refinement_steps > 0 && report.backward_error.unwrap() <= 1e-13, "{report:?}");
    assert_eq!((report.factor_entries, report.factorizations), (9, 1));
}

#[test]
fn a_new_back_end_gets_new_values_and_refusals_in_the_callers_terms() {
    let (mut solver, mut values) = (solver(), A);
    values[5] = f64::NAN;
    solver.factorize().unwrap();
    assert!(matches!(solver.refactor((&values).into()), Err(Error::NotFinite { row: 1, col: 2, .. })));
    assert!(matches!(solver.solve(Operation::Plain, (&B).into()), Err(Error::NotFinite { .. })));
    assert!(matches!(solver.refactor((&[1.0; 9]).into()), Err(Error::Singular { unknown: 1 })));
    solver.refactor((&A.map(|value| value / 2.0)).into()).unwrap();
    assert_relative_eq!(
        solver.solve(Operation::Plain, (&B).into()).unwrap()[..],
        [2.0, 4.0, 6.0],
        max_relative = 1e-12
    );
}

#[test]
fn a_new_back_end_gets_enqueued_calls_and_the_determinant() {
    let (mut solver, mut x) = (solver(), [0.0; 3]);
    solver.enqueue_solve((&B).into(), (&mut x).into(), 0).unwrap();
    assert!(matches!(solver.wait(), Err(Error::Enqueued { call: 0, .. })));
    solver.enqueue_solve((&B).into(), (&mut x).into(), 3).unwrap();
    solver.wait().unwrap();
    assert_relative_eq!(x[..], [1.0, 2.0, 3.0], max_relative = 1e-12);
    let determinant = solver.determinant().unwrap();
    assert_relative_eq!(determinant.sign * determinant.log_modulus.exp(), 2.275, max_relative = 1e-6);
}

#[test]
fn the_values_outlive_every_back_end() {
    let mut solver = solver();
    solver.refactor((&A.map(|value| value / 2.0)).into()).unwrap();
    solver.backends.clear();
    solver.state = super::core::State::Unfactorized;
    assert_relative_eq!(
        solver.solve(Operation::Plain, (&B).into()).unwrap()[..],
        [2.0, 4.0, 6.0],
        max_relative = 1e-12
    );
}
