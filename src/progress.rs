//! Reporting the progress of long work to the caller's callback, and cancelling the work when the callback asks.

use std::fmt;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::Error;

/// The callback runs when the share has grown by this much, or when it has not run for this long. Both are estimates of
/// what a progress bar needs.
const STEP: f64 = 0.01;
const INTERVAL: Duration = Duration::from_millis(50);

/// A stage of the work whose progress is reported. Recovery can repeat earlier phases.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Scaling, and matching large entries to the diagonal.
    Matching,
    /// Ordering the unknowns.
    Ordering,
    /// Building the tree of fronts and laying it out in memory.
    Planning,
    /// One factorization, or those of a batch.
    Factorizing,
    /// Solving, with checks and refinement.
    Solving,
    /// A [`Krylov`](crate::Krylov) iteration. The share is the fraction gained of the digits that the tolerance asks for.
    Iterating,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Matching => "matching",
            Self::Ordering => "ordering",
            Self::Planning => "planning",
            Self::Factorizing => "factorizing",
            Self::Solving => "solving",
            Self::Iterating => "iterating",
        })
    }
}

/// What the callback of [`Options::progress`](crate::Options::progress) receives.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The current phase.
    pub phase: Phase,
    /// An estimate of the fraction of the phase that is done. It rises from 0, and is 1 at the end.
    pub share: f64,
}

type Callback = Arc<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>;

/// The callback has asked to stop. Whatever the work was writing is garbage.
pub struct Stop;

impl From<Stop> for Error {
    fn from(_: Stop) -> Self {
        Self::Cancelled
    }
}

/// One solver's handle on the progress callback. Clones share its state. Without a callback every call is one branch.
#[derive(Clone, Default)]
pub struct Monitor(Option<Arc<Shared>>);

/// The monitor for work that has no callback.
pub const UNMONITORED: &Monitor = &Monitor(None);

struct Shared {
    callback: Callback,
    stopped: AtomicBool,
    /// The units of work done since the share was [`State::base`].
    done: AtomicU64,
    /// `None` outside of any phase. It is locked while the callback runs.
    state: Mutex<Option<State>>,
}

struct State {
    /// What the callback was given last, and when it returned.
    last: Progress,
    last_at: Instant,
    /// The share from which the units of work are counted.
    base: f64,
    /// The units of work in the whole phase.
    total: f64,
}

impl Monitor {
    pub fn new(callback: Callback) -> Self {
        Self(Some(Arc::new(Shared { callback, stopped: false.into(), done: 0.into(), state: None.into() })))
    }

    /// A monitor with the same callback and a state of its own, for another solver.
    pub fn fresh(&self) -> Self {
        self.0.as_ref().map_or(Self(None), |shared| Self::new(shared.callback.clone()))
    }

    /// A monitor for work inside the current phase. That work can be stopped, but its own phases are not reported.
    pub fn nested(&self) -> Self {
        let outer = self.clone();
        let poll = move |_| outer.poll().map_or(ControlFlow::Break(()), ControlFlow::Continue);
        if self.is_set() { Self::new(Arc::new(poll)) } else { Self(None) }
    }

    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }

    /// Whether a phase has begun since the last [`rest`](Self::rest).
    pub fn is_in_phase(&self) -> bool {
        self.0.as_ref().is_some_and(|shared| shared.lock().is_some())
    }

    /// Leaves the current phase. Until the next one begins, the callback does not run and nothing is stopped.
    pub fn rest(&self) {
        if let Some(shared) = &self.0 {
            *shared.lock() = None;
            shared.stopped.store(false, Relaxed);
        }
    }

    /// Begins a phase of about this many units of work.
    pub fn start(&self, phase: Phase, total: f64) -> Result<(), Stop> {
        self.enter(Progress { phase, share: 0.0 }, total)
    }

    /// Reports a share that the caller has worked out itself.
    pub fn reach(&self, phase: Phase, share: f64) -> Result<(), Stop> {
        self.enter(Progress { phase, share }, f64::INFINITY)
    }

    /// Ends a phase, unless it was stopped on any thread.
    pub fn finish(&self, phase: Phase) -> Result<(), Stop> {
        self.check().and_then(|()| self.reach(phase, 1.0))
    }

    /// Counts units of work, from any thread. Once it fails on one thread, it fails on all until the next phase.
    #[inline]
    pub fn advance(&self, work: usize) -> Result<(), Stop> {
        self.0.as_ref().map_or(Ok(()), |shared| shared.advance(work as u64))
    }

    /// Runs the callback if it is due, without counting any work.
    #[inline]
    pub fn poll(&self) -> Result<(), Stop> {
        self.advance(0)
    }

    /// Fails if the phase was stopped.
    #[inline]
    pub fn check(&self) -> Result<(), Stop> {
        self.0.as_ref().map_or(Ok(()), |shared| shared.check())
    }

    fn enter(&self, last: Progress, total: f64) -> Result<(), Stop> {
        let Some(shared) = &self.0 else { return Ok(()) };
        let mut state = shared.lock();
        shared.stopped.store(false, Relaxed);
        shared.done.store(0, Relaxed);
        shared.report(state.insert(State { last, last_at: Instant::now(), base: last.share, total: total.max(1.0) }));
        shared.check()
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Option<State>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check(&self) -> Result<(), Stop> {
        if self.stopped.load(Relaxed) { Err(Stop) } else { Ok(()) }
    }

    /// A thread that finds another in the callback goes on without waiting for it.
    fn advance(&self, work: u64) -> Result<(), Stop> {
        let done = self.done.fetch_add(work, Relaxed) + work;
        if let Ok(Some(state)) = self.state.try_lock().as_deref_mut() {
            let share = (state.base + done as f64 / state.total).min(1.0 - STEP).max(state.last.share);
            if self.check().is_ok() && (share >= state.last.share + STEP || state.last_at.elapsed() >= INTERVAL) {
                state.last.share = share;
                self.report(state);
            }
        }
        self.check()
    }

    /// Runs the callback. A panic in it is caught and cancels the work, since unwinding would leave factors half made.
    fn report(&self, state: &mut State) {
        let goes_on =
            catch_unwind(AssertUnwindSafe(|| (self.callback)(state.last))).is_ok_and(|flow| flow.is_continue());
        self.stopped.store(!goes_on, Relaxed);
        state.last_at = Instant::now();
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if self.is_set() { "a callback" } else { "no callback" })
    }
}
