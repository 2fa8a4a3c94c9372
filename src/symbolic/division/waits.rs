//! What each step has to wait for in other lanes, which follows from the ranges that the steps read and write.

use std::collections::BTreeMap;
use std::ops::Range;

use super::step::{LANES, Wait};
use super::{Action, Step};

#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Pool,
    Host,
    Vectors,
}

/// The last step that wrote a range, and for each lane the last that has read it since.
#[derive(Clone, Copy, Default)]
struct Users {
    writer: Option<usize>,
    readers: [Option<usize>; LANES],
}

/// The users of one memory, by the start of each range that has the same.
struct History(BTreeMap<usize, Users>);

impl History {
    /// Notes an access, and calls `conflict` with the earlier steps that must come before it.
    fn access(
        &mut self,
        range: Range<usize>,
        (step, lane): (usize, usize),
        writes: bool,
        conflict: &mut impl FnMut(usize),
    ) {
        if range.is_empty() {
            return;
        }
        for at in [range.start, range.end] {
            self.0.insert(at, self.0.range(..=at).next_back().map(|(_, &users)| users).unwrap_or_default());
        }
        for (_, users) in self.0.range_mut(range.clone()) {
            users
                .writer
                .iter()
                .chain(users.readers.iter().flatten().filter(|_| writes))
                .for_each(|&other| conflict(other));
            users.readers[lane] = Some(step);
        }
        if writes {
            while let Some((&inner, _)) = self.0.range(range.clone()).next() {
                self.0.remove(&inner);
            }
            self.0.insert(range.start, Users { writer: Some(step), ..Users::default() });
        }
    }
}

/// The ranges that a step touches, and whether it writes each.
pub fn accesses(step: &Step) -> Vec<(Memory, Range<usize>, bool)> {
    let both = |from, to| vec![(from, step.from.clone(), false), (to, step.to.clone(), true)];
    match &step.action {
        Action::Update { targets, .. } => {
            let written = targets.iter().map(|target| (Memory::Pool, target.at..target.at + target.shape.len(), true));
            written.chain([(Memory::Pool, step.from.clone(), false)]).collect()
        }
        Action::Load => both(Memory::Host, Memory::Pool),
        Action::Store => both(Memory::Pool, Memory::Host),
        Action::Forward(_) | Action::Backward(_) => {
            vec![(Memory::Pool, step.from.clone(), false), (Memory::Vectors, 0..usize::MAX, true)]
        }
        Action::SendRows(_) | Action::ReceiveRows(_) | Action::AddRows => both(Memory::Vectors, Memory::Vectors),
        _ => both(Memory::Pool, Memory::Pool),
    }
}

/// Fills in the waits and the events of the steps, and gives the number of events.
pub fn add(steps: &mut [Step]) -> usize {
    let mut histories = [(); 3].map(|()| History(BTreeMap::new()));
    // For each lane, the last step of each other lane that it has waited for.
    let mut known = [[None; LANES]; LANES];
    let mut last_waiter = vec![None; steps.len()];
    for number in 0..steps.len() {
        let lane = steps[number].lane as usize;
        let before = known[lane];
        for (memory, range, writes) in accesses(&steps[number]) {
            histories[memory as usize].access(range, (number, lane), writes, &mut |other| {
                let latest = &mut known[lane][steps[other].lane as usize];
                *latest = Some(other).max(*latest);
            });
        }
        let new = (0..LANES).filter(|&other| other != lane && known[lane][other] != before[other]);
        let waits =
            new.flat_map(|other| known[lane][other]).map(|step| Wait { lane: steps[step].lane, step, event: 0 });
        steps[number].waits = waits.collect();
        steps[number].waits.iter().for_each(|wait| last_waiter[wait.step] = Some(number));
    }
    let (mut events, mut free) = (0, Vec::new());
    for number in 0..steps.len() {
        let (earlier, step) =
            steps[..=number].split_last_mut().map(|(step, earlier)| (earlier, step)).expect("it is there");
        step.event = last_waiter[number].map(|_| free.pop().unwrap_or(events));
        events = events.max(step.event.map_or(0, |event| event + 1));
        for wait in &mut step.waits {
            wait.event = earlier[wait.step].event.expect("a step that is waited for has an event");
            free.extend((last_waiter[wait.step] == Some(number)).then_some(wait.event));
        }
    }
    events
}
