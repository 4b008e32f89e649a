//! What a front end is told of a breakpoint.

use serde::Serialize;

use crate::motion::writes::watch::Watched;

#[derive(Clone, Debug, Default, Serialize)]
pub struct BreakpointInfo {
    pub number: u32,
    /// It is cleared when it is first hit.
    pub temporary: bool,
    /// The lines that it stops at. A function's name may fit several.
    pub lines: Vec<FileLine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// Which of its hits in the run it stops at, as in `>= 5`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hits: Option<String>,
    /// It logs in place of stopping.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub logs: bool,
    /// The class of the exceptions that it stops at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catch: Option<String>,
    /// The expression whose changes it stops at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watch: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FileLine {
    pub file: String,
    pub line: u32,
}

/// What a breakpoint has to say besides its number.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StopDetail {
    ConditionFailed(String),
    /// The condition held, of a value that unrecorded code may have changed.
    ConditionUncertain,
    Watched(Box<Watched>),
}
