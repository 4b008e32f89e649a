//! A 64-bit hash of text that can be continued when the text grows at its end.

use crate::cpython::{Chars, Obj};

const BLOCK: usize = 16;
const KEYS: [u64; 2] = [0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f];

#[inline(always)]
pub fn mix(first: u64, second: u64) -> u64 {
    let product = u128::from(first ^ KEYS[0]) * u128::from(second ^ KEYS[1]);
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
fn word<const N: usize>(bytes: Option<&[u8; N]>) -> u64 {
    let mut word = [0; 8];
    word[..N].copy_from_slice(bytes.unwrap_or(&[0; N]));
    u64::from_le_bytes(word)
}

/// The state after the whole blocks at the start of a text.
#[derive(Clone, Copy)]
pub struct Hasher {
    state: u64,
    done: usize,
}

impl Hasher {
    #[inline(always)]
    pub fn new() -> Self {
        Self { state: 0, done: 0 }
    }

    /// The hash of `text`, which starts with what was hashed so far.
    #[inline(always)]
    pub fn hash(&mut self, text: Chars<'_>) -> u64 {
        let (blocks, tail) = text.data[self.done..].as_chunks::<BLOCK>();
        for block in blocks {
            self.state =
                mix(word(block.first_chunk::<8>()), word(block.last_chunk::<8>()) ^ self.state);
        }
        self.done += blocks.len() * BLOCK;
        let (first, last) = match tail.len() {
            8.. => (word(tail.first_chunk::<8>()), word(tail.last_chunk::<8>())),
            4.. => (word(tail.first_chunk::<4>()), word(tail.last_chunk::<4>())),
            _ => (tail.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0),
        };
        let form = text.data.len() << 4 | text.width << 1 | usize::from(text.verbatim);
        mix(mix(first, last ^ self.state), form as u64)
    }
}

#[inline(always)]
pub fn hash(text: Chars<'_>) -> u64 {
    Hasher::new().hash(text)
}

/// A weak hash that tells a changed or reordered table from an untouched one, several words at a time.
pub fn hash_addresses(words: &[Obj]) -> u64 {
    const LANES: usize = 8;
    let (mut sums, mut running) = ([0usize; LANES], [0usize; LANES]);
    let mut add = |row: &[Obj]| {
        for ((sum, running), word) in sums.iter_mut().zip(&mut running).zip(row) {
            *sum = sum.wrapping_add(word.address());
            *running = running.wrapping_add(*sum);
        }
    };
    let (rows, rest) = words.as_chunks::<LANES>();
    rows.iter().for_each(|row| add(row));
    add(rest);
    let lanes = sums.into_iter().zip(running).zip(1..);
    lanes.fold(words.len() as u64, |hash, ((sum, running), lane)| {
        hash ^ mix((sum as u64).wrapping_add(lane), running as u64)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_continued_hash_is_that_of_the_whole_text() {
        let text = Vec::from_iter(0..100);
        let mut hasher = Hasher::new();
        for length in 0..=text.len() {
            let part = Chars::verbatim(&text[..length]);
            assert_eq!(hasher.hash(part), hash(part));
        }
    }

    #[test]
    fn every_byte_counts_and_so_do_length_and_width() {
        let mut seen = HashSet::new();
        for length in 0..3 * BLOCK {
            let zeros = vec![0; length];
            assert!(seen.insert(hash(Chars::verbatim(&zeros))));
            assert!(seen.insert(hash(Chars { data: &zeros, width: 2, verbatim: false })));
            for changed in 0..length {
                let mut text = zeros.clone();
                text[changed] = 1;
                assert!(seen.insert(hash(Chars::verbatim(&text))), "byte {changed} of {length}");
            }
        }
    }
}
