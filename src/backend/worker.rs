//! What the parts of a divided factorization have in common on both devices.

use bytemuck::{Pod, Zeroable};

use super::{Findings, OutOfCore, PivotProduct};
use crate::Result;
use crate::matrix::{Index, NONE, bytes};
use crate::symbolic::division::{Part, Schedule, Step};

/// One rank's executor of its [`Schedule`]. Its values and vectors come from the host, scaled and in the part's numbering.
///
/// A message takes three calls, between which other steps run: `open`, `buffers` and `close`. It has a *slot* of its own
/// meanwhile. The steps that wait for it come after the third call, and receives are closed in their order.
pub trait Worker<T>: Send + Sync {
    fn start_factorization(&mut self, values: &[T]) -> Result<()>;

    /// Waits, and says what the values and the pivots showed.
    fn finish_factorization(&mut self, values: &[T]) -> Result<Findings>;

    /// Takes the rows of b for the part's own pivots, each of `width` adjacent elements.
    fn start_solve(&mut self, b: &[T], width: usize, adjoint: bool) -> Result<()>;

    /// Waits, and gives the same rows of x.
    fn finish_solve(&mut self, x: &mut [T]) -> Result<()>;

    /// Carries out or queues a step that is no message. The values are those of the factorization, if it is one of that.
    fn run(&mut self, step: &Step, values: &[T]) -> Result<()>;

    /// Whether `run` keeps the calling thread until the step is done.
    fn computes_itself(&self) -> bool;

    /// The most messages that may be open at once.
    fn slots(&self) -> usize;

    /// Queues what has to come before a message. It says whether `buffers` would not have to wait.
    fn open(&mut self, step: &Step, slot: usize) -> Result<bool>;

    /// Waits until a message can go, and gives its memory for each side. That is valid even after a failure, since the
    /// other rank expects the message in any case.
    fn buffers(&mut self, step: &Step, slot: usize) -> ([*mut [u8]; 2], Result<()>);

    /// Queues what follows a message that has gone or arrived.
    fn close(&mut self, step: &Step, slot: usize) -> Result<()>;

    /// Waits for all that is queued, whether it fails or not.
    fn abandon(&mut self) {}

    /// The product of the part's own pivots.
    fn pivot_product(&mut self) -> Result<PivotProduct>;

    fn memory(&self) -> PartMemory;
}

/// The memory of one part. Ranks exchange it as bytes.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PartMemory {
    /// All that it holds on its device.
    pub bytes: u64,
    /// The fields of [`OutOfCore`].
    panels: [u64; 2],
    host: u64,
}

impl PartMemory {
    pub fn new<T>(bytes_held: u64, schedule: &Schedule, sides: usize) -> Self {
        let of = |len: usize| bytes::<T>(len * sides);
        Self { bytes: bytes_held, panels: schedule.panels.map(of), host: of(schedule.host) }
    }

    /// What the parts keep where, if any of them uses the host's memory.
    pub fn out_of_core(parts: impl Iterator<Item = Self>) -> Option<OutOfCore> {
        let sum = parts.fold(OutOfCore::default(), |sum, part| OutOfCore {
            factor_bytes_on_gpu: sum.factor_bytes_on_gpu + part.panels[0],
            factor_bytes_on_host: sum.factor_bytes_on_host + part.panels[1],
            host_bytes: sum.host_bytes + part.host,
        });
        Some(sum).filter(|sum| sum.host_bytes > 0)
    }
}

/// One part's [`Findings`] in the caller's numbering, where `NONE` stands for nothing. Ranks exchange it as bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PartFindings {
    weakest: f64,
    weakest_unknown: Index,
    /// The serial number of the piece with a breakdown, and its unknown. A breakdown spoils only later pieces.
    breakdown: [Index; 2],
    not_finite: Index,
    not_symmetric: Index,
    inexact: u32,
    replaced: u64,
}

impl PartFindings {
    /// `findings` must have the part's numbers for its columns, and the whole matrix's for its slots.
    pub fn new(part: &Part, findings: Findings) -> Self {
        let unknown = |pivot: Index| part.plan.order[pivot as usize];
        Self {
            weakest: findings.weakest.map_or(f64::INFINITY, |(size, _)| size),
            weakest_unknown: findings.weakest.map_or(NONE, |(_, pivot)| unknown(pivot)),
            breakdown: findings
                .breakdown
                .map_or([NONE; 2], |pivot| [part.piece_of(pivot).serial as Index, unknown(pivot)]),
            not_finite: findings.not_finite.unwrap_or(NONE),
            not_symmetric: findings.not_symmetric.unwrap_or(NONE),
            inexact: findings.inexact.into(),
            replaced: findings.replaced as u64,
        }
    }

    pub fn merge(self, other: Self) -> Self {
        let weaker = if other.weakest < self.weakest { other } else { self };
        Self {
            breakdown: self.breakdown.min(other.breakdown),
            not_finite: self.not_finite.min(other.not_finite),
            not_symmetric: self.not_symmetric.min(other.not_symmetric),
            inexact: self.inexact | other.inexact,
            replaced: self.replaced + other.replaced,
            ..weaker
        }
    }
}

impl From<PartFindings> for Findings {
    fn from(part: PartFindings) -> Self {
        let found = |index: Index| (index != NONE).then_some(index);
        Self {
            not_finite: found(part.not_finite),
            not_symmetric: found(part.not_symmetric),
            inexact: part.inexact != 0,
            breakdown: found(part.breakdown[1]),
            weakest: found(part.weakest_unknown).map(|unknown| (part.weakest, unknown)),
            replaced: part.replaced as usize,
            ..Self::default()
        }
    }
}
