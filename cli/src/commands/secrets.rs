//! What `ttd share` and `ttd report` do about secrets, and say of them.

use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::Result;
use clap::builder::{OsStringValueParser, TypedValueParser};
use ttd_format::trace::{Redaction, Trace};
use ttd_redact::{Shareable, Suspects};
use ttd_replayer::text::inert;

/// The characters shown of a string.
const WIDTH: usize = 160;

#[derive(clap::Args)]
pub struct Removals {
    /// Remove this text too, wherever it is; can be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(value_parser = OsStringValueParser::new().try_map(not_empty))]
    redact: Vec<OsString>,
}

fn not_empty(text: OsString) -> Result<OsString, &'static str> {
    if text.is_empty() { Err("the text is empty") } else { Ok(text) }
}

impl Removals {
    pub fn apply(&self, trace: &Arc<Trace>) -> Result<Shareable> {
        let texts = Vec::from_iter(self.redact.iter().map(|text| text.as_encoded_bytes()));
        let (trace, absent) = Shareable::of(trace)?.without(&texts)?;
        for position in absent {
            // The text itself would be a secret in a log.
            let which = format!("--redact number {}", position + 1);
            let _ = writeln!(io::stderr(), "ttd: no string in the trace has the text of {which}");
        }
        Ok(trace)
    }
}

pub fn summary(trace: &Shareable) -> String {
    match trace.trace().redaction() {
        Redaction::Off => "NOT REMOVED: the trace was recorded with --no-redact".into(),
        redaction => redaction.to_string(),
    }
}

/// What a careful person would check before sending `copy`.
pub fn write_suspects(out: &mut impl Write, copy: &Trace) -> io::Result<()> {
    let Suspects { shown, count } = Suspects::of(copy);
    writeln!(out, "\nttd cannot recognise every secret.")?;
    match count {
        0 => writeln!(out, "No string left in the copy looks random, but a secret need not.")?,
        _ if count > shown.len() => writeln!(
            out,
            "Check these strings in the copy, {} of {count} that look like one:",
            shown.len()
        )?,
        _ => writeln!(out, "Check these strings in the copy, which look most like one:")?,
    }
    for text in shown {
        let length = text.chars().count();
        let rest = if length > WIDTH { format!("... ({length} characters)") } else { "".into() };
        writeln!(out, "  {}{rest}", inert(&String::from_iter(text.chars().take(WIDTH))))?;
    }
    writeln!(
        out,
        "To remove a text, share again with --redact TEXT; `find TEXT` in replay shows where it is."
    )
}
