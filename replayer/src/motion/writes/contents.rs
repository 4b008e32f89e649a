//! The objects that make up a value.

use rustc_hash::FxHashSet;
use ttd_format::ObjectId;
use ttd_format::object::{Kind, field};

use crate::error::Result;
use crate::render::has_style;
use crate::state::State;
use crate::store::{Object, Value};

/// How many objects inside a value are followed, nearest first.
const MAX_CONTENTS: usize = 20_000;
/// Types that hold data of the program's, of which their descriptions say nothing.
const UNREAD_BUFFERS: [&str; 3] = ["StringIO", "BytesIO", "memoryview"];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Contents {
    pub objects: FxHashSet<ObjectId>,
    /// Some part could change without the trace showing it.
    pub has_omissions: bool,
    /// There are further objects.
    pub is_cut_off: bool,
}

impl Contents {
    /// Less the classes and modules that the value refers to, and what its functions do.
    pub fn of(state: &State, value: &Value) -> Result<Self> {
        let mut contents = Self::nearest(state, Vec::from_iter(value.as_object()), MAX_CONTENTS)?;
        contents.has_omissions |= matches!(value, Value::Foreign(_));
        Ok(contents)
    }

    pub fn nearest(state: &State, mut queue: Vec<ObjectId>, limit: usize) -> Result<Self> {
        let (mut met, mut found) = (FxHashSet::from_iter(queue.clone()), Self::default());
        let (roots, mut next) = (queue.len(), 0);
        while let Some(&id) = queue.get(next) {
            let (object, is_root) = (state.object(id)?, next < roots);
            next += 1;
            if !is_root && matches!(object.kind, Kind::Class | Kind::Module) {
                continue;
            }
            found.objects.insert(id);
            // A function, a file or the like, which reads as its description alone.
            let is_described =
                object.kind == Kind::Other && matches!(object.field(field::VALUE), Value::Str(_));
            found.has_omissions = found.has_omissions
                || match is_described {
                    true => UNREAD_BUFFERS.contains(&&*state.view_object(id)?.type_name()),
                    false => has_omissions(state, id, &object)?,
                };
            if is_described && !is_root {
                continue;
            }
            let inner = object.fields.iter().skip(field::DICT).chain(&object.items);
            let mut fresh = inner.filter_map(Value::as_object).filter(|&inner| met.insert(inner));
            queue.extend(fresh.by_ref().take(limit.saturating_sub(queue.len())));
            found.is_cut_off = found.is_cut_off || fresh.next().is_some();
        }
        Ok(found)
    }
}

fn has_omissions(state: &State, id: ObjectId, object: &Object) -> Result<bool> {
    if *object == Object::MISSING {
        return Ok(false);
    }
    let mut values = object.fields.iter().chain(&object.items);
    if state.marks(id, object)?.omitted.is_some()
        || values.any(|it| matches!(it, Value::Foreign(_)))
    {
        return Ok(true);
    }
    // A table's cells may be unreadable, and a type written in C keeps its state to itself.
    Ok(object.kind == Kind::Other
        && (object.items.iter().skip(1).any(|cell| !cell.is_bound())
            || !has_style(&state.view_object(id)?)))
}
