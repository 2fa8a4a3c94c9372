//! Calls that do not wait, and what `wait` says of them.

use sparsefront::{Buffer, Complex32, Counters, Device, Route};

use crate::mixed::springs;
use crate::support::*;

#[path = "../../examples/heat.rs"]
#[allow(dead_code, reason = "the example's `main`")]
mod heat;
#[path = "../../examples/modes.rs"]
#[allow(dead_code, reason = "the example's `main`")]
mod modes;

pub fn register(suite: &mut Suite) {
    for class in Class::all::<f64>() {
        let name = format!("f64::every_kernel_enqueued::{}", class.name());
        suite.on_routes(&name, &[], move |target| stays_on_device::<f64>(target, class, 4, 3));
        let name = format!("f64::enqueued_many::{}", class.name());
        suite.on_routes(&name, &[], move |target| stays_on_device::<f64>(target, class, target.size(3, 40), 35));
    }
    suite.on_routes("c32::every_kernel_enqueued", &[], |target| {
        stays_on_device::<Complex32>(target, Class::General, 4, 1)
    });
    suite.on_devices("f64::every_kernel_enqueued_refines", &[], refines);
    suite.on_routes("f64::every_kernel_enqueued_failure", &[], first_failure);
    suite.on_devices("f64::enqueued_factors_fail", &[], factors_fail);
    suite.on_routes("f64::enqueued_doubts", &[], doubts);
    suite.add("enqueued_left_looking_doubts", &[], left_looking_doubts);
    suite.on_routes("f64::enqueued_and_forgotten", &[], forgotten);
    suite.on_devices("f64::enqueued_on_other_routes", &[], other_routes);
    suite.on_devices("f64::example_modes", &[], |target| {
        // The example checks each mode that it finds. The coarser mesh is stiffer, and has fewer under the limit.
        assert_eq!(modes::run(target.context(), target.size(4, 30))?.len(), target.size(3, 4));
        Ok(())
    });
    // cudarc waits for the whole context, which would spoil a graph that another test is recording.
    suite.alone(|suite| suite.on_devices("f64::example_heat", &[], heat_stays_on_device));
}

#[track_caller]
fn failure(result: sparsefront::Result<()>) -> (u64, Error) {
    match result {
        Err(Error::Enqueued { call, cause }) => (call, *cause),
        other => panic!("expected the failure of an enqueued call, found {other:?}"),
    }
}

fn heat_stays_on_device(target: &Target) -> Outcome {
    let heat = heat::Heat::new(target.device, target.size(4, 32));
    let counted = heat.and_then(|mut heat| heat.run(1000)).unwrap_or_else(|error| panic!("{error}"));
    let reads = if target.device == Device::Cpu { 0 } else { 1000 / heat::STEPS_PER_WAIT as u64 };
    assert_eq!((counted.uploads, counted.downloads, counted.synchronizations), (0, reads, reads));
    assert!(counted.downloaded_bytes <= 256 * reads, "{counted:?}");
    Ok(())
}

/// Once warm, enqueued calls transfer nothing and never wait. The test makes its own context, so that no other test
/// moves the counters.
fn stays_on_device<T: Element>(target: &Target, class: Class, side: usize, cols: usize) -> Outcome {
    let (context, graph) = (target.builder().build()?, patterns::grid(side, 2));
    let all = [1, 2].map(|seed| scattered(&class.matrix::<T>(&graph, seed)));
    let options = class.options().route(target.route);
    let mut solver = Solver::with_options(&context, &context.upload(&all[0])?, options)?;
    let (n, b) = (graph.size, context.buffer(&known_solution(&all[0], cols).1)?);
    let values = [context.buffer(&all[0].values)?, context.buffer(&all[1].values)?];
    let mut x: [Buffer<T>; 2] = [context.zeros(n * cols), context.zeros(n * cols)];
    solver.factorize()?;
    for round in 0..2 {
        let before = context.counters();
        for (k, (values, x)) in (0..).zip(values.iter().zip(&mut x)) {
            assert_eq!(solver.enqueue_refactor(values)?.call(), 2 * k);
            solver.enqueue_solve(Columns::new(&b, n, cols), ColumnsMut::new(x, n, cols), 2)?;
        }
        assert!(round == 0 || context.counters().since(before) == Counters::default());
        solver.wait()?;
    }
    let (worst, steps) = (solver.report().backward_error.unwrap(), solver.report().refinement_steps);
    assert!(worst > 0.0 && worst <= refinement_threshold::<T>() && steps == 0, "{worst} after {steps} steps");
    for (a, x) in all.iter().zip(&x) {
        assert!(backward_error(a, x.as_slice()?, b.as_slice()?).componentwise <= refinement_threshold::<T>());
    }
    assert_eq!(bits(&solver.solve(Columns::new(&b, n, cols))?), bits(x[1].as_slice()?));
    assert_eq!(solver.report().factorizations, 5);
    target.assert_route(&solver);
    Ok(())
}

/// Factors in single precision need steps of refinement. Allowing more steps than are needed must not change x.
fn refines(target: &Target) -> Outcome {
    let a = definite::<f64>(&patterns::grid(4, 2), 1);
    let mut solver = target.solver_with(&a, Options::new().mixed_precision(true))?;
    let (b, mut x) = (target.context().buffer(&known_solution(&a, 1).1)?, target.context().zeros(a.rows));
    let (expected, steps) = (solver.solve(&b)?, solver.report().refinement_steps);
    solver.enqueue_refactor(&a.values)?;
    solver.enqueue_solve(&b, &mut x, steps + 3)?.wait()?;
    assert_eq!((bits(x.as_slice()?), solver.report().refinement_steps), (bits(&expected), steps));

    let (call, cause) = failure(solver.enqueue_solve(&b, &mut x, 0)?.wait());
    assert!(matches!((call, &cause), (0, Error::Inaccurate { backward_error: 1e-10..1e-5, .. })), "{cause}");
    let far = mapped(&a, |_, _, value| value * 1e60);
    assert!(matches!(failure(solver.enqueue_refactor(&far.values)?.wait()), (0, Error::Doubtful { .. })));
    assert!(solver.report().mixed_precision, "waiting repairs nothing");
    assert_eq!(solver.report().backward_error, None);
    check_solves(&mut solver, &far, 1)
}

fn first_failure(target: &Target) -> Outcome {
    let mut solver = target.solver(&parse::<f64>("1e-200 .; . 2"))?;
    let (mut b, mut x) = (vec![1.0; 2 * 34], target.context().zeros(2 * 34));
    solver.enqueue_solve(&[1.0, 1.0], &mut [0.0; 2], 1)?;
    b[2 * 33 + 1] = f64::NAN;
    solver.enqueue_solve(Columns::new(&b, 2, 34), ColumnsMut::new(&mut x, 2, 34), 1)?;
    solver.enqueue_solve(&[1e200, 1.0], &mut [0.0; 2], 1)?;
    // A synchronous call in between leaves the failure for the wait.
    assert_close(&solver.solve(&[0.0, 2.0])?, &[0.0, 1.0]);
    assert_bad_input(solver.enqueue_solve(&[1.0], &mut [0.0; 2], 1), "rows");
    assert_bad_input(solver.enqueue_refactor(&[1.0]), "number of values");
    assert!(matches!(failure(solver.wait()), (1, Error::NotFinite { row: 1, col: 33, .. })));
    solver.wait()?;
    let overflow = solver.enqueue_solve(&[1e200, 1.0], &mut [0.0; 2], 1)?.wait();
    assert!(matches!(failure(overflow), (0, Error::OutOfRange { col: 0 })));
    target.assert_route(&solver);
    Ok(solver.enqueue_solve(&[1.0, 1.0], &mut [0.0; 2], u32::MAX)?.wait()?)
}

/// Good values after the bad ones do not hide them, and the next synchronous call recovers with the last values.
fn factors_fail(target: &Target) -> Outcome {
    let a = parse::<f64>("4 1; 1 3");
    let fails = |values: [f64; 4]| -> Outcome<Error> {
        let mut solver = target.solver(&a)?;
        for values in [&a.values, &values[..], &a.values] {
            solver.enqueue_refactor(values)?;
            solver.enqueue_solve(&[5.0, 4.0], &mut [0.0; 2], 1)?;
        }
        let (call, cause) = failure(solver.wait());
        assert_eq!(call, 2);
        check_gives(&mut solver, &[5.0, 4.0], &[1.0, 1.0]).map(|()| cause)
    };
    assert!(matches!(fails([4.0, 1.0, 1.0, f64::INFINITY])?, Error::NotFinite { row: 1, col: 1, .. }));
    assert!(matches!(fails([4.0, 1.0, 2.0, 3.0])?, Error::NotSymmetric { .. }));
    assert!(matches!(fails([4.0, 1.0, 1.0, -3.0])?, Error::NotPositiveDefinite { col: 1 }));

    let mut solver = target.solver(&a)?;
    solver.factorize()?;
    solver.enqueue_refactor(&[1.0, 2.0, 2.0, 1.0])?;
    check_gives(&mut solver, &[5.0, 4.0], &[1.0, 2.0])?;
    assert!(matches!(failure(solver.wait()), (0, Error::NotPositiveDefinite { .. })));
    Ok(())
}

fn doubts(target: &Target) -> Outcome {
    let [firm, weak, floating] = [1.0, 1e-10, 4e-16].map(|ground| springs(3, ground, 1));
    let (b, x) = (known_solution(&floating, 1).1, &mut [0.0; 9]);
    for options in [cholesky(), Class::General.options()] {
        let mut solver = target.solver_with(&firm, options)?;
        solver.factorize()?;
        solver.enqueue_refactor(&floating.values)?;
        assert!(matches!(failure(solver.enqueue_solve(&b, &mut *x, 2)?.wait()), (0, Error::Doubtful { .. })));
        // A synchronous solve answers with a warning. An enqueued solve with the same factors then fails as doubtful.
        solver.solve(&b)?;
        assert!(solver.report().near_singular.is_some());
        target.assert_route(&solver);
        assert!(matches!(failure(solver.enqueue_solve(&b, &mut *x, 2)?.wait()), (0, Error::Doubtful { .. })));
    }

    // A probe at the wait can show that a small pivot is harmless, but only if those factors have not been replaced.
    let mut solver = target.solver_with(&firm, Class::General.options())?;
    solver.factorize()?;
    solver.enqueue_refactor(&weak.values)?;
    solver.enqueue_solve(&b, &mut *x, 2)?.wait()?;
    solver.enqueue_refactor(&weak.values)?;
    assert!(matches!(failure(solver.enqueue_refactor(&firm.values)?.wait()), (0, Error::Doubtful { .. })));
    Ok(())
}

/// The rows of the second matrix sum to zero, so it is singular. Yet with the first matrix's pivot order, none of its
/// pivots is small.
fn left_looking_doubts() -> Outcome {
    let first = [
        "0.3498174490728918 -0.5331146356932102 -0.11464174904048474 -0.006188245649091595 -0.8925771131313847",
        "0.3152453434282878 -0.4448841101930907 0.9668159181965854 -0.5970751393034077 -0.5694613741665344",
        "0.6042077489259687 -0.011730480114010566 0.5009424391161046 -0.40544741862168054 -0.9918612387278376",
        "-0.4184810063390154 0.31147388828489375 0.6406551186004112 -0.663446785534711 0.7238698569275295",
        "-0.2070125385911168 0.7457124005771929 0.8275201014371498 -0.7750306194932739 0.091976179726726",
    ];
    let floating = [
        "1.081920589308585 -0.4887613756596336 -0.42641120204697835 -0.08932613344035945 -0.07742187816151369",
        "-0.8819457140892561 3.1245741513097904 -0.8628356878689032 -0.9180109771924008 -0.4617817721592299",
        "-0.039686761548922034 -0.6415990593879555 1.8782945423612196 -0.3557317869215497 -0.8412769345027924",
        "-0.6159380436112667 -0.4739104687445648 -0.47783450011362283 2.373694268691755 -0.8060112562223007",
        "-0.6271379570678708 -0.22452943577857498 -0.7653859996155519 -0.4361739534953395 2.053227345957337",
    ];
    let [first, floating] = [first, floating].map(|rows| parse::<f64>(&rows.join(";")));
    let context = sparsefront::SparseContext::builder().device(sparsefront::Device::Cpu).build()?;
    let mut solver =
        Solver::with_options(&context, &context.upload(&first)?, Options::new().route(Route::LeftLooking))?;
    solver.factorize()?;
    solver.enqueue_refactor(&floating.values)?;
    let found = solver.enqueue_solve(&[1.0, 1.0, 1.0, 0.0, 1.0], &mut [0.0; 5], 4)?.wait();
    assert!(matches!(failure(found), (_, Error::Doubtful { .. })));
    Ok(())
}

fn forgotten(target: &Target) -> Outcome {
    let (context, a) = (target.context(), definite::<f64>(&patterns::grid(target.size(4, 40), 2), 1));
    let (mut solver, (expected, b), mut x) = (target.solver(&a)?, known_solution(&a, 1), context.zeros(a.rows));
    solver.factorize()?;
    #[allow(clippy::forget_non_drop, reason = "this must stay sound whatever the handle comes to hold")]
    {
        std::mem::forget(solver.enqueue_refactor(&context.buffer(&a.values)?)?);
        std::mem::forget(solver.enqueue_solve(&context.buffer(&b)?, &mut context.zeros(a.rows), 1)?);
        std::mem::forget(solver.enqueue_solve(&context.buffer(&b)?, &mut x, 1)?);
    }
    target.assert_route(&solver);
    drop(solver);
    assert_close(x.as_slice()?, &expected);
    Ok(())
}

fn other_routes(target: &Target) -> Outcome {
    let (context, a) = (target.context(), parse::<f64>("4 1; 2 3"));
    for (options, checked) in [(Options::new().route(Route::LeftLooking), true), (Options::new().check(false), false)] {
        let (mut solver, mut x) = (Solver::with_options(context, &context.upload(&a)?, options)?, context.zeros(2));
        solver.factorize()?;
        solver.enqueue_refactor(&context.buffer(&[8.0, 2.0, 4.0, 6.0])?)?;
        solver.enqueue_solve(&context.buffer(&[12.0, 16.0])?, &mut x, 1)?.wait()?;
        assert_close(x.as_slice()?, &[1.0, 2.0]);
        assert_eq!(solver.report().backward_error.is_some(), checked);
        assert!(matches!(failure(solver.enqueue_refactor(&[1.0; 4])?.wait()), (0, Error::Doubtful { .. })));
    }
    Ok(())
}
