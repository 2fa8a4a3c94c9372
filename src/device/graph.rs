//! CUDA graphs: a list of launches, recorded once and replayed with one call.

use std::{ptr, sync::Arc};

use super::call::{call, cuda};
use super::handle::{Owned, log_failure};
use super::stream::Event;
use super::{Gpu, Stream};
use crate::Result;

/// An executable graph. Dropping it waits for the GPU's stream first.
pub struct Graph {
    executable: Owned<cuda::CUgraphExec>,
    gpu: Arc<Gpu>,
}

impl Graph {
    /// Records stages that run one after another. The branches of a stage run side by side, each its steps in order.
    ///
    /// `issue` queues one step on the stream that it is given, with the number of the step's branch. Those streams are
    /// private, so other threads can go on using the GPU's own.
    pub fn record<Step>(
        gpu: &Arc<Gpu>,
        stages: &[Vec<Vec<Step>>],
        mut issue: impl FnMut(&Step, usize, &Stream) -> Result<()>,
    ) -> Result<Self> {
        let context = gpu.stream.context();
        let branches = stages.iter().map(Vec::len).max().unwrap_or(0).max(1);
        let streams = (0..branches).map(|_| Stream::new(context)).collect::<Result<Vec<_>>>()?;
        let (main, event) = (&streams[0], Event::new(context)?);
        let mut issue_stage = |stage: &Vec<Vec<Step>>| {
            let sides = &streams[1..stage.len().max(1)];
            event.record(main)?;
            sides.iter().try_for_each(|side| side.wait_for(&event))?;
            for (branch, steps) in stage.iter().enumerate() {
                steps.iter().try_for_each(|step| issue(step, branch, &streams[branch]))?;
            }
            sides.iter().try_for_each(|side| event.record(side).and_then(|()| main.wait_for(&event)))
        };

        let mode = cuda::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        let mut issued = Ok(());
        // SAFETY: the capture is ended whatever happens in it, and the executable keeps no reference to its template.
        let template = unsafe {
            Owned::new(
                context,
                ptr::null_mut(),
                |graph| {
                    call!(cuda::cuStreamBeginCapture_v2(main.raw(), mode))?;
                    issued = stages.iter().try_for_each(&mut issue_stage);
                    call!(cuda::cuStreamEndCapture(main.raw(), graph))
                },
                |graph| call!(cuda::cuGraphDestroy(graph)),
            )
        };
        let template = issued.and(template)?;
        // SAFETY: the template is live, and `drop` waits for the last replay.
        let executable = unsafe {
            Owned::new(
                context,
                ptr::null_mut(),
                |executable| call!(cuda::cuGraphInstantiateWithFlags(executable, template.raw(), 0)),
                |executable| call!(cuda::cuGraphExecDestroy(executable)),
            )
        }?;
        let (graph, _current) = (Self { executable, gpu: gpu.clone() }, gpu.stream.enter()?);
        // SAFETY: both handles are live. Otherwise the first launch would do this.
        unsafe { call!(cuda::cuGraphUpload(graph.executable.raw(), gpu.stream.raw())) }?;
        Ok(graph)
    }

    /// Queues a replay on the GPU's stream.
    ///
    /// # Safety
    /// The memory and programs that the recorded steps use must still be live.
    pub unsafe fn launch(&self) -> Result<()> {
        let _current = self.gpu.stream.enter()?;
        // SAFETY: the caller's promise.
        unsafe { call!(cuda::cuGraphLaunch(self.executable.raw(), self.gpu.stream.raw())) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        log_failure(self.gpu.stream.synchronize());
    }
}
