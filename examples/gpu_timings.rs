//! Measures the figures of docs/guide/gpu-interop.md, and the cost of the inertia. It needs a GPU.
//!
//!     cargo run --release --example gpu_timings

use std::{sync::Barrier, thread, time::Instant};

use sparsefront::{Device, DeviceScalar, Krylov, Method, Operation, Options, Result, Solver, SparseContext, model};

fn main() -> Result<()> {
    let context = SparseContext::builder().device(Device::Cuda(0)).build()?;
    for side in [20, 100] {
        let [device, host] =
            [cg_step_seconds(&context, side, false)?, cg_step_seconds(&context, side, true)?].map(|s| s * 1e6);
        println!("CG step, poisson3d-{side}: {device:.0} µs with device scalars, {host:.0} µs with host scalars");
    }
    for len in [1 << 13, 1 << 20, 1 << 24] {
        let ([up, down], [pinned_up, pinned_down]) =
            (transfer_rates(&context, len, false)?, transfer_rates(&context, len, true)?);
        let kib = len / 128;
        println!("{kib} KiB, GB/s up and down: pageable {up:.1} {down:.1}, pinned {pinned_up:.1} {pinned_down:.1}");
    }
    for side in [16, 40] {
        let [shared, own] =
            [eight_threads_seconds(&context, side, false)?, eight_threads_seconds(&context, side, true)?]
                .map(|s| s * 1e3);
        println!("8 threads, poisson3d-{side}: {shared:.2} ms on one stream, {own:.2} ms on a stream each");
    }
    for (side, method) in [(100, Method::Cholesky), (100, Method::Ldl), (1000, Method::Cholesky), (1000, Method::Ldl)] {
        let [alone, queried] = refactor_seconds(&context, side, method)?.map(|s| s * 1e3);
        println!("{method:?}, poisson2d-{side}: refactor {alone:.3} ms, with inertia and determinant {queried:.3} ms");
    }
    compare_old_factors(&context, 64)
}

/// Times a refactorization alone, and one that is followed by the inertia and the determinant.
fn refactor_seconds(context: &SparseContext, side: usize, method: Method) -> Result<[f64; 2]> {
    let a = model::poisson2d(side)?;
    let mut solver = Solver::with_options(context, &context.upload(&a)?, Options::new().method(method))?;
    let values = context.buffer(&a.values)?;
    let alone = median_seconds(|| solver.refactor(&values))?;
    let queried = median_seconds(|| {
        solver.refactor(&values)?;
        solver.inertia()?;
        solver.determinant().map(drop)
    })?;
    Ok([alone, queried])
}

/// Returns the median time of 11 runs, after one run that warms up.
fn median_seconds(mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    run()?;
    let time = |_| {
        let start = Instant::now();
        run().map(|()| start.elapsed().as_secs_f64())
    };
    let mut times = (0..11).map(time).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[5])
}

/// Times one step of plain conjugate gradients. With `on_host`, the host reads each dot product and divides, which
/// makes it wait for the GPU. Otherwise the scalars stay on the device.
fn cg_step_seconds(context: &SparseContext, side: usize, on_host: bool) -> Result<f64> {
    const STEPS: u32 = 50;
    let a = context.upload(&model::poisson3d(side)?)?;
    let b = context.buffer(&vec![1.0; a.rows()])?;
    let [mut x, mut r, mut p, mut q] = [(); 4].map(|()| context.zeros::<f64>(a.rows()));
    let [mut rho, mut other, mut step] = [(); 3].map(|()| context.scalar());
    let divide = |top: &DeviceScalar<f64>, bottom: &DeviceScalar<f64>, to: &mut DeviceScalar<f64>| match on_host {
        true => to.set(top.get()? / bottom.get()?),
        false => context.divide(top, bottom, to),
    };
    b.device_address()?;
    let run = || {
        r.copy_from(&b)?;
        p.copy_from(&b)?;
        context.dot(&r, &r, &mut rho)?;
        for _ in 0..STEPS {
            context.multiply(1.0, &a, Operation::Plain, &p, 0.0, &mut q)?;
            context.dot(&p, &q, &mut other)?;
            divide(&rho, &other, &mut step)?;
            context.axpy(&step, &p, &mut x)?;
            if on_host { other.set(-step.get()?) } else { context.negate(&step, &mut other) }?;
            context.axpy(&other, &q, &mut r)?;
            context.dot(&r, &r, &mut other)?;
            divide(&other, &rho, &mut step)?;
            std::mem::swap(&mut rho, &mut other);
            context.scale(&step, &mut p)?;
            context.axpy(1.0, &r, &mut p)?;
        }
        context.synchronize()
    };
    Ok(median_seconds(run)? / f64::from(STEPS))
}

/// Measures how fast a buffer of `len` doubles is uploaded and downloaded, in GB/s.
fn transfer_rates(context: &SparseContext, len: usize, pinned: bool) -> Result<[f64; 2]> {
    let mut x = context.buffer(&vec![1.0; len])?;
    if pinned {
        x.pin()?;
    }
    let up = median_seconds(|| {
        // Borrowing one copy mutably makes the other stale, so the next use of the other transfers the buffer.
        x.as_mut_slice()?;
        x.device_address().and_then(|_| context.synchronize())
    })?;
    let down = median_seconds(|| x.device_address_mut().and_then(|_| x.as_slice().map(drop)))?;
    Ok([up, down].map(|seconds| (8 * len) as f64 / seconds / 1e9))
}

/// Times eight threads that each refactorize and solve once, on one shared stream or on a stream each.
fn eight_threads_seconds(context: &SparseContext, side: usize, own_streams: bool) -> Result<f64> {
    const ROUNDS: u32 = 20;
    let entries = model::poisson3d(side)?;
    let (a, values) = (context.upload(&entries)?, context.buffer(&entries.values)?);
    let (b, options) =
        (context.buffer(&vec![1.0; a.rows()])?, Options::new().analysis(&Solver::new(context, &a)?.analyse()?));
    let make = |_| {
        let mut own = context.clone();
        if own_streams {
            own.set_stream(&context.new_stream()?)?;
        }
        Ok((Solver::with_options(&own, &a, options.clone())?, own.zeros(a.rows())))
    };
    let (mut solvers, start) = ((0..8).map(make).collect::<Result<Vec<_>>>()?, Barrier::new(8));
    let rounds = |(solver, x): &mut (Solver<f64>, _)| {
        start.wait();
        (0..ROUNDS).try_for_each(|_| solver.refactor(&values).and_then(|()| solver.solve_into(&b, &mut *x)))
    };
    let run = || {
        thread::scope(|scope| {
            let threads: Vec<_> = solvers.iter_mut().map(|own| scope.spawn(|| rounds(own))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("no solver panics"))
        })
    };
    Ok(median_seconds(run)? / f64::from(ROUNDS))
}

/// Changes the diagonal by 0.1%, and times two ways to solve: iterating with the old factors as the preconditioner, and
/// refactorizing.
fn compare_old_factors(context: &SparseContext, side: usize) -> Result<()> {
    let mut entries = model::poisson3d(side)?;
    let mut a = context.upload(&entries)?;
    let (mut solver, b) = (Solver::new(context, &a)?, context.buffer(&vec![1.0; a.rows()])?);
    entries.values.iter_mut().filter(|value| **value > 0.0).for_each(|value| *value *= 1.001);
    let (values, mut x) = (context.buffer(&entries.values)?, context.zeros(a.rows()));
    a.set_values(&values)?;
    for mut krylov in [Krylov::conjugate_gradients(), Krylov::fgmres(20)] {
        let mut steps = 0;
        let seconds = median_seconds(|| {
            context.scale(0.0, &mut x)?;
            krylov.solve(&a, &mut solver, &b, &mut x).map(|convergence| steps = convergence.steps)
        })?;
        println!("poisson3d-{side}, {krylov:?}: {steps} steps in {:.2} ms", seconds * 1e3);
    }
    let seconds = median_seconds(|| solver.refactor(&values).and_then(|()| solver.solve_into(&b, &mut x)))?;
    println!("poisson3d-{side}, refactorizing and solving: {:.2} ms", seconds * 1e3);
    Ok(())
}
