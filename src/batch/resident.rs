//! A batch whose factors all fit on its device, and the regrouping of the instances that its pivots do not suit.

use std::sync::Arc;

use super::Solved;
use super::alone::{Alone, Problem};
use super::pivots::{Shared, program_for};
use crate::backend::batch::{Limits, Program, Verdict};
use crate::device::{Columns, ColumnsMut, Gpu, StagedColumns};
use crate::matrix::Index;
use crate::numeric::{Accuracy, Element};
use crate::{Error, Result};

/// Pivots that need more refinement than this are not worth keeping.
const MOST_STEPS: i32 = 4;

/// The most sequences of pivots that are kept beside the first, and that one solve tries anew.
const MOST_SEQUENCES: usize = 8;

/// After this many new sequences that served no instance, the instances left are taken to be singular or not finite.
const MOST_MISSES: usize = 2;

/// Up to this many instances are faster to solve alone than to make a new sequence for.
const FEW: usize = 2;

/// A batch whose factors all fit on its device.
pub struct Resident<T> {
    /// The sequence that has factorized every instance.
    first: Shared<T>,
    /// Sequences that suited instances which the earlier ones did not, in some solve.
    others: Vec<Shared<T>>,
    /// The one of those that served more instances in the last solve than the first did, and so takes its place at the
    /// next refactorization.
    better: Option<usize>,
    /// The instances that have no good answer yet.
    failed: Vec<Index>,
    alone: Alone<T>,
    gpu: Option<Arc<Gpu>>,
    problem: Problem<T>,
}

/// A resident batch, with the device's copies of arguments that come from the host.
pub struct Lane<T> {
    batch: Resident<T>,
    staged: Option<StagedColumns<T>>,
}

impl<T: Element> Lane<T> {
    pub fn new(problem: &Problem<T>, gpu: Option<&Arc<Gpu>>, program: &Arc<Program>) -> Result<Self> {
        let batch = Resident {
            first: Shared::new(gpu, program, problem)?,
            others: Vec::new(),
            better: None,
            failed: Vec::new(),
            alone: Alone::default(),
            gpu: gpu.cloned(),
            problem: problem.clone(),
        };
        Ok(Self { batch, staged: gpu.map(StagedColumns::new).transpose()? })
    }

    pub fn refactor(&mut self, values: Columns<'_, T>) -> Result<()> {
        let (values, batch) = (values.on(self.batch.gpu.as_ref())?, &mut self.batch);
        if let Some(better) = batch.better.take() {
            std::mem::swap(&mut batch.first, &mut batch.others[better]);
        }
        batch.first.factorize(self.staged.as_mut().map_or(Ok(values), |staged| staged.input(values))?)
    }

    /// Solves for as many instances as there are `results`, which is as many as were factorized.
    pub fn solve(&mut self, b: Columns<'_, T>, mut x: ColumnsMut<'_, T>, results: &mut [Result<Solved>]) -> Result<()> {
        let b = b.on(self.batch.gpu.as_ref())?;
        match &mut self.staged {
            Some(staged) => staged.with_both(b, &mut x, |b, x| self.batch.solve(b, x, results)),
            None => self.batch.solve(b, &mut x, results),
        }
    }

    /// Visits the first `count` instances with their values, slot by slot.
    pub fn each_instance(&self, count: usize, visit: impl FnMut(usize, &[T])) -> Result<()> {
        self.batch.first.each_instance(0..count, visit)
    }

    pub fn bytes(&self) -> u64 {
        let sequences = self.batch.others.iter().chain([&self.batch.first]).map(Shared::bytes);
        sequences.chain(self.staged.iter().map(StagedColumns::bytes)).sum()
    }
}

impl<T: Element> Resident<T> {
    fn solve(&mut self, b: Columns<'_, T>, x: &mut ColumnsMut<'_, T>, results: &mut [Result<Solved>]) -> Result<()> {
        let (accuracy, each) = (self.problem.options.accuracy(T::EPSILON)?, b.shape.cols / results.len());
        let most_steps = if accuracy.checked { MOST_STEPS } else { -1 };
        let limits = Limits { refine_above: accuracy.target, most_steps, each: each as Index };
        // Records the instances that passed, takes them out of `failed`, and counts them.
        let mut record = |failed: &mut Vec<Index>, verdicts: &[Verdict], sequence: usize| {
            let (mut verdicts, before) = (verdicts.iter(), failed.len());
            failed.retain(|&k| {
                let solved = verdicts.next().and_then(|verdict| accepted(verdict, &accuracy, sequence));
                solved.map(|solved| results[k as usize] = Ok(solved)).is_none()
            });
            before - failed.len()
        };

        self.failed.clear();
        self.failed.extend(0..(b.shape.cols / each) as Index);
        let mut most = record(&mut self.failed, self.first.solve(b, x, limits)?, 0);
        let (mut next, mut tries, mut misses) = (0, 0, 0);
        self.better = None;
        while !self.failed.is_empty() {
            let fresh = next == self.others.len();
            if fresh {
                if self.failed.len() <= FEW.max(tries) || tries == MOST_SEQUENCES || misses == MOST_MISSES {
                    break;
                }
                // Each try starts from another instance, since the last one may be singular.
                let values =
                    self.first.values(self.failed[(self.failed.len() / 2 + tries) % self.failed.len()] as usize)?;
                let Problem { matrix, options, .. } = &self.problem;
                let Some(program) = program_for(&matrix.host().pattern, &values, &options.monitor.nested())? else {
                    break;
                };
                self.others.push(Shared::new(self.gpu.as_ref(), &program, &self.problem)?);
                tries += 1;
            }
            let other = &mut self.others[next];
            match other.factorize_members(&self.first, &self.failed) {
                // Instances that are solved alone need no more memory.
                Err(Error::OutOfMemory { .. }) => break,
                factorized => factorized?,
            }
            let served = record(&mut self.failed, other.solve(b, x, limits)?, next + 1);
            if served == 0 && (fresh || self.others.len() >= MOST_SEQUENCES) || next == MOST_SEQUENCES {
                self.others.remove(next);
                misses += usize::from(fresh && served == 0);
                continue;
            }
            if served > most {
                (most, self.better) = (served, Some(next));
            }
            next += 1;
        }

        for k in self.failed.iter().map(|&k| k as usize) {
            let (values, own) = (self.first.values(k)?, k * each..(k + 1) * each);
            results[k] = self.alone.solve(&self.problem, &values, b.part(own.clone()), x.part(own))?;
        }
        Ok(())
    }
}

/// The result of an instance, if its answer can be accepted as it is.
fn accepted(verdict: &Verdict, accuracy: &Accuracy, sequence: usize) -> Option<Solved> {
    // A residual that is small only because x is huge hints at a singular matrix, which only a solver can tell.
    let passes = accuracy.accepts(verdict.componentwise) && verdict.relative_residual <= accuracy.epsilon.powf(0.25);
    let measured = |error| accuracy.checked.then_some(error);
    passes.then(|| Solved {
        backward_error: measured(verdict.componentwise),
        normwise_backward_error: measured(verdict.normwise),
        refinement_steps: verdict.steps as u32,
        near_singular: None,
        best_effort: false,
        sequence: Some(sequence),
    })
}
