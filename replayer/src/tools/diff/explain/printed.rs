//! The first line that two runs print differently.

use std::collections::VecDeque;
use std::sync::Arc;

use ttd_format::{Step, Stream, label};

use super::noise::are_equal_but_for_noise;
use crate::error::Result;
use crate::state::State;
use crate::tools::diff::align::{Counterpart, RunPath, Runs, both};

/// A longer line counts as several.
const MAX_LINE: usize = 1 << 20;

/// The differing lines whose place on the path is looked up.
const MAX_LOOKUPS: usize = 2000;

#[derive(Clone)]
pub struct PrintedLine {
    /// The step that ends it.
    pub step: Step,
    pub text: Vec<u8>,
}

pub struct Mismatch {
    pub stream: Stream,
    /// In the bad run.
    pub number: u64,
    /// `None` past the end of the output.
    pub lines: [Option<PrintedLine>; 2],
    pub rank: MismatchRank,
}

/// How much a mismatch says, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MismatchRank {
    /// The lines differ in nothing but what looks like a time, an address or a path.
    Noise,
    /// One run printed a line of its own while the paths were apart, as a retry does.
    OneParted,
    /// Both did.
    BothParted,
    /// They differ on the path that the runs share.
    Shared,
}

pub struct OutputComparison {
    pub mismatch: Option<Mismatch>,
    /// Some lines could not be compared in full.
    pub has_secrets: bool,
}

/// Finds the first of the highest-ranked mismatches from these steps on. With `is_partial`, the
/// output may stop early in one.
pub fn compare(runs: &Runs<'_>, from: [Step; 2], is_partial: bool) -> Result<OutputComparison> {
    let (mut printed, mut lookups) = (OutputComparison { mismatch: None, has_secrets: false }, 0);
    let mut is_parted = |side: usize, line: &Option<PrintedLine>| -> Result<bool> {
        let (timeline, step) = (runs.timeline(side), line.as_ref().map(|line| line.step));
        let Some(step) =
            step.filter(|&step| lookups < MAX_LOOKUPS && timeline.chunk_of(step).is_ok())
        else {
            return Ok(false);
        };
        lookups += 1;
        Ok(matches!(runs.counterpart(side, &State::new(timeline, step)?)?, Counterpart::Parted(_)))
    };
    let mut readers =
        [0, 1].map(|side| LineReader::new(&runs.paths[side], from[side], Stream::Stdout));
    for stream in [Stream::Stdout, Stream::Stderr] {
        if stream == Stream::Stderr {
            readers = readers.map(LineReader::for_stderr);
        }
        let (mut lines, mut is_taken, mut number) = ([None, None], [true; 2], 0);
        loop {
            for side in (0..2).filter(|&side| is_taken[side]) {
                lines[side] = readers[side].line()?;
            }
            number += u64::from(std::mem::replace(&mut is_taken, [true; 2])[1]);
            let is_noise = match &lines {
                [Some(ours), Some(theirs)] => {
                    printed.has_secrets |= label::is_in(&ours.text) || label::is_in(&theirs.text);
                    if may_be_equal(&ours.text, &theirs.text) {
                        continue;
                    }
                    are_equal_but_for_noise(&ours.text, &theirs.text)
                }
                [None, None] => break,
                _ if is_partial => break,
                _ => false,
            };
            let rank = match both(|side| Ok(!is_noise && is_parted(side, &lines[side])?))? {
                _ if is_noise => MismatchRank::Noise,
                [false, false] => MismatchRank::Shared,
                [true, true] => MismatchRank::BothParted,
                parted => {
                    is_taken = parted;
                    MismatchRank::OneParted
                }
            };
            if printed.mismatch.as_ref().is_none_or(|best| best.rank < rank) {
                printed.mismatch = Some(Mismatch { stream, number, lines: lines.clone(), rank });
            }
            if rank == MismatchRank::Shared {
                return Ok(printed);
            }
        }
    }
    Ok(printed)
}

/// Whether two lines are equal, or would be if one had no labels in place of secrets.
fn may_be_equal(ours: &[u8], theirs: &[u8]) -> bool {
    ours == theirs || label::stands_for(ours, theirs) || label::stands_for(theirs, ours)
}

struct LineReader<'a> {
    path: &'a RunPath<'a>,
    from: Step,
    stream: Stream,
    /// Those that are still to be read, last first.
    chunks: Vec<usize>,
    /// The chunks read so far that write to the other stream.
    others: Vec<usize>,
    writes: VecDeque<(Step, Arc<[u8]>)>,
    /// How much of the first write has been taken.
    taken: usize,
}

impl<'a> LineReader<'a> {
    fn new(path: &'a RunPath<'a>, from: Step, stream: Stream) -> Self {
        let chunks = (0..path.symbols.timeline.process().chunks.len()).rev().collect();
        Self { path, from, stream, chunks, others: Vec::new(), writes: VecDeque::new(), taken: 0 }
    }

    fn for_stderr(mut self) -> Self {
        self.chunks.extend(self.others.iter().rev());
        Self { chunks: self.chunks, ..Self::new(self.path, self.from, Stream::Stderr) }
    }

    fn line(&mut self) -> Result<Option<PrintedLine>> {
        let mut line: Option<PrintedLine> = None;
        loop {
            let Some((step, write)) = self.writes.front() else {
                let Some(chunk) = self.chunks.pop() else { return Ok(line) };
                let all = self.path.writes(chunk)?;
                self.others.extend(all.iter().any(|it| it.1 != self.stream).then_some(chunk));
                let own = all.into_iter().filter(|it| it.1 == self.stream && it.0 >= self.from);
                self.writes.extend(own.filter(|it| !it.2.is_empty()).map(|it| (it.0, it.2)));
                continue;
            };
            let so_far = line.get_or_insert(PrintedLine { step: *step, text: Vec::new() });
            let rest = &write[self.taken..];
            let rest = &rest[..rest.len().min(MAX_LINE - so_far.text.len())];
            let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
            so_far.text.extend(&rest[..length]);
            (so_far.step, self.taken) = (*step, self.taken + length);
            if self.taken == write.len() {
                (_, self.taken) = (self.writes.pop_front(), 0);
            }
            if so_far.text.ends_with(b"\n") || so_far.text.len() == MAX_LINE {
                return Ok(line);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_on_either_side_may_stand_for_any_text() {
        assert!(may_be_equal(b"key <redacted:1> ok", b"key abc ok"));
        assert!(may_be_equal(b"in /home/a/x", b"in <ttd:home>/x"));
        assert!(!may_be_equal(b"key <redacted:1> ok", b"key abc failed"));
    }
}
