//! `factor`, `solve --factors`, `inverse`, and the determinant in JSON.

use std::fs;

use approx::assert_abs_diff_eq;

use crate::folder::{Folder, SINGULAR, SMALL, assert_close, known_solution};

/// [0 2 0; 1 0 0; 0 3 4], with a stored zero and a duplicate.
const GENERAL: &str = "coordinate real general\n3 3 6\n1 2 2\n2 1 1\n3 2 3\n3 3 1\n3 3 3\n3 1 0";

#[test]
fn solves_with_saved_factors() {
    let folder =
        Folder::with(&[("a.mtx", GENERAL), ("other.mtx", &GENERAL.replace("2 1 1", "2 1 5")), ("small.mtx", SMALL)]);
    assert!(folder.succeeds("factor a.mtx --out f").stdout.starts_with("method          lu\n"));
    let json = folder.json("solve a.mtx --factors f --out x.mtx --transpose");
    assert_close(&folder.array("x.mtx", "real", (3, 1)), &known_solution(3));
    assert_eq!([&json["analyse_ms"], &json["factor_ms"]], [0.0; 2]);
    assert_abs_diff_eq!(json["log_abs_determinant"].as_f64().unwrap(), 8.0_f64.ln(), epsilon = 1e-14);

    folder.assert_refuses(
        "solve other.mtx --factors f",
        2,
        "f: the saved file has the factors of a matrix with this pattern",
    );
    folder.assert_refuses("solve small.mtx --factors f", 2, "f: the saved file is for another pattern");
    folder.assert_refuses("solve a.mtx --factors a.mtx", 2, "is not an analysis or factors");
    folder.assert_refuses("solve a.mtx --factors f --out f", 2, "would replace it");
    fs::write(folder.path("cut"), &fs::read(folder.path("f")).unwrap()[..200]).unwrap();
    folder.assert_refuses("solve a.mtx --factors cut", 2, "cut: the saved file is truncated");
}

#[test]
fn a_refused_matrix_leaves_the_old_output() {
    let folder = Folder::with(&[("a.mtx", SINGULAR), ("tall.mtx", "array real general\n2 1\n1\n2"), ("old", SMALL)]);
    let old = fs::read(folder.path("old")).unwrap();
    for command in ["factor", "inverse"] {
        folder.assert_refuses(&format!("{command} a.mtx --out old"), 1, "a.mtx: the matrix is singular");
        folder.assert_refuses(&format!("{command} a.mtx --out old --allow-singular"), 1, "use `sparsefront solve --");
        folder.assert_refuses(&format!("{command} tall.mtx --out old"), 2, "must be square");
    }
    assert_eq!((fs::read(folder.path("old")).unwrap(), folder.files()), (old, 3));
}

#[test]
fn writes_the_inverse_on_the_pattern_or_its_diagonal() {
    let folder = Folder::with(&[("a.mtx", GENERAL), ("small.mtx", SMALL)]);
    folder.succeeds("inverse small.mtx --diagonal --out d.mtx");
    assert_close(&folder.array("d.mtx", "real", (2, 1)), &[(0.3125, 0.0), (0.25, 0.0)]);
    folder.succeeds("inverse a.mtx --out z.mtx");
    let text = fs::read_to_string(folder.path("z.mtx")).unwrap();
    let numbers =
        text.strip_prefix("%%MatrixMarket matrix coordinate real general\n3 3 5\n").unwrap().split_whitespace();
    let expected = [[1.0, 2.0, 1.0], [2.0, 1.0, 0.5], [3.0, 1.0, -0.375], [3.0, 2.0, 0.0], [3.0, 3.0, 0.25]];
    assert_eq!(numbers.map(|number| number.parse().unwrap()).collect::<Vec<f64>>(), expected.as_flattened());
    folder.assert_refuses("inverse a.mtx --out z.npy", 2, "needs --diagonal");
}

#[test]
fn qr_has_no_determinant() {
    let json = Folder::with(&[("a.mtx", SMALL)]).json("solve a.mtx --method qr");
    assert_eq!(json.get("log_abs_determinant"), Some(&serde_json::Value::Null));
}
