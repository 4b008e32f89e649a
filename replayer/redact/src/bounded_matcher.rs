//! The secrets that are too many to list.

use std::hash::{BuildHasher, RandomState};

use crate::claim::Reach;
use crate::cut::{Cut, SecretId};
use crate::forms::each_pattern;
use crate::search::Known;
use crate::sieve::{Bloom, Sieve};

/// Finds any number of secrets in a fixed amount of memory. It misses none, but once it has
/// millions it may take other text for one.
pub struct BoundedMatcher {
    sieve: Sieve,
    patterns: Bloom,
    key: RandomState,
    shortest: Option<usize>,
}

impl Default for BoundedMatcher {
    fn default() -> Self {
        let (sieve, patterns) = (Sieve::new(2 << 20), Bloom::new(4 << 20));
        Self { sieve, patterns, key: RandomState::new(), shortest: None }
    }
}

impl BoundedMatcher {
    /// Says whether the secret seems to be new.
    pub fn insert(&mut self, secret: &[u8], reach: Reach) -> bool {
        let is_new = self.patterns.insert((secret, reach));
        if reach > Reach::There {
            each_pattern(secret, |pattern| {
                self.sieve.insert(pattern);
                self.patterns.insert((pattern, reach));
                self.shortest = Some(self.shortest.unwrap_or(usize::MAX).min(pattern.len()));
            });
        }
        is_new
    }

    /// A number of 15 digits. Its key is random and is not stored, so it says nothing of the secret.
    pub fn id(&self, secret: &[u8]) -> SecretId {
        const LEAST: u64 = 10u64.pow(14);
        (LEAST + self.key.hash_one(secret) % (9 * LEAST)) as SecretId
    }
}

impl Known for BoundedMatcher {
    fn shortest(&self) -> Option<usize> {
        self.shortest
    }

    fn need_capitals(&self) -> bool {
        false
    }

    fn occurrences(&self, text: &[u8], mut visit: impl FnMut(Cut)) {
        self.sieve.candidates(text, |range| {
            let found = &text[range.clone()];
            let mut reaches = [Reach::Everywhere, Reach::Fields].into_iter();
            if let Some(reach) = reaches.find(|&reach| self.patterns.contains((found, reach))) {
                visit(Cut { range, secret: Some(self.id(found)), reach });
            }
        });
    }
}
