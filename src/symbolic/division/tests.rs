//! The properties of schedules that need no arithmetic to check.

use std::collections::VecDeque;

use super::*;
use crate::matrix::{Assembled, model};
use crate::order::{Ordering, Pivots};
use crate::progress::UNMONITORED;
use crate::symbolic::{Plan, analyse};

const SPACE: WorkSpace = WorkSpace { per_column: 1000, extra: 0, copies_rows: false };

fn plan(side: usize, ordering: Ordering) -> Plan {
    let a = Assembled::new((&model::poisson3d(side).unwrap()).into()).unwrap();
    analyse(&a.pattern, &ordering.into(), &Pivots::Diagonal, UNMONITORED).unwrap().0
}

fn divide(plan: &Plan, parts: usize, pool: usize) -> Vec<(Part, Schedule)> {
    let division = Division::new(plan, Resources { parts, pool, widest: 4 * TILE }).unwrap();
    let parts = (0..parts).map(|part| Part::new(plan, &division, part).unwrap());
    parts
        .map(|part| (Schedule::new(&part, pool, SPACE).unwrap(), part))
        .map(|(schedule, part)| (part, schedule))
        .collect()
}

/// Runs all parts with messages that wait for both ends, which ends only if no part waits for ever.
fn meet_messages(mut lists: Vec<VecDeque<&Step>>) {
    while lists.iter().any(|steps| !steps.is_empty()) {
        lists.iter_mut().for_each(|steps| steps.retain(|step| step.peer().is_some()));
        let head =
            |part: usize| lists[part].front().map(|step| (step.peer().unwrap(), step.lane, step.message().len()));
        let pair = |part| {
            head(part).filter(|&(peer, lane, len)| lane == Lane::Send && head(peer) == Some((part, Lane::Receive, len)))
        };
        match (0..lists.len()).find_map(|part| pair(part).map(|(peer, ..)| [part, peer])) {
            Some(pair) => pair.into_iter().for_each(|part| _ = lists[part].pop_front()),
            None => assert!(lists.iter().all(VecDeque::is_empty), "the parts wait for each other"),
        }
    }
}

#[test]
fn the_parts_share_all_pivots_and_all_their_messages_meet() {
    for (ordering, side) in [(Ordering::NestedDissection, 24), (Ordering::MinimumDegree, 16), (Ordering::Natural, 9)] {
        let plan = plan(side, ordering);
        for (parts, pool) in [1, 2, 3, 5, 12, 33]
            .into_iter()
            .flat_map(|parts| [(parts, usize::MAX), (parts, Division::least_pool(&plan, 0))])
        {
            let divided = divide(&plan, parts, pool);
            let mut pivots: Vec<_> =
                divided.iter().flat_map(|(part, _)| part.plan.order[..part.plan.pivots()].to_vec()).collect();
            pivots.sort_unstable();
            assert!(pivots.into_iter().eq(0..plan.size() as u32));
            assert_eq!(divided.iter().map(|(part, _)| part.plan.entries.len()).sum::<usize>(), plan.entries.len());
            meet_messages(divided.iter().map(|(_, schedule)| schedule.factorization.iter().collect()).collect());
            meet_messages(divided.iter().map(|(_, schedule)| schedule.solve.iter().collect()).collect());
            assert!(divided.iter().all(|(_, schedule)| schedule.pool <= pool));
        }
    }
}

#[test]
fn any_number_of_parts_gets_about_equal_work_and_none_holds_the_root() {
    let plan = plan(32, Ordering::NestedDissection);
    let root = plan.fronts.last().unwrap();
    for parts in [2, 3, 4, 5, 7] {
        let divided = divide(&plan, parts, usize::MAX);
        let flops: Vec<f64> =
            divided.iter().map(|(_, schedule)| schedule.factorization.iter().map(|step| step.flops).sum()).collect();
        let mean = plan.fronts.iter().map(Front::flops).sum::<f64>() / parts as f64;
        assert!(flops.iter().all(|&flops| (0.75 * mean..1.3 * mean).contains(&flops)), "{flops:?} for {mean}");
        for (part, _) in &divided {
            let own = part.plan.order[..part.plan.pivots()]
                .iter()
                .filter(|unknown| plan.order[root.columns()].contains(unknown));
            assert!(own.count() <= 3 * root.pivots as usize / (2 * parts));
        }
    }
}

/// Every pair of steps that touch the same element, of which one writes it, must be ordered by the lanes and the waits.
#[test]
fn steps_that_conflict_wait_for_each_other() {
    let plan = plan(20, Ordering::NestedDissection);
    for (_, schedule) in [1, 3].into_iter().flat_map(|parts| divide(&plan, parts, Division::least_pool(&plan, 0))) {
        for steps in [&schedule.factorization, &schedule.solve] {
            // For each step, the last step of each lane that is sure to have ended before it starts.
            let (mut ended, mut latest) = (Vec::<[Option<usize>; step::LANES]>::new(), [None; step::LANES]);
            let mut recorded = vec![0; schedule.events];
            for (number, step) in steps.iter().enumerate() {
                assert!(step.waits.iter().all(|wait| recorded[wait.event] == wait.step));
                let mut known = [None; step::LANES];
                for before in step.waits.iter().map(|wait| wait.step).chain(latest[step.lane as usize]) {
                    known = std::array::from_fn(|lane| known[lane].max(ended[before][lane]));
                    known[steps[before].lane as usize] = known[steps[before].lane as usize].max(Some(before));
                }
                let own = waits::accesses(step);
                for (earlier, other) in steps[..number]
                    .iter()
                    .enumerate()
                    .filter(|&(earlier, other)| known[other.lane as usize] < Some(earlier))
                {
                    for (memory, range, writes) in waits::accesses(other) {
                        let overlaps = |own: &Range<usize>| own.start.max(range.start) < own.end.min(range.end);
                        assert!(
                            !own.iter().any(|own| own.0 == memory && overlaps(&own.1) && (writes || own.2)),
                            "{earlier} and {number}"
                        );
                    }
                }
                ended.push(known);
                latest[step.lane as usize] = Some(number);
                step.event.into_iter().for_each(|event| recorded[event] = number);
            }
        }
    }
}

#[test]
fn a_pool_keeps_as_much_of_the_factor_as_fits() {
    let plan = plan(32, Ordering::NestedDissection);
    let [(_, roomy)] = &divide(&plan, 1, plan.layout.arena * 9 / 10)[..] else { unreachable!() };
    assert_eq!((roomy.host, roomy.panels[1]), (0, 0));
    for pool in [2, 4].map(|share| plan.layout.arena / share) {
        let [(_, schedule)] = &divide(&plan, 1, pool)[..] else { unreachable!() };
        assert!(schedule.panels[0] > pool / 2 && schedule.panels[1] > 0, "{:?} in {pool}", schedule.panels);
    }
}
