//! The sparse solvers of faer and of nalgebra-sparse, on real matrices.

use faer::linalg::solvers::{Solve, SolveLstsq};
use faer::sparse::linalg::solvers::{Llt, Lu, Qr, SymbolicLlt, SymbolicLu, SymbolicQr};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{MatMut, Side};
use nalgebra::DMatrixViewMut;
use nalgebra_sparse::factorization::{CscCholesky, CscSymbolicCholesky};
use nalgebra_sparse::{CooMatrix, CscMatrix};
use sparsefront::Complex64;

use super::{Class, Contender, Made, Problem, Result, widened};

#[expect(clippy::large_enum_variant, reason = "there is only one")]
enum Stage {
    New,
    Llt(SymbolicLlt<usize>, Option<Llt<usize, f64>>),
    Lu(SymbolicLu<usize>, Option<Lu<usize, f64>>),
    Qr(SymbolicQr<usize>, Option<Qr<usize, f64>>),
}

/// faer's high-level solvers, on all threads and with their own orderings.
struct Faer<'a> {
    a: SparseColMatRef<'a, usize, f64>,
    class: Class,
    stage: Stage,
    b: Vec<f64>,
    x: Vec<f64>,
}

pub fn faer(problem: &Problem) -> Made<'_> {
    let Some(a) = problem.real.as_ref().filter(|a| a.nrows() >= a.ncols()) else { return Ok(None) };
    let pattern = SymbolicSparseColMatRef::new_checked(a.nrows(), a.ncols(), a.col_offsets(), None, a.row_indices());
    let (a, b) = (SparseColMatRef::new(pattern, a.values()), problem.right_sides());
    Ok(Some(Box::new(Faer { a, class: problem.class, stage: Stage::New, x: b.clone(), b })))
}

impl Contender for Faer<'_> {
    fn reset(&mut self) -> Result {
        self.stage = Stage::New;
        Ok(())
    }

    fn analyse(&mut self) -> Result {
        self.stage = match self.class {
            Class::Definite => Stage::Llt(SymbolicLlt::try_new(self.a.symbolic(), Side::Lower)?, None),
            Class::Square => Stage::Lu(SymbolicLu::try_new(self.a.symbolic())?, None),
            Class::Rectangular => Stage::Qr(SymbolicQr::try_new(self.a.symbolic())?, None),
        };
        Ok(())
    }

    fn factorize(&mut self) -> Result {
        match &mut self.stage {
            Stage::New => unreachable!("the analysis comes first"),
            Stage::Llt(plan, factors) => {
                *factors = Some(Llt::try_new_with_symbolic(plan.clone(), self.a, Side::Lower)?)
            }
            Stage::Lu(plan, factors) => *factors = Some(Lu::try_new_with_symbolic(plan.clone(), self.a)?),
            Stage::Qr(plan, factors) => *factors = Some(Qr::try_new_with_symbolic(plan.clone(), self.a)?),
        }
        Ok(())
    }

    fn solve(&mut self, cols: usize) -> Result {
        let (rows, len) = (self.a.nrows(), self.a.nrows() * cols);
        self.x[..len].copy_from_slice(&self.b[..len]);
        let x = MatMut::from_column_major_slice_mut(&mut self.x[..len], rows, cols);
        match &self.stage {
            Stage::Llt(_, Some(factors)) => factors.solve_in_place(x),
            Stage::Lu(_, Some(factors)) => factors.solve_in_place(x),
            Stage::Qr(_, Some(factors)) => factors.solve_lstsq_in_place(x),
            _ => unreachable!("the factorization comes first"),
        }
        Ok(())
    }

    fn solution(&self) -> Result<Vec<Complex64>> {
        widened(&self.x[..self.a.ncols()])
    }
}

/// nalgebra-sparse's Cholesky has no ordering, so it gets the system in ours. Its times leave out finding and applying
/// that ordering.
struct Nalgebra {
    a: CscMatrix<f64>,
    position: Vec<usize>,
    symbolic: Option<CscSymbolicCholesky>,
    factors: Option<CscCholesky<f64>>,
    b: Vec<f64>,
    x: Vec<f64>,
}

pub fn nalgebra(problem: &Problem) -> Made<'_> {
    let Some(given) = problem.real.as_ref().filter(|_| problem.class == Class::Definite) else { return Ok(None) };
    let (order, n) = (problem.analysis.permutation(), given.nrows());
    let (mut position, mut a) = (vec![0; n], CooMatrix::new(n, n));
    order.iter().enumerate().for_each(|(k, &unknown)| position[unknown] = k);
    given.triplet_iter().for_each(|(row, col, &value)| a.push(position[row], position[col], value));
    let b: Vec<f64> = problem.right_sides().chunks(n).flat_map(|b| order.iter().map(|&row| b[row])).collect();
    Ok(Some(Box::new(Nalgebra { a: CscMatrix::from(&a), position, symbolic: None, factors: None, x: b.clone(), b })))
}

impl Contender for Nalgebra {
    fn reset(&mut self) -> Result {
        (self.symbolic, self.factors) = (None, None);
        Ok(())
    }

    fn analyse(&mut self) -> Result {
        self.symbolic = Some(CscSymbolicCholesky::factor(self.a.pattern().clone()));
        Ok(())
    }

    fn factorize(&mut self) -> Result {
        match self.symbolic.take() {
            Some(symbolic) => self.factors = Some(CscCholesky::factor_numerical(symbolic, self.a.values())?),
            None => self.factors.as_mut().expect("the analysis comes first").refactor(self.a.values())?,
        }
        Ok(())
    }

    fn solve(&mut self, cols: usize) -> Result {
        let (n, factors) = (self.a.nrows(), self.factors.as_ref().expect("the factorization comes first"));
        self.x[..n * cols].copy_from_slice(&self.b[..n * cols]);
        factors.solve_mut(DMatrixViewMut::from_slice(&mut self.x, n, cols));
        Ok(())
    }

    fn solution(&self) -> Result<Vec<Complex64>> {
        Ok(self.position.iter().map(|&k| self.x[k].into()).collect())
    }
}
