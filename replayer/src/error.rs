//! What can go wrong. No message names an option of the `ttd` command: a front end adds those.

use ttd_format::trace::TraceError;
use ttd_format::{DecodeError, Step};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error("the trace is damaged: {0}")]
    Decode(#[from] DecodeError),
    #[error("the trace is damaged: {0}")]
    Malformed(&'static str),
    #[error("no steps were recorded")]
    NoSteps,
    #[error("no step was kept, since the trace's size limit could not hold one")]
    NoRoomForSteps,
    #[error("there is no step {step}; the trace holds steps {first} to {last}")]
    NoSuchStep { step: Step, first: Step, last: Step },
    #[error("step {0} was lost to damage in the trace")]
    LostStep(Step),
    #[error("there is no process {0}")]
    NoSuchProcess(u32),
    #[error("{0} would take over {limit} MB, which is more than ttd shows at once", limit = MAX_SHOWN >> 20)]
    TooLarge(&'static str),
    #[error("interrupted")]
    Interrupted,
    /// Python would raise this for an expression.
    #[error("{0:?}: {1}")]
    Raised(Exception, String),
    /// A command or an expression that has no answer, though the trace is sound.
    #[error("{1}")]
    Refused(Refusal, String),
}

impl Error {
    /// Whether it concerns only what was asked, so that another step or question may fare better.
    pub fn is_about_question(&self) -> bool {
        matches!(self, Self::Raised(..) | Self::Refused(..))
    }
}

/// Why there is no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The question is malformed or ambiguous.
    Invalid,
    /// It names a variable, function, breakpoint or the like that does not exist here.
    NotFound,
    /// There is no further frame, line, row or move in that direction.
    Exhausted,
    /// The answer depends on something that the trace lacks.
    NotRecorded,
    /// The answer depends on a value that unrecorded code may have changed.
    Uncertain,
    /// The answer depends on a secret that was removed.
    Redacted,
    /// The answer would take running the program's code.
    NeedsCode,
    /// ttd does not do this.
    Unsupported,
    /// It would take too much time or memory.
    Limit,
}

/// The classes of exception that an expression can raise, under their Python names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exception {
    AttributeError,
    IndexError,
    KeyError,
    OverflowError,
    StopIteration,
    SyntaxError,
    TypeError,
    UnicodeDecodeError,
    ValueError,
    ZeroDivisionError,
}

/// A trace can name one text any number of times, so whatever copies texts counts their bytes.
const MAX_SHOWN: usize = 256 << 20;

pub(crate) fn check_size(bytes: usize, what: &'static str) -> Result<()> {
    (bytes <= MAX_SHOWN).ok_or(Error::TooLarge(what))
}

/// Returns an [`Error::Refused`] of one kind, with a formatted message.
macro_rules! refuse {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::error::Error::Refused($crate::error::Refusal::$kind, format!($($message)*)))
    };
}
pub(crate) use refuse;

/// Returns an [`Error::Raised`] of one class, with a formatted message.
macro_rules! raise {
    ($class:ident, $($message:tt)*) => {
        return Err($crate::error::Error::Raised($crate::error::Exception::$class, format!($($message)*)))
    };
}
pub(crate) use raise;
