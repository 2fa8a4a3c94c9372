//! The streams on which a part's steps run, and the events between them.

use std::sync::Arc;

use crate::Result;
use crate::device::{Event, Gpu, Stream};
use crate::symbolic::division::{Lane, Step};

/// The lane `Compute` is the GPU's own stream. Copies of one direction share a stream, since they share the bus.
///
/// Dropping this waits for the other streams, so it must go before anything that their work uses.
pub struct Lanes {
    /// The streams for the lane `Panel`, for what comes in and for what goes out.
    others: [Stream; 3],
    events: Vec<Event>,
    pub gpu: Arc<Gpu>,
}

impl Lanes {
    pub fn new(gpu: &Arc<Gpu>, events: usize) -> Result<Self> {
        let (context, urgent) = (gpu.stream.context(), || Stream::urgent(gpu.stream.context()));
        let events = (0..events).map(|_| Event::new(context)).collect::<Result<_>>()?;
        Ok(Self { others: [urgent()?, urgent()?, urgent()?], events, gpu: gpu.clone() })
    }

    pub fn stream(&self, lane: Lane) -> &Stream {
        match lane {
            Lane::Compute => &self.gpu.stream,
            Lane::Panel => &self.others[0],
            Lane::Load | Lane::Receive => &self.others[1],
            Lane::Store | Lane::Send => &self.others[2],
        }
    }

    /// Makes all lanes follow what the GPU's own stream has queued.
    pub fn fork(&self) -> Result<()> {
        self.others.iter().try_for_each(|stream| stream.follow(&self.gpu.stream))
    }

    /// Makes the GPU's own stream follow all lanes.
    pub fn join(&self) -> Result<()> {
        self.others.iter().try_for_each(|stream| self.gpu.stream.follow(stream))
    }

    /// Gives a step's stream, after making it follow the steps that that waits for.
    pub fn before(&self, step: &Step) -> Result<&Stream> {
        let stream = self.stream(step.lane);
        step.waits.iter().try_for_each(|wait| stream.wait_for(&self.events[wait.event])).map(|()| stream)
    }

    /// Marks the end of a step that has been queued.
    pub fn after(&self, step: &Step) -> Result<()> {
        step.event.map_or(Ok(()), |event| self.events[event].record(self.stream(step.lane)))
    }

    /// Waits for all lanes, as far as they can be waited for.
    pub fn drain(&self) {
        self.others.iter().chain([&self.gpu.stream]).for_each(|stream| _ = stream.wait_before_release());
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        self.drain();
    }
}
