//! The answer to `why`.

use std::fmt;

use serde::{Serialize, Serializer};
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
    /// Why the link may not be the whole truth. The explanation ends with it too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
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

/// How a link is worded. A wording that other code must recognise has a variant of its own.
#[derive(Clone, Debug)]
pub enum Explanation {
    /// By an augmented assignment.
    Updated,
    /// It is the target of a `for`.
    TakenByLoop,
    /// By this method of a container, such as `append`.
    PutThereBy(String),
    /// The inputs follow.
    ComputedFrom,
    /// It is some item of the iterable that follows.
    TakenFrom,
    Other(String),
}

impl<T: Into<String>> From<T> for Explanation {
    fn from(words: T) -> Self {
        Self::Other(words.into())
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Updated => "updated",
            Self::TakenByLoop => "taken by a loop",
            Self::PutThereBy(method) => return write!(out, "put there by {method}"),
            Self::ComputedFrom => "computed from",
            Self::TakenFrom => "taken from",
            Self::Other(words) => words,
        })
    }
}

impl Serialize for Explanation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_explanation_is_its_words_in_json() {
        let both = [Explanation::PutThereBy("append".into()), "assigned".into()];
        assert_eq!(serde_json::to_string(&both).unwrap(), r#"["put there by append","assigned"]"#);
    }
}
