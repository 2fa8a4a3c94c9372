//! The methods of [`Solver`] that compute with its factors.

use super::{Factor, Gradient, Places, Purpose};
use crate::Result;
use crate::device::{Columns, ColumnsMut, collect_columns};
use crate::matrix::{MatrixView, Triplets};
use crate::numeric::{Element, Operation, precompiled};
use crate::solver::{Core, Solver};

/// Each result comes as a `Vec`, column after column, or goes into the caller's memory. With [`Buffer`](crate::Buffer)s
/// on a GPU it stays there.
impl<T: Element> Solver<T> {
    /// One factor as a sparse matrix on the host, without its zeros. It is a [partial result](Self#partial-results).
    ///
    /// QR has only [`Factor::Upper`] and [`Factor::ColumnPermutation`]. Their product T has Tᴴ T = Aᴴ A or, for a wide
    /// matrix, A Aᴴ.
    pub fn factor(&mut self, factor: Factor) -> Result<Triplets<T>> {
        (calls().factor)(&mut self.0, factor)
    }

    /// Solves op(F) x = b for one factor F. It is a [partial result](Self#partial-results). The factors
    /// [`Left`](Factor::Left) and [`Right`](Factor::Right) are the quickest, at half a solve each.
    ///
    /// ```
    /// use sparsefront::{Factor, Operation::Plain, Solver, SparseContext, model};
    ///
    /// let context = SparseContext::new()?;
    /// let mut solver = Solver::new(&context, &context.upload(&model::poisson2d(10)?)?)?;
    /// let (b, x) = ([1.0; 100], solver.solve(&[1.0; 100])?);
    /// let whitened = solver.solve_with(Factor::Left, Plain, &b)?;
    /// let energy: f64 = whitened.iter().map(|y| y * y).sum();
    /// assert!((energy - x.iter().sum::<f64>()).abs() < 1e-10 * energy);
    /// # Ok::<(), sparsefront::Error>(())
    /// ```
    pub fn solve_with<'a>(
        &mut self,
        factor: Factor,
        operation: Operation,
        b: impl Into<Columns<'a, T>>,
    ) -> Result<Vec<T>> {
        let b = b.into();
        like(b, |x| self.solve_with_into(factor, operation, b, x))
    }

    /// As [`solve_with`](Self::solve_with), into the caller's memory.
    pub fn solve_with_into<'a, 'x>(
        &mut self,
        factor: Factor,
        operation: Operation,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'x, T>>,
    ) -> Result<()> {
        (calls().apply_factor)(&mut self.0, (factor, operation, true), b.into(), x.into())
    }

    /// The product op(F) x for one factor F. It is a [partial result](Self#partial-results). With a triangle or a half it
    /// costs about three solves.
    pub fn multiply_by<'a>(
        &mut self,
        factor: Factor,
        operation: Operation,
        x: impl Into<Columns<'a, T>>,
    ) -> Result<Vec<T>> {
        let x = x.into();
        like(x, |y| self.multiply_by_into(factor, operation, x, y))
    }

    /// As [`multiply_by`](Self::multiply_by), into the caller's memory.
    pub fn multiply_by_into<'a, 'y>(
        &mut self,
        factor: Factor,
        operation: Operation,
        x: impl Into<Columns<'a, T>>,
        y: impl Into<ColumnsMut<'y, T>>,
    ) -> Result<()> {
        (calls().apply_factor)(&mut self.0, (factor, operation, false), x.into(), y.into())
    }

    /// Independent draws from the normal distribution N(0, A⁻¹), for a positive definite A. They are a
    /// [partial result](Self#partial-results). Complex draws are circular, and have E[x xᴴ] = A⁻¹.
    ///
    /// The same seed and factors give the same draws, and more draws begin with those of fewer, to within rounding. For
    /// noise of your own, solve with [`Factor::Right`].
    pub fn sample(&mut self, seed: u64, count: usize) -> Result<Vec<T>> {
        collect_columns(self.0.values.matrix.cols(), count, |x| self.sample_into(seed, x))
    }

    /// As [`sample`](Self::sample), with a draw for each of the caller's columns.
    pub fn sample_into<'x>(&mut self, seed: u64, x: impl Into<ColumnsMut<'x, T>>) -> Result<()> {
        (calls().sample)(&mut self.0, seed, x.into())
    }

    /// Selected entries of A⁻¹, at the cost of two or three factorizations. They are a
    /// [partial result](Self#partial-results), with a relative error of about ε times the condition number.
    ///
    /// Places within the pattern of the factors come at no further cost. Any others take a solve for each of their columns
    /// or, if that is cheaper, a new analysis whose fronts hold them, which the solver keeps.
    ///
    /// ```
    /// use sparsefront::{MatrixView, Places, Solver, SparseContext};
    ///
    /// let context = SparseContext::new()?;
    /// let a = context.upload(MatrixView::csr(2, 2, &[0, 2, 4], &[0, 1, 0, 1], &[4.0, 2.0, 2.0, 5.0]))?;
    /// let mut solver = Solver::new(&context, &a)?;
    /// assert_eq!(solver.inverse(Places::Diagonal)?, [0.3125, 0.25]);
    /// assert_eq!(solver.inverse(Places::At(&[(0, 1)]))?, [-0.125]);
    /// # Ok::<(), sparsefront::Error>(())
    /// ```
    pub fn inverse(&mut self, places: Places<'_>) -> Result<Vec<T>> {
        collect_columns(self.0.inverse_len(Purpose::Entries(places)), 1, |to| self.inverse_into(places, to))
    }

    /// As [`inverse`](Self::inverse), into the caller's memory.
    pub fn inverse_into<'z>(&mut self, places: Places<'_>, entries: impl Into<ColumnsMut<'z, T>>) -> Result<()> {
        (calls().invert)(&mut self.0, Purpose::Entries(places), entries.into())
    }

    /// The gradient of log |det A| with respect to the values, as [`Gradient::values`] has them. It costs what the
    /// [`inverse`](Self::inverse) does, and is a [partial result](Self#partial-results) too.
    pub fn log_determinant_gradient(&mut self) -> Result<Vec<T>> {
        collect_columns(self.0.inverse_len(Purpose::LogDeterminantGradient), 1, |to| {
            self.log_determinant_gradient_into(to)
        })
    }

    /// As [`log_determinant_gradient`](Self::log_determinant_gradient), into the caller's memory.
    pub fn log_determinant_gradient_into<'g>(&mut self, dvalues: impl Into<ColumnsMut<'g, T>>) -> Result<()> {
        (calls().invert)(&mut self.0, Purpose::LogDeterminantGradient, dvalues.into())
    }

    /// Takes a loss's gradient `dx` with respect to x = [`solve`](Self::solve)(b) back to the matrix's values and to b.
    ///
    /// It makes one checked solve with Aᴴ, and for least squares a second solve. The rank must be full. Only a tall matrix
    /// reads b.
    pub fn gradient<'a>(
        &mut self,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<Columns<'a, T>>,
        dx: impl Into<Columns<'a, T>>,
    ) -> Result<Gradient<T>> {
        let (b, len) = (b.into(), self.0.values.assembled().given);
        Gradient::collect((len, 1), b, |dvalues, db| self.gradient_into(b, x.into(), dx.into(), dvalues, db))
    }

    /// As [`gradient`](Self::gradient), into the caller's memory.
    pub fn gradient_into<'a, 'g, 'h>(
        &mut self,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<Columns<'a, T>>,
        dx: impl Into<Columns<'a, T>>,
        dvalues: impl Into<ColumnsMut<'g, T>>,
        db: impl Into<ColumnsMut<'h, T>>,
    ) -> Result<()> {
        (calls().gradient)(&mut self.0, [b.into(), x.into(), dx.into()], [dvalues.into(), db.into()])
    }

    /// As [`solve_as`](Self::solve_as), for the columns of a sparse b. All of x is found, and checked.
    pub fn solve_sparse<'a>(&mut self, operation: Operation, b: impl Into<MatrixView<'a, T>>) -> Result<Vec<T>> {
        let b = b.into();
        collect_columns(self.0.check_shape(operation, b.shape().0)?, b.shape().1, |x| {
            self.solve_sparse_into(operation, b, x)
        })
    }

    /// As [`solve_sparse`](Self::solve_sparse), into the caller's memory.
    pub fn solve_sparse_into<'a, 'x>(
        &mut self,
        operation: Operation,
        b: impl Into<MatrixView<'a, T>>,
        x: impl Into<ColumnsMut<'x, T>>,
    ) -> Result<()> {
        (calls().solve_sparse)(&mut self.0, operation, b.into(), x.into())
    }

    /// The `wanted` rows of the solution of op(A) x = b, for the columns of a sparse b. They are a
    /// [partial result](Self#partial-results).
    ///
    /// It visits only the fronts between those rows, the rows of b's entries, and the root of the tree. If that is most of
    /// the factor, it makes a whole checked solve.
    ///
    /// ```
    /// use sparsefront::{MatrixView, Operation::Plain, Solver, SparseContext, model};
    ///
    /// let context = SparseContext::new()?;
    /// let mut solver = Solver::new(&context, &context.upload(&model::poisson2d(30)?)?)?;
    /// // The resistance between nodes 40 and 500.
    /// let x = solver.solve_entries(Plain, MatrixView::triplets(900, 1, &[40, 500], &[0, 0], &[1.0, -1.0]), &[40, 500])?;
    /// assert!(x[0] - x[1] > 0.0);
    /// # Ok::<(), sparsefront::Error>(())
    /// ```
    pub fn solve_entries<'a>(
        &mut self,
        operation: Operation,
        b: impl Into<MatrixView<'a, T>>,
        wanted: &[usize],
    ) -> Result<Vec<T>> {
        let b = b.into();
        collect_columns(wanted.len(), b.shape().1, |x| self.solve_entries_into(operation, b, wanted, x))
    }

    /// As [`solve_entries`](Self::solve_entries), into the caller's memory.
    pub fn solve_entries_into<'a, 'x>(
        &mut self,
        operation: Operation,
        b: impl Into<MatrixView<'a, T>>,
        wanted: &[usize],
        x: impl Into<ColumnsMut<'x, T>>,
    ) -> Result<()> {
        (calls().solve_entries)(&mut self.0, operation, b.into(), wanted, x.into())
    }
}

impl<T: Element> Gradient<T> {
    /// What `fill` writes, for values of this shape and for this b.
    pub(crate) fn collect(
        (rows, cols): (usize, usize),
        b: Columns<'_, T>,
        fill: impl FnOnce(ColumnsMut<'_, T>, ColumnsMut<'_, T>) -> Result<()>,
    ) -> Result<Self> {
        let mut values = Vec::new();
        let b = like(b, |db| collect_columns(rows, cols, |dvalues| fill(dvalues, db)).map(|found| values = found))?;
        Ok(Self { values, b })
    }
}

/// What `fill` writes into columns of the shape of `given`.
pub fn like<T: Element>(given: Columns<'_, T>, fill: impl FnOnce(ColumnsMut<'_, T>) -> Result<()>) -> Result<Vec<T>> {
    given.check("the operand")?;
    collect_columns(given.shape.rows, given.shape.cols, fill)
}

/// The core's entry points for one element type.
#[allow(clippy::type_complexity, reason = "each field spells out the signature of a method")]
struct Calls<T> {
    factor: fn(&mut Core<T>, Factor) -> Result<Triplets<T>>,
    apply_factor: fn(&mut Core<T>, (Factor, Operation, bool), Columns<'_, T>, ColumnsMut<'_, T>) -> Result<()>,
    sample: fn(&mut Core<T>, u64, ColumnsMut<'_, T>) -> Result<()>,
    invert: fn(&mut Core<T>, Purpose<'_>, ColumnsMut<'_, T>) -> Result<()>,
    gradient: fn(&mut Core<T>, [Columns<'_, T>; 3], [ColumnsMut<'_, T>; 2]) -> Result<()>,
    solve_sparse: fn(&mut Core<T>, Operation, MatrixView<'_, T>, ColumnsMut<'_, T>) -> Result<()>,
    solve_entries: fn(&mut Core<T>, Operation, MatrixView<'_, T>, &[usize], ColumnsMut<'_, T>) -> Result<()>,
}

impl<T: Element> Calls<T> {
    const ALL: Self = Self {
        factor: Core::factor,
        apply_factor: Core::apply_factor,
        sample: Core::sample,
        invert: Core::invert,
        gradient: Core::gradient,
        solve_sparse: Core::solve_sparse,
        solve_entries: Core::solve_entries,
    };
}

precompiled!(calls, Calls);
