//! What the back end on a GPU offers beyond whole solves.

use std::sync::Arc;

use super::check::residual::ColumnsArgument;
use super::factors::{FrontFactors, FullPrecision};
use super::inverse::{Inverse, pivot_rows};
use super::solve::graph::{HalfSolve, Load, MappingArgument, Sweeps};
use super::solve::{halves::rows_of_y, paths};
use super::{Fronts, transfer};
use crate::Result;
use crate::backend::{Backend, HostPanels, Input, Panels, PathSolve, PivotRows, Selection, Setup, Values};
use crate::device::{Columns, ColumnsMut, Place, Pointer, get_or_insert};
use crate::matrix::Index;
use crate::numeric::{Element, Orientation};
use crate::progress::Monitor;
use crate::symbolic::{Plan, TILE};

const IN_FULL_PRECISION: &str = "only our own factors in full precision offer their panels";

fn full<T: Element>(factors: &mut Box<dyn FrontFactors<T>>) -> &mut FullPrecision<T> {
    factors.full_precision_mut().expect(IN_FULL_PRECISION)
}

impl<T: Element> Fronts<T> {
    fn half(
        &mut self,
        sweeps: Sweeps,
        orientation: Orientation,
        from: Input<'_, T>,
        to: ColumnsMut<'_, T>,
    ) -> Result<()> {
        let (factors, size) = (full(&mut self.factors), self.setup.plan.size());
        let y = get_or_insert(&mut factors.rows_of_y, || rows_of_y(&factors.tables, 0..size as Index))?;
        let between = MappingArgument::unscaled(y, size).conjugated(orientation.conjugate);
        let [of_b, of_x] = MappingArgument::pair(&factors.tables, orientation);
        let (inward, outward) = if sweeps == Sweeps::Forward { (of_b, between) } else { (between, of_x) };
        let from = match from {
            Input::Columns(columns) => Load::Columns(inward, ColumnsArgument::of(self.staged.input(columns)?)),
            Input::Noise(noise) => Load::Noise(noise),
        };
        let (adjoint, count, measures) = (orientation.exchange, to.shape.cols, self.checker.measures());
        self.staged.with_output(to, |to| {
            let (to, (solve, tables)) = ((outward, ColumnsArgument::of(to.shared())), factors.solve_of(count)?);
            // SAFETY: the views were checked against their buffers, which the driver frees only once they are idle.
            unsafe { solve.run_half(tables, HalfSolve { sweeps, adjoint, from, to, count, measures }) }
        })
    }
}

impl<T: Element> Panels<T> for Fronts<T> {
    fn plan(&self) -> &Arc<Plan> {
        &self.setup.plan
    }

    fn forward(&mut self, orientation: Orientation, b: Columns<'_, T>, y: ColumnsMut<'_, T>) -> Result<()> {
        self.half(Sweeps::Forward, orientation, Input::Columns(b), y)
    }

    fn backward(&mut self, orientation: Orientation, y: Input<'_, T>, x: ColumnsMut<'_, T>) -> Result<()> {
        self.half(Sweeps::Backward, orientation, y, x)
    }

    fn solve_on_paths(&mut self, request: &PathSolve<T>, x: ColumnsMut<'_, T>) -> Result<()> {
        let factors = full(&mut self.factors);
        let (tuning, (halves, tables)) = (factors.tuning, factors.halves(x.shape.cols)?);
        let vectors = halves.solve.vectors(tables, x.shape.cols, Pointer::NULL);
        // SAFETY: these vectors hold as many columns as x.
        let solve = |x: ColumnsMut<'_, T>| unsafe {
            paths::solve((&self.setup.plan, tables, &tuning), &vectors, request, x.shared())
        };
        self.staged.with_output(x, solve)
    }

    fn invert(&mut self, selection: &Selection, to: ColumnsMut<'_, T>) -> Result<()> {
        let (FullPrecision { inverse, tables, tuning, .. }, setup) = (full(&mut self.factors), &self.setup);
        let inverse = get_or_insert(inverse, || Inverse::new(&setup.plan, tables, tuning))?;
        self.staged.with_output(to, |to| {
            let Place::Device(buffer) = to.data else { unreachable!("a result on the host is staged first") };
            buffer.clear_part(to.shape.column(0))?;
            // SAFETY: the view was checked against the selection and its buffer, which is freed only once it is idle.
            unsafe { inverse.run(tables, selection, buffer.pointer().at(to.shape.start), &setup.monitor) }
        })
    }

    fn pivot_rows(&mut self) -> Result<[PivotRows<T>; 2]> {
        let (plan, tables) = (&self.setup.plan, &full(&mut self.factors).tables);
        Ok([pivot_rows(plan, tables, false)?, pivot_rows(plan, tables, true)?])
    }

    fn pivots(&self) -> Result<Vec<T>> {
        self.factors.tables().expect(IN_FULL_PRECISION).pivots.to_vec()
    }

    fn read(&self) -> Result<HostPanels<T>> {
        transfer::download(&self.setup.plan, self.factors.tables().expect(IN_FULL_PRECISION))
    }

    fn write(&mut self, panels: HostPanels<T>) -> Result<()> {
        let FullPrecision { tables, tuning, .. } = full(&mut self.factors);
        assert!(!tables.is_frozen, "factors are written only into a new back end");
        transfer::upload(&self.setup.plan, tables, &panels, tuning.inverse_tiles * TILE)
    }

    fn fork(&self, values: &mut Values<T>, monitor: &Monitor) -> Result<Box<dyn Backend<T>>> {
        let setup = Setup { monitor: monitor.clone(), ..self.setup.clone() };
        let slots = values.on_gpu().expect("the values are where their factors are").share();
        let factors = self.factors.full_precision().expect(IN_FULL_PRECISION).fork(&setup, slots)?;
        Ok(Box::new(self.with_factors(factors, &setup, values)?))
    }
}
