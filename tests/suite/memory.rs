//! The memory estimate, against the peaks that the host's allocator and the GPU's memory manager record.

use sparsefront::testing::{Tuning, tuned};
use sparsefront::{Analysis, BatchSolver, Device, MemoryManager, Route, Schur, SparseContext, model};

use crate::harness::heap::{LIVE, PEAK, on_one_thread};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite.alone(|suite| {
        suite.on_devices("f64::estimate::fronts", &[], fronts);
        suite.on_devices("f64::estimate::qr", &[], qr);
        suite.on_devices("estimate::other_types", &[], other_types);
        suite.on_devices("estimate::schur_and_batch", &[], schur_and_batch);
        suite.on_gpu("estimate::schur_stays_on_the_gpu", &[], schur_stays_on_the_gpu);
        suite.on_gpu("estimate::allocates_nothing", &[], allocates_nothing);
    });
    suite.add("estimate::left_looking", &[], left_looking);
    suite.add("estimate::follows_the_solver", &[], follows_the_solver);
}

/// Uploads, estimates, factorizes, refactorizes and solves, and compares the peaks since the estimate with it.
fn check<T: Element>(target: &Target, a: &Triplets<T>, options: Options, columns: usize) -> Outcome {
    let (context, manager) = (target.context(), MemoryManager::of_gpu(0));
    let (b, mut x) = (Random(1).vector::<T>(a.rows * columns), vec![T::default(); a.cols * columns]);
    let mut run = || -> Outcome<_> {
        let (host, device) = (LIVE.get(), manager.used());
        let mut solver = Solver::with_options(context, &context.upload(a)?, options.clone())?;
        let (uploaded, estimate) = (manager.used(), solver.estimate(columns)?);
        assert_eq!(manager.used(), uploaded);
        manager.reset_peak();
        PEAK.set(LIVE.get());
        solver.factorize()?;
        solver.refactor(&a.values)?;
        solver.solve_into(Columns::new(&b, a.rows, columns), ColumnsMut::new(&mut x, a.cols, columns))?;
        let report = solver.report();
        assert_eq!((report.method, report.route), (estimate.method, estimate.route));
        assert!(report.route == Route::LeftLooking || report.factor_entries == estimate.factor_entries);
        Ok((estimate, (PEAK.get() - host) as u64, manager.peak() - device))
    };
    // The first run allocates what the thread and the context keep for later, so the second is the one measured.
    let (estimate, host, device) = run().and_then(|_| run())?;
    let assert_near = |name: &str, estimate: u64, peak: u64, share: f64, slack: f64| {
        let (what, ratio) = (format!("{} by {}, {columns} columns", a.rows, a.cols), estimate as f64 / peak as f64);
        assert!(estimate.abs_diff(peak) as f64 <= share * peak as f64 + slack, "{name} of {what}: {ratio} of {peak}");
    };
    if target.device == Device::Cpu {
        assert_near("host", estimate.cpu_bytes, host, if estimate.route == Route::Fronts { 0.03 } else { 0.1 }, 0.0);
    } else {
        assert!(estimate.gpu_bytes >= device, "{} bytes would not do for {device}", estimate.gpu_bytes);
        assert_near("device", estimate.gpu_bytes, device, 0.01, 4096.0);
        assert_near("host", estimate.gpu_host_bytes, host, 0.1, 8192.0);
    }
    Ok(())
}

fn schur_and_batch(target: &Target) -> Outcome {
    let (context, manager, width) = (target.context(), MemoryManager::of_gpu(0), side(target, 30, 300));
    let (mesh, small) = (model::poisson2d(width)?, model::poisson2d(8)?);
    let (chosen, values, b) = (Vec::from_iter(0..2 * width), small.values.repeat(100), vec![1.0; mesh.rows.max(6400)]);
    let (mut x, mut g) = (b.clone(), vec![0.0; chosen.len()]);
    let mut run = |is_batch: bool| -> Outcome<_> {
        let (host, device) = (LIVE.get(), manager.used());
        let mut schur = (!is_batch).then(|| Schur::new(context, &context.upload(&mesh)?, &chosen)).transpose()?;
        let mut batch = is_batch.then(|| BatchSolver::new(context, &context.upload(&small)?)).transpose()?;
        let estimate =
            schur.as_mut().map(|schur| schur.estimate(1)).or(batch.as_ref().map(|batch| batch.estimate(100, 1)));
        manager.reset_peak();
        PEAK.set(LIVE.get());
        if let Some(schur) = &mut schur {
            schur.condense_into(&b[..mesh.rows], &mut g)?;
            schur.complement()?;
        } else if let Some(batch) = &mut batch {
            batch.refactor(Columns::new(&values, small.values.len(), 100))?;
            batch.solve_into(Columns::new(&b[..6400], 64, 100), ColumnsMut::new(&mut x[..6400], 64, 100))?;
        }
        let estimate = estimate.expect("one of the two was made")?;
        Ok(match target.device {
            Device::Cpu => estimate.cpu_bytes as f64 / (PEAK.get() - host) as f64,
            _ => estimate.gpu_bytes as f64 / (manager.peak() - device) as f64,
        })
    };
    on_one_thread(|| {
        for is_batch in [false, true] {
            let ratio = run(is_batch).and_then(|_| run(is_batch))?;
            assert!((0.9..1.15).contains(&ratio), "{ratio} of the peak, for a batch: {is_batch}");
        }
        Ok(())
    })
}

fn schur_stays_on_the_gpu(target: &Target) -> Outcome {
    let (context, a, chosen) = (target.context(), model::poisson2d(48)?, Vec::from_iter(0..48));
    let (mut schur, values) = (Schur::new(context, &context.upload(&a)?, &chosen)?, context.buffer(&a.values)?);
    let (b, mut s, mut g, mut x) =
        (context.buffer(&[1.0; 2304])?, context.zeros(2304), context.zeros(48), context.zeros(2304));
    let mut round = || -> Outcome<_> {
        schur.refactor(&values)?;
        schur.complement_into(&mut s)?;
        schur.condense_into(&b, &mut g)?;
        schur.expand_into(&b, &g, &mut x)?;
        Ok(context.counters())
    };
    // The second round sends the right-hand side of the probe.
    let (_, before, after) = (round()?, round()?, round()?);
    let moved = after.since(before).uploaded_bytes + after.since(before).downloaded_bytes;
    assert!(moved < 8 * 2304 / 2, "{moved} bytes crossed the bus");
    Ok(())
}

/// The matrix is so large that a solver would send its map of entries to the GPU during the analysis.
fn allocates_nothing(target: &Target) -> Outcome {
    let (context, manager) = (target.context(), MemoryManager::of_gpu(0));
    let a = context.upload(&model::poisson2d(330)?)?;
    let (mut solver, uploaded) = (Solver::new(context, &a)?, manager.used());
    manager.reset_peak();
    solver.estimate(1)?;
    Analysis::new(context, &a, &Ordering::Auto)?;
    assert_eq!(manager.peak(), uploaded);
    Ok(())
}

/// A mesh's side: `small` in the emulator, twice that on the CPU, and `large` on a real GPU.
fn side(target: &Target, small: usize, large: usize) -> usize {
    if target.name() == "emulator" {
        small
    } else if target.device == Device::Cpu {
        2 * small
    } else {
        large
    }
}

fn fronts(target: &Target) -> Outcome {
    let (plane, cube) = (patterns::grid(side(target, 24, 300), 2), patterns::grid(side(target, 8, 50), 3));
    let [definite, indefinite, general] = [Class::Definite, Class::Indefinite, Class::General];
    let options = Options::new().route(Route::Fronts);
    let wide = Tuning { narrow_entries: 0, ..Tuning::default() };
    on_one_thread(|| {
        check(target, &definite.matrix::<f64>(&cube, 1), options.clone(), 1)?;
        check(target, &scattered(&definite.matrix::<f64>(&plane, 1)), options.clone(), 35)?;
        check(target, &definite.matrix::<f64>(&plane, 1), tuned(options.clone(), wide), 9)?;
        check(target, &definite.matrix::<f64>(&cube, 1), options.clone().mixed_precision(true), 3)?;
        check(target, &definite.matrix::<f64>(&patterns::chain(3000), 1), options.clone(), 1)?;
        check(target, &definite.matrix::<f64>(&patterns::chain(3000), 1), options.clone().mixed_precision(true), 3)?;
        check(target, &indefinite.hollow::<f64>(&cube, 1), options.clone(), 2)?;
        check(target, &general.hollow::<f64>(&plane, 1), options.clone(), 1)?;
        check(target, &general.matrix::<f64>(&cube, 1), options.clone().mixed_precision(true), 1)
    })
}

fn qr(target: &Target) -> Outcome {
    let tall = incidence::<f64>(&patterns::grid(side(target, 14, 150), 2), 1);
    on_one_thread(|| {
        check(target, &tall, Options::new(), 1)?;
        check(target, &adjoint(&tall), Options::new(), 5)?;
        check(target, &blocks::<f64>(3, [side(target, 70, 700), 30, 25], 1), Options::new(), 1)
    })
}

fn other_types(target: &Target) -> Outcome {
    let (cube, options) = (patterns::grid(side(target, 7, 30), 3), Options::new().route(Route::Fronts));
    on_one_thread(|| {
        check(target, &definite::<f32>(&cube, 1), options.clone(), 1)?;
        check(target, &Class::ComplexSymmetric.matrix::<Complex64>(&cube, 1), options.clone(), 1)
    })
}

fn left_looking() -> Outcome {
    let (target, options) = (&Target::new(Device::Cpu, false), Options::new().route(Route::LeftLooking));
    on_one_thread(|| {
        check(target, &model::poisson3d(12)?, options.clone(), 1)?;
        check(target, &definite::<f64>(&patterns::chain(5000), 1), options.clone(), 8)?;
        check(target, &definite::<f64>(&patterns::grid(40, 2), 1), Options::new().method(Method::Lu), 1)
    })
}

fn follows_the_solver() -> Outcome {
    let context = SparseContext::builder().device(Device::Cpu).build()?;
    let a = context.upload(&parse::<f64>("1 2; 2 1"))?;
    let mut solver = Solver::new(&context, &a)?;
    assert_eq!(solver.estimate(1)?.method, Method::Cholesky);
    solver.factorize()?;
    let (estimate, analysis) = (solver.estimate(0)?, solver.analyse()?);
    assert_eq!((estimate.method, estimate), (Method::Ldl, solver.estimate(1)?));
    assert_eq!(solver.estimate(usize::MAX)?.cpu_bytes, solver.estimate(32)?.cpu_bytes);

    let mut other = Solver::with_options(&context, &a, Options::new().method(Method::Ldl).analysis(&analysis))?;
    assert_eq!((other.estimate(1)?, other.report().analyses), (estimate, 0));
    for size in [0, 1] {
        Solver::new(&context, &context.upload(&definite::<f64>(&patterns::diagonal(size), 1))?)?.estimate(1)?;
    }
    Ok(())
}
