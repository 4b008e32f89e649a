//! Follows one process's chunks, to find the texts that are held under secret-like names.
//!
//! An object is described before it gets its name. So one pass over a chunk reads the variables and
//! notes where each object's tokens are, and then only the objects that matter are read again.

mod classes;
mod hold;
mod index;
mod parts;
mod slots;

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};
use ttd_format::object::Kind;
use ttd_format::{CodeId, Cursor, FrameId, ObjectId, StrandId, TextId, Token, Value};

use crate::chunk_view::{ChunkView, each_token_at};
use crate::claim::Claim;
use crate::error::Result;
use crate::looks;
use crate::marks::Marks;
use crate::names::{Rules, Sense};
use classes::{Classes, Described};
pub use hold::DEPTH;
use hold::{Hold, Place};
use index::Index;
use parts::{Layout, Names, Placed};
pub use slots::Slots;

/// A frame's globals and namespace come before its slots.
const SLOTS: usize = 2;
/// A dict with more keys to remember than this is taken to be one of a kind.
const FEW_KEYS: usize = 16;

#[derive(Default)]
pub struct Holders {
    classes: Classes,
    /// Objects held under secret-like names since the latest fresh chunk.
    held: Marks<Hold>,
    /// Those that got the name in a later chunk than the one that first described them.
    held_late: Marks<Hold>,
    /// Of the objects whose changes matter.
    layouts: Marks<Layout>,
    /// The dicts that hold types under the names of variables.
    annotations: Marks<()>,
    /// A name came to light that bears on chunks which had already passed.
    pub has_missed: bool,
    /// The chunks are read again only for such names. What variables hold is known already.
    pub is_catching_up: bool,
}

/// A text that is a secret where it stands.
pub struct Held {
    /// That of the value in the chunk's events.
    pub offset: usize,
    pub text: TextId,
    pub claim: Claim,
}

impl Holders {
    /// None of the chunk's texts is a secret-like name but those at the positions in `suspects`.
    pub fn read(
        &mut self,
        rules: &Rules,
        slots: &Slots,
        chunk: &ChunkView<'_>,
        suspects: &[usize],
    ) -> Result<Vec<Held>> {
        let directory = chunk.directory;
        if chunk.summary.fresh {
            (self.held, self.layouts) = Default::default();
        }
        let mut claims = Vec::new();
        for &position in suspects {
            if let Some(claim) = rules.of_name(chunk.texts[position]) {
                claims.resize(chunk.texts.len(), None);
                claims[position] = Some(claim);
            }
        }
        // Many an ordinary program has a `shard_key`, which matters only beside a random text.
        let has_random_text = LazyCell::new(|| chunk.texts.iter().any(|it| is_random_run(it)));
        let matters = |strongest: Option<Claim>| {
            strongest.is_some_and(|claim| claim > Claim::IfRandom || *has_random_text)
        };
        let has_classes = !directory.classes.is_empty() || self.classes.meets(&directory.changed);
        let is_read = has_classes
            || [&directory.changed, &directory.snapshotted].into_iter().any(|objects| {
                self.layouts.meets(objects)
                    || self.held.meets(objects)
                    || self.held_late.meets(objects)
            })
            || matters(claims.iter().copied().max().flatten())
            || !directory.snapshotted.is_empty() && matters(self.classes.strongest)
            || !self.is_catching_up && matters(slots.strongest_in(&directory.codes));
        if !is_read {
            return Ok(Vec::new());
        }
        let mut walk = Walk {
            holders: self,
            slots,
            names: Names { rules, chunk, claims: &claims, senses: Vec::new() },
            has_classes,
            annotations_key: chunk
                .texts
                .iter()
                .position(|text| *text == b"__annotations__")
                .map(|it| Value::Str(TextId(it as u32))),
            frames: FxHashMap::default(),
            next_frame: chunk.summary.first_frame,
            strand: StrandId::default(),
            stack: Vec::new(),
            stacks: FxHashMap::default(),
            index: Index::default(),
            classes: Vec::new(),
            instances: Vec::new(),
            queue: Vec::new(),
            queued: FxHashSet::default(),
            weakly_held: FxHashMap::default(),
            has_random_text: &|| *has_random_text,
            covered: vec![None; chunk.texts.len()],
            found: Vec::new(),
        };
        each_token_at(
            (chunk.events)()?,
            #[inline(always)]
            |cursor, token, values| walk.token(cursor, token, values),
        )?;
        walk.finish()
    }
}

fn is_random_run(text: &[u8]) -> bool {
    text.len() >= looks::SHORTEST_RANDOM && looks::is_one_run(text) && looks::is_random(text)
}

struct Walk<'a, 'c> {
    holders: &'a mut Holders,
    slots: &'a Slots,
    names: Names<'a, 'c>,
    has_classes: bool,
    annotations_key: Option<Value>,
    frames: FxHashMap<FrameId, CodeId>,
    next_frame: FrameId,
    strand: StrandId,
    /// The codes that have secret-like names.
    stack: Vec<Option<CodeId>>,
    stacks: FxHashMap<StrandId, Vec<Option<CodeId>>>,
    index: Index,
    /// Those that the chunk describes or changes.
    classes: Vec<ObjectId>,
    /// Objects with their classes, which may yet turn out to have secret-like names.
    instances: Vec<(ObjectId, ObjectId)>,
    /// The objects to be read again.
    queue: Vec<ObjectId>,
    queued: FxHashSet<ObjectId>,
    /// A lexer has millions of objects under `token`, so those are forgotten with the chunk.
    weakly_held: FxHashMap<ObjectId, Hold>,
    has_random_text: &'a dyn Fn() -> bool,
    /// For each text, the latest claim that it was held against, and whether that covers it.
    covered: Vec<Option<(Claim, bool)>>,
    found: Vec<Held>,
}

impl Walk<'_, '_> {
    #[inline(always)]
    fn token(&mut self, cursor: Cursor, token: Token<'_>, values: &[(usize, Value)]) {
        match token {
            Token::Call { code, .. } => {
                let is_secret = self.describe(self.next_frame, code, values, true);
                self.next_frame.0 = self.next_frame.0.wrapping_add(1);
                self.stack.push(is_secret.then_some(code));
            }
            Token::Frame { frame, code, .. } => _ = self.describe(frame, code, values, false),
            Token::Resume { frame, .. } | Token::Push { frame } => {
                self.stack.push(self.frames.get(&frame).copied());
            }
            Token::Return { .. } => {
                let code = self.stack.pop().flatten().and_then(|code| self.slots.of(code));
                if let Some((claim, &value)) = code.and_then(|it| it.result).zip(values.first()) {
                    self.hold(value, Hold::new(claim));
                }
            }
            Token::Yield { .. } | Token::Unwind { .. } | Token::Pop => _ = self.stack.pop(),
            Token::Strand { strand, .. } => {
                let left = std::mem::replace(&mut self.strand, strand);
                self.stacks.insert(left, std::mem::take(&mut self.stack));
                self.stack = self.stacks.remove(&strand).unwrap_or_default();
            }
            Token::Local { slot } => {
                if let Some(&Some(code)) = self.stack.last() {
                    self.store(code, slot as usize, values, false);
                }
            }
            Token::Snapshot { object, .. }
            | Token::Set { object, .. }
            | Token::Splice { object, .. } => {
                self.note(object, cursor, token, values);
            }
            _ => {}
        }
    }

    /// Says whether the code has secret-like names.
    fn describe(
        &mut self,
        frame: FrameId,
        code: CodeId,
        values: &[(usize, Value)],
        is_call: bool,
    ) -> bool {
        let is_secret = self.slots.of(code).is_some();
        if is_secret {
            self.frames.insert(frame, code);
            self.store(code, 0, values.get(SLOTS..).unwrap_or_default(), is_call);
        }
        is_secret
    }

    fn store(&mut self, code: CodeId, first_slot: usize, values: &[(usize, Value)], is_call: bool) {
        let first_new = self.names.chunk.summary.new_objects.start;
        for slot in self.slots.of(code).into_iter().flat_map(|code| &code.secret) {
            // A call makes its parameters' cells, so an old object there is the argument itself.
            let may_be_cell =
                |id| slot.is_cell && !(is_call && slot.is_parameter && id < first_new);
            match slot.index.checked_sub(first_slot).and_then(|index| values.get(index)) {
                Some(&(_, Value::Object(id))) if may_be_cell(id) => {
                    self.mark(id, Hold::new(slot.claim))
                }
                Some(&value) => self.hold(value, Hold::new(slot.claim)),
                None => {}
            }
        }
    }

    /// Indexes a token that describes or changes an object.
    fn note(
        &mut self,
        object: ObjectId,
        cursor: Cursor,
        token: Token<'_>,
        values: &[(usize, Value)],
    ) {
        let is_first = self.index.add(object, cursor);
        if let Some(key) = self.annotations_key {
            for &[(_, name), (_, value)] in values.array_windows() {
                if let (true, Value::Object(dict)) = (name == key, value) {
                    self.holders.annotations.insert(dict, ());
                }
            }
        }
        let Holders { classes, held, held_late, layouts, .. } = self.holders;
        let mut matters = !self.names.claims.is_empty()
            && values.iter().any(|value| self.names.claim(value.1).is_some())
            || is_first
                && (layouts.get(object).is_some()
                    || held.get(object).or(held_late.get(object)).is_some());
        match (token, values.first()) {
            (Token::Snapshot { kind: Kind::Class, .. }, _) => self.classes.push(object),
            (Token::Snapshot { fields: 1.., .. }, Some(&(_, Value::Object(class)))) => {
                matters |= classes.strongest.is_some() && classes.is_secret(class);
                self.instances.extend(self.has_classes.then_some((object, class)));
            }
            _ if self.has_classes && is_first && classes.get(object).is_some() => {
                self.classes.push(object);
            }
            _ => {}
        }
        if matters {
            self.enqueue(object);
        }
    }

    fn enqueue(&mut self, object: ObjectId) {
        if self.queued.insert(object) {
            self.queue.push(object);
        }
    }

    fn finish(mut self) -> Result<Vec<Held>> {
        let Names { rules, chunk, .. } = self.names;
        self.classes.sort_unstable();
        self.classes.dedup();
        let described = Described { rules, chunk, index: &self.index };
        let late = self.holders.classes.learn(&described, &self.classes)?;
        self.holders.has_missed |=
            late.is_some_and(|claim| claim > Claim::IfRandom || (self.has_random_text)());
        for (object, class) in std::mem::take(&mut self.instances) {
            if self.holders.classes.is_secret(class) {
                self.enqueue(object);
            }
        }
        // Kept apart, since an object is read from its layout at the chunk's start each time.
        let mut layouts = FxHashMap::default();
        while let Some(object) = self.queue.pop() {
            self.queued.remove(&object);
            if self.holders.annotations.get(object).is_none() {
                layouts.insert(object, self.follow(object)?);
            }
        }
        for (object, mut layout) in layouts {
            let Holders { classes, held, held_late, layouts, .. } = self.holders;
            let is_marked =
                layout.labelled.is_some() || held.get(object).or(held_late.get(object)).is_some();
            layout.keys.retain(|key| is_marked || matches!(key.1, Sense::Claims(_)));
            let is_secret = layout.class.is_some_and(|class| classes.is_secret(class));
            match layout.keys.len() {
                0 if !is_marked && !is_secret && layouts.get(object).is_none() => {}
                ..=FEW_KEYS => layouts.insert(object, layout),
                _ => layouts.insert_rare(object, layout),
            }
        }
        Ok(self.found)
    }

    /// Holds each part of an object by its own name, and by the object's.
    fn follow(&mut self, object: ObjectId) -> Result<Layout> {
        let mut layout = self.holders.layouts.get(object).cloned().unwrap_or_default();
        let mut parts = Vec::new();
        self.index.replay((self.names.chunk.events)()?, object, |token, values| {
            layout.take(token, values, (&mut self.names, &self.holders.classes), &mut parts);
        })?;
        let own = self.hold_on(object).max(self.weakly_held.get(&object).copied());
        let by_class = layout.class.and_then(|class| self.holders.classes.get(class)?.claim);
        if own.is_some_and(|own| own.claim == Claim::Secret) {
            parts::find_wrapped(&mut parts, own.is_some_and(|own| own.is_attributes));
        }
        for Placed { value, place, claim } in parts {
            let is_object = matches!(value.1, Value::Object(_));
            let by_object = own.zip(place).and_then(|(own, place)| own.on_part(place, is_object));
            let by_label = match (place, place.and_then(Place::sense)) {
                (Some(Place::Content), _) | (_, Some(Sense::Value)) => {
                    layout.labelled.max(by_class.map(|_| Claim::Secret))
                }
                (_, Some(Sense::Key)) => by_class.map(|_| Claim::Secret),
                _ => None,
            };
            if let Some(hold) = claim.max(by_label).map(Hold::new).max(by_object) {
                self.hold(value, hold);
            }
        }
        Ok(layout)
    }

    fn hold(&mut self, (offset, value): (usize, Value), hold: Hold) {
        match value {
            Value::Str(text) | Value::Bytes(text) => self.claim(offset, text, hold.claim),

            Value::Long { buffer, .. } => self.mark(buffer, hold),
            Value::Object(object) if hold.claim >= Claim::Near => self.mark(object, hold),
            Value::Object(object)
                if (self.has_random_text)() && self.weakly_held.get(&object) < Some(&hold) =>
            {
                self.weakly_held.insert(object, hold);
                self.enqueue(object);
            }
            _ => {}
        }
    }

    fn claim(&mut self, offset: usize, text: TextId, claim: Claim) {
        let Some(known) = self.covered.get_mut(text.0 as usize) else { return };
        known.take_if(|known| known.0 != claim);
        let covers = || {
            let value = self.names.chunk.text(text);
            let (range, claim) = crate::shapes::credential(value, claim);
            claim.reach(&value[range]).is_some()
        };
        if known.get_or_insert_with(|| (claim, covers())).1 {
            self.found.push(Held { offset, text, claim });
        }
    }

    fn hold_on(&mut self, object: ObjectId) -> Option<Hold> {
        self.holders.held.get(object).max(self.holders.held_late.get(object)).copied()
    }

    fn mark(&mut self, object: ObjectId, hold: Hold) {
        if self.hold_on(object) < Some(hold) {
            let is_late = object < self.names.chunk.summary.new_objects.start;
            let Holders { held, held_late, has_missed, .. } = self.holders;
            if is_late { held_late } else { held }.insert(object, hold);
            *has_missed |= is_late;
            self.enqueue(object);
        }
    }
}
