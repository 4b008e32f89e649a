//! A trace that may be shown to other people.

use std::sync::Arc;

use ttd_format::trace::{Redaction, Trace};

use crate::error::Result;
use crate::finder::Finder;
use crate::rewrite::rewrite;

/// A trace whose redaction is finished, or was turned off by whoever recorded it.
pub struct Shareable(Arc<Trace>);

impl Shareable {
    /// The trace itself, or a redacted copy if its recording was killed or is under way.
    pub fn of(trace: &Arc<Trace>) -> Result<Self> {
        let Redaction::Unfinished(pending) = trace.redaction() else {
            return Ok(Self(Arc::clone(trace)));
        };
        let (copy, _) = rewrite(Finder::resume(pending)?, trace, tempfile::NamedTempFile::new()?)?;
        Ok(Self(Arc::new(Trace::open(copy.path())?)))
    }

    pub fn trace(&self) -> &Arc<Trace> {
        &self.0
    }
}
