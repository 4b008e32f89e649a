//! Objects at a step, rebuilt on demand from their last snapshot and the changes since.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use ttd_format::{ObjectId, Step, Token};

use crate::chunk::{Change, Chunk};
use crate::{Object, Result, Timeline};

/// How many values the cache may hold before it drops the objects that are not in use.
const CAPACITY: usize = 1 << 21;
/// Past this many, it drops those in use too.
const MAX_RETAINED: usize = 1 << 23;
/// What an object weighs besides its values.
const OVERHEAD: usize = 8;

struct Known {
    object: Arc<Object>,
    /// Steps at which it is known to be just this.
    valid: Range<Step>,
    /// The step for which it was last asked.
    used: Step,
}

impl Known {
    fn weight(&self) -> usize {
        OVERHEAD + self.object.fields.len() + self.object.items.len()
    }
}

/// A cache, so that moving forwards applies only the changes in between.
#[derive(Default)]
pub(crate) struct Heap {
    known: FxHashMap<ObjectId, Known>,
    weight: usize,
    /// The weight that survived the last eviction.
    retained: usize,
    /// The latest two steps asked for.
    recent: [Step; 2],
}

impl Heap {
    pub fn object(&mut self, timeline: &Timeline, id: ObjectId, step: Step) -> Result<Arc<Object>> {
        if self.recent[0] != step {
            self.recent = [step, self.recent[0]];
        }
        if let Some(known) = self.known.get_mut(&id).filter(|known| known.valid.contains(&step)) {
            known.used = step;
            return Ok(Arc::clone(&known.object));
        }
        let earlier = self.known.remove(&id);
        self.weight -= earlier.as_ref().map_or(0, Known::weight);
        let known = rebuild(timeline, id, step, earlier.filter(|known| known.valid.end <= step))?;
        let object = Arc::clone(&known.object);
        self.weight += known.weight();
        self.known.insert(id, known);
        if self.weight > CAPACITY.max(2 * self.retained) {
            self.known.retain(|_, known| self.recent.contains(&known.used));
            self.weight = self.known.values().map(Known::weight).sum();
            if self.weight > MAX_RETAINED {
                self.known.retain(|&other, _| other == id);
                self.weight = self.known.values().map(Known::weight).sum();
            }
            self.retained = self.weight;
        }
        Ok(object)
    }
}

fn rebuild(timeline: &Timeline, id: ObjectId, step: Step, earlier: Option<Known>) -> Result<Known> {
    let current = timeline.chunk_of(step)?;
    let mut known = earlier.unwrap_or_else(|| Known {
        object: Arc::new(Object::MISSING),
        valid: Step(0)..Step(0),
        used: step,
    });
    let unapplied = known.valid.end;

    // Back to the last snapshot, or to what is already known. Only the indexes of chunks are kept,
    // since a long chain of them would not fit in memory.
    let mut chain = Vec::new();
    for index in (0..=current).rev() {
        if timeline.chunk_steps(index).end < unapplied {
            break;
        }
        let touched = timeline.touches(index, id);
        match touched.and_then(|touched| touched.then(|| timeline.changes(index)).transpose()) {
            Ok(None) => {}
            Ok(Some(changes)) => {
                chain.push(index);
                if between(changes.of(id), unapplied, step).iter().any(|change| change.whole) {
                    break;
                }
            }
            Err(damage) if index == current => return Err(damage),
            Err(_) => {
                let after = timeline.chunk_steps(index).end;
                (known.object, known.valid.start) = (Arc::new(Object::MISSING), after);
                break;
            }
        }
        let start = timeline.chunk_steps(index).start;
        if index > 0 && timeline.chunk_steps(index - 1).end != start && unapplied <= start {
            // Chunks were lost here, and with them any changes.
            (known.object, known.valid.start) = (Arc::new(Object::MISSING), start);
            break;
        }
    }

    known.valid.end = timeline.chunk_steps(current).end;
    known.used = step;
    for index in chain.into_iter().rev() {
        let (chunk, changes) = (timeline.chunk(index)?, timeline.changes(index)?);
        let changes = changes.of(id);
        let due = between(changes, unapplied, step);
        for change in &due[due.iter().rposition(|change| change.whole).unwrap_or(0)..] {
            apply(&chunk, change, &mut known.object)?;
            known.valid.start = change.visible;
        }
        if let Some(next) = changes.get(changes.partition_point(|change| change.visible <= step)) {
            known.valid.end = next.visible;
        }
    }
    Ok(known)
}

fn between(changes: &[Change], first: Step, last: Step) -> &[Change] {
    let changes = &changes[..changes.partition_point(|change| change.visible <= last)];
    &changes[changes.partition_point(|change| change.visible < first)..]
}

fn apply(chunk: &Chunk, change: &Change, object: &mut Arc<Object>) -> Result<()> {
    let (token, mut values) = chunk.read(change.cursor)?;
    let (part, start, removed) = match token {
        Token::Snapshot { kind, shallow, fields, .. } => {
            let fields = values.drain(..fields as usize).collect();
            *object = Arc::new(Object { kind, shallow, fields, items: values.into() });
            return Ok(());
        }
        // Its snapshot was dropped or lost, and changes alone tell nothing.
        _ if **object == Object::MISSING => return Ok(()),
        Token::Set { part, index, .. } => (part, index, 1),
        Token::Splice { part, start, removed, .. } => (part, start, removed),
        _ => return Ok(()),
    };
    Arc::make_mut(object).splice(part, start as usize, removed as usize, &mut values)
}
