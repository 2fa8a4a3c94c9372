//! The public matrices that take QR, against a dense SVD.

use std::path::Path;

use crate::public::read;
use crate::rank::check_basic;
use crate::support::*;

/// Each matrix's name, and its rank if that is deficient.
const MATRICES: [(&str, Option<usize>); 10] = [
    ("ash219", None),
    ("illc1033", None),
    ("well1850", None),
    ("lp_e226", None),
    ("lp_share1b", None),
    ("abb313", Some(128)),
    ("c_mbeacxc", Some(448)),
    ("ch5-5-b3", Some(424)),
    ("Maragal_1", Some(10)),
    ("n3c4-b3", Some(10)),
];

/// These take the emulator too long, and smaller matrices reach the same kernels.
const TOO_SLOW_TO_EMULATE: [&str; 3] = ["c_mbeacxc", "ch5-5-b3", "well1850"];

pub fn register(suite: &mut Suite) {
    for (name, rank) in MATRICES {
        let folder = suite.machine.matrices.clone();
        suite.on_devices(&format!("public_fit_{name}"), &[Need::Matrices], move |target| {
            agrees(target, &folder, name, rank)
        });
    }
}

fn agrees(target: &Target, folder: &Path, name: &str, rank: Option<usize>) -> Outcome {
    if target.name() == "emulator" && TOO_SLOW_TO_EMULATE.contains(&name) {
        return Err(crate::harness::Stop::Ignored("too slow for the emulator".into()));
    }
    match read(folder, name)? {
        sparsefront::market::Matrix::Real(a) => check(target, &a, rank),
        sparsefront::market::Matrix::Complex(a) => check(target, &a, rank),
    }
}

fn check<T: Element>(target: &Target, a: &Triplets<T>, deficient: Option<usize>) -> Outcome {
    let (svd, rank) = (Svd::new(a), deficient.unwrap_or(a.rows.min(a.cols)));
    assert_eq!(svd.rank(a.rows.max(a.cols) as f64 * f64::EPSILON), rank);
    let method = if a.rows == a.cols { Method::Qr } else { Method::Auto };
    let (mut solver, mut random) = (target.solver_with(a, Options::new().method(method))?, Random(1));
    for operation in [Operation::Plain, Operation::Transpose] {
        let system = operated(a, operation);
        if target.is_cusolver() && system.rows < system.cols {
            continue;
        }
        for b in [product(&system, &random.vector(system.cols)), random.vector(system.rows)] {
            if deficient.is_some() {
                check_basic(&mut solver, a, (&svd, rank), operation, &b)?;
                continue;
            }
            assert_within(&widened(&solver.solve_as(operation, &b)?), &svd.solve(operation, rank, &widened(&b)), 1e-8);
            assert_eq!((solver.report().rank, solver.report().device), (Some(rank), target.device));
        }
    }
    Ok(())
}
