//! The back end for factors that are divided among the GPUs of one process and the host's memory.

use std::sync::Arc;

use super::columns::{CallerColumns, Group};
use super::memory::{self, Beside, Planned};
use super::part::PartFactors;
use crate::Result;
use crate::backend::{
    Backend, Border, Findings, PartFindings, PartMemory, Pass, PivotProduct, Properties, Request, Setup, Summary,
    Values,
};
use crate::cuda::Tuning;
use crate::cuda::check::residual::{ColumnsArgument, System};
use crate::cuda::factor::scaling::Scaled;
use crate::cuda::programs::factor_program;
use crate::device::{ColumnsMut, Device, DeviceBuffer, Gpu, Pointer};
use crate::numeric::Element;
use crate::order::{Scaling, map_in_parallel};
use crate::symbolic::division::{Division, Part, Schedule, Step};

/// The first GPU has the matrix and the caller's columns. One thread queues the work of all parts.
///
/// Fields drop in the order written: whatever refers to memory goes before the memory.
pub struct Divided<T: Element> {
    columns: CallerColumns<T>,
    parts: Vec<PartFactors<T>>,
    scaled: Option<Scaled<T>>,
    values: DeviceBuffer<T>,
    /// The next step of each part while steps are being queued.
    next: Vec<usize>,
    bytes: Vec<u64>,
    setup: Setup,
}

impl<T: Element> Divided<T> {
    /// Factors on `first`, which is the solver's stream, and on the context's other GPUs. They go to the host's memory
    /// as far as they have to, if `out_of_core` allows that.
    pub fn new(
        first: &Arc<Gpu>,
        setup: &Setup,
        values: &mut Values<T>,
        tuning: Tuning,
        out_of_core: bool,
    ) -> Result<Self> {
        let others = values.context.other_gpus().iter().map(|gpu| gpu.sibling());
        let gpus = [Ok(first.clone())].into_iter().chain(others).collect::<Result<Vec<_>>>()?;
        let planned = Self::plan(&gpus, setup, values, tuning, out_of_core)?;
        memory::check_pinnable(planned.iter().map(|part| part.host_bytes::<T>(setup)).sum())?;
        let slots = values.move_to_gpu(first, &factor_program(T::PRECISION, setup.kind))?;
        let scaled = setup.scaling.as_ref().map(|base| Scaled::new(first, setup, base, slots.len())).transpose()?;
        let mut parts = Vec::new();
        for (gpu, planned) in gpus.iter().zip(planned) {
            gpus.iter().try_for_each(|other| gpu.stream.reach(&other.stream))?;
            let values = match parts.is_empty() {
                true => scaled.as_ref().map_or(&slots, |scaled| &scaled.values).share(),
                false => DeviceBuffer::new(gpu, slots.len())?,
            };
            parts.push(PartFactors::new(gpu, setup, planned, values)?);
        }
        // SAFETY: the columns drop before the parts.
        let columns = unsafe { CallerColumns::new(&values.matrix, &parts) }?;
        let (next, bytes) = (vec![0; parts.len()], vec![0; parts.len()]);
        let mut divided = Self { columns, parts, scaled, values: slots, next, bytes, setup: setup.clone() };
        divided.count_bytes(values);
        Ok(divided)
    }

    /// Divides the tree for the memory that is free now. Parts on the same GPU get equal shares of it.
    fn plan(
        gpus: &[Arc<Gpu>],
        setup: &Setup,
        values: &Values<T>,
        tuning: Tuning,
        out_of_core: bool,
    ) -> Result<Vec<Planned>> {
        let (count, held) = (gpus.len(), values.matrix.bytes_on(&gpus[0]) + values.device_bytes());
        let mut budgets = Vec::new();
        for gpu in gpus {
            let sharing = gpus.iter().filter(|other| other.stream.shares_memory(&gpu.stream)).count() as u64;
            let (beside, held) = match budgets.is_empty() {
                true => (Beside::of_first(setup, values.assembled(), count), held),
                false => (Beside::of_other::<T>(values.matrix.entries(), true), 0),
            };
            budgets.push((
                beside,
                memory::budget::<T>(setup, beside, (count, gpu.free_bytes()? / sharing + held), &tuning)?,
            ));
        }
        let resources = budgets.iter().map(|&(beside, budget)| memory::resources::<T>(setup, beside, count, budget));
        let division =
            Division::new(&setup.plan, resources.min_by_key(|resources| resources.pool).expect("there is a GPU"))?;
        let plan = |part| {
            Planned::new::<T>(
                setup,
                Part::new(&setup.plan, &division, part)?,
                tuning.on(&gpus[part], T::PRECISION),
                budgets[part],
                out_of_core,
            )
        };
        values.context.on_threads(|| map_in_parallel(count, 1, plan)).into_iter().collect()
    }

    fn memory(&self, values: u64) -> impl Iterator<Item = PartMemory> {
        let on_first = values + self.columns.bytes() + self.scaled.as_ref().map_or(0, Scaled::bytes);
        (0..)
            .zip(&self.parts)
            .map(move |(number, part)| part.memory(if number == 0 { on_first } else { self.values.bytes() }))
    }

    fn count_bytes(&mut self, values: &Values<T>) {
        let mut bytes = std::mem::take(&mut self.bytes);
        bytes.iter_mut().zip(self.memory(values.device_bytes())).for_each(|(bytes, memory)| *bytes = memory.bytes);
        self.bytes = bytes;
    }

    /// Gives the result of queued work. After a failure no lane may go on, since nothing would wait for it.
    fn or_drain<R>(&self, result: Result<R>) -> Result<R> {
        result.inspect_err(|_| self.parts.iter().for_each(|part| part.lanes.drain()))
    }

    /// Queues one list of steps of all parts. Each part goes on until it reaches a message that the other has not.
    fn run(&mut self, steps: fn(&Schedule) -> &[Step]) -> Result<()> {
        let (parts, next) = (&mut self.parts, &mut self.next);
        next.fill(0);
        while parts.iter().zip(&*next).any(|(part, &next)| next < steps(&part.schedule).len()) {
            for own in 0..parts.len() {
                let schedule = parts[own].schedule.clone();
                while let Some(step) = steps(&schedule).get(next[own]) {
                    if let Some(peer) = step.peer() {
                        let other = &steps(&parts[peer].schedule)[next[peer]];
                        if other.peer() != Some(own) {
                            break;
                        }
                        let ends = [(&parts[own], step), (&parts[peer], other)];
                        transfer(if step.sends() { ends } else { [ends[1], ends[0]] })?;
                        next[peer] += 1;
                    } else {
                        parts[own].run(step)?;
                    }
                    next[own] += 1;
                }
            }
        }
        Ok(())
    }

    fn factorize_parts(&mut self) -> Result<Findings> {
        self.scaled.iter_mut().try_for_each(|scaled| scaled.update(&self.columns.checker.matrix, &self.values))?;
        let (first, others) = self.parts.split_first_mut().expect("there is a part");
        for part in others {
            part.stream().follow(first.stream())?;
            part.tables.values.copy_from(&first.tables.values)?;
        }
        self.parts.iter_mut().try_for_each(PartFactors::start_factorization)?;
        self.run(|schedule| &schedule.factorization)?;
        self.parts.iter().try_for_each(PartFactors::end_factorization)?;
        let each = self.parts.iter_mut().map(|part| part.findings().map(|found| PartFindings::new(&part.part, found)));
        Ok(each.reduce(|one, other| Ok(one?.merge(other?))).expect("there is a part")?.into())
    }

    /// The scales of the rows and of the columns, or null.
    fn scales(&self) -> [Pointer<f64>; 2] {
        self.scaled.as_ref().map_or([Pointer::NULL; 2], |scaled| scaled.scales.each_ref().map(DeviceBuffer::pointer))
    }

    /// Queues x = A \ from, or x += A \ from.
    ///
    /// # Safety
    /// The group's columns and `from` must be valid until the first GPU's stream has run this.
    unsafe fn substitute(&mut self, group: &Group<T>, from: ColumnsArgument<T>, add: bool) -> Result<()> {
        // SAFETY: the caller's promise. A part's rows lie within its vectors, and within those of all parts.
        unsafe {
            self.columns.load(group, from, self.scales())?;
            self.for_each_share(group, |first, part, ordered, len| {
                part.stream().follow(first.stream())?;
                part.stream().copy(part.vectors(), (first.stream(), ordered), len)
            })?;
            self.parts.iter_mut().try_for_each(|part| part.start_solve(group.mode))?;
            self.run(|schedule| &schedule.solve)?;
            self.parts.iter().try_for_each(|part| part.lanes.join())?;
            self.for_each_share(group, |first, part, ordered, len| {
                first.stream().follow(part.stream())?;
                first.stream().copy(ordered, (part.stream(), part.vectors()), len)
            })?;
            self.columns.store(group, add, self.scales())
        }
    }

    /// Calls `copy` with the first part, and each part with its stretch of the ordered vectors, if there are several.
    fn for_each_share(
        &self,
        group: &Group<T>,
        copy: impl Fn(&PartFactors<T>, &PartFactors<T>, Pointer<T>, usize) -> Result<()>,
    ) -> Result<()> {
        let mut ordered = self.columns.ordered;
        for part in self.parts.iter().filter(|_| self.parts.len() > 1) {
            let len = part.part.plan.pivots() * group.mode.width;
            copy(&self.parts[0], part, ordered, len)?;
            ordered = ordered.at(len);
        }
        Ok(())
    }

    /// The work space holds one group of columns at a time, so a step of refinement computes its residual again.
    fn pass(&mut self, request: Request<'_, T>) -> Result<()> {
        let Request { operation, pass, b, mut x, measures, .. } = request;
        let (orientation, refines) = (self.setup.kind.orient(operation), pass == Pass::Refine);
        let row_scale = self.scales()[usize::from(orientation.exchange)];
        let system =
            System { values: self.values.pointer(), row_scale, operation, idle: Pointer::NULL, scratch: Pointer::NULL };
        for (number, measures) in measures.chunks_mut(self.columns.capacity).enumerate() {
            let cols = number * self.columns.capacity..number * self.columns.capacity + measures.len();
            let x = x.part(cols.clone());
            let group = &self.columns.stage(b.part(cols), x.shared(), refines, orientation)?;
            // SAFETY: the views were checked against their buffers, which the driver frees only once they are idle.
            unsafe {
                if refines {
                    self.columns.check(group, system)?;
                }
                self.substitute(group, if refines { self.columns.residual() } else { group.b }, refines)?;
                if pass != Pass::Unchecked {
                    self.columns.check(group, system)?;
                    self.columns.checker.read(measures)?;
                }
            }
            self.columns.unstage(x)?;
        }
        Ok(())
    }
}

/// Queues a message between two parts, on the receiver's stream.
fn transfer<T: Element>([(sender, send), (receiver, receive)]: [(&PartFactors<T>, &Step); 2]) -> Result<()> {
    let (outward, inward) = (sender.lanes.before(send)?, receiver.lanes.before(receive)?);
    inward.follow(outward)?;
    for ((from, len), (to, _)) in sender.message(send).into_iter().zip(receiver.message(receive)) {
        // SAFETY: both ends of a message have the same length, and lie within their parts' pools.
        unsafe { inward.copy(to, (outward, from), len) }?;
    }
    // Rows that were sent are written next only with an answer that depends on them.
    if !send.has_rows() {
        outward.follow(inward)?;
    }
    sender.lanes.after(send).and_then(|()| receiver.lanes.after(receive))
}

impl<T: Element> Backend<T> for Divided<T> {
    fn properties(&self) -> Properties {
        self.setup.properties(Device::Cuda(self.values.gpu().info.ordinal), false)
    }

    fn summary(&self) -> Summary {
        Summary {
            factor_entries: self.setup.factor_entries(),
            bytes: self.memory(0).map(|part| part.bytes).sum(),
            out_of_core: PartMemory::out_of_core(self.memory(0)),
            without_cublas: self.parts.iter().any(PartFactors::is_without_cublas),
            ..Summary::default()
        }
    }

    fn factorize(&mut self, values: &mut Values<T>, _: Option<&mut Border<T>>) -> Result<Findings> {
        let findings = self.setup.clone().monitored(|| self.factorize_parts());
        self.count_bytes(values);
        self.or_drain(findings)
    }

    fn solve(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()> {
        let passed = self.pass(request);
        self.count_bytes(values);
        self.or_drain(passed)
    }

    fn finish(&mut self, _: &mut ColumnsMut<'_, T>) -> Result<()> {
        self.parts[0].stream().synchronize()
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        let product = self
            .parts
            .iter_mut()
            .try_fold(PivotProduct::EMPTY, |product, part| part.pivot_product().map(|own| product.times(own)))?;
        let unscaled = match self.scaled.as_ref().map(|scaled| &scaled.scales) {
            Some([rows, cols]) => product.unscaled(&Scaling { rows: rows.to_vec()?, cols: cols.to_vec()? }),
            None => product,
        };
        Ok(unscaled.unpermuted(self.setup.exchanges_are_odd()))
    }

    fn read_scaling(&self, to: &mut Scaling) -> Result<()> {
        let Some(Scaled { scales: [rows, cols], .. }) = &self.scaled else { return Ok(()) };
        rows.read_at(0, &mut to.rows)?;
        cols.read_at(0, &mut to.cols)
    }

    fn bytes_of_parts(&self) -> &[u64] {
        &self.bytes
    }
}
