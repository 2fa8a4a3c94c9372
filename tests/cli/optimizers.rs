//! The flags for optimizers and for systems that are singular on purpose.

use serde_json::json;

use crate::folder::{Folder, assert_close};

const SPRING: &str = "coordinate real symmetric\n2 2 3\n1 1 1\n2 1 -1\n2 2 1";

fn kkt(corner: f64) -> String {
    format!("coordinate real symmetric\n3 3 5\n1 1 2\n2 2 3\n3 1 1\n3 2 1\n3 3 {corner}")
}

#[test]
fn a_singular_system_is_solved_only_on_request() {
    let loads = [("balanced", "array real general\n2 1\n2\n-2"), ("net", "array real general\n2 1\n2\n1")];
    let folder = Folder::with(&[("a", SPRING), loads[0], loads[1]]);
    folder.assert_refuses("solve a --rhs balanced", 1, "use --allow-singular");
    folder.assert_refuses("solve a --rhs net --allow-singular --out x", 1, "right-hand side 1 is inconsistent");
    folder.assert_refuses("solve a --null-space n", 2, "--allow-singular");
    folder.assert_refuses("solve a --allow-singular --null-space x --out ./x", 2, "the same file");
    let report = folder.json("solve a --rhs balanced --allow-singular --least-norm --out x --null-space n");
    assert_eq!((&report["rank"], &report["inertia"]), (&json!(1), &json!([1, 0, 1])));
    assert_close(&folder.array("x", "real", (2, 1)), &[(1.0, 0.0), (-1.0, 0.0)]);
    assert_close(&folder.array("n", "real", (2, 1)), &[(0.5_f64.sqrt(), 0.0); 2]);
}

#[test]
fn one_triangle_gets_a_hint() {
    let folder = Folder::with(&[("a", "coordinate real general\n2 2 2\n1 1 2\n2 1 1")]);
    folder.assert_refuses("solve a", 1, "if only one triangle is stored, the file's banner must say `symmetric`");
}

#[test]
fn signs_come_from_the_diagonal() {
    let folder = Folder::with(&[("right", &kkt(0.0)), ("wrong", &kkt(0.1))]);
    let report = folder.json("solve right --quasi-definite");
    assert_eq!((&report["inertia"], &report["best_effort"]), (&json!([2, 1, 0]), &json!(false)));
    assert!(!report["rungs"].to_string().contains("matching"));

    let marked = "solve wrong --quasi-definite --best-effort=refinement";
    let (report, run) = (folder.json(marked), folder.succeeds(marked));
    assert_eq!([&report["regularized"], &report["best_effort"]], [true; 2]);
    assert!(run.stderr.contains("only a best effort") && run.stderr.contains("regularized matrix's"), "{run:?}");
    folder.assert_refuses("solve right --quasi-definite --regularization -1", 2, "the regularization is -1e0");
}

#[test]
fn a_sequence_has_a_row_and_an_inertia_for_each_file() {
    let folder = Folder::with(&[("one", &kkt(-1.0)), ("two", &kkt(5.0)), ("other", SPRING)]);
    let run = folder.run("bench --sequence one other two");
    run.assert_ends(2, "other: a sequence needs one pattern");
    let rows: Vec<Vec<&str>> = run.stdout.lines().map(|line| line.split('\t').collect()).collect();
    assert_eq!((rows.len(), rows[1][1], rows[2][1], rows[2][2]), (3, "one", "two", "nan"));
    assert!(rows[1][2..6].iter().chain(&rows[2][4..6]).all(|time| time.parse::<f64>().unwrap() > 0.0), "{run:?}");
    for line in ["one: inertia 2 positive, 1 negative, 0 zero", "two: inertia 3 positive, 0 negative, 0 zero"] {
        assert!(run.stderr.contains(line), "{run:?}");
    }
}
