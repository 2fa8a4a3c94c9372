//! Systems that `solve` solves.

use std::fs;

use crate::folder::{Folder, SMALL, assert_close, known_solution};

const SOLVE: &str = "solve a.mtx --rhs b.mtx --out x.mtx";

#[test]
fn finds_the_known_solution_without_a_right_hand_side() {
    let folder = Folder::with_samples(&["poisson2d-30.mtx"]);
    let run = folder.succeeds("solve poisson2d-30.mtx --out x.mtx");
    assert_eq!(run.stderr, "note: no --rhs was given, so b = A x with x[i] = 1 + (i mod 7)/7\n");
    assert!(run.stdout.starts_with("matrix            900 by 900, 4380 entries\n"), "{run:?}");
    assert_close(&folder.array("x.mtx", "real", (900, 1)), &known_solution(900));
}

#[test]
fn reports_as_json() {
    let folder = Folder::with_samples(&["elasticity-3.mtx", "elasticity-3-load.mtx"]);
    let json = folder.json("solve elasticity-3.mtx --rhs elasticity-3-load.mtx --method cholesky");
    for (key, count) in [("rows", 144), ("cols", 144), ("entries", 6300), ("right_hand_sides", 1)] {
        assert_eq!(json[key], count, "{key}");
    }
    // A problem this small stays on the CPU even beside a GPU.
    assert_eq!([&json["method"], &json["device"], &json["ordering"]], ["cholesky", "cpu", "minimum degree"]);
    let number = |key: &str| json[key].as_f64().unwrap_or_else(|| panic!("no {key} in {json}"));
    assert!((3222.0..=144.0 * 145.0 / 2.0).contains(&number("factor_entries")));
    assert!(number("memory_bytes") >= 8.0 * number("factor_entries"));
    assert!(number("backward_error") <= number("componentwise_backward_error"));
    assert!(number("componentwise_backward_error") <= 1e-13);
    assert_eq!(json["refinement_steps"], 0);
    assert!(["analyse_ms", "factor_ms", "solve_ms"].into_iter().all(|key| number(key) > 0.0));
    assert_eq!(json.get("near_singular"), Some(&serde_json::Value::Null));
}

#[test]
fn takes_columns_as_an_array_or_as_coordinates() {
    let array = "array integer general\n2 3\n8\n12\n0\n0\n0\n8";
    let coordinates = "coordinate real general\n2 3 4\n2 3 8\n1 1 8\n2 1 5\n2 1 7";
    for b in [array, coordinates] {
        let folder = Folder::with(&[("a.mtx", SMALL), ("b.mtx", b)]);
        assert_eq!(folder.succeeds(SOLVE).stderr, "");
        assert_close(&folder.array("x.mtx", "real", (2, 3)), &[1.0, 2.0, 0.0, 0.0, -1.0, 2.0].map(|re| (re, 0.0)));
    }
}

#[test]
fn takes_a_real_matrix_with_complex_columns() {
    let folder = Folder::with(&[("a.mtx", SMALL), ("b.mtx", "array complex general\n2 2\n8 0\n12 8\n4 0\n2 0")]);
    assert_eq!(folder.json(SOLVE)["right_hand_sides"], 2);
    assert_close(&folder.array("x.mtx", "complex", (2, 2)), &[(1.0, -1.0), (2.0, 2.0), (1.0, 0.0), (0.0, 0.0)]);
}

#[test]
fn takes_a_complex_matrix_with_a_real_column() {
    let a = "coordinate complex hermitian\n2 2 3\n1 1 2 0\n2 1 0 -1\n2 2 2 0";
    let folder = Folder::with(&[("a.mtx", a), ("b.mtx", "array real general\n2 1\n3\n0")]);
    folder.succeeds(SOLVE);
    assert_close(&folder.array("x.mtx", "complex", (2, 1)), &[(2.0, 0.0), (0.0, 1.0)]);
}

#[test]
fn takes_no_rows_or_no_columns() {
    let folder = Folder::with(&[("a.mtx", "coordinate real general\n0 0 0"), ("b.mtx", "array complex general\n0 3")]);
    folder.succeeds(SOLVE);
    assert_eq!(folder.array("x.mtx", "complex", (0, 3)), []);

    let folder = Folder::with(&[("a.mtx", SMALL), ("b.mtx", "array real general\n2 0")]);
    folder.succeeds(SOLVE);
    assert_eq!(folder.array("x.mtx", "real", (2, 0)), []);
}

#[test]
fn reads_a_file_saved_on_windows() {
    let folder = Folder::with(&[("b.mtx", "array real general\n2 1\n8\n12")]);
    fs::write(folder.path("a.mtx"), format!("\u{feff}%%MatrixMarket matrix {SMALL}").replace('\n', "\r\n")).unwrap();
    folder.succeeds(SOLVE);
    assert_close(&folder.array("x.mtx", "real", (2, 1)), &[(1.0, 0.0), (2.0, 0.0)]);
}

#[test]
fn writes_and_reads_gzip() {
    let folder = Folder::with(&[("a.mtx", SMALL), ("b.mtx", "array real general\n2 1\n56\n76")]);
    folder.succeeds("solve a.mtx --rhs b.mtx --out y.mtx.gz");
    assert!(fs::read(folder.path("y.mtx.gz")).unwrap().starts_with(b"\x1f\x8b"));
    folder.succeeds("solve a.mtx --rhs y.mtx.gz --out x.mtx");
    assert_close(&folder.array("x.mtx", "real", (2, 1)), &[(1.0, 0.0), (2.0, 0.0)]);
}

#[test]
fn drops_stored_zeros_unless_told_to_keep_them() {
    let folder = Folder::with(&[("a.mtx", "coordinate real symmetric\n3 3 5\n1 1 2\n2 2 3\n3 3 4\n2 1 0\n3 1 0")]);
    for (flag, factor_entries) in [("", 3), (" --keep-zeros", 5)] {
        let json = folder.json(&format!("solve a.mtx{flag}"));
        assert_eq!((json["entries"].as_u64(), json["factor_entries"].as_u64()), (Some(7), Some(factor_entries)));
    }
}
