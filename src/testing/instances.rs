//! Compiles the solvers for each element type once, in the library.
//!
//! Below optimization level 2 a crate reuses the generic code that its dependencies have instantiated. Without this,
//! every test, example and doctest of this package would compile all the engines again.

use crate::{BatchSolver, Complex32, Complex64, Element, Result, Schur, Solver, SparseContext, Triplets};

fn use_all<T: Element>(context: &SparseContext, a: &Triplets<T>, b: &[T]) -> Result<()> {
    let a = context.upload(a)?;
    let (mut solver, mut batch) = (Solver::new(context, &a)?, BatchSolver::new(context, &a)?);
    let mut x = solver.solve(b)?;
    solver.refactor(b)?;
    solver.enqueue_refactor(b)?;
    solver.enqueue_solve(b, &mut x, 0)?.wait()?;
    solver.inertia()?;
    solver.determinant()?;
    solver.reciprocal_condition()?;
    batch.refactor(b)?;
    batch.solve(b)?;
    Schur::new(context, &a, &[])?.expand(b, b).map(drop)
}

type Use<T> = fn(&SparseContext, &Triplets<T>, &[T]) -> Result<()>;

/// Nothing reads it.
pub static INSTANCES: (Use<f32>, Use<f64>, Use<Complex32>, Use<Complex64>) = (use_all, use_all, use_all, use_all);
