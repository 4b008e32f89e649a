//! An open trace, and which part of the adapter answers each request about it.

use anyhow::{Result, bail};
use tempfile::TempDir;
use ttd_replayer::Session;

use super::adapter::{Answer, FollowUp};
use super::breakpoints::EditorBreakpoints;
use super::handles::Handles;
use super::moves::{self, Move};
use super::protocol::{Client, OfFrame, OfThread};
use super::sources::Sources;
use super::stacks::{FrameAt, Stacks};
use super::transport::Request;
use super::variables::Branch;
use crate::present::Paths;

pub struct Debugger {
    pub session: Session,
    pub client: Client,
    pub sources: Sources,
    pub breakpoints: EditorBreakpoints,
    /// This and the handles hold until the next move.
    pub stacks: Stacks,
    /// `None` for a frame that was not recorded.
    pub frames: Handles<Option<FrameAt>>,
    pub branches: Handles<Branch>,
    pub targets: Handles<ttd_format::Step>,
    /// Holds a trace that goes with the session.
    _scratch: Option<TempDir>,
}

impl Debugger {
    pub fn new(
        session: Session,
        client: Client,
        sources: Sources,
        scratch: Option<TempDir>,
    ) -> Self {
        Self {
            session,
            client,
            sources,
            breakpoints: EditorBreakpoints::default(),
            stacks: Stacks::default(),
            frames: Handles::new("frame"),
            branches: Handles::new("variable"),
            targets: Handles::new("target"),
            _scratch: scratch,
        }
    }

    pub fn answer(&mut self, request: &Request) -> Result<Answer> {
        let moving = |how, reason| Ok(Answer::EMPTY.then(FollowUp::Move(how, reason)));
        if let Some((motion, direction)) = moves::motion(&request.command) {
            return self.start_move(motion, direction, request);
        }
        match &*request.command {
            "configurationDone" => Ok(Answer::EMPTY.then(FollowUp::Stopped("entry"))),
            "pause" => Ok(Answer::EMPTY.then(FollowUp::Stopped("pause"))),
            "restart" => moving(Move::Restart, "entry"),
            "restartFrame" => {
                self.select_frame(Some(request.parse::<OfFrame>()?.frame_id))?;
                moving(Move::RestartFrame, "restart")
            }
            "gotoTargets" => self.goto_targets(&request.parse()?),
            "goto" => moving(self.target(&request.parse()?)?, "goto"),
            "exceptionInfo" => self.exception_info(request.parse::<OfThread>()?.thread_id),
            "threads" => self.threads(),
            "stackTrace" => self.stack_trace(&request.parse()?),
            "scopes" => self.scopes(request.parse::<OfFrame>()?.frame_id),
            "variables" => self.variables(&request.parse()?),
            "evaluate" => self.evaluate(&request.parse()?),
            "completions" => self.completions(&request.parse()?),
            "source" => self.sources.content(request.parse()?),
            "loadedSources" => Ok(Answer::of("sources", self.sources.all())),
            "setBreakpoints" => self.set_line_breakpoints(request.parse()?),
            "setFunctionBreakpoints" => self.set_function_breakpoints(request.parse()?),
            "setExceptionBreakpoints" => self.set_exception_breakpoints(request.parse()?),
            "dataBreakpointInfo" => self.data_breakpoint_info(&request.parse()?),
            "setDataBreakpoints" => self.set_data_breakpoints(request.parse()?),
            "setVariable" | "setExpression" => bail!("a recording cannot be changed"),
            other => bail!("ttd has no request `{other}`"),
        }
    }

    pub fn paths(&self) -> Paths {
        Paths::of(&self.session)
    }
}
