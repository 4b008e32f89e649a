//! Finds known secrets in a text, as they are or escaped.
//!
//! An automaton takes a kilobyte for each secret, and a server may make one for each request. So
//! this sifts places by their first and last bytes, and looks up those that remain.

use crate::cut::{Cut, SecretId};
use crate::patterns::each_pattern;
use crate::secrets::Secrets;
use crate::sieve::Sieve;
use crate::text_set::TextSet;

const BITS_PER_PATTERN: usize = 64;

pub struct Matcher {
    patterns: TextSet,
    owners: Vec<SecretId>,
    sieve: Sieve,
}

impl Matcher {
    pub fn new(secrets: &Secrets, ids: impl Iterator<Item = SecretId>) -> Self {
        let (mut patterns, mut owners) = (TextSet::default(), Vec::new());
        for id in ids {
            each_pattern(secrets.bytes(id), |pattern| {
                if patterns.find(pattern).is_none() {
                    patterns.push(pattern);
                    owners.push(id);
                }
            });
        }
        let mut sieve = Sieve::new((patterns.count() * BITS_PER_PATTERN / 64).max(1024));
        (0..patterns.count()).for_each(|number| sieve.insert(patterns.get(number)));
        Self { patterns, owners, sieve }
    }

    /// Every occurrence, overlapping or not.
    pub fn find(&self, text: &[u8]) -> Vec<Cut> {
        let mut cuts = Vec::new();
        self.sieve.candidates(text, |range| {
            if let Some(number) = self.patterns.find(&text[range.clone()]) {
                cuts.push(Cut { range, secret: Some(self.owners[number]) });
            }
        });
        cuts
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use ttd_format::trace::SecretKind;

    use super::*;

    #[test]
    fn finds_what_a_plain_search_finds() {
        let mut secrets = Secrets::default();
        // Some are the start of others, and all start and end alike.
        let all = Vec::from_iter((0..3000).map(|n| format!("session-{}", n * 7)));
        all.iter().for_each(|it| _ = secrets.add(it.as_bytes(), SecretKind::Named, false));
        let matcher = Matcher::new(&secrets, 0..secrets.count());
        let text = String::from_iter((0..300).map(|n| format!("session-{}", n * 61)));
        let places = all.iter().enumerate().flat_map(|(id, secret)| {
            text.match_indices(secret).map(move |(at, _)| (at, at + secret.len(), Some(id)))
        });
        let found = matcher.find(text.as_bytes()).into_iter();
        let found = Vec::from_iter(found.map(|cut| (cut.range.start, cut.range.end, cut.secret)));
        assert!(found.len() > 100);
        assert_eq!(found, Vec::from_iter(BTreeSet::from_iter(places)));
    }
}
