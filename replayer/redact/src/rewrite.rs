//! Copies a trace, with labels in place of its secrets.

use std::collections::{BTreeMap, HashMap};
use std::io::{Read, Seek, Write};
use std::mem;
use std::ops::Range;

use rustc_hash::FxHashMap;
use ttd_format::object::Kind;
use ttd_format::trace::{Chunk, ProcessInfo, Redaction, SecretKind, Trace, Writer};
use ttd_format::{Encoder, ObjectId, Part, TextId, Token, Value};

use crate::chunk_view::{ChunkView, each_token, meets, with_chunk};
use crate::claim::Reach;
use crate::cut::{Cut, Edit, apply};
use crate::error::Result;
use crate::fields::{self, Among, TextKind};
use crate::finder::Finder;
use crate::holders::Held;
use crate::matcher::Matcher;
use crate::namespaces::Namespaces;
use crate::pieces::{Pieces, Place};
use crate::prose::Prose;
use crate::python::Literals;
use crate::search;
use crate::source::Source;

pub fn rewrite<W: Read + Write + Seek>(
    mut finder: Finder,
    trace: &Trace,
    file: W,
) -> Result<(W, Redaction)> {
    finder.catch_up(trace)?;
    let known = finder.secrets.count();
    let matcher = Matcher::new(&finder.secrets, 0..known);
    let mut copy =
        Rewriter { finder, matcher, known, prose: Prose::default(), writer: Writer::new(file)? };
    copy.codes(trace)?;
    trace.processes().iter().try_for_each(|info| copy.process(trace, info))?;
    trace.halt().into_iter().try_for_each(|halt| copy.writer.halt(halt))?;
    let redaction = Redaction::Finished(copy.finder.secrets.removed());
    copy.writer.redaction(redaction.clone())?;
    Ok((copy.writer.finish()?, redaction))
}

struct Rewriter<W> {
    finder: Finder,
    matcher: Matcher,
    /// How many secrets the matcher was made from.
    known: usize,
    prose: Prose,
    writer: Writer<W>,
}

/// How a long text's lengths change, in characters or bytes.
#[derive(Default)]
struct Buffer {
    is_str: bool,
    length: u64,
    /// The start and end of each edit, and where its label ends in the new text.
    edits: Vec<(u64, u64, u64)>,
}

impl Buffer {
    fn extend(&mut self, piece: &[u8], edits: &[Edit]) {
        let is_str = self.is_str;
        let units = |bytes: &[u8]| {
            bytes.iter().filter(|&byte| !is_str || byte & 0xc0 != 0x80).count() as u64
        };
        let mut done = 0;
        for Edit { range, label } in edits {
            let start = self.length + units(&piece[done..range.start]);
            (self.length, done) = (start + units(&piece[range.clone()]), range.end);
            let (old_end, new_end) = self.edits.last().map_or((0, 0), |it| (it.1, it.2));
            self.edits.push((start, self.length, new_end + start - old_end + label.len() as u64));
        }
        self.length += units(&piece[done..]);
    }

    /// A text that ends inside a secret gets the whole label.
    fn new_length(&self, length: u64) -> u64 {
        let last = self.edits[..self.edits.partition_point(|edit| edit.0 < length)].last();
        last.map_or(length, |&(_, end, new_end)| new_end.saturating_add(length.saturating_sub(end)))
    }
}

#[derive(Default)]
struct Buffers {
    all: FxHashMap<ObjectId, Buffer>,
    are_edited: bool,
}

/// Whether a cut is made in a text of this kind.
fn applies(cut: &Cut, kind: TextKind) -> bool {
    match kind {
        TextKind::Name | TextKind::Path => cut.reach == Reach::Everywhere,
        TextKind::Source | TextKind::Constant | TextKind::Value => true,
        TextKind::Number => false,
    }
}

/// A chunk's texts, each with the cuts that it gets as a value.
struct Texts<'a, 'c> {
    view: &'a ChunkView<'c>,
    cuts: Vec<Vec<Cut>>,
}

impl Texts<'_, '_> {
    fn cuts(&self, id: TextId) -> &[Cut] {
        self.cuts.get(id.0 as usize).map_or(&[], Vec::as_slice)
    }

    /// Whether its cuts depend on what kind of text it is.
    fn needs_kind(&self, id: TextId) -> bool {
        let (cuts, text) = (self.cuts(id), self.view.text(id));
        let may_be_number = text.starts_with(b"0x") || text.starts_with(b"-0x");
        cuts.iter().any(|cut| may_be_number || cut.reach < Reach::Everywhere)
    }

    /// The kind of the text that is a token's `index`th value, as far as that matters.
    fn kind(
        &self,
        (token, values, index): (Token<'_>, &[(usize, Value)], usize),
        id: TextId,
        namespaces: &mut Namespaces<'_>,
    ) -> TextKind {
        if !self.needs_kind(id) {
            return TextKind::Value;
        }
        let previous = match values[..index].last() {
            Some(&(_, Value::Str(previous))) => self.view.text(previous),
            _ => &[],
        };
        fields::of_token(token, Among { text: self.view.text(id), index, previous }, namespaces)
    }

    /// Whether the events stay right if each text is replaced where it stands.
    fn are_plain(&self, buffers: &Buffers, namespaces: &mut Namespaces<'_>) -> Result<bool> {
        let directory = self.view.directory;
        let mut are_plain = directory.pieced.is_empty()
            && !buffers.are_edited
            && !meets(&directory.changed, &buffers.all);
        if are_plain && (0..self.cuts.len() as u32).any(|id| self.needs_kind(TextId(id))) {
            each_token((self.view.events)()?, |token, values| {
                for (index, &(_, value)) in values.iter().enumerate() {
                    fields::of_value(value, |id, kind| {
                        let kind = kind
                            .unwrap_or_else(|| self.kind((token, values, index), id, namespaces));
                        are_plain &= kind == TextKind::Value
                            || self.cuts(id).iter().all(|cut| applies(cut, kind));
                        id
                    });
                }
            })?;
        }
        Ok(are_plain)
    }
}

/// A chunk's new texts. One that no value refers to any more is gone.
struct TextTable {
    encoder: Encoder<Vec<u8>>,
    ids: FxHashMap<Vec<u8>, TextId>,
}

impl TextTable {
    fn id(&mut self, text: Vec<u8>) -> TextId {
        let next = TextId(self.ids.len() as u32);
        *self.ids.entry(text).or_insert_with_key(|text| {
            self.encoder.put(Token::Text(text));
            next
        })
    }
}

impl<W: Read + Write + Seek> Rewriter<W> {
    fn cuts(&mut self, text: &[u8], kind: TextKind) -> Vec<Cut> {
        let mut cuts = self.known_cuts(text);
        cuts.retain(|cut| applies(cut, kind));
        if matches!(kind, TextKind::Source | TextKind::Constant) && !cuts.is_empty() {
            let literals = Literals::of(text);
            cuts.retain(|Cut { range, reach, .. }| {
                *reach == Reach::Everywhere
                    || literals.around(range).is_some_and(|Range { start, end }| {
                        !self.prose.learn(&text[start..end], range.start - start..range.end - start)
                    })
            });
        }
        cuts.extend(self.finder.shapes_in(text, kind));
        cuts
    }

    fn known_cuts(&self, text: &[u8]) -> Vec<Cut> {
        let mut cuts = Vec::new();
        search::find(&self.matcher, text, &mut cuts);
        self.finder.secrets.find_unlisted(text, &mut cuts);
        cuts.retain(|cut| {
            cut.reach == Reach::Everywhere || !self.prose.has(text, cut.range.clone())
        });
        cuts
    }

    fn scrub(&mut self, text: &mut String, kind: TextKind, known: Option<Cut>) {
        let mut cuts = self.cuts(text.as_bytes(), kind);
        cuts.extend(known);
        if !cuts.is_empty() {
            let edits = self.finder.secrets.edits(cuts);
            *text = String::from_utf8_lossy_owned(apply(text.as_bytes(), &edits));
        }
    }

    fn codes(&mut self, trace: &Trace) -> Result<()> {
        let mut sources = HashMap::new();
        for code in trace.codes() {
            let mut code = code.clone();
            if let Some((hash, text)) =
                code.source.take().and_then(|hash| Some((hash, trace.source(&hash).ok()?)))
            {
                let (source, new_hash) = match sources.entry(hash) {
                    std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
                    std::collections::hash_map::Entry::Vacant(unknown) => {
                        let cuts = self.cuts(text.as_bytes(), TextKind::Source);
                        let source = Source::new(text, self.finder.secrets.edits(cuts));
                        let new_hash = self.writer.source(&source.redacted)?;
                        unknown.insert((source, new_hash))
                    }
                };
                code.source = Some(*new_hash);
                source.adjust(&mut code);
            }
            fields::of_code(&mut code, |text, kind| self.scrub(text, kind, None));
            self.writer.code(code)?;
        }
        Ok(())
    }

    fn process(&mut self, trace: &Trace, info: &ProcessInfo) -> Result<()> {
        let mut copy = info.clone();
        let options = self.finder.option_values(&info.process.argv);
        fields::of_index(&mut copy, |text, kind| self.scrub(text, kind, None));
        for (index, cut) in options.into_iter().enumerate().filter(|(_, cut)| cut.is_some()) {
            copy.process.argv[index].clone_from(&info.process.argv[index]);
            self.scrub(&mut copy.process.argv[index], TextKind::Value, cut);
        }
        let id = self.writer.process_as(info.id, copy.process)?;

        let mut split = self.split_secrets(trace, info)?;
        let mut holders = self.finder.holders.remove(&info.id).unwrap_or_default();
        let (mut buffers, mut number) = (Buffers::default(), 0);
        let mut namespaces = Namespaces::new(trace, info);
        for chunk in &info.chunks {
            with_chunk(trace, chunk, |view| {
                number += 1;
                let later = split.split_off(&(number, 0));
                let mut placed = FxHashMap::from_iter(
                    mem::replace(&mut split, later)
                        .into_iter()
                        .map(|((_, offset), cuts)| (offset, cuts)),
                );
                let suspects = self.finder.suspects(view);
                if self.finder.needs_holders(chunk) {
                    let held =
                        holders.read(&self.finder.rules, &self.finder.slots, view, &suspects)?;
                    self.place(view, held, &mut placed);
                }
                let mut cuts = Vec::from_iter(view.texts.iter().map(|text| self.known_cuts(text)));
                for position in suspects {
                    cuts[position]
                        .extend(self.finder.shapes_in(view.texts[position], TextKind::Value));
                }
                let texts = Texts { view, cuts };
                namespaces.meet(view)?;
                if placed.is_empty() && texts.are_plain(&buffers, &mut namespaces)? {
                    let texts = self.texts(texts);
                    return Ok(self.writer.copy_chunk(id, trace, chunk, &texts)?);
                }
                let chunk = self.chunk(&texts, placed, &mut buffers, &mut namespaces)?;
                Ok(self.writer.chunk(id, &chunk)?)
            })?;
        }

        copy.fault.into_iter().try_for_each(|fault| self.writer.fault(id, fault))?;
        copy.fatal.into_iter().try_for_each(|fatal| self.writer.fatal(id, fatal))?;
        Ok(copy.exit.into_iter().try_for_each(|exit| self.writer.exit(id, exit))?)
    }

    /// Adds the cuts of the held texts that no search would find, by the offsets of their values.
    fn place(
        &mut self,
        view: &ChunkView<'_>,
        held: Vec<Held>,
        placed: &mut FxHashMap<usize, Vec<Cut>>,
    ) {
        let mut known = FxHashMap::default();
        for Held { offset, text, claim } in held {
            let cut = known.entry((text, claim)).or_insert_with(|| {
                let cut = self.finder.secrets.add_held(view.text(text), SecretKind::Named, claim);
                cut.filter(|cut| cut.secret >= Some(self.known) || cut.reach == Reach::There)
            });
            cut.iter().for_each(|cut| placed.entry(offset).or_default().push(cut.clone()));
        }
    }

    /// Finds the secrets that show only when pieces are joined.
    fn split_secrets(
        &mut self,
        trace: &Trace,
        info: &ProcessInfo,
    ) -> Result<BTreeMap<Place, Vec<Cut>>> {
        let (mut pieces, mut split) = (Pieces::default(), BTreeMap::<_, Vec<_>>::new());
        for chunk in &info.chunks {
            with_chunk(trace, chunk, |view| {
                pieces.read(view, |joined| {
                    for cut in self.cuts(&joined.text, TextKind::Value) {
                        for (index, (place, range)) in joined.parts(cut.range.clone()).enumerate() {
                            let secret = cut.secret.filter(|_| index == 0 || joined.is_bytearray);
                            split.entry(place).or_default().push(Cut { range, secret, ..cut });
                        }
                    }
                })
            })?;
        }
        Ok(split)
    }

    fn texts(&mut self, Texts { view, cuts }: Texts<'_, '_>) -> Vec<u8> {
        let mut texts = Encoder::new(Vec::new());
        for (text, cuts) in view.texts.iter().zip(cuts) {
            match cuts.is_empty() {
                true => texts.put(Token::Text(text)),
                false => texts.put(Token::Text(&apply(text, &self.finder.secrets.edits(cuts)))),
            }
        }
        texts.sink
    }

    /// `placed` has the cuts that apply to one value alone, by its offset.
    fn chunk(
        &mut self,
        texts: &Texts<'_, '_>,
        mut placed: FxHashMap<usize, Vec<Cut>>,
        Buffers { all: buffers, are_edited }: &mut Buffers,
        namespaces: &mut Namespaces<'_>,
    ) -> Result<Chunk> {
        let view = texts.view;
        let (summary, directory) = (view.summary.clone(), view.directory.clone());
        let mut table = TextTable { encoder: Encoder::new(Vec::new()), ids: FxHashMap::default() };
        let mut new_ids = vec![None; view.texts.len()];
        let original = (view.events)()?;
        let mut events = Encoder::new(Vec::with_capacity(original.len()));
        each_token(original, |token, values| {
            events.put(token);
            let grown = match token {
                Token::Snapshot {
                    object,
                    kind: kind @ (Kind::StrBuffer | Kind::BytesBuffer),
                    ..
                } => {
                    buffers.insert(
                        object,
                        Buffer { is_str: kind == Kind::StrBuffer, ..Buffer::default() },
                    );
                    Some(object)
                }
                Token::Set { object, part: Part::Items, .. }
                | Token::Splice { object, part: Part::Items, .. } => {
                    buffers.contains_key(&object).then_some(object)
                }
                _ => None,
            };
            for (index, &(offset, value)) in values.iter().enumerate() {
                let text = |id: TextId, kind: Option<TextKind>| {
                    let kind =
                        kind.unwrap_or_else(|| texts.kind((token, values, index), id, namespaces));
                    let own = (kind == TextKind::Value).then(|| placed.remove(&offset)).flatten();
                    let is_shared = own.is_none() && grown.is_none() && kind == TextKind::Value;
                    let shared = new_ids.get_mut(id.0 as usize).filter(|_| is_shared);
                    if let Some(&mut Some(new)) = shared {
                        return new;
                    }
                    let cuts = texts.cuts(id).iter().filter(|cut| applies(cut, kind)).cloned();
                    let edits =
                        self.finder.secrets.edits(own.into_iter().flatten().chain(cuts).collect());
                    if let Some(buffer) = grown.and_then(|object| buffers.get_mut(&object)) {
                        buffer.extend(view.text(id), &edits);
                        *are_edited |= !edits.is_empty();
                    }
                    let new = table.id(apply(view.text(id), &edits));
                    shared.into_iter().for_each(|known| *known = Some(new));
                    new
                };
                events.value(match fields::of_value(value, text) {
                    Value::Long { buffer, length } => {
                        let length =
                            buffers.get(&buffer).map_or(length, |it| it.new_length(length));
                        Value::Long { buffer, length }
                    }
                    other => other,
                });
            }
        })?;
        Ok(Chunk { summary, directory, events: events.sink, texts: table.encoder.sink })
    }
}
