//! Dropping a context, a matrix and a solver in every order.

use std::{sync::Barrier, thread};

use crate::harness::probes::free_device_bytes;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: teardown_in_every_order, teardown_during_solves);
    suite.alone(|suite| suite.on_gpu("f64::teardown_frees_device_memory", &[], frees_device_memory));
}

const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

/// After each drop, whatever is left must still work.
fn round<T: Element>(target: &Target, order: [usize; 3]) -> Outcome {
    let context = target.builder().build()?;
    let a = context.upload(&parse::<T>("3 1; 1 2"))?;
    let mut solver = Solver::with_options(&context, &a, target.options())?;
    check_gives(&mut solver, &[5.0, 5.0], &[1.0, 2.0])?;
    let buffer = context.buffer(&reals::<T>(&[1.0, 2.0]))?;
    let (mut context, mut a, mut solver) = (Some(context), Some(a), Some(solver));
    for next in order {
        match next {
            0 => drop(context.take()),
            1 => drop(a.take()),
            _ => drop(solver.take()),
        }
        if let Some(solver) = &mut solver {
            check_gives(solver, &[5.0, 5.0], &[1.0, 2.0])?;
        } else if let Some(a) = &a {
            assert_eq!(a.multiply(&reals(&[1.0, 2.0]))?, reals(&[5.0, 5.0]));
        }
    }
    assert_eq!(buffer.to_vec()?, reals(&[1.0, 2.0]));
    Ok(())
}

fn teardown_in_every_order<T: Element>(target: &Target) -> Outcome {
    // The shared context keeps the device's primary context, which is slow to make, alive between rounds.
    target.context();
    ORDERS.into_iter().try_for_each(|order| case(order, || round::<T>(target, order)))
}

/// A call returns only when the device is done, so a solve can be in flight only on another thread.
fn teardown_during_solves<T: Element>(target: &Target) -> Outcome {
    let context = target.builder().build()?;
    let a = context.upload(&parse::<T>("3 1; 1 2"))?;
    let [busy, idle] = [(); 2].map(|()| Solver::with_options(&context, &a, target.options()));
    let (mut busy, mut idle) = (busy?, idle?);
    check_gives(&mut idle, &[5.0, 5.0], &[1.0, 2.0])?;
    let start = &Barrier::new(2);
    thread::scope(|scope| {
        let solving = scope.spawn(move || {
            start.wait();
            (0..50).try_for_each(|_| check_gives(&mut busy, &[5.0, 5.0], &[1.0, 2.0]))
        });
        start.wait();
        drop((context, a, idle));
        solving.join().unwrap()
    })
}

fn frees_device_memory(target: &Target) -> Outcome {
    let rounds = |count| ORDERS.into_iter().cycle().take(count).try_for_each(|order| round::<f64>(target, order));
    target.context();
    // The driver keeps some memory from the first use of each kernel and library.
    rounds(12)?;
    let before = free_device_bytes();
    rounds(1000)?;
    let after = free_device_bytes();
    assert!(after >= before, "free device memory fell from {before} to {after} bytes");
    Ok(())
}
