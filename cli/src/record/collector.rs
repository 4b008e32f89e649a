//! Drains every process's shared buffer into the trace file.

use std::collections::HashMap;
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use ttd_format::meta::{Announcement, Origin, Process};
use ttd_format::trace::{Chunk, ChunkBuilder, Dropped, Exit, Item, Names, ProcessId, Writer};
use ttd_redact::WatchedWriter;
use ttd_ring::{Consumer, Hub, Report};

use super::output::{Output, Saved, halt_for, unwritable};
use super::sources::{Interpreters, Sources};
use super::{os, say};

/// How often the collector looks for slow writers and ended processes.
const TICK: Duration = Duration::from_millis(50);
/// How much of the run, at most, is lost if the collector is killed.
const SAVE_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Outcome {
    pub saved: Option<Saved>,
    pub processes: usize,
    pub steps: u64,
    pub dropped: Dropped,
    /// The recording stopped early, and a warning has said why.
    pub failed: bool,
}

/// One process that is being recorded.
struct Feed {
    consumer: Consumer,
    builder: ChunkBuilder,
    /// Known from its first announcement on.
    id: Option<ProcessId>,
    executable: String,
    sources: Sources,
    has_unsaved: bool,
    has_ending: bool,
    has_fault: bool,
    is_replaced: bool,
    /// Nothing more will come from it.
    is_over: bool,
}

pub struct Collector<'a> {
    hub: &'a Hub,
    output: Output,
    writer: WatchedWriter,
    interpreters: Interpreters,
    /// The latest sources of each file in any process, for a fork that outlived its parent.
    sources: Sources,
    /// The latest process under each pid, which `exec` passes on.
    pids: HashMap<u32, ProcessId>,
    processes: usize,
    steps: u64,
    has_warned: bool,
}

/// However the collector stops, no producer may be left waiting for it.
struct Closing<'a>(&'a Hub);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl<'a> Collector<'a> {
    /// Secrets are kept if `secret_names` is `None`.
    pub fn new(
        hub: &'a Hub,
        secret_names: Option<Names>,
        output: Output,
        max_size: u64,
    ) -> Result<Self> {
        let writer = output
            .file()
            .and_then(|file| Writer::bounded(file, max_size))
            .map_err(|error| unwritable(output.name(), error.into()))?;
        Ok(Self {
            hub,
            output,
            writer: WatchedWriter::new(writer, secret_names),
            interpreters: Interpreters::default(),
            sources: Sources::default(),
            pids: HashMap::new(),
            processes: 0,
            steps: 0,
            has_warned: false,
        })
    }

    /// Collects until the hub is closed, by when `program` holds the program's pid and status.
    /// If `is_unwanted` is set by then, it leaves no file.
    pub fn run(
        mut self,
        program: &OnceLock<(u32, ExitStatus)>,
        is_unwanted: &AtomicBool,
    ) -> Outcome {
        let _closing = Closing(self.hub);
        os::keep_freed_memory();
        let collected = self.collect(program, is_unwanted);
        if is_unwanted.load(SeqCst) {
            self.output.discard();
            return Outcome::default();
        }
        let Self { mut output, writer, processes, steps, has_warned, .. } = self;
        let closed = match &collected {
            Ok(()) => writer.finish(),
            Err(error) => writer.abandon(halt_for(error)),
        };
        let result =
            collected.and(closed.result.map_err(Into::into)).and_then(|()| output.restore());
        if let Err(error) = &result {
            let sequel = if program.get().is_none() { "; the program runs on" } else { "" };
            say(format_args!(
                "stopped recording to {}: {error:#}{sequel}",
                output.name().display()
            ));
        }
        let name = output.name().to_owned();
        let saved = output.close(closed.secrets);
        if let Some(Saved { path, failure: Some(error), .. }) = &saved {
            say(format_args!(
                "cannot finish {}: {error:#}; commands read it from {}, which may hold secrets, \
                 and `ttd share` makes a copy without them",
                name.display(),
                path.display()
            ));
        }
        Outcome {
            saved,
            processes,
            steps,
            dropped: closed.dropped,
            failed: has_warned || result.is_err(),
        }
    }

    fn collect(
        &mut self,
        program: &OnceLock<(u32, ExitStatus)>,
        is_unwanted: &AtomicBool,
    ) -> Result<()> {
        let mut feeds = Vec::new();
        self.writer.begin()?;
        let (mut next_check, mut next_save) = (Instant::now() + TICK, Instant::now() + TICK);
        loop {
            self.hub.wait(TICK);
            let (now, is_last_round) = (Instant::now(), self.hub.is_closed());
            if is_unwanted.load(SeqCst) {
                return Ok(());
            }
            // Taken first, so that all the processes that they speak of have arrived.
            let reports = self.hub.reports();
            self.admit(&mut feeds)?;
            for report in &reports {
                if let &Report::Reaped { pid, .. } = report {
                    feeds
                        .iter_mut()
                        .for_each(|feed| feed.is_over |= feed.consumer.pid() == Some(pid));
                }
            }
            if now >= next_check || is_last_round {
                next_check = now + TICK;
                feeds.iter_mut().for_each(|feed| feed.is_over |= feed.consumer.has_ended());
            }
            // In order of arrival, so that a parent's sources are known before its fork's codes.
            for position in 0..feeds.len() {
                let (earlier, rest) = feeds.split_at_mut(position);
                self.drain(&mut rest[0], earlier)?;
            }
            for feed in feeds.extract_if(.., |feed| feed.is_over || is_last_round) {
                // Those that last to the end have the newest steps, whatever their order here.
                let id = feed.id.filter(|_| !is_last_round);
                self.retire(feed)?;
                id.into_iter().for_each(|id| self.writer.retire(id));
            }
            reports.into_iter().try_for_each(|report| self.note(report))?;
            if is_last_round {
                break;
            }
            if now >= next_save {
                next_save = now + SAVE_INTERVAL;
                self.save(&mut feeds)?;
                self.pids.retain(|_, id| self.writer.has_process(*id));
                self.sources.retain(|hash| self.writer.has_source(hash));
            }
        }
        if let Some((pid, status)) = program.get()
            && let Some(&id) = self.pids.get(pid)
        {
            self.writer.exit(id, os::exit_of(*status))?;
        }
        Ok(())
    }

    fn note(&mut self, report: Report) -> Result<()> {
        match report {
            Report::Reaped { pid, status } => {
                if let Some(id) = self.pids.remove(&pid) {
                    self.writer.exit(id, os::exit_of_raw(status))?;
                }
                Ok(())
            }
            Report::Unrecorded { pid, error } => {
                let id = self.writer.process(Process { pid, ..Process::default() })?;
                self.writer.retire(id);
                let error = std::io::Error::from_raw_os_error(error.into());
                self.fault(id, format!("cannot make its shared buffer: {error}"))
            }
        }
    }

    /// Workers tend to fail alike, so only the first fault is spoken of. `ttd info` has them all.
    fn fault(&mut self, id: ProcessId, reason: String) -> Result<()> {
        if !std::mem::replace(&mut self.has_warned, true) {
            let reason = ttd_replayer::text::inert(&reason);
            say(format_args!("stopped recording process {}: {reason}; it runs on", id.0));
        }
        Ok(self.writer.fault(id, reason)?)
    }

    fn admit(&mut self, feeds: &mut Vec<Feed>) -> Result<()> {
        let arrivals = self.hub.accept()?;
        // A program that has started one child will probably start more.
        if !arrivals.is_empty() && self.processes > 0 && !self.hub.is_closed() {
            self.hub.expect_process();
        }
        for consumer in arrivals {
            // A pid that attaches again has called `exec`.
            for feed in feeds.iter_mut() {
                feed.is_over |= consumer.pid().is_some() && feed.consumer.pid() == consumer.pid();
            }
            self.processes += 1;
            feeds.push(Feed {
                consumer,
                builder: ChunkBuilder::default(),
                id: None,
                executable: String::new(),
                sources: Sources::default(),
                has_unsaved: false,
                has_ending: false,
                has_fault: false,
                is_replaced: false,
                is_over: false,
            });
        }
        Ok(())
    }

    fn drain(&mut self, feed: &mut Feed, earlier: &[Feed]) -> Result<()> {
        let (mut items, mut fed) = (Vec::new(), Ok(()));
        self.writer.hurry(feed.consumer.is_behind());
        feed.consumer.drain(|bytes| {
            feed.has_unsaved = true;
            fed = fed.and_then(|()| feed.builder.feed(bytes, &mut items));
        });
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        feed.builder.stamp(now.as_millis() as u64);
        for item in items {
            match item {
                Item::Announcement(announcement) => self.hear(feed, announcement, earlier)?,
                Item::Chunk(chunk) => self.store(feed, &chunk)?,
            }
        }
        // A recorder that gives up may have been in the middle of a token's values.
        if let Err(error) = fed {
            feed.is_over = true;
            if !feed.has_fault {
                let id = self.id(feed)?;
                self.fault(id, error.to_string())?;
            }
        }
        Ok(())
    }

    fn hear(
        &mut self,
        feed: &mut Feed,
        announcement: Announcement,
        earlier: &[Feed],
    ) -> Result<()> {
        match announcement {
            Announcement::Process(process) => {
                if process.forked {
                    let pid = Some(process.parent_pid);
                    let parent = earlier.iter().rfind(|other| other.consumer.pid() == pid);
                    feed.sources = parent.map_or(&self.sources, |parent| &parent.sources).clone();
                }
                feed.executable.clone_from(&process.executable);
                self.introduce(feed, process)?;
            }
            Announcement::Source { file, bytes, origin } => {
                let text =
                    self.interpreters.text(&bytes, origin == Origin::Typed, &feed.executable);
                feed.sources.add(&file, text, origin);
                self.sources.learn(&file, &feed.sources);
            }
            Announcement::Code(mut code) => {
                let found = feed.sources.find(&mut code, &mut self.interpreters, &feed.executable);
                if let Some(version) = found {
                    code.source =
                        version.stored.get().copied().filter(|hash| self.writer.has_source(hash));
                    if code.source.is_none() {
                        let hash = self.writer.source(feed.id, version.text())?;
                        code.source = Some(*version.stored.get_or_init(|| hash));
                    }
                }
                self.writer.code(feed.id, *code)?;
            }
            Announcement::Fault(reason) => {
                let id = self.id(feed)?;
                (feed.has_fault, feed.is_over) = (true, true);
                self.fault(id, reason)?;
            }
            Announcement::Environment(variables) => self.writer.environment(&variables)?,
            Announcement::Typed(answer) => self.writer.typed(&answer)?,
            Announcement::Exec { is_under_way } => feed.is_replaced = is_under_way,
        }
        Ok(())
    }

    fn introduce(&mut self, feed: &mut Feed, process: Process) -> Result<ProcessId> {
        let id = self.writer.process(process)?;
        self.pids.extend(feed.consumer.pid().map(|pid| (pid, id)));
        Ok(*feed.id.insert(id))
    }

    fn id(&mut self, feed: &mut Feed) -> Result<ProcessId> {
        feed.id.map_or_else(|| self.introduce(feed, Process::default()), Ok)
    }

    fn store(&mut self, feed: &mut Feed, chunk: &Chunk) -> Result<()> {
        let id = self.id(feed)?;
        self.writer.chunk(id, chunk)?;
        if let Some(count) = self.writer.wants_fresh(id) {
            feed.consumer.ask_for_fresh(count);
        }
        self.steps += chunk.summary.steps;
        feed.has_ending |= chunk.summary.ending.is_some();
        if self.steps > 0 { self.output.reveal() } else { Ok(()) }
    }

    fn retire(&mut self, mut feed: Feed) -> Result<()> {
        if let Some(chunk) = feed.builder.unfinished() {
            self.store(&mut feed, &chunk)?;
        }
        let Some(id) = feed.id else { return Ok(()) };
        self.writer.end_chunks(id);
        if feed.is_replaced {
            self.pids.retain(|_, other| *other != id);
            self.writer.exit(id, Exit::Replaced)?;
        } else if let Some(fatal) = feed.consumer.pid().and_then(|pid| self.hub.last_words(pid))
            // A handler may have let it live after all.
            && feed.is_over
        {
            self.writer.exit(id, Exit::Signal(fatal.signal))?;
            self.writer.fatal(id, fatal)?;
        } else if !feed.is_over && !feed.has_ending {
            self.writer.exit(id, Exit::Outlived)?;
        }
        Ok(())
    }

    /// Writes the unfinished chunks provisionally.
    fn save(&mut self, feeds: &mut [Feed]) -> Result<()> {
        let (mut has_news, mut has_steps) = (false, false);
        for feed in feeds {
            if std::mem::take(&mut feed.has_unsaved)
                && let Some((id, chunk)) = feed.id.zip(feed.builder.unfinished())
            {
                self.writer.provisional(id, &chunk)?;
                has_news = true;
                has_steps |= chunk.summary.steps > 0;
            }
        }
        if has_news {
            self.writer.flush()?;
        }
        if has_steps { self.output.reveal() } else { Ok(()) }
    }
}
