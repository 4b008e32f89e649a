//! From a variable, an attribute or an item to the line that wrote it.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use ttd_format::Step;
use ttd_format::object::{Kind, field};

use super::changes::LastWrite;
use super::expressions::{gather, locate};
use super::moment::Moment;
use super::recompute::INPUTS_DISAGREE;
use super::sought::{Accessor, PlaceLabel, Sought};
use super::store_sites::Target;
use super::{Chain, Explanation, How};
use crate::error::Result;
use crate::motion::writes::Contents;
use crate::search::Direction::Backward;
use crate::state::{Omitted, State, ValuePlace, element};
use crate::store::{Event, Value};
use crate::syntax::statements::{Form, StoreKind, only};

const FOUND_LATE: &str = "changed by unrecorded code, at this step or an earlier one";

/// Whether the object was in doubt when `moment` ended, so that a change may be an older one.
fn is_found_late(moment: &Moment<'_>, object: &Value) -> Result<bool> {
    Ok(moment.end.view(object)?.marks().uncertain)
}

impl<'a> Chain<'a> {
    /// Follows what a place holds at `state`. False if its owner has held that from the first.
    pub(super) fn place(
        &mut self,
        state: &Rc<State>,
        place: &ValuePlace,
        place_label: &PlaceLabel,
        sought: &Sought,
    ) -> Result<bool> {
        let label = &place_label.text;
        let Some(whole) = place.read(state)? else { return Ok(false) };
        if let Some(part) = sought.path.first() {
            let label = PlaceLabel::part(label, part, state)?;
            if let Some(inner) = part.of(&whole)
                && self.place(state, &inner, &label, &sought.entered())?
            {
                return Ok(true);
            }
        }
        let change = self.last_change_of(state, place)?;
        if sought.path.is_empty() {
            self.content(state, &whole, label, Some(change.step), sought)?;
        }
        let equal = self.equal_store(state, &Target::new(place, place_label), &change)?;
        let Some(write) = equal.or(change.write) else { return Ok(false) };
        let LastWrite { seen, frame } = write;
        if seen.event() == Event::Call && self.is_parameter(&seen, place, label)? {
            self.parameter(seen, label, sought)?;
            return Ok(true);
        }
        let Some(end) = self.steps(frame).previous(&seen)? else { return Ok(false) };
        let moment = self.moment(frame, end)?;
        let explained = self.writes.iter().find(|it| it.0 == *place && it.1 == seen.step());
        if let Some(&(.., number)) = explained.filter(|_| sought.path.is_empty()) {
            self.link((&moment, state), label, sought, How::Assigned, format!("see #{number}"))?;
        } else {
            self.writes.push((place.clone(), seen.step(), self.links.len() + 1));
            self.write(&moment, &seen, place, place_label, sought)?;
        }
        Ok(true)
    }

    fn is_parameter(&self, entry: &State, place: &ValuePlace, name: &str) -> Result<bool> {
        let frame = entry.top()?;
        let mut parameters = frame.code.slots.iter().take(frame.code.parameters as usize);
        Ok(parameters.any(|slot| slot.name == name)
            && frame.binding(name)?.is_some_and(|it| it.place(name) == *place))
    }

    /// Adds the last change to what an object holds. Its variable has had it since `bound`.
    pub(super) fn content(
        &mut self,
        state: &State,
        value: &Value,
        label: &str,
        bound: Option<Step>,
        sought: &Sought,
    ) -> Result<()> {
        let Some(id) = value.as_object().filter(|id| !self.contents.contains(id)) else {
            return Ok(());
        };
        let (view, is_hop) = (state.view_object(id)?, self.hop.is_some());
        let since = match view.kind() {
            Kind::List | Kind::Deque | Kind::Set | Kind::Dict | Kind::ByteArray => None,
            Kind::Other if !view.object.items.is_empty() || element::shape(&view).is_some() => None,
            Kind::Instance | Kind::Tuple if self.links.is_empty() => None,
            // Further on in a chain, how an instance was built is beside the point.
            Kind::Instance | Kind::Tuple if !is_hop => bound,
            _ => return Ok(()),
        };
        self.contents.push(id);
        let own = FxHashSet::from_iter(
            view.object.field(field::DICT).as_object().into_iter().chain([id]),
        );
        // A hop is about one part, which its caller has chosen.
        let contents = match is_hop {
            true => Contents { objects: own.clone(), ..Contents::default() },
            false => Contents::of(state, value)?,
        };
        if let Some(doubt) = unseen_changes(state, &contents)? {
            self.doubt(doubt);
        }
        let change = self.last_content_change(state, id, contents.objects)?;
        if let Some(LastWrite { seen, frame }) = change.write.filter(|_| Some(change.step) > since)
            && let Some(end) = self.steps(frame).previous(&seen)?
        {
            let (moment, changed) = (self.moment(frame, end)?, change.object.unwrap_or(id));
            let explanation = if is_found_late(&moment, &Value::Object(changed))? {
                FOUND_LATE
            } else if own.contains(&changed) {
                "its content was last changed"
            } else {
                "something inside it was last changed"
            };
            self.link((&moment, &seen), label, sought, How::Changed, explanation)?;
        }
        Ok(())
    }

    /// Explains a change that `moment` made and `seen` shows.
    fn write(
        &mut self,
        moment: &Moment<'a>,
        seen: &Rc<State>,
        place: &ValuePlace,
        place_label: &PlaceLabel,
        sought: &Sought,
    ) -> Result<()> {
        let label = &place_label.text;
        let source = Rc::clone(&moment.source);
        let line = moment.steps.frame_in(&moment.end)?.line().unwrap_or(0);
        let mut fitting = Vec::new();
        for statement in source.statements_on(line) {
            for store in &statement.stores {
                let is_after =
                    seen.frames().any(|it| it.is_ok_and(|it| it.id == moment.steps.frame));
                for state in [&moment.end].into_iter().chain(is_after.then_some(seen)) {
                    if locate(moment, &store.target, state)?.as_ref() == Some(place) {
                        fitting.push((statement, store));
                        break;
                    }
                }
            }
        }
        let Some((statement, store)) = only(fitting) else {
            return self.indirect_write(moment, seen, place, place_label, sought);
        };
        let explanation = match store.kind {
            StoreKind::Plain | StoreKind::Walrus => "assigned".into(),
            StoreKind::Augmented => Explanation::Updated,
            StoreKind::Loop | StoreKind::Comprehension => Explanation::TakenByLoop,
            StoreKind::Context => "given by a context manager".into(),
        };
        let mut added = Vec::new();
        let is_doubted = store.kind == StoreKind::Augmented && {
            gather(moment, &store.value, &[], &mut added)?;
            self.update_disagrees(moment, store, &added, sought)?
        };
        if is_doubted {
            self.doubt(INPUTS_DISAGREE);
        }
        self.link((moment, seen), label, sought, How::Assigned, explanation)?;
        let Some(path) = &store.path else {
            return self.inputs(moment, &[Rc::clone(&store.value)], sought);
        };
        let inner = sought.inside(path.iter().copied().map(Accessor::Index));
        match store.kind {
            StoreKind::Plain | StoreKind::Walrus => self.expression(moment, &store.value, &inner),
            StoreKind::Augmented => {
                // What was added is an aside; the chain goes on with the earlier updates.
                let limit = sought.limit.min(self.links.len() + 2 * added.len());
                self.marked_inputs(
                    moment,
                    &added,
                    is_doubted,
                    &Sought { limit, ..sought.clone() },
                )?;
                let earlier = Sought { value: None, path: Vec::new(), ..sought.clone() };
                let first = self.links.len();
                self.expression(moment, &store.target, &earlier)?;
                if is_doubted {
                    self.mark_uncertain(first);
                }
                Ok(())
            }
            StoreKind::Loop | StoreKind::Comprehension => {
                let start = match statement.body.as_ref().filter(|_| store.kind == StoreKind::Loop)
                {
                    Some(body) => self.loop_start(moment, body)?,
                    None => moment.clone(),
                };
                let key = store
                    .pattern
                    .children
                    .first()
                    .filter(|it| it.form == Form::Name && *path == [1]);
                let key = key.map(|it| moment.evaluate_in(it, seen)).transpose()?.flatten();
                let key = key.and_then(|it| it.recorded().cloned());
                let taken = place.read(seen)?.filter(|it| it.as_object().is_some());
                let holder = taken.map(|taken| (taken, sought.path.len()));
                self.item(moment, &store.value, Some((start, key)), &Sought { holder, ..inner })
            }
            StoreKind::Context => {
                let exit = &moment.end;
                let is_entered =
                    exit.event() == Event::Yield || exit.top()?.code.qualname.ends_with("enter__");
                let given =
                    exit.operand()?.filter(|_| is_entered && exit.frame_id() != moment.steps.frame);
                match given.map(|it| inner.found_in(&it, exit)).transpose()?.flatten() {
                    Some(found) => {
                        self.result(Rc::clone(exit), &moment.label(&store.target), &found)
                    }
                    None => self.inputs(moment, &[Rc::clone(&store.value)], sought),
                }
            }
        }
    }

    /// A change that no assignment on the line accounts for.
    fn indirect_write(
        &mut self,
        moment: &Moment<'a>,
        seen: &State,
        place: &ValuePlace,
        place_label: &PlaceLabel,
        sought: &Sought,
    ) -> Result<()> {
        let label = &place_label.text;
        let line = moment.steps.frame_in(&moment.end)?.line().unwrap_or(0);
        for (name, how) in moment.source.statements_on(line).flat_map(|it| &it.declares) {
            let binding = moment.steps.frame_in(&moment.end)?.binding(name)?;
            // Until a class body has bound a name, it would look for it among the globals.
            let is_key = matches!(place, ValuePlace::Key { key, .. }
                if key.as_name().as_deref() == Some(name));
            if is_key || binding.is_some_and(|it| it.place(name) == *place) {
                return self.link((moment, seen), label, sought, How::Assigned, *how);
            }
        }
        let Some((owner, part)) = Accessor::at(place) else {
            return self.link((moment, seen), label, sought, How::Assigned, "set by this line");
        };
        if is_found_late(moment, &owner)? {
            return self.link((moment, seen), label, sought, How::Unknown, FOUND_LATE);
        }
        let mut calls = Vec::new();
        for node in moment.source.nodes_on(line) {
            if let (Form::Call(_), [function, arguments @ ..]) = (&node.form, &node.children[..])
                && let Form::Attribute(method) = &function.form
                && moment.value(&function.children[0])?.as_ref() == Some(&owner)
            {
                calls.push((method.as_str(), arguments));
            }
        }
        let is_sequence = matches!(part, Accessor::Index(_));
        let before = moment
            .steps
            .nearest(&moment.end, Backward, |_, _| true)?
            .unwrap_or_else(|| Rc::clone(&moment.end));
        let moved_from = if is_sequence { sought.position_in(&owner, &before)? } else { None };
        let length = owner
            .as_object()
            .map(|id| before.object(id))
            .transpose()?
            .map_or(0, |it| it.items.len());
        if let Some((method, arguments)) = only(calls)
            && let Some(value) =
                inserted_argument(method, arguments, &part, length, moved_from.is_some())
        {
            let explanation = Explanation::PutThereBy(method.into());
            self.link((moment, seen), label, sought, How::Assigned, explanation)?;
            return self.expression(moment, value, sought);
        }
        self.link((moment, seen), label, sought, How::Changed, "set while this line ran")?;
        // An item that the line only moved has an earlier story.
        if let Some(part) = moved_from.filter(|_| !self.is_full(sought))
            && let Some(earlier) = part.of(&owner)
        {
            let label = place_label.sibling(&part, seen)?;
            if !self.place(&before, &earlier, &label, sought)? {
                self.link(
                    (moment, &before),
                    &label.text,
                    sought,
                    How::Unknown,
                    "the container was made with it",
                )?;
            }
        }
        Ok(())
    }
}

/// Why these objects may have a later change than the last that the trace shows.
fn unseen_changes(state: &State, contents: &Contents) -> Result<Option<&'static str>> {
    let mut has_omissions = contents.has_omissions;
    for &id in &contents.objects {
        let marks = state.marks(id, &*state.object(id)?)?;
        if marks.uncertain {
            return Ok(Some("unrecorded code may have changed its content since"));
        }
        has_omissions |= matches!(marks.omitted, Some(Omitted::Count(_)));
    }
    Ok(match contents.is_cut_off {
        true => Some("it is too large to rule out a later change deep inside"),
        false => has_omissions.then_some("a part that is not recorded may have changed since"),
    })
}

/// The argument that a container's method stored at `part`. The container had `length` items, and
/// with `was_there` the value was among them.
fn inserted_argument<'t, T>(
    method: &str,
    arguments: &'t [T],
    part: &Accessor,
    length: usize,
    was_there: bool,
) -> Option<&'t T> {
    match (method, arguments, part) {
        ("append", [value], &Accessor::Index(index)) if index == length => Some(value),
        ("appendleft", [value], Accessor::Index(0))
        | ("setdefault", [_, value], Accessor::Key(_)) => Some(value),
        ("insert", [_, value], Accessor::Index(_)) if !was_there => Some(value),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For a container that had three items.
    fn inserted(call: &[&'static str], part: Accessor, was_there: bool) -> Option<&'static str> {
        inserted_argument(call[0], &call[1..], &part, 3, was_there).copied()
    }

    #[test]
    fn a_method_accounts_for_the_item_that_it_adds() {
        assert_eq!(inserted(&["append", "x"], Accessor::Index(3), true), Some("x"));
        assert_eq!(inserted(&["appendleft", "x"], Accessor::Index(0), true), Some("x"));
        assert_eq!(inserted(&["insert", "1", "x"], Accessor::Index(1), false), Some("x"));
        assert_eq!(
            inserted(&["setdefault", "k", "x"], Accessor::Key(Value::None), false),
            Some("x")
        );
    }

    #[test]
    fn it_does_not_account_for_items_that_only_moved() {
        // A full deque shifts its items as it takes another.
        assert_eq!(inserted(&["append", "x"], Accessor::Index(1), false), None);
        assert_eq!(inserted(&["appendleft", "x"], Accessor::Index(1), true), None);
        assert_eq!(inserted(&["insert", "1", "x"], Accessor::Index(2), true), None);
        assert_eq!(inserted(&["extend", "x"], Accessor::Index(3), false), None);
    }
}
