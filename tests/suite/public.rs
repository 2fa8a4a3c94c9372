//! The public matrices and format samples in `SPARSEFRONT_MATRICES`, against their manifests.

use std::{collections::HashMap, fs, path::Path};

use sparsefront::market::{self, Matrix};
use sparsefront::{Device, Report, SparseContext};

use crate::harness::Stop;
use crate::support::*;

const DEFINITE: [&str; 7] = ["1138_bus", "bar", "bcsstk14", "bcsstk16", "bcsstk18", "bcsstk20", "mhd1280b"];

/// The other square matrices that can be solved.
const OTHERS: &str = "ACTIVSg200_kkt add20 add32 adder_dcop_05 arc130 bp_1200 bratu3d fpga_dcop_01 hangGlider_2 \
    helmholtz_2D lns_3937 oscil_dcop_01 oscil_dcop_33 plskz362 qc324 rajat11 rajat14 rajat19 sherman5 tuma2 \
    tumorAntiAngiogenesis_2 w156 watt_2 west0479 west2021 young1c";

/// The matrices that may need threshold pivoting. At least 30 of the 33 must not, so this list may hold at most three.
const HARD: [&str; 2] = ["fpga_dcop_01", "oscil_dcop_33"];

pub const SINGULAR: [&str; 3] = ["ch5-5-b3", "laser", "neumann"];

const TOO_SLOW_TO_EMULATE: [&str; 1] = ["bratu3d"];

fn solvable() -> impl Iterator<Item = &'static str> {
    DEFINITE.into_iter().chain(OTHERS.split_whitespace())
}

pub fn register(suite: &mut Suite) {
    let (folder, needs) = (suite.machine.matrices.clone(), &[Need::Matrices]);
    let mut on_routes = |name: &str, matrix: &'static str, test: fn(&Target, &Path, &str) -> Outcome| {
        let folder = folder.clone();
        suite.on_routes(&format!("public_{name}"), needs, move |target| test(target, &folder, matrix));
    };
    solvable().for_each(|name| on_routes(name, name, solves));
    SINGULAR.into_iter().for_each(|name| on_routes(name, name, singular));
    for name in ["rajat14", "west0479", "lns_3937"] {
        on_routes(&format!("unit_right_side_{name}"), name, unit_right_side);
    }
    on_routes("refactor_oscil_dcop", "oscil_dcop", refactor_pair);

    let mut add = |name, test: fn(&Path) -> Outcome| {
        let folder = folder.clone();
        suite.add(name, needs, move || test(&folder));
    };
    add("files::public_sizes", sizes);
    add("files::valid_formats", valid_formats);
    add("files::invalid_formats", invalid_formats);
}

type Row = HashMap<String, String>;

fn manifest(folder: &Path) -> Outcome<Vec<Row>> {
    let text = fs::read_to_string(folder.join("MANIFEST.tsv"))?;
    let mut lines = text.lines().map(|line| line.split('\t').map(str::to_owned));
    let header = lines.next().expect("a manifest has a header");
    Ok(lines.map(|cells| header.clone().zip(cells).collect()).collect())
}

pub fn read(folder: &Path, name: &str) -> sparsefront::Result<Matrix> {
    market::read(folder.join(format!("{name}.mtx.gz")))
}

/// b = A x for x[i] = 1 + (i mod 7) / 7.
fn right_side<T: Element>(a: &Triplets<T>) -> Vec<T> {
    product(a, &(0..a.cols).map(|at| real(1.0 + (at % 7) as f64 / 7.0)).collect::<Vec<_>>())
}

fn unit<T: Element>(size: usize) -> Vec<T> {
    (0..size).map(|row| real(f64::from(row == 0))).collect()
}

#[track_caller]
fn check_accurate<T: Element>(solver: &mut Solver<T>, operation: Operation, a: &Triplets<T>) -> Outcome<Report> {
    let a = operated(a, operation);
    let b = right_side(&a);
    let error = backward_error(&a, &solver.solve_as(operation, &b)?, &b);
    assert!(error.normwise <= 1e-13, "{operation:?}: {error:?}");
    Ok(solver.report().clone())
}

fn solves(target: &Target, folder: &Path, name: &str) -> Outcome {
    fn check<T: Element>(target: &Target, a: &Triplets<T>, name: &str) -> Outcome {
        let mut solver = target.solver(a)?;
        for operation in OPERATIONS.into_iter().take(2 + usize::from(T::IS_COMPLEX)) {
            let report = check_accurate(&mut solver, operation, a)?;
            let stayed = report.device == target.device && !report.rungs.threshold_pivoting;
            assert!(stayed || HARD.contains(&name), "{operation:?}: {report:?}");
            target.assert_route(&solver);
        }
        if DEFINITE.contains(&name) {
            let b = unit(a.rows);
            assert!(backward_error(a, &solver.solve(&b)?, &b).normwise <= 1e-13);
            assert_eq!((solver.report().method, solver.report().factorizations), (target.method(Method::Cholesky), 1));
        }
        Ok(())
    }
    if target.name() == "emulator" && TOO_SLOW_TO_EMULATE.contains(&name) {
        return Err(Stop::Ignored("too slow for the emulator".into()));
    }
    match read(folder, name)? {
        Matrix::Real(a) => check(target, &a, name),
        Matrix::Complex(a) => check(target, &a, name),
    }
}

/// b is in the range of A, so a small residual is no sign of trouble.
fn singular(target: &Target, folder: &Path, name: &str) -> Outcome {
    fn check<T: Element>(target: &Target, a: &Triplets<T>, name: &str) -> Outcome {
        let mut solver = target.solver(a)?;
        match solver.solve(&right_side(a)) {
            outcome if name == "laser" => assert_refused!(outcome, Error::StructurallySingular { .. }),
            Ok(_) => assert!(solver.report().near_singular.is_some(), "a plain success: {:?}", solver.report()),
            refused => assert_refused!(refused, Error::Singular { .. }),
        }
        // Matching refuses some of these before there is a factorization, and so before a route is taken.
        if solver.report().factorizations > 0 {
            target.assert_route(&solver);
        }
        Ok(())
    }
    match read(folder, name)? {
        Matrix::Real(a) => check(target, &a, name),
        Matrix::Complex(a) => check(target, &a, name),
    }
}

fn unit_right_side(target: &Target, folder: &Path, name: &str) -> Outcome {
    let a = read(folder, name)?.into_triplets::<f64>()?;
    let (mut solver, b) = (target.solver(&a)?, unit(a.rows));
    let error = backward_error(&a, &solver.solve(&b)?, &b);
    assert!(error.normwise <= 1e-13, "{error:?}");
    assert_eq!(solver.report().factorizations, 1, "{:?}", solver.report());
    target.assert_route(&solver);
    Ok(())
}

/// Two steps of one simulation, each on the analysis of the other.
fn refactor_pair(target: &Target, folder: &Path, stem: &str) -> Outcome {
    let [early, late] = ["01", "33"].map(|step| read(folder, &format!("{stem}_{step}"))?.into_triplets::<f64>());
    let (early, late) = (early?, late?);
    assert_eq!((&early.row_indices, &early.col_indices), (&late.row_indices, &late.col_indices));
    for (first, second) in [(&early, &late), (&late, &early)] {
        let mut solver = target.solver(first)?;
        check_accurate(&mut solver, Operation::Plain, first)?;
        solver.refactor(&second.values)?;
        check_accurate(&mut solver, Operation::Plain, second)?;
        target.assert_route(&solver);
    }
    Ok(())
}

fn sizes(folder: &Path) -> Outcome {
    let (rows, context) = (manifest(folder)?, SparseContext::builder().device(Device::Cpu).build()?);
    assert_eq!(rows.len(), 45);
    for row in rows {
        let name = row["name"].as_str();
        assert_eq!(["spd", "hpd"].contains(&row["class"].as_str()), DEFINITE.contains(&name));
        assert_eq!(row["expect"] == "solve" && row["rows"] == row["cols"], solvable().any(|known| known == name));
        assert_eq!(row["expect"] == "singular", SINGULAR.contains(&name));
        case(name, || {
            let matrix = read(folder, name)?;
            assert_eq!(matches!(matrix, Matrix::Complex(_)), row["field"] == "complex");
            let a = context.upload(&matrix.into_triplets::<Complex64>()?)?;
            let expected = (row["rows"].parse()?, row["cols"].parse()?, row["entries"].parse()?);
            assert_eq!((a.rows(), a.cols(), a.entries()), expected);
            Ok(())
        })?;
    }
    Ok(())
}

/// Runs `check` on each format sample whose name starts with `prefix`.
fn each_sample(folder: &Path, prefix: &str, check: fn(&Row, sparsefront::Result<Matrix>) -> Outcome) -> Outcome {
    let folder = folder.join("format");
    let mut rows = manifest(&folder)?;
    rows.retain(|row| row["file"].starts_with(prefix));
    assert!(!rows.is_empty());
    assert_eq!(rows.len(), fs::read_dir(folder.join(prefix))?.count());
    rows.iter().try_for_each(|row| case(&row["file"], || check(row, market::read(folder.join(&row["file"])))))
}

fn valid_formats(folder: &Path) -> Outcome {
    each_sample(folder, "valid", |row, matrix| {
        let a = matrix?.into_triplets::<Complex64>()?;
        assert_eq!((a.rows, a.cols), (row["rows"].parse()?, row["cols"].parse()?));
        let dense = a.to_dense()?;
        let (sum, sum_abs) = (dense.iter().sum::<Complex64>(), dense.iter().map(|value| value.norm()).sum::<f64>());
        for (column, found) in [("sum_real", sum.re), ("sum_imag", sum.im), ("sum_abs", sum_abs)] {
            assert!(abs_diff_eq!(found, row[column].parse::<f64>()?, epsilon = 1e-14 * sum_abs), "{column} is {found}");
        }
        Ok(())
    })
}

fn invalid_formats(folder: &Path) -> Outcome {
    each_sample(folder, "invalid", |row, matrix| {
        let Err(Error::Format { line, cause, .. }) = matrix else {
            panic!("expected a format error, found {matrix:?}")
        };
        assert!(line >= 1 && !cause.is_empty());
        if let Some((noted, _)) = row["note"].strip_prefix("line ").and_then(|rest| rest.split_once(':')) {
            assert_eq!(line, noted.parse::<u64>()?, "{cause}");
        }
        Ok(())
    })
}
