//! Batches in which the pivots of the first instance suit all the others, in each layout and with each kind of
//! argument.

use sparsefront::testing::{Tuning, tuned};
use sparsefront::{BatchSolver, Complex32};

use crate::batch_instances::*;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: batch_several_right_sides, batch_stamps, batch_strides, batch_counts, batch_empty);
    each_type!(suite.on_devices: batch_chunks, batch_one_by_one, batch_rails, batch_reducible, batch_bad_arguments);
    suite.on_devices("c32::batch_frequency_sweep", &[], batch_frequency_sweep::<Complex32>);
    suite.on_devices("c64::batch_frequency_sweep", &[], batch_frequency_sweep::<Complex64>);
}

pub fn mesh<T: Element>() -> Triplets<T> {
    Class::General.matrix(&patterns::grid(5, 2), 1)
}

/// Options under which only a few instances of `a` fit in a batch's memory, so that it works in chunks.
pub fn with_little_memory<T: Element>(a: &Triplets<T>) -> Options {
    tuned(Options::new(), Tuning { batch_bytes: 50 * size_of_val(&a.values[..]), ..Tuning::default() })
}

fn batch_several_right_sides<T: Element>(target: &Target) -> Outcome {
    let count = target.size(19, 4096);
    let values: Vec<T> = (1..=count).flat_map(|k| [2, 1, 4].map(|value| real((k * value) as f64))).collect();
    let b = reals::<T>(&[4.0, 8.0, 10.0, 16.0]).repeat(count);
    let (mut batch, mut first) = (batch_for(target, &parse::<T>("2 1; . 4"), Options::new())?, None);
    for run in 0..20 {
        batch.refactor(Columns::new(&values, 3, count))?;
        let x = batch.solve(Columns::new(&b, 2, 2 * count))?;
        assert!(bits(&x) == bits(first.get_or_insert_with(|| x.clone())), "run {run} has other bits");
        assert_eq!(sequences(&batch), vec![Some(0); count]);
        assert!(batch.results().iter().flatten().all(|solved| solved.refinement_steps == 0));
        for (k, x) in (1..).zip(x.chunks(4)) {
            assert_close(x, &reals(&[1.0, 2.0, 3.0, 4.0].map(|value| value / f64::from(k))));
        }
    }
    Ok(())
}

fn batch_frequency_sweep<T: Element>(target: &Target) -> Outcome {
    let (a, frequencies) = (parse::<T>("1 -1; -1 2"), [0.0, 1.0, 2.0]);
    let sweep = Instances {
        matrices: frequencies.map(|w| with_entry(&a, (0, 0), Complex64::new(1.0, w))).into(),
        each: 1,
        x: frequencies.map(|w| [2.0, 1.0].map(|x| T::from_complex(x / Complex64::new(1.0, 2.0 * w)))).concat(),
        b: reals::<T>(&[1.0, 0.0]).repeat(3),
    };
    let mut batch = sweep.batch(target, Options::new())?;
    sweep.check_healthy(&mut batch)?;
    assert_eq!((batch.report().analyses, batch.report().device), (1, target.device));
    Ok(())
}

fn batch_stamps<T: Element>(target: &Target) -> Outcome {
    for class in Class::all::<T>() {
        let a = class.matrix::<T>(&patterns::grid(5, 2), 2);
        for (name, a) in [("duplicates", scattered(&a)), ("adjoint", adjoint(&a)), ("as it is", a)] {
            let instances = Instances::new(varied(&a, 5), 2);
            case((class, name), || instances.check_healthy(&mut instances.batch(target, Options::new())?).map(drop))?;
        }
    }
    Ok(())
}

/// Where the arguments are, and how they are laid out, must not change a bit of the answer.
fn check_arguments<T: Element>(
    target: &Target,
    instances: &Instances<T>,
    batch: &mut BatchSolver<T>,
    x: &[T],
) -> Outcome {
    let served = sequences(batch);
    for buffers in [[false; 3], [true; 3], [true, false, true], [false, true, false]] {
        let found = instances.solve_strided(target, batch, buffers)?;
        assert!(bits(&found) == bits(x), "{buffers:?} gives other bits");
        assert_eq!(sequences(batch), served, "{buffers:?}");
    }
    Ok(())
}

fn batch_strides<T: Element>(target: &Target) -> Outcome {
    for a in [mesh::<T>(), scattered(&mesh())] {
        let instances = Instances::new(varied(&a, 11), 3);
        let mut batch = instances.batch(target, Options::new())?;
        let x = instances.check_healthy(&mut batch)?;
        check_arguments(target, &instances, &mut batch, &x)?;
    }
    Ok(())
}

fn batch_counts<T: Element>(target: &Target) -> Outcome {
    let a = mesh::<T>();
    let mut batch = batch_for(target, &a, Options::new())?;
    for (count, each) in [(3, 1), (1, 4), (target.size(17, 1001), 1), (7, 2), (16, 1)] {
        let instances = Instances::new(varied(&a, count), each);
        case(count, || instances.check_healthy(&mut batch).map(drop))?;
        assert_eq!((batch.report().instances, batch.report().analyses, batch.report().chunks), (count, 1, 1));
    }
    Ok(())
}

fn batch_empty<T: Element>(target: &Target) -> Outcome {
    let (instances, none) = (Instances::new(varied(&mesh::<T>(), 3), 1), Vec::<T>::new());
    let (a, mut batch) = (&instances.matrices[0], instances.batch(target, Options::new())?);
    // In the second round, the batch still holds the factors of the first.
    for _ in 0..2 {
        batch.refactor(Columns::new(&none, a.values.len(), 0))?;
        assert!(batch.solve(Columns::new(&none, a.rows, 0))?.is_empty() && batch.results().is_empty());
        assert_bad_input(batch.solve(instances.part(&instances.b, 0)), "among 0 instances");
        instances.check_healthy(&mut batch)?;
        assert!(batch.solve(Columns::new(&none, a.rows, 0))?.is_empty());
    }
    let mut batch = batch_for(target, &Triplets::<T>::new(0, 0), Options::new())?;
    batch.refactor(Columns::new(&none, 0, 3))?;
    assert!(batch.solve(Columns::new(&none, 0, 6))?.is_empty());
    assert_eq!(batch.results().iter().flatten().count(), 3);
    Ok(())
}

fn batch_chunks<T: Element>(target: &Target) -> Outcome {
    // A prime count leaves a short last chunk.
    let (a, count) = (scattered(&mesh::<T>()), target.size(23, 211));
    let instances = Instances::new(varied(&a, count), 2);
    let x = instances.check_healthy(&mut instances.batch(target, Options::new())?)?;
    let mut batch = instances.batch(target, with_little_memory(&a))?;
    assert!(bits(&instances.check_healthy(&mut batch)?) == bits(&x), "chunks give other bits");
    assert!((2..count).contains(&batch.report().chunks), "{:?}", batch.report());
    check_arguments(target, &instances, &mut batch, &x)?;
    Instances::new(varied(&a, 2), 1).check_healthy(&mut batch)?;

    let mut batch = instances.batch(target, tuned(Options::new(), Tuning { batch_bytes: 0, ..Tuning::default() }))?;
    Instances::new(varied(&a, 3), 2).check_healthy(&mut batch)?;
    assert_eq!(batch.report().chunks, 3);
    Ok(())
}

fn batch_one_by_one<T: Element>(target: &Target) -> Outcome {
    let a = scattered(&definite::<T>(&patterns::grid(4, 2), 3));
    let mut instances = Instances::new(varied(&a, 3), 2);
    let mut batch = instances.batch(target, cholesky())?;
    let x = instances.solve(&mut batch)?;
    assert_eq!(sequences(&batch), [None; 3]);
    (0..3).for_each(|k| instances.assert_right(&batch, &x, k));
    check_arguments(target, &instances, &mut batch, &x)?;

    instances.matrices[1] = mapped(&a, |_, _, value| -value);
    let (outcome, x) = instances.attempt(&mut batch)?;
    assert_refused!(outcome, Error::Instances { failed: 1, first: 1, .. });
    assert_refused!(batch.results()[1].clone(), Error::NotPositiveDefinite { .. });
    [0, 2].into_iter().for_each(|k| instances.assert_right(&batch, &x, k));
    Ok(())
}

/// A supply rail touches every node, so its pivot and its row of the residual are sums with a term for each.
fn batch_rails<T: Element>(target: &Target) -> Outcome {
    for (size, rails) in [(18, 1), (128, 1), (129, 2), (target.size(300, 5000), 3)] {
        let instances = Instances::new(varied(&whole(&definite::<T>(&patterns::arrow(size, rails), 4)), 9), 2);
        let mut batch = instances.batch(target, Options::new())?;
        case(size, || instances.check_healthy(&mut batch).map(drop))?;
        assert!(batch.report().factor_entries <= ((2 * rails + 1) * size) as u64, "{:?}", batch.report());
    }
    Ok(())
}

/// The matrices are diagonally dominant and block triangular, with rows and columns permuted independently.
fn batch_reducible<T: Element>(target: &Target) -> Outcome {
    for seed in 0..target.size(6, 60) as u64 {
        let mut random = Random(seed);
        let size = 1 + random.below(60);
        let (rows, cols, mut a) = (random.permutation(size), random.permutation(size), Triplets::<T>::new(size, size));
        let mut start = 0;
        for at in 0..size {
            start = if random.below(5) == 0 { at } else { start };
            a.push(rows[at], cols[at], random.element::<T>() * real::<T>(16.0));
            for reach in
                [size - start, (at + 3).min(size) - start, at + 1 - start].into_iter().take(1 + random.below(3))
            {
                a.push(rows[at], cols[start + random.below(reach)], random.element());
            }
        }
        let instances = Instances::new(varied(&a, 1 + random.below(10)), 1 + random.below(3));
        case(seed, || instances.check_healthy(&mut instances.batch(target, Options::new())?).map(drop))?;
    }
    Ok(())
}

fn batch_bad_arguments<T: Element>(target: &Target) -> Outcome {
    assert_refused!(batch_or_error(target, &Triplets::<T>::new(2, 3)), Error::NotSquare { .. });
    let ones = vec![real::<T>(1.0); 12];
    let outcome = batch_or_error(target, &parse::<T>("1 .; 1 ."))?.refactor(Columns::new(&ones[..4], 2, 2));
    assert_refused!(outcome, Error::StructurallySingular { .. });

    let instances = Instances::new(varied(&parse::<T>("2 1; . 4"), 2), 1);
    let (mut batch, b) = (instances.batch(target, Options::new())?, Columns::new(&instances.b, 2, 2));
    assert_bad_input(batch.solve(b), "call refactor first");
    let x = instances.check_healthy(&mut batch)?;
    assert_refused!(batch.refactor(Columns::new(&ones, 4, 3)), Error::Length { expected: 3, found: 4, .. });
    assert_bad_input(batch.refactor(Columns::new(&ones, 3, 5)), "values");
    assert_bad_input(batch.refactor(Columns::new(&ones, 3, 4).with_stride(2)), "stride");
    assert_refused!(batch.solve(Columns::new(&ones, 3, 4)), Error::Length { expected: 2, found: 3, .. });
    assert_bad_input(batch.solve(Columns::new(&ones[..6], 2, 3)), "among 2 instances");
    assert_bad_input(batch.solve(Columns::new(&ones, 2, usize::MAX)), "right-hand side");
    for (len, rows, cols) in [(6, 3, 2), (8, 2, 4), (3, 2, 2)] {
        assert_bad_input(batch.solve_into(b, ColumnsMut::new(&mut ones[..len].to_vec(), rows, cols)), "solution");
    }
    assert!(bits(&batch.solve(b)?) == bits(&x), "a refused call changed the factors");
    Ok(())
}

fn batch_or_error<T: Element>(target: &Target, a: &Triplets<T>) -> sparsefront::Result<BatchSolver<T>> {
    BatchSolver::new(target.context(), &target.context().upload(a)?)
}
