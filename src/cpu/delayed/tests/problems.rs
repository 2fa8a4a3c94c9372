//! Seeded matrices, and dense measures of their factorizations.

use std::collections::BTreeMap;

use nalgebra::DMatrix;
use num_complex::Complex64;

use crate::cpu::delayed::Delayed;
use crate::matrix::{Index, Pattern};
use crate::numeric::{Element, Kind};
use crate::order::Ordering;
use crate::progress::UNMONITORED;
use crate::symbolic::{Plan, analyse};

/// Knuth's linear congruential generator.
pub struct Random(pub u64);

impl Random {
    /// Uniform in [0, 1).
    fn unit(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.unit() * bound as f64) as usize
    }

    pub fn value<T: Element>(&mut self) -> T {
        T::from_complex(Complex64::new(2.0 * self.unit() - 1.0, 2.0 * self.unit() - 1.0))
    }
}

pub struct Problem<T> {
    pub n: usize,
    pub kind: Kind,
    pub entries: BTreeMap<(usize, usize), T>,
}

impl<T: Element> Problem<T> {
    pub fn new(n: usize, kind: Kind) -> Self {
        Self { n, kind, entries: BTreeMap::new() }
    }

    /// Sets an entry, and for the symmetric kinds its mirror image.
    pub fn set(&mut self, i: usize, j: usize, value: T) {
        let real = i == j && self.kind == Kind::Hermitian;
        let value = if real { T::from_complex(value.real_part().into()) } else { value };
        if self.kind != Kind::Lu {
            self.entries.insert((j, i), self.kind.mirror(value));
        }
        self.entries.insert((i, j), value);
    }

    /// A zero diagonal, a cycle through all unknowns that makes the matrix regular, and `extra` entries at random.
    pub fn hollow(random: &mut Random, n: usize, extra: usize, kind: Kind) -> Self {
        let mut problem = Self::new(n, kind);
        for _ in 0..extra {
            let i = random.below(n);
            problem.set(i, (i + 1 + random.below(n - 1)) % n, random.value());
        }
        (0..n).for_each(|i| problem.set(i, (i + 1) % n, random.value::<T>() + T::from_complex(2.0.into())));
        problem
    }

    /// A saddle point matrix, whose last third of the diagonal is a zero block and whose other diagonal is weak.
    pub fn saddle(random: &mut Random, n: usize, extra: usize, kind: Kind) -> Self {
        let (mut problem, free) = (Self::new(n, kind), n - n / 3);
        let ties: Vec<_> = (0..extra).map(|_| (random.below(n), random.below(free))).collect();
        for (i, j) in ties.into_iter().chain((free..n).map(|i| (i, i - free))) {
            problem.set(i, j, random.value());
            problem.set(j, i, random.value());
        }
        (0..free).for_each(|i| problem.set(i, i, random.value::<T>().scaled(0.2)));
        problem
    }

    pub fn factorize(&self, ordering: &Ordering) -> (Plan, Delayed<T>) {
        let mut offsets = vec![0; self.n + 1];
        self.entries.keys().for_each(|&(i, _)| offsets[i + 1] += 1);
        (0..self.n).for_each(|i| offsets[i + 1] += offsets[i]);
        let indices = self.entries.keys().map(|&(_, j)| j as Index).collect();
        let (plan, _) = analyse(
            &Pattern { rows: self.n, cols: self.n, offsets, indices },
            &ordering.clone().into(),
            &crate::order::Pivots::Diagonal,
            UNMONITORED,
        )
        .unwrap();
        let values: Vec<T> = self.entries.values().copied().collect();
        let factors = Delayed::new(&plan, &values, self.kind, &[], UNMONITORED).unwrap();
        (plan, factors)
    }

    /// B, in the plan's numbering.
    pub fn dense(&self, plan: &Plan) -> DMatrix<Complex64> {
        let entry = |i: usize, j: usize| self.entries.get(&(plan.order[i] as usize, plan.order[j] as usize));
        DMatrix::from_fn(self.n, self.n, |i, j| entry(i, j).map_or(0.0.into(), |value| value.to_complex()))
    }
}

/// The worst normwise backward error, in units of ε, of plain and adjoint solves of consistent systems.
pub fn backward_error<T: Element>(b: &DMatrix<Complex64>, factors: &mut Delayed<T>, columns: usize) -> f64 {
    let (mut random, mut worst) = (Random(7), 0.0_f64);
    for (b, adjoint) in [(b.clone(), false), (b.adjoint(), true)] {
        let rhs = &b * DMatrix::from_fn(b.nrows(), columns, |_, _| random.value::<T>().to_complex());
        let mut x: Vec<T> = rhs.iter().map(|&value| T::from_complex(value)).collect();
        x.chunks_mut(b.nrows()).for_each(|column| factors.solve(column, adjoint));
        let x = DMatrix::from_iterator(b.nrows(), columns, x.iter().map(|value| value.to_complex()));
        let residual = (&b * &x - &rhs).norm();
        assert!(residual.is_finite());
        worst = worst.max(residual / (b.norm() * x.norm() + rhs.norm()) / T::EPSILON);
    }
    worst
}
