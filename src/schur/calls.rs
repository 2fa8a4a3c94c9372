//! The bodies of [`Schur`]'s public methods: checking the arguments, and keeping the outcome of the factorization.

use super::Schur;
use super::checked::check_range;
use super::split::Split;
use crate::device::{Buffer, Columns, ColumnsMut, Device, SparseContext, SparseMatrix};
use crate::numeric::Element;
use crate::solver::{Core, Estimate, Options, Route};
use crate::vector::{Algebra, Lines};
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
        let values = values.into_values(self.split.whole.host().given)?;
        self.split.whole.set_values(values).inspect_err(|error| self.outcome = Some(Err(error.clone())))?;
        self.outcome = None;
        self.factorize().map(drop)
    }

    pub(super) fn kept_complement(&mut self) -> Result<&Buffer<T>> {
        let context = self.factorize()?;
        let complement = self.complement.take().map_or_else(|| self.form(self.algebra(&context)), Ok)?;
        Ok(self.complement.insert(complement))
    }

    pub(super) fn copy_complement(&mut self, s: ColumnsMut<'_, T>) -> Result<()> {
        let (s, context) = (s.shaped("the complement", self.split.chosen, self.split.chosen)?, self.factorize()?);
        self.algebra(&context).store(self.kept_complement()?, s)
    }

    pub(super) fn condense_columns(&mut self, b: Columns<'_, T>, g: ColumnsMut<'_, T>) -> Result<()> {
        let (count, cols, context) = (self.split.chosen, b.shape.cols, self.solver.values.context.clone());
        let g = g.shaped("the condensed right-hand side", count, cols)?;
        let b = finite(self.algebra(&context), "right-hand side", b, self.split.whole.rows())?;
        self.factorize()?;
        let (algebra, mut condensed) = (self.algebra(&context), context.zeros(count * cols));
        algebra.move_entries(&self.split.pick, (&b, &mut condensed), cols, false)?;
        let x = self.extend(algebra, b, &context.zeros(count * cols), cols)?;
        algebra.subtract(Lines::Sparse(&self.split.chosen_rows.matrix), &x, &mut condensed, None)?;
        check_range(algebra, &condensed, count, 0)?;
        algebra.store(&condensed, g)
    }

    pub(super) fn expand_columns(
        &mut self,
        b: Columns<'_, T>,
        chosen: Columns<'_, T>,
        x: ColumnsMut<'_, T>,
    ) -> Result<()> {
        let (size, cols, context) = (self.split.whole.rows(), b.shape.cols, self.solver.values.context.clone());
        let x = x.shaped("the solution", size, cols)?;
        Error::check_length("columns of the chosen unknowns", cols, chosen.shape.cols)?;
        let b = finite(self.algebra(&context), "right-hand side", b, size)?;
        let chosen = finite(self.algebra(&context), "solution on the chosen unknowns", chosen, self.split.chosen)?;
        self.factorize()?;
        let algebra = self.algebra(&context);
        algebra.store(&self.extend(algebra, b, &chosen, cols)?, x)
    }

    pub(super) fn find_estimate(&mut self, right_hand_sides: usize) -> Result<Estimate> {
        if self.solver.kind().is_none() {
            self.prepare(Algebra::on(&self.solver.values.context.clone(), Device::Cpu))?;
        }
        let (interior, own) = (self.solver.estimate(right_hand_sides.max(2))?, self.split.bytes(right_hand_sides));
        let on_host = self.split.whole.host().bytes();
        let (cpu_bytes, gpu_host_bytes) =
            (interior.cpu_bytes + own + on_host, interior.gpu_host_bytes + self.split.sparse_bytes() + on_host);
        Ok(Estimate { cpu_bytes, gpu_bytes: interior.gpu_bytes + own, gpu_host_bytes, ..interior })
    }

    /// Factorizes the current values, unless that is done. It gives a clone of the context, for the work that follows.
    fn factorize(&mut self) -> Result<SparseContext> {
        let context = self.solver.values.context.clone();
        if let Some(outcome) = &self.outcome {
            return outcome.clone().map(|()| context);
        }
        let outcome = self.eliminate(self.algebra(&context));
        // The values are still here, so a lack of memory or a cancellation can be tried again.
        self.outcome = Some(outcome.clone()).filter(|o| !o.as_ref().is_err_and(Error::is_transient));
        outcome.map(|()| context)
    }
}

/// A packed copy of an argument that must have this many rows, and no NaN or infinity.
fn finite<T: Element>(
    algebra: Algebra<'_>,
    operand: &'static str,
    columns: Columns<'_, T>,
    rows: usize,
) -> Result<Buffer<T>> {
    columns.check_rows(&format!("the {operand}"), rows)?;
    let values = algebra.load(columns)?;
    match algebra.first_not_finite(&values)? {
        Some(at) => Err(Error::NotFinite { operand, row: at % rows, col: at / rows }),
        None => Ok(values),
    }
}
