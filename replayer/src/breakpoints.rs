//! Breakpoints on lines, functions, exceptions and changes. As in pdb, a function's is on its first
//! line of code.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use rustc_hash::FxHashMap;
use ttd_format::CodeId;
use ttd_format::meta::Code;
use ttd_format::object::{class, field};
use ttd_format::trace::{Directory, Summary};

use crate::command::{Clearing, Location, closest};
use crate::error::refuse;
use crate::eval::{Expression, Sieve};
use crate::reply::{self, Detail, FileLine};
use crate::search::{Glimpse, Probe};
use crate::watch::Watch;
use crate::{Event, Frame, Result, State, Timeline, Value, View};

/// The line that a location means in each code that it lies in.
pub(crate) type Sites = FxHashMap<CodeId, u32>;

/// Sites as instructions, so that a scan need not look up any code.
pub(crate) struct Lines {
    sites: Sites,
    /// Sorted.
    instructions: Vec<(CodeId, Range<u32>)>,
}

impl Lines {
    pub fn new(timeline: &Timeline, sites: Sites) -> Result<Self> {
        let mut instructions = Vec::new();
        for (&id, &line) in &sites {
            let code = timeline.code(id)?;
            let ends = code.spans.iter().skip(1).map(|next| next.start).chain([u32::MAX]);
            let spans =
                code.spans.iter().zip(ends).filter(|(span, _)| span.position.line == Some(line));
            instructions.extend(spans.map(|(span, end)| (id, span.start..end)));
        }
        instructions.sort_by_key(|(code, range)| (*code, range.start));
        instructions.dedup_by(|next, kept| {
            let adjoins = next.0 == kept.0 && next.1.start == kept.1.end;
            if adjoins {
                kept.1.end = next.1.end;
            }
            adjoins
        });
        Ok(Self { sites, instructions })
    }

    pub fn may_be_in(&self, directory: &Directory) -> bool {
        self.sites.keys().any(|code| directory.codes.contains(code.0.into()))
    }

    #[inline(always)]
    pub fn has(&self, code: CodeId, at: u32) -> bool {
        if let [(id, range)] = &*self.instructions {
            return *id == code && range.contains(&at);
        }
        let next = self.instructions.partition_point(|(id, range)| (*id, range.end) <= (code, at));
        self.instructions.get(next).is_some_and(|(id, range)| *id == code && range.start <= at)
    }
}

pub(crate) struct Condition {
    expression: Expression,
    sieves: FxHashMap<CodeId, Sieve>,
}

impl Condition {
    pub fn new(timeline: &Timeline, lines: &Lines, expression: Expression) -> Self {
        let sieve = |&id| Some((id, expression.sieve(timeline.code(id).ok()?)?));
        Self { sieves: lines.sites.keys().filter_map(sieve).collect(), expression }
    }

    #[inline]
    fn is_ruled_out(&self, state: &State) -> bool {
        self.sieves.get(&state.code_id()).is_some_and(|sieve| sieve.rules_out(state))
    }
}

pub(crate) enum Trigger {
    Lines(Lines, Option<Condition>),
    /// Exceptions of this class or a subclass, or any.
    Catch(Option<String>),
    Watch(Watch),
}

impl Trigger {
    /// `Some` if the step is one to stop at. A condition that fails is a reason to stop.
    #[inline]
    fn fires(&self, state: &State) -> Result<Option<Option<Detail>>> {
        Ok(match self {
            Self::Lines(lines, condition) => match (state.line_start(), condition) {
                (Some(at), None) if lines.has(state.code_id(), at) => Some(None),
                (Some(at), Some(condition))
                    if lines.has(state.code_id(), at) && !condition.is_ruled_out(state) =>
                {
                    holds(&condition.expression, state)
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

fn holds(condition: &Expression, state: &State) -> Option<Option<Detail>> {
    let result = state.top().and_then(|frame| condition.evaluate(&frame));
    match result.and_then(|result| Ok((result.truth(state)?, result.marks.uncertain))) {
        Ok((true, uncertain)) => Some(uncertain.then_some(Detail::ConditionUncertain)),
        Ok((false, _)) => None,
        Err(error) => Some(Some(Detail::ConditionFailed(error.to_string()))),
    }
}

/// Whether the step's exception has a class, or a base, whose dotted name ends with `wanted`.
fn raises(state: &State, wanted: &str) -> Result<bool> {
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

struct Breakpoint {
    shown: reply::Breakpoint,
    trigger: Trigger,
}

#[derive(Default)]
pub(crate) struct Breakpoints {
    all: Vec<Breakpoint>,
    last_number: u32,
}

impl Breakpoints {
    pub fn add(
        &mut self,
        timeline: &Timeline,
        trigger: Trigger,
        temporary: bool,
    ) -> Result<reply::Breakpoint> {
        let mut shown =
            reply::Breakpoint { number: self.last_number + 1, temporary, ..Default::default() };
        match &trigger {
            Trigger::Lines(Lines { sites, .. }, condition) => {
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
        self.all.push(Breakpoint { shown: shown.clone(), trigger });
        Ok(shown)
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
        self
    }

    pub fn list(&self) -> Vec<reply::Breakpoint> {
        self.all.iter().map(|breakpoint| breakpoint.shown.clone()).collect()
    }

    pub fn clear(&mut self, which: &Clearing, at: &Frame<'_>) -> Result<Vec<reply::Breakpoint>> {
        let numbers = |keep: &dyn Fn(&Breakpoint) -> bool| -> Vec<u32> {
            self.all.iter().filter(|each| keep(each)).map(|each| each.shown.number).collect()
        };
        let existing = numbers(&|_| true);
        let doomed = match which {
            Clearing::All => existing,
            Clearing::Numbers(wanted) => match wanted.iter().find(|n| !existing.contains(n)) {
                Some(missing) => refuse!("there is no breakpoint {missing}; `break` lists them"),
                None => wanted.clone(),
            },
            Clearing::At(location) => {
                let sites = resolve(location, at)?;
                let is_there = |(code, line): (&CodeId, &u32)| sites.get(code) == Some(line);
                match numbers(
                    &|each| matches!(&each.trigger, Trigger::Lines(lines, _) if lines.sites.iter().any(is_there)),
                ) {
                    none if none.is_empty() => {
                        refuse!("no breakpoint is there; `break` lists them")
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

    /// Watchpoints aside.
    pub fn is_empty(&self) -> bool {
        self.watches().count() == self.all.len()
    }

    /// The number of the breakpoint that the step hits, which is cleared if it is temporary.
    pub fn hit(&mut self, state: &State) -> Result<Option<(u32, Option<Detail>)>> {
        for (index, Breakpoint { shown, trigger }) in self.all.iter().enumerate() {
            if let Some(detail) = trigger.fires(state)? {
                let number = shown.number;
                if shown.temporary && !matches!(detail, Some(Detail::ConditionFailed(_))) {
                    self.all.remove(index);
                }
                return Ok(Some((number, detail)));
            }
        }
        Ok(None)
    }
}

impl Probe for Breakpoints {
    fn may_match(&self, summary: &Summary, directory: &Directory) -> bool {
        self.all.iter().any(|each| match &each.trigger {
            Trigger::Lines(lines, _) => lines.may_be_in(directory),
            Trigger::Catch(_) => summary.raises > 0,
            Trigger::Watch(_) => false,
        })
    }

    #[inline(always)]
    fn may_stop(&self, step: Glimpse) -> bool {
        match (step.event, step.at) {
            (Event::Line, Some(at)) => self.all.iter().any(
                |each| matches!(&each.trigger, Trigger::Lines(lines, _) if lines.has(step.code, at)),
            ),
            (event, _) => event == Event::Raise,
        }
    }

    #[inline]
    fn matches(&self, state: &State) -> Result<bool> {
        for each in &self.all {
            if each.trigger.fires(state)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Finds a location among the recorded code, as seen from a frame.
pub(crate) fn resolve(location: &Location, from: &Frame<'_>) -> Result<Sites> {
    let codes = || from.timeline().trace().codes();
    match location {
        Location::Line { file, line } => {
            let file = match file {
                Some(name) => file_named(name, codes())?,
                None => &from.code.file,
            };
            let holders =
                codes().filter(|code| code.file == file && lines(code).any(|l| l == *line));
            let sites: Sites = holders.map(|code| (code.id, *line)).collect();
            if sites.is_empty() {
                refuse!("line {line} of {file} has no code that ran");
            }
            Ok(sites)
        }
        Location::Function(name) => {
            let dotted = name.replace(':', ".");
            let suffix = format!(".{dotted}");
            let is_named =
                |code: &&Code| format!(".{}.{}", code.module, code.qualname).ends_with(&suffix);
            let first_line = |code: &Code| {
                let header = code.position(code.entry).line;
                Some((code.id, lines(code).find(|&line| Some(line) != header).or(header)?))
            };
            let sites: Sites = codes().filter(is_named).filter_map(first_line).collect();
            if sites.is_empty() {
                let names = codes().flat_map(|code| code.qualname.rsplit('.').next());
                let hint =
                    closest(&dotted, names).map(|meant| format!("; did you mean `{meant}`?"));
                refuse!("no function `{name}` ran in recorded code{}", hint.unwrap_or_default());
            }
            Ok(sites)
        }
    }
}

/// The lines of a code's instructions, from its entry on.
fn lines(code: &Code) -> impl Iterator<Item = u32> {
    let entry = code.spans.partition_point(|span| span.start <= code.entry).saturating_sub(1);
    code.spans[entry..].iter().filter_map(|span| span.position.line)
}

/// The one recorded file whose path ends with `name`, with or without `.py`.
fn file_named<'a>(name: &str, codes: impl Iterator<Item = &'a Code>) -> Result<&'a str> {
    let tail = name.trim_start_matches("./");
    let with_extension = format!("{tail}.py");
    let fits =
        |file: &&str| [tail, &with_extension].iter().any(|end| Path::new(file).ends_with(end));
    let files: BTreeSet<_> = codes.map(|code| code.file.as_str()).filter(fits).collect();
    match Vec::from_iter(files).as_slice() {
        [] => refuse!("no recorded code is from a file `{name}`"),
        [only] => Ok(only),
        several => refuse!("`{name}` may be {}; give more of its path", several.join(" or ")),
    }
}
