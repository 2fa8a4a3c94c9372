//! Right-hand sides as plain columns of numbers.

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
