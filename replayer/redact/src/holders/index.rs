//! Where in one chunk each object is described or changed.

use rustc_hash::FxHashMap;
use ttd_format::{Cursor, ObjectId, Part, Token, Value};

use crate::chunk_view::token_at;
use crate::error::Result;

#[derive(Default)]
pub struct Index {
    /// Each token, with the position here of its object's previous one.
    tokens: Vec<(Cursor, Option<u32>)>,
    latest: FxHashMap<ObjectId, u32>,
}

/// New values for one of an object's arrays.
pub struct Change<'a> {
    pub part: Part,
    pub start: usize,
    pub removed: usize,
    pub values: &'a [(usize, Value)],
}

impl<'a> Change<'a> {
    pub fn of(token: Token<'_>, values: &'a [(usize, Value)]) -> impl Iterator<Item = Self> {
        let change = |part, start: u32, removed: u32, values| {
            Some(Self { part, start: start as usize, removed: removed as usize, values })
        };
        let changes = match token {
            Token::Snapshot { fields, .. } => {
                let (fields, items) = values.split_at(fields as usize);
                [change(Part::Fields, 0, 0, fields), change(Part::Items, 0, 0, items)]
            }
            Token::Set { part, index, .. } => [change(part, index, 1, values), None],
            Token::Splice { part, start, removed, .. } => {
                [change(part, start, removed, values), None]
            }
            _ => [None, None],
        };
        changes.into_iter().flatten()
    }

    /// Each value with its position in the array.
    pub fn placed(&self) -> impl Iterator<Item = (usize, (usize, Value))> {
        (self.start..).zip(self.values.iter().copied())
    }
}

impl Index {
    /// Says whether it is the object's first token.
    #[inline]
    pub fn add(&mut self, object: ObjectId, cursor: Cursor) -> bool {
        let previous = self.latest.insert(object, self.tokens.len() as u32);
        self.tokens.push((cursor, previous));
        previous.is_none()
    }

    /// Visits an object's tokens in their order.
    pub fn replay(
        &self,
        events: &[u8],
        object: ObjectId,
        mut visit: impl FnMut(Token<'_>, &[(usize, Value)]),
    ) -> Result<()> {
        let at = |position: u32| self.tokens[position as usize];
        let latest = self.latest.get(&object).copied().map(at);
        let tokens = Vec::from_iter(std::iter::successors(latest, |token| token.1.map(at)));
        let mut values = Vec::new();
        for (cursor, _) in tokens.into_iter().rev() {
            visit(token_at(events, cursor, &mut values)?, &values);
        }
        Ok(())
    }
}
