//! The formats other than Matrix Market.

use std::fs;

use super::{file, gzip};
use crate::market::{Field, read_columns_from, read_from, read_with_field, write_npy};
use crate::{Complex64, Error};

/// The matrix of data/formats, column by column.
const SAMPLE: [u8; 24] = [4, 0, 3, 0, 0, 8, 0, 0, 0, 7, 0, 0, 1, 2, 0, 0, 0, 9, 0, 5, 0, 6, 0, 0];

fn sample(name: &str) -> Vec<u8> {
    fs::read(format!("{}/data/formats/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[track_caller]
fn dense(bytes: impl AsRef<[u8]>) -> Vec<Complex64> {
    read_from(bytes.as_ref()).unwrap().into_triplets().unwrap().to_dense().unwrap()
}

fn reals<const N: usize>(values: [impl Into<f64>; N]) -> [Complex64; N] {
    values.map(|value| value.into().into())
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, expected_line: u64, expected: &str) {
    match read_from(bytes.as_ref()) {
        Err(Error::Format { line, cause }) if line == expected_line && cause.contains(expected) => {}
        other => panic!("expected line {expected_line}: {expected}, found {other:?}"),
    }
}

#[test]
fn what_scipy_and_numpy_save_is_read() {
    for name in
        ["csr.npz", "csc.npz", "coo.npz", "dia.npz", "bsr.npz", "dense.npz", "rows.npy", "columns.npy", "scipy.rua"]
    {
        assert_eq!(dense(sample(name)), reals(SAMPLE), "{name}");
        assert_eq!(read_columns_from(&sample(name)[..], 6).unwrap().cols(), 4);
        assert!(
            read_columns_from(&sample(name)[..], 4)
                .unwrap_err()
                .to_string()
                .contains("is 6 by 4, but the system has 4")
        );
    }
    assert_eq!(dense(sample("complex.npz")), reals(SAMPLE).map(|value| value * Complex64::new(1.0, -2.0)));
    for name in ["column.npy", "column.npz"] {
        assert_eq!(dense(sample(name)), reals(SAMPLE)[..6], "{name}");
    }
    assert_eq!(dense(gzip(&sample("rows.npy"))), reals(SAMPLE));
    assert_refused(gzip(&sample("csr.npz")), 1, "within gzip");
    assert_refused(sample("two.npz"), 1, "2 arrays, among them `A`, `b`");
}

fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn bad_arrays_name_their_fault() {
    let array = |kind: &str, shape: &str, data| {
        npy(&format!("{{'descr': {kind}, 'fortran_order': False, 'shape': ({shape}), }}\n"), data)
    };
    assert_eq!(dense(array("'|b1'", "2,", &[1, 0])), reals([1, 0]));
    assert_eq!(dense(array("'<f8'", "0, 3", &[])), []);
    for (bytes, cause) in [
        (array("'<f8'", "2000000000,", &[0; 16]), "ends before its array does"),
        (array("'<f8'", "4294967296, 4294967296", &[]), "above the limit"),
        (array("'<f8'", "0, 3000000000", &[]), "above the limit"),
        (array("'|u1'", "1, 1, 1", &[1]), "3 dimensions"),
        (array("'|u1'", "1,", &[1, 2]), "more data than one"),
        (array("'<f2'", "1,", &[0, 0]), "`astype(float)`"),
        (array("'|O'", "", &[]), "`scipy.sparse.save_npz`"),
        (array("[('x', '<f8')]", "1,", &[0; 8]), "named fields"),
        (npy(&"(".repeat(9000), &[]), "named fields"),
        (npy(&" ".repeat(20_000), &[]), "longer than the limit"),
    ] {
        assert_refused(bytes, 1, cause);
    }
}

#[test]
fn written_arrays_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let (path, values) = (folder.path().join("x.npy"), reals(SAMPLE).map(|value| value * Complex64::new(0.1, 3.0)));
    write_npy(&path, &[6, 4], &values).unwrap();
    assert_eq!(dense(fs::read(&path).unwrap()), values);
    write_npy(&path, &[24], &SAMPLE.map(f32::from)).unwrap();
    assert!(matches!(write_npy(&path, &[5, 5], &values), Err(Error::Length { .. })));
    let (matrix, field) = read_with_field(&path).unwrap();
    assert_eq!((matrix.rows(), matrix.cols(), field), (24, 1, Field::Real));
}

/// Its fields touch, it has a scale factor, and a right-hand side follows.
const TOUCHING: &str = "\
% a title like a comment                                                KEY
             6             1             1             2             2
RSA                        3             3             4             0
(4I1)           (4I1)           (1P,3D10.3)         (3F5.1)
F                          1             0
1345
1323
 4.000D+00-1.000-100 0.500D 01
    25.000
  1.0  2.0  3.0
";

#[test]
fn harwell_boeing_fields_are_cut_as_fortran_cuts_them() {
    let expected = reals([4.0, 0.0, -1e-100, 0.0, 5.0, 0.0, -1e-100, 0.0, 2.5]);
    let untitled = format!("\n{}", TOUCHING.split_once('\n').unwrap().1);
    for text in [TOUCHING.into(), TOUCHING.replace('\n', "\r\n\r\n"), TOUCHING.to_lowercase(), untitled] {
        assert_eq!(dense(text), expected);
    }
}

#[test]
fn rutherford_boeing_has_every_field_and_symmetry() {
    let text = |kind: &str, values: &str| {
        format!("title\n4 1 1 2\n{kind} 2 2 2 0\n(3I3) (2I3) (2(1X,E9.2))\n1 3 3\n1 2\n{values}")
    };
    let z = Complex64::new;
    assert_eq!(dense(text("cha", "1. 1.e-18\n2. 3.")), [z(1.0, 0.0), z(2.0, 3.0), z(2.0, -3.0), z(0.0, 0.0)]);
    assert_eq!(dense(text("csa", "1. 1.\n2. 3.")), [z(1.0, 1.0), z(2.0, 3.0), z(2.0, 3.0), z(0.0, 0.0)]);
    assert_eq!(dense(text("rza", " 0.00E+00 -2.00E+00")), reals([0, -2, 2, 0]));
    let as_scipy = text("rua", "  4.0000000000000000E+00-1.0000000000000000E-100").replace("(2(1X,E9.2))", "(3E25.16)");
    assert_eq!(dense(as_scipy), reals([4.0, -1e-100, 0.0, 0.0]));
    for format in ["(2(1PE10.2))", "(2(1P,E10.2))", "(2(1X,1PE9.2))", "(2(E9.2,1X))", "(1P2ES10.2E2)", "(-1P,2G10.2)"] {
        assert_eq!(
            dense(text("rua", " 4.00E+00 -1.00E+00").replace("(2(1X,E9.2))", format)),
            reals([4, -1, 0, 0]),
            "{format}"
        );
    }
    assert_refused(text("rua", "4.0 1.0").replace("(2(1X,E9.2))", "(1P,2G9.2)"), 7, "scaled `G` format");
    assert_refused(text("rua", "4.0 1.0\n2.0").replace("(2(1X,E9.2))", "(F3.1)"), 7, "more values than its format");
    assert_eq!(dense(text("pua", "")), reals([1, 1, 0, 0]));
    assert_eq!(dense(text("iua", "  7-12").replace("(2(1X,E9.2))", "(2I3)")), reals([7, -12, 0, 0]));
    assert_refused(text("rza", "1. 2."), 7, "in column 1: the diagonal of a skew-symmetric matrix must be zero");
    assert_refused(text("rse", ""), 3, "unassembled");
    assert_refused(text("rua", "1 2"), 7, "`1` has no decimal point");
    assert_refused(text("rua", "1."), 7, "is blank");
    assert_refused(text("rua", ""), 6, "ends after 0 of its 2 values");
    assert_refused(text("rua", "").replace("1 3 3", "1 3 2"), 5, "`2` is less than the one before");
    assert_refused(text("rua", "").replace("1 3 3", "1 2 2"), 5, "must run from 1 to 3");
    assert_refused(text("rua", "").replace("\n1 2\n", "\n1 3\n"), 6, "row indices, `3` is out of range");
    assert_refused(text("rua", "").replace("(2I3)", "(2A3)"), 4, "format `2A3` is not known");
    assert_refused(text("rua", "").replace("2 2 2 0", "2 2000000000 2"), 6, "among the column pointers");
    assert_refused(text("rua", "").replace("2 2 2 0", "2 2 3000000000"), 3, "above the limit");
}

#[test]
fn octave_is_read_by_its_header() {
    let text = |kind, entries| {
        format!("# Created by Octave\n# name: b\n# type: {kind}\n# nnz: 2\n# rows: 2\n# columns: 1\n{entries}\n\n")
    };
    let real = text("sparse matrix", "1 1 2.5\n2 1 -3");
    assert_eq!(dense(&real), reals([2.5, -3.0]));
    assert_eq!(read_columns_from(real.as_bytes(), 2).unwrap().cols(), 1);
    assert_eq!(
        dense(text("sparse complex matrix", "1 1 (1,-2)\n2 1 (0,1e3)")),
        [(1.0, -2.0), (0.0, 1e3)].map(|(re, im)| Complex64::new(re, im))
    );
    assert_eq!(read_columns_from(text("matrix", " 1\n 2").as_bytes(), 2).unwrap().cols(), 1);
    assert_eq!(dense(text("complex matrix", " (1,0)\n (2,0)")), reals([1, 2]));
    assert_refused(text("matrix", " 1\n 2").repeat(2), 16, "save one in each file");
    assert_eq!(dense(file("array real general", "% name: a\n% type: diagonal matrix\n1 1\n3")), reals([3]));
    assert_eq!(read_columns_from(text("long-range force", "1\n2").as_bytes(), 2).unwrap().cols(), 1);
    assert_refused(text("diagonal matrix", "1\n2"), 1, "`diagonal matrix` is not read");
    assert_refused(real.replace("# nnz: 2\n", ""), 1, "lacks `# nnz:`");
}

#[test]
fn other_programs_spellings_of_matrix_market() {
    assert_eq!(dense(file("coordinate unsigned-integer general", "1 1 1\n1 1 7")), reals([7]));
    assert_eq!(
        dense(file("array real general", "3 1\n0.1-100\n-.25+101\n1.5D-100")),
        reals([1e-101, -2.5e100, 1.5e-100])
    );
    assert_refused(file("array real general", "1 1\n1-100"), 3, "is not a number");
    let hermitian = |first: &str| file("array complex hermitian", &format!("2 2\n{first}\n0 2\n3 -1e-17"));
    assert_eq!(
        dense(hermitian("0 1e-16")),
        [(0.0, 0.0), (0.0, 2.0), (0.0, -2.0), (3.0, 0.0)].map(|(re, im)| Complex64::new(re, im))
    );
    for bad in ["1 1e-10", "inf inf", "1 nan"] {
        assert_refused(hermitian(bad), 3, "no imaginary part beyond rounding, but row 1");
    }
}

#[test]
fn formats_that_are_not_read_are_named() {
    for (start, name) in [
        (&b"MATLAB 5.0 MAT-file Platform: posix"[..], "loadmat"),
        (b"MATLAB 7.3 MAT-file, Platform: GLNXA64", "-v7"),
        (b"\x02\0\0\0\x07\0\0\0\x03\0\0\0\0\0\0\0\x02\0\0\0A\0", "MATLAB .mat file of version 4"),
        (b"\x89HDF\r\n\x1a\n\0", "HDF5"),
        (b"\x00\x12\x7b\x50\0\0\0\x02", "PETSc binary matrix"),
        (b"\0\0\0\0\x00\x12\x7b\x4e", "PETSc binary vector"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "spreadsheet"),
    ] {
        assert_refused(start, 1, name);
    }
    for (member, name) in [("[Content_Types].xml", "spreadsheet"), ("a.mtx", "zip archive: unpack it")] {
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        archive.start_file(member, zip::write::SimpleFileOptions::default()).unwrap();
        assert_refused(archive.finish().unwrap().into_inner(), 1, name);
    }
}
