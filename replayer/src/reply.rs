//! The answers to commands, as data for any front end.
//!
//! [`Shown::text`] is safe to print. Names, paths and source lines are as recorded: a terminal
//! front end passes them through [`crate::render::inert`].

use serde::Serialize;
use ttd_format::{FrameId, ObjectId, Step};

use crate::command::Spec;
use crate::landmarks::Mark;
use crate::queries::{self, Page};
use crate::render::annotation;
use crate::session::Access;
use crate::{Event, Frame, Marks, Result, State, Value, Variable};

/// The characters given to a value that shares the screen with others.
pub const BRIEF: usize = 160;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
pub enum Reply {
    Stop(Stop),
    /// The frame that is now selected.
    Frame(Place),
    Stack {
        /// Outermost first.
        frames: Vec<StackEntry>,
    },
    Listing {
        file: String,
        lines: Vec<SourceLine>,
    },
    Variables {
        variables: Vec<Named>,
        /// Unless these are exact, there may be more variables.
        #[serde(flatten)]
        marks: Marks,
    },
    Value(Shown),
    Displays {
        displays: Vec<Displayed>,
    },
    Disassembly(crate::dis::Disassembly),
    Why {
        links: Vec<crate::why::Link>,
    },
    History(queries::History),
    Log(Page<queries::Logged>),
    Found(Page<queries::Found>),
    Output(Page<queries::Printed>),
    Calls(Page<queries::Called>),
    Exceptions(Page<queries::Raised>),
    BreakpointSet(Breakpoint),
    Breakpoints {
        breakpoints: Vec<Breakpoint>,
    },
    Cleared {
        breakpoints: Vec<Breakpoint>,
    },
    Marks {
        marks: Vec<PlacedMark>,
    },
    Threads {
        threads: Vec<StackRow>,
    },
    Tasks {
        tasks: Vec<StackRow>,
    },
    Processes {
        processes: Vec<ProcessRow>,
    },
    Help {
        commands: Vec<&'static Spec>,
    },
    Quit,
}

/// The step that a move ended at.
#[derive(Clone, Debug, Serialize)]
pub struct Stop {
    #[serde(flatten)]
    pub reason: Reason,
    pub step: Step,
    pub event: Event,
    pub thread: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    pub depth: usize,
    #[serde(flatten)]
    pub place: Place,
    /// What the step returns, yields or raises.
    pub value: Option<Shown>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub displays: Vec<Displayed>,
    #[serde(flatten)]
    pub detail: Option<Detail>,
}

/// What a breakpoint has to say besides its number.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Detail {
    ConditionFailed(String),
    /// The condition held, of a value that unrecorded code may have changed.
    ConditionUncertain,
    Watched(Box<crate::watch::Watched>),
}

impl Stop {
    pub fn at(state: &State, reason: Reason) -> Result<Self> {
        Ok(Self {
            reason,
            detail: None,
            step: state.step(),
            event: state.event(),
            thread: state.thread(),
            task: state.task()?.map(|(_, name)| name),
            depth: state.depth(),
            displays: Vec::new(),
            place: Place::of(&state.top()?)?,
            value: state.operand()?.map(|value| Shown::brief(state, &value)).transpose()?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Reason {
    /// The move went as asked.
    Arrived,
    Breakpoint {
        breakpoint: u32,
    },
    /// The program left a mark here.
    Mark,
    /// The exception raised here ended the program.
    Uncaught,
    /// The program died after this step.
    Died,
    /// The session opened at the first step because the crash or mark could not be read.
    Damaged,
    /// There was nothing to stop at before the recording's first step.
    Start,
    End,
    /// The thread has no earlier step.
    ThreadStart,
    ThreadEnd,
}

/// Where a recorded frame is.
#[derive(Clone, Debug, Serialize)]
pub struct Place {
    pub frame: FrameId,
    pub function: String,
    pub file: String,
    pub line: Option<u32>,
    /// The text of that line.
    pub source: Option<String>,
    /// At an exception, the bytes of `source` that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub underline: Option<std::ops::Range<usize>>,
}

impl Place {
    pub fn of(frame: &Frame<'_>) -> Result<Self> {
        let index = frame.line().and_then(|line| line.checked_sub(1));
        let source =
            frame.source()?.zip(index).and_then(|(text, index)| text.lines().nth(index as usize));
        Ok(Self {
            frame: frame.id,
            function: frame.code.qualname.clone(),
            file: frame.code.file.clone(),
            line: frame.line(),
            source: source.map(Into::into),
            underline: frame
                .line()
                .zip(source)
                .and_then(|(line, text)| frame.underline(line, text)),
        })
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum StackEntry {
    Recorded {
        #[serde(flatten)]
        place: Place,
        selected: bool,
        /// The asyncio task that starts with this frame.
        task: Option<String>,
    },
    Unrecorded {
        function: String,
        file: String,
        line: Option<u32>,
    },
    /// A C function.
    Native {
        function: String,
    },
    /// The signal that killed the process here.
    Signal {
        signal: i32,
    },
}

/// A thread, a greenlet or a task, with its innermost recorded frame.
#[derive(Clone, Debug, Serialize)]
pub struct StackRow {
    pub number: usize,
    pub name: Option<String>,
    pub thread: u32,
    /// When it was last there.
    pub step: Step,
    pub current: bool,
    #[serde(flatten)]
    pub place: Place,
}

#[derive(Clone, Debug, Serialize)]
pub struct ProcessRow {
    pub process: u32,
    pub pid: u32,
    pub parent_pid: u32,
    pub argv: Vec<String>,
    pub steps: u64,
    pub current: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct SourceLine {
    pub line: u32,
    pub text: String,
    pub current: bool,
    pub breakpoint: bool,
    /// At an exception, the bytes of `text` that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub underline: Option<std::ops::Range<usize>>,
}

/// An expression given to `display`, with its value or else the reason why it has none.
#[derive(Clone, Debug, Serialize)]
pub struct Displayed {
    pub expression: String,
    pub value: Option<Shown>,
    pub error: Option<String>,
}

/// A value, rendered.
#[derive(Clone, Debug, Serialize)]
pub struct Shown {
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<ObjectId>,
    /// Includes the marks of the value and of all that it shows.
    pub text: String,
    #[serde(flatten)]
    pub marks: Marks,
    #[serde(flatten)]
    pub(crate) access: Box<Access>,
}

impl Shown {
    /// See [`State::render_pretty`].
    pub fn new(state: &State, value: &Value, budget: usize, width: usize) -> Result<Self> {
        let view = state.view(value)?;
        Ok(Self {
            type_name: view.type_name().into(),
            id: value.as_object(),
            text: state.render_pretty(value, budget, width)?,
            marks: view.marks(),
            access: Access::to(state, value).into(),
        })
    }

    pub fn brief(state: &State, value: &Value) -> Result<Self> {
        Self::new(state, value, BRIEF, usize::MAX)
    }

    /// Marks it if the variable that it was read from is uncertain.
    pub fn through(mut self, variable: &Variable) -> Self {
        if variable.uncertain && !self.marks.uncertain {
            self.marks.uncertain = true;
            self.text += &annotation(Marks::doubted(true));
        }
        self
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Named {
    pub name: String,
    #[serde(flatten)]
    pub value: Shown,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Breakpoint {
    pub number: u32,
    /// It is cleared when it is first hit.
    pub temporary: bool,
    /// The lines that it stops at. A function's name may fit several.
    pub lines: Vec<FileLine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// Which of its hits in the run it stops at, as in `>= 5`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hits: Option<String>,
    /// It logs in place of stopping.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub logs: bool,
    /// The class of the exceptions that it stops at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catch: Option<String>,
    /// The expression whose changes it stops at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watch: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FileLine {
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, Serialize)]
pub struct PlacedMark {
    #[serde(flatten)]
    pub mark: Mark,
    #[serde(flatten)]
    pub place: Place,
}
