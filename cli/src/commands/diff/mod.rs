//! `ttd diff`: where two runs part, and why, as text or as JSON.

mod text;

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use ttd_format::Step;
use ttd_format::trace::Trace;
use ttd_replayer::Timeline;
use ttd_replayer::search::Progress;
use ttd_replayer::text::{inert, json};
use ttd_replayer::tools::diff::Diff;

use crate::open::TraceArgument;
use text::Text;

/// The exit status for an error, since 1 says that the runs differ.
pub const TROUBLE: u8 = 2;

#[derive(clap::Args)]
pub struct Options {
    /// The trace of the run that works
    good: PathBuf,
    /// The trace of the run that does not
    bad: PathBuf,
    /// The process of each, as `ttd info` numbers them [default: the pair that tells the most]
    #[arg(long, value_name = "N[,M]", value_parser = processes)]
    process: Option<[u32; 2]>,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

fn processes(text: &str) -> Result<[u32; 2], std::num::ParseIntError> {
    let (good, bad) = text.split_once(',').unwrap_or((text, text));
    Ok([good.parse()?, bad.parse()?])
}

#[derive(serde::Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    diff: &'a Diff,
    commands: &'a [String],
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let paths = [&options.good, &options.bad];
    let open = |side: usize| {
        TraceArgument { path: paths[side].clone() }.read(|trace| {
            Timeline::new(trace, options.process.map(|numbers| numbers[side]))?;
            Ok(Arc::clone(trace))
        })
    };
    let traces = [open(0)?, open(1)?];
    let diff =
        Diff::of(traces.each_ref(), options.process, &Progress::default()).with_context(|| {
            match traces.iter().position(|trace| is_damaged(trace)) {
                Some(side) => paths[side].display().to_string(),
                None => {
                    format!("cannot compare {} with {}", paths[0].display(), paths[1].display())
                }
            }
        })?;
    let steps = diff.opening().into_iter().flatten().enumerate();
    let commands = Vec::from_iter(steps.map(|(side, step)| {
        let is_default = traces[side].processes().len() == 1;
        command(paths[side], (!is_default).then_some(diff.runs[side].process), step)
    }));
    let mut out = Vec::new();
    if options.json {
        json::write(&mut out, &Answer { diff: &diff, commands: &commands })?;
        out.push(b'\n');
    } else {
        let shows_process = traces.iter().any(|trace| trace.processes().len() > 1);
        for line in Text::new(&diff).all(paths, shows_process, &commands) {
            writeln!(out, "{}", inert(line.trim_end()))?;
        }
    }
    match io::stdout().write_all(&out) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(u8::from(!diff.same).into()),
    }
}

fn is_damaged(trace: &Trace) -> bool {
    trace.processes().iter().flat_map(|info| &info.chunks).any(|chunk| trace.check(chunk).is_err())
}

fn command(path: &std::path::Path, process: Option<u32>, step: Step) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    let prefix = if bytes.starts_with(b"-") { "./" } else { "" };
    let quoted = path
        .to_str()
        .filter(|text| inert(text) == *text)
        .and_then(|text| shlex::try_quote(text).ok());
    // What a terminal cannot show has to be spelled out.
    let quoted = quoted.unwrap_or_else(|| format!("$'{}'", bytes.escape_ascii()).into());
    let process = process.map(|number| format!(" --process {number}")).unwrap_or_default();
    format!("ttd replay {prefix}{quoted}{process} --at {step}")
}
