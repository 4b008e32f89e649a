//! The names that a class gives to the parts of its instances.

use rustc_hash::FxHashMap;
use ttd_format::object::{Kind, class, field};
use ttd_format::roles::Role;
use ttd_format::trace::IdSet;
use ttd_format::{ObjectId, Part, Token, Value};

use super::index::{Change, Index};
use crate::chunk_view::{ChunkView, meets};
use crate::claim::Claim;
use crate::error::Result;
use crate::names::{Rules, Sense};

#[derive(Clone, Default, PartialEq)]
pub struct Class {
    /// What its own name claims of an instance's value, as `SecretStr` does.
    pub claim: Option<Claim>,
    /// It is one of `typing`'s, whose instances stand under secret-like names as annotations.
    pub is_typing: bool,
    attributes: Vec<Sense>,
    /// A named tuple's.
    items: Vec<Sense>,
}

impl Class {
    pub fn sense(&self, part: Part, index: usize) -> Option<Sense> {
        match part {
            Part::Fields => self.attributes.get(index.checked_sub(field::ATTRIBUTES)?).copied(),
            Part::Items => self.items.get(index).copied(),
        }
    }

    fn strongest(&self) -> Option<Claim> {
        let claims = self.attributes.iter().chain(&self.items).map(|sense| match sense {
            Sense::Claims(claim) => Some(*claim),
            _ => None,
        });
        claims.fold(self.claim, Option::max)
    }
}

#[derive(Default)]
pub struct Classes {
    all: FxHashMap<ObjectId, Class>,
    /// Those whose instances have secret-like names in them, each with its strongest claim.
    secret: FxHashMap<ObjectId, Claim>,
    pub strongest: Option<Claim>,
}

/// A chunk's objects, as they are described.
pub struct Described<'a, 'c> {
    pub rules: &'a Rules,
    pub chunk: &'a ChunkView<'c>,
    pub index: &'a Index,
}

impl<'c> Described<'_, 'c> {
    fn text(&self, value: Value) -> &'c [u8] {
        if let Value::Str(text) = value { self.chunk.text(text) } else { &[] }
    }

    /// The items of a value's snapshot, if the chunk has one.
    fn items(&self, value: Value) -> Result<Vec<Value>> {
        let (Value::Object(object), mut items) = (value, Vec::new()) else { return Ok(Vec::new()) };
        self.index.replay((self.chunk.events)()?, object, |token, values| {
            if let Token::Snapshot { fields, .. } = token {
                items = values[fields as usize..].iter().map(|value| value.1).collect();
            }
        })?;
        Ok(items)
    }

    /// A named tuple's fields, as one of its class's own fields tells them.
    fn tuple_fields(&self, index: usize, value: Value) -> Result<Vec<Sense>> {
        let words = self.text(value).split(|byte| *byte == b' ');
        let names: Vec<_> = match index {
            field::VALUE if self.text(value).starts_with(b"namedtuple ") => words.skip(1).collect(),
            class::ROLES_FIELD => {
                words.filter_map(|word| word.strip_prefix(&[Role::TupleField as u8])).collect()
            }
            field::DICT => {
                let items = self.items(value)?;
                let entry =
                    items.as_chunks().0.iter().find(|[key, _]| self.text(*key) == b"_fields");
                let names = self.items(entry.map_or(Value::None, |[_, names]| *names))?;
                names.into_iter().map(|name| self.text(name)).collect()
            }
            _ => Vec::new(),
        };
        Ok(names.into_iter().map(|name| self.rules.sense(name)).collect())
    }
}

impl Classes {
    pub fn get(&self, class: ObjectId) -> Option<&Class> {
        self.all.get(&class)
    }

    pub fn is_secret(&self, class: ObjectId) -> bool {
        self.secret.contains_key(&class)
    }

    pub fn meets(&self, objects: &IdSet) -> bool {
        meets(objects, &self.all)
    }

    /// Takes in what a chunk says of these classes. Gives the strongest claim that one has
    /// gained since an earlier chunk described it, when its instances may have gone unwatched.
    pub fn learn(
        &mut self,
        described: &Described<'_, '_>,
        classes: &[ObjectId],
    ) -> Result<Option<Claim>> {
        let mut bases = Vec::new();
        for &id in classes {
            bases.push(described.items(self.learn_own(described, id)?)?);
        }
        let mut late = None;
        for (&id, bases) in classes.iter().zip(bases) {
            let inherited = bases.iter().find_map(|base| match base {
                Value::Object(base) => Some(&self.all.get(base)?.items).filter(|it| !it.is_empty()),
                _ => None,
            });
            let inherited = inherited.cloned();
            let class = self.all.entry(id).or_default();
            if let Some(items) = inherited {
                class.items = items;
            }
            if let Some(claim) = class.strongest()
                && self
                    .secret
                    .insert(id, claim)
                    .is_none_or(|earlier| earlier == Claim::IfRandom && claim > earlier)
                && id < described.chunk.summary.new_objects.start
            {
                late = late.max(Some(claim));
            }
            self.strongest = self.strongest.max(class.strongest());
        }
        Ok(late)
    }

    /// Gives the class's `__mro__`.
    fn learn_own(&mut self, described: &Described<'_, '_>, id: ObjectId) -> Result<Value> {
        let (known, rules) = (self.all.entry(id).or_default(), described.rules);
        let (mut order, mut fields) = (Value::None, Vec::new());
        described.index.replay((described.chunk.events)()?, id, |token, values| {
            if matches!(token, Token::Snapshot { kind, .. } if kind != Kind::Class) {
                return;
            }
            for change in Change::of(token, values) {
                for (index, (_, value)) in change.placed() {
                    let name = described.text(value);
                    match (change.part, index) {
                        (Part::Fields, ..=class::ROLES_FIELD) => fields.push((index, value)),
                        (Part::Items, class::NAME) => {
                            known.claim = rules.of_name(name).filter(|it| *it >= Claim::Likely);
                        }
                        (Part::Items, class::MODULE) => known.is_typing = name == b"typing",
                        (Part::Items, class::MRO) => order = value,
                        // Names are only ever added to.
                        (Part::Items, _) if index == class::NAMES + known.attributes.len() => {
                            known.attributes.push(rules.sense(name));
                        }
                        _ => {}
                    }
                }
            }
        })?;
        for (index, value) in fields {
            let items = described.tuple_fields(index, value)?;
            if !items.is_empty() {
                known.items = items;
            }
        }
        Ok(order)
    }
}
