//! A naive program state that writes the tokens that a recorder would, and keeps a whole copy of
//! itself at every step.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use ttd_format::meta::{Code, Position, Process, Slot, Span};
use ttd_format::object::Kind;
use ttd_format::trace::{Chunk, ChunkBuilder, Trace, Writer};
use ttd_format::{CodeId, Encoder, FrameId, ObjectId, Part, Step, StrandId, TextId, Token};
use ttd_replayer::{Event, Timeline, Value};

pub const NAMES: [&str; 3] = ["a", "b", "c"];
/// The code of a frame, and the function's name. Instruction `n` of each is on line `n`.
pub const FUNCTIONS: [&str; 3] = ["main", "Cart.total", "generate"];
pub const LINES: u32 = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub id: FrameId,
    pub code: CodeId,
    pub line: u32,
    pub slots: [Value; NAMES.len()],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Moment {
    pub event: Event,
    pub thread: u32,
    pub stack: Vec<Frame>,
    /// Each list's items, and whether it is uncertain. Its index is its id.
    pub lists: Vec<(Vec<Value>, bool)>,
}

pub struct Model {
    pub moments: Vec<Moment>,
    pub lists: Vec<Vec<Value>>,
    pub suspended: Vec<Frame>,
    encoder: Encoder<Vec<u8>>,
    thread: u32,
    stacks: BTreeMap<u32, Vec<Frame>>,
    next_frame: u64,
    /// What the current chunk knows of.
    texts: u32,
    described_threads: HashSet<u32>,
    described_frames: HashSet<FrameId>,
}

pub fn text(text: &str) -> Value {
    Value::Str(text.as_bytes().into())
}

impl Model {
    pub fn new() -> Self {
        let mut model = Self {
            moments: Vec::new(),
            lists: Vec::new(),
            suspended: Vec::new(),
            encoder: Encoder::new(Vec::new()),
            thread: 1,
            stacks: BTreeMap::new(),
            next_frame: 0,
            texts: 0,
            described_threads: HashSet::new(),
            described_frames: HashSet::new(),
        };
        model.chunk();
        model
    }

    pub fn put(&mut self, token: Token<'_>, values: &[Value]) {
        use ttd_format::Value as Raw;
        self.encoder.put(token);
        for value in values {
            let raw = match *value {
                Value::Unbound => Raw::Unbound,
                Value::None => Raw::None,
                Value::Int(number) => Raw::Int(number),
                Value::Object(object) => Raw::Object(object),
                Value::Long { buffer, length } => Raw::Long { buffer, length },
                Value::Str(ref text) => {
                    self.encoder.put(Token::Text(text));
                    self.texts += 1;
                    Raw::Str(TextId(self.texts - 1))
                }
                _ => panic!("the model does not write {value:?}"),
            };
            self.encoder.value(raw);
        }
    }

    pub fn stack(&mut self) -> &mut Vec<Frame> {
        self.stacks.entry(self.thread).or_default()
    }

    pub fn top(&mut self) -> &mut Frame {
        self.stack().last_mut().unwrap()
    }

    pub fn chunk(&mut self) {
        let (first_step, next_frame) = (Step(self.moments.len() as u64), FrameId(self.next_frame));
        self.put(Token::Chunk { first_step, next_frame, fresh: false }, &[]);
        self.texts = 0;
        self.described_threads.clear();
        self.described_frames.clear();
        self.switch(self.thread);
    }

    pub fn switch(&mut self, thread: u32) {
        self.thread = thread;
        self.put(Token::Strand { strand: StrandId(thread - 1), thread }, &[]);
        if self.described_threads.insert(thread) {
            for frame in self.stack().clone() {
                self.describe(&frame);
                self.put(Token::Push { frame: frame.id }, &[]);
            }
        }
    }

    fn describe(&mut self, frame: &Frame) {
        if self.described_frames.insert(frame.id) {
            let values = [&[Value::Unbound, Value::Unbound][..], &frame.slots].concat();
            let (code, at, count) = (frame.code, frame.line, values.len() as u32);
            self.put(Token::Frame { frame: frame.id, code, at, count }, &values);
        }
    }

    fn step(&mut self, event: Event, token: Token<'_>, values: &[Value]) {
        self.put(token, values);
        let lists = self.lists.iter().map(|items| (items.clone(), false)).collect();
        let stack = self.stack().clone();
        self.moments.push(Moment { event, thread: self.thread, stack, lists });
    }

    fn caller_line(&mut self) -> u32 {
        self.stack().last().map_or(0, |caller| caller.line)
    }

    pub fn call(&mut self, code: u32, argument: Value) {
        let (id, code, from) = (FrameId(self.next_frame), CodeId(code), self.caller_line());
        self.next_frame += 1;
        self.described_frames.insert(id);
        let slots = [argument.clone(), Value::Unbound, Value::Unbound];
        self.stack().push(Frame { id, code, line: 0, slots });
        let values = [Value::Unbound, Value::Unbound, argument];
        self.step(Event::Call, Token::Call { code, from, count: 3 }, &values);
    }

    pub fn resume(&mut self, index: usize) {
        let (frame, from) = (self.suspended.remove(index), self.caller_line());
        self.describe(&frame);
        let token = Token::Resume { frame: frame.id, from, at: frame.line };
        self.stack().push(frame);
        self.step(Event::Resume, token, &[]);
    }

    pub fn line(&mut self, at: u32) {
        self.top().line = at;
        self.step(Event::Line, Token::Line { at }, &[]);
    }

    pub fn raise(&mut self, exception: Value) {
        let at = self.top().line;
        self.step(Event::Raise, Token::Raise { at }, &[exception]);
    }

    pub fn leave(&mut self, event: Event) {
        let at = self.top().line;
        match event {
            Event::Return => self.step(event, Token::Return { at }, &[Value::None]),
            Event::Yield => self.step(event, Token::Yield { at }, &[Value::None]),
            _ => self.step(event, Token::Unwind { at }, &[]),
        }
        let frame = self.stack().pop();
        self.suspended.extend(frame.filter(|_| event == Event::Yield));
    }

    pub fn store(&mut self, slot: u32, value: Value) {
        match (std::mem::replace(&mut self.top().slots[slot as usize], value.clone()), value) {
            (Value::Int(old), Value::Int(new)) => {
                self.put(Token::LocalAdd { slot, delta: new.wrapping_sub(old) }, &[]);
            }
            (_, value) => self.put(Token::Local { slot }, &[value]),
        }
    }

    pub fn snapshot(&mut self, id: u64, kind: Kind, fields: &[Value], items: &[Value]) -> Value {
        let (object, values) = (ObjectId(id), [fields, items].concat());
        let (fields, items) = (fields.len() as u32, items.len() as u32);
        self.put(Token::Snapshot { object, kind, shallow: false, fields, items }, &values);
        Value::Object(object)
    }

    pub fn snapshot_list(&mut self, list: usize) -> Value {
        self.snapshot(list as u64, Kind::List, &[], &self.lists[list].clone())
    }

    pub fn splice(&mut self, list: usize, start: usize, removed: usize, values: &[Value]) {
        self.lists[list].splice(start..start + removed, values.iter().cloned());
        let (object, part, start) = (ObjectId(list as u64), Part::Items, start as u32);
        let token = match (removed as u32, values.len() as u32) {
            (1, 1) => Token::Set { object, part, index: start },
            (removed, count) => Token::Splice { object, part, start, removed, count },
        };
        self.put(token, values);
    }

    pub fn drift(&mut self, list: usize, since: usize) {
        self.put(
            Token::Drift {
                object: ObjectId(list as u64),
                since: Step(since as u64),
                start: 0,
                end: u32::MAX,
            },
            &[],
        );
        let lists = self.moments[since..].iter_mut().filter_map(|then| then.lists.get_mut(list));
        lists.for_each(|(_, uncertain)| *uncertain = true);
    }

    pub fn chunks(&self) -> Vec<Chunk> {
        ChunkBuilder::split(&self.encoder.sink).unwrap()
    }

    pub fn timeline(&self) -> Arc<Timeline> {
        timeline(&self.chunks()).unwrap()
    }
}

pub fn timeline(chunks: &[Chunk]) -> ttd_replayer::Result<Arc<Timeline>> {
    let mut writer = Writer::new(std::io::Cursor::new(Vec::new())).unwrap();
    let process = writer.process(Process::default()).unwrap();
    let source: String = (1..LINES).map(|line| format!("line {line}\n")).collect();
    let source = Some(writer.source(&source).unwrap());
    for (id, name) in (0..).zip(FUNCTIONS) {
        let position = |line| Position { line: Some(line), ..Position::default() };
        let code = Code {
            id: CodeId(id),
            file: "/shop/cart.py".into(),
            source,
            qualname: name.into(),
            flags: if name == "generate" { 0x21 } else { 0x1 },
            parameters: 1,
            slots: NAMES.map(|name| Slot { name: name.into(), cell: false }).into(),
            spans: (0..LINES).map(|start| Span { start, position: position(start) }).collect(),
            ..Code::default()
        };
        writer.code(code).unwrap();
    }
    for chunk in chunks {
        writer.chunk(process, chunk).unwrap();
    }
    Timeline::new(&Arc::new(Trace::from_bytes(writer.finish().unwrap().into_inner())?), None)
}
