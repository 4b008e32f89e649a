//! The stacks of all threads and asyncio tasks at one step.
//!
//! A stack that is not running is as it was last seen, so each is looked for backwards from the step.

use std::ops::{ControlFlow, Range};
use std::sync::{PoisonError, RwLock};

use rustc_hash::{FxHashMap, FxHashSet};
use ttd_format::trace::IdSet;
use ttd_format::{ObjectId, Step, StrandId, Value as Raw};

use super::{Direction, Progress, scan};
use crate::error::Result;
use crate::state::{SourcePlace, State};
use crate::store::Event;

/// `CO_COROUTINE`.
const COROUTINE: u32 = 0x80;

/// A thread's, a greenlet's or a task's stack that has recorded frames.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stack {
    pub thread: u32,
    /// Its latest step with all of its frames.
    pub step: Step,
    /// How many of that step's outer frames are not its own.
    beneath: usize,
    /// A task that waits is as at `step`; a thread has gone on to the end of what it was doing.
    is_waiting_task: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    /// From 1, in order of first sight in the whole run.
    pub number: usize,
    pub id: ObjectId,
    pub name: String,
    pub stack: Stack,
}

/// Gathers the latest news of each key, where `None` says that it has ended. `keys` lists those
/// that a chunk mentions; `note` is called at each of its steps in order.
fn latest<K: Copy + Eq + std::hash::Hash + Send + Sync, V: Send, M: Default>(
    now: &State,
    progress: &Progress,
    keys: impl Fn(usize) -> Result<Vec<K>> + Sync,
    note: impl Fn(&State, &mut M, &mut FxHashMap<K, Option<V>>) -> Result<()> + Sync,
) -> Result<Vec<(K, V)>> {
    let (timeline, settled) = (now.timeline(), RwLock::new(FxHashSet::default()));
    let has_news = |chunk| {
        let settled = settled.read().unwrap_or_else(PoisonError::into_inner);
        Ok::<_, crate::error::Error>(keys(chunk)?.iter().any(|key| !settled.contains(key)))
    };
    let visit = |chunk, steps: Range<Step>| {
        let (mut news, mut memory) = (FxHashMap::default(), M::default());
        if has_news(chunk)? {
            let mut state = State::new(timeline, steps.start)?;
            for step in steps.start.0..steps.end.0 {
                state.seek(Step(step))?;
                note(&state, &mut memory, &mut news)?;
            }
        }
        Ok((steps.start, news))
    };
    let mut live = Vec::new();
    let (start, mut end) = (timeline.steps().start, now.machine.next_step);
    // Most chunks have no news, and passing one costs far less than handing it to a thread.
    for (chunk, steps) in timeline.chunks_in(start..end).rev() {
        progress.check()?;
        if steps.end > end || !has_news(chunk)? {
            continue;
        }
        let gather = |(first, news): (Step, FxHashMap<K, Option<V>>)| {
            let mut settled = settled.write().unwrap_or_else(PoisonError::into_inner);
            let is_idle = news.is_empty();
            let fresh = news.into_iter().filter(|&(key, _)| settled.insert(key));
            live.extend(fresh.filter_map(|(key, value)| Some((key, value?))));
            if is_idle { ControlFlow::Break(first) } else { ControlFlow::Continue(()) }
        };
        end = scan(timeline, start..steps.end, Direction::Backward, progress, visit, gather)?
            .unwrap_or(start);
    }
    Ok(live)
}

impl State {
    /// By thread. A thread's greenlets have a stack each, the one that ran last first.
    pub fn threads(&self, progress: &Progress) -> Result<Vec<Stack>> {
        let (timeline, now) = (self.timeline(), self.step());
        let strands =
            |chunk| Ok(timeline.directory(chunk)?.strands.iter().map(|it| it.0).collect());
        let live = latest(self, progress, strands, |state, (): &mut (), news| {
            let stack = Stack {
                thread: state.thread(),
                step: state.step(),
                beneath: 0,
                is_waiting_task: false,
            };
            let is_over = state.depth() == 1 && state.event().leaves() && state.step() != now;
            news.insert(state.strand(), (!is_over).then_some(stack));
            Ok(())
        })?;
        let mut stacks = Vec::from_iter(live.into_iter().map(|(_, stack)| stack));
        stacks.sort_by_key(|stack| (stack.thread, std::cmp::Reverse(stack.step)));
        Ok(stacks)
    }

    /// The tasks that are running or waiting in recorded code, by number.
    pub fn tasks(&self, progress: &Progress) -> Result<Vec<Task>> {
        let (timeline, now) = (self.timeline(), self.step());
        let mentioned = |chunk| {
            let directory = timeline.directory(chunk)?;
            Ok(Vec::from_iter(directory.tasks.runs().iter().cloned().flatten().map(ObjectId)))
        };
        // An `await` that waits is a run of yields from the innermost frame out.
        type Yields = FxHashMap<StrandId, Step>;
        let live = latest(self, progress, mentioned, |state, yields: &mut Yields, news| {
            let first_yield = match state.event() {
                Event::Yield => *yields.entry(state.strand()).or_insert(state.step()),
                _ => {
                    yields.remove(&state.strand());
                    state.step()
                }
            };
            let Some((beneath, id)) = state.task_root() else { return Ok(()) };
            let is_leaving =
                state.depth() == beneath + 1 && state.event().leaves() && state.step() != now;
            let waits = is_leaving
                && state.event() == Event::Yield
                && state.top()?.code.flags & COROUTINE != 0;
            let step = if waits { first_yield } else { state.step() };
            let stack = Stack { thread: state.thread(), step, beneath, is_waiting_task: waits };
            news.insert(id, (waits || !is_leaving).then_some(stack));
            Ok(())
        })?;

        if live.is_empty() {
            return Ok(Vec::new());
        }
        let (mut all, mut live) = (IdSet::default(), live);
        for chunk in 0..timeline.process().chunks.len() {
            all.add(&timeline.directory(chunk)?.tasks);
        }
        live.sort_by_key(|(_, stack)| stack.step);
        let (mut state, mut tasks) = (self.fork(), Vec::new());
        for (id, mut stack) in live {
            state.seek(stack.step)?;
            let root = state.frames().nth(stack.beneath).transpose()?;
            let name = root.map(|root| root.task()).transpose()?.flatten().unwrap_or_default().1;
            if stack.is_waiting_task {
                stack.step = state.first_yield_across_chunks()?;
            }
            tasks.push(Task { number: all.count_to(id.0) as usize, id, name, stack });
        }
        tasks.sort_by_key(|task| task.number);
        Ok(tasks)
    }

    /// The running task: how many frames lie beneath its outermost one, and its object.
    pub(crate) fn task_root(&self) -> Option<(usize, ObjectId)> {
        let mut frames = self.machine.strand.stack.iter().enumerate().rev();
        frames.find_map(|(beneath, frame)| match frame.task {
            Some([Raw::Object(id), _]) => Some((beneath, id)),
            _ => None,
        })
    }

    /// The running asyncio task and its name.
    pub fn task(&self) -> Result<Option<(ObjectId, String)>> {
        let Some((beneath, id)) = self.task_root() else { return Ok(None) };
        Ok(self.frame(self.depth() - 1 - beneath)?.task()?.map(|(_, name)| (id, name)))
    }

    /// Follows a run of yields that opens this chunk back into the one before.
    fn first_yield_across_chunks(&self) -> Result<Step> {
        let (mut first, mut depth) = (self.step(), self.depth());
        while first <= self.chunk.steps.start && first > self.timeline().steps().start {
            let before = State::new(self.timeline(), Step(first.0 - 1))?;
            if (before.event(), before.strand(), before.depth())
                != (Event::Yield, self.strand(), depth + 1)
            {
                break;
            }
            (first, depth) = (before.step(), depth + 1);
        }
        Ok(first)
    }

    /// Where each stack is. Unlike [`Self::on`] for each, this runs a chunk only once.
    pub(crate) fn places<'a>(
        &self,
        stacks: impl Iterator<Item = &'a Stack>,
    ) -> Result<Vec<SourcePlace>> {
        let mut stacks = Vec::from_iter(stacks.enumerate());
        stacks.sort_by_key(|(_, stack)| stack.step);
        let (mut state, mut places) = (self.fork(), Vec::new());
        for (position, stack) in stacks {
            state.seek(stack.step)?;
            let place = if stack.is_waiting_task || stack.step == self.step() {
                SourcePlace::of(&state.top()?)?
            } else {
                let mut left = state.fork();
                left.machine.leave_strand(&state.chunk)?;
                SourcePlace::of(&left.top()?)?
            };
            places.push((position, place));
        }
        places.sort_by_key(|(position, _)| *position);
        Ok(places.into_iter().map(|(_, place)| place).collect())
    }

    /// The frames of `stack`, with objects as they are at this step. The result cannot be moved.
    pub fn on(&self, stack: &Stack) -> Result<State> {
        let mut state = self.fork();
        state.seek(stack.step)?;
        if stack.is_waiting_task {
            // The loop's frames beneath it have moved on.
            state.machine.strand.stack.drain(..stack.beneath.min(state.depth() - 1));
        } else if stack.step != self.step() {
            let chunk = std::sync::Arc::clone(&state.chunk);
            state.machine.leave_strand(&chunk)?;
        }
        state.present = Some(Box::new(self.fork()));
        Ok(state)
    }
}
