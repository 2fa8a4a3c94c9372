//! A factorization as one graph or, if there is a progress callback, as several graphs with a call to it after each.

use std::sync::Arc;

use crate::Result;
use crate::cuda::Tuning;
use crate::device::{Branch, Event, Gpu, Graph};
use crate::progress::{Monitor, Phase};

/// A part takes about this long at the GPU's peak rate in double precision. Each cut ends the overlap of the branches,
/// which costs a large factorization some 50 µs on an H100.
const PART_SECONDS: f64 = 0.1;

/// The flops of a part if the driver gives no rate: about a third of a second of the slowest GPUs.
const LEAST_PART_FLOPS: f64 = 7e10;

/// The flops after which the progress callback runs again.
pub fn flops_between_reports(gpu: &Gpu, tuning: &Tuning) -> f64 {
    tuning.part_flops.unwrap_or((PART_SECONDS * gpu.info.rates.double_flops as f64).max(LEAST_PART_FLOPS))
}

pub struct Parts {
    /// Each graph, with the fraction of the whole work that is done once it has run.
    graphs: Vec<(Graph, f64)>,
    /// The end of each graph but the last.
    ends: Vec<Event>,
    monitor: Monitor,
    gpu: Arc<Gpu>,
}

impl Parts {
    /// Records stages as [`Graph::record`] does. `flops` gives the work of each stage, by its number.
    pub fn record<Step: Clone>(
        gpu: &Arc<Gpu>,
        stages: &[Vec<Vec<Step>>],
        flops: impl Fn(usize) -> f64,
        (tuning, monitor): (&Tuning, &Monitor),
        mut issue: impl FnMut(&Step, usize, &Branch<'_>) -> Result<()>,
    ) -> Result<Self> {
        let mut record =
            |stages: &[_], share| Graph::record(gpu, stages, tuning.overlap, &mut issue).map(|graph| (graph, share));
        let graphs: Vec<_> = match monitor.is_set() {
            true => cut(stages, flops, flops_between_reports(gpu, tuning))
                .iter()
                .map(|(part, share)| record(part, *share))
                .collect(),
            false => record(stages, 1.0).map(|graph| vec![graph]),
        }?;
        let ends = (1..graphs.len()).map(|_| Event::new(gpu.stream.context())).collect::<Result<_>>()?;
        Ok(Self { graphs, ends, monitor: monitor.clone(), gpu: gpu.clone() })
    }

    /// Queues the factorization. While the monitor is in a phase, it waits for each part but the last, and reports it.
    /// The next part is queued before that wait, so that the GPU is never idle.
    pub unsafe fn launch(&self) -> Result<()> {
        let reports = self.monitor.is_in_phase();
        for (number, (graph, _)) in self.graphs.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { graph.launch() }?;
            if let Some(end) = self.ends.get(number).filter(|_| reports) {
                end.record(&self.gpu.stream)?;
            }
            if let Some(before) = number.checked_sub(1).filter(|_| reports) {
                self.ends[before].synchronize()?;
                if let Err(stop) = self.monitor.reach(Phase::Factorizing, self.graphs[before].1) {
                    return self.gpu.stream.synchronize().and(Err(stop.into()));
                }
            }
        }
        Ok(())
    }
}

type Stages<Step> = Vec<Vec<Vec<Step>>>;

/// Cuts the stages into consecutive parts of about `most` flops, each with the fraction of the work that is done after
/// it. A heavier stage is sliced across all its branches, which keep their numbers.
fn cut<Step: Clone>(stages: &[Vec<Vec<Step>>], flops: impl Fn(usize) -> f64, most: f64) -> Vec<(Stages<Step>, f64)> {
    let (mut parts, mut done, mut full_at) = (Vec::<(Stages<Step>, f64)>::new(), 0.0, 0.0);
    for (number, stage) in stages.iter().enumerate() {
        let (work, longest) = (flops(number), stage.iter().map(Vec::len).max().unwrap_or(0));
        let slices = ((work / most).ceil() as usize).min(longest).max(1);
        for slice in 0..slices {
            if parts.is_empty() || done + work / slices as f64 > full_at {
                full_at = done + most;
                parts.push((Vec::new(), done));
            }
            done += work / slices as f64;
            let own =
                |steps: &Vec<Step>| steps[steps.len() * slice / slices..steps.len() * (slice + 1) / slices].to_vec();
            let (part, end) = parts.last_mut().expect("one was just made");
            part.push(stage.iter().map(own).collect());
            *end = done;
        }
    }
    parts.iter_mut().for_each(|(_, end)| *end /= done.max(1.0));
    parts
}
