//! Solves with A + U Vᴴ by the formula of Sherman, Morrison and Woodbury (see Hager, 1989), refined against that matrix.
//!
//! With Y = A⁻¹ U and the *capacitance matrix* C = I + Vᴴ Y, the solution is x = y − Y C⁻¹ Vᴴ y, for y = A⁻¹ b.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::{factor, solve};
use faer::{Mat, Par};
use num_complex::Complex64;

use super::terms::Terms;
use crate::device::{Buffer, Columns, ColumnsMut, SparseMatrix};
use crate::numeric::{Element, Operation, Refinement, larger};
use crate::solver::Core;
use crate::vector::{Algebra, Lines, Maxima, Term};
use crate::{Error, Result};

/// An answer that needs more refinement than this is better had from new factors.
const MOST_STEPS: u32 = 4;

/// The rows that one warp or thread measures. An estimate.
const MEASURED_ROWS: usize = 1024;

/// What is kept for the changes so far.
#[derive(Default)]
pub struct Woodbury<T>(Option<Prepared<T>>);

struct Prepared<T> {
    a: SparseMatrix<T>,
    /// U and Vᴴ.
    factors: [SparseMatrix<T>; 2],
    /// The columns of Y.
    solved: Buffer<T>,
    /// C⁻¹, unless C is too ill-conditioned to be trusted.
    inverse: Option<Mat<Complex64>>,
    ranges: Buffer<u32>,
}

pub struct Answer<T> {
    pub x: Buffer<T>,
    pub error: f64,
    pub steps: u32,
}

impl<T: Element> Woodbury<T> {
    /// The number of columns that have been solved for.
    pub fn known(&self) -> usize {
        self.0.as_ref().map_or(0, |prepared| prepared.factors[0].cols())
    }

    /// A checked answer, or `None` if only factors of the changed matrix can give one or refuse it.
    pub fn solve(&mut self, core: &mut Core<T>, terms: &Terms<T>, b: Columns<'_, T>) -> Result<Option<Answer<T>>> {
        let (context, size, accuracy) = (core.values.context.clone(), b.shape.rows, core.policy.accuracy);
        let algebra = core.algebra_of(&context);
        let (columns, b) = (b.shape.cols, algebra.load(b)?);
        if let Some(at) = algebra.first_not_finite(&b)? {
            return Err(Error::NotFinite { operand: "right-hand side", row: at % size, col: at / size });
        }
        let mut x = match self.known() < terms.rank {
            true => Prepared::new(self.0.take(), core, algebra, terms, &b).map(|(prepared, y)| {
                self.0 = Some(prepared);
                y
            }),
            false => core.apply_to_packed(Operation::Plain, &b),
        }?;
        let Some((prepared, inverse)) = self.0.as_ref().and_then(|it| Some((it, it.inverse.as_ref()?))) else {
            return Ok(None);
        };
        prepared.correct(algebra, inverse, &mut x)?;
        let mut refinement = Refinement::new(accuracy, MOST_STEPS, Some(1));
        loop {
            let (residual, bounds) = prepared.residual(algebra, &b, &x, columns)?;
            let maxima = algebra.measure(&prepared.ranges, [&residual, &b, &x], Some(&bounds))?;
            let error = maxima.iter().fold(0.0, |most, range| larger(most, range.error));
            if !refinement.goes_on(error, false) {
                // A residual that is small only because x is huge hints at a singular matrix.
                let is_moderate = maxima.chunks(prepared.ranges.len() - 1).all(|column| {
                    let most = |of: fn(&Maxima) -> f64| column.iter().map(of).fold(0.0, larger);
                    most(|range| range.residual) <= T::EPSILON.powf(0.25) * most(|range| range.right_side)
                });
                return Ok((accuracy.accepts(error) && is_moderate).then_some(Answer {
                    x,
                    error,
                    steps: refinement.steps,
                }));
            }
            let mut step = core.apply_to_packed(Operation::Plain, &residual)?;
            prepared.correct(algebra, inverse, &mut step)?;
            algebra.combine(Term::real(1.0), Some(&step), Term::real(1.0), &mut x)?;
        }
    }
}

impl<T: Element> Prepared<T> {
    /// Extends what was prepared for the earlier columns, if anything was. It also gives y for b, which shares the
    /// new columns' pass over the factors.
    fn new(
        earlier: Option<Self>,
        core: &mut Core<T>,
        algebra: Algebra<'_>,
        terms: &Terms<T>,
        b: &Buffer<T>,
    ) -> Result<(Self, Buffer<T>)> {
        let (context, size, rank) = (algebra.context, core.values.matrix.rows(), terms.rank);
        let (a, mut solved, known) = match earlier {
            Some(Self { a, solved, factors, .. }) => (a, solved, factors[0].cols()),
            None => (core.values.to_matrix()?, context.zeros(0), 0),
        };
        let (new, all) = (rank - known, rank - known + b.len() / size);
        let mut given = core.spread(&terms.u, size, known..known + all)?;
        algebra.store(b, ColumnsMut::new(&mut given, size, all).choose(algebra.gpu, true)?.part(new..all))?;
        let found = core.apply_to_packed(Operation::Plain, &given)?;
        let found = Columns::new(&found, size, all);
        solved.resize(size * rank)?;
        let mut kept = ColumnsMut::new(&mut solved, size, rank).choose(algebra.gpu, known > 0)?;
        algebra.copy_columns(found.part(0..new), kept.part(known..rank))?;
        let y = algebra.load(found.part(new..all))?;

        let factors = terms.upload(context, size)?;
        let (mut negated, mut bounds) = (context.zeros(rank * rank), context.zeros(rank * rank));
        algebra.subtract(Lines::Sparse(&factors[1]), &solved, &mut negated, Some((&mut bounds, None)))?;
        let (negated, bounds) = (negated.as_slice()?, bounds.as_slice()?);
        let capacitance = Mat::from_fn(rank, rank, |i, j| f64::from(i == j) - negated[i + j * rank].to_complex());
        let inverse = invert(capacitance);
        // Skeel's condition number, with the cancellation in C's own sums counted in.
        let sums: Vec<f64> = (0..rank).map(|i| 1.0 + bounds[i..].iter().step_by(rank).sum::<f64>()).collect();
        let of_row = |i| (0..rank).map(|j| inverse[(i, j)].norm() * sums[j]).sum::<f64>();
        let is_trusted = (0..rank).all(|i| of_row(i) <= T::EPSILON.powf(-1.0 / 3.0));
        let ranges: Vec<_> = (0..size).step_by(MEASURED_ROWS).chain([size]).map(|row| row as u32).collect();
        Ok((Self { a, factors, solved, inverse: is_trusted.then_some(inverse), ranges: context.buffer(&ranges)? }, y))
    }

    /// Turns packed columns of y into those of x.
    fn correct(&self, algebra: Algebra<'_>, inverse: &Mat<Complex64>, x: &mut Buffer<T>) -> Result<()> {
        let (size, rank, context) = (self.a.rows(), inverse.nrows(), algebra.context);
        let mut negated = context.zeros(rank * (x.len() / size));
        algebra.subtract(Lines::Sparse(&self.factors[1]), x, &mut negated, None)?;
        let weight = |column: &[T], i| -(0..rank).map(|j| inverse[(i, j)] * column[j].to_complex()).sum::<Complex64>();
        let weights =
            negated.as_slice()?.chunks_exact(rank).flat_map(|column| (0..rank).map(move |i| weight(column, i)));
        let weights = context.buffer(&weights.map(T::from_complex).collect::<Vec<_>>())?;
        algebra.subtract(Lines::Dense(&self.solved, size), &weights, x, None)
    }

    /// b − A x − U Vᴴ x, and |A| |x| + |U| |V|ᴴ |x|.
    fn residual(
        &self,
        algebra: Algebra<'_>,
        b: &Buffer<T>,
        x: &Buffer<T>,
        columns: usize,
    ) -> Result<(Buffer<T>, Buffer<f64>)> {
        let (context, [u, adjoint]) = (algebra.context, &self.factors);
        let (mut residual, mut bounds) = (algebra.load(b.into())?, context.zeros(b.len()));
        let (mut inner, mut sizes) = (context.zeros(u.cols() * columns), context.zeros(u.cols() * columns));
        algebra.subtract(Lines::Sparse(adjoint), x, &mut inner, Some((&mut sizes, None)))?;
        algebra.combine(Term::real(0.0), None, Term::real(-1.0), &mut inner)?;
        algebra.subtract(Lines::Sparse(&self.a), x, &mut residual, Some((&mut bounds, None)))?;
        algebra.subtract(Lines::Sparse(u), &inner, &mut residual, Some((&mut bounds, Some(&sizes))))?;
        Ok((residual, bounds))
    }
}

/// The inverse of a small matrix, on the calling thread so that its bits do not depend on the number of threads.
fn invert(mut matrix: Mat<Complex64>) -> Mat<Complex64> {
    let size = matrix.nrows();
    let (mut order, mut positions, mut inverse) = (vec![0_usize; size], vec![0; size], Mat::identity(size, size));
    let need = factor::lu_in_place_scratch::<usize, Complex64>(size, size, Par::Seq, Default::default());
    let mut memory = MemBuffer::new(need.or(solve::solve_in_place_scratch::<usize, Complex64>(size, size, Par::Seq)));
    let stack = MemStack::new(&mut memory);
    let (_, rows) =
        factor::lu_in_place(matrix.as_mut(), &mut order, &mut positions, Par::Seq, stack, Default::default());
    solve::solve_in_place(matrix.as_ref(), matrix.as_ref(), rows, inverse.as_mut(), Par::Seq, stack);
    inverse
}
