//! The secrets found so far, and their removal from a text.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use anyhow::Result;
use ttd_format::label;
use ttd_format::trace::SecretKind;

use super::names::{Rules, SHORTEST_SOUGHT, Suspicion, is_stock_word};
use super::shapes::{self, Syntax};

/// A longer secret is sought in parts of this size, which bounds the cost of the search.
const PART: usize = 4096;

/// A secret's position in [`Secrets`].
pub type SecretId = usize;

struct Secret {
    bytes: Arc<[u8]>,
    kind: SecretKind,
    /// A part of a secret that is counted already.
    is_sequel: bool,
    label: Option<usize>,
}

#[derive(Default)]
pub struct Secrets {
    all: Vec<Secret>,
    ids: HashMap<Arc<[u8]>, SecretId>,
    labels: usize,
    /// Roughly the memory that they take.
    pub weight: usize,
}

impl Secrets {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn bytes(&self, id: SecretId) -> &[u8] {
        &self.all[id].bytes
    }

    pub fn add(&mut self, bytes: &[u8], kind: SecretKind, is_sequel: bool) -> SecretId {
        if let Some(&id) = self.ids.get(bytes) {
            let secret = &mut self.all[id];
            secret.kind = secret.kind.min(kind);
            return id;
        }
        let (id, shared) = (self.all.len(), Arc::<[u8]>::from(bytes));
        self.weight += 2 * size_of::<Secret>() + bytes.len();
        self.ids.insert(Arc::clone(&shared), id);
        self.all.push(Secret { bytes: shared, kind, is_sequel, label: None });
        // A program takes apart a header of cookies, or a file of several lines.
        for part in bytes.split(|byte| b";\n".contains(byte)) {
            let value = part.trim_ascii().splitn(2, |byte| *byte == b'=').last().unwrap_or(part);
            if value.len() < bytes.len() && Suspicion::IfOpaque.covers(value) {
                let value = Arc::<[u8]>::from(value);
                self.ids.entry(Arc::clone(&value)).or_insert_with(|| {
                    self.all.push(Secret { bytes: value, kind, is_sequel: true, label: None });
                    self.all.len() - 1
                });
            }
        }
        id
    }

    /// Adds the secrets that a text gives away by itself, and says where they are.
    pub fn add_shapes(&mut self, rules: &Rules, text: &[u8], syntax: Syntax) -> Vec<Cut> {
        let cuts = shapes::find(rules, text, syntax).into_iter().map(|shape| {
            let secret = self.add(&text[shape.range.clone()], shape.kind, shape.is_sequel);
            Cut { range: shape.range, secret: Some(secret) }
        });
        cuts.collect()
    }

    /// Adds a value that is held under a secret-like name.
    pub fn add_held(&mut self, value: &[u8]) -> Option<Cut> {
        let range = shapes::credential(value);
        let secret =
            (!range.is_empty()).then(|| self.add(&value[range.clone()], SecretKind::Named, false));
        secret.map(|secret| Cut { range, secret: Some(secret) })
    }

    /// Numbers are given in order of use, so they say nothing of the content.
    fn label(&mut self, id: SecretId) -> String {
        label::numbered(*self.all[id].label.get_or_insert_with(|| {
            self.labels += 1;
            self.labels
        }))
    }

    /// How many of each kind have been given a label.
    pub fn removed(&self) -> BTreeMap<SecretKind, u32> {
        let mut counts = BTreeMap::new();
        for secret in self.all.iter().filter(|secret| secret.label.is_some()) {
            let count: &mut u32 = counts.entry(secret.kind).or_default();
            *count += u32::from(!secret.is_sequel);
        }
        counts.into_iter().map(|(kind, count)| (kind, count.max(1))).collect()
    }

    /// Sorts and merges cuts, and gives each its label.
    pub fn edits(&mut self, mut cuts: Vec<Cut>) -> Vec<Edit> {
        cuts.sort_by_key(|cut| (cut.range.start, usize::MAX - cut.range.end, cut.secret.is_some()));
        let (mut edits, mut latest) = (Vec::<Edit>::new(), None);
        for Cut { range, secret } in cuts {
            match edits.last_mut().filter(|last| range.start < last.range.end) {
                Some(last) if range.end <= last.range.end => continue,
                Some(last) => {
                    last.range.end = range.end;
                    last.label.extend(secret.filter(|_| secret != latest).map(|id| self.label(id)));
                }
                None => edits.push(Edit {
                    range,
                    label: secret.map(|id| self.label(id)).unwrap_or_default(),
                }),
            }
            latest = secret;
        }
        edits
    }
}

/// Where a secret is in a text. The rest of one that began in an earlier piece has no id.
#[derive(Clone)]
pub struct Cut {
    pub range: Range<usize>,
    pub secret: Option<SecretId>,
}

pub struct Edit {
    pub range: Range<usize>,
    pub label: String,
}

pub fn apply(text: &[u8], edits: &[Edit]) -> Vec<u8> {
    let (mut result, mut done) = (Vec::new(), 0);
    for edit in edits {
        result.extend([&text[done..edit.range.start], edit.label.as_bytes()].concat());
        done = edit.range.end;
    }
    result.extend(&text[done..]);
    result
}

/// Whether a [`Matcher`] finds the secret wherever it is.
pub fn is_sought(secret: &[u8]) -> bool {
    let length = str::from_utf8(secret).map_or(secret.len(), |text| text.chars().count());
    // A run of one byte is a mask or an empty buffer.
    length >= SHORTEST_SOUGHT
        && !is_stock_word(secret)
        && secret.iter().any(|byte| *byte != secret[0])
}

/// Finds every secret that is long enough to be sought, as it is or escaped.
pub struct Matcher {
    automaton: AhoCorasick,
    owners: Vec<SecretId>,
}

impl Matcher {
    pub fn new(secrets: &Secrets, ids: impl Iterator<Item = SecretId>) -> Result<Self> {
        let (mut patterns, mut owners) = (Vec::new(), Vec::new());
        for id in ids {
            let bytes = secrets.bytes(id);
            if !is_sought(bytes) {
                continue;
            }
            for spelling in spellings(bytes) {
                for start in (0..spelling.len()).step_by(PART) {
                    let end = spelling.len().min(start + PART);
                    patterns.push(spelling[end.saturating_sub(PART)..end].to_vec());
                    owners.push(id);
                }
            }
        }
        Ok(Self { automaton: AhoCorasick::new(patterns)?, owners })
    }

    pub fn is_in(&self, text: &[u8]) -> bool {
        !self.owners.is_empty() && self.automaton.is_match(text)
    }

    pub fn find(&self, text: &[u8]) -> Vec<Cut> {
        if self.owners.is_empty() || text.len() < SHORTEST_SOUGHT {
            return Vec::new();
        }
        let found = self.automaton.find_overlapping_iter(text);
        found
            .map(|found| Cut { range: found.range(), secret: Some(self.owners[found.pattern()]) })
            .collect()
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
