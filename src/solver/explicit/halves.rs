//! Solves and products with single factors, and sampling.
//!
//! A back end can solve with only two matrices, [`Factor::Left`] and [`Factor::Right`]. Every other factor is one of
//! those between a few small sparse matrices, and a product with one of them is A times a solve with the other.

use std::sync::Arc;

use super::pivoting::{Blocks, TilePivots};
use crate::backend::{Input, MOST_COLUMNS};
use crate::device::{Buffer, Columns, ColumnsMut, SparseMatrix, get_or_insert};
use crate::matrix::{Index, Triplets};
use crate::numeric::{Element, Kind, Noise, Operation};
use crate::solver::Core;
use crate::solver::solve::parts;
use crate::vector::{Algebra, Term};
use crate::{Error, Result, ensure};

/// The steps that correct a product with a half. Each multiplies its error by about ε times the condition number.
const CORRECTIONS: usize = 2;

/// One matrix of a factorization. The first seven, multiplied in this order, give A, and so does `Left` times `Right`.
///
/// Together they take care of the numbering: the rows of `Left` and the columns of `Right` are the caller's, and the
/// order of the pivots lies between them. That order and the factors may change with every factorization.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Factor {
    /// A diagonal matrix of powers of two. It is the identity for Cholesky.
    RowScaling,
    /// The permutation whose column k has its 1 in the row of pivot k.
    RowPermutation,
    /// L, which is lower triangular. Its diagonal is positive for Cholesky, and has ones for LDL and LU.
    Lower,
    /// D, which has the pivots. For LDL it has blocks of order 1 and 2, and for Cholesky it is the identity.
    Diagonal,
    /// U for LU, with ones on its diagonal. It is Lᴴ for Cholesky and LDL, Lᵀ for the LDL of a complex symmetric matrix,
    /// and R for QR.
    Upper,
    /// The permutation whose row k has its 1 in the column of pivot k.
    ColumnPermutation,
    /// As `RowScaling`.
    ColumnScaling,
    /// The product of the first three and of a share of D.
    Left,
    /// The product of the rest of D and of the last three. For a positive definite matrix under Cholesky or LDL it is the
    /// adjoint of `Left`.
    Right,
}

/// What factors are products of.
#[derive(Clone, Copy, PartialEq)]
pub enum Piece {
    /// The scaling, the permutation and the share of D, of the left half (0) or of the right half (1).
    Scaling(usize),
    Permutation(usize),
    Root(usize),
    Half(usize),
    /// The signs of the pivots, by which the halves of a Hermitian LDL differ.
    Signs,
}

/// A piece, and whether it is inverted.
type Link = (Piece, bool);

impl Factor {
    fn links(self) -> Vec<Link> {
        use Piece::*;
        match self {
            Self::RowScaling => vec![(Scaling(0), false)],
            Self::RowPermutation => vec![(Permutation(0), false)],
            Self::Lower => vec![(Permutation(0), true), (Scaling(0), true), (Half(0), false), (Root(0), true)],
            Self::Diagonal => vec![(Root(0), false), (Root(1), false)],
            Self::Upper => vec![(Root(1), true), (Half(1), false), (Scaling(1), true), (Permutation(1), true)],
            Self::ColumnPermutation => vec![(Permutation(1), false)],
            Self::ColumnScaling => vec![(Scaling(1), false)],
            Self::Left => vec![(Half(0), false)],
            Self::Right => vec![(Half(1), false)],
        }
    }
}

/// The scaling and the pivoting of one factorization, for its left half and for its right half.
pub struct Frame {
    /// The caller's row, and unknown, of each pivot.
    pub lines: [Vec<Index>; 2],
    /// What the caller's rows, and columns, were multiplied by.
    pub scales: [Vec<f64>; 2],
    pub tiles: [TilePivots; 2],
}

impl Frame {
    /// A piece other than a half, or its inverse.
    pub fn matrix<T: Element>(&self, (piece, inverted): Link) -> Triplets<T> {
        let size = self.scales[0].len();
        let mut matrix = Triplets::new(size, size);
        let mut push = |row, col, value| matrix.push(row, col, T::from_complex(value));
        let mut push_blocks = |blocks: Blocks| blocks.entries().for_each(|(row, col, value)| push(row, col, value));
        let root = |side: usize| if side == 0 { self.tiles[0].roots.clone() } else { self.tiles[1].roots.adjoint() };
        match piece {
            Piece::Root(side) => push_blocks(if inverted { root(side).inverse() } else { root(side) }),
            Piece::Signs => {
                let signs = self.tiles[0].roots.inverse().times(&self.tiles[1].roots);
                signs
                    .entries()
                    .filter(|(row, col, _)| row == col)
                    .for_each(|(k, _, sign)| push(k, k, sign.re.signum().into()));
            }
            Piece::Scaling(side) => (self.scales[side].iter().enumerate())
                .for_each(|(k, &scale)| push(k, k, if inverted { scale } else { scale.recip() }.into())),
            Piece::Permutation(side) => self.lines[side].iter().enumerate().for_each(|(k, &line)| {
                let (row, col) = if (side == 0) != inverted { (line as usize, k) } else { (k, line as usize) };
                push(row, col, 1.0.into());
            }),
            Piece::Half(_) => unreachable!("only a back end has the halves"),
        }
        matrix
    }
}

/// What has been made for the current factors, each on first use.
#[derive(Default)]
pub struct Pieces<T> {
    frame: Option<Arc<Frame>>,
    small: Vec<(Link, SparseMatrix<T>)>,
    matrix: Option<SparseMatrix<T>>,
}

impl<T: Element> Core<T> {
    /// Sets y to op(F) x, or to op(F)⁻¹ x if `inverted`.
    pub(super) fn apply_factor(
        &mut self,
        (factor, operation, inverted): (Factor, Operation, bool),
        x: Columns<'_, T>,
        y: ColumnsMut<'_, T>,
    ) -> Result<()> {
        x.check_rows("the operand", self.values.matrix.rows())?;
        let y = y.shaped("the result", x.shape.rows, x.shape.cols)?;
        self.require_regular("a solve or a product with a factor")?;
        let (mut links, context) = (factor.links(), self.values.context.clone());
        links.retain(|(piece, _)| {
            self.kind() != Some(Kind::Cholesky) || !matches!(piece, Piece::Scaling(_) | Piece::Root(_))
        });
        links.iter_mut().for_each(|(_, is_inverted)| *is_inverted ^= inverted);
        // The last link of a product acts first, and inverting or transposing the product turns that round.
        if inverted == (operation != Operation::Plain) {
            links.reverse();
        }
        let algebra = self.algebra_of(&context);
        let (x, mut y) = (x.on(algebra.gpu)?, y.on(algebra.gpu)?);
        for part in parts(x, &y) {
            let (x, y) = (x.part(part.clone()), y.part(part));
            match links[..] {
                [(Piece::Half(side), true)] if !self.needs_signs(operation)? => self.sweep(side, operation, x, y)?,
                _ => {
                    let follow = |vectors, &link| self.apply_link(algebra, link, operation, &vectors);
                    algebra.store(&links.iter().try_fold(algebra.load(x)?, follow)?, y)?;
                }
            }
        }
        self.finish_partial()
    }

    /// Fills x with draws from the normal distribution whose precision matrix is A.
    pub(super) fn sample(&mut self, seed: u64, x: ColumnsMut<'_, T>) -> Result<()> {
        x.shared().check_rows("the place of the samples", self.values.matrix.cols())?;
        self.require_regular("sampling")?;
        let hermitian = matches!(self.kind(), Some(Kind::Cholesky | Kind::Hermitian));
        ensure!(
            hermitian,
            "sampling needs Cholesky or LDL of a symmetric or Hermitian matrix, and these factors are not that"
        );
        if self.needs_signs(Operation::Adjoint)? {
            let frame = self.frame()?;
            let signs = frame.matrix::<T>((Piece::Signs, false));
            let first = signs.values.iter().position(|sign| sign.real_part() < 0.0).unwrap_or(0);
            return Err(Error::NotPositiveDefinite { col: frame.lines[1][first] as usize });
        }
        let mut x = x.on(self.algebra_of(&self.values.context).gpu)?;
        let (orientation, cols) =
            (Kind::Cholesky.orient(Operation::Plain), if x.shape.rows == 0 { 0 } else { x.shape.cols });
        for first in (0..cols).step_by(MOST_COLUMNS) {
            let (noise, x) = (Input::Noise(Noise::new(seed, first)), x.part(first..cols.min(first + MOST_COLUMNS)));
            self.with_panels(|panels| panels.backward(orientation, noise, x))?;
        }
        self.finish_partial()
    }

    /// Whether the back end's solves with the halves of op(A) differ from those with op of each half, by signs.
    fn needs_signs(&mut self, operation: Operation) -> Result<bool> {
        Ok(operation != Operation::Plain && self.kind() == Some(Kind::Hermitian) && self.own_pivots()?.negative > 0)
    }

    /// The back end's solve that stands for op(half)⁻¹.
    fn sweep(&mut self, side: usize, operation: Operation, x: Columns<'_, T>, y: ColumnsMut<'_, T>) -> Result<()> {
        let orientation = self.evidence.factors.kind.orient(operation);
        self.with_panels(|panels| match is_forward(side, operation) {
            true => panels.forward(orientation, x, y),
            false => panels.backward(orientation, Input::Columns(x), y),
        })
    }

    fn apply_link(
        &mut self,
        algebra: Algebra<'_>,
        link: Link,
        operation: Operation,
        x: &Buffer<T>,
    ) -> Result<Buffer<T>> {
        match link {
            (Piece::Half(side), true) => self.solve_half(algebra, side, operation, x),
            (Piece::Half(side), false) => {
                let mut y = self.multiply_roughly(algebra, side, operation, x)?;
                for _ in 0..CORRECTIONS {
                    let mut left = self.solve_half(algebra, side, operation, &y)?;
                    algebra.combine(Term::real(1.0), Some(x), Term::real(-1.0), &mut left)?;
                    let correction = self.multiply_roughly(algebra, side, operation, &left)?;
                    algebra.combine(Term::real(1.0), Some(&correction), Term::real(1.0), &mut y)?;
                }
                Ok(y)
            }
            _ => product(algebra, &self.small_matrix(link)?, operation, x),
        }
    }

    fn solve_half(
        &mut self,
        algebra: Algebra<'_>,
        side: usize,
        operation: Operation,
        x: &Buffer<T>,
    ) -> Result<Buffer<T>> {
        let (size, signs, forward) = (self.policy.size, self.needs_signs(operation)?, is_forward(side, operation));
        let with_signs =
            |core: &mut Self, x: &Buffer<T>| core.apply_link(algebra, (Piece::Signs, false), Operation::Plain, x);
        let (signed, mut y) =
            ((signs && !forward).then(|| with_signs(self, x)).transpose()?, algebra.context.zeros(x.len()));
        let from = Columns::new(signed.as_ref().unwrap_or(x), size, x.len() / size).on(algebra.gpu)?;
        self.sweep(side, operation, from, ColumnsMut::new(&mut y, size, x.len() / size).on(algebra.gpu)?)?;
        if signs && forward { with_signs(self, &y) } else { Ok(y) }
    }

    /// op(half) x, with the error of a solve with the other half.
    fn multiply_roughly(
        &mut self,
        algebra: Algebra<'_>,
        side: usize,
        operation: Operation,
        x: &Buffer<T>,
    ) -> Result<Buffer<T>> {
        let a = get_or_insert(&mut self.explicit.pieces.matrix, || self.values.to_matrix())?.clone();
        match is_forward(side, operation) {
            true => product(algebra, &a, operation, &self.solve_half(algebra, 1 - side, operation, x)?),
            false => self.solve_half(algebra, 1 - side, operation, &product(algebra, &a, operation, x)?),
        }
    }

    fn small_matrix(&mut self, link: Link) -> Result<SparseMatrix<T>> {
        if let Some((_, matrix)) = self.explicit.pieces.small.iter().find(|(kept, _)| *kept == link) {
            return Ok(matrix.clone());
        }
        let triplets = self.frame()?.matrix(link);
        let matrix = self.values.context.upload(&triplets)?;
        self.explicit.pieces.small.push((link, matrix.clone()));
        Ok(matrix)
    }

    pub(super) fn frame(&mut self) -> Result<Arc<Frame>> {
        if let Some(frame) = &self.explicit.pieces.frame {
            return Ok(frame.clone());
        }
        let (plan, size) = (self.explicit_plan(), self.policy.size);
        let tiles = match self.kind() {
            Some(Kind::Cholesky) => [TilePivots::none(size), TilePivots::none(size)],
            _ => {
                let [left, right] = self.with_panels(|panels| panels.pivot_rows())?;
                [TilePivots::new(&left)?, TilePivots::new(&right)?]
            }
        };
        let scaling = self.scaling()?;
        let lines = [(&plan.row_order, &tiles[0]), (&plan.order, &tiles[1])]
            .map(|(order, tiles)| tiles.rows.iter().map(|&row| order[row as usize]).collect());
        let frame = Frame { lines, scales: [scaling.rows, scaling.cols], tiles };
        Ok(self.explicit.pieces.frame.insert(Arc::new(frame)).clone())
    }
}

/// Whether op(half) is the first factor of op(A).
fn is_forward(side: usize, operation: Operation) -> bool {
    (side == 0) == (operation == Operation::Plain)
}

/// op(A) x for packed columns and a square matrix.
fn product<T: Element>(
    algebra: Algebra<'_>,
    a: &SparseMatrix<T>,
    operation: Operation,
    x: &Buffer<T>,
) -> Result<Buffer<T>> {
    let (mut y, size, terms) = (algebra.context.zeros(x.len()), a.rows(), [Term::real(1.0), Term::real(0.0)]);
    let (from, to) = (Columns::new(x, size, x.len() / size), ColumnsMut::new(&mut y, size, x.len() / size));
    algebra.multiply(terms, (a, operation), from, to).map(|()| y)
}
