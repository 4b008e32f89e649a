//! Scans of the timeline in either direction. Chunks run on their own, so side by side.

pub mod gaps;
mod goal;
pub mod landmarks;
pub mod stacks;

use std::cell::RefCell;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use ttd_format::Step;
use ttd_format::trace::{Directory, Summary};

use crate::error::{Error, Result};
use crate::state::State;
use crate::store::{BareStep, Timeline};
pub(crate) use goal::{Goal, Wanted, is_exit, nearest_line};

/// How many chunks each thread takes at a time, once a scan has proved to be long.
const MAX_SHARE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// What a search looks for.
pub trait Criterion: Sync {
    /// False if no step of the chunk can match.
    fn may_match(&self, summary: &Summary, directory: &Directory) -> bool;
    /// False if the step cannot match. It is asked of every step, so it must be quick.
    fn may_stop(&self, step: BareStep) -> bool;
    fn matches(&self, state: &State) -> Result<bool>;
}

/// Lets another thread, or a signal handler, follow and cancel a scan.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// Once set, scans fail with [`Error::Interrupted`].
    pub cancelled: Arc<AtomicBool>,
    /// The step that the scan has reached.
    pub reached: Arc<AtomicU64>,
}

impl Progress {
    pub(crate) fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub(crate) fn reach(&self, step: Step) -> Result<()> {
        self.reached.store(step.0, Relaxed);
        self.check()
    }
}

/// The nearest step on one side of `from` that matches.
pub fn find(
    from: &State,
    direction: Direction,
    criterion: &impl Criterion,
    progress: &Progress,
) -> Result<Option<Step>> {
    let timeline = from.timeline();
    // Kept between chunks, so that a condition does not rebuild its classes for each.
    let heaps = Mutex::new(Vec::new());
    let heaps = || heaps.lock().unwrap_or_else(PoisonError::into_inner);
    let in_chunk = |mut state: State, steps: Range<Step>| {
        state.heap = RefCell::new(heaps().pop().unwrap_or_default());
        let found = find_in_chunk(&mut state, steps, direction, criterion, progress);
        let mut heap = state.heap.take();
        heap.forget_since(state.chunk.steps.start);
        heaps().push(heap);
        found
    };
    let steps = match direction {
        Direction::Forward => {
            let chunk_end = from.chunk.steps.end;
            if let Some(step) = in_chunk(from.fork(), from.machine.next_step..chunk_end)? {
                return Ok(Some(step));
            }
            chunk_end..timeline.steps().end
        }
        Direction::Backward => {
            let near = from.rewound();
            let searched = near.step()..from.step();
            if let Some(step) = in_chunk(near, searched.clone())? {
                return Ok(Some(step));
            }
            timeline.steps().start..searched.start
        }
    };
    let visit = |chunk, steps: Range<Step>| {
        if !criterion.may_match(timeline.summary(chunk), &*timeline.directory(chunk)?) {
            return Ok(None);
        }
        in_chunk(State::new(timeline, steps.start)?, steps)
    };
    scan(timeline, steps, direction, progress, visit, |found| {
        found.map_or(ControlFlow::Continue(()), ControlFlow::Break)
    })
}

/// `steps` start at the state's own step or the next. After an error the state is of no use.
fn find_in_chunk(
    state: &mut State,
    steps: Range<Step>,
    direction: Direction,
    criterion: &impl Criterion,
    progress: &Progress,
) -> Result<Option<Step>> {
    let (mut found, last) = (None, Step(steps.end.0.saturating_sub(1)));
    let mut is_candidate = steps.contains(&state.step());
    loop {
        // With a costly condition, even one chunk takes long.
        progress.check()?;
        if is_candidate && criterion.matches(state)? {
            found = Some(state.step());
            if direction == Direction::Forward {
                return Ok(found);
            }
        }
        is_candidate =
            state.machine.run_until(&state.chunk, last, |step| criterion.may_stop(step))?;
        if !is_candidate {
            return Ok(found);
        }
    }
}

/// Calls `visit`, on any thread, with each chunk and its part of `steps`. Hands the results to
/// `gather` in order, until that breaks.
pub fn scan<T: Send, B>(
    timeline: &Timeline,
    steps: Range<Step>,
    direction: Direction,
    progress: &Progress,
    visit: impl Fn(usize, Range<Step>) -> Result<T> + Sync,
    mut gather: impl FnMut(T) -> ControlFlow<B>,
) -> Result<Option<B>> {
    let mut chunks = timeline.chunks_in(steps);
    let mut chunks = std::iter::from_fn(|| match direction {
        Direction::Forward => chunks.next(),
        Direction::Backward => chunks.next_back(),
    });
    let visit_all = |share: &[(usize, Range<Step>)]| -> Vec<Result<T>> {
        let unless_cancelled = |(chunk, steps): &(usize, Range<Step>)| {
            progress.check()?;
            visit(*chunk, steps.clone())
        };
        share.iter().map(unless_cancelled).collect()
    };
    // Most searches end nearby, so batches start with one chunk on this thread, and grow.
    let (mut threads, mut share) = (1, 1);
    loop {
        let batch: Vec<_> = chunks.by_ref().take(threads * share).collect();
        let mut shares = batch.chunks(share);
        let Some(own) = shares.next() else { return Ok(None) };
        progress.reached.store(own[0].1.start.0, Relaxed);
        let results = std::thread::scope(|scope| {
            let others: Vec<_> = shares.map(|share| scope.spawn(|| visit_all(share))).collect();
            let mut results = visit_all(own);
            for other in others {
                results.extend(other.join().unwrap_or_else(|bug| std::panic::resume_unwind(bug)));
            }
            results
        });
        for result in results {
            if let ControlFlow::Break(answer) = gather(result?) {
                return Ok(Some(answer));
            }
        }
        if threads == 1 {
            threads = std::thread::available_parallelism().map_or(1, usize::from);
        } else {
            share = MAX_SHARE.min(2 * share);
        }
    }
}
