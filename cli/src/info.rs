//! `ttd info`: what is in a trace and how the run ended.

use std::io::{self, Write};

use anyhow::Result;
use ttd_replayer::info::{Info, Process};
use ttd_replayer::json;
use ttd_replayer::render::inert;

use crate::open::TraceArgument;
use crate::replay::text;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    trace: TraceArgument,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let info = options.trace.read(|trace| Ok(Info::of(trace)?))?;
    let mut out = io::stdout().lock();
    if options.json {
        json::write(&mut out, &info)?;
        return Ok(writeln!(out)?);
    }
    let state = if info.complete { "complete" } else { "incomplete" };
    let size = bytesize::ByteSize(info.bytes).display().si();
    writeln!(out, "{}: {size}, {state}", options.trace.path.display())?;
    for process in &info.processes {
        writeln!(out, "\nProcess {} (pid {})", process.process, process.pid)?;
        for (label, value) in rows(process) {
            writeln!(out, "  {label:<11}{}", inert(&value))?;
        }
    }
    Ok(())
}

fn rows(process: &Process) -> Vec<(&'static str, String)> {
    let steps = match process.first_step.0 {
        0 => process.steps.to_string(),
        first => format!("{}, from step {first}; earlier ones were dropped", process.steps),
    };
    let ending = match (process.status, process.signal) {
        (Some(status), _) => format!("with exit status {status}"),
        (_, Some(signal)) => {
            let name = signal_hook::low_level::signal_name(signal);
            format!("by signal {}", name.map_or_else(|| signal.to_string(), Into::into))
        }
        _ if process.outlived => "after the recording did".into(),
        _ if process.complete => "in order".into(),
        _ => "abruptly".into(),
    };
    let mut rows = vec![
        ("Command", process.argv.join(" ")),
        ("Directory", process.directory.clone()),
        ("Python", process.python.clone()),
        ("Steps", steps),
        ("Ended", ending),
    ];
    if let Some(crash) = &process.crash {
        rows.extend(crash.exception.as_ref().map(|raised| ("Uncaught", raised.text.clone())));
        let place = text::Paths::new(&process.directory).place(&crash.place);
        rows.push(("Crash", format!("step {}, {place}", crash.step)));
        rows.extend(crash.native.clone().map(|function| ("Calling", function)));
    }
    rows.extend(process.damage.clone().map(|damage| ("Damage", damage)));
    rows.extend(process.fault.clone().map(|fault| ("Gave up", fault)));
    rows.extend((process.marks > 0).then(|| ("Marks", process.marks.to_string())));
    rows
}
