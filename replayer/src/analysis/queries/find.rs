//! `find`: where a text or a number was stored, passed, returned or printed.

use serde::Serialize;
use ttd_format::object::Kind;
use ttd_format::{Cursor, Part, Step, TextId, Token, Value as Raw, label};

use super::printed::LineBytes;
use super::{Page, PageRow, QueryRun};
use crate::error::Result;
use crate::motion::writes;
use crate::render::{Shown, holder};
use crate::state::{PlacedStep, State};
use crate::store::{Chunk, Running, SLOTS};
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
}

struct Needle {
    text: String,
    integer: Option<i64>,
    float: Option<f64>,
}

impl Needle {
    /// Quotes make a number a text.
    fn new(typed: &str) -> Self {
        let unquote = |quote| typed.strip_circumfix(quote, quote);
        let text = ['"', '\''].into_iter().find_map(unquote).unwrap_or(typed).into();
        Self { text, integer: typed.parse().ok(), float: typed.parse().ok() }
    }

    fn is_in(&self, bytes: &[u8]) -> bool {
        // A label is not the program's text, so it is found only when it is sought whole.
        let needle = self.text.as_bytes();
        memchr::memmem::find_iter(bytes, needle).any(|start| {
            let end = start + needle.len();
            let mut labels = label::find_all(bytes).take_while(|label| label.start < end);
            labels.all(|label| label.end <= start || start <= label.start && label.end <= end)
        })
    }
}

impl QueryRun<'_> {
    pub(super) fn find(&self, typed: &str) -> Result<Page<Found>> {
        let needle = Needle::new(typed);
        let (mut hits, mut printed) = (self.hits(), self.hits());
        // Any of the first so many printed lines may fall in the window.
        printed.window.limit += std::mem::take(&mut printed.window.skip) as usize;
        self.lines(|line| {
            if needle.is_in(&line.bytes) {
                printed.offer(line.step, || line.clone());
            }
        })?;
        let mut lines = printed.kept.into_iter().peekable();
        let visit = |chunk| self.stores(chunk, &needle);
        self.each(self.steps(), visit, |stored| {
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
        self.page(hits, |state, hit| match hit {
            Occurrence::Printed(line) => {
                let text = inert(&line.text());
                let what = Found { holder: "prints".into(), text };
                Ok(PageRow { at: self.printer(state, line.step)?, what })
            }
            Occurrence::Stored(stored) => self.describe(state, stored),
        })
    }

    fn stores(&self, index: usize, needle: &Needle) -> Result<Vec<Stored>> {
        let chunk = self.timeline.chunk(index)?;
        let texts = Vec::from_iter(chunk.texts().map(|text| needle.is_in(text)));
        if needle.float.is_none() && !texts.contains(&true) {
            return Ok(Vec::new());
        }
        let has = |id: TextId| texts.get(id.0 as usize) == Some(&true);
        let (mut stores, mut sums) = (Vec::new(), Vec::new());
        // The next value's position, and the first that is the program's own.
        let (mut owner, mut position, mut first) = (None, 0, 0);
        chunk.outline(|now, token| {
            let here = || Stored {
                visible: now.step,
                chunk: index,
                owner: now.cursor,
                position: 0,
                value: Raw::Unbound,
                by: now.top(),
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
                return;
            };
            let fits = match value {
                Raw::Str(text) | Raw::Bytes(text) | Raw::Repr { repr: text, .. } => has(text),
                Raw::Int(number) => needle.integer == Some(number),
                Raw::Float(number) => needle.float == Some(number),
                _ => false,
            };
            if fits && position >= first {
                stores.extend(owner.map(|owner| Stored { position, value, ..owner }));
            }
            position += 1;
        })?;
        if stores.is_empty() && sums.is_empty() {
            return Ok(stores);
        }
        let mut state = State::new(self.timeline, chunk.steps.start)?;
        let mut news = Vec::new();
        for stored in stores {
            news.extend(self.is_news(&mut state, &chunk, &stored)?.then_some(stored));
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
            Token::Set { object, part, index } => holder(state, object, part, index as usize)?,
            Token::Splice { object, part, start, .. } => {
                holder(state, object, part, start as usize + position)?
            }
            Token::Snapshot { object, fields, .. } => match position.checked_sub(fields as usize) {
                Some(item) => holder(state, object, Part::Items, item)?,
                None => holder(state, object, Part::Fields, position)?,
            },
            _ => String::new(),
        };
        let step = match token.is_step() {
            true => visible,
            false => writes::line_of(self.timeline, stored.visible, stored.by, self.progress)?,
        };
        Ok(PageRow { at: PlacedStep::at(state, step)?, what: Found { holder, text } })
    }
}
