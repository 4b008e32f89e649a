//! A copy of a trace for someone else: small, and silent about the machine that it comes from.
//!
//! Steps, frames, objects and processes keep their numbers. A step that is kept has the stack,
//! values and marks that it had, but for what is visibly dropped or replaced by a label.

mod excerpt;
mod fit;
mod needs;
mod privacy;
mod writer;

use std::collections::BTreeMap;
use std::io::Cursor;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;
use rustc_hash::FxHashSet;
use ttd_format::meta::{Code, Fatal, Process, Shared};
use ttd_format::trace::{ProcessInfo, Trace, TraceError, Writer};
use ttd_format::{CodeId, Step};
use ttd_redact::Shareable;

use crate::error::{Result, refuse};
use crate::search::{Progress, landmarks};
use crate::store::Timeline;
use excerpt::Excerpt;
use fit::Plan;
use needs::Needs;
pub use privacy::{Identity, Privacy};
use writer::ExcerptWriter;

const DROPPED: &str = "<dropped>";

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// In bytes.
    pub max_size: u64,
    /// The only process whose steps are kept.
    pub process: Option<u32>,
    pub from: Option<Step>,
    /// Inclusive.
    pub to: Option<Step>,
    pub drop_text: bool,
    pub drop_sources: bool,
    pub identity: Identity,
}

impl Options {
    pub fn has_range(&self) -> bool {
        self.from.or(self.to).is_some()
    }
}

#[derive(Default)]
pub struct SharedCopy {
    /// A whole trace file.
    pub bytes: Vec<u8>,
    pub parts: Vec<ProcessCopy>,
    /// Each file whose code it holds, with the lines of its source if it holds that too.
    pub files: BTreeMap<String, Option<usize>>,
    pub outputs: u64,
    /// How many objects lost their contents for size.
    pub emptied: usize,
}

/// What a copy holds of one process.
pub struct ProcessCopy {
    pub process: u32,
    pub steps: Range<Step>,
    /// Those of the original.
    pub all_steps: Range<Step>,
    /// The step of the failure, kept or not.
    pub crash: Option<Step>,
}

impl SharedCopy {
    /// It is larger than [`Options::max_size`] only if no copy that was asked for can fit.
    pub fn of(trace: &Shareable, options: Options) -> Result<Self> {
        Copier::new(trace.trace(), options)?.fit()
    }

    /// A few steps, with as much of their objects as is quick to gather.
    pub(crate) fn to_read(
        timeline: &Timeline,
        first: Step,
        last: Step,
        identity: &Identity,
    ) -> Result<Self> {
        let options = Options {
            process: Some(timeline.process().id.0),
            from: Some(first),
            // What a crashing thread was calling may be logged after other threads' steps.
            to: Some(Step(last.0.saturating_add(1000))),
            identity: identity.clone(),
            ..Options::default()
        };
        let plan = Plan { steps: u64::MAX, keeps_other_processes: false, room: 8 << 20 };
        Copier::new(timeline.trace(), options)?.copy(plan)
    }

    pub fn size(&self) -> u64 {
        self.bytes.len() as u64
    }
}

/// The process with this number, else the first that failed, else the first that has steps.
pub(crate) fn failing_process(trace: &Arc<Trace>, process: Option<u32>) -> Result<Arc<Timeline>> {
    for info in trace.processes().iter().filter(|_| process.is_none()) {
        let timeline = Timeline::new(trace, Some(info.id.0))?;
        let is_first = trace.processes().first().is_some_and(|first| first.id == info.id);
        // A pool ends its workers with a signal, which is no failure.
        let may_have_failed = is_first || timeline.end().is_own_failure();
        if may_have_failed && landmarks::crash(&timeline, &Progress::default())?.is_some() {
            return Ok(timeline);
        }
    }
    Timeline::new(trace, process)
}

/// A process whose steps may be kept.
struct Run {
    timeline: Arc<Timeline>,
    steps: Range<Step>,
    crash: Option<Step>,
}

impl Run {
    fn new(timeline: Arc<Timeline>, from: Option<Step>, to: Option<Step>) -> Result<Self> {
        let first = from.unwrap_or(timeline.steps().start);
        let last = to.unwrap_or(Step(u64::MAX)).min(timeline.last_step());
        timeline.chunk_of(first)?;
        timeline.chunk_of(last)?;
        if last < first {
            refuse!(Invalid, "the range ends at step {last}, before its start at step {first}");
        }
        let crash = landmarks::crash(&timeline, &Progress::default())?;
        Ok(Self { timeline, steps: first..Step(last.0 + 1), crash })
    }

    fn excerpt(&self, count: u64) -> Excerpt {
        let crash = self.crash.filter(|crash| self.steps.contains(crash));
        let anchor = crash.unwrap_or(Step(self.steps.end.0 - 1));
        let mut steps = fit::window(self.steps.clone(), anchor, count);
        // Damage may have taken the step that the window starts at.
        if let Some((_, held)) = self.timeline.chunks_in(steps.clone()).next() {
            steps.start = held.start;
        }
        Excerpt { timeline: Arc::clone(&self.timeline), steps, has_crash: crash.is_some() }
    }
}

struct Copier {
    trace: Arc<Trace>,
    options: Options,
    privacy: Privacy,
    /// The one that matters most is first.
    runs: Vec<Run>,
    /// The qualified names of the recorded functions.
    functions: FxHashSet<String>,
    /// The lines of the sources that are dropped, trimmed.
    dropped_lines: FxHashSet<Vec<u8>>,
}

type MemoryWriter = Writer<Cursor<Vec<u8>>>;

impl Copier {
    fn new(trace: &Arc<Trace>, options: Options) -> Result<Self> {
        let main = match options.has_range() {
            true => Timeline::new(trace, options.process)?,
            false => failing_process(trace, options.process)?,
        };
        let main_id = main.process().id;
        let mut runs = vec![Run::new(main, options.from, options.to)?];
        if options.process.is_none() && !options.has_range() {
            for info in trace.processes().iter().filter(|info| info.id != main_id) {
                if !info.steps().is_empty() {
                    runs.push(Run::new(Timeline::new(trace, Some(info.id.0))?, None, None)?);
                }
            }
        }
        let hashes = trace.codes().filter(|_| options.drop_sources).filter_map(|code| code.source);
        let mut dropped_lines = FxHashSet::default();
        for hash in FxHashSet::from_iter(hashes) {
            dropped_lines.extend(trace.source(&hash)?.lines().map(|line| line.trim().into()));
        }
        Ok(Self {
            trace: Arc::clone(trace),
            privacy: Privacy::new(trace, &options.identity)?,
            options,
            runs,
            functions: trace.codes().map(|code| code.qualname.clone()).collect(),
            dropped_lines,
        })
    }

    fn copy(&self, plan: Plan) -> Result<SharedCopy> {
        let mut file = stored(Writer::new(Cursor::new(Vec::new())))?;
        let (mut copy, mut codes) = (SharedCopy::default(), FxHashSet::default());
        let runs = &self.runs[..if plan.keeps_other_processes { self.runs.len() } else { 1 }];
        for info in self.trace.processes() {
            let run = runs.iter().find(|run| run.timeline.process().id == info.id);
            let excerpt = run.map(|run| run.excerpt(plan.steps));
            let steps = excerpt.as_ref().map_or_default(|it| it.steps.clone());
            let crash = run.and_then(|run| run.crash);
            let kept_crash = crash.filter(|crash| steps.contains(crash));
            let id = stored(file.process(self.process(info, kept_crash)))?;
            if let Some(excerpt) = excerpt {
                let needs = Needs::of(&excerpt, plan.room)?;
                ExcerptWriter::write(self, &excerpt, &needs, |chunk| {
                    copy.outputs += u64::from(chunk.summary.outputs);
                    stored(file.chunk(id, &chunk))
                })?;
                copy.emptied += needs.emptied.len();
                codes.extend(needs.codes);
            }
            if let Some(fault) = &info.fault {
                stored(file.fault(id, self.privacy.text(fault)))?;
            }
            if let Some(exit) = info.exit {
                stored(file.exit(id, exit))?;
            }
            if let Some(fatal) = &info.fatal
                && (kept_crash.is_some() || info.steps().is_empty())
            {
                stored(file.fatal(id, self.fatal(fatal.clone())))?;
            }
            copy.parts.push(ProcessCopy { process: id.0, steps, all_steps: info.steps(), crash });
        }
        stored(file.redaction(self.trace.redaction().clone()))?;
        copy.files = self.copy_codes(&codes, &mut file)?;
        copy.bytes = stored(file.finish())?.into_inner();
        Ok(copy)
    }

    fn process(&self, info: &ProcessInfo, crash: Option<Step>) -> Process {
        let (process, earlier) = (&info.process, info.process.shared.as_ref());
        let mut argv = self.privacy.command(&process.argv);
        for argument in argv.iter_mut().skip(1) {
            if self.options.drop_text && !argument.ends_with(".py") {
                *argument = DROPPED.into();
            }
        }
        let inline_source = process.argv.iter().position(|argument| argument == "-c");
        if let Some(source) = inline_source.and_then(|option| argv.get_mut(option + 1))
            && self.options.drop_sources
        {
            *source = DROPPED.into();
        }
        let shared = Shared {
            end: earlier.map_or(info.steps().end, |earlier| earlier.end),
            crash,
            lacks_text: self.options.drop_text || earlier.is_some_and(|it| it.lacks_text),
            lacks_sources: self.options.drop_sources || earlier.is_some_and(|it| it.lacks_sources),
        };
        Process {
            executable: self.privacy.command(std::slice::from_ref(&process.executable)).concat(),
            argv,
            directory: self.privacy.directory(&process.directory),
            shared: Some(shared),
            ..process.clone()
        }
    }

    fn fatal(&self, mut fatal: Fatal) -> Fatal {
        fatal.backtrace.iter_mut().for_each(|frame| *frame = self.privacy.text(frame));
        fatal.scene.calls.iter_mut().for_each(|call| call.file = self.privacy.file(&call.file));
        fatal
    }

    /// Copies every code of the files that ran, so that a breakpoint can be set anywhere in them.
    fn copy_codes(
        &self,
        ran: &FxHashSet<CodeId>,
        file: &mut MemoryWriter,
    ) -> Result<BTreeMap<String, Option<usize>>> {
        let (mut sources, mut files) = (BTreeMap::new(), BTreeMap::new());
        for &id in ran {
            let code = self.trace.code(id)?;
            sources.insert((&code.file, code.source), None);
        }
        for ((path, hash), copied) in &mut sources {
            let hash = hash.filter(|_| !self.options.drop_sources);
            let text = hash.map(|hash| self.trace.source(&hash)).transpose()?;
            *copied = stored(text.map(|text| file.source(&self.privacy.source(text))).transpose())?;
            files.insert(self.privacy.file(path), text.map(|text| text.lines().count()));
        }
        for code in self.trace.codes() {
            let Some(&source) = sources.get(&(&code.file, code.source)) else { continue };
            let mut code = Code { file: self.privacy.file(&code.file), source, ..code.clone() };
            code.constants.iter_mut().for_each(|text| *text = self.privacy.text(text));
            if self.options.drop_sources {
                // A decompiler would give the source back.
                (code.bytecode, code.names, code.constants) = Default::default();
            }
            stored(file.code(code))?;
        }
        Ok(files)
    }

    /// Tracebacks and warnings quote sources, on indented lines.
    fn output(&self, text: &[u8]) -> Vec<u8> {
        static MARGIN_OR_COLOUR: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^[ |]+|\x1b\[[0-9;]*m").expect("valid"));
        let lines = text.split_inclusive(|&byte| byte == b'\n').map(|line| {
            let is_quoted = self.options.drop_sources && line.starts_with(b"  ") && {
                let bare = MARGIN_OR_COLOUR.replace_all(line, b"");
                !bare.trim_ascii().is_empty() && self.dropped_lines.contains(bare.trim_ascii())
            };
            if is_quoted { format!("    {DROPPED}\n").into_bytes() } else { line.to_vec() }
        });
        self.privacy.bytes(&lines.collect::<Vec<_>>().concat()).into()
    }
}

fn stored<T>(result: std::io::Result<T>) -> Result<T> {
    Ok(result.map_err(TraceError::from)?)
}
