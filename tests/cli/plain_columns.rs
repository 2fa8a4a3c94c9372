//! Right-hand sides as plain columns of numbers, and solutions for NumPy.

use std::fs;

use crate::folder::{Folder, SMALL, assert_close};

#[test]
fn real_and_complex_columns_are_solved() {
    let folder = Folder::with(&[("a.mtx", SMALL)]);
    for (b, field, x) in [
        ("8\n12\n", "real", &[(1.0, 0.0), (2.0, 0.0)][..]),
        ("# two loads\r\n8.0, 4\r\n12, 2", "real", &[(1.0, 0.0), (2.0, 0.0), (1.0, 0.0), (0.0, 0.0)]),
        ("8+4i\n12+2i\n", "complex", &[(1.0, 1.0), (2.0, 0.0)]),
    ] {
        fs::write(folder.path("b.txt"), b).unwrap();
        folder.succeeds("solve a.mtx --rhs b.txt --out x.mtx");
        assert_close(&folder.array("x.mtx", field, (2, x.len() / 2)), x);
    }
}

#[test]
fn a_bare_list_of_entries_is_three_columns_with_a_warning() {
    let folder = Folder::with(&[("a.mtx", SMALL)]);
    for (name, text) in [("list.txt", "1 1 8\n2 1 12\n"), ("three.txt", "1.5 1 8\n2 1 12\n")] {
        fs::write(folder.path(name), text).unwrap();
    }
    let listed = folder.succeeds("solve a.mtx --rhs list.txt --out x.mtx");
    assert!(listed.stderr.contains("warning: list.txt: the three columns were read as three right-hand sides"));
    assert_close(&folder.array("x.mtx", "real", (2, 3))[4..], &[(1.0, 0.0), (2.0, 0.0)]);
    assert!(!folder.succeeds("solve a.mtx --rhs three.txt").stderr.contains("warning"));
}

#[test]
fn numpy_gets_one_dimension_for_one_solution() {
    let folder = Folder::with(&[("a.mtx", SMALL)]);
    for (name, text) in [("one.txt", "8\n12\n"), ("two.txt", "8 4\n12 2\n")] {
        fs::write(folder.path(name), text).unwrap();
    }
    for (b, shape, x) in [("one.txt", "(2,)", &[1.0, 2.0][..]), ("two.txt", "(2,2", &[1.0, 2.0, 1.0, 0.0])] {
        folder.succeeds(&format!("solve a.mtx --rhs {b} --out x.NPY"));
        let bytes = fs::read(folder.path("x.NPY")).unwrap();
        let (header, data) = bytes.split_at(bytes.len() - 8 * x.len());
        let header = String::from_utf8_lossy(header).replace(' ', "");
        assert!(["<f8", "'fortran_order':True", shape].iter().all(|part| header.contains(part)), "{header}");
        let values = data.chunks(8).map(|value| f64::from_le_bytes(value.try_into().unwrap()));
        assert!(values.zip(x).all(|(found, x)| (found - x).abs() < 1e-12));
    }
}

#[test]
fn faults_are_named() {
    let folder = Folder::with(&[("a.mtx", SMALL)]);
    for (b, message) in [
        ("8,5\n12,5\n", "b.txt: line 1: the comma in `8,5`"),
        ("8 12\n", "b.txt: line 1: the right-hand side is 1 by 2, but the system has 2 equations"),
        ("8\nnan\n", "b.txt: the right-hand side holds NaN or infinity at row 2, column 1"),
    ] {
        fs::write(folder.path("b.txt"), b).unwrap();
        folder.assert_refuses("solve a.mtx --rhs b.txt --out x.mtx", 2, message);
    }
}
