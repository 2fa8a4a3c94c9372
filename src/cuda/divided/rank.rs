//! The part of one MPI rank on a GPU.

use std::sync::Arc;

use super::memory::Planned;
use super::part::PartFactors;
use super::solves::Mode;
use crate::Result;
use crate::backend::{Findings, PartMemory, PivotProduct, Setup, Worker};
use crate::device::{DeviceBuffer, Event, Gpu, Pointer, Shape, Staging};
use crate::numeric::Element;
use crate::symbolic::division::{Lane, Step};

/// The most open messages. Unless MPI can reach the device's memory, each has a pinned buffer for the longest.
const SLOTS: usize = 6;

/// Fields drop in the order written: the part waits for all its streams before the buffers go.
pub struct RankOnGpu<T> {
    factors: PartFactors<T>,
    staging: Staging<T>,
    /// The pinned buffers of all slots, or `None` if messages go straight from and to the device.
    buffers: Option<DeviceBuffer<T>>,
    /// For each slot, the end of the last work that its message has to wait for.
    ready: Vec<Event>,
}

impl<T: Element> RankOnGpu<T> {
    /// A part with this many values. `direct` says that MPI is CUDA-aware.
    pub fn new(gpu: &Arc<Gpu>, setup: &Setup, planned: Planned, slots: usize, direct: bool) -> Result<Self> {
        let schedule = planned.schedule.clone();
        let len =
            |step: &Step| step.message().len() * if step.has_rows() { schedule.columns } else { setup.kind.sides() };
        let messages = schedule.factorization.iter().chain(&schedule.solve).filter(|step| step.peer().is_some());
        let longest = messages.map(len).max().unwrap_or(0);
        Ok(Self {
            factors: PartFactors::new(gpu, setup, planned, DeviceBuffer::new(gpu, slots)?)?,
            staging: Staging::new(gpu, usize::MAX)?,
            buffers: (!direct).then(|| DeviceBuffer::in_host_memory(gpu, SLOTS * longest)).transpose()?,
            ready: (0..SLOTS).map(|_| Event::new(gpu.stream.context())).collect::<Result<_>>()?,
        })
    }

    /// Each stretch of a message on the device, with its length and the place that MPI is given for it.
    fn stretches(&self, step: &Step, slot: usize) -> [(Pointer<T>, usize, Pointer<T>); 2] {
        let mut staged = self.buffers.as_ref().map(|buffers| buffers.pointer().at(slot * (buffers.len() / SLOTS)));
        self.factors.message(step).map(|(start, len)| {
            let given = staged.unwrap_or(start);
            staged = staged.map(|staged| staged.at(len));
            (start, len, given)
        })
    }

    /// The first elements of the part's vectors.
    fn vectors(&self, len: usize) -> Result<DeviceBuffer<T>> {
        let start = self.factors.schedule.work;
        // SAFETY: the view ends with the call that asked for it.
        unsafe { self.factors.tables.arena.view(start..start + len) }
    }
}

impl<T: Element> Worker<T> for RankOnGpu<T> {
    fn start_factorization(&mut self, values: &[T]) -> Result<()> {
        self.factors.tables.values.write(values)?;
        self.factors.start_factorization()
    }

    fn finish_factorization(&mut self, _: &[T]) -> Result<Findings> {
        self.factors.end_factorization()?;
        self.factors.findings()
    }

    fn start_solve(&mut self, b: &[T], width: usize, adjoint: bool) -> Result<()> {
        let vectors = &mut self.vectors(b.len())?;
        self.staging.upload(b, Shape::packed(b.len(), 1), vectors)?;
        self.factors.start_solve(Mode { width, adjoint })
    }

    fn finish_solve(&mut self, x: &mut [T]) -> Result<()> {
        self.factors.lanes.join()?;
        let vectors = &self.vectors(x.len())?;
        self.staging.download(vectors, x, Shape::packed(x.len(), 1))
    }

    fn run(&mut self, step: &Step, _: &[T]) -> Result<()> {
        self.factors.run(step)
    }

    fn computes_itself(&self) -> bool {
        false
    }

    fn slots(&self) -> usize {
        SLOTS
    }

    fn open(&mut self, step: &Step, slot: usize) -> Result<bool> {
        let stream = self.factors.lanes.before(step)?;
        if step.lane == Lane::Send && self.buffers.is_some() {
            // The slot's last message may have been one that is still on its way to the device.
            stream.wait_for(&self.ready[slot])?;
            for (from, len, to) in self.stretches(step, slot) {
                // SAFETY: the slot holds the longest message, and MPI has finished with it.
                unsafe { stream.download(to.bytes(len), from.cast()) }?;
            }
        }
        // A receive into a pinned buffer waits only for the slot's last message.
        if step.lane == Lane::Send || self.buffers.is_none() {
            self.ready[slot].record(stream)?;
        }
        Ok(false)
    }

    fn buffers(&mut self, step: &Step, slot: usize) -> ([*mut [u8]; 2], Result<()>) {
        (self.stretches(step, slot).map(|(_, len, given)| given.bytes(len)), self.ready[slot].synchronize())
    }

    fn close(&mut self, step: &Step, slot: usize) -> Result<()> {
        if step.lane == Lane::Receive && self.buffers.is_some() {
            let stream = self.factors.lanes.stream(step.lane);
            for (to, len, from) in self.stretches(step, slot) {
                // SAFETY: the message has arrived, and the slot's next message waits for the event below.
                unsafe { stream.upload(to.cast(), from.bytes(len)) }?;
            }
            self.ready[slot].record(stream)?;
        }
        self.factors.lanes.after(step)
    }

    fn abandon(&mut self) {
        self.factors.lanes.drain();
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        self.factors.pivot_product()
    }

    fn memory(&self) -> PartMemory {
        self.factors.memory(self.factors.tables.values.bytes())
    }
}
