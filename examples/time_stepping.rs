//! The heat equation by finite elements: `cargo run --example time_stepping [auto|cpu|cuda]`.
//!
//! A unit square, held at zero on its edge, cools from u = sin πx sin πy, which decays as exp(−2π²t). The pattern is
//! analysed once, refactorized when the time step changes, and solved at every step.

use std::f64::consts::PI;

use sparsefront::{Device, MatrixView, Result, Solver, SparseContext};

/// The cells along each side. Each is cut into two right triangles.
const CELLS: usize = 40;
const WIDTH: f64 = 1.0 / CELLS as f64;
const UNKNOWNS: usize = (CELLS - 1) * (CELLS - 1);

/// The matrices of a linear triangle whose right angle is at its first corner. The mass is per unit of area.
const STIFFNESS: [[f64; 3]; 3] = [[1.0, -0.5, -0.5], [-0.5, 0.5, 0.0], [-0.5, 0.0, 0.5]];
const MASS: [[f64; 3]; 3] = {
    let (own, other) = (1.0 / 6.0, 1.0 / 12.0);
    [[own, other, other], [other, own, other], [other, other, own]]
};

/// The entries of all the element matrices, one after another. Neighbouring elements list the same row and column, and
/// the solver sums such duplicates, so there is no assembly to do.
#[derive(Default)]
struct Elements {
    rows: Vec<usize>,
    cols: Vec<usize>,
    mass: Vec<f64>,
    stiffness: Vec<f64>,
}

impl Elements {
    fn of_square() -> Self {
        let mut elements = Self::default();
        for (i, j) in (0..CELLS).flat_map(|i| (0..CELLS).map(move |j| (i, j))) {
            elements.add([(i, j), (i + 1, j), (i, j + 1)]);
            elements.add([(i + 1, j + 1), (i, j + 1), (i + 1, j)]);
        }
        elements
    }

    /// Adds a triangle. Corners on the edge of the square are fixed at zero, so their rows and columns are left out.
    fn add(&mut self, corners: [(usize, usize); 3]) {
        let inside = |i| (1..CELLS).contains(&i);
        let unknowns = corners.map(|(i, j)| (inside(i) && inside(j)).then(|| (i - 1) * (CELLS - 1) + j - 1));
        for (p, q) in (0..3).flat_map(|p| (0..3).map(move |q| (p, q))) {
            if let (Some(row), Some(col)) = (unknowns[p], unknowns[q]) {
                self.rows.push(row);
                self.cols.push(col);
                self.mass.push(MASS[p][q] * WIDTH * WIDTH / 2.0);
                self.stiffness.push(STIFFNESS[p][q]);
            }
        }
    }

    /// The values of M + (step / 2) K, in the order of the entries.
    fn system(&self, step: f64) -> Vec<f64> {
        self.mass.iter().zip(&self.stiffness).map(|(m, k)| m + step / 2.0 * k).collect()
    }
}

/// The exact solution at the interior nodes.
fn exact(time: f64) -> Vec<f64> {
    let wave = || (1..CELLS).map(|i| (PI * i as f64 * WIDTH).sin());
    wave().flat_map(|x| wave().map(move |y| x * y * (-2.0 * PI * PI * time).exp())).collect()
}

fn main() -> Result<()> {
    let device = std::env::args().nth(1).map_or(Ok(Device::Auto), |name| name.parse())?;
    let context = SparseContext::builder().device(device).build()?;
    let elements = Elements::of_square();
    let mass =
        context.upload(MatrixView::triplets(UNKNOWNS, UNKNOWNS, &elements.rows, &elements.cols, &elements.mass))?;

    // The mass matrix has the system's pattern, and `refactor` supplies the values.
    let mut solver = Solver::new(&context, &mass)?;
    let (mut time, mut u) = (0.0, exact(0.0));

    // On a GPU, buffers live in device memory. This example fills them from the host. A program with its own kernels
    // would write through `device_address_mut`, and transfer nothing.
    let (mut b, mut midpoint) = (context.buffer(&u)?, context.buffer(&u)?);

    for (step, count) in [(0.001, 10), (0.002, 10), (0.005, 14)] {
        solver.refactor(&elements.system(step))?;
        for _ in 0..count {
            // The Crank–Nicolson rule, as a backward Euler step to the midpoint and a linear extrapolation from there.
            b.write(&mass.multiply(&u)?)?;
            solver.solve_into(&b, &mut midpoint)?;
            u.iter_mut().zip(midpoint.to_vec()?).for_each(|(u, midpoint)| *u = 2.0 * midpoint - *u);
            time += step;
        }
        let errors = u.iter().zip(exact(time)).map(|(u, exact)| (u / exact - 1.0).abs());
        let error = errors.max_by(f64::total_cmp).unwrap_or(0.0);
        println!("t = {time:.2}: step {step}, relative error {error:.1e}");
        assert!(error < 0.01, "the error is above that of the discretization");
    }

    let report = solver.report();
    println!("{} analysis and {} factorizations on {}", report.analyses, report.factorizations, report.device);
    Ok(())
}
