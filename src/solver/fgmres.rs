//! One cycle of flexible GMRES (Saad, 1993), with modified Gram–Schmidt, on either device.
//!
//! Recovery and [`Krylov`](crate::Krylov) both run it where the factors are.

use num_complex::Complex64;

use crate::Result;
use crate::device::Buffer;
use crate::numeric::Element;
use crate::vector::{Algebra, Term};

/// Whatever the caller asks, at most this many columns of the Hessenberg matrix are read from the device at once.
const MOST_UNREAD: usize = 64;

/// Given a basis vector v, sets z to the preconditioner's solution for it, and then w to the matrix times z.
pub type Expand<'a, T> = dyn FnMut(&Buffer<T>, &mut Buffer<T>, &mut Buffer<T>) -> Result<()> + 'a;

/// One cycle, and its work space.
pub struct Cycle<'a, T> {
    pub algebra: Algebra<'a>,
    /// Vector 2 k is the k-th of the basis, and the next one is its correction. The first must be there already: it is
    /// the residual, scaled to length 1. The cycle adds others as it needs them.
    pub vectors: &'a mut Vec<Buffer<T>>,
    /// The columns of the Hessenberg matrix, which are made on the device and triangulated on the host.
    pub columns: &'a mut Buffer<T>,
    /// Room for one element.
    pub scalar: &'a mut Buffer<T>,
    pub most_steps: usize,
    /// The steps between two reads of the estimated residual.
    pub read_every: usize,
}

impl<T: Element> Cycle<'_, T> {
    /// Sets `correction` to the one that leaves the least residual in a Krylov space, and returns the number of steps.
    /// It stops early once `is_enough` holds for the estimated residual.
    pub fn run(
        self,
        expand: &mut Expand<'_, T>,
        is_enough: &mut dyn FnMut(f64) -> bool,
        correction: &mut Buffer<T>,
    ) -> Result<usize> {
        let Self { algebra, vectors, columns, scalar, most_steps, read_every } = self;
        let (unread, stride) = (read_every.min(most_steps).min(MOST_UNREAD), most_steps + 1);
        columns.resize(columns.len().max(unread * stride))?;
        let (zero, one) = (Term::real(0.0), Term::real(1.0));
        let (mut problem, mut steps, mut useful) = (Hessenberg::new(), 0, 0);
        'cycle: while steps < most_steps {
            vectors.resize_with(vectors.len().max(2 * steps + 3), || algebra.context.zeros(correction.len()));
            let (basis, [z, next, ..]) = vectors.split_at_mut(2 * steps + 1) else { unreachable!("they were added") };
            expand(&basis[2 * steps], z, next)?;
            let column = steps % unread * stride;
            for (at, v) in (column..).zip(basis.iter().step_by(2)) {
                algebra.dot(v, next, (columns, at))?;
                algebra.combine(Term::At(columns, at, -1.0), Some(v), one, next)?;
            }
            steps += 1;
            algebra.norm(next, None, (columns, column + steps))?;
            algebra.divide([one, Term::At(columns, column + steps, 1.0)], true, scalar)?;
            algebra.combine(zero, None, Term::of(scalar), next)?;

            if steps.is_multiple_of(unread) || steps == most_steps {
                for column in columns.on_host()?.chunks(stride).take(steps - useful) {
                    useful += 1;
                    let below = column[useful].real_part();
                    problem.push(column[..useful].iter().map(|entry| entry.to_complex()).collect(), below);
                    if is_enough(problem.residual()) || problem.residual().is_nan() {
                        break 'cycle;
                    }
                }
            }
        }
        for (k, (z, weight)) in vectors.iter().skip(1).step_by(2).take(useful).zip(problem.solve()).enumerate() {
            algebra.combine(
                Term::Value(T::from_complex(weight)),
                Some(z),
                if k > 0 { one } else { zero },
                correction,
            )?;
        }
        Ok(steps)
    }
}

/// The problem min ‖e₁ − H y‖ for a growing Hessenberg matrix H, which is kept triangular by Givens rotations.
struct Hessenberg {
    /// The columns of the triangular factor.
    triangle: Vec<Vec<Complex64>>,
    rotations: Vec<(Complex64, f64)>,
    right_side: Vec<Complex64>,
}

impl Hessenberg {
    fn new() -> Self {
        Self { triangle: Vec::new(), rotations: Vec::new(), right_side: vec![Complex64::ONE] }
    }

    fn residual(&self) -> f64 {
        self.right_side[self.triangle.len()].norm()
    }

    /// Adds a column, given down to its diagonal and with the real entry below that.
    fn push(&mut self, mut column: Vec<Complex64>, below: f64) {
        let rotate = |(c, s): (Complex64, f64), a: Complex64, b: Complex64| (c.conj() * a + s * b, c * b - s * a);
        for (k, &rotation) in self.rotations.iter().enumerate() {
            (column[k], column[k + 1]) = rotate(rotation, column[k], column[k + 1]);
        }
        let last = self.triangle.len();
        let length = column[last].norm().hypot(below);
        let rotation = (column[last] / length, below / length);
        let (kept, left) = rotate(rotation, self.right_side[last], Complex64::ZERO);
        (column[last], self.right_side[last]) = (length.into(), kept);
        self.right_side.push(left);
        self.rotations.push(rotation);
        self.triangle.push(column);
    }

    fn solve(mut self) -> Vec<Complex64> {
        for (k, column) in self.triangle.iter().enumerate().rev() {
            let y = self.right_side[k] / column[k];
            self.right_side.iter_mut().zip(&column[..k]).for_each(|(g, r)| *g -= r * y);
            self.right_side[k] = y;
        }
        self.right_side
    }
}
