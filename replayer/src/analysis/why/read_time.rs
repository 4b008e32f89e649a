//! When, between two steps, a line read something.
//!
//! A call that is not recorded is no step, yet it may change an object, or wait while another
//! thread does. What the line reads after it is then as the next step shows it.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use ttd_format::object::Kind;
use ttd_format::{ObjectId, Step};

use super::moment::{Moment, is_direct, is_outside, mentions, moved};
use super::sought::kind;
use crate::error::Result;
use crate::motion::writes::Contents;
use crate::state::{State, ValuePlace};
use crate::store::{Event, Object};
use crate::syntax::statements::{Form, Node, Statement, Store, Tree};

/// The characters by which a value is compared with itself at another step.
const COMPARED_WIDTH: usize = 2000;
/// The built-in functions that change an object, or wait.
const ACTIVE_BUILT_INS: [&str; 6] = ["next", "setattr", "delattr", "exec", "eval", "input"];

pub struct ReadTime {
    /// Its objects may be those of a later step than its variables.
    pub state: Rc<State>,
    /// False if the value changed between the steps, and may have been read at either side of that.
    pub is_sure: bool,
}

/// What an expression is worth at one step.
#[derive(PartialEq)]
struct Appearance {
    place: Option<ValuePlace>,
    text: String,
    object: Option<Arc<Object>>,
}

/// What an expression's value rests on.
#[derive(Default)]
struct Basis {
    places: Vec<ValuePlace>,
    /// The objects that make up the value.
    inside: FxHashSet<ObjectId>,
    /// Those through which it is reached.
    consulted: FxHashSet<ObjectId>,
}

impl Moment<'_> {
    pub fn read_time(&self, node: &Node) -> Result<ReadTime> {
        let start = self.before(node)?;
        let at_start = ReadTime { state: Rc::clone(&start), is_sure: true };
        let Some(lines) = &self.lines else { return Ok(at_start) };
        let is_over = start.frame_id() == self.steps.frame
            && (start.event().leaves() || start.event() == Event::Raise);
        let [earlier, later] = self.source.around(*lines.start(), node).map(calls);
        let (done, pending) = self.stores_around(node);
        if is_over || (earlier.is_empty() && done.is_empty()) {
            return Ok(at_start);
        }
        let Some(next) = self.steps.next(&start)? else { return Ok(at_start) };
        let (late, first) = (with_objects_of(&start, &next), self.appearance(node, &start)?);
        if self.appearance(node, &late)? == first {
            return Ok(at_start);
        }

        // Any steps in between are other threads'.
        let middle = with_objects_of(&start, &*moved(&next, Step(next.step().0 - 1))?);
        let is_undisturbed = self.appearance(node, &middle)? == first;
        let mut basis = Basis::default();
        for state in [&start, &late] {
            self.add_basis(node, state, &mut basis)?;
        }
        let has_left = next.frame_id() == self.steps.frame
            && (next.event() != Event::Line || is_outside(&next, &next.top()?, lines));
        let (from, to) = (self.progress_at(&start)?, self.progress_at(&next)?);
        let earlier = self.unseen(earlier, &start, |end| from.is_none_or(|it| end > it))?;
        let later = self.unseen(later, &start, |end| has_left || to.is_none_or(|it| end <= it))?;
        let is_changed_before =
            self.is_given(&earlier, &basis, &start)? || self.is_stored(&done, &basis, &start)?;
        let is_given_after = self.is_given(&later, &basis, &start)?;
        let is_changed_after =
            is_given_after || (has_left && self.is_stored(&pending, &basis, &start)?);
        let (state, is_sure) = match (is_changed_before, is_changed_after) {
            (false, _) if earlier.is_empty() => (start, is_undisturbed),
            (false, true) if is_undisturbed => (start, true),
            (false, true) => (middle, later.is_empty()),
            (true, true) => (middle, false),
            (_, false) => (late, later.is_empty() || (is_changed_before && is_undisturbed)),
        };
        Ok(ReadTime { state, is_sure })
    }

    /// Whether two nodes with one text were worth the same when each was read.
    pub fn reads_alike(&self, one: &Node, other: &Node) -> Result<bool> {
        let [one_time, other_time] = [self.read_time(one)?, self.read_time(other)?];
        Ok(one_time.is_sure == other_time.is_sure
            && self.appearance(one, &one_time.state)?
                == self.appearance(other, &other_time.state)?)
    }

    fn appearance(&self, node: &Node, state: &State) -> Result<Option<Appearance>> {
        let Some(evaluated) = self.evaluate_in(node, state)? else { return Ok(None) };
        let id = evaluated.recorded().and_then(|it| it.as_object());
        Ok(Some(Appearance {
            place: self.place_in(node, state)?,
            text: evaluated.render(state, COMPARED_WIDTH)?,
            // A NaN is not equal to itself, so an object with one is known by its text alone.
            object: id.map(|id| state.object(id)).transpose()?.filter(|it| it.as_ref().eq(it)),
        }))
    }

    fn add_basis(&self, node: &Node, state: &State, basis: &mut Basis) -> Result<()> {
        if let Some(evaluated) = self.evaluate_in(node, state)? {
            basis.consulted.extend(&evaluated.reads);
            if let Some(value) = evaluated.recorded() {
                basis.inside.extend(Contents::of(state, value)?.objects);
            }
        }
        let mut parts = vec![node];
        while let Some(part) = parts.pop() {
            basis.places.extend(self.place_in(part, state)?);
            parts.extend(part.children.iter().map(|it| &**it));
        }
        Ok(())
    }

    /// The stores of earlier statements on the node's line, and the others.
    fn stores_around(&self, node: &Node) -> (Vec<&Store>, Vec<&Store>) {
        let is_earlier = |it: &&Statement| it.roots.iter().all(|it| it.span.end <= node.span.start);
        let (done, pending): (Vec<_>, Vec<_>) = self.statements().partition(is_earlier);
        let [done, pending] =
            [done, pending].map(|all| Vec::from_iter(all.into_iter().flat_map(|it| &it.stores)));
        let is_relevant = |store: &&Store| {
            store.target.form != Form::Name
                || mentions(&self.source, node, self.source.text(&store.target))
        };
        (done.into_iter().filter(is_relevant).collect(), pending)
    }

    /// The offset in the source up to which calls have begun at a step, or at a callee's exit have
    /// ended. A call that is itself recorded does not count as begun at its entry.
    fn progress_at(&self, state: &State) -> Result<Option<usize>> {
        let frame = self.steps.frame_in(state)?;
        let Some(span) = self.source.span(frame.position()) else { return Ok(None) };
        let is_passed = match state.event() {
            Event::Line => return Ok(Some(span.start)),
            _ if state.frame_id() == frame.id => true,
            event => is_direct(&state.top()?, &frame)? != event.enters(),
        };
        Ok(Some(span.end.saturating_sub((!is_passed).into())))
    }

    /// Of the calls whose ends are wanted, those that may do something that no step shows.
    fn unseen<'t>(
        &self,
        calls: Vec<&'t Tree>,
        state: &State,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<&'t Tree>> {
        let (frame, mut unseen) = (self.steps.frame_in(state)?, Vec::new());
        for call in calls.into_iter().filter(|it| is_wanted(it.span.end)) {
            let function = call.children.first().filter(|it| it.form == Form::Name);
            let is_passive = match function.map(|it| self.source.text(it)) {
                Some(name) => frame.lookup(name)?.is_none() && !ACTIVE_BUILT_INS.contains(&name),
                None => false,
            };
            if !is_passive && self.evaluate_in(call, state)?.is_none() {
                unseen.push(call);
            }
        }
        Ok(unseen)
    }

    /// Whether a receiver or an argument of one of the calls leads to the basis.
    fn is_given(&self, calls: &[&Tree], basis: &Basis, state: &State) -> Result<bool> {
        for call in calls {
            let Some((function, arguments)) = call.children.split_first() else { continue };
            for given in function.children.first().into_iter().chain([function]).chain(arguments) {
                let evaluated = self.evaluate_in(given, state)?;
                if let Some(value) = evaluated.as_ref().and_then(|it| it.recorded())
                    && !matches!(kind(value, state)?, Some(Kind::Module | Kind::Class))
                    && Contents::of(state, value)?
                        .objects
                        .iter()
                        .any(|id| basis.inside.contains(id) || basis.consulted.contains(id))
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether one of the stores may be into the basis.
    fn is_stored(&self, stores: &[&Store], basis: &Basis, state: &State) -> Result<bool> {
        for Store { target, .. } in stores {
            let place = self.place_in(target, state)?;
            if place.as_ref().is_some_and(|it| basis.places.contains(it)) {
                return Ok(true);
            }
            let Some(owner) = target.children.first() else { continue };
            let Some(owner) = self.evaluate_in(owner, state)? else { return Ok(true) };
            if owner.recorded().and_then(|it| it.as_object()).is_some_and(|id| {
                let may_be_any_part = place.is_none() || target.form == Form::Item;
                basis.inside.contains(&id) || (may_be_any_part && basis.consulted.contains(&id))
            }) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn calls(mut nodes: Vec<&Tree>) -> Vec<&Tree> {
    nodes.retain(|it| matches!(it.form, Form::Call(_) | Form::Await));
    nodes
}

fn with_objects_of(frames: &State, objects: &State) -> Rc<State> {
    let mut state = frames.fork();
    state.present = Some(objects.fork().into());
    state.into()
}
