//! The answer to `why`.

use serde::Serialize;
use ttd_format::Step;

use crate::render::Shown;
use crate::state::SourcePlace;

/// One fact about where a value came from.
#[derive(Clone, Debug, Serialize)]
pub struct Link {
    /// From 1, for `goto #N`.
    pub number: usize,
    pub step: Step,
    /// A link goes on from the one before it at its depth. The inputs of a link are one deeper.
    pub depth: usize,
    #[serde(flatten)]
    pub place: SourcePlace,
    /// As the source at `place` spells it.
    pub expression: String,
    /// Absent if the trace does not hold it.
    pub value: Option<Shown>,
    pub how: How,
    /// `how` in words, with its particulars.
    pub explanation: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum How {
    /// A statement stored it in a variable, an attribute or an item.
    Assigned,
    /// A line changed what a mutable object holds.
    Changed,
    Argument,
    Default,
    Returned,
    Yielded,
    /// It is worked out from inputs.
    Computed,
    /// It is written out in the source.
    Literal,
    /// It came out of code that was not recorded.
    Unrecorded,
    /// The trace does not establish where it came from.
    Unknown,
    /// The chain reached its bound here.
    Unfollowed,
}
