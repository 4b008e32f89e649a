//! `ttd report`: Markdown for the body of a bug report.
//!
//! Recorded text stands only in fenced blocks, where it cannot link, mention or be HTML.

use std::io::{self, Write};

use anyhow::Result;
use ttd_replayer::Event;
use ttd_replayer::session::Stop;
use ttd_replayer::text::inert;
use ttd_replayer::tools::report::Report;

use super::secrets::{self, Removals};
use super::share;
use crate::open::TraceArgument;
use crate::present::{Paths, ending, inexactness, spaced};

/// With the report's own limits on steps and output, these keep it within GitHub's 65,536
/// characters: at most 180 lines, fences included.
const LINE_BYTES: usize = 300;
const STACK_LINES: usize = 100;
/// A value's marks are at its end.
const TAIL_BYTES: usize = 60;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    trace: TraceArgument,
    /// The process, as `ttd info` numbers them [default: the first that failed]
    #[arg(long, value_name = "N")]
    process: Option<u32>,
    #[command(flatten)]
    removals: Removals,
}

pub fn run(options: &Options) -> Result<()> {
    let (report, secrets) = options.trace.read(|trace| {
        let trace = options.removals.apply(trace)?;
        let report = Report::of(&trace, options.process, &share::identity())?;
        Ok((report, secrets::summary(&trace)))
    })?;
    let place = if report.process.crash.is_some() { "the failure" } else { "the last step" };
    let sections = [
        section("Run", &summary(&report, secrets)),
        section(&format!("Stack at {place}, innermost last"), &stack(&report)),
        section("Last steps", &Vec::from_iter(report.last_steps.iter().map(step))),
        section("Last output", &Vec::from_iter(report.output.iter().map(|line| spaced(line)))),
    ];
    let sections = Vec::from_iter(sections.into_iter().flatten());
    Ok(io::stdout().write_all(sections.join("\n").as_bytes())?)
}

fn summary(report: &Report, secrets: String) -> Vec<String> {
    let (process, crash) = (&report.process, report.process.crash.as_ref());
    let of_all = |step| format!("step {step} of {}{}", report.steps, inexactness(process.ending));
    let rows = [
        ("Exception", crash.and_then(|it| Some(it.exception.as_ref()?.text.clone()))),
        ("At", crash.map(|it| format!("{}, {}", paths().place(&it.place), of_all(it.step)))),
        ("Ended", Some(ending(process.ending))),
        ("Gave up", process.fault.clone()),
        ("Command", Some(process.argv.join(" "))),
        ("Process", (process.process > 0).then(|| process.process.to_string())),
        ("Python", Some(process.python.clone())),
        ("ttd", Some(env!("CARGO_PKG_VERSION").into())),
        ("Secrets", Some(secrets)),
    ];
    rows.into_iter().filter_map(|(label, value)| Some(format!("{label:<11}{}", value?))).collect()
}

fn paths() -> Paths {
    Paths::new(".")
}

fn stack(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for run in report.stack.split_inclusive(|(_, values)| !values.is_empty()) {
        let frames = Vec::from_iter(run.iter().map(|(entry, _)| entry.clone()));
        lines.extend(paths().stack(&frames));
        let values = run.iter().flat_map(|(_, values)| values);
        lines.extend(values.map(|it| format!("        | {} = {}", it.name, it.value.text)));
    }
    if let Some(excess @ 1..) = lines.len().checked_sub(STACK_LINES) {
        lines.splice(..=excess, [format!("  [{} earlier lines]", excess + 1)]);
    }
    lines
}

fn step(stop: &Stop) -> String {
    let value = stop.value.as_ref().map_or("", |value| &value.text);
    let what = match stop.event {
        Event::Line => spaced(stop.place.source.as_deref().unwrap_or_default().trim()),
        Event::Call => "(called)".into(),
        Event::Resume => "(resumed)".into(),
        Event::Return => format!("(returns {value})"),
        Event::Yield => format!("(yields {value})"),
        Event::Unwind => "(is left by an exception)".into(),
        Event::Raise => format!("(raises {value})"),
    };
    let thread = if stop.thread > 1 { format!(", thread {}", stop.thread) } else { "".into() };
    format!("{}  {}{thread}: {what}", stop.step, paths().place(&stop.place))
}

/// The fence is longer than any run of backticks inside it.
fn section(title: &str, lines: &[String]) -> Option<String> {
    let body = String::from_iter(lines.iter().map(|line| shortened(inert(line)) + "\n"));
    let longest = body.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    (!lines.is_empty()).then(|| format!("### {title}\n\n{fence}text\n{body}{fence}\n"))
}

fn shortened(mut line: String) -> String {
    const GAP: &str = " [...] ";
    if line.len() > LINE_BYTES {
        let head = line.floor_char_boundary(LINE_BYTES - TAIL_BYTES - GAP.len());
        line.replace_range(head..line.ceil_char_boundary(line.len() - TAIL_BYTES), GAP);
    }
    line
}
