//! Requests from programs, in JSON. Unlike a command, each names the step and frame that it is
//! about, so its answer does not depend on those before it.

mod data;
mod steps;
mod values;

use serde::{Deserialize, Serialize};
use ttd_format::Step;

use crate::analysis::info::{Info, unredacted_file};
use crate::analysis::queries::{Query, Window};
use crate::commands::Reply;
use crate::error::{Error, Refusal, Result};
use crate::motion::Motion;
use crate::motion::breakpoints::Location;
use crate::render::access::Handle;
use crate::search::Direction;
use crate::session::Session;
use crate::state::ChildGroup;
use crate::store::ProcessEnd;

use values::Look;

#[derive(Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
enum Request {
    Run,
    Info,
    Marks,
    Steps { steps: Vec<Step> },
    Stack { step: Step },
    Look { steps: Vec<Step>, up: usize, at: Look },
    Move { step: Step, up: usize, motion: Movement, backward: bool },
    Why { step: Step, up: usize, expression: String },
    Rows { step: Step, up: usize, of: Question, from: Step, skip: u32, limit: usize },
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

impl From<Movement> for Motion {
    fn from(movement: Movement) -> Self {
        match movement {
            Movement::Step => Self::Step,
            Movement::Next => Self::Next,
            Movement::Return => Self::Out,
        }
    }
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
        ending: ProcessEnd,
        unredacted_file: Option<String>,
    },
    Info(Info),
    Steps(steps::Steps),
    Looked {
        results: Vec<values::Looked>,
    },
    Moved {
        step: Option<Step>,
    },
    Children(values::ChildPage),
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
        let timeline = self.state().timeline();
        Ok(match request {
            Request::Run => Answer::Run {
                process: timeline.process().id.0,
                python: timeline.process().process.python.clone(),
                first: timeline.steps().start,
                last: timeline.last_step(),
                crash: self.crash(),
                ending: timeline.end(),
                unredacted_file: unredacted_file(timeline.trace()),
            },
            Request::Info => Answer::Info(Info::of(timeline.trace())?),
            Request::Marks => Answer::Reply(Reply::Marks { marks: self.marks()? }.into()),
            Request::Steps { steps } => Answer::Steps(self.describe_steps(&steps)?),
            Request::Stack { step } => {
                Answer::Reply(Reply::Stack { frames: self.seek(step, 0)?.stack()? }.into())
            }
            Request::Look { steps, up, at } => {
                Answer::Looked { results: self.look_at(&steps, up, &at)? }
            }
            Request::Move { step, up, motion, backward } => {
                let direction = if backward { Direction::Backward } else { Direction::Forward };
                Answer::Moved { step: self.seek(step, up)?.destination(motion.into(), direction)? }
            }
            Request::Why { step, up, expression } => {
                let links = self.seek(step, up)?.origins(&expression)?;
                Answer::Reply(values::with_access(Reply::Why { links }, self.state()).into())
            }
            Request::Rows { step, up, of, from, skip, limit } => {
                let limit = limit.min(Window::MAX_ROWS);
                let window = Window { from, skip: skip.into(), limit, counts_rest: false };
                let reply = Reply::Rows(self.seek(step, up)?.rows(&of.into(), window)?);
                Answer::Reply(values::with_access(reply, self.state()).into())
            }
            Request::Children { handle, part, skip, limit } => {
                Answer::Children(self.children(&handle, part, skip, limit)?)
            }
            Request::Text { handle } => Answer::Text { text: self.whole_text(&handle)? },
            Request::Data { handle } => {
                let term = self.resolve(&handle)?;
                Answer::Data(data::of(self.state(), term, handle.uncertain)?)
            }
        })
    }
}
