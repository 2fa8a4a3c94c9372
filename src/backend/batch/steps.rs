//! Straight-line programs on a tape of numbers, scheduled into levels of independent tasks.

use std::cmp::Reverse;

use bytemuck::{Pod, Zeroable};

use crate::matrix::{Index, NONE};
use crate::numeric::{Element, size};

/// A value of a task's `scale` that asks for the reciprocal of the sum. A pivot that has cancelled down to rounding
/// error gives NaN. The instance then fails even if its b lies in the range of a singular matrix, and is handed to an
/// ordinary solver.
pub const INVERT: Index = NONE - 1;

/// A pivot has cancelled if it is at most this many ε times the sum of the sizes of its terms. It mirrors
/// `kernels/batch/replay.cuh`.
const CANCELLED: f64 = 512.0;

/// The most terms in a task. Longer sums are cut up, since a level lasts as long as its longest task.
const MOST_TERMS: usize = 16;

/// One assignment: `tape[out] = (tape[start] − Σ tape[left] tape[right]) tape[scale]`. A `start` of `NONE` stands for
/// 0, and a `scale` of `NONE` for 1. The task's terms end where those of the next task begin.
/// Mirrors `Task` in `kernels/batch/replay.cuh`.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Task {
    out: Index,
    start: Index,
    scale: Index,
    first_term: Index,
}

/// A program. The tasks of one level do not depend on each other.
#[derive(Debug)]
pub struct Steps {
    /// Where each level's tasks start, followed by the number of tasks.
    pub levels: Vec<Index>,
    /// The tasks, followed by a sentinel whose `first_term` ends the terms of the last task.
    pub tasks: Vec<Task>,
    /// The tape rows `[left, right]` of each product.
    pub terms: Vec<[Index; 2]>,
}

impl Steps {
    pub fn run<T: Element>(&self, tape: &mut [T]) {
        for pair in self.tasks.windows(2) {
            let (task, terms) = (pair[0], &self.terms[pair[0].first_term as usize..pair[1].first_term as usize]);
            let start = if task.start == NONE { T::default() } else { tape[task.start as usize] };
            let sum = terms.iter().fold(start, |sum, &[left, right]| sum - tape[left as usize] * tape[right as usize]);
            let magnitude =
                || terms.iter().fold(size(start), |sum, &[l, r]| sum + size(tape[l as usize]) * size(tape[r as usize]));
            tape[task.out as usize] = match task.scale {
                NONE => sum,
                INVERT if size(sum) <= CANCELLED * T::EPSILON * magnitude() => T::from_complex(f64::NAN.into()),
                INVERT if T::IS_COMPLEX => T::from_complex(sum.to_complex().finv()),
                INVERT => T::from_complex(sum.real_part().recip().into()),
                scale => sum * tape[scale as usize],
            };
        }
    }
}

/// Takes tasks in an order in which they could run, and puts each in the first level where its operands are ready.
pub struct Builder {
    /// For each row of the tape, the first level that may read it.
    ready: Vec<Index>,
    /// A row that holds −1.
    minus_one: Index,
    tasks: Vec<(Index, Task, usize)>,
    terms: Vec<[Index; 2]>,
}

impl Builder {
    /// Starts a program on a tape whose first `rows` rows are inputs or are otherwise reserved.
    pub fn new(rows: usize, minus_one: Index) -> Self {
        Self { ready: vec![0; rows], minus_one, tasks: Vec::new(), terms: Vec::new() }
    }

    pub fn rows(&self) -> usize {
        self.ready.len()
    }

    fn new_row(&mut self) -> Index {
        self.ready.push(0);
        self.ready.len() as Index - 1
    }

    fn ready_at(&self, row: Index) -> Index {
        self.ready.get(row as usize).copied().unwrap_or(0)
    }

    fn term_ready(&self, &[left, right]: &[Index; 2]) -> Index {
        self.ready_at(left).max(self.ready_at(right))
    }

    /// The row that will hold (start − Σ terms) scale, which is `start` itself if there is nothing to do.
    pub fn value(&mut self, start: Index, terms: &mut Vec<[Index; 2]>, scale: Index) -> Index {
        if terms.is_empty() && scale == NONE && start != NONE {
            return start;
        }
        let out = self.new_row();
        self.assign(out, start, terms, scale);
        out
    }

    /// Sets `out`, which nothing has read yet, to (start − Σ terms) scale. It empties `terms`.
    pub fn assign(&mut self, out: Index, mut start: Index, terms: &mut Vec<[Index; 2]>, scale: Index) {
        while terms.len() > MOST_TERMS {
            terms.sort_by_key(|term| self.term_ready(term));
            let lasts = terms.rchunks(MOST_TERMS).map(|chunk| self.term_ready(&chunk[chunk.len() - 1]));
            let in_turn = (0..).zip(lasts).map(|(later_chunks, ready)| ready + later_chunks).max().unwrap_or(0);
            if in_turn <= self.term_ready(&terms[terms.len() - 1]) + 1 {
                // The terms become ready gradually, so adding each chunk in place when it is ready delays nothing.
                let early = terms.len() - MOST_TERMS;
                for chunk in terms[..early].rchunks(MOST_TERMS).rev() {
                    self.push(out, start, chunk, NONE);
                    start = out;
                }
                terms.drain(..early);
            } else {
                let mut partial_sum = |chunk: &[[Index; 2]]| {
                    let row = self.new_row();
                    self.push(row, NONE, chunk, NONE);
                    [row, self.minus_one]
                };
                *terms = terms.chunks(MOST_TERMS).map(&mut partial_sum).collect();
            }
        }
        self.push(out, start, terms, scale);
        terms.clear();
    }

    fn push(&mut self, out: Index, start: Index, terms: &[[Index; 2]], scale: Index) {
        let operands = self.ready_at(start).max(self.ready_at(scale));
        let level = terms.iter().map(|term| self.term_ready(term)).fold(operands, Index::max);
        self.ready[out as usize] = level + 1;
        self.tasks.push((level, Task { out, start, scale, first_term: self.terms.len() as Index }, terms.len()));
        self.terms.extend_from_slice(terms);
    }

    pub fn finish(mut self) -> Steps {
        // Putting tasks of similar length side by side keeps the lanes of a warp in step.
        self.tasks.sort_by_key(|&(level, _, terms)| (level, Reverse(terms.div_ceil(4))));
        let mut steps = Steps { levels: vec![0], tasks: Vec::new(), terms: Vec::with_capacity(self.terms.len()) };
        for level in self.tasks.chunk_by(|a, b| a.0 == b.0) {
            for &(_, task, terms) in level {
                steps.tasks.push(Task { first_term: steps.terms.len() as Index, ..task });
                steps.terms.extend_from_slice(&self.terms[task.first_term as usize..][..terms]);
            }
            steps.levels.push(steps.tasks.len() as Index);
        }
        steps.tasks.push(Task { first_term: steps.terms.len() as Index, ..Task::zeroed() });
        steps
    }
}
