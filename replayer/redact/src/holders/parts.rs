//! Gives each value of one object its place, from the names that the object or its class has.

use ttd_format::object::{Kind, class, field};
use ttd_format::{ObjectId, Part, Token, Value};

use super::classes::Classes;
use super::hold::Place;
use super::index::Change;
use crate::chunk_view::ChunkView;
use crate::claim::Claim;
use crate::looks;
use crate::names::{self, Rules, Sense};

/// What must be remembered of an object to make sense of a later change to it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    form: Form,
    pub class: Option<ObjectId>,
    /// The positions of the items that name the next one, in rising order. None is plain.
    pub keys: Vec<(usize, Sense)>,
    /// What the name in its label claims of its value.
    pub labelled: Option<Claim>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Form {
    /// Its snapshot was in an earlier chunk, when nothing set it apart.
    #[default]
    Unknown,
    Dict,
    Sequence,
    /// A cell, a buffer or a subclass of `str`.
    Wrapper,
    Instance,
    /// A class, a module, a function or an exception, which a name says nothing of.
    Other,
}

impl Form {
    fn of(kind: Kind) -> Self {
        match kind {
            Kind::Dict => Self::Dict,
            Kind::List | Kind::Tuple | Kind::Deque | Kind::Set | Kind::FrozenSet => Self::Sequence,
            Kind::Cell | Kind::Scalar | Kind::ByteArray | Kind::StrBuffer | Kind::BytesBuffer => {
                Self::Wrapper
            }
            Kind::Instance => Self::Instance,
            Kind::Class | Kind::Module | Kind::Exception | Kind::Other => Self::Other,
        }
    }
}

/// A value, with its offset in the events.
pub struct Placed {
    pub value: (usize, Value),
    /// `None` if the object's own name says nothing of it.
    pub place: Option<Place>,
    /// What its own name claims.
    pub claim: Option<Claim>,
}

/// An instance with only one text is a wrapper, and that is its value, whatever it is called.
pub fn find_wrapped(parts: &mut [Placed], are_entries_attributes: bool) {
    let mut texts = parts.iter_mut().filter(|part| !matches!(part.value.1, Value::Object(_)));
    if let (Some(Placed { place: Some(place), .. }), None) = (texts.next(), texts.next())
        && (*place == Place::Attribute(Sense::Plain)
            || *place == Place::Entry(Sense::Plain) && are_entries_attributes)
    {
        *place = Place::Attribute(Sense::Value);
    }
}

/// The names in one chunk.
pub struct Names<'a, 'c> {
    pub rules: &'a Rules,
    pub chunk: &'a ChunkView<'c>,
    /// For each text. It is empty if none is a secret-like name.
    pub claims: &'a [Option<Claim>],
    /// For each text, once it has been met as a key.
    pub senses: Vec<Option<Sense>>,
}

impl<'c> Names<'_, 'c> {
    pub fn text(&self, value: Value) -> &'c [u8] {
        if let Value::Str(id) | Value::Bytes(id) = value { self.chunk.text(id) } else { &[] }
    }

    #[inline]
    pub fn claim(&self, value: Value) -> Option<Claim> {
        let (Value::Str(id) | Value::Bytes(id)) = value else { return None };
        *self.claims.get(id.0 as usize)?
    }

    fn sense(&mut self, value: Value) -> Sense {
        let (Value::Str(id) | Value::Bytes(id)) = value else { return Sense::Plain };
        self.senses.resize(self.chunk.texts.len(), None);
        let sense = || self.rules.sense(self.chunk.text(id));
        self.senses.get_mut(id.0 as usize).map_or(Sense::Plain, |it| *it.get_or_insert_with(sense))
    }

    /// What one of two neighbours claims of the next.
    fn of_neighbour(&self, name: Value, next: Value) -> Option<Claim> {
        let claim = self.claim(name)?;
        match next {
            Value::Str(_) | Value::Bytes(_) => {
                names::of_neighbour(self.text(name), claim, self.text(next))
            }
            _ => Some(claim),
        }
    }
}

impl Layout {
    /// Takes the object's next token, and adds its values to `parts`.
    pub fn take(
        &mut self,
        token: Token<'_>,
        values: &[(usize, Value)],
        (names, classes): (&mut Names<'_, '_>, &Classes),
        parts: &mut Vec<Placed>,
    ) {
        let (mut second, mut is_web_key) = (None, false);
        if let Token::Snapshot { kind, fields, .. } = token {
            let class = match values[..fields as usize].first() {
                Some(&(_, Value::Object(class))) => Some(class),
                _ => None,
            };
            *self = Self { form: Form::of(kind), class, keys: Vec::new(), ..*self };
            second = match values[fields as usize..] {
                _ if !matches!(kind, Kind::List | Kind::Tuple) => None,
                [_, _] => Some(1),
                // httpx keeps a header's name in two cases.
                [(_, name), (_, lower), _] if names.claim(name).is_some() => {
                    names.text(name).eq_ignore_ascii_case(names.text(lower)).then_some(2)
                }
                _ => None,
            };
            is_web_key = kind == Kind::Dict
                && values.iter().any(|it| names.text(it.1) == looks::WEB_KEY_TYPE);
            if kind == Kind::Class {
                let constants = values[..fields as usize].get(class::CONSTANT_FIELDS..);
                for &[(_, name), value] in constants.unwrap_or_default().as_chunks().0 {
                    parts.push(Placed { value, place: None, claim: names.claim(name) });
                }
                return;
            }
        }
        let class = self.class.and_then(|class| classes.get(class));
        if class.is_some_and(|class| class.is_typing) {
            return;
        }
        for change in Change::of(token, values) {
            let is_keyed = change.part == Part::Items && self.form != Form::Wrapper;
            if is_keyed {
                self.change_keys(&change, names);
            }
            for (index, value) in change.placed() {
                let (Value::Str(_) | Value::Bytes(_) | Value::Long { .. } | Value::Object(_)) =
                    value.1
                else {
                    continue;
                };
                let named = class.and_then(|class| class.sense(change.part, index));
                let key = index.checked_sub(1).filter(|_| is_keyed).and_then(|key| self.key(key));
                let place = match (self.form, change.part, index, named) {
                    (.., Some(sense)) => Place::Attribute(sense),
                    (_, Part::Fields, field::CLASS, _) => continue,
                    (_, Part::Fields, field::DICT, _) => Place::Attributes,
                    (_, Part::Fields, field::VALUE, _) | (Form::Wrapper, Part::Items, ..) => {
                        Place::Content
                    }
                    (_, Part::Fields, ..) => Place::Attribute(Sense::Plain),
                    (Form::Dict, ..) if index.is_multiple_of(2) => continue,
                    (Form::Dict, ..)
                        if is_web_key
                            && looks::is_public_member(names.text(change.values[index - 1].1)) =>
                    {
                        continue;
                    }
                    (Form::Dict, ..) => Place::Entry(key.unwrap_or(Sense::Plain)),
                    _ if second == Some(index) => Place::SecondOfTwo,
                    _ => key
                        .filter(|_| self.form == Form::Unknown)
                        .map_or(Place::Element, Place::Entry),
                };
                let claim = match (place, place.sense(), key) {
                    (_, Some(Sense::Claims(claim)), _) => Some(claim),
                    (_, Some(Sense::Label | Sense::Key), _) => {
                        self.labelled = self.labelled.max(names.claim(value.1));
                        None
                    }
                    // A header and its value.
                    (Place::SecondOfTwo, ..) => names.of_neighbour(change.values[0].1, value.1),
                    // An option and its argument.
                    (_, _, Some(Sense::Claims(claim))) => {
                        names::of_neighbour(b"--", claim, names.text(value.1))
                    }
                    _ => None,
                };
                parts.push(Placed {
                    value,
                    place: (self.form != Form::Other).then_some(place),
                    claim,
                });
            }
        }
    }

    fn key(&self, index: usize) -> Option<Sense> {
        self.keys.binary_search_by_key(&index, |key| key.0).ok().map(|found| self.keys[found].1)
    }

    fn change_keys(&mut self, change: &Change<'_>, names: &mut Names<'_, '_>) {
        let Change { start, removed, values, .. } = *change;
        let [first, end] =
            [start, start + removed].map(|at| self.keys.partition_point(|key| key.0 < at));
        if values.len() != removed {
            self.keys[end..].iter_mut().for_each(|key| key.0 = key.0 - removed + values.len());
        }
        // Only a snapshot gives an object's kind, so a change by pairs is taken to be a dict's.
        let is_paired =
            removed == 1 && values.len() == 1 || (start | removed | values.len()).is_multiple_of(2);
        let is_dict = self.form == Form::Dict || self.form == Form::Unknown && is_paired;
        let keys = change.placed().filter_map(|(index, (_, value))| {
            let sense = match names.claim(value) {
                Some(claim) if self.form != Form::Dict && names.text(value).starts_with(b"-") => {
                    Sense::Claims(claim)
                }
                _ if is_dict && index.is_multiple_of(2) => names.sense(value),
                _ => Sense::Plain,
            };
            (sense != Sense::Plain).then_some((index, sense))
        });
        let keys = Vec::from_iter(keys);
        self.keys.splice(first..end, keys);
    }
}
