//! Breakpoints on lines, functions, exceptions and changes. As in pdb, a function's is on its first
//! line of code.

mod condition;
mod hits;
mod info;
mod logpoint;
mod missed;
mod passing;
mod sites;

use std::collections::BTreeSet;

use ttd_format::CodeId;
use ttd_format::object::{class, field};
use ttd_format::trace::{Directory, Summary};

use crate::error::{Result, refuse};
use crate::motion::writes::watch::Watch;
use crate::search::Criterion;
use crate::state::{Frame, State, View};
use crate::store::{BareStep, Event, Timeline, Value};

pub(crate) use condition::Condition;
pub use hits::HitCount;
use hits::Tally;
pub use info::{BreakpointInfo, FileLine, StopDetail};
pub use logpoint::{Log, LogEntry, LogMessage};
pub(crate) use passing::MovePath;
pub use sites::{BreakTarget, Location};
pub(crate) use sites::{LineInstructions, resolve};

pub(crate) enum Trigger {
    Lines(LineInstructions, Option<Condition>),
    /// Exceptions of this class or a subclass, or any.
    Catch(Option<String>),
    Watch(Watch),
}

impl Trigger {
    /// `Some` if the step is one to stop at. A condition that fails is a reason to stop.
    #[inline]
    fn fires(&self, state: &State) -> Result<Option<Option<StopDetail>>> {
        Ok(match self {
            Self::Lines(lines, condition) => match (state.line_start(), condition) {
                (Some(at), None) if lines.has(state.code_id(), at) => Some(None),
                (Some(at), Some(condition)) if lines.has(state.code_id(), at) => {
                    condition.fires(state)
                }
                _ => None,
            },
            Self::Catch(class) if state.event() == Event::Raise && !state.machine.is_passed_on => {
                class.as_ref().map_or(Ok(true), |class| raises(state, class))?.then_some(None)
            }
            Self::Catch(_) | Self::Watch(_) => None,
        })
    }
}

impl Criterion for Trigger {
    fn may_match(&self, summary: &Summary, directory: &Directory) -> bool {
        match self {
            Self::Lines(lines, _) => lines.may_be_in(directory),
            Self::Catch(_) => summary.raises > 0,
            Self::Watch(_) => false,
        }
    }

    #[inline(always)]
    fn may_stop(&self, step: BareStep) -> bool {
        match (step.event, step.at) {
            (Event::Line, Some(at)) => {
                matches!(self, Self::Lines(lines, _) if lines.has(step.code, at))
            }
            (event, _) => event == Event::Raise,
        }
    }

    #[inline]
    fn matches(&self, state: &State) -> Result<bool> {
        Ok(self.fires(state)?.is_some())
    }
}

/// Whether the step's exception has a class, or a base, whose dotted name ends with `wanted`.
pub(crate) fn raises(state: &State, wanted: &str) -> Result<bool> {
    let view = state.view(&state.operand()?.unwrap_or_default())?;
    if view.type_name() == wanted {
        return Ok(true);
    }
    let View::Object(exception) = view else { return Ok(false) };
    let own = exception.object.field(field::CLASS).as_object();
    let order = exception.class.and_then(|class| class.item(class::MRO).as_object());
    let order = order.map(|id| state.object(id)).transpose()?;
    let bases = order.iter().flat_map(|order| &order.items).filter_map(Value::as_object);
    for id in own.into_iter().chain(bases) {
        let base = state.object(id)?;
        let [module, name] =
            [class::MODULE, class::QUALNAME].map(|it| base.item(it).as_name().unwrap_or_default());
        if format!(".{module}.{name}").ends_with(&format!(".{wanted}")) {
            return Ok(true);
        }
    }
    Ok(false)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Clearing {
    All,
    Numbers(Vec<u32>),
    At(Location),
}

#[derive(Clone, Debug, Default)]
pub struct BreakOptions {
    /// It is cleared when it is first hit.
    pub temporary: bool,
    pub hits: Option<HitCount>,
    /// It logs this in place of stopping.
    pub message: Option<LogMessage>,
}

struct Breakpoint {
    shown: BreakpointInfo,
    trigger: Trigger,
    options: BreakOptions,
    tally: Tally,
}

impl Breakpoint {
    /// Whether it stops wherever it fires, so that a search need know nothing of other steps.
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.options.hits.is_none() && self.options.message.is_none()
    }
}

#[derive(Default)]
pub(crate) struct Breakpoints {
    all: Vec<Breakpoint>,
    last_number: u32,
    /// The classes of uncaught exception to stop at, if not all.
    pub uncaught: Option<Vec<String>>,
}

impl Breakpoints {
    pub fn add(
        &mut self,
        timeline: &Timeline,
        trigger: Trigger,
        options: BreakOptions,
    ) -> Result<BreakpointInfo> {
        let mut shown = BreakpointInfo {
            number: self.last_number + 1,
            temporary: options.temporary,
            hits: options.hits.as_ref().map(HitCount::to_string),
            logs: options.message.is_some(),
            ..Default::default()
        };
        match &trigger {
            Trigger::Lines(LineInstructions { sites, .. }, condition) => {
                let lines = sites.iter().map(|(&code, &line)| {
                    Ok(FileLine { file: timeline.code(code)?.file.clone(), line })
                });
                shown.lines.extend(lines.collect::<Result<BTreeSet<_>>>()?);
                shown.condition = condition.as_ref().map(|it| it.expression.to_string());
            }
            Trigger::Catch(class) => {
                shown.catch = Some(class.as_deref().unwrap_or("BaseException").into());
            }
            Trigger::Watch(watch) => shown.watch = Some(watch.expression.to_string()),
        }
        self.last_number += 1;
        self.all.push(Breakpoint {
            shown: shown.clone(),
            trigger,
            options,
            tally: Tally::default(),
        });
        Ok(shown)
    }

    pub fn set_hits(&mut self, number: u32, hits: Option<HitCount>) -> Result<BreakpointInfo> {
        let Some(found) = self.all.iter_mut().find(|each| each.shown.number == number) else {
            refuse!(NotFound, "there is no breakpoint {number}; `break` lists them")
        };
        if matches!(found.trigger, Trigger::Watch(_)) {
            refuse!(Invalid, "a watch has no hit count; `history` lists the changes");
        }
        found.shown.hits = hits.as_ref().map(HitCount::to_string);
        found.options.hits = hits;
        Ok(found.shown.clone())
    }

    #[inline]
    fn plain(&self) -> impl Iterator<Item = &Trigger> {
        self.all.iter().filter(|each| each.is_plain()).map(|each| &each.trigger)
    }

    /// Each with its number.
    pub fn watches(&self) -> impl Iterator<Item = (u32, &Watch)> {
        self.all.iter().filter_map(|each| match &each.trigger {
            Trigger::Watch(watch) => Some((each.shown.number, watch)),
            _ => None,
        })
    }

    /// Those that mean the same in another process.
    pub fn less_watches(mut self) -> Self {
        self.all.retain(|each| !matches!(each.trigger, Trigger::Watch(_)));
        for each in &mut self.all {
            each.tally = Tally::default();
            if let Trigger::Lines(_, Some(condition)) = &each.trigger {
                condition.doubtful_chunks().clear();
            }
        }
        self
    }

    pub fn list(&self) -> Vec<BreakpointInfo> {
        self.all.iter().map(|breakpoint| breakpoint.shown.clone()).collect()
    }

    pub fn clear(&mut self, which: &Clearing, at: &Frame<'_>) -> Result<Vec<BreakpointInfo>> {
        let numbers = |keep: &dyn Fn(&Breakpoint) -> bool| -> Vec<u32> {
            self.all.iter().filter(|each| keep(each)).map(|each| each.shown.number).collect()
        };
        let existing = numbers(&|_| true);
        let doomed = match which {
            Clearing::All => existing,
            Clearing::Numbers(wanted) => match wanted.iter().find(|n| !existing.contains(n)) {
                Some(missing) => {
                    refuse!(NotFound, "there is no breakpoint {missing}; `break` lists them")
                }
                None => wanted.clone(),
            },
            Clearing::At(location) => {
                let sites = resolve(location, at)?;
                let is_there = |(code, line): (&CodeId, &u32)| sites.get(code) == Some(line);
                match numbers(
                    &|each| matches!(&each.trigger, Trigger::Lines(lines, _) if lines.sites.iter().any(is_there)),
                ) {
                    none if none.is_empty() => {
                        refuse!(NotFound, "no breakpoint is there; `break` lists them")
                    }
                    some => some,
                }
            }
        };
        let cleared = self.all.extract_if(.., |each| doomed.contains(&each.shown.number));
        Ok(cleared.map(|breakpoint| breakpoint.shown).collect())
    }

    pub fn is_on(&self, file: &str, line: u32) -> bool {
        let mut lines = self.all.iter().flat_map(|breakpoint| &breakpoint.shown.lines);
        lines.any(|on| on.line == line && on.file == file)
    }

    pub fn has_any(&self) -> bool {
        !self.all.is_empty()
    }

    /// Whether a search for them has nothing to look for.
    pub fn is_empty(&self) -> bool {
        self.plain().all(|trigger| matches!(trigger, Trigger::Watch(_)))
    }

    /// The number of the breakpoint that the step hits, which is cleared if it is temporary.
    /// `counted` is the one whose hit count picks this step.
    pub fn hit(
        &mut self,
        state: &State,
        counted: Option<u32>,
    ) -> Result<Option<(u32, Option<StopDetail>)>> {
        for (index, each @ Breakpoint { shown, trigger, .. }) in self.all.iter().enumerate() {
            if (each.is_plain() || counted == Some(shown.number))
                && let Some(detail) = trigger.fires(state)?
            {
                let number = shown.number;
                if shown.temporary && !matches!(detail, Some(StopDetail::ConditionFailed(_))) {
                    self.all.remove(index);
                }
                return Ok(Some((number, detail)));
            }
        }
        Ok(None)
    }
}

impl Criterion for Breakpoints {
    fn may_match(&self, summary: &Summary, directory: &Directory) -> bool {
        self.plain().any(|trigger| trigger.may_match(summary, directory))
    }

    #[inline(always)]
    fn may_stop(&self, step: BareStep) -> bool {
        // This runs at every step of a search, where `any` would cost a call.
        for each in &self.all {
            if each.trigger.may_stop(step) && each.is_plain() {
                return true;
            }
        }
        false
    }

    #[inline]
    fn matches(&self, state: &State) -> Result<bool> {
        for trigger in self.plain() {
            if trigger.matches(state)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
