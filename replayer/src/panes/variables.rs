//! A frame's variables as a tree, of which only the open branches are read.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use ttd_format::object::Kind;

use crate::render::annotation;
use crate::reply::BRIEF;
use crate::{Frame, Marks, ObjectView, Result, Scope, State, Value, Variable, View};

/// The most children that a branch lists. More are grouped in ranges, and those in ranges.
pub const PAGE: usize = 100;
pub(super) const KEY_BUDGET: usize = 40;

/// A variable, or something inside a value.
#[derive(Clone, Debug)]
pub struct Child {
    pub variable: Variable,
    /// What selects it, after its parent's expression. A set's item has none.
    pub selector: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    /// Names the row at every step, for [`Tree::toggle`].
    pub key: String,
    pub depth: usize,
    pub name: String,
    pub text: String,
    /// A container's true length.
    pub length: Option<u64>,
    /// What gives this value in the frame, for `why` and the like.
    pub expression: Option<String>,
    /// `None` if there is nothing inside.
    pub open: Option<bool>,
    pub changed: bool,
}

/// How many children an object has.
pub fn count(view: &ObjectView) -> usize {
    view.members().count() + view.attrs().count() + view.items().count() + view.entries().count()
}

/// Some of an object's items or entries, then attributes.
pub fn children(state: &State, view: &ObjectView, range: Range<usize>) -> Result<Vec<Child>> {
    enum Label<'a> {
        Index(usize),
        Key(&'a Value),
        Name(std::borrow::Cow<'a, str>),
    }
    let items = view.items().enumerate().map(|(index, value)| (Label::Index(index), value));
    let entries = view.entries().map(|(key, value)| (Label::Key(key), value));
    let named = view.members().chain(view.attrs()).map(|(name, value)| (Label::Name(name), value));
    let child = |(label, value): (Label<'_>, &Value)| {
        let (name, selector) = match label {
            Label::Index(_) if matches!(view.kind(), Kind::Set | Kind::FrozenSet) => {
                (String::new(), None)
            }
            Label::Index(index) => (format!("[{index}]"), Some(format!("[{index}]"))),
            Label::Key(key) => {
                let selector = literal(state, key)?.map(|key| format!("[{key}]"));
                (format!("[{}]", state.render(key, KEY_BUDGET)?), selector)
            }
            Label::Name(name) => (name.to_string(), Some(format!(".{name}"))),
        };
        Ok(Child { variable: Variable { name, value: value.clone(), uncertain: false }, selector })
    };
    items.chain(entries).chain(named).skip(range.start).take(range.len()).map(child).collect()
}

/// A key as Python source, if it is a scalar or a tuple of scalars.
fn literal(state: &State, key: &Value) -> Result<Option<String>> {
    let is_scalar = |value: &Value| {
        use Value::*;
        matches!(value, None | Bool(_) | Int(_) | BigInt(_) | Float(_) | Str(_) | Bytes(_))
    };
    let is_literal = match state.view(key)? {
        View::Plain(value, _) => is_scalar(&value),
        View::Object(view) => view.type_name() == "tuple" && view.items().all(is_scalar),
    };
    is_literal.then(|| state.render(key, usize::MAX)).transpose()
}

/// Whether a value reads differently at two steps, or is or directly holds something else.
pub(super) fn differs(old: (&State, &Value), new: (&State, &Value)) -> Result<bool> {
    let same = |one: &Value, other: &Value| match (one, other) {
        (Value::Float(one), Value::Float(other)) => one.to_bits() == other.to_bits(),
        _ => one == other,
    };
    let Some(id) = new.1.as_object().filter(|_| old.1 == new.1) else {
        return Ok(!same(old.1, new.1));
    };
    let (before, after) = (old.0.view_object(id)?, new.0.view_object(id)?);
    let pairs = [(&before.object, &after.object)].into_iter();
    for (before, after) in pairs.chain(before.dict.iter().zip(&after.dict)) {
        for (before, after) in [(&before.fields, &after.fields), (&before.items, &after.items)] {
            if before.len() != after.len() || before.iter().zip(after).any(|(a, b)| !same(a, b)) {
                return Ok(true);
            }
        }
    }
    // A value that only becomes uncertain, or certain again, has not been seen to change.
    let doubt = annotation(Marks::doubted(true));
    let text = |(state, value): (&State, &Value)| {
        state.render(value, BRIEF).map(|text| text.replace(&doubt, ""))
    };
    let (before, after) = (text(old)?, text(new)?);
    let shown = |text: &str| text.rfind("...").map_or(usize::MAX, |_| BRIEF / 4);
    let compared = shown(&before).max(shown(&after));
    Ok(!before.chars().take(compared).eq(after.chars().take(compared)))
}

/// Which branches are open. They stay open from step to step.
#[derive(Default)]
pub struct Tree {
    open: FxHashSet<String>,
}

impl Tree {
    pub fn toggle(&mut self, key: &str) {
        if !self.open.remove(key) {
            self.open.insert(key.into());
        }
    }

    /// The rows of a frame of `state`. `before` is at an earlier step of that frame.
    pub fn rows(
        &self,
        state: &State,
        frame: &Frame<'_>,
        before: Option<&State>,
    ) -> Result<Vec<Row>> {
        let mut walk = Walk { tree: self, state, before, rows: Vec::new() };
        let earlier = before.map(State::top).transpose()?;
        let root = Row { expression: Some(String::new()), ..Row::default() };
        let locals = frame.locals()?;
        let marks = locals.marks;
        let old = earlier.map(|frame| frame.locals()).transpose()?;
        walk.scope(&root, locals, old, frame.is_function())?;
        if !marks.is_exact() {
            let text = format!("There may be other variables:{}", annotation(marks));
            walk.rows.push(Row { key: "/?".into(), depth: 1, text, ..Row::default() });
        }
        if frame.code.qualname != "<module>"
            && let Some(group) = walk.group(&root, "Globals".into(), String::new())
        {
            let old = earlier.map(|frame| frame.globals()).transpose()?;
            let first = walk.rows.len();
            walk.scope(&group, frame.globals()?, old, false)?;
            // No expression reaches a global that a local hides.
            for row in &mut walk.rows[first..] {
                let name = |text: &str| text.find(['.', '[']).unwrap_or(text.len());
                row.expression.take_if(|text| frame.declares(&text[..name(text)]));
            }
        }
        walk.rows.iter_mut().for_each(|row| row.depth -= 1);
        Ok(walk.rows)
    }
}

struct Walk<'a> {
    tree: &'a Tree,
    state: &'a State,
    before: Option<&'a State>,
    rows: Vec<Row>,
}

impl Walk<'_> {
    fn scope(&mut self, parent: &Row, new: Scope, old: Option<Scope>, dunders: bool) -> Result<()> {
        let listed = |scope: Scope| {
            let shown = scope.variables.into_iter().filter(|it| dunders || !it.is_dunder());
            Vec::from_iter(
                shown.map(|variable| Child { selector: Some(variable.name.clone()), variable }),
            )
        };
        self.list(parent, listed(new), old.map(listed))
    }

    /// Adds a row that only holds others. Returns it, as their parent, if it is open.
    fn group(&mut self, parent: &Row, name: String, text: String) -> Option<Row> {
        let key = format!("{}/({name})", parent.key);
        let open = self.tree.open.contains(&key);
        let row =
            Row { key, depth: parent.depth + 1, name, text, open: Some(open), ..Row::default() };
        self.rows.push(row.clone());
        open.then(|| Row { expression: parent.expression.clone(), ..row })
    }

    fn list(&mut self, parent: &Row, new: Vec<Child>, old: Option<Vec<Child>>) -> Result<()> {
        let named = old.iter().flatten().map(|it| (&it.variable.name, &it.variable.value));
        let named = FxHashMap::from_iter(named);
        for (index, Child { variable, selector }) in new.into_iter().enumerate() {
            let Variable { name, value, uncertain } = variable;
            let was = match name.is_empty() {
                true => old.iter().flatten().map(|it| &it.variable.value).find(|it| **it == value),
                false => named.get(&name).copied(),
            };
            let changed = match self.before.zip(was) {
                Some(was) => differs(was, (self.state, &value))?,
                None => old.is_some(),
            };
            let view = self.state.view(&value)?;
            let doubt = Marks::doubted(uncertain && !view.marks().uncertain);
            let object = if let View::Object(object) = view { Some(object) } else { None };
            let size = object.as_ref().map_or(0, count);
            let key = format!("{}/{}", parent.key, selector.clone().unwrap_or(index.to_string()));
            let row = Row {
                open: (size > 0).then(|| self.tree.open.contains(&key)),
                key,
                depth: parent.depth + 1,
                name,
                text: self.state.render(&value, BRIEF)? + &annotation(doubt),
                length: object.as_ref().and_then(ObjectView::length),
                expression: parent.expression.clone().zip(selector).map(|(of, it)| of + &it),
                changed,
            };
            self.rows.push(row.clone());
            if let Some(object) = object.filter(|_| row.open == Some(true)) {
                let was = self.before.zip(was.and_then(Value::as_object));
                let was = was.map(|(state, id)| state.view_object(id)).transpose()?;
                self.branch(&row, &object, was.as_ref(), 0..size)?;
            }
        }
        Ok(())
    }

    fn branch(
        &mut self,
        parent: &Row,
        new: &ObjectView,
        old: Option<&ObjectView>,
        range: Range<usize>,
    ) -> Result<()> {
        if range.len() <= PAGE {
            // A removal shifts a dict's entries in from the next page.
            let around = range.start..range.end + PAGE;
            let old = self.before.zip(old).map(|(state, old)| children(state, old, around));
            return self.list(parent, children(self.state, new, range)?, old.transpose()?);
        }
        let stride = PAGE.pow((range.len() - 1).ilog(PAGE));
        for start in range.clone().step_by(stride) {
            let end = range.end.min(start + stride);
            let first = children(self.state, new, start..start + 1)?;
            let text = match first.first().map(|child| &child.variable) {
                Some(item) if new.has_items() => self.state.render(&item.value, KEY_BUDGET)?,
                named => named.map(|it| it.name.clone()).unwrap_or_default(),
            } + ", ...";
            if let Some(group) = self.group(parent, format!("[{start}:{end}]"), text) {
                self.branch(&group, new, old, start..end)?;
            }
        }
        Ok(())
    }
}
