//! Copies a trace, with labels in place of its secrets.

use std::collections::{BTreeMap, HashMap};
use std::io::{Read, Seek, Write};
use std::mem;

use rustc_hash::FxHashMap;
use ttd_format::meta::{Code, Fatal, Process};
use ttd_format::object::Kind;
use ttd_format::trace::{Chunk, ProcessInfo, Redaction, Trace, Writer};
use ttd_format::{Encoder, ObjectId, Part, TextId, Token, Value};

use crate::chunk_view::{ChunkView, each_token, meets, with_chunk};
use crate::cut::{Cut, Edit, apply};
use crate::error::Result;
use crate::finder::Finder;
use crate::matcher::Matcher;
use crate::patterns::is_sought;
use crate::pieces::{Pieces, Place};
use crate::shapes::{self, Syntax};
use crate::source::Source;

pub fn rewrite<W: Read + Write + Seek>(
    mut finder: Finder,
    trace: &Trace,
    file: W,
) -> Result<(W, Redaction)> {
    finder.catch_up(trace)?;
    let known = finder.secrets.count();
    let matcher = Matcher::new(&finder.secrets, 0..known);
    let mut copy = Rewriter { finder, matcher, known, writer: Writer::new(file)? };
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
    writer: Writer<W>,
}

/// How a long text's lengths change, in characters or bytes.
#[derive(Default)]
struct Buffer {
    is_str: bool,
    length: u64,
    /// The start, end and new length of each edit.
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
            self.edits.push((start, self.length, label.len() as u64));
        }
        self.length += units(&piece[done..]);
    }

    /// A text that ends inside a secret gets the whole label.
    fn new_length(&self, length: u64) -> u64 {
        let edits = self.edits.iter().take_while(|(start, ..)| *start < length);
        edits.fold(length, |new, &(start, end, label)| {
            (new - (end.min(length) - start)).saturating_add(label)
        })
    }
}

#[derive(Default)]
struct Buffers {
    all: FxHashMap<ObjectId, Buffer>,
    are_edited: bool,
}

/// Whether a chunk's events stay right if each of its texts is replaced where it stands.
fn has_plain_texts(view: &ChunkView<'_>, cuts: &[Vec<Cut>], buffers: &Buffers) -> bool {
    let may_be_integer = |text: &[u8]| text.starts_with(b"0x") || text.starts_with(b"-0x");
    view.directory.pieced.is_empty()
        && !buffers.are_edited
        && !meets(&view.directory.changed, &buffers.all)
        && view.texts.iter().zip(cuts).all(|(text, cuts)| cuts.is_empty() || !may_be_integer(text))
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
    fn cuts(&mut self, text: &[u8], syntax: Syntax) -> Vec<Cut> {
        let mut cuts = self.finder.secrets.add_shapes(&self.finder.rules, text, syntax);
        cuts.extend(self.known_cuts(text));
        cuts
    }

    fn known_cuts(&self, text: &[u8]) -> Vec<Cut> {
        let mut cuts = self.matcher.find(text);
        self.finder.secrets.find_unlisted(text, &mut cuts);
        cuts
    }

    fn scrub_with(&mut self, text: &mut String, known: Option<Cut>) {
        let mut cuts = self.cuts(text.as_bytes(), Syntax::Data);
        cuts.extend(known);
        if !cuts.is_empty() {
            *text =
                String::from_utf8_lossy(&apply(text.as_bytes(), &self.finder.secrets.edits(cuts)))
                    .into();
        }
    }

    fn scrub<'t>(&mut self, texts: impl IntoIterator<Item = &'t mut String>) {
        texts.into_iter().for_each(|text| self.scrub_with(text, None));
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
                        let cuts = self.cuts(text.as_bytes(), Syntax::Source);
                        let source = Source::new(text, self.finder.secrets.edits(cuts));
                        let new_hash = self.writer.source(&source.redacted())?;
                        unknown.insert((source, new_hash))
                    }
                };
                code.source = Some(*new_hash);
                source.adjust(&mut code);
            }
            let Code { file, module, qualname, slots, names, constants, .. } = &mut code;
            self.scrub([file, module, qualname].into_iter().chain(names).chain(constants));
            self.scrub(slots.iter_mut().map(|slot| &mut slot.name));
            self.writer.code(code)?;
        }
        Ok(())
    }

    fn process(&mut self, trace: &Trace, info: &ProcessInfo) -> Result<()> {
        let mut process = info.process.clone();
        let Process { argv, executable, directory, .. } = &mut process;
        let options = self.finder.option_values(argv);
        argv.iter_mut().zip(options).for_each(|(argument, cut)| self.scrub_with(argument, cut));
        self.scrub([executable, directory]);
        let id = self.writer.process_as(info.id, process)?;

        let mut split = self.split_secrets(trace, info)?;
        let mut holders = self.finder.holders.remove(&info.id).unwrap_or_default();
        let (mut buffers, mut number) = (Buffers::default(), 0);
        for chunk in &info.chunks {
            with_chunk(trace, chunk, |view| {
                number += 1;
                let later = split.split_off(&(number, 0));
                let mut placed = FxHashMap::from_iter(
                    mem::replace(&mut split, later)
                        .into_iter()
                        .map(|((_, offset), cuts)| (offset, cuts)),
                );
                if self.finder.needs_holders(chunk) {
                    for (offset, text) in
                        holders.read(&self.finder.rules, &self.finder.slots, view, true)?
                    {
                        let text = view.text(text);
                        let cut = self.finder.secrets.add_held(text).filter(|cut| {
                            cut.secret >= Some(self.known) || !is_sought(&text[cut.range.clone()])
                        });
                        cut.into_iter().for_each(|cut| placed.entry(offset).or_default().push(cut));
                    }
                }
                let cuts = self.cuts_in(view);
                if placed.is_empty() && has_plain_texts(view, &cuts, &buffers) {
                    let texts = self.texts(view, cuts);
                    return Ok(self.writer.copy_chunk(id, trace, chunk, &texts)?);
                }
                let chunk = self.chunk(view, &cuts, placed, &mut buffers)?;
                Ok(self.writer.chunk(id, &chunk)?)
            })?;
        }

        if let Some(mut fault) = info.fault.clone() {
            self.scrub([&mut fault]);
            self.writer.fault(id, fault)?;
        }
        if let Some(mut fatal) = info.fatal.clone() {
            let Fatal { backtrace, scene, .. } = &mut fatal;
            let calls =
                scene.calls.iter_mut().flat_map(|call| [&mut call.file, &mut call.function]);
            self.scrub(calls.chain(backtrace));
            self.writer.fatal(id, fatal)?;
        }
        Ok(info.exit.into_iter().try_for_each(|exit| self.writer.exit(id, exit))?)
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
                    for cut in self.cuts(&joined.text, Syntax::Data) {
                        for (index, (place, range)) in joined.parts(cut.range).enumerate() {
                            let secret = cut.secret.filter(|_| index == 0 || joined.is_bytearray);
                            split.entry(place).or_default().push(Cut { range, secret });
                        }
                    }
                })
            })?;
        }
        Ok(split)
    }

    /// The cuts of each of a chunk's texts.
    fn cuts_in(&mut self, view: &ChunkView<'_>) -> Vec<Vec<Cut>> {
        // Most chunks have no shapes, and one search of a long text is quicker than many of short ones.
        let all = view.texts.join(&b'\n');
        let has_shapes = shapes::may_be_in(&self.finder.rules, &all);
        let cuts = view.texts.iter().map(|text| match has_shapes {
            true => self.cuts(text, Syntax::Data),
            false => self.known_cuts(text),
        });
        cuts.collect()
    }

    fn texts(&mut self, view: &ChunkView<'_>, cuts: Vec<Vec<Cut>>) -> Vec<u8> {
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
        view: &ChunkView<'_>,
        cuts: &[Vec<Cut>],
        mut placed: FxHashMap<usize, Vec<Cut>>,
        Buffers { all: buffers, are_edited }: &mut Buffers,
    ) -> Result<Chunk> {
        let (summary, directory) = (view.summary.clone(), view.directory.clone());
        let mut table = TextTable { encoder: Encoder::new(Vec::new()), ids: FxHashMap::default() };
        let mut new_ids = vec![None; cuts.len()];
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
            for &(offset, value) in values {
                let mut text = |id: TextId| {
                    let (index, own) = (id.0 as usize, placed.remove(&offset));
                    let is_shared = own.is_none() && grown.is_none();
                    if let Some(&Some(new)) = new_ids.get(index).filter(|_| is_shared) {
                        return new;
                    }
                    let all = own
                        .into_iter()
                        .flatten()
                        .chain(cuts.get(index).into_iter().flatten().cloned());
                    let edits = self.finder.secrets.edits(all.collect());
                    if let Some(buffer) = grown.and_then(|object| buffers.get_mut(&object)) {
                        buffer.extend(view.text(id), &edits);
                        *are_edited |= !edits.is_empty();
                    }
                    let new = table.id(apply(view.text(id), &edits));
                    new_ids
                        .get_mut(index)
                        .filter(|_| is_shared)
                        .into_iter()
                        .for_each(|known| *known = Some(new));
                    new
                };
                events.value(match value {
                    Value::Str(id) => Value::Str(text(id)),
                    Value::Bytes(id) => Value::Bytes(text(id)),
                    Value::Repr { class, repr } => {
                        Value::Repr { class: text(class), repr: text(repr) }
                    }
                    Value::Foreign { class } => Value::Foreign { class: text(class) },
                    Value::BigInt(id) => Value::BigInt(table.id(view.text(id).to_vec())),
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
