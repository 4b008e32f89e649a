//! The secrets found so far, and their labels.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use ttd_format::label;
use ttd_format::trace::SecretKind;

use crate::bounded_matcher::BoundedMatcher;
use crate::claim::{Claim, Reach};
use crate::cut::{Cut, Edit, SecretId};
use crate::shapes::{self, Found};
use crate::text_set::TextSet;
use crate::{forms, search};

/// Past about this many bytes of secrets, the rest are not kept.
const LISTED_WEIGHT: usize = 8 << 20;

struct Secret {
    kind: SecretKind,
    reach: Reach,
    /// A part of a secret that is counted already.
    is_sequel: bool,
    /// The secret of which this is an escaped spelling, and whose label it has.
    original: Option<u32>,
    label: Option<NonZeroU32>,
}

#[derive(Default)]
pub struct Secrets {
    all: Vec<Secret>,
    texts: TextSet,
    labels: u32,
    unlisted: Option<BoundedMatcher>,
    unlisted_counts: BTreeMap<SecretKind, u32>,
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

    pub fn reach(&self, id: SecretId) -> Reach {
        self.all[id].reach
    }

    pub fn is_full(&self) -> bool {
        self.texts.size() + size_of_val(self.all.as_slice()) > LISTED_WEIGHT
    }

    /// Adds a text, if the claim makes a secret of it, and its other forms.
    pub fn add(
        &mut self,
        text: &[u8],
        kind: SecretKind,
        claim: Claim,
        is_sequel: bool,
    ) -> Option<(SecretId, Reach)> {
        let reach = claim.reach(text)?;
        let (id, is_news) = self.note(text, kind, reach, is_sequel);
        for form in is_news.then(|| forms::of(text, claim)).into_iter().flatten() {
            let (form_id, _) = self.note(&form.text, kind, form.reach, is_sequel || !form.is_same);
            if form.is_same && id.max(form_id) < self.count() {
                self.all[id].original = Some(form_id as u32);
            }
        }
        Some((id, self.all.get(id).map_or(reach, |secret| secret.reach)))
    }

    /// Says whether the text is new, or reaches further than it did.
    fn note(
        &mut self,
        text: &[u8],
        kind: SecretKind,
        reach: Reach,
        is_sequel: bool,
    ) -> (SecretId, bool) {
        if let Some(id) = self.texts.find(text) {
            let secret = &mut self.all[id];
            let is_news = reach > secret.reach;
            (secret.kind, secret.reach) = (secret.kind.min(kind), secret.reach.max(reach));
            return (id, is_news);
        }
        // Nothing in a trace gives these away, so they could not be found again.
        let is_told =
            [SecretKind::Environment, SecretKind::Typed, SecretKind::Requested].contains(&kind);
        if self.is_full() && !is_told {
            let unlisted = self.unlisted.get_or_insert_default();
            let is_new = unlisted.insert(text, reach);
            *self.unlisted_counts.entry(kind).or_default() += u32::from(is_new && !is_sequel);
            return (unlisted.id(text), is_new);
        }
        self.all.push(Secret { kind, reach, is_sequel, original: None, label: None });
        (self.texts.push(text), true)
    }

    /// Adds the places of the secrets that are not listed.
    pub fn find_unlisted(&self, text: &[u8], cuts: &mut Vec<Cut>) {
        self.unlisted.iter().for_each(|unlisted| search::find(unlisted, text, cuts));
    }

    /// Adds the secrets that a text gave away by itself, and says where they are.
    pub fn add_found(&mut self, found: Vec<Found>) -> Vec<Cut> {
        let cuts =
            found.into_iter().filter_map(|Found { range, secret, kind, claim, is_sequel }| {
                let (id, reach) = self.add(&secret, kind, claim, is_sequel)?;
                Some(Cut { range, secret: Some(id), reach })
            });
        cuts.collect()
    }

    /// Adds a value that is held under a name with this claim, and says where its secret is.
    pub fn add_held(&mut self, value: &[u8], kind: SecretKind, claim: Claim) -> Option<Cut> {
        if label::is_in(value) {
            return None;
        }
        let (range, claim) = shapes::credential(value, claim);
        let (id, reach) = self.add(&value[range.clone()], kind, claim, false)?;
        Some(Cut { range, secret: Some(id), reach })
    }

    /// The trace has labels up to this number already.
    pub fn number_after(&mut self, label: u32) {
        self.labels = label.min(u32::MAX / 2);
    }

    /// Numbers are given in order of use, so they say nothing of the content.
    fn label(&mut self, id: SecretId) -> String {
        let id = self.all.get(id).and_then(|secret| secret.original).map_or(id, |it| it as usize);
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
        for Cut { range, secret, .. } in cuts {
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
