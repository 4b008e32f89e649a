//! Runs one chunk's tokens to rebuild the stacks at each of its steps. It ignores the heap.

use rustc_hash::FxHashMap;
use ttd_format::{CodeId, Cursor, Decoder, FrameId, Step, StrandId, Token, Value as Raw};

use super::Chunk;
use crate::error::{Error, Result};

/// Well above the variables of any real function.
const MAX_SLOTS: usize = 1 << 17;
/// How many unbound variables a chunk may leap over, in leaps past [`SHORT_LEAP`] that allocate.
const MAX_PADDING: usize = 1 << 22;
const SHORT_LEAP: usize = 64;
const NO_FRAME: Error = Error::Malformed("an event has no frame");
/// Indexes into [`Activation::variables`].
pub(crate) const GLOBALS: usize = 0;
pub(crate) const NAMESPACE: usize = 1;
pub(crate) const SLOTS: usize = 2;

/// What happened at a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Line,
    Call,
    /// A generator or coroutine goes on.
    Resume,
    Return,
    /// A `yield`, or an `await` that suspends.
    Yield,
    /// An exception leaves the frame.
    Unwind,
    /// An exception is raised in, or reaches, the frame.
    #[serde(rename = "exception")]
    Raise,
}

impl Event {
    /// The name that `sys.settrace` gives it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Line => "line",
            Self::Call | Self::Resume => "call",
            Self::Return | Self::Yield | Self::Unwind => "return",
            Self::Raise => "exception",
        }
    }

    /// The frame is off the stack after this step.
    pub fn leaves(self) -> bool {
        matches!(self, Self::Return | Self::Yield | Self::Unwind)
    }

    pub fn enters(self) -> bool {
        matches!(self, Self::Call | Self::Resume)
    }
}

/// What is known of a step at no cost.
#[derive(Clone, Copy)]
pub struct BareStep {
    pub event: Event,
    pub frame: FrameId,
    pub code: CodeId,
    /// `None` at a call.
    pub at: Option<u32>,
}

/// A frame, in terms of its chunk.
#[derive(Clone)]
pub(crate) struct Activation {
    pub id: FrameId,
    pub code: CodeId,
    /// `None` at its code's entry.
    pub at: Option<u32>,
    pub variables: Vec<Raw>,
    /// Which of [`Machine::outsides`] lies between it and its recorded caller.
    pub outside: Option<usize>,
    pub native: Raw,
    /// A frame has been pushed on it since `native` was named, so `at` is where that call is.
    has_called_back: bool,
    pub task: Option<[Raw; 2]>,
}

#[derive(Clone, Default)]
pub(crate) struct Strand {
    pub id: StrandId,
    pub thread: u32,
    pub stack: Vec<Activation>,
}

#[derive(Clone)]
pub(crate) struct Machine {
    pub cursor: Cursor,
    /// One more than the current step's number.
    pub next_step: Step,
    pub event: Event,
    /// What the current step returns or raises.
    pub operand: Raw,
    /// The current step is a raise that only carries on that of the frame which just unwound.
    pub is_passed_on: bool,
    last_raised: Raw,
    pub strand: Strand,
    pub other_strands: FxHashMap<StrandId, Strand>,
    pub outsides: Vec<Vec<Raw>>,
    pub suspended: FxHashMap<FrameId, Activation>,
    pub next_frame: FrameId,
    next_outside: Option<usize>,
    next_task: Option<[Raw; 2]>,
    /// The variable arrays of finished frames, kept to spare an allocation per call.
    spare: Vec<Vec<Raw>>,
    padding: usize,
}

impl Machine {
    /// A machine before the chunk's first step.
    pub fn new(chunk: &Chunk) -> Self {
        Self {
            cursor: Cursor::default(),
            next_step: chunk.steps.start,
            event: Event::Line,
            operand: Raw::Unbound,
            is_passed_on: false,
            last_raised: Raw::Unbound,
            strand: Strand::default(),
            other_strands: FxHashMap::default(),
            outsides: Vec::new(),
            suspended: FxHashMap::default(),
            next_frame: FrameId(0),
            next_outside: None,
            next_task: None,
            spare: Vec::new(),
            padding: 0,
        }
    }

    /// Runs on to `step`, which is in its chunk and not behind. On success the stack is not empty.
    pub fn run_to(&mut self, chunk: &Chunk, step: Step) -> Result<()> {
        self.run_until(chunk, step, |_| false).map(drop)
    }

    /// As [`Self::run_to`], but it stops, and returns true, at any step on the way that is wanted.
    #[inline(always)]
    pub fn run_until(
        &mut self,
        chunk: &Chunk,
        last: Step,
        is_wanted: impl Fn(BareStep) -> bool,
    ) -> Result<bool> {
        let (mut decoder, mut is_found) = (chunk.decoder(self.cursor), false);
        while !is_found && self.next_step <= last {
            self.finish_step();
            self.read_step(&mut decoder)?;
            self.next_step.0 += 1;
            is_found = self.glimpse().is_some_and(&is_wanted);
        }
        self.cursor = decoder.cursor;
        Ok(is_found)
    }

    #[inline(always)]
    pub fn glimpse(&self) -> Option<BareStep> {
        let &Activation { id: frame, code, at, .. } = self.strand.stack.last()?;
        Some(BareStep { event: self.event, frame, code, at })
    }

    /// Applies what the running strand does after its step and before another takes over.
    pub fn leave_strand(&mut self, chunk: &Chunk) -> Result<()> {
        let (mut decoder, before) = (chunk.decoder(self.cursor), self.strand.clone());
        self.finish_step();
        while !decoder.is_at_end() && !self.strand.stack.is_empty() {
            match decoder.clone().token()? {
                Token::Strand { .. } => break,
                token if token.is_step() => break,
                _ => self.apply_next(&mut decoder)?,
            }
        }
        if self.strand.stack.is_empty() {
            self.strand = before;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn finish_step(&mut self) {
        match self.event {
            Event::Yield => self.suspend(),
            Event::Return | Event::Unwind => {
                self.spare.extend(self.strand.stack.pop().map(|frame| frame.variables));
            }
            _ => {}
        }
    }

    /// The decoder is lent to no function that is not inlined, so that it stays in registers.
    #[inline(always)]
    fn read_step(&mut self, decoder: &mut Decoder<'_>) -> Result<()> {
        loop {
            let before = decoder.cursor;
            match decoder.token()? {
                Token::Line { at } => return self.arrive(Event::Line, at, Raw::Unbound),
                Token::Return { at } => return self.arrive(Event::Return, at, decoder.value()?),
                Token::Yield { at } => return self.arrive(Event::Yield, at, decoder.value()?),
                Token::Unwind { at } => return self.arrive(Event::Unwind, at, Raw::Unbound),
                Token::Raise { at } => {
                    let exception = decoder.value()?;
                    let last = std::mem::replace(&mut self.last_raised, exception);
                    self.is_passed_on = self.event == Event::Unwind && last == exception;
                    return self.arrive(Event::Raise, at, exception);
                }
                Token::Call { code, from, count } => {
                    let frame = self.read_frame(decoder, self.next_frame, code, None, count)?;
                    self.next_frame.0 = self.next_frame.0.wrapping_add(1);
                    self.move_caller(from);
                    self.push(frame);
                    (self.event, self.operand) = (Event::Call, Raw::Unbound);
                    return Ok(());
                }
                Token::Resume { frame, from, at } => {
                    self.move_caller(from);
                    self.push_described(frame)?;
                    return self.arrive(Event::Resume, at, Raw::Unbound);
                }
                Token::Local { slot } => *self.slot(slot)? = decoder.value()?,
                Token::LocalAdd { slot, delta } => self.add(slot, delta)?,
                Token::Set { .. } => _ = decoder.value()?,
                token @ (Token::Snapshot { .. } | Token::Splice { .. }) => {
                    for _ in 0..token.values() {
                        decoder.value()?;
                    }
                }
                _ => {
                    let mut lent = decoder.clone();
                    lent.cursor = before;
                    self.apply_next(&mut lent)?;
                    decoder.cursor = lent.cursor;
                }
            }
        }
    }

    #[inline(always)]
    fn arrive(&mut self, event: Event, at: u32, operand: Raw) -> Result<()> {
        let top = self.top()?;
        (top.at, top.native) = (Some(at), Raw::Unbound);
        (self.event, self.operand) = (event, operand);
        Ok(())
    }

    #[inline(always)]
    fn add(&mut self, slot: u32, delta: i64) -> Result<()> {
        let Raw::Int(number) = self.slot(slot)? else {
            return Err(Error::Malformed("a variable that is no integer is added to"));
        };
        *number = number.wrapping_add(delta);
        Ok(())
    }

    /// Applies a token that is not a step.
    #[inline(never)]
    fn apply_next(&mut self, decoder: &mut Decoder<'_>) -> Result<()> {
        let token = decoder.token()?;
        match token {
            Token::Local { slot } => *self.slot(slot)? = decoder.value()?,
            Token::LocalAdd { slot, delta } => self.add(slot, delta)?,
            Token::Chunk { next_frame, .. } => self.next_frame = next_frame,
            Token::Strand { strand, thread } => {
                if strand != self.strand.id {
                    let next = self.other_strands.remove(&strand).unwrap_or_default();
                    let left = std::mem::replace(&mut self.strand, next);
                    if !left.stack.is_empty() {
                        self.other_strands.insert(left.id, left);
                    }
                }
                (self.strand.id, self.strand.thread) = (strand, thread);
            }
            Token::Frame { frame, code, at, count } => {
                let described = self.read_frame(decoder, frame, code, Some(at), count)?;
                self.suspended.insert(frame, described);
            }
            Token::Push { frame } => {
                if let Some(caller) = self.strand.stack.last_mut() {
                    caller.has_called_back = true;
                }
                self.push_described(frame)?;
            }
            Token::Pop => self.suspend(),
            Token::Outside { count } => {
                self.next_outside = Some(self.outsides.len());
                self.outsides.push((0..count).map(|_| decoder.value()).collect::<Result<_, _>>()?);
            }
            Token::OutsideAgain { index } => self.next_outside = Some(index as usize),
            Token::Native => {
                let name = decoder.value()?;
                if let Some(top) = self.strand.stack.last_mut() {
                    (top.native, top.has_called_back) = (name, false);
                }
            }
            Token::Task => self.next_task = Some([decoder.value()?, decoder.value()?]),
            _ => (0..token.values()).try_for_each(|_| decoder.value().map(drop))?,
        }
        Ok(())
    }

    #[inline(always)]
    fn read_frame(
        &mut self,
        decoder: &mut Decoder<'_>,
        id: FrameId,
        code: CodeId,
        at: Option<u32>,
        count: u32,
    ) -> Result<Activation> {
        let mut variables = self.spare.pop().unwrap_or_default();
        variables.clear();
        for _ in 0..count {
            variables.push(decoder.value()?);
        }
        let (native, has_called_back) = (Raw::Unbound, false);
        Ok(Activation {
            id,
            code,
            at,
            variables,
            outside: None,
            native,
            has_called_back,
            task: None,
        })
    }

    fn move_caller(&mut self, from: u32) {
        if let Some(caller) = self.strand.stack.last_mut() {
            // A C function's callbacks all come from one instruction, so at another it has returned.
            if std::mem::replace(&mut caller.has_called_back, true) && caller.at != Some(from) {
                caller.native = Raw::Unbound;
            }
            caller.at = Some(from);
        }
    }

    #[inline(always)]
    fn push(&mut self, mut frame: Activation) {
        (frame.outside, frame.task) = (self.next_outside.take(), self.next_task.take());
        self.strand.stack.push(frame);
    }

    fn push_described(&mut self, frame: FrameId) -> Result<()> {
        let frame = self.suspended.remove(&frame);
        self.push(frame.ok_or(Error::Malformed("a frame runs that was never described"))?);
        Ok(())
    }

    fn suspend(&mut self) {
        if let Some(frame) = self.strand.stack.pop() {
            self.suspended.insert(frame.id, frame);
        }
    }

    #[inline(always)]
    fn top(&mut self) -> Result<&mut Activation> {
        match self.strand.stack.last_mut() {
            Some(top) => Ok(top),
            None => Err(NO_FRAME),
        }
    }

    #[inline(always)]
    fn slot(&mut self, slot: u32) -> Result<&mut Raw> {
        let Some(top) = self.strand.stack.last_mut() else { return Err(NO_FRAME) };
        let (variables, index) = (&mut top.variables, SLOTS + slot as usize);
        if index >= variables.len() {
            pad(variables, index, &mut self.padding)?;
        }
        Ok(&mut variables[index])
    }
}

fn pad(variables: &mut Vec<Raw>, index: usize, padding: &mut usize) -> Result<()> {
    if index > variables.capacity() + SHORT_LEAP {
        *padding += index - variables.capacity();
        if index > MAX_SLOTS || *padding > MAX_PADDING {
            return Err(Error::Malformed("a variable lies outside its frame"));
        }
    }
    variables.resize(index + 1, Raw::Unbound);
    Ok(())
}
