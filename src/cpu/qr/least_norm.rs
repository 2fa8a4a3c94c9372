//! The least-squares solution of least norm, when the rank is not full.
//!
//! All least-squares solutions have the same product A x, which a basic one gives. The shortest is then the solution of
//! least norm of A x = (that product), for which a basis of the rows is enough. That basis is the basis of columns of
//! the adjoint system, so its factors serve. Both solves are checked.

use super::Qr;
use super::scale::hypot;
use crate::Result;
use crate::backend::qr::QrFactors;
use crate::backend::{Pass, Request, Values, on_host};
use crate::cpu::check::infinity_norm;
use crate::device::{Columns, ColumnsMut};
use crate::matrix::{Pattern, filled};
use crate::numeric::{
    Accuracy, Element, MOST_REFINEMENT_STEPS, Measures, Number, Operation, Refinement, convert, larger, ratio,
};

/// Replaces the basic solutions in a request by those of least norm, and updates their measures. `rows` has the factors
/// of the adjoint system.
///
/// It returns the most that A x has moved, relative to ‖A‖ ‖x‖. That shows how well the basis stands for the other rows.
pub fn shorten<T: Element>(rows: &mut Qr<T>, values: &Values<T>, request: Request<'_, T>) -> Result<f64> {
    let Request { operation, pass, b, x, measures, .. } = request;
    let ((b, b_shape), (x, x_shape)) = on_host(b, x)?;
    let system = System { pattern: values.pattern(), values: values.on_host()?, operation, equations: b_shape.rows };
    let (mut moved, size) = (0.0, system.infinity_norm()?);
    for (col, measures) in measures.iter_mut().enumerate() {
        let (b, x) = (&b[b_shape.column(col)], &mut x[x_shape.column(col)]);
        let (fitted, basic_size) = (system.multiply(x)?, infinity_norm(x));
        let given: Vec<T> = fitted.iter().map(|&value| convert(value)).collect();
        let own = &mut [Measures::default()];
        let columns = (Columns::from(&given), ColumnsMut::from(&mut *x));
        let mut projection = Request::new(operation, columns.0, columns.1, own);
        if pass == Pass::Unchecked {
            rows.solve(values, projection.again(pass))?;
            continue;
        }
        // The caller's tolerance is not known here, so refinement goes on for as long as it gains.
        let accuracy = Accuracy::of::<T>();
        let accuracy = Accuracy { target: accuracy.attainable(0.0), ..accuracy };
        let mut refinement = Refinement::new(accuracy, MOST_REFINEMENT_STEPS, None);
        loop {
            let last = refinement.steps == MOST_REFINEMENT_STEPS;
            rows.solve(values, Request { last, ..projection.again(Pass::checked(refinement.steps)) })?;
            if !refinement.goes_on(projection.measures[0].error, false) {
                break;
            }
        }
        measures.error = larger(measures.error, own[0].error);
        (measures.strict, measures.residual_norm) = (measures.error, 0.0);
        let bound = size * (basic_size + infinity_norm(x));
        for ((&now, &before), b) in system.multiply(x)?.iter().zip(&fitted).zip(b) {
            measures.residual_norm = hypot(measures.residual_norm, (b.widen() - now).modulus());
            moved = ratio((now - before).modulus(), bound).max(moved);
        }
    }
    Ok(moved)
}

/// The caller's matrix under an operation.
struct System<'a, T> {
    pattern: &'a Pattern,
    values: &'a [T],
    operation: Operation,
    equations: usize,
}

impl<T: Element> System<'_, T> {
    /// Each entry, after its equation and its unknown.
    fn entries(&self) -> impl Iterator<Item = (usize, usize, T)> {
        let slots = (0..self.pattern.rows).flat_map(|row| self.pattern.slots(row).map(move |slot| (row, slot)));
        slots.map(|(row, slot)| {
            let (col, value) = (self.pattern.indices[slot] as usize, self.values[slot]);
            match self.operation {
                Operation::Plain => (row, col, value),
                Operation::Transpose => (col, row, value),
                Operation::Adjoint => (col, row, value.conjugate()),
            }
        })
    }

    fn multiply(&self, x: &[T]) -> Result<Vec<T::Wide>> {
        let mut product = filled(T::Wide::default(), self.equations)?;
        self.entries().for_each(|(i, j, value)| product[i] += value.widen() * x[j].widen());
        Ok(product)
    }

    fn infinity_norm(&self) -> Result<f64> {
        let mut sums = filled(0.0, self.equations)?;
        self.entries().for_each(|(i, _, value)| sums[i] += value.modulus());
        Ok(infinity_norm(&sums))
    }
}
