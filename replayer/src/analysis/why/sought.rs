//! The value that is being traced, which may be one part of what an expression gives.

use ttd_format::label::is_environment;
use ttd_format::object::Kind;

use super::moment::on_one_line;
use crate::error::Result;
use crate::state::{State, ValuePlace, View};
use crate::store::Value;
use crate::syntax::statements::{Form, Node, Source, only};

/// Picks one part of an object.
#[derive(Clone, Debug, PartialEq)]
pub enum Accessor {
    Index(usize),
    Key(Value),
    Attribute(String),
}

impl Accessor {
    pub fn of(&self, whole: &Value) -> Option<ValuePlace> {
        let id = whole.as_object()?;
        Some(match self.clone() {
            Self::Index(index) => ValuePlace::Index { sequence: id, index },
            Self::Key(key) => ValuePlace::Key { dict: id, key },
            Self::Attribute(name) => ValuePlace::Attribute { object: id, name },
        })
    }

    /// What a place is a part of, and which.
    pub fn at(place: &ValuePlace) -> Option<(Value, Self)> {
        let (whole, part) = match place.clone() {
            ValuePlace::Index { sequence, index } => (sequence, Self::Index(index)),
            ValuePlace::Key { dict, key } => (dict, Self::Key(key)),
            ValuePlace::Attribute { object, name } => (object, Self::Attribute(name)),
            ValuePlace::Slot { .. } | ValuePlace::Cell(_) => return None,
        };
        Some((Value::Object(whole), part))
    }

    pub fn spelled(&self, state: &State) -> Result<String> {
        Ok(match self {
            Self::Index(index) => format!("[{index}]"),
            Self::Key(key) => format!("[{}]", state.render(key, 40)?),
            Self::Attribute(name) => format!(".{name}"),
        })
    }
}

/// A place as source spells it.
pub struct PlaceLabel {
    pub text: String,
    /// Of an item, what it is an item of. Otherwise the same as `text`.
    container: String,
}

impl PlaceLabel {
    pub fn variable(name: &str) -> Self {
        Self { text: name.into(), container: name.into() }
    }

    pub fn of(source: &Source, node: &Node) -> Self {
        let text = source.text(node);
        // The container's own node leaves out any parentheses around it.
        let before_key = match (&node.form, &node.children[..]) {
            (Form::Item, [_, key]) => text.get(..key.span.start - node.span.start),
            _ => None,
        };
        let container = before_key.and_then(|it| it.rsplit_once('[')).map_or(text, |it| it.0);
        Self { text: on_one_line(text), container: on_one_line(container) }
    }

    pub fn part(container: &str, part: &Accessor, state: &State) -> Result<Self> {
        Ok(Self { text: container.to_owned() + &part.spelled(state)?, container: container.into() })
    }

    pub fn is_item(&self) -> bool {
        self.text.ends_with(']')
    }

    /// Another item of the same container.
    pub fn sibling(&self, part: &Accessor, state: &State) -> Result<Self> {
        Self::part(&self.container, part, state)
    }
}

#[derive(Clone, Default)]
pub struct Sought {
    pub value: Option<Value>,
    /// From the expression's value in to the sought one.
    pub path: Vec<Accessor>,
    /// An object that is known to hold it, and at how many parts from the end of the path.
    pub holder: Option<(Value, usize)>,
    pub depth: usize,
    /// The number of links at which this branch must end.
    pub limit: usize,
}

impl Sought {
    /// The same value, as a part of something larger.
    pub fn inside(&self, parts: impl IntoIterator<Item = Accessor>) -> Self {
        Self { path: parts.into_iter().chain(self.path.clone()).collect(), ..self.clone() }
    }

    /// The same value, from within the first part of its path.
    pub fn entered(&self) -> Self {
        Self { path: self.path.iter().skip(1).cloned().collect(), ..self.clone() }
    }

    pub fn within(&self, whole: &Value, state: &State) -> Result<Option<Value>> {
        let mut value = Some(whole.clone());
        for part in &self.path {
            let place = value.and_then(|value| part.of(&value));
            value = place.map(|place| place.read(state)).transpose()?.flatten();
        }
        Ok(value)
    }

    /// This with its value known, unless `whole` contradicts it.
    pub fn found_in(&self, whole: &Value, state: &State) -> Result<Option<Self>> {
        let value = self.within(whole, state)?;
        let agrees = |value: &Value| match (&self.value, value) {
            (Some(Value::Str(_)), Value::Str(held))
            | (Some(Value::Bytes(_)), Value::Bytes(held))
                if is_environment(held) =>
            {
                true
            }
            (sought, _) => sought.as_ref().is_none_or(|sought| same(sought, value)),
        };
        Ok(value.filter(agrees).map(|value| Self { value: Some(value), ..self.clone() }))
    }

    /// The one item of a built-in container that the value can have come from.
    pub fn position_in(&self, container: &Value, state: &State) -> Result<Option<Accessor>> {
        let (View::Object(view), Some(_)) = (state.view(container)?, &self.value) else {
            return Ok(None);
        };
        let parts: Vec<_> = match view.kind() {
            _ if view.marks.omitted.is_some() => return Ok(None),
            Kind::Dict => {
                view.entries().map(|(key, value)| (Accessor::Key(key.clone()), value)).collect()
            }
            Kind::List | Kind::Tuple | Kind::Deque => {
                (0..).map(Accessor::Index).zip(view.items()).collect()
            }
            _ => return Ok(None),
        };
        let mut fitting = Vec::new();
        let holder = self.holder.as_ref().filter(|holder| holder.1 == self.path.len());
        for (part, item) in
            parts.into_iter().filter(|it| holder.is_none_or(|holder| holder.0 == *it.1))
        {
            fitting.extend(self.found_in(item, state)?.map(|_| part));
        }
        Ok(only(fitting))
    }
}

/// Unlike `==`, it holds a NaN to be itself.
pub fn same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Float(one), Value::Float(other)) => one.to_bits() == other.to_bits(),
        _ => one == other,
    }
}

pub fn kind(value: &Value, state: &State) -> Result<Option<Kind>> {
    value.as_object().map(|id| Ok(state.object(id)?.kind)).transpose()
}

#[cfg(test)]
mod tests {
    use ttd_format::ObjectId;

    use super::*;

    #[test]
    fn an_accessor_is_recovered_from_its_place() {
        let whole = Value::Object(ObjectId(4));
        for part in
            [Accessor::Index(2), Accessor::Key(Value::Int(2)), Accessor::Attribute("a".into())]
        {
            assert_eq!(Accessor::at(&part.of(&whole).unwrap()), Some((whole.clone(), part)));
        }
        assert!(Accessor::Index(0).of(&Value::Int(4)).is_none());
    }

    #[test]
    fn a_path_grows_and_shrinks_at_its_outer_end() {
        let sought =
            Sought::default().inside([Accessor::Index(2)]).inside([0, 1].map(Accessor::Index));
        assert_eq!(sought.path, [0, 1, 2].map(Accessor::Index));
        assert_eq!(sought.entered().path, [1, 2].map(Accessor::Index));
    }

    #[test]
    fn floats_are_the_same_by_their_bits() {
        assert!(same(&Value::Float(f64::NAN), &Value::Float(f64::NAN)));
        assert!(!same(&Value::Float(0.0), &Value::Float(-0.0)));
    }

    #[test]
    fn an_item_knows_its_container_whatever_its_key_is() {
        for (text, container) in
            [("rows[0][1]", "rows[0]"), ("queue[order[0]]", "queue"), ("(a or b)[(0)]", "(a or b)")]
        {
            let source = Source::parse(text);
            let label = PlaceLabel::of(&source, &source.statements[0].roots[0]);
            assert_eq!((&*label.text, &*label.container), (text, container));
        }
    }
}
