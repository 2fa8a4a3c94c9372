//! A primal-dual interior-point method: `cargo run --example interior_point [auto|cpu|cuda]`.
//!
//! It minimizes ½ xᵀ P x + qᵀ x subject to A x = c and x ≥ 0. Here x is the height of a loaded string above the floor,
//! and A fixes its mean height over each of several spans. Every step solves a KKT system with the same pattern:
//!
//! ```text
//!   [ P + Z/X   Aᵀ ] [ Δx ]     [ P x + q + Aᵀ y − μ/x ]
//!   [ A        −δ  ] [ Δy ] = − [ A x − c              ]
//! ```
//!
//! The small δ makes the matrix quasi-definite, so the signs of its pivots are known and no search is needed.

use approx::assert_abs_diff_eq;
use sparsefront::{Device, Inertia, Options, Recovery, Result, Solver, SparseContext, Symmetry, Triplets};

/// The points of the string in each span.
const SPAN: usize = 20;

/// The mean height over each span.
const HEIGHT: f64 = 0.1;

const REGULARIZATION: f64 = 1e-9;

/// The lower triangle of the KKT matrix without Z/X. Its first entries are the diagonal of P.
fn kkt_matrix(points: usize) -> Triplets<f64> {
    let mut kkt = Triplets::new(points + points / SPAN, points + points / SPAN);
    kkt.symmetry = Some(Symmetry::Symmetric);
    (0..points).for_each(|i| kkt.push(i, i, 2.0));
    (1..points).for_each(|i| kkt.push(i, i - 1, -1.0));
    (0..points).for_each(|i| kkt.push(points + i / SPAN, i, 1.0 / SPAN as f64));
    (points..kkt.rows).for_each(|i| kkt.push(i, i, -REGULARIZATION));
    kkt
}

/// The longest step up to 1 that keeps a vector clearly positive.
fn step_length(now: &[f64], change: &[f64]) -> f64 {
    now.iter()
        .zip(change)
        .filter(|&(_, &change)| change < 0.0)
        .fold(1.0, |step, (now, change)| step.min(-0.99 * now / change))
}

/// Finds the heights over this many spans, and checks the conditions for a minimum.
pub fn run(context: &SparseContext, spans: usize) -> Result<Vec<f64>> {
    let (n, kkt) = (spans * SPAN, kkt_matrix(spans * SPAN));
    let linear_part = context.upload(&kkt)?;
    let signs: Vec<i8> = (0..kkt.rows).map(|i| if i < n { 1 } else { -1 }).collect();
    // The method measures its own residuals, so an inexact step is better than none.
    let options = Options::new().quasi_definite(&signs, REGULARIZATION).best_effort(Recovery::Refinement);
    let mut solver = Solver::with_options(context, &linear_part, options)?;

    // x and y share one vector, as they do in the KKT system.
    let (mut xy, mut z, mut values) = (vec![1.0; kkt.rows], vec![1.0; n], kkt.values.clone());
    let constant = |i: usize| if i < n { 0.05 * (0.37 * i as f64).sin() } else { -HEIGHT };
    for _ in 0..50 {
        let mut residual = linear_part.multiply(&xy)?;
        (0..kkt.rows).for_each(|i| residual[i] += constant(i) + if i < n { 0.0 } else { REGULARIZATION * xy[i] });
        let gap = xy.iter().zip(&z).map(|(x, z)| x * z).sum::<f64>() / n as f64;
        if gap < 1e-12 {
            assert_abs_diff_eq!(residual[..n], z[..], epsilon = 1e-8);
            assert_abs_diff_eq!(residual[n..], vec![0.0; spans][..], epsilon = 1e-8);
            return Ok(xy[..n].to_vec());
        }

        (0..n).for_each(|i| values[i] = kkt.values[i] + z[i] / xy[i]);
        solver.refactor(&values)?;
        // A nonconvex problem would add to P's diagonal here, until no pivot has to be replaced.
        assert_eq!(solver.inertia()?, Inertia { positive: n, negative: spans, zero: 0 });
        assert!(!solver.report().regularized);

        let target = 0.1 * gap;
        let b: Vec<f64> = (0..kkt.rows).map(|i| if i < n { target / xy[i] } else { 0.0 } - residual[i]).collect();
        let change = solver.solve(&b)?;
        let z_change: Vec<f64> = (0..n).map(|i| (target - z[i] * change[i]) / xy[i] - z[i]).collect();
        let step = step_length(&xy[..n], &change).min(step_length(&z, &z_change));
        xy.iter_mut().zip(change).for_each(|(now, change)| *now += step * change);
        z.iter_mut().zip(z_change).for_each(|(now, change)| *now += step * change);
    }
    panic!("the method did not converge");
}

fn main() -> Result<()> {
    let device = std::env::args().nth(1).map_or(Ok(Device::Auto), |name| name.parse())?;
    let heights = run(&SparseContext::builder().device(device).build()?, 500)?;
    let resting = heights.iter().filter(|&&height| height < 1e-6).count();
    println!("at the minimum, {resting} of {} points rest on the floor", heights.len());
    Ok(())
}
