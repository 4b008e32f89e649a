//! The trace file: checksummed, compressed records, appended as they come, then an index.
//!
//! ```
//! use std::io::Cursor;
//! use ttd_format::meta::Process;
//! use ttd_format::trace::{ChunkBuilder, Trace, Writer};
//! use ttd_format::{Encoder, FrameId, Step, Token};
//!
//! let mut encoder = Encoder::new(Vec::new());
//! encoder.put(Token::Chunk { first_step: Step(0), next_frame: FrameId(0), fresh: true });
//! encoder.put(Token::Line { at: 7 });
//!
//! let mut writer = Writer::new(Cursor::new(Vec::new()))?;
//! let process = writer.process(Process::default())?;
//! for chunk in ChunkBuilder::split(&encoder.sink)? {
//!     writer.chunk(process, &chunk)?;
//! }
//! let trace = Trace::from_bytes(writer.finish()?.into_inner())?;
//! let chunk = &trace.processes()[0].chunks[0];
//! assert_eq!(chunk.summary.steps, 1);
//! assert_eq!(trace.events(chunk)?, encoder.sink);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builder;
mod chunk;
mod contents;
mod id_set;
mod index;
mod lookback;
mod reader;
mod record;
mod redaction;
mod retention;
mod writer;

pub use builder::{BuildError, ChunkBuilder, Item};
pub use chunk::{Chunk, Directory, Drift, Raise, Sample, Summary, Texts};
pub use id_set::IdSet;
pub use index::{ChunkInfo, Exit, Halt, ProcessId, ProcessInfo, SourceHash};
pub use lookback::Lookback;
pub use reader::{Original, Trace, is_trace};
pub use record::Damage;
pub use redaction::{Names, Pending, Redaction, SecretKind};
pub use retention::Dropped;
pub use writer::Writer;

/// The version of the format that this crate writes. Each only adds to the one before, so one
/// reader serves them all.
pub const VERSION: u32 = 2;

/// The most bytes that a record, and so a chunk, a source or the index, holds uncompressed.
pub const MAX_RECORD: usize = 256 << 20;

/// The most texts in one chunk.
pub const MAX_TEXTS: usize = 1 << 24;

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the file is not a ttd trace")]
    NotATrace,
    #[error("the trace has format version {0}, newer than version {VERSION}, which this ttd reads")]
    Newer(u32),
    #[error("the chunk from step {first_step} is damaged: {damage}")]
    DamagedChunk { first_step: crate::Step, damage: Damage },
    #[error("the table that holds code {0} is damaged: {1}")]
    DamagedCode(crate::CodeId, Damage),
    #[error("a source file in the trace is damaged: {0}")]
    DamagedSource(Damage),
    #[error("the trace's index is damaged: {0}")]
    DamagedIndex(Damage),
    #[error("the trace lacks code {0}")]
    MissingCode(crate::CodeId),
    #[error("the trace lacks a source file")]
    MissingSource,
}
