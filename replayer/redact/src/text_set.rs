//! A numbered set of texts, with a few bytes of overhead each.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;

#[derive(Default)]
pub struct TextSet {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

impl TextSet {
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        self.bytes.len() + 2 * size_of_val(self.ends.as_slice())
    }

    pub fn get(&self, number: usize) -> &[u8] {
        text(&self.bytes, &self.ends, number)
    }

    pub fn find(&self, wanted: &[u8]) -> Option<usize> {
        let is_it = |&number: &u32| self.get(number as usize) == wanted;
        self.numbers.find(self.hasher.hash_one(wanted), is_it).map(|&number| number as usize)
    }

    /// Adds a text that it lacks, and gives its number.
    pub fn push(&mut self, new: &[u8]) -> usize {
        let Self { bytes, ends, numbers, hasher } = self;
        let number = ends.len();
        bytes.extend_from_slice(new);
        ends.push(bytes.len());
        let hash = |&number: &u32| hasher.hash_one(text(bytes, ends, number as usize));
        numbers.insert_unique(hasher.hash_one(new), number as u32, hash);
        number
    }
}

fn text<'a>(bytes: &'a [u8], ends: &[usize], number: usize) -> &'a [u8] {
    &bytes[number.checked_sub(1).map_or(0, |previous| ends[previous])..ends[number]]
}
