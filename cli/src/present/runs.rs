//! What every front end says of a run as a whole, and of how it ended.

use ttd_replayer::{Cutoff, ProcessEnd, Timeline};

/// Rows of which only the first has the label. Repeats share a row.
pub fn labelled(
    label: &'static str,
    values: impl Iterator<Item = String>,
) -> Vec<(&'static str, String)> {
    let values = Vec::from_iter(values);
    let counted = values.chunk_by(PartialEq::eq).map(|same| match same.len() {
        1 => same[0].clone(),
        count => format!("{} ({count} times)", same[0]),
    });
    [label].into_iter().chain(std::iter::repeat("")).zip(counted).collect()
}

/// What follows "ended".
pub fn ending(end: ProcessEnd) -> String {
    let outwardly = |status: Option<i32>, signal: Option<i32>| {
        let status = status.map(|status| format!("with exit status {status}"));
        status.or_else(|| Some(format!("by {}", signal_name(signal?))))
    };
    match end {
        ProcessEnd::Exited { status } => outwardly(status, None).unwrap_or("by os._exit".into()),
        ProcessEnd::Finished => "in order".into(),
        ProcessEnd::Uncaught { status, signal } => {
            outwardly(status, signal).unwrap_or("with an exception".into())
        }
        ProcessEnd::Crashed { signal } => format!("by {}", signal_name(signal)),
        ProcessEnd::Killed { signal } => outwardly(None, signal).unwrap_or("abruptly".into()),
        ProcessEnd::Replaced => "by exec".into(),
        ProcessEnd::Running => "not yet: it was still running when the trace was read".into(),
        ProcessEnd::Outlived => "after the recording did".into(),
        ProcessEnd::Unrecorded { cause, status, signal } => {
            let how = outwardly(status, signal).map_or_default(|how| how + ", ");
            format!("{how}off the record: {}", cutoff(cause))
        }
    }
}

fn cutoff(cause: Cutoff) -> &'static str {
    match cause {
        Cutoff::Cut => "the trace is cut short",
        Cutoff::DiskFull => "the disk was full",
        Cutoff::FileLimit => "the trace reached the system's limit on a file's size",
        Cutoff::Bound => "the program's code did not fit in --max-size",
        Cutoff::Fault => "the recorder gave up",
    }
}

/// What to say of a process whose end the trace lacks.
pub fn unseen_end(end: ProcessEnd) -> Option<String> {
    match end {
        ProcessEnd::Running => {
            Some("The program was still running when the trace was read.".into())
        }
        ProcessEnd::Outlived => Some("The process ran on after the recording ended.".into()),
        ProcessEnd::Unrecorded { cause, .. } => {
            Some(format!("The run may have gone on past the last step: {}.", cutoff(cause)))
        }
        _ => None,
    }
}

/// What follows the place at which a process was last seen, if it may have got further.
pub fn inexactness(end: ProcessEnd) -> &'static str {
    if matches!(end, ProcessEnd::Killed { .. }) { ", or a little later" } else { "" }
}

/// The last entry of the stack of a process that a signal ended.
pub fn killed_by(signal: i32, maybe_later: bool) -> String {
    let when = if maybe_later { ", here or a little later" } else { "" };
    format!("Killed by {}{when}", signal_name(signal))
}

pub fn signal_name(signal: i32) -> String {
    let name = signal_hook::low_level::signal_name(signal);
    format!("signal {}", name.map_or_else(|| signal.to_string(), Into::into))
}

/// What to say on opening a trace that starts in the middle of its run.
pub fn dropped_steps(timeline: &Timeline) -> Option<String> {
    let first = timeline.steps().start;
    (first.0 > 0).then(|| format!("The steps before step {first} were dropped from this trace."))
}

/// The same for one that lacks its start, its end or both.
pub fn missing_steps(timeline: &Timeline) -> Option<String> {
    let notices = [dropped_steps(timeline), unseen_end(timeline.end())];
    notices.into_iter().flatten().reduce(|start, end| format!("{start} {end}"))
}
