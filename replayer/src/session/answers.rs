//! What a session answers, as data for any front end.
//!
//! [`Shown::text`] is safe to print. Names, paths and source lines are as recorded: a terminal
//! front end passes them through [`crate::text::inert`].

use serde::Serialize;
use ttd_format::Step;

use crate::error::Result;
use crate::motion::StopReason;
use crate::motion::breakpoints::StopDetail;
use crate::render::{Named, Shown};
use crate::search::gaps::Gaps;
use crate::search::landmarks::Mark;
use crate::state::{Marks, SourcePlace, State};
use crate::store::{Event, ProcessEnd};

/// The step that a move ended at.
#[derive(Clone, Debug, Serialize)]
pub struct Stop {
    #[serde(flatten)]
    pub reason: StopReason,
    pub step: Step,
    pub event: Event,
    pub thread: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    pub depth: usize,
    #[serde(flatten)]
    pub place: SourcePlace,
    /// What the step returns, yields or raises.
    pub value: Option<Shown>,
    /// How the process ended, at its crash and where a move runs into its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<ProcessEnd>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub displays: Vec<Displayed>,
    #[serde(flatten)]
    pub detail: Option<StopDetail>,
    /// Where the move may have passed a stop.
    #[serde(skip_serializing_if = "Gaps::is_empty")]
    pub gaps: Gaps,
}

impl Stop {
    pub fn at(state: &State, reason: StopReason) -> Result<Self> {
        let has_ended = match reason {
            StopReason::Uncaught | StopReason::Died => true,
            reason => reason == StopReason::End && !state.timeline().lacks_end(),
        };
        Ok(Self {
            reason,
            ending: has_ended.then(|| state.timeline().end()),
            detail: None,
            gaps: Gaps::default(),
            step: state.step(),
            event: state.event(),
            thread: state.thread(),
            task: state.task()?.map(|(_, name)| name),
            depth: state.depth(),
            displays: Vec::new(),
            place: SourcePlace::of(&state.top()?)?,
            value: state.operand()?.map(|value| Shown::brief(state, &value)).transpose()?,
        })
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum StackEntry {
    Recorded {
        #[serde(flatten)]
        place: SourcePlace,
        selected: bool,
        /// The asyncio task that starts with this frame.
        task: Option<String>,
    },
    Unrecorded {
        function: String,
        file: String,
        line: Option<u32>,
    },
    /// A C function.
    Native {
        function: String,
    },
    /// The signal that killed the process here.
    Signal {
        signal: i32,
        /// It came with no warning, so the process may have got a little further.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        maybe_later: bool,
    },
}

/// A thread, a greenlet or a task, with its innermost recorded frame.
#[derive(Clone, Debug, Serialize)]
pub struct StackRow {
    pub number: usize,
    pub name: Option<String>,
    pub thread: u32,
    /// When it was last there.
    pub step: Step,
    pub current: bool,
    #[serde(flatten)]
    pub place: SourcePlace,
}

#[derive(Clone, Debug, Serialize)]
pub struct ProcessRow {
    pub process: u32,
    pub pid: u32,
    pub parent_pid: u32,
    pub argv: Vec<String>,
    pub steps: u64,
    pub current: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    pub file: String,
    pub lines: Vec<SourceLine>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Variables {
    pub variables: Vec<Named>,
    /// Unless these are exact, there may be more variables.
    #[serde(flatten)]
    pub marks: Marks,
}

#[derive(Clone, Debug, Serialize)]
pub struct SourceLine {
    pub line: u32,
    pub text: String,
    pub current: bool,
    pub breakpoint: bool,
    /// At an exception, the bytes of `text` that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub underline: Option<std::ops::Range<usize>>,
}

/// An expression given to `display`, with its value or else the reason why it has none.
#[derive(Clone, Debug, Serialize)]
pub struct Displayed {
    pub expression: String,
    pub value: Option<Shown>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PlacedMark {
    #[serde(flatten)]
    pub mark: Mark,
    #[serde(flatten)]
    pub place: SourcePlace,
}
