//! A frame's variables as a tree, of which only the open branches are read.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{self, KEY_BUDGET, NamedChild, children};
use crate::error::Result;
use crate::eval::Evaluated;
use crate::eval::children::Children;
use crate::render::BRIEF;
use crate::state::{ChildGroup, Frame, State};
use crate::store::Value;

/// The most children that a branch lists. More are grouped in ranges, and those in ranges.
pub const PAGE: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct VariableRow {
    /// Names the row at every step, for [`VariableTree::toggle`].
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
    let (before, was_cut) = old.0.render_undoubted(old.1, BRIEF)?;
    let (after, is_cut) = new.0.render_undoubted(new.1, BRIEF)?;
    let compared = if was_cut && is_cut { BRIEF / 4 } else { usize::MAX };
    Ok(!before.chars().take(compared).eq(after.chars().take(compared)))
}

/// As [`differs`], for a child that may be computed, such as a table's row.
fn child_differs(old: (&State, &Evaluated), new: (&State, &Evaluated)) -> Result<bool> {
    if let Some((before, after)) = old.1.recorded().zip(new.1.recorded()) {
        return differs((old.0, before), (new.0, after));
    }
    let text = |(state, value): (&State, &Evaluated)| {
        Evaluated::of(value.term().clone(), false).render(state, BRIEF)
    };
    Ok(text(old)? != text(new)?)
}

/// Which branches are open. They stay open from step to step.
#[derive(Default)]
pub struct VariableTree {
    open: FxHashSet<String>,
}

impl VariableTree {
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
    ) -> Result<Vec<VariableRow>> {
        let mut walk = RowWalk { tree: self, state, before, rows: Vec::new() };
        let earlier = before.map(State::top).transpose()?;
        let root = VariableRow { expression: Some(String::new()), ..VariableRow::default() };
        let (locals, marks) = names::locals(frame)?;
        let old = earlier.as_ref().map(names::locals).transpose()?;
        walk.list(&root, locals, old.map(|(locals, _)| locals))?;
        if let Some(text) = names::other_variables(marks) {
            walk.rows.push(VariableRow {
                key: "/?".into(),
                depth: 1,
                text,
                ..VariableRow::default()
            });
        }
        if frame.code.qualname != "<module>"
            && let Some(group) = walk.group(&root, "Globals".into(), String::new())
        {
            let old = earlier.as_ref().map(names::globals).transpose()?;
            walk.list(&group, names::globals(frame)?.0, old.map(|(globals, _)| globals))?;
        }
        walk.rows.iter_mut().for_each(|row| row.depth -= 1);
        Ok(walk.rows)
    }
}

struct RowWalk<'a> {
    tree: &'a VariableTree,
    state: &'a State,
    before: Option<&'a State>,
    rows: Vec<VariableRow>,
}

impl RowWalk<'_> {
    /// Adds a row that only holds others. Returns it, as their parent, if it is open.
    fn group(&mut self, parent: &VariableRow, name: String, text: String) -> Option<VariableRow> {
        let key = format!("{}/({name})", parent.key);
        let open = self.tree.open.contains(&key);
        let row = VariableRow {
            key,
            depth: parent.depth + 1,
            name,
            text,
            open: Some(open),
            ..VariableRow::default()
        };
        self.rows.push(row.clone());
        open.then(|| VariableRow { expression: parent.expression.clone(), ..row })
    }

    fn list(
        &mut self,
        parent: &VariableRow,
        new: Vec<NamedChild>,
        old: Option<Vec<NamedChild>>,
    ) -> Result<()> {
        let named = FxHashMap::from_iter(old.iter().flatten().map(|it| (&it.name, &it.value)));
        for (index, NamedChild { name, selector, value }) in new.into_iter().enumerate() {
            let mut olds = old.iter().flatten().map(|it| &it.value);
            let was = match name.is_empty() {
                true => olds.find(|it| it.recorded() == value.recorded()),
                false => named.get(&name).copied(),
            };
            let changed = match self.before.zip(was) {
                Some(was) => child_differs(was, (self.state, &value))?,
                None => old.is_some(),
            };
            let inside = Children::of(self.state, &value)?;
            let size = inside.total();
            let object = value.term().as_object().map(|id| self.state.view_object(id));
            // A set's items have no names, and two keys that are cut may read alike.
            let is_distinct = !name.is_empty() && !name.starts_with('[');
            let own = if is_distinct { Some(format!(".{name}")) } else { selector.clone() };
            let key = format!("{}/{}", parent.key, own.unwrap_or(index.to_string()));
            let row = VariableRow {
                open: (size > 0).then(|| self.tree.open.contains(&key)),
                key,
                depth: parent.depth + 1,
                name,
                text: value.render(self.state, BRIEF)?,
                length: object.transpose()?.and_then(|object| object.length()),
                expression: parent.expression.clone().zip(selector).map(|(of, it)| of + &it),
                changed,
            };
            self.rows.push(row.clone());
            if row.open == Some(true) {
                let was = self.before.zip(was).map(|(state, was)| Children::of(state, was));
                self.branch(&row, &inside, was.transpose()?.as_ref(), 0..size)?;
            }
        }
        Ok(())
    }

    fn branch(
        &mut self,
        parent: &VariableRow,
        new: &Children,
        old: Option<&Children>,
        range: Range<usize>,
    ) -> Result<()> {
        if range.len() <= PAGE {
            // A removal shifts a dict's entries in from the next page.
            let around = range.start..range.end + PAGE;
            let old = self.before.zip(old).map(|(state, old)| children(state, old, around));
            return self.list(parent, children(self.state, new, range)?, old.transpose()?);
        }
        let items = new.count(ChildGroup::Items);
        let stride = PAGE.pow((range.len() - 1).ilog(PAGE));
        for start in range.clone().step_by(stride) {
            let end = range.end.min(start + stride);
            let first = children(self.state, new, start..start + 1)?;
            let text = match first.first() {
                Some(item) if start < items => item.value.render(self.state, KEY_BUDGET)?,
                named => named.map_or_default(|it| it.name.clone()),
            } + ", ...";
            if let Some(group) = self.group(parent, format!("[{start}:{end}]"), text) {
                self.branch(&group, new, old, start..end)?;
            }
        }
        Ok(())
    }
}
