//! `ttd dump`: steps as JSON Lines.

use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use ttd_format::Step;
use ttd_replayer::analysis::dump;
use ttd_replayer::store::output;
use ttd_replayer::{Error, State, Timeline};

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
    if parts.peek().is_none() {
        // A range that misses the trace is a mistake, which this names.
        timeline.chunk_of(steps.start)?;
    }
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let (mut state, mut outcome) = (None, Ok(()));
    for (_, mut steps) in parts {
        match print_chunk(timeline, &mut state, &mut steps, values, &mut out) {
            // The chunks after a damaged one are still printed.
            Err(error) if error.is::<Error>() => {
                let lost = format!("steps {} to {} are left out", steps.start, steps.end.0 - 1);
                if let Err(earlier) = std::mem::replace(&mut outcome, Err(error.context(lost))) {
                    writeln!(io::stderr(), "ttd: {earlier:#}")?;
                }
            }
            printed => printed?,
        }
    }
    out.flush()?;
    outcome
}

/// Takes each step that it prints off `steps`.
fn print_chunk(
    timeline: &Arc<Timeline>,
    state: &mut Option<State>,
    steps: &mut Range<Step>,
    values: bool,
    out: &mut impl Write,
) -> Result<()> {
    let state = match state {
        Some(state) => state,
        None => state.insert(State::new(timeline, steps.start)?),
    };
    let (mut written, mut line) = (output::written(timeline, steps.clone())?, Vec::new());
    while steps.start < steps.end {
        state.seek(steps.start)?;
        line.clear();
        let output = written.remove(&steps.start).unwrap_or_default();
        dump::write_step(state, &output, values, &mut line)?;
        out.write_all(&line)?;
        steps.start.0 += 1;
    }
    Ok(())
}
