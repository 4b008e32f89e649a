//! Finds known secrets in a text, as they are or escaped.
//!
//! An automaton takes a kilobyte for each secret, and a server may make one for each request. So
//! this sifts places by their first and last bytes, and looks up those that remain.

use std::collections::BTreeSet;

use super::names::{SHORTEST_SOUGHT, is_stock_word};
use super::secrets::{Cut, SecretId, Secrets};
use super::text_set::TextSet;

/// A longer secret is sought in parts of this size, which bounds the cost of the search.
const PART: usize = 4096;
const BITS_PER_PATTERN: usize = 64;

type Word = [u8; SHORTEST_SOUGHT];

/// Whether a [`Matcher`] finds the secret wherever it is.
pub fn is_sought(secret: &[u8]) -> bool {
    let length = str::from_utf8(secret).map_or(secret.len(), |text| text.chars().count());
    // A run of one byte is a mask or an empty buffer.
    length >= SHORTEST_SOUGHT
        && !is_stock_word(secret)
        && secret.iter().any(|byte| *byte != secret[0])
}

pub struct Matcher {
    patterns: TextSet,
    owners: Vec<SecretId>,
    lengths: Vec<usize>,
    /// A bit for each pattern's start, and one for its start, end and length together.
    bits: Vec<u64>,
}

impl Matcher {
    pub fn new(secrets: &Secrets, ids: impl Iterator<Item = SecretId>) -> Self {
        let (mut patterns, mut owners) = (TextSet::default(), Vec::new());
        for id in ids.filter(|&id| is_sought(secrets.bytes(id))) {
            for spelling in spellings(secrets.bytes(id)) {
                for start in (0..spelling.len()).step_by(PART) {
                    let end = spelling.len().min(start + PART);
                    let part = &spelling[end.saturating_sub(PART)..end];
                    if patterns.find(part).is_none() {
                        patterns.push(part);
                        owners.push(id);
                    }
                }
            }
        }
        let all = || (0..patterns.count()).map(|number| patterns.get(number));
        let mut bits = vec![0; (patterns.count() * BITS_PER_PATTERN / 64).max(1024)];
        for (start, end, length) in
            all().filter_map(|it| Some((it.first_chunk()?, it.last_chunk()?, it.len())))
        {
            for key in [start_key(start), whole_key(start, end, length)] {
                let (word, bit) = place(key, bits.len());
                bits[word] |= bit;
            }
        }
        let lengths = BTreeSet::from_iter(all().map(<[u8]>::len)).into_iter().collect();
        Self { patterns, owners, lengths, bits }
    }

    /// Every occurrence, overlapping or not.
    pub fn find(&self, text: &[u8]) -> Vec<Cut> {
        let mut cuts = Vec::new();
        if self.owners.is_empty() {
            return cuts;
        }
        for (at, start) in text.array_windows().enumerate() {
            if !self.has(start_key(start)) {
                continue;
            }
            for candidate in self.lengths.iter().map_while(|&length| text.get(at..at + length)) {
                if let Some(end) = candidate.last_chunk()
                    && self.has(whole_key(start, end, candidate.len()))
                    && let Some(number) = self.patterns.find(candidate)
                {
                    let range = at..at + candidate.len();
                    cuts.push(Cut { range, secret: Some(self.owners[number]) });
                }
            }
        }
        cuts
    }

    #[inline]
    fn has(&self, key: u64) -> bool {
        let (word, bit) = place(key, self.bits.len());
        self.bits[word] & bit != 0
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
