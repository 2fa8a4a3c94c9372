//! Runs a plan on the CPU, with faer and rayon. It is also the reference that the GPU's kernels follow.

mod delayed;
mod dense;
mod factor;
mod inspect;
mod level;
mod residual;
mod solve;

use std::sync::Arc;

pub use delayed::Delayed;
pub use inspect::{Findings, allowed_asymmetry};
pub use residual::{Measures, nearly_empty};

use crate::Result;
use crate::device::Shape;
use crate::matrix::{Assembled, Element, filled};
use crate::symbolic::Plan;
use solve::Vectors;

/// The most right-hand sides in one pass, which bounds the work space.
pub const MOST_COLUMNS: usize = 32;

/// Which factorization.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// L Lᴴ.
    Cholesky,
    /// L D Lᴴ, which serves real symmetric matrices too.
    Hermitian,
    /// L D Lᵀ of a complex symmetric matrix.
    Symmetric,
    /// L U.
    Lu,
}

/// Which pass over a set of right-hand sides.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// x = A \ b, with no measures.
    Unchecked,
    /// x = A \ b, measured.
    First,
    /// x += A \ r, for the residual r of the pass before, measured.
    Refine,
}

/// A factorization in host memory.
pub struct Engine<T> {
    plan: Arc<Plan>,
    matrix: Arc<Assembled<T>>,
    values: Vec<T>,
    arena: Vec<T>,
    vectors: Vectors<T>,
    residual: Vec<T>,
}

impl<T: Element> Engine<T> {
    pub fn new(plan: &Arc<Plan>, matrix: &Arc<Assembled<T>>) -> Result<Self> {
        let mut values = filled(T::default(), matrix.values.len())?;
        values.copy_from_slice(&matrix.values);
        let (arena, vectors) = (filled(T::default(), plan.arena)?, Vectors::new(plan, 0)?);
        Ok(Self { plan: plan.clone(), matrix: matrix.clone(), values, arena, vectors, residual: Vec::new() })
    }

    /// Takes values in the caller's order.
    pub fn set_values(&mut self, given: &[T]) {
        self.matrix.gather_values(given, &mut self.values);
    }

    pub fn factorize(&mut self) -> Findings {
        factor::factorize(&self.plan, &self.values, &mut self.arena);
        inspect::inspect(&self.plan, &self.values, &self.arena)
    }

    /// One pass over as many columns as there are `measures`.
    pub fn solve(
        &mut self,
        pass: Pass,
        (b, b_shape): (&[T], Shape),
        (x, x_shape): (&mut [T], Shape),
        measures: &mut [Measures],
    ) -> Result<()> {
        let packed = Shape::packed(b_shape.rows, b_shape.cols);
        if self.residual.len() < packed.rows * packed.cols {
            self.vectors = Vectors::new(&self.plan, packed.cols)?;
            self.residual = filled(T::default(), packed.rows * packed.cols)?;
        }
        let refine = pass == Pass::Refine;
        let (from, from_shape) = if refine { (&self.residual[..], packed) } else { (b, b_shape) };
        self.vectors.load(&self.plan, from, from_shape);
        self.vectors.solve(&self.plan, &self.arena);
        self.vectors.store(&self.plan, x, x_shape, refine);
        if pass != Pass::Unchecked {
            for (col, measures) in measures.iter_mut().enumerate() {
                let (b, x) = (&b[b_shape.column(col)], &x[x_shape.column(col)]);
                let residual = &mut self.residual[packed.column(col)];
                *measures = residual::measure(&self.matrix.pattern, &self.values, b, x, residual);
            }
        }
        Ok(())
    }

    /// The memory held, without the plan, which solvers share.
    pub fn bytes(&self) -> u64 {
        ((self.values.len() + self.arena.len() + self.vectors.len() + self.residual.len()) * size_of::<T>()) as u64
    }
}
