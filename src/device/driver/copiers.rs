//! Threads that help with long copies in the host's memory.
//!
//! One core copies at a fifth of the speed of the bus, or less. A transfer divides into jobs of at most a few hundred
//! microseconds, and a warm call may allocate nothing, so rayon's queues do not suit it. These threads sleep between transfers
//! and spin between the jobs of one. A caller never waits for a thread that has not started on its job.

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::{hint, mem, process, ptr};

use super::sync::lock;

/// The most threads on one copy, with the caller's. On two H100 hosts of 16 cores, 12 were up to 14% faster than 8.
const MOST_THREADS: usize = 12;

/// How often a thread looks for the next job before it sleeps. An estimate of 0.1 to 0.4 ms, to outlast 4 MiB on a fast bus.
const SPINS: u32 = 8192;

/// The most groups that the pieces of one job can be in.
pub const MOST_GROUPS: usize = 8;

/// Numbered pieces of work, which threads claim in turn.
struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    pieces: usize,
    next: AtomicUsize,
}

impl Job<'_> {
    /// Does the next piece, and says whether there was one.
    fn take_piece(&self) -> bool {
        Some(self.next.fetch_add(1, Relaxed)).filter(|&piece| piece < self.pieces).map(self.work).is_some()
    }

    fn take_part(&self) {
        while self.take_piece() {}
    }
}

/// Waits for helpers that are at work, and gives them the core if that takes long.
fn wait_while(is_busy: impl Fn() -> bool) {
    (0..SPINS).take_while(|_| is_busy()).for_each(|_| hint::spin_loop());
    while is_busy() {
        thread::yield_now();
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
        wait_while(|| self.0.visitors.load(SeqCst) > 0);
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
        self.run(pieces, work, |_| meanwhile())
    }

    /// As [`Self::for_each`], for at most [`MOST_GROUPS`] groups of `group_len` pieces. This thread calls `finished` for each
    /// group, in order, as soon as its pieces are done. The helpers go on to later groups meanwhile.
    pub fn for_each_in_groups<E>(
        &self,
        pieces: usize,
        group_len: usize,
        work: &(dyn Fn(usize) + Sync),
        mut finished: impl FnMut(usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let left: [AtomicUsize; MOST_GROUPS] =
            std::array::from_fn(|group| pieces.saturating_sub(group * group_len).min(group_len).into());
        let left = &left[..pieces.div_ceil(group_len)];
        let counted_work = |piece: usize| {
            work(piece);
            left[piece / group_len].fetch_sub(1, SeqCst);
        };
        self.run(pieces, &counted_work, |job| {
            left.iter().enumerate().try_for_each(|(group, left)| {
                let is_unfinished = || left.load(SeqCst) > 0;
                while is_unfinished() && job.take_piece() {}
                wait_while(is_unfinished);
                finished(group)
            })
        })
    }

    /// Posts a job, runs `meanwhile`, and then takes part in the job until it is done.
    fn run<R>(&self, pieces: usize, work: &(dyn Fn(usize) + Sync), meanwhile: impl FnOnce(&Job<'_>) -> R) -> R {
        let job = Job { work, pieces, next: 0.into() };
        let turn = (pieces > 1 && self.start() > 0).then(|| self.turn.try_lock().ok()).flatten();
        let _posting = turn.is_some().then(|| {
            self.board.job.store(ptr::from_ref(&job).cast_mut().cast(), SeqCst);
            self.board.announce();
            Posting(&self.board)
        });
        let result = meanwhile(&job);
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

    #[test]
    fn a_group_is_finished_after_its_pieces_and_in_order() {
        let copiers = Copiers::default();
        copiers.limit_to(3);
        for (pieces, group_len) in (0..400).map(|round| (round % 41, 5 + round % 7)) {
            let counts: Vec<_> = (0..pieces).map(|_| AtomicUsize::new(0)).collect();
            let work = |piece: usize| {
                thread::yield_now();
                counts[piece].fetch_add(1, Relaxed);
            };
            let mut groups = counts.chunks(group_len).enumerate();
            let finished = |group| match groups.next() {
                Some((next, counts)) if next == group && counts.iter().all(|count| count.load(Relaxed) == 1) => Ok(()),
                _ => Err(group),
            };
            assert_eq!(copiers.for_each_in_groups(pieces, group_len, &work, finished), Ok(()));
            assert!(groups.next().is_none());
        }
    }

    #[test]
    fn no_group_is_finished_after_a_failure() {
        let (copiers, done, mut last) = (Copiers::default(), AtomicUsize::new(0), 0);
        copiers.limit_to(3);
        let finished = |group| {
            last = group;
            if group == 2 { Err("the failure") } else { Ok(()) }
        };
        let result = copiers.for_each_in_groups(40, 5, &|_| _ = done.fetch_add(1, Relaxed), finished);
        assert_eq!((result, last, done.into_inner()), (Err("the failure"), 2, 40));
    }
}
