//! The way from an object to a place, through attributes and items that may each be rebound.

use std::sync::Arc;

use ttd_format::object::{Kind, class, field};
use ttd_format::{ObjectId, Part, Step};

use crate::error::Result;
use crate::eval::path::{Hop, Spelling};
use crate::search::gaps::GapCause;
use crate::state::{State, ValuePlace};
use crate::store::{Object, Value};

/// Tuples nested deeper in a key are told apart by identity.
const MAX_KEY_DEPTH: usize = 4;

/// Gives objects as they are at one step.
pub(super) type Objects<'a> = dyn FnMut(ObjectId) -> Result<Arc<Object>> + 'a;

#[derive(Clone, Debug)]
pub struct Route {
    /// Never empty. The first one's owner is where the route starts.
    pub(super) links: Vec<Link>,
}

#[derive(Clone, Debug)]
pub(super) struct Link {
    /// The object that it was read from when the route was named.
    owner: ObjectId,
    pub selector: Selector,
    /// The first object that it ever holds, and from when. The route passes through that one at
    /// earlier steps too, so that the object is followed from its making.
    pub arrival: Option<(Step, ObjectId)>,
}

#[derive(Clone, Debug)]
pub(super) enum Selector {
    Cell,
    /// With the class, and the dict that its instances inherit the attribute from.
    Attribute(Key, Option<(ObjectId, ObjectId)>),
    Key(Key),
    Index(usize),
    FromEnd(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Key {
    value: Value,
    /// A tuple's, since an equal tuple is the same key.
    parts: Option<Vec<Key>>,
    /// Where it was among the items when the route was named, which spares a search.
    hint: usize,
}

/// Where in an object's arrays a place lies. It holds until the array is shifted or rewritten.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Element {
    pub object: ObjectId,
    pub part: Part,
    pub index: u32,
}

/// One link at one step.
#[derive(Clone, Copy, Default)]
pub(super) struct Stage {
    /// The objects that it may lie in: the owner, its dict and a class's dict.
    pub holders: [Option<ObjectId>; 3],
    pub element: Option<Element>,
}

/// A route at one step.
#[derive(Default)]
pub(super) struct Located {
    /// One for each link.
    pub stages: Vec<Stage>,
    pub value: Value,
    /// Why the place may have a value although none was found.
    pub obstacle: Option<GapCause>,
}

impl Located {
    pub fn holders(&self) -> Vec<ObjectId> {
        self.stages.iter().flat_map(|stage| stage.holders).flatten().collect()
    }
}

impl Key {
    fn plain(value: Value) -> Self {
        Self { value, parts: None, hint: 0 }
    }

    fn new(state: &State, value: &Value, depth: usize) -> Result<Self> {
        let id = value.as_object().filter(|_| depth < MAX_KEY_DEPTH);
        let tuple = id.map(|id| state.object(id)).transpose()?;
        let tuple = tuple.filter(|it| it.kind == Kind::Tuple && !it.shallow);
        let part = |item| Self::new(state, item, depth + 1);
        let parts = tuple.as_ref().map(|it| it.items.iter().map(part).collect()).transpose()?;
        Ok(Self { parts, ..Self::plain(value.clone()) })
    }

    pub fn is(&self, held: &Value, objects: &mut Objects<'_>) -> Result<bool> {
        let (Some(parts), Some(id), false) = (&self.parts, held.as_object(), *held == self.value)
        else {
            return Ok(*held == self.value);
        };
        let tuple = objects(id)?;
        let mut is_equal = tuple.kind == Kind::Tuple && tuple.items.len() == parts.len();
        for (part, item) in parts.iter().zip(&tuple.items) {
            is_equal = is_equal && part.is(item, objects)?;
        }
        Ok(is_equal)
    }

    /// The index of its value among a dict's items.
    fn find(&self, dict: &Object, objects: &mut Objects<'_>) -> Result<Option<usize>> {
        let is_hinted = *dict.item(self.hint) == self.value && dict.item(self.hint + 1).is_bound();
        if dict.kind == Kind::Dict && is_hinted {
            return Ok(Some(self.hint + 1));
        }
        let mut found = dict.numbered_entries().find(|(_, held, _)| **held == self.value);
        for entry in dict.numbered_entries().take_while(|_| self.parts.is_some()) {
            if found.is_some() {
                break;
            }
            found = self.is(entry.1, objects)?.then_some(entry);
        }
        Ok(found.map(|(index, ..)| index as usize + 1))
    }
}

impl Link {
    /// `None` for a frame's slot.
    fn to(place: &ValuePlace) -> Option<Self> {
        let (owner, selector) = match *place {
            ValuePlace::Slot { .. } => return None,
            ValuePlace::Cell(cell) => (cell, Selector::Cell),
            ValuePlace::Key { dict, ref key } => (dict, Selector::Key(Key::plain(key.clone()))),
            ValuePlace::Index { sequence, index } => (sequence, Selector::Index(index)),
            ValuePlace::Attribute { object, ref name } => {
                let name = Key::plain(Value::Str(name.as_bytes().into()));
                (object, Selector::Attribute(name, None))
            }
        };
        Some(Self { owner, selector, arrival: None })
    }

    /// `None` if the place does not lie in the hop's owner, or in a class of it.
    fn along(hop: &Hop, state: &State) -> Result<Option<Self>> {
        let Some(link) = Self::to(&hop.place) else { return Ok(None) };
        let owner = state.object(hop.owner)?;
        let selector = match (link.selector, hop.spelling) {
            (Selector::Key(name), Spelling::Attribute) => {
                let is_own = owner.field(field::DICT).as_object() == Some(link.owner);
                let class = owner.field(field::CLASS).as_object().filter(|_| !is_own);
                Selector::Attribute(name, class.map(|class| (class, link.owner)))
            }
            _ if link.owner != hop.owner => return Ok(None),
            (Selector::Key(key), _) => {
                let key = Key::new(state, &key.value, 0)?;
                let found = key.find(&owner, &mut |id| state.object(id))?;
                Selector::Key(Key { hint: found.map_or(0, |index| index - 1), ..key })
            }
            (Selector::Index(_), Spelling::FromEnd(count)) => Selector::FromEnd(count),
            (selector, _) => selector,
        };
        Ok(Some(Self { owner: hop.owner, selector, arrival: None }))
    }

    fn holders(&self, id: ObjectId, objects: &mut Objects<'_>) -> Result<[Option<ObjectId>; 3]> {
        let Selector::Attribute(_, inherited) = self.selector else {
            return Ok([Some(id), None, None]);
        };
        let owner = objects(id)?;
        let [class, dict] = [field::CLASS, field::DICT].map(|it| owner.field(it).as_object());
        // All classes may have one class, so only an instance is known to inherit alike.
        let is_heir = |heirs| id == self.owner || owner.kind != Kind::Class && class == Some(heirs);
        Ok([Some(id), dict, inherited.filter(|it| is_heir(it.0)).map(|it| it.1)])
    }

    /// The element and its value, and whether the objects that were searched lack some content.
    fn read(&self, id: ObjectId, objects: &mut Objects<'_>) -> Result<(Stage, Value, bool)> {
        let (owner, holders) = (objects(id)?, self.holders(id, objects)?);
        let mut is_partial = is_partial(&owner);
        let at = |object, held: &Object, part, index: usize| {
            let value = if part == Part::Fields { held.field(index) } else { held.item(index) };
            (Element { object, part, index: index as u32 }, value.clone())
        };
        let found = match &self.selector {
            Selector::Cell => Some(at(id, &owner, Part::Fields, field::VALUE)),
            _ if !self.fits(&owner) => None,
            Selector::Index(index) => Some(at(id, &owner, Part::Items, *index)),
            Selector::FromEnd(count) => {
                let length = owner.field(field::VALUE).as_count().map(|it| it as usize);
                let index = length.unwrap_or(owner.items.len()).checked_sub(*count);
                index.map(|index| at(id, &owner, Part::Items, index))
            }
            Selector::Key(key) => {
                key.find(&owner, objects)?.map(|index| at(id, &owner, Part::Items, index))
            }
            Selector::Attribute(name, _) => {
                let class = owner.field(field::CLASS).as_object().map(&mut *objects).transpose()?;
                let names = class.iter().flat_map(|class| class.items.iter().skip(class::NAMES));
                let own = names.into_iter().position(|it| *it == name.value);
                let mut found = own.map(|it| at(id, &owner, Part::Fields, field::ATTRIBUTES + it));
                for &id in holders[1..].iter().flatten() {
                    if found.as_ref().is_none_or(|(_, value)| !value.is_bound()) {
                        let dict = objects(id)?;
                        is_partial |= self::is_partial(&dict);
                        found = name.find(&dict, objects)?.map(|it| at(id, &dict, Part::Items, it));
                    }
                }
                found
            }
        };
        let (element, value) = found.unzip();
        Ok((Stage { holders, element }, value.unwrap_or_default(), is_partial))
    }

    /// Whether it can be read off such an object without running code.
    fn fits(&self, owner: &Object) -> bool {
        match self.selector {
            Selector::Cell | Selector::Attribute(..) => true,
            Selector::Key(_) => owner.kind == Kind::Dict,
            Selector::Index(_) | Selector::FromEnd(_) => {
                matches!(owner.kind, Kind::List | Kind::Tuple | Kind::Deque)
            }
        }
    }
}

/// Whether an object was cut, or has no contents. One that is yet to be made lacks nothing.
fn is_partial(object: &Object) -> bool {
    let is_cut = object.kind != Kind::Scalar
        && object.kind != Kind::Cell
        && object.field(field::VALUE).as_count().is_some();
    is_cut || (object.shallow && *object != Object::MISSING)
}

impl Route {
    /// `None` for a frame's slot.
    pub(super) fn to(place: &ValuePlace) -> Option<Self> {
        Link::to(place).map(|link| Self { links: vec![link] })
    }

    /// `None` unless there are hops, and each can be read off its owner.
    pub(super) fn along(hops: &[Hop], state: &State) -> Result<Option<Self>> {
        let mut links = Vec::new();
        for hop in hops {
            match Link::along(hop, state)? {
                Some(link) if link.fits(&*state.object(hop.owner)?) => links.push(link),
                _ => return Ok(None),
            }
        }
        Ok((!links.is_empty()).then_some(Self { links }))
    }

    pub(super) fn at(&self, state: &State) -> Result<Located> {
        self.locate(state.step(), &mut |id| state.object(id))
    }

    pub(super) fn locate(&self, step: Step, objects: &mut Objects<'_>) -> Result<Located> {
        self.walk(&self.links, step, objects)
    }

    /// The objects whose changes may bear on the place. It need not be looked for to tell them.
    pub(super) fn holders(&self, step: Step, objects: &mut Objects<'_>) -> Result<Vec<ObjectId>> {
        let Some((last, leading)) = self.links.split_last() else { return Ok(Vec::new()) };
        let way = self.walk(leading, step, objects)?;
        let own = way.value.as_object().map(|id| last.holders(id, objects)).transpose()?;
        Ok(way.holders().into_iter().chain(own.into_iter().flatten().flatten()).collect())
    }

    fn walk(&self, links: &[Link], step: Step, objects: &mut Objects<'_>) -> Result<Located> {
        let mut way = Located { value: Value::Object(self.links[0].owner), ..Located::default() };
        let mut is_early = false;
        for link in links {
            let mut stage = Stage::default();
            match std::mem::take(&mut way.value) {
                Value::Object(id) => {
                    let is_partial;
                    (stage, way.value, is_partial) = link.read(id, objects)?;
                    if way.value.is_bound() {
                    } else if is_partial {
                        way.obstacle = Some(GapCause::Omitted);
                    } else if id != link.owner && !is_early {
                        // Its class may provide what the first owner held itself.
                        let is_attribute = matches!(link.selector, Selector::Attribute(..));
                        let needs_code = is_attribute || !link.fits(&*objects(id)?);
                        way.obstacle = needs_code.then_some(GapCause::NeedsCode);
                    }
                }
                Value::Unbound | Value::None => {}
                Value::Foreign(_) => way.obstacle = Some(GapCause::Omitted),
                _ => way.obstacle = Some(GapCause::NeedsCode),
            }
            way.stages.push(stage);
            if let Some((_, object)) = link.arrival.filter(|(arrival, _)| step < *arrival) {
                (way.value, is_early) = (Value::Object(object), true);
            }
        }
        Ok(way)
    }
}
