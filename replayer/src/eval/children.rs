//! What a value holds, for every front end that opens one.

use std::borrow::Cow;
use std::ops::Range;

use ttd_format::object::Kind;

use super::evaluator::Evaluator;
use super::{Container, Evaluated, Side, Term};
use crate::error::Result;
use crate::render::{is_table, plain};
use crate::state::element::{self, Table};
use crate::state::{ChildGroup, Marks, ObjectView, State};
use crate::store::Value;

/// How a child is told from its siblings.
pub(crate) enum Label {
    Index(usize),
    /// Of an array's element, a table's row or a view's item, which no expression selects.
    Position(Vec<usize>),
    /// A set's item.
    Unordered,
    Key(Term),
    Attribute(String),
    /// As `__dict__['name']`: what the object holds, where its class makes the attribute another.
    Hidden(String),
    /// Shown as an attribute, though no expression reads it.
    Fact(&'static str),
}

enum ChildSource {
    Recorded(ObjectView),
    /// A container that an expression built, or one side of a dict.
    Computed(Container, Option<Side>),
    Nothing,
}

pub(crate) struct Children {
    source: ChildSource,
    /// What is `omitted` is missing from them. If they are `uncertain`, some or all are.
    pub marks: Marks,
    /// Their parent was reached through something uncertain.
    is_parent_doubted: bool,
}

impl Children {
    pub fn of(state: &State, parent: &Evaluated) -> Result<Self> {
        let view = |term: &Term| term.as_object().map(|id| state.view_object(id)).transpose();
        let (own, source) = match (view(parent.term())?, parent.term()) {
            (Some(view), _) => (view.marks, ChildSource::Recorded(view)),
            (_, Term::Container(it)) => (Marks::default(), ChildSource::Computed(it.clone(), None)),
            (_, Term::View(side, dict)) => {
                let marks = view(&Term::Container(dict.clone()))?.map(|view| view.marks);
                (marks.unwrap_or_default(), ChildSource::Computed(dict.clone(), Some(*side)))
            }
            _ => (Marks::default(), ChildSource::Nothing),
        };
        let is_parent_doubted = parent.marks.uncertain;
        Ok(Self { source, marks: own.or(Marks::doubted(is_parent_doubted)), is_parent_doubted })
    }

    /// The part in which `value[…]` looks.
    pub fn subscripted(&self) -> Option<ChildGroup> {
        let kind = match &self.source {
            ChildSource::Recorded(view)
                if table(view).is_some() || element::dtype(view).is_some() =>
            {
                Kind::List
            }
            ChildSource::Recorded(view) => view.kind(),
            ChildSource::Computed(container, None) => container.kind,
            _ => return None,
        };
        match kind {
            Kind::Dict => Some(ChildGroup::Entries),
            Kind::List | Kind::Tuple | Kind::Deque => Some(ChildGroup::Items),
            _ => None,
        }
    }

    /// How many the trace has.
    pub fn count(&self, part: ChildGroup) -> usize {
        match (&self.source, part) {
            (ChildSource::Recorded(view), ChildGroup::Items) => {
                match (table(view), self.subscripted()) {
                    (Some(table), _) => table.rows(),
                    (_, Some(ChildGroup::Items)) => view.object.items.len(),
                    _ => view.items().count(),
                }
            }
            (ChildSource::Recorded(view), ChildGroup::Entries) => view.entries().count(),
            (ChildSource::Recorded(view), ChildGroup::Attributes) => attributes(view).count(),
            (ChildSource::Computed(container, _), _) if self.computed_part(part) => {
                container.occupied().count()
            }
            _ => 0,
        }
    }

    pub fn total(&self) -> usize {
        ChildGroup::ALL.into_iter().map(|part| self.count(part)).sum()
    }

    /// Those of a part that lie in `range`. A recorded sequence's cost nothing to skip.
    pub fn page(
        &self,
        state: &State,
        part: ChildGroup,
        range: Range<usize>,
    ) -> Result<Vec<(Label, Evaluated)>> {
        let range = range.start..range.end.min(self.count(part));
        let children = match (&self.source, part) {
            (ChildSource::Recorded(view), ChildGroup::Items) => items(view, range),
            (ChildSource::Recorded(view), ChildGroup::Entries) => {
                let entry = |(item, key, value): (u32, &Value, &Value)| {
                    let uncertain =
                        self.is_parent_doubted || state.is_entry_uncertain(view.id, item)?;
                    Ok((Label::Key(key.into()), Evaluated::of(value.into(), uncertain)))
                };
                return within(view.object.numbered_entries(), range).map(entry).collect();
            }
            (ChildSource::Recorded(view), ChildGroup::Attributes) => {
                return within(attributes(view), range)
                    .map(|it| self.attribute(state, view, it))
                    .collect();
            }
            (ChildSource::Computed(container, side), _) => {
                let child = |(index, slot)| match (side, container.kind) {
                    (Some(side), _) => {
                        (Label::Position(vec![index]), container.element(slot, *side))
                    }
                    (_, Kind::Dict) => (Label::Key(container.slot(slot)), container.slot(slot + 1)),
                    _ if container.is_hashed() => (Label::Unordered, container.slot(slot)),
                    _ => (Label::Index(index), container.slot(slot)),
                };
                within(container.occupied().enumerate(), range).map(child).collect()
            }
            (ChildSource::Nothing, _) => Vec::new(),
        };
        let holding = |(label, term)| (label, Evaluated::of(term, self.marks.uncertain));
        Ok(children.into_iter().map(holding).collect())
    }

    fn attribute(
        &self,
        state: &State,
        view: &ObjectView,
        (label, term): (Label, Term),
    ) -> Result<(Label, Evaluated)> {
        let Label::Attribute(name) = &label else {
            return Ok((label, Evaluated::of(term, self.marks.uncertain)));
        };
        let uncertain = self.is_parent_doubted || state.is_attribute_uncertain(view, name)?;
        let label = if Evaluator::new(state, None).is_hidden(view, name)? {
            let key = plain(&Value::Str(name.as_bytes().into()), state.timeline().unicode());
            Label::Hidden(format!("__dict__[{key}]"))
        } else {
            label
        };
        Ok((label, Evaluated::of(term, uncertain)))
    }

    /// Whether this is the one part that a computed value has.
    fn computed_part(&self, part: ChildGroup) -> bool {
        let is_dict = matches!(self.subscripted(), Some(ChildGroup::Entries));
        matches!((part, is_dict), (ChildGroup::Entries, true) | (ChildGroup::Items, false))
    }
}

fn within<I: Iterator>(all: I, range: Range<usize>) -> impl Iterator<Item = I::Item> {
    all.skip(range.start).take(range.len())
}

fn table(view: &ObjectView) -> Option<Table<'_>> {
    Table::of(view).filter(|_| is_table(view))
}

/// `range` ends within the items.
fn items(view: &ObjectView, range: Range<usize>) -> Vec<(Label, Term)> {
    if let Some(table) = table(view) {
        let dtypes = Vec::from_iter((0..table.width).map(|at| table.dtype(at)));
        let row = |row| {
            let cells = dtypes.iter().enumerate();
            let cells = cells.map(|(at, dtype)| element::decode(table.cell(row, at), dtype).into());
            (Label::Position(vec![row]), Term::tuple(cells.collect()))
        };
        return range.map(row).collect();
    }
    if let Some(dtype) = element::dtype(view) {
        let shape = element::shape(view).unwrap_or_else(|| vec![view.object.items.len()]);
        let element = |index| {
            let value = element::decode(view.object.item(index), &dtype);
            (Label::Position(coordinates(index, &shape)), value.into())
        };
        return range.map(element).collect();
    }
    if matches!(view.kind(), Kind::Set | Kind::FrozenSet) {
        return within(view.items(), range).map(|item| (Label::Unordered, item.into())).collect();
    }
    range.map(|index| (Label::Index(index), view.object.item(index).into())).collect()
}

/// Of the element at `index` in row-major order.
fn coordinates(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, &length) in coordinates.iter_mut().zip(shape).rev() {
        (*coordinate, index) = (index % length.max(1), index / length.max(1));
    }
    coordinates
}

/// An array's or a table's `shape`, as Python gives it.
pub(crate) fn shape(view: &ObjectView) -> Option<Term> {
    Some(Term::tuple(element::shape(view)?.into_iter().map(Term::from).collect()))
}

fn attributes(view: &ObjectView) -> impl Iterator<Item = (Label, Term)> {
    let own = |name: Cow<'_, str>| Label::Attribute(name.into());
    let members = view.members().filter_map(move |(name, value)| match &*name {
        "shape" => Some((own(name), shape(view).unwrap_or_else(|| value.into()))),
        // A table's is that of its labels, and an `array.array` has none in Python.
        "dtype" if element::dtype(view).is_some() => (element::shape(view).is_some()
            && !is_table(view))
        .then(|| (Label::Fact("dtype"), value.into())),
        "mapping" if view.type_name() == "mappingproxy" => {
            Some((Label::Fact("mapping"), value.into()))
        }
        _ => Some((own(name), value.into())),
    });
    let columns = table(view).map(|table| {
        let dtype = element::dtype(view).unwrap_or_default();
        let labels = (1..table.width).map(|at| element::decode(table.label(at), &dtype).into());
        (Label::Fact("columns"), Term::list(labels.collect()))
    });
    let content = (view.kind() == Kind::Cell && view.value().is_bound())
        .then(|| (Label::Fact("cell_contents"), view.value().into()));
    let attrs = view.attrs().map(move |(name, value)| (own(name), value.into()));
    members.chain(attrs).chain(columns).chain(content)
}
