//! Threads that help with long copies in the host's memory.
//!
//! One core copies at a fifth of the speed of the bus, or less. A transfer divides into many copies of some tens of
//! microseconds, and a warm call may allocate nothing, so rayon's queues do not suit it. These threads sleep between transfers
//! and spin between the copies of one. A caller never waits for a thread that has not started on its job.

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::{hint, mem, process, ptr};

use super::sync::lock;

/// The most threads on one copy, with the caller's. On two H100 hosts of 16 cores, 12 were up to 14% faster than 8.
const MOST_THREADS: usize = 12;

/// How often a thread looks for the next job before it sleeps. An estimate of 0.1 to 0.4 ms, to outlast one chunk on the bus.
const SPINS: u32 = 8192;

/// Numbered pieces of work, which threads claim in turn.
struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    pieces: usize,
    next: AtomicUsize,
}

impl Job<'_> {
    fn take_part(&self) {
        let claim = || Some(self.next.fetch_add(1, Relaxed)).filter(|&piece| piece < self.pieces);
        std::iter::from_fn(claim).for_each(self.work);
    }
}

/// What a caller and the helpers share.
#[derive(Default)]
struct Board {
    /// Null, or a job on the stack of a caller, who waits until `visitors` is zero after withdrawing it.
    job: AtomicPtr<Job<'static>>,
    /// The number of jobs that have been posted.
    posted: AtomicUsize,
    /// The helpers that may hold the job's address.
    visitors: AtomicUsize,
    sleepers: AtomicUsize,
    is_closed: AtomicBool,
    sleep: Mutex<()>,
    alarm: Condvar,
}

impl Board {
    fn announce(&self) {
        self.posted.fetch_add(1, SeqCst);
        if self.sleepers.load(SeqCst) > 0 {
            // A helper holds the lock from counting itself until it sleeps, so it cannot miss the alarm.
            drop(lock(&self.sleep));
            self.alarm.notify_all();
        }
    }

    /// Waits until the number of posted jobs differs from `seen`, and gives it.
    fn wait_for_job(&self, seen: usize) -> usize {
        let is_idle = || self.posted.load(SeqCst) == seen;
        (0..SPINS).take_while(|_| is_idle()).for_each(|_| hint::spin_loop());
        if is_idle() {
            let guard = lock(&self.sleep);
            self.sleepers.fetch_add(1, SeqCst);
            drop(self.alarm.wait_while(guard, |()| is_idle()).unwrap_or_else(PoisonError::into_inner));
            self.sleepers.fetch_sub(1, SeqCst);
        }
        self.posted.load(SeqCst)
    }

    fn help(&self) {
        let mut seen = 0;
        while !self.is_closed.load(SeqCst) {
            self.visitors.fetch_add(1, SeqCst);
            // SAFETY: this thread counted itself before it read the address, so the job's owner waits for it.
            unsafe { self.job.load(SeqCst).as_ref() }.into_iter().for_each(Job::take_part);
            self.visitors.fetch_sub(1, SeqCst);
            seen = self.wait_for_job(seen);
        }
    }
}

/// Withdraws the posted job when it drops, and waits for the helpers that are at work on it.
struct Posting<'a>(&'a Board);

impl Drop for Posting<'_> {
    fn drop(&mut self) {
        self.0.job.store(ptr::null_mut(), SeqCst);
        let is_visited = || self.0.visitors.load(SeqCst) > 0;
        (0..SPINS).take_while(|_| is_visited()).for_each(|_| hint::spin_loop());
        while is_visited() {
            thread::yield_now();
        }
    }
}

/// The helpers of one context, which start on first use.
#[derive(Default)]
pub struct Copiers {
    /// The threads that the context was told to use. Without it, there are as many as in the caller's rayon pool.
    limit: OnceLock<usize>,
    /// The helpers, and the process that has them.
    started: OnceLock<(Vec<JoinHandle<()>>, u32)>,
    board: Arc<Board>,
    /// Held by the caller whose job is posted.
    turn: Mutex<()>,
}

impl Copiers {
    /// Keeps each copy to this many threads, with the caller's. It must come before the first use.
    pub fn limit_to(&self, threads: usize) {
        self.limit.get_or_init(|| threads);
    }

    /// Starts the helpers, unless that is done, and gives their number. The system may grant fewer than are wanted.
    pub fn start(&self) -> usize {
        let spawn = |_| {
            let board = self.board.clone();
            thread::Builder::new().name("sparsefront-copy".into()).spawn(move || board.help()).ok()
        };
        let threads = || self.limit.get().copied().unwrap_or_else(rayon::current_num_threads).min(MOST_THREADS);
        self.started.get_or_init(|| ((1..threads()).map_while(spawn).collect(), process::id())).0.len()
    }

    /// Calls `work`, which must not panic, once for each piece. This thread runs `meanwhile` and then joins in. If the helpers
    /// serve another stream, it does all the work.
    pub fn for_each<R>(&self, pieces: usize, work: &(dyn Fn(usize) + Sync), meanwhile: impl FnOnce() -> R) -> R {
        let job = Job { work, pieces, next: 0.into() };
        let turn = (pieces > 1 && self.start() > 0).then(|| self.turn.try_lock().ok()).flatten();
        let _posting = turn.is_some().then(|| {
            self.board.job.store(ptr::from_ref(&job).cast_mut().cast(), SeqCst);
            self.board.announce();
            Posting(&self.board)
        });
        let result = meanwhile();
        job.take_part();
        result
    }
}

impl Drop for Copiers {
    fn drop(&mut self) {
        let Some((helpers, process)) = self.started.take() else { return };
        // A forked child has none of its parent's threads.
        if process != process::id() {
            return mem::forget(helpers);
        }
        self.board.is_closed.store(true, SeqCst);
        self.board.announce();
        helpers.into_iter().for_each(|helper| drop(helper.join()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_piece_is_done_once_whoever_asks() {
        let copiers = Copiers::default();
        copiers.limit_to(3);
        let ask = || {
            for pieces in (0..400).map(|round| round % 40) {
                let counts: Vec<_> = (0..pieces).map(|_| AtomicUsize::new(0)).collect();
                copiers.for_each(pieces, &|piece| _ = counts[piece].fetch_add(1, Relaxed), || ());
                assert!(counts.iter().all(|count| count.load(Relaxed) == 1));
            }
        };
        thread::scope(|scope| drop((scope.spawn(ask), ask())));
        assert_eq!(copiers.start(), 2);
    }
}
