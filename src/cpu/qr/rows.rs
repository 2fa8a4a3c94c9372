//! Choosing as many independent rows as a basis has columns.
//!
//! They are the pivots of Gaussian elimination with partial pivoting, which stays within the fronts of QR (George and Ng,
//! 1987). A front passes up only the rows that would be pivots if it went on alone, since they span the others with
//! small coefficients (Grigori, Demmel and Xiang, 2011).

use super::backend::Qr;
use super::solve::divide;
use crate::Result;
use crate::matrix::{Index, filled};
use crate::numeric::Element;
use crate::progress::Monitor;

/// Dense rows, one after another, each with a label.
#[derive(Default)]
struct Rows<T> {
    labels: Vec<Index>,
    values: Vec<T>,
    width: usize,
}

impl<T: Element> Rows<T> {
    fn zeros(labels: Vec<Index>, width: usize) -> Result<Self> {
        Ok(Self { values: filled(T::default(), labels.len() * width)?, labels, width })
    }

    fn row(&self, i: usize) -> &[T] {
        &self.values[i * self.width..][..self.width]
    }

    fn row_mut(&mut self, i: usize) -> &mut [T] {
        &mut self.values[i * self.width..][..self.width]
    }

    /// A copy of some rows from the column `first` on, with these labels.
    fn select(&self, rows: &[Index], first: usize, labels: Vec<Index>) -> Result<Self> {
        let mut part = Self::zeros(labels, self.width - first)?;
        for (to, &from) in rows.iter().enumerate() {
            part.row_mut(to).copy_from_slice(&self.row(from as usize)[first..]);
        }
        Ok(part)
    }

    /// Eliminates the first `cols` columns. It moves the pivots' rows to the top, and returns their number.
    fn eliminate(&mut self, cols: usize, monitor: &Monitor) -> Result<usize> {
        let (mut done, width) = (0, self.width);
        for j in 0..cols {
            monitor.poll()?;
            let sizes = (done..self.labels.len()).rev().map(|i| (i, self.row(i)[j].modulus()));
            let Some((best, _)) = sizes.filter(|&(_, size)| size > 0.0).max_by(|a, b| a.1.total_cmp(&b.1)) else {
                continue;
            };
            self.labels.swap(done, best);
            (j..width).for_each(|k| self.values.swap(done * width + k, best * width + k));
            let (pivot, below) = self.values[done * width..].split_at_mut(width);
            for row in below.chunks_exact_mut(width).filter(|row| row[j] != T::default()) {
                let multiple = divide(row[j], pivot[j]);
                row[j + 1..].iter_mut().zip(&pivot[j + 1..]).for_each(|(entry, &above)| *entry -= multiple * above);
            }
            done += 1;
        }
        Ok(done)
    }
}

/// Whether each row is chosen, given factors whose basis of columns was chosen for these `values`.
pub fn choose_rows<T: Element>(qr: &Qr<T>, values: &[T]) -> Result<Vec<bool>> {
    let (plan, basis) = (&*qr.factors.plan, qr.basis.as_deref().expect("the columns are chosen first"));
    let (mut chosen, mut passed) = (filled(false, plan.given_rows())?, Vec::<Rows<T>>::new());
    for front in &plan.fronts {
        let own: Vec<Index> = plan.own_rows(front).collect();
        let from_children = passed[front.child_list()].iter().flat_map(|rows| &rows.labels);
        let mut rows = Rows::zeros(own.iter().chain(from_children).copied().collect(), front.cols as usize)?;
        for (i, &row) in own.iter().enumerate() {
            for entry in plan.matrix.slots(row as usize).filter(|&entry| basis[plan.matrix.indices[entry] as usize]) {
                let j = (plan.targets[entry] - front.offset) / u64::from(front.rows);
                rows.row_mut(i)[j as usize] = values[plan.slots[entry] as usize];
            }
        }
        let mut next = own.len();
        for child in front.child_list() {
            let (from, child) = (std::mem::take(&mut passed[child]), &plan.fronts[child]);
            let places = &plan.parent_columns[child.col_list()][child.pivots as usize..];
            for i in 0..from.labels.len() {
                places.iter().zip(from.row(i)).for_each(|(&j, &value)| rows.row_mut(next)[j as usize] = value);
                next += 1;
            }
        }

        let (first, pivots) = (front.pivots as usize, rows.eliminate(front.pivots as usize, &qr.factors.monitor)?);
        rows.labels[..pivots].iter().for_each(|&row| chosen[row as usize] = true);
        let mut rest: Vec<Index> = (pivots as Index..rows.labels.len() as Index).collect();
        if rest.len() > rows.width - first {
            let mut trial = rows.select(&rest, first, rest.clone())?;
            let winners = trial.eliminate(trial.width, &qr.factors.monitor)?;
            rest = trial.labels[..winners].to_vec();
        }
        passed.push(rows.select(&rest, first, rest.iter().map(|&i| rows.labels[i as usize]).collect())?);
    }
    Ok(chosen)
}
