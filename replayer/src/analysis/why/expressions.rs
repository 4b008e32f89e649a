//! From an expression to the places and calls that it took its value from.

use std::rc::Rc;

use ttd_format::object::Kind;

use super::leads::Lead;
use super::moment::{Moment, known, mentions, short_name};
use super::recompute::INPUTS_DISAGREE;
use super::sought::{Accessor, PlaceLabel, Sought, kind, same};
use super::{Chain, Explanation, How};
use crate::error::Result;
use crate::state::{State, ValuePlace};
use crate::store::{Event, Value};
use crate::syntax::statements::{Form, Node, Passing, Tree, only};

/// Inputs deeper than this are shown but not followed.
const MAX_DEPTH: usize = 2;
const MAX_INPUTS: usize = 8;
/// The links that one of several inputs may take.
const INPUT_SHARE: usize = 6;

impl<'a> Chain<'a> {
    pub(super) fn expression(
        &mut self,
        moment: &Moment<'a>,
        node: &Node,
        sought: &Sought,
    ) -> Result<()> {
        if let Some(hop) = self.hop.as_mut().filter(|hop| !hop.facts.is_empty()) {
            hop.leads.push(Lead { sought: sought.clone(), ..Lead::new(moment, node) });
            return Ok(());
        }
        let is_opened = node.form == Form::Sequence && !sought.path.is_empty();
        if self.is_full(sought) && !is_opened && !node.is_constant() {
            return self.end(moment, node, sought, How::Unfollowed, "not followed further");
        }
        // Only some versions give a comprehension a frame, and hops must agree across versions.
        let is_inline = self.hop.is_some() && matches!(node.form, Form::Scope(_));
        if !is_inline && let Some(exit) = moment.callee(node)? {
            let given = exit.operand()?.filter(|_| exit.event() == Event::Return);
            let found = given.as_ref().map(|it| sought.found_in(it, &exit)).transpose()?.flatten();
            // Identity shows that an object has come through a wrapper that was not recorded.
            let is_same_object = matches!(sought.value, Some(Value::Object(_)));
            if let Some(found) = found
                && (is_same_object || moment.is_result(node, &exit)?)
            {
                return self.result(exit, &moment.label(node), &found);
            }
        }
        let children = &node.children[..];
        let inner = match (&node.form, sought.path.first()) {
            (Form::Name | Form::Attribute(_) | Form::Item, _) => {
                return self.reading(moment, node, sought);
            }
            (Form::Call(_), _) => return self.call(moment, node, sought),
            (Form::Walrus, _) => Some((&children[1], sought.clone())),
            (Form::If, _) => truth(moment, &children[1])?
                .map(|it| (&children[if it { 0 } else { 2 }], sought.clone())),
            (&Form::Logical { stops_at }, _) => {
                deciding(moment, children, stops_at)?.map(|it| (it, sought.clone()))
            }
            (Form::Sequence, Some(&Accessor::Index(index))) => {
                let is_plain = |items: &&[Tree]| items.iter().all(|it| it.form != Form::Starred);
                children.get(..=index).filter(is_plain).map(|it| (&it[index], sought.entered()))
            }
            (Form::Dict, Some(Accessor::Key(key))) => {
                let mut last = None;
                for [held, value] in children.as_chunks().0 {
                    last = if moment.value(held)?.is_none_or(|it| it == *key) {
                        Some((held, value))
                    } else {
                        last
                    };
                }
                match last {
                    Some((held, value)) if moment.value(held)?.is_some() => {
                        Some((value, sought.entered()))
                    }
                    _ => None,
                }
            }
            (Form::Yield, _) => {
                return self.end(moment, node, sought, How::Unknown, "sent into the generator");
            }
            (Form::Await, _) => {
                return self.end(
                    moment,
                    node,
                    sought,
                    How::Unrecorded,
                    "came out of unrecorded code",
                );
            }
            _ => None,
        };
        match inner {
            Some((inner, sought)) => self.expression(moment, inner, &sought),
            None => self.computed(moment, node, sought),
        }
    }

    pub(super) fn end(
        &mut self,
        moment: &Moment<'a>,
        node: &Node,
        sought: &Sought,
        how: How,
        why: impl Into<Explanation>,
    ) -> Result<()> {
        let (mut sought, mut is_uncertain) = (sought.clone(), false);
        let mut seen = moment.read_time(node)?.state;
        if sought.value.is_none()
            && let Some(whole) = moment.value(node)?
        {
            sought.value = sought.within(&whole, &moment.end)?;
            is_uncertain = moment.is_uncertain(node)?;
        }
        // An object that the statement makes is in the trace from the next step.
        if let Some(Value::Object(id)) = sought.value {
            seen = self.first_sight(seen, id)?;
        }
        let mut label = moment.label(node);
        if !sought.path.is_empty()
            && matches!(node.form, Form::If | Form::Logical { .. } | Form::Await | Form::Other)
        {
            label = format!("({label})");
        }
        self.link((moment, &seen), &label, &sought, how, why)?;
        if is_uncertain {
            self.mark_uncertain(self.links.len() - 1);
        }
        Ok(())
    }

    /// A name, an attribute or an item.
    fn reading(&mut self, moment: &Moment<'a>, node: &Node, sought: &Sought) -> Result<()> {
        let time = (!moment.reads_fresh_name(node)).then(|| moment.read_time(node)).transpose()?;
        if sought.value.is_none() && time.as_ref().is_some_and(|it| !it.is_sure) {
            let why = "it changed while this line ran, and no step shows it as it was read";
            return self.end(moment, node, sought, How::Unknown, why);
        }
        let mut states = Vec::from_iter(time.map(|it| it.state));
        // Another state will do if it bears out a value that is known already.
        if sought.value.is_some() {
            if states.first().is_some_and(|it| it.present.is_some()) {
                states.push(moment.before(node)?);
            }
            states.push(Rc::clone(&moment.end));
        }
        let (asked, mut is_located) = (sought, false);
        for state in states {
            let Some(place) = locate(moment, node, &state)? else { continue };
            let Some(whole) = place.read(&state)? else { continue };
            is_located = true;
            let Some(sought) = sought.found_in(&whole, &state)? else { continue };
            if moment.evaluate_in(node, &state)?.is_some_and(|it| it.marks.uncertain) {
                let why = "uncertain, since unrecorded code may have changed it by this step";
                return self.end(moment, node, asked, How::Unknown, why);
            }
            if self.place(&state, &place, &PlaceLabel::of(&moment.source, node), &sought)? {
                return Ok(());
            }
            return match (Accessor::at(&place), node.children.first()) {
                (Some((_, part)), Some(owner)) => {
                    self.expression(moment, owner, &sought.inside([part]))
                }
                _ => self.end(
                    moment,
                    node,
                    &sought,
                    How::Unknown,
                    if moment.end.timeline().steps().start.0 > 0 {
                        "it had this value when first seen; earlier steps were dropped"
                    } else {
                        "it had this value when the recording first saw it"
                    },
                ),
            };
        }
        match node.form {
            Form::Item | Form::Attribute(_) if !is_located => self.computed(moment, node, sought),
            _ => {
                self.end(moment, node, sought, How::Unknown, "no step shows where this line got it")
            }
        }
    }

    /// A call that no recorded function answered.
    fn call(&mut self, moment: &Moment<'a>, node: &Node, sought: &Sought) -> Result<()> {
        let (Form::Call(passing), [function, arguments @ ..]) = (&node.form, &node.children[..])
        else {
            return Ok(());
        };
        let state = moment.read_time(function.children.first().unwrap_or(function))?.state;
        let mut is_built_in = function.form == Form::Name
            && moment.steps.frame_in(&state)?.lookup(moment.source.text(function))?.is_none();
        if let Form::Attribute(method) = &function.form
            && let Some(owner) = moment.value(&function.children[0])?
        {
            let kind = kind(&owner, &state)?;
            is_built_in =
                !matches!(kind, Some(Kind::Instance | Kind::Module | Kind::Class | Kind::Other));
            let part = match (kind, method.as_str(), arguments.first()) {
                (Some(Kind::Dict), "get" | "pop" | "setdefault", Some(key)) => {
                    moment.value(key)?.map(Accessor::Key)
                }
                (Some(Kind::List | Kind::Deque), "pop" | "popleft", _) => {
                    sought.position_in(&owner, &state)?
                }
                _ => None,
            };
            if let Some(part) = part
                && let Some(place) = part.of(&owner)
            {
                let held = sought.inside([part]);
                if let Some(found) = held.found_in(&owner, &state)? {
                    return self.expression(moment, &function.children[0], &found);
                } else if let [_, default] = arguments
                    && place.read(&state)?.is_none()
                {
                    return self.expression(moment, default, sought);
                }
            }
        }
        let is_class = moment.value(function)?.map(|it| kind(&it, &state)).transpose()?
            == Some(Some(Kind::Class));
        if is_class
            && let ([Accessor::Attribute(name), ..], Some(value)) =
                (&sought.path[..], &sought.value)
        {
            let keyword = Passing::Keyword(name.clone());
            if let Some((_, argument)) =
                only(passing.iter().zip(arguments).filter(|it| *it.0 == keyword))
                && let Some(given) = moment.value(argument)?
                && sought.entered().within(&given, &state)?.is_some_and(|it| same(&it, value))
            {
                return self.expression(moment, argument, &sought.entered());
            }
        }
        if is_built_in {
            return self.computed(moment, node, sought);
        }
        let name = moment.label(function);
        let (how, explanation) = match moment.callee(node)? {
            Some(exit) if short_name(&exit.top()?) == "__init__" && is_class => {
                (How::Computed, format!("made by calling {name}"))
            }
            _ if moment.has_unwound(function)? => (How::Unknown, format!("{name} raised")),
            _ if is_class => (How::Unrecorded, format!("made by calling {name}")),
            _ if sought.value.as_ref().map(|it| is_generator(it, &moment.end)).transpose()?
                == Some(true) =>
            {
                (How::Computed, format!("made by calling {name}"))
            }
            _ => (How::Unrecorded, format!("came out of {name}, which is not recorded")),
        };
        self.end(moment, node, sought, how, explanation)?;
        self.inputs(moment, &inputs(moment, node)?, &Sought { limit: 0, ..sought.clone() })
    }

    pub(super) fn computed(
        &mut self,
        moment: &Moment<'a>,
        node: &Node,
        sought: &Sought,
    ) -> Result<()> {
        // A literal needs no link of its own after the one that shows its statement.
        if let Some(last) = self.links.last_mut().filter(|it| it.depth == sought.depth)
            && node.is_constant()
            && sought.path.is_empty()
            && last.place.line == Some(moment.source.line(node.span.start))
        {
            last.explanation += ", as a literal";
            return Ok(());
        }
        let inputs = inputs(moment, node)?;
        let is_doubted = self.disagrees(moment, node, &inputs, sought)?;
        if is_doubted {
            self.doubt(INPUTS_DISAGREE);
        }
        match node.form {
            Form::Call(_) if inputs.is_empty() => {
                self.end(moment, node, sought, How::Unrecorded, "came out of a built-in")
            }
            Form::Attribute(_) if inputs.is_empty() => {
                self.end(moment, node, sought, How::Unrecorded, "belongs to unrecorded code")
            }
            _ if inputs.is_empty() && !node.is_constant() => self.end(
                moment,
                node,
                sought,
                How::Computed,
                "computed from nothing that is recorded",
            ),
            _ if inputs.is_empty() => {
                self.end(moment, node, sought, How::Literal, "written in the source")
            }
            _ => self.end(moment, node, sought, How::Computed, Explanation::ComputedFrom),
        }?;
        self.marked_inputs(moment, &inputs, is_doubted, sought)
    }

    pub(super) fn inputs(
        &mut self,
        moment: &Moment<'a>,
        inputs: &[Tree],
        sought: &Sought,
    ) -> Result<()> {
        self.marked_inputs(moment, inputs, false, sought)
    }

    /// With `is_doubted`, each is uncertain unless a recorded call returned it.
    pub(super) fn marked_inputs(
        &mut self,
        moment: &Moment<'a>,
        inputs: &[Tree],
        is_doubted: bool,
        sought: &Sought,
    ) -> Result<()> {
        for (index, input) in inputs.iter().take(MAX_INPUTS).enumerate() {
            let room = sought.limit.saturating_sub(self.links.len());
            let limit = self.links.len() + input_share(room, index, inputs.len(), sought.depth);
            // An object that the chain has met before had other content then.
            let (first, met) = (self.links.len(), std::mem::take(&mut self.contents));
            self.expression(
                moment,
                input,
                &Sought { depth: sought.depth + 1, limit, ..Sought::default() },
            )?;
            self.contents = met;
            if is_doubted && moment.callee(input)?.is_none() {
                self.mark_uncertain(first);
            }
        }
        if let (Some(more @ 1..), Some(last)) =
            (inputs.len().checked_sub(MAX_INPUTS), self.links.last_mut())
        {
            last.explanation += &format!("; {more} more inputs are not shown");
        }
        Ok(())
    }
}

/// How many of the `room` links that are left may go to the input at `index` of `count`.
fn input_share(room: usize, index: usize, count: usize, depth: usize) -> usize {
    match count {
        _ if depth >= MAX_DEPTH => 0,
        1 => room,
        _ => (room / (count - index)).min(INPUT_SHARE),
    }
}

fn is_generator(value: &Value, state: &State) -> Result<bool> {
    Ok(matches!(&*state.view(value)?.type_name(), "generator" | "coroutine" | "async_generator"))
}

/// As the evaluator finds it, or else in what a recorded call gave.
pub(super) fn locate(
    moment: &Moment<'_>,
    node: &Node,
    state: &State,
) -> Result<Option<ValuePlace>> {
    let place = moment.place_in(node, state)?;
    let Some(owner) = node.children.first().filter(|_| place.is_none()) else { return Ok(place) };
    let Some(owner) = moment.value(owner)? else { return Ok(None) };
    let part = match (&node.form, kind(&owner, state)?) {
        (Form::Attribute(name), _) => Some(Accessor::Attribute(name.clone())),
        (_, Some(Kind::Dict)) => moment.value(&node.children[1])?.map(Accessor::Key),
        (_, Some(Kind::List | Kind::Tuple | Kind::Deque)) => moment
            .value(&node.children[1])?
            .and_then(|it| it.as_count())
            .map(|it| Accessor::Index(it as usize)),
        _ => None,
    };
    Ok(part.and_then(|part| part.of(&owner)))
}

pub(super) fn truth(moment: &Moment<'_>, node: &Node) -> Result<Option<bool>> {
    if moment.is_uncertain(node)? {
        return Ok(None);
    }
    if let Some(Value::Bool(truth)) = moment.value(node)? {
        return Ok(Some(truth));
    }
    let Some(evaluated) = moment.evaluate(node)? else { return Ok(None) };
    known(evaluated.truth(&moment.read_time(node)?.state))
}

/// The operand that an `and` or an `or` gave.
fn deciding<'t>(
    moment: &Moment<'_>,
    operands: &'t [Tree],
    stops_at: bool,
) -> Result<Option<&'t Tree>> {
    for operand in &operands[..operands.len() - 1] {
        match truth(moment, operand)? {
            Some(truth) if truth != stops_at => {}
            truth => return Ok(truth.map(|_| operand)),
        }
    }
    Ok(operands.last())
}

/// The variables, attributes, items and recorded calls inside an expression. One that is read
/// again is listed again only if it has changed.
pub(super) fn inputs(moment: &Moment<'_>, node: &Node) -> Result<Vec<Tree>> {
    let mut found = Vec::new();
    gather_inside(moment, node, &[], &mut found)?;
    Ok(found)
}

fn gather_inside(
    moment: &Moment<'_>,
    node: &Node,
    bound: &[String],
    found: &mut Vec<Tree>,
) -> Result<()> {
    let bound = if let Form::Scope(names) = &node.form { &[bound, names].concat() } else { bound };
    for (index, child) in node.children.iter().enumerate() {
        match (&node.form, index) {
            (Form::Call(_), 0) => gather_inside(moment, child, bound, found)?,
            (Form::Walrus, 0) => {}
            _ => gather(moment, child, bound, found)?,
        }
    }
    Ok(())
}

pub(super) fn gather(
    moment: &Moment<'_>,
    node: &Tree,
    bound: &[String],
    found: &mut Vec<Tree>,
) -> Result<()> {
    let text = moment.source.text(node);
    let is_call = matches!(node.form, Form::Call(_) | Form::Await);
    if found.len() > 4 * MAX_INPUTS {
        return Ok(());
    }
    if let Some(earlier) = found.iter().rfind(|it| !is_call && moment.source.text(it) == text)
        && moment.reads_alike(earlier, node)?
    {
        return Ok(());
    }
    if bound.iter().any(|name| mentions(&moment.source, node, name)) {
        return gather_inside(moment, node, bound, found);
    }
    let is_input = match node.form {
        Form::Name | Form::Attribute(_) | Form::Item => match moment.value(node)? {
            Some(value)
                if matches!(kind(&value, &moment.end)?, Some(Kind::Module | Kind::Class)) =>
            {
                return Ok(());
            }
            Some(_) => true,
            None => node.form == Form::Name && moment.reads_fresh_name(node),
        },
        Form::Call(_) | Form::Await => match moment.callee(node)? {
            Some(exit) => moment.is_result(node, &exit)?,
            // What unrecorded code gave is an input too, though the trace lacks its value.
            None => bound.is_empty() && moment.evaluate(node)?.is_none(),
        },
        _ => false,
    };
    if is_input {
        found.push(Rc::clone(node));
        return Ok(());
    }
    gather_inside(moment, node, bound, found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_leaves_room_for_those_after_it() {
        assert_eq!([0, 1, 2].map(|index| input_share(6, index, 3, 0)), [2, 3, 6]);
        assert_eq!(input_share(20, 0, 2, 0), INPUT_SHARE);
    }

    #[test]
    fn a_single_input_has_all_the_room_unless_it_is_too_deep() {
        assert_eq!(input_share(20, 0, 1, MAX_DEPTH - 1), 20);
        assert_eq!(input_share(20, 0, 1, MAX_DEPTH), 0);
    }
}
