//! An index of one chunk's changes to the heap, by object.

use std::ops::Range;

use rustc_hash::FxHashMap;
use ttd_format::{Cursor, ObjectId, Step, Token};

use super::Chunk;
use crate::error::Result;

/// A snapshot of an object, or a change to it.
#[derive(Clone, Copy)]
pub(crate) struct HeapChange {
    /// The first step that sees it, which may be the next chunk's.
    pub visible: Step,
    pub cursor: Cursor,
    /// It is a snapshot.
    pub whole: bool,
}

/// Gives objects small numbers. Those that are new in the chunk have consecutive ids, and come first.
struct Numbering {
    first_new: u64,
    new: u32,
    others: FxHashMap<ObjectId, u32>,
}

impl Numbering {
    #[inline(always)]
    fn of_new(&self, object: ObjectId) -> Option<u32> {
        object.0.wrapping_sub(self.first_new).try_into().ok().filter(|&number| number < self.new)
    }

    #[inline(always)]
    fn assign(&mut self, object: ObjectId) -> u32 {
        let next = self.count();
        self.of_new(object).unwrap_or_else(|| *self.others.entry(object).or_insert(next))
    }

    fn count(&self) -> u32 {
        self.new + self.others.len() as u32
    }
}

pub(crate) struct Changes {
    /// By object, and then in order.
    all: Vec<HeapChange>,
    numbering: Numbering,
    /// Where each object's changes end.
    ends: Vec<u32>,
}

impl Changes {
    pub fn new(chunk: &Chunk, new_objects: &Range<ObjectId>) -> Result<Self> {
        // No token that names an object is shorter than this, whatever a forged summary says.
        let most = chunk.length() as u64 / 3;
        let first_new = new_objects.start.0;
        let new = new_objects.end.0.saturating_sub(first_new).min(most) as u32;
        let mut numbering = Numbering { first_new, new, others: FxHashMap::default() };
        let expected = chunk.length().min(1 << 20) / 8;
        let (mut owners, mut in_order) =
            (Vec::with_capacity(expected), Vec::with_capacity(expected));
        chunk.visit(
            #[inline(always)]
            |token, visible, cursor| {
                let (object, whole) = match token {
                    Token::Snapshot { object, .. } => (object, true),
                    Token::Set { object, .. } | Token::Splice { object, .. } => (object, false),
                    _ => return,
                };
                owners.push(numbering.assign(object));
                in_order.push(HeapChange { visible, cursor, whole });
            },
        )?;

        // A counting sort, since a chunk has many changes to each of its busy objects.
        let (mut ends, mut total) = (vec![0; numbering.count() as usize], 0);
        owners.iter().for_each(|&number| ends[number as usize] += 1);
        for end in &mut ends {
            (*end, total) = (total, total + *end);
        }
        let mut order = vec![0; owners.len()];
        for (position, &number) in (0_u32..).zip(&owners) {
            let end = &mut ends[number as usize];
            order[*end as usize] = position;
            *end += 1;
        }
        let all = order.into_iter().map(|position| in_order[position as usize]).collect();
        Ok(Self { all, numbering, ends })
    }

    pub fn of(&self, object: ObjectId) -> &[HeapChange] {
        let other = || self.numbering.others.get(&object).copied();
        let Some(number) = self.numbering.of_new(object).or_else(other) else { return &[] };
        let start = number.checked_sub(1).map_or(0, |previous| self.ends[previous as usize]);
        &self.all[start as usize..self.ends[number as usize] as usize]
    }

    pub fn size(&self) -> usize {
        let others = self.numbering.others.capacity() * size_of::<(ObjectId, u32)>();
        size_of_val(self.all.as_slice()) + size_of_val(self.ends.as_slice()) + others
    }
}
