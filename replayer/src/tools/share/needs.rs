//! The codes and objects that an excerpt needs, and what must be known of them to copy it.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use ttd_format::object::{Kind, field};
use ttd_format::{CodeId, ObjectId, Part, Token};

use super::excerpt::Excerpt;
use crate::error::Result;
use crate::state::State;
use crate::store::{Object, SLOTS, Value};

/// About the bytes of a value that has no text.
const VALUE_WEIGHT: u64 = 4;
/// An object this light is kept while any room is left.
const LIGHT: u64 = 1024;

#[derive(Default)]
pub(super) struct Needs {
    pub codes: FxHashSet<CodeId>,
    /// As they are at the first step.
    pub objects: BTreeMap<ObjectId, Arc<Object>>,
    /// Those whose contents are left out for size.
    pub emptied: FxHashSet<ObjectId>,
    /// Dicts whose keys are the names of variables or attributes.
    pub namespaces: FxHashSet<ObjectId>,
    /// The kinds in which a text can be something other than a value.
    pub kinds: FxHashMap<ObjectId, Kind>,
}

impl Needs {
    /// Objects are taken nearest first, until their weight passes `room`.
    pub fn of(excerpt: &Excerpt, mut room: u64) -> Result<Self> {
        let (timeline, mut needs) = (&excerpt.timeline, Self::default());
        let state = State::new(timeline, excerpt.steps.start)?;
        let born = timeline.summary(state.chunk.index).new_objects.end;
        let mut seen = FxHashSet::default();
        let mut is_news = |id: &ObjectId| *id < born && seen.insert(*id);
        let mut wanted = Vec::new();
        excerpt.walk(&mut |token: Token<'_>, values: &mut Vec<Value>| {
            let changed = needs.note(token, values);
            wanted.extend(values.iter().filter_map(referent).chain(changed).filter(&mut is_news));
            Ok(())
        })?;
        while !wanted.is_empty() {
            // Neighbouring ids lie in the same chunks.
            wanted.sort_unstable();
            for id in std::mem::take(&mut wanted) {
                let mut object = state.object(id)?;
                if *object == Object::MISSING {
                    continue;
                }
                let weight = object.fields.iter().chain(&object.items).map(weight).sum::<u64>();
                if object.kind != Kind::Class && weight > (room / 2).max(LIGHT.min(room)) {
                    needs.emptied.insert(id);
                    let fields = [object.field(field::CLASS).clone()].into();
                    object = Arc::new(Object { kind: object.kind, fields, ..Object::MISSING });
                } else {
                    room = room.saturating_sub(weight);
                }
                let values = object.fields.iter().chain(&object.items);
                wanted.extend(values.filter_map(referent).filter(&mut is_news));
                needs.note_object(id, object.kind, object.field(field::DICT));
                needs.objects.insert(id, object);
            }
        }
        Ok(needs)
    }

    /// Returns the object that the token changes.
    fn note(&mut self, token: Token<'_>, values: &[Value]) -> Option<ObjectId> {
        let (object, part, start) = match token {
            Token::Call { code, .. } | Token::Frame { code, .. } => {
                self.codes.insert(code);
                self.namespaces.extend(values.iter().take(SLOTS).filter_map(Value::as_object));
                return None;
            }
            Token::Snapshot { object, kind, fields, .. } => {
                let dict = values.get(field::DICT).filter(|_| fields as usize > field::DICT);
                self.note_object(object, kind, dict.unwrap_or(&Value::Unbound));
                return Some(object);
            }
            Token::Set { object, part, index } => (object, part, index),
            Token::Splice { object, part, start, .. } => (object, part, start),
            _ => return None,
        };
        let dict = field::DICT.checked_sub(start as usize).filter(|_| part == Part::Fields);
        self.namespaces.extend(dict.and_then(|position| values.get(position)?.as_object()));
        Some(object)
    }

    fn note_object(&mut self, id: ObjectId, kind: Kind, dict: &Value) {
        use Kind::*;
        self.namespaces.extend(dict.as_object());
        if matches!(kind, Class | Module | Other | ByteArray | StrBuffer | BytesBuffer) {
            self.kinds.insert(id, kind);
        }
    }
}

fn referent(value: &Value) -> Option<ObjectId> {
    match *value {
        Value::Object(id) | Value::Long { buffer: id, .. } => Some(id),
        _ => None,
    }
}

fn weight(value: &Value) -> u64 {
    match value {
        Value::Str(text) | Value::Bytes(text) => VALUE_WEIGHT + text.len() as u64,
        _ => VALUE_WEIGHT,
    }
}
