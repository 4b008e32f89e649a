//! `ttd dump`: steps as JSON Lines.

use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use ttd_format::Step;
use ttd_replayer::{Error, State, Timeline, dump, output};

use crate::open::TimelineArguments;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    timeline: TimelineArguments,
    /// Add every variable's value
    #[arg(long)]
    values: bool,
    /// The first step to print
    #[arg(long, value_name = "N")]
    from: Option<u64>,
    /// The last step to print
    #[arg(long, value_name = "N")]
    to: Option<u64>,
}

pub fn run(options: &Options) -> Result<()> {
    let (from, to) = (options.from.unwrap_or(0), options.to.unwrap_or(u64::MAX));
    ensure!(from <= to, "--from {from} is after --to {to}");
    let steps = Step(from)..Step(to.saturating_add(1));
    match options.timeline.read(|timeline| print(timeline, steps, options.values)) {
        Err(error) if matches!(error.downcast_ref(), Some(Error::NoSteps)) => Ok(()),
        outcome => outcome,
    }
}

fn print(timeline: &Arc<Timeline>, steps: Range<Step>, values: bool) -> Result<()> {
    let mut parts = timeline.chunks_in(steps.clone()).peekable();
    let Some((_, first)) = parts.peek() else {
        // A range that misses the trace is a mistake, which this names.
        timeline.chunk_of(steps.start)?;
        return Ok(());
    };
    let mut state = State::new(timeline, first.start)?;
    let (mut out, mut line) = (BufWriter::with_capacity(1 << 16, io::stdout().lock()), Vec::new());
    for (_, steps) in parts {
        let mut written = output::written(timeline, steps.clone())?;
        for step in (steps.start.0..steps.end.0).map(Step) {
            state.seek(step)?;
            line.clear();
            dump::write_step(
                &state,
                &written.remove(&step).unwrap_or_default(),
                values,
                &mut line,
            )?;
            out.write_all(&line)?;
        }
    }
    Ok(out.flush()?)
}
