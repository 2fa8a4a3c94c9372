//! That `Ok` means an accurate answer, on seeded random systems with missing diagonals, bad scaling and near
//! singularity.

use std::collections::BTreeMap;

use sparsefront::{BatchSolver, ErrorKind};

use crate::harness::Stop;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_routes, pivoted: random_systems);
    suite.on_devices("unsolved_probes", &[], unsolved_probes);
}

/// A matrix with entries near 1, and whether it was made exactly singular.
pub fn draw(class: Class, complex: bool, random: &mut Random) -> (Triplets<Complex64>, bool) {
    let size = [1 + random.below(8), 5 + random.below(40), 60 + random.below(80)][random.below(5) / 2];
    // Small integers cancel exactly, as the entries of incidence matrices do.
    let integers = random.below(2) == 0;
    let mirror = |value: Complex64| if class == Class::Indefinite { value.conj() } else { value };
    let mut entries = BTreeMap::new();
    let mut add = |row: usize, col: usize, random: &mut Random| {
        let mut value = random.element::<Complex64>();
        value = if integers { Complex64::new(value.re.round(), value.im.round()) } else { value };
        value.im *= f64::from(complex && (row != col || class != Class::Indefinite));
        entries.insert((row, col), value);
        if class != Class::General {
            entries.insert((col, row), mirror(value));
        }
    };
    // A transversal keeps the pattern regular.
    let order = random.permutation(size);
    match class {
        Class::General => order.iter().enumerate().for_each(|(row, &col)| add(row, col, random)),
        _ => order.chunks(2).for_each(|pair| add(pair[0], pair[pair.len() - 1], random)),
    }
    for _ in 0..random.below(3 * size) {
        add(random.below(size), random.below(size), random);
    }
    let diagonals = random.below(3);
    for at in 0..size {
        if random.below(2) < diagonals {
            add(at, at, random);
        }
    }

    // The last row and column become copies of the first, exactly or but for a small change on the diagonal.
    let (last, mut singular) = (size - 1, false);
    if size > 1 && random.below(3) == 0 {
        entries.retain(|&(row, col), _| row != last && col != last);
        let twin = |at| if at == 0 { last } else { at };
        for ((row, col), value) in entries.clone() {
            entries.extend([(twin(row), col), (row, twin(col)), (twin(row), twin(col))].map(|place| (place, value)));
        }
        singular = random.below(3) == 0;
        if !singular {
            *entries.entry((last, last)).or_default() += 10_f64.powf(random.between(-17.0, -2.0));
        }
    }
    let mut a = Triplets::new(size, size);
    entries.into_iter().for_each(|((row, col), value)| a.push(row, col, value));
    (a, singular)
}

pub fn solve_in_batch<T: Element>(target: &Target, a: &Triplets<T>, b: &[T]) -> Outcome<Vec<T>> {
    let mut batch = BatchSolver::new(target.context(), &target.context().upload(a)?)?;
    batch.refactor(&a.values)?;
    Ok(batch.solve(b)?)
}

/// What the seeds of one test came to.
#[derive(Default)]
struct Tallies {
    /// The systems that are well conditioned before scaling. Every solve with one of them must succeed.
    well_conditioned: Tally,
    /// Among the well-conditioned systems, those that never drew a warning.
    no_warning: Tally,
    /// Among all systems, those whose three solves all succeeded.
    answered: Tally,
}

fn check_seed<T: Element>(target: &Target, class: Class, seed: u64, tallies: &mut Tallies) -> Outcome {
    let random = &mut Random(seed);
    let (unscaled, singular) = draw(class, T::IS_COMPLEX, random);
    let (n, unscaled) = (unscaled.rows, unscaled.cast::<T>());
    let dense = Dense::new(&unscaled);
    let reciprocal = dense.reciprocal_condition();
    let well_conditioned = reciprocal >= by_precision::<T>(1e-3, 1e-8);

    // Powers of two change no digit, so the references hold for the scaled matrix.
    let octaves = [0.0, 10.0, by_precision::<T>(25.0, 100.0)][random.below(3)];
    let mut scales = || (0..n).map(|_| random.between(-octaves, octaves).round().exp2()).collect::<Vec<_>>();
    let rows = scales();
    let cols = if class == Class::General { scales() } else { rows.clone() };
    let a = mapped(&unscaled, |row, col, value| value * rows[row] * cols[col]);
    let ordering = [Ordering::Auto, Ordering::Natural, Ordering::NestedDissection][random.below(3)].clone();
    let options = Options::new().ordering(ordering);
    let mut solver = target.solver_with(&a, options.clone())?;
    if random.below(3) == 0 {
        // This solver has first factorized other values, so its scaling and pivots are stale.
        solver = target
            .solver_with(&mapped(&unscaled, |row, col, value| value / (1 + (row * col) % 97).pow(3) as f64), options)?;
        assert!(solver.factorize().err().is_none_or(|error| error.kind() == ErrorKind::Numerical));
        assert!(solver.refactor(&a.values).err().is_none_or(|error| error.kind() == ErrorKind::Numerical));
    }

    let (mut answered, mut warned) = (true, false);
    let other = OPERATIONS[1 + random.below(2)];
    for (operation, sparse) in [(Operation::Plain, false), (other, false), (OPERATIONS[seed as usize % 2], true)] {
        let (inward, outward) = if operation == Operation::Plain { (&rows, &cols) } else { (&cols, &rows) };
        let scaled = |v: &[T], by: &[f64]| v.iter().zip(by).map(|(&v, &by)| v * real::<T>(by)).collect::<Vec<_>>();
        let unscaled = operated(&unscaled, operation);
        let mut unscaled_b = if random.below(2) == 0 { known_solution(&unscaled, 1).1 } else { random.vector(n) };
        unscaled_b.iter_mut().filter(|_| sparse && random.below(4) > 0).for_each(|b| *b = T::default());
        let b = scaled(&unscaled_b, inward);
        let outcome = solver.solve_as(operation, &b);
        let report = solver.report();
        answered &= outcome.is_ok();
        warned |= report.near_singular.is_some();
        let about = format!(
            "{n} rows, rcond {reciprocal:.0e}, {octaves} octaves, {operation:?}, sparse b: {sparse}, {:?}",
            report.rungs.names().collect::<Vec<_>>()
        );
        match outcome {
            Ok(x) => {
                target.assert_route(&solver);
                let error = backward_error(&operated(&a, operation), &x, &b);
                assert!(error.relaxed <= tolerance::<T>(), "Ok with {error:?}: {about}");
                assert!(!singular || report.near_singular.is_some(), "singular, but a plain success: {about}");
                if !well_conditioned {
                    continue;
                }
                // Scaling must not blind the check, so x must also solve the system as it was before scaling.
                let mut answers = vec![("solver", x)];
                if octaves > 10.0 && operation == Operation::Plain {
                    answers.push(("batch", solve_in_batch(target, &a, &b)?));
                }
                for (name, x) in answers {
                    let error = backward_error(&unscaled, &scaled(&x, outward), &unscaled_b).normwise;
                    assert!(error <= 100.0 * tolerance::<T>(), "the {name}'s unscaled error is {error:e}: {about}");
                }
            }
            Err(error) => assert!(!well_conditioned && error.kind() == ErrorKind::Numerical, "{error:?}: {about}"),
        }
    }
    tallies.well_conditioned.record(well_conditioned);
    tallies.answered.record(answered);
    if well_conditioned {
        tallies.no_warning.record(!warned);
        if class == Class::Indefinite {
            assert_eq!(solver.inertia()?, dense.inertia(), "{n} rows, {octaves} octaves");
        }
        let mut determinant = dense.determinant();
        determinant.log_modulus += rows.iter().chain(&cols).map(|scale| scale.ln()).sum::<f64>();
        assert_determinant(solver.determinant()?, determinant, by_precision::<T>(1e-1, 1e-5));
    }
    Ok(())
}

fn random_systems<T: Element>(target: &Target, class: Class) -> Outcome {
    let (mut tallies, mut failures) = (Tallies::default(), Vec::new());
    for seed in 0..seeds(target.size(12, 100))? {
        if let Err(Stop::Failed(cause)) = case(seed, || check_seed::<T>(target, class, seed, &mut tallies)) {
            failures.push(format!("seed {cause}"));
        }
    }
    tallies.well_conditioned.assert_share(by_precision::<T>(0.5, 0.62), "systems were well conditioned");
    tallies.no_warning.assert_share(0.99, "well-conditioned systems were solved without a warning");
    tallies.answered.assert_share(by_precision::<T>(0.64, 0.71), "systems were solved");
    if failures.is_empty() { Ok(()) } else { Err(Stop::Failed(failures.join("\n"))) }
}

/// These matrices are singular, and threshold pivoting leaves them a pivot near ε². Not every probe can then be solved.
fn unsolved_probes(target: &Target) -> Outcome {
    let mut tallies = Tallies::default();
    for seed in [539, 671] {
        check_seed::<f64>(target, Class::Indefinite, seed, &mut tallies)?;
    }
    check_seed::<Complex64>(target, Class::Indefinite, 673, &mut tallies)?;
    for seed in [3735, 5167] {
        check_seed::<Complex64>(target, Class::ComplexSymmetric, seed, &mut tallies)?;
    }
    Ok(())
}
