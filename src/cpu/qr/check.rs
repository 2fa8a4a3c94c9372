//! Measuring an answer to the augmented system, as [`Fit`] defines it.

use super::backend::Vectors;
use super::scale::{Scaled, hypot};
use crate::backend::qr::{Fit, Problem};
use crate::numeric::{Element, Number, convert, larger, nearly_empty, ratio, underflow};
use crate::symbolic::qr::QrPlan;

/// Fills in the rest of a fit that has its first four maxima. The residuals f and g replace the vectors' step.
pub fn measure<T: Element>(plan: &QrPlan, m: &Scaled<T>, problem: Problem, vectors: &mut Vectors<T>, fit: &mut Fit) {
    let (rows, Vectors { given, solution, step: residual, terms, .. }) = (plan.rows(), vectors);
    let (r, x) = solution.split_at(rows);
    let raise = |maximum: &mut f64, value: f64| *maximum = larger(*maximum, value);
    let threshold = nearly_empty::<T>(plan.cols());

    for i in 0..rows {
        let (mut misfit, mut bound, b) = (given[i].widen(), r[i].modulus(), given[i].modulus());
        for (&col, value) in plan.matrix.row(i).iter().zip(&m.values[plan.matrix.slots(i)]) {
            misfit -= value.widen() * x[col as usize].widen();
            bound += value.modulus() * x[col as usize].modulus();
        }
        let f = misfit - r[i].widen();
        let of_x = fit.x * if problem.least_norm { 1.0 } else { m.norms[i] };
        let reach = fit.r + of_x;
        let floor = if problem.last { threshold * if problem.least_norm { reach } else { of_x } } else { 0.0 };
        let empty = b <= 64.0 * T::EPSILON * bound + underflow::<T>(1.0) && bound + b <= threshold * (reach + b);
        (residual[i], terms[i]) = (convert(f), bound + if empty { reach } else { floor }.max(b));
        // A row of zeros has no bearing on a least-squares solution.
        if problem.least_norm || m.norms[i] > 0.0 {
            raise(&mut fit.componentwise, ratio(f.modulus(), terms[i]));
        }
        raise(&mut fit.f, f.modulus());
        raise(&mut fit.terms, bound + b);
        raise(&mut fit.relative_misfit, ratio(misfit.modulus(), terms[i]));
        raise(&mut fit.misfit, misfit.modulus());
        if !problem.least_norm {
            fit.residual_norm = hypot(fit.residual_norm, misfit.modulus() / m.scales[i]);
        }
    }

    for (j, at) in (rows..given.len()).enumerate() {
        let (mut g, mut bound) = (given[at].widen(), given[at].modulus());
        for (&row, &entry) in plan.by_column.row(j).iter().zip(&plan.by_column_entries[plan.by_column.slots(j)]) {
            let value = m.values[entry as usize];
            g -= value.widen().conjugate() * r[row as usize].widen();
            bound += value.modulus() * terms[row as usize];
        }
        residual[at] = convert(g);
        raise(&mut fit.componentwise, ratio(g.modulus(), bound));
        raise(&mut fit.g, ratio(g.modulus(), m.norms[at]));
        if problem.least_norm {
            fit.residual_norm = hypot(fit.residual_norm, g.modulus() / m.scales[at]);
        }
    }
}

/// Clears each residual in the vectors' step that is within a share of its own terms, as
/// [`ignored_shares`](crate::backend::qr::ignored_shares) explains. The `shares` are for f and for g.
pub fn drop_rounding<T: Element>(plan: &QrPlan, m: &Scaled<T>, shares: [f64; 2], vectors: &mut Vectors<T>) {
    let (rows, Vectors { given, solution, step: residual, .. }) = (plan.rows(), vectors);
    let (r, x) = solution.split_at(rows);
    for (at, residual) in residual.iter_mut().enumerate() {
        let terms = if at < rows {
            let row = plan.matrix.row(at).iter().zip(&m.values[plan.matrix.slots(at)]);
            row.fold(r[at].modulus(), |sum, (&col, value)| sum + value.modulus() * x[col as usize].modulus())
        } else {
            let column =
                plan.by_column.row(at - rows).iter().zip(&plan.by_column_entries[plan.by_column.slots(at - rows)]);
            column.fold(0.0, |norm, (&row, &entry)| {
                hypot(norm, m.values[entry as usize].modulus() * r[row as usize].modulus())
            })
        };
        if residual.modulus() <= shares[usize::from(at >= rows)] * (terms + given[at].modulus()) {
            *residual = T::default();
        }
    }
}
