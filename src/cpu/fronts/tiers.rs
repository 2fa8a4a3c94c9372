//! Solves with fronts in [tiers](crate::symbolic::Tiers), and the Schur complement of the torn unknowns.

use super::schedule::TaskSchedule;
use super::solve::Vectors;
use super::triangular_solve::Sides;
use crate::Result;
use crate::numeric::{Element, convert};
use crate::progress::Monitor;
use crate::symbolic::{Couplings, Plan, Tiers, Visit};

/// The factors of the tiers, for a solve with the matrix or with its adjoint.
#[derive(Clone, Copy)]
pub struct TieredFactors<'a, T> {
    pub plan: &'a Plan,
    pub schedule: &'a TaskSchedule,
    pub tiers: &'a Tiers,
    pub sides: Sides<'a, T>,
    /// The scaled values, slot by slot.
    pub values: &'a [T],
    pub adjoint: bool,
    pub monitor: &'a Monitor,
}

impl<T: Element> TieredFactors<'_, T> {
    /// Replaces the right-hand sides in the vectors by the solutions.
    pub fn solve(self, vectors: &mut Vectors<T>) -> Result<()> {
        std::mem::swap(&mut vectors.x, &mut vectors.b);
        self.tiers.visits(self.adjoint).try_for_each(|visit| self.visit(visit, vectors))
    }

    /// Computes S column by column. Column j is C x₁ + D x₂, for x₂ = eⱼ and x₁ = −T \ B x₂.
    pub fn complement(self, vectors: &mut Vectors<T>, complement: &mut [T]) -> Result<()> {
        let (torn, together) = (&self.tiers.torn.columns, self.tiers.complement_columns());
        vectors.b.fill(T::default());
        for (first, columns) in (0..).step_by(together).zip(complement.chunks_mut(together * torn.len())) {
            let width = columns.len() / torn.len();
            vectors.width = width;
            vectors.x[torn.start * width..torn.end * width].fill(T::default());
            (0..width).for_each(|j| vectors.x[(torn.start + first + j) * width + j] = T::from_complex(1.0.into()));
            self.tiers.sweep(false, torn.end).try_for_each(|visit| self.visit(visit, vectors))?;
            for (j, column) in columns.chunks_mut(torn.len()).enumerate() {
                torn.clone()
                    .zip(column)
                    .for_each(|(row, entry)| *entry = convert(self.terms(row, torn.end, vectors, j)));
            }
        }
        Ok(())
    }

    fn visit(self, Visit { tier, known }: Visit<'_>, vectors: &mut Vectors<T>) -> Result<()> {
        for row in tier.columns.clone() {
            for j in 0..vectors.width {
                let at = row * vectors.width + j;
                vectors.x[at] = convert(vectors.b[at].widen() - self.terms(row, known, vectors, j));
            }
        }
        vectors.solve((self.plan, self.schedule), tier.levels.clone(), self.sides, self.monitor)
    }

    /// The sum of a row's couplings times the unknowns before `known`, for right-hand side j.
    fn terms(self, row: usize, known: usize, vectors: &Vectors<T>, j: usize) -> T::Wide {
        let Couplings { pattern, slots } = &self.tiers.couplings[usize::from(self.adjoint)];
        let entries = pattern.row(row).iter().zip(&slots[pattern.slots(row)]);
        entries.take_while(|&(&col, _)| (col as usize) < known).fold(T::Wide::default(), |sum, (&col, &slot)| {
            let value = self.values[slot as usize];
            let value = if self.adjoint { value.conjugate() } else { value };
            sum + value.widen() * vectors.x[col as usize * vectors.width + j].widen()
        })
    }
}
