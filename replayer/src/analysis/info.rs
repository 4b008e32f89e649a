//! What is in a trace, and how its processes ended.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use ttd_format::meta::{Fatal, Shared};
use ttd_format::trace::{
    Exit, ProcessId, ProcessInfo, Redaction, SecretKind, Summary, Trace, TraceError,
};
use ttd_format::{Ending, Step};

use crate::error::Result;
use crate::render::Shown;
use crate::search::{Progress, landmarks};
use crate::state::{SourcePlace, State};
use crate::store::{Event, ProcessEnd, Timeline};

const STACK_SHOWN: usize = 20;

/// `steps` and `first_step` are those of the process that opens by default.
#[derive(Clone, Debug, Serialize)]
pub struct Info {
    pub steps: u64,
    pub first_step: Step,
    pub python: String,
    /// False where the program was cut short or the recorder gave up.
    pub complete: bool,
    /// The file lacks its index, so it was cut short or its recording never finished.
    pub truncated: bool,
    /// Each chunk that fails its checksum or is over a limit.
    pub damage: Vec<String>,
    /// The file's size.
    pub bytes: u64,
    /// `off`, `unfinished` or `finished`.
    pub redaction: &'static str,
    /// How many secrets of each kind were removed.
    pub redacted: BTreeMap<SecretKind, u32>,
    /// The file that was read, if its redaction is unfinished and so was done in memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unredacted_file: Option<String>,
    pub processes: Vec<Process>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Process {
    pub process: u32,
    pub pid: u32,
    pub parent_pid: u32,
    pub python: String,
    pub argv: Vec<String>,
    pub directory: String,
    pub steps: u64,
    pub first_step: Step,
    pub complete: bool,
    pub ending: ProcessEnd,
    pub status: Option<i32>,
    pub signal: Option<i32>,
    /// It was still running when the recording ended.
    pub outlived: bool,
    /// It became another program, by `exec`.
    pub replaced: bool,
    pub fatal: Option<Fatal>,
    /// What `ttd share` left out, if this is a copy.
    pub shared: Option<Shared>,
    /// Why the recorder gave up.
    pub fault: Option<String>,
    pub crash: Option<Crash>,
    /// Why the crash could not be read.
    pub damage: Option<String>,
    /// How many `exception` steps it has.
    pub raises: u64,
    pub marks: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Crash {
    pub step: Step,
    #[serde(flatten)]
    pub place: SourcePlace,
    pub exception: Option<Shown>,
    /// The C function that the program died in.
    pub native: Option<String>,
    /// The innermost recorded frames, outermost first.
    pub stack: Vec<SourcePlace>,
}

impl Info {
    pub fn of(trace: &Arc<Trace>) -> Result<Self> {
        let processes = trace.processes().iter().map(|info| Process::of(trace, info));
        let processes = processes.collect::<Result<Vec<_>>>()?;
        let main = processes.iter().find(|process| process.steps > 0).or(processes.first());
        let (redaction, redacted) = match trace.redaction() {
            Redaction::Off => ("off", BTreeMap::new()),
            Redaction::Unfinished(_) => ("unfinished", BTreeMap::new()),
            Redaction::Finished(counts) if trace.original().is_some() => {
                ("unfinished", counts.clone())
            }
            Redaction::Finished(counts) => ("finished", counts.clone()),
        };
        Ok(Self {
            redaction,
            redacted,
            unredacted_file: unredacted_file(trace),
            steps: main.map_or(0, |main| main.steps),
            first_step: main.map_or(Step(0), |main| main.first_step),
            python: main.map_or_default(|main| main.python.clone()),
            complete: processes.first().is_some_and(|first| first.complete)
                && processes.iter().all(|process| process.fault.is_none()),
            truncated: !trace.is_indexed(),
            damage: damage(trace),
            bytes: trace.size(),
            processes,
        })
    }
}

pub(crate) fn unredacted_file(trace: &Trace) -> Option<String> {
    trace.original().map(|original| original.path.display().to_string())
}

fn damage(trace: &Trace) -> Vec<String> {
    let describe = |id: &ProcessId, error: &TraceError| format!("in process {}, {error}", id.0);
    let left_out = trace.original().into_iter().flat_map(|original| &original.damage);
    let mut damage = Vec::from_iter(left_out.map(|(id, error)| describe(id, error)));
    for ProcessInfo { id, chunks, .. } in trace.processes() {
        let errors = chunks.iter().filter_map(|chunk| trace.check(chunk).err());
        damage.extend(errors.map(|error| describe(id, &error)));
    }
    if let count @ 1.. = trace.impossible_chunks() {
        damage.push(format!("chunks left out for step numbers that no run has: {count}"));
    }
    damage
}

impl Process {
    pub(crate) fn of(trace: &Arc<Trace>, info: &ProcessInfo) -> Result<Self> {
        let crash = Crash::of(&Timeline::new(trace, Some(info.id.0))?);
        let total = |count: fn(&Summary) -> u64| {
            info.chunks.iter().map(|chunk| count(&chunk.summary)).fold(0, u64::saturating_add)
        };
        Ok(Self {
            process: info.id.0,
            pid: info.process.pid,
            parent_pid: info.process.parent_pid,
            python: info.process.python.clone(),
            argv: info.process.argv.clone(),
            directory: info.process.directory.clone(),
            steps: total(|summary| summary.steps),
            first_step: info.steps().start,
            complete: info.ending == Some(Ending::Finished) && info.fault.is_none(),
            ending: ProcessEnd::of(info),
            status: if let Some(Exit::Status(status)) = info.exit { Some(status) } else { None },
            signal: if let Some(Exit::Signal(signal)) = info.exit { Some(signal) } else { None },
            outlived: info.exit == Some(Exit::Outlived),
            replaced: info.exit == Some(Exit::Replaced),
            fatal: info.fatal.clone(),
            shared: info.process.shared.clone(),
            fault: info.fault.clone(),
            damage: crash.as_ref().err().map(ToString::to_string),
            crash: crash.unwrap_or_default(),
            raises: total(|summary| summary.raises.into()),
            marks: total(|summary| summary.marks.into()),
        })
    }
}

impl Crash {
    fn of(timeline: &Arc<Timeline>) -> Result<Option<Self>> {
        let Some(step) = landmarks::crash(timeline, &Progress::default())? else { return Ok(None) };
        let state = State::new(timeline, step)?;
        let raised = state.operand()?.filter(|_| state.event() == Event::Raise);
        let exception = raised.map(|raised| Shown::brief(&state, &raised)).transpose()?;
        let native = landmarks::unfinished_native_call(&state)?;
        let innermost = state.frames().skip(state.depth().saturating_sub(STACK_SHOWN));
        let stack = innermost.map(|frame| SourcePlace::of(&frame?)).collect::<Result<_>>()?;
        Ok(Some(Self { step, place: SourcePlace::of(&state.top()?)?, exception, native, stack }))
    }
}
