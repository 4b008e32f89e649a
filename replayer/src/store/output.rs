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
    /// The latest step by then, if other threads had made steps since the writer's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Step>,
}

/// One write.
pub(crate) struct Write {
    /// The latest step of the thread that made it.
    pub step: Step,
    /// The latest step of any thread.
    pub after: Step,
    pub stream: Stream,
    pub bytes: Arc<[u8]>,
}

/// What each of these steps wrote, if anything, in order.
pub fn written(timeline: &Timeline, steps: Range<Step>) -> Result<BTreeMap<Step, Vec<Written>>> {
    gather(timeline, steps, |write| write.step)
}

/// What any thread wrote between each of these steps and the next.
pub(crate) fn written_after(
    timeline: &Timeline,
    steps: Range<Step>,
) -> Result<BTreeMap<Step, Vec<Written>>> {
    gather(timeline, steps, |write| write.after)
}

fn gather(
    timeline: &Timeline,
    steps: Range<Step>,
    date: fn(&Write) -> Step,
) -> Result<BTreeMap<Step, Vec<Written>>> {
    let mut writes = BTreeMap::<Step, Vec<(Stream, Option<Step>, Vec<u8>)>>::new();
    let mut size = 0;
    for index in 0..timeline.process().chunks.len() {
        let summary = timeline.summary(index);
        if summary.end_step() <= steps.start
            || summary.output_since.is_none_or(|since| since >= steps.end)
        {
            continue;
        }
        for write in dated_writes(timeline, index)? {
            let step = date(&write);
            if steps.contains(&step) {
                size += write.bytes.len();
                check_size(size, "the output of these steps")?;
                let after = Some(write.after).filter(|&after| after != step);
                let runs = writes.entry(step).or_default();
                match runs.last_mut().filter(|run| (run.0, run.1) == (write.stream, after)) {
                    Some(run) => run.2.extend(&write.bytes[..]),
                    None => runs.push((write.stream, after, write.bytes.to_vec())),
                }
            }
        }
    }
    let decode = |(stream, after, bytes): (_, _, Vec<u8>)| Written {
        stream,
        text: String::from_utf8_lossy_owned(bytes),
        after,
    };
    Ok(writes
        .into_iter()
        .map(|(step, runs)| (step, runs.into_iter().map(decode).collect()))
        .collect())
}

/// One write, with the step that it is tied to.
pub(crate) type Piece = (Step, Stream, Arc<[u8]>);

impl From<Write> for Piece {
    fn from(write: Write) -> Self {
        (write.step, write.stream, write.bytes)
    }
}

/// The writes that a chunk logs, in order.
pub(crate) fn dated_writes(timeline: &Timeline, index: usize) -> Result<Vec<Write>> {
    if timeline.summary(index).output_since.is_none() {
        return Ok(Vec::new());
    }
    let (chunk, mut found) = (timeline.chunk(index)?, Vec::new());
    chunk.visit(|token, next_step, cursor| {
        found.extend(matches!(token, Token::Output { .. }).then_some((next_step, cursor)));
    })?;
    read(&chunk, &found)
}

/// The same, for those who need not know what other threads did meanwhile.
pub(crate) fn writes(timeline: &Timeline, index: usize) -> Result<Vec<Piece>> {
    Ok(dated_writes(timeline, index)?.into_iter().map(Into::into).collect())
}

/// The writes of some `Output` tokens, each given with the number of the step that follows it.
pub(crate) fn pieces(chunk: &Chunk, tokens: &[(Step, Cursor)]) -> Result<Vec<Piece>> {
    Ok(read(chunk, tokens)?.into_iter().map(Into::into).collect())
}

fn read(chunk: &Chunk, tokens: &[(Step, Cursor)]) -> Result<Vec<Write>> {
    let mut writes = Vec::new();
    for &(next_step, cursor) in tokens {
        if let (Token::Output { stream, ago }, mut values) = chunk.read(cursor)?
            && let Some(Value::Str(bytes) | Value::Bytes(bytes)) = values.pop()
        {
            let after = Step(next_step.0.saturating_sub(1));
            writes.push(Write { step: Step(after.0.saturating_sub(ago)), after, stream, bytes });
        }
    }
    Ok(writes)
}
