//! What can go wrong.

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
    #[error("no steps were recorded; select the code to record with `ttd record --include`")]
    NoSteps,
    #[error("there is no step {step}; the trace holds steps {first} to {last}")]
    NoSuchStep { step: Step, first: Step, last: Step },
    #[error("step {0} was lost to damage in the trace")]
    LostStep(Step),
    #[error("there is no process {0}; `ttd info` lists them")]
    NoSuchProcess(u32),
    #[error("{0} would take over {limit} MB, which is more than ttd shows at once", limit = MAX_SHOWN >> 20)]
    TooLarge(&'static str),
    #[error("interrupted")]
    Interrupted,
    /// A command that cannot be carried out as given.
    #[error("{0}")]
    Refused(String),
}

/// A trace can name one text any number of times, so whatever copies texts counts their bytes.
const MAX_SHOWN: usize = 256 << 20;

pub(crate) fn check_size(bytes: usize, what: &'static str) -> Result<()> {
    if bytes > MAX_SHOWN { Err(Error::TooLarge(what)) } else { Ok(()) }
}

/// Returns an [`Error::Refused`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Refused(format!($($message)*)))
    };
}
pub(crate) use refuse;
