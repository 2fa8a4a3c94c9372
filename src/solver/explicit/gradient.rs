//! The gradient of a solve, square or by least squares (Golub and Pereyra, 1973).

use crate::device::{Buffer, Columns, ColumnsMut};
use crate::numeric::{Element, Operation};
use crate::solver::Core;
use crate::vector::{Outer, Term};
use crate::{Error, Result, ensure};

/// The gradient of a real loss with respect to a system's data.
///
/// For complex elements each entry is ∂/∂(real part) + i ∂/∂(imaginary part), as in PyTorch.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Gradient<T> {
    /// For each value that the matrix was given with, in that order. Duplicates each get the whole gradient of their
    /// place, and an entry of a triangle also gets that of its mirror image.
    pub values: Vec<T>,
    /// For the columns of b, one after another.
    pub b: Vec<T>,
}

impl<T: Element> Core<T> {
    /// With λ = A⁺ᴴ dx, the gradient for b is λ, and that for A is −λ xᴴ, with one more term if A is not square.
    pub(crate) fn gradient(
        &mut self,
        [b, x, dx]: [Columns<'_, T>; 3],
        [dvalues, db]: [ColumnsMut<'_, T>; 2],
    ) -> Result<()> {
        let (matrix, context) = (self.values.matrix.clone(), self.values.context.clone());
        let (rows, cols, count) = (matrix.rows(), matrix.cols(), x.shape.cols);
        for (name, given, rows) in
            [("the right-hand side", b, rows), ("the solution", x, cols), ("the solution's gradient", dx, cols)]
        {
            given.check_rows(name, rows)?;
            Error::check_length("columns of b, x and x's gradient", count, given.shape.cols)?;
        }
        let mut dvalues = dvalues.shaped("the values' gradient", matrix.host().given, 1)?;
        let mut db = db.shaped("the right-hand side's gradient", rows, count)?;
        self.factorize()?;
        let rank = self.report.rank.unwrap_or(rows.min(cols));
        ensure!(
            rank == rows.min(cols),
            "the solution has no gradient, since the matrix has a deficient rank of {rank}"
        );
        self.solve_into(Operation::Adjoint, dx, db.reborrow())?;
        let (algebra, lambda) = (self.algebra_of(&context), db.shared());
        algebra.subtract_outer(&matrix, Outer { u: lambda, v: x, add: false }, dvalues.reborrow())?;
        if rows == cols {
            return Ok(());
        }
        // A tall matrix adds (b − A x)(A⁺ λ)ᴴ, and a wide one (A⁺ᴴ x)(dx − Aᴴ λ)ᴴ.
        let (operation, given, multiplied, solved) =
            if rows > cols { (Operation::Plain, b, x, lambda) } else { (Operation::Adjoint, dx, lambda, x) };
        let (long, short) = (rows.max(cols), rows.min(cols));
        let (mut excess, mut other): (_, Buffer<T>) = (algebra.load(given)?, context.zeros(short * count));
        let (terms, a) = ([Term::real(1.0), Term::real(-1.0)], self.values.to_matrix()?);
        algebra.multiply(terms, (&a, operation), multiplied, ColumnsMut::new(&mut excess, long, count))?;
        self.solve_into(operation, solved, ColumnsMut::new(&mut other, short, count))?;
        let (excess, other) = (Columns::new(&excess, long, count), Columns::new(&other, short, count));
        let (u, v) = if rows > cols { (excess, other) } else { (other, excess) };
        algebra.subtract_outer(&matrix, Outer { u, v, add: true }, dvalues)
    }
}
