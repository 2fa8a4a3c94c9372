//! The `info` command.

use serde_json::{Value, json};

use crate::folder::{Folder, SMALL};

#[test]
fn counts_entries_after_mirroring_and_summing() {
    for (a, rows, cols, entries) in [
        ("coordinate real general\n2 3 4\n1 1 1\n1 3 0\n1 1 -1\n2 1 5", 2, 3, 3),
        ("coordinate real symmetric\n3 3 4\n2 1 1\n3 3 0\n1 3 1\n2 1 1", 3, 3, 5),
        ("array real skew-symmetric\n3 3\n1\n0\n3", 3, 3, 6),
        ("coordinate pattern general\n0 4 0", 0, 4, 0),
        ("coordinate pattern symmetric\n2000000000 2000000000 1\n2000000000 1", 2_000_000_000, 2_000_000_000, 2),
    ] {
        let json = Folder::with(&[("a.mtx", a)]).json("info a.mtx");
        assert_eq!([&json["rows"], &json["cols"], &json["entries"]], [rows, cols, entries], "{a}");
    }
}

#[test]
fn the_summary_describes_and_predicts() {
    let summary = Folder::with(&[("a.mtx", SMALL)]).succeeds("info a.mtx").stdout;
    let expected = "\
        matrix               2 by 2, 4 entries\n\
        file                 real symmetric, 3 entries\n\
        pattern              symmetric\n\
        values               symmetric\n\
        diagonal             none missing, zero or negative\n\
        magnitudes           2.0e0 to 5.0e0, 0.4 orders of magnitude\n\
        largest in each row  4.0e0 to 5.0e0, 0.1 orders of magnitude\n\
        method               cholesky, minimum degree ordering\n\
        route on the CPU     fronts\n\
        factor entries       3, 0.8 times the matrix's\n\
        memory               ";
    assert!(summary.starts_with(expected), "{summary}");
}

#[track_caller]
fn assert_says(a: &str, expected: Value) {
    let found = Folder::with(&[("a.mtx", a)]).json("info a.mtx");
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&found[key], value, "{key} of {a}"));
}

#[test]
fn symmetry_is_that_of_the_values_whatever_the_banner() {
    for (entries, pattern, values, method) in [
        ("1 2 1 0\n2 1 1.000000000000001 0", 1.0, "symmetric", "cholesky"),
        ("1 2 1 0\n2 1 1.0000001 0", 1.0, "general", "lu"),
        ("1 2 1 1\n2 1 1 1", 1.0, "symmetric", "ldl"),
        ("1 2 1 1\n2 1 1 -1", 1.0, "hermitian", "cholesky"),
        ("1 2 1 0\n1 2 -1 0", 0.0, "symmetric", "cholesky"),
    ] {
        let a = format!("coordinate complex general\n2 2 4\n1 1 4 0\n2 2 4 0\n{entries}");
        let expected =
            json!({"symmetry": "general", "pattern_symmetry": pattern, "value_symmetry": values, "method": method});
        assert_says(&a, expected);
    }
    assert_says("array real general\n2 2\n0\n1\n-1\n0", json!({"value_symmetry": "skew-symmetric"}));
    assert_says("array real general\n2 1\n1\n2", json!({"pattern_symmetry": null, "method": "qr", "refusal": null}));
}

#[test]
fn counts_the_diagonal_and_measures_the_scaling() {
    assert_says(
        "coordinate real general\n5 5 7\n1 1 -1e-9\n2 2 0\n2 3 1e-20\n3 2 1e30\n2 4 3\n4 1 2\n3 3 5",
        json!({
            "missing_diagonal": 2, "zero_diagonal": 1, "negative_diagonal": 1, "empty_rows": 1, "empty_cols": 1,
            "zeros": 1, "pattern_symmetry": 0.5, "magnitudes": [1e-20, 1e30], "row_magnitudes": [1e-9, 1e30],
        }),
    );
}

#[test]
fn a_matrix_that_cannot_be_solved_is_described_with_the_reason() {
    for (a, method, reason) in [
        ("coordinate real general\n2 2 2\n1 1 1\n2 2 nan", "auto", "NaN or infinity at row 2, column 2"),
        ("coordinate real general\n3 3 4\n1 1 1\n2 1 1\n2 3 2\n3 3 1", "auto", "left to determine unknown 2"),
        ("coordinate real general\n3 3 5\n1 1 1\n2 1 2\n3 1 1\n3 2 1\n3 3 1", "auto", "singular by its pattern"),
        ("coordinate real general\n2000000000 3 1\n1 1 1", "auto", "empty rows or columns"),
        ("array real general\n2 1\n1\n2", "lu", "must be square"),
        ("array real general\n2 2\n1\n2\n3\n4", "ldl", "does not mirror"),
    ] {
        let (folder, arguments) = (Folder::with(&[("a.mtx", a)]), format!("info a.mtx --method {method}"));
        let json = folder.json(&arguments);
        assert!(json["refusal"].as_str().is_some_and(|refusal| refusal.contains(reason)), "{json}");
        assert!(json["method"].is_null() && json["entries"].is_u64(), "{json}");
        assert!(folder.succeeds(&arguments).stdout.contains(reason));
    }
}

#[test]
fn predictions_are_what_solve_finds() {
    let folder = Folder::with(&[]);
    for name in ["poisson3d-9", "helmholtz-5", "convection-9", "surface-12"] {
        folder.succeeds(&format!("generate {name} a.mtx"));
        let [predicted, found] = ["info a.mtx", "solve a.mtx --device cpu"].map(|arguments| folder.json(arguments));
        for key in ["entries", "method", "route", "ordering", "factor_entries"] {
            assert_eq!(predicted[key], found[key], "{key} of {name}");
        }
        let factor_bytes = 8 * found["factor_entries"].as_u64().unwrap();
        assert!(
            ["cpu_memory_bytes", "gpu_memory_bytes"].iter().all(|key| predicted[key].as_u64() > Some(factor_bytes))
        );
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn does_not_look_for_cuda() {
    let folder = Folder::with_samples(&["elasticity-3.mtx"]);
    let loads_driver = |arguments| folder.shell(&format!("LD_DEBUG=libs $0 {arguments}")).stderr.contains("libcuda");
    assert!(loads_driver("devices") && !loads_driver("info elasticity-3.mtx"));
}

#[test]
fn refuses_what_solve_would_call_malformed() {
    for (a, message) in [
        ("coordinate real general\n2 2 1\n3 1 1", "a.mtx: line 3: the row index `3` is out of range"),
        ("coordinate real symmetric\n3 3 3\n3 1 1\n1 3 1\n3 1 1", "stores both (1, 3) and (3, 1)"),
    ] {
        Folder::with(&[("a.mtx", a)]).assert_refuses("info a.mtx", 2, message);
    }
}

#[test]
fn gives_the_field_of_the_banner() {
    for (banner, value, field) in [("integer", "3", "integer"), ("Pattern", "", "pattern"), ("double", "3", "real")] {
        let a = format!("coordinate {banner} general\n1 1 1\n1 1 {value}");
        assert_eq!(Folder::with(&[("a.mtx", &a)]).json("info a.mtx")["field"], field);
    }
}
