//! From an object to a value: first seen, which fingerprints it, then written if it is news.

use ttd_format::object::{BYTEARRAY_BLOCK, Kind};
use ttd_format::{ObjectId, TextId, Token, Value, label};

use super::fingerprint::{hash, mix};
use super::shape::Form;
use super::{FULL, Heap, Index, Reach, long_text};
use crate::cpython::{Chars, Obj, known};
use crate::log::{BurstWriter, MOST_VALUES};

/// A tuple this long is worth holding on to rather than comparing at each sight.
const PIN_FROM: usize = 32;
const PINS: usize = 32;
/// Iterators nest the tuples that they refill only as deeply as they are nested themselves.
const REFILL_NESTING: u32 = 4;

/// Four bytes wide, so that [`Seen`] has no padding for the compiler to copy piece by piece.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Tag {
    #[default]
    Unbound,
    None,
    Bool,
    Int,
    Float,
    BigInt,
    Str,
    Bytes,
    Long,
    /// A block of a `bytearray`.
    Block,
    Label,
    Description,
    Repr,
    Foreign,
    Object,
    Unknown,
    /// The value of an environment variable, known by its number alone.
    StrVariable,
    BytesVariable,
}

/// A value as read. It can be written until the program next runs.
#[derive(Clone, Copy)]
pub struct Seen {
    pub tag: Tag,
    /// Which block of a `bytearray` it is; or, on the quick way, the id of a text.
    pub(super) block: u32,
    /// The value itself, an id, or a hash of the content.
    pub word: u64,
    pub(super) object: Obj,
}

impl Seen {
    pub const UNBOUND: Self = Self::plain(Tag::Unbound, 0);
    pub const NONE: Self = Self::plain(Tag::None, 0);

    #[inline(always)]
    pub const fn plain(tag: Tag, word: u64) -> Self {
        Self::of(tag, word, Obj::NULL)
    }

    #[inline(always)]
    pub(super) const fn of(tag: Tag, word: u64, object: Obj) -> Self {
        Self { tag, block: 0, word, object }
    }

    /// What was seen of `object` earlier, while the program has not run since.
    #[inline(always)]
    pub fn again(tag: Tag, word: u64, object: Obj) -> Self {
        Self::of(tag, word, object)
    }

    /// Gives `then` a value that is its own fingerprint.
    #[inline(always)]
    pub fn scalar_then<R>(object: Obj, then: &mut impl FnMut(Self) -> R) -> Option<R> {
        if object.is_null() {
            std::hint::cold_path();
            return Some(then(Self::UNBOUND));
        }
        let (class, known) = (object.class(), known());
        if class == known.int {
            Some(then(Self::plain(Tag::Int, object.int()? as u64)))
        } else if class == known.float {
            Some(then(Self::plain(Tag::Float, object.float().to_bits())))
        } else if object == known.none {
            Some(then(Self::NONE))
        } else if class == known.bool {
            Some(then(Self::plain(Tag::Bool, u64::from(object == known.truth))))
        } else {
            None
        }
    }

    /// Gives `write` the value, unless that needs a text.
    #[inline(always)]
    fn write_plain(self, mut write: impl FnMut(Value)) -> bool {
        if self.tag == Tag::Int {
            write(Value::Int(self.word as i64));
        } else if self.tag == Tag::Object {
            write(Value::Object(ObjectId(self.word)));
        } else if self.tag == Tag::Float {
            write(Value::Float(f64::from_bits(self.word)));
        } else if self.tag == Tag::Bool {
            write(Value::Bool(self.word != 0));
        } else if self.tag == Tag::None {
            write(Value::None);
        } else if self.tag == Tag::Unbound {
            write(Value::Unbound);
        } else {
            return false;
        }
        true
    }

    pub fn int(number: usize) -> Self {
        Self::plain(Tag::Int, number as u64)
    }

    /// Equal for equal values, and 0 for an unbound one.
    #[inline(always)]
    pub fn fingerprint(self) -> u64 {
        self.word ^ (self.tag as u64).wrapping_mul(0xd6e8_feb8_6659_fd93)
    }

    pub(super) fn block(bytearray: Obj, block: usize) -> Self {
        let seen = Self { tag: Tag::Block, block: block as u32, word: 0, object: bytearray };
        Self { word: hash(Chars::verbatim(seen.block_bytes())), ..seen }
    }

    fn block_bytes(&self) -> &[u8] {
        self.object.bytearray().chunks(BYTEARRAY_BLOCK).nth(self.block as usize).unwrap_or_default()
    }
}

/// What tokens and their values can be written to.
pub trait Writer {
    fn put(&mut self, token: Token<'_>);
    fn write(&mut self, seen: Seen);
}

/// For what [`super::by_lookup::QuickReader`] has seen.
impl Writer for BurstWriter<'_> {
    #[inline(always)]
    fn put(&mut self, token: Token<'_>) {
        self.encoder.put(token);
    }

    #[inline(always)]
    fn write(&mut self, seen: Seen) {
        if !seen.write_plain(
            #[inline(always)]
            |value| self.encoder.value(value),
        ) {
            self.encoder.value(Value::Str(TextId(seen.block)));
        }
    }
}

impl Writer for Heap {
    #[inline(always)]
    fn put(&mut self, token: Token<'_>) {
        self.log.put(token);
    }

    #[inline(always)]
    fn write(&mut self, seen: Seen) {
        Heap::write(self, seen);
    }
}

impl Heap {
    /// Reads a value. An object that is new to the log is queued for a snapshot.
    #[inline(always)]
    pub fn see(&mut self, object: Obj, reach: Reach) -> Seen {
        self.see_and(object, reach, |_, _| {})
    }

    /// The same, with a word to `recognise` if the log already has the object in full.
    #[inline(always)]
    pub(super) fn see_and(
        &mut self,
        object: Obj,
        reach: Reach,
        recognise: impl FnOnce(&mut Self, Index),
    ) -> Seen {
        if let Some(seen) = Seen::scalar_then(object, &mut std::convert::identity) {
            return seen;
        } else if let Some(index) = self.find(object) {
            let entry = &self.entries[index];
            if entry.reach >= reach && !entry.flags.refillable {
                let id = entry.id;
                recognise(self, index);
                return Seen::plain(Tag::Object, id.0);
            }
        }
        let (tag, word) = self.see_other(object, reach);
        Seen::of(tag, word, object)
    }

    #[inline(never)]
    fn see_other(&mut self, object: Obj, reach: Reach) -> (Tag, u64) {
        let (class, known) = (object.class(), known());
        let seen = if class == known.str {
            self.see_text(object, Tag::Str)
        } else if class == known.bytes {
            self.see_text(object, Tag::Bytes)
        } else if class == known.int {
            self.see_int(object)
        } else {
            self.see_object(object, reach)
        };
        (seen.tag, seen.word)
    }

    /// A `str`, or an instance of a subclass as one.
    pub fn see_str(&mut self, text: Obj) -> Seen {
        self.see_text(text, Tag::Str)
    }

    /// `tag` says whether it is a `str` or `bytes`.
    #[inline(always)]
    pub(super) fn see_text(&mut self, object: Obj, tag: Tag) -> Seen {
        let text = long_text::content(&object, tag);
        if text.data.len() > long_text::SHORT.min(self.limits.text) {
            return self.see_long_text(object, tag);
        }
        Seen::of(tag, hash(text), object)
    }

    pub(super) fn see_int(&mut self, object: Obj) -> Seen {
        if let Some(number) = object.int() {
            return Seen::plain(Tag::Int, number as u64);
        }
        let (sign, digits) = object.int_digits();
        self.audit.spend(digits.len() / 32);
        let tag = if digits.len() > self.limits.text { Tag::Foreign } else { Tag::BigInt };
        Seen::of(tag, mix(hash(Chars::verbatim(digits)), sign as u64), object)
    }

    fn see_object(&mut self, object: Obj, reach: Reach) -> Seen {
        if let Some(index) = self.find(object) {
            if !self.entries[index].flags.refillable || !self.was_refilled(index) {
                self.deepen(index, reach);
                return Seen::plain(Tag::Object, self.entries[index].id.0);
            }
            self.remove(index);
        }
        let index = match object.as_class() {
            Some(_) if self.peeking => return Seen::plain(Tag::Unknown, 0),
            Some(class) => self.class_entry(class),
            None => {
                let shape = self.shape_of(object.class());
                match (self.watch_instances(object.class(), shape), self.shapes[shape].own) {
                    (Form::Value, _) => return self.see_repr(object),
                    (Form::Foreign, _) => {
                        return Seen::of(
                            Tag::Foreign,
                            object.class().object().address() as u64,
                            object,
                        );
                    }
                    (Form::Followed(_), _) if self.peeking => return Seen::plain(Tag::Unknown, 0),
                    (Form::Followed(kind), own) => {
                        let index = self.add(object, kind, if own { FULL } else { reach });
                        if kind == Kind::Other || kind == Kind::Cell && self.loans.covers_cells {
                            self.claim_if_kept(index);
                        }
                        index
                    }
                }
            }
        };
        Seen::plain(Tag::Object, self.entries[index].id.0)
    }

    /// Captures more of an object that the program has come closer to.
    pub(super) fn deepen(&mut self, index: Index, reach: Reach) {
        if self.entries[index].reach < reach && !self.peeking {
            let was_cut = self.extent(index).cut_from.is_some();
            let flags = self.entries[index].flags;
            // The snapshot will hold more, so only a comparison now can tell of a change.
            if was_cut
                && flags.comparable
                && !flags.queued
                && (flags.suspect || self.differs(index))
            {
                self.report_drift(index);
            }
            let entry = &mut self.entries[index];
            entry.flags.comparable &= entry.reach > 0 && !was_cut;
            entry.reach = reach;
            self.enqueue(index);
        }
    }

    /// `zip`, `enumerate` and others reuse a tuple that nobody else holds: it is then a new one.
    fn was_refilled(&mut self, index: Index) -> bool {
        let entry = &self.entries[index];
        if self.tuple_nesting >= REFILL_NESTING || entry.flags.queued {
            return false;
        }
        self.tuple_nesting += 1;
        let differs = self.differs(index);
        self.tuple_nesting -= 1;
        if !differs && self.entries[index].elements.items().len() >= PIN_FROM {
            self.pin(index);
        }
        differs
    }

    fn pin(&mut self, index: Index) {
        let (tuple, known) = (self.entries[index].object, known());
        let scalars =
            [known.int, known.float, known.str, known.bytes, known.bool, known.none.class()];
        if self.peeking || !tuple.tuple().iter().all(|item| scalars.contains(&item.class())) {
            return;
        }
        self.entries[index].flags.refillable = false;
        self.pinned.push_back(tuple.retain());
        if self.pinned.len() > PINS
            && let Some(oldest) = self.pinned.pop_front()
            && let Some(index) = self.find(*oldest)
        {
            self.entries[index].flags.refillable = true;
            // The heap is not told of a death that it causes itself.
            if oldest.references() == 1 {
                self.remove(index);
            }
        }
    }

    /// A name that ttd composed, kept for good.
    pub fn label(&mut self, text: &str) -> Seen {
        let word = hash(Chars::verbatim(text.as_bytes()));
        self.labels.entry(word).or_insert_with(|| text.as_bytes().into());
        Seen::plain(Tag::Label, word)
    }

    pub(super) fn description(&mut self, text: &[u8]) -> Seen {
        let word = hash(Chars::verbatim(text));
        self.descriptions.entry(word).or_insert_with(|| text.into());
        Seen::plain(Tag::Description, word)
    }

    #[inline(always)]
    pub fn write(&mut self, seen: Seen) {
        if !seen.write_plain(
            #[inline(always)]
            |value| self.log.value(value),
        ) {
            self.write_other(seen.tag, seen.block, seen.word, seen.object);
        }
    }

    /// Takes the parts, which travel in registers: a whole one would be copied through memory.
    #[inline(never)]
    fn write_other(&mut self, tag: Tag, block: u32, word: u64, object: Obj) {
        let seen = Seen { tag, block, word, object };
        let log = &mut self.log;
        let mut class_name = || {
            let class = object.class();
            let name = class.short_name().as_bytes();
            log.text(hash(Chars::verbatim(name)), || name)
        };
        let value = match seen.tag {
            Tag::Str => Value::Str(log.text(word, || object.chars().encoded())),
            Tag::Bytes => Value::Bytes(log.text(word, || object.bytes())),
            Tag::Block => Value::Bytes(log.text(word, || seen.block_bytes())),
            Tag::Label => Value::Str(log.text(word, || &self.labels[&word])),
            Tag::Description => Value::Str(log.text(word, || &self.descriptions[&word])),
            Tag::StrVariable => Value::Str(log.text(mix(word, 0), || label::environment(word))),
            Tag::BytesVariable => Value::Bytes(log.text(mix(word, 0), || label::environment(word))),
            Tag::Long => self.long_texts.value(word),
            Tag::BigInt => match object.int_hex() {
                Some(hex) => Value::BigInt(log.text(word, || hex.chars().data)),
                None => Value::Foreign { class: class_name() },
            },
            Tag::Repr => Value::Repr {
                class: class_name(),
                repr: log.text(word, || &self.descriptions[&word]),
            },
            _ => Value::Foreign { class: class_name() },
        };
        self.log.value(value);
    }

    #[inline]
    pub fn write_all(&mut self, mut values: &[Seen]) {
        if let Some((mut writer, _)) = self.log.burst() {
            let plain = values.iter().take(MOST_VALUES).take_while(
                #[inline(always)]
                |seen| {
                    seen.write_plain(
                        #[inline(always)]
                        |value| writer.encoder.value(value),
                    )
                },
            );
            values = &values[plain.count()..];
            writer.keep(0);
        }
        for &seen in values {
            self.write(seen);
        }
    }

    pub(super) fn kind(&self, index: Index) -> Kind {
        self.entries[index].kind
    }
}
