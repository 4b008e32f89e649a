//! The requests that move, and the `stopped` event that ends each.

use anyhow::{Result, bail};
use serde_json::json;
use ttd_format::Step;
use ttd_replayer::motion::breakpoints::{BreakTarget, Log};
use ttd_replayer::motion::{Motion, StopReason};
use ttd_replayer::search::Direction::{self, Backward, Forward};
use ttd_replayer::session::{StackEntry, Stop, Target};
use ttd_replayer::text::inert;
use ttd_replayer::{Error, Event};

use super::adapter::{Answer, FollowUp};
use super::debugger::Debugger;
use super::protocol::{Goto, GotoTarget, GotoTargets, OfThread, Stopped};
use super::queue::{Interruption, Queue};
use super::stacks::Stacks;
use super::transport::{Request, event, printable, say};
use crate::present::{self, signal_name};

pub enum Move {
    Step(Motion, Direction),
    To(Step),
    Restart,
    RestartFrame,
}

/// The motion that a stepping request stands for.
pub fn motion(request: &str) -> Option<(Motion, Direction)> {
    Some(match request {
        "next" => (Motion::Next, Forward),
        "stepIn" => (Motion::Step, Forward),
        "stepOut" => (Motion::Out, Forward),
        "continue" => (Motion::Continue, Forward),
        "stepBack" => (Motion::Next, Backward),
        "ttd/stepBackInto" => (Motion::Step, Backward),
        "ttd/stepBackOut" => (Motion::Out, Backward),
        "reverseContinue" => (Motion::Continue, Backward),
        _ => return None,
    })
}

impl Debugger {
    pub fn start_move(
        &mut self,
        motion: Motion,
        direction: Direction,
        request: &Request,
    ) -> Result<Answer> {
        let thread = request.parse::<OfThread>()?.thread_id;
        let answer = match motion {
            Motion::Continue => Answer::of("allThreadsContinued", true),
            _ => self.select_thread(thread).map(|()| Answer::EMPTY)?,
        };
        if request.command.starts_with("ttd/") {
            // An editor cannot know that this request moves, and would not offer to pause it.
            event("continued", json!({"threadId": thread, "allThreadsContinued": true}));
        }
        Ok(answer.then(FollowUp::Move(Move::Step(motion, direction), "step")))
    }

    pub fn go(&mut self, how: &Move, reason: &'static str, queue: &Queue) {
        let moved = match *how {
            Move::Step(motion, direction) => self.session.go(motion, direction, 1),
            Move::To(step) => self.session.goto(&Target::Step(step)),
            Move::Restart => self.session.restart(),
            Move::RestartFrame => self.session.restart_frame(),
        };
        match moved {
            Ok(_) => self.arrive(reason),
            Err(Error::Interrupted) if queue.interruption() == Some(Interruption::Pause) => {}
            Err(error) => {
                say(&format!("The position is as it was: {error}"));
                self.announce("pause");
            }
        }
    }

    /// Tells all that a move came upon.
    fn arrive(&mut self, reason: &'static str) {
        self.show_log();
        if let Ok(stop) = self.session.stop() {
            let paths = self.paths();
            let details = stop.detail.iter().flat_map(|detail| paths.detail(detail));
            details
                .chain(present::gaps(&stop.gaps, "Stops"))
                .chain(stop.displays.iter().map(present::displayed))
                .for_each(|it| say(&inert(&it)));
        }
        self.announce(reason);
    }

    pub fn show_log(&mut self) {
        let Log { entries, cut } = self.session.take_log();
        for entry in entries {
            let source = self.sources.of_code(entry.code);
            let line = entry.line.filter(|_| source.is_some()).map(|line| self.client.line(line));
            let text = format!("[step {}] {}\n", entry.step, printable(&entry.text));
            event(
                "output",
                json!({"category": "console", "output": text, "source": source, "line": line}),
            );
        }
        if cut {
            say(&format!(
                "Only {} messages are shown for a move; the command `log` lists all.",
                Log::LIMIT
            ));
        }
    }

    /// Sends `stopped`, which ends the life of all that was handed out before.
    pub fn announce(&mut self, reason: &'static str) {
        let mut stopped = Stopped {
            reason,
            description: format!("Step {}", self.session.state().step()),
            thread_id: self.session.state().thread().into(),
            all_threads_stopped: true,
            ..Stopped::default()
        };
        match self.session.stop() {
            Ok(_) if reason == "pause" => {}
            Ok(stop) => self.explain(&stop, &mut stopped),
            Err(error) => say(&error.to_string()),
        }
        self.stacks = Stacks::default();
        self.frames.clear();
        self.branches.clear();
        self.targets.clear();
        event("stopped", stopped);
    }

    fn explain(&mut self, stop: &Stop, stopped: &mut Stopped) {
        match stop.reason {
            StopReason::Breakpoint { breakpoint } => {
                let (reason, id) = self.breakpoints.identify(breakpoint);
                (stopped.reason, stopped.hit_breakpoint_ids) = (reason, id.map(|id| [id]));
            }
            StopReason::Uncaught | StopReason::Died => stopped.reason = "exception",
            StopReason::Mark => stopped.reason = "breakpoint",
            _ => {}
        }
        let value = stop.value.as_ref().filter(|_| stop.event == Event::Raise);
        stopped.text = value.map(|exception| inert(&exception.type_name));
        let news = present::reason(stop).or_else(|| present::event(stop));
        stopped.description.extend(news.map(|news| format!(": {}", inert(&news))));
    }

    pub fn exception_info(&mut self, thread: u64) -> Result<Answer> {
        self.select_thread(thread)?;
        let (stop, stack) = (self.session.stop()?, self.session.stack()?);
        let signal = match stack.last() {
            Some(StackEntry::Signal { signal, .. }) => Some(signal_name(*signal)),
            _ => None,
        };
        let is_fatal = matches!(stop.reason, StopReason::Uncaught | StopReason::Died);
        let (name, description) = match &stop.value {
            _ if thread != u64::from(stop.thread) => bail!("that thread raises nothing here"),
            Some(exception) if stop.event == Event::Raise => (
                inert(&exception.type_name),
                self.raised()?.unwrap_or_else(|| exception.text.clone()),
            ),
            _ if is_fatal => {
                (signal.unwrap_or("crash".into()), present::reason(&stop).unwrap_or_default())
            }
            _ => bail!("step {} raises no exception", stop.step),
        };
        let trace = Vec::from_iter(self.paths().stack(&stack).iter().map(|line| inert(line)));
        Ok(Answer::new(json!({
            "exceptionId": name,
            "description": description,
            "breakMode": if is_fatal { "unhandled" } else { "always" },
            "details": {"typeName": name, "message": description, "stackTrace": trace.join("\n")},
        })))
    }

    /// The step's exception, at more length than a stop gives it.
    fn raised(&self) -> Result<Option<String>> {
        let state = self.session.state();
        Ok(state.operand()?.map(|it| state.render(&it, super::console::PRINTED)).transpose()?)
    }

    pub fn goto_targets(&mut self, arguments: &GotoTargets) -> Result<Answer> {
        let GotoTargets { source, line } = arguments;
        let target = BreakTarget::Line(self.sources.find(source)?, self.client.own_line(*line));
        let visits = ["Forward", "Back"].into_iter().zip(self.session.visits(&target)?);
        let targets = visits.filter_map(|(way, step)| {
            let label = format!("{way} to step {}", step?);
            Some(GotoTarget { id: self.targets.add(step?), label, line: *line })
        });
        Ok(Answer::of("targets", Vec::from_iter(targets)))
    }

    pub fn target(&self, arguments: &Goto) -> Result<Move> {
        Ok(Move::To(*self.targets.get(arguments.target_id)?))
    }
}
