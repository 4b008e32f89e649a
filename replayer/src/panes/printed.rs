//! The last lines that the program had written by a step.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use ttd_format::{Step, Stream};

use crate::error::Result;
use crate::store::Timeline;
use crate::store::output::{Written, written_after};

/// How many lines are kept, how many characters of each, and how many chunks are read for them.
const LINES: usize = 500;
const COLUMNS: usize = 1000;
const CHUNKS: usize = 16;

#[derive(Clone, Debug)]
pub struct OutputLine {
    /// The latest step when it was begun.
    pub step: Step,
    pub stream: Stream,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct OutputTail {
    pub lines: Vec<OutputLine>,
    /// There is earlier output.
    pub cut: bool,
}

/// Keeps the output of the chunks that it last read.
#[derive(Default)]
pub struct OutputReader {
    chunks: BTreeMap<usize, BTreeMap<Step, Vec<Written>>>,
}

impl OutputReader {
    /// A step's own output follows it, so it shows from the next step on, if there is one.
    pub fn before(&mut self, timeline: &Timeline, now: Step) -> Result<OutputTail> {
        let end = if now == timeline.last_step() { timeline.steps().end } else { now };
        let (mut used, mut count, mut tail) = (BTreeMap::new(), 0, OutputTail::default());
        for (chunk, steps) in timeline.chunks_in(timeline.steps()).rev() {
            // What follows this chunk's last step may be logged in later ones.
            let mut holders = (chunk..timeline.process().chunks.len())
                .map(|holder| timeline.summary(holder))
                .take_while(|holder| holder.first_step <= steps.end);
            if steps.start >= end || holders.all(|holder| holder.outputs == 0) {
                continue;
            }
            if count > LINES || used.len() == CHUNKS {
                tail.cut = true;
                break;
            }
            let writes = match self.chunks.entry(chunk) {
                Entry::Occupied(known) => known.remove(),
                Entry::Vacant(_) => written_after(timeline, steps)?,
            };
            let runs = writes.range(..end).flat_map(|(_, runs)| runs);
            count += runs.flat_map(|run| run.text.matches('\n')).take(LINES + 1).count();
            used.insert(chunk, writes);
        }
        self.chunks = used;

        let writes = self.chunks.values().flat_map(|writes| writes.range(..end));
        let runs = writes.flat_map(|(&step, runs)| runs.iter().map(move |run| (step, run)));
        let pieces = runs.flat_map(|(step, run)| {
            run.text.split_inclusive('\n').map(move |text| (step, run.stream, text))
        });
        let (mut latest, mut ends) = (Vec::new(), 0);
        for piece in pieces.rev() {
            ends += usize::from(piece.2.ends_with('\n'));
            if ends > LINES {
                tail.cut = true;
                break;
            }
            latest.push(piece);
        }
        let mut is_open = false;
        for (step, stream, text) in latest.into_iter().rev() {
            if !is_open || tail.lines.last().is_none_or(|line| line.stream != stream) {
                tail.lines.push(OutputLine { step, stream, text: String::new() });
            }
            is_open = !text.ends_with('\n');
            if let Some(line) = tail.lines.last_mut() {
                let room = COLUMNS.saturating_sub(line.text.len());
                line.text.extend(text.lines().flat_map(str::chars).take(room));
            }
        }
        Ok(tail)
    }
}
