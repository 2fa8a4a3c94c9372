//! Batches on the CPU: one sequence of pivots, replayed on many sets of values.
//!
//! Each thread takes whole instances. This is the reference that the kernels in `kernels/batch/` follow.

use std::sync::Arc;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::System;
use crate::backend::batch::{Limits, Program, Verdict};
use crate::device::Shape;
use crate::matrix::{Assembled, Index, zeroed};
use crate::numeric::{Accuracy, Element, Operation, Refinement, larger};
use crate::progress::Monitor;
use crate::{Error, Result};

/// Some instances under one program. Each has a *tape*, the array of all the numbers that the program works on.
pub struct Replay<T> {
    program: Arc<Program>,
    matrix: Arc<Assembled<T>>,
    tapes: Vec<T>,
    /// The instance on each tape.
    members: Vec<Index>,
    verdicts: Vec<Verdict>,
    /// The monitor counts each factorization and each right-hand side.
    monitor: Monitor,
}

impl<T: Element> Replay<T> {
    pub fn new(program: Arc<Program>, matrix: Arc<Assembled<T>>, monitor: Monitor) -> Self {
        Self { program, matrix, tapes: Vec::new(), members: Vec::new(), verdicts: Vec::new(), monitor }
    }

    /// Factorizes each column of values, which are in the caller's order.
    pub fn factorize(&mut self, values: &[T], shape: Shape) -> Result<()> {
        let matrix = self.matrix.clone();
        self.factorize_with(0..shape.cols as Index, |k, slots| matrix.gather_values(&values[shape.column(k)], slots))
    }

    /// Factorizes some instances of `all`, which holds every one.
    pub fn factorize_members(&mut self, all: &Self, members: &[Index]) -> Result<()> {
        self.factorize_with(members.iter().copied(), |k, slots| slots.copy_from_slice(all.values(k)))
    }

    fn factorize_with(
        &mut self,
        members: impl Iterator<Item = Index>,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<()> {
        let (program, slots) = (&self.program, self.matrix.values.len());
        self.members.clear();
        self.members.extend(members);
        if self.tapes.len() < self.members.len() * program.rows {
            self.tapes = Vec::new();
            self.tapes = zeroed(self.members.len() * program.rows)?;
        }
        self.tapes.par_chunks_mut(program.rows).zip(&self.members).try_for_each(|(tape, &k)| {
            fill(k as usize, &mut tape[..slots]);
            tape[slots] = T::from_complex((-1.0).into());
            program.factorize.run(tape);
            Ok(self.monitor.advance(1)?)
        })
    }

    /// The values on a tape, slot by slot.
    pub fn values(&self, place: usize) -> &[T] {
        &self.tapes[place * self.program.rows..][..self.matrix.values.len()]
    }

    /// Solves for the members' columns of b, and gives a verdict on each member.
    pub fn solve(
        &mut self,
        (b, b_shape): (&[T], Shape),
        (x, x_shape): (&mut [T], Shape),
        limits: Limits,
    ) -> Result<&[Verdict]> {
        let (program, matrix) = (&*self.program, &*self.matrix);
        self.verdicts.clear();
        self.verdicts.resize(self.members.len(), Verdict::zeroed());
        for r in 0..limits.each as usize {
            let column = |k: Index| k as usize * limits.each as usize + r;
            let instances = self.tapes.par_chunks_mut(program.rows).zip(&self.members).zip(&mut self.verdicts);
            instances.try_for_each(|((tape, &k), verdict)| {
                solve_column(program, matrix, tape, &b[b_shape.column(column(k))], limits, verdict)?;
                Ok::<_, Error>(self.monitor.advance(1)?)
            })?;
            for (tape, &k) in self.tapes.chunks(program.rows).zip(&self.members) {
                x[x_shape.column(column(k))].copy_from_slice(&tape[matrix.values.len() + 1..][..x_shape.rows]);
            }
        }
        Ok(&self.verdicts)
    }

    pub fn bytes(&self) -> u64 {
        size_of_val(&self.tapes[..]) as u64
    }
}

fn solve_column<T: Element>(
    program: &Program,
    matrix: &Assembled<T>,
    tape: &mut [T],
    b: &[T],
    limits: Limits,
    verdict: &mut Verdict,
) -> Result<()> {
    let (slots, n) = (matrix.values.len(), b.len());
    tape[slots + 1..][..n].fill(T::default());
    tape[slots + 1 + n..][..n].copy_from_slice(b);
    let accuracy = Accuracy { target: limits.refine_above, ..Accuracy::of::<T>() };
    let mut refinement = Refinement::new(accuracy, limits.most_steps.max(0) as u32, Some(1));
    let measures = loop {
        program.solve.run(tape);
        let (values, vectors) = tape.split_at_mut(slots + 1);
        let (x, vectors) = vectors.split_at_mut(n);
        let (residual, correction) = vectors.split_at_mut(n);
        x.iter_mut().zip(correction).for_each(|(x, &mut correction)| *x += correction);
        if limits.most_steps < 0 {
            // Even unchecked, pivots that broke down are replaced.
            if x.iter().any(|x| !x.modulus().is_finite()) {
                verdict.componentwise = f64::NAN;
            }
            return Ok(());
        }
        let measures = System::new(matrix, values, Operation::Plain, Some(&program.row_scale))?.measure(b, x, residual);
        if !refinement.goes_on(measures.strict, false) {
            break measures;
        }
    };
    *verdict = Verdict {
        componentwise: larger(verdict.componentwise, measures.strict),
        normwise: larger(verdict.normwise, measures.normwise),
        relative_residual: larger(verdict.relative_residual, measures.relative_residual),
        steps: verdict.steps.max(refinement.steps.into()),
    };
    Ok(())
}
