//! Reads a trace file. Opening reads only the index; the rest is read when asked for.

use std::collections::{BTreeMap, HashMap};
use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::contents::Contents;
use super::index::Entry;
use super::record::{self, Block, Kind, Record};
use super::{
    ChunkInfo, Damage, Directory, Exit, Halt, MAX_RECORD, ProcessId, ProcessInfo, Redaction,
    SourceHash, Texts, TraceError, VERSION,
};
use crate::CodeId;
use crate::meta::Code;

/// Whether the file starts as a trace of any version does.
pub fn is_trace(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    if path.metadata()?.is_file() {
        File::open(path)?.take(record::MAGIC.len() as u64).read_to_end(&mut start)?;
    }
    Ok(start == record::MAGIC)
}

/// A record that is read at its first use.
struct Lazy<T> {
    block: Block,
    content: OnceLock<Result<T, Damage>>,
}

impl<T> Lazy<T> {
    fn new(block: Block) -> Self {
        Self { block, content: OnceLock::new() }
    }

    fn get(&self, read: impl FnOnce(Block) -> Result<T, Damage>) -> Result<&T, Damage> {
        self.content.get_or_init(|| read(self.block)).as_ref().map_err(|damage| *damage)
    }
}

/// The file that a trace stands in for, which was made from it in memory.
pub struct Original {
    pub path: PathBuf,
    size: u64,
    /// What is wrong with the chunks that were left out.
    pub damage: Vec<(ProcessId, TraceError)>,
}

pub struct Trace {
    contents: Contents,
    original: Option<Original>,
    indexed: bool,
    halt: Option<Halt>,
    impossible_chunks: usize,
    /// The bytes of sources and codes read so far, which are kept.
    kept: AtomicUsize,
    redaction: Redaction,
    processes: Vec<ProcessInfo>,
    sources: HashMap<SourceHash, Lazy<String>>,
    batches: Vec<Lazy<Vec<Code>>>,
    /// Runs of code ids in rising order, each with its batch.
    code_runs: Vec<(Range<u64>, usize)>,
}

impl Trace {
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        if !is_trace(path)? {
            return Err(TraceError::NotATrace);
        }
        let file = File::open(path)?;
        // Asked first, so that a recording which ends meanwhile is not taken for a cut one.
        let is_running = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        let _ = file.unlock();
        Self::new(Contents::map(&file)?, if is_running { Halt::Running } else { Halt::Cut })
    }

    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self, TraceError> {
        Self::new(Contents::Held(Box::new(bytes)), Halt::Cut)
    }

    /// `halt` is why it would lack an index, unless it gives a reason itself.
    fn new(contents: Contents, halt: Halt) -> Result<Self, TraceError> {
        let file = contents.bytes();
        let version = file.strip_prefix(&record::MAGIC).and_then(<[u8]>::first_chunk);
        match version.copied().map(u32::from_le_bytes) {
            Some(1..=VERSION) => {}
            Some(newer) if newer > VERSION => return Err(TraceError::Newer(newer)),
            _ => return Err(TraceError::NotATrace),
        }
        let index = record::index_block(file)
            .and_then(|block| Record::at(file, block, Kind::Index).ok()?.unpack().ok());
        let indexed = index.is_some();
        let entries = index.map_or_else(|| recover(file), Ok).map_err(TraceError::DamagedIndex)?;
        let mut trace = Self {
            contents,
            original: None,
            indexed,
            halt: (!indexed).then_some(halt),
            impossible_chunks: 0,
            kept: AtomicUsize::new(0),
            redaction: Redaction::Off,
            processes: Vec::new(),
            sources: HashMap::new(),
            batches: Vec::new(),
            code_runs: Vec::new(),
        };
        trace.load(entries);
        Ok(trace)
    }

    fn load(&mut self, entries: Vec<Entry>) {
        // Damage may have taken a process's own entry, which leaves its steps readable.
        let mut processes = BTreeMap::<_, ProcessInfo>::new();
        for entry in entries {
            match entry {
                Entry::Process(id, process) => processes.entry(id).or_default().process = process,
                Entry::Chunk(chunk) if !chunk.summary.is_possible() => self.impossible_chunks += 1,
                Entry::Chunk(chunk) => processes.entry(chunk.process).or_default().add(chunk),
                Entry::Fault(id, fault) => processes.entry(id).or_default().fault = Some(fault),
                Entry::Exit(id, exit) => processes.entry(id).or_default().exit = Some(exit),
                Entry::Fatal(id, fatal) => processes.entry(id).or_default().fatal = Some(fatal),
                Entry::Redaction(redaction) => self.redaction.update(redaction),
                Entry::Halt(halt) => self.halt = Some(halt),
                Entry::Source(hash, block) => drop(self.sources.insert(hash, Lazy::new(block))),
                Entry::Codes(ids, block) => {
                    let batch = self.batches.len();
                    self.code_runs.extend(ids.runs().iter().map(|run| (run.clone(), batch)));
                    self.batches.push(Lazy::new(block));
                }
            }
        }
        self.code_runs.sort_unstable_by_key(|(run, _)| run.start);
        if let Some(halt) = self.halt.filter(|_| !self.indexed) {
            for info in processes.values_mut().filter(|info| info.ending.is_none()) {
                info.exit.get_or_insert(Exit::Unseen(halt));
            }
        }
        self.processes =
            processes.into_iter().map(|(id, info)| ProcessInfo { id, ..info }).collect();
    }

    /// Has `copy` make a trace from the sound chunks of this one, which is the file at `path`.
    /// That trace then answers for the file: its size, its damage and whether it is indexed.
    pub fn stand_in<E: From<TraceError>>(
        mut self,
        path: &Path,
        copy: impl FnOnce(&Self) -> Result<Vec<u8>, E>,
    ) -> Result<Self, E> {
        let is_running = self.halt == Some(Halt::Running);
        if is_running {
            // Its writer would move records while they are copied.
            self = Self::new(Contents::Held(Box::new(self.file().to_vec())), Halt::Running)?;
        }
        let chunks = self.processes.iter().flat_map(|info| &info.chunks).filter(|_| !is_running);
        let damage = chunks.filter_map(|it| Some((it.process, self.check(it).err()?))).collect();
        Ok(Self {
            original: Some(Original { path: path.into(), size: self.size(), damage }),
            indexed: self.indexed,
            impossible_chunks: self.impossible_chunks,
            ..Self::from_bytes(copy(&self)?)?
        })
    }

    /// Set if it was made by [`Self::stand_in`].
    pub fn original(&self) -> Option<&Original> {
        self.original.as_ref()
    }

    /// False if the file was cut short or its recording never finished, and so was scanned.
    pub fn is_indexed(&self) -> bool {
        self.indexed
    }

    /// Why it lacks its index, or has lost all of its steps.
    pub fn halt(&self) -> Option<Halt> {
        self.halt
    }

    pub fn redaction(&self) -> &Redaction {
        &self.redaction
    }

    /// For a copy that has had a further redaction, which knows nothing of the first.
    pub fn with_redaction(self, redaction: Redaction) -> Self {
        Self { redaction, ..self }
    }

    /// How many chunks were left out, since no run could have their steps.
    pub fn impossible_chunks(&self) -> usize {
        self.impossible_chunks
    }

    /// The file's size in bytes.
    pub fn size(&self) -> u64 {
        self.original.as_ref().map_or(self.file().len() as u64, |original| original.size)
    }

    /// In order of arrival, so the program's own process is first.
    pub fn processes(&self) -> &[ProcessInfo] {
        &self.processes
    }

    /// A chunk's tokens, for a [`crate::Decoder`]. Chunks are not cached.
    pub fn events(&self, chunk: &ChunkInfo) -> Result<Vec<u8>, TraceError> {
        in_chunk(chunk, self.read(chunk.events, Kind::Events))
    }

    pub fn texts(&self, chunk: &ChunkInfo) -> Result<Texts, TraceError> {
        in_chunk(chunk, self.read(chunk.texts, Kind::Texts).and_then(Texts::parse))
    }

    pub fn directory(&self, chunk: &ChunkInfo) -> Result<Directory, TraceError> {
        let record = self.record(chunk.directory, Kind::Directory);
        in_chunk(chunk, record.and_then(|record| record.unpack()).and_then(Directory::checked))
    }

    /// Tests a chunk's checksums and sizes, without decompressing it.
    pub fn check(&self, chunk: &ChunkInfo) -> Result<(), TraceError> {
        let check =
            |block, kind| in_chunk(chunk, self.record(block, kind).and_then(|it| it.check()));
        check(chunk.events, Kind::Events)?;
        check(chunk.texts, Kind::Texts)?;
        check(chunk.directory, Kind::Directory)
    }

    pub fn code(&self, id: CodeId) -> Result<&Code, TraceError> {
        let number = u64::from(id.0);
        let after = self.code_runs.partition_point(|(run, _)| run.end <= number);
        let run = self.code_runs.get(after).filter(|(run, _)| run.start <= number);
        let &(_, batch) = run.ok_or(TraceError::MissingCode(id))?;
        let codes = self.batch(batch).map_err(|damage| TraceError::DamagedCode(id, damage))?;
        let found = codes.binary_search_by_key(&id, |code| code.id);
        found.map(|position| &codes[position]).map_err(|_| TraceError::MissingCode(id))
    }

    /// Every code that is not damaged. This reads them all.
    pub fn codes(&self) -> impl Iterator<Item = &Code> {
        (0..self.batches.len()).filter_map(|batch| self.batch(batch).ok()).flatten()
    }

    /// The text that a [`Code::source`] names.
    pub fn source(&self, hash: &SourceHash) -> Result<&str, TraceError> {
        let text = self.sources.get(hash).ok_or(TraceError::MissingSource)?.get(|block| {
            String::from_utf8(self.keep(block, Kind::Source)?.bytes()?)
                .map_err(|_| Damage::Malformed)
        });
        text.map(String::as_str).map_err(TraceError::DamagedSource)
    }

    fn batch(&self, batch: usize) -> Result<&Vec<Code>, Damage> {
        self.batches[batch].get(|block| self.keep(block, Kind::Codes)?.unpack())
    }

    /// Only entries that share a record can ask for more than the whole file holds.
    fn keep(&self, block: Block, kind: Kind) -> Result<Record<'_>, Damage> {
        let record = self.record(block, kind)?;
        record.check()?;
        let kept = self.kept.fetch_add(record.raw_length, Relaxed) + record.raw_length;
        (kept <= record::MAX_RATIO * self.file().len()).then_some(record).ok_or(Damage::TooLarge)
    }

    fn read(&self, block: Block, kind: Kind) -> Result<Vec<u8>, Damage> {
        self.record(block, kind)?.bytes()
    }

    pub(super) fn record(&self, block: Block, kind: Kind) -> Result<Record<'_>, Damage> {
        Record::at(self.file(), block, kind).inspect(|it| self.contents.note_read(it.stored.len()))
    }

    fn file(&self) -> &[u8] {
        self.contents.bytes()
    }
}

fn in_chunk<T>(chunk: &ChunkInfo, result: Result<T, Damage>) -> Result<T, TraceError> {
    let first_step = chunk.summary.first_step;
    result.map_err(|damage| TraceError::DamagedChunk { first_step, damage })
}

/// Gathers the sound entries of a file that has no usable index, within the index's size limit.
fn recover(file: &[u8]) -> Result<Vec<Entry>, Damage> {
    let (mut entries, mut room) = (Vec::new(), MAX_RECORD);
    for record in Record::scan(file).filter(|record| record.is(Kind::Entry)) {
        room = room.checked_sub(record.raw_length).ok_or(Damage::TooLarge)?;
        entries.extend(record.unpack::<Entry>());
    }
    Ok(entries)
}
