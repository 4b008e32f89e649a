//! Writes a recording, and looks for secrets in every text on its way to the file.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Deref;
use std::path::Path;

use ttd_format::meta::{Code, Fatal, Process};
use ttd_format::trace::{
    Chunk, Dropped, Exit, Halt, Names, ProcessId, Redaction, SourceHash, Trace, Writer,
};

use crate::error::Result;
use crate::fields;
use crate::finder::Finder;
use crate::rewrite::rewrite;

/// The bytes that a recording spends on listing the first secrets found, which tend to last. If it
/// is killed, the steps that gave them away may have been dropped.
const LISTED_IN_FILE: usize = 6000;

/// A [`Writer`] that lends itself only for questions, so that nothing is written unseen.
pub struct WatchedWriter {
    writer: Writer<File>,
    /// Until the finder is made from them.
    names: Option<Names>,
    finder: Option<Finder>,
    /// How many secrets have been considered for the file's list, and the room left in it.
    considered: usize,
    room: usize,
}

/// What is left of a [`WatchedWriter`].
#[must_use]
pub struct Closed {
    pub result: io::Result<()>,
    pub dropped: Dropped,
    pub secrets: FoundSecrets,
}

/// The secrets that a file may still hold.
#[must_use]
pub struct FoundSecrets {
    finder: Option<Finder>,
    /// The file holds nothing but whole records, so reading those is reading it all.
    is_tidy: bool,
}

impl Deref for WatchedWriter {
    type Target = Writer<File>;

    fn deref(&self) -> &Writer<File> {
        &self.writer
    }
}

impl WatchedWriter {
    /// With no `names`, secrets are kept.
    pub fn new(writer: Writer<File>, names: Option<Names>) -> Self {
        Self { writer, names, finder: None, considered: 0, room: LISTED_IN_FILE }
    }

    /// Does the slow part of starting, which the first write would otherwise do.
    pub fn begin(&mut self) -> Result<()> {
        self.show(|_| Ok(()))
    }

    /// The file says what it is about to hold before it holds it, in case the writer is killed.
    fn show(&mut self, look: impl FnOnce(&mut Finder) -> Result<()>) -> Result<()> {
        if let Some(names) = &self.names {
            (self.finder, self.names) = (Some(Finder::new(names.clone())?), None);
        }
        let Some(finder) = &mut self.finder else { return Ok(()) };
        look(finder)?;
        let found = finder.found_since(&mut self.considered, &mut self.room);
        Ok(finder
            .news()
            .into_iter()
            .chain(found)
            .try_for_each(|news| self.writer.redaction(news))?)
    }

    fn show_texts(&mut self, look: impl FnOnce(&mut Finder)) -> Result<()> {
        self.show(|finder| {
            look(finder);
            Ok(())
        })
    }

    /// Learns from a process's variables, as [`ttd_format::meta::environment`] gives them.
    pub fn environment(&mut self, variables: &[u8]) -> Result<()> {
        self.show_texts(|finder| finder.environment(variables))
    }

    /// Learns what a person typed at a prompt for a password.
    pub fn typed(&mut self, answer: &[u8]) -> Result<()> {
        self.show_texts(|finder| finder.typed(answer))
    }

    pub fn process(&mut self, mut process: Process) -> Result<ProcessId> {
        self.show_texts(|finder| finder.process(&mut process))?;
        Ok(self.writer.process(process)?)
    }

    /// The source stays in the file for as long as its `user` does.
    pub fn source(&mut self, user: Option<ProcessId>, text: &str) -> Result<SourceHash> {
        self.show_texts(|finder| finder.source(text))?;
        let hash = self.writer.source(text)?;
        user.into_iter().for_each(|user| self.writer.keep_source(user, hash));
        Ok(hash)
    }

    /// The code stays in the file for as long as its `user` does.
    pub fn code(&mut self, user: Option<ProcessId>, mut code: Code) -> Result<()> {
        self.show_texts(|finder| finder.code(&mut code))?;
        user.into_iter().for_each(|user| self.writer.keep_next_code(user));
        Ok(self.writer.code(code)?)
    }

    pub fn chunk(&mut self, process: ProcessId, chunk: &Chunk) -> Result<()> {
        self.show(|finder| finder.chunk(process, chunk))?;
        Ok(self.writer.chunk(process, chunk)?)
    }

    pub fn provisional(&mut self, process: ProcessId, chunk: &Chunk) -> Result<()> {
        self.show_texts(|finder| finder.glance(chunk))?;
        Ok(self.writer.provisional(process, chunk)?)
    }

    pub fn fault(&mut self, process: ProcessId, reason: String) -> Result<()> {
        self.show_texts(|finder| finder.text(reason.as_bytes(), fields::FAULT))?;
        Ok(self.writer.fault(process, reason)?)
    }

    pub fn fatal(&mut self, process: ProcessId, mut fatal: Fatal) -> Result<()> {
        self.show_texts(|finder| {
            fields::of_fatal(&mut fatal, |text, kind| finder.text(text.as_bytes(), kind));
        })?;
        Ok(self.writer.fatal(process, fatal)?)
    }

    pub fn exit(&mut self, process: ProcessId, exit: Exit) -> io::Result<()> {
        self.writer.exit(process, exit)
    }

    /// The process will have no more chunks.
    pub fn end_chunks(&mut self, process: ProcessId) {
        self.finder.iter_mut().for_each(|finder| finder.retire(process));
    }

    pub fn retire(&mut self, process: ProcessId) {
        self.writer.retire(process);
    }

    pub fn hurry(&mut self, is_hurried: bool) {
        self.writer.hurry(is_hurried);
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }

    /// Writes the index. If no secret was seen, the trace's redaction is finished with that.
    pub fn finish(mut self) -> Closed {
        let is_clean = self.finder.as_ref().is_some_and(Finder::is_clean);
        let none_removed = is_clean.then(|| Redaction::Finished(Default::default()));
        let settled = none_removed
            .map_or(Ok(()), |redaction| self.writer.redaction(redaction))
            .and_then(|()| self.writer.settle());
        let (dropped, secrets) = (self.writer.dropped(), FoundSecrets::of(self.finder));
        let settled = settled.inspect_err(|error| _ = self.writer.abandon(Halt::of(error)));
        Closed { result: settled.and_then(|()| self.writer.finish().map(drop)), dropped, secrets }
    }

    /// Writes no more, as after an error.
    pub fn abandon(mut self, halt: Halt) -> Closed {
        // Without it the trace still reads as cut short, but may end in a part of a record.
        let is_tidy = self.writer.abandon(halt).is_ok();
        // Provisional chunks may be the last that it holds.
        self.finder.iter_mut().for_each(Finder::skip);
        let secrets = FoundSecrets { is_tidy, ..FoundSecrets::of(self.finder) };
        Closed { result: Ok(()), dropped: self.writer.dropped(), secrets }
    }
}

impl FoundSecrets {
    fn of(finder: Option<Finder>) -> Self {
        Self { finder: finder.filter(|finder| !finder.is_clean()), is_tidy: true }
    }

    /// Copies the trace at `path` without them, to a file from `create`, and says what was
    /// removed. `None` if it holds none, and so needs no copy.
    pub fn copy_without<W: Read + Write + Seek>(
        self,
        path: &Path,
        create: impl FnOnce() -> io::Result<W>,
    ) -> Result<Option<(W, Redaction)>> {
        let Some(mut finder) = self.finder else { return Ok(None) };
        let trace = Trace::open(path)?;
        // A recording that ran out of room may have none for a copy either.
        if !trace.is_indexed() && self.is_tidy {
            finder.catch_up(&trace)?;
            if finder.is_clean() {
                return Ok(None);
            }
        }
        rewrite(finder, &trace, create()?).map(Some)
    }
}
