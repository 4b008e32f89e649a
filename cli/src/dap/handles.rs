//! Numbers that stand for things until the next move. None is used again, so a stale one is known.

use anyhow::{Context, Result};

pub struct Handles<T> {
    kind: &'static str,
    first: u64,
    items: Vec<T>,
}

impl<T> Handles<T> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, first: 1, items: Vec::new() }
    }

    pub fn add(&mut self, item: T) -> u64 {
        self.items.push(item);
        self.first + self.items.len() as u64 - 1
    }

    pub fn get(&self, handle: u64) -> Result<&T> {
        let item = handle.checked_sub(self.first).and_then(|index| self.items.get(index as usize));
        item.with_context(|| format!("there is no {} {handle} at this stop", self.kind))
    }

    pub fn clear(&mut self) {
        self.first += self.items.drain(..).count() as u64;
    }
}
