//! Improving a separator by moving vertices (Fiduccia and Mattheyses, 1982; Ashcraft and Liu, 1994).
//!
//! A vertex that leaves the separator for one side pulls its neighbours on the other side into the separator. A pass
//! moves vertices towards one side only, best gain first and even at a loss, and then goes back to the best state that
//! it saw.

use super::queue::{PRIORITIES, Queue};
use super::regions::Regions;
use super::separator::{SEPARATOR, Separator, Side, cost};
use super::weighted::Weighted;
use crate::matrix::Index;

/// Passes stop after one that leaves more than this share of the cost.
const PROGRESS: f64 = 0.998;

/// A pass ends after this many moves without improvement for each vertex of the separator, which is enough to shift the
/// whole separator.
const PATIENCE: usize = 3;

/// A pass ends after this many moves without improvement, however large the separator.
const MAX_PATIENCE: usize = 1000;

/// A pass also ends once the cost is this many times the least that it has seen.
const HOPELESS: f64 = 1.3;

/// A gain equal to the weight of an average vertex spans this many priorities of the queue.
const RESOLUTION: i64 = 4;

/// The priority of a move that gains nothing. It is near the top of the range, since most moves lose.
const NEUTRAL: i64 = 48;

/// Workspace for the separators of one graph.
pub struct Refiner<'a> {
    graph: &'a Weighted,
    /// For each vertex of the separator, its weight minus the weight of the neighbours that moving it would pull in.
    gains: Vec<i32>,
    /// The number of priorities for each unit of gain, times 2¹⁶.
    scale: i64,
    queue: Queue,
    /// The vertices that entered or left the separator in this pass, in turn.
    log: Vec<Index>,
}

impl<'a> Refiner<'a> {
    pub fn new(graph: &'a Weighted) -> Self {
        let scale = ((graph.vertices() as i64 * RESOLUTION) << 16) / i64::from(graph.total);
        Self { graph, gains: vec![0; graph.vertices()], scale, queue: Queue::new(), log: Vec::with_capacity(512) }
    }

    /// A separator around a region that grows from `seed`.
    pub fn grow(&mut self, seed: Index) -> Separator {
        let mut sides = vec![1; self.graph.vertices()];
        sides[seed as usize] = SEPARATOR;
        let weight = self.graph.weights[seed as usize];
        let mut separator = Separator { sides, members: vec![seed], weights: [0, self.graph.total - weight, weight] };
        self.pass(&mut separator, 0, |_, [grown, rest, _], excess| grown > rest && excess > HOPELESS);
        separator
    }

    /// Makes passes towards each side in turn, until neither gains or it has made `passes`.
    pub fn refine(&mut self, separator: &mut Separator, passes: usize) {
        let mut to = Side::from(separator.weights[1] < separator.weights[0]);
        let mut regions = Regions::new(self.graph, separator);
        for pass in 0..passes {
            let before = separator.cost();
            regions = regions.and_then(|regions| regions.pass(separator, to));
            if regions.is_none() {
                self.improve(separator, to, (separator.members.len() * PATIENCE).min(MAX_PATIENCE));
            }
            if pass > 0 && separator.cost() >= PROGRESS * before {
                return;
            }
            to = 1 - to;
        }
    }

    /// One pass towards side `to`, which ends after `patience` moves without improvement.
    pub fn improve(&mut self, separator: &mut Separator, to: Side, patience: usize) {
        self.pass(separator, to, |idle, _, excess| idle > patience || excess > HOPELESS);
    }

    /// The vertices that the last pass moved. One that entered the separator and left it again is listed twice.
    pub fn moved(&self) -> &[Index] {
        &self.log
    }

    /// Moves vertices to side `to` until `give_up` returns true. Its arguments are the number of moves since the least
    /// cost, the three weights, and the ratio of the current cost to the least.
    fn pass(&mut self, separator: &mut Separator, to: Side, give_up: impl Fn(usize, [Index; 3], f64) -> bool) {
        let Self { graph, gains, scale, queue, log } = self;
        let (sides, from, scale) = (&mut separator.sides[..], 1 - to, *scale);
        let (gains, vertex_weights) = (&mut gains[..sides.len()], &graph.weights[..sides.len()]);
        let priority = |gain: i32| {
            (NEUTRAL + ((i64::from(gain) * scale + (1 << 15)) >> 16)).clamp(0, PRIORITIES as i64 - 1) as usize
        };
        queue.clear();
        log.clear();
        for &vertex in &separator.members {
            let pulled = graph
                .neighbours(vertex)
                .iter()
                .map(|&other| vertex_weights[other as usize] * Index::from(sides[other as usize] == from));
            gains[vertex as usize] = vertex_weights[vertex as usize] as i32 - pulled.sum::<Index>() as i32;
            queue.push(vertex, priority(gains[vertex as usize]));
        }

        let mut weights = separator.weights;
        let (mut least, mut kept, mut idle) = (cost(weights), 0, 0);
        while let Some(vertex) = queue.pop() {
            if sides[vertex as usize] != SEPARATOR {
                continue;
            }
            sides[vertex as usize] = to;
            log.push(vertex);
            weights[2] -= vertex_weights[vertex as usize];
            weights[to as usize] += vertex_weights[vertex as usize];
            for &pulled in graph.neighbours(vertex) {
                if sides[pulled as usize] != from {
                    continue;
                }
                let weight = vertex_weights[pulled as usize];
                sides[pulled as usize] = SEPARATOR;
                log.push(pulled);
                weights[2] += weight;
                weights[from as usize] -= weight;
                let mut gain = weight as i32;
                for &other in graph.neighbours(pulled) {
                    let side = sides[other as usize];
                    gain -= (vertex_weights[other as usize] * Index::from(side == from)) as i32;
                    if side == SEPARATOR {
                        gains[other as usize] += weight as i32;
                        queue.push(other, priority(gains[other as usize]));
                    }
                }
                gains[pulled as usize] = gain;
                queue.push(pulled, priority(gain));
            }
            let now = cost(weights);
            idle += 1;
            if now < least {
                (least, kept, idle, separator.weights) = (now, log.len(), 0, weights);
            } else if give_up(idle, weights, now / least) {
                break;
            }
        }

        for vertex in log.drain(kept..) {
            sides[vertex as usize] = if sides[vertex as usize] == to { SEPARATOR } else { from };
        }
        // A vertex that is in the log twice has entered the separator and left it again.
        separator.members.extend(&*log);
        separator.members.retain(|&vertex| sides[vertex as usize] == SEPARATOR);
    }
}
