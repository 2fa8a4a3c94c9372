//! Contexts, streams, buffers, vector operations and the choice of device. What needs a GPU must be refused on the CPU.

use std::ptr::NonNull;

use sparsefront::{Complex32, Complex64, ContextBuilder, Counters, Device, Element, Error, ErrorKind, MatrixView};
use sparsefront::{MemoryManager, Operation, Scalar, SparseContext, gpus, runtime};

use super::{ABSENT_GPU, Outcome, Test, assert_close, cpu, elements};

pub fn tests() -> Vec<Test> {
    tests![
        contexts,
        choice_of_device,
        memory_manager,
        buffers,
        vector_operations::<f32>,
        vector_operations::<f64>,
        vector_operations::<Complex32>,
        vector_operations::<Complex64>,
    ]
}

fn contexts() -> Outcome {
    let mut context = ContextBuilder::default().device(Device::Cpu).threads(2).build()?;
    assert_eq!((context.device(), context.raw_handles()), (Device::Cpu, None));
    assert!(context.programs().is_err());
    // SAFETY: there are no elements.
    assert!(unsafe { context.wrap_device::<f64>(0, 0) }.is_err());

    let (clone, stream) = (context.clone(), context.new_stream()?);
    context.set_stream(&stream)?;
    context.synchronize()?;
    assert!(context.stream() == stream && clone.stream() != stream);
    assert_eq!(context.counters().since(clone.counters()), Counters::default());

    let absent = SparseContext::builder().device(Device::Cuda(ABSENT_GPU)).build();
    assert!(matches!(absent, Err(Error::Unavailable(_))), "{absent:?}");
    Ok(())
}

/// These settings are the whole process's. No other test here leaves the device to them.
fn choice_of_device() -> Outcome {
    let devices = runtime::devices();
    assert_eq!((devices[0].device, &devices[0].info, &devices[0].obstacle), (Device::Cpu, &None, &None));
    let described: Vec<_> = devices.into_iter().filter_map(|status| status.info).collect();
    assert_eq!(described, gpus().unwrap_or_default());

    runtime::force(Device::Cpu);
    assert_eq!(SparseContext::new()?.device(), Device::Cpu);
    runtime::force(Device::Cuda(0));
    runtime::disable_gpu(0);
    assert_eq!(SparseContext::new().unwrap_err().kind(), ErrorKind::Resource);
    runtime::enable_gpu(0);
    runtime::force(Device::Auto);
    assert_eq!(SparseContext::new()?.device(), Device::Auto);
    Ok(())
}

fn memory_manager() -> Outcome {
    let manager = MemoryManager::of_gpu(0);
    manager.reset_peak();
    assert_eq!((manager.used(), manager.peak(), manager.limit()), (0, 0, None));
    manager.set_limit(Some(1 << 30));
    assert_eq!(MemoryManager::of_gpu(0).limit(), Some(1 << 30));
    manager.set_limit(None);
    assert_eq!(manager.limit(), None);
    Ok(())
}

fn buffers() -> Outcome {
    let context = cpu()?;
    let (mut x, mut y) = (context.buffer(&[1_u64, 2])?, context.zeros::<u64>(3));
    assert_eq!((x.len(), x.is_empty(), x.is_on_host(), x.is_on_gpu()), (2, false, true, false));
    assert_eq!(y.as_slice()?, [0, 0, 0]);
    x.write(&[3, 4])?;
    x.as_mut_slice()?[0] = 5;
    x.resize(3)?;
    x.pin()?;
    y.copy_from(&x)?;
    assert_eq!(y.to_vec()?, [5, 4, 0]);
    assert_eq!((y.device_address()?, y.device_address_mut()?), (None, None));
    assert_eq!(y.write(&[1]).unwrap_err().kind(), ErrorKind::Input);

    let mut own = [1.0, 2.0];
    // SAFETY: the array outlives the buffer, and is not used until that has dropped.
    let mut wrapped = unsafe { context.wrap_host(NonNull::from(&mut own[..])) };
    wrapped.write(&[3.0, 4.0])?;
    drop(wrapped);
    assert_eq!(own, [3.0, 4.0]);

    let mut scalar = context.scalar::<i32>();
    assert_eq!(scalar.get()?, 0);
    scalar.set(7)?;
    assert_eq!((Scalar::Device(&scalar).get()?, Scalar::Host(8).get()?), (7, 8));
    Ok(())
}

fn vector_operations<T: Element>() -> Outcome {
    let (context, number) = (cpu()?, |value: f64| T::from_complex(value.into()));
    let (x, mut y) = (context.buffer(&elements::<T>(&[3.0, 4.0]))?, context.buffer(&elements::<T>(&[1.0, 2.0]))?);
    let [mut dot, mut norm, mut quotient, mut negated] = [(); 4].map(|()| context.scalar::<T>());
    context.dot(&x, &y, &mut dot)?;
    context.norm(&x, &mut norm)?;
    context.divide(number(10.0), &norm, &mut quotient)?;
    context.negate(&quotient, &mut negated)?;
    assert_close(&[dot.get()?, norm.get()?, quotient.get()?, negated.get()?], &[11.0, 5.0, 2.0, -2.0]);

    context.axpy(&negated, &x, &mut y)?;
    context.scale(number(-1.0), &mut y)?;
    assert_close(y.as_slice()?, &[5.0, 6.0]);

    // y = 2 [1 2; . 3]ᵀ x − 2 y.
    let a = context.upload(MatrixView::triplets(2, 2, &[0, 0, 1], &[0, 1, 1], &elements::<T>(&[1.0, 2.0, 3.0])))?;
    context.multiply(number(2.0), &a, Operation::Transpose, &x, &negated, &mut y)?;
    assert_close(y.as_slice()?, &[-4.0, 24.0]);
    Ok(())
}
