//! Every way to hand over a matrix.

use nalgebra_sparse::{CooMatrix, CscMatrix, CsrMatrix};
use sparsefront::{MAX_SIZE, MatrixView, SparseIndex};
use sprs::{CsMat, TriMat};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices:
        from_sprs, from_nalgebra, from_slices, from_triangles, duplicates_and_stored_zeros, dropped_zeros, multiply,
    );
    suite.on_devices("f64::bad_arrays", &[], bad_arrays);
}

/// A Hermitian matrix with both triangles stored. If it is complex it differs from its transpose, so taking rows for
/// columns gives a wrong answer.
fn sample<T: Element>() -> Triplets<T> {
    whole(&definite(&patterns::grid(4, 2), 3))
}

#[track_caller]
fn check_is<T: Element>(target: &Target, view: MatrixView<'_, T>, a: &Triplets<T>) -> Outcome {
    let uploaded = target.context().upload(view)?;
    assert_eq!((uploaded.rows(), uploaded.cols(), uploaded.entries()), (a.rows, a.cols, a.values.len()));
    let (x, b) = known_solution(a, 1);
    assert_close(&uploaded.multiply(&x)?, &b);
    check_solves(&mut Solver::new(target.context(), &uploaded)?, a, 1)
}

fn coordinates<T: Element>(a: &Triplets<T>) -> (Vec<usize>, Vec<usize>) {
    a.iter().map(|(row, col, _)| (row, col)).unzip()
}

fn from_sprs<T: Element>(target: &Target) -> Outcome {
    let a = sample::<T>();
    let n = a.rows;
    let (offsets, indices, values) = by_rows(&a);
    check_is(target, (&CsMat::new((n, n), offsets, indices, values)).into(), &a)?;
    let (offsets, indices, values) = by_columns(&a);
    check_is(target, (&CsMat::new_csc((n, n), offsets, indices, values)).into(), &a)?;
    let parts = scattered(&a);
    let (rows, cols) = coordinates(&parts);
    check_is(target, (&TriMat::from_triplets((n, n), rows, cols, parts.values)).into(), &a)?;

    // The offsets of a slice do not start at 0.
    let mut taller = Triplets::new(n + 3, n);
    a.iter().for_each(|(row, col, value)| taller.push(row + 2, col, value));
    [0, 1, n + 2].into_iter().for_each(|row| taller.push(row, 1, real(9.0)));
    let (offsets, indices, values) = by_rows(&taller);
    check_is(target, (&CsMat::new((n + 3, n), offsets, indices, values).slice_outer(2..n + 2)).into(), &a)
}

fn from_nalgebra<T: Element>(target: &Target) -> Outcome {
    let a = sample::<T>();
    let n = a.rows;
    let (offsets, indices, values) = by_rows(&a);
    check_is(target, (&CsrMatrix::try_from_csr_data(n, n, offsets, indices, values)?).into(), &a)?;
    let (offsets, indices, values) = by_columns(&a);
    check_is(target, (&CscMatrix::try_from_csc_data(n, n, offsets, indices, values)?).into(), &a)?;
    let parts = scattered(&a);
    let (rows, cols) = coordinates(&parts);
    check_is(target, (&CooMatrix::try_from_triplets(n, n, rows, cols, parts.values)?).into(), &a)
}

fn from_slices<T: Element>(target: &Target) -> Outcome {
    fn with_indices<T: Element, I: SparseIndex>(target: &Target, convert: fn(usize) -> I) -> Outcome {
        let a = sample::<T>();
        let (n, narrow) = (a.rows, |indices: &[usize]| indices.iter().map(|&at| convert(at)).collect::<Vec<_>>());
        let (offsets, indices, values) = by_rows(&a);
        check_is(target, MatrixView::csr(n, n, &narrow(&offsets), &narrow(&indices), &values), &a)?;
        let (offsets, indices, values) = by_columns(&a);
        check_is(target, MatrixView::csc(n, n, &offsets, &narrow(&indices), &values), &a)?;
        let (rows, cols) = coordinates(&a);
        check_is(target, MatrixView::triplets(n, n, &narrow(&rows), &narrow(&cols), &a.values), &a)
    }
    with_indices::<T, usize>(target, |at| at)?;
    with_indices::<T, u32>(target, |at| at as u32)?;
    with_indices::<T, i32>(target, |at| at as i32)?;
    with_indices::<T, i64>(target, |at| at as i64)
}

fn from_triangles<T: Element>(target: &Target) -> Outcome {
    let lower = definite::<T>(&patterns::grid(4, 2), 3);
    let (a, n) = (whole(&lower), lower.rows);
    for half in [adjoint(&lower), lower] {
        check_is(target, (&half).into(), &a)?;
        let (offsets, indices, values) = by_rows(&half);
        check_is(target, MatrixView::csr(n, n, &offsets, &indices, &values).triangle(Symmetry::Hermitian), &a)?;
        let (offsets, indices, values) = by_columns(&half);
        check_is(target, MatrixView::csc(n, n, &offsets, &indices, &values).triangle(Symmetry::Hermitian), &a)?;
    }
    Ok(())
}

fn duplicates_and_stored_zeros<T: Element>(target: &Target) -> Outcome {
    let a = sample::<T>();
    let (offsets, indices, values) = by_rows(&scattered(&a));
    check_is(target, MatrixView::csr(a.rows, a.cols, &offsets, &indices, &values), &a)?;

    let zeros = parse::<T>("2 0; 0 4");
    check_is(target, (&zeros).into(), &zeros)?;
    let mut solver = target.solver(&zeros)?;
    check_gives(&mut solver, &[2.0, 8.0], &[1.0, 2.0])?;
    solver.refactor(&reals(&[2.0, 1.0, 1.0, 4.0]))?;
    check_gives(&mut solver, &[4.0, 9.0], &[1.0, 2.0])?;

    // A zero that is stored on one side only leaves the matrix symmetric.
    for text in ["2 0; . 4", "2 .; 0 4"] {
        check_gives(&mut target.solver(&parse::<T>(text))?, &[2.0, 8.0], &[1.0, 2.0])?;
    }
    Ok(())
}

fn multiply<T: Element>(target: &Target) -> Outcome {
    let mut random = Random(4);
    let mut matrices = Vec::new();
    for (rows, cols, entries) in [(1, 1, 1), (40, 7, 30), (7, 40, 200), (3, 5, 0)] {
        let mut a = Triplets::<T>::new(rows, cols);
        (0..entries).for_each(|_| a.push(random.below(rows), random.below(cols), random.element()));
        matrices.push(a);
    }
    for symmetry in [Symmetry::Symmetric, Symmetry::Hermitian, Symmetry::SkewSymmetric] {
        let mut a = Triplets::new(9, 9);
        patterns::grid(3, 2).edges.iter().for_each(|&(row, col)| a.push(row, col, random.element()));
        a.symmetry = Some(symmetry);
        matrices.push(a);
    }
    for a in matrices {
        let (uploaded, x) = (target.context().upload(&a)?, random.vector(a.cols));
        assert_close(&uploaded.multiply(&x)?, &product(&a, &x));
        assert_refused!(uploaded.multiply(&x[1..]), Error::Length { expected, .. } if expected == a.cols);
    }
    Ok(())
}

fn bad_arrays(target: &Target) -> Outcome {
    let upload = |view: MatrixView<'_, f64>| target.context().upload(view);
    let csr = |offsets: &[i64], cols: &[i32]| upload(MatrixView::csr(2, 3, offsets, cols, &[1.0; 2]));
    assert_bad_input(csr(&[0, 2], &[0, 1]), "number of row offsets (rows + 1): expected 3, found 2");
    assert_bad_input(csr(&[], &[0, 1]), "expected 3, found 0");
    assert_bad_input(csr(&[1, 2, 3], &[0, 1]), "the first row offset is 1, but must be 0");
    assert_bad_input(csr(&[0, 3, 2], &[0, 1]), "the offsets of row 1 go down, from 3 to 2");
    assert_bad_input(csr(&[0, -1, 2], &[0, 1]), "the offsets of row 0 go down, from 0 to -1");
    assert_bad_input(csr(&[0, 1, 3], &[0, 1]), "the last row offset is 3, but there are 2 values");
    assert_bad_input(csr(&[0, 1, 2], &[0]), "number of column indices: expected 2, found 1");
    assert_bad_input(csr(&[0, 1, 2], &[0, 3]), "entry 1 has column 3, but there are 3 columns");
    assert_bad_input(csr(&[0, 1, 2], &[-1, 0]), "entry 0 has column -1");

    let csc = |offsets: &[usize], rows: &[u32]| upload(MatrixView::csc(2, 3, offsets, rows, &[1.0; 2]));
    assert_bad_input(csc(&[0, 1, 2], &[0, 1]), "number of column offsets (columns + 1): expected 4, found 3");
    assert_bad_input(csc(&[0, 1, 2, 2], &[0, 2]), "entry 1 has row 2, but there are 2 rows");

    let list = |rows: &[i64], cols: &[i64]| upload(MatrixView::triplets(2, 2, rows, cols, &[1.0; 2]));
    assert_bad_input(list(&[0, 1, 1], &[0, 1]), "number of row indices: expected 2, found 3");
    assert_bad_input(list(&[0, 1 << 32], &[0, 1]), "entry 1 has row 4294967296");

    let mut past_32_bits = Triplets::new(2, 2);
    past_32_bits.push(0, 1 << 32, 1.0);
    assert_bad_input(upload((&past_32_bits).into()), "entry 0 has column");
    for rows in [MAX_SIZE + 1, usize::MAX] {
        assert_refused!(upload(MatrixView::csr(rows, 1, &[0], &[0; 0], &[])), Error::TooLarge { .. });
    }

    let (full, wide) = (parse("5 2; 2 3"), Triplets::new(2, 3));
    let as_triangle = |a| upload(MatrixView::from(a).triangle(Symmetry::Symmetric));
    assert_bad_input(as_triangle(&full), "stores both (0, 1) and (1, 0)");
    assert_bad_input(as_triangle(&wide), "must be square, not 2 by 3");
    assert_refused!(target.solver_with(&wide, cholesky()), Error::NotSquare { rows: 2, cols: 3 });
    Ok(())
}

fn dropped_zeros<T: Element>(target: &Target) -> Outcome {
    let (a, mut padded) = (sample::<T>(), Triplets::new(16, 16));
    for (row, col, value) in a.iter() {
        padded.push(row, (col + 7) % 16, T::default());
        padded.push(row, col, value);
    }
    check_is(target, MatrixView::from(&padded).without_zeros(), &a)?;
    let mut solver = target.solver(MatrixView::from(&padded).without_zeros())?;
    assert_bad_input(solver.refactor(&padded.values), "values");
    let tripled = mapped(&a, |_, _, value| 3.0 * value);
    solver.refactor(&tripled.values)?;
    check_solves(&mut solver, &tripled, 1)
}
