//! Rebuilds a landscape from noisy slopes and a few surveyed heights: `cargo run --example least_squares`.
//!
//! There are more measurements than unknown heights, so the solver finds the least-squares fit by QR. One factorization
//! serves every survey that has the same stations. Without the surveyed heights the overall level is undetermined, and
//! the solver reports a rank that is one short.

use sparsefront::{Result, Solver, SparseContext, Triplets};

/// The landscape is a square grid with this many points along each side.
const SIDE: usize = 60;
/// The largest error in a measurement.
const NOISE: f64 = 0.01;

/// The true height at a point of the grid.
fn height(point: usize) -> f64 {
    let (x, y) = ((point % SIDE) as f64 / SIDE as f64, (point / SIDE) as f64 / SIDE as f64);
    20.0 * (3.0 * x).sin() * (2.0 * y).cos() + 5.0 * x * y
}

/// The matrix from heights to measurements. It has a row for the difference between each two neighbouring points, and
/// then a row for each station, which is a point whose height is surveyed.
fn observations(stations: &[usize]) -> Triplets<f64> {
    let along = (0..SIDE * SIDE).filter(|point| point % SIDE > 0).map(|point| (point, point - 1));
    let neighbours: Vec<_> = along.chain((SIDE..SIDE * SIDE).map(|point| (point, point - SIDE))).collect();
    let mut a = Triplets::new(neighbours.len() + stations.len(), SIDE * SIDE);
    for (row, &(to, from)) in neighbours.iter().enumerate() {
        a.push(row, to, 1.0);
        a.push(row, from, -1.0);
    }
    stations.iter().enumerate().for_each(|(k, &station)| a.push(neighbours.len() + k, station, 1.0));
    a
}

fn main() -> Result<()> {
    let (context, truth) = (SparseContext::new()?, (0..SIDE * SIDE).map(height).collect::<Vec<_>>());
    let a = context.upload(&observations(&(0..SIDE * SIDE).step_by(97).collect::<Vec<_>>()))?;
    let mut solver = Solver::new(&context, &a)?;
    for survey in 1..=3 {
        let noise = |row: usize| NOISE * ((survey * row * row) as f64).sin();
        let b: Vec<f64> = a.multiply(&truth)?.iter().enumerate().map(|(row, exact)| exact + noise(row)).collect();
        let heights = solver.solve(&b)?;
        let errors = heights.iter().zip(&truth).map(|(height, truth)| (height - truth).abs());
        let worst = errors.max_by(f64::total_cmp).unwrap_or(0.0);
        let residual = solver.report().residual_norm.unwrap_or_default();
        println!("survey {survey}: residual norm {residual:.3}, heights within {worst:.3}");
        assert!(worst < 5.0 * NOISE);
    }
    let report = solver.report();
    println!(
        "{} by {}, {} on {}, {} factorization",
        a.rows(),
        a.cols(),
        report.method,
        report.device,
        report.factorizations
    );

    let slopes = context.upload(&observations(&[]))?;
    let mut solver = Solver::new(&context, &slopes)?;
    solver.factorize()?;
    let rank = solver.report().rank.unwrap_or_default();
    println!("without stations the rank is {rank} of {}", slopes.cols());
    assert_eq!(rank, slopes.cols() - 1);
    Ok(())
}
