//! The secrets found so far, and their removal from a text.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use ttd_format::label;
use ttd_format::trace::SecretKind;

use crate::bounded_matcher::BoundedMatcher;
use crate::cut::{Cut, Edit, SecretId};
use crate::names::{Rules, Suspicion};
use crate::patterns::is_sought;
use crate::shapes::{self, Syntax};
use crate::text_set::TextSet;

/// Past about this many bytes of secrets, the rest are not kept.
const LISTED_WEIGHT: usize = 8 << 20;

struct Secret {
    kind: SecretKind,
    /// A part of a secret that is counted already.
    is_sequel: bool,
    label: Option<NonZeroU32>,
}

#[derive(Default)]
pub struct Secrets {
    all: Vec<Secret>,
    texts: TextSet,
    labels: u32,
    /// Those that the user named, and that no matcher would seek.
    literals: Vec<SecretId>,
    unlisted: Option<BoundedMatcher>,
    unlisted_counts: BTreeMap<SecretKind, u32>,
}

/// Whether a label stands where a secret would start.
fn is_removed(text: &[u8]) -> bool {
    label::find_all(text).next().is_some_and(|label| label.start == 0)
}

impl Secrets {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn bytes(&self, id: SecretId) -> &[u8] {
        self.texts.get(id)
    }

    pub fn kind(&self, id: SecretId) -> SecretKind {
        self.all[id].kind
    }

    pub fn is_full(&self) -> bool {
        self.texts.size() + size_of_val(self.all.as_slice()) > LISTED_WEIGHT
    }

    pub fn add(&mut self, bytes: &[u8], kind: SecretKind, is_sequel: bool) -> SecretId {
        if let Some(id) = self.texts.find(bytes) {
            let secret = &mut self.all[id];
            secret.kind = secret.kind.min(kind);
            return id;
        }
        let id = self.push(bytes, kind, is_sequel);
        // A program takes apart a header of cookies, or a file of several lines.
        for part in bytes.split(|byte| b";\n".contains(byte)) {
            let value = part.trim_ascii().splitn(2, |byte| *byte == b'=').last().unwrap_or(part);
            if value.len() < bytes.len()
                && Suspicion::IfOpaque.covers(value)
                && self.texts.find(value).is_none()
            {
                self.push(value, kind, true);
            }
        }
        id
    }

    /// Adds a text that is to go wherever it is, however short.
    pub fn add_literal(&mut self, text: &[u8]) {
        let id = self.add(text, SecretKind::Requested, false);
        self.literals.extend((!is_sought(text) && id < self.count()).then_some(id));
    }

    /// The trace has labels up to this number already.
    pub fn number_after(&mut self, label: u32) {
        self.labels = label.min(u32::MAX / 2);
    }

    fn push(&mut self, bytes: &[u8], kind: SecretKind, is_sequel: bool) -> SecretId {
        if self.is_full() && kind != SecretKind::Environment {
            let unlisted = self.unlisted.get_or_insert_default();
            let is_new = unlisted.insert(bytes);
            *self.unlisted_counts.entry(kind).or_default() += u32::from(is_new && !is_sequel);
            return unlisted.id(bytes);
        }
        self.all.push(Secret { kind, is_sequel, label: None });
        self.texts.push(bytes)
    }

    /// Adds the places of the secrets that are not listed.
    pub fn find_unlisted(&self, text: &[u8], cuts: &mut Vec<Cut>) {
        if let Some(unlisted) = &self.unlisted {
            unlisted.find(text, cuts);
        }
        for &id in &self.literals {
            let (literal, mut labels) = (self.bytes(id), label::find_all(text).peekable());
            for start in memchr::memmem::find_iter(text, literal) {
                while labels.next_if(|label| label.end <= start).is_some() {}
                if labels.peek().is_none_or(|label| start + literal.len() <= label.start) {
                    cuts.push(Cut { range: start..start + literal.len(), secret: Some(id) });
                }
            }
        }
    }

    /// Adds the secrets that a text gives away by itself, and says where they are.
    pub fn add_shapes(&mut self, rules: &Rules, text: &[u8], syntax: Syntax) -> Vec<Cut> {
        let mut shapes = shapes::find(rules, text, syntax);
        shapes.retain(|shape| !is_removed(&text[shape.range.clone()]));
        let cuts = shapes.into_iter().map(|shape| {
            let secret = self.add(&text[shape.range.clone()], shape.kind, shape.is_sequel);
            Cut { range: shape.range, secret: Some(secret) }
        });
        cuts.collect()
    }

    /// Adds a value that is held under a secret-like name.
    pub fn add_held(&mut self, value: &[u8]) -> Option<Cut> {
        let range = shapes::credential(value);
        if is_removed(&value[range.clone()]) {
            return None;
        }
        let secret =
            (!range.is_empty()).then(|| self.add(&value[range.clone()], SecretKind::Named, false));
        secret.map(|secret| Cut { range, secret: Some(secret) })
    }

    /// Numbers are given in order of use, so they say nothing of the content.
    fn label(&mut self, id: SecretId) -> String {
        let Some(secret) = self.all.get_mut(id) else { return label::numbered(id) };
        let number = secret.label.get_or_insert_with(|| {
            self.labels += 1;
            NonZeroU32::MIN.saturating_add(self.labels - 1)
        });
        label::numbered(number.get() as usize)
    }

    /// How many of each kind have been given a label.
    pub fn removed(&self) -> BTreeMap<SecretKind, u32> {
        let mut counts = self.unlisted_counts.clone();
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
