//! Least-squares problems, and their answers by a dense SVD.

use faer::{Mat, MatRef};

use super::patterns::Graph;
use super::*;

/// A well-conditioned tall matrix: a row for each edge, and one for each vertex alone. Aᴴ A has the graph's pattern.
pub fn incidence<T: Element>(graph: &Graph, seed: u64) -> Triplets<T> {
    let (mut a, mut random) = (Triplets::new(graph.edges.len() + graph.size, graph.size), Random(seed));
    let ends = graph.edges.iter().enumerate().flat_map(|(row, &(i, j))| [(row, i), (row, j)]);
    let alone = (0..graph.size).map(|col| (graph.edges.len() + col, col));
    ends.chain(alone).for_each(|(row, col)| a.push(row, col, random.element()));
    a
}

/// Dense blocks down a diagonal, each of `rows` rows. A block has `own` columns, and the last `shared` are in all.
pub fn blocks<T: Element>(count: usize, [rows, own, shared]: [usize; 3], seed: u64) -> Triplets<T> {
    let (mut a, mut random) = (Triplets::new(count * rows, count * own + shared), Random(seed));
    for row in 0..a.rows {
        let first = row / rows * own;
        (first..first + own).chain(count * own..a.cols).for_each(|col| a.push(row, col, random.element()));
    }
    a
}

/// The singular value decomposition of a matrix, in complex double precision.
pub struct Svd {
    left: Mat<Complex64>,
    pub values: Vec<f64>,
    right: Mat<Complex64>,
}

impl Svd {
    pub fn new<T: Element>(a: &Triplets<T>) -> Self {
        let mut dense = Mat::<Complex64>::zeros(a.rows, a.cols);
        each_entry(a, |row, col, value| dense[(row, col)] += value);
        let svd = dense.thin_svd().expect("the iteration converges");
        Self {
            left: svd.U().to_owned(),
            values: svd.S().column_vector().iter().map(|s| s.re).collect(),
            right: svd.V().to_owned(),
        }
    }

    /// The number of singular values above this share of the largest.
    pub fn rank(&self, tolerance: f64) -> usize {
        self.values.iter().filter(|&&value| value > tolerance * self.values[0]).count()
    }

    /// The least-squares solution of least norm for one column and the first `rank` singular values.
    pub fn solve(&self, operation: Operation, rank: usize, b: &[Complex64]) -> Vec<Complex64> {
        let (from, to) =
            if operation == Operation::Plain { (&self.left, &self.right) } else { (&self.right, &self.left) };
        let mirror = |z: &Complex64| if operation == Operation::Transpose { z.conj() } else { *z };
        let b: Vec<_> = b.iter().map(mirror).collect();
        let mut weights = from.subcols(0, rank).adjoint() * MatRef::from_column_major_slice(&b, b.len(), 1);
        (0..rank).for_each(|k| weights[(k, 0)] /= self.values[k]);
        (to.subcols(0, rank) * weights).col(0).iter().map(mirror).collect()
    }
}

/// The 2-norm.
pub fn length(v: &[Complex64]) -> f64 {
    v.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt()
}

/// b − A x, for one column.
pub fn residual<T: Element>(a: &Triplets<T>, x: &[Complex64], b: &[Complex64]) -> Vec<Complex64> {
    let mut residual = b.to_vec();
    each_entry(a, |row, col, value| residual[row] -= value * x[col]);
    residual
}

/// Solves for `cols` random columns with a well-conditioned matrix of full rank, and checks them without a reference.
/// For a tall matrix, the residual must be orthogonal to the columns. For a wide one, b is made from an x in the span
/// of the rows, which is therefore the solution of least norm. The limits are met without refinement, which would hide
/// a wrong kernel.
#[track_caller]
pub fn check_fits<T: Element>(solver: &mut Solver<T>, operation: Operation, a: &Triplets<T>, cols: usize) -> Outcome {
    let a = &operated(a, operation);
    let (back, random) = (&adjoint(a), Random(cols as u64).vector::<T>(a.rows * cols));
    let limit = by_precision::<T>(2e-4, 1e-12);
    if a.rows < a.cols {
        let x = product(back, &random);
        assert_within(
            &widened(&solver.solve_as(operation, Columns::new(&product(a, &x), a.rows, cols))?),
            &widened(&x),
            limit,
        );
    } else {
        let (x, mut longest) = (solver.solve_as(operation, Columns::new(&random, a.rows, cols))?, 0.0_f64);
        for (x, b) in widened(&x).chunks(a.cols).zip(widened(&random).chunks(a.rows)) {
            let (left, zero) = (residual(a, x, b), vec![Complex64::ZERO; a.cols]);
            let gradient = length(&residual(back, &left, &zero));
            assert!(gradient <= limit * length(&residual(back, b, &zero)), "the gradient is {gradient:e}");
            longest = longest.max(length(&left));
        }
        // Only an unchecked solve may leave the residual's norm out.
        assert_eq!(solver.report().residual_norm.is_some(), solver.report().backward_error.is_some());
        if let Some(reported) = solver.report().residual_norm {
            assert_abs_diff_eq!(reported, longest, epsilon = limit * (a.rows as f64).sqrt());
        }
    }
    let report = solver.report();
    assert_eq!((report.method, report.rank, report.near_singular), (Method::Qr, Some(a.rows.min(a.cols)), None));
    Ok(())
}
