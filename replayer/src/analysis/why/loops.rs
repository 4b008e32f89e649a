//! From a loop's variable to the item that it took.

use std::ops::RangeInclusive;
use std::rc::Rc;

use ttd_format::object::Kind;

use super::moment::{Moment, is_outside};
use super::sought::{Accessor, PlaceLabel, Sought, kind};
use super::{Chain, Explanation, How};
use crate::error::Result;
use crate::search::Direction::{Backward, Forward};
use crate::store::{Event, Value};
use crate::syntax::statements::{Form, Node, Passing, Source, Tree, only};

/// The elements of a literal among which a loop's item is looked for.
const MAX_ELEMENTS: usize = 32;

impl<'a> Chain<'a> {
    /// The run of a loop's header in which it worked out what to loop over.
    pub(super) fn loop_start(
        &self,
        moment: &Moment<'a>,
        body: &RangeInclusive<u32>,
    ) -> Result<Moment<'a>> {
        let (steps, mut start) = (moment.steps, moment.clone());
        let Some(header) = &moment.lines else { return Ok(start) };
        let whole = *header.start()..=*body.end();
        if let Some(outside) =
            steps.nearest(&moment.end, Backward, |state, frame| is_outside(state, frame, &whole))?
            && let Some(first) = steps.nearest(&outside, Forward, |_, _| true)?
            && let Some(entered) = steps.leaving(&first, header)?
            && let Some(end) = steps.previous(&entered)?.filter(|it| it.step() < moment.end.step())
        {
            start.end = end;
        }
        Ok(start)
    }

    /// The sought value is what iterating over `items` gave at `moment`, or a part of that.
    ///
    /// `start` is when `items` was worked out, if earlier, with the key that came with the value.
    pub(super) fn item(
        &mut self,
        moment: &Moment<'a>,
        items: &Tree,
        start: Option<(Moment<'a>, Option<Value>)>,
        sought: &Sought,
    ) -> Result<()> {
        let (start, key) = start.unwrap_or_else(|| (moment.clone(), None));
        let (items, mut inner) = iterated_argument(&moment.source, items, sought.clone());
        // The trace never sees a list or a tuple that is only looped over.
        let is_plain = items.children.iter().all(|it| it.form != Form::Starred);
        if items.form == Form::Sequence && is_plain && items.children.len() <= MAX_ELEMENTS {
            let mut possible = Vec::new();
            for element in &items.children {
                let fits = start.value(element)?.map(|it| inner.found_in(&it, &moment.end));
                possible.extend(fits.transpose()?.is_none_or(|it| it.is_some()).then_some(element));
            }
            if let Some(element) = only(possible) {
                return self.expression(&start, element, &inner);
            }
        }
        let exit = &moment.end;
        // A `yield from` passes on at the next step what it was given.
        let exit = match exit.event() {
            Event::Yield if exit.frame_id() == moment.steps.frame => moment.steps.previous(exit)?,
            _ => Some(Rc::clone(exit)),
        };
        let mut container = start.value(items)?;
        let mut items = &**items;
        let mut is_keys = true;
        if let (Form::Call(_), [function]) = (&items.form, &items.children[..])
            && let Form::Attribute(method) = &function.form
            && let Some(owner) = start.value(&function.children[0])?
            && kind(&owner, &moment.end)? == Some(Kind::Dict)
            && matches!(method.as_str(), "items" | "values" | "keys")
        {
            let is_value = method == "items" && inner.path.first() == Some(&Accessor::Index(1));
            inner = if is_value { inner.entered() } else { inner };
            (container, items, is_keys) =
                (Some(owner), &function.children[0], !is_value && method != "values");
        }
        let container_kind =
            container.as_ref().map(|it| kind(it, &moment.end)).transpose()?.flatten();
        if let Some(container) = &container
            && !(is_keys && container_kind == Some(Kind::Dict))
        {
            let part = match key.filter(|_| !is_keys) {
                Some(key) => Some(Accessor::Key(key)),
                None => inner.position_in(container, &moment.end)?,
            };
            if let Some(part) = part {
                let held = inner.inside([part]);
                if held.found_in(container, &moment.end)?.is_some() {
                    return self.held_item(moment, &start, items, container, &held);
                }
            }
        }
        if let Some(exit) = exit.filter(|it| it.frame_id() != moment.steps.frame)
            && (exit.event() == Event::Yield || exit.top()?.code.qualname.ends_with("next__"))
            && exit.top()?.unrecorded_callers()?.is_empty()
            && let Some(given) = exit.operand()?
            && let Some(found) = inner.found_in(&given, &exit)?
        {
            return self.result(exit, &format!("next({})", moment.label(items)), &found);
        }
        self.some_item(&start, items, sought)
    }

    /// The container may have changed since the loop began, so its item is looked at first.
    fn held_item(
        &mut self,
        moment: &Moment<'a>,
        start: &Moment<'a>,
        items: &Node,
        container: &Value,
        held: &Sought,
    ) -> Result<()> {
        let label = PlaceLabel::part(&moment.label(items), &held.path[0], &moment.end)?;
        match held.path[0].of(container) {
            Some(place) if self.place(&moment.end, &place, &label, &held.entered())? => Ok(()),
            _ => self.expression(start, items, held),
        }
    }

    fn some_item(&mut self, start: &Moment<'a>, items: &Node, sought: &Sought) -> Result<()> {
        let label = format!("an item of {}", start.label(items));
        let whole = Sought { path: Vec::new(), ..sought.clone() };
        self.link((start, &start.end), &label, &whole, How::Computed, Explanation::TakenFrom)?;
        self.expression(start, items, &Sought { value: None, depth: sought.depth + 1, ..whole })
    }
}

/// Looks through the built-ins that hand on the items of their arguments.
fn iterated_argument<'t>(source: &Source, items: &'t Tree, sought: Sought) -> (&'t Tree, Sought) {
    let (Form::Call(passing), [function, arguments @ ..]) = (&items.form, &items.children[..])
    else {
        return (items, sought);
    };
    let (index, inner) = match (source.text(function), sought.path.first()) {
        ("list" | "tuple" | "sorted" | "reversed" | "iter", _) => (0, sought.clone()),
        ("enumerate", Some(Accessor::Index(1))) => (0, sought.entered()),
        ("zip", Some(&Accessor::Index(index))) => (index, sought.entered()),
        _ => return (items, sought),
    };
    match passing.get(..=index) {
        Some(leading) if leading.iter().all(|it| *it == Passing::Position) => {
            iterated_argument(source, &arguments[index], inner)
        }
        _ => (items, sought),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `path` leads from an item of `text` to the sought value.
    fn check(text: &str, path: &[usize], argument: &str, inner: &[usize]) {
        let source = Source::parse(text);
        let accessors = |path: &[usize]| Vec::from_iter(path.iter().copied().map(Accessor::Index));
        let sought = Sought::default().inside(accessors(path));
        let (node, sought) = iterated_argument(&source, &source.statements[0].roots[0], sought);
        assert_eq!((source.text(node), sought.path), (argument, accessors(inner)));
    }

    #[test]
    fn built_ins_that_hand_on_items_are_looked_through() {
        check("reversed(sorted(rows, key=f))", &[2], "rows", &[2]);
        check("enumerate(zip(a, b))", &[1, 1, 5], "b", &[5]);
    }

    #[test]
    fn a_count_or_an_unpacked_argument_is_not() {
        check("enumerate(rows)", &[0], "enumerate(rows)", &[0]);
        check("zip(*columns, b)", &[1], "zip(*columns, b)", &[1]);
        check("zip(a)", &[1], "zip(a)", &[1]);
        check("map(f, rows)", &[], "map(f, rows)", &[]);
    }
}
