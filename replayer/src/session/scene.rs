//! Gathers the [`panes`](crate::panes) for a session's position.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use ttd_format::Step;

use super::{Session, StackEntry, Stop};
use crate::error::{Error, Result};
use crate::panes::overview::Overview;
use crate::panes::printed::{OutputReader, OutputTail};
use crate::panes::recent::Recent;
use crate::panes::{calls, variables};
use crate::state::{SourcePlace, State};
use crate::syntax::highlight;

/// All that shows at one position, as plain data.
#[derive(Clone, Debug)]
pub struct Scene {
    pub stop: Stop,
    /// The selected frame, which the source and the variables are of.
    pub place: SourcePlace,
    /// Empty if the trace lacks it.
    pub source: Arc<[highlight::HighlightedLine]>,
    /// See [`Recent::values`].
    pub values: BTreeMap<u32, Vec<String>>,
    /// By line, the bytes that raised the step's exception or made the call that did.
    pub failing: BTreeMap<u32, Range<usize>>,
    /// The lines of the source that have one.
    pub breakpoints: BTreeSet<u32>,
    pub stack: Vec<StackEntry>,
    pub variables: Vec<variables::VariableRow>,
    pub output: OutputTail,
    pub overview: Arc<Overview>,
    /// The user's.
    pub marks: Vec<Step>,
    pub crash: Option<Step>,
    /// The process's number, if the trace has several.
    pub process: Option<u32>,
}

/// What is open in the trees, and what is kept from one scene to the next.
pub struct Panes {
    pub variables: variables::VariableTree,
    pub calls: calls::CallTree,
    printed: OutputReader,
    sources: FxHashMap<Option<[u8; 32]>, Arc<[highlight::HighlightedLine]>>,
    overview: Arc<Overview>,
    walkers: [State; 2],
}

impl Panes {
    pub fn new(session: &Session) -> Self {
        let timeline = session.state.timeline();
        // A damaged directory must not keep the steps that are whole from showing.
        let bare = |_| Overview { steps: timeline.steps(), ..Overview::default() };
        Self {
            variables: variables::VariableTree::default(),
            calls: calls::CallTree::default(),
            printed: OutputReader::default(),
            sources: FxHashMap::default(),
            overview: Arc::new(Overview::of(timeline).unwrap_or_else(bare)),
            walkers: [session.state.fork(), session.state.fork()],
        }
    }

    /// Also returns the first error, if some pane had to be left empty.
    pub fn scene(&mut self, session: &Session) -> Result<(Scene, Option<Error>)> {
        let (state, frame) = (session.viewed(), session.frame()?);
        let timeline = state.timeline();
        if !Arc::ptr_eq(timeline, self.walkers[0].timeline()) {
            *self = Self::new(session);
        }
        let mut failure = None;
        let text = salvage(frame.source(), &mut failure).unwrap_or_default();
        let source = self.sources.entry(frame.code.source);
        let source = Arc::clone(source.or_insert_with(|| highlight::lines(text).into()));
        let recent = salvage(Recent::of(state, &frame), &mut failure);
        let values = salvage(recent.values(&source, &mut self.walkers), &mut failure);
        let before = &mut self.walkers[0];
        let before = recent.previous.and_then(|step| before.seek(step).ok()).map(|()| &*before);
        let variables = salvage(self.variables.rows(state, &frame, before), &mut failure);
        let output = salvage(self.printed.before(timeline, session.state.step()), &mut failure);
        let stack = session.stack()?;
        let has_breakpoint = |&line: &u32| session.breakpoints.is_on(&frame.code.file, line);
        let underline = |(number, line): (u32, &highlight::HighlightedLine)| {
            Some((number, frame.underline(number, &line.text)?))
        };
        let scene = Scene {
            stop: session.stop()?,
            place: SourcePlace::of(&frame)?,
            breakpoints: (1..=source.len() as u32).filter(has_breakpoint).collect(),
            failing: (1..).zip(&*source).filter_map(underline).collect(),
            source,
            values,
            stack,
            variables,
            output,
            overview: Arc::clone(&self.overview),
            marks: session.marks.values().copied().collect(),
            crash: session.crash,
            process: (timeline.trace().processes().len() > 1).then_some(timeline.process().id.0),
        };
        Ok((scene, failure))
    }
}

fn salvage<T: Default>(result: Result<T>, failure: &mut Option<Error>) -> T {
    result.unwrap_or_else(|error| {
        failure.get_or_insert(error);
        T::default()
    })
}
