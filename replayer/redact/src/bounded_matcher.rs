//! Finds the secrets that are too many to list.

use std::hash::{BuildHasher, RandomState};

use crate::cut::{Cut, SecretId};
use crate::patterns::each_pattern;
use crate::sieve::{Bloom, Sieve};

/// Finds any number of secrets in a fixed amount of memory. It misses none, but once it has
/// millions it may take other text for one.
pub struct BoundedMatcher {
    sieve: Sieve,
    patterns: Bloom,
    key: RandomState,
}

impl Default for BoundedMatcher {
    fn default() -> Self {
        Self { sieve: Sieve::new(2 << 20), patterns: Bloom::new(4 << 20), key: RandomState::new() }
    }
}

impl BoundedMatcher {
    /// Says whether the secret seems to be new.
    pub fn insert(&mut self, secret: &[u8]) -> bool {
        let is_new = self.patterns.insert(secret);
        each_pattern(secret, |pattern| {
            self.sieve.insert(pattern);
            self.patterns.insert(pattern);
        });
        is_new
    }

    /// A number of 15 digits. Its key is random and is not stored, so it says nothing of the secret.
    pub fn id(&self, secret: &[u8]) -> SecretId {
        const LEAST: u64 = 10u64.pow(14);
        (LEAST + self.key.hash_one(secret) % (9 * LEAST)) as SecretId
    }

    pub fn find(&self, text: &[u8], cuts: &mut Vec<Cut>) {
        self.sieve.candidates(text, |range| {
            let found = &text[range.clone()];
            if self.patterns.contains(found) {
                cuts.push(Cut { range, secret: Some(self.id(found)) });
            }
        });
    }
}
