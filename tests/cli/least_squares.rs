//! `solve` and `bench` on matrices that take QR.

use approx::assert_abs_diff_eq;

use crate::folder::{Folder, SMALL, assert_close, known_solution};

/// The matrix [1 0; 1 1; 1 2].
const TALL: &str = "coordinate real general\n3 2 5\n1 1 1\n2 1 1\n3 1 1\n2 2 1\n3 2 2";

#[test]
fn fits_a_tall_system_and_its_transpose() {
    let (b, complex) = ("array real general\n3 1\n1\n2\n4", "array complex general\n3 1\n1 2\n2 4\n4 8");
    let folder =
        Folder::with(&[("a.mtx", TALL), ("b.mtx", b), ("z.mtx", complex), ("c.mtx", "array real general\n2 1\n6\n8")]);
    for (rhs, field, imaginary) in [("b.mtx", "real", 0.0), ("z.mtx", "complex", 2.0_f64)] {
        let json = folder.json(&format!("solve a.mtx --rhs {rhs} --out x.mtx"));
        assert_eq!((&json["method"], &json["rank"], &json["engine"]), (&"qr".into(), &2.into(), &"native".into()));
        let residual_norm = json["residual_norm"].as_f64().unwrap();
        assert_abs_diff_eq!(residual_norm, imaginary.hypot(1.0) / 6.0_f64.sqrt(), epsilon = 1e-14);
        assert_close(&folder.array("x.mtx", field, (2, 1)), &[5.0 / 6.0, 1.5].map(|x| (x, imaginary * x)));
    }
    assert_eq!(folder.succeeds("solve a.mtx --transpose --rhs c.mtx --out x.mtx").stderr, "");
    assert_close(&folder.array("x.mtx", "real", (3, 1)), &[(1.0, 0.0), (2.0, 0.0), (3.0, 0.0)]);
    assert!(folder.succeeds("solve a.mtx --adjoint").stdout.contains("residual norm"));
    folder.assert_refuses("solve a.mtx --transpose --rhs b.mtx", 2, "the system has 2 equations");
    folder.assert_refuses("solve a.mtx --method lu", 2, "must be square");
}

#[test]
fn a_square_system_can_ask_for_qr() {
    let folder = Folder::with(&[("a.mtx", SMALL)]);
    assert_eq!(folder.json("solve a.mtx --method QR --out x.mtx")["rank"], 2);
    assert_close(&folder.array("x.mtx", "real", (2, 1)), &known_solution(2));
    assert!(folder.json("solve a.mtx")["rank"].is_null());
}

#[test]
fn warns_of_a_deficient_rank() {
    let folder = Folder::with(&[("a.mtx", "coordinate real general\n4 3 2\n1 1 1\n2 2 1e-5")]);
    for (options, rank) in [("", 2), ("--rank-tolerance 1e-3", 1)] {
        let warning = folder.succeeds(&format!("solve a.mtx {options}")).stderr;
        assert!(
            warning.contains(&format!("warning: the matrix is rank deficient (its rank is {rank}, not 3)")),
            "{warning}"
        );
        assert_eq!(folder.json(&format!("solve a.mtx {options}"))["rank"], rank);
    }
    folder.assert_refuses("solve a.mtx --rank-tolerance -1", 2, "the rank's tolerance is -1");
}

#[test]
fn refuses_a_size_that_the_entries_do_not_back() {
    let folder = Folder::with(&[("a.mtx", "coordinate real general\n2000000000 1 1\n1 1 1")]);
    folder.assert_refuses("solve a.mtx", 2, "the number of empty rows or columns is 1999999999");
}

#[test]
fn takes_as_many_empty_rows_as_b_holds() {
    let rows = 1_100_000;
    let a = format!("coordinate real general\n{rows} 1 1\n1 1 2");
    let b = format!("array real general\n{rows} 1\n6{}", "\n0".repeat(rows - 1));
    let folder = Folder::with(&[("a.mtx", &a), ("b.mtx", &b)]);
    folder.succeeds("solve a.mtx --rhs b.mtx --out x.mtx --device cpu");
    assert_close(&folder.array("x.mtx", "real", (1, 1)), &[(3.0, 0.0)]);
    folder.assert_refuses("solve a.mtx --rhs a.mtx", 2, "the number of empty rows or columns");
}

#[test]
fn gives_the_least_norm_on_request() {
    let a = "coordinate real general\n3 2 4\n1 1 1\n1 2 2\n2 1 1\n2 2 2";
    let folder = Folder::with(&[("a.mtx", a), ("b.mtx", "array real general\n3 1\n4\n6\n1")]);
    assert!(folder.succeeds("solve a.mtx --rhs b.mtx --least-norm --out x.mtx").stderr.contains("of least norm"));
    assert_close(&folder.array("x.mtx", "real", (2, 1)), &[(1.0, 0.0), (2.0, 0.0)]);
}

#[test]
fn refuses_an_engine_that_cannot_run() {
    let folder = Folder::with(&[("a.mtx", SMALL)]);
    folder.assert_refuses("solve a.mtx --engine cusolver --device cpu", 2, "needs a GPU");
    folder.assert_refuses("solve a.mtx --engine other", 2, "expected native or cusolver");
}

#[test]
fn times_a_tall_system() {
    let run = Folder::with(&[("a.mtx", TALL)]).succeeds("bench --device cpu a.mtx");
    assert!(run.stdout.lines().nth(1).is_some_and(|row| row.starts_with("sparsefront-cpu\ta\t")), "{run:?}");
}
