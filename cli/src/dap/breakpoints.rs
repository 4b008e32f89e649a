//! Keeps the session's breakpoints in step with the editor's, which it sends a whole group at a time.

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use ttd_replayer::motion::breakpoints::{
    BreakOptions, BreakTarget, BreakpointInfo, Clearing, HitCount, Location, LogMessage,
};
use ttd_replayer::motion::writes::watch::Watch;
use ttd_replayer::text::inert;

use super::adapter::Answer;
use super::debugger::Debugger;
use super::protocol::{
    Breakpoint, DataBreakpointInfo, SetBreakpoints, SetExceptionBreakpoints, SetOthers, Wanted,
};
use super::transport::event;

#[derive(Clone, PartialEq)]
enum Group {
    /// By how the editor names the source: its reference and name, or else its path.
    Lines(Option<u64>, Option<String>),
    Functions,
    Exceptions,
    Data,
}

/// One of the editor's breakpoints.
struct Placed {
    group: Group,
    wanted: Wanted,
    /// The session's, of which the first gives the id. An exception filter has one for each class.
    made: Vec<BreakpointInfo>,
}

#[derive(Default)]
pub struct EditorBreakpoints {
    placed: Vec<Placed>,
    /// By `dataId`. `None` for those of another process.
    watchables: Vec<Option<Watch>>,
}

impl EditorBreakpoints {
    /// The reason for a stop at one of the session's breakpoints, and the editor's id for it.
    pub fn identify(&self, number: u32) -> (&'static str, Option<u32>) {
        let has_it = |it: &&Placed| it.made.iter().any(|made| made.number == number);
        let Some(placed) = self.placed.iter().find(has_it) else { return ("breakpoint", None) };
        let reason = match placed.group {
            Group::Lines(..) => "breakpoint",
            Group::Functions => "function breakpoint",
            Group::Exceptions => "exception",
            Group::Data => "data breakpoint",
        };
        (reason, Some(placed.made[0].number))
    }

    pub fn forget_watchables(&mut self) {
        self.watchables.fill(None);
    }
}

impl Debugger {
    pub fn set_line_breakpoints(&mut self, arguments: SetBreakpoints) -> Result<Answer> {
        let SetBreakpoints { source, breakpoints, lines } = arguments;
        let plain = |line| Wanted { line: Some(line), ..Wanted::default() };
        let breakpoints =
            breakpoints.unwrap_or_else(|| lines.into_iter().flatten().map(plain).collect());
        let reference = source.source_reference.filter(|&reference| reference > 0);
        let group =
            Group::Lines(reference, reference.map_or(&source.path, |_| &source.name).clone());
        let file = self.sources.find(&source);
        if file.is_err() {
            self.replace(&group, Vec::new(), |_, _| Ok(Vec::new()))?;
        }
        self.replace(&group, breakpoints, |this, wanted| {
            let code = *file.as_ref().map_err(|error| anyhow::anyhow!("{error}"))?;
            let line = wanted.line.context("a breakpoint needs a `line`")?;
            this.break_at(&BreakTarget::Line(code, this.client.own_line(line)), wanted)
        })
    }

    pub fn set_function_breakpoints(&mut self, arguments: SetOthers) -> Result<Answer> {
        self.replace(&Group::Functions, arguments.breakpoints, |this, wanted| {
            let name = given(&wanted.name).context("a breakpoint needs a function's `name`")?;
            this.break_at(&BreakTarget::Named(&Location::Function(name.into())), wanted)
        })
    }

    fn break_at(
        &mut self,
        target: &BreakTarget<'_>,
        wanted: &Wanted,
    ) -> Result<Vec<BreakpointInfo>> {
        let options = BreakOptions {
            hits: given(&wanted.hit_condition).map(HitCount::parse).transpose()?,
            message: given(&wanted.log_message).map(LogMessage::parse).transpose()?,
            ..BreakOptions::default()
        };
        Ok(vec![self.session.break_at(target, given(&wanted.condition), options)?])
    }

    pub fn set_exception_breakpoints(
        &mut self,
        arguments: SetExceptionBreakpoints,
    ) -> Result<Answer> {
        let bare = arguments.filters.into_iter();
        let bare = bare.map(|filter| Wanted { filter_id: Some(filter), ..Wanted::default() });
        let all = bare.chain(arguments.filter_options.unwrap_or_default()).collect();
        let mut uncaught = Some(Vec::new());
        let answer = self.replace(&Group::Exceptions, all, |this, wanted| {
            let classes = classes(wanted)?;
            match (wanted.filter_id.as_deref(), classes) {
                (Some("raised"), None) => Ok(vec![this.session.catch(None)?]),
                (Some("raised"), Some(classes)) => {
                    classes.into_iter().map(|it| Ok(this.session.catch(Some(it))?)).collect()
                }
                (Some("uncaught"), classes) => {
                    uncaught = uncaught.take().zip(classes).map(|(old, new)| [old, new].concat());
                    Ok(Vec::new())
                }
                _ => bail!("the exception filters are `raised` and `uncaught`"),
            }
        });
        self.session.catch_uncaught(uncaught);
        answer
    }

    pub fn data_breakpoint_info(&mut self, arguments: &DataBreakpointInfo) -> Result<Answer> {
        let expression = match arguments.variables_reference.filter(|&handle| handle > 0) {
            Some(handle) => self.child_expression(handle, &arguments.name)?,
            None => self.select_frame(arguments.frame_id).map(|_| Some(arguments.name.clone()))?,
        };
        let expression = expression.context("no expression names this value; watch what holds it");
        Ok(Answer::new(match expression.and_then(|it| Ok(self.session.watchable(&it)?)) {
            Ok(watch) => {
                let (id, description) =
                    (self.breakpoints.watchables.len(), watch.expression.to_string());
                self.breakpoints.watchables.push(Some(watch));
                json!({"dataId": id.to_string(), "description": inert(&description), "accessTypes": ["write"]})
            }
            Err(error) => json!({"dataId": null, "description": inert(&error.to_string())}),
        }))
    }

    pub fn set_data_breakpoints(&mut self, arguments: SetOthers) -> Result<Answer> {
        self.replace(&Group::Data, arguments.breakpoints, |this, wanted| {
            ensure!(
                given(&wanted.access_type).is_none_or(|access| access == "write"),
                "a trace holds changes, not reads"
            );
            ensure!(
                given(&wanted.condition).or(given(&wanted.hit_condition)).is_none(),
                "a data breakpoint takes no condition or hit count; try `watch CONDITION` in the console"
            );
            let index = given(&wanted.data_id).and_then(|id| id.parse::<usize>().ok());
            let watch = index.and_then(|index| this.breakpoints.watchables.get(index)?.clone());
            Ok(vec![this.session.watch(watch.context("that value is not of this process")?)?])
        })
    }

    /// Makes `wanted` the whole of a group. One that is unchanged keeps its id, and its hits stay
    /// counted.
    fn replace(
        &mut self,
        group: &Group,
        wanted: Vec<Wanted>,
        mut place: impl FnMut(&mut Self, &Wanted) -> Result<Vec<BreakpointInfo>>,
    ) -> Result<Answer> {
        let mut old =
            Vec::from_iter(self.breakpoints.placed.extract_if(.., |it| it.group == *group));
        let mut results = Vec::new();
        for wanted in wanted {
            let kept =
                old.iter().position(|it| it.wanted == wanted).map(|at| old.swap_remove(at).made);
            results.push(match kept.map_or_else(|| place(self, &wanted), Ok) {
                Ok(made) => {
                    let id = made.first().map(|first| first.number);
                    let line = made
                        .first()
                        .and_then(|it| it.lines.first())
                        .filter(|_| wanted.line.is_some());
                    let line = line.map(|at| self.client.line(at.line));
                    if id.is_some() {
                        self.breakpoints.placed.push(Placed { group: group.clone(), wanted, made });
                    }
                    Breakpoint { id, verified: true, line, ..Breakpoint::default() }
                }
                Err(error) => unverified(None, &error.to_string()),
            });
        }
        let dropped = old.iter().flat_map(|it| &it.made).map(|made| made.number);
        self.session.clear(&Clearing::Numbers(dropped.collect()))?;
        Ok(Answer::of("breakpoints", results))
    }

    /// Tells the editor of those of its breakpoints that a command has cleared.
    pub fn report_cleared_breakpoints(&mut self) {
        let breakpoints = self.session.breakpoints();
        self.breakpoints.placed.retain_mut(|placed| {
            let id = placed.made[0].number;
            placed.made.retain(|made| breakpoints.iter().any(|live| live.number == made.number));
            if placed.made.is_empty() {
                let breakpoint = unverified(Some(id), "a command in the debug console cleared it");
                event("breakpoint", json!({"reason": "changed", "breakpoint": breakpoint}));
            }
            !placed.made.is_empty()
        });
    }
}

fn unverified(id: Option<u32>, why: &str) -> Breakpoint {
    Breakpoint { id, message: Some(inert(why)), reason: Some("failed"), ..Breakpoint::default() }
}

/// Editors send an empty text for a field that was cleared.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

/// The condition of an exception filter.
fn classes(wanted: &Wanted) -> Result<Option<Vec<String>>> {
    let class = |name: &str| {
        let is_name = |c: char| c.is_alphanumeric() || "_.".contains(c);
        ensure!(
            !name.is_empty() && name.chars().all(is_name),
            "give class names, with commas between"
        );
        Ok(name.to_owned())
    };
    given(&wanted.condition)
        .map(|text| text.split(',').map(str::trim).map(class).collect())
        .transpose()
}
