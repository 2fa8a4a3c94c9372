//! One rank's back end. All its methods that do any work are collective.

use std::sync::Arc;

use super::messages;
use super::placement::{self, Placed, Settings};
use super::routes::Routes;
use super::vectors::{Ordered, Transform};
use crate::Result;
use crate::backend::{
    Backend, Border, Findings, PartFindings, PartMemory, Pass, PivotProduct, Properties, Request, Setup, Summary,
    Values,
};
use crate::cpu::System;
use crate::cpu::scale::{Scaled, copy_scaling};
use crate::device::{Columns, Device, Shape};
use crate::matrix::{Index, bytes, zeroed};
use crate::numeric::{Element, MEASURES, Measures, Operation, Orientation, allowed_asymmetry};
use crate::order::Scaling;
use crate::ranks::RowBlocks;

/// The values are scaled, and the answers are checked, on the host by the ranks that have their rows.
pub struct Distributed<T> {
    placed: Placed<T>,
    blocks: Arc<RowBlocks>,
    scaled: Option<Scaled<T>>,
    routes: Routes<T>,
    ordered: Ordered<T>,
    /// The most right-hand sides that all ranks can take at once.
    columns: usize,
    /// The packed residuals of the last pass, of which only this rank's rows are current.
    residual: Vec<T>,
    /// The memory of every rank, as of the last factorization or solve.
    memory: Vec<PartMemory>,
    bytes: Vec<u64>,
    setup: Setup,
}

impl<T: Element> Distributed<T> {
    pub fn new(blocks: &Arc<RowBlocks>, setup: &Setup, values: &Values<T>, settings: Settings) -> Result<Self> {
        let (placed, used) = placement::place(&values.context, blocks, setup, settings)?;
        let scaled = setup.scaling.as_ref().map(|base| Scaled::new(base, values.matrix.entries())).transpose()?;
        Ok(Self {
            blocks: blocks.clone(),
            scaled: scaled.map(|scaled| scaled.with_singleton_weight(setup.singleton_weight())),
            routes: Routes::new(blocks, &used)?,
            ordered: Ordered::new(&blocks.ranks, &placed.part.plan)?,
            columns: blocks
                .ranks
                .gather("the columns of a pass", placed.schedule.columns)?
                .into_iter()
                .min()
                .unwrap_or(1),
            residual: Vec::new(),
            memory: Vec::new(),
            bytes: Vec::new(),
            setup: setup.clone(),
            placed,
        })
    }

    /// Learns every rank's memory. On the CPU that includes the matrix, the analysis and the vectors.
    fn count_bytes(&mut self, values: &Values<T>) -> Result<()> {
        let mut own = self.placed.worker.memory();
        if self.placed.device == Device::Cpu {
            let shared = self.blocks.pattern.bytes() + self.setup.plan.bytes() + self.ordered.bytes();
            let numbers = self.residual.len() + self.scaled.as_ref().map_or(0, |scaled| scaled.values.len());
            own.bytes +=
                shared + values.assembled().bytes() + values.host_bytes() + self.routes.bytes() + bytes::<T>(numbers);
        }
        self.memory = self.blocks.ranks.gather("the ranks' memory", own)?;
        self.bytes = self.memory.iter().map(|rank| rank.bytes).collect();
        Ok(())
    }

    fn factorize_values(&mut self, values: &Values<T>) -> Result<Findings> {
        let (blocks, kind, pattern, mut slots) = (&*self.blocks, self.setup.kind, values.pattern(), values.on_host()?);
        if let Some(slot) = blocks.first_slot(slots.iter().position(|value| !value.modulus().is_finite()))? {
            return Ok(Findings { not_finite: Some(slot as Index), ..Findings::default() });
        }
        if let Some(scaled) = &mut self.scaled {
            values.context.on_threads(|| scaled.correct_rows(pattern, slots, kind));
            blocks.complete(&mut scaled.scaling.rows)?;
            values.context.on_threads(|| scaled.scale(pattern, slots, kind));
            slots = &scaled.values;
        }
        self.routes.exchange(blocks, slots)?;
        let (Placed { worker, part, schedule, .. }, received) = (&mut self.placed, &self.routes.received);
        worker.start_factorization(received)?;
        blocks.ranks.synchronize("factorizing", 0)?;
        messages::run(&mut **worker, &blocks.ranks, &schedule.factorization, received)?;
        let own = PartFindings::new(part, worker.finish_factorization(received)?);
        let found = Findings::from(
            blocks.ranks.gather("the findings", own)?.into_iter().reduce(PartFindings::merge).unwrap_or(own),
        );
        // The parts' slots are their own and their values are scaled, so the rows' owners find the place of an asymmetry.
        let asymmetry =
            found.not_symmetric.map(|_| values.asymmetry(values.on_host()?, kind, allowed_asymmetry::<T>(), f64::max));
        let not_symmetric = asymmetry.transpose()?.flatten().map(|slot| slot as Index);
        Ok(Findings { not_finite: None, not_symmetric, ..found })
    }

    /// x = A \ b, or with no b, x += A \ r for the residual r.
    fn substitute(
        &mut self,
        orientation: Orientation,
        b: Option<(&[T], Shape)>,
        (x, shape): (&mut [T], Shape),
    ) -> Result<()> {
        let (Placed { worker, schedule, granule, .. }, ranks) = (&mut self.placed, &self.blocks.ranks);
        let transform = Transform { scaling: self.scaled.as_ref().map(|scaled| &scaled.scaling), orientation };
        let (from, from_shape) = b.unwrap_or((&self.residual, shape.to_packed()));
        for first in (0..shape.cols).step_by(self.columns) {
            let cols = first..shape.cols.min(first + self.columns);
            let width = if cols.len() == 1 { 1 } else { cols.len().next_multiple_of(*granule) };
            self.ordered.load((from, from_shape.part(cols.clone())), width, transform)?;
            worker.start_solve(self.ordered.own_rows(), width, orientation.exchange)?;
            ranks.synchronize("solving", 2 * width + usize::from(orientation.exchange))?;
            messages::run(&mut **worker, ranks, &schedule.solve, &[])?;
            worker.finish_solve(self.ordered.own_rows())?;
            self.ordered.store(ranks, (x, shape.part(cols)), b.is_none(), transform)?;
        }
        Ok(())
    }

    fn measure(
        &mut self,
        values: &Values<T>,
        operation: Operation,
        [b, x]: [Columns<'_, T>; 2],
        measures: &mut [Measures],
    ) -> Result<()> {
        let ((b, b_shape), (x, x_shape), exchange) =
            (b.host_array()?, x.host_array()?, self.setup.kind.orient(operation).exchange);
        let scale = self
            .scaled
            .as_ref()
            .map(|scaled| if exchange { &scaled.scaling.cols[..] } else { &scaled.scaling.rows[..] });
        let (system, mut maxima) = (System::of(values, operation, scale)?, vec![[0.0; MEASURES]; measures.len()]);
        for (col, maxima) in maxima.iter_mut().enumerate() {
            let (b, x, residual) =
                (&b[b_shape.column(col)], &x[x_shape.column(col)], &mut self.residual[b_shape.to_packed().column(col)]);
            *maxima = values.context.on_threads(|| system.maxima(values.own_rows(), b, x, residual));
        }
        self.blocks.maximize(maxima.as_flattened_mut())?;
        measures.iter_mut().zip(maxima).for_each(|(measures, maxima)| *measures = Measures::from_array(maxima));
        Ok(())
    }
}

impl<T: Element> Backend<T> for Distributed<T> {
    fn properties(&self) -> Properties {
        self.setup.properties(self.placed.device, false)
    }

    fn summary(&self) -> Summary {
        let (bytes, out_of_core) = (self.bytes.iter().sum(), PartMemory::out_of_core(self.memory.iter().copied()));
        Summary { factor_entries: self.setup.factor_entries(), bytes, out_of_core, ..Summary::default() }
    }

    fn factorize(&mut self, values: &mut Values<T>, _: Option<&mut Border<T>>) -> Result<Findings> {
        self.count_bytes(values)?;
        self.setup.clone().monitored(|| self.factorize_values(values))
    }

    /// b and x are whole, and on the host.
    fn solve(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()> {
        let Request { operation, pass, b, mut x, measures, .. } = request;
        let packed = b.shape.to_packed();
        if self.residual.len() < packed.rows * packed.cols {
            self.residual = zeroed(packed.rows * packed.cols)?;
        }
        if pass == Pass::Refine {
            (0..packed.cols).try_for_each(|col| self.blocks.complete(&mut self.residual[packed.column(col)]))?;
        }
        let given = (pass != Pass::Refine).then(|| b.host_array()).transpose()?;
        self.substitute(self.setup.kind.orient(operation), given, x.reborrow().host_array()?)?;
        if pass != Pass::Unchecked {
            self.measure(values, operation, [b, x.shared()], measures)?;
        }
        self.count_bytes(values)
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        let products = self.blocks.ranks.gather("the pivots", self.placed.worker.pivot_product()?)?;
        let product = products.into_iter().fold(PivotProduct::EMPTY, PivotProduct::times);
        Ok(self
            .scaled
            .as_ref()
            .map_or(product, |scaled| product.unscaled(&scaled.scaling))
            .unpermuted(self.setup.exchanges_are_odd()))
    }

    fn read_scaling(&self, to: &mut Scaling) -> Result<()> {
        self.scaled.iter().for_each(|scaled| copy_scaling(&scaled.scaling, to));
        Ok(())
    }

    fn bytes_of_parts(&self) -> &[u64] {
        &self.bytes
    }
}
