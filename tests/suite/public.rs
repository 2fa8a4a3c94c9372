//! The public matrices and format samples in `SPARSEFRONT_MATRICES`, against their manifests.

use std::{collections::HashMap, fs, path::Path};

use sparsefront::market::{self, Matrix};
use sparsefront::{Device, ErrorKind, SparseContext};

use crate::support::*;

const DEFINITE: [&str; 6] = ["1138_bus", "bar", "bcsstk14", "bcsstk16", "bcsstk18", "bcsstk20"];
const HERMITIAN: &str = "mhd1280b";

pub fn register(suite: &mut Suite) {
    let (folder, needs) = (suite.machine.matrices.clone(), &[Need::Matrices]);
    for name in DEFINITE {
        let folder = folder.clone();
        suite.on_engines(&format!("f64::public_{name}"), needs, move |e| solves::<f64>(e, &folder, name));
    }
    let copy = folder.clone();
    suite.on_engines(&format!("c64::public_{HERMITIAN}"), needs, move |e| solves::<Complex64>(e, &copy, HERMITIAN));
    let copy = folder.clone();
    suite.on_engines("public_others_are_refused_or_right", needs, move |e| others_are_refused_or_right(e, &copy));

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

fn read(folder: &Path, name: &str) -> sparsefront::Result<Matrix> {
    market::read(folder.join(format!("{name}.mtx.gz")))
}

/// b = A x for the x of the manifest.
fn right_side<T: Element>(a: &Triplets<T>) -> Vec<T> {
    product(a, &(0..a.cols).map(|at| real(1.0 + (at % 7) as f64 / 7.0)).collect::<Vec<_>>())
}

fn solves<T: Element>(engine: &Engine, folder: &Path, name: &str) -> Outcome {
    let a = read(folder, name)?.into_triplets::<T>()?;
    let mut solver = engine.solver(&a)?;
    let unit = (0..a.rows).map(|row| real(f64::from(row == 0))).collect();
    for b in [right_side(&a), unit] {
        let error = backward_error(&a, &solver.solve(&b)?, &b);
        assert!(error.normwise <= 1e-13, "{error:?}");
    }
    assert_eq!((solver.report().device, solver.report().factorizations), (engine.device, 1));
    Ok(())
}

fn others_are_refused_or_right(engine: &Engine, folder: &Path) -> Outcome {
    fn check<T: Element>(engine: &Engine, a: &Triplets<T>) -> Outcome {
        let b = right_side(a);
        match engine.solver(a)?.solve(&b) {
            Ok(x) => assert!(backward_error(a, &x, &b).normwise <= 1e-12),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Numerical, "{error}"),
        }
        Ok(())
    }
    let mut rows = manifest(folder)?;
    rows.retain(|row| ["symmetric", "general"].contains(&row["class"].as_str()));
    assert_eq!(rows.len(), 29);
    for row in rows {
        if row["rows"].parse::<usize>()? <= engine.size(1300, usize::MAX) {
            case(&row["name"], || match read(folder, &row["name"])? {
                Matrix::Real(a) => check(engine, &a),
                Matrix::Complex(a) => check(engine, &a),
            })?;
        }
    }
    Ok(())
}

fn sizes(folder: &Path) -> Outcome {
    let (rows, context) = (manifest(folder)?, SparseContext::builder().device(Device::Cpu).build()?);
    assert_eq!(rows.len(), 45);
    for row in rows {
        let name = row["name"].as_str();
        assert_eq!(["spd", "hpd"].contains(&row["class"].as_str()), DEFINITE.contains(&name) || name == HERMITIAN);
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
            assert!((found - row[column].parse::<f64>()?).abs() <= 1e-14 * sum_abs, "{column} is {found}");
        }
        Ok(())
    })
}

fn invalid_formats(folder: &Path) -> Outcome {
    each_sample(folder, "invalid", |row, matrix| {
        let Err(Error::Format { line, cause }) = matrix else { panic!("expected a format error, found {matrix:?}") };
        assert!(line >= 1 && !cause.is_empty());
        if let Some((noted, _)) = row["note"].strip_prefix("line ").and_then(|rest| rest.split_once(':')) {
            assert_eq!(line, noted.parse::<u64>()?, "{cause}");
        }
        Ok(())
    })
}
