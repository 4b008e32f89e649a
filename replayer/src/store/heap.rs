//! Objects at a step, rebuilt on demand from their last snapshot and the changes since.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use ttd_format::object::Kind;
use ttd_format::{ObjectId, Part, Step, Token};

use super::{Changes, Chunk, HeapChange, Object, Timeline, Value};
use crate::error::Result;

/// How many values the cache may hold before it drops the objects that are not in use.
const CAPACITY: usize = 1 << 21;
/// Past this many, it drops those in use too.
const MAX_RETAINED: usize = 1 << 23;
/// What an object weighs besides its values.
const OVERHEAD: usize = 8;
/// An object is young for this many changes after a snapshot.
const YOUTH: usize = 16;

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
    /// The latest chunk whose changes were read, which spares a scan the timeline's locks.
    at_hand: Option<(Arc<Chunk>, Arc<Changes>)>,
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
        let earlier = earlier.filter(|known| known.valid.end <= step);
        let known = self.rebuild(timeline, id, step, earlier)?;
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

    /// An object that the chunk at hand has only just described. Its fields are read off the
    /// tokens, so that a scan need not build each short-lived object.
    pub fn peek(&self, id: ObjectId, step: Step) -> Option<Young<'_>> {
        let (chunk, changes) = self.at_hand.as_ref().filter(|it| it.0.steps.contains(&step))?;
        let changes = between(changes.of(id), Step(0), step);
        let age = changes.iter().rev().take(YOUTH).position(|change| change.whole)?;
        Some(Young { chunk, changes: &changes[changes.len() - 1 - age..] })
    }

    /// Drops what changed at or after `step`, which the next chunk of a scan has no use for.
    pub fn forget_since(&mut self, step: Step) {
        self.known.retain(|_, known| known.valid.start < step);
        self.weight = self.known.values().map(Known::weight).sum();
    }

    fn rebuild(
        &mut self,
        timeline: &Timeline,
        id: ObjectId,
        step: Step,
        earlier: Option<Known>,
    ) -> Result<Known> {
        let mut known = earlier.unwrap_or_else(|| Known {
            object: Arc::new(Object::MISSING),
            valid: Step(0)..Step(0),
            used: step,
        });
        let unapplied = known.valid.end;
        known.used = step;
        if let Some((chunk, changes)) =
            self.at_hand.as_ref().filter(|it| it.0.steps.contains(&step))
            && (unapplied > chunk.steps.start || has_snapshot(changes.of(id), unapplied, step))
        {
            known.valid.end = chunk.steps.end;
            known.catch_up(chunk, changes.of(id), unapplied)?;
            return Ok(known);
        }
        let current = timeline.chunk_of(step)?;
        let chain = known.chain(timeline, id, current)?;
        known.valid.end = timeline.chunk_steps(current).end;
        for index in chain.into_iter().rev() {
            let (chunk, changes) = (timeline.chunk(index)?, timeline.changes(index)?);
            known.catch_up(&chunk, changes.of(id), unapplied)?;
            if index == current {
                self.at_hand = Some((chunk, changes));
            }
        }
        Ok(known)
    }
}

/// A snapshot, and the few changes since.
pub(crate) struct Young<'a> {
    chunk: &'a Chunk,
    changes: &'a [HeapChange],
}

impl Young<'_> {
    /// `None` unless it is an instance, and the field can be told without building it.
    pub fn field(&self, wanted: usize) -> Option<Value> {
        for change in self.changes.iter().rev() {
            let mut decoder = self.chunk.decoder(change.cursor);
            let skipped = match decoder.token().ok()? {
                Token::Set { part: Part::Fields, index, .. } if index as usize == wanted => 0,
                Token::Set { part: Part::Fields, .. } => continue,
                Token::Snapshot { kind: Kind::Instance, fields, .. }
                    if wanted < fields as usize =>
                {
                    wanted
                }
                _ => return None,
            };
            (0..skipped).try_for_each(|_| decoder.value().map(drop)).ok()?;
            return self.chunk.resolve(decoder.value().ok()?).ok();
        }
        None
    }
}

impl Known {
    /// The chunks that touch the object, back to its last snapshot or to what is already known.
    /// Only their indexes are kept, since a long chain of them would not fit in memory.
    fn chain(&mut self, timeline: &Timeline, id: ObjectId, current: usize) -> Result<Vec<usize>> {
        let (mut chain, mut index, unapplied) = (Vec::new(), current, self.valid.end);
        while timeline.chunk_steps(index).end >= unapplied {
            let touched = timeline.untouched_from(index, id).and_then(|first| match first {
                Some(first) => {
                    index = first;
                    Ok(None)
                }
                None => timeline.changes(index).map(Some),
            });
            match touched {
                Ok(None) => {}
                Ok(Some(changes)) => {
                    chain.push(index);
                    if has_snapshot(changes.of(id), unapplied, self.used) {
                        break;
                    }
                }
                Err(damage) if index == current => return Err(damage),
                Err(_) => {
                    self.lose(timeline.chunk_steps(index).end);
                    break;
                }
            }
            let Some(previous) = index.checked_sub(1) else { break };
            let start = timeline.chunk_steps(index).start;
            if timeline.chunk_steps(previous).end != start && unapplied <= start {
                // Chunks were lost here, and with them any changes.
                self.lose(start);
                break;
            }
            index = previous;
        }
        Ok(chain)
    }

    fn lose(&mut self, from: Step) {
        (self.object, self.valid.start) = (Arc::new(Object::MISSING), from);
    }

    /// Applies those of one chunk's changes that show from `first` up to the step asked for.
    fn catch_up(&mut self, chunk: &Chunk, changes: &[HeapChange], first: Step) -> Result<()> {
        let due = between(changes, first, self.used);
        let due = &due[due.iter().rposition(|change| change.whole).unwrap_or(0)..];
        if let Some(last) = due.last() {
            if due[0].whole && Arc::get_mut(&mut self.object).is_none() {
                self.object = Arc::new(Object::MISSING);
            }
            let object = Arc::make_mut(&mut self.object);
            due.iter().try_for_each(|change| apply(chunk, change, object))?;
            self.valid.start = last.visible;
        }
        if let Some(next) = changes.get(changes.partition_point(|it| it.visible <= self.used)) {
            self.valid.end = next.visible;
        }
        Ok(())
    }
}

fn has_snapshot(changes: &[HeapChange], first: Step, last: Step) -> bool {
    between(changes, first, last).iter().any(|change| change.whole)
}

fn between(changes: &[HeapChange], first: Step, last: Step) -> &[HeapChange] {
    let changes = &changes[..changes.partition_point(|change| change.visible <= last)];
    &changes[changes.partition_point(|change| change.visible < first)..]
}

fn apply(chunk: &Chunk, change: &HeapChange, object: &mut Object) -> Result<()> {
    let mut decoder = chunk.decoder(change.cursor);
    let token = decoder.token()?;
    let mut values = |count: u32| {
        // A forged count must not be believed.
        let mut values = Vec::with_capacity(count.min(1 << 16) as usize);
        for _ in 0..count {
            values.push(chunk.resolve(decoder.value()?)?);
        }
        Ok::<_, crate::error::Error>(values)
    };
    match token {
        Token::Snapshot { kind, shallow, fields, items, .. } => {
            let (fields, items) = (values(fields)?.into(), values(items)?.into());
            *object = Object { kind, shallow, fields, items };
            Ok(())
        }
        // Its snapshot was dropped or lost, and changes alone tell nothing.
        _ if object.shallow && *object == Object::MISSING => Ok(()),
        Token::Set { part, index, .. } => {
            object.set(part, index as usize, chunk.resolve(decoder.value()?)?)
        }
        Token::Splice { part, start, removed, count, .. } => {
            object.splice(part, start as usize, removed as usize, &mut values(count)?)
        }
        _ => Ok(()),
    }
}
