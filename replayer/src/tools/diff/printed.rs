//! The first line that two runs print differently.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;
use ttd_format::{Step, Stream, label};

use super::both;
use super::path::Path;
use super::runs::{Runs, Twin};
use crate::error::Result;
use crate::state::State;

/// A longer line counts as several.
const MAX_LINE: usize = 1 << 20;

/// The differing lines whose place on the path is looked up.
const MAX_LOOKUPS: usize = 2000;

#[derive(Clone)]
pub struct Line {
    /// The step that ends it.
    pub step: Step,
    pub text: Vec<u8>,
}

pub struct Mismatch {
    pub stream: Stream,
    /// In the bad run.
    pub number: u64,
    /// `None` past the end of the output.
    pub lines: [Option<Line>; 2],
    pub weight: Weight,
}

/// How much a mismatch says, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// The lines differ in nothing but what looks like a time, an address or a path.
    Noise,
    /// One run printed a line of its own while the paths were apart, as a retry does.
    Extra,
    /// Both did.
    Apart,
    /// They differ on the path that the runs share.
    Shared,
}

pub struct Printed {
    pub mismatch: Option<Mismatch>,
    /// Some lines could not be compared in full.
    pub has_secrets: bool,
}

/// Finds the first of the weightiest mismatches from these steps on. With `is_partial`, the output
/// may stop early in one.
pub fn compare(runs: &Runs<'_>, from: [Step; 2], is_partial: bool) -> Result<Printed> {
    let (mut printed, mut lookups) = (Printed { mismatch: None, has_secrets: false }, 0);
    let mut is_parted = |side: usize, line: &Option<Line>| -> Result<bool> {
        let (timeline, step) = (runs.timeline(side), line.as_ref().map(|line| line.step));
        let Some(step) =
            step.filter(|&step| lookups < MAX_LOOKUPS && timeline.chunk_of(step).is_ok())
        else {
            return Ok(false);
        };
        lookups += 1;
        Ok(matches!(runs.twin(side, &State::new(timeline, step)?)?, Twin::Parted(_)))
    };
    let mut readers = [0, 1].map(|side| Reader::new(&runs.paths[side], from[side], Stream::Stdout));
    for stream in [Stream::Stdout, Stream::Stderr] {
        if stream == Stream::Stderr {
            readers = readers.map(Reader::for_stderr);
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
                    if ours.text == theirs.text
                        || label::stands_for(&ours.text, &theirs.text)
                        || label::stands_for(&theirs.text, &ours.text)
                    {
                        continue;
                    }
                    steady(&ours.text) == steady(&theirs.text)
                }
                [None, None] => break,
                _ if is_partial => break,
                _ => false,
            };
            let weight = match both(|side| Ok(!is_noise && is_parted(side, &lines[side])?))? {
                _ if is_noise => Weight::Noise,
                [false, false] => Weight::Shared,
                [true, true] => Weight::Apart,
                parted => {
                    is_taken = parted;
                    Weight::Extra
                }
            };
            if printed.mismatch.as_ref().is_none_or(|best| best.weight < weight) {
                printed.mismatch = Some(Mismatch { stream, number, lines: lines.clone(), weight });
            }
            if weight == Weight::Shared {
                return Ok(printed);
            }
        }
    }
    Ok(printed)
}

/// Each trace numbers its secrets for itself.
fn unlabelled(text: &[u8]) -> Vec<u8> {
    let (mut kept, mut end) = (Vec::new(), 0);
    for label in label::find_all(text) {
        kept.extend(&text[std::mem::replace(&mut end, label.end)..label.start]);
        kept.push(0);
    }
    [&kept, &text[end..]].concat()
}

/// A text without what differs in any two runs: times, addresses, paths and random ids.
pub fn steady(text: &[u8]) -> Vec<u8> {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let time = r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d[.,\d]*|\b1\d{9}[.\d]*|[\d.]+ ?(ms|s|seconds)\b";
        let place = r#"0x[0-9a-f]{8,}|\B/[^\s"':,]+|\bpid\W{1,2}\d+"#;
        let uuid = r"\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b";
        Regex::new(&format!("(?-u){uuid}|{time}|{place}")).expect("valid")
    });
    NOISE.replace_all(&unlabelled(text), &b"\0"[..]).into()
}

struct Reader<'a> {
    path: &'a Path<'a>,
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

impl<'a> Reader<'a> {
    fn new(path: &'a Path<'a>, from: Step, stream: Stream) -> Self {
        let chunks = (0..path.symbols.timeline.process().chunks.len()).rev().collect();
        Self { path, from, stream, chunks, others: Vec::new(), writes: VecDeque::new(), taken: 0 }
    }

    fn for_stderr(mut self) -> Self {
        self.chunks.extend(self.others.iter().rev());
        Self { chunks: self.chunks, ..Self::new(self.path, self.from, Stream::Stderr) }
    }

    fn line(&mut self) -> Result<Option<Line>> {
        let mut line: Option<Line> = None;
        loop {
            let Some((step, write)) = self.writes.front() else {
                let Some(chunk) = self.chunks.pop() else { return Ok(line) };
                let all = self.path.writes(chunk)?;
                self.others.extend(all.iter().any(|it| it.1 != self.stream).then_some(chunk));
                let own = all.into_iter().filter(|it| it.1 == self.stream && it.0 >= self.from);
                self.writes.extend(own.filter(|it| !it.2.is_empty()).map(|it| (it.0, it.2)));
                continue;
            };
            let so_far = line.get_or_insert(Line { step: *step, text: Vec::new() });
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
