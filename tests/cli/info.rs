//! `info`.

use serde_json::json;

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
fn names_the_field_and_the_symmetry() {
    let folder = Folder::with(&[("a.mtx", SMALL), ("z.mtx", "coordinate complex hermitian\n2 2 1\n2 1 0 1")]);
    assert_eq!(
        folder.succeeds("info a.mtx").stdout,
        "rows      2\ncols      2\nentries   4 (3 in the file)\nfield     real\nsymmetry  symmetric\n"
    );
    assert_eq!(
        folder.json("info z.mtx"),
        json!({"rows": 2, "cols": 2, "entries": 2, "stored_entries": 1, "field": "complex", "symmetry": "hermitian"})
    );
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
