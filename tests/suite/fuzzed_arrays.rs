//! Raw arrays with seeded damage. Those that break a rule must be refused, and all others must give the matrix that
//! they describe.

use std::collections::HashSet;

use sparsefront::{BatchSolver, ErrorKind, MAX_SIZE, MatrixView, SparseIndex};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite.on_devices("fuzzed_sparse_arrays", &[], sparse_arrays);
    suite.on_devices("fuzzed_dense_views", &[], dense_views);
}

/// Indices at the edges of each type, and some that narrowing to 32 bits would bring into range.
const ODD_INDICES: [i64; 12] =
    [-1, 0, 1, 2, 5, i32::MIN as i64, i32::MAX as i64, 1 << 32, (1 << 32) + 1, 1 - (1 << 32), i64::MIN, i64::MAX];

const ODD_SIZES: [usize; 9] = [0, 1, 2, 4, MAX_SIZE + 1, u32::MAX as usize, 1 << 62, 1 << 63, usize::MAX];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Layout {
    Csr,
    Csc,
    Triplets,
}

#[derive(Debug)]
struct Raw {
    layout: Layout,
    shape: [usize; 2],
    /// The offsets or the row indices, and then the other indices.
    arrays: [Vec<i64>; 2],
    values: Vec<f64>,
    triangle: bool,
}

impl Raw {
    /// Arrays with duplicates and in no order. They are valid, unless they are declared a triangle and are not one.
    fn new(random: &mut Random) -> Self {
        let layout = random.pick(&[Layout::Csr, Layout::Csc, Layout::Triplets]);
        let (major, minor, entries) = (1 + random.below(4), 1 + random.below(4), random.below(7));
        let mut arrays = [major, minor].map(|size| (0..entries).map(|_| random.below(size) as i64).collect::<Vec<_>>());
        if layout != Layout::Triplets {
            arrays[0] = (0..=major as i64).map(|k| arrays[0].iter().filter(|&&at| at < k).count() as i64).collect();
        }
        let shape = if layout == Layout::Csc { [minor, major] } else { [major, minor] };
        let values = (0..entries).map(|k| f64::from(1 << k)).collect();
        Self { layout, shape, arrays, values, triangle: random.below(5) == 0 }
    }

    fn damage(&mut self, random: &mut Random) {
        let (array, odd) = (&mut self.arrays[random.below(2)], random.pick(&ODD_INDICES));
        let at = random.below(array.len() + 1);
        match random.below(8) {
            0 => self.shape[random.below(2)] = random.pick(&ODD_SIZES),
            1 => self.values.resize(random.below(8), 0.5),
            2 => array.truncate(at),
            3 => array.insert(at, odd),
            4 => array[..at].reverse(),
            5 => array.iter_mut().for_each(|index| *index = index.wrapping_add(1)),
            _ => array.iter_mut().skip(at).take(1).for_each(|index| *index = odd),
        }
    }

    /// The row and the column of each value, if the arrays follow every rule.
    fn places(&self, [first, second]: [Vec<i128>; 2]) -> Option<Vec<(usize, usize)>> {
        let ([rows, cols], entries) = (self.shape.map(|size| size as i128), self.values.len());
        let expanded = |size: i128| {
            let ends = (first.first(), first.last()) == (Some(&0), Some(&(entries as i128)));
            let line = |entry| first.iter().filter(|&&offset| offset <= entry).count() as i128 - 1;
            (ends && first.is_sorted() && first.len() as i128 == size + 1)
                .then(|| (0..entries as i128).map(line).collect())
        };
        let (row_of, col_of): (Vec<i128>, Vec<i128>) = match self.layout {
            Layout::Csr => (expanded(rows)?, second),
            Layout::Csc => (second, expanded(cols)?),
            Layout::Triplets => (first.clone(), second),
        };
        let places = || row_of.iter().copied().zip(col_of.iter().copied());
        let all: HashSet<_> = places().collect();
        let valid = rows.max(cols) <= MAX_SIZE as i128
            && (row_of.len(), col_of.len()) == (entries, entries)
            && places().all(|(row, col)| (0..rows).contains(&row) && (0..cols).contains(&col))
            && (!self.triangle || (rows == cols && places().all(|(i, j)| i == j || !all.contains(&(j, i)))));
        valid.then(|| places().map(|(row, col)| (row as usize, col as usize)).collect())
    }

    /// Casts the indices to `I`, checks the upload, and returns whether the arrays were valid.
    fn check<I: SparseIndex + Copy>(&self, target: &Target, cast: fn(i64) -> I, widen: fn(I) -> i128) -> Outcome<bool> {
        let arrays = self.arrays.each_ref().map(|array| array.iter().copied().map(cast).collect::<Vec<_>>());
        let ([rows, cols], [first, second]) = (self.shape, &arrays);
        let view = match self.layout {
            Layout::Csr => MatrixView::csr(rows, cols, first, second, &self.values),
            Layout::Csc => MatrixView::csc(rows, cols, first, second, &self.values),
            Layout::Triplets => MatrixView::triplets(rows, cols, first, second, &self.values),
        };
        let uploaded = target.context().upload(if self.triangle { view.triangle(Symmetry::Symmetric) } else { view });
        let Some(places) = self.places(arrays.map(|array| array.into_iter().map(widen).collect())) else {
            assert_eq!(uploaded.err().map(|error| error.kind()), Some(ErrorKind::Input));
            return Ok(false);
        };
        let (x, mut product) = ((0..cols).map(|col| f64::from(1 << (8 * col))).collect::<Vec<_>>(), vec![0.0; rows]);
        for ((row, col), value) in places.into_iter().zip(&self.values) {
            product[row] += value * x[col];
            if self.triangle && row != col {
                product[col] += value * x[row];
            }
        }
        assert_eq!(uploaded?.multiply(&x)?, product);
        Ok(true)
    }
}

fn sparse_arrays(target: &Target) -> Outcome {
    let [mut taken, mut refused] = <[Tally; 2]>::default();
    for seed in 0..seeds(target.size(400, 10_000))? {
        let mut random = Random(seed);
        let mut raw = Raw::new(&mut random);
        (0..random.below(3)).for_each(|_| raw.damage(&mut random));
        case((seed, &raw), || {
            let valid = match seed % 4 {
                0 => raw.check(target, |index| index, i128::from),
                1 => raw.check(target, |index| index as i32, i128::from),
                2 => raw.check(target, |index| index as u32, i128::from),
                _ => raw.check(target, |index| index as usize, |index| index as i128),
            }?;
            taken.record(valid);
            refused.record(!valid);
            Ok(())
        })?;
    }
    taken.assert_share(0.4, "sets of arrays were taken");
    refused.assert_share(0.57, "sets of arrays were refused");
    Ok(())
}

/// The shape that a caller claims for an array of `len` elements.
#[derive(Debug, Clone, Copy)]
struct View {
    rows: usize,
    cols: usize,
    stride: usize,
    len: usize,
}

impl View {
    fn new(rows: usize, cols: usize, random: &mut Random) -> Self {
        let stride = rows + random.below(3);
        let mut sizes = [rows, cols, stride, stride * cols];
        match random.below(8) {
            kind @ 0..3 => sizes[kind] = random.pick(&ODD_SIZES),
            3 => sizes[3] = random.below(sizes[3] + 1),
            _ => {}
        }
        let [rows, cols, stride, len] = sizes;
        Self { rows, cols, stride, len }
    }

    fn fits(self, rows: usize) -> bool {
        let end = |last: usize| last.checked_mul(self.stride).and_then(|start| start.checked_add(rows));
        let inside = self.cols.checked_sub(1).is_none_or(|last| end(last).is_some_and(|end| end <= self.len));
        self.rows == rows && self.stride >= rows && self.cols <= MAX_SIZE && inside
    }
}

/// Each kind of solver solves 4 x = 8, and must not write between the columns of x.
fn dense_views(target: &Target) -> Outcome {
    for rows in [0, 3] {
        let (context, diagonal) = (target.context(), &[0, 1, 2][..rows]);
        let a = context.upload(MatrixView::triplets(rows, rows, diagonal, diagonal, &[4.0; 3][..rows]))?;
        let solver = |method| Solver::with_options(context, &a, Options::new().method(method));
        let mut solvers = [solver(Method::Cholesky)?, solver(Method::Lu)?, solver(Method::Qr)?];
        let mut batch = BatchSolver::new(context, &a)?;
        batch.refactor(Columns::new(&vec![4.0; rows], rows, 1))?;
        let [mut taken, mut refused] = <[Tally; 2]>::default();
        for seed in 0..seeds(target.size(100, 2000))? {
            let mut random = Random(seed);
            let (cols, user) = (1 + random.below(3), random.below(4));
            let (from, to) = (View::new(rows, cols, &mut random), View::new(rows, cols, &mut random));
            case((seed, user, from, to), || {
                let (b, mut x) = (vec![8.0; from.len], vec![-1.0; to.len]);
                let b = Columns::new(&b, from.rows, from.cols).with_stride(from.stride);
                let into = ColumnsMut::new(&mut x, to.rows, to.cols).with_stride(to.stride);
                let solved = match solvers.get_mut(user) {
                    Some(solver) => solver.solve_into(b, into),
                    None => batch.solve_into(b, into),
                };
                taken.record(solved.is_ok());
                refused.record(solved.is_err());
                if !(from.fits(rows) && to.fits(rows) && from.cols == to.cols) {
                    assert_eq!(solved.err().map(|error| error.kind()), Some(ErrorKind::Input));
                    return Ok(());
                }
                solved?;
                let written = |at: usize| rows > 0 && at / to.stride < to.cols && at % to.stride < rows;
                assert_eq!(x, (0..to.len).map(|at| if written(at) { 2.0 } else { -1.0 }).collect::<Vec<_>>());
                Ok(())
            })?;
        }
        taken.assert_share(0.32, "pairs of views were taken");
        refused.assert_share(0.5, "pairs of views were refused");
    }
    Ok(())
}
