//! What the back end on fronts offers beyond whole solves.

use std::sync::Arc;

use super::cholesky::roots;
use super::dense::Workers;
use super::factors::{FrontFactors, FullPrecision};
use super::reorder::Mapping;
use super::schedule::Job;
use super::{Fronts, inverse, paths};
use crate::Result;
use crate::backend::{Backend, HostPanels, Input, Panels, PathSolve, PivotRows, Selection, Setup, Values};
use crate::cpu::parallel::inside_pool;
use crate::device::{Columns, ColumnsMut};
use crate::matrix::{Index, zeroed};
use crate::numeric::{Element, Kind, Noise, Orientation, convert};
use crate::order::for_each_chunk;
use crate::progress::{Monitor, UNMONITORED};
use crate::symbolic::{Plan, TILE};

/// The rows of noise that one thread draws at a time. An estimate, which must be even.
const NOISE_ROWS: usize = 1 << 12;

const IN_FULL_PRECISION: &str = "only factors in full precision offer their panels";

impl<T: Element> Fronts<T> {
    fn parts(&mut self) -> (&mut FullPrecision<T>, &Setup) {
        (self.factors.full_precision_mut().expect(IN_FULL_PRECISION), &self.setup)
    }
}

impl<T: Element> Panels<T> for Fronts<T> {
    fn plan(&self) -> &Arc<Plan> {
        &self.setup.plan
    }

    fn forward(&mut self, orientation: Orientation, b: Columns<'_, T>, y: ColumnsMut<'_, T>) -> Result<()> {
        let ((b, b_shape), (y, y_shape)) = (b.host_array()?, y.host_array()?);
        let (factors, Setup { plan, monitor, .. }) = self.parts();
        let (vectors, schedule, sides, [inward, _]) = factors.prepare(orientation, b_shape.cols)?;
        vectors.load(inward, b, b_shape, monitor)?;
        let large = schedule.is_large(Job::Solve(b_shape.cols));
        inside_pool(large, || vectors.forward((plan, schedule), 0..plan.levels.len(), sides, monitor))?;
        vectors.store(Mapping::of_pivots(plan, orientation), y, y_shape, false, monitor)
    }

    fn backward(&mut self, orientation: Orientation, y: Input<'_, T>, x: ColumnsMut<'_, T>) -> Result<()> {
        let ((x, shape), (factors, Setup { plan, monitor, .. })) = (x.host_array()?, self.parts());
        let (vectors, schedule, sides, [_, outward]) = factors.prepare(orientation, shape.cols)?;
        match y {
            Input::Columns(y) => {
                vectors.load(Mapping::of_pivots(plan, orientation), y.host_array()?.0, y.shape, monitor)?
            }
            Input::Noise(noise) => {
                vectors.width = shape.cols;
                draw(noise, &mut vectors.x[..shape.rows * shape.cols], shape.cols);
            }
        }
        let large = schedule.is_large(Job::Solve(shape.cols));
        inside_pool(large, || vectors.backward((plan, schedule), 0..plan.levels.len(), sides, monitor))?;
        vectors.store(outward, x, shape, false, monitor)
    }

    fn solve_on_paths(&mut self, request: &PathSolve<T>, x: ColumnsMut<'_, T>) -> Result<()> {
        let ((x, shape), (factors, Setup { plan, .. })) = (x.host_array()?, self.parts());
        let (vectors, _, sides, mappings) = factors.prepare(request.orientation, shape.cols)?;
        let large = Job::Solve(shape.cols).is_large_on(request.fronts.iter().flatten().map(|&front| plan.front(front)));
        let workers = Workers { pieces: if large { usize::MAX } else { 1 }, monitor: UNMONITORED };
        inside_pool(large, || paths::solve(plan, sides, mappings, request, &mut vectors.x, (x, shape), workers))
    }

    fn invert(&mut self, selection: &Selection, to: ColumnsMut<'_, T>) -> Result<()> {
        let ((to, shape), (factors, setup)) = (to.host_array()?, self.parts());
        let sides = [false, true].map(|exchange| factors.sides(Orientation { exchange, conjugate: false }));
        inverse::invert(setup, sides, factors.scaling(), selection, &mut to[shape.column(0)])
    }

    fn pivot_rows(&mut self) -> Result<[PivotRows<T>; 2]> {
        let (panels, Setup { plan, kind, .. }) = (self.read()?, &self.setup);
        let of_side = |side: usize| -> Result<_> {
            let mut rows = PivotRows { steps: zeroed(plan.size())?, entries: zeroed(plan.size())? };
            for front in plan.placed(0..plan.fronts.len()) {
                for (row, at) in front.columns().enumerate() {
                    let tile = row - row % TILE..(row + 1).next_multiple_of(TILE).min(front.pivots as usize);
                    let inverse = |step| match tile.contains(&step) {
                        true => panels.entry(*kind, 1 - side, front, (row, step)).conjugate(),
                        false => T::default(),
                    };
                    let step = tile.clone().find(|&step| inverse(step) != T::default()).unwrap_or(row);
                    (rows.steps[at], rows.entries[at]) = (front.first + step as Index, [step, step + 1].map(inverse));
                }
            }
            Ok(rows)
        };
        Ok([of_side(0)?, of_side(1)?])
    }

    fn pivots(&self) -> Result<Vec<T>> {
        let HostPanels { left, pivots, .. } = self.read()?;
        let squares = || roots(&self.setup.plan, &left).map(|root| convert(root * root)).collect();
        Ok(if self.setup.kind == Kind::Cholesky { squares() } else { pivots })
    }

    fn read(&self) -> Result<HostPanels<T>> {
        Ok(self.factors.full_precision().expect(IN_FULL_PRECISION).read())
    }

    fn write(&mut self, panels: HostPanels<T>) -> Result<()> {
        self.parts().0.write(panels)
    }

    fn fork(&self, values: &mut Values<T>, monitor: &Monitor) -> Result<Box<dyn Backend<T>>> {
        let setup = Setup { monitor: monitor.clone(), ..self.setup.clone() };
        let mut fork = Self::new(&setup, values.matrix.entries(), false)?;
        fork.write(self.read()?)?;
        Ok(Box::new(fork))
    }
}

/// Fills vectors of this width, row by row.
fn draw<T: Element>(noise: Noise, vectors: &mut [T], width: usize) {
    let at_once = Noise::rows_at_once::<T>();
    for_each_chunk(vectors, NOISE_ROWS * width, 0, &|task, part| {
        for (k, rows) in (task * NOISE_ROWS / at_once..).zip(part.chunks_mut(at_once * width)) {
            for col in 0..width {
                rows[col..].iter_mut().step_by(width).zip(noise.rows(col, k)).for_each(|(to, value)| *to = value);
            }
        }
    });
}
