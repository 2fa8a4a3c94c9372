//! Selected entries of the inverse, and the gradient of the logarithm of the determinant, which is made of them.

use std::sync::Arc;

use num_complex::Complex64;

use crate::backend::{MOST_COLUMNS, Pick, Picks, Selection, Twist};
use crate::device::{ColumnsMut, collect_columns};
use crate::matrix::{Assembled, Index, MIRRORED, MatrixView, Symmetry, check_size};
use crate::numeric::{Element, Operation};
use crate::solver::Core;
use crate::solver::recovery::Step;
use crate::{Error, Result};

/// Entries that no front holds are found by solves if they lie in at most this many columns. An estimate: such solves
/// cost about as much as an analysis.
const FEW_COLUMNS: usize = 256;

/// The most by which wider fronts may multiply the factor's entries, for the sake of entries in more columns than that.
const MOST_WIDENING: u64 = 8;

/// Which entries of the inverse are wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Places<'a> {
    /// The diagonal. For a precision matrix these are the variances.
    Diagonal,
    /// One for each entry that the matrix was given with, in that order, as [`Solver::refactor`](crate::Solver::refactor)
    /// takes values.
    Pattern,
    /// These rows and columns.
    At(&'a [(usize, usize)]),
}

/// What an inversion is for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Entries(Places<'a>),
    LogDeterminantGradient,
}

/// The last selection for each purpose, so that asking again costs nothing on the host.
#[derive(Default)]
pub struct Selections {
    kept: [Option<Arc<Selection>>; 4],
    /// The list of the last [`Places::At`].
    listed: Vec<(usize, usize)>,
}

impl Selections {
    fn place_for(&mut self, purpose: Purpose<'_>) -> &mut Option<Arc<Selection>> {
        &mut self.kept[match purpose {
            Purpose::Entries(Places::Diagonal) => 0,
            Purpose::Entries(Places::Pattern) => 1,
            Purpose::LogDeterminantGradient => 2,
            Purpose::Entries(Places::At(list)) if list == self.listed => 3,
            Purpose::Entries(Places::At(list)) => {
                (self.kept[3], self.listed) = (None, list.to_vec());
                3
            }
        }]
    }

    pub fn device_bytes(&self) -> u64 {
        self.kept.iter().flatten().flat_map(|selection| selection.iter()).map(Picks::device_bytes).sum()
    }
}

impl<T: Element> Core<T> {
    /// The length of an inversion's result.
    pub(crate) fn inverse_len(&self, purpose: Purpose<'_>) -> usize {
        match purpose {
            Purpose::Entries(Places::Diagonal) => self.values.matrix.rows(),
            Purpose::Entries(Places::At(list)) => list.len(),
            _ => self.values.assembled().given,
        }
    }

    pub(crate) fn invert(&mut self, purpose: Purpose<'_>, to: ColumnsMut<'_, T>) -> Result<()> {
        let (len, size) = (self.inverse_len(purpose), self.values.matrix.rows());
        check_size("the number of wanted entries", len)?;
        let to = to.shaped("the result", len, 1)?;
        if let Purpose::Entries(Places::At(list)) = purpose
            && let Some(at) = list.iter().position(|&(row, col)| row.max(col) >= size)
        {
            return Err(Error::Invalid(format!("place {at} is {:?}, but the matrix has only {size} rows", list[at])));
        }
        self.require_regular("the inverse")?;
        let selection = self.selection(purpose)?;
        let context = self.values.context.clone();
        let algebra = self.algebra_of(&context);
        if selection.iter().all(|picks| picks.outside().is_empty()) {
            let to = to.on(algebra.gpu)?;
            self.with_panels(|panels| if len == 0 { Ok(()) } else { panels.invert(&selection, to) })?;
        } else {
            let has_inside = selection.iter().any(|picks| picks.offsets.last() != Some(&0));
            let inside = |to: ColumnsMut<'_, T>| {
                self.with_panels(|panels| if has_inside { panels.invert(&selection, to) } else { Ok(()) })
            };
            let mut values = collect_columns(len, 1, inside)?;
            selection.iter().try_for_each(|picks| self.add_by_solves(picks, &mut values))?;
            algebra.store(&context.buffer(&values)?, to)?;
        }
        self.finish_partial()
    }

    /// The kept selection, or a new one, for which the fronts may first be widened.
    fn selection(&mut self, purpose: Purpose<'_>) -> Result<Arc<Selection>> {
        if let Some(selection) = self.lookup().selections.place_for(purpose) {
            return Ok(selection.clone());
        }
        let mut selection = self.select(purpose)?;
        if self.widen(&selection)? {
            selection = self.select(purpose)?;
        }
        Ok(self.lookup().selections.place_for(purpose).insert(selection).clone())
    }

    fn select(&mut self, purpose: Purpose<'_>) -> Result<Arc<Selection>> {
        let (len, matrix, context) =
            (self.inverse_len(purpose), self.values.matrix.clone(), self.values.context.clone());
        let lookup = &*self.lookup();
        context.on_threads(|| {
            select(purpose, matrix.host(), &|place, twist| {
                Picks::new(&lookup.plan, &lookup.positions, len, place, twist)
            })
        })
    }

    /// Factorizes again on fronts that hold the selection's outside entries, if that costs less than solving for them,
    /// and says whether it did. It is mostly for LU with matched pivots, whose fronts hold the pattern of Aᵀ and not A's.
    fn widen(&mut self, selection: &Selection) -> Result<bool> {
        let outside = || selection.iter().flat_map(Picks::outside);
        let mut columns: Vec<_> = outside().map(|pick| pick.equation).collect();
        columns.sort_unstable();
        columns.dedup();
        if columns.len() <= FEW_COLUMNS {
            return Ok(false);
        }
        let held = self.options().cover.as_ref().unwrap_or(self.values.pattern());
        let entries = (0..held.rows).flat_map(|row| held.row(row).iter().map(move |&col| (row as Index, col)));
        let (rows, cols): (Vec<_>, Vec<_>) = entries.chain(outside().map(|pick| (pick.equation, pick.unknown))).unzip();
        let zeros = vec![0.0_f32; rows.len()];
        let cover = Assembled::new(MatrixView::triplets(held.rows, held.cols, &rows, &cols, &zeros))?.pattern;
        let (current, plan) = (self.backends.recipe().analysis.clone(), self.explicit_plan());
        let wider = match self.planner.covering(cover.clone(), &current, &self.values) {
            Err(Error::OutOfMemory { .. } | Error::TooLarge { .. }) => return Ok(false),
            wider => wider?,
        };
        // A factorization and an inversion take three factorizations' flops, and a solve four for each entry of L.
        let solves = 4.0 * plan.factor_entries as f64 * columns.len() as f64;
        if 3.0 * wider.flops() > solves || wider.factor_entries() > MOST_WIDENING * plan.factor_entries {
            return Ok(false);
        }
        let kinds = vec![self.evidence.factors.kind];
        self.plan_explicit_factors()?;
        (self.planner.options.cover, self.planner.analysis) = (Some(cover), Some(wider));
        self.report.rungs.explicit_factors = true;
        self.start_attempt();
        self.recover(Step::Switch(kinds), None)?;
        self.require_regular("the inverse").map(|()| true)
    }

    /// Adds the entries that no front holds, by a solve for each of their columns.
    fn add_by_solves(&mut self, picks: &Picks, to: &mut [T]) -> Result<()> {
        let mut outside = picks.outside().to_vec();
        outside.sort_by_key(|pick| pick.equation);
        let columns: Vec<&[Pick]> = outside.chunk_by(|a, b| a.equation == b.equation).collect();
        for group in columns.chunks(MOST_COLUMNS) {
            let units: Vec<_> = (0..)
                .zip(group)
                .map(|(col, picks)| (picks[0].equation, col, T::from_complex(Complex64::ONE)))
                .collect();
            let mut wanted: Vec<_> = group.iter().copied().flatten().map(|pick| pick.unknown as usize).collect();
            wanted.sort_unstable();
            wanted.dedup();
            let x =
                collect_columns(wanted.len(), group.len(), |x| self.solve_rows(Operation::Plain, &units, &wanted, x))?;
            for (x, &column) in x.chunks_exact(wanted.len()).zip(group) {
                for pick in column {
                    to[pick.to as usize] +=
                        picks.twist.apply(x[wanted.partition_point(|&row| row < pick.unknown as usize)]);
                }
            }
        }
        Ok(())
    }
}

/// The row and column of the inverse that go to an element of the result, if any do.
type PlaceOf<'a> = &'a (dyn Fn(usize) -> Option<[Index; 2]> + Sync);

/// The selection for a purpose. `find` makes each of its lists.
pub fn select<T: Element>(
    purpose: Purpose<'_>,
    matrix: &Assembled<T>,
    find: &dyn Fn(PlaceOf<'_>, Twist) -> Result<Picks>,
) -> Result<Arc<Selection>> {
    let given = match purpose {
        Purpose::Entries(Places::Diagonal) => return Ok([find(&|k| Some([k as Index; 2]), Twist::default())?].into()),
        Purpose::Entries(Places::At(list)) => {
            return Ok([find(&|k| Some([list[k].0 as Index, list[k].1 as Index]), Twist::default())?].into());
        }
        _ => matrix.places()?,
    };
    let own = |k: usize| Some([given[k][0], given[k][1] & !MIRRORED]);
    if let Purpose::Entries(_) = purpose {
        return Ok([find(&own, Twist::default())?].into());
    }
    // The gradient of log |det A| is A⁻ᴴ, and an entry with a mirror image gets that of the image too.
    let adjoint = Twist { conjugate: 1, negate: 0 };
    let mut lists = vec![find(&|k| own(k).map(|[row, col]| [col, row]), adjoint)?];
    if let Some(gather) = matrix.gather.as_ref().filter(|_| given.iter().any(|place| place[1] & MIRRORED != 0)) {
        let (conjugate, negate) = (gather.symmetry != Symmetry::Hermitian, gather.symmetry == Symmetry::SkewSymmetric);
        let image = |k: usize| own(k).filter(|_| given[k][1] & MIRRORED != 0);
        lists.push(find(&image, Twist { conjugate: conjugate.into(), negate: negate.into() })?);
    }
    Ok(lists.into())
}
