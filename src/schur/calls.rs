//! The bodies of [`Schur`]'s public methods: checking the arguments, and keeping the outcome of the factorization.

use super::Schur;
use super::checked::check_range;
use super::split::Split;
use crate::device::{Columns, SparseContext, SparseMatrix};
use crate::matrix::filled;
use crate::numeric::{Element, convert};
use crate::solver::{Core, Options, Route};
use crate::{Error, Result, ensure};

impl<T: Element> Schur<T> {
    pub(super) fn create(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        unknowns: &[usize],
        options: Options,
    ) -> Result<Self> {
        options.require_triangular_factors(&a.host().pattern, "a Schur complement")?;
        let reuses = options.analysis.is_some();
        ensure!(!reuses, "a Schur complement cannot reuse an analysis, since it orders its set last");
        ensure!(
            !options.allow_singular && options.signs.is_none() && options.best_effort.is_none(),
            "a Schur complement takes none of the options allow_singular, quasi_definite and best_effort"
        );
        let (split, interior, border) = Split::new(context, &a.snapshot()?, unknowns)?;
        let solver = Core::new(context, &interior, options.route(Route::Fronts).mixed_precision(false))?;
        let solver = Box::new(solver.with_border(border));
        Ok(Self { solver, split, outcome: None, complement: None, took_solves: false })
    }

    pub(super) fn take_values(&mut self, values: Columns<'_, T>) -> Result<()> {
        let (values, split) = (values.into_values(self.split.whole.given)?, &mut self.split);
        let values = values.to_vec().inspect_err(|error| self.outcome = Some(Err(error.clone())))?;
        self.solver.values.context.on_threads(|| split.whole.gather_values(&values, &mut split.values));
        self.outcome = None;
        self.factorize()
    }

    pub(super) fn kept_complement(&mut self) -> Result<&[T]> {
        self.factorize()?;
        let complement = self.complement.take().map_or_else(|| self.form(), Ok)?;
        Ok(self.complement.insert(complement))
    }

    pub(super) fn condense_columns(&mut self, b: Columns<'_, T>) -> Result<Vec<T>> {
        let (size, count) = (self.split.place.len(), self.split.chosen.len());
        let (cols, b) = (b.shape.cols, finite("right-hand side", b, size)?);
        self.factorize()?;
        let chosen = |b: &[T]| self.split.chosen.iter().map(|&row| b[row as usize]).collect::<Vec<_>>();
        let mut g: Vec<T> = b.chunks_exact(size.max(1)).flat_map(chosen).collect();
        let x = self.extend(b, &filled(T::default(), g.len())?, cols)?;
        g.iter_mut().zip(self.reactions(&x)).for_each(|(g, (sum, _))| *g = convert(g.widen() - sum));
        check_range(&g, count, 0).map(|()| g)
    }

    pub(super) fn expand_columns(&mut self, b: Columns<'_, T>, chosen: Columns<'_, T>) -> Result<Vec<T>> {
        Error::check_length("columns of the chosen unknowns", b.shape.cols, chosen.shape.cols)?;
        let (cols, b) = (b.shape.cols, finite("right-hand side", b, self.split.place.len())?);
        let chosen = finite("solution on the chosen unknowns", chosen, self.split.chosen.len())?;
        self.factorize()?;
        self.extend(b, &chosen, cols)
    }

    fn factorize(&mut self) -> Result<()> {
        if let Some(outcome) = &self.outcome {
            return outcome.clone();
        }
        let outcome = self.eliminate();
        // The values are still here, so a lack of memory or a cancellation can be tried again.
        self.outcome = Some(outcome.clone()).filter(|o| !o.as_ref().is_err_and(Error::is_transient));
        outcome
    }
}

/// A packed copy of an argument that must have this many rows, and no NaN or infinity.
fn finite<T: Element>(operand: &'static str, columns: Columns<'_, T>, rows: usize) -> Result<Vec<T>> {
    let found = columns.shape.rows;
    ensure!(found == rows, "the {operand} has {found} rows, but needs {rows}");
    columns.check(&format!("the {operand}"))?;
    let values = columns.to_vec()?;
    match values.iter().position(|value| !value.modulus().is_finite()) {
        Some(at) => Err(Error::NotFinite { operand, row: at % rows, col: at / rows }),
        None => Ok(values),
    }
}
