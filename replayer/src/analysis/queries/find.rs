//! `find`: where a text or a number was stored, passed, returned or printed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::Serialize;
use ttd_format::object::{Kind, field};
use ttd_format::trace::IdSet;
use ttd_format::{Cursor, ObjectId, Part, Step, TextId, Token, Value as Raw, label};

use super::hidden::{self, Cuts};
use super::needle::Needle;
use super::printed::LineBytes;
use super::{Page, PageRow, QueryRun};
use crate::error::Result;
use crate::motion::writes;
use crate::render::{Shown, holder, is_table};
use crate::search::gaps::{GapCause, overlap};
use crate::state::{PlacedStep, State, element};
use crate::store::{Chunk, Object, Running, SLOTS, Value, parse_hex};
use crate::text::inert;

#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// What held it: a name, `returns`, `prints`, `in list` and the like.
    pub holder: String,
    /// Safe to print.
    pub text: String,
}

enum Occurrence {
    Printed(LineBytes),
    Stored(Stored),
}

#[derive(Clone, Copy)]
struct Stored {
    visible: Step,
    chunk: usize,
    /// The token that the value belongs to, and the value's position among that token's.
    owner: Cursor,
    position: u32,
    value: Raw,
    by: Option<Running>,
    fit: Fit,
}

#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Exact,
    /// If it is an element of an array of single precision.
    AsSingle,
    /// If the pieces before it, in a long text or a bytearray, end with the rest.
    AsEnd,
}

/// What a chunk has to tell.
enum Finding {
    Stored(Stored),
    /// What is sought may be hidden at these steps.
    Hidden(GapCause, std::ops::Range<Step>),
}

struct Search {
    needle: Needle,
    /// The long texts and bytearrays.
    pieced: IdSet,
    may_have_labels: bool,
    /// The earliest step at which something is known to be cut. Later ones need not be looked for.
    first_cut: AtomicU64,
}

impl QueryRun<'_> {
    pub(super) fn find(&self, typed: &str) -> Result<Page<Found>> {
        let mut pieced = IdSet::default();
        for chunk in 0..self.timeline.process().chunks.len() {
            // Damage fails the scan, if that gets so far.
            self.timeline.directory(chunk).iter().for_each(|it| pieced.add(&it.pieced));
        }
        let may_have_labels = hidden::may_have_labels(self.timeline);
        let first_cut = AtomicU64::new(u64::MAX);
        let search = Search { needle: Needle::new(typed), pieced, may_have_labels, first_cut };
        let (needle, steps) = (&search.needle, overlap(&self.steps(), &self.timeline.steps()));
        let mut gaps = hidden::doubts(self.timeline, &steps);
        gaps.join(self.dropped_text());
        let (mut hits, mut printed) = (self.hits(), self.hits());
        // Any of the first so many printed lines may fall in the window.
        printed.window.limit += std::mem::take(&mut printed.window.skip) as usize;
        self.lines(|line| {
            if needle.is_in(&line.bytes) {
                printed.offer(line.step, || line.clone());
            }
        })?;
        let mut lines = printed.kept.into_iter().peekable();
        let visit = |chunk| self.findings(chunk, &search);
        self.each(self.steps(), visit, |finding| {
            let stored = match finding {
                Finding::Stored(stored) => stored,
                Finding::Hidden(cause, hidden) => {
                    gaps.add(cause, overlap(&hidden, &steps));
                    return true;
                }
            };
            while let Some(line) = lines.next_if(|line| line.step < stored.visible) {
                hits.offer(line.step, || Occurrence::Printed(line));
            }
            hits.offer(stored.by.and_then(|by| by.line).unwrap_or(stored.visible), || {
                Occurrence::Stored(stored)
            });
            hits.wants_more()
        })?;
        lines.for_each(|line| _ = hits.offer(line.step, || Occurrence::Printed(line)));
        hits.more += printed.more;
        let mut page = self.page(hits, |state, hit| match hit {
            Occurrence::Printed(line) => {
                let text = inert(&line.text());
                let what = Found { holder: "prints".into(), text };
                Ok(PageRow { at: self.printer(state, line.step)?, what })
            }
            Occurrence::Stored(stored) => self.describe(state, stored),
        })?;
        page.gaps.join(gaps);
        Ok(page)
    }

    fn findings(&self, index: usize, search: &Search) -> Result<Vec<Finding>> {
        let (chunk, mut cuts) = (self.timeline.chunk(index)?, Cuts::default());
        let mut findings = Vec::new();
        let has_label = if search.may_have_labels { label::is_in } else { label::is_environment };
        // A label that is sought is no secret to hide anything.
        if !label::is_in(search.needle.text.as_bytes()) && chunk.texts().any(has_label) {
            findings.push(Finding::Hidden(GapCause::Redacted, chunk.steps.clone()));
        }
        let seeks_cuts = chunk.steps.start.0 < search.first_cut.load(Relaxed);
        let stores = self.stores(&chunk, search, seeks_cuts.then_some(&mut cuts))?;
        if let Some(cut) = cuts.found(self.timeline, &chunk)? {
            search.first_cut.fetch_min(cut.0, Relaxed);
            let rest = cut.min(self.timeline.last_step())..self.timeline.steps().end;
            findings.push(Finding::Hidden(GapCause::Omitted, rest));
        }
        findings.extend(stores.into_iter().map(Finding::Stored));
        Ok(findings)
    }

    fn stores(
        &self,
        chunk: &Chunk,
        Search { needle, pieced, .. }: &Search,
        mut cuts: Option<&mut Cuts>,
    ) -> Result<Vec<Stored>> {
        let texts = Vec::from_iter(chunk.texts().map(|text| needle.is_in(text)));
        let directory = self.timeline.directory(chunk.index)?;
        let has_pieces =
            !directory.pieced.is_empty() || directory.changed.iter().any(|id| pieced.contains(id));
        let may_span = has_pieces && chunk.texts().any(|text| needle.may_end_in(text));
        if needle.is_only_text() && !texts.contains(&true) && !may_span && cuts.is_none() {
            return Ok(Vec::new());
        }
        let has = |id: TextId| texts.get(id.0 as usize) == Some(&true);
        let text = |id| chunk.text(id).unwrap_or_default();
        let (mut stores, mut sums) = (Vec::new(), Vec::new());
        // The next value's position, and the first that is the program's own.
        let (mut owner, mut position, mut first) = (None, 0, 0);
        let mut head = Token::Pop;
        chunk.outline(|now, token| {
            let here = || Stored {
                visible: now.step,
                chunk: chunk.index,
                owner: now.cursor,
                position: 0,
                value: Raw::Unbound,
                by: now.top(),
                fit: Fit::Exact,
            };
            let Token::Value(value) = token else {
                let own = match token {
                    Token::Call { .. } => Some(SLOTS as u32),
                    Token::Snapshot { kind: Kind::Class | Kind::Module, .. } => None,
                    Token::Snapshot { .. } | Token::Set { .. } | Token::Splice { .. } => Some(0),
                    Token::Local { .. } | Token::Return { .. } | Token::Yield { .. } => Some(0),
                    Token::LocalAdd { slot, .. } if needle.integer.is_some() => {
                        return sums.push((here(), slot));
                    }
                    _ => None,
                };
                (owner, position, first) = (own.map(|_| here()), 0, own.unwrap_or(0));
                head = heap_token(token);
                return;
            };
            if let Some(cuts) = &mut cuts {
                cuts.see(chunk, now.step, head, position, value);
            }
            let exact = |fits: bool| fits.then_some(Fit::Exact);
            let fit = match value {
                Raw::Str(id) | Raw::Bytes(id) => exact(has(id)).or_else(|| {
                    let is_piece = || element_of(head, 0).is_some_and(|it| pieced.contains(it.0.0));
                    (may_span && is_piece() && needle.may_end_in(text(id))).then_some(Fit::AsEnd)
                }),
                Raw::Repr { class, repr } => exact(
                    (has(repr) || !needle.is_only_text())
                        && needle.is_described_by(text(class), text(repr)),
                ),
                Raw::Int(number) => exact(needle.integer == Some(number)),
                Raw::BigInt(hex) => exact(
                    needle.big_integer.is_some() && needle.big_integer == parse_hex(text(hex)),
                ),
                Raw::Float(number) => exact(needle.is_float(number))
                    .or(needle.is_single(number).then_some(Fit::AsSingle)),
                Raw::Bool(truth) => exact(needle.constant == Some(Some(truth))),
                Raw::None => exact(needle.constant == Some(None)),
                _ => None,
            };
            if let Some(fit) = fit.filter(|_| position >= first) {
                stores.extend(owner.map(|owner| Stored { position, value, fit, ..owner }));
            }
            position += 1;
        })?;
        if stores.is_empty() && sums.is_empty() {
            return Ok(stores);
        }
        let mut state = State::new(self.timeline, chunk.steps.start)?;
        // One state stays before each change and one after, so that both only move forwards.
        let (mut after, mut news) = (state.fork(), Vec::new());
        for stored in stores {
            let is_row = self.is_news(&mut state, chunk, &stored)?
                && self.is_programs_own(&mut after, chunk, &stored, needle)?;
            news.extend(is_row.then_some(stored));
        }
        let wanted = needle.integer.map_or(Raw::Unbound, Raw::Int);
        for (stored, slot) in sums.into_iter().filter(|(it, _)| it.visible < chunk.steps.end) {
            state.seek(stored.visible)?;
            let mut stack = state.machine.strand.stack.iter().rev();
            let frame = stack.find(|frame| stored.by.is_some_and(|by| by.frame == frame.id));
            if frame.and_then(|frame| frame.variables.get(SLOTS + slot as usize)) == Some(&wanted) {
                news.push(Stored { value: wanted, ..stored });
            }
        }
        news.sort_by_key(|stored| stored.owner.offset);
        Ok(news)
    }

    /// False for what a later snapshot of an object merely repeats, and for a class's own names.
    fn is_news(&self, state: &mut State, chunk: &Chunk, stored: &Stored) -> Result<bool> {
        let (object, is_whole) = match chunk.decoder(stored.owner).token()? {
            Token::Snapshot { object, .. } => (object, true),
            Token::Splice { object, part: Part::Items, .. } => (object, false),
            _ => return Ok(true),
        };
        if stored.visible <= self.timeline.steps().start {
            return Ok(true);
        }
        state.seek(Step(stored.visible.0 - 1))?;
        let (before, value) = (state.object(object)?, chunk.resolve(stored.value)?);
        let was_there = || before.fields.contains(&value) || before.items.contains(&value);
        Ok(before.kind != Kind::Class && !(is_whole && was_there()))
    }

    /// False where an object's kind shows that the value only describes it, or stands for another.
    fn is_programs_own(
        &self,
        state: &mut State,
        chunk: &Chunk,
        stored: &Stored,
        needle: &Needle,
    ) -> Result<bool> {
        let token = chunk.decoder(stored.owner).token()?;
        let Some((id, part, index)) = element_of(token, stored.position) else {
            return Ok(stored.fit == Fit::Exact);
        };
        let is_value_field = (part, index) == (Part::Fields, field::VALUE);
        let is_native = matches!(token, Token::Snapshot { kind: Kind::Other, .. });
        if stored.fit == Fit::Exact && !is_value_field && !is_native {
            return Ok(true);
        }
        state.seek(stored.visible.min(self.timeline.last_step()))?;
        let view = state.view_object(id)?;
        let is_grid = element::shape(&view).is_some();
        let table = element::Table::of(&view).filter(|_| is_grid && is_table(&view));
        let dtype = match (&table, part) {
            (Some(table), Part::Items) => match (index / table.width, index % table.width) {
                // Labels are the program's, unlike the width and the dtypes.
                (0, 0) | (1, _) => return Ok(false),
                (0, _) => String::new(),
                (_, column) => table.dtype(column),
            },
            (_, Part::Items) => element::dtype(&view).unwrap_or_default(),
            _ => String::new(),
        };
        Ok(match (stored.fit, view.kind()) {
            (Fit::AsEnd, _) => part == Part::Items && ends_in(needle, &view.object, index),
            (Fit::AsSingle, _) => dtype == "float32",
            (_, Kind::Scalar | Kind::Cell) => true,
            _ if is_value_field => !needle.is_numeral,
            _ if is_grid && part == Part::Fields => false,
            // Times are logged as counts, and complex numbers as text.
            _ => !["datetime", "timedelta", "complex"].iter().any(|it| dtype.starts_with(it)),
        })
    }

    fn describe(&self, state: &mut State, stored: Stored) -> Result<PageRow<Found>> {
        let chunk = self.timeline.chunk(stored.chunk)?;
        let visible = stored.visible.min(self.timeline.last_step());
        state.seek(visible)?;
        let text = Shown::brief(state, &chunk.resolve(stored.value)?)?.text;
        let variable = |slot: usize| -> Result<String> {
            let code = stored.by.map(|by| self.timeline.code(by.code)).transpose()?;
            let slot = code.and_then(|code| code.slots.get(slot));
            Ok(format!("{} =", slot.map_or("?", |slot| &slot.name)))
        };
        let (token, position) = (chunk.decoder(stored.owner).token()?, stored.position as usize);
        let holder = match token {
            Token::Return { .. } => "returns".into(),
            Token::Yield { .. } => "yields".into(),
            Token::Call { .. } => format!("argument {}", variable(position - SLOTS)?),
            Token::Local { slot } | Token::LocalAdd { slot, .. } => variable(slot as usize)?,
            _ => match element_of(token, stored.position) {
                Some((object, part, index)) => holder(state, object, part, index)?,
                None => String::new(),
            },
        };
        let step = match token.is_step() {
            true => visible,
            false => writes::line_of(self.timeline, stored.visible, stored.by, self.progress)?,
        };
        Ok(PageRow { at: PlacedStep::at(state, step)?, what: Found { holder, text } })
    }
}

/// The token if it changes an object, and otherwise one that has no values.
#[inline(always)]
fn heap_token(token: Token<'_>) -> Token<'static> {
    match token {
        Token::Set { object, part, index } => Token::Set { object, part, index },
        Token::Splice { object, part, start, removed, count } => {
            Token::Splice { object, part, start, removed, count }
        }
        Token::Snapshot { object, kind, shallow, fields, items } => {
            Token::Snapshot { object, kind, shallow, fields, items }
        }
        _ => Token::Pop,
    }
}

/// Where in which object a token puts one of its values.
fn element_of(token: Token<'_>, position: u32) -> Option<(ObjectId, Part, usize)> {
    let position = position as usize;
    Some(match token {
        Token::Set { object, part, index } => (object, part, index as usize),
        Token::Splice { object, part, start, .. } => (object, part, start as usize + position),
        Token::Snapshot { object, fields, .. } => match position.checked_sub(fields as usize) {
            Some(item) => (object, Part::Items, item),
            None => (object, Part::Fields, position),
        },
        _ => return None,
    })
}

/// Whether the needle starts in earlier pieces of a text, and ends in this one.
fn ends_in(needle: &Needle, text: &Object, index: usize) -> bool {
    let piece = |index| match text.item(index) {
        Value::Str(bytes) | Value::Bytes(bytes) => &bytes[..],
        _ => &[],
    };
    let length = needle.text.len();
    let earlier = (0..index.min(text.items.len())).rev().flat_map(|it| piece(it).iter().rev());
    let mut joined = Vec::from_iter(earlier.take(length).copied());
    joined.reverse();
    let seam = joined.len();
    joined.extend(piece(index).iter().take(length));
    needle.spans(&joined, seam)
}
