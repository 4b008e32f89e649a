//! Finds known secrets in a text, as they are or escaped.
//!
//! An automaton takes a kilobyte for each secret, and a server may make one for each request. So
//! this sifts places by their first and last bytes, and looks up those that remain.

use std::hash::{BuildHasher, RandomState};

use super::names::{SHORTEST_SOUGHT, is_stock_word};
use super::secrets::{Cut, SecretId, Secrets};
use super::sieve::{Bloom, Sieve};
use super::text_set::TextSet;

/// A longer secret is sought in parts of this size, which bounds the cost of the search.
const PART: usize = 4096;
const BITS_PER_PATTERN: usize = 64;

/// Whether a [`Matcher`] finds the secret wherever it is.
pub fn is_sought(secret: &[u8]) -> bool {
    let length = str::from_utf8(secret).map_or(secret.len(), |text| text.chars().count());
    // A run of one byte is a mask or an empty buffer.
    length >= SHORTEST_SOUGHT
        && !is_stock_word(secret)
        && secret.iter().any(|byte| *byte != secret[0])
}

/// Visits the texts by which a secret is sought.
fn each_pattern(secret: &[u8], mut visit: impl FnMut(&[u8])) {
    for spelling in is_sought(secret).then(|| spellings(secret)).into_iter().flatten() {
        for start in (0..spelling.len()).step_by(PART) {
            let end = spelling.len().min(start + PART);
            visit(&spelling[end.saturating_sub(PART)..end]);
        }
    }
}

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

/// As it is, and as `repr`, JSON and a URL write it.
fn spellings(secret: &[u8]) -> Vec<Vec<u8>> {
    let mut spellings = vec![secret.to_vec()];
    if secret.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte)) {
        return spellings;
    }
    let spell = |escape: &dyn Fn(u8) -> Option<String>| {
        Vec::from_iter(
            secret.iter().flat_map(|&byte| escape(byte).map_or(vec![byte], String::into_bytes)),
        )
    };
    for quote in *b"'\"" {
        let is_plain = |byte: u8| byte != quote && b"'\"".contains(&byte);
        spellings.push(spell(&|byte| (!is_plain(byte)).then(|| byte.escape_ascii().to_string())));
        spellings.push(spell(&|byte| {
            (!is_plain(byte) && byte.is_ascii()).then(|| byte.escape_ascii().to_string())
        }));
    }
    for (kept, space) in [(&b"-_.~"[..], "+"), (b"-_.~", "%20"), (b"-_.~/", "%20")] {
        spellings.push(spell(&|byte| match byte {
            b' ' => Some(space.into()),
            _ => (!byte.is_ascii_alphanumeric() && !kept.contains(&byte))
                .then(|| format!("%{byte:02X}")),
        }));
    }
    if let Ok(text) = str::from_utf8(secret) {
        let units = text.encode_utf16().map(|unit| match u8::try_from(unit) {
            Ok(b'\'') => "'".into(),
            Ok(byte @ ..0x80) => byte.escape_ascii().to_string(),
            _ => format!("\\u{unit:04x}"),
        });
        spellings.push(String::from_iter(units).into_bytes());
    }
    spellings.sort();
    spellings.dedup();
    spellings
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
