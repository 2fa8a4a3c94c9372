//! Views, triplets, Matrix Market files and model problems.

use std::fs;

use sparsefront::market::{self, Field, Format, Matrix};
use sparsefront::{Complex64, Error, ErrorKind, MatrixView, Symmetry, Triplets, model};

use super::{Folder, Outcome, Test, assert_close, cpu};

pub fn tests() -> Vec<Test> {
    tests![views, triangles, triplets, reading, writing, models]
}

/// Each is [1 2 .; . 3 4].
fn views() -> Outcome {
    let (context, values) = (cpu()?, [1.0, 2.0, 3.0, 4.0]);
    let (row_offsets, cols) = ([0_usize, 2, 4], [0_u32, 1, 1, 2]);
    let (col_offsets, rows) = ([0_i64, 1, 3, 4], [0_i32, 0, 1, 1]);
    for view in [
        MatrixView::csr(2, 3, &row_offsets, &cols, &values),
        MatrixView::csc(2, 3, &col_offsets, &rows, &values),
        // Duplicates add up.
        MatrixView::triplets(2, 3, &[1, 0, 0, 1, 1], &[2, 0, 1, 1, 2], &[1.5, 1.0, 2.0, 3.0, 2.5]),
        MatrixView::csr_buffers(
            2,
            3,
            &context.buffer(&row_offsets)?,
            &context.buffer(&cols)?,
            &context.buffer(&values)?,
        )?,
        MatrixView::csc_buffers(
            2,
            3,
            &context.buffer(&col_offsets)?,
            &context.buffer(&rows)?,
            &context.buffer(&values)?,
        )?,
    ] {
        let a = context.upload(view)?;
        assert_eq!((a.rows(), a.cols(), a.entries()), (2, 3, 4));
        assert_eq!(a.multiply(&[1.0, 10.0, 100.0])?, [21.0, 430.0]);
    }

    let mut a = context.upload(MatrixView::csr(2, 3, &row_offsets, &cols, &values))?;
    let clone = a.clone();
    a.set_values(&[1.0; 4])?;
    assert_eq!((a.multiply(&[1.0; 3])?, clone.multiply(&[1.0; 3])?), (vec![2.0, 2.0], vec![3.0, 7.0]));

    let outside = context.upload(MatrixView::triplets(1, 1, &[0], &[5], &[1.0]));
    assert_eq!(outside.unwrap_err().kind(), ErrorKind::Input);
    Ok(())
}

fn triangles() -> Outcome {
    let below = Complex64::new(1.0, 2.0);
    for (symmetry, above) in
        [(Symmetry::Symmetric, below), (Symmetry::Hermitian, below.conj()), (Symmetry::SkewSymmetric, -below)]
    {
        let a = cpu()?.upload(MatrixView::triplets(2, 2, &[1], &[0], &[below]).triangle(symmetry))?;
        assert_close(&a.multiply(&[Complex64::new(1.0, 0.0); 2])?, &[above, below]);
    }
    Ok(())
}

/// The lower triangle of [4 −1; −1 .].
fn lower_triangle() -> Triplets<f64> {
    let mut a = Triplets::new(2, 2);
    a.push(0, 0, 4.0);
    a.push(1, 0, -1.0);
    a.symmetry = Some(Symmetry::Symmetric);
    a
}

const DENSE: [f64; 4] = [4.0, -1.0, -1.0, 0.0];

fn triplets() -> Outcome {
    let a = lower_triangle();
    assert_eq!((&a.row_indices, &a.col_indices, &a.values), (&vec![0, 1], &vec![0, 0], &vec![4.0, -1.0]));
    assert_eq!(a.iter().collect::<Vec<_>>(), [(0, 0, 4.0), (1, 0, -1.0)]);
    assert_eq!(a.to_dense()?, DENSE);
    assert_eq!(cpu()?.upload(&a)?.entries(), 3);
    assert_eq!(a.cast::<f32>().values, [4.0_f32, -1.0]);
    Ok(())
}

fn dense(matrix: Matrix) -> Outcome<Vec<f64>> {
    Ok(matrix.into_triplets::<f64>()?.to_dense()?)
}

fn reading() -> Outcome {
    let folder = Folder::new()?;
    let (path, text) =
        (folder.0.join("a"), "%%MatrixMarket matrix coordinate integer symmetric\n2 2 2\n1 1 4\n2 1 -1\n");
    fs::write(&path, text)?;
    let expected = Matrix::Real(lower_triangle());
    assert_eq!(market::read_from(text.as_bytes())?, expected);
    assert_eq!(market::read(&path)?, expected);
    assert_eq!(market::read_with_field(&path)?, (expected, Field::Integer));

    let complex = market::read_from(&b"%%MatrixMarket matrix array complex general\n2 1\n1 2\n3 4\n"[..])?;
    assert_eq!((complex.rows(), complex.cols()), (2, 1));
    assert!(matches!(&complex, Matrix::Complex(a) if a.values == [Complex64::new(1.0, 2.0), Complex64::new(3.0, 4.0)]));
    assert!(matches!(complex.into_triplets::<f64>(), Err(Error::Invalid(_))));

    let text = "4 -1\n-1 0\n";
    fs::write(&path, text)?;
    assert_eq!(dense(market::read_columns(&path, 2)?)?, DENSE);
    assert_eq!(dense(market::read_columns_from(text.as_bytes(), 2)?)?, DENSE);

    let malformed = market::read_from(&b"%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 word\n"[..]);
    assert!(matches!(malformed, Err(Error::Format { line: 3, .. })), "{malformed:?}");
    assert!(matches!(market::read(folder.0.join("missing")), Err(Error::Io(_))));
    Ok(())
}

fn writing() -> Outcome {
    let (folder, a) = (Folder::new()?, lower_triangle());
    let format = Format::new().field(Field::Integer).symmetry(Symmetry::Symmetric);
    let paths = ["1.mtx.gz", "2.mtx", "3.mtx", "4.mtx"].map(|name| folder.0.join(name));
    market::write(&paths[0], &a)?;
    market::write_dense(&paths[1], 2, 2, &DENSE)?;
    format.write(&paths[2], &a)?;
    format.write_dense(&paths[3], 2, 2, &DENSE)?;
    for (path, expected) in paths.iter().zip([Field::Real, Field::Real, Field::Integer, Field::Integer]) {
        let (matrix, field) = market::read_with_field(path)?;
        assert_eq!((dense(matrix)?, field), (DENSE.to_vec(), expected));
    }
    assert!(fs::read(&paths[0])?.starts_with(b"\x1f\x8b"), "the file is not gzipped");

    let (mut coordinate, mut array) = (Vec::new(), Vec::new());
    Format::default().write_to(&mut coordinate, &a)?;
    format.write_dense_to(&mut array, 2, 2, &DENSE)?;
    assert!(coordinate.starts_with(b"%%MatrixMarket matrix coordinate real symmetric\n"));
    assert!(array.starts_with(b"%%MatrixMarket matrix array integer symmetric\n"));
    for text in [coordinate, array] {
        assert_eq!(dense(market::read_from(&text[..])?)?, DENSE);
    }
    Ok(())
}

fn models() -> Outcome {
    assert_eq!(model::poisson2d(2)?.to_dense()?[..4], [4.0, -1.0, -1.0, 0.0]);
    assert_eq!(model::poisson3d(2)?.to_dense()?[..4], [6.0, -1.0, -1.0, 0.0]);
    assert_eq!(model::generate("elasticity-2")?, Matrix::Real(model::elasticity(2)?));
    for (family, cols) in [
        ("poisson2d", 9),
        ("poisson3d", 27),
        ("elasticity", 144),
        ("tetrahedra", 27),
        ("helmholtz", 27),
        ("stokes", 80),
        ("convection", 27),
        ("surface", 9),
    ] {
        let a = model::generate(&format!("{family}-3"))?;
        let found = (a.cols(), a.rows() > a.cols(), matches!(a, Matrix::Complex(_)));
        assert_eq!(found, (cols, family == "surface", family == "helmholtz"), "{family}");
    }
    assert!(matches!(model::generate("no such family-3"), Err(Error::Invalid(_))));
    Ok(())
}
