//! Running one rank's steps, with its messages under way meanwhile.

use std::collections::VecDeque;

use crate::Result;
use crate::backend::Worker;
use crate::ranks::{Ranks, Requests};
use crate::symbolic::division::{Lane, Step};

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
pub fn run<T>(worker: &mut dyn Worker<T>, ranks: &Ranks, steps: &[Step], values: &[T]) -> Result<()> {
    let (mut run, mut slots) = (Run { ranks, steps, open: VecDeque::new(), outcome: Ok(()), worker }, 0);
    for (number, step) in steps.iter().enumerate() {
        step.waits.iter().for_each(|wait| run.end_through(wait.lane, wait.step));
        if step.peer().is_some() {
            run.begin(number, slots % run.worker.slots());
            slots += 1;
        } else if run.outcome.is_ok() {
            run.outcome = run.worker.run(step, values);
            run.poll();
        }
    }
    run.post_through(steps.len());
    [Lane::Receive, Lane::Send].into_iter().for_each(|lane| run.end_through(lane, steps.len()));
    run.outcome.inspect_err(|_| run.worker.abandon())
}

impl<T> Run<'_, T> {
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

    /// Without a thread of its own, MPI moves a long message on only while it is being called.
    fn poll(&mut self) {
        let polled =
            self.open.iter().flat_map(|message| &message.requests).try_for_each(|requests| self.ranks.poll(requests));
        self.note(polled);
    }
}
