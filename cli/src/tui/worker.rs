//! Runs commands and gathers what the panes show, off the thread that draws.

use std::sync::atomic::Ordering::Relaxed;

use ttd_replayer::analysis::queries::More;
use ttd_replayer::panes::calls;
use ttd_replayer::search::Progress;
use ttd_replayer::session::Stop;
use ttd_replayer::{Command, Completion, Error, Panes, Reply, Result, Scene, Session};

use super::app::Pane;
use crate::present::choices::{Choice, choices, goto};
use crate::present::{Paths, advised};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Job {
    /// A line that the user typed.
    Typed(String),
    /// A command that has no answer to show, or goes on with the one that shows.
    Run(Command),
    Ask {
        command: Command,
        title: String,
    },
    /// A jump that a later one makes needless.
    Scrub(ttd_format::Step),
    Complete(String),
    ToggleVariable(String),
    ChangeCalls(calls::CallTreeEdit),
    Refresh,
}

pub struct Batch {
    pub jobs: Vec<Job>,
    /// The tab that shows, which is filled last and only until the next batch comes.
    pub tab: Pane,
}

pub struct SceneView {
    pub scene: Scene,
    pub paths: Paths,
    /// What the prompt says of the step, apart from its place.
    pub notes: Vec<String>,
}

pub enum Update {
    Answer {
        /// `None` keeps the title of the answer before.
        title: Option<String>,
        rows: Vec<Choice>,
    },
    Failed(String),
    Cancelled,
    Completed {
        line: String,
        completion: Completion,
    },
    /// The batch is over.
    Done(Option<Box<SceneView>>),
    Calls(Vec<calls::CallRow>),
    Threads(Vec<Choice>),
    Quit,
}

pub struct Worker {
    session: Session,
    panes: Panes,
    side_progress: Progress,
    /// The reply to the latest move, which may say more than the position does.
    stop: Option<Stop>,
}

impl Worker {
    pub fn new(session: Session) -> Self {
        Self {
            panes: Panes::new(&session),
            session,
            side_progress: Progress::default(),
            stop: None,
        }
    }

    /// That of commands, and that of the call tree.
    pub fn progress(&self) -> (Progress, Progress) {
        (self.session.progress().clone(), self.side_progress.clone())
    }

    pub fn view(&mut self) -> Result<(SceneView, Option<Error>)> {
        let (scene, failure) = self.panes.scene(&self.session)?;
        let paths = Paths::of(&self.session);
        let notes = paths.notes(self.stop.as_ref().unwrap_or(&scene.stop));
        Ok((SceneView { scene, paths, notes }, failure))
    }

    pub fn serve(&mut self, batch: Batch, send: impl Fn(Update)) {
        self.side_progress.cancelled.store(false, Relaxed);
        let done = batch.jobs.into_iter().try_for_each(|job| self.carry_out(job, &send));
        let (view, failure) = match self.view() {
            Ok((view, failure)) => (Some(Box::new(view)), failure),
            Err(error) => (None, Some(error)),
        };
        if let Some(error) = done.err().or(failure) {
            send(match error {
                Error::Interrupted => Update::Cancelled,
                error => Update::Failed(advised(&error)),
            });
        }
        if batch.tab == Pane::Threads {
            send(
                self.threads()
                    .map_or_else(|error| Update::Failed(advised(&error)), Update::Threads),
            );
        }
        send(Update::Done(view));
        if batch.tab == Pane::Calls {
            match self.panes.calls.rows(self.session.viewed(), &self.side_progress) {
                Ok(rows) => send(Update::Calls(rows)),
                Err(Error::Interrupted) => {}
                Err(error) => send(Update::Failed(advised(&error))),
            }
        }
    }

    fn carry_out(&mut self, job: Job, send: &impl Fn(Update)) -> Result<()> {
        match job {
            Job::Typed(line) => {
                let command = Command::parse(&line)?;
                let goes_on = command == Command::More(More::Next);
                self.run(&command, (!goes_on).then_some(line), send)?;
            }
            Job::Run(command) => self.run(&command, None, send)?,
            Job::Ask { command, title } => self.run(&command, Some(title), send)?,
            Job::Scrub(step) => self.run(&goto(step), None, send)?,
            Job::Complete(line) => {
                send(Update::Completed { completion: self.session.complete(&line), line });
            }
            Job::ToggleVariable(key) => self.panes.variables.toggle(&key),
            Job::ChangeCalls(change) => self.panes.calls.change(change),
            Job::Refresh => {}
        }
        Ok(())
    }

    fn run(
        &mut self,
        command: &Command,
        title: Option<String>,
        send: &impl Fn(Update),
    ) -> Result<()> {
        match self.session.execute(command)? {
            Reply::Stop(stop) => self.stop = Some(stop),
            Reply::Frame(_) => {}
            Reply::Quit => send(Update::Quit),
            reply => {
                send(Update::Answer { title, rows: choices(&Paths::of(&self.session), &reply) })
            }
        }
        Ok(())
    }

    fn threads(&mut self) -> Result<Vec<Choice>> {
        let mut rows = Vec::new();
        for command in [Command::Threads, Command::Tasks, Command::Processes] {
            let reply = self.session.execute(&command)?;
            rows.extend(
                choices(&Paths::of(&self.session), &reply)
                    .into_iter()
                    .filter(|row| row.command.is_some()),
            );
        }
        Ok(rows)
    }
}
