//! Writes a trace file.

use std::collections::HashSet;
use std::io::{self, Seek, SeekFrom, Write};
use std::mem;

use serde::Serialize;

use super::index::Entry;
use super::record::{self, Block, Kind};
use super::{Chunk, ChunkInfo, Exit, ProcessId, SourceHash, VERSION};
use crate::meta::{Code, Process};

const ZSTD_LEVEL: i32 = 1;
/// Reading one code costs its batch, while larger batches compress better.
const CODES_IN_BATCH: usize = 128;

fn pack(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("plain data always serialises")
}

/// Whatever has been written opens as a trace, finished or not. After an error, write no more.
pub struct Writer<W> {
    file: W,
    /// Records not yet written, which belong at `length`.
    buffer: Vec<u8>,
    length: u64,
    /// How many bytes of provisional records lie past `length`.
    provisional: usize,
    compressor: zstd::bulk::Compressor<'static>,
    entries: Vec<Entry>,
    processes: u32,
    sources: HashSet<SourceHash>,
    codes: Vec<Code>,
}

impl<W: Write + Seek> Writer<W> {
    /// `file` must be empty.
    pub fn new(file: W) -> io::Result<Self> {
        let mut writer = Self {
            file,
            buffer: [&record::MAGIC[..], &VERSION.to_le_bytes()].concat(),
            length: 0,
            provisional: 0,
            compressor: zstd::bulk::Compressor::new(ZSTD_LEVEL)?,
            entries: Vec::new(),
            processes: 0,
            sources: HashSet::new(),
            codes: Vec::new(),
        };
        writer.flush()?;
        Ok(writer)
    }

    pub fn process(&mut self, process: Process) -> io::Result<ProcessId> {
        let id = ProcessId(self.processes);
        self.processes += 1;
        self.enter(Entry::Process(id, process)).map(|()| id)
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
        self.codes.push(code);
        if self.codes.len() < CODES_IN_BATCH { Ok(()) } else { self.append_codes() }
    }

    pub fn chunk(&mut self, process: ProcessId, chunk: &Chunk) -> io::Result<()> {
        self.append_codes()?;
        self.append_chunk(process, chunk)?;
        self.flush()
    }

    /// Writes unfinished chunks where the next records will go, so that a writer that is killed
    /// leaves them behind, and one that carries on leaves nothing of them.
    pub fn provisional(
        &mut self,
        chunks: impl IntoIterator<Item = (ProcessId, Chunk)>,
    ) -> io::Result<()> {
        self.append_codes()?;
        let (lasting, entries) = (self.buffer.len(), self.entries.len());
        for (process, chunk) in chunks {
            self.append_chunk(process, &chunk)?;
        }
        self.entries.truncate(entries);
        self.write_buffer(lasting)
    }

    pub fn fault(&mut self, process: ProcessId, reason: String) -> io::Result<()> {
        self.enter(Entry::Fault(process, reason))
    }

    pub fn exit(&mut self, process: ProcessId, exit: Exit) -> io::Result<()> {
        self.enter(Entry::Exit(process, exit))
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.append_codes()?;
        let index = self.append(Kind::Index, &pack(&self.entries))?;
        // The file never shrinks, since a reader may have it mapped.
        let padded = self.buffer.len().max(self.provisional.saturating_sub(record::TRAILER));
        self.buffer.resize(padded, 0);
        self.buffer.extend(record::trailer(index));
        self.flush()?;
        Ok(self.file)
    }

    fn append_chunk(&mut self, process: ProcessId, chunk: &Chunk) -> io::Result<()> {
        let info = ChunkInfo {
            process,
            summary: chunk.summary.clone(),
            events: self.append(Kind::Events, &chunk.events)?,
            texts: self.append(Kind::Texts, &chunk.texts)?,
            directory: self.append(Kind::Directory, &pack(&chunk.directory))?,
        };
        self.enter(Entry::Chunk(info))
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

    fn enter(&mut self, entry: Entry) -> io::Result<()> {
        self.append(Kind::Entry, &pack(&entry))?;
        self.entries.push(entry);
        Ok(())
    }

    fn append(&mut self, kind: Kind, raw: &[u8]) -> io::Result<Block> {
        record::append(&mut self.buffer, self.length, &mut self.compressor, kind, raw)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_buffer(self.buffer.len())
    }

    /// Writes the buffer, of which all past `lasting` is provisional, and blanks what remains of
    /// earlier provisional records.
    fn write_buffer(&mut self, lasting: usize) -> io::Result<()> {
        self.buffer.resize(self.buffer.len().max(self.provisional), 0);
        self.file.seek(SeekFrom::Start(self.length))?;
        self.file.write_all(&self.buffer)?;
        self.length += lasting as u64;
        self.provisional = self.buffer.len() - lasting;
        self.buffer.clear();
        Ok(())
    }
}
