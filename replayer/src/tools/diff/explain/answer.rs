//! The answer to `diff`. In each pair, the good run comes first.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use ttd_format::{Step, Stream};

use crate::analysis::info::Process;
use crate::analysis::why::{Explanation, How};
use crate::error::Result;
use crate::render::Shown;
use crate::state::{Frame, Marks, SourcePlace};

pub const SIDES: [&str; 2] = ["good", "bad"];

fn sides<T: Serialize, S: Serializer>(pair: &[T; 2], serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(2))?;
    SIDES.iter().zip(pair).try_for_each(|(side, value)| map.serialize_entry(side, value))?;
    map.end()
}

#[derive(Clone, Debug, Serialize)]
pub struct Diff {
    /// No difference was found in the paths, the output or the endings of any process.
    pub same: bool,
    #[serde(serialize_with = "sides")]
    pub runs: [Process; 2],
    /// The parting that decides how the runs end.
    pub parting: Option<Parting>,
    /// What differs, if there is no such parting.
    pub outcome: Option<Outcome>,
    /// What leads to either, latest first.
    pub clues: Vec<Clue>,
    /// The first few of the other partings.
    pub asides: Vec<Aside>,
    /// How many other partings there are in all.
    pub other_partings: u64,
    /// The files that ran in both with different text, as the good run names them.
    pub changed_files: Vec<String>,
    /// What else bears on the comparison, in words.
    pub notes: Vec<String>,
}

/// A step, and where one of its frames is.
#[derive(Clone, Debug, Serialize)]
pub struct Point {
    pub step: Step,
    pub thread: u32,
    pub task: Option<String>,
    #[serde(flatten)]
    pub place: SourcePlace,
}

impl Point {
    pub(super) fn of(frame: &Frame<'_>) -> Result<Self> {
        let state = frame.state();
        let task = state.task()?.map(|(_, name)| name);
        Ok(Self {
            step: state.step(),
            thread: state.thread(),
            task,
            place: SourcePlace::of(frame)?,
        })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Parting {
    /// The deciding line. There is none if the runs part outside all recorded calls.
    #[serde(serialize_with = "sides")]
    pub at: [Option<Point>; 2],
    #[serde(serialize_with = "sides")]
    pub next: [Next; 2],
    /// They part because their sources differ.
    pub is_edit: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Next {
    pub does: Does,
    pub at: Option<Point>,
    /// What it returns, yields or raises.
    pub value: Option<Shown>,
    /// The other run's source lacks this statement.
    pub is_changed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Does {
    Line,
    Call,
    Return,
    Yield,
    Raise,
    /// An exception from an earlier line leaves the frame.
    Unwind,
    /// Its thread or task has no more steps.
    End,
}

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub kind: OutcomeKind,
    #[serde(serialize_with = "sides")]
    pub at: [Option<Point>; 2],
    #[serde(serialize_with = "sides")]
    pub values: [Option<String>; 2],
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum OutcomeKind {
    /// One statement ends both runs, with different exceptions.
    Exception,
    /// What the last outermost call returns.
    Result,
    Output {
        stream: Stream,
        line: u64,
    },
}

/// A clue goes on from the one before it at its depth. Several inputs are each one deeper.
#[derive(Clone, Debug, Serialize)]
pub struct Clue {
    pub depth: usize,
    /// Nothing before it is known to differ.
    pub is_earliest: bool,
    /// Of an earliest difference, why it may not be the one that matters.
    pub guess: Option<String>,
    #[serde(flatten)]
    pub finding: Finding,
    pub note: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Finding {
    Value {
        /// False if the traces do not hold enough to say.
        differs: bool,
        #[serde(serialize_with = "sides")]
        origins: Box<[Origin; 2]>,
    },
    /// An earlier parting, after which only one run stored the value.
    Parting(Box<Parting>),
}

/// A value in one run, and where it came from.
#[derive(Clone, Debug, Serialize)]
pub struct Origin {
    pub expression: String,
    /// Of a large value, the part that differs. Absent if the trace does not hold it.
    pub value: Option<String>,
    #[serde(flatten)]
    pub marks: Marks,
    pub how: How,
    pub explanation: Explanation,
    #[serde(flatten)]
    pub at: Point,
}

/// Partings of one kind.
#[derive(Clone, Debug, Serialize)]
pub struct Aside {
    /// The first.
    #[serde(flatten)]
    pub parting: Parting,
    pub times: u64,
    pub rejoins: bool,
}

impl Diff {
    /// The steps at which to open the traces.
    pub fn opening(&self) -> Option<[Step; 2]> {
        let points = match (&self.parting, &self.outcome, self.asides.first()) {
            (Some(parting), ..) | (None, None, Some(Aside { parting, .. })) => {
                [0, 1].map(|side| parting.at[side].as_ref().or(parting.next[side].at.as_ref()))
            }
            (None, Some(outcome), _) => outcome.at.each_ref().map(Option::as_ref),
            (None, None, None) => return None,
        };
        let last = |run: &Process| Step((run.first_step.0 + run.steps).saturating_sub(1));
        Some([0, 1].map(|side| points[side].map_or(last(&self.runs[side]), |point| point.step)))
    }
}
