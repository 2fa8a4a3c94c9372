//! The left-looking route, and new values that need new pivots on every route.

use std::path::Path;

use sparsefront::market::{self, Matrix};
use sparsefront::{Device, Route, SparseContext};

use crate::public::SINGULAR;
use crate::support::*;

const ROUTES: [Route; 3] = [Route::Auto, Route::Fronts, Route::LeftLooking];

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: stale_pivots_on_each_route, pivots_are_kept_while_they_serve);
    each_type!(suite.on_devices: left_looking_reducible, left_looking_refusals, left_looking_drifting_scale);
    each_type!(suite.on_devices: left_looking_inertia, left_looking_buffers);
    suite.on_devices("automatic_route", &[], automatic_route);
    suite.on_gpu("f64::automatic_device_follows_the_work", &[], automatic_device);
    suite.on_devices("one_analysis_serves_each_route", &[], one_analysis_serves_each_route);
    suite.add("routes_as_text", &[], routes_as_text);
    suite.add("left_looking_rails_cause_no_fill", &[], rails_cause_no_fill);
    let (folder, needs) = (suite.machine.matrices.clone(), &[Need::Matrices]);
    let copy = folder.clone();
    suite.on_devices("oscillator_on_each_route", needs, move |target| oscillator(target, &copy));
    suite.add("left_looking_public_singular", needs, move || public_singular(&folder));
}

fn on_route<T: Element>(context: &SparseContext, route: Route, a: &Triplets<T>) -> sparsefront::Result<Solver<T>> {
    Solver::with_options(context, &context.upload(a)?, Options::new().route(route))
}

fn cpu() -> sparsefront::Result<SparseContext> {
    SparseContext::builder().device(Device::Cpu).build()
}

fn routes_as_text() -> Outcome {
    for (route, text) in ROUTES.into_iter().zip(["auto", "fronts", "left-looking"]) {
        assert_eq!((route.to_string().as_str(), text.parse::<Route>()?), (text, route));
    }
    assert_bad_input("right".parse::<Route>(), "unknown route 'right'");
    Ok(())
}

fn stale_pivots_on_each_route<T: Element>(target: &Target) -> Outcome {
    for route in ROUTES {
        let mut solver = on_route(target.context(), route, &parse::<T>("6 2; 3 5"))?;
        solver.factorize()?;
        for _ in 0..2 {
            solver.refactor(&parse::<T>("1e-18 2; 3 1e-18").values)?;
            assert_close(&solver.solve(&reals::<T>(&[4.0, 3.0]))?, &reals(&[1.0, 2.0]));
            let report = solver.report();
            assert_eq!(report.pivot_searches, 2 * u64::from(report.route == Route::LeftLooking), "{route}");
        }
    }
    Ok(())
}

fn pivots_are_kept_while_they_serve<T: Element>(target: &Target) -> Outcome {
    for route in ROUTES {
        let mut solver = on_route(target.context(), route, &parse::<T>("6 2; 3 5"))?;
        solver.factorize()?;
        let steps = [("7 2; 3 5", [11.0, 13.0], 1), ("0 2; 3 0", [4.0, 3.0], 2), ("7 0; 0 5", [7.0, 10.0], 3)];
        for (values, b, searches) in steps {
            solver.refactor(&parse::<T>(values).values)?;
            assert_close(&solver.solve(&reals::<T>(&b))?, &reals(&[1.0, 2.0]));
            let report = solver.report();
            assert_eq!(report.pivot_searches, searches * u64::from(report.route == Route::LeftLooking), "{route}");
        }
    }
    Ok(())
}

/// A shuffled block triangular matrix with dominant pivots. The seeds decide its pattern and its values.
fn reducible<T: Element>(pattern: u64, values: u64) -> Triplets<T> {
    let (mut random, mut values) = (Random(pattern), Random(values));
    let (n, per_row) = (1 + random.below(90), 1 + random.below(9));
    let (rows, cols, mut a, mut start) = (random.permutation(n), random.permutation(n), Triplets::new(n, n), 0);
    for k in 0..n {
        start = if random.below(5 * per_row) == 0 { k } else { start };
        a.push(rows[k], cols[k], values.element::<T>() * real::<T>(4.0 * per_row as f64));
        (0..per_row).for_each(|_| a.push(rows[k], cols[start + random.below(n - start)], values.element()));
    }
    a
}

fn left_looking_reducible<T: Element>(target: &Target) -> Outcome {
    (0..40).try_for_each(|seed| {
        case(seed, || {
            let mut solver = on_route(target.context(), Route::LeftLooking, &reducible::<T>(seed, 0))?;
            for a in [reducible::<T>(seed, 0), reducible(seed, 1)] {
                solver.refactor(&a.values)?;
                for (operation, cols) in OPERATIONS.into_iter().zip([35, 2, 1]) {
                    let b = Random(seed).vector::<T>(a.rows * cols);
                    let expected = dense_solve(&operated(&a.clone().cast(), operation), &widened(&b));
                    let found = solver.solve_as(operation, Columns::new(&b, a.rows, cols))?;
                    assert_within(&widened(&found), &expected, tolerance::<T>());
                    assert_eq!(solver.report().refinement_steps, 0);
                }
                let dense = nalgebra::DMatrix::from_vec(a.rows, a.rows, widened(&a.to_dense()?)).determinant();
                let Determinant { sign, log_modulus } = solver.determinant()?;
                assert_within(&[sign.to_complex() * log_modulus.exp()], &[dense], 10.0 * tolerance::<T>());
            }
            let report = solver.report();
            assert_eq!((report.device, report.method, report.pivot_searches), (Device::Cpu, Method::Lu, 1));
            Ok(())
        })
    })
}

fn left_looking_refusals<T: Element>(target: &Target) -> Outcome {
    let solver = |text| on_route(target.context(), Route::LeftLooking, &parse::<T>(text));
    assert_refused!(solver("1 .; 1 .")?.factorize(), Error::StructurallySingular { unknown: 1 });
    let (singular, mended) = ("1 2 1; 2 4 .; . . 3", parse::<T>("2 2 1; 2 5 .; . . 3"));
    let mut solver = solver(singular)?;
    for _ in 0..2 {
        assert_refused!(solver.refactor(&parse::<T>(singular).values), Error::Singular { unknown: 0 | 1 });
        solver.refactor(&mended.values)?;
        check_solves(&mut solver, &mended, 1)?;
    }
    for bad in [f64::NAN, f64::INFINITY] {
        let a = mapped(&mended, |row, col, value| if (row, col) == (0, 2) { bad.into() } else { value });
        assert_refused!(solver.refactor(&a.values), Error::NotFinite { row: 0, col: 2, .. });
    }
    let close = mapped(&parse::<T>(singular), |row, col, value| value + f64::from(row + col == 0) * 4.0 * T::EPSILON);
    solver.refactor(&close.values)?;
    assert!(matches!(solver.report().near_singular, Some(0 | 1)));
    Ok(())
}

/// The columns keep the scaling of the last search for pivots, which must not make a regular matrix look singular.
fn left_looking_drifting_scale<T: Element>(target: &Target) -> Outcome {
    let a = parse::<T>("6 2; 3 5");
    let mut solver = on_route(target.context(), Route::LeftLooking, &a)?;
    solver.factorize()?;
    solver.refactor(&mapped(&a, |_, col, value| value * [1.0, 1e-20][col]).values)?;
    assert_eq!(solver.report().near_singular, None);
    assert!(solver.reciprocal_condition()? > 0.1);
    Ok(())
}

fn left_looking_inertia<T: Element>(target: &Target) -> Outcome {
    let mut solver = on_route(target.context(), Route::LeftLooking, &parse::<T>(". 2 .; 2 . .; . . -5"))?;
    assert_eq!(solver.inertia()?, Inertia { positive: 1, negative: 2, zero: 0 });
    assert_eq!(solver.report().route, Route::LeftLooking);
    on_route(target.context(), Route::LeftLooking, &Triplets::<T>::new(0, 0))?.solve(&Vec::new())?;
    Ok(())
}

fn left_looking_buffers<T: Element>(target: &Target) -> Outcome {
    let (context, a) = (target.context(), reducible::<T>(1, 1));
    let mut solver = on_route(context, Route::LeftLooking, &reducible::<T>(1, 0))?;
    solver.factorize()?;
    solver.refactor(&context.buffer(&a.values)?)?;
    let (expected, b) = known_solution(&a, 1);
    let mut x = context.buffer(&b)?;
    solver.solve_into(&context.buffer(&b)?, &mut x)?;
    assert_close(&x.to_vec()?, &expected);
    Ok(())
}

fn unsymmetric(graph: &patterns::Graph) -> Triplets<f64> {
    mapped(&whole(&definite(graph, 1)), |row, col, value| if row < col { value / 2.0 } else { value })
}

fn automatic_route(target: &Target) -> Outcome {
    let sparse = if target.device == Device::Cpu { Route::LeftLooking } else { Route::Fronts };
    for (a, route) in [
        (unsymmetric(&patterns::chain(100)), sparse),
        (unsymmetric(&patterns::dense(100)), Route::Fronts),
        (definite(&patterns::chain(100), 1), Route::Fronts),
    ] {
        let mut solver = on_route(target.context(), Route::Auto, &a)?;
        check_solves(&mut solver, &a, 1)?;
        assert_eq!((solver.report().route, solver.report().device), (route, target.device));
    }
    Ok(())
}

fn automatic_device(target: &Target) -> Outcome {
    let context = SparseContext::builder().device(Device::Auto).build()?;
    // Asking for the handles starts CUDA, so no solver waits for that.
    assert!(context.raw_handles().is_some());
    let place = |solver: &Solver<f64>| (solver.report().route, solver.report().device);
    let mut small = on_route(&context, Route::Auto, &unsymmetric(&patterns::chain(100)))?;
    small.factorize()?;
    assert_eq!(place(&small), (Route::LeftLooking, Device::Cpu));

    // Many small pieces, of which the last can be made singular but for one rounding.
    let mut a = Triplets::new(20_000, 20_000);
    for at in (0..a.rows).step_by(2) {
        let block = if at + 2 < a.rows { [4.0, 1.0, 2.0, 3.0] } else { [1.0, -1.0, -1.0, 2.0] };
        (0..4).for_each(|k| a.push(at + k / 2, at + k % 2, block[k]));
    }
    let (mut solver, mut weak) = (on_route(&context, Route::Auto, &a)?, a.clone());
    check_solves(&mut solver, &a, 1)?;
    assert_eq!(place(&solver), (Route::Fronts, target.device));
    weak.values[a.values.len() - 1] = 1.0 + f64::EPSILON;
    solver.refactor(&weak.values)?;
    solver.solve(&known_solution(&weak, 1).1)?;
    assert_eq!(place(&solver), (Route::Fronts, Device::Cpu));
    solver.refactor(&a.values)?;
    check_solves(&mut solver, &a, 1)?;
    assert_eq!(place(&solver), (Route::LeftLooking, Device::Cpu));
    Ok(())
}

fn one_analysis_serves_each_route(target: &Target) -> Outcome {
    let (context, a) = (target.context(), unsymmetric(&patterns::grid(6, 2)));
    for (made_for, route) in ROUTES.into_iter().flat_map(|made_for| ROUTES.map(|route| (made_for, route))) {
        let analysis = on_route(context, made_for, &a.clone().cast::<Complex64>())?.analyse()?;
        let options = Options::new().route(route).analysis(&analysis);
        let mut solver = Solver::with_options(context, &context.upload(&a)?, options)?;
        check_solves(&mut solver, &a, 1)?;
        assert_eq!(solver.report().analyses, 0);
    }
    // The caller's ordering holds within each block, and the blocks keep their own order.
    let options = Options::new().route(Route::LeftLooking).ordering(Ordering::Given(vec![2, 1, 0]));
    let mut solver = Solver::with_options(context, &context.upload(&parse::<f64>("4 1 1; 1 3 .; . . 2"))?, options)?;
    assert_eq!(solver.analyse()?.permutation(), [1, 0, 2]);
    check_gives(&mut solver, &[9.0, 7.0, 6.0], &[1.0, 2.0, 3.0])
}

fn rails_cause_no_fill() -> Outcome {
    let a = unsymmetric(&patterns::arrow(100_000, 2));
    let mut solver = on_route(&cpu()?, Route::Auto, &a)?;
    let (x, b) = known_solution(&a, 1);
    assert_within(&widened(&solver.solve(&b)?), &widened(&x), 1e-9);
    assert_eq!((solver.report().route, solver.report().factor_entries), (Route::LeftLooking, a.values.len() as u64));
    Ok(())
}

/// Solves with A and Aᵀ for the solution x[i] = 1 + (i mod 7) / 7.
fn check_accurate<T: Element>(solver: &mut Solver<T>, a: &Triplets<T>) -> Outcome {
    for operation in [Operation::Plain, Operation::Transpose] {
        let a = operated(a, operation);
        let b = product(&a, &(0..a.cols).map(|at| real(1.0 + (at % 7) as f64 / 7.0)).collect::<Vec<_>>());
        let error = backward_error(&a, &solver.solve_as(operation, &b)?, &b);
        assert!(error.normwise <= 1e-13, "{operation:?}: {error:?}");
    }
    Ok(())
}

fn oscillator(target: &Target, folder: &Path) -> Outcome {
    let read = |name| market::read(folder.join(name))?.into_triplets::<f64>();
    let (first, last) = (read("oscil_dcop_01.mtx.gz")?, read("oscil_dcop_33.mtx.gz")?);
    assert_eq!((&first.row_indices, &first.col_indices), (&last.row_indices, &last.col_indices));
    ROUTES.into_iter().try_for_each(|route| {
        let mut solver = on_route(target.context(), route, &first)?;
        [&first, &last, &first].into_iter().try_for_each(|a| {
            solver.refactor(&a.values)?;
            case(route, || check_accurate(&mut solver, a))
        })
    })
}

/// Factorizing alone must show that these are singular. The `public` module solves with all the square matrices.
fn public_singular(folder: &Path) -> Outcome {
    fn check<T: Element>(a: &Triplets<T>) -> Outcome {
        let mut solver = on_route(&cpu()?, Route::LeftLooking, a)?;
        match solver.factorize() {
            Ok(()) => assert!(solver.report().near_singular.is_some()),
            refused => assert_refused!(refused, Error::Singular { .. } | Error::StructurallySingular { .. }),
        }
        Ok(())
    }
    SINGULAR.into_iter().try_for_each(|name| {
        case(name, || match crate::public::read(folder, name)? {
            Matrix::Real(a) => check(&a),
            Matrix::Complex(a) => check(&a),
        })
    })
}
