//! Long `str` and `bytes` values, which are logged once and then referred to.
//!
//! Text that grew at its end shares a buffer with what it grew from, so building a string piece
//! by piece costs only the pieces.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use ttd_format::object::Kind;
use ttd_format::{ObjectId, Part, Token, Value};

use super::Heap;
use super::fingerprint::{Hasher, hash, mix};
use super::see::{Seen, Tag};
use crate::cpython::{Chars, Frame, Obj};

/// Up to this many bytes, text is hashed each time it is seen and written into each chunk that needs it.
pub const SHORT: usize = 256;
const REMEMBERED: usize = 1 << 16;
/// How many of the latest texts a new one is tested against, as their continuation.
const RECENT: usize = 4;
const SAMPLE: usize = 16;

#[derive(Clone, Copy)]
struct LongText {
    buffer: ObjectId,
    length: usize,
    /// The buffer's count of pieces, while no longer text has been made from this one.
    pieces: Option<u32>,
    hasher: Hasher,
    /// A hash of both ends.
    ends: u64,
}

/// Text that a variable is being extended with in place, which must not be hashed by Python.
#[derive(Clone, Copy)]
struct Growing {
    frame: Frame,
    slot: usize,
    seen: Seen,
}

#[derive(Default)]
pub struct LongTexts {
    by_word: FxHashMap<u64, LongText>,
    /// The word of each text whose object has stored its own hash, which makes seeing it O(1).
    by_python_hash: FxHashMap<(isize, usize, bool), u64>,
    recent: VecDeque<u64>,
    growing: Option<Growing>,
    /// The texts last forgotten. One that is logged again keeps its buffer, or it would read as
    /// a change.
    forgotten: FxHashMap<u64, LongText>,
    /// The length and the count of pieces of each buffer that has been logged again.
    restored: FxHashMap<ObjectId, (usize, u32)>,
}

impl LongTexts {
    pub fn value(&self, word: u64) -> Value {
        let text = self.by_word[&word];
        Value::Long { buffer: text.buffer, length: text.length as u64 }
    }

    pub fn tidy(&mut self) {
        if self.by_word.len() > REMEMBERED {
            self.forget();
        }
    }

    /// Each text is logged again at its next sight.
    pub fn forget(&mut self) {
        // Growing a new table each time would scatter the program's own allocations.
        let mut by_word = std::mem::take(&mut self.forgotten);
        by_word.clear();
        *self = Self { by_word, forgotten: std::mem::take(&mut self.by_word), ..Self::default() };
    }
}

#[inline(always)]
pub fn content(object: &Obj, tag: Tag) -> Chars<'_> {
    if tag == Tag::Str { object.chars() } else { Chars::verbatim(object.bytes()) }
}

fn ends(text: Chars<'_>) -> u64 {
    let (length, sample) = (text.length(), SAMPLE.min(text.length()));
    mix(hash(text.part(0..sample)), hash(text.part(length - sample..length)))
}

fn word(hasher: &mut Hasher, text: Chars<'_>, tag: Tag) -> u64 {
    mix(hasher.hash(text), tag as u64)
}

impl Heap {
    pub(super) fn see_long_text(&mut self, object: Obj, tag: Tag) -> Seen {
        let (text, texts) = (content(&object, tag), &mut self.long_texts);
        if let Some(Growing { frame, slot, seen }) = texts.growing
            && seen.object == object
            && frame.slot(slot) == object
            && texts.by_word.get(&seen.word).is_some_and(|known| known.length == text.length())
        {
            return seen;
        }
        let alias = |object: Obj| (object.cached_hash(), text.length(), tag == Tag::Str);
        if let Some(&word) = texts.by_python_hash.get(&alias(object)) {
            return Seen::of(Tag::Long, word, object);
        }
        self.audit.spend(text.data.len() / 32);
        let mut candidates: Vec<(usize, u64)> = texts
            .recent
            .iter()
            .filter_map(|word| Some((texts.by_word.get(word)?.length, *word)))
            .collect();
        candidates.sort_unstable();
        let (mut hasher, mut base) = (Hasher::new(), None);
        for (length, candidate) in candidates {
            if length < text.length() && word(&mut hasher, text.part(0..length), tag) == candidate {
                base = Some(candidate);
            }
        }
        let word = word(&mut hasher, text, tag);
        if texts.by_word.contains_key(&word) {
            // A second sight suggests more to come.
            if object.plain_hash().is_some() && object.cached_hash() != -1 {
                texts.by_python_hash.insert(alias(object), word);
            }
        } else if !self.peeking {
            self.log_long_text(text, tag, word, hasher, base);
        }
        Seen::of(Tag::Long, word, object)
    }

    /// Sees a variable's long `str`. If the code has added to the text that the variable had,
    /// `previous` is that, and only the new end is read.
    pub fn see_text_variable(&mut self, frame: Frame, slot: usize, previous: Option<u64>) -> Seen {
        let (object, texts) = (frame.slot(slot), &mut self.long_texts);
        texts.growing.take_if(|growing| growing.frame == frame && growing.slot == slot);
        let text = object.chars();
        let base = previous.and_then(|word| texts.by_word.get(&word));
        let Some(base) = base.filter(|base| {
            base.length <= text.length() && base.ends == ends(text.part(0..base.length))
        }) else {
            return self.see_text(object, Tag::Str);
        };
        let mut hasher = base.hasher;
        let seen = Seen::of(Tag::Long, word(&mut hasher, text, Tag::Str), object);
        if !texts.by_word.contains_key(&seen.word) {
            self.log_long_text(text, Tag::Str, seen.word, hasher, previous);
        }
        self.long_texts.growing = Some(Growing { frame, slot, seen });
        seen
    }

    /// Must be called when a frame stops running or one of its text variables changes.
    #[inline(always)]
    pub fn forget_growing_text(&mut self, frame: Frame) {
        if self.long_texts.growing.is_some() {
            std::hint::cold_path();
            self.long_texts.growing.take_if(|growing| growing.frame == frame);
        }
    }

    fn log_long_text(
        &mut self,
        text: Chars<'_>,
        tag: Tag,
        word: u64,
        hasher: Hasher,
        base: Option<u64>,
    ) {
        let texts = &mut self.long_texts;
        texts.recent.retain(|&recent| Some(recent) != base);
        texts.recent.push_front(word);
        texts.recent.truncate(RECENT);
        let forgotten = texts.forgotten.remove(&word);
        let base = match forgotten {
            Some(LongText { buffer, .. }) => {
                texts.restored.get(&buffer).map(|&(length, pieces)| (buffer, length, pieces))
            }
            None => base
                .and_then(|base| texts.by_word.get_mut(&base))
                .and_then(|base| Some((base.buffer, base.length, base.pieces.take()?))),
        };
        let (buffer, start, mut pieces) =
            base.unwrap_or_else(|| (forgotten.map_or_else(|| self.new_id(), |it| it.buffer), 0, 0));
        let end = text.length().min(self.limits.text);
        if base.is_none() || start < end {
            let kind = if tag == Tag::Str { Kind::StrBuffer } else { Kind::BytesBuffer };
            self.log.put(match base {
                None => {
                    Token::Snapshot { object: buffer, kind, shallow: false, fields: 0, items: 1 }
                }
                Some(_) => Token::Set { object: buffer, part: Part::Items, index: pieces },
            });
            let piece = text.part(start..end);
            let id = self.log.text(if start == 0 { word } else { hash(piece) }, || piece.encoded());
            self.log.value(if tag == Tag::Str { Value::Str(id) } else { Value::Bytes(id) });
            pieces += 1;
        }
        if forgotten.is_some() {
            self.long_texts.restored.insert(buffer, (start.max(text.length()), pieces));
        }
        let known = LongText {
            buffer,
            length: text.length(),
            pieces: forgotten.is_none_or(|it| it.pieces.is_some()).then_some(pieces),
            hasher,
            ends: ends(text),
        };
        self.long_texts.by_word.insert(word, known);
    }
}
