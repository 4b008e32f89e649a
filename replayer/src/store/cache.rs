//! A cache that threads share, bounded in bytes, which drops what was least recently used.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::error::Result;

pub(crate) struct Cache<T> {
    capacity: usize,
    contents: Mutex<Contents<T>>,
}

struct Entry<T> {
    value: Arc<T>,
    size: usize,
    used: u64,
}

struct Contents<T> {
    entries: FxHashMap<usize, Entry<T>>,
    /// Keys by their time of last use.
    order: BTreeMap<u64, usize>,
    clock: u64,
    size: usize,
}

impl<T> Cache<T> {
    pub fn new(capacity: usize) -> Self {
        let (entries, order) = Default::default();
        Self { capacity, contents: Mutex::new(Contents { entries, order, clock: 0, size: 0 }) }
    }

    /// `load` gives the value and its size. It runs unlocked, so that threads load side by side.
    pub fn get(&self, key: usize, load: impl FnOnce() -> Result<(T, usize)>) -> Result<Arc<T>> {
        if let Some(value) = self.lock().touch(key) {
            return Ok(value);
        }
        let (value, size) = load()?;
        let mut contents = self.lock();
        if let Some(raced) = contents.touch(key) {
            return Ok(raced);
        }
        contents.size += size;
        while contents.size > self.capacity
            && let Some((_, oldest)) = contents.order.pop_first()
        {
            contents.size -= contents.entries.remove(&oldest).map_or(0, |entry| entry.size);
        }
        let value = Arc::new(value);
        contents.entries.insert(key, Entry { value: Arc::clone(&value), size, used: 0 });
        contents.touch(key);
        Ok(value)
    }

    fn lock(&self) -> MutexGuard<'_, Contents<T>> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Contents<T> {
    fn touch(&mut self, key: usize) -> Option<Arc<T>> {
        let entry = self.entries.get_mut(&key)?;
        self.clock += 1;
        self.order.remove(&std::mem::replace(&mut entry.used, self.clock));
        self.order.insert(self.clock, key);
        Some(Arc::clone(&entry.value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_goes_first() {
        let cache = Cache::new(2);
        let loaded_at = |key, time| *cache.get(key, || Ok((time, 1))).unwrap();
        let times = [0, 1, 0, 2, 0, 1].iter().enumerate().map(|(time, &key)| loaded_at(key, time));
        assert_eq!(times.collect::<Vec<_>>(), [0, 1, 0, 3, 0, 5]);
    }
}
