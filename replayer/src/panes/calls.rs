//! The calls around the present step as a tree, read a few at a time.
//!
//! A node is one stay of a frame on the stack, so each resume of a generator is a node.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use ttd_format::trace::{Directory, Summary};
use ttd_format::{FrameId, Step, StrandId};

use crate::error::Result;
use crate::search::Direction::{self, Backward, Forward};
use crate::search::{Criterion, Progress, find};
use crate::state::State;
use crate::store::{BareStep, Event, Timeline};

/// How many calls are read at first on each side of a running one, and how many on request.
const NEARBY: usize = 4;
const PAGE: usize = 25;
/// How many of the innermost frames the tree starts from.
const LEVELS: usize = 12;
const BUDGET: usize = 30;

/// What choosing a row does to the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallTreeEdit {
    Toggle(Step),
    More(Step, Direction),
}

#[derive(Clone, Debug)]
pub struct CallRow {
    pub depth: usize,
    pub text: String,
    /// Where the call starts. `None` for a row that stands for more calls.
    pub step: Option<Step>,
    /// `None` if it is known to call nothing.
    pub open: Option<bool>,
    /// It is the innermost running call.
    pub current: bool,
    pub change: CallTreeEdit,
}

struct CallNode {
    text: String,
    frame: FrameId,
    depth: usize,
    /// The step that leaves it, if the trace has one.
    end: Option<Step>,
    is_leaf: bool,
    open: bool,
    /// Consecutive callees, by their first steps.
    callees: VecDeque<Step>,
    /// How many more to read before those and after, or `None` if there are no more.
    wanted: [Option<usize>; 2],
}

/// Calls by their first steps.
#[derive(Default)]
pub struct CallTree {
    calls: FxHashMap<Step, CallNode>,
    step: Option<Step>,
    /// The calls that are running at that step, outermost first.
    path: Vec<Step>,
}

/// The step at which a frame enters the stack, or leaves it.
struct Edge {
    frame: FrameId,
    direction: Direction,
    /// The first step of the only chunk that can hold it, if that is known.
    chunk: Option<Step>,
}

impl Criterion for Edge {
    fn may_match(&self, summary: &Summary, directory: &Directory) -> bool {
        match self.chunk {
            Some(first_step) => summary.first_step == first_step,
            None => self.frame >= summary.first_frame || directory.frames.contains(self.frame.0),
        }
    }

    fn may_stop(&self, step: BareStep) -> bool {
        step.frame == self.frame
    }

    fn matches(&self, state: &State) -> Result<bool> {
        Ok(state.frame_id() == self.frame && is_edge(state.event(), self.direction))
    }
}

/// The nearest edge of a frame's callee, or else its own.
struct Callee<'a> {
    timeline: &'a Timeline,
    strand: StrandId,
    /// The frame and its callers, which every chunk in its span describes.
    stack: Vec<FrameId>,
    depth: usize,
    direction: Direction,
    own_edge: Option<Step>,
}

impl<'a> Callee<'a> {
    fn of(state: &'a State, depth: usize, direction: Direction, own_edge: Option<Step>) -> Self {
        let stack = state.machine.strand.stack.iter().take(depth).map(|frame| frame.id).collect();
        Self {
            timeline: state.timeline(),
            strand: state.strand(),
            stack,
            depth,
            direction,
            own_edge,
        }
    }
}

impl Criterion for Callee<'_> {
    fn may_match(&self, summary: &Summary, directory: &Directory) -> bool {
        let next = self.timeline.chunk_of(summary.end_step()).map(|it| self.timeline.summary(it));
        let has_other_frames = !next.is_ok_and(|next| next.first_frame == summary.first_frame)
            || directory.frames.iter().any(|frame| !self.stack.contains(&FrameId(frame)));
        self.own_edge.is_some_and(|edge| (summary.first_step..summary.end_step()).contains(&edge))
            || (has_other_frames && directory.strands.iter().any(|strand| strand.0 == self.strand))
    }

    fn may_stop(&self, step: BareStep) -> bool {
        step.event != Event::Line || self.stack.last() != Some(&step.frame)
    }

    fn matches(&self, state: &State) -> Result<bool> {
        let is_over = state.depth() < self.depth || is_edge(state.event(), self.direction);
        Ok(state.strand() == self.strand && (state.depth() > self.depth || is_over))
    }
}

fn is_edge(event: Event, direction: Direction) -> bool {
    match direction {
        Forward => event.leaves(),
        Backward => matches!(event, Event::Call | Event::Resume),
    }
}

/// Where the frame `up` calls out from the running one entered the stack, or will leave it.
fn edge(
    state: &State,
    up: usize,
    direction: Direction,
    progress: &Progress,
) -> Result<Option<Step>> {
    let (frame, timeline) = (state.frame(up)?, state.timeline());
    let mut criterion = Edge { frame: frame.id, direction, chunk: None };
    if criterion.matches(state)? {
        return Ok(Some(state.step()));
    }
    // A plain call starts in the chunk that numbers it, and ends in the last that it runs in.
    if !frame.is_resumable() {
        for (chunk, steps) in timeline.chunks_in(timeline.steps()).rev() {
            if frame.id >= timeline.summary(chunk).first_frame
                || (direction == Forward && timeline.directory(chunk)?.frames.contains(frame.id.0))
            {
                criterion.chunk = Some(steps.start);
                break;
            }
        }
    }
    find(state, direction, &criterion, progress)
}

impl CallTree {
    pub fn change(&mut self, change: CallTreeEdit) {
        let (CallTreeEdit::Toggle(step) | CallTreeEdit::More(step, _)) = change;
        let Some(call) = self.calls.get_mut(&step) else { return };
        match change {
            CallTreeEdit::Toggle(_) => call.open = !call.open,
            CallTreeEdit::More(_, direction) => {
                call.wanted[usize::from(direction == Forward)] = Some(PAGE)
            }
        }
    }

    /// Opens the calls that are running in `state`. After an interruption it keeps what it read.
    pub fn rows(&mut self, state: &State, progress: &Progress) -> Result<Vec<CallRow>> {
        let (mut walker, mut path) = (state.fork(), Vec::new());
        for up in (0..state.depth().min(LEVELS)).rev() {
            // The start of an outer call may have been dropped from the trace.
            let Some(start) = edge(state, up, Backward, progress)? else { continue };
            walker.seek(start)?;
            self.read(&mut walker, progress)?;
            path.push(start);
        }
        if self.step != Some(state.step()) || path != self.path {
            // The innermost call shows its callees around the latest one, not from its first.
            let mut latest = None;
            if let Some(&innermost) = path.last().filter(|&&start| start < state.step()) {
                latest =
                    self.callee_beside(innermost, state.step(), Backward, &mut walker, progress)?;
            }
            for (level, step) in path.iter().enumerate() {
                let Some(call) = self.calls.get_mut(step) else { continue };
                call.open = true;
                if let Some(&callee) =
                    path.get(level + 1).or(latest.as_ref()).filter(|it| !call.callees.contains(it))
                {
                    (call.callees, call.wanted) = ([callee].into(), [Some(NEARBY); 2]);
                }
            }
            (self.step, self.path) = (Some(state.step()), path);
        }
        let mut rows = Vec::new();
        if let Some(&root) = self.path.first() {
            self.list(root, 0, &mut walker, progress, &mut rows)?;
        }
        Ok(rows)
    }

    /// Describes the call that starts at the walker's step.
    fn read(&mut self, walker: &mut State, progress: &Progress) -> Result<()> {
        let start = walker.step();
        if self.calls.contains_key(&start) {
            return Ok(());
        }
        let frame = walker.top()?;
        let mut text = if walker.event() == Event::Resume {
            format!("{} resumed", frame.code.qualname)
        } else {
            let arguments = frame.arguments()?.variables;
            let shown = arguments
                .iter()
                .filter(|it| !it.name.starts_with('.'))
                .map(|it| Ok(format!("{}={}", it.name, walker.render(&it.value, BUDGET)?)));
            format!("{}({})", frame.code.qualname, shown.collect::<Result<Vec<_>>>()?.join(", "))
        };
        let (frame, depth) = (frame.id, walker.depth());
        let end = edge(walker, 0, Forward, progress)?;
        let mut is_leaf = false;
        if let Some(end) = end {
            if end < walker.chunk.steps.end {
                let criterion = Callee::of(walker, depth, Forward, Some(end));
                is_leaf = find(walker, Forward, &criterion, progress)? == Some(end);
            }
            walker.seek(end)?;
            text += &match (walker.event(), walker.operand()?) {
                (Event::Unwind, _) | (_, None) => " raises".into(),
                (Event::Yield, Some(value)) => {
                    format!(" yields {}", walker.render(&value, BUDGET)?)
                }
                (_, Some(value)) => format!(" -> {}", walker.render(&value, BUDGET)?),
            };
        }
        let (callees, wanted) = (VecDeque::new(), [None, Some(PAGE)]);
        self.calls.insert(
            start,
            CallNode { text, frame, depth, end, is_leaf, open: false, callees, wanted },
        );
        Ok(())
    }

    /// The callee next to those that are listed.
    fn neighbour(
        &mut self,
        caller: Step,
        direction: Direction,
        walker: &mut State,
        progress: &Progress,
    ) -> Result<Option<Step>> {
        let call = &self.calls[&caller];
        let from = match direction {
            Forward => call.callees.back().map_or(Some(caller), |last| self.calls[last].end),
            Backward => call.callees.front().copied(),
        };
        from.map_or(Ok(None), |from| self.callee_beside(caller, from, direction, walker, progress))
    }

    fn callee_beside(
        &mut self,
        caller: Step,
        from: Step,
        direction: Direction,
        walker: &mut State,
        progress: &Progress,
    ) -> Result<Option<Step>> {
        let call = &self.calls[&caller];
        let own_edge = if direction == Forward { call.end } else { Some(caller) };
        walker.seek(from)?;
        let criterion = Callee::of(walker, call.depth, direction, own_edge);
        let Some(step) = find(walker, direction, &criterion, progress)? else { return Ok(None) };
        walker.seek(step)?;
        if walker.depth() != call.depth + 1 || walker.frame(1)?.id != call.frame {
            return Ok(None);
        }
        let Some(start) = edge(walker, 0, Backward, progress)? else { return Ok(None) };
        walker.seek(start)?;
        self.read(walker, progress).map(|()| Some(start))
    }

    fn list(
        &mut self,
        start: Step,
        depth: usize,
        walker: &mut State,
        progress: &Progress,
        rows: &mut Vec<CallRow>,
    ) -> Result<()> {
        let CallNode { ref text, open, is_leaf, .. } = self.calls[&start];
        rows.push(CallRow {
            depth,
            text: text.clone(),
            step: Some(start),
            open: (!is_leaf).then_some(open),
            current: self.path.last() == Some(&start),
            change: CallTreeEdit::Toggle(start),
        });
        if !open || is_leaf {
            return Ok(());
        }
        for (side, direction) in [Backward, Forward].into_iter().enumerate() {
            while let Some(wanted @ 1..) = self.calls[&start].wanted[side] {
                let found = self.neighbour(start, direction, walker, progress)?;
                self.calls.entry(start).and_modify(|call| {
                    call.wanted[side] = found.map(|_| wanted - 1);
                    match (found, direction) {
                        (Some(step), Backward) => call.callees.push_front(step),
                        (Some(step), Forward) => call.callees.push_back(step),
                        (None, _) => {}
                    }
                });
                // A row that offers more must have more behind it.
                if wanted == 1
                    && found.is_some()
                    && self.neighbour(start, direction, walker, progress)?.is_none()
                {
                    self.calls.entry(start).and_modify(|call| call.wanted[side] = None);
                }
            }
        }
        let more = |text: &str, direction| CallRow {
            depth: depth + 1,
            text: text.into(),
            step: None,
            open: None,
            current: false,
            change: CallTreeEdit::More(start, direction),
        };
        let [earlier, later] = self.calls[&start].wanted;
        rows.extend(earlier.map(|_| more("... earlier calls", Backward)));
        // In a forged trace, a call may seem to be among its own callees.
        for callee in self.calls[&start].callees.clone().into_iter().filter(|&it| it > start) {
            self.list(callee, depth + 1, walker, progress, rows)?;
        }
        rows.extend(later.map(|_| more("... later calls", Forward)));
        Ok(())
    }
}
