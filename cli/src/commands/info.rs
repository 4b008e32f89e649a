//! `ttd info`: what is in a trace and how the run ended.

use std::io::{self, Write};

use anyhow::Result;
use ttd_format::trace::Halt;
use ttd_replayer::ProcessEnd;
use ttd_replayer::analysis::info::{Info, Process};
use ttd_replayer::text::{inert, json};

use crate::open::TraceArgument;
use crate::present::{self, ending, inexactness, labelled};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    trace: TraceArgument,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let (info, redaction, halt) = options
        .trace
        .read(|trace| Ok((Info::of(trace)?, trace.redaction().clone(), trace.halt())))?;
    let mut out = io::stdout().lock();
    if options.json {
        json::write(&mut out, &info)?;
        return Ok(writeln!(out)?);
    }
    let state = match info.complete {
        _ if halt == Some(Halt::Running) => "still being recorded",
        _ if halt == Some(Halt::Bound) => "incomplete, as --max-size was too small",
        _ if info.truncated => "incomplete, cut short",
        _ if !info.damage.is_empty() => "damaged",
        true => "complete",
        false => "incomplete",
    };
    let size = bytesize::ByteSize(info.bytes).display().si();
    writeln!(out, "{}: {size}, {state}", options.trace.path.display())?;
    if let Some(file) = &info.unredacted_file {
        let advice = "`ttd share` makes a copy without them";
        writeln!(out, "Redaction: unfinished, so {} may hold secrets; {advice}", inert(file))?;
        writeln!(out, "In memory: {redaction}")?;
    } else {
        writeln!(out, "Redaction: {redaction}")?;
    }
    info.damage.iter().try_for_each(|damage| writeln!(out, "Damage: {damage}"))?;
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
    let mut rows = vec![
        ("Command", process.argv.join(" ")),
        ("Directory", process.directory.clone()),
        ("Python", process.python.clone()),
        ("Steps", steps),
        ("Ended", ending(process.ending)),
    ];
    if let Some(shared) = &process.shared {
        let lacks_end = shared.end.0 > process.first_step.0.saturating_add(process.steps);
        let lacking = [
            (lacks_end, ", without the run's last steps"),
            (shared.lacks_text, ", without text"),
            (shared.lacks_sources, ", without sources"),
        ];
        let notes = String::from_iter(lacking.iter().filter(|it| it.0).map(|it| it.1));
        rows.push(("Copy", format!("made by `ttd share`{notes}")));
    }
    if let Some(crash) = &process.crash {
        rows.extend(crash.exception.as_ref().map(|raised| ("Uncaught", raised.text.clone())));
        let paths = present::Paths::new(&process.directory);
        let place = paths.place(&crash.place);
        rows.push((
            "Crash",
            format!("step {}, {place}{}", crash.step, inexactness(process.ending)),
        ));
        let doubt = match process.ending {
            ProcessEnd::Killed { .. } => ", unless that had returned",
            _ => "",
        };
        rows.extend(crash.native.clone().map(|function| ("Calling", function + doubt)));
        if process.signal.is_some() {
            let calls = process.fatal.iter().flat_map(|fatal| &fatal.scene.calls);
            let unrecorded = calls.map(|call| {
                format!("{} in {} (not recorded)", paths.line(&call.file, call.line), call.function)
            });
            let recorded = crash.stack.iter().rev().map(|place| paths.place(place));
            rows.extend(labelled("Stack", unrecorded.chain(recorded)));
        }
    }
    rows.extend(labelled(
        "Backtrace",
        process.fatal.iter().flat_map(|fatal| fatal.backtrace.clone()),
    ));
    rows.extend(process.damage.clone().map(|damage| ("Damage", damage)));
    rows.extend(process.fault.clone().map(|fault| ("Gave up", fault)));
    rows.extend((process.marks > 0).then(|| ("Marks", process.marks.to_string())));
    rows
}
