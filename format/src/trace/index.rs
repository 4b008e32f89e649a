//! The index. Each entry is also written as a record of its own, after those that it points to,
//! so that a file with no index can be read by gathering them.

use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::record::Block;
use super::{IdSet, Summary};
use crate::meta::{Fatal, Process};
use crate::{Ending, ObjectId, Step};

/// The blake3 hash of a source's text.
pub type SourceHash = [u8; 32];

/// A process's number in its trace, from 0 in order of arrival.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ProcessId(pub u32);

/// What became of a process, as seen from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Status(i32),
    Signal(i32),
    /// It was still running when the recording ended.
    Outlived,
    /// It became another program, by `exec`.
    Replaced,
    /// The trace stops before the process did.
    Unseen(Halt),
}

/// Why a trace holds no more than it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Halt {
    /// It was still being written when it was read.
    Running,
    /// Its writer was killed, or the file has lost its end.
    Cut,
    DiskFull,
    /// The system limits the size of a file.
    FileLimit,
    /// The trace's own bound is too small.
    Bound,
    /// Its writer met some other error.
    Error,
}

impl Halt {
    /// For a write that failed.
    pub fn of(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            io::ErrorKind::FileTooLarge => Self::FileLimit,
            _ if error.get_ref().is_some_and(|cause| cause.is::<CodeOverBound>()) => Self::Bound,
            _ => Self::Error,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the program's code and sources alone do not fit; raise --max-size")]
pub(super) struct CodeOverBound;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChunkInfo {
    pub process: ProcessId,
    pub summary: Summary,
    pub(super) events: Block,
    pub(super) texts: Block,
    pub(super) directory: Block,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Entry {
    Process(ProcessId, Process),
    Source(#[serde(with = "serde_bytes")] SourceHash, Block),
    Codes(IdSet, Block),
    Chunk(ChunkInfo),
    Fault(ProcessId, String),
    Exit(ProcessId, Exit),
    Fatal(ProcessId, Fatal),
    Redaction(super::Redaction),
    Halt(Halt),
}

impl Entry {
    /// The records that it points to.
    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        match self {
            Self::Source(_, block) | Self::Codes(_, block) => vec![block],
            Self::Chunk(chunk) => vec![&mut chunk.events, &mut chunk.texts, &mut chunk.directory],
            _ => Vec::new(),
        }
        .into_iter()
    }
}

/// All that the index says of one process.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProcessInfo {
    pub id: ProcessId,
    pub process: Process,
    /// In order of steps, which never overlap. Damage to a file with no index can leave gaps.
    pub chunks: Vec<ChunkInfo>,
    /// From this step on, every mutable object is uncertain.
    pub unchecked_from: Option<Step>,
    /// `None` if the process was killed, or replaced by `exec`.
    pub ending: Option<Ending>,
    pub uncaught: Option<ObjectId>,
    /// Why its recording stopped early.
    pub fault: Option<String>,
    /// A status or signal is known if `ttd record` or a recorded process waited for it.
    pub exit: Option<Exit>,
    pub fatal: Option<Fatal>,
}

impl ProcessInfo {
    pub fn steps(&self) -> Range<Step> {
        let first = self.chunks.first().map(|chunk| chunk.summary.first_step);
        let end = self.chunks.last().map(|chunk| chunk.summary.end_step());
        first.unwrap_or_default()..end.unwrap_or_default()
    }

    /// The position in [`Self::chunks`] of the one that holds `step`.
    pub fn chunk_of(&self, step: Step) -> Option<usize> {
        let position = self.chunks.partition_point(|chunk| chunk.summary.end_step() <= step);
        (self.chunks.get(position)?.summary.first_step <= step).then_some(position)
    }

    pub(super) fn add(&mut self, chunk: ChunkInfo) {
        let summary = &chunk.summary;
        if summary.first_step < self.steps().end {
            return;
        }
        let earlier = self.unchecked_from.filter(|_| !summary.swept);
        self.unchecked_from = earlier.or(summary.unchecked_from);
        self.ending = summary.ending.or(self.ending);
        self.uncaught = summary.uncaught.or(self.uncaught);
        self.chunks.push(chunk);
    }
}
