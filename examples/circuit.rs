//! Circuit simulation by modified nodal analysis: `cargo run --example circuit [auto|cpu|cuda]`.
//!
//! A nonlinear transient simulation refactorizes one pattern at every Newton step. An AC sweep and a Monte Carlo run
//! each solve many circuits as one batch. All three are checked against closed-form answers.

use std::f64::consts::TAU;

use approx::assert_abs_diff_eq;
use sparsefront::{BatchSolver, Columns, Complex64, Device, Element, MatrixView, Result, Solver, SparseContext};

/// The ground node has no unknown, so stamps in its row and column are left out.
const GROUND: usize = usize::MAX;

/// A circuit's equations, as the list of entries that its elements add (their stamps), duplicates included.
///
/// The elements always stamp in the same order. So the rows and columns are uploaded only once, and later calls pass
/// only the values.
struct Stamps<T> {
    rows: Vec<usize>,
    cols: Vec<usize>,
    values: Vec<T>,
    b: Vec<T>,
}

impl<T: Element> Stamps<T> {
    /// Starts with a voltage source from node 0 to ground. Its current is the unknown after the nodes.
    fn driven(nodes: usize, volts: T) -> Self {
        let mut b = vec![T::default(); nodes];
        b.push(volts);
        Self { rows: vec![0, nodes], cols: vec![nodes, 0], values: vec![T::from_complex(1.0.into()); 2], b }
    }

    /// Adds a branch whose current is `admittance` × (v[from] − v[to]) + `current`.
    fn branch(&mut self, from: usize, to: usize, admittance: T, current: T) {
        for (row, other, current) in [(from, to, -current), (to, from, current)] {
            if row == GROUND {
                continue;
            }
            self.b[row] += current;
            for (col, value) in [(row, admittance), (other, -admittance)].into_iter().filter(|&(col, _)| col != GROUND)
            {
                self.rows.push(row);
                self.cols.push(col);
                self.values.push(value);
            }
        }
    }

    fn view(&self) -> MatrixView<'_, T> {
        MatrixView::triplets(self.b.len(), self.b.len(), &self.rows, &self.cols, &self.values)
    }
}

fn main() -> Result<()> {
    let device = std::env::args().nth(1).map_or(Ok(Device::Auto), |name| name.parse())?;
    let context = SparseContext::builder().device(device).build()?;
    transient(&context)?;
    ac_sweep(&context)?;
    monte_carlo(&context)
}

/// A step of voltage charges a capacitor through two diodes, by backward Euler.
fn transient(context: &SparseContext) -> Result<()> {
    const STEPS: usize = 1000;
    let (supply, farads, saturation, thermal, time_step) = (1.2_f64, 1e-6, 1e-12, 0.025, 1e-7);
    // Builds the equations for one time step, linearized at the voltages `v`. `before` holds the voltages of the last
    // step.
    let stamp = |v: &[f64], before: &[f64]| {
        let mut stamps = Stamps::driven(3, supply);
        for (anode, cathode) in [(0, 1), (1, 2)] {
            let across = v[anode] - v[cathode];
            let slope = saturation / thermal * (across / thermal).exp();
            stamps.branch(anode, cathode, slope, saturation * (across / thermal).exp_m1() - slope * across);
        }
        stamps.branch(2, GROUND, farads / time_step, -farads / time_step * before[2]);
        stamps
    };

    let mut v = vec![supply, supply / 2.0, 0.0, 0.0];
    let mut solver = Solver::new(context, &context.upload(stamp(&v, &v).view())?)?;
    let mut iterations = 0;
    for _ in 0..STEPS {
        // Newton's method: new values and a new right-hand side on the same pattern, until the voltages stop changing.
        let before = v.clone();
        let mut change = f64::INFINITY;
        while change > 1e-9 {
            iterations += 1;
            assert!(iterations <= 20 * STEPS, "Newton's method does not converge");
            let stamps = stamp(&v, &before);
            solver.refactor(&stamps.values)?;
            let next = solver.solve(&stamps.b)?;
            change = largest(next.iter().zip(&v).map(|(next, v)| next - v));
            v = next;
        }
    }

    // The closed form: if u is the voltage across both diodes and Vt the thermal voltage, 1 − exp(−u / 2Vt) decays
    // exponentially in time.
    let (both, time) = (2.0 * thermal, STEPS as f64 * time_step);
    let logarithm = (-(-supply / both).exp()).ln_1p() - saturation * time / (farads * both);
    let exact = supply + both * (-logarithm.exp_m1()).ln();
    println!("transient: {:.5} V after {iterations} Newton steps, against {exact:.5} V", v[2]);
    assert_abs_diff_eq!(v[2], exact, epsilon = 5e-4);
    Ok(())
}

/// Finds the gain of two RC low-pass stages at frequencies from 1 Hz to 1 MHz.
fn ac_sweep(context: &SparseContext) -> Result<()> {
    let (ohms, farads) = (1e3, 1e-7);
    let frequencies: Vec<_> = (0..=600).map(|k| Complex64::new(0.0, TAU * 10_f64.powf(f64::from(k) / 100.0))).collect();
    let stamp = |&s: &Complex64| {
        let mut stamps = Stamps::driven(3, Complex64::ONE);
        for node in [1, 2] {
            stamps.branch(node - 1, node, (1.0 / ohms).into(), Complex64::ZERO);
            stamps.branch(node, GROUND, s * farads, Complex64::ZERO);
        }
        stamps
    };
    let gains = solve_all(context, &frequencies.iter().map(stamp).collect::<Vec<_>>(), 2)?;

    let loss = frequencies.iter().map(|s| s * ohms * farads).map(|s_rc| 1.0 + 3.0 * s_rc + s_rc * s_rc);
    let error = largest(gains.iter().zip(loss).map(|(gain, loss)| (gain * loss - 1.0).norm()));
    println!("AC sweep: {} frequencies, with a relative error of at most {error:.1e}", gains.len());
    assert!(error < 1e-12);
    Ok(())
}

/// Finds the voltage at the middle of a string of resistors across 1 V, for many random draws of 1 kΩ ± 5%.
fn monte_carlo(context: &SparseContext) -> Result<()> {
    const RESISTORS: usize = 16;
    const TAP: usize = RESISTORS / 2;
    // A linear congruential generator, so that every run draws the same resistors.
    let mut state = 1_u64;
    let mut draw = |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        950.0 + 100.0 * state as f64 / u64::MAX as f64
    };
    let strings: Vec<[f64; RESISTORS]> = (0..4096).map(|_| std::array::from_fn(&mut draw)).collect();
    let stamp = |string: &[f64; RESISTORS]| {
        let mut stamps = Stamps::driven(RESISTORS, 1.0);
        for (node, ohms) in string.iter().enumerate() {
            stamps.branch(node, if node + 1 < RESISTORS { node + 1 } else { GROUND }, 1.0 / ohms, 0.0);
        }
        stamps
    };
    let taps = solve_all(context, &strings.iter().map(stamp).collect::<Vec<_>>(), TAP)?;

    let exact = strings.iter().map(|string| string[TAP..].iter().sum::<f64>() / string.iter().sum::<f64>());
    let error = largest(taps.iter().zip(exact).map(|(tap, exact)| tap - exact));
    let spread = (taps.iter().map(|tap| (tap - 0.5).powi(2)).sum::<f64>() / taps.len() as f64).sqrt();
    println!(
        "Monte Carlo: {} runs, {:.2} mV rms from nominal, with an error of at most {error:.1e} V",
        taps.len(),
        1e3 * spread
    );
    assert!(error < 1e-12);
    Ok(())
}

/// Solves many circuits with the same pattern as one batch, and returns the voltage of `node` in each.
fn solve_all<T: Element>(context: &SparseContext, circuits: &[Stamps<T>], node: usize) -> Result<Vec<T>> {
    let (first, count) = (&circuits[0], circuits.len());
    let values: Vec<T> = circuits.iter().flat_map(|stamps| &stamps.values).copied().collect();
    let b: Vec<T> = circuits.iter().flat_map(|stamps| &stamps.b).copied().collect();
    let mut batch = BatchSolver::new(context, &context.upload(first.view())?)?;
    // Each circuit is one column of values, and one column of right-hand sides.
    batch.refactor(Columns::new(&values, first.values.len(), count))?;
    let x = batch.solve(Columns::new(&b, first.b.len(), count))?;
    Ok(x.chunks(first.b.len()).map(|x| x[node]).collect())
}

/// The largest magnitude, or NaN if there is one among the errors.
fn largest(errors: impl Iterator<Item = f64>) -> f64 {
    errors.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}
