//! The threads of one run.
//!
//! A step lasts microseconds, less than it takes to wake a thread, so idle threads spin. They live
//! only as long as the run, and runs share nothing.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::{hint, thread};

use melior_tosa_kernels::{Fault, Instructions, Kernel, Memory, Worker, share};

use crate::jit::plan::{Plan, Step};

/// How many pieces each thread's share of a step is cut into, for others to take if it is slow.
const PIECES: usize = 16;

const NO_FAULT: usize = usize::MAX;

pub struct Crew<'a> {
    plan: &'a Plan,
    instructions: Instructions,
    memory: Memory<'a>,
    scratch: *mut u8,
    queues: Vec<Queue>,
    unfinished: Padded<AtomicUsize>,
    fault: AtomicUsize,
    is_over: Padded<AtomicBool>,
}

// SAFETY: threads use the pointers only for pieces that they have taken, and for their own scratch memory.
unsafe impl Sync for Crew<'_> {}

/// On cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

/// A step and a range of its pieces, in one word so that a piece is never taken for the wrong step.
#[derive(Default)]
struct Queue(Padded<AtomicU64>);

impl Queue {
    fn fill(&self, step: usize, pieces: usize) {
        self.0.0.store(((step as u64) << 16) | pieces as u64, Release);
    }

    /// Its owner takes from the front, and so meets the same rows in each step. Others take from the back.
    fn take(&self, is_owner: bool) -> Option<(usize, usize)> {
        let ends = |word: u64| ((word >> 8) as u8, word as u8);
        let shorten = |word: u64| {
            (ends(word).0 < ends(word).1).then(|| if is_owner { word + (1 << 8) } else { word - 1 })
        };
        let word = self.0.0.fetch_update(AcqRel, Acquire, shorten).ok()?;
        Some(((word >> 16) as usize, usize::from(if is_owner { ends(word).0 } else { ends(word).1 - 1 })))
    }
}

/// Runs its closure when dropped, in a panic too, so that no thread waits for ever.
struct Finally<F: Fn()>(F);

impl<F: Fn()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0()
    }
}

impl<'a> Crew<'a> {
    /// # Safety
    ///
    /// `memory` and `instructions` meet the demands of the plan's kernels, and `scratch` has the plan's
    /// scratch memory for each of its threads.
    pub unsafe fn with<T>(
        plan: &'a Plan,
        instructions: Instructions,
        memory: Memory<'a>,
        scratch: *mut u8,
        lead: impl FnOnce(&Self) -> T,
    ) -> T {
        let crew = &Self {
            plan,
            instructions,
            memory,
            scratch,
            queues: (0..plan.threads).map(|_| Queue::default()).collect(),
            unfinished: Padded::default(),
            fault: AtomicUsize::new(NO_FAULT),
            is_over: Padded::default(),
        };
        thread::scope(|scope| {
            let _dismissal = Finally(|| crew.is_over.0.store(true, Release));
            for member in 1..plan.threads {
                // If a thread cannot start, the others take its pieces.
                let help = move || crew.work_until(member, || crew.is_over.0.load(Acquire));
                drop(thread::Builder::new().spawn_scoped(scope, help));
            }
            lead(crew)
        })
    }

    /// Runs a step to its end.
    ///
    /// # Safety
    ///
    /// Only the leading thread calls this.
    pub unsafe fn run(&self, step: usize) -> Result<(), Fault> {
        let (kernel, is_shared) = self.kernel(step);
        if !is_shared || self.queues.len() == 1 {
            // SAFETY: the promise of `with`'s caller, and no other thread is at work.
            return unsafe { kernel.run(&self.worker(0), 0..kernel.items()) };
        }
        let pieces = |member| share(kernel.items(), self.queues.len(), member).len().min(PIECES);
        self.unfinished.0.store((0..self.queues.len()).map(pieces).sum(), Relaxed);
        self.queues.iter().enumerate().for_each(|(member, queue)| queue.fill(step, pieces(member)));
        self.work_until(0, || self.unfinished.0.load(Acquire) == 0);
        match self.fault.load(Relaxed) {
            NO_FAULT => Ok(()),
            check => Err(Fault(check)),
        }
    }

    fn kernel(&self, step: usize) -> (&dyn Kernel, bool) {
        match &self.plan.steps[step] {
            Step::Run { kernel, is_shared } => (&**kernel, *is_shared),
            _ => unreachable!("only kernels are shared out"),
        }
    }

    fn worker(&self, member: usize) -> Worker<'a> {
        let scratch = self.scratch.wrapping_add(member * self.plan.scratch);
        Worker { instructions: self.instructions, memory: self.memory, scratch }
    }

    fn work_until(&self, member: usize, is_done: impl Fn() -> bool) {
        const SPINS: usize = 1000;
        let mut idle = 0;
        loop {
            let mut owners = (member..self.queues.len()).chain(0..member);
            if let Some((owner, (step, piece))) =
                owners.find_map(|owner| Some((owner, self.queues[owner].take(owner == member)?)))
            {
                self.run_piece(member, step, owner, piece);
                idle = 0;
            } else if is_done() {
                return;
            } else if idle < SPINS {
                idle += 1;
                hint::spin_loop();
            } else {
                thread::yield_now();
            }
        }
    }

    fn run_piece(&self, member: usize, step: usize, owner: usize, piece: usize) {
        let _count = Finally(|| _ = self.unfinished.0.fetch_sub(1, Release));
        let (kernel, _) = self.kernel(step);
        let own = share(kernel.items(), self.queues.len(), owner);
        let part = share(own.len(), own.len().min(PIECES), piece);
        let items = own.start + part.start..own.start + part.end;
        // SAFETY: the promise of `with`'s caller, and each piece is taken once.
        if let Err(Fault(check)) = unsafe { kernel.run(&self.worker(member), items) } {
            self.fault.fetch_min(check, Relaxed);
        }
    }
}
