//! Choosing independent columns of a matrix whose rank is deficient.
//!
//! For a column z that follows the columns S, let w be its distance from their span, and v the combination of S and z
//! that leaves w. Then ‖w‖ / ‖v‖ bounds a singular value, and ‖w‖ alone, the diagonal of R, may be far too large.
//!
//! 1. One factorization estimates each ‖v‖ as it goes, and keeps only columns that leave S well conditioned.
//! 2. Those that it passed over without being sure are tried against all of S, with column pivoting.
//! 3. While inverse iteration finds a null vector of the result, that vector's largest column goes (Foster and Davis, 2013).
//!
//! Step 2 takes a dense vector for each column, and most are independent as a rule. So if there are many, step 3 first
//! gets a few rounds on all of them.
//!
//! A column that is left out gives way to its spare row, so the fronts keep their planned shapes.

use super::backend::Qr;
use super::factors::Factors;
use super::front::{diagonal, dot};
use super::scale::{gather, hypot, norm};
use super::solve::divide;
use crate::Result;
use crate::backend::qr::{NOISE, smallest_singular_value};
use crate::matrix::filled;
use crate::numeric::{Element, Number, convert, random};

/// The random vectors that estimate ‖v‖. With four, an estimate is seldom ten times too small.
const PROBES: usize = 4;

/// The entry of a spare row while singular values are estimated. It is above any threshold.
const SPARE: f64 = 4.0;

/// A round of step 3 costs about as much as this many columns in step 2.
const COLUMNS_PER_ROUND: usize = 8;

/// Sets the basis of factors that have spare rows. It returns the rank, and about the basis's smallest singular value.
///
/// Singular values up to `threshold` count as zero. They are those of the matrix with these `values`, slot by slot,
/// which is scaled to a norm of about 1.
pub fn choose_basis<T: Element>(qr: &mut Qr<T>, values: &[T], threshold: f64) -> Result<(usize, f64)> {
    let factors = &mut qr.factors;
    let mut entries = filled(T::default(), factors.plan.slots.len())?;
    gather(&factors.plan, values, None, 0.0, &mut entries);
    let (mut basis, doubtful) = keep_well_conditioned(factors, &entries, threshold)?;
    let mut keep =
        |basis: Vec<bool>, smallest| Ok((qr.basis.insert(basis).iter().filter(|&&kept| kept).count(), smallest));
    let rounds = doubtful.len() / COLUMNS_PER_ROUND;
    if rounds > 0 {
        let mut all = basis.clone();
        doubtful.iter().for_each(|&col| all[col] = true);
        if let Some(smallest) = deflate(factors, values, &mut all, threshold, Some(rounds))? {
            return keep(all, smallest);
        }
        keep_well_conditioned(factors, &entries, threshold)?;
    }
    independent(factors, &entries, &doubtful, threshold)?.into_iter().for_each(|col| basis[col] = true);
    let smallest = deflate(factors, values, &mut basis, threshold, None)?;
    keep(basis, smallest.expect("only a limit makes it give up"))
}

/// Whether the singular values of the chosen basis are all above `least`, for `values` as [`choose_basis`] takes them.
pub fn basis_exceeds<T: Element>(qr: &mut Qr<T>, values: &[T], least: f64) -> Result<bool> {
    let mut basis = qr.basis.clone().expect("it has a basis");
    Ok(deflate(&mut qr.factors, values, &mut basis, least, Some(1))?.is_some())
}

/// Takes columns out of the basis while it has a null vector, and then gives its smallest singular value. With a limit
/// on the rounds it gives up there, or if the vector overflows.
fn deflate<T: Element>(
    factors: &mut Factors<T>,
    values: &[T],
    basis: &mut [bool],
    threshold: f64,
    rounds: Option<usize>,
) -> Result<Option<f64>> {
    let (plan, mut entries) = (factors.plan.clone(), filled(T::default(), factors.plan.slots.len())?);
    let (mut v, mut work) = (filled(T::default(), plan.cols())?, filled(T::default(), plan.tallest_front())?);
    for _ in 0..rounds.unwrap_or(usize::MAX) {
        gather(&plan, values, Some(basis), SPARE, &mut entries);
        factors.factorize(&entries)?;
        factors.raise_diagonal(T::EPSILON);
        let smallest = smallest_singular_value(threshold, |step| factors.invert(step, &mut v, &mut work))?;
        let size = |col: usize| v[col].modulus().abs();
        let largest = (0..v.len()).filter(|&col| basis[col]).max_by(|&a, &b| size(a).total_cmp(&size(b)));
        match largest {
            Some(_) if smallest == 0.0 && rounds.is_some() => break,
            Some(col) if smallest <= threshold => basis[col] = false,
            _ => return Ok(Some(smallest)),
        }
    }
    Ok(None)
}

/// Factorizes, and gives whether each column was kept, and those of the others that may yet be independent.
///
/// v / ‖w‖ is a column of R⁻¹, so its norm is about that of an entry of y = Rᴴ \ (a random vector). That solve runs
/// along with the factorization.
fn keep_well_conditioned<T: Element>(
    factors: &mut Factors<T>,
    entries: &[T],
    threshold: f64,
) -> Result<(Vec<bool>, Vec<usize>)> {
    let (plan, comfortable) = (factors.plan.clone(), threshold.sqrt().max(threshold).max(T::EPSILON.cbrt()));
    let (mut basis, mut doubtful) = (filled(true, plan.cols())?, Vec::new());
    let mut y = filled([T::default(); PROBES], plan.cols())?;
    (0..).zip(y.as_flattened_mut()).for_each(|(k, y)| *y = T::from_complex(random(k).into()));

    factors.factorize_inspecting(entries, |front, j, column| {
        let (ids, pivots) = (&plan.columns[front.col_list()], front.pivots as usize);
        let col = ids[j] as usize;
        let mut rest = y[col];
        for (r, &solved) in column[..j.min(pivots)].iter().zip(ids) {
            rest.iter_mut().zip(y[solved as usize]).for_each(|(rest, y)| *rest -= r.conjugate() * y);
        }
        y[col] = rest;
        if j >= pivots {
            return;
        }
        let (w, v) = (norm(&column[j..]), (norm(&rest) / (PROBES as f64).sqrt()).max(1.0));
        basis[col] = w > comfortable * v;
        if basis[col] {
            let diagonal = diagonal(&column[j..]).conjugate();
            y[col] = rest.map(|rest| divide(rest, diagonal));
            return;
        }
        doubtful.extend((w > threshold * v).then_some(col));
        y[col] = [T::default(); PROBES];
        column[j..].fill(T::default());
        column[column.len() - 1] = T::from_complex(1.0.into());
    })?;
    Ok((basis, doubtful))
}

/// A column that may be independent.
struct Candidate<T> {
    col: usize,
    /// w, then −v.
    vectors: Vec<T>,
    /// What ‖v‖ would be if nothing had cancelled in it, which is what rounding errors follow.
    uncancelled: f64,
}

/// As many of the `doubtful` columns as are independent of each other and of those in the factors.
fn independent<T: Element>(
    factors: &Factors<T>,
    entries: &[T],
    doubtful: &[usize],
    threshold: f64,
) -> Result<Vec<usize>> {
    let (plan, rows) = (&factors.plan, factors.plan.rows());
    let length = |v: &[T]| dot(v, v).real_part().sqrt();
    let is_independent = |candidate: &Candidate<T>| {
        let (w, v) = candidate.vectors.split_at(rows);
        length(w) > (threshold * length(v)).max(NOISE * T::EPSILON * candidate.uncancelled)
    };
    let (mut candidates, mut work) = (Vec::new(), filled(T::default(), plan.tallest_front())?);
    for &col in doubtful {
        let mut vectors = filled(T::default(), rows + plan.cols())?;
        for (&row, &entry) in plan.by_column.row(col).iter().zip(&plan.by_column_entries[plan.by_column.slots(col)]) {
            vectors[row as usize] = entries[entry as usize];
        }
        factors.solve(&mut vectors, [true, false], &mut work);
        factors.monitor.poll()?;
        vectors[rows + col] = T::from_complex((-1.0).into());
        candidates.extend(Some(Candidate { col, uncancelled: norm(&vectors[rows..]), vectors }).filter(is_independent));
    }

    let square = |candidate: &Candidate<T>| dot(&candidate.vectors[..rows], &candidate.vectors).real_part();
    let mut chosen = Vec::new();
    while let Some((at, most)) = candidates.iter().map(square).enumerate().max_by(|a, b| a.1.total_cmp(&b.1)) {
        factors.monitor.poll()?;
        let pivot = candidates.swap_remove(at);
        candidates.retain_mut(|other| {
            let along: T = convert(dot(&pivot.vectors[..rows], &other.vectors).scaled(most.recip()));
            other.vectors.iter_mut().zip(&pivot.vectors).for_each(|(other, &pivot)| *other -= along * pivot);
            other.uncancelled = hypot(other.uncancelled, along.modulus() * pivot.uncancelled);
            is_independent(other)
        });
        chosen.push(pivot.col);
    }
    Ok(chosen)
}
