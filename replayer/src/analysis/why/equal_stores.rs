//! The last store into a place, where it left the value as it was.
//!
//! Such a store is not in the trace, so it is looked for among the lines that ran.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use ttd_format::object::Kind;
use ttd_format::{CodeId, FrameId, Part, Step, Token};

use super::Chain;
use super::changes::{LastChange, LastWrite, heap_state};
use super::expressions::truth;
use super::moment::{FrameSteps, is_outside, moved};
use super::store_sites::{StoreSite, Target};
use crate::error::Result;
use crate::search::Direction::{Backward, Forward};
use crate::state::{State, ValuePlace};
use crate::store::{BareStep, Event};
use crate::syntax::statements::{Form, Guard};

/// How many runs of statements get a quick test, and how many are looked at closely.
const MAX_TESTED: usize = 200_000;
const MAX_EXAMINED: usize = 64;

const NOT_ALL_CHECKED: &str = "too many stores ran since to rule out one of an equal value";
const SHIFTED: &str = "an equal item may have moved into its place since";

type Sites = FxHashMap<CodeId, Vec<Rc<StoreSite>>>;

/// A step at which a frame is in a statement that may store into the place.
struct Visit {
    step: Step,
    frame: FrameId,
    site: Rc<StoreSite>,
}

enum Outcome {
    Stored(LastWrite),
    /// With the words that say so.
    MayHaveStored(String),
    Unrelated,
}

impl Chain<'_> {
    /// A store after the place's last change. One that cannot be ruled out becomes a doubt.
    pub(super) fn equal_store(
        &mut self,
        state: &State,
        target: &Target<'_>,
        change: &LastChange,
    ) -> Result<Option<LastWrite>> {
        let state = match *target.place {
            ValuePlace::Slot { .. } => state,
            ValuePlace::Index { sequence, .. } if state.object(sequence)?.kind == Kind::Tuple => {
                return Ok(None);
            }
            _ => heap_state(state),
        };
        let found = self.latest_store(state, target, change)?;
        let since = found.as_ref().map_or(change.step, |it| it.seen.step());
        if was_shifted(state, target.place, since)? {
            self.doubt(SHIFTED);
        }
        Ok(found)
    }

    fn latest_store(
        &mut self,
        state: &State,
        target: &Target<'_>,
        change: &LastChange,
    ) -> Result<Option<LastWrite>> {
        let (mut sites, mut tested, mut examined) = (Sites::default(), 0, 0);
        // For each frame, the first step of the run of a statement that was last looked at.
        let mut runs = FxHashMap::<FrameId, (Step, Vec<Rc<StoreSite>>)>::default();
        for (chunk, steps) in state.timeline().chunks_in(change.step..state.step()).rev() {
            self.progress.reach(steps.start)?;
            if !self.add_sites(state, chunk, target, change, &mut sites)? {
                continue;
            }
            if tested > MAX_TESTED {
                self.doubt(NOT_ALL_CHECKED);
                break;
            }
            for visit in visits(state, steps, target, &sites, &mut tested)?.into_iter().rev() {
                let run = runs.get(&visit.frame).filter(|it| it.0 <= visit.step);
                if run.is_some_and(|it| it.1.iter().any(|it| Rc::ptr_eq(it, &visit.site))) {
                    continue;
                }
                examined += 1;
                if examined > MAX_EXAMINED {
                    self.doubt(NOT_ALL_CHECKED);
                    return Ok(None);
                }
                let (at, mut seen_sites) =
                    (moved(state, visit.step)?, run.map_or_default(|it| it.1.clone()));
                let first = first_step(self.steps(visit.frame), &at, &visit.site)?;
                let made_change = change.write.as_ref().is_some_and(|it| it.frame == visit.frame);
                if made_change && first < change.step {
                    return Ok(None);
                }
                match self.examine(&at, &visit, target, state.step())? {
                    Outcome::Stored(write) => return Ok(Some(write)),
                    Outcome::MayHaveStored(words) => self.doubt(words),
                    Outcome::Unrelated => {}
                }
                seen_sites.push(visit.site);
                runs.insert(visit.frame, (first, seen_sites));
            }
        }
        Ok(None)
    }

    /// Adds those of the code that runs in a chunk. False if it has none.
    fn add_sites(
        &mut self,
        state: &State,
        chunk: usize,
        target: &Target<'_>,
        change: &LastChange,
        sites: &mut Sites,
    ) -> Result<bool> {
        let (timeline, mut has_any) = (state.timeline(), false);
        let directory = timeline.directory(chunk)?;
        let codes: &mut dyn Iterator<Item = CodeId> = match *target.place {
            ValuePlace::Slot { frame, .. } if !timeline.has_frame(chunk, frame)? => {
                return Ok(false);
            }
            ValuePlace::Slot { frame, .. } => {
                &mut [self.steps(frame).frame_in(state)?.code.id].into_iter()
            }
            _ => &mut directory.codes.iter().map(|id| CodeId(id as u32)),
        };
        for id in codes {
            let entry = match sites.entry(id) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let (code, mut found) = (timeline.code(id)?, Vec::new());
                    if target.may_be_named_in(code) {
                        let source = self.source_of(timeline, code)?;
                        found = target.sites(&source, code)?;
                        // Within one frame, only a loop leads back to a line before the change.
                        let is_one_frame = code.qualname == "<module>"
                            || matches!(target.place, ValuePlace::Slot { .. });
                        if let Some((_, line)) = change.line.filter(|it| is_one_frame && it.0 == id)
                        {
                            found.retain(|it| *it.lines.start() > line || source.may_repeat(line));
                        }
                    }
                    entry.insert(found.into_iter().map(Rc::new).collect())
                }
            };
            has_any |= !entry.is_empty();
        }
        Ok(has_any)
    }

    /// What the run of a statement that is under way `at` a step has done by `limit`.
    fn examine(
        &mut self,
        at: &Rc<State>,
        Visit { frame, site, .. }: &Visit,
        target: &Target<'_>,
        limit: Step,
    ) -> Result<Outcome> {
        let (steps, mut seen) = (self.steps(*frame), Rc::clone(at));
        let mut moment = self.moment(*frame, Rc::clone(at))?;
        loop {
            match steps.leaving(&seen, &site.lines)?.filter(|it| it.step() <= limit) {
                Some(next) => seen = next,
                None => return Ok(Outcome::Unrelated),
            }
            if seen.event() != Event::Raise {
                break;
            }
            // An `await` may end with a `StopIteration` that the program never sees.
            let span = moment.source.span(seen.top()?.position());
            let nodes = moment.source.nodes_on(*site.lines.start());
            let raised = seen.operand()?.map(|it| seen.view(&it)).transpose()?;
            if !nodes.iter().any(|it| it.form == Form::Await && Some(&it.span) == span.as_ref())
                || raised.is_none_or(|it| it.type_name() != "StopIteration")
            {
                return Ok(Outcome::Unrelated);
            }
        }
        let line = seen.top()?.line().unwrap_or(0);
        if site.block.as_ref().is_some_and(|block| !block.contains(&line)) {
            return Ok(Outcome::Unrelated);
        }
        moment.end = steps.previous(&seen)?.unwrap_or(moment.end);
        let has_run = match moment.source.guard(&site.node) {
            _ if site.is_optional => None,
            None => Some(true),
            Some(Guard::Test(test)) => truth(&moment, test)?,
            Some(Guard::Other) => None,
        };
        Ok(match (has_run, target.is_stored(site, &moment, &seen)?) {
            (Some(false), _) | (_, Some(false)) => Outcome::Unrelated,
            (Some(true), Some(true)) => Outcome::Stored(LastWrite { seen, frame: *frame }),
            _ => Outcome::MayHaveStored(format!(
                "line {} in {} may have stored an equal value since, at step {}",
                site.lines.start(),
                steps.frame_in(at)?.code.qualname,
                moment.own_step()?.step(),
            )),
        })
    }
}

/// In the order of the run. A callee may change what a target names, so its exit counts too.
fn visits(
    from: &State,
    steps: Range<Step>,
    target: &Target<'_>,
    sites: &Sites,
    tested: &mut usize,
) -> Result<Vec<Visit>> {
    let (mut state, mut visits) = (State::new(from.timeline(), steps.start)?, Vec::new());
    let only_frame = match *target.place {
        ValuePlace::Slot { frame, .. } => Some(frame),
        _ => None,
    };
    let of = |code| sites.get(&code).map_or(&[][..], Vec::as_slice);
    let may_stop = |step: BareStep| match only_frame {
        Some(frame) => step.frame == frame,
        None => step.event == Event::Return || !of(step.code).is_empty(),
    };
    loop {
        let up = usize::from(state.event() == Event::Return);
        let running = state.machine.strand.stack.iter().nth_back(up);
        if let Some(running) = running.filter(|_| up == 1 || state.event() == Event::Line)
            && only_frame.is_none_or(|frame| frame == running.id)
            && let sites @ [_, ..] = of(running.code)
        {
            let frame = state.frame(up)?;
            let line = frame.line().unwrap_or(0);
            for site in sites.iter().filter(|it| it.lines.contains(&line)) {
                *tested += 1;
                if only_frame.is_some() || target.may_be_stored(site, &frame)? {
                    visits.push(Visit {
                        step: state.step(),
                        frame: frame.id,
                        site: Rc::clone(site),
                    });
                }
            }
        }
        if !state.machine.run_until(&state.chunk, Step(steps.end.0 - 1), may_stop)? {
            return Ok(visits);
        }
    }
}

/// That of the run of a statement which is under way `at` a step.
fn first_step(steps: FrameSteps<'_>, at: &State, site: &StoreSite) -> Result<Step> {
    let lines = &site.lines;
    let outside = steps.nearest(at, Backward, |state, frame| is_outside(state, frame, lines))?;
    let Some(outside) = outside else { return Ok(at.timeline().steps().start) };
    let own = steps.nearest(&outside, Forward, |state, frame| {
        state.frame_id() == frame.id && state.event() == Event::Line
    })?;
    Ok(own.map_or(at.step(), |it| it.step().min(at.step())))
}

/// Whether items were put in or taken out before an item of a sequence, after `since`.
fn was_shifted(state: &State, place: &ValuePlace, since: Step) -> Result<bool> {
    let ValuePlace::Index { sequence, index } = *place else { return Ok(false) };
    let timeline = state.timeline();
    for (number, _) in timeline.chunks_in(since..Step(state.step().0 + 1)) {
        if !timeline.touches(number, sequence)? {
            continue;
        }
        let (chunk, changes) = (timeline.chunk(number)?, timeline.changes(number)?);
        for change in changes.of(sequence) {
            if (since < change.visible && change.visible <= state.step())
                && let Token::Splice { part: Part::Items, start, removed, count, .. } =
                    chunk.decoder(change.cursor).token()?
                && start as usize <= index
                && removed != count
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
