//! Tokens as bytes: a tag, then the token's numbers as LEB128 varints.
//!
//! Signed numbers are zigzag coded. An object id is written as `id << 1`, or, when it is near
//! the id of the chunk's latest snapshot, as `(difference + 32) << 1 | 1`, so that code which
//! keeps making new objects repeats its bytes and compresses well.

use crate::object::Kind;
use crate::{
    CodeId, Ending, FrameId, ObjectId, Part, Step, StrandId, Stream, TextId, Token, Value,
};

/// No token takes more bytes than this, the payload of a text or announcement aside.
pub const TOKEN_ROOM: usize = 64;

const NEAR: u64 = 64;

mod tag {
    pub const LINE: u8 = 0;
    pub const CALL: u8 = 1;
    pub const RESUME: u8 = 2;
    pub const RETURN: u8 = 3;
    pub const YIELD: u8 = 4;
    pub const UNWIND: u8 = 5;
    pub const RAISE: u8 = 6;
    pub const CHUNK: u8 = 7;
    pub const STRAND: u8 = 8;
    pub const FRAME: u8 = 9;
    pub const PUSH: u8 = 10;
    pub const POP: u8 = 11;
    pub const OUTSIDE: u8 = 12;
    pub const OUTSIDE_AGAIN: u8 = 13;
    pub const NATIVE: u8 = 14;
    pub const TASK: u8 = 15;
    pub const LOCAL: u8 = 16;
    pub const LOCAL_ADD: u8 = 17;
    pub const SNAPSHOT: u8 = 18;
    pub const SET_FIELD: u8 = 19;
    pub const SET_ITEM: u8 = 20;
    pub const SPLICE_FIELDS: u8 = 21;
    pub const SPLICE_ITEMS: u8 = 22;
    pub const DRIFT: u8 = 23;
    pub const SWEPT: u8 = 24;
    pub const UNCHECKED: u8 = 25;
    pub const STDOUT: u8 = 26;
    pub const STDERR: u8 = 27;
    pub const MARK: u8 = 28;
    pub const UNCAUGHT: u8 = 29;
    pub const FINISHED: u8 = 30;
    pub const EXITED: u8 = 31;
    pub const GAVE_UP: u8 = 32;
    pub const TEXT: u8 = 33;
    pub const META: u8 = 34;

    pub const UNBOUND: u8 = 64;
    pub const NONE: u8 = 65;
    pub const FALSE: u8 = 66;
    pub const TRUE: u8 = 67;
    pub const INT: u8 = 68;
    pub const FLOAT: u8 = 69;
    pub const BIG_INT: u8 = 70;
    pub const STR: u8 = 71;
    pub const BYTES: u8 = 72;
    pub const LONG: u8 = 73;
    pub const REPR: u8 = 74;
    pub const FOREIGN: u8 = 75;
    pub const OBJECT: u8 = 76;
    /// The tags from here up are the integers from 0 to 127.
    pub const SMALL_INT: u8 = 128;
}

/// Where an [`Encoder`] writes.
pub trait Sink {
    /// Lets `fill` write up to [`TOKEN_ROOM`] bytes, and keeps as many as it returns.
    fn write(&mut self, fill: impl FnOnce(&mut [u8; TOKEN_ROOM]) -> usize);
    fn write_all(&mut self, bytes: &[u8]);
}

impl Sink for Vec<u8> {
    fn write(&mut self, fill: impl FnOnce(&mut [u8; TOKEN_ROOM]) -> usize) {
        write_through_buffer(self, fill);
    }

    fn write_all(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// A few short tokens, encoded once to be written many times.
#[derive(Clone, Copy, Default)]
pub struct Prepared {
    /// Two words, so that a copy travels in registers.
    words: [u64; 2],
    length: u8,
}

impl Prepared {
    /// What follows `from` in the `Call` of a function, up to its first slot.
    pub fn rest_of_call(code: CodeId, count: u32, globals: ObjectId) -> Option<Self> {
        // With no snapshot near, the id is written whole.
        let mut encoder = Encoder { sink: Vec::new(), near_from: u64::MAX / 2 };
        encoder.put(Token::Call { code, from: 0, count });
        encoder.value(Value::Object(globals));
        encoder.value(Value::Unbound);
        let (mut prepared, rest) = (Self::default(), &encoder.sink[2..]);
        (rest.len() <= size_of_val(&prepared.words)).then(|| {
            prepared.write_all(rest);
            prepared
        })
    }
}

impl Sink for Prepared {
    fn write(&mut self, fill: impl FnOnce(&mut [u8; TOKEN_ROOM]) -> usize) {
        write_through_buffer(self, fill);
    }

    /// Panics past 16 bytes.
    fn write_all(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.words[usize::from(self.length / 8)] |= u64::from(byte) << (self.length % 8 * 8);
            self.length += 1;
        }
    }
}

fn write_through_buffer(sink: &mut impl Sink, fill: impl FnOnce(&mut [u8; TOKEN_ROOM]) -> usize) {
    let mut room = [0; TOKEN_ROOM];
    let length = fill(&mut room);
    sink.write_all(&room[..length]);
}

/// The first of the ids that are near a snapshot's.
#[inline(always)]
fn near_from(snapshot: ObjectId) -> u64 {
    snapshot.0.wrapping_sub(NEAR / 2)
}

fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

/// Writes a varint at `at`, and returns where it ends.
#[inline(always)]
fn put_number(room: &mut [u8; TOKEN_ROOM], mut at: usize, mut number: u64) -> usize {
    // The remainders cost less than bounds checks, and never wrap.
    if number < 1 << 7 {
        room[at % TOKEN_ROOM] = number as u8;
        return at + 1;
    }
    std::hint::cold_path();
    if number < 1 << 14 && at < TOKEN_ROOM - 2 {
        let spread = number + (number & !0x7f) + 0x80;
        room[at..at + 2].copy_from_slice(&(spread as u16).to_le_bytes());
        return at + 2;
    }
    if number < 1 << 21 && at < TOKEN_ROOM - 4 {
        let spread = number + (number & !0x7f) + 2 * (number & !0x3fff) + 0x8080;
        room[at..at + 4].copy_from_slice(&(spread as u32).to_le_bytes());
        return at + 3;
    }
    while number >= 0x80 {
        room[at % TOKEN_ROOM] = number as u8 | 0x80;
        number >>= 7;
        at += 1;
    }
    room[at % TOKEN_ROOM] = number as u8;
    at + 1
}

/// A tag and its numbers. Each token is first made into one, so that a caller inlines the writing
/// of numbers once. A copy for each kind of token would triple the recorder's build time.
struct Head {
    tag: u8,
    count: usize,
    numbers: [u64; 4],
}

impl Head {
    #[inline(always)]
    fn new<const N: usize>(tag: u8, given: [u64; N]) -> Self {
        let mut numbers = [0; 4];
        numbers[..N].copy_from_slice(&given);
        Self { tag, count: N, numbers }
    }
}

pub struct Encoder<S> {
    pub sink: S,
    near_from: u64,
}

impl<S: Sink> Encoder<S> {
    pub fn new(sink: S) -> Self {
        Self { sink, near_from: 0 }
    }

    /// Carries on into a sink that `lend` borrows from this one, for tokens that are no
    /// `Snapshot`, `Chunk`, `Text` or `Meta`.
    #[inline(always)]
    pub fn through<'a, T>(
        &'a mut self,
        lend: impl FnOnce(&'a mut S) -> Option<T>,
    ) -> Option<Encoder<T>> {
        Some(Encoder { near_from: self.near_from, sink: lend(&mut self.sink)? })
    }

    /// Always inlined, so that a call with a known token compiles to a few stores.
    #[inline(always)]
    pub fn put(&mut self, token: Token<'_>) {
        use tag::*;
        let head = match token {
            Token::Line { at } => Head::new(LINE, [at.into()]),
            Token::Call { code, from, count } => {
                Head::new(CALL, [from.into(), code.0.into(), count.into()])
            }
            Token::Resume { frame, from, at } => {
                Head::new(RESUME, [frame.0, from.into(), at.into()])
            }
            Token::Return { at } => Head::new(RETURN, [at.into()]),
            Token::Yield { at } => Head::new(YIELD, [at.into()]),
            Token::Unwind { at } => Head::new(UNWIND, [at.into()]),
            Token::Raise { at } => Head::new(RAISE, [at.into()]),
            Token::Chunk { first_step, next_frame, fresh } => {
                self.near_from = 0;
                Head::new(CHUNK, [first_step.0, next_frame.0, fresh.into()])
            }
            Token::Strand { strand, thread } => Head::new(STRAND, [strand.0.into(), thread.into()]),
            Token::Frame { frame, code, at, count } => {
                Head::new(FRAME, [frame.0, code.0.into(), at.into(), count.into()])
            }
            Token::Push { frame } => Head::new(PUSH, [frame.0]),
            Token::Pop => Head::new(POP, []),
            Token::Outside { count } => Head::new(OUTSIDE, [count.into()]),
            Token::OutsideAgain { index } => Head::new(OUTSIDE_AGAIN, [index.into()]),
            Token::Native => Head::new(NATIVE, []),
            Token::Task => Head::new(TASK, []),
            Token::Local { slot } => Head::new(LOCAL, [slot.into()]),
            Token::LocalAdd { slot, delta } => Head::new(LOCAL_ADD, [slot.into(), zigzag(delta)]),
            Token::Snapshot { object, kind, shallow, fields, items } => {
                let shape = (kind as u64) << 1 | u64::from(shallow);
                let reference = self.reference(object);
                self.near_from = near_from(object);
                Head::new(SNAPSHOT, [reference, shape, fields.into(), items.into()])
            }
            Token::Set { object, part, index } => {
                let tag = if part == Part::Fields { SET_FIELD } else { SET_ITEM };
                Head::new(tag, [self.reference(object), index.into()])
            }
            Token::Splice { object, part, start, removed, count } => {
                let tag = if part == Part::Fields { SPLICE_FIELDS } else { SPLICE_ITEMS };
                Head::new(tag, [self.reference(object), start.into(), removed.into(), count.into()])
            }
            Token::Drift { object, since, start, end } => {
                Head::new(DRIFT, [self.reference(object), since.0, start.into(), end.into()])
            }
            Token::Swept => Head::new(SWEPT, []),
            Token::Unchecked => Head::new(UNCHECKED, []),
            Token::Output { stream: Stream::Stdout, ago } => Head::new(STDOUT, [ago]),
            Token::Output { stream: Stream::Stderr, ago } => Head::new(STDERR, [ago]),
            Token::Mark => Head::new(MARK, []),
            Token::Uncaught => Head::new(UNCAUGHT, []),
            Token::End { ending: Ending::Finished } => Head::new(FINISHED, []),
            Token::End { ending: Ending::Exited } => Head::new(EXITED, []),
            Token::End { ending: Ending::GaveUp } => Head::new(GAVE_UP, []),
            Token::Value(value) => return self.lone_value(value),
            Token::Text(bytes) => return self.payload(TEXT, bytes),
            Token::Meta(bytes) => return self.payload(META, bytes),
        };
        self.write_head::<4>(head);
    }

    #[inline(always)]
    pub fn value(&mut self, value: Value) {
        use tag::*;
        match value {
            Value::Unbound => self.emit(UNBOUND, []),
            Value::None => self.emit(NONE, []),
            Value::Bool(truth) => self.emit(FALSE + u8::from(truth), []),
            Value::Int(number @ 0..128) => self.emit(SMALL_INT + number as u8, []),
            Value::Int(number) => self.emit(INT, [zigzag(number)]),
            Value::Float(number) => self.sink.write(|room| {
                room[0] = FLOAT;
                room[1..9].copy_from_slice(&number.to_le_bytes());
                9
            }),
            Value::BigInt(text) => self.emit(BIG_INT, [text.0.into()]),
            Value::Str(text) => self.emit(STR, [text.0.into()]),
            Value::Bytes(text) => self.emit(BYTES, [text.0.into()]),
            Value::Long { buffer, length } => self.emit(LONG, [self.reference(buffer), length]),
            Value::Repr { class, repr } => self.emit(REPR, [class.0.into(), repr.0.into()]),
            Value::Foreign { class } => self.emit(FOREIGN, [class.0.into()]),
            Value::Object(object) => self.emit(OBJECT, [self.reference(object)]),
        }
    }

    #[inline(always)]
    pub fn prepared(&mut self, tokens: &Prepared) {
        self.sink.write(
            #[inline(always)]
            |room| {
                room[..8].copy_from_slice(&tokens.words[0].to_le_bytes());
                room[8..16].copy_from_slice(&tokens.words[1].to_le_bytes());
                tokens.length.into()
            },
        );
    }

    /// `rest` is from [`Prepared::rest_of_call`].
    #[inline(always)]
    pub fn prepared_call(&mut self, from: u32, rest: &Prepared) {
        self.emit(tag::CALL, [from.into()]);
        self.prepared(rest);
    }

    #[inline(always)]
    fn reference(&self, object: ObjectId) -> u64 {
        let place = object.0.wrapping_sub(self.near_from);
        if place < NEAR { place << 1 | 1 } else { object.0 << 1 }
    }

    #[inline(always)]
    fn emit<const N: usize>(&mut self, tag: u8, numbers: [u64; N]) {
        self.write_head::<N>(Head::new(tag, numbers));
    }

    /// The head has at most `MOST` numbers.
    #[inline(always)]
    fn write_head<const MOST: usize>(&mut self, head: Head) {
        debug_assert!(head.count <= MOST);
        self.sink.write(
            #[inline(always)]
            |room| {
                room[0] = head.tag;
                let mut length = 1;
                for rank in 0..MOST {
                    if rank < head.count {
                        length = put_number(room, length, head.numbers[rank]);
                    }
                }
                length
            },
        );
    }

    /// Keeps a copy of [`Self::value`] out of each caller of [`Self::put`].
    fn lone_value(&mut self, value: Value) {
        self.value(value);
    }

    fn payload(&mut self, tag: u8, bytes: &[u8]) {
        self.emit(tag, [bytes.len() as u64]);
        self.sink.write_all(bytes);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the events end in the middle of one")]
    Truncated,
    #[error("an event is malformed")]
    Malformed,
}

/// Where a [`Decoder`] is, with all that it needs to go on from there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub offset: usize,
    near_from: u64,
}

/// Reads tokens. After an error its cursor is meaningless.
#[derive(Clone)]
pub struct Decoder<'a> {
    bytes: &'a [u8],
    pub cursor: Cursor,
}

impl<'a> Decoder<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::at(bytes, Cursor::default())
    }

    pub fn at(bytes: &'a [u8], cursor: Cursor) -> Self {
        Self { bytes, cursor }
    }

    pub fn is_at_end(&self) -> bool {
        self.cursor.offset >= self.bytes.len()
    }

    #[inline(always)]
    pub fn token(&mut self) -> Result<Token<'a>, DecodeError> {
        use tag::*;
        let tag = self.byte()?;
        Ok(match tag {
            LINE => Token::Line { at: self.small()? },
            CALL => Token::Call {
                from: self.small()?,
                code: CodeId(self.small()?),
                count: self.small()?,
            },
            RESUME => Token::Resume {
                frame: FrameId(self.number()?),
                from: self.small()?,
                at: self.small()?,
            },
            RETURN => Token::Return { at: self.small()? },
            YIELD => Token::Yield { at: self.small()? },
            UNWIND => Token::Unwind { at: self.small()? },
            RAISE => Token::Raise { at: self.small()? },
            CHUNK => {
                self.cursor.near_from = 0;
                Token::Chunk {
                    first_step: Step(self.number()?),
                    next_frame: FrameId(self.number()?),
                    fresh: self.number()? != 0,
                }
            }
            STRAND => Token::Strand { strand: StrandId(self.small()?), thread: self.small()? },
            FRAME => Token::Frame {
                frame: FrameId(self.number()?),
                code: CodeId(self.small()?),
                at: self.small()?,
                count: self.small()?,
            },
            PUSH => Token::Push { frame: FrameId(self.number()?) },
            POP => Token::Pop,
            OUTSIDE => Token::Outside { count: self.small()? },
            OUTSIDE_AGAIN => Token::OutsideAgain { index: self.small()? },
            NATIVE => Token::Native,
            TASK => Token::Task,
            LOCAL => Token::Local { slot: self.small()? },
            LOCAL_ADD => Token::LocalAdd { slot: self.small()?, delta: unzigzag(self.number()?) },
            SNAPSHOT => {
                let object = self.reference()?;
                self.cursor.near_from = near_from(object);
                let shape = self.small()? as usize;
                Token::Snapshot {
                    object,
                    kind: *Kind::ALL.get(shape >> 1).ok_or(DecodeError::Malformed)?,
                    shallow: shape & 1 == 1,
                    fields: self.small()?,
                    items: self.small()?,
                }
            }
            SET_FIELD | SET_ITEM => Token::Set {
                object: self.reference()?,
                part: if tag == SET_FIELD { Part::Fields } else { Part::Items },
                index: self.small()?,
            },
            SPLICE_FIELDS | SPLICE_ITEMS => Token::Splice {
                object: self.reference()?,
                part: if tag == SPLICE_FIELDS { Part::Fields } else { Part::Items },
                start: self.small()?,
                removed: self.small()?,
                count: self.small()?,
            },
            DRIFT => Token::Drift {
                object: self.reference()?,
                since: Step(self.number()?),
                start: self.small()?,
                end: self.small()?,
            },
            SWEPT => Token::Swept,
            UNCHECKED => Token::Unchecked,
            STDOUT => Token::Output { stream: Stream::Stdout, ago: self.number()? },
            STDERR => Token::Output { stream: Stream::Stderr, ago: self.number()? },
            MARK => Token::Mark,
            UNCAUGHT => Token::Uncaught,
            FINISHED => Token::End { ending: Ending::Finished },
            EXITED => Token::End { ending: Ending::Exited },
            GAVE_UP => Token::End { ending: Ending::GaveUp },
            TEXT => Token::Text(self.payload()?),
            META => Token::Meta(self.payload()?),
            _ => Token::Value(self.value_after(tag)?),
        })
    }

    /// Reads a token that must be a value, as in a trace file after a token that has values.
    #[inline(always)]
    pub fn value(&mut self) -> Result<Value, DecodeError> {
        let tag = self.byte()?;
        self.value_after(tag)
    }

    #[inline(always)]
    fn value_after(&mut self, tag: u8) -> Result<Value, DecodeError> {
        use tag::*;
        Ok(match tag {
            UNBOUND => Value::Unbound,
            NONE => Value::None,
            FALSE | TRUE => Value::Bool(tag == TRUE),
            INT => Value::Int(unzigzag(self.number()?)),
            FLOAT => {
                let bytes = self.take(8)?.first_chunk().ok_or(DecodeError::Truncated)?;
                Value::Float(f64::from_le_bytes(*bytes))
            }
            BIG_INT => Value::BigInt(self.text()?),
            STR => Value::Str(self.text()?),
            BYTES => Value::Bytes(self.text()?),
            LONG => Value::Long { buffer: self.reference()?, length: self.number()? },
            REPR => Value::Repr { class: self.text()?, repr: self.text()? },
            FOREIGN => Value::Foreign { class: self.text()? },
            OBJECT => Value::Object(self.reference()?),
            SMALL_INT.. => Value::Int((tag - SMALL_INT).into()),
            _ => return Err(DecodeError::Malformed),
        })
    }

    #[inline(always)]
    fn byte(&mut self) -> Result<u8, DecodeError> {
        let byte = *self.bytes.get(self.cursor.offset).ok_or(DecodeError::Truncated)?;
        self.cursor.offset += 1;
        Ok(byte)
    }

    #[inline(always)]
    fn number(&mut self) -> Result<u64, DecodeError> {
        let mut byte = self.byte()?;
        let mut number = u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Ok(number);
        }
        // The length is checked last. LLVM would unroll a loop that it knew to be short, for every
        // number of every token, in each function that reads tokens.
        let mut shift = 0u64;
        while byte >= 0x80 {
            (byte, shift) = (self.byte()?, shift + 7);
            number |= u64::from(byte & 0x7f) << (shift % 64);
        }
        if shift < 64 { Ok(number) } else { Err(DecodeError::Malformed) }
    }

    #[inline(always)]
    fn small(&mut self) -> Result<u32, DecodeError> {
        self.number()?.try_into().map_err(|_| DecodeError::Malformed)
    }

    #[inline(always)]
    fn text(&mut self) -> Result<TextId, DecodeError> {
        self.small().map(TextId)
    }

    #[inline(always)]
    fn reference(&mut self) -> Result<ObjectId, DecodeError> {
        let number = self.number()?;
        let near = self.cursor.near_from.wrapping_add(number >> 1);
        Ok(ObjectId(if number & 1 == 1 { near } else { number >> 1 }))
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Result<&'a [u8], DecodeError> {
        let rest = self.bytes.get(self.cursor.offset..).unwrap_or_default();
        let taken = rest.get(..length).ok_or(DecodeError::Truncated)?;
        self.cursor.offset += length;
        Ok(taken)
    }

    #[inline(always)]
    fn payload(&mut self) -> Result<&'a [u8], DecodeError> {
        let length = self.small()?;
        self.take(length as usize)
    }
}
