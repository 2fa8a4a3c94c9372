//! Adopted contexts, streams, the program cache and the caller's kernels.

use std::{ptr, sync::Barrier, thread};

use sparsefront::cudarc::driver::{CudaContext, sys};
use sparsefront::{Buffer, CudaKernel, Device, DeviceScalar, ErrorKind, Scalar, SparseContext, runtime};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite.on_devices("f64::streams_switch", &[], streams_switch);
    suite.on_devices("f64::eight_streams_give_the_bits_of_one", &[], eight_streams);
    suite.on_devices("f64::device_is_listed", &[], device_is_listed);
    suite.on_gpu("f64::program_cache", &[], program_cache);
    suite.on_gpu("f64::every_kernel_of_the_caller", &[], callers_kernel);
    suite.on_gpu("f64::buffer_orders_its_streams", &[], buffer_orders_its_streams);
    // cudarc waits for the whole context, which would spoil a graph that another test is recording.
    suite.alone(|suite| {
        suite.on_gpu("f64::adopts_cudarc", &[], adopts_cudarc);
        suite.on_gpu("f64::adopts_raw_handles", &[], adopts_raw_handles);
    });
}

const PROGRAM: &str = r#"extern "C" __global__ void shift(
    double* y, const double* x, int by, const int* by_address, int* count, int n
) {
    int k = blockIdx.x * blockDim.x + threadIdx.x;
    if (k < n) y[k] = FACTOR * x[k] + (by_address ? *by_address : by);
    if (k == 0) *count += 1;
}"#;

fn shift_kernel(context: &SparseContext) -> Outcome<CudaKernel> {
    context.programs()?.add("mine", PROGRAM, &["-DFACTOR=2"])?;
    Ok(context.programs()?.kernel("mine", "shift")?)
}

/// Queues y = 2 x + by.
fn shift(context: &SparseContext, y: &mut Buffer<f64>, x: &Buffer<f64>, by: i32, count: &mut Buffer<i32>) -> Outcome {
    let (kernel, n) = (shift_kernel(context)?, x.len() as u32);
    let launch = context.launch(&kernel).write(y).read(x).scalar(by).write(count).value(n);
    // SAFETY: these are the kernel's parameters, and the callers' buffers are as long as x.
    Ok(unsafe { launch.enqueue([n.div_ceil(64), 1, 1], [64, 1, 1]) }?)
}

fn device_is_listed(target: &Target) -> Outcome {
    let status = runtime::devices().into_iter().find(|status| status.device == target.device).unwrap();
    assert_eq!(status.obstacle, None);
    assert_eq!(status.info.is_some_and(|info| info.memory_bytes > 0), target.device != Device::Cpu);
    assert_eq!(target.context().programs().is_ok(), target.device != Device::Cpu);
    Ok(())
}

fn streams_switch(target: &Target) -> Outcome {
    let original = target.builder().build()?;
    let (mut context, second) = (original.clone(), original.new_stream()?);
    context.set_stream(&second)?;
    assert!(context.stream() == second && original.stream() != second);
    assert_eq!(context.raw_handles().is_some(), target.device != Device::Cpu);
    if let (Some(old), Some(new)) = (original.raw_handles(), context.raw_handles()) {
        assert!(old.context == new.context && old.stream != new.stream);
        assert_eq!(target.context().raw_handles().unwrap().context, old.context);
    }
    let mut solver = Solver::new(&context, &original.upload(&parse::<f64>("3 1; 1 2"))?)?;
    context.set_stream(&original.stream())?;
    assert_bad_input(context.set_stream(&target.context().stream()), "another context");
    drop((context, original, second));
    check_gives(&mut solver, &[5.0, 5.0], &[1.0, 2.0])
}

/// The threads share the matrix, the analysis and the right-hand side.
fn eight_streams(target: &Target) -> Outcome {
    let side = if target.device == Device::Cpu { 6 } else { target.size(3, 24) };
    let (context, graph) = (target.context(), patterns::grid(side, 3));
    let first = definite::<f64>(&graph, 0);
    let (a, b) = (context.upload(&first)?, context.buffer(&known_solution(&first, 1).1)?);
    let analysis = Solver::new(context, &a)?.analyse()?;
    let work = |context: &SparseContext, seed: u64| -> Outcome<Vec<f64>> {
        let mut solver = Solver::with_options(context, &a, Options::new().analysis(&analysis))?;
        let (mut x, mut all) = (context.zeros(b.len()), Vec::new());
        for round in 0..target.size(1, 10) as u64 {
            solver.refactor(&context.buffer(&definite::<f64>(&graph, seed + 8 * round).values)?)?;
            solver.solve_into(&b, &mut x)?;
            all.extend(x.as_slice()?);
        }
        Ok(all)
    };
    let start = Barrier::new(8);
    let on_own_stream = |seed| {
        start.wait();
        let mut own = context.clone();
        own.set_stream(&context.new_stream()?)?;
        work(&own, seed)
    };
    let together: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|seed| scope.spawn(move || on_own_stream(seed))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    for (seed, x) in (0..).zip(together) {
        assert!(bits(&x?) == bits(&work(context, seed)?), "thread {seed} differs");
    }
    Ok(())
}

fn program_cache(target: &Target) -> Outcome {
    let context = target.builder().build()?;
    let (programs, kernel) = (context.programs()?, shift_kernel(&context)?);
    programs.add("mine", PROGRAM, &["-DFACTOR=2"])?;
    assert_bad_input(programs.add("mine", PROGRAM, &["-DFACTOR=3"]), "another program is named 'mine'");
    assert_bad_input(programs.add("sparsefront/mine", PROGRAM, &[]), "reserved");
    assert_bad_input(programs.add("nul", "\0", &[]), "NUL");
    assert_bad_input(programs.kernel("mine", "absent"), "no extern \"C\" kernel named 'absent'");
    let error = programs.add("broken", PROGRAM, &[]).unwrap_err();
    assert!(
        matches!(&error, Error::Build { program, log, .. } if program == "broken" && log.contains("FACTOR")),
        "{error}"
    );
    assert_eq!((error.kind(), programs.names()), (ErrorKind::Input, vec!["mine".to_owned()]));

    assert!(programs.remove("mine") && !programs.remove("mine"));
    assert_bad_input(programs.kernel("mine", "shift"), "no program named 'mine'");
    programs.add("mine", PROGRAM, &["-DFACTOR=3"])?;
    let x = context.buffer(&[1.0])?;
    for (kernel, expected) in [(kernel, 2.0), (programs.kernel("mine", "shift")?, 3.0)] {
        let (mut y, mut count) = (context.zeros::<f64>(1), context.scalar::<i32>());
        let launch = context.launch(&kernel).write(&mut y).read(&x).scalar(0).write_scalar(&mut count).value(1);
        // SAFETY: these are the kernel's parameters.
        unsafe { launch.enqueue([1, 1, 1], [32, 1, 1]) }?;
        drop(kernel);
        assert_eq!(y.as_slice()?, [expected]);
    }

    // The library's own programs are listed too, and are built again if they are needed after being removed.
    for _ in 0..2 {
        let mut solver = Solver::new(&context, &context.upload(&parse::<f64>("4"))?)?;
        solver.factorize()?;
        let own = programs.names().into_iter().find(|name| name.starts_with("sparsefront/factor.cu"));
        assert!(programs.remove(&own.unwrap()));
        check_gives(&mut solver, &[2.0], &[0.5])?;
    }
    Ok(())
}

fn callers_kernel(target: &Target) -> Outcome {
    let context = target.builder().build()?;
    let (kernel, x) = (shift_kernel(&context)?, context.buffer(&[1.0, 2.0, 3.0])?);
    let (mut y, mut first, mut second) = (context.zeros::<f64>(3), context.scalar::<i32>(), context.scalar::<i32>());
    x.device_address()?;
    let before = context.counters();
    let mut run = |by: Scalar<'_, i32>, count: &mut DeviceScalar<i32>| {
        let launch = context.launch(&kernel).write(&mut y).read(&x).scalar(by).write_scalar(count).value(3);
        // SAFETY: these are the kernel's parameters.
        unsafe { launch.enqueue([1, 1, 1], [32, 1, 1]) }
    };
    run(7.into(), &mut second)?;
    run(5.into(), &mut first)?;
    run((&second).into(), &mut first)?;
    assert_eq!(context.counters(), before);
    assert_eq!((y.as_slice()?, first.get()?, second.get()?), (&[3.0, 5.0, 7.0][..], 2, 1));

    let on_cpu = SparseContext::builder().device(Device::Cpu).build()?;
    // SAFETY: each is refused before anything is launched.
    unsafe {
        let too_many = (0..33).fold(context.launch(&kernel), |launch, k| launch.value(k));
        assert_refused!(too_many.enqueue([1; 3], [1; 3]), Error::TooLarge { limit: 32, .. });
        assert_bad_input(context.launch(&kernel).read(&on_cpu.zeros::<f64>(3)).enqueue([1; 3], [1; 3]), "out of reach");
        assert_refused!(on_cpu.launch(&kernel).enqueue([1; 3], [1; 3]), Error::Unavailable(_));
    }
    Ok(())
}

/// A read after a write, a write after a read and an upload after a read, each on another stream with no wait between.
fn buffer_orders_its_streams(target: &Target) -> Outcome {
    let first = target.builder().build()?;
    let (mut second, len) = (first.clone(), target.size(100, 1 << 22));
    second.set_stream(&first.new_stream()?)?;
    let [mut x, mut y, mut z, mut w] = [(); 4].map(|()| first.zeros::<f64>(len));
    let (zeros, mut count, mut other_count) = (first.zeros(len), first.zeros(1), first.zeros(1));
    shift(&first, &mut x, &zeros, 1, &mut count)?;
    shift(&second, &mut y, &x, 0, &mut other_count)?;
    shift(&first, &mut x, &zeros, 10, &mut count)?;
    assert_eq!(first.counters().synchronizations, 0);
    assert!(x.to_vec()?.iter().all(|&x| x == 10.0));
    shift(&second, &mut z, &x, 0, &mut other_count)?;
    x.write(&vec![100.0; len])?;
    shift(&first, &mut w, &x, 0, &mut count)?;
    for (buffer, expected) in [(w, 200.0), (z, 20.0), (y, 2.0)] {
        assert!(buffer.as_slice()?.iter().all(|&value| value == expected), "not all are {expected}");
    }
    Ok(())
}

/// Builds a context, solves in it, and drops every object of the library. The solution (1, 2) is left at `address`.
fn work_in(builder: sparsefront::ContextBuilder, handles: (sys::CUcontext, sys::CUstream), address: u64) -> Outcome {
    let context = builder.build()?;
    let raw = context.raw_handles().unwrap();
    assert_eq!((raw.context.cast(), raw.stream.cast(), context.device()), (handles.0, handles.1, Device::Cuda(0)));
    // SAFETY: the caller's two elements outlive this call.
    let mut x = unsafe { context.wrap_device::<f64>(address, 2) }?;
    let mut b = context.zeros(2);
    shift(&context, &mut b, &x, -1, &mut context.zeros(1))?;
    Ok(Solver::new(&context, &context.upload(&parse::<f64>("3 1; 1 2"))?)?.solve_into(&b, &mut x)?)
}

fn adopts_cudarc(_: &Target) -> Outcome {
    use sparsefront::cudarc::driver::DevicePtrMut;
    let cuda = CudaContext::new(0)?;
    for stream in [cuda.new_stream()?, cuda.default_stream()] {
        let mut mine = stream.clone_htod(&[3.0, 3.0])?;
        let (address, owners) = (mine.device_ptr_mut(&stream).0, std::sync::Arc::strong_count(&stream));
        work_in(SparseContext::builder().adopt(&stream), (cuda.cu_ctx(), stream.cu_stream()), address)?;
        assert!(std::sync::Arc::strong_count(&stream) == owners && cuda.is_event_tracking());
        let copy = stream.clone_dtod(&mine)?;
        assert_close(&stream.clone_dtoh(&copy)?, &[1.0, 2.0]);
    }
    assert_bad_input(SparseContext::builder().adopt(&cuda.per_thread_stream()).build(), "per-thread");
    Ok(cuda.check_err()?)
}

/// The context is not the primary one, so nothing but the caller keeps it alive.
fn adopts_raw_handles(target: &Target) -> Outcome {
    let (mut context, mut stream, mut current, mut address) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut(), 0);
    let (mut values, elsewhere) = ([3.0f64; 2], target.context().buffer(&[5.0, 5.0])?);
    elsewhere.device_address()?;
    // SAFETY: each handle is used between its creation and its destruction, and the copies are of 16 bytes.
    unsafe {
        assert_bad_input(SparseContext::builder().adopt_raw(ptr::null_mut(), ptr::null_mut()).build(), "null");
        sys::cuCtxCreate_v4(&mut context, ptr::null_mut(), 0, 0).result()?;
        sys::cuStreamCreate(&mut stream, 1).result()?;
        sys::cuMemAlloc_v2(&mut address, 16).result()?;
        sys::cuMemcpyHtoDAsync_v2(address, values.as_ptr().cast(), 16, stream).result()?;
        let builder = SparseContext::builder().adopt_raw(context.cast(), stream.cast());
        work_in(builder.clone(), (context, stream), address)?;

        // A matrix and a buffer of the primary context get there through the host.
        let (adopted, a) = (builder.build()?, target.context().upload(&parse::<f64>("3 1; 1 2"))?);
        assert_close(&Solver::new(&adopted, &a)?.solve(&elsewhere)?, &[1.0, 2.0]);
        drop((adopted, a));

        sys::cuCtxGetCurrent(&mut current).result()?;
        assert_eq!(current, context);
        sys::cuMemcpyDtoHAsync_v2(values.as_mut_ptr().cast(), address, 16, stream).result()?;
        sys::cuStreamSynchronize(stream).result()?;
        sys::cuMemFree_v2(address).result()?;
        sys::cuStreamDestroy_v2(stream).result()?;
        sys::cuCtxDestroy_v2(context).result()?;
    }
    assert_close(&values, &[1.0, 2.0]);
    Ok(())
}
