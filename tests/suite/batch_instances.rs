//! The instances of a batch with their known solutions, and the checks of what a batch makes of them.

use std::iter::repeat_n;

use sparsefront::BatchSolver;

use crate::support::*;

pub struct Instances<T> {
    pub matrices: Vec<Triplets<T>>,
    /// The number of right-hand sides of each instance.
    pub each: usize,
    pub x: Vec<T>,
    pub b: Vec<T>,
}

/// `count` copies with each entry changed by up to 3%. Duplicates and mirror images change by the same factor.
pub fn varied<T: Element>(a: &Triplets<T>, count: usize) -> Vec<Triplets<T>> {
    let seed =
        |k: usize, row: usize, col: usize| (((count + k) * a.rows + row.max(col)) * a.rows + row.min(col)) as u64;
    (0..count).map(|k| mapped(a, |row, col, value| value * Random(seed(k, row, col)).between(0.97, 1.03))).collect()
}

pub fn batch_for<T: Element>(target: &Target, a: &Triplets<T>, options: Options) -> Outcome<BatchSolver<T>> {
    // The uploaded values must play no part.
    let a = target.context().upload(&mapped(a, |_, _, _| Complex64::ZERO))?;
    Ok(BatchSolver::with_options(target.context(), &a, options)?)
}

/// The pivot sequence that each instance used, or `None` if it was solved alone. All must have been solved.
pub fn sequences<T: Element>(batch: &BatchSolver<T>) -> Vec<Option<usize>> {
    batch.results().iter().map(|result| result.as_ref().unwrap().sequence).collect()
}

impl<T: Element> Instances<T> {
    pub fn new(matrices: Vec<Triplets<T>>, each: usize) -> Self {
        let size = matrices[0].rows * each;
        let x = Random(matrices.len() as u64).vector(size * matrices.len());
        let b = matrices.iter().zip(x.chunks(size)).flat_map(|(a, x)| product(a, x)).collect();
        Self { matrices, each, x, b }
    }

    pub fn batch(&self, target: &Target, options: Options) -> Outcome<BatchSolver<T>> {
        batch_for(target, &self.matrices[0], options)
    }

    pub fn values(&self) -> Vec<T> {
        self.matrices.iter().flat_map(|a| a.values.iter().copied()).collect()
    }

    /// The part of b or x that belongs to instance `k`.
    pub fn part<'a>(&self, all: &'a [T], k: usize) -> &'a [T] {
        let size = self.matrices[0].rows * self.each;
        &all[k * size..][..size]
    }

    /// Refactorizes and solves from packed host arrays. x comes back even if some instances fail.
    pub fn attempt(&self, batch: &mut BatchSolver<T>) -> Outcome<(sparsefront::Result<()>, Vec<T>)> {
        let (a, count) = (&self.matrices[0], self.matrices.len());
        batch.refactor(Columns::new(&self.values(), a.values.len(), count))?;
        let (mut x, cols) = (vec![real(7.0); self.b.len()], count * self.each);
        let outcome = batch.solve_into(Columns::new(&self.b, a.rows, cols), ColumnsMut::new(&mut x, a.rows, cols));
        assert_eq!(batch.results().len(), count, "{outcome:?}");
        Ok((outcome, x))
    }

    pub fn solve(&self, batch: &mut BatchSolver<T>) -> Outcome<Vec<T>> {
        let (outcome, x) = self.attempt(batch)?;
        outcome?;
        Ok(x)
    }

    /// Solves with gaps between the columns of the values, b and x, each of which is in a buffer if its flag is set.
    pub fn solve_strided(&self, target: &Target, batch: &mut BatchSolver<T>, buffers: [bool; 3]) -> Outcome<Vec<T>> {
        let (a, count, context) = (&self.matrices[0], self.matrices.len(), target.context());
        let (given, rows, cols) = (a.values.len(), a.rows, count * self.each);
        let (values, b) = (spread(&self.values(), given, 3, f64::NAN), spread(&self.b, rows, 1, f64::NAN));
        let mut x = spread(&vec![real(f64::NAN); self.b.len()], rows, 2, 7.0);
        let (own_values, own_b, mut own_x) = (context.buffer(&values)?, context.buffer(&b)?, context.buffer(&x)?);

        let from = if buffers[0] { Columns::from(&own_values) } else { Columns::from(&values) };
        batch.refactor(Columns::new(from, given, count).with_stride(given + 3))?;
        let from = if buffers[1] { Columns::from(&own_b) } else { Columns::from(&b) };
        let to = if buffers[2] { ColumnsMut::from(&mut own_x) } else { ColumnsMut::from(&mut x) };
        let to = ColumnsMut::new(to, rows, cols).with_stride(rows + 2);
        batch.solve_into(Columns::new(from, rows, cols).with_stride(rows + 1), to)?;

        let x = if buffers[2] { own_x.to_vec()? } else { x };
        let packed: Vec<T> = x.chunks(rows + 2).flat_map(|column| &column[..rows]).copied().collect();
        assert!(bits(&x) == bits(&spread(&packed, rows, 2, 7.0)), "a gap in x was written");
        Ok(packed)
    }

    /// Checks one well-conditioned instance, whichever pivots served it.
    #[track_caller]
    pub fn assert_right(&self, batch: &BatchSolver<T>, found: &[T], k: usize) {
        let (solved, found) = (batch.results()[k].as_ref().unwrap(), self.part(found, k));
        let error = backward_error(&self.matrices[k], found, self.part(&self.b, k));
        assert!(error.relaxed <= tolerance::<T>(), "instance {k}: {error:?}, {solved:?}");
        let (own, normwise) = (solved.backward_error.unwrap(), solved.normwise_backward_error.unwrap());
        assert!(own <= tolerance::<T>(), "instance {k}: {solved:?}");
        let agrees = abs_diff_eq!(normwise, error.normwise, epsilon = 32.0 * T::EPSILON);
        assert!(agrees, "instance {k}: {error:?}, {solved:?}");
        assert_close(found, self.part(&self.x, k));
    }

    /// Checks well-conditioned instances. A retry with other pivots would hide a wrong kernel, so they must have used
    /// the batch's first sequence.
    #[track_caller]
    pub fn assert_healthy(&self, batch: &BatchSolver<T>, found: &[T], instances: impl IntoIterator<Item = usize>) {
        for k in instances {
            let solved = batch.results()[k].as_ref().unwrap();
            assert!(solved.sequence == Some(0) && solved.refinement_steps <= 1, "instance {k}: {solved:?}");
            self.assert_right(batch, found, k);
        }
    }

    /// Refactorizes, solves, checks every instance by [`Self::assert_healthy`], and returns x.
    #[track_caller]
    pub fn check_healthy(&self, batch: &mut BatchSolver<T>) -> Outcome<Vec<T>> {
        let x = self.solve(batch)?;
        self.assert_healthy(batch, &x, 0..self.matrices.len());
        Ok(x)
    }
}

/// The columns with `gap` fillers between them, and none after the last.
fn spread<T: Element>(packed: &[T], rows: usize, gap: usize, filler: f64) -> Vec<T> {
    let gap: Vec<T> = repeat_n(real(filler), gap).collect();
    packed.chunks(rows).collect::<Vec<_>>().join(&gap[..])
}
