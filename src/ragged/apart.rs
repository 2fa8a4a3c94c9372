//! Systems of a batch that have solvers of their own, with all their recovery, side by side on the context's threads.

use super::stack::Stack;
use crate::Result;
use crate::device::{Buffer, Device, SparseContext};
use crate::numeric::Element;
use crate::order::for_each_in_parallel;
use crate::solver::{Core, Options};

/// A system's solver, once it has needed one, and whether that has the current values.
type Member<T> = Option<(Box<Core<T>>, bool)>;

pub struct Apart<T> {
    members: Vec<Member<T>>,
    /// The batch's context, whose threads do the work, and the one that the solvers are made in.
    threads: SparseContext,
    context: SparseContext,
    options: Options,
}

impl<T: Element> Apart<T> {
    /// The solvers are on the CPU, which is the quicker for one small system, unless the options forbid that.
    pub fn new(context: &SparseContext, count: usize, options: &Options) -> Result<Self> {
        let own =
            if options.stay_on_gpu { context.clone() } else { SparseContext::builder().device(Device::Cpu).build()? };
        let mut options = options.clone();
        options.monitor = options.monitor.nested();
        Ok(Self { members: (0..count).map(|_| None).collect(), threads: context.clone(), context: own, options })
    }

    pub fn forget_values(&mut self) {
        self.members.iter_mut().flatten().for_each(|(_, is_current)| *is_current = false);
    }

    /// Runs `work` on the solver of each chosen system, which first gets its values, and gives each one's outcome. The call
    /// itself fails only because of a device, memory or the callback.
    pub fn run<R: Send>(
        &mut self,
        (stack, values): (&Stack<T>, &Buffer<T>),
        chosen: &dyn Fn(usize) -> bool,
        work: &(dyn Fn(usize, &mut Core<T>) -> Result<R> + Sync),
    ) -> Result<Vec<(usize, Result<R>)>> {
        let mut jobs: Vec<_> =
            self.members.iter_mut().enumerate().filter(|(k, _)| chosen(*k)).map(|job| (job, None)).collect();
        let (values, context, options) =
            (if jobs.is_empty() { &[] } else { values.as_slice()? }, &self.context, &self.options);
        let run = |k: usize, member: &mut Member<T>| {
            options.monitor.poll()?;
            let (core, is_current) = match member {
                Some(member) => member,
                None => member.insert((Box::new(Core::new(context, &stack.systems[k], options.clone())?), false)),
            };
            // The solver keeps a refusal of its values for the calls that follow, of which some have an answer even so.
            if !*is_current
                && let Err(error) = core.refactor(values[stack.values_of(k)].into())
                && error.is_transient()
            {
                return Err(error);
            }
            *is_current = true;
            work(k, core)
        };
        self.threads.on_threads(|| {
            for_each_in_parallel(&mut jobs, 1, |_, ((k, member), outcome)| *outcome = Some(run(*k, member)))
        });
        let outcomes = jobs.into_iter().filter_map(|((k, _), outcome)| Some((k, outcome?)));
        outcomes
            .map(|(k, outcome)| {
                outcome.as_ref().err().filter(|error| error.is_transient()).cloned().map_or(Ok((k, outcome)), Err)
            })
            .collect()
    }

    /// The factors' entries, and the bytes that the solvers hold.
    pub fn size(&self) -> [u64; 2] {
        let reports = || self.members.iter().flatten().map(|(core, _)| &core.report);
        [reports().map(|report| report.factor_entries).sum(), reports().map(|report| report.memory_bytes).sum()]
    }
}
