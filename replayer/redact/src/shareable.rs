//! Traces that may be shown to other people.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use ttd_format::label;
use ttd_format::trace::{Names, Pending, Redaction, SecretKind, Trace};

use crate::error::Result;
use crate::finder::Finder;
use crate::rewrite::rewrite;
use crate::suspects::each_text;

/// The trace that was read from `file`, or a redacted copy if its redaction is unfinished.
pub fn redact_in_memory(trace: Trace, file: &Path) -> Result<Trace> {
    let Redaction::Unfinished(earlier) = trace.redaction().clone() else { return Ok(trace) };
    trace.stand_in(file, |trace| match trace.redaction() {
        Redaction::Unfinished(pending) => finished(trace, pending),
        // It was running, and has ended since it was opened.
        _ => finished(trace, &earlier),
    })
}

fn finished(trace: &Trace, pending: &Pending) -> Result<Vec<u8>> {
    Ok(rewrite(Finder::resume(pending)?, trace, Cursor::new(Vec::new()))?.0.into_inner())
}

/// A trace whose redaction is finished, or was turned off by whoever recorded it.
pub struct Shareable(Arc<Trace>);

impl Shareable {
    /// The trace itself, or a redacted copy if its recording was killed or is under way.
    pub fn of(trace: &Arc<Trace>) -> Result<Self> {
        let Redaction::Unfinished(pending) = trace.redaction() else {
            return Ok(Self(Arc::clone(trace)));
        };
        Ok(Self(Arc::new(Trace::from_bytes(finished(trace, pending)?)?)))
    }

    /// A copy without these texts either, and the positions of those that it did not hold.
    pub fn without(self, texts: &[&[u8]]) -> Result<(Self, Vec<usize>)> {
        if texts.is_empty() {
            return Ok((self, Vec::new()));
        }
        let (mut absent, mut last_label) = (Vec::from_iter(0..texts.len()), 0);
        each_text(&self.0, |text| {
            absent.retain(|&position| memchr::memmem::find(text, texts[position]).is_none());
            last_label = label::serial_numbers(text).fold(last_label, u32::max);
        });
        let mut finder = Finder::new(Names::default())?;
        finder.secrets.number_after(last_label);
        texts.iter().for_each(|text| finder.add_literal(text));
        let (copy, removed) = rewrite(finder, &self.0, Cursor::new(Vec::new()))?;

        let mut redaction = self.0.redaction().clone();
        if let Redaction::Finished(removed) = removed {
            // They may have been there in pieces, or escaped.
            let requested = removed.get(&SecretKind::Requested).map_or(0, |&count| count as usize);
            absent.retain(|_| requested < BTreeSet::from_iter(texts).len());
            if let Redaction::Finished(counts) = &mut redaction {
                for (kind, count) in removed {
                    let total = counts.entry(kind).or_default();
                    *total = total.saturating_add(count);
                }
            }
        }
        let trace = Trace::from_bytes(copy.into_inner())?.with_redaction(redaction);
        Ok((Self(Arc::new(trace)), absent))
    }

    pub fn trace(&self) -> &Arc<Trace> {
        &self.0
    }
}
