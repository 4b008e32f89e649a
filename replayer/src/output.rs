//! What the program wrote to stdout and stderr.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use ttd_format::{Step, Stream, Token};

use crate::{Result, Timeline, Value};

/// A run of writes to one stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Written {
    pub stream: Stream,
    /// Bytes are read as UTF-8.
    pub text: String,
}

/// What each of these steps wrote, if anything, in order.
pub fn written(timeline: &Timeline, steps: Range<Step>) -> Result<BTreeMap<Step, Vec<Written>>> {
    let mut writes = BTreeMap::<Step, Vec<(Stream, Vec<u8>)>>::new();
    for index in 0..timeline.process().chunks.len() {
        let summary = timeline.summary(index);
        if summary.end_step() <= steps.start
            || summary.output_since.is_none_or(|since| since >= steps.end)
        {
            continue;
        }
        let (chunk, mut found) = (timeline.chunk(index)?, Vec::new());
        chunk.visit(|token, next_step, cursor| {
            if let Token::Output { stream, ago } = token {
                let step = Step(next_step.0.saturating_sub(1).saturating_sub(ago));
                found.extend(steps.contains(&step).then_some((step, stream, cursor)));
            }
        })?;
        for (step, stream, cursor) in found {
            if let [Value::Str(bytes) | Value::Bytes(bytes)] = &chunk.read(cursor)?.1[..] {
                match writes.entry(step).or_default() {
                    runs if runs.last().is_none_or(|run| run.0 != stream) => {
                        runs.push((stream, bytes.to_vec()))
                    }
                    runs => runs.last_mut().into_iter().for_each(|run| run.1.extend(&bytes[..])),
                }
            }
        }
    }
    let decode = |(stream, bytes): (_, Vec<u8>)| Written {
        stream,
        text: String::from_utf8_lossy(&bytes).into(),
    };
    Ok(writes
        .into_iter()
        .map(|(step, runs)| (step, runs.into_iter().map(decode).collect()))
        .collect())
}
