//! The check of an answer (r, x) to the augmented system, by its residuals f = b − r − M x and g = c − Mᴴ r.
//!
//! The residual of M x ≈ b itself may be as large as it likes. Nor would a small Mᴴ (b − M x) be enough, since the
//! normal equations achieve that too. With r as a witness, small f and g show x to be exact for nearby M and b.

use super::Problem;
use super::front::narrow;
use super::scale::{Scaled, hypot};
use crate::cpu::residual::{larger, nearly_empty, underflow};
use crate::matrix::{Element, Number};
use crate::symbolic::qr::QrPlan;

/// The number of maxima in a [`Fit`].
pub const FITS: usize = 10;

/// Maxima over the rows and columns of the scaled system, for one right-hand side. NaN anywhere makes them NaN.
#[derive(Debug, Clone, Copy, Default)]
pub struct Fit {
    /// Of the caller's right-hand side.
    pub right_side: f64,
    /// Of the caller's solution.
    pub solution: f64,
    /// Of r, and of x. For least squares, x is in the caller's scale.
    pub r: f64,
    pub x: f64,
    /// Of |f| / t and |g| / (|Mᴴ| t + |c|), where t = |M| |x| + |r| + |b|, or more in a row that is nearly empty.
    pub componentwise: f64,
    /// Of |f|, and of |M| |x| + |r| + |b|.
    pub f: f64,
    pub terms: f64,
    /// Of |g| over the norm of its column.
    pub g: f64,
    /// Of |b − M x| / t, and of |b − M x|.
    pub relative_misfit: f64,
    pub misfit: f64,
    /// The 2-norm of the caller's residual. It is no maximum.
    pub residual_norm: f64,
}

#[inline]
fn ratio(error: f64, bound: f64) -> f64 {
    if error == 0.0 { 0.0 } else { error / bound.min(f64::MAX) }
}

impl Fit {
    /// The maxima in the order of the fields, which is that of `kernels/qr_check.cuh`.
    pub fn new(maxima: [f64; FITS], residual_norm: f64) -> Self {
        let [right_side, solution, r, x, componentwise, f, terms, g, relative_misfit, misfit] = maxima;
        Self { right_side, solution, r, x, componentwise, f, terms, g, relative_misfit, misfit, residual_norm }
    }

    /// The backward error that the tolerance bounds, and the normwise one. A consistent least-squares problem has a
    /// second witness in r = 0, and the better one counts.
    pub fn errors(&self, problem: Problem) -> (f64, f64) {
        let normwise = larger(ratio(self.f, self.terms), ratio(self.g, self.r));
        let (error, unexplained) = (larger(self.componentwise, normwise), ratio(self.misfit, self.terms));
        let consistent = larger(self.relative_misfit, unexplained);
        if !problem.least_norm && consistent < error { (consistent, unexplained) } else { (error, normwise) }
    }
}

/// The vectors of one right-hand side, all scaled.
pub struct Vectors<'a, T> {
    pub given: &'a [T],
    pub solution: &'a [T],
    /// Gets (f, g).
    pub residual: &'a mut [T],
    /// Gets t.
    pub terms: &'a mut [f64],
}

/// Fills in the rest of a fit that has its first four maxima.
pub fn measure<T: Element>(plan: &QrPlan, m: &Scaled<T>, problem: Problem, vectors: Vectors<'_, T>, fit: &mut Fit) {
    let (rows, Vectors { given, solution, residual, terms }) = (plan.rows(), vectors);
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
        (residual[i], terms[i]) = (narrow(f), bound + if empty { reach } else { floor }.max(b));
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
        residual[at] = narrow(g);
        raise(&mut fit.componentwise, ratio(g.modulus(), bound));
        raise(&mut fit.g, ratio(g.modulus(), m.norms[at]));
        if problem.least_norm {
            fit.residual_norm = hypot(fit.residual_norm, g.modulus() / m.scales[at]);
        }
    }
}
