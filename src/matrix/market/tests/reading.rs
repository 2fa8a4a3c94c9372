use std::io::{self, Read};

use super::{file, gzip, triplets};
use crate::market::scanner::MAX_LINE;
use crate::market::{Matrix, read_from};
use crate::{Complex64, Element, Error, Symmetry};

const GENERAL: &str = "coordinate real general";

fn dense<T: Element>(kind: &str, body: &str) -> Vec<T> {
    read_from(file(kind, body).as_bytes()).unwrap().into_triplets().unwrap().to_dense().unwrap()
}

#[track_caller]
fn assert_refused(source: impl Read, expected_line: u64, expected_cause: &str) {
    match read_from(source) {
        Err(Error::Format { line, cause }) if line == expected_line && cause.contains(expected_cause) => {}
        other => panic!("expected line {expected_line}: {expected_cause}, found {other:?}"),
    }
}

#[test]
fn entries_keep_their_order_duplicates_and_triangle() {
    let text = file("coordinate real symmetric", "3 3 3\n1 3 2.5\n2 2 0\n1 3 -1\n");
    let expected = triplets([3, 3], Some(Symmetry::Symmetric), &[(0, 2, 2.5), (1, 1, 0.0), (0, 2, -1.0)]);
    assert_eq!(read_from(text.as_bytes()).unwrap(), Matrix::Real(expected));
}

#[test]
fn fields_and_symmetries_expand() {
    let z = Complex64::new;
    assert_eq!(dense::<f64>(GENERAL, "2 1 2\n2 1 1.5\n2 1 2"), [0.0, 3.5]);
    assert_eq!(dense::<f64>("coordinate pattern symmetric", "2 2 2\n2 1\n2 2"), [0.0, 1.0, 1.0, 1.0]);
    assert_eq!(dense::<f32>("coordinate integer skew-symmetric", "2 2 2\n2 1 7.0\n1 1 0"), [0.0, 7.0, -7.0, 0.0]);
    assert_eq!(dense::<f64>("array real general", "2 3\n1\n2\n3\n4\n5\n0"), [1.0, 2.0, 3.0, 4.0, 5.0, 0.0]);
    assert_eq!(dense::<f64>("array real symmetric", "2 2\n1\n2\n3"), [1.0, 2.0, 2.0, 3.0]);
    assert_eq!(dense::<f64>("array real skew-symmetric", "3 3\n1\n2\n3"), [0., 1., 2., -1., 0., 3., -2., -3., 0.]);
    let hermitian = [z(1.0, 0.0), z(2.0, 3.0), z(2.0, -3.0), z(4.0, 0.0)];
    assert_eq!(dense::<Complex64>("array complex hermitian", "2 2\n1 0\n2 3\n4 0"), hermitian);
    assert_eq!(dense::<f64>("array real general", "0 2147483647"), []);
}

#[test]
fn files_as_people_save_them_match_the_clean_one() {
    let clean = Matrix::Real(triplets([2, 2], None, &[(0, 0, 150.0), (1, 0, -0.25)]));
    let untidy = "\u{feff}%%matrixmarket MATRIX Coordinate Double General \n%é\n\n 2\t2  +2\n\n+1 01 +1.5D+02 %a b\n\
                  % between\n\t2 1 -.25d0";
    for line_end in ["\n", "\r\n", "\r"] {
        let text = untidy.replace('\n', line_end);
        assert_eq!(read_from(text.as_bytes()).unwrap(), clean);
        let (first, second) = text.as_bytes().split_at(70);
        let members = [gzip(first), gzip(second)].concat();
        assert_eq!(read_from(members[..1].chain(&members[1..])).unwrap(), clean);
        assert_refused(format!("{text}x").as_bytes(), 8, "not a number");
    }
    let latin =
        b"%MatrixMarket matrix coordinate real general\n# M\xfcller\n2 2 2 \t\n1 1 150 # \xb0C\n2 1 -.25 \n\n \n";
    assert_eq!(read_from(&latin[..]).unwrap(), clean);
}

#[test]
fn nan_and_infinity_are_values() {
    let values = dense::<f64>("array real general", "4 1\nNaN\n-inf\n+Infinity\n1e-999");
    assert!(values[0].is_nan());
    assert_eq!(values[1..], [f64::NEG_INFINITY, f64::INFINITY, 0.0]);
}

#[test]
fn faults_give_their_line_and_cause() {
    assert_refused(&b""[..], 1, "empty");
    assert_refused(&b"2 2 0\n"[..], 1, "`2` is not `%%MatrixMarket`");
    for start in [&b"\xff\xfe%\0%\0"[..], b"\xfe\xff\0%\0%", b"%\0%\0M\0", b"\0%\0%\0M"] {
        assert_refused(start, 1, "UTF-16");
    }
    assert_refused(gzip(&[&b"a/a.mtx"[..], &[0; 250], b"ustar\0"].concat()).as_slice(), 1, "tar archive");
    assert_refused(&b"PK\x03\x04"[..], 1, "zip archive");
    assert_refused(&b"BZh9"[..], 1, "not by gzip");
    for (kind, body, line, cause) in [
        ("coordinate real", "1 1 0", 1, "symmetry is missing"),
        ("coordinate rational general", "1 1 0", 1, "field `rational` is unknown"),
        ("array pattern general", "1 1", 1, "array cannot"),
        ("coordinate pattern skew-symmetric", "1 1 0", 1, "pattern cannot"),
        (GENERAL, "% only\n", 2, "before the size line"),
        (GENERAL, "2 -2 0", 2, "columns `-2` is negative"),
        (GENERAL, "2 2", 2, "entries is missing"),
        (GENERAL, "0 1 1", 2, "cannot have entries"),
        (GENERAL, "2147483648 1 0", 2, "above the limit"),
        (GENERAL, "1 1 1000000000000000000000000\n1 1 1", 2, "above the limit"),
        ("array real general", "50000 50000\n1", 2, "above the limit"),
        ("array real symmetric", "2 3", 2, "must be square"),
        (GENERAL, "9 9 2147483647\n1 1 1\n", 3, "after 1 of its 2147483647"),
        (GENERAL, "2 2 1\n1 1 1\n\n2 2 1", 5, "more entries than the 1"),
        ("array real symmetric", "2 2\n1\n2\n2\n1", 6, "both triangles must say `general`"),
        (GENERAL, "2 2 1\n1 1 \u{2212}1", 3, "not ASCII"),
        (GENERAL, "2 2 1\n0 1 1", 3, "counts from 1"),
        (GENERAL, "2 2 1\n1 3 1", 3, "column index `3` is out of range"),
        (GENERAL, "2 2 1\n1.0 1 1", 3, "not a whole number"),
        (GENERAL, "2 2 1\n1,1,1", 3, "not commas"),
        (GENERAL, "2 2 1\n1 1\n1", 3, "value is missing"),
        (GENERAL, "2 2 1\n1 1 1,5", 3, "decimal point"),
        (GENERAL, "2 2 1\n1 1 -1D999", 3, "overflows"),
        (GENERAL, "2 2 1\n1 1 1 2", 3, "one real value"),
        ("coordinate complex general", "2 2 1\n1 1 1", 3, "imaginary part is missing"),
        ("coordinate integer general", "2 2 1\n1 1 1.5", 3, "says `integer`"),
        ("coordinate real skew-symmetric", "2 2 1\n2 2 1", 3, "must be zero"),
        ("array complex hermitian", "2 2\n1 0\n1 1\n1 1", 5, "no imaginary part"),
    ] {
        assert_refused(file(kind, body).as_bytes(), line, cause);
    }
}

#[test]
fn endless_lines_and_blanks_are_refused() {
    let start = file(GENERAL, "1 1 1\n");
    assert_refused(start.as_bytes().chain(io::repeat(b'1')), 3, "longer than the limit");
    let error = read_from(start.as_bytes().chain(io::repeat(b'\n'))).unwrap_err();
    assert!(error.to_string().contains("64 MiB of blanks"), "{error}");
}

#[test]
fn lines_are_counted_across_buffers() {
    // The shorter comments put the end of the first buffer before, inside and after a CRLF.
    let banner = file(GENERAL, "").len();
    for comment in (MAX_LINE - banner - 2..MAX_LINE - banner + 3).chain([MAX_LINE]) {
        let text = file(GENERAL, &format!("{}\r\n1 1 1\r\n1 1 x\r\n", "%".repeat(comment)));
        assert_refused(text.as_bytes(), 4, "`x` is not a number");
    }
    assert_refused(file(GENERAL, &"%".repeat(MAX_LINE + 1)).as_bytes(), 2, "longer than the limit");
}

#[test]
fn a_cut_gzip_file_is_refused() {
    let packed = gzip(file(GENERAL, "1 1 1\n1 1 1\n").as_bytes());
    let error = read_from(&packed[..packed.len() - 1]).unwrap_err();
    assert!(error.to_string().contains("gzip"), "{error}");
}

#[test]
fn conversions_lose_only_rounding() {
    let complex = Matrix::Complex(triplets([1, 2], None, &[(0, 0, Complex64::I)]));
    assert_eq!((complex.rows(), complex.cols()), (1, 2));
    assert!(matches!(complex.into_triplets::<f64>(), Err(Error::Invalid(_))));
    let large = Matrix::Real(triplets([1, 1], None, &[(0, 0, 1e300)]));
    assert_eq!(large.clone().into_triplets::<Complex64>().unwrap().values, [1e300.into()]);
    assert!(matches!(large.into_triplets::<f32>(), Err(Error::Invalid(_))));
}

#[test]
fn expansion_refuses_what_it_cannot_hold() {
    let both = triplets([2, 2], Some(Symmetry::Symmetric), &[(0, 1, 1.0), (1, 0, 1.0)]);
    assert!(matches!(both.to_dense(), Err(Error::BothTriangles { row: 1, col: 0 })));
    assert!(matches!(triplets([2, 2], None, &[(2, 0, 1.0)]).to_dense(), Err(Error::Invalid(_))));
    assert!(matches!(triplets::<f64>([crate::MAX_SIZE; 2], None, &[]).to_dense(), Err(Error::OutOfMemory { .. })));
}
