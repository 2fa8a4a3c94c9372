//! Preconditioned conjugate gradients (Hestenes and Stiefel, 1952).

use super::{Cycle, Space};
use crate::Result;
use crate::numeric::{Element, Operation};
use crate::vector::Term;

impl<T: Element> Cycle<'_, T> {
    /// Returns the number of steps. The divisions are guarded, so steps past an exact solution change nothing.
    pub fn conjugate(self) -> Result<usize> {
        let Self { algebra, a, solver, space, pace, .. } = self;
        space.reserve(2);
        let Space { residual: r, candidate: x, scalars, weights, results, vectors, .. } = space;
        let [rho, earlier, curvature, step] = scalars;
        let [p, z, ..] = &mut vectors[..] else { unreachable!("two were reserved") };
        let (zero, one) = (Term::real(0.0), Term::real(1.0));
        for steps in 1..=self.most_steps {
            pace.step()?;
            // z = M \ r, and p = z + (ρ / the earlier ρ) p.
            solver.precondition((&*r).into(), (&mut *z).into())?;
            std::mem::swap(rho, earlier);
            algebra.dot(r, z, (rho, 0))?;
            if steps > 1 {
                algebra.divide([Term::of(rho), Term::of(earlier)], true, step)?;
            }
            algebra.combine(one, Some(z), if steps > 1 { Term::of(step) } else { zero }, p)?;

            // z = A p, and the step along p is ρ / pᴴ z.
            algebra.multiply([one, zero], (a, Operation::Plain), (&*p).into(), (&mut *z).into())?;
            algebra.dot(p, z, (curvature, 0))?;
            algebra.divide([Term::of(rho), Term::of(curvature)], true, step)?;
            algebra.combine(Term::of(step), Some(p), if steps > 1 { one } else { zero }, x)?;
            algebra.combine(Term::At(step, 0, -1.0), Some(z), one, r)?;

            if steps.is_multiple_of(self.read_every) {
                algebra.norm(r, Some(weights), (results, 0))?;
                let estimate = results.on_host()?[0].real_part();
                pace.note(estimate / self.target);
                if estimate <= self.target || !estimate.is_finite() {
                    return Ok(steps);
                }
            }
        }
        Ok(self.most_steps)
    }
}
