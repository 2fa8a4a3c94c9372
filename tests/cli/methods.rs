//! `solve` with each method and each operator.

use crate::folder::{Folder, assert_close, known_solution};

/// The matrix [1 i; 0 2].
const TRIANGULAR: &str = "coordinate complex general\n2 2 3\n1 1 1 0\n1 2 0 1\n2 2 2 0";

#[test]
fn solves_the_samples_by_every_method_that_suits_them() {
    for (sample, rows, methods) in [
        ("poisson2d-30.mtx", 900, &["cholesky", "ldl", "lu"][..]),
        ("stokes-4.mtx", 207, &["ldl", "lu"]),
        ("convection-5.mtx", 125, &["lu"]),
    ] {
        let folder = Folder::with_samples(&[sample]);
        for (asked, used) in methods.iter().map(|&method| (method, method)).chain([("auto", methods[0])]) {
            let json = folder.json(&format!("solve {sample} --method {asked} --stay-on-gpu --out x.mtx"));
            assert_eq!(json["method"], used, "{sample}");
            assert_close(&folder.array("x.mtx", "real", (rows, 1)), &known_solution(rows));
        }
    }
}

#[test]
fn takes_each_route() {
    let folder = Folder::with_samples(&["convection-5.mtx"]);
    for (asked, used) in [("auto", "left-looking"), ("fronts", "fronts"), ("left-looking", "left-looking")] {
        assert_eq!(folder.json(&format!("solve convection-5.mtx --route {asked} --out x.mtx"))["route"], used);
        assert_close(&folder.array("x.mtx", "real", (125, 1)), &known_solution(125));
    }
}

#[test]
fn solves_a_triangle_with_fewer_entries_than_rows() {
    for (symmetry, first) in [("symmetric", 3.0), ("skew-symmetric", -3.0)] {
        let a = format!("coordinate real {symmetry}\n2 2 1\n2 1 1");
        let folder = Folder::with(&[("a.mtx", &a), ("b.mtx", "array real general\n2 1\n3\n5")]);
        folder.succeeds("solve a.mtx --rhs b.mtx --out x.mtx");
        assert_close(&folder.array("x.mtx", "real", (2, 1)), &[(5.0, 0.0), (first, 0.0)]);
    }
}

#[test]
fn solves_with_the_transpose_and_the_adjoint() {
    let folder = Folder::with(&[("a.mtx", TRIANGULAR), ("b.mtx", "array real general\n2 1\n2\n4")]);
    for (flag, x) in [
        ("", [(2.0, -2.0), (2.0, 0.0)]),
        ("--transpose", [(2.0, 0.0), (2.0, -1.0)]),
        ("--adjoint", [(2.0, 0.0), (2.0, 1.0)]),
    ] {
        folder.succeeds(&format!("solve a.mtx --rhs b.mtx --out x.mtx {flag}"));
        assert_close(&folder.array("x.mtx", "complex", (2, 1)), &x);
    }
}

#[test]
fn the_adjoint_of_a_real_matrix_leaves_complex_columns_unconjugated() {
    let (a, b) = ("array real general\n2 2\n1\n0\n1\n2", "array complex general\n2 1\n0 2\n4 0");
    let folder = Folder::with(&[("a.mtx", a), ("b.mtx", b)]);
    folder.succeeds("solve a.mtx --rhs b.mtx --out x.mtx --adjoint");
    assert_close(&folder.array("x.mtx", "complex", (2, 1)), &[(0.0, 2.0), (2.0, -1.0)]);
}

#[test]
fn the_default_right_hand_side_follows_the_operator() {
    for a in [
        TRIANGULAR,
        "coordinate complex hermitian\n2 2 2\n1 1 1 0\n2 1 2 3",
        "coordinate complex symmetric\n2 2 2\n1 1 1 1\n2 1 2 3",
        "coordinate complex skew-symmetric\n2 2 1\n2 1 2 3",
    ] {
        let folder = Folder::with(&[("a.mtx", a)]);
        for (flag, product) in [("--transpose", "b = A^T x"), ("--adjoint", "b = A^H x")] {
            assert!(folder.succeeds(&format!("solve a.mtx --out x.mtx {flag}")).stderr.contains(product));
            assert_close(&folder.array("x.mtx", "complex", (2, 1)), &known_solution(2));
        }
    }
}
