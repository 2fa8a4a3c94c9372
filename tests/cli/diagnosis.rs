//! What `solve` reports about the matrix: the condition, the inertia, the steps of recovery and the warnings.

use approx::assert_abs_diff_eq;
use serde_json::json;

use crate::folder::{Folder, NEARLY_SINGULAR};

#[test]
fn gives_the_inertia_whatever_the_method() {
    let folder = Folder::with_samples(&["stokes-4.mtx"]);
    for method in ["ldl", "lu"] {
        let json = folder.json(&format!("solve stokes-4.mtx --method {method}"));
        assert_eq!(json["inertia"], json!([144, 63, 0]));
        assert_eq!((&json["method"], &json["rungs"][0]), (&json!(method), &json!("scaling")));
    }
    let summary = folder.succeeds("solve stokes-4.mtx").stdout;
    for line in ["\nrungs             scaling", "\nrcond  ", "\ninertia           144 positive, 63 negative, 0 zero\n"]
    {
        assert!(summary.contains(line), "{summary}");
    }
}

#[test]
fn the_values_decide_whether_there_is_an_inertia() {
    for (a, inertia) in [
        ("array real general\n2 2\n1\n2\n2\n1", Some(json!([1, 1, 0]))),
        ("array real general\n2 2\n4\n2\n2\n5", Some(json!([2, 0, 0]))),
        ("array complex general\n2 2\n-2 0\n0 1\n0 -1\n-2 0", Some(json!([0, 2, 0]))),
        ("array real general\n2 2\n1\n2\n3\n1", None),
        ("array complex symmetric\n2 2\n2 0\n0 1\n2 0", None),
    ] {
        let folder = Folder::with(&[("a.mtx", a)]);
        assert_eq!(folder.json("solve a.mtx").get("inertia"), inertia.as_ref(), "{a}");
        let run = folder.succeeds("solve a.mtx");
        assert_eq!((run.stdout.contains("inertia"), run.stderr.lines().count()), (inertia.is_some(), 1), "{run:?}");
    }
}

/// [1 0.5; 0.5 1] needs no equilibration. Its norm is 1.5, and that of its inverse 2.
#[test]
fn estimates_the_condition() {
    let json = Folder::with(&[("a.mtx", "array real symmetric\n2 2\n1\n0.5\n1")]).json("solve a.mtx");
    assert_abs_diff_eq!(json["rcond"].as_f64().unwrap(), 1.0 / 3.0, epsilon = 1e-12);
    assert_eq!(json["rungs"], json!([]));
}

#[test]
fn warns_once_of_a_nearly_singular_matrix_counting_from_one() {
    let folder = Folder::with(&[("a.mtx", NEARLY_SINGULAR)]);
    let json = folder.json("solve a.mtx");
    // Which of the two dependent unknowns is named depends on the ordering.
    let unknown = &json["near_singular"];
    assert!((unknown == 1 || unknown == 3) && json["rcond"].as_f64().unwrap() < f64::EPSILON, "{json}");
    let messages = folder.succeeds("solve a.mtx").stderr;
    assert_eq!(messages.matches("warning:").count(), 1, "{messages}");
    assert!(messages.contains(&format!("pivot of unknown {unknown} nearly cancelled, and rcond is ")), "{messages}");
}

/// With 1 on the diagonal and -2 above it, every pivot is sound, but the inverse has entries up to 2⁶⁹.
#[test]
fn warns_of_a_small_rcond_alone() {
    let above = (1..70).map(|row| format!("\n{row} {row} 1\n{row} {} -2", row + 1)).collect::<String>();
    let folder = Folder::with(&[("a.mtx", &format!("coordinate real general\n70 70 139\n70 70 1{above}"))]);
    let messages = folder.succeeds("solve a.mtx").stderr;
    assert!(messages.contains("warning: the matrix is singular or nearly so (rcond is "), "{messages}");
}

#[test]
fn notes_threshold_pivoting_unless_the_cpu_was_asked_for() {
    let folder = Folder::with(&[("a.mtx", NEARLY_SINGULAR)]);
    for (device, noted) in [("auto", true), ("cpu", false)] {
        let run = folder.succeeds(&format!("solve a.mtx --method lu --route fronts --device {device}"));
        assert!(run.stdout.contains("threshold_pivoting"), "{run:?}");
        assert_eq!(run.stderr.contains("finished on the CPU"), noted, "{run:?}");
    }
}
