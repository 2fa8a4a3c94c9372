//! Vibration modes by shift and invert: `cargo run --example modes [auto|cpu|cuda]`.
//!
//! A rectangular membrane of bilinear elements, fixed on its edge, has modes K x = λ M x. By Sylvester's law K − σ M
//! has as many negative eigenvalues as there are modes below σ. Bisecting on that count traps each mode alone in a
//! narrow interval, so none is missed. Inverse iteration with the factors at its middle then converges in a few solves.

use std::f64::consts::PI;

use sparsefront::{Device, MatrixView, Method, Options, Result, Solver, SparseContext};

/// The sides. No two of the first modes share a frequency.
const SIDES: [f64; 2] = [1.0, 0.73];

/// The modes up to this λ are wanted.
const LIMIT: f64 = 110.0;

/// K and M, with one pattern.
#[derive(Default)]
struct Membrane {
    rows: Vec<usize>,
    cols: Vec<usize>,
    stiffness: Vec<f64>,
    mass: Vec<f64>,
}

impl Membrane {
    fn new(cells: usize) -> Self {
        let (mut membrane, side) = (Self::default(), cells - 1);
        // The entries of a line of elements: two nodes, their stiffness and their mass.
        let line =
            |length: f64| {
                let width = length / cells as f64;
                let pairs = (0..side).flat_map(move |i| (i.saturating_sub(1)..side.min(i + 2)).map(move |j| (i, j)));
                pairs.map(move |(i, j)| {
                    if i == j { (i, j, 2.0 / width, width * 4.0 / 6.0) } else { (i, j, -1.0 / width, width / 6.0) }
                })
            };
        for (i, j, k, m) in line(SIDES[0]) {
            for (p, q, other_k, other_m) in line(SIDES[1]) {
                membrane.rows.push(i * side + p);
                membrane.cols.push(j * side + q);
                membrane.stiffness.push(k * other_m + m * other_k);
                membrane.mass.push(m * other_m);
            }
        }
        membrane
    }

    /// Factorizes K − σ M, and counts the modes below σ.
    fn shift(&self, solver: &mut Solver<f64>, shift: f64) -> Result<usize> {
        solver.refactor(&self.stiffness.iter().zip(&self.mass).map(|(k, m)| k - shift * m).collect::<Vec<_>>())?;
        Ok(solver.inertia()?.negative)
    }
}

/// The mesh's own eigenvalues up to the limit, which are sums of those of two lines.
fn known(cells: usize) -> Vec<f64> {
    let line = |length: f64| {
        let cosines = (1..cells).map(move |k| (PI * k as f64 / cells as f64).cos());
        cosines.map(move |c| 6.0 * (1.0 - c) / (2.0 + c) * (cells as f64 / length).powi(2))
    };
    let mut all: Vec<_> =
        line(SIDES[0]).flat_map(|x| line(SIDES[1]).map(move |y| x + y)).filter(|&l| l < LIMIT).collect();
    all.sort_by(f64::total_cmp);
    all
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The eigenvalues up to the limit, for `cells` × `cells` elements.
pub fn run(context: &SparseContext, cells: usize) -> Result<Vec<f64>> {
    let (membrane, size, known) = (Membrane::new(cells), (cells - 1).pow(2), known(cells));
    let mass = context.upload(MatrixView::triplets(size, size, &membrane.rows, &membrane.cols, &membrane.mass))?;
    let mut solver = Solver::with_options(context, &mass, Options::new().method(Method::Ldl))?;
    let count = membrane.shift(&mut solver, LIMIT)?;
    assert_eq!(count, known.len(), "the inertia miscounts the modes");

    let mut found = Vec::new();
    for (mode, known) in known.into_iter().enumerate() {
        let (mut low, mut high, mut shift) = (found.last().copied().unwrap_or(0.0), LIMIT, 0.0);
        while high - low > 0.5 {
            shift = (low + high) / 2.0;
            *if membrane.shift(&mut solver, shift)? > mode { &mut high } else { &mut low } = shift;
        }
        let (mut x, mut value) = ((0..size).map(|k| ((k * k + 1) as f64).sin()).collect::<Vec<_>>(), f64::NAN);
        for _ in 0..50 {
            let b = mass.multiply(&x)?;
            let y = solver.solve(&b)?;
            let square = dot(&y, &mass.multiply(&y)?);
            let previous = std::mem::replace(&mut value, shift + dot(&y, &b) / square);
            x = y.iter().map(|y| y / square.sqrt()).collect();
            if (value - previous).abs() < 1e-12 * value {
                break;
            }
        }
        assert!((value / known - 1.0).abs() < 1e-10, "mode {mode} is at {value}, not {known}");
        found.push(value);
    }
    Ok(found)
}

fn main() -> Result<()> {
    let device = std::env::args().nth(1).map_or(Ok(Device::Auto), |name| name.parse())?;
    for (mode, value) in run(&SparseContext::builder().device(device).build()?, 40)?.into_iter().enumerate() {
        println!("mode {mode}: angular frequency {:.6}, as known", value.sqrt());
    }
    Ok(())
}
