//! Narrows down where any of very many patterns may be in a text, without keeping them.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use crate::names::SHORTEST_SOUGHT;

type Word = [u8; SHORTEST_SOUGHT];

pub struct Sieve {
    /// In rising order.
    lengths: Vec<usize>,
    /// A bit for each pattern's start, and one for its start, end and length together.
    bits: Vec<u64>,
}

impl Sieve {
    pub fn new(words: usize) -> Self {
        Self { lengths: Vec::new(), bits: vec![0; words] }
    }

    pub fn insert(&mut self, pattern: &[u8]) {
        let (Some(start), Some(end)) = (pattern.first_chunk(), pattern.last_chunk()) else {
            return;
        };
        for key in [start_key(start), whole_key(start, end, pattern.len())] {
            let (word, bit) = place(key, self.bits.len());
            self.bits[word] |= bit;
        }
        if let Err(at) = self.lengths.binary_search(&pattern.len()) {
            self.lengths.insert(at, pattern.len());
        }
    }

    /// Visits every occurrence, overlapping or not, and a few other places.
    pub fn candidates(&self, text: &[u8], mut visit: impl FnMut(Range<usize>)) {
        if self.lengths.is_empty() {
            return;
        }
        for (at, start) in text.array_windows().enumerate() {
            if !self.has(start_key(start)) {
                continue;
            }
            for candidate in self.lengths.iter().map_while(|&length| text.get(at..at + length)) {
                if let Some(end) = candidate.last_chunk()
                    && self.has(whole_key(start, end, candidate.len()))
                {
                    visit(at..at + candidate.len());
                }
            }
        }
    }

    #[inline]
    fn has(&self, key: u64) -> bool {
        let (word, bit) = place(key, self.bits.len());
        self.bits[word] & bit != 0
    }
}

/// A set of texts in a fixed size. The fuller it is, the more often it claims one that it lacks.
pub struct Bloom {
    bits: Vec<u64>,
    hasher: RandomState,
}

impl Bloom {
    pub fn new(words: usize) -> Self {
        Self { bits: vec![0; words], hasher: RandomState::new() }
    }

    /// Says whether it was new.
    pub fn insert(&mut self, text: &[u8]) -> bool {
        let (word, bits) = self.place(text);
        let before = self.bits[word];
        self.bits[word] |= bits;
        self.bits[word] != before
    }

    pub fn contains(&self, text: &[u8]) -> bool {
        let (word, bits) = self.place(text);
        self.bits[word] & bits == bits
    }

    /// All of a text's bits are in one word, so that it takes one load.
    fn place(&self, text: &[u8]) -> (usize, u64) {
        let hash = self.hasher.hash_one(text);
        let bits = (0..6).fold(0, |bits, part| bits | 1 << (hash >> (6 * part) & 63));
        (place(hash, self.bits.len()).0, bits)
    }
}

/// The high bits of the product depend on all of the number's.
fn mix(number: u64) -> u64 {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn start_key(start: &Word) -> u64 {
    mix(u64::from_le_bytes(*start))
}

fn whole_key(start: &Word, end: &Word, length: usize) -> u64 {
    mix(mix(start_key(start) ^ length as u64).rotate_left(32) ^ u64::from_le_bytes(*end))
}

/// Which of so many words has a key's bit, and that bit.
#[inline]
fn place(key: u64, words: usize) -> (usize, u64) {
    let bit = ((u128::from(key) * (words as u128 * 64)) >> 64) as usize;
    (bit / 64, 1 << (bit % 64))
}
