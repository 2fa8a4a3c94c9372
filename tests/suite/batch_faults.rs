//! Instances of a batch that fail, or that the pivots of the first instance do not suit.

use std::path::Path;

use sparsefront::market;

use crate::batch::{mesh, with_little_memory};
use crate::batch_instances::*;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: batch_fails_alone, batch_floating_node, batch_stale_pivots, batch_many_sequences);
    each_type!(suite.on_devices: batch_every_kernel);
    let folder = suite.machine.matrices.clone();
    suite.on_devices("public_batch_oscil_dcop", &[Need::Matrices], move |target| oscil_dcop(target, &folder));
}

fn batch_fails_alone<T: Element>(target: &Target) -> Outcome {
    let (a, count) = (mesh::<T>(), target.size(19, 67));
    for (singular, not_finite, bad_b, chunked) in
        [(4, 9, 18, false), (0, 1, 2, false), (18, 0, 7, false), (17, 3, 10, true)]
    {
        let mut instances = Instances::new(varied(&a, count), 2);
        instances.matrices[singular] = mapped(&a, |_, col, value| value * f64::from(col != 6));
        instances.matrices[not_finite] = with_entry(&a, (3, 3), f64::NAN.into());
        instances.b[(2 * bad_b + 1) * a.rows + 5] = real(f64::INFINITY);
        let faulty = [singular, not_finite, bad_b];
        case(faulty, || {
            let mut batch = instances.batch(target, if chunked { with_little_memory(&a) } else { Options::new() })?;
            let (outcome, x) = instances.attempt(&mut batch)?;
            assert_eq!(batch.report().chunks > 1, chunked);
            assert_refused!(outcome, Error::Instances { failed: 3, first, .. } if Some(&first) == faulty.iter().min());
            let result = |k: usize| batch.results()[k].clone();
            assert_refused!(result(singular), Error::Singular { unknown: 6 });
            assert_refused!(result(not_finite), Error::NotFinite { operand: "matrix", row: 3, col: 3 });
            assert_refused!(result(bad_b), Error::NotFinite { operand: "right-hand side", row: 5, col: 1 });
            assert!(faulty.iter().flat_map(|&k| instances.part(&x, k)).all(|x| x.to_complex().is_nan()));
            instances.assert_healthy(&batch, &x, (0..count).filter(|k| !faulty.contains(k)));
            Instances::new(varied(&a, count), 1).check_healthy(&mut batch).map(drop)
        })?;
    }
    Ok(())
}

/// Every other instance has lost its conductances to ground. Rounding leaves its last pivot small, but not zero.
fn batch_floating_node<T: Element>(target: &Target) -> Outcome {
    let graph = patterns::grid(target.size(6, 30), 2);
    let network = |k: u64| {
        let (mut a, mut random) = (Triplets::<T>::new(graph.size, graph.size), Random(k));
        for &(i, j) in &graph.edges {
            let weight = real::<T>(random.between(0.5, 1.5));
            for (row, col, value) in [(i, i, weight), (j, j, weight), (i, j, -weight), (j, i, -weight)] {
                a.push(row, col, value);
            }
        }
        (0..graph.size).for_each(|at| a.push(at, at, real((k % 2) as f64)));
        a
    };
    let mut instances = Instances::new((0..8).map(network).collect(), 1);
    instances.b.chunks_mut(graph.size).step_by(2).for_each(|b| b.fill(real(1.0)));
    // One floating instance has a b in its range, so that only its last pivot gives it away.
    instances.b[2 * graph.size..][..graph.size].fill(real(0.0));
    instances.b[2 * graph.size..][..2].copy_from_slice(&reals(&[1.0, -1.0]));
    let mut batch = instances.batch(target, Options::new())?;
    let (_, x) = instances.attempt(&mut batch)?;
    for result in batch.results().iter().step_by(2) {
        match result {
            Ok(solved) => assert!(solved.near_singular.is_some(), "a plain success: {solved:?}"),
            refused => assert_refused!(refused.clone(), Error::Singular { .. }),
        }
    }
    instances.assert_healthy(&batch, &x, (1..8).step_by(2));
    Ok(())
}

fn batch_stale_pivots<T: Element>(target: &Target) -> Outcome {
    let rows = [("6 2; 3 5", [10.0, 13.0]), ("7 2; 3 5", [11.0, 13.0]), ("1e-18 2; 3 1e-18", [4.0, 3.0])];
    // A single instance with a zero diagonal is solved alone. Several share a new pivot sequence.
    for (zeros, sequence) in [(1, None), (5, Some(1))] {
        let all = [&rows[..], &vec![("0 2; 3 0", [4.0, 3.0]); zeros]].concat();
        let instances = Instances {
            matrices: all.iter().map(|(a, _)| parse::<T>(a)).collect(),
            each: 1,
            x: reals::<T>(&[1.0, 2.0]).repeat(all.len()),
            b: all.iter().flat_map(|(_, b)| reals(b)).collect(),
        };
        let mut batch = instances.batch(target, Options::new())?;
        let x = instances.solve(&mut batch)?;
        instances.assert_healthy(&batch, &x, 0..2);
        (2..all.len()).for_each(|k| instances.assert_right(&batch, &x, k));
        assert_eq!(sequences(&batch)[3..], vec![sequence; zeros]);

        // Pivots that served the majority come first from then on.
        let x = instances.solve(&mut batch)?;
        (0..all.len()).for_each(|k| instances.assert_right(&batch, &x, k));
        assert_eq!(sequences(&batch)[3..], vec![sequence.map(|_| 0); zeros]);
    }
    Ok(())
}

/// The instances are cyclic shifts, stored densely, so no pivot sequence suits two different shifts. At order 12 there
/// are more shifts than the sequences that a batch keeps.
fn batch_many_sequences<T: Element>(target: &Target) -> Outcome {
    for (order, chunked) in [(4, false), (12, false), (3, true)] {
        let mut random = Random(5);
        let mut shift = |k: usize| {
            let mut a = Triplets::<T>::new(order, order);
            for (row, col) in (0..order * order).map(|at| (at / order, at % order)) {
                a.push(row, col, if (row + k) % order == col { random.element() } else { real(0.0) });
            }
            a
        };
        let count = order * target.size(3, 41);
        let instances = Instances::new((0..count).map(&mut shift).collect(), 2);
        let options = if chunked { with_little_memory(&instances.matrices[0]) } else { Options::new() };
        let mut batch = instances.batch(target, options)?;
        for buffers in [[false; 3], [true; 3]] {
            let x = instances.solve_strided(target, &mut batch, buffers)?;
            (0..count).for_each(|k| instances.assert_right(&batch, &x, k));
            let served = sequences(&batch);
            assert!(served.contains(&Some(1)), "{served:?}");
            // Each chunk starts with the pivots that did best in the one before.
            if !chunked {
                assert!((0..count).all(|k| (served[k] == Some(0)) == (k % order == 0)), "{served:?}");
                assert!(served.iter().flatten().count() >= count / order * order.min(9), "{served:?}");
            }
        }
    }
    Ok(())
}

/// Every instance has long rows and duplicates. One has a small pivot, which needs refinement, and three have a zero
/// pivot, which needs another sequence.
fn batch_every_kernel<T: Element>(target: &Target) -> Outcome {
    let mut a = whole(&definite::<T>(&patterns::arrow(140, 1), 6));
    (a.rows, a.cols) = (142, 142);
    parse::<T>("6 2; 3 5").iter().for_each(|(row, col, value)| a.push(140 + row, 140 + col, value));
    let mut matrices = varied(&a, 9);
    let small = by_precision::<T>(1e-5, 1e-9);
    for (k, scale) in [(2, small), (3, 0.0), (5, 0.0), (8, 0.0)] {
        matrices[k] =
            mapped(&matrices[k], |row, col, value| if row == col && row >= 140 { value * scale } else { value });
    }
    let instances = Instances::new(matrices.iter().map(scattered).collect(), 2);
    let mut batch = instances.batch(target, Options::new())?;
    let x = instances.solve_strided(target, &mut batch, [true; 3])?;
    instances.assert_healthy(&batch, &x, [0, 1, 4, 6, 7]);
    [2, 3, 5, 8].into_iter().for_each(|k| instances.assert_right(&batch, &x, k));
    assert_eq!(sequences(&batch), [0, 0, 0, 1, 0, 1, 0, 0, 1].map(Some));
    assert!(batch.results()[2].clone()?.refinement_steps > 0);
    Ok(())
}

/// Two Newton steps of one circuit, each factorized with the other's pivots. They are too ill-conditioned to compare x
/// with a known solution.
fn oscil_dcop(target: &Target, folder: &Path) -> Outcome {
    let read = |step: &str| market::read(folder.join(format!("oscil_dcop_{step}.mtx.gz")))?.into_triplets::<f64>();
    let pair = [read("01")?, read("33")?];
    assert!(pair[0].row_indices == pair[1].row_indices && pair[0].col_indices == pair[1].col_indices);
    for first in 0..2 {
        let instances = Instances::new((first..first + 8).map(|k| pair[k % 2].clone()).collect(), 1);
        let mut batch = instances.batch(target, Options::new())?;
        let x = instances.solve(&mut batch)?;
        for (k, a) in instances.matrices.iter().enumerate() {
            let error = backward_error(a, instances.part(&x, k), instances.part(&instances.b, k));
            assert!(
                error.relaxed <= tolerance::<f64>() && error.normwise <= refinement_threshold::<f64>(),
                "{k}: {error:?}"
            );
        }
        let served = sequences(&batch);
        // Step 33 is nearly singular: a pivot cancels to 3e-14, which sends it to a solver of its own.
        assert!(
            (first..).zip(&served).all(|(k, served)| served.is_some() == (k % 2 == 0)),
            "from step {first}: {served:?}"
        );
    }
    Ok(())
}
