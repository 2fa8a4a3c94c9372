//! Finding independent columns in one pass over the fronts, by QR with delayed columns.
//!
//! For a column z that follows the kept columns S, let w be its distance from their span, and v the norm of the
//! combination of S and z that leaves that distance. Then w / v bounds a singular value, while w alone, the diagonal of
//! R, may be far too large. z is dropped if w / v is within the tolerance, and kept if it is far above.
//!
//! A column in between is *delayed*: kept now, it would inflate v for the later columns, and good ones among them
//! would be dropped in its place. It goes up the tree with the contribution block, until it turns out to be dependent
//! or is so nearly orthogonal to the remaining columns that it cannot harm them. So the work stays local, however many
//! small singular values there are. Neither Q nor R is stored.

use super::front::{self, dot, reflect, reflector};
use super::solve::divide;
use crate::Result;
use crate::matrix::{Index, NONE, filled};
use crate::numeric::{Element, Number, convert, random};
use crate::progress::{Monitor, Phase};
use crate::symbolic::qr::{QrFront, QrPlan};

/// The random vectors that estimate v. With eight, about one estimate in 10,000 is four times too small.
const PROBES: usize = 8;

/// The mean square of [`random`].
const MEAN_SQUARE: f64 = 7.0 / 12.0;

/// A front passes up at most this many delayed columns, and one more for each of its update columns. That bounds the
/// work when a long chain of columns is ill conditioned as a whole. An estimate.
const MOST_DELAYED: usize = 24;

/// Whether each column is kept, for these entries of the plan's matrix, whose columns have norms of at most about 1.
pub fn independent_columns<T: Element>(
    plan: &QrPlan,
    entries: &[T],
    threshold: f64,
    monitor: &Monitor,
) -> Result<Vec<bool>> {
    let mut search = Search {
        threshold,
        comfortable: threshold.max(T::EPSILON.sqrt()).sqrt(),
        kept: filled(false, plan.cols())?,
        sums: filled([T::default(); PROBES], plan.cols())?,
    };
    let (mut place, mut passed) = (filled(NONE, plan.cols())?, filled(Block::default(), plan.fronts.len())?);
    monitor.start(Phase::Factorizing, plan.flops)?;
    for (at, front) in plan.fronts.iter().enumerate() {
        let children: Vec<_> = passed[front.child_list()].iter_mut().map(std::mem::take).collect();
        let mut open = OpenFront::new(plan, entries, front, &children, &mut place, monitor)?;
        search.decide(&mut open, front, monitor)?;
        passed[at] = open.contribution()?;
    }
    monitor.finish(Phase::Factorizing)?;
    Ok(search.kept)
}

/// A dense, column-major matrix.
#[derive(Clone, Default)]
struct Block<T> {
    /// The column of M that each of its columns is.
    columns: Vec<Index>,
    rows: usize,
    values: Vec<T>,
}

/// A front that has been reduced to a triangle, and whose columns are being decided.
struct OpenFront<T> {
    /// Its columns are those of the plan's front, and then those that its children delayed.
    block: Block<T>,
    /// The rows of the triangle. The first `done` are rows of R.
    height: usize,
    done: usize,
    /// Whether each column is neither kept nor dropped yet.
    undecided: Vec<bool>,
}

impl<T: Element> OpenFront<T> {
    /// Stacks and reduces the front's rows. `place` is work space with an element for each column of M.
    fn new(
        plan: &QrPlan,
        entries: &[T],
        front: &QrFront,
        children: &[Block<T>],
        place: &mut [Index],
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut columns = plan.columns[front.col_list()].to_vec();
        let first_pivot = columns[0];
        columns.extend(children.iter().flat_map(|child| &child.columns).filter(|&&col| col < first_pivot));
        (0..).zip(&columns).for_each(|(j, &col)| place[col as usize] = j);

        // Each row as its first column, the child that it comes from, if any, and its number there or in M.
        let first_of = |row: usize| place[plan.matrix.row(row)[0] as usize];
        let mut stack: Vec<_> = plan.own_rows(front).map(|row| (first_of(row as usize), None, row as usize)).collect();
        for child in children {
            for i in 0..child.rows {
                let nonzero = (0..child.columns.len()).filter(|&j| child.values[i + j * child.rows] != T::default());
                stack.extend(nonzero.map(|j| place[child.columns[j] as usize]).min().map(|j| (j, Some(child), i)));
            }
        }
        stack.sort_by_key(|&(first, ..)| first);

        let (rows, cols) = (stack.len(), columns.len());
        let mut values = filled(T::default(), rows * cols)?;
        for (i, &(_, child, row)) in stack.iter().enumerate() {
            let mut put = |col: Index, value: T| values[i + place[col as usize] as usize * rows] = value;
            match child {
                Some(child) => {
                    (0..).zip(&child.columns).for_each(|(j, &col)| put(col, child.values[row + j * child.rows]))
                }
                None => plan.matrix.slots(row).for_each(|entry| put(plan.matrix.indices[entry], entries[entry])),
            }
        }
        let stair = |j| stack.partition_point(|&(first, ..)| first <= j) as Index;
        let stairs: Vec<Index> = (0..cols as Index).map(stair).collect();
        front::factorize(&mut values, rows, &stairs, &mut vec![0.0; cols], &mut [], monitor);
        monitor.check()?;
        (0..cols.min(rows)).for_each(|j| values[j * rows..][j + 1..rows].fill(T::default()));
        Ok(Self {
            block: Block { columns, rows, values },
            height: rows.min(cols),
            done: 0,
            undecided: vec![true; cols],
        })
    }

    /// What the kept columns leave of column j, down to the row `bottom`.
    fn rest(&self, j: usize, bottom: usize) -> &[T] {
        &self.block.values[j * self.block.rows..][self.done..bottom]
    }

    /// The w of column j, which is zero from the row `bottom` down.
    fn distance(&self, j: usize, bottom: usize) -> f64 {
        dot(self.rest(j, bottom), self.rest(j, bottom)).real_part().sqrt()
    }

    fn undecided(&self) -> impl Iterator<Item = usize> {
        (0..self.undecided.len()).filter(|&j| self.undecided[j])
    }

    /// What is left of the undecided columns.
    fn contribution(&self) -> Result<Block<T>> {
        let (rows, columns): (_, Vec<_>) =
            (self.height - self.done, self.undecided().map(|j| self.block.columns[j]).collect());
        let mut values = filled(T::default(), rows * columns.len())?;
        for (to, j) in self.undecided().enumerate() {
            values[to * rows..][..rows].copy_from_slice(self.rest(j, self.height));
        }
        Ok(Block { columns, rows, values })
    }
}

/// What outlasts a front.
struct Search<T> {
    threshold: f64,
    /// A column is kept at once if w / v is above this, so no v grows far beyond its reciprocal.
    comfortable: f64,
    kept: Vec<bool>,
    /// v / w is the norm of a column of R⁻¹, and so about the size of an entry of y = Rᴴ \ (a random vector). Those
    /// solves run along with the factorization, and these are their sums Σ conj(r) y for each column.
    sums: Vec<[T; PROBES]>,
}

impl<T: Element> Search<T> {
    /// The estimate of v for column j of a front.
    fn combination(&self, open: &OpenFront<T>, j: usize) -> f64 {
        let sums = &self.sums[open.block.columns[j] as usize];
        (1.0 + dot(sums, sums).real_part() / PROBES as f64).sqrt()
    }

    /// Keeps, drops or delays each of the front's pivots, and each column that its children delayed.
    fn decide(&mut self, open: &mut OpenFront<T>, front: &QrFront, monitor: &Monitor) -> Result<()> {
        let (height, updates) = (open.height, front.pivots as usize..front.cols as usize);
        for j in 0..updates.start {
            let bottom = height.min(j + 1);
            let ratio = open.distance(j, bottom) / self.combination(open, j);
            if ratio > self.comfortable {
                self.keep(open, j, bottom);
            } else if ratio <= self.threshold {
                open.undecided[j] = false;
            }
            if bottom > open.done + MOST_DELAYED {
                monitor.poll()?;
            }
        }

        // The delayed columns are tried once each, by column pivoting.
        let is_delayed = |j: &usize| !updates.contains(j);
        let mut untried: Vec<usize> = open.undecided().filter(is_delayed).collect();
        let distances = |open: &OpenFront<T>, list: &[usize]| {
            list.iter().map(|&j| open.distance(j, height)).enumerate().max_by(|a, b| a.1.total_cmp(&b.1))
        };
        while let Some((at, w)) = distances(open, &untried) {
            monitor.poll()?;
            let j = untried.swap_remove(at);
            let v = self.combination(open, j);
            // Keeping it would put r = |jᴴ k| / w in R, which adds r v / w to the v of column k.
            let is_spared = |k: usize| {
                let r = dot(open.rest(j, height), open.rest(k, height)).modulus() / w;
                r * v * self.comfortable <= w || (is_delayed(&k) && r <= 2.0 * w)
            };
            if w <= self.threshold * v {
                open.undecided[j] = false;
            } else if open.undecided().all(is_spared) {
                self.keep(open, j, height);
            }
        }

        // Beyond the limit, those that have waited longest are decided as they stand.
        let mut delayed: Vec<usize> = open.undecided().filter(is_delayed).collect();
        delayed.sort_by_key(|&j| open.block.columns[j]);
        for &j in &delayed[..delayed.len().saturating_sub(MOST_DELAYED + updates.len())] {
            monitor.poll()?;
            if open.distance(j, height) > self.threshold * self.combination(open, j) {
                self.keep(open, j, height);
            }
            open.undecided[j] = false;
        }
        Ok(())
    }

    /// Makes the next row of R from column j, which is zero from the row `bottom` down.
    fn keep(&mut self, open: &mut OpenFront<T>, j: usize, bottom: usize) {
        let (col, rest) = (open.block.columns[j] as usize, open.rest(j, bottom));
        let (diagonal, scale, tau) = reflector(rest);
        let below: Vec<T> = rest[1..].iter().map(|x| convert(x.widen() * scale)).collect();
        let y: [T; PROBES] = std::array::from_fn(|probe| {
            let given: T = convert(random((col * PROBES + probe) as u64) / MEAN_SQUARE.sqrt());
            divide(given - self.sums[col][probe], diagonal.conjugate())
        });
        (self.kept[col], open.undecided[j]) = (true, false);

        let Block { columns, rows, values } = &mut open.block;
        for k in (0..columns.len()).filter(|&k| open.undecided[k]) {
            let rest = &mut values[k * *rows..][open.done..bottom];
            if tau != 0.0 {
                reflect(&below, tau, rest);
            }
            self.sums[columns[k] as usize].iter_mut().zip(y).for_each(|(sum, y)| *sum += rest[0].conjugate() * y);
        }
        open.done += 1;
    }
}
