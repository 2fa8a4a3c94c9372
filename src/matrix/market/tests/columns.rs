use std::io::{self, Read};

use super::{file, gzip};
use crate::market::{Matrix, read_columns_from};
use crate::{Complex64, Error};

fn real(text: &[u8], rows: usize) -> Vec<f64> {
    read_columns_from(text, rows).unwrap().into_triplets().unwrap().to_dense().unwrap()
}

#[track_caller]
fn assert_refused(source: impl Read, rows: usize, expected_line: u64, expected_cause: &str) {
    match read_columns_from(source, rows) {
        Err(Error::Format { line, cause }) if line == expected_line && cause.contains(expected_cause) => {}
        other => panic!("expected line {expected_line}: {expected_cause}, found {other:?}"),
    }
}

#[test]
fn columns_as_people_save_them_match_the_array_file() {
    for text in [
        &file("array real general", "2 2\n1\n-2.5\n300\n4"),
        "1 300\n-2.5 4\n",
        "\u{feff}# b1 b2\r\n\r\n  1.0\t3E2  \r\n% note\r\n-.25D1\t+4 # last",
        "1 300\r-2.5 4\r",
        "1,300\n-2.5,4e0\n",
        "1, 300\n-2.5, 4\n",
        "1.0,300.00,\n-2.5,4,\n",
        "\"1\",\"300\",\"\"\n\"-2.5\",\"4\",\"\"\n",
        "1.0,300.00,,,\r\n,,,,\r\n-2.5 , 4 , ,\r\n,,,,\r\n",
        "\"1\",\"300\"\n\"-2.5\"\t\"4\",\n",
    ] {
        assert_eq!(real(text.as_bytes(), 2), [1.0, -2.5, 300.0, 4.0], "{text}");
        assert_eq!(real(&gzip(text.as_bytes()), 2), [1.0, -2.5, 300.0, 4.0]);
    }
    assert_eq!(real(b"7\n8\n9", 3), [7.0, 8.0, 9.0]);
    assert_eq!(real(b"7,8,9", 1), [7.0, 8.0, 9.0]);
}

#[test]
fn a_complex_value_is_one_word() {
    let text = "1 1.5-2i\n(1e-1+2E+1j) -3J\n(1+-2j) -1D1-1d-1I";
    let Ok(Matrix::Complex(b)) = read_columns_from(text.as_bytes(), 3) else { panic!("not complex") };
    let expected = [(1.0, 0.0), (0.1, 20.0), (1.0, -2.0), (1.5, -2.0), (0.0, -3.0), (-10.0, -0.1)];
    assert_eq!(b.to_dense().unwrap(), expected.map(|(re, im)| Complex64::new(re, im)));
}

#[test]
fn faults_give_their_line_and_cause() {
    for (text, line, cause) in [
        ("", 1, "empty"),
        ("1 2\n\n3", 3, "uneven: the first has 2 values, and this 1"),
        ("1\n2 3", 2, "uneven"),
        ("1 2\n", 1, "is 1 by 2, but the system has 2 equations"),
        ("1\n2\n3", 3, "more rows than the system's 2"),
        (&file("array real general", "3 1\n1\n2\n3"), 2, "is 3 by 1, but the system has 2"),
        ("1,5\n2,25", 1, "the comma in `1,5` may be part of a number"),
        ("1\n-2,5e-3", 2, "the comma in `-2,5e-3`"),
        ("1,5\t2,5\n3,5\t4,5", 1, "the comma in `1,5`"),
        ("1,234.5\n2,345.5", 1, "the comma in `1,234.5`"),
        ("1.234,5\n2.345,5", 1, "the comma in `1.234,5`"),
        ("1,5;2,5\n3,5;4,5", 1, "semicolon"),
        ("1,,2\n3,4,5", 1, "no value beside it"),
        ("load\n1\n2", 1, "`load` is not a number (a heading must start with `#`)"),
        ("1 + 2i\n3", 1, "`+` is not a number"),
        ("1\n1+2", 2, "`1+2` is not a number"),
        ("1,, 2\n3,4,5", 1, "no value beside it"),
        (", 2\n, 4", 1, "no value beside it"),
        ("1\t#N/A\n2\t#N/A", 1, "`#N/A` is a spreadsheet's error"),
        ("1\n#DIV/0!\n2", 2, "`#DIV/0!` is a spreadsheet's error"),
        ("1.5,#VALUE!\n2.5,1", 1, "is a spreadsheet's error"),
        ("\"1,5\"\n\"2,5\"", 1, "has a comma"),
        ("2 1 0.5", 1, "`row column value` lines needs a Matrix Market banner"),
        ("1\n1e999", 2, "overflows"),
    ] {
        assert_refused(text.as_bytes(), 2, line, cause);
    }
    assert_refused(&b"1\0\n\0"[..], 1, 1, "UTF-16");
    assert_refused(io::repeat(b'1'), 1, 1, "longer than the limit");
}
