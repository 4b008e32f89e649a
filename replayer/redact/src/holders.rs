//! Follows one process's chunks, to find the texts that are held under secret-like names.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use ttd_format::meta::Code;
use ttd_format::object::{Kind, class, field};
use ttd_format::{CodeId, FrameId, ObjectId, Part, StrandId, TextId, Token, Value};

use crate::chunk_view::{ChunkView, each_token};
use crate::error::Result;
use crate::marks::Marks;
use crate::names::{Rules, Suspicion};

/// A frame's globals and namespace come before its slots.
const SLOTS: usize = 2;
/// How often a chunk is read, each time reaching one container deeper.
const ROUNDS: usize = 4;
/// A dict with more secret-like keys than this is taken to be one of a kind.
const FEW_KEYS: usize = 16;

/// The positions of an array that have secret-like names.
type Positions = SmallVec<(usize, Suspicion), 2>;
type ByObject<T> = FxHashMap<ObjectId, T>;

fn at(positions: &Positions, index: usize) -> Option<Suspicion> {
    positions.iter().find(|(position, _)| *position == index).map(|(_, suspicion)| *suspicion)
}

/// Of the codes that have secret-like slots.
#[derive(Default)]
pub struct Slots(FxHashMap<CodeId, CodeSlots>);

struct CodeSlots {
    secret: Positions,
    cells: Vec<bool>,
    parameters: usize,
}

impl Slots {
    pub fn add(&mut self, rules: &Rules, code: &Code) {
        let named = code.slots.iter().enumerate();
        let positions = Positions::from_iter(
            named.filter_map(|(index, slot)| Some((index, rules.of_name(slot.name.as_bytes())?))),
        );
        if !positions.is_empty() {
            let cells = code.slots.iter().map(|slot| slot.cell).collect();
            let parameters = code.parameters as usize;
            self.0.insert(code.id, CodeSlots { secret: positions, cells, parameters });
        }
    }
}

/// Why changes to an object matter.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Watch {
    /// The positions of a dict's values that are under secret-like keys.
    keys: Positions,
    /// Its class, if that has secret-like attribute names.
    class: Option<ObjectId>,
    /// It is a container, cell or buffer that is itself held under a secret-like name.
    contents: Option<Suspicion>,
    is_dict: bool,
}

#[derive(Default)]
pub struct Holders {
    /// Every class, with its instances' secret-like fields.
    classes: ByObject<Positions>,
    has_secret_class: bool,
    /// Objects held under secret-like names since the latest fresh chunk.
    held: Marks<Suspicion>,
    /// Those that got the name in a later chunk than the one that first described them.
    held_late: Marks<Suspicion>,
    watched: Marks<Watch>,
    /// A name came to light that bears on chunks which had already passed.
    pub has_missed: bool,
    /// The chunks are read again only for such names. What variables hold is known already.
    pub is_catching_up: bool,
}

/// A text, with the offset in the events of the value that refers to it.
pub type Held = (usize, TextId);

impl Holders {
    /// `has_names` is false if none of the chunk's texts can be a secret-like name.
    pub fn read(
        &mut self,
        rules: &Rules,
        slots: &Slots,
        chunk: &ChunkView<'_>,
        has_names: bool,
    ) -> Result<Vec<Held>> {
        let directory = chunk.directory;
        if chunk.summary.fresh {
            (self.held, self.watched) = Default::default();
        }
        if !directory.classes.is_empty() {
            for class in directory.classes.iter().take((chunk.events)()?.len()) {
                self.classes.entry(ObjectId(class)).or_default();
            }
        }
        let names = match has_names {
            true => chunk.texts.iter().map(|text| rules.of_name(text)).collect(),
            false => Vec::new(),
        };
        let matters = names.iter().any(Option::is_some)
            || !self.is_catching_up
                && slots.0.keys().any(|code| directory.codes.contains(code.0.into()))
            || self.has_secret_class && !directory.snapshotted.is_empty()
            || self.watched.meets(&directory.changed)
            || self.watched.meets(&directory.snapshotted)
            || self.held.meets(&directory.snapshotted)
            || self.held_late.meets(&directory.snapshotted);
        if !matters {
            return Ok(Vec::new());
        }
        let mut round = 0;
        loop {
            let mut walk = Walk {
                holders: self,
                slots,
                chunk,
                names: &names,
                watched: ByObject::default(),
                frames: FxHashMap::default(),
                next_frame: chunk.summary.first_frame,
                strand: StrandId::default(),
                stack: Vec::new(),
                stacks: FxHashMap::default(),
                covered: vec![None; chunk.texts.len()],
                found: Vec::new(),
                has_learnt: false,
            };
            each_token(
                (chunk.events)()?,
                #[inline(always)]
                |token, values| walk.token(token, values),
            )?;
            let Walk { watched, found, has_learnt, .. } = walk;
            round += 1;
            if !has_learnt || round == ROUNDS {
                for (object, watch) in watched {
                    match watch.keys.len() {
                        ..=FEW_KEYS => self.watched.insert(object, watch),
                        _ => self.watched.insert_rare(object, watch),
                    }
                }
                return Ok(found);
            }
        }
    }
}

struct Walk<'a, 'c> {
    holders: &'a mut Holders,
    slots: &'a Slots,
    chunk: &'a ChunkView<'c>,
    names: &'a [Option<Suspicion>],
    /// Kept apart from the holders' own, so that the chunk can be read again.
    watched: ByObject<Watch>,
    frames: FxHashMap<FrameId, CodeId>,
    next_frame: FrameId,
    strand: StrandId,
    stack: Vec<Option<CodeId>>,
    stacks: FxHashMap<StrandId, Vec<Option<CodeId>>>,
    /// For each text, the latest suspicion that it was held against, and whether that covers it.
    covered: Vec<Option<(Suspicion, bool)>>,
    found: Vec<Held>,
    /// An object is described before it gets its name, so the chunk must be read again.
    has_learnt: bool,
}

impl Walk<'_, '_> {
    #[inline(always)]
    fn token(&mut self, token: Token<'_>, values: &[(usize, Value)]) {
        match token {
            Token::Call { code, .. } => {
                self.describe(self.next_frame, code, values, true);
                self.next_frame.0 = self.next_frame.0.wrapping_add(1);
                self.stack.push(Some(code));
            }
            Token::Frame { frame, code, .. } => self.describe(frame, code, values, false),
            Token::Resume { frame, .. } | Token::Push { frame } => {
                self.stack.push(self.frames.get(&frame).copied());
            }
            Token::Return { .. } | Token::Yield { .. } | Token::Unwind { .. } | Token::Pop => {
                self.stack.pop();
            }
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
            Token::Snapshot { object, kind, fields, .. } => {
                let (fields, items) = values.split_at(fields as usize);
                self.snapshot(object, kind, fields, items);
            }
            Token::Set { object, part, index } => {
                self.change(object, part, index as usize, 1, values, true);
            }
            Token::Splice { object, part, start, removed, count } => {
                let is_paired = (start | removed | count).is_multiple_of(2);
                self.change(object, part, start as usize, removed as usize, values, is_paired);
            }
            _ => {}
        }
    }

    fn describe(&mut self, frame: FrameId, code: CodeId, values: &[(usize, Value)], is_call: bool) {
        if self.slots.0.contains_key(&code) {
            self.frames.insert(frame, code);
            self.store(code, 0, values.get(SLOTS..).unwrap_or_default(), is_call);
        }
    }

    fn store(&mut self, code: CodeId, first_slot: usize, values: &[(usize, Value)], is_call: bool) {
        let Some(CodeSlots { secret, cells, parameters }) = self.slots.0.get(&code) else { return };
        let first_new = self.chunk.summary.new_objects.start;
        for &(slot, suspicion) in secret {
            // A call makes its parameters' cells, so an old object there is the argument itself.
            let may_be_cell =
                |id| cells[slot] && !(is_call && slot < *parameters && id < first_new);
            match slot.checked_sub(first_slot).and_then(|index| values.get(index)) {
                Some(&(_, Value::Object(cell))) if may_be_cell(cell) => self.mark(cell, suspicion),
                Some(&value) => self.hold(value, suspicion),
                None => {}
            }
        }
    }

    fn name(&self, value: Value) -> Option<Suspicion> {
        let (Value::Str(text) | Value::Bytes(text)) = value else { return None };
        *self.names.get(text.0 as usize)?
    }

    fn hold(&mut self, (offset, value): (usize, Value), suspicion: Suspicion) {
        match value {
            Value::Str(text) | Value::Bytes(text) if self.covers(suspicion, text) => {
                self.found.push((offset, text));
            }
            Value::Long { buffer, .. } => self.mark(buffer, suspicion),
            Value::Object(object) if suspicion > Suspicion::IfOpaque => {
                self.mark(object, suspicion)
            }
            _ => {}
        }
    }

    fn covers(&mut self, suspicion: Suspicion, text: TextId) -> bool {
        let Some(known) = self.covered.get_mut(text.0 as usize) else { return false };
        known.take_if(|known| known.0 != suspicion);
        known.get_or_insert_with(|| (suspicion, suspicion.covers(self.chunk.text(text)))).1
    }

    fn mark(&mut self, object: ObjectId, suspicion: Suspicion) {
        if self.suspicion_of(object) < Some(suspicion) {
            let is_late = object < self.chunk.summary.new_objects.start;
            let Holders { held, held_late, has_missed, .. } = self.holders;
            if is_late { held_late } else { held }.insert(object, suspicion);
            *has_missed |= is_late;
            self.has_learnt = true;
        }
    }

    fn suspicion_of(&mut self, object: ObjectId) -> Option<Suspicion> {
        self.holders.held.get(object).max(self.holders.held_late.get(object)).copied()
    }

    fn watch_of(&mut self, object: ObjectId) -> Option<&Watch> {
        self.watched.get(&object).or_else(|| self.holders.watched.get(object))
    }

    fn snapshot(
        &mut self,
        object: ObjectId,
        kind: Kind,
        fields: &[(usize, Value)],
        items: &[(usize, Value)],
    ) {
        let is_plain = !matches!(
            kind,
            Kind::Instance | Kind::Class | Kind::Module | Kind::Exception | Kind::Other
        );
        let class = match fields.first() {
            Some(&(_, Value::Object(class))) if self.holders.has_secret_class => Some(class),
            _ => None,
        };
        let class =
            class.filter(|class| self.holders.classes.get(class).is_some_and(|it| !it.is_empty()));
        let is_dict = kind == Kind::Dict;
        // A dict of `credentials` has a user and a region beside the password.
        let most = if is_dict { Suspicion::IfLong } else { Suspicion::Always };
        let contents = self.suspicion_of(object).filter(|_| is_plain).min(Some(most));
        if class.is_some() || contents.is_some() || self.watch_of(object).is_some() {
            self.watched.insert(object, Watch { keys: Positions::new(), class, contents, is_dict });
        }
        if class.is_some() || contents.is_some() {
            self.change(object, Part::Fields, 0, 0, fields, false);
        }
        self.change(object, Part::Items, 0, 0, items, kind == Kind::Dict);
        if kind == Kind::Class {
            let constants = fields.get(class::CONSTANT_FIELDS..).unwrap_or_default();
            for &[(_, name), value] in constants.as_chunks().0 {
                self.name(name).into_iter().for_each(|suspicion| self.hold(value, suspicion));
            }
        }
        if matches!(kind, Kind::List | Kind::Tuple) {
            // A header and its value, or an option and its argument.
            for pair in items.windows(2) {
                if let (Some(suspicion), Value::Str(name) | Value::Bytes(name)) =
                    (self.name(pair[0].1), pair[0].1)
                    && (items.len() == 2 || self.chunk.text(name).starts_with(b"--"))
                    && !matches!(pair[1].1, Value::Str(next) if self.chunk.text(next).starts_with(b"--"))
                {
                    self.hold(pair[1], suspicion);
                }
            }
        }
    }

    /// Only a snapshot gives an object's kind, so a change that `is_paired` is taken as a dict's.
    fn change(
        &mut self,
        object: ObjectId,
        part: Part,
        start: usize,
        removed: usize,
        values: &[(usize, Value)],
        is_paired: bool,
    ) {
        if values.is_empty() && removed == 0 {
            return;
        }
        let placed = || (start..).zip(values.iter().copied());
        if part == Part::Items && self.holders.classes.contains_key(&object) {
            return placed().for_each(|(index, (_, name))| self.attribute(object, index, name));
        }
        let Watch { mut keys, class, contents, is_dict } =
            self.watch_of(object).cloned().unwrap_or_default();
        if class.is_some() || contents.is_some() {
            for (index, value) in placed() {
                let suspicion = match part {
                    Part::Items => contents.filter(|_| !is_dict || index % 2 == 1),
                    Part::Fields if index == field::VALUE => contents,
                    Part::Fields => {
                        class.and_then(|class| at(&self.holders.classes[&class], index))
                    }
                };
                suspicion.into_iter().for_each(|suspicion| self.hold(value, suspicion));
            }
        }
        if part == Part::Fields || keys.is_empty() && !is_paired {
            return;
        }
        let had_keys = !keys.is_empty();
        keys.retain(|(value, _)| !(start..start + removed).contains(&(*value - 1)));
        for (value, _) in keys.iter_mut().filter(|(value, _)| *value > start + removed) {
            *value = *value - removed + values.len();
        }
        for (index, value) in placed() {
            if index.is_multiple_of(2) {
                keys.extend(self.name(value.1).map(|suspicion| (index + 1, suspicion)));
            } else if let Some(suspicion) = at(&keys, index) {
                self.hold(value, suspicion);
            }
        }
        if had_keys || !keys.is_empty() {
            self.watched.insert(object, Watch { keys, class, contents, is_dict });
        }
    }

    fn attribute(&mut self, owner: ObjectId, index: usize, name: Value) {
        let Some((position, suspicion)) = index.checked_sub(class::NAMES).zip(self.name(name))
        else {
            return;
        };
        let fields = self.holders.classes.entry(owner).or_default();
        if at(fields, field::ATTRIBUTES + position).is_none() {
            fields.push((field::ATTRIBUTES + position, suspicion));
            self.holders.has_missed |= owner < self.chunk.summary.new_objects.start;
            (self.holders.has_secret_class, self.has_learnt) = (true, true);
        }
    }
}
