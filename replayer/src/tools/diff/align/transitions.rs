//! One chunk, reduced to the transitions that each thread and task makes in it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHasher};
use ttd_format::{CodeId, Cursor, Decoder, FrameId, ObjectId, Step, StrandId, Token, Value as Raw};

use super::symbols::{FunctionSymbols, StatementSymbol, Symbol, Symbols, TransitionKind};
use crate::error::{Error, Result};
use crate::state::State;
use crate::store::{Chunk, Value, output};

/// A flow of control that is aligned on its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FlowId {
    #[default]
    Main,
    /// An outermost call in another thread. A pool may give it to any of its threads.
    Job(FrameId),
    Task(ObjectId),
}

impl FlowId {
    pub fn of(state: &State) -> Self {
        match state.task_root() {
            Some((_, task)) => Self::Task(task),
            None => Self::of_thread(state.thread(), state.machine.strand.stack[0].id),
        }
    }

    fn of_thread(thread: u32, outermost: FrameId) -> Self {
        if thread <= 1 { Self::Main } else { Self::Job(outermost) }
    }
}

/// A step on to another statement, or into or out of a function.
#[derive(Clone, Copy)]
pub struct Transition {
    pub symbol: Symbol,
    /// From the chunk's first step.
    pub offset: u32,
}

/// A flow's transitions in one chunk.
#[derive(Default)]
pub struct FlowSegment {
    pub flow: FlowId,
    pub first_step: Step,
    pub transitions: Vec<Transition>,
    /// A hash of the plain arguments of its first call.
    pub arguments_hash: u64,
    /// The first statement of each frame that was already running, by its index in `transitions`.
    unresolved: Vec<(usize, FrameId, StatementSymbol)>,
}

impl FlowSegment {
    pub fn step(&self, transition: Transition) -> Step {
        Step(self.first_step.0 + u64::from(transition.offset))
    }
}

/// The latest statement of some frames.
pub type LatestStatements = FxHashMap<FrameId, StatementSymbol>;

type StackStatements = Vec<(FrameId, Option<StatementSymbol>)>;

pub struct ChunkTransitions {
    pub segments: Vec<FlowSegment>,
    pub writes: Vec<output::Piece>,
    /// The frames of each strand at the chunk's end, with their latest statement in it.
    pub stacks: Vec<(StrandId, StackStatements)>,
}

impl ChunkTransitions {
    pub fn read(symbols: &Symbols, index: usize) -> Result<Self> {
        let chunk = symbols.timeline.read_chunk(index)?;
        let mut reader = TransitionReader {
            segments: vec![FlowSegment::default()],
            ..TransitionReader::default()
        };
        reader.indexes.insert(FlowId::Main, 0);
        reader.run(symbols, &chunk)?;
        let TransitionReader { mut segments, mut parked, strand, stack, outputs, .. } = reader;
        let writes = output::pieces(&chunk, &outputs)?;
        segments.retain(|segment| !segment.transitions.is_empty());
        segments.iter_mut().for_each(|segment| segment.first_step = chunk.steps.start);
        parked.insert(strand, stack);
        let ends =
            |stack: Vec<RunningFrame>| Vec::from_iter(stack.iter().map(|it| (it.id, it.last)));
        Ok(Self {
            segments,
            writes,
            stacks: parked.into_iter().map(|(id, it)| (id, ends(it))).collect(),
        })
    }

    /// Corrects each frame's first transition by where the frame was before the chunk.
    pub fn join(&mut self, earlier: &LatestStatements) {
        for segment in &mut self.segments {
            let mut has_gaps = false;
            for &(index, frame, statement) in &segment.unresolved {
                match statement.after(earlier.get(&frame).copied().unwrap_or_default()) {
                    Some(symbol) => segment.transitions[index].symbol = symbol,
                    None => (segment.transitions[index].offset, has_gaps) = (u32::MAX, true),
                }
            }
            if has_gaps {
                segment.transitions.retain(|transition| transition.offset != u32::MAX);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct RunningFrame {
    id: FrameId,
    /// Indexes into the reader's functions and segments.
    function: usize,
    segment: usize,
    /// `None` if it was in an earlier chunk.
    last: Option<StatementSymbol>,
}

#[derive(Default)]
struct TransitionReader {
    segments: Vec<FlowSegment>,
    indexes: FxHashMap<FlowId, usize>,
    functions: Vec<Arc<FunctionSymbols>>,
    codes: FxHashMap<CodeId, usize>,
    strand: StrandId,
    thread: u32,
    stack: Vec<RunningFrame>,
    parked: FxHashMap<StrandId, Vec<RunningFrame>>,
    /// Each with its function.
    suspended: FxHashMap<FrameId, usize>,
    next_frame: FrameId,
    next_task: Option<ObjectId>,
    outputs: Vec<(Step, Cursor)>,
}

const NO_FRAME: Error = Error::Malformed("an event has no frame");

impl TransitionReader {
    fn run(&mut self, symbols: &Symbols, chunk: &Chunk) -> Result<()> {
        let mut decoder = chunk.decoder(Cursor::default());
        let (mut offset, steps) = (0, (chunk.steps.end.0 - chunk.steps.start.0) as u32);
        self.segments[0].transitions.reserve(chunk.length().min(steps as usize));
        while offset < steps || !decoder.is_at_end() {
            let before = decoder.cursor;
            match decoder.token()? {
                Token::Line { at } => self.line(at, offset)?,
                Token::Call { code, count, .. } => {
                    let function = self.function(symbols, code)?;
                    let segment =
                        self.push(self.next_frame, function, Some(StatementSymbol::default()));
                    self.next_frame.0 = self.next_frame.0.wrapping_add(1);
                    if self.segments[segment].transitions.is_empty() {
                        self.segments[segment].arguments_hash =
                            arguments_hash(chunk, decoder.clone(), count)?;
                    }
                    self.enter_or_leave(TransitionKind::Enter, false, offset)?;
                }
                Token::Return { .. } => {
                    self.enter_or_leave(TransitionKind::Return, false, offset)?;
                    self.stack.pop();
                }
                Token::Value(_)
                | Token::Local { .. }
                | Token::LocalAdd { .. }
                | Token::Set { .. }
                | Token::Splice { .. }
                | Token::Snapshot { .. } => continue,
                Token::Output { .. } => {
                    self.outputs.push((Step(chunk.steps.start.0 + u64::from(offset)), before));
                    continue;
                }
                _ if self.rare_token(symbols, chunk.decoder(before), offset)? => {}
                _ => continue,
            }
            offset += 1;
        }
        if offset == steps { Ok(()) } else { Err(Error::Malformed("a chunk has too many steps")) }
    }

    /// Returns whether the token is a step.
    #[inline(never)]
    fn rare_token(
        &mut self,
        symbols: &Symbols,
        mut decoder: Decoder<'_>,
        offset: u32,
    ) -> Result<bool> {
        let token = decoder.token()?;
        match token {
            Token::Resume { frame, at, .. } => {
                let function = self.suspended.remove(&frame).ok_or(NO_FRAME)?;
                self.push(frame, function, Some(self.functions[function].statement(at)));
                self.enter_or_leave(TransitionKind::Enter, true, offset)?;
            }
            Token::Yield { .. } | Token::Pop => {
                if token.is_step() {
                    self.enter_or_leave(TransitionKind::Yield, true, offset)?;
                }
                self.suspended.extend(self.stack.pop().map(|top| (top.id, top.function)));
            }
            Token::Unwind { .. } => {
                self.enter_or_leave(TransitionKind::Unwind, false, offset)?;
                self.stack.pop();
            }
            Token::Frame { frame, code, .. } => {
                let function = self.function(symbols, code)?;
                self.suspended.insert(frame, function);
            }
            Token::Push { frame } => {
                let function = self.suspended.remove(&frame).ok_or(NO_FRAME)?;
                self.push(frame, function, None);
            }
            Token::Chunk { next_frame, .. } => self.next_frame = next_frame,
            Token::Strand { strand, thread } => {
                self.parked.insert(self.strand, std::mem::take(&mut self.stack));
                self.stack = self.parked.remove(&strand).unwrap_or_default();
                (self.strand, self.thread) = (strand, thread);
            }
            Token::Task => {
                self.next_task =
                    if let Raw::Object(id) = decoder.value()? { Some(id) } else { None };
            }
            _ => {}
        }
        Ok(token.is_step())
    }

    #[inline(always)]
    fn line(&mut self, at: u32, offset: u32) -> Result<()> {
        let Some(top) = self.stack.last_mut() else { return Err(NO_FRAME) };
        let (function, segment) = (&self.functions[top.function], &mut self.segments[top.segment]);
        if function.is_hidden {
            return Ok(());
        }
        let statement = function.statement(at);
        let symbol = match top.last.replace(statement) {
            Some(last) => statement.after(last),
            None => {
                segment.unresolved.push((segment.transitions.len(), top.id, statement));
                Some(statement.symbol)
            }
        };
        if let Some(symbol) = symbol {
            segment.transitions.push(Transition { symbol, offset });
        }
        Ok(())
    }

    /// The top frame starts or stops.
    #[inline(always)]
    fn enter_or_leave(&mut self, kind: TransitionKind, is_pause: bool, offset: u32) -> Result<()> {
        let Some(top) = self.stack.last() else { return Err(NO_FRAME) };
        let function = &self.functions[top.function];
        if !(function.is_hidden || (is_pause && function.is_coroutine)) {
            self.segments[top.segment]
                .transitions
                .push(Transition { symbol: function.symbol.with(kind), offset });
        }
        Ok(())
    }

    /// Returns the frame's segment.
    #[inline(always)]
    fn push(&mut self, id: FrameId, function: usize, last: Option<StatementSymbol>) -> usize {
        let segment = match (self.next_task.take(), self.stack.last()) {
            (None, Some(caller)) => caller.segment,
            (Some(task), _) => self.segment(FlowId::Task(task)),
            (None, None) => self.segment(FlowId::of_thread(self.thread, id)),
        };
        self.stack.push(RunningFrame { id, function, segment, last });
        segment
    }

    fn segment(&mut self, flow: FlowId) -> usize {
        *self.indexes.entry(flow).or_insert_with(|| {
            self.segments.push(FlowSegment { flow, ..FlowSegment::default() });
            self.segments.len() - 1
        })
    }

    #[inline(always)]
    fn function(&mut self, symbols: &Symbols, code: CodeId) -> Result<usize> {
        if let Some(&index) = self.codes.get(&code) {
            return Ok(index);
        }
        self.functions.push(symbols.function(code)?);
        self.codes.insert(code, self.functions.len() - 1);
        Ok(self.functions.len() - 1)
    }
}

fn arguments_hash(chunk: &Chunk, mut decoder: Decoder<'_>, count: u32) -> Result<u64> {
    let mut hasher = FxHasher::default();
    for _ in 0..count {
        match chunk.resolve(decoder.value()?)? {
            Value::Int(number) => number.hash(&mut hasher),
            Value::Str(text) => text[..text.len().min(256)].hash(&mut hasher),
            _ => {}
        }
    }
    Ok(hasher.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statement(line: u32) -> StatementSymbol {
        StatementSymbol { symbol: Symbol(line << 3), line }
    }

    /// The transitions of a chunk that opens on line 5 of a frame that was on line `earlier`.
    fn joined(earlier: u32) -> Vec<(TransitionKind, u32)> {
        let transitions = [(5, 0), (6, 1)]
            .map(|(line, offset)| Transition { symbol: statement(line).symbol, offset });
        let unresolved = vec![(0, FrameId(7), statement(5))];
        let segment =
            FlowSegment { transitions: transitions.into(), unresolved, ..FlowSegment::default() };
        let mut chunk =
            ChunkTransitions { segments: vec![segment], writes: Vec::new(), stacks: Vec::new() };
        chunk.join(&LatestStatements::from_iter([(FrameId(7), statement(earlier))]));
        Vec::from_iter(chunk.segments[0].transitions.iter().map(|it| (it.symbol.kind(), it.offset)))
    }

    #[test]
    fn where_a_chunk_starts_does_not_change_the_transitions() {
        use TransitionKind::{Back, Forward};
        assert_eq!(joined(4), [(Forward, 0), (Forward, 1)]);
        assert_eq!(joined(9), [(Back, 0), (Forward, 1)]);
        assert_eq!(joined(5), [(Forward, 1)]);
    }
}
