//! CUDA graphs: a list of launches, recorded once and replayed with one call.
//!
//! Kernels are added as nodes, not captured from a stream. During a capture, any thread that waits for the whole
//! device gets an error and invalidates the capture, so only calls into cuBLAS are captured, one at a time.

use std::cell::RefCell;
use std::sync::{Arc, PoisonError, RwLock};
use std::{ptr, thread, time::Duration};

use super::driver::{Owned, Queue, Stream, create};
use super::gpu::Gpu;
use crate::Result;
use crate::device::loading::Version;
use crate::device::loading::functions::{call, cuda, status};

/// Held for writing during one of our captures, and for reading by our own calls that wait for the whole device.
pub(super) static CAPTURING: RwLock<()> = RwLock::new(());

/// The most times that a capture is tried while the caller's threads invalidate it, and the pause after each attempt.
/// Both are estimates.
const MOST_ATTEMPTS: usize = 100;
const PAUSE: Duration = Duration::from_micros(200);

/// An executable graph. Dropping it waits for the GPU's stream first.
pub struct Graph {
    executable: Owned<cuda::CUgraphExec>,
    gpu: Arc<Gpu>,
}

/// The end of one branch of a graph that is being recorded.
pub struct Branch<'a> {
    template: &'a Owned<cuda::CUgraph>,
    /// The nodes that the next node waits for.
    last: RefCell<Vec<Node>>,
    /// Whether a kernel may start before the kernels that it follows have ended. See [`Graph::record`].
    overlap: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Node {
    raw: cuda::CUgraphNode,
    is_kernel: bool,
}

/// A programmatic dependency: an edge whose second kernel may start once all blocks of the first allow it.
const EARLY_START: cuda::EdgeData = [1, 0, 1, 0, 0, 0, 0, 0];

/// The first version of the driver that has such edges.
const EARLY_START_FROM: Version = Version(12, 3);

impl Branch<'_> {
    /// Appends the node that `add` creates. Its arguments are where to write the node, the graph, and the array of
    /// nodes to wait for with its length.
    fn push(
        &self,
        is_kernel: bool,
        add: impl FnOnce(&mut cuda::CUgraphNode, cuda::CUgraph, *const cuda::CUgraphNode, usize) -> Result<()>,
    ) -> Result<()> {
        let (mut raw, mut last, graph) = (ptr::null_mut(), self.last.borrow_mut(), self.template.raw());
        let early = self.overlap && is_kernel && last.iter().all(|node| node.is_kernel);
        if early || last.is_empty() {
            add(&mut raw, graph, ptr::null(), 0)?;
            for before in &*last {
                // SAFETY: the graph and both kernels are live.
                unsafe { call!(cuda::cuGraphAddDependencies_v2(graph, &before.raw, &raw, &EARLY_START, 1)) }?;
            }
        } else {
            let after: Vec<_> = last.iter().map(|node| node.raw).collect();
            add(&mut raw, graph, after.as_ptr(), after.len())?;
        }
        *last = vec![Node { raw, is_kernel }];
        Ok(())
    }

    /// Adds whatever `issue` queues on the stream that it is given. It may be called more than once.
    pub fn capture(&self, mut issue: impl FnMut(&Stream) -> Result<()>) -> Result<()> {
        let (context, mode) = (self.template.context(), cuda::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
        let (stream, _alone) = (Stream::new(context)?, CAPTURING.write().unwrap_or_else(PoisonError::into_inner));
        let mut attempts = 0;
        let part = loop {
            let (mut issued, mut invalidated) = (Ok(()), false);
            let record = |graph: &mut cuda::CUgraph| {
                // SAFETY: the stream is live, and the capture is ended whatever happens in it.
                let ended = unsafe {
                    call!(cuda::cuStreamBeginCapture_v2(stream.raw(), mode))?;
                    issued = issue(&stream);
                    status!(cuda::cuStreamEndCapture(stream.raw(), graph))?
                };
                invalidated = ended == cuda::CAPTURE_INVALIDATED;
                ended.check("cuStreamEndCapture")
            };
            // SAFETY: the captured graph can be destroyed at any time, since a parent keeps its own copy of a child.
            let part =
                unsafe { Owned::new(context, ptr::null_mut(), record, |graph| call!(cuda::cuGraphDestroy(graph))) };
            attempts += 1;
            if !invalidated || attempts == MOST_ATTEMPTS {
                break issued.and(part)?;
            }
            thread::sleep(PAUSE);
        };
        // SAFETY: both graphs and the nodes are live.
        self.push(false, |node, graph, after, count| unsafe {
            call!(cuda::cuGraphAddChildGraphNode(node, graph, after, count, part.raw()))
        })
    }
}

impl Queue for Branch<'_> {
    unsafe fn add(&self, launch: &cuda::KernelNode) -> Result<()> {
        // SAFETY: the caller vouches for the launch, and the graph and the nodes are live.
        self.push(true, |node, graph, after, count| unsafe {
            call!(cuda::cuGraphAddKernelNode_v2(node, graph, after, count, launch))
        })
    }
}

impl Graph {
    /// Records stages that run one after another. The branches of a stage run concurrently, and the steps of a branch in order.
    ///
    /// `issue` adds one step to the branch that it is given, with that branch's number.
    ///
    /// With `overlap`, where the GPU and the driver allow it, a kernel starts while those before it still run, which hides the
    /// latency of its launch and of its first loads. Every kernel must then call `await_earlier_kernels`.
    pub fn record<Step>(
        gpu: &Arc<Gpu>,
        stages: &[Vec<Vec<Step>>],
        overlap: bool,
        mut issue: impl FnMut(&Step, usize, &Branch<'_>) -> Result<()>,
    ) -> Result<Self> {
        let (context, _current) = (gpu.stream.context(), gpu.stream.enter()?);
        // SAFETY: the executable keeps no reference to its template.
        let template = &unsafe { create!(context, cuda::cuGraphCreate(0), cuGraphDestroy) }?;
        let can_overlap = gpu.programs.target.capability >= (9, 0) && gpu.info.driver >= EARLY_START_FROM;
        let (mut before, overlap) = (Vec::new(), overlap && can_overlap);
        for stage in stages {
            let mut ends = Vec::new();
            for (number, steps) in stage.iter().enumerate() {
                let branch = Branch { template, last: before.clone().into(), overlap };
                steps.iter().try_for_each(|step| issue(step, number, &branch))?;
                ends.extend(branch.last.into_inner().into_iter().filter(|node| !before.contains(node)));
            }
            if !ends.is_empty() {
                before = ends;
            }
        }
        // SAFETY: the template is live, and `drop` waits for the last replay.
        let executable =
            unsafe { create!(context, cuda::cuGraphInstantiateWithFlags(template.raw(), 0), cuGraphExecDestroy) }?;
        let graph = Self { executable, gpu: gpu.clone() };
        // Upload the graph now, or the first launch would take that time.
        let _turn = gpu.stream.take_turn();
        // SAFETY: the executable and the stream are live.
        unsafe { call!(cuda::cuGraphUpload(graph.executable.raw(), gpu.stream.raw())) }?;
        Ok(graph)
    }

    /// Queues a replay on the GPU's stream.
    ///
    /// # Safety
    /// The memory and programs that the recorded steps use must still be live.
    pub unsafe fn launch(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_on(&self.gpu.stream) }
    }

    /// Queues a replay on another stream of the context.
    ///
    /// # Safety
    /// As for [`Self::launch`], and that stream must have been waited for when the graph drops.
    pub unsafe fn launch_on(&self, stream: &Stream) -> Result<()> {
        let _current = stream.enter()?;
        let _turn = stream.take_turn();
        // SAFETY: the executable is live, and the caller keeps what its steps use alive.
        unsafe { call!(cuda::cuGraphLaunch(self.executable.raw(), stream.raw())) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        self.gpu.stream.wait_before_release();
    }
}
