//! What the summaries of a trace have in common.

use ttd_replayer::analysis::info::Process;

use super::signal_name;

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

pub fn ending(process: &Process) -> String {
    match (process.status, process.signal) {
        (Some(status), _) => format!("with exit status {status}"),
        (_, Some(signal)) => format!("by {}", signal_name(signal)),
        _ if process.replaced => "by exec".into(),
        _ if process.outlived => "after the recording did".into(),
        _ if process.complete => "in order".into(),
        _ => "abruptly".into(),
    }
}
