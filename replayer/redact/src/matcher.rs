//! The secrets that are listed, as a set to search for.
//!
//! An automaton takes a kilobyte for each secret, and a server may make one for each request. So
//! this sifts places by their first and last bytes, and looks up those that remain.

use crate::claim::{Reach, SHORTEST_SOUGHT};
use crate::cut::{Cut, SecretId};
use crate::encodings::has_capital_in_base64;
use crate::forms::each_pattern;
use crate::search::Known;
use crate::secrets::Secrets;
use crate::sieve::Sieve;
use crate::text_set::TextSet;

const BITS_PER_PATTERN: usize = 64;

pub struct Matcher {
    patterns: TextSet,
    owners: Vec<(SecretId, Reach)>,
    sieve: Sieve,
    /// The patterns that are too short for the sieve, which a person has typed.
    tiny: Vec<usize>,
    shortest: Option<usize>,
    need_capitals: bool,
}

impl Matcher {
    pub fn new(secrets: &Secrets, ids: impl Iterator<Item = SecretId>) -> Self {
        let (mut patterns, mut owners) = (TextSet::default(), Vec::<(_, Reach)>::new());
        for (id, reach) in ids.map(|id| (id, secrets.reach(id))).filter(|it| it.1 > Reach::There) {
            each_pattern(secrets.bytes(id), |pattern| match patterns.find(pattern) {
                Some(number) => owners[number].1 = owners[number].1.max(reach),
                None => {
                    patterns.push(pattern);
                    owners.push((id, reach));
                }
            });
        }
        let numbers = 0..patterns.count();
        let mut sieve = Sieve::new((patterns.count() * BITS_PER_PATTERN / 64).max(1024));
        numbers.clone().for_each(|number| sieve.insert(patterns.get(number)));
        let length = |number| patterns.get(number).len();
        let tiny = numbers.clone().filter(|&number| length(number) < SHORTEST_SOUGHT).collect();
        let need_capitals = numbers.clone().all(|it| has_capital_in_base64(patterns.get(it)));
        Self { shortest: numbers.map(length).min(), patterns, owners, sieve, tiny, need_capitals }
    }
}

impl Known for Matcher {
    fn shortest(&self) -> Option<usize> {
        self.shortest
    }

    fn need_capitals(&self) -> bool {
        self.need_capitals
    }

    fn occurrences(&self, text: &[u8], mut visit: impl FnMut(Cut)) {
        let mut cut = |range, number: usize| {
            let (id, reach) = self.owners[number];
            visit(Cut { range, secret: Some(id), reach });
        };
        self.sieve.candidates(text, |range| {
            self.patterns
                .find(&text[range.clone()])
                .into_iter()
                .for_each(|it| cut(range.clone(), it));
        });
        for &number in &self.tiny {
            let pattern = self.patterns.get(number);
            memchr::memmem::find_iter(text, pattern)
                .for_each(|at| cut(at..at + pattern.len(), number));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use ttd_format::trace::SecretKind;

    use super::*;
    use crate::claim::Claim;

    #[test]
    fn finds_what_a_plain_search_finds() {
        let mut secrets = Secrets::default();
        // Some are the start of others, all start alike, and they have every sieve's length.
        let all = Vec::from_iter((0..3000).map(|n| format!("s-{}", n * 701)));
        for secret in &all {
            secrets.add(secret.as_bytes(), SecretKind::Named, Claim::Certain, false);
        }
        let matcher = Matcher::new(&secrets, 0..secrets.count());
        let text = String::from_iter((0..300).map(|n| format!("s-{}", n * 7010)));
        let places = all.iter().enumerate().flat_map(|(id, secret)| {
            text.match_indices(secret).map(move |(at, _)| (at, at + secret.len(), Some(id)))
        });
        let mut found = Vec::new();
        matcher.occurrences(text.as_bytes(), |it| {
            found.push((it.range.start, it.range.end, it.secret))
        });
        found.sort();
        assert!(found.len() > 300);
        assert_eq!(found, Vec::from_iter(BTreeSet::from_iter(places)));
    }
}
