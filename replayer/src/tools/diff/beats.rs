//! One chunk, reduced to the moves that each thread and task makes in it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHasher};
use ttd_format::{CodeId, Cursor, Decoder, FrameId, ObjectId, Step, StrandId, Token, Value as Raw};

use super::symbols::{Function, Move, Statement, Symbol, Symbols};
use crate::error::{Error, Result};
use crate::state::State;
use crate::store::{Chunk, Value, output};

/// A line of control that is aligned on its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Lane {
    #[default]
    Main,
    /// An outermost call in another thread. A pool may give it to any of its threads.
    Job(FrameId),
    Task(ObjectId),
}

impl Lane {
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

/// A step that is a [`Move`].
#[derive(Clone, Copy)]
pub struct Beat {
    pub symbol: Symbol,
    /// From the chunk's first step.
    pub offset: u32,
}

/// A lane's beats in one chunk.
#[derive(Default)]
pub struct Piece {
    pub lane: Lane,
    pub first_step: Step,
    pub beats: Vec<Beat>,
    /// A hash of the plain arguments of its first call.
    pub arguments: u64,
    /// The first statement of each frame that was already running, by its position in `beats`.
    openings: Vec<(usize, FrameId, Statement)>,
}

impl Piece {
    pub fn step(&self, beat: Beat) -> Step {
        Step(self.first_step.0 + u64::from(beat.offset))
    }
}

/// The latest statement of some frames.
pub type Latest = FxHashMap<FrameId, Statement>;

type Stack = Vec<(FrameId, Option<Statement>)>;

pub struct Beats {
    pub pieces: Vec<Piece>,
    pub writes: Vec<output::Piece>,
    /// The frames of each strand at the chunk's end, with their latest statement in it.
    pub stacks: Vec<(StrandId, Stack)>,
}

impl Beats {
    pub fn read(symbols: &Symbols, index: usize) -> Result<Self> {
        let chunk = symbols.timeline.read_chunk(index)?;
        let mut reader = Reader { pieces: vec![Piece::default()], ..Reader::default() };
        reader.positions.insert(Lane::Main, 0);
        reader.run(symbols, &chunk)?;
        let Reader { mut pieces, mut parked, strand, stack, outputs, .. } = reader;
        let writes = output::pieces(&chunk, &outputs)?;
        pieces.retain(|piece| !piece.beats.is_empty());
        pieces.iter_mut().for_each(|piece| piece.first_step = chunk.steps.start);
        parked.insert(strand, stack);
        let ends = |stack: Vec<Running>| Vec::from_iter(stack.iter().map(|it| (it.id, it.last)));
        Ok(Self {
            pieces,
            writes,
            stacks: parked.into_iter().map(|(id, it)| (id, ends(it))).collect(),
        })
    }

    /// Corrects each frame's first move by where the frame was before the chunk.
    pub fn join(&mut self, earlier: &Latest) {
        for piece in &mut self.pieces {
            let mut has_gaps = false;
            for &(position, frame, statement) in &piece.openings {
                match statement.after(earlier.get(&frame).copied().unwrap_or_default()) {
                    Some(symbol) => piece.beats[position].symbol = symbol,
                    None => (piece.beats[position].offset, has_gaps) = (u32::MAX, true),
                }
            }
            if has_gaps {
                piece.beats.retain(|beat| beat.offset != u32::MAX);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Running {
    id: FrameId,
    /// Indexes into the reader's functions and pieces.
    function: usize,
    piece: usize,
    /// `None` if it was in an earlier chunk.
    last: Option<Statement>,
}

#[derive(Default)]
struct Reader {
    pieces: Vec<Piece>,
    positions: FxHashMap<Lane, usize>,
    functions: Vec<Arc<Function>>,
    codes: FxHashMap<CodeId, usize>,
    strand: StrandId,
    thread: u32,
    stack: Vec<Running>,
    parked: FxHashMap<StrandId, Vec<Running>>,
    /// Each with its function.
    suspended: FxHashMap<FrameId, usize>,
    next_frame: FrameId,
    next_task: Option<ObjectId>,
    outputs: Vec<(Step, Cursor)>,
}

const NO_FRAME: Error = Error::Malformed("an event has no frame");

impl Reader {
    fn run(&mut self, symbols: &Symbols, chunk: &Chunk) -> Result<()> {
        let mut decoder = chunk.decoder(Cursor::default());
        let (mut offset, steps) = (0, (chunk.steps.end.0 - chunk.steps.start.0) as u32);
        self.pieces[0].beats.reserve(chunk.length().min(steps as usize));
        while offset < steps || !decoder.is_at_end() {
            let before = decoder.cursor;
            match decoder.token()? {
                Token::Line { at } => self.line(at, offset)?,
                Token::Call { code, count, .. } => {
                    let function = self.function(symbols, code)?;
                    let piece = self.push(self.next_frame, function, Some(Statement::default()));
                    self.next_frame.0 = self.next_frame.0.wrapping_add(1);
                    if self.pieces[piece].beats.is_empty() {
                        self.pieces[piece].arguments = arguments(chunk, decoder.clone(), count)?;
                    }
                    self.edge(Move::Enter, false, offset)?;
                }
                Token::Return { .. } => {
                    self.edge(Move::Return, false, offset)?;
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
                _ if self.rare(symbols, chunk.decoder(before), offset)? => {}
                _ => continue,
            }
            offset += 1;
        }
        if offset == steps { Ok(()) } else { Err(Error::Malformed("a chunk has too many steps")) }
    }

    /// Returns whether the token is a step.
    #[inline(never)]
    fn rare(&mut self, symbols: &Symbols, mut decoder: Decoder<'_>, offset: u32) -> Result<bool> {
        let token = decoder.token()?;
        match token {
            Token::Resume { frame, at, .. } => {
                let function = self.suspended.remove(&frame).ok_or(NO_FRAME)?;
                self.push(frame, function, Some(self.functions[function].statement(at)));
                self.edge(Move::Enter, true, offset)?;
            }
            Token::Yield { .. } | Token::Pop => {
                if token.is_step() {
                    self.edge(Move::Yield, true, offset)?;
                }
                self.suspended.extend(self.stack.pop().map(|top| (top.id, top.function)));
            }
            Token::Unwind { .. } => {
                self.edge(Move::Unwind, false, offset)?;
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
        let (function, piece) = (&self.functions[top.function], &mut self.pieces[top.piece]);
        if function.is_hidden {
            return Ok(());
        }
        let statement = function.statement(at);
        let symbol = match top.last.replace(statement) {
            Some(last) => statement.after(last),
            None => {
                piece.openings.push((piece.beats.len(), top.id, statement));
                Some(statement.symbol)
            }
        };
        if let Some(symbol) = symbol {
            piece.beats.push(Beat { symbol, offset });
        }
        Ok(())
    }

    /// The top frame starts or stops.
    #[inline(always)]
    fn edge(&mut self, kind: Move, is_pause: bool, offset: u32) -> Result<()> {
        let Some(top) = self.stack.last() else { return Err(NO_FRAME) };
        let function = &self.functions[top.function];
        if !(function.is_hidden || (is_pause && function.is_coroutine)) {
            self.pieces[top.piece].beats.push(Beat { symbol: function.symbol.with(kind), offset });
        }
        Ok(())
    }

    /// Returns the frame's piece.
    #[inline(always)]
    fn push(&mut self, id: FrameId, function: usize, last: Option<Statement>) -> usize {
        let piece = match (self.next_task.take(), self.stack.last()) {
            (None, Some(caller)) => caller.piece,
            (Some(task), _) => self.piece(Lane::Task(task)),
            (None, None) => self.piece(Lane::of_thread(self.thread, id)),
        };
        self.stack.push(Running { id, function, piece, last });
        piece
    }

    fn piece(&mut self, lane: Lane) -> usize {
        *self.positions.entry(lane).or_insert_with(|| {
            self.pieces.push(Piece { lane, ..Piece::default() });
            self.pieces.len() - 1
        })
    }

    #[inline(always)]
    fn function(&mut self, symbols: &Symbols, code: CodeId) -> Result<usize> {
        if let Some(&position) = self.codes.get(&code) {
            return Ok(position);
        }
        self.functions.push(symbols.function(code)?);
        self.codes.insert(code, self.functions.len() - 1);
        Ok(self.functions.len() - 1)
    }
}

fn arguments(chunk: &Chunk, mut decoder: Decoder<'_>, count: u32) -> Result<u64> {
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
