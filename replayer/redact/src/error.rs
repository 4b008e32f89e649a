//! What can go wrong.

use ttd_format::DecodeError;
use ttd_format::trace::TraceError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// A project's pattern for secret-like names is not a glob.
    #[error(transparent)]
    Pattern(#[from] globset::Error),
    #[error(transparent)]
    TooManyPatterns(#[from] aho_corasick::BuildError),
}
