//! The life of a debug session, from `initialize` to `disconnect`.

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::debugger::Debugger;
use super::launch::launch;
use super::moves::Move;
use super::protocol::{self, Client};
use super::queue::{Interruption, Queue};
use super::transport::{self, Request};
use crate::present::with_causes;

/// A response's body, and what the protocol wants only after the response.
pub struct Answer {
    body: Value,
    follow_up: Option<FollowUp>,
}

pub enum FollowUp {
    Event(&'static str),
    /// Make a move. Its stop has this reason, unless it has one of its own.
    Move(Move, &'static str),
    /// Say where the session is, likewise.
    Stopped(&'static str),
}

impl Answer {
    pub const EMPTY: Self = Self { body: Value::Null, follow_up: None };

    pub fn new(body: impl Serialize) -> Self {
        Self { body: json!(body), follow_up: None }
    }

    /// A body with one field.
    pub fn of(field: &str, value: impl Serialize) -> Self {
        Self { body: Value::from_iter([(field, json!(value))]), follow_up: None }
    }

    pub fn then(self, follow_up: FollowUp) -> Self {
        Self { follow_up: Some(follow_up), ..self }
    }
}

pub struct Adapter {
    queue: Arc<Queue>,
    client: Client,
    debugger: Option<Debugger>,
    /// The latest request was a `launch` that recorded a program until it was interrupted.
    was_recording_stopped: bool,
}

impl Adapter {
    pub fn new(queue: Arc<Queue>) -> Self {
        Self { queue, client: Client::default(), debugger: None, was_recording_stopped: false }
    }

    pub fn serve(&mut self, request: Request) -> ControlFlow<()> {
        self.queue.begin();
        let answer = match self.queue.interruption() {
            Some(Interruption::Cancel) => Err(ttd_replayer::Error::Interrupted.into()),
            _ => self.answer(&request),
        };
        match answer {
            Ok(Answer { body, follow_up }) => {
                transport::respond(&request, body);
                match (follow_up, &mut self.debugger) {
                    (Some(FollowUp::Event(name)), _) => transport::event(name, Value::Null),
                    (Some(FollowUp::Move(how, reason)), Some(it)) => {
                        it.go(&how, reason, &self.queue)
                    }
                    (Some(FollowUp::Stopped(reason)), Some(it)) => it.announce(reason),
                    _ => {}
                }
            }
            Err(error) => {
                let (message, show) = match error.downcast_ref() {
                    Some(ttd_replayer::Error::Interrupted) => ("cancelled".into(), false),
                    _ => (with_causes(&error), request.command == "launch"),
                };
                transport::refuse(request.seq, &request.command, &message, show);
            }
        }
        self.queue.finish();
        match &*request.command {
            "disconnect" => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    }

    fn answer(&mut self, request: &Request) -> Result<Answer> {
        let was_recording_stopped = std::mem::take(&mut self.was_recording_stopped);
        Ok(match (&*request.command, &mut self.debugger) {
            ("initialize", _) => {
                ensure!(self.debugger.is_none(), "`initialize` must come before `launch`");
                self.client = request.parse()?;
                if self.client.supports_progress_reporting == Some(true) {
                    self.queue.enable_progress();
                }
                Answer::new(protocol::capabilities())
            }
            ("launch", None) => {
                let arguments: protocol::Launch = request.parse()?;
                self.debugger = launch(&arguments, self.client, &self.queue)?;
                if self.debugger.is_none() {
                    return Ok(Answer::EMPTY.then(FollowUp::Event("terminated")));
                }
                self.was_recording_stopped =
                    arguments.trace.is_none() && self.queue.interruption().is_some();
                // Breakpoints can be checked only now.
                Answer::EMPTY.then(FollowUp::Event("initialized"))
            }
            ("launch", Some(_)) => bail!("a trace is already open"),
            ("attach", _) => {
                bail!("ttd cannot attach to a process; launch a `trace` or a `program`")
            }
            // They have done their work on the program, and its replay is about to start.
            ("terminate" | "pause", _) if was_recording_stopped => Answer::EMPTY,
            ("terminate", _) => Answer::EMPTY.then(FollowUp::Event("terminated")),
            ("disconnect", debugger) => {
                *debugger = None;
                Answer::EMPTY
            }
            (_, Some(debugger)) => debugger.answer(request)?,
            (command, None) => bail!("`{command}` cannot be answered before a `launch` succeeds"),
        })
    }
}
