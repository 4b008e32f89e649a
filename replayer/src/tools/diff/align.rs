//! Walks two lanes side by side, and notes where they part and rejoin.
//!
//! Parted lanes are still in the same call. Control flows down a function's source and round its
//! loops, so the lane that is behind in that order goes on until both are at one statement. That
//! takes no search, and no memory.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use rustc_hash::FxHashMap;
use ttd_format::Step;

use super::beats::{Beat, Piece};
use super::symbols::{Extent, Move, Symbol, Symbols};

/// Past this many, those in the middle are forgotten.
const MAX_DETOURS: usize = 1 << 17;
/// How far a statement's later calls are looked for.
const PEEK: usize = 1 << 14;

/// The beats of each lane between a parting and the next beat that they share.
#[derive(Clone)]
pub struct Detour {
    pub beats: [Range<u64>; 2],
    /// The first move of each, if it has one.
    pub first: [Option<Symbol>; 2],
    /// The last step at which an exception left a frame that the other run left in order.
    pub unwound: [Option<Step>; 2],
    pub rejoins: bool,
}

#[derive(Default)]
pub struct Alignment {
    /// The first beats that were compared.
    pub origin: [u64; 2],
    pub detours: Vec<Detour>,
    /// How many there were.
    pub count: u64,
    /// The position in `detours` before which some were forgotten.
    gap: Option<usize>,
}

/// What the other lane does at a beat.
pub enum Counterpart<'a> {
    Beat(u64),
    Detour(&'a Detour),
    Unknown,
}

impl Alignment {
    pub fn counterpart(&self, side: usize, beat: u64) -> Counterpart<'_> {
        let begun = self.detours.partition_point(|it| it.beats[side].start <= beat);
        let from = match self.detours[..begun].last() {
            Some(detour) if beat < detour.beats[side].end => return Counterpart::Detour(detour),
            _ if self.gap == Some(begun) => return Counterpart::Unknown,
            Some(detour) => detour.beats.clone().map(|beats| beats.end),
            None => self.origin,
        };
        let other = beat.checked_sub(from[side]).map(|past| from[1 - side] + past);
        other.map_or(Counterpart::Unknown, Counterpart::Beat)
    }

    /// Compares the lanes from these steps on.
    pub fn of(lanes: [Receiver<Arc<Piece>>; 2], from: [Step; 2], symbols: [&Symbols; 2]) -> Self {
        let mut lanes = lanes.map(|rest| Walker { rest, piece: Arc::default(), at: 0, passed: 0 });
        for (lane, from) in lanes.iter_mut().zip(from) {
            while lane.peek().is_some_and(|beat| lane.piece.step(beat) < from) {
                lane.at += 1;
            }
        }
        let mut alignment =
            Self { origin: lanes.each_ref().map(Walker::number), ..Self::default() };
        let mut order = Order { symbols, extents: FxHashMap::default() };
        loop {
            let [one, other] = &mut lanes;
            let (ours, theirs) = (one.ahead(), other.ahead());
            if ours.is_empty() && theirs.is_empty() {
                return alignment;
            }
            let shared = ours.iter().zip(theirs).take_while(|(a, b)| a.symbol == b.symbol).count();
            (one.at, other.at) = (one.at + shared, other.at + shared);
            if shared == 0 {
                alignment.add(order.detour(&mut lanes));
            }
        }
    }

    fn add(&mut self, detour: Detour) {
        if self.detours.len() == MAX_DETOURS {
            self.detours.drain(MAX_DETOURS / 4..MAX_DETOURS / 4 * 3);
            self.gap = Some(MAX_DETOURS / 4);
        }
        self.detours.push(detour);
        self.count += 1;
    }
}

struct Walker {
    rest: Receiver<Arc<Piece>>,
    piece: Arc<Piece>,
    at: usize,
    /// The beats of earlier pieces.
    passed: u64,
}

impl Walker {
    /// Empty only at the lane's end.
    #[inline]
    fn ahead(&mut self) -> &[Beat] {
        while self.at == self.piece.beats.len()
            && let Ok(next) = self.rest.recv()
        {
            (self.passed, self.at, self.piece) = (self.number(), 0, next);
        }
        &self.piece.beats[self.at..]
    }

    fn peek(&mut self) -> Option<Beat> {
        self.ahead().first().copied()
    }

    fn number(&self) -> u64 {
        self.passed + self.at as u64
    }

    /// Passes over a statement's beat, or a whole call.
    fn skip(&mut self) {
        let mut depth = 0;
        while let ahead @ [_, ..] = self.ahead() {
            let end = ahead.iter().position(|beat| {
                depth += beat.symbol.slope();
                depth <= 0
            });
            self.at += end.map_or(ahead.len(), |end| end + 1);
            if end.is_some() {
                return;
            }
        }
    }

    /// Whether the present statement is seen to make this call later.
    fn will_call(&mut self, call: Symbol) -> bool {
        let mut depth = 0;
        let own = self.ahead().iter().take(PEEK).map(|beat| beat.symbol).filter(|symbol| {
            depth += symbol.slope();
            depth == symbol.slope()
        });
        own.take_while(|symbol| symbol.kind() == Move::Enter).any(|symbol| symbol == call)
    }
}

/// The order in which control can reach the moves of one function.
struct Order<'a> {
    symbols: [&'a Symbols; 2],
    /// In the first run's source, of the statements that both have.
    extents: FxHashMap<Symbol, Option<Extent>>,
}

impl Order<'_> {
    const LEAVING: (u32, u32) = (u32::MAX, u32::MAX);

    fn rank(&mut self, symbol: Symbol) -> (u32, u32) {
        match symbol.kind() {
            Move::Enter => (0, 1),
            Move::Return | Move::Yield | Move::Unwind => Self::LEAVING,
            kind => {
                let shared = || self.symbols[1].extent(symbol).and(self.symbols[0].extent(symbol));
                match *self.extents.entry(symbol).or_insert_with(shared) {
                    None => (0, 0),
                    Some((line, _)) if kind == Move::Forward => (line, 0),
                    // Of two loops that end together, the inner comes round first.
                    Some((line, reach)) => (reach, u32::MAX - line),
                }
            }
        }
    }

    /// Takes parted lanes on to where they rejoin, or to their ends.
    fn detour(&mut self, lanes: &mut [Walker; 2]) -> Detour {
        let start = lanes.each_ref().map(Walker::number);
        let first = lanes.each_mut().map(|lane| lane.peek().map(|beat| beat.symbol));
        let mut unwound = [None; 2];
        let rejoins = loop {
            let [Some(ours), Some(theirs)] = lanes.each_mut().map(Walker::peek) else {
                for lane in lanes.iter_mut() {
                    while lane.peek().is_some() {
                        lane.at = lane.piece.beats.len();
                    }
                }
                break false;
            };
            if ours.symbol == theirs.symbol {
                break true;
            }
            let ranks = [ours, theirs].map(|beat| self.rank(beat.symbol));
            if ranks == [Self::LEAVING; 2] {
                for (side, beat) in [ours, theirs].into_iter().enumerate() {
                    if beat.symbol.kind() == Move::Unwind {
                        unwound[side] = Some(lanes[side].piece.step(beat));
                    }
                    lanes[side].at += 1;
                }
            } else {
                let is_second = ranks[1] < ranks[0]
                    || (ranks[1] == ranks[0] && lanes[1].will_call(ours.symbol));
                lanes[usize::from(is_second)].skip();
            }
        };
        let beats = [0, 1].map(|side| start[side]..lanes[side].number());
        Detour { beats, first, unwound, rejoins }
    }
}
