//! Running one rank's steps, with its messages under way meanwhile.

use std::collections::VecDeque;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

use crate::backend::Worker;
use crate::ranks::{Ranks, Requests};
use crate::symbolic::division::{Lane, Step};
use crate::{Error, Result};

/// A step of fewer flops ends in under a millisecond.
const WORTH_A_THREAD: f64 = 2e7;

/// The pause between two calls of MPI during a long step.
const BETWEEN_POLLS: Duration = Duration::from_micros(100);

struct Message {
    step: usize,
    slot: usize,
    /// `None` until MPI has been given it.
    requests: Option<Requests>,
}

struct Run<'a, T> {
    worker: &'a mut dyn Worker<T>,
    ranks: &'a Ranks,
    steps: &'a [Step],
    /// The open messages, in the order of their steps.
    open: VecDeque<Message>,
    /// The first failure. After one the rank computes nothing more, but it still sends and receives every message, so
    /// that the others reach the end too.
    outcome: Result<()>,
}

/// Carries out the steps. All ranks must have started their work, and know that the others have.
pub fn run<T: Sync>(worker: &mut dyn Worker<T>, ranks: &Ranks, steps: &[Step], values: &[T]) -> Result<()> {
    let (mut run, mut slots) = (Run { ranks, steps, open: VecDeque::new(), outcome: Ok(()), worker }, 0);
    for (number, step) in steps.iter().enumerate() {
        step.waits.iter().for_each(|wait| run.end_through(wait.lane, wait.step));
        if step.peer().is_some() {
            run.begin(number, slots % run.worker.slots());
            slots += 1;
        } else if run.outcome.is_ok() {
            run.outcome = run.compute(step, values);
        }
    }
    run.post_through(steps.len());
    [Lane::Receive, Lane::Send].into_iter().for_each(|lane| run.end_through(lane, steps.len()));
    run.outcome.clone().inspect_err(|_| run.worker.abandon())
}

impl<T> Drop for Run<'_, T> {
    /// Only a panic leaves messages open. MPI would go on using their freed memory, and waiting for them might never end.
    fn drop(&mut self) {
        if !self.open.is_empty() {
            std::process::abort();
        }
    }
}

impl<T: Sync> Run<'_, T> {
    fn note(&mut self, outcome: Result<()>) {
        if self.outcome.is_ok() {
            self.outcome = outcome;
        }
    }

    fn begin(&mut self, step: usize, slot: usize) {
        if let Some(earlier) = self.open.iter().find(|message| message.slot == slot).map(|message| message.step) {
            self.end_through(self.steps[earlier].lane, earlier);
        }
        self.open.push_back(Message { step, slot, requests: None });
        match self.worker.open(&self.steps[step], slot) {
            Ok(true) => self.post_through(step),
            opened => self.note(opened.map(drop)),
        }
    }

    /// Gives MPI all messages up to this step.
    fn post_through(&mut self, last: usize) {
        while let Some(message) =
            self.open.iter_mut().find(|message| message.step <= last && message.requests.is_none())
        {
            let (step, requests) = (&self.steps[message.step], message.requests.insert(Requests::new()));
            let (peer, (buffers, ready)) =
                (step.peer().expect("it is a message"), self.worker.buffers(step, message.slot));
            // SAFETY: no step touches the buffers until the message has ended, and all messages end before `run` returns.
            let started = buffers.into_iter().try_for_each(|bytes| unsafe {
                match step.lane {
                    Lane::Send => self.ranks.start_send(peer, bytes, requests),
                    _ => self.ranks.start_receive(peer, bytes, requests),
                }
            });
            self.note(ready.and(started));
        }
    }

    /// Ends a lane's messages up to this step. Before it waits for one it posts all earlier ones of either lane, since
    /// another rank may need those to get as far.
    fn end_through(&mut self, lane: Lane, last: usize) {
        while let Some(at) =
            self.open.iter().position(|message| message.step <= last && self.steps[message.step].lane == lane)
        {
            self.post_through(self.open[at].step);
            let Message { step, slot, requests } = self.open.remove(at).expect("it was just found");
            let waited = self.ranks.wait(&mut requests.unwrap_or_default());
            let closed = self.worker.close(&self.steps[step], slot);
            self.note(waited.and(closed));
        }
    }

    /// Runs a step that is no message. MPI moves a long message only while both ends are calling it, and only this thread
    /// may call it. So a step that takes long runs on another thread.
    fn compute(&mut self, step: &Step, values: &[T]) -> Result<()> {
        let Self { worker, ranks, open, .. } = self;
        let poll = || open.iter().flat_map(|message| &message.requests).try_for_each(|requests| ranks.poll(requests));
        // A thread of rayon's might be the only one that could run the step's parallel work.
        if !worker.computes_itself()
            || step.flops < WORTH_A_THREAD
            || open.is_empty()
            || rayon::current_thread_index().is_some()
        {
            return worker.run(step, values).and_then(|()| poll());
        }
        let (done, ended) = mpsc::channel();
        thread::scope(|scope| {
            let cannot_start =
                |error: io::Error| Error::Device { call: "starting a thread", cause: error.to_string(), status: None };
            thread::Builder::new()
                .spawn_scoped(scope, move || done.send(worker.run(step, values)))
                .map_err(cannot_start)?;
            loop {
                match ended.recv_timeout(BETWEEN_POLLS) {
                    Ok(outcome) => return outcome,
                    Err(RecvTimeoutError::Timeout) => poll()?,
                    // The scope passes the panic on.
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                }
            }
        })
    }
}
