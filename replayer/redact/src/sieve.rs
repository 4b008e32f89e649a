//! Narrows down where any of very many patterns may be in a text, without keeping them.

use std::hash::{BuildHasher, Hash, RandomState};
use std::ops::Range;

use crate::claim::SHORTEST_SOUGHT;

/// Most patterns are known by this many bytes at each end, which rules out far more places.
const WIDE: usize = 8;

/// It passes over a pattern of fewer than [`SHORTEST_SOUGHT`] bytes.
pub struct Sieve {
    /// Of the patterns under [`WIDE`] bytes and of the rest, in rising order.
    lengths: [Vec<usize>; 2],
    /// A bit for each pattern's start, and one for its start, end and length together.
    bits: Vec<u64>,
}

impl Sieve {
    pub fn new(words: usize) -> Self {
        Self { lengths: Default::default(), bits: vec![0; words] }
    }

    pub fn insert(&mut self, pattern: &[u8]) {
        match pattern.len() {
            WIDE.. => self.insert_by::<WIDE>(pattern),
            _ => self.insert_by::<SHORTEST_SOUGHT>(pattern),
        }
    }

    fn insert_by<const N: usize>(&mut self, pattern: &[u8]) {
        let (Some(start), Some(end)) = (pattern.first_chunk::<N>(), pattern.last_chunk()) else {
            return;
        };
        for key in [start_key(start), whole_key(start, end, pattern.len())] {
            let (word, bit) = place(key, self.bits.len());
            self.bits[word] |= bit;
        }
        let lengths = &mut self.lengths[usize::from(N == WIDE)];
        if let Err(at) = lengths.binary_search(&pattern.len()) {
            lengths.insert(at, pattern.len());
        }
    }

    /// Visits every occurrence, overlapping or not, and a few other places.
    pub fn candidates(&self, text: &[u8], mut visit: impl FnMut(Range<usize>)) {
        self.candidates_by::<SHORTEST_SOUGHT>(text, &mut visit);
        self.candidates_by::<WIDE>(text, &mut visit);
    }

    fn candidates_by<const N: usize>(&self, text: &[u8], visit: &mut impl FnMut(Range<usize>)) {
        let lengths = &self.lengths[usize::from(N == WIDE)];
        if lengths.is_empty() {
            return;
        }
        for (at, start) in text.array_windows::<N>().enumerate() {
            if !self.has(start_key(start)) {
                continue;
            }
            for candidate in lengths.iter().map_while(|&length| text.get(at..at + length)) {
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
    pub fn insert(&mut self, text: impl Hash) -> bool {
        let (word, bits) = self.place(text);
        let before = self.bits[word];
        self.bits[word] |= bits;
        self.bits[word] != before
    }

    pub fn contains(&self, text: impl Hash) -> bool {
        let (word, bits) = self.place(text);
        self.bits[word] & bits == bits
    }

    /// All of a text's bits are in one word, so that it takes one load.
    fn place(&self, text: impl Hash) -> (usize, u64) {
        let hash = self.hasher.hash_one(text);
        let bits = (0..6).fold(0, |bits, part| bits | 1 << (hash >> (6 * part) & 63));
        (place(hash, self.bits.len()).0, bits)
    }
}

/// The high bits of the product depend on all of the number's.
fn mix(number: u64) -> u64 {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline(always)]
fn number<const N: usize>(bytes: &[u8; N]) -> u64 {
    let mut word = [0; 8];
    word[..N].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

fn start_key<const N: usize>(start: &[u8; N]) -> u64 {
    mix(number(start))
}

fn whole_key<const N: usize>(start: &[u8; N], end: &[u8; N], length: usize) -> u64 {
    mix(mix(start_key(start) ^ length as u64).rotate_left(32) ^ number(end))
}

/// Which of so many words has a key's bit, and that bit.
#[inline]
fn place(key: u64, words: usize) -> (usize, u64) {
    let bit = ((u128::from(key) * (words as u128 * 64)) >> 64) as usize;
    (bit / 64, 1 << (bit % 64))
}
