//! An expression that is followed through the run, for `watch` and `history`.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use ttd_format::object::Kind;
use ttd_format::trace::Drift;
use ttd_format::{ObjectId, Part, Step};

use super::anchor::Anchor;
use super::coverage::Coverage;
use super::route::{Element, Route};
use super::{Contents, Source, Subject, Write};
use crate::error::{Result, refuse};
use crate::eval::Expression;
use crate::render::{Shown, holder};
use crate::search::gaps::{GapCause, Gaps, only};
use crate::search::{Direction, Progress};
use crate::state::{Frame, Marks, PlacedStep, State, ValuePlace};
use crate::store::{Event, Heap, Object, Timeline, Value};

/// How many placeholders, such as `None`, may come before the first object in a place.
const MAX_PLACEHOLDERS: usize = 4;

/// One change of a followed expression.
#[derive(Clone, Debug, Serialize)]
pub struct ValueChange {
    /// The first step that shows it.
    pub visible: Step,
    /// `None` where there was no value.
    pub old: Option<Shown>,
    pub new: Option<Shown>,
    /// What changed inside the value, if it is still the same object. Safe to print.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inside: Option<String>,
    /// Unrecorded code made the change, at this step or later, and it was noticed afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncertain_since: Option<Step>,
}

/// Why a watchpoint stopped a move.
#[derive(Clone, Debug, Serialize)]
pub struct Watched {
    pub expression: String,
    #[serde(flatten)]
    pub change: ValueChange,
    /// The line that made it.
    pub by: PlacedStep,
}

#[derive(Clone)]
pub struct Watch {
    pub expression: Expression,
    pub(crate) source: Source,
    /// Its value when the watch was set. It is followed while the place is unbound, as before the
    /// call that passed it in.
    first: Value,
    anchors: Vec<Anchor>,
    /// What searches have rested on since [`Watch::gaps`] was last called.
    coverage: Arc<Coverage>,
}

impl Watch {
    pub(crate) fn new(text: &str, frame: &Frame<'_>, progress: &Progress) -> Result<Self> {
        let (expression, state) = (Expression::parse(text)?, frame.state());
        let (mut anchors, coverage) = (Vec::new(), Arc::default());
        let found = match expression.path(frame)?.as_deref() {
            Some([]) => variable(&expression, frame, progress)?,
            Some(hops) => match Route::along(hops, state)? {
                Some(route) => {
                    anchors = Anchor::all(&expression, frame)?;
                    let first = route.at(state)?.value;
                    Some((Source::Route(with_arrivals(route, state.timeline(), progress)?), first))
                }
                None => None,
            },
            None => None,
        };
        let Some((source, first)) = found else {
            expression.evaluate(frame)?;
            let source = Source::Computed(expression.clone(), frame.id);
            return Ok(Self { expression, source, first: Value::Unbound, anchors, coverage });
        };
        let timeline = state.timeline();
        if !first.is_bound()
            && first_write(timeline, timeline.steps(), &source, progress)?.is_none()
        {
            expression.evaluate(frame)?;
            refuse!(NotFound, "`{expression}` is never set in this run");
        }
        Ok(Self { expression, source, first, anchors, coverage })
    }

    /// The source, and the objects that make up its value.
    pub(crate) fn subject(&self, contents: &Contents) -> Subject {
        Subject {
            source: Some(self.source.clone()),
            objects: contents.objects.clone(),
            coverage: Some(Arc::clone(&self.coverage)),
        }
    }

    /// Notes that its value was made of `contents` at these steps.
    pub(crate) fn cover(&self, contents: &Contents, steps: &Range<Step>) {
        self.coverage.notes().follow(contents, steps);
    }

    /// What the searches since the last call could not see at `steps`, which they covered.
    pub(crate) fn gaps(
        &self,
        near: &State,
        steps: Range<Step>,
        progress: &Progress,
    ) -> Result<Gaps> {
        let notes = std::mem::take(&mut *self.coverage.notes());
        let mut parts = near.timeline().chunks_in(steps.clone()).map(|(_, part)| part);
        let Some(first) = parts.next() else { return Ok(Gaps::default()) };
        let steps = first.start..parts.next_back().unwrap_or(first).end;
        let mut state = near.fork();
        let mut gaps = notes.gaps(near.timeline(), &steps, |drift, step| {
            progress.check()?;
            state.seek(step)?;
            self.is_doubted_by(drift, &state)
        })?;
        if let Some(route) = self.route() {
            let (timeline, mut heap) = (near.timeline(), Heap::default());
            // No search reads a chunk that leaves the route alone.
            for step in [steps.start, Step(steps.end.0 - 1)] {
                let obstacle =
                    route.locate(step, &mut |id| heap.object(timeline, id, step))?.obstacle;
                obstacle.into_iter().for_each(|cause| gaps.add(cause, only(step)));
            }
        }
        for anchor in &self.anchors {
            if let Some(first) = anchor.first_other(&mut state, steps.clone(), progress)? {
                gaps.add_named(GapCause::Rebound, first..steps.end, Some(anchor.name.clone()));
            }
        }
        Ok(gaps)
    }

    fn route(&self) -> Option<Route> {
        match &self.source {
            Source::Place(place) => Route::to(place),
            Source::Route(route) => Some(route.clone()),
            Source::Computed(..) => None,
        }
    }

    /// Whether a drift of some of an object's items concerns the source at a step.
    fn is_doubted_by(&self, drift: &Drift, state: &State) -> Result<bool> {
        if let Source::Computed(expression, frame) = &self.source {
            let Some(frame) = state.frame_with(*frame)? else { return Ok(true) };
            return Ok(expression.evaluate(&frame).ok().is_none_or(|it| it.marks.uncertain));
        }
        let Some(route) = self.route() else { return Ok(false) };
        // An element is an entry's value, which is in doubt with its key.
        let is_inside = |Element { object, index, .. }| {
            object == drift.object && drift.start <= index && index <= drift.end
        };
        Ok(route.at(state)?.stages.iter().filter_map(|stage| stage.element).any(is_inside))
    }

    /// What the place holds at a step, whether or not its frame is running.
    pub(crate) fn value(&self, state: &State, progress: &Progress) -> Result<Value> {
        let place = match &self.source {
            Source::Place(place) => place,
            Source::Route(route) => return Ok(route.at(state)?.value),
            Source::Computed(..) => return Ok(Value::Unbound),
        };
        let value = match (place.read(state)?, place) {
            (None, ValuePlace::Slot { .. }) => {
                let subject = Subject::place(place.clone());
                super::nearest(state, Direction::Backward, &subject, progress)?
                    .and_then(|it| it.new)
            }
            (value, _) => value,
        };
        Ok(value.unwrap_or_default())
    }

    /// The change nearest to `from` among those first visible at `steps`, which adjoin it. Where
    /// only content changed, the write's values are the object that holds it.
    pub(crate) fn nearest(
        &self,
        from: &State,
        steps: Range<Step>,
        direction: Direction,
        progress: &Progress,
    ) -> Result<Option<Write>> {
        if steps.is_empty() {
            return Ok(None);
        }
        let timeline = from.timeline();
        let value = Some(self.value(from, progress)?).filter(Value::is_bound);
        let value = value.unwrap_or_else(|| self.first.clone());
        let contents = Contents::of(from, &value)?;
        self.cover(&contents, &(Step(steps.start.0.saturating_sub(1))..steps.end));
        let mut subject = self.subject(&contents);
        let mut write = super::nearest_in(timeline, steps.clone(), direction, &subject, progress)?;
        if let Some(passed) =
            write.as_ref().filter(|it| it.line == it.visible && it.new == Some(value.clone()))
            && value.as_object().is_some()
            && State::new(timeline, passed.visible)?.event() == Event::Call
        {
            // Being passed as an argument is no change to an object.
            let rest = match direction {
                Direction::Forward => Step(passed.visible.0 + 1)..steps.end,
                Direction::Backward => steps.start..Step(passed.visible.0 + 1),
            };
            subject.source.take_if(|_| direction == Direction::Backward);
            write = super::nearest_in(timeline, rest, direction, &subject, progress)?;
        }
        Ok(write.map(|write| within(write, &value)))
    }

    pub(crate) fn describe(&self, state: &mut State, write: &Write) -> Result<ValueChange> {
        let timeline = Arc::clone(state.timeline());
        let changed = write.object.filter(|_| write.old == write.new);
        let (mut old, mut before) = (None, None);
        if write.visible > timeline.steps().start {
            state.seek(Step(write.visible.0 - 1))?;
            before = changed.map(|id| state.object(id)).transpose()?;
            before.take_if(|object| **object == Object::MISSING);
            if changed.is_none() || before.is_some() {
                old = self.show(state, write.old.as_ref())?;
            }
        }
        state.seek(write.visible)?;
        let inside = changed.zip(before).map(|(id, before)| difference(state, id, &before));
        let mut uncertain_since = None;
        let chunk = state.chunk.index;
        for chunk in chunk.saturating_sub(1)..=chunk {
            let directory = timeline.directory(chunk)?;
            let drifts = directory.drifts.iter();
            let ended =
                drifts.filter(|it| Some(it.object) == write.object && it.until == write.visible);
            uncertain_since = ended.map(|drift| drift.since).chain(uncertain_since).min();
        }
        Ok(ValueChange {
            visible: write.visible,
            old,
            new: self.show(state, write.new.as_ref())?,
            inside: inside.transpose()?.flatten(),
            uncertain_since,
        })
    }

    fn show(&self, state: &State, value: Option<&Value>) -> Result<Option<Shown>> {
        let Some(value) = value else { return Ok(None) };
        let Source::Computed(..) = self.source else { return Shown::brief(state, value).map(Some) };
        let text = value.as_name().unwrap_or_default().into();
        let (marks, access) = (Marks::default(), Default::default());
        Ok(Some(Shown { type_name: String::new(), id: None, text, marks, access }))
    }
}

/// The place of an expression that is a name, and its value.
fn variable(
    expression: &Expression,
    frame: &Frame<'_>,
    progress: &Progress,
) -> Result<Option<(Source, Value)>> {
    let (state, name) = (frame.state(), expression.names().pop().unwrap_or_default());
    let Some(mut place) = Expression::place_of(&name, frame)? else { return Ok(None) };
    let value = place.read(state)?.unwrap_or_default();
    if let ValuePlace::Slot { slot, .. } = place
        && frame.code.slots.get(slot).is_some_and(|slot| slot.cell)
    {
        // At the call its cell has yet to be made.
        let subject = Subject::place(place.clone());
        let made = super::nearest(state, Direction::Forward, &subject, progress)?;
        place = made.and_then(|write| write.new?.as_object()).map_or(place, ValuePlace::Cell);
    }
    Ok(Some((Source::Place(place), value)))
}

fn first_write(
    timeline: &Arc<Timeline>,
    steps: Range<Step>,
    source: &Source,
    progress: &Progress,
) -> Result<Option<Write>> {
    let subject = Subject { source: Some(source.clone()), ..Subject::default() };
    super::nearest_in(timeline, steps, Direction::Forward, &subject, progress)
}

/// Finds the first object that each link but the last ever holds.
fn with_arrivals(mut route: Route, timeline: &Arc<Timeline>, progress: &Progress) -> Result<Route> {
    for end in 1..route.links.len() {
        let way = Source::Route(Route { links: route.links[..end].to_vec() });
        let mut steps = timeline.steps();
        for _ in 0..=MAX_PLACEHOLDERS {
            let Some(write) = first_write(timeline, steps.clone(), &way, progress)? else { break };
            if let Some(Value::Object(object)) = write.new {
                route.links[end - 1].arrival = Some((write.visible, object));
                break;
            }
            steps.start = Step(write.visible.0 + 1);
        }
    }
    Ok(route)
}

/// Fills in the value whose content a write changed.
pub(crate) fn within(mut write: Write, value: &Value) -> Write {
    if write.old == write.new && value.as_object().is_some() {
        (write.old, write.new) = (Some(value.clone()), Some(value.clone()));
    }
    write
}

/// The first element in which an object differs from what it was.
fn difference(state: &State, id: ObjectId, before: &Object) -> Result<Option<String>> {
    let view = state.view_object(id)?;
    let after = &*view.object;
    let first = |element: fn(&Object, usize) -> &Value, length: usize| {
        (0..length).find(|&index| element(before, index) != element(after, index))
    };
    let item = first(Object::item, before.items.len().max(after.items.len()));
    let field = first(Object::field, before.fields.len().max(after.fields.len()));
    let (part, index, old, new) = match (item, field) {
        (Some(item), _) if after.kind == Kind::Dict => {
            (Part::Items, item | 1, before.item(item & !1), after.item(item | 1))
        }
        (Some(item), _) => (Part::Items, item, before.item(item), after.item(item)),
        (None, Some(field)) => (Part::Fields, field, before.field(field), after.field(field)),
        (None, None) => return Ok(None),
    };
    Ok(Some(if !new.is_bound() || after.items.len() < before.items.len() {
        format!(
            "{} loses {}",
            crate::text::inert(&view.type_name()),
            Shown::brief(state, old)?.text
        )
    } else {
        format!("{} {}", holder(state, id, part, index)?, Shown::brief(state, new)?.text)
    }))
}
