//! Conjugate gradients and FGMRES on old factors.

use sparsefront::{Convergence, Device, Krylov};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite.on_devices("f64::krylov_on_old_factors", &[], on_old_factors::<f64>);
    suite.on_devices("c32::krylov_on_old_factors", &[], on_old_factors::<sparsefront::Complex32>);
    suite.on_devices("f64::krylov_sees_past_a_penalty", &[], sees_past_a_penalty);
    suite.on_devices("f64::krylov_edges", &[], edges);
    suite.on_devices("f64::krylov_sees_past_rounding", &[], sees_past_rounding);
    suite.on_gpu("f64::krylov_waits_only_to_read", &[], waits_only_to_read);
}

fn methods<T: Element>() -> [Krylov<T>; 2] {
    [Krylov::conjugate_gradients(), Krylov::fgmres(20)]
}

/// ‖D (b − A x)‖₂ / ‖D b‖₂.
fn residual<T: Element>(a: &Triplets<T>, x: &[T], b: &[T]) -> f64 {
    let (mut r, mut peaks, x) = (widened(b), vec![0.0; a.rows], widened(x));
    each_entry(a, |row, col, value| {
        r[row] -= value * x[col];
        peaks[row] = value.norm().max(peaks[row]);
    });
    let norm = |v: &[Complex64]| v.iter().zip(&peaks).map(|(v, peak)| (v / peak).norm_sqr()).sum::<f64>().sqrt();
    norm(&r) / norm(&widened(b))
}

/// Solves from zero with the values of `entries` and the solver's factors, and checks what is reported.
fn check<T: Element>(
    target: &Target,
    krylov: &mut Krylov<T>,
    solver: &mut Solver<T>,
    entries: &Triplets<T>,
) -> Outcome<usize> {
    let (context, b) = (target.context(), known_solution(entries, 1).1);
    let mut blank = entries.clone();
    blank.values.fill(T::default());
    let (mut a, mut x) = (context.upload(&blank)?, context.zeros(b.len()));
    a.set_values(&context.buffer(&entries.values)?)?;
    let Convergence { steps, residual: reported, .. } = krylov.solve(&a, solver, &context.buffer(&b)?, &mut x)?;
    let found = residual(entries, x.as_slice()?, &b);
    assert!(found <= by_precision::<T>(1e-4, 1e-8), "the residual is {found:e}");
    assert_abs_diff_eq!(reported, found, epsilon = 8.0 * T::EPSILON);
    assert_eq!(krylov.solve(&a, solver, &context.buffer(&b)?, &mut x)?.steps, 0);
    Ok(steps)
}

/// Each entry off the diagonal is scaled by up to `1 ± change`.
fn drifted<T: Element>(a: &Triplets<T>, change: f64) -> Triplets<T> {
    let mut drifted = a.clone();
    for (k, value) in drifted.values.iter_mut().enumerate().filter(|(k, _)| a.row_indices[*k] != a.col_indices[*k]) {
        *value *= real::<T>(1.0 + change * (k as f64).sin());
    }
    drifted
}

fn on_old_factors<T: Element>(target: &Target) -> Outcome {
    let side = if target.device == Device::Cpu { 20 } else { target.size(6, 100) };
    let symmetric = definite::<T>(&patterns::grid(side, 2), 1);
    let runs =
        [(Krylov::conjugate_gradients(), symmetric.clone()), (Krylov::fgmres(3), drifted(&whole(&symmetric), 0.3))];
    for (mut krylov, old) in runs {
        let (mut solver, far) = (target.solver(&old)?, drifted(&old, 0.5));
        let mut steps = Vec::new();
        for new in [&old, &drifted(&old, 0.01), &far] {
            steps.push(check(target, &mut krylov, &mut solver, new)?);
        }
        assert!(steps[0] == 1 && steps[0] < steps[1] && steps[1] < steps[2] && steps[2] < 20, "{krylov:?} {steps:?}");
        let mut krylov = krylov.read_every(2);
        assert!(check(target, &mut krylov, &mut solver, &far)?.abs_diff(steps[2]) <= 1);
        solver.refactor(&far.values)?;
        assert_eq!(check(target, &mut krylov, &mut solver, &far)?, 2);
    }

    // A change of rank 2 takes both methods three steps, which a mistake in their recurrences would miss.
    let mut changed = symmetric.clone();
    changed.values.iter_mut().rev().take(2).zip([3.0, 9.0]).for_each(|(value, by)| *value *= real::<T>(by));
    for mut krylov in methods() {
        assert_eq!(check(target, &mut krylov, &mut target.solver(&symmetric)?, &changed)?, 3);
    }
    Ok(())
}

/// The first row has a penalty of 1e30, beside which an unscaled residual would not show that the others are unsolved.
fn sees_past_a_penalty(target: &Target) -> Outcome {
    let old = with_entry(&definite::<f64>(&patterns::grid(5, 2), 1), (0, 0), 1e30.into());
    for mut krylov in methods() {
        assert!(check(target, &mut krylov, &mut target.solver(&old)?, &drifted(&old, 0.5))? > 3);
    }
    Ok(())
}

fn sees_past_rounding(target: &Target) -> Outcome {
    let (context, floating) = (target.context(), parse::<f64>("3 -1 -2; -1 2 -1; -2 -1 3"));
    let (a, b) = (context.upload(&floating)?, context.buffer(&[1.0, 0.0, 0.0])?);
    for mut krylov in methods() {
        // The system has no solution, but A x can round to b once x is large enough.
        for guess in [0.0, 3e15] {
            let found = krylov.solve(&a, &mut target.solver(&floating)?, &b, &mut context.buffer(&[guess; 3])?);
            assert!(matches!(found, Err(Error::NotConverged { .. } | Error::Singular { .. })), "{found:?}");
        }
    }
    Ok(())
}

fn edges(target: &Target) -> Outcome {
    let (context, mut solver) = (target.context(), target.solver(&parse::<f64>("1 . .; . 1 .; . . 1"))?);
    for krylov in methods() {
        let mut krylov = krylov.read_every(4);
        let mut solve = |krylov: &mut Krylov<f64>, a: &str, b: &[f64], guess: f64| {
            let (a, mut x) = (context.upload(&parse::<f64>(a))?, context.buffer(&[guess; 3])?);
            krylov.solve(&a, &mut solver, &context.buffer(b)?, &mut x).and_then(|_| x.to_vec())
        };
        // The steps after an exact solution divide zero by zero.
        let (identity, regular) = ("1 . .; . 1 .; . . 1", "2 1 .; 1 3 1; . 1 4");
        assert_eq!(solve(&mut krylov, identity, &[0.0, 4.0, 0.0], f64::NAN)?, [0.0, 4.0, 0.0]);
        assert_eq!(solve(&mut krylov, regular, &[0.0; 3], 1.0)?, [0.0; 3]);
        for unit in [1e-250, 1e250] {
            assert_close(&solve(&mut krylov, regular, &[3.0, 5.0, 5.0].map(|b| b * unit), 0.0)?, &[unit; 3]);
        }
        assert_refused!(solve(&mut krylov, regular, &[1e-320, 0.0, 0.0], 0.0), Error::OutOfRange { .. });
        assert_refused!(solve(&mut krylov, "1 1 .; 1 1 .; . . 1", &[1.0, 2.0, 3.0], 0.0), Error::NotConverged { .. });
        assert_refused!(solve(&mut krylov, regular, &[1.0, f64::NAN, 0.0], 0.0), Error::NotFinite { row: 1, .. });
        let infinite = solve(&mut krylov, "1 . .; . 1 inf; . . 1", &[1.0; 3], 0.0);
        assert_refused!(infinite, Error::NotFinite { operand: "matrix", row: 1, col: 2 });
        assert_bad_input(solve(&mut krylov, regular, &[1.0; 2], 0.0), "rows of the right-hand side");
        assert_bad_input(solve(&mut krylov, "1", &[1.0], 0.0), "rows of the preconditioner");
        let mut krylov = krylov.max_steps(1);
        assert_refused!(solve(&mut krylov, regular, &[1.0, 0.0, 0.0], 0.0), Error::NotConverged { steps: 1, .. });
        assert_bad_input(solve(&mut krylov.tolerance(f64::NAN), regular, &[1.0; 3], 0.0), "the tolerance is NaN");
        assert_bad_input(solve(&mut Krylov::fgmres(0), regular, &[1.0; 3], 0.0), "at least 1");
    }
    let (tall, b) = (context.upload(&Triplets::<f64>::new(3, 2))?, context.zeros(3));
    assert_refused!(Krylov::fgmres(1).solve(&tall, &mut solver, &b, &mut context.zeros(2)), Error::NotSquare { .. });
    Ok(())
}

/// The host waits only to read the residual: between steps, once for the guess, and once for the answer.
fn waits_only_to_read(target: &Target) -> Outcome {
    let (context, old) = (target.builder().build()?, definite::<f64>(&patterns::grid(target.size(5, 100), 2), 1));
    let (mut a, new) = (context.upload(&old)?, context.buffer(&drifted(&old, 0.5).values)?);
    let (mut solver, b) = (Solver::new(&context, &a)?, context.buffer(&known_solution(&old, 1).1)?);
    for krylov in methods() {
        let (mut krylov, mut x, mut answers) = (krylov.read_every(16), context.zeros(b.len()), Vec::new());
        for warm in [false, true] {
            let before = context.counters();
            a.set_values(&new)?;
            context.scale(0.0, &mut x)?;
            assert_eq!(krylov.solve(&a, &mut solver, &b, &mut x)?.steps, 16);
            let added = context.counters().since(before);
            assert!(!warm || [added.uploads, added.downloads, added.synchronizations] == [0, 3, 3], "{added:?}");
            answers.push(x.to_vec()?);
        }
        assert!(bits(&answers[0]) == bits(&answers[1]), "another run differs");
    }
    Ok(())
}
