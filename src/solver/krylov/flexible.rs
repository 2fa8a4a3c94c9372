//! A cycle of flexible GMRES (Saad, 1993) on the weighted rows, with modified Gram–Schmidt.

use super::{Cycle, Space};
use crate::Result;
use crate::numeric::{Element, Operation};
use crate::solver::fgmres::LeastSquares;
use crate::vector::Term;

/// Whatever the caller asks, the Hessenberg columns of this many steps are read at once at most.
const MOST_UNREAD: usize = 64;

impl<T: Element> Cycle<'_, T> {
    /// Returns the number of steps. The Hessenberg matrix is made on the device and triangulated on the host.
    pub fn flexible(self, restart: usize) -> Result<usize> {
        let Self { algebra, a, solver, space, pace, .. } = self;
        let most_steps = restart.min(self.most_steps).min(a.rows());
        // Each column that is not read yet has a place in `results`.
        let (batch, stride) = (self.read_every.min(most_steps).min(MOST_UNREAD), most_steps + 1);
        space.results.resize(space.results.len().max(batch * stride))?;
        let (zero, one) = (Term::real(0.0), Term::real(1.0));
        let (mut problem, mut steps, mut useful) = (LeastSquares::new(), 0, 0);

        // Vector 2 k is the k-th of the basis, and the next one is its correction.
        space.reserve(1);
        algebra.copy(&space.residual, &mut space.vectors[0])?;
        algebra.weigh(&mut space.vectors[0], &space.weights, false)?;
        'cycle: while steps < most_steps {
            pace.step()?;
            space.reserve(2 * steps + 3);
            let Space { residual: unweighted, scalars: [inverse, ..], weights, results, vectors, .. } = &mut *space;
            let (basis, [z, next, ..]) = vectors.split_at_mut(2 * steps + 1) else {
                unreachable!("they were reserved")
            };
            algebra.copy(&basis[2 * steps], unweighted)?;
            algebra.weigh(unweighted, weights, true)?;
            solver.precondition(&*unweighted, &mut *z)?;
            algebra.multiply([one, zero], (a, Operation::Plain), (&*z).into(), (&mut *next).into())?;
            algebra.weigh(next, weights, false)?;
            let column = steps % batch * stride;
            for (at, v) in (column..).zip(basis.iter().step_by(2)) {
                algebra.dot(v, next, (results, at))?;
                algebra.combine(Term::At(results, at, -1.0), Some(v), one, next)?;
            }
            steps += 1;
            algebra.norm(next, None, (results, column + steps))?;
            algebra.divide([one, Term::At(results, column + steps, 1.0)], true, inverse)?;
            algebra.combine(zero, None, Term::of(inverse), next)?;

            if steps.is_multiple_of(batch) || steps == most_steps {
                for column in results.on_host()?.chunks(stride).take(steps - useful) {
                    useful += 1;
                    let below = column[useful].real_part();
                    problem.push(column[..useful].iter().map(|entry| entry.to_complex()).collect(), below);
                    pace.note(problem.residual() / self.target);
                    if problem.residual() <= self.target || problem.residual().is_nan() {
                        break 'cycle;
                    }
                }
            }
        }
        let corrections = space.vectors.iter().skip(1).step_by(2).take(useful);
        for (k, (z, weight)) in corrections.zip(problem.solve()).enumerate() {
            let kept = if k > 0 { one } else { zero };
            algebra.combine(Term::Value(T::from_complex(weight)), Some(z), kept, &mut space.trial)?;
        }
        Ok(steps)
    }
}
