//! A value as Python would see it: its type, its contents and how far they can be trusted.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ttd_format::ObjectId;
use ttd_format::object::{BYTEARRAY_BLOCK, Kind, class, field};

use super::State;
use crate::error::{Result, check_size};
use crate::store::{Object, Value};
use crate::text::characters;

/// The ways in which a value is not exact. They are its own, not those of the values inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Marks {
    /// Unrecorded code may have changed it by this step.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<Omitted>,
    /// Its text has a label in place of a secret.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
}

/// What was not captured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omitted {
    /// This many items, entries or characters, at the end.
    Count(u64),
    Unknown,
}

impl Serialize for Omitted {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Count(count) => serializer.serialize_u64(count),
            Self::Unknown => serializer.serialize_bool(true),
        }
    }
}

impl Marks {
    pub(crate) fn doubted(uncertain: bool) -> Self {
        Self { uncertain, ..Self::default() }
    }

    pub fn is_exact(&self) -> bool {
        *self == Self::default()
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            uncertain: self.uncertain || other.uncertain,
            omitted: self.omitted.or(other.omitted),
            redacted: self.redacted || other.redacted,
        }
    }

    fn lacking(count: u64) -> Self {
        Self { omitted: (count > 0).then_some(Omitted::Count(count)), ..Self::default() }
    }
}

#[derive(Clone, Debug)]
pub enum View {
    /// Never a [`Value::Object`] or a [`Value::Long`].
    Plain(Value, Marks),
    Object(ObjectView),
}

impl View {
    /// As `type(value).__name__`.
    pub fn type_name(&self) -> Cow<'_, str> {
        Cow::Borrowed(match self {
            Self::Object(object) => return object.type_name(),
            Self::Plain(value, _) => match value {
                Value::None => "NoneType",
                Value::Bool(_) => "bool",
                Value::Int(_) | Value::BigInt(_) => "int",
                Value::Float(_) => "float",
                Value::Str(_) => "str",
                Value::Bytes(_) => "bytes",
                Value::Described(description) => &description.class,
                Value::Foreign(class) => class,
                Value::Unbound | Value::Long { .. } | Value::Object(_) => UNKNOWN,
            },
        })
    }

    pub fn has_known_type(&self) -> bool {
        self.type_name() != UNKNOWN
    }

    pub fn marks(&self) -> Marks {
        match self {
            Self::Plain(_, marks) => *marks,
            Self::Object(object) => object.marks,
        }
    }
}

/// The lists that a value's children come in.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChildGroup {
    Items,
    Entries,
    Attributes,
}

impl ChildGroup {
    pub const ALL: [Self; 3] = [Self::Items, Self::Entries, Self::Attributes];
}

const UNKNOWN: &str = "?";

/// An object at one step, with its class and its attribute dict at that step.
#[derive(Clone, Debug)]
pub struct ObjectView {
    pub id: ObjectId,
    pub marks: Marks,
    pub object: Arc<Object>,
    pub class: Option<Arc<Object>>,
    pub dict: Option<Arc<Object>>,
}

impl ObjectView {
    pub fn kind(&self) -> Kind {
        self.object.kind
    }

    pub fn type_name(&self) -> Cow<'_, str> {
        let name = self.class.as_ref().and_then(|class| class.item(class::NAME).as_name());
        name.unwrap_or(Cow::Borrowed(match self.kind() {
            Kind::Cell => "cell",
            Kind::Class => "type",
            Kind::Module => "module",
            _ => self.container_base().unwrap_or(UNKNOWN),
        }))
    }

    /// The built-in container that it is, or derives from.
    pub fn container_base(&self) -> Option<&'static str> {
        Some(match self.kind() {
            Kind::List => "list",
            Kind::Tuple => "tuple",
            Kind::Deque => "deque",
            Kind::Set => "set",
            Kind::FrozenSet => "frozenset",
            Kind::Dict => "dict",
            Kind::ByteArray => "bytearray",
            _ => return None,
        })
    }

    /// Whether it is a list, tuple, deque or set.
    pub fn has_items(&self) -> bool {
        matches!(self.kind(), Kind::List | Kind::Tuple | Kind::Deque | Kind::Set | Kind::FrozenSet)
    }

    /// The captured items, in iteration order.
    pub fn items(&self) -> impl Iterator<Item = &Value> {
        let count = if self.has_items() { self.object.items.len() } else { 0 };
        self.object.items.range(..count).filter(|item| item.is_bound())
    }

    /// The captured entries of a dict, in iteration order.
    pub fn entries(&self) -> impl Iterator<Item = (&Value, &Value)> {
        self.object.entries()
    }

    /// The captured content of a bytearray.
    pub fn bytes(&self) -> impl Iterator<Item = u8> {
        pieces(&self.object).flatten().copied()
    }

    /// The true length of a container, if it is known.
    pub fn length(&self) -> Option<u64> {
        let whole = (!self.object.shallow).then(|| captured(&self.object)).flatten();
        cut_length(&self.object).or(whole)
    }

    /// A scalar subclass's plain value, a cell's content, a module's name or a C object's `repr`.
    pub fn value(&self) -> &Value {
        self.object.field(field::VALUE)
    }

    /// Members of a built-in base, such as an exception's `args`.
    pub fn members(&self) -> impl Iterator<Item = (Cow<'_, str>, &Value)> {
        self.named_fields(0, self.member_count())
    }

    /// What `__slots__` and `__dict__` hold.
    pub fn attrs(&self) -> impl Iterator<Item = (Cow<'_, str>, &Value)> {
        let linked = self.dict.iter().flat_map(|dict| named_entries(dict));
        self.named_fields(self.member_count(), usize::MAX).chain(linked)
    }

    /// What the object itself holds under a name. Its class may give the attribute another value.
    pub fn attr(&self, name: &str) -> Option<&Value> {
        self.members().chain(self.attrs()).find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// A member, a slot or an attribute that has yet to move to a dict.
    pub(crate) fn field_named(&self, name: &str) -> Option<&Value> {
        self.named_fields(0, usize::MAX).find(|(key, _)| key == name).map(|(_, value)| value)
    }

    fn member_count(&self) -> usize {
        let count = self.class.as_ref().and_then(|class| class.item(class::MEMBERS).as_count());
        count.unwrap_or(0) as usize
    }

    fn named_fields(
        &self,
        start: usize,
        end: usize,
    ) -> impl Iterator<Item = (Cow<'_, str>, &Value)> {
        let names = self.class.iter().flat_map(|class| class.items.iter().skip(class::NAMES));
        let values = self.object.fields.iter().skip(field::ATTRIBUTES);
        (names.zip(values).take(end).skip(start))
            .filter_map(|(name, value)| value.is_bound().then_some((name.as_name()?, value)))
    }
}

/// The entries of a dict whose keys are strings.
fn named_entries(dict: &Object) -> impl Iterator<Item = (Cow<'_, str>, &Value)> {
    dict.entries().filter_map(|(key, value)| Some((key.as_name()?, value)))
}

fn pieces(object: &Object) -> impl Iterator<Item = &[u8]> {
    let longest = if object.kind == Kind::ByteArray { BYTEARRAY_BLOCK } else { usize::MAX };
    object.items.iter().filter_map(move |piece| match piece {
        Value::Str(bytes) | Value::Bytes(bytes) => Some(&bytes[..bytes.len().min(longest)]),
        _ => None,
    })
}

/// How much of a container was captured.
fn captured(object: &Object) -> Option<u64> {
    Some(match object.kind {
        Kind::List | Kind::Tuple | Kind::Deque => object.items.len(),
        Kind::Set | Kind::FrozenSet => object.items.iter().filter(|item| item.is_bound()).count(),
        Kind::Dict => object.entries().count(),
        Kind::ByteArray => pieces(object).map(<[u8]>::len).sum(),
        Kind::Other if object.field(field::VALUE).as_count().is_some() => object.items.len(),
        _ => return None,
    } as u64)
}

/// The true length of a container whose items were cut.
fn cut_length(object: &Object) -> Option<u64> {
    let is_container = !matches!(object.kind, Kind::Scalar | Kind::Cell);
    object.field(field::VALUE).as_count().filter(|_| is_container)
}

impl State {
    pub fn view(&self, value: &Value) -> Result<View> {
        Ok(match *value {
            Value::Object(id) => View::Object(self.view_object(id)?),
            Value::Long { buffer, length } => self.join(buffer, length)?,
            Value::Foreign(_) | Value::Unbound => {
                let marks = Marks { omitted: Some(Omitted::Unknown), ..Marks::default() };
                View::Plain(value.clone(), marks)
            }
            _ => View::Plain(
                value.clone(),
                Marks { redacted: value.is_redacted(), ..Marks::default() },
            ),
        })
    }

    pub fn view_object(&self, id: ObjectId) -> Result<ObjectView> {
        let object = self.object(id)?;
        let link = |index| object.field(index).as_object();
        let class = link(field::CLASS).map(|class| self.object(class)).transpose()?;
        let mut marks = self.marks(id, &object)?;
        let mut dict = None;
        if let Some(id) = link(field::DICT) {
            let linked = dict.insert(self.object(id)?);
            let mut inherited = self.marks(id, linked)?;
            inherited.omitted = inherited.omitted.map(|_| Omitted::Unknown);
            marks = marks.or(inherited);
        } else if matches!(object.kind, Kind::Class | Kind::Module) {
            marks.omitted = Some(Omitted::Unknown);
        }
        Ok(ObjectView { id, marks, object, class, dict })
    }

    /// The marks of an object apart from its dict's.
    pub(crate) fn marks(&self, id: ObjectId, object: &Object) -> Result<Marks> {
        let cut = cut_length(object).and_then(|length| length.checked_sub(captured(object)?));
        let mut marks = Marks::lacking(cut.unwrap_or(0));
        if object.shallow {
            marks.omitted.get_or_insert(Omitted::Unknown);
        }
        marks.redacted = match object.kind {
            Kind::ByteArray => object.items.iter().any(Value::is_redacted),
            Kind::Other | Kind::Scalar => object.field(field::VALUE).is_redacted(),
            _ => false,
        };
        let has_attributes = object.fields.len() > field::ATTRIBUTES;
        let frozen = matches!(object.kind, Kind::Tuple | Kind::FrozenSet | Kind::Scalar);
        marks.uncertain = self.is_uncertain(id, has_attributes || !frozen)?;
        Ok(marks)
    }

    fn join(&self, buffer: ObjectId, length: u64) -> Result<View> {
        let (mut text, mut lacking) = Self::start_of(&*self.object(buffer)?, length)?;
        // A buffer is written again only as far as it is seen, and a waiting frame may hold more.
        if lacking > 0 && self.present.is_some() {
            let then = Self::start_of(&*self.object_at_own_step(buffer)?, length)?;
            (text, lacking) = std::cmp::min_by_key((text, lacking), then, |(_, lacking)| *lacking);
        }
        let marks = Marks { redacted: text.is_redacted(), ..Marks::lacking(lacking) };
        Ok(View::Plain(text, marks))
    }

    /// The first `length` characters or bytes of a buffer, and how many of them it lacks.
    fn start_of(buffer: &Object, length: u64) -> Result<(Value, u64)> {
        let (mut joined, mut lacking) = (Vec::new(), length);
        for piece in pieces(buffer) {
            let wanted = usize::try_from(lacking).unwrap_or(usize::MAX);
            let (units, bytes) = if buffer.kind == Kind::BytesBuffer || piece.is_ascii() {
                (wanted.min(piece.len()), wanted.min(piece.len()))
            } else {
                let taken = characters(piece).take(wanted);
                taken.fold((0, 0), |(units, bytes), next| (units + 1, bytes + next.len()))
            };
            check_size(joined.len() + bytes, "a text")?;
            joined.extend_from_slice(&piece[..bytes]);
            lacking -= units as u64;
            if lacking == 0 {
                break;
            }
        }
        let make = if buffer.kind == Kind::BytesBuffer { Value::Bytes } else { Value::Str };
        Ok((make(joined.into()), lacking))
    }
}
