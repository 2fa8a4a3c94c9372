//! Solves one system from a sprs matrix, and shows the report: `cargo run --example quickstart`.

use approx::assert_abs_diff_eq;
use sparsefront::{Result, Solver, SparseContext};
use sprs::{CsMat, TriMat};

fn main() -> Result<()> {
    // A row of n points joined by unit springs between two walls. Its stiffness matrix is tridiagonal.
    let n = 99;
    let mut entries = TriMat::new((n, n));
    for i in 0..n {
        entries.add_triplet(i, i, 2.0);
        if i > 0 {
            entries.add_triplet(i, i - 1, -1.0);
            entries.add_triplet(i - 1, i, -1.0);
        }
    }
    let csr: CsMat<f64> = entries.to_csr();

    // The context uses a GPU if there is one and the problem is large enough to gain from it.
    let context = SparseContext::new()?;
    let a = context.upload(&csr)?;
    let mut solver = Solver::new(&context, &a)?;
    // The first solve also analyses and factorizes the matrix. `Ok` means that x has passed the check of its error.
    let x = solver.solve(&vec![1.0; n])?;

    // Under a uniform load the displacements form a parabola, whose top is (n + 1)² / 8.
    println!("the middle moves by {:.6}", x[n / 2]);
    assert_abs_diff_eq!(x[n / 2], 1250.0, epsilon = 1e-6);
    println!("{:#?}", solver.report());
    Ok(())
}
