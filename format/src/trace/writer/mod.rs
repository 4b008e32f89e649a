//! Writes a trace file.

mod bound;

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::mem;

use serde::Serialize;

use super::index::Entry;
use super::record::{self, Block, Kind};
use super::{Chunk, ChunkInfo, Exit, Halt, ProcessId, SourceHash, Trace, VERSION};
use crate::meta::{Code, Fatal, Process};

const ZSTD_LEVEL: i32 = 1;
/// This takes a third of the time on events that compress poorly, such as floats, and leaves them
/// under twice as large. On other events it gains nothing.
const HURRIED_ZSTD_LEVEL: i32 = -20;
const POOR_RATIO: usize = 4;
/// Reading one code costs its batch, while larger batches compress better.
const CODES_IN_BATCH: usize = 128;
/// The zeros kept at the end of a recording, so that a full disk still has room for a [`Halt`].
const RESERVE: usize = 128;

fn pack(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("plain data always serialises")
}

/// A chunk's records, with offsets that count from the first.
struct Compressed {
    records: Vec<u8>,
    info: ChunkInfo,
}

impl Compressed {
    /// `base` is where `out` starts in the file.
    fn append_to(&self, out: &mut Vec<u8>, base: u64) -> ChunkInfo {
        let mut info = self.info.clone();
        for block in [&mut info.events, &mut info.texts, &mut info.directory] {
            block.offset += base + out.len() as u64;
        }
        out.extend_from_slice(&self.records);
        info
    }
}

/// Whatever has been written opens as a trace, finished or not. After an error, write no more,
/// but call [`Self::abandon`].
pub struct Writer<W> {
    file: W,
    /// Records not yet written, which belong at `length`.
    buffer: Vec<u8>,
    length: u64,
    /// How many bytes of provisional records lie past `length`.
    provisional: usize,
    /// How many zeros are to follow the records.
    reserve: usize,
    /// From here on the file holds nothing sound.
    sound_end: u64,
    unfinished: BTreeMap<ProcessId, Compressed>,
    compressor: zstd::bulk::Compressor<'static>,
    is_hurried: bool,
    /// Whether the latest chunk that was not hurried compressed poorly.
    is_dense: bool,
    entries: Vec<Entry>,
    processes: u32,
    sources: HashSet<SourceHash>,
    codes: Vec<Code>,
    bound: Option<bound::Bound>,
}

impl<W: Read + Write + Seek> Writer<W> {
    /// `file` must be empty.
    pub fn new(file: W) -> io::Result<Self> {
        let mut writer = Self {
            file,
            buffer: [&record::MAGIC[..], &VERSION.to_le_bytes()].concat(),
            length: 0,
            provisional: 0,
            reserve: 0,
            sound_end: 0,
            unfinished: BTreeMap::new(),
            compressor: zstd::bulk::Compressor::new(ZSTD_LEVEL)?,
            is_hurried: false,
            is_dense: false,
            entries: Vec::new(),
            processes: 0,
            sources: HashSet::new(),
            codes: Vec::new(),
            bound: None,
        };
        writer.flush()?;
        Ok(writer)
    }

    pub fn process(&mut self, process: Process) -> io::Result<ProcessId> {
        self.process_as(ProcessId(self.processes), process)
    }

    /// For a copy, in which a process keeps its number though earlier ones were dropped.
    pub fn process_as(&mut self, id: ProcessId, process: Process) -> io::Result<ProcessId> {
        self.processes = id.0.saturating_add(1);
        self.enter(Entry::Process(id, process)).map(|()| id)
    }

    /// While hurried, it trades size for speed where that pays.
    pub fn hurry(&mut self, is_hurried: bool) {
        self.is_hurried = is_hurried;
    }

    /// Stores a text unless it is stored already.
    pub fn source(&mut self, text: &str) -> io::Result<SourceHash> {
        let hash = blake3::hash(text.as_bytes()).into();
        if self.sources.insert(hash) {
            let block = self.append(Kind::Source, text.as_bytes())?;
            self.enter(Entry::Source(hash, block))?;
        }
        Ok(hash)
    }

    pub fn code(&mut self, code: Code) -> io::Result<()> {
        self.bound.iter_mut().for_each(|bound| bound.add_code(code.source));
        self.codes.push(code);
        if self.codes.len() < CODES_IN_BATCH { Ok(()) } else { self.append_codes() }
    }

    pub fn chunk(&mut self, process: ProcessId, chunk: &Chunk) -> io::Result<()> {
        self.unfinished.remove(&process);
        self.append_codes()?;
        let info = self.compress(process, chunk)?.append_to(&mut self.buffer, self.length);
        self.enter(Entry::Chunk(info))?;
        self.flush()
    }

    /// Takes over a chunk of another trace, with other texts in place of its own.
    pub fn copy_chunk(
        &mut self,
        process: ProcessId,
        from: &Trace,
        chunk: &ChunkInfo,
        texts: &[u8],
    ) -> io::Result<()> {
        self.append_codes()?;
        let mut copy = |block, kind| {
            let record = from.record(block, kind).map_err(io::Error::other)?;
            io::Result::Ok(record.copy_to(&mut self.buffer, self.length))
        };
        let events = copy(chunk.events, Kind::Events)?;
        let directory = copy(chunk.directory, Kind::Directory)?;
        let (summary, texts) = (chunk.summary.clone(), self.append(Kind::Texts, texts)?);
        self.enter(Entry::Chunk(ChunkInfo { process, summary, events, texts, directory }))?;
        self.flush()
    }

    /// Keeps a process's unfinished chunk at the end of the file, from the next flush until the
    /// process's next chunk. A writer that is killed leaves it behind; one that carries on
    /// writes over it.
    pub fn provisional(&mut self, process: ProcessId, chunk: &Chunk) -> io::Result<()> {
        let compressed = self.compress(process, chunk)?;
        self.unfinished.insert(process, compressed);
        if self.bound.as_ref().is_some_and(|it| self.provisional_size() > it.provisional_room()) {
            self.unfinished.remove(&process);
        }
        self.append_codes()
    }

    fn provisional_size(&self) -> u64 {
        /// More than a chunk's entry takes.
        const ENTRY: usize = 512;
        self.unfinished.values().map(|chunk| (chunk.records.len() + ENTRY) as u64).sum()
    }

    /// Hands all that was added to the operating system.
    pub fn flush(&mut self) -> io::Result<()> {
        self.make_room(false)?;
        let lasting = self.buffer.len();
        for chunk in self.unfinished.values() {
            let entry = pack(&Entry::Chunk(chunk.append_to(&mut self.buffer, self.length)));
            record::append(
                &mut self.buffer,
                self.length,
                &mut self.compressor,
                Kind::Entry,
                &entry,
            )?;
        }
        let records = self.buffer.len();
        // Zeros blank what is left of earlier provisional records.
        self.buffer.resize((records + self.reserve).max(self.provisional), 0);
        self.sound_end = self.length;
        self.file.seek(SeekFrom::Start(self.length))?;
        self.file.write_all(&self.buffer)?;
        self.sound_end += records as u64;
        self.length += lasting as u64;
        self.provisional = self.buffer.len() - lasting;
        self.buffer.clear();
        Ok(())
    }

    pub fn fault(&mut self, process: ProcessId, reason: String) -> io::Result<()> {
        self.enter(Entry::Fault(process, reason))
    }

    pub fn exit(&mut self, process: ProcessId, exit: Exit) -> io::Result<()> {
        self.enter(Entry::Exit(process, exit))
    }

    /// A later one overrides an earlier.
    pub fn redaction(&mut self, redaction: super::Redaction) -> io::Result<()> {
        self.enter(Entry::Redaction(redaction))
    }

    pub fn fatal(&mut self, process: ProcessId, fatal: Fatal) -> io::Result<()> {
        self.enter(Entry::Fatal(process, fatal))
    }

    pub fn halt(&mut self, halt: Halt) -> io::Result<()> {
        self.enter(Entry::Halt(halt))
    }

    /// Says in the file why it ends here, within the room that the file already takes.
    pub fn abandon(&mut self, halt: Halt) -> io::Result<()> {
        let (mut note, entry) = (Vec::new(), pack(&Entry::Halt(halt)));
        record::append(&mut note, self.sound_end, &mut self.compressor, Kind::Entry, &entry)?;
        // A write that failed may have left entries whose records the note overwrites.
        let rest = self.file.seek(SeekFrom::End(0))?.saturating_sub(self.sound_end);
        note.resize(note.len().max(rest as usize), 0);
        self.file.seek(SeekFrom::Start(self.sound_end))?;
        self.file.write_all(&note)
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.write_index().inspect_err(|error| _ = self.abandon(Halt::of(error)))?;
        Ok(self.file)
    }

    fn write_index(&mut self) -> io::Result<()> {
        self.settle()?;
        // The last steps must not be lost for want of room for the index.
        self.flush()?;
        self.reserve = 0;
        let index = self.append(Kind::Index, &pack(&self.entries))?;
        // The file never shrinks, since a reader may have it mapped.
        let size = self.file.seek(SeekFrom::End(0))?;
        self.flush()?;
        let trailer = self.length.max(size.saturating_sub(record::TRAILER as u64));
        self.file.seek(SeekFrom::Start(trailer))?;
        self.file.write_all(&record::trailer(index))
    }

    fn compress(&mut self, process: ProcessId, chunk: &Chunk) -> io::Result<Compressed> {
        let (mut records, is_hasty) = (Vec::new(), self.is_hurried && self.is_dense);
        if is_hasty {
            self.compressor.set_compression_level(HURRIED_ZSTD_LEVEL)?;
        }
        let events =
            record::append(&mut records, 0, &mut self.compressor, Kind::Events, &chunk.events)?;
        if is_hasty {
            self.compressor.set_compression_level(ZSTD_LEVEL)?;
        } else {
            self.is_dense = records.len() * POOR_RATIO > chunk.events.len();
        }
        let mut append =
            |kind, raw| record::append(&mut records, 0, &mut self.compressor, kind, raw);
        let directory = pack(&chunk.directory);
        let info = ChunkInfo {
            process,
            summary: chunk.summary.clone(),
            events,
            texts: append(Kind::Texts, &chunk.texts)?,
            directory: append(Kind::Directory, &directory)?,
        };
        Ok(Compressed { records, info })
    }

    fn append_codes(&mut self) -> io::Result<()> {
        if self.codes.is_empty() {
            return Ok(());
        }
        let mut codes = mem::take(&mut self.codes);
        codes.sort_by_key(|code| code.id);
        let block = self.append(Kind::Codes, &pack(&codes))?;
        self.enter(Entry::Codes(codes.iter().map(|code| code.id.0.into()).collect(), block))
    }

    fn enter(&mut self, mut entry: Entry) -> io::Result<()> {
        if let Entry::Fault(id, _) | Entry::Exit(id, _) | Entry::Fatal(id, _) = entry
            && !self.has_process(id)
        {
            return Ok(());
        }
        let packed = pack(&entry);
        let start = self.append(Kind::Entry, &packed)?.offset;
        if let Some(bound) = &mut self.bound {
            bound.add(&mut entry, start..self.length + self.buffer.len() as u64, packed.len());
        }
        self.entries.push(entry);
        Ok(())
    }

    fn append(&mut self, kind: Kind, raw: &[u8]) -> io::Result<Block> {
        record::append(&mut self.buffer, self.length, &mut self.compressor, kind, raw)
    }
}
