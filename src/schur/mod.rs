//! The Schur complement on a chosen set of unknowns, and the two halves of a solve around it.

mod calls;
mod checked;
mod split;

use std::fmt;

use crate::Result;
use crate::device::{Buffer, Columns, ColumnsMut, SparseContext, SparseMatrix, collect_columns};
use crate::numeric::{Element, precompiled};
use crate::solver::{Core, Estimate, Options, Report};
use split::Split;

/// Eliminates all unknowns but a chosen set B, which leaves S = A_BB − A_BI A_II⁻¹ A_IB on that set.
///
/// To solve A x = b, [`condense`](Self::condense) b into g, solve S x_B = g by any means, and [`expand`](Self::expand)
/// x_B into x. S may be singular, as that of a floating subdomain is. If the interior A_II is singular or nearly so,
/// every call fails with [`Error::Interior`](crate::Error::Interior).
///
/// The rows and columns of S, and the rows of g and x_B, are in the order in which the unknowns were chosen. The
/// work is done on the context's device, and values, S and vectors that are in [`Buffer`]s on a GPU stay there.
///
/// ```
/// use sparsefront::{MatrixView, Schur, SparseContext};
///
/// let context = SparseContext::new()?;
/// let a = context.upload(MatrixView::csr(2, 2, &[0, 2, 4], &[0, 1, 0, 1], &[4.0, 2.0, 2.0, 5.0]))?;
/// let (mut schur, b) = (Schur::new(&context, &a, &[1])?, [8.0, 12.0]);
/// let (s, g) = (schur.complement()?[0], schur.condense(&b)?[0]);
/// assert_eq!((s, g), (4.0, 8.0));
/// assert_eq!(schur.expand(&b, &[g / s])?, [1.0, 2.0]);
/// # Ok::<(), sparsefront::Error>(())
/// ```
pub struct Schur<T> {
    solver: Box<Core<T>>,
    split: Split<T>,
    /// The outcome of the factorization, or `None` until the values have been factorized.
    outcome: Option<Result<()>>,
    /// The complement of the current values, once it has been asked for.
    complement: Option<Buffer<T>>,
    took_solves: bool,
}

impl<T: Element> Schur<T> {
    /// The complement on these unknowns, which must be distinct. None, or all, will do. It factorizes nothing yet.
    pub fn new(context: &SparseContext, a: &SparseMatrix<T>, unknowns: &[usize]) -> Result<Self> {
        Self::with_options(context, a, unknowns, Options::new())
    }

    /// As [`new`](Self::new), with options for the interior. It always takes fronts in full precision, and cannot reuse
    /// an [`Analysis`].
    ///
    /// [`Analysis`]: crate::Analysis
    pub fn with_options(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        unknowns: &[usize],
        options: Options,
    ) -> Result<Self> {
        (calls().new)(context, a, unknowns, options)
    }

    /// Factorizes new values for the whole matrix, which come as for [`Solver::refactor`](crate::Solver::refactor).
    pub fn refactor<'a>(&mut self, values: impl Into<Columns<'a, T>>) -> Result<()> {
        (calls().refactor)(self, values.into())
    }

    /// The columns of S, one after another, with both triangles.
    ///
    /// They are a by-product of the factorization. `Ok` means that S v agreed, to the tolerance, with checked solves
    /// for seeded random v, or else that each column was made from a checked solve.
    pub fn complement(&mut self) -> Result<&[T]> {
        (calls().complement)(self)?.as_slice()
    }

    /// As [`complement`](Self::complement), into the caller's slice or buffer.
    pub fn complement_into<'a>(&mut self, s: impl Into<ColumnsMut<'a, T>>) -> Result<()> {
        (calls().copy_complement)(self, s.into())
    }

    /// The forward half: g = b_B − A_BI A_II⁻¹ b_I for each column of b, by a checked solve.
    pub fn condense<'a>(&mut self, b: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        let b = b.into();
        b.check("the right-hand side")?;
        collect_columns(self.split.chosen, b.shape.cols, |g| (calls().condense)(self, b, g))
    }

    /// As [`condense`](Self::condense), into the caller's slice or buffer.
    pub fn condense_into<'a>(&mut self, b: impl Into<Columns<'a, T>>, g: impl Into<ColumnsMut<'a, T>>) -> Result<()> {
        (calls().condense)(self, b.into(), g.into())
    }

    /// The backward half: all of x for each column of b and of x_B, with x_I = A_II⁻¹ (b_I − A_IB x_B) by a checked
    /// solve. The chosen rows of A x = b hold as well as x_B solves S x_B = g.
    pub fn expand<'a>(&mut self, b: impl Into<Columns<'a, T>>, chosen: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        let (b, size) = (b.into(), self.split.whole.rows());
        b.check_rows("the right-hand side", size)?;
        collect_columns(size, b.shape.cols, |x| (calls().expand)(self, b, chosen.into(), x))
    }

    /// As [`expand`](Self::expand), into the caller's slice or buffer.
    pub fn expand_into<'a>(
        &mut self,
        b: impl Into<Columns<'a, T>>,
        chosen: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'a, T>>,
    ) -> Result<()> {
        (calls().expand)(self, b.into(), chosen.into(), x.into())
    }

    /// As [`Solver::estimate`](crate::Solver::estimate), with the complement and the vectors around it.
    pub fn estimate(&mut self, right_hand_sides: usize) -> Result<Estimate> {
        (calls().estimate)(self, right_hand_sides)
    }

    /// Whether the last complement took a solve for each column, because the factors were too rough to give it.
    pub fn took_solves(&self) -> bool {
        self.took_solves
    }

    /// What the solver of the interior has done so far.
    pub fn report(&self) -> &Report {
        &self.solver.report
    }
}

impl<T: Element> fmt::Debug for Schur<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schur({} of {} unknowns)", self.split.chosen, self.split.whole.rows())
    }
}

/// The entry points that this crate compiles for one element type.
#[allow(clippy::type_complexity, reason = "each field spells out the signature of a method")]
struct Calls<T> {
    new: fn(&SparseContext, &SparseMatrix<T>, &[usize], Options) -> Result<Schur<T>>,
    refactor: fn(&mut Schur<T>, Columns<'_, T>) -> Result<()>,
    complement: fn(&mut Schur<T>) -> Result<&Buffer<T>>,
    copy_complement: fn(&mut Schur<T>, ColumnsMut<'_, T>) -> Result<()>,
    condense: fn(&mut Schur<T>, Columns<'_, T>, ColumnsMut<'_, T>) -> Result<()>,
    expand: fn(&mut Schur<T>, Columns<'_, T>, Columns<'_, T>, ColumnsMut<'_, T>) -> Result<()>,
    estimate: fn(&mut Schur<T>, usize) -> Result<Estimate>,
}

impl<T: Element> Calls<T> {
    const ALL: Self = Self {
        new: Schur::create,
        refactor: Schur::take_values,
        complement: Schur::kept_complement,
        copy_complement: Schur::copy_complement,
        estimate: Schur::find_estimate,
        condense: Schur::condense_columns,
        expand: Schur::expand_columns,
    };
}

precompiled!(calls, Calls);
