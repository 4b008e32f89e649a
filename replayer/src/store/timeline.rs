//! The steps of one process.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use ttd_format::meta::Code;
use ttd_format::trace::{Directory, Drift, Halt, ProcessInfo, Summary, Trace};
use ttd_format::{CodeId, FrameId, ObjectId, Step};

use super::{Cache, Changes, Chunk, ProcessEnd};
use crate::error::{Error, Result};
use crate::text::repr::Unicode;

/// The bytes that each of the three caches may hold.
const CACHE_SIZE: usize = 32 << 20;

/// One process of a trace. Its chunks are known by their index in [`ProcessInfo::chunks`].
pub struct Timeline {
    trace: Arc<Trace>,
    process: usize,
    unicode: Unicode,
    chunks: Cache<Chunk>,
    changes: Cache<Changes>,
    directories: Cache<Directory>,
}

/// When objects are uncertain, as far as it concerns one chunk.
pub(crate) struct Drifts {
    intervals: FxHashMap<ObjectId, Vec<Drift>>,
    unchecked_from: Option<Step>,
}

impl Drifts {
    /// The ranges of an object's items that are in doubt at a step.
    pub fn doubts(&self, object: ObjectId, mutable: bool, step: Step) -> Vec<Range<u32>> {
        let is_unchecked = mutable && self.unchecked_from.is_some_and(|from| from <= step);
        let drifts = self.intervals.get(&object).into_iter().flatten();
        let current = drifts.filter(|drift| (drift.since..drift.until).contains(&step));
        current
            .map(|drift| drift.start..drift.end)
            .chain(is_unchecked.then_some(0..u32::MAX))
            .collect()
    }
}

fn no_steps(trace: &Trace) -> Error {
    if trace.halt() == Some(Halt::Bound) { Error::NoRoomForSteps } else { Error::NoSteps }
}

impl Timeline {
    /// The process with this number, or else the first that has steps.
    pub fn new(trace: &Arc<Trace>, process: Option<u32>) -> Result<Arc<Self>> {
        let mut all = trace.processes().iter();
        let process = match process {
            Some(id) => all.position(|info| info.id.0 == id).ok_or(Error::NoSuchProcess(id))?,
            None => all.position(|info| !info.steps().is_empty()).ok_or_else(|| no_steps(trace))?,
        };
        Ok(Arc::new(Self {
            trace: Arc::clone(trace),
            process,
            unicode: Unicode::of_python(&trace.processes()[process].process.python),
            chunks: Cache::new(CACHE_SIZE),
            changes: Cache::new(CACHE_SIZE),
            directories: Cache::new(CACHE_SIZE),
        }))
    }

    pub fn trace(&self) -> &Arc<Trace> {
        &self.trace
    }

    pub fn process(&self) -> &ProcessInfo {
        &self.trace.processes()[self.process]
    }

    pub fn end(&self) -> ProcessEnd {
        ProcessEnd::of(self.process())
    }

    pub fn unicode(&self) -> Unicode {
        self.unicode
    }

    pub fn steps(&self) -> Range<Step> {
        self.process().steps()
    }

    pub fn last_step(&self) -> Step {
        Step(self.steps().end.0.saturating_sub(1))
    }

    /// Whether this is a shared copy that stops before the run did.
    pub fn lacks_end(&self) -> bool {
        self.process().process.shared.as_ref().is_some_and(|shared| shared.end > self.steps().end)
    }

    pub fn code(&self, id: CodeId) -> Result<&Code> {
        Ok(self.trace.code(id)?)
    }

    /// The text of the file that the code is from, if it was recorded.
    pub fn source(&self, code: &Code) -> Result<Option<&str>> {
        Ok(code.source.as_ref().map(|hash| self.trace.source(hash)).transpose()?)
    }

    /// The chunk that holds a step.
    pub fn chunk_of(&self, step: Step) -> Result<usize> {
        self.process().chunk_of(step).ok_or_else(|| match self.steps() {
            steps if steps.is_empty() => no_steps(&self.trace),
            steps if steps.contains(&step) => Error::LostStep(step),
            steps => Error::NoSuchStep { step, first: steps.start, last: self.last_step() },
        })
    }

    /// The chunks that hold any of `steps`, each with those that it holds.
    pub fn chunks_in(
        &self,
        steps: Range<Step>,
    ) -> impl DoubleEndedIterator<Item = (usize, Range<Step>)> {
        let chunks = &self.process().chunks;
        let first = chunks.partition_point(|chunk| chunk.summary.end_step() <= steps.start);
        let end = chunks.partition_point(|chunk| chunk.summary.first_step < steps.end);
        (first..end).filter_map(move |index| {
            let held = self.chunk_steps(index);
            let part = held.start.max(steps.start)..held.end.min(steps.end);
            (!part.is_empty()).then_some((index, part))
        })
    }

    pub fn summary(&self, chunk: usize) -> &Summary {
        &self.process().chunks[chunk].summary
    }

    pub fn chunk_steps(&self, chunk: usize) -> Range<Step> {
        self.summary(chunk).first_step..self.summary(chunk).end_step()
    }

    pub fn directory(&self, chunk: usize) -> Result<Arc<Directory>> {
        self.directories.get(chunk, || {
            let directory = self.trace.directory(&self.process().chunks[chunk])?;
            let Directory { snapshotted, changed, frames, outputs, drifts, raises, .. } =
                &directory;
            let sets = [snapshotted, changed, frames, outputs].map(|set| size_of_val(set.runs()));
            let lists = size_of_val(drifts.as_slice()) + size_of_val(raises.as_slice());
            let far = directory.lookbacks.iter().map(|it| size_of_val(it.touched.runs()));
            let size = size_of::<Directory>() + sets.into_iter().chain(far).sum::<usize>() + lists;
            Ok((directory, size))
        })
    }

    /// Whether the chunk snapshots or changes the object.
    pub fn touches(&self, chunk: usize, object: ObjectId) -> Result<bool> {
        self.touches_any(chunk, [&object].into_iter())
    }

    /// `None` if the chunk touches the object. Otherwise the first of a series of chunks, up to
    /// this one, that do not.
    pub(crate) fn untouched_from(&self, chunk: usize, object: ObjectId) -> Result<Option<usize>> {
        if object >= self.summary(chunk).new_objects.end {
            return Ok(Some(chunk));
        }
        let directory = self.directory(chunk)?;
        let clear = directory.lookbacks.iter().rfind(|it| !it.touched.contains(object.0));
        let earlier = &self.process().chunks[..chunk];
        let first = clear.map_or(chunk, |clear| {
            earlier.partition_point(|earlier| earlier.summary.first_step <= clear.since)
        });
        Ok((!directory.touches(object)).then_some(first))
    }

    pub(crate) fn touches_any<'a>(
        &self,
        chunk: usize,
        objects: impl Iterator<Item = &'a ObjectId>,
    ) -> Result<bool> {
        let mut born = objects.filter(|&&id| id < self.summary(chunk).new_objects.end).peekable();
        if born.peek().is_none() {
            return Ok(false);
        }
        let directory = self.directory(chunk)?;
        Ok(born.any(|&id| directory.touches(id)))
    }

    /// Whether the frame starts in the chunk, or is described in it.
    pub fn has_frame(&self, chunk: usize, frame: FrameId) -> Result<bool> {
        if frame < self.summary(chunk).first_frame {
            return Ok(self.directory(chunk)?.frames.contains(frame.0));
        }
        let next = self.process().chunks.get(chunk + 1);
        Ok(next.is_none_or(|next| frame < next.summary.first_frame))
    }

    pub(crate) fn chunk(&self, index: usize) -> Result<Arc<Chunk>> {
        self.chunks.get(index, || {
            let chunk = self.read_chunk(index)?;
            let size = chunk.size();
            Ok((chunk, size))
        })
    }

    /// For a single pass, which would only push other chunks out of the cache.
    pub(crate) fn read_chunk(&self, index: usize) -> Result<Chunk> {
        let info = &self.process().chunks[index];
        let (events, texts) = (self.trace.events(info)?, self.trace.texts(info)?);
        Ok(Chunk::new(index, self.chunk_steps(index), events, texts))
    }

    pub(crate) fn changes(&self, chunk: usize) -> Result<Arc<Changes>> {
        self.changes.get(chunk, || {
            let changes = Changes::new(&*self.chunk(chunk)?, &self.summary(chunk).new_objects)?;
            let size = changes.size();
            Ok((changes, size))
        })
    }

    /// A change found late is noted where it was found, so this looks ahead.
    pub(crate) fn drifts(&self, chunk: usize) -> Drifts {
        let end = self.chunk_steps(chunk).end;
        let mut intervals = FxHashMap::<_, Vec<_>>::default();
        let mut unchecked_from = self.process().unchecked_from;
        for later in chunk..self.process().chunks.len() {
            let Some(since) = self.summary(later).drift_since.filter(|&since| since < end) else {
                continue;
            };
            let Ok(directory) = self.directory(later) else {
                // Damage hides which objects drifted, so any may have.
                unchecked_from = Some(unchecked_from.map_or(since, |from| from.min(since)));
                continue;
            };
            for drift in directory.drifts.iter().filter(|drift| drift.since < end) {
                intervals.entry(drift.object).or_default().push(*drift);
            }
        }
        Drifts { intervals, unchecked_from }
    }
}
