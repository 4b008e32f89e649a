//! Where a frame is in its source.

use serde::Serialize;
use ttd_format::{FrameId, Step};

use super::{Frame, State};
use crate::error::Result;

/// Where a recorded frame is.
#[derive(Clone, Debug, Serialize)]
pub struct SourcePlace {
    pub frame: FrameId,
    pub function: String,
    pub file: String,
    pub line: Option<u32>,
    /// The text of that line.
    pub source: Option<String>,
    /// There is no text because the file changed after the code was compiled.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub source_changed: bool,
    /// At an exception, the bytes of `source` that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub underline: Option<std::ops::Range<usize>>,
}

impl SourcePlace {
    pub fn of(frame: &Frame<'_>) -> Result<Self> {
        let index = frame.line().and_then(|line| line.checked_sub(1));
        let source =
            frame.source()?.zip(index).and_then(|(text, index)| text.lines().nth(index as usize));
        Ok(Self {
            frame: frame.id,
            function: frame.code.qualname.clone(),
            file: frame.code.file.clone(),
            line: frame.line(),
            source: source.map(Into::into),
            source_changed: frame.code.is_source_changed,
            underline: frame
                .line()
                .zip(source)
                .and_then(|(line, text)| frame.underline(line, text)),
        })
    }
}

/// A step to go to, and where it is.
#[derive(Clone, Debug, Serialize)]
pub struct PlacedStep {
    pub step: Step,
    #[serde(flatten)]
    pub place: SourcePlace,
}

impl PlacedStep {
    pub fn of(state: &State) -> Result<Self> {
        Ok(Self { step: state.step(), place: SourcePlace::of(&state.top()?)? })
    }

    /// Moves `state` to `step`.
    pub(crate) fn at(state: &mut State, step: Step) -> Result<Self> {
        state.seek(step)?;
        Self::of(state)
    }
}
