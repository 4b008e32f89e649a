//! Removes secrets from a trace.
//!
//! A [`Finder`] learns them as the parts of a run pass through the collector. A secret may come to
//! light long after it first appeared, so a trace that has any is then copied without them.

mod chunk_view;
mod finder;
mod holders;
mod marks;
mod matcher;
mod names;
mod pieces;
mod rewrite;
mod secrets;
mod shapes;
mod sieve;
mod source;
mod text_set;

use std::path::Path;

use anyhow::Result;
use ttd_format::trace::{Redaction, Trace};

pub use finder::Finder;

/// Replaces the trace at `path`, all of which `finder` has been given, with a redacted one.
pub fn replace(finder: Finder, path: &Path) -> Result<Redaction> {
    let path = path.canonicalize()?;
    let copy =
        tempfile::Builder::new().prefix(".ttd-").tempfile_in(path.parent().unwrap_or(&path))?;
    let (copy, redaction) = rewrite::rewrite(finder, &Trace::open(&path)?, copy)?;
    copy.persist(path)?;
    Ok(redaction)
}

/// A redacted copy of a trace whose redaction is unfinished; `None` for any other.
pub fn finished(trace: &Trace) -> Result<Option<Trace>> {
    let Redaction::Unfinished(pending) = trace.redaction() else { return Ok(None) };
    let copy = tempfile::NamedTempFile::new()?;
    let (copy, _) = rewrite::rewrite(Finder::resume(pending)?, trace, copy)?;
    Ok(Some(Trace::open(copy.path())?))
}
