//! One part's factors on a GPU, and the steps of its schedule that are not messages.

use std::ops::Range;
use std::sync::Arc;

use super::dense::Dense;
use super::lanes::Lanes;
use super::memory::Planned;
use super::solves::{Mode, PieceSolves};
use crate::Result;
use crate::backend::{Findings, PartMemory, PivotProduct, Setup};
use crate::cuda::factor::graph::Factors;
use crate::cuda::factor::parts::flops_between_reports;
use crate::cuda::tables::Tables;
use crate::device::{DeviceBuffer, Gpu, Graph, Pointer, Stream};
use crate::numeric::{Element, Kind, allowed_asymmetry, rounding_asymmetry};
use crate::progress::Monitor;
use crate::symbolic::division::{Action, Part, Schedule, Step};

/// Fields drop in the order written: the streams are waited for, and the graphs go before the memory that they refer to.
pub struct PartFactors<T> {
    pub lanes: Lanes,
    /// The factorization of each piece, at the place that the schedule gives it.
    pieces: Vec<Graph>,
    solves: PieceSolves<T>,
    factors: Factors,
    dense: Dense,
    /// The blocks that do not fit the pool, one side after the other.
    host: DeviceBuffer<T>,
    /// Their arena is the pool, and their values are scaled already.
    pub tables: Tables<T>,
    pub part: Arc<Part>,
    pub schedule: Arc<Schedule>,
    /// The mode of the solve that is under way.
    mode: Mode,
    monitor: Monitor,
    /// The flops that have been queued since the last report of progress, and how many make another one due.
    unreported: f64,
    between_reports: f64,
}

impl<T: Element> PartFactors<T> {
    /// `setup` is that of the whole matrix. Each factorization finds the scaled values in `values`.
    pub fn new(gpu: &Arc<Gpu>, setup: &Setup, planned: Planned, values: DeviceBuffer<T>) -> Result<Self> {
        let Planned { part, schedule, launches, tuning } = planned;
        let own = Setup { plan: part.plan.clone(), scaling: None, ..setup.clone() };
        let tables = Tables::of_part(gpu, &own, values, schedule.pool)?;
        let (factors, mut pieces) = (Factors::unrecorded(&part.plan, &launches, &tables)?, Vec::new());
        for step in &schedule.factorization {
            if let Action::Factorize(piece) = step.action {
                let mut argument = tables.argument();
                argument.arena = argument.arena.at(step.to.start);
                pieces.push(factors.record(
                    &launches.stages[part.pieces[piece].levels.clone()],
                    argument,
                    tuning.overlap,
                )?);
            }
        }
        Ok(Self {
            lanes: Lanes::new(gpu, schedule.events)?,
            pieces,
            solves: PieceSolves::new(tuning),
            factors,
            dense: Dense::new(&part, &tables)?,
            host: DeviceBuffer::in_host_memory(gpu, schedule.host * setup.kind.sides())?,
            tables,
            part,
            schedule,
            mode: Mode { width: 1, adjoint: false },
            monitor: setup.monitor.clone(),
            unreported: 0.0,
            between_reports: flops_between_reports(gpu, &tuning),
        })
    }

    /// The GPU's own stream. It brings the values and b, and it follows all other lanes at the end.
    pub fn stream(&self) -> &Stream {
        &self.lanes.gpu.stream
    }

    pub fn start_factorization(&mut self) -> Result<()> {
        self.unreported = 0.0;
        self.factors.clear_findings()?;
        self.factors.rewind()?;
        self.lanes.fork()
    }

    /// Queues the inspection of the values and the pivots, after all steps.
    pub fn end_factorization(&self) -> Result<()> {
        self.lanes.join()?;
        self.factors.inspect(&self.tables, [rounding_asymmetry::<T>(), allowed_asymmetry::<T>()])
    }

    /// Waits, and gives what the inspection found, in the part's numbering.
    pub fn findings(&mut self) -> Result<Findings> {
        self.factors.read_findings()
    }

    /// Begins a solve. What the GPU's own stream has queued must put b into the rows of the part's own pivots.
    pub fn start_solve(&mut self, mode: Mode) -> Result<()> {
        self.solves.prepare((&self.part, &self.schedule), &self.tables, mode)?;
        self.mode = mode;
        let ghosts = self.part.plan.pivots()..self.part.plan.size();
        // SAFETY: the vectors have a row for each pivot and each ghost.
        unsafe { self.stream().clear(self.vectors().at(ghosts.start * mode.width), ghosts.len() * mode.width) }?;
        self.lanes.fork()
    }

    pub fn vectors(&self) -> Pointer<T> {
        self.tables.arena.pointer().at(self.schedule.work)
    }

    /// Where a range of the pool starts on each side.
    fn sides(&self, range: &Range<usize>) -> impl Iterator<Item = Pointer<T>> + use<T> {
        let (first, right) = (self.tables.arena.pointer().at(range.start), self.tables.right);
        (0..self.tables.kind.sides()).map(move |side| first.at(side * right))
    }

    /// The start and the length of each stretch of memory that a message sends or receives.
    pub fn message(&self, step: &Step) -> [(Pointer<T>, usize); 2] {
        let (range, mut stretches) = (step.message(), [(Pointer::NULL, 0); 2]);
        match step.has_rows() {
            true => stretches[0] = (self.vectors().at(range.start * self.mode.width), range.len() * self.mode.width),
            false => stretches
                .iter_mut()
                .zip(self.sides(&range))
                .for_each(|(stretch, start)| *stretch = (start, range.len())),
        }
        stretches
    }

    /// Queues a step of this part's schedule. With a progress callback it waits now and then, and reports.
    pub fn run(&mut self, step: &Step) -> Result<()> {
        // SAFETY: the schedule keeps all ranges within the pool and the host's memory, which outlive the lanes' work.
        unsafe { self.queue(self.lanes.before(step)?, step) }?;
        self.lanes.after(step)?;
        self.unreported += step.flops * self.tables.kind.sides() as f64;
        if self.unreported >= self.between_reports && self.monitor.is_in_phase() {
            self.lanes.stream(step.lane).synchronize()?;
            self.monitor.advance(std::mem::take(&mut self.unreported) as usize)?;
        }
        Ok(())
    }

    /// # Safety
    /// The step must be one of this part's, and the stream one of its lanes.
    unsafe fn queue(&self, stream: &Stream, step: &Step) -> Result<()> {
        let (tables, vectors) = (&self.tables, (self.vectors(), self.mode.width));
        let on_host = |side: usize, range: &Range<usize>| {
            self.host.pointer().at(side * self.schedule.host + range.start).bytes(range.len())
        };
        // SAFETY: the caller's promise.
        unsafe {
            match &step.action {
                &Action::Factorize(piece) => {
                    self.pieces[piece].launch_on(stream)?;
                    // Updates need the signs of a block column's pivots, wherever it goes.
                    if self.part.pieces[piece].is_column && tables.kind == Kind::Hermitian {
                        let pivots = self.part.plan.fronts[self.part.roots(piece).start].columns();
                        let to = tables.arena.pointer().at(step.to.end - pivots.len());
                        stream.copy(to, (stream, tables.pivots.pointer().at(pivots.start)), pivots.len())?;
                    }
                    Ok(())
                }
                Action::Clear => self.sides(&step.to).try_for_each(|start| stream.clear(start, step.to.len())),
                Action::Add(addition) => self.dense.add(stream, tables, step, addition),
                Action::Update { source, targets } => {
                    self.dense.update(stream, tables, (*source, step.from.start), targets)
                }
                Action::Load => (0..)
                    .zip(self.sides(&step.to))
                    .try_for_each(|(side, to)| stream.upload(to.cast(), on_host(side, &step.from))),
                Action::Store => (0..)
                    .zip(self.sides(&step.from))
                    .try_for_each(|(side, from)| stream.download(on_host(side, &step.to), from.cast())),
                &Action::Forward(piece) => {
                    self.solves.of_piece(self.mode, piece)[0].launch_on(stream)?;
                    let (plan, level) = (&self.part.plan, self.part.pieces[piece].levels.end - 1);
                    self.part.roots(piece).try_for_each(|root| {
                        let (front, from) =
                            (&plan.fronts[root], tables.vectors.work(plan, level, root, self.mode.width));
                        let rows = (tables.argument().rows.at(front.rows_at), 0);
                        self.dense.add_rows(stream, vectors, from..from + front.updates as usize, rows)
                    })
                }
                &Action::Backward(piece) => self.solves.of_piece(self.mode, piece)[1].launch_on(stream),
                Action::AddRows => {
                    self.dense.add_rows(stream, vectors, step.from.clone(), (Pointer::NULL, step.to.start))
                }
                Action::Send(_) | Action::Receive(_) | Action::SendRows(_) | Action::ReceiveRows(_) => {
                    unreachable!("messages go through the owner")
                }
            }
        }
    }

    pub fn pivot_product(&mut self) -> Result<PivotProduct> {
        self.factors.pivot_product(&self.tables)
    }

    pub fn is_without_cublas(&self) -> bool {
        self.factors.without_cublas
    }

    /// The memory held, with this many further bytes. The values are not counted.
    pub fn memory(&self, further: u64) -> PartMemory {
        let bytes = self.tables.bytes() + self.factors.bytes() + self.solves.bytes() + self.dense.bytes();
        PartMemory::new::<T>(bytes + further, &self.schedule, self.tables.kind.sides())
    }
}
