//! What an expression works on: recorded values, and those that it computes.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ttd_format::ObjectId;
use ttd_format::object::{Kind, field};

use super::iterate::Iter;
use super::keys::Index;
use crate::error::{Result, refuse};
use crate::store::{Object, Value};
use crate::syntax::Lambda;

#[derive(Clone)]
pub(crate) enum Term {
    Value(Value),
    Container(Container),
    View(Side, Container),
    Range(Range),
    Slice(Arc<[Term; 3]>),
    /// A class written in C, by the name that its `repr` has.
    Class(Arc<str>),
    Function(&'static str),
    Method(Arc<Term>, Arc<str>),
    Lambda(Arc<Lambda>, Names),
    Iterator(Iter),
}

pub(crate) const NONE: Term = Term::Value(Value::None);

/// What a dict's view shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Keys,
    Values,
    Items,
}

impl Side {
    pub fn type_name(self) -> &'static str {
        ["dict_keys", "dict_values", "dict_items"][self as usize]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Range {
    pub start: i64,
    pub stop: i64,
    pub step: i64,
}

impl Range {
    pub fn length(self) -> u64 {
        let span =
            (i128::from(self.stop) - i128::from(self.start)) * i128::from(self.step.signum());
        (span.max(0) as u64).div_ceil(self.step.unsigned_abs())
    }

    /// `index` is below the length, so the true result fits.
    pub fn at(self, index: u64) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(index as i64))
    }

    pub fn repr(self) -> String {
        let step = if self.step == 1 { String::new() } else { format!(", {}", self.step) };
        format!("range({}, {}{step})", self.start, self.stop)
    }
}

/// A list, tuple, deque, set or dict, with its slots laid out as in a trace.
#[derive(Clone)]
pub(crate) struct Container {
    pub kind: Kind,
    pub store: Storage,
}

#[derive(Clone)]
pub(crate) enum Storage {
    Recorded(ObjectId, Arc<Object>),
    Computed(Arc<Computed>),
}

pub(crate) struct Computed {
    pub slots: Vec<Term>,
    pub index: Index,
    pub depth: usize,
}

impl Container {
    pub fn computed(kind: Kind, slots: Vec<Term>, index: Index) -> Self {
        let depth = slots.iter().map(Term::depth).max().unwrap_or(0) + 1;
        Self { kind, store: Storage::Computed(Arc::new(Computed { slots, index, depth })) }
    }

    pub fn is_hashed(&self) -> bool {
        matches!(self.kind, Kind::Set | Kind::FrozenSet | Kind::Dict)
    }

    /// The order of a set that an expression built would come from hashes, which are not recorded.
    pub fn has_unknown_order(&self) -> bool {
        matches!(self.kind, Kind::Set | Kind::FrozenSet)
            && matches!(&self.store, Storage::Computed(computed) if computed.slots.len() > 1)
    }

    /// Slots per element.
    pub fn stride(&self) -> usize {
        1 + usize::from(self.kind == Kind::Dict)
    }

    pub fn slots(&self) -> usize {
        match &self.store {
            Storage::Recorded(_, object) => object.items.len(),
            Storage::Computed(computed) => computed.slots.len(),
        }
    }

    pub fn slot(&self, slot: usize) -> Term {
        match &self.store {
            Storage::Recorded(_, object) => Term::Value(object.item(slot).clone()),
            Storage::Computed(computed) => computed.slots[slot].clone(),
        }
    }

    pub fn is_hole(&self, slot: usize) -> bool {
        matches!(&self.store, Storage::Recorded(_, object)
            if self.is_hashed() && !object.item(slot + self.stride() - 1).is_bound())
    }

    /// The first slot of each captured element.
    pub fn occupied(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.slots()).step_by(self.stride()).filter(|&slot| !self.is_hole(slot))
    }

    fn cut_length(&self) -> Option<u64> {
        let Storage::Recorded(_, object) = &self.store else { return None };
        object.field(field::VALUE).as_count()
    }

    pub fn length(&self) -> Result<u64> {
        if let Some(length) = self.cut_length() {
            return Ok(length);
        }
        self.require_whole()?;
        let has_holes = self.is_hashed() && matches!(self.store, Storage::Recorded(..));
        Ok(if has_holes { self.occupied().count() } else { self.slots() / self.stride() } as u64)
    }

    pub fn require_whole(&self) -> Result<()> {
        let is_shallow = matches!(&self.store, Storage::Recorded(_, object) if object.shallow);
        if is_shallow || self.cut_length().is_some() {
            refuse!(
                NotRecorded,
                "the answer depends on items of a {} that were not recorded",
                self.type_name()
            );
        }
        Ok(())
    }

    pub fn type_name(&self) -> &'static str {
        match self.kind {
            Kind::List => "list",
            Kind::Tuple => "tuple",
            Kind::Deque => "deque",
            Kind::Set => "set",
            Kind::FrozenSet => "frozenset",
            _ => "dict",
        }
    }

    pub fn brackets(&self) -> (&'static str, &'static str) {
        match (self.kind, self.occupied().next().is_none()) {
            (Kind::List, _) => ("[", "]"),
            (Kind::Deque, _) => ("deque([", "])"),
            (Kind::Tuple, _) => ("(", if self.slots() == 1 { ",)" } else { ")" }),
            (Kind::Set, true) => ("set(", ")"),
            (Kind::FrozenSet, true) => ("frozenset(", ")"),
            (Kind::FrozenSet, false) => ("frozenset({", "})"),
            _ => ("{", "}"),
        }
    }
}

impl Term {
    pub fn sequence(kind: Kind, items: Vec<Self>) -> Self {
        Self::Container(Container::computed(kind, items, Index::default()))
    }

    pub fn list(items: Vec<Self>) -> Self {
        Self::sequence(Kind::List, items)
    }

    pub fn tuple(items: Vec<Self>) -> Self {
        Self::sequence(Kind::Tuple, items)
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::Value(Value::None))
    }

    pub fn as_object(&self) -> Option<ObjectId> {
        match self {
            Self::Value(Value::Object(id))
            | Self::Container(Container { store: Storage::Recorded(id, _), .. }) => Some(*id),
            _ => None,
        }
    }

    /// How many computed containers are nested in it.
    pub fn depth(&self) -> usize {
        let (Self::Container(container) | Self::View(_, container)) = self else { return 0 };
        if let Storage::Computed(computed) = &container.store { computed.depth } else { 0 }
    }
}

macro_rules! conversions {
    ($($name:ident: $from:ty => $value:expr;)+) => {
        $(impl From<$from> for Term {
            fn from($name: $from) -> Self {
                Self::Value($value)
            }
        })+
    };
}

conversions! {
    value: Value => value;
    value: &Value => value.clone();
    truth: bool => Value::Bool(truth);
    number: i64 => Value::Int(number);
    number: f64 => Value::Float(number);
    number: num_bigint::BigInt => number.into();
    count: usize => Value::Int(count as i64);
    text: &str => Value::Str(text.as_bytes().into());
    text: String => Value::Str(text.into_bytes().into());
}

/// The variables of the enclosing comprehensions and lambdas. As in Python, they bind late.
#[derive(Clone, Default)]
pub(crate) struct Names(Option<Arc<NameScope>>);

struct NameScope {
    own: Mutex<Vec<(String, Term)>>,
    outer: Names,
}

impl NameScope {
    fn own(&self) -> MutexGuard<'_, Vec<(String, Term)>> {
        self.own.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Names {
    pub fn inner(&self) -> Self {
        Self(Some(Arc::new(NameScope { own: Mutex::default(), outer: self.clone() })))
    }

    pub fn get(&self, name: &str) -> Option<Term> {
        let level = self.0.as_ref()?;
        let own = level.own().iter().find(|(own, _)| own == name).map(|(_, term)| term.clone());
        own.or_else(|| level.outer.get(name))
    }

    pub fn set(&self, name: &str, term: Term) {
        let Some(level) = &self.0 else { return };
        let mut own = level.own();
        match own.iter_mut().find(|(own, _)| own == name) {
            Some((_, old)) => *old = term,
            None => own.push((name.into(), term)),
        }
    }
}
