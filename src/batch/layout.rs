//! Where a batch's instances are: either all factorized on the device, or on the host until their chunk's turn.

use std::{borrow::Cow, sync::Arc};

use super::Solved;
use super::alone::{Alone, Problem};
use super::resident::Lane;
use crate::backend::batch::{GROUP, Program};
use crate::cuda::memory_estimate;
use crate::device::{Columns, ColumnsMut, Device, Gpu, Place, Shape};
use crate::matrix::filled;
use crate::numeric::Element;
use crate::solver::placement::{Demand, Loss, Tried, free_on_host, try_gpu};
use crate::{Error, Result};

/// The share of a device's free memory that the factors and the copies of the arguments may take. The rest is for
/// regrouped instances and further right-hand sides.
const MEMORY_SHARE: f64 = 0.45;

/// The most memory that a batch's factors may take on the host, before it goes in chunks.
const HOST_BYTES: usize = 4 << 30;

/// The automatic device takes the GPU from this many terms in a whole batch's programs: some tens of milliseconds of
/// one CPU thread. It is an estimate.
const GPU_TERMS: usize = 1 << 25;

/// The time that a GPU saves for each of those terms, against several CPU threads. It is an estimate.
const SECONDS_PER_TERM: f64 = 0.3e-9;

/// How a batch's instances are divided up.
pub enum Layout<T> {
    /// The factors of all instances fit on the device together.
    Resident(Box<Lane<T>>),
    /// Chunks take turns on the lanes. A GPU has two, each with a stream and a thread, so that the copies of one
    /// overlap the arithmetic of the other.
    Chunked { lanes: Vec<Lane<T>>, chunk: usize, values: Vec<T> },
    /// Each instance is solved alone, since the matrix takes too much arithmetic to write out as a program.
    OneByOne { alone: Box<Alone<T>>, values: Vec<T> },
}

impl<T: Element> Layout<T> {
    /// A layout for `count` instances and its device. If the automatic device gave up its GPU it also says why, and if it
    /// waits for one, what that loses.
    pub fn new(
        problem: &Problem<T>,
        program: Option<&Arc<Program>>,
        count: usize,
    ) -> Result<(Self, Device, Option<String>, Loss)> {
        let Problem { context, matrix, options } = problem;
        let Some(program) = program else {
            return Ok((
                Self::OneByOne { alone: Box::default(), values: Vec::new() },
                context.device(),
                None,
                Loss::default(),
            ));
        };
        let terms = count.saturating_mul(program.factorize.terms.len() + program.solve.terms.len());
        let saving = |_| if terms >= GPU_TERMS { terms as f64 * SECONDS_PER_TERM } else { 0.0 };
        let make = |gpu: &Arc<Gpu>| {
            // At the least there are two lanes, each with the program and one group of instances.
            let lane = program.bytes()
                + memory_estimate::gather(matrix.host())
                + (GROUP * instance_bytes(problem, program)) as u64;
            let least = Demand { whole: memory_estimate::matrix(matrix.host()) + 2 * lane, held: matrix.bytes_on(gpu) };
            least.on_gpu(gpu, || {
                let spare = (gpu.free_bytes()? + least.held).saturating_sub(least.whole);
                let budget = (spare as f64 * MEMORY_SHARE) as usize + 2 * GROUP * instance_bytes(problem, program);
                Self::within(budget, problem, Some(gpu), program, count)
            })
        };
        match try_gpu(context, options, saving, make)? {
            Tried::Gpu(layout, device) => Ok((layout, device, None, Loss::default())),
            Tried::Cpu(moved) => Ok((Self::on_cpu(problem, program, count)?, Device::Cpu, moved, Loss::default())),
            Tried::Later(loss) => Ok((Self::on_cpu(problem, program, count)?, Device::Cpu, None, loss)),
        }
    }

    pub fn on_cpu(problem: &Problem<T>, program: &Arc<Program>, count: usize) -> Result<Self> {
        let budget = free_on_host().map_or(HOST_BYTES, |free| HOST_BYTES.min((free as f64 * MEMORY_SHARE) as usize));
        Self::within(budget, problem, None, program, count)
    }

    fn within(
        budget: usize,
        problem: &Problem<T>,
        gpu: Option<&Arc<Gpu>>,
        program: &Arc<Program>,
        count: usize,
    ) -> Result<Self> {
        let fitting = budget.min(problem.options.tuning.batch_bytes) / instance_bytes(problem, program);
        if count <= fitting {
            return Ok(Self::Resident(Box::new(Lane::new(problem, gpu, program)?)));
        }
        let mut lanes = vec![Lane::new(problem, gpu, program)?];
        if let Some(gpu) = gpu {
            lanes.push(Lane::new(problem, Some(&gpu.sibling()?), program)?);
        }
        Ok(Self::Chunked { chunk: (fitting / lanes.len()).max(1), lanes, values: Vec::new() })
    }

    pub fn refactor(&mut self, given: Columns<'_, T>) -> Result<()> {
        match self {
            Self::Resident(lane) => lane.refactor(given),
            Self::Chunked { values, .. } | Self::OneByOne { values, .. } => {
                *values = Vec::new();
                given.to_vec().map(|copy| *values = copy)
            }
        }
    }

    /// Recovers the values of the `count` instances of the last `refactor`, in the caller's order.
    pub fn values(&self, problem: &Problem<T>, count: usize) -> Result<Cow<'_, [T]>> {
        match self {
            Self::Chunked { values, .. } | Self::OneByOne { values, .. } => Ok(Cow::Borrowed(values)),
            Self::Resident(lane) => {
                let host = problem.matrix.host();
                let mut values = filled(T::default(), count * host.given)?;
                lane.each_instance(count, |k, slots| host.spread_values(slots, &mut values[k * host.given..]))?;
                Ok(Cow::Owned(values))
            }
        }
    }

    /// Solves for as many instances as there are `results`, which is as many as were factorized.
    pub fn solve(
        &mut self,
        problem: &Problem<T>,
        b: Columns<'_, T>,
        mut x: ColumnsMut<'_, T>,
        results: &mut [Result<Solved>],
    ) -> Result<()> {
        let (host, each) = (problem.matrix.host(), b.shape.cols / results.len());
        match (self, &mut x.data) {
            (Self::Resident(lane), _) => lane.solve(b, x, results),
            (Self::OneByOne { alone, values }, _) => {
                let mut slots = filled(T::default(), host.values.len())?;
                for (k, result) in results.iter_mut().enumerate() {
                    host.gather_values(&values[k * host.given..][..host.given], &mut slots);
                    let own = k * each..(k + 1) * each;
                    *result = alone.solve(problem, &slots, b.part(own.clone()), x.part(own))?;
                    problem.options.monitor.advance(each)?;
                }
                Ok(())
            }
            (Self::Chunked { lanes, chunk, values }, Place::Host(solution)) => {
                let values = Columns::new(&*values, host.given, results.len());
                in_chunks(lanes, *chunk, values, b, (solution, x.shape), results)
            }
            (chunked, Place::Device(_)) => {
                // Two threads cannot share one mutable buffer.
                let (rows, cols) = (b.shape.rows, b.shape.cols);
                let mut solution = filled(T::default(), rows * cols)?;
                chunked.solve(problem, b, ColumnsMut::new(&mut solution, rows, cols), results)?;
                x.write(&solution)
            }
        }
    }

    pub fn chunks(&self, count: usize) -> usize {
        match self {
            Self::Resident(_) => 1,
            Self::Chunked { chunk, .. } => count.div_ceil(*chunk),
            Self::OneByOne { .. } => count,
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Resident(lane) => lane.bytes(),
            Self::Chunked { lanes, .. } => lanes.iter().map(Lane::bytes).sum(),
            Self::OneByOne { alone, .. } => alone.bytes(),
        }
    }
}

/// The bytes of one instance: its tape, and the copies of its values, its b and its x.
fn instance_bytes<T: Element>(problem: &Problem<T>, program: &Program) -> usize {
    (program.rows + problem.matrix.host().given + 2 * problem.matrix.rows()) * size_of::<T>()
}

/// A chunk's first instance, and its parts of x and of the results.
type Chunk<'a, T> = (usize, (&'a mut [T], &'a mut [Result<Solved>]));

fn in_chunks<T: Element>(
    lanes: &mut [Lane<T>],
    chunk: usize,
    values: Columns<'_, T>,
    b: Columns<'_, T>,
    (x, shape): (&mut [T], Shape),
    results: &mut [Result<Solved>],
) -> Result<()> {
    let (each, count) = (shape.cols / results.len(), lanes.len());
    let mut shares: Vec<Vec<_>> = lanes.iter().map(|_| Vec::new()).collect();
    for (number, parts) in x.chunks_mut(chunk * each * shape.stride).zip(results.chunks_mut(chunk)).enumerate() {
        shares[number % count].push((number * chunk, parts));
    }
    let run = |lane: &mut Lane<T>, share: Vec<Chunk<'_, T>>| {
        share.into_iter().try_for_each(|(first, (x, results))| {
            let end = first + results.len();
            lane.refactor(values.part(first..end))?;
            let x = ColumnsMut::new(x, shape.rows, results.len() * each).with_stride(shape.stride);
            lane.solve(b.part(first * each..end * each), x, results)
        })
    };
    let failed = |cause: String| Error::Device { call: "running a second stream", cause, status: None };
    std::thread::scope(|scope| {
        let mut work = lanes.iter_mut().zip(shares);
        let own = work.next();
        let second =
            work.next().map(|(lane, share)| std::thread::Builder::new().spawn_scoped(scope, || run(lane, share)));
        let second = second.transpose().map_err(|error| failed(error.to_string()))?;
        let own = own.map_or(Ok(()), |(lane, share)| run(lane, share));
        own.and(second.map_or(Ok(()), |thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
    })
}
