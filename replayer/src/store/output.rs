//! What the program wrote to stdout and stderr.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use ttd_format::{Cursor, Step, Stream, Token};

use super::{Chunk, Timeline, Value};
use crate::error::{Result, check_size};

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
    let mut size = 0;
    for index in 0..timeline.process().chunks.len() {
        let summary = timeline.summary(index);
        if summary.end_step() <= steps.start
            || summary.output_since.is_none_or(|since| since >= steps.end)
        {
            continue;
        }
        for (step, stream, bytes) in self::writes(timeline, index)? {
            if steps.contains(&step) {
                size += bytes.len();
                check_size(size, "the output of these steps")?;
                let runs = writes.entry(step).or_default();
                match runs.last_mut().filter(|run| run.0 == stream) {
                    Some(run) => run.1.extend(&bytes[..]),
                    None => runs.push((stream, bytes.to_vec())),
                }
            }
        }
    }
    let decode = |(stream, bytes): (_, Vec<u8>)| Written {
        stream,
        text: String::from_utf8_lossy_owned(bytes),
    };
    Ok(writes
        .into_iter()
        .map(|(step, runs)| (step, runs.into_iter().map(decode).collect()))
        .collect())
}

/// One write, with the step that it is tied to.
pub(crate) type Piece = (Step, Stream, Arc<[u8]>);

/// The writes that a chunk logs, in order.
pub(crate) fn writes(timeline: &Timeline, index: usize) -> Result<Vec<Piece>> {
    if timeline.summary(index).output_since.is_none() {
        return Ok(Vec::new());
    }
    let (chunk, mut found) = (timeline.chunk(index)?, Vec::new());
    chunk.visit(|token, next_step, cursor| {
        found.extend(matches!(token, Token::Output { .. }).then_some((next_step, cursor)));
    })?;
    pieces(&chunk, &found)
}

/// The writes of some `Output` tokens, each given with the number of the step that follows it.
pub(crate) fn pieces(chunk: &Chunk, tokens: &[(Step, Cursor)]) -> Result<Vec<Piece>> {
    let mut writes = Vec::new();
    for &(next_step, cursor) in tokens {
        if let (Token::Output { stream, ago }, mut values) = chunk.read(cursor)?
            && let Some(Value::Str(bytes) | Value::Bytes(bytes)) = values.pop()
        {
            writes.push((Step(next_step.0.saturating_sub(1).saturating_sub(ago)), stream, bytes));
        }
    }
    Ok(writes)
}
