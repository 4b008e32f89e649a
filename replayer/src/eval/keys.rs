//! Finds keys in dicts and sets, and builds new ones.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use num_bigint::BigInt;
use num_traits::FromPrimitive;
use rustc_hash::FxHashMap;
use ttd_format::ObjectId;
use ttd_format::object::Kind;

use super::evaluator::Evaluator;
use super::term::{Container, Side, Storage, Term};
use crate::error::{Result, raise, refuse};
use crate::store::{Object, Value};

/// A hashable value, in a form that is the same for values that Python finds equal.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    None,
    Int(i64),
    BigInt(Arc<BigInt>),
    Float(u64),
    Str(Arc<[u8]>),
    Bytes(Arc<[u8]>),
    Tuple(Vec<Key>),
    FrozenSet(Vec<Key>),
    Class(Arc<str>),
    Object(ObjectId),
}

/// The slot of each key.
pub(crate) type Index = FxHashMap<Key, usize>;

/// An index costs about as much as this many slots compared, for each slot that it covers.
const INDEX_COST: usize = 16;
/// Smaller tables are always searched from the start.
const MIN_INDEXED: usize = 32;
const MAX_INDEXES: usize = 16;

/// What earlier searches of a recorded table left behind. A slot is only a hint, to be checked.
#[derive(Default)]
struct Memo {
    index: Index,
    /// The version of the table of which the index holds every key.
    covers: Weak<Object>,
    /// The cost of the searches that the index could not answer.
    wasted: usize,
}

thread_local! {
    static MEMOS: RefCell<FxHashMap<ObjectId, Memo>> = RefCell::default();
}

impl Evaluator<'_> {
    fn key(&mut self, term: &Term) -> Result<Key> {
        let opened = self.open(term, &["__hash__", "__eq__"])?;
        Ok(match opened {
            Term::Value(Value::None) => Key::None,
            Term::Value(Value::Bool(truth)) => Key::Int(truth.into()),
            Term::Value(Value::Int(number)) => Key::Int(number),
            Term::Value(Value::BigInt(number)) => Key::BigInt(number),
            Term::Value(Value::Float(number)) if number.is_nan() => {
                refuse!(NotRecorded, "a nan is found by its identity, which was not recorded")
            }
            Term::Value(Value::Float(number)) => match BigInt::from_f64(number) {
                Some(whole) if number.fract() == 0.0 => self.key(&whole.into())?,
                _ => Key::Float(number.to_bits()),
            },
            Term::Value(Value::Str(text)) => Key::Str(text),
            Term::Value(Value::Bytes(bytes)) => Key::Bytes(bytes),
            Term::Value(Value::Object(id)) => Key::Object(id),
            Term::Class(name) => Key::Class(name),
            Term::Container(Container { kind: kind @ (Kind::Tuple | Kind::FrozenSet), .. }) => {
                let items = self.in_any_order(|this| this.items(&opened))?;
                let keys = items.iter().map(|item| self.nested(|this| this.key(item)));
                let mut keys = keys.collect::<Result<Vec<_>>>()?;
                if kind == Kind::Tuple {
                    return Ok(Key::Tuple(keys));
                }
                keys.sort();
                Key::FrozenSet(keys)
            }
            Term::Container(_) | Term::View(Side::Keys | Side::Items, _) => {
                raise!(TypeError, "unhashable type: '{}'", self.type_name(term)?)
            }
            _ => refuse!(Unsupported, "a {} is not supported as a key", self.type_name(term)?),
        })
    }

    /// The slot at which a dict or a set holds a key.
    pub(super) fn find(&mut self, table: &Container, key: &Term) -> Result<Option<usize>> {
        let key = match self.open(key, &[])? {
            Term::Container(set) if set.kind == Kind::Set && table.kind != Kind::Dict => {
                self.key(&Term::Container(Container { kind: Kind::FrozenSet, ..set }))?
            }
            _ => self.key(key)?,
        };
        let (id, object) = match &table.store {
            Storage::Computed(computed) => return Ok(computed.index.get(&key).copied()),
            Storage::Recorded(id, object) => (*id, object),
        };
        let found = if table.slots() < MIN_INDEXED {
            self.scan(table, object, &key, &mut 0)?
        } else {
            let mut memo = MEMOS.with_borrow_mut(|memos| memos.remove(&id)).unwrap_or_default();
            let found = self.recall(table, object, &key, &mut memo);
            MEMOS.with_borrow_mut(|memos| {
                if memos.len() == MAX_INDEXES {
                    memos.clear();
                }
                memos.insert(id, memo);
            });
            found?
        };
        if found.is_none() {
            table.require_whole()?;
        }
        if table.kind == Kind::Dict {
            self.uncertain |= match found {
                Some(slot) => self.state.is_entry_uncertain(id, slot as u32)?,
                None => self.state.are_keys_uncertain(id)?,
            };
        }
        Ok(found)
    }

    fn recall(
        &mut self,
        table: &Container,
        object: &Arc<Object>,
        key: &Key,
        memo: &mut Memo,
    ) -> Result<Option<usize>> {
        match memo.index.get(key) {
            Some(&slot)
                if !table.is_hole(slot) && self.is_key(object.item(slot), key).unwrap_or(false) =>
            {
                return Ok(Some(slot));
            }
            None if memo.covers.as_ptr() == Arc::as_ptr(object) => return Ok(None),
            _ => {}
        }
        let found = self.scan(table, object, key, &mut memo.wasted)?;
        if memo.wasted > INDEX_COST * table.slots() {
            let mut aside = Evaluator::new(self.state, None);
            let keyed =
                table.occupied().map(|slot| Some((aside.key(&table.slot(slot)).ok()?, slot)));
            *memo = Memo { index: keyed.flatten().collect(), ..Memo::default() };
            if memo.index.len() == table.occupied().count() && !aside.uncertain {
                memo.covers = Arc::downgrade(object);
            }
        }
        Ok(found)
    }

    /// A key that cannot be compared here matters only if no other is the one wanted.
    fn scan(
        &mut self,
        table: &Container,
        object: &Object,
        key: &Key,
        cost: &mut usize,
    ) -> Result<Option<usize>> {
        let mut obstacle = None;
        let holes = object.items.iter().skip(table.stride() - 1).step_by(table.stride());
        let keys = object.items.iter().enumerate().step_by(table.stride());
        for ((slot, held), _) in keys.zip(holes).filter(|(_, last)| last.is_bound()) {
            *cost += if matches!(held, Value::Object(_)) { 2 * INDEX_COST } else { 2 };
            match self.is_key(held, key) {
                Ok(true) => return Ok(Some(slot)),
                Ok(false) => {}
                Err(error) if error.is_about_question() => obstacle = obstacle.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        obstacle.map_or(Ok(None), Err)
    }

    #[inline]
    fn is_key(&mut self, held: &Value, key: &Key) -> Result<bool> {
        Ok(match (held, key) {
            (Value::Int(held), _) => matches!(key, Key::Int(key) if key == held),
            (Value::Str(held), _) if !ttd_format::label::is_in(held) => {
                matches!(key, Key::Str(key) if key == held)
            }
            (Value::Float(held), _) if held.is_nan() => false,
            _ => self.key(&held.into())? == *key,
        })
    }

    /// A set of the items, or a dict of the pairs.
    pub(super) fn hashed(&mut self, kind: Kind, items: Vec<Term>) -> Result<Term> {
        let (mut slots, mut index) = (Vec::new(), Index::default());
        for item in items {
            let entry = if kind == Kind::Dict { self.unpack(&item, 2)? } else { vec![item] };
            let slot = *index.entry(self.key(&entry[0])?).or_insert(slots.len());
            if slot == slots.len() {
                slots.extend(entry);
            } else if kind == Kind::Dict {
                slots[slot + 1] = entry[1].clone();
            }
        }
        Ok(Term::Container(Container::computed(kind, slots, index)))
    }

    pub(super) fn pairs_of_dict(&mut self, term: &Term) -> Result<Option<Vec<Term>>> {
        match self.open(term, &["__iter__", "keys"])? {
            Term::Container(dict) if dict.kind == Kind::Dict => {
                self.items(&Term::View(Side::Items, dict)).map(Some)
            }
            _ => Ok(None),
        }
    }
}
