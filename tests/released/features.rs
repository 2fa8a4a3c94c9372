//! The default Cargo features, and the conversions that `sprs` and `nalgebra-sparse` add.

use std::ops::Deref;
use std::process::Command;

use nalgebra_sparse::{CooMatrix, CscMatrix, CsrMatrix};
use serde_json::Value;
use sparsefront::{Element, MatrixView, SparseIndex};
use sprs::{CsMatBase, CsMatI, SpIndex, TriMatI};

use crate::api::{Outcome, Test, cpu};

pub fn tests() -> Vec<Test> {
    tests![defaults, sprs_matrices, nalgebra_matrices]
}

fn defaults() -> Outcome {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version", "1"];
    let output = Command::new(env!("CARGO")).args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).output()?;
    assert!(output.status.success(), "{output:?}");
    let metadata: Value = serde_json::from_slice(&output.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let package = packages.find(|package| package["name"] == "sparsefront").ok_or("the package has another name")?;
    let defaults = package["features"]["default"].as_array().ok_or("there are no default features")?;
    for feature in ["cli", "cuda-13000", "nalgebra-sparse", "sprs"] {
        assert!(defaults.iter().any(|default| default == feature), "{feature} is not among {defaults:?}");
    }
    Ok(())
}

// The conversions in their most general form. The tests go through these.

fn from_sprs_triplets<T: Element, I: SpIndex + SparseIndex>(a: &TriMatI<T, I>) -> MatrixView<'_, T> {
    MatrixView::from(a)
}

fn from_sprs<T: Element, I: SpIndex + SparseIndex, O: SpIndex + SparseIndex>(
    a: &CsMatBase<T, I, impl Deref<Target = [O]>, impl Deref<Target = [I]>, impl Deref<Target = [T]>, O>,
) -> MatrixView<'_, T> {
    MatrixView::from(a)
}

fn from_nalgebra<'a, T: Element>(
    coo: &'a CooMatrix<T>,
    csr: &'a CsrMatrix<T>,
    csc: &'a CscMatrix<T>,
) -> [MatrixView<'a, T>; 3] {
    [MatrixView::from(coo), MatrixView::from(csr), MatrixView::from(csc)]
}

/// Each view must be of [1 2; . 3].
fn check(views: &[MatrixView<'_, f64>]) -> Outcome {
    for view in views {
        assert_eq!(cpu()?.upload(view)?.multiply(&[1.0, 10.0])?, [21.0, 30.0]);
    }
    Ok(())
}

fn sprs_matrices() -> Outcome {
    let triplets = TriMatI::<f64, u32>::from_triplets((2, 2), vec![0, 0, 1], vec![0, 1, 1], vec![1.0, 2.0, 3.0]);
    let (csr, csc): (CsMatI<f64, u32, usize>, CsMatI<f64, u32, i64>) = (triplets.to_csr(), triplets.to_csc());
    check(&[from_sprs_triplets(&triplets), from_sprs(&csr), from_sprs(&csc), from_sprs(&csr.view())])
}

fn nalgebra_matrices() -> Outcome {
    let coo = CooMatrix::try_from_triplets(2, 2, vec![0, 0, 1], vec![0, 1, 1], vec![1.0, 2.0, 3.0])?;
    check(&from_nalgebra(&coo, &CsrMatrix::from(&coo), &CscMatrix::from(&coo)))
}
