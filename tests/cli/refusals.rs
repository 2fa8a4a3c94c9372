//! What `solve` refuses: the exit status, the message, and that nothing is written.

use crate::folder::{Folder, SINGULAR, SMALL};

const INDEFINITE: &str = "coordinate real symmetric\n2 2 2\n1 1 4\n2 2 -1";

#[test]
fn matrices_that_cholesky_cannot_factorize_give_1() {
    for (a, message) in [
        (INDEFINITE, "the pivot of column 2 is not positive"),
        ("coordinate real general\n2 2 3\n1 1 4\n2 1 1\n2 2 4", "entry (2, 1)"),
        ("coordinate real symmetric\n2000000000 2000000000 4\n2 2 1\n1 1 1\n1 1 1\n4 4 1", "column 3 is not positive"),
    ] {
        Folder::with(&[("a.mtx", a)]).assert_refuses("solve a.mtx --method cholesky --out x.mtx", 1, message);
    }
}

#[test]
fn ldl_refuses_an_unsymmetric_matrix_with_1() {
    let folder = Folder::with(&[("a.mtx", "coordinate real general\n2 2 3\n1 1 4\n2 1 1\n2 2 4")]);
    folder.assert_refuses("solve a.mtx --method ldl --out x.mtx", 1, "entry (2, 1) does not mirror entry (1, 2)");
}

#[test]
fn a_singular_pattern_gives_1_and_names_the_empty_column() {
    for (a, unknown) in [
        ("coordinate real general\n2000000000 2000000000 3\n3 1 1\n3 2 1\n1 4 1", 3),
        ("coordinate real symmetric\n2000000000 2000000000 2\n3 1 1\n2 2 1", 4),
        ("coordinate real symmetric\n3 3 2\n3 1 1\n3 1 1", 2),
        ("coordinate real general\n1 1 0", 1),
        ("coordinate real general\n3 3 4\n1 1 1\n2 1 1\n2 3 2\n3 3 1", 2),
    ] {
        let (folder, message) = (Folder::with(&[("a.mtx", a)]), format!("left to determine unknown {unknown};"));
        for method in ["auto", "lu"] {
            folder.assert_refuses(&format!("solve a.mtx --method {method} --out x.mtx"), 1, &message);
        }
    }
}

#[test]
fn singular_values_give_1_and_name_the_unknown() {
    let folder = Folder::with(&[("a.mtx", "coordinate real general\n3 3 3\n1 1 1\n2 2 0\n3 3 1")]);
    for method in ["auto", "ldl", "lu"] {
        let message = "singular by its values, to working precision: unknown 2 is";
        folder.assert_refuses(&format!("solve a.mtx --method {method} --out x.mtx"), 1, message);
    }
}

#[test]
fn an_overflow_names_the_complex_column() {
    let (a, b) = ("array real general\n1 1\n1e-200", "array complex general\n1 2\n1 1\n1 1e200");
    let folder = Folder::with(&[("a.mtx", a), ("b.mtx", b)]);
    folder.assert_refuses("solve a.mtx --rhs b.mtx --out x.mtx", 1, "right-hand side 2 is outside the range");
}

#[test]
fn bad_matrices_give_2() {
    for (a, message) in [
        ("coordinate real general\n2 2 1\n1 1 four", "a.mtx: line 3: the value `four` is not a number"),
        ("coordinate real general\n2000000000 3 1\n1 1 1", "a.mtx: the number of empty rows or columns is 1999999999"),
        (
            "coordinate real general\n2 2 2\n1 1 1\n2 2 nan",
            "a.mtx: the matrix holds NaN or infinity at row 2, column 2",
        ),
        ("coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1", "(1, 2) and (2, 1): the banner of a file that lists both"),
    ] {
        Folder::with(&[("a.mtx", a)]).assert_refuses("solve a.mtx --json --out x.mtx", 2, message);
    }
    Folder::with(&[]).assert_refuses("solve absent.mtx", 2, "error: absent.mtx: ");
}

/// Factorizing this matrix would give status 1.
#[test]
fn bad_right_hand_sides_give_2_before_the_factorization() {
    for (b, message) in [
        (
            "array real general\n1 2\n1\n2",
            "b.mtx: line 2: the right-hand side is 1 by 2, but the system has 2 equations",
        ),
        ("coordinate real general\n2000000000 1 0", "b.mtx: line 2: the right-hand side is 2000000000 by 1"),
        ("coordinate real general\n2 1000000000 1\n1 1 1", "b.mtx: the number of values in empty columns"),
        (
            "array complex general\n2 1\n1 0\n1 inf",
            "b.mtx: the right-hand side holds NaN or infinity at row 2, column 1",
        ),
        ("array real general\n2 1\n1", "b.mtx: line 3: the file ends after 1 of its 2 entries"),
    ] {
        let folder = Folder::with(&[("a.mtx", SINGULAR), ("b.mtx", b)]);
        folder.assert_refuses("solve a.mtx --rhs b.mtx --out x.mtx", 2, message);
    }
}

#[test]
fn bad_usage_gives_2() {
    let folder = Folder::with(&[("a.mtx", SMALL)]);
    folder.assert_refuses("", 2, "Usage:");
    folder.assert_refuses("solve", 2, "<A.mtx>");
    folder.assert_refuses("solve a.mtx --device tpu", 2, "expected auto, cpu, cuda or cuda:N");
    folder.assert_refuses("solve a.mtx --transpose --adjoint", 2, "cannot be used with");
    folder.assert_refuses("solve a.mtx --method guess", 2, "unknown method 'guess'");
}

/// Reading the file would give status 2.
#[test]
fn a_missing_gpu_gives_3_before_the_file_is_read() {
    for command in ["solve", "bench"] {
        let arguments = format!("{command} absent.mtx --device cuda:99");
        Folder::with(&[]).assert_refuses(&arguments, 3, "error: CUDA is not available: ");
    }
}
