//! The tokens of a range of steps, made to stand without the tokens around them.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use ttd_format::{Step, StrandId, Token, Value as Raw};

use crate::error::Result;
use crate::store::{Activation, Chunk, Machine, Timeline, Value};

/// Takes a token with its values.
pub(super) trait Emit: FnMut(Token<'_>, &mut Vec<Value>) -> Result<()> {}
impl<F: FnMut(Token<'_>, &mut Vec<Value>) -> Result<()>> Emit for F {}

pub(super) struct Excerpt {
    pub timeline: Arc<Timeline>,
    /// Not empty.
    pub steps: Range<Step>,
    pub has_crash: bool,
}

impl Excerpt {
    /// Emits all but the objects as they are at the first step, which belong after the first token.
    pub fn walk(&self, emit: &mut impl Emit) -> Result<()> {
        let (timeline, end) = (&self.timeline, self.steps.end);
        let first = timeline.chunk_of(self.steps.start)?;
        for index in first..timeline.process().chunks.len() {
            let summary = timeline.summary(index);
            let mut earliest = [summary.output_since, summary.drift_since].into_iter().flatten();
            if summary.first_step <= end || earliest.any(|since| since < end) {
                self.walk_chunk(&*timeline.chunk(index)?, index == first, emit)?;
            }
        }
        let process = timeline.process();
        if let Some(exception) = process.uncaught.filter(|_| self.has_crash || self.reaches_end()) {
            emit(Token::Uncaught, &mut vec![Value::Object(exception)])?;
        }
        process.ending.map_or(Ok(()), |ending| emit(Token::End { ending }, &mut Vec::new()))
    }

    fn reaches_end(&self) -> bool {
        self.steps.end == self.timeline.steps().end
    }

    fn walk_chunk(&self, chunk: &Chunk, is_first: bool, emit: &mut impl Emit) -> Result<()> {
        let Range { start, end } = self.steps;
        let mut stacks = FrameDescriber::new(&self.timeline, chunk);
        if is_first && start > chunk.steps.start {
            stacks.open_at(start, emit)?;
        }
        let (mut decoder, mut next) =
            (chunk.decoder(stacks.earlier.cursor), stacks.earlier.next_step);
        let unchecked_from = self.timeline.process().unchecked_from.map(|from| from.max(start));
        let (reaches_end, mut values) = (self.reaches_end(), Vec::new());
        while !decoder.is_at_end() {
            let token = decoder.token()?;
            values.clear();
            for _ in 0..token.values() {
                values.push(chunk.resolve(decoder.value()?)?);
            }
            match token {
                // What is logged late is kept by the steps that it tells of.
                Token::Output { stream, ago } => {
                    let step = Step(next.0.saturating_sub(1).saturating_sub(ago));
                    if self.steps.contains(&step) && next > start {
                        let ago = next.min(end).0 - 1 - step.0;
                        emit(Token::Output { stream, ago }, &mut values)?;
                    }
                }
                Token::Drift { object, since, start: first, end: last } => {
                    if next > start && since < end {
                        let since = since.max(start);
                        emit(Token::Drift { object, since, start: first, end: last }, &mut values)?;
                    }
                }
                Token::Mark if next > start && next <= end => emit(token, &mut values)?,
                Token::Mark | Token::Swept | Token::Unchecked => {}
                Token::Uncaught | Token::End { .. } => {}
                Token::Value(_) | Token::Text(_) | Token::Meta(_) => {}
                _ if next >= end && !reaches_end => {}
                Token::Snapshot { .. } | Token::Set { .. } | Token::Splice { .. }
                    if next <= start => {}
                Token::Chunk { next_frame, fresh, .. } => {
                    let fresh = fresh || is_first;
                    emit(Token::Chunk { first_step: next, next_frame, fresh }, &mut values)?;
                }
                _ => {
                    if token.is_step() && unchecked_from == Some(next) {
                        emit(Token::Unchecked, &mut Vec::new())?;
                    }
                    stacks.pass_on(token, &mut values, emit)?;
                }
            }
            next.0 = next.0.saturating_add(token.is_step().into());
        }
        Ok(())
    }
}

/// Describes again, at their first use, the frames that the lost start of a chunk described.
struct FrameDescriber<'a> {
    timeline: &'a Timeline,
    chunk: &'a Chunk,
    /// What is yet to be described.
    earlier: Machine,
    /// The new index of each `Outside` that has been emitted, by its old one.
    outsides: FxHashMap<usize, u32>,
    outsides_read: usize,
}

impl<'a> FrameDescriber<'a> {
    fn new(timeline: &'a Timeline, chunk: &'a Chunk) -> Self {
        let (earlier, outsides) = (Machine::new(chunk), FxHashMap::default());
        Self { timeline, chunk, earlier, outsides, outsides_read: 0 }
    }

    fn open_at(&mut self, first_step: Step, emit: &mut impl Emit) -> Result<()> {
        self.earlier.run_to(self.chunk, Step(first_step.0 - 1))?;
        self.earlier.finish_step();
        self.outsides_read = self.earlier.outsides.len();
        let next_frame = self.earlier.next_frame;
        emit(Token::Chunk { first_step, next_frame, fresh: true }, &mut Vec::new())?;
        let running = std::mem::take(&mut self.earlier.strand);
        let (strand, thread) = (running.id, running.thread);
        self.earlier.other_strands.insert(strand, running);
        self.pass_on(Token::Strand { strand, thread }, &mut Vec::new(), emit)
    }

    fn pass_on(
        &mut self,
        token: Token<'_>,
        values: &mut Vec<Value>,
        emit: &mut impl Emit,
    ) -> Result<()> {
        match token {
            Token::Strand { strand, .. } => {
                emit(token, values)?;
                return self.describe_stack(strand, emit);
            }
            Token::OutsideAgain { index } => return self.outside(index as usize, emit),
            Token::Outside { .. } => {
                self.outsides.insert(self.outsides_read, self.outsides.len() as u32);
                self.outsides_read += 1;
            }
            Token::Frame { frame, .. } => drop(self.earlier.suspended.remove(&frame)),
            Token::Resume { frame, .. } | Token::Push { frame } => {
                if let Some(suspended) = self.earlier.suspended.remove(&frame) {
                    self.describe(&suspended, emit)?;
                }
            }
            _ => {}
        }
        emit(token, values)
    }

    fn describe_stack(&mut self, strand: StrandId, emit: &mut impl Emit) -> Result<()> {
        for frame in self.earlier.other_strands.remove(&strand).unwrap_or_default().stack {
            if let Some(index) = frame.outside {
                self.outside(index, emit)?;
            }
            self.describe(&frame, emit)?;
            if let Some(task) = frame.task {
                emit(Token::Task, &mut self.resolve(&task)?)?;
            }
            emit(Token::Push { frame: frame.id }, &mut Vec::new())?;
            if frame.native != Raw::Unbound {
                emit(Token::Native, &mut self.resolve(&[frame.native])?)?;
            }
        }
        Ok(())
    }

    fn describe(&self, frame: &Activation, emit: &mut impl Emit) -> Result<()> {
        let at = frame.at.unwrap_or(self.timeline.code(frame.code)?.entry);
        let count = frame.variables.len() as u32;
        let token = Token::Frame { frame: frame.id, code: frame.code, at, count };
        emit(token, &mut self.resolve(&frame.variables)?)
    }

    fn outside(&mut self, old: usize, emit: &mut impl Emit) -> Result<()> {
        if let Some(&index) = self.outsides.get(&old) {
            return emit(Token::OutsideAgain { index }, &mut Vec::new());
        }
        let Some(frames) = self.earlier.outsides.get(old) else { return Ok(()) };
        self.outsides.insert(old, self.outsides.len() as u32);
        emit(Token::Outside { count: frames.len() as u32 }, &mut self.resolve(frames)?)
    }

    fn resolve(&self, values: &[Raw]) -> Result<Vec<Value>> {
        values.iter().map(|&raw| self.chunk.resolve(raw)).collect()
    }
}
