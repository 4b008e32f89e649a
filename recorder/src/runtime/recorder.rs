//! The recorder's state, and its life: start, fork, fault and end.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Once, RwLock};

use ttd_format::meta::{Announcement, Process};
use ttd_format::{Ending, FrameId, Token};
use ttd_ring::{Producer, Report, Reporter, Settings};

use super::admit::Typed;
use super::follow::{self, Followed};
use super::output::LatestSteps;
use super::stacks::Stacks;
use crate::cpython::evaluator::{self, Evaluator};
use crate::cpython::global::Exclusive;
use crate::cpython::{Frame, Obj};
use crate::heap::callees::Callees;
use crate::heap::{Environment, FULL, Handle, Heap, Limits, Seen, Watchers};
use crate::instrument::NewProbe;
use crate::instrument::unit::{self, MARKS, Unit};
use crate::log::Log;
use crate::select::Selection;

pub struct Recorder {
    /// The innermost recorded frame of the current strand.
    pub(super) top: Frame,
    /// The next checkpoint has more to do than usual.
    pub(super) needs_catch_up: bool,
    /// Unrecorded code has run since the heap was last told so.
    pub(super) unrecorded_ran: bool,
    /// The heap can still afford to compare everything at every step.
    pub(super) sweeps_every_step: bool,
    pub(super) heap: Heap,
    pub(super) stacks: Stacks,
    /// What the latest frame to return into unrecorded code could have shared with it.
    pub(super) handed_over: Vec<Handle>,
    /// A list whose edit has been logged ahead, and is about to reach its stand-in.
    pub(super) edited: Obj,
    /// An object whose write will be logged as it ends, and the frame that is making it.
    pub(super) pending_write: (Obj, Frame),
    /// A buffer for what unrecorded code is about to get.
    pub(super) roots: Vec<Obj>,
    /// A buffer for the items that an edit adds.
    pub(super) values: Vec<Seen>,
    pub(super) typed: Typed,
    pub(super) callees: Callees,
    pub(super) selection: Selection,
    pub(super) latest_steps: LatestSteps,
    pub(super) followed: Followed,
    pub(super) hooks: Hooks,
    process: Process,
    /// It has no log yet. A child process attaches only if it runs recorded code.
    pub(super) is_unattached: bool,
}

/// The functions of `hooks` that the recorder hands to CPython, or calls to install more.
#[derive(Clone, Copy)]
pub struct Hooks {
    pub evaluator: Evaluator,
    pub new_probe: NewProbe,
    /// Readies the interpreter for a unit's copy, which this function is the first to run.
    pub prepare_copy: fn(&Unit, Obj),
    pub watchers: Watchers,
}

/// What any thread may use, with or without the GIL, even once this process has stopped recording.
pub struct Session {
    pub path: PathBuf,
    pub reporter: Reporter,
}

/// It never waits, as a signal handler or a fresh fork may be asking.
pub fn session() -> Option<Arc<Session>> {
    SESSION.try_read().ok()?.clone()
}

fn set_session(session: Option<Session>) {
    if let Ok(mut current) = SESSION.write() {
        *current = session.map(Arc::new);
    }
}

static SESSION: RwLock<Option<Arc<Session>>> = RwLock::new(None);
/// The latest recording's selection, by which the marks on skipped code still hold.
static SELECTION: Exclusive<Selection> = Exclusive::new();
static RECORDER: Exclusive<Recorder> = Exclusive::new();
static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

/// Runs `work` unless nothing is being recorded. A panic stops the recording, not the program.
#[inline(always)]
pub fn with_recorder<R>(work: impl FnOnce(&mut Recorder) -> R) -> Option<R> {
    RECORDER.lend(
        #[inline(always)]
        |recorder| match catch_unwind(AssertUnwindSafe(
            #[inline(always)]
            || work(recorder),
        )) {
            Ok(result) => Some(result),
            Err(_) => {
                recorder.give_up_after_panic();
                None
            }
        },
    )?
}

/// Runs `work` if this process has a log.
pub fn if_attached<R>(work: impl FnOnce(&mut Recorder) -> R) -> Option<R> {
    with_recorder(|recorder| (!recorder.is_unattached).then(|| work(recorder))).flatten()
}

/// For [`super::quick`], whose work can neither panic nor lead back here.
#[inline(always)]
pub fn quickly(work: impl FnOnce(&mut Recorder) -> Option<()>) -> Option<()> {
    // SAFETY: the quick way runs no Python code and frees no object, so no hook is called.
    #[expect(unsafe_code, reason = "every step takes this way, and a noted loan would slow it")]
    let result = unsafe { RECORDER.lend_briefly(work) };
    result?
}

/// When a recording starts.
pub enum Start {
    /// With the interpreter. This is the program's text, if that comes from standard input.
    AtLaunch(Option<Vec<u8>>),
    /// While the program runs, which has joined the session with this.
    Midway(Producer),
}

pub fn start(
    session: Session,
    settings: &Settings,
    selection: Selection,
    process: Process,
    start: Start,
    hooks: Hooks,
) {
    static PREPARED: Once = Once::new();
    let is_unattached = matches!(start, Start::AtLaunch(_));
    PREPARED.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            if let Ok(mut last) = LAST_PANIC.lock() {
                *last = panic.to_string().replace('\n', " ");
            }
        }));
    });
    set_session(Some(session));
    unit::start_recording();
    let earlier = SELECTION.take().and_then(|earlier| earlier.reuse_for(&selection));
    let selection = earlier.unwrap_or_else(|| {
        MARKS.forget_skipped();
        selection
    });
    let is_program = is_unattached && process.parent_pid == settings.collector_pid;
    let (log, input) = match start {
        Start::AtLaunch(input) => {
            (Log::new(Producer::detached(), 0, FrameId(1), settings.max_size), input)
        }
        Start::Midway(producer) => {
            (open_log(Log::new(producer, 0, follow::FIRST_CALL, settings.max_size), &process), None)
        }
    };
    let environment = match settings.keeps_environment {
        true => Environment::kept(),
        false => Environment::left_out(!is_unattached),
    };
    RECORDER.put(Recorder {
        top: Frame::NONE,
        needs_catch_up: true,
        unrecorded_ran: false,
        sweeps_every_step: true,
        heap: Heap::new(
            log,
            Limits { items: settings.max_items, text: settings.max_text },
            hooks.watchers,
            environment,
        ),
        stacks: Stacks::default(),
        handed_over: Vec::new(),
        edited: Obj::NULL,
        pending_write: (Obj::NULL, Frame::NONE),
        typed: Typed::new(input),
        roots: Vec::new(),
        values: Vec::new(),
        callees: Callees::default(),
        selection,
        latest_steps: LatestSteps::default(),
        followed: Followed::new(!is_unattached),
        hooks,
        process,
        is_unattached,
    });
    evaluator::install(hooks.evaluator);
    if is_program {
        with_recorder(Recorder::attach);
    }
}

/// Ends a recording that started midway, and frees what it held.
pub fn stop(is_wanted: bool, uncaught: Option<Obj>) {
    with_recorder(|recorder| {
        if is_wanted {
            recorder.end_log(Ending::Finished, uncaught);
        }
    });
    if let Some(mut recorder) = RECORDER.take() {
        recorder.close();
        SELECTION.put(recorder.selection);
    }

    set_session(None);
}

fn open_log(mut log: Log, process: &Process) -> Log {
    log.announce(&Announcement::Process(process.clone()));
    log.announce(&Announcement::Environment(ttd_format::meta::environment()));
    log.start_chunk(true);
    log.producer().publish();
    log
}

/// This process is a new child, which must leave its parent's log alone.
pub fn after_fork() {
    with_recorder(|recorder| {
        *recorder.heap.log.producer() = Producer::detached();
        (recorder.is_unattached, recorder.needs_catch_up) = (true, true);
        let process = &mut recorder.process;
        (process.parent_pid, process.pid, process.forked) = (process.pid, std::process::id(), true);
    });
}

impl Recorder {
    /// Gives this process a log of its own, in which everything is described anew.
    #[cold]
    pub fn attach(&mut self) {
        self.is_unattached = false;
        let Some(session) = session() else { return };
        let producer = match Producer::attach(&session.path) {
            Ok(producer) => producer,
            Err(error) => {
                let error = error.raw_os_error().unwrap_or(libc::EIO) as u16;
                session.reporter.send(Report::Unrecorded { pid: self.process.pid, error });
                return self.close();
            }
        };
        self.latest_steps = LatestSteps::default();
        let Log { chunk, next_frame, max_size, .. } = self.heap.log;
        self.heap.restart(open_log(Log::new(producer, chunk, next_frame, max_size), &self.process));
        self.stacks.forget_heap();
        self.handed_over.clear();
        self.sweeps_every_step = true;
    }

    /// The innermost recorded frame of the current strand.
    #[inline(always)]
    pub fn top(&self) -> Frame {
        self.top
    }

    /// Code that is not recorded has run, or is about to.
    #[inline(always)]
    pub fn note_unrecorded(&mut self) {
        (self.unrecorded_ran, self.needs_catch_up) = (true, true);
        self.heap.raise_guards();
    }

    /// Lets the collector read all that has been written.
    #[inline(always)]
    pub fn publish(&mut self) {
        self.heap.log.producer().publish();
    }

    pub fn announce(&mut self, announcement: &Announcement) {
        self.heap.log.announce(announcement);
    }

    /// The program has set these variables, given as by [`ttd_format::meta::environment`].
    pub fn note_variables(&mut self, variables: Vec<u8>) {
        self.heap.environment.add(&variables);
        if !self.is_unattached {
            self.announce(&Announcement::Environment(variables));
        }
    }

    /// For tests: a fault between a token and its values.
    pub fn fail(&mut self) -> ! {
        self.heap.log.put(Token::Mark);
        panic!("asked to fail")
    }

    /// Brings the log up to date with every object, as the process may be about to end.
    pub fn sweep(&mut self) {
        self.heap.log.cancel_step();
        self.finish_pending();
        self.heap.sweep();
        self.heap.drain(false);
    }

    pub fn finish(&mut self, ending: Ending, uncaught: Option<Obj>) {
        self.end_log(ending, uncaught);
        self.close();
    }

    /// Compares everything a last time and ends the log.
    fn end_log(&mut self, ending: Ending, uncaught: Option<Obj>) {
        if !self.is_unattached {
            self.sweep();
            if let Some(exception) = uncaught {
                let seen = self.heap.see(exception, FULL);
                self.heap.drain(false);
                self.heap.log.put(Token::Uncaught);
                self.heap.write(seen);
            }
            self.heap.drain(false);
            self.heap.log.put(Token::End { ending });
        }
    }

    pub fn give_up(&mut self, reason: String) {
        self.heap.log.announce(&Announcement::Fault(reason));
        self.heap.log.put(Token::End { ending: Ending::GaveUp });
        self.close();
    }

    #[cold]
    #[inline(never)]
    fn give_up_after_panic(&mut self) {
        let panic = LAST_PANIC.lock().map(|last| last.clone()).unwrap_or_default();
        self.give_up(format!("the recorder {panic}"));
    }

    /// Lets the program run on alone. Checkpoints in frames that have started do nothing.
    pub fn close(&mut self) {
        self.heap.log.producer().publish();
        *self.heap.log.producer() = Producer::detached();
        evaluator::uninstall();
        RECORDER.close();
    }
}
