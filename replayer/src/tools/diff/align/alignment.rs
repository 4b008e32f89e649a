//! Walks two flows side by side, and notes where they part and rejoin.
//!
//! Parted flows are still in the same call. Control goes down a function's source and round its
//! loops, so the flow that is behind in that order goes on until both are at one statement. That
//! takes no search, and no memory.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use rustc_hash::FxHashMap;
use ttd_format::Step;

use super::symbols::{Extent, Symbol, TransitionKind};
use super::transitions::{FlowSegment, Transition};

/// Past this many, those in the middle are forgotten.
const MAX_DIVERGENCES: usize = 1 << 17;
/// How far a statement's later calls are looked for.
const PEEK: usize = 1 << 14;

/// Where a statement lies in the good run's source. `None` unless both runs have it.
type SharedExtent<'a> = &'a dyn Fn(Symbol) -> Option<Extent>;

/// The transitions of each flow between a parting and the next transition that they share.
#[derive(Clone, Debug)]
pub struct Divergence {
    pub transitions: [Range<u64>; 2],
    /// The first transition of each, if it has one.
    pub first: [Option<Symbol>; 2],
    /// The last step at which an exception left a frame that the other run left in order.
    pub unwound: [Option<Step>; 2],
    pub rejoins: bool,
}

#[derive(Default)]
pub struct Alignment {
    /// The first transitions that were compared.
    pub origin: [u64; 2],
    pub divergences: Vec<Divergence>,
    /// How many there were.
    pub count: u64,
    /// The position in `divergences` before which some were forgotten.
    gap: Option<usize>,
}

/// What the other flow does at a transition.
#[derive(Debug)]
pub enum FlowCounterpart<'a> {
    Shared(u64),
    Divergence(&'a Divergence),
    Unknown,
}

impl Alignment {
    pub fn counterpart(&self, side: usize, transition: u64) -> FlowCounterpart<'_> {
        let begun = self.divergences.partition_point(|it| it.transitions[side].start <= transition);
        let from = match self.divergences[..begun].last() {
            Some(divergence) if transition < divergence.transitions[side].end => {
                return FlowCounterpart::Divergence(divergence);
            }
            _ if self.gap == Some(begun) => return FlowCounterpart::Unknown,
            Some(divergence) => divergence.transitions.clone().map(|transitions| transitions.end),
            None => self.origin,
        };
        let other = transition.checked_sub(from[side]).map(|past| from[1 - side] + past);
        other.map_or(FlowCounterpart::Unknown, FlowCounterpart::Shared)
    }

    /// Compares the flows from these steps on.
    pub fn of(
        flows: [Receiver<Arc<FlowSegment>>; 2],
        from: [Step; 2],
        shared_extent: SharedExtent<'_>,
    ) -> Self {
        let mut flows =
            flows.map(|rest| FlowCursor { rest, segment: Arc::default(), at: 0, passed: 0 });
        for (flow, from) in flows.iter_mut().zip(from) {
            while flow.peek().is_some_and(|transition| flow.segment.step(transition) < from) {
                flow.at += 1;
            }
        }
        let mut alignment =
            Self { origin: flows.each_ref().map(FlowCursor::number), ..Self::default() };
        let mut order = SourceOrder { shared_extent, extents: FxHashMap::default() };
        loop {
            let [one, other] = &mut flows;
            let (ours, theirs) = (one.ahead(), other.ahead());
            if ours.is_empty() && theirs.is_empty() {
                return alignment;
            }
            let shared = ours.iter().zip(theirs).take_while(|(a, b)| a.symbol == b.symbol).count();
            (one.at, other.at) = (one.at + shared, other.at + shared);
            if shared == 0 {
                alignment.add(order.divergence(&mut flows));
            }
        }
    }

    fn add(&mut self, divergence: Divergence) {
        if self.divergences.len() == MAX_DIVERGENCES {
            self.divergences.drain(MAX_DIVERGENCES / 4..MAX_DIVERGENCES / 4 * 3);
            self.gap = Some(MAX_DIVERGENCES / 4);
        }
        self.divergences.push(divergence);
        self.count += 1;
    }
}

struct FlowCursor {
    rest: Receiver<Arc<FlowSegment>>,
    segment: Arc<FlowSegment>,
    at: usize,
    /// The transitions of earlier segments.
    passed: u64,
}

impl FlowCursor {
    /// Empty only at the flow's end.
    #[inline]
    fn ahead(&mut self) -> &[Transition] {
        while self.at == self.segment.transitions.len()
            && let Ok(next) = self.rest.recv()
        {
            (self.passed, self.at, self.segment) = (self.number(), 0, next);
        }
        &self.segment.transitions[self.at..]
    }

    fn peek(&mut self) -> Option<Transition> {
        self.ahead().first().copied()
    }

    fn number(&self) -> u64 {
        self.passed + self.at as u64
    }

    /// Passes over a statement's transition, or a whole call.
    fn skip(&mut self) {
        let mut depth = 0;
        while let ahead @ [_, ..] = self.ahead() {
            let end = ahead.iter().position(|transition| {
                depth += transition.symbol.depth_change();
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
        let own =
            self.ahead().iter().take(PEEK).map(|transition| transition.symbol).filter(|symbol| {
                depth += symbol.depth_change();
                depth == symbol.depth_change()
            });
        own.take_while(|symbol| symbol.kind() == TransitionKind::Enter).any(|symbol| symbol == call)
    }
}

/// The order in which control can reach the transitions of one function.
struct SourceOrder<'a> {
    shared_extent: SharedExtent<'a>,
    extents: FxHashMap<Symbol, Option<Extent>>,
}

impl SourceOrder<'_> {
    /// A statement that the other run's source lacks is passed over before anything else.
    const EDITED: (u32, u32) = (0, 0);
    /// A call belongs to the statement that both flows are still in.
    const CALLING: (u32, u32) = (0, 1);
    const LEAVING: (u32, u32) = (u32::MAX, u32::MAX);

    fn rank(&mut self, symbol: Symbol) -> (u32, u32) {
        match symbol.kind() {
            TransitionKind::Enter => Self::CALLING,
            TransitionKind::Return | TransitionKind::Yield | TransitionKind::Unwind => {
                Self::LEAVING
            }
            kind => {
                let shared = || (self.shared_extent)(symbol);
                match *self.extents.entry(symbol).or_insert_with(shared) {
                    None => Self::EDITED,
                    Some((line, _)) if kind == TransitionKind::Forward => (line, 0),
                    // Of two loops that end together, the inner comes round first.
                    Some((line, reach)) => (reach, u32::MAX - line),
                }
            }
        }
    }

    /// Takes parted flows on to where they rejoin, or to their ends.
    fn divergence(&mut self, flows: &mut [FlowCursor; 2]) -> Divergence {
        let start = flows.each_ref().map(FlowCursor::number);
        let first = flows.each_mut().map(|flow| flow.peek().map(|transition| transition.symbol));
        let mut unwound = [None; 2];
        let rejoins = loop {
            let [Some(ours), Some(theirs)] = flows.each_mut().map(FlowCursor::peek) else {
                for flow in flows.iter_mut() {
                    while flow.peek().is_some() {
                        flow.at = flow.segment.transitions.len();
                    }
                }
                break false;
            };
            if ours.symbol == theirs.symbol {
                break true;
            }
            let ranks = [ours, theirs].map(|transition| self.rank(transition.symbol));
            if ranks == [Self::LEAVING; 2] {
                for (side, transition) in [ours, theirs].into_iter().enumerate() {
                    if transition.symbol.kind() == TransitionKind::Unwind {
                        unwound[side] = Some(flows[side].segment.step(transition));
                    }
                    flows[side].at += 1;
                }
            } else {
                let is_bad_behind = ranks[1] < ranks[0]
                    || (ranks[1] == ranks[0] && flows[1].will_call(ours.symbol));
                flows[usize::from(is_bad_behind)].skip();
            }
        };
        let transitions = [0, 1].map(|side| start[side]..flows[side].number());
        Divergence { transitions, first, unwound, rejoins }
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;
    use std::sync::mpsc::channel;

    use super::*;

    /// `3` goes on to line 3 and `^3` back to it. `f(` calls `f`, `)` returns and `!` unwinds.
    fn symbol(word: &str) -> Symbol {
        let line = || Symbol(word.trim_prefix('^').parse::<u32>().unwrap() << 3);
        match word.as_bytes() {
            b")" => Symbol(0).with(TransitionKind::Return),
            b"!" => Symbol(0).with(TransitionKind::Unwind),
            [name, b'('] => Symbol(u32::from(*name) << 3).with(TransitionKind::Enter),
            [b'^', ..] => line().with(TransitionKind::Back),
            _ => line(),
        }
    }

    /// Loops start on lines 1 and 2, and both end on line 5. Only one source has line 99.
    fn aligned(flows: [&str; 2]) -> Alignment {
        let flows = flows.map(|words| {
            let (out, segments) = channel();
            let transitions = (0..).zip(words.split(' '));
            let transitions = Vec::from_iter(
                transitions.map(|(offset, word)| Transition { symbol: symbol(word), offset }),
            );
            for some in transitions.chunks(4) {
                let mut segment = FlowSegment::default();
                segment.transitions = some.into();
                out.send(segment.into()).unwrap();
            }
            segments
        });
        Alignment::of(flows, [Step(0); 2], &|symbol| match symbol.0 >> 3 {
            99 => None,
            line @ (1 | 2) => Some((line, 5)),
            line => Some((line, line)),
        })
    }

    /// What each flow does alone in each divergence.
    fn check(flows: [&str; 2], expected: &[[&str; 2]]) {
        let words = flows.map(|flow| Vec::from_iter(flow.split(' ')));
        let found = Vec::from_iter(aligned(flows).divergences.iter().map(|divergence| {
            [0, 1].map(|side| {
                let Range { start, end } = divergence.transitions[side];
                words[side][start as usize..end as usize].join(" ")
            })
        }));
        assert_eq!(found, expected);
    }

    #[test]
    fn branches_rejoin_after_their_statement() {
        check(["6 7 9 )", "6 7 9 )"], &[]);
        check(["6 7 f( 9 ) 9 )", "6 8 9 )"], &[["7 f( 9 )", "8"]]);
    }

    #[test]
    fn extra_turns_of_an_inner_loop_stay_in_their_outer_turn() {
        check(["1 2 3 ^2 ^1 2 3 ^2 ^1 6", "1 2 3 ^2 3 ^2 ^1 2 3 ^2 ^1 6"], &[["", "3 ^2"]]);
        check(["1 2 3 ^1 6", "1 2 3 ^2 ^1 6"], &[["", "^2"]]);
    }

    #[test]
    fn an_edited_statement_is_passed_over() {
        check(["6 7 8", "6 99 7 8"], &[["", "99"]]);
    }

    #[test]
    fn an_extra_call_is_passed_over_on_either_side() {
        check(["6 g( ) 7", "6 f( ) g( ) 7"], &[["", "f( )"]]);
        check(["6 f( ) g( ) 7", "6 g( ) 7"], &[["f( )", ""]]);
    }

    #[test]
    fn an_exception_that_leaves_one_frame_is_noted() {
        let divergences = aligned(["f( 7 8 ) 9", "f( 7 ! 9"]).divergences;
        assert_matches!(
            divergences[..],
            [Divergence { unwound: [None, Some(Step(2))], rejoins: true, .. }]
        );
    }

    #[test]
    fn a_flow_that_ends_early_never_rejoins() {
        let divergences = aligned(["6 7 8", "6"]).divergences;
        assert_matches!(
            divergences[..],
            [Divergence { first: [Some(_), None], rejoins: false, .. }]
        );
    }

    #[test]
    fn a_transition_is_found_in_the_other_flow_across_a_divergence() {
        let alignment = aligned(["6 9 10", "6 7 8 9 10"]);
        assert_matches!(alignment.counterpart(0, 0), FlowCounterpart::Shared(0));
        assert_matches!(alignment.counterpart(0, 2), FlowCounterpart::Shared(4));
        assert_matches!(alignment.counterpart(1, 2), FlowCounterpart::Divergence(_));
        assert_matches!(alignment.counterpart(1, 3), FlowCounterpart::Shared(1));
    }
}
