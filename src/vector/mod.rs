//! Operations on buffers and scalars, which on a GPU are only queued.

mod algebra;
mod kernels;
mod moves;
mod outer;
mod precision;
mod product;
mod residual;
mod sums;
mod values;

pub use algebra::{Algebra, Term};
pub use moves::{Moves, ZERO};
pub use outer::Outer;
pub use precision::{narrow_unweighted, widen_weighted};
pub use residual::{Lines, Maxima};

use self::product::Operator;
use crate::device::{Buffer, Columns, ColumnsMut, DeviceScalar, Scalar, SparseContext, SparseMatrix};
use crate::numeric::{Element, Operation, precompiled};
use crate::{Error, Result};

/// Vector operations. On a GPU they queue work on the current stream and return, so that a chain of them, with its
/// scalars on the device, never waits. The automatic device runs them on the GPU once one of their vectors has been there.
///
/// ```
/// let context = sparsefront::SparseContext::new()?;
/// let (mut x, mut factor, mut length) = (context.buffer(&[0.0, -4.0])?, context.scalar(), context.scalar());
/// context.norm(&x, &mut length)?;
/// context.divide(1.0, &length, &mut factor)?;
/// context.scale(&factor, &mut x)?;
/// assert_eq!((length.get()?, x.as_slice()?), (4.0, &[0.0, -1.0][..]));
/// # Ok::<(), sparsefront::Error>(())
/// ```
impl SparseContext {
    /// Sets `result` to xᴴ y, summed in double precision and in a fixed order.
    pub fn dot<T: Element>(&self, x: &Buffer<T>, y: &Buffer<T>, result: &mut DeviceScalar<T>) -> Result<()> {
        Error::check_length("length of the second vector", x.len(), y.len())?;
        (calls().dot)(Algebra::following(self, x.has_moved() || y.has_moved()), x, y, (result.buffer_mut(), 0))
    }

    /// Sets `result` to the Euclidean norm. Its squares neither overflow nor underflow.
    pub fn norm<T: Element>(&self, x: &Buffer<T>, result: &mut DeviceScalar<T>) -> Result<()> {
        (calls().norm)(Algebra::following(self, x.has_moved()), x, None, (result.buffer_mut(), 0))
    }

    /// y += α x.
    pub fn axpy<'a, T: Element>(
        &self,
        alpha: impl Into<Scalar<'a, T>>,
        x: &Buffer<T>,
        y: &mut Buffer<T>,
    ) -> Result<()> {
        Error::check_length("length of the second vector", x.len(), y.len())?;
        let algebra = Algebra::following(self, x.has_moved() || y.has_moved());
        (calls().combine)(algebra, alpha.into().into(), Some(x), Term::real(1.0), y)
    }

    /// x = α x. If α is zero, x becomes zero even if it held NaN or infinity.
    pub fn scale<'a, T: Element>(&self, alpha: impl Into<Scalar<'a, T>>, x: &mut Buffer<T>) -> Result<()> {
        (calls().combine)(Algebra::following(self, x.has_moved()), Term::real(0.0), None, alpha.into().into(), x)
    }

    /// Sets `result` to the quotient. Dividing by zero gives infinity or NaN.
    pub fn divide<'a, T: Element>(
        &self,
        dividend: impl Into<Scalar<'a, T>>,
        divisor: impl Into<Scalar<'a, T>>,
        result: &mut DeviceScalar<T>,
    ) -> Result<()> {
        let terms = [Term::from(dividend.into()), Term::from(divisor.into())];
        Algebra::following(self, terms.iter().any(Term::has_moved)).divide(terms, false, result.buffer_mut())
    }

    /// Sets `result` to minus the value.
    pub fn negate<'a, T: Element>(&self, value: impl Into<Scalar<'a, T>>, result: &mut DeviceScalar<T>) -> Result<()> {
        self.divide(value.into(), T::from_complex((-1.0).into()), result)
    }

    /// y = α op(A) x + β y, for one column or many, by cuSPARSE on a GPU. If β is zero, the old contents of y are ignored.
    ///
    /// The first transposed product stores the transpose, so that it too gives the same bits on every run.
    /// Slices can take the place of buffers, at the cost of transfers and waits.
    pub fn multiply<'a, T: Element>(
        &self,
        alpha: impl Into<Scalar<'a, T>>,
        a: &SparseMatrix<T>,
        operation: Operation,
        x: impl Into<Columns<'a, T>>,
        beta: impl Into<Scalar<'a, T>>,
        y: impl Into<ColumnsMut<'a, T>>,
    ) -> Result<()> {
        let (terms, x, y) = ([Term::from(alpha.into()), Term::from(beta.into())], x.into(), y.into());
        let moved = [x.buffer, y.shared().buffer].into_iter().flatten().any(Buffer::has_moved);
        (calls().multiply)(Algebra::following(self, moved), terms, (a, operation), x, y)
    }
}

/// The operations that loop over whole vectors, as this crate compiles them for one element type.
#[allow(clippy::type_complexity, reason = "each field spells out the signature of a method")]
struct Calls<T> {
    dot: fn(Algebra<'_>, &Buffer<T>, &Buffer<T>, (&mut Buffer<T>, usize)) -> Result<()>,
    norm: fn(Algebra<'_>, &Buffer<T>, Option<&Buffer<f64>>, (&mut Buffer<T>, usize)) -> Result<()>,
    combine: fn(Algebra<'_>, Term<'_, T>, Option<&Buffer<T>>, Term<'_, T>, &mut Buffer<T>) -> Result<()>,
    multiply: fn(Algebra<'_>, [Term<'_, T>; 2], Operator<'_, T>, Columns<'_, T>, ColumnsMut<'_, T>) -> Result<()>,
    set_values: fn(&mut SparseMatrix<T>, Columns<'_, T>) -> Result<()>,
}

impl<T: Element> Calls<T> {
    const ALL: Self = Self {
        dot: |algebra, x, y, to| algebra.dot(x, y, to),
        norm: |algebra, x, weights, to| algebra.norm(x, weights, to),
        combine: |algebra, alpha, x, beta, y| algebra.combine(alpha, x, beta, y),
        multiply: |algebra, terms, a, x, y| algebra.multiply(terms, a, x, y),
        set_values: SparseMatrix::take_values,
    };
}

precompiled!(calls, Calls);
