//! A decompressed chunk.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;
use ttd_format::trace::Texts;
use ttd_format::{Cursor, DecodeError, Decoder, Step, TextId, Token, Value as Raw};

use super::{Description, Value, parse_hex};
use crate::error::{Error, Result, check_size};

pub(crate) struct Chunk {
    /// Its position in the timeline.
    pub index: usize,
    pub steps: Range<Step>,
    events: Vec<u8>,
    texts: Texts,
    /// Each text as first used, so that values share it.
    shared: Vec<OnceLock<Arc<[u8]>>>,
    built: Mutex<Built>,
}

/// A value made of more text than this is built once, however often its chunk names it.
const BUILT_ONCE: usize = 64;

#[derive(Default)]
struct Built {
    /// By the texts of their class and of their content.
    values: FxHashMap<[Option<TextId>; 2], Value>,
    bytes: usize,
}

impl Chunk {
    pub fn new(index: usize, steps: Range<Step>, events: Vec<u8>, texts: Texts) -> Self {
        let shared = vec![OnceLock::new(); texts.iter().len()];
        Self { index, steps, events, texts, shared, built: Mutex::default() }
    }

    pub fn size(&self) -> usize {
        self.events.len() + 2 * self.texts.size() + size_of_val(self.shared.as_slice())
    }

    /// The bytes of its events.
    pub fn length(&self) -> usize {
        self.events.len()
    }

    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        self.texts.iter()
    }

    pub fn decoder(&self, cursor: Cursor) -> Decoder<'_> {
        Decoder::at(&self.events, cursor)
    }

    /// Visits each token that is not a value, with the next step's number and its own cursor.
    #[inline(always)]
    pub fn visit(&self, mut visit: impl FnMut(Token<'_>, Step, Cursor)) -> Result<(), DecodeError> {
        let (mut decoder, mut next_step) = (self.decoder(Cursor::default()), self.steps.start);
        while !decoder.is_at_end() {
            let cursor = decoder.cursor;
            // The common tokens have their own copies of `visit`, compiled for them alone.
            match decoder.token()? {
                Token::Value(_) => {}
                token @ Token::Line { .. } => {
                    visit(token, next_step, cursor);
                    next_step.0 = next_step.0.wrapping_add(1);
                }
                token @ (Token::Local { .. } | Token::LocalAdd { .. }) => {
                    visit(token, next_step, cursor)
                }
                token => {
                    visit(token, next_step, cursor);
                    next_step.0 = next_step.0.wrapping_add(token.is_step().into());
                }
            }
        }
        Ok(())
    }

    /// The token at `cursor`, with its values.
    pub fn read(&self, cursor: Cursor) -> Result<(Token<'_>, Vec<Value>)> {
        let mut decoder = self.decoder(cursor);
        let token = decoder.token()?;
        let values = (0..token.values()).map(|_| self.resolve(decoder.value()?));
        Ok((token, values.collect::<Result<_>>()?))
    }

    /// One of the values of the token at `cursor`; unbound if it has fewer.
    #[inline]
    pub fn value(&self, cursor: Cursor, position: usize) -> Result<Raw> {
        let mut decoder = self.decoder(cursor);
        if decoder.token()?.values() <= position as u64 {
            return Ok(Raw::Unbound);
        }
        (0..position).try_for_each(|_| decoder.value().map(drop))?;
        Ok(decoder.value()?)
    }

    /// Frees a value from this chunk's texts.
    #[inline(always)]
    pub fn resolve(&self, raw: Raw) -> Result<Value> {
        match raw {
            Raw::Int(number) => Ok(Value::Int(number)),
            Raw::Object(object) => Ok(Value::Object(object)),
            _ => self.resolve_any(raw),
        }
    }

    fn resolve_any(&self, raw: Raw) -> Result<Value> {
        let key = match raw {
            Raw::BigInt(hex) => [None, Some(hex)],
            Raw::Repr { class, repr } => [Some(class), Some(repr)],
            Raw::Foreign { class } => [Some(class), None],
            _ => return self.build(raw),
        };
        let size = key.iter().filter_map(|&id| self.texts.get(id?)).map(<[u8]>::len).sum();
        if (..=BUILT_ONCE).contains(&size) {
            return self.build(raw);
        }
        let mut built = self.built.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = built.values.get(&key) {
            return Ok(value.clone());
        }
        check_size(built.bytes + size, "a chunk's values")?;
        let value = self.build(raw)?;
        built.bytes += size;
        built.values.insert(key, value.clone());
        Ok(value)
    }

    fn build(&self, raw: Raw) -> Result<Value> {
        let name = |id| self.text(id).map(String::from_utf8_lossy);
        Ok(match raw {
            Raw::Unbound => Value::Unbound,
            Raw::None => Value::None,
            Raw::Bool(truth) => Value::Bool(truth),
            Raw::Int(number) => Value::Int(number),
            Raw::Float(number) => Value::Float(number),
            Raw::BigInt(hex) => Value::BigInt(Arc::new(
                parse_hex(self.text(hex)?).ok_or(Error::Malformed("an integer is malformed"))?,
            )),
            Raw::Str(text) => Value::Str(self.shared(text)?),
            Raw::Bytes(text) => Value::Bytes(self.shared(text)?),
            Raw::Long { buffer, length } => Value::Long { buffer, length },
            Raw::Repr { class, repr } => Value::Described(Arc::new(Description {
                class: name(class)?.into(),
                repr: name(repr)?.into(),
            })),
            Raw::Foreign { class } => Value::Foreign(name(class)?.into()),
            Raw::Object(object) => Value::Object(object),
        })
    }

    pub fn text(&self, id: TextId) -> Result<&[u8]> {
        self.texts.get(id).ok_or(Error::Malformed("a text is missing"))
    }

    fn shared(&self, id: TextId) -> Result<Arc<[u8]>> {
        let text = self.text(id)?;
        Ok(Arc::clone(self.shared[id.0 as usize].get_or_init(|| text.into())))
    }
}
