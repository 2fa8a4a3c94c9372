//! Choosing a *basis*: a set of independent columns of a matrix whose rank is deficient.
//!
//! [One pass](super::independent) proposes the columns from estimates. Then, while inverse iteration finds a null
//! vector of the result, that vector's largest column goes (Foster and Davis, 2013).
//!
//! A column that is left out gives way to its spare row, so the fronts keep their planned shapes.

use super::backend::Qr;
use super::factors::Factors;
use super::independent::independent_columns;
use super::scale::gather;
use crate::Result;
use crate::backend::qr::smallest_singular_value;
use crate::matrix::filled;
use crate::numeric::Element;

/// The entry of a spare row while singular values are estimated. It is above any threshold.
const SPARE: f64 = 4.0;

/// If the singular values have no gap, the estimates let through many that are just under the threshold, and each would
/// cost a factorization. So after this many rounds, only one that is [`LENIENCE`] times smaller takes a column out.
const STRICT_ROUNDS: usize = 2;

/// The estimates of the first pass are seldom wrong by more than this factor.
const LENIENCE: f64 = 4.0;

/// Sets the basis of factors that have spare rows. It returns the rank, and about the basis's smallest singular value.
///
/// Singular values up to `threshold` count as zero. They are those of the matrix with these `values`, slot by slot,
/// which is scaled to a norm of about 1.
pub fn choose_basis<T: Element>(qr: &mut Qr<T>, values: &[T], threshold: f64) -> Result<(usize, f64)> {
    let factors = &mut qr.factors;
    let mut entries = filled(T::default(), factors.plan.slots.len())?;
    gather(&factors.plan, values, None, 0.0, &mut entries);
    let basis = qr.basis.insert(independent_columns(&factors.plan, &entries, threshold, &factors.monitor)?);
    let mut rounds = 0;
    loop {
        let threshold = if rounds < STRICT_ROUNDS { threshold } else { threshold / LENIENCE };
        match weakest_direction(factors, values, basis, threshold)? {
            (smallest, Some(col)) if smallest <= threshold => basis[col] = false,
            (smallest, _) => return Ok((basis.iter().filter(|&&kept| kept).count(), smallest)),
        }
        rounds += 1;
    }
}

/// Whether the singular values of the chosen basis are all above `least`, for `values` as [`choose_basis`] takes them.
pub fn basis_exceeds<T: Element>(qr: &mut Qr<T>, values: &[T], least: f64) -> Result<bool> {
    let basis = qr.basis.as_deref().expect("it has a basis");
    let (smallest, col) = weakest_direction(&mut qr.factors, values, basis, least)?;
    Ok(smallest > least || col.is_none())
}

/// Factorizes a basis. It gives the smallest singular value, which is close if it is near or under `threshold`, and the
/// column in which its vector is largest, unless the basis is empty.
fn weakest_direction<T: Element>(
    factors: &mut Factors<T>,
    values: &[T],
    basis: &[bool],
    threshold: f64,
) -> Result<(f64, Option<usize>)> {
    let (plan, mut entries) = (factors.plan.clone(), filled(T::default(), factors.plan.slots.len())?);
    let (mut v, mut work) = (filled(T::default(), plan.cols())?, filled(T::default(), plan.tallest_front())?);
    gather(&plan, values, Some(basis), SPARE, &mut entries);
    factors.factorize(&entries)?;
    factors.raise_diagonal(T::EPSILON);
    let smallest = smallest_singular_value(threshold, |step| factors.invert(step, &mut v, &mut work))?;
    let size = |col: usize| v[col].modulus().abs();
    Ok((smallest, (0..v.len()).filter(|&col| basis[col]).max_by(|&a, &b| size(a).total_cmp(&size(b)))))
}
