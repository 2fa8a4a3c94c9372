//! A buffer keeps its host and device copies consistent, and transfers no more than it must.

use std::ptr::NonNull;

use sparsefront::{Buffer, Device, MatrixView, MemoryManager, SparseContext};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite.on_gpu("f64::buffer_moves_lazily", &[], moves_lazily);
    suite.on_devices("f64::buffer_follows_a_model", &[], follows_a_model);
    suite.on_devices("f64::buffer_wraps_host_memory", &[], wraps_host_memory);
    suite.on_gpu("f64::buffer_wraps_device_memory", &[], wraps_device_memory);
    suite.on_devices("f64::upload_from_buffers", &[], upload_from_buffers);
    suite.alone(|suite| suite.on_gpu("f64::memory_manager", &[], memory_manager));
}

/// The uploads, downloads and waits of some work.
fn cost<R>(context: &SparseContext, work: impl FnOnce() -> sparsefront::Result<R>) -> Outcome<[u64; 3]> {
    let before = context.counters();
    work()?;
    let added = context.counters().since(before);
    Ok([added.uploads, added.downloads, added.synchronizations])
}

fn moves_lazily(target: &Target) -> Outcome {
    let context = &target.builder().build()?;
    let mut x = context.buffer(&[1.0, 2.0, 3.0])?;
    assert_eq!((x.is_on_host(), x.is_on_gpu(), context.counters()), (true, false, Default::default()));
    assert_eq!(cost(context, || x.device_address())?, [1, 0, 1]);
    assert_eq!(cost(context, || x.device_address().and(x.as_slice().map(drop)))?, [0, 0, 0]);
    assert_eq!(cost(context, || x.device_address_mut())?, [0, 0, 0]);
    assert_eq!((x.is_on_host(), x.is_on_gpu()), (false, true));
    assert_eq!(cost(context, || x.as_slice().and(x.as_slice()))?, [0, 1, 1]);
    assert_eq!((context.counters().uploaded_bytes, context.counters().downloaded_bytes), (24, 24));
    assert_eq!(cost(context, || x.device_address_mut().and(x.write(&[4.0, 5.0, 6.0])))?, [0, 0, 0]);

    // An upload from pinned memory is only queued, so the next write on the host must wait for it.
    x.pin()?;
    let mut y = context.zeros::<f64>(3);
    assert_eq!(cost(context, || x.device_address().and(y.copy_from(&x)))?, [1, 0, 0]);
    assert_eq!(cost(context, || x.write(&[0.0; 3]))?, [0, 0, 1]);
    assert_eq!(y.as_slice()?, [4.0, 5.0, 6.0]);

    // A solution is not uploaded just to be overwritten, and stays where it was made.
    let mut solver = Solver::new(context, &context.upload(&parse::<f64>("1 . .; . 1 .; . . 4"))?)?;
    solver.solve_into(&y, &mut x)?;
    x.write(&[0.0; 3])?;
    assert_eq!(cost(context, || solver.solve_into(&y, &mut x))?[0], 0);
    assert!(!x.is_on_host());
    assert_eq!(x.as_slice()?, [4.0, 5.0, 1.5]);
    Ok(())
}

/// Makes random calls on buffers of two streams, another context and the CPU, and mirrors each on a plain vector.
fn follows_a_model(target: &Target) -> Outcome {
    let mut second = target.context().clone();
    second.set_stream(&second.new_stream()?)?;
    let on_cpu = SparseContext::builder().device(Device::Cpu).build()?;
    let contexts = [target.context(), &second, &target.builder().build()?, &on_cpu];
    let mut random = Random(6);
    for _ in 0..40 {
        let mut all: Vec<(Buffer<f64>, _)> = contexts.iter().map(|context| (context.zeros(5), vec![0.0; 5])).collect();
        for _ in 0..50 {
            let (to, step) = (random.below(4), 1 + random.below(3));
            let [(buffer, model), (other, other_model)] = all.get_disjoint_mut([to, (to + step) % 4]).unwrap();
            match random.below(9) {
                0 => {
                    *model = random.vector(model.len());
                    buffer.write(model)?;
                }
                1 => buffer.as_mut_slice()?.iter_mut().chain(model).for_each(|value| *value += 1.0),
                2 => drop(buffer.device_address()?),
                3 => drop(buffer.device_address_mut()?),
                4 => buffer.pin()?,
                5 => {
                    model.resize(random.below(8), 0.0);
                    buffer.resize(model.len())?;
                }
                6 => assert_eq!(buffer.as_slice()?, *model),
                _ => {
                    model.clone_from(other_model);
                    buffer.resize(other.len())?;
                    buffer.copy_from(other)?;
                }
            }
        }
        all.iter().try_for_each(|(buffer, model)| buffer.to_vec().map(|values| assert_eq!(&values, model)))?;
    }
    assert_refused!(second.zeros::<i32>(2).copy_from(&second.zeros(3)), Error::Length { .. });
    assert_refused!(second.zeros::<f64>(usize::MAX).as_slice(), Error::OutOfMemory { .. });
    Ok(())
}

fn wraps_host_memory(target: &Target) -> Outcome {
    let mut mine = [0.0; 2];
    // SAFETY: the array is not touched until the buffer is dropped.
    let mut x = unsafe { target.context().wrap_host(NonNull::from(&mut mine[..])) };
    assert_bad_input(x.resize(3), "cannot be resized");
    target.solver(&parse::<f64>("3 1; 1 2"))?.solve_into(&[5.0, 5.0], &mut x)?;
    drop(x);
    assert_close(&mine, &[1.0, 2.0]);
    Ok(())
}

fn wraps_device_memory(target: &Target) -> Outcome {
    let context = target.context();
    let mut owner = context.buffer(&[1.0, 2.0, 3.0])?;
    let address = owner.device_address_mut()?.unwrap();
    // SAFETY: the owner outlives the buffer, and is not used meanwhile.
    let mut tail = unsafe {
        assert_bad_input(context.wrap_device::<f64>(0, 1), "null");
        assert_bad_input(context.wrap_device::<f64>(address + 4, 1), "multiple of 8");
        context.wrap_device::<f64>(address + 8, 2)?
    };
    assert_eq!(tail.to_vec()?, [2.0, 3.0]);
    tail.write(&[4.0, 5.0])?;
    tail.as_mut_slice()?[1] = 6.0;
    drop(tail);
    assert_eq!(owner.as_slice()?, [1.0, 4.0, 6.0]);
    Ok(())
}

fn upload_from_buffers(target: &Target) -> Outcome {
    let context = target.context();
    let (mut offsets, mut indices) = (context.buffer(&[0i32, 2, 3])?, context.buffer(&[1i64, 0, 1])?);
    let mut values = context.buffer(&[1.0, 2.0, 4.0])?;
    offsets.device_address_mut().and(indices.device_address_mut()).and(values.device_address_mut())?;
    let by_rows = context.upload(MatrixView::csr_buffers(2, 2, &offsets, &indices, &values)?)?;
    let by_columns = context.upload(MatrixView::csc_buffers(2, 2, &offsets, &indices, &values)?)?;
    assert_eq!([by_rows.multiply(&[1.0, 2.0])?, by_columns.multiply(&[1.0, 2.0])?], [[4.0, 8.0], [2.0, 9.0]]);
    assert_bad_input(context.upload(MatrixView::csr_buffers(2, 1, &offsets, &indices, &values)?), "has column 1");
    Ok(())
}

fn memory_manager(target: &Target) -> Outcome {
    let (context, manager) = (target.builder().build()?, MemoryManager::of_gpu(0));
    let on_gpu = |len| {
        let buffer = context.zeros::<f64>(len);
        buffer.device_address().map(|_| buffer)
    };
    let start = manager.used();
    manager.reset_peak();
    drop(on_gpu(1000)?);
    let kept = on_gpu(100)?;
    assert_eq!((manager.used() - start, manager.peak() - start), (800, 8000));

    let a = context.upload(&definite::<f64>(&patterns::grid(8, 2), 1))?;
    let (mut solver, limit) = (Solver::new(&context, &a)?, manager.used() + 80);
    manager.set_limit(Some(limit));
    let (fits, too_much, factorized) = (on_gpu(10).map(drop), on_gpu(11), solver.factorize());
    assert_eq!(manager.limit(), Some(limit));
    manager.set_limit(None);
    fits?;
    assert_refused!(too_much, Error::OutOfMemory { memory: Memory::Device, needed: 88, free: Some(80) });
    assert_refused!(factorized, Error::OutOfMemory { memory: Memory::Device, .. });
    solver.factorize()?;
    assert!(manager.used() - start >= solver.report().memory_bytes);
    drop((solver, a, kept));
    assert_eq!(manager.used(), start);

    // If there is no memory for new values, a product must fail too, and not use the old ones.
    let mut small = context.upload(&parse::<f64>("2 .; . 3"))?;
    let values = context.buffer(&[5.0, 7.0])?;
    values.device_address()?;
    manager.set_limit(Some(manager.used()));
    let refused = small.set_values(&values);
    manager.set_limit(None);
    assert_refused!(refused, Error::OutOfMemory { .. });
    assert_refused!(small.multiply(&[1.0, 1.0]), Error::OutOfMemory { .. });
    small.set_values(&values)?;
    assert_eq!(small.multiply(&[1.0, 1.0])?, [5.0, 7.0]);
    Ok(())
}
