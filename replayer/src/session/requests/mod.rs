//! Requests from programs, in JSON. Unlike a command, each names the step and frame that it is
//! about, so its answer does not depend on those before it.

mod data;
mod steps;
mod values;

use serde::{Deserialize, Serialize};
use ttd_format::Step;

use crate::analysis::info::Info;
use crate::analysis::queries::{Query, Window};
use crate::analysis::why;
use crate::error::{Error, Refusal, Result, refuse};
use crate::motion::breakpoints::{Breakpoints, Location};
use crate::motion::{Motion, Navigator, StopReason};
use crate::render::access::Handle;
use crate::search::Direction;
use crate::session::Session;
use crate::session::reply::Reply;
use crate::state::ChildGroup;

use values::Look;

#[derive(Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
enum Request {
    Run,
    Info,
    Marks,
    Steps { steps: Vec<u64> },
    Stack { step: u64 },
    Look { steps: Vec<u64>, up: usize, at: Look },
    Move { step: u64, up: usize, motion: Movement, backward: bool },
    Why { step: u64, up: usize, expression: String },
    Rows { step: u64, up: usize, of: Question, from: u64, skip: u32, limit: usize },
    Children { handle: Handle, part: ChildGroup, skip: usize, limit: usize },
    Text { handle: Handle },
    Data { handle: Handle },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Movement {
    Step,
    Next,
    Return,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    History(String),
    Log { file: String, line: u32, expression: String },
    Find(String),
    Output,
    Calls(Option<String>),
    Exceptions,
}

impl From<Question> for Query {
    fn from(question: Question) -> Self {
        match question {
            Question::History(expression) => Self::History(expression),
            Question::Log { file, line, expression } => {
                Self::Log { location: Location::Line { file: Some(file), line }, expression }
            }
            Question::Find(text) => Self::Find(text),
            Question::Output => Self::Output,
            Question::Calls(function) => Self::Calls(function),
            Question::Exceptions => Self::Exceptions,
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
enum Answer {
    Run {
        process: u32,
        python: String,
        first: Step,
        last: Step,
        crash: Option<Step>,
    },
    Info(Info),
    Steps(steps::Steps),
    Looked {
        results: Vec<values::Looked>,
    },
    Moved {
        step: Option<Step>,
    },
    Children(values::Page),
    Text {
        text: String,
    },
    Data(data::Data),
    #[serde(untagged)]
    Reply(Box<Reply>),
}

impl Session {
    /// Answers a request, and leaves the position at the last step that it named.
    pub fn request(&mut self, json: &str) -> Result<impl Serialize + use<>> {
        let request = serde_json::from_str(json)
            .map_err(|error| Error::Refused(Refusal::Invalid, format!("bad request: {error}")))?;
        let timeline = self.state.timeline();
        Ok(match request {
            Request::Run => Answer::Run {
                process: timeline.process().id.0,
                python: timeline.process().process.python.clone(),
                first: timeline.steps().start,
                last: timeline.last_step(),
                crash: self.crash,
            },
            Request::Info => Answer::Info(Info::of(timeline.trace())?),
            Request::Marks => Answer::Reply(self.marks()?.into()),
            Request::Steps { steps } => Answer::Steps(self.describe_steps(&steps)?),
            Request::Stack { step } => Answer::Reply(self.place(step, 0)?.stack()?.into()),
            Request::Look { steps, up, at } => {
                Answer::Looked { results: self.look_at(&steps, up, &at)? }
            }
            Request::Move { step, up, motion, backward } => {
                Answer::Moved { step: self.place(step, up)?.destination(motion, backward)? }
            }
            Request::Why { step, up, expression } => {
                self.place(step, up)?;
                let links = why::why(&expression, &self.frame()?, &self.state, &self.progress)?;
                Answer::Reply(values::with_access(Reply::Why { links }, &self.state).into())
            }
            Request::Rows { step, up, of, from, skip, limit } => {
                let limit = limit.min(Window::MAX_ROWS);
                let window =
                    Window { from: Step(from), skip: skip.into(), limit, counts_rest: false };
                self.place(step, up)?;
                let reply =
                    Reply::Rows(Query::from(of).answer(&self.frame()?, window, &self.progress)?);
                Answer::Reply(values::with_access(reply, &self.state).into())
            }
            Request::Children { handle, part, skip, limit } => {
                Answer::Children(self.children(&handle, part, skip, limit)?)
            }
            Request::Text { handle } => Answer::Text { text: self.whole_text(&handle)? },
            Request::Data { handle } => {
                let term = self.resolve(&handle)?;
                Answer::Data(data::of(&self.state, term, handle.uncertain)?)
            }
        })
    }

    /// Goes to a step, and selects the recorded frame `up` calls out from the running one.
    fn place(&mut self, step: u64, up: usize) -> Result<&Self> {
        self.state.seek(Step(step))?;
        (self.other, self.selected, self.listed) = (None, 0, None);
        (self.reason, self.detail) = (StopReason::Arrived, None);
        if up >= self.state.depth() {
            refuse!(
                NotFound,
                "step {step} has no recorded frame {up} calls out from the running one"
            );
        }
        self.selected = up;
        Ok(self)
    }

    /// `None` if the thread ends, or starts, before the move does.
    fn destination(&self, movement: Movement, backward: bool) -> Result<Option<Step>> {
        let motion = match movement {
            Movement::Step => Motion::Step,
            Movement::Next => Motion::Next,
            Movement::Return => Motion::Out,
        };
        let direction = if backward { Direction::Backward } else { Direction::Forward };
        let Self { state, selected, crash, progress, .. } = self;
        let breakpoints = &Breakpoints::default();
        let navigator =
            Navigator { state, selected: *selected, breakpoints, crash: *crash, progress };
        let (step, reason) = navigator.destination(motion, direction)?;
        Ok((reason == StopReason::Arrived).then_some(step))
    }
}
