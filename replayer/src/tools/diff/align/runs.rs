//! Two runs with each flow aligned to its counterpart, so that a step of one is found in the other.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};

use rustc_hash::FxHashMap;
use ttd_format::{ObjectId, Step, Token};

use super::alignment::{Alignment, Divergence, FlowCounterpart};
use super::both;
use super::run_path::{FlowPosition, FlowSummary, RunPath};
use super::symbols::Symbols;
use super::transitions::{FlowId, FlowSegment};
use crate::error::Result;
use crate::search::Progress;
use crate::state::State;
use crate::store::Timeline;

/// The segments that may wait for the other run to catch up.
const QUEUE: usize = 8;
/// The chunks that may be read to align threads and tasks, beyond two passes over the runs.
const SPARE_READS: usize = 2000;

pub struct FlowPair {
    pub flows: [usize; 2],
    /// `None` if their paths differ and there was no time to say where.
    pub alignment: Option<Alignment>,
}

pub struct Runs<'a> {
    pub paths: [RunPath<'a>; 2],
    /// The main flows come first.
    pub pairs: Vec<FlowPair>,
    /// Each flow's index among the pairs.
    pair_indexes: [Vec<Option<usize>>; 2],
    pub progress: &'a Progress,
}

/// Where two flows part.
#[derive(Clone)]
pub struct PartingPosition {
    /// The first transition of each that is not shared.
    pub next: [FlowPosition; 2],
}

impl PartingPosition {
    pub fn after(positions: [FlowPosition; 2]) -> Self {
        Self { next: positions.map(FlowPosition::next) }
    }

    /// False if they are in different flows.
    pub fn is_at_or_after(&self, other: &Self) -> bool {
        self.next[0].flow == other.next[0].flow
            && (0..2).all(|side| other.next[side].transition <= self.next[side].transition)
    }

    pub fn of(pair: &FlowPair, divergence: &Divergence) -> Self {
        let next = |side: usize| FlowPosition {
            flow: pair.flows[side],
            transition: divergence.transitions[side].start,
        };
        Self { next: [0, 1].map(next) }
    }
}

/// What the other run does at a step.
pub enum Counterpart {
    /// The same, at these transitions.
    Shared([FlowPosition; 2]),
    Parted(PartingPosition),
    Unknown,
}

impl<'a> Runs<'a> {
    /// The main flows are compared from `start` on. The flows of `failures` are always aligned.
    pub fn align(
        symbols: &'a [Symbols; 2],
        start: [Step; 2],
        failures: &[Option<State>; 2],
        progress: &'a Progress,
    ) -> Result<Self> {
        let survey = |side: usize, out| RunPath::survey(&symbols[side], progress, out);
        let (paths, main) = side_by_side(symbols, start, survey)?;
        let mut pairs = Vec::new();
        if let [Some(ours), Some(theirs)] = paths.each_ref().map(RunPath::main) {
            pairs.push(FlowPair { flows: [ours, theirs], alignment: Some(main) });
        }
        let chunks = |side: usize| symbols[side].timeline.process().chunks.len();
        let mut reads = SPARE_READS + 2 * (chunks(0) + chunks(1));
        let failing = failures.each_ref().map(|state| state.as_ref().map(FlowId::of));
        for flows in pair_up(paths.each_ref().map(|path| &path.flows[..])) {
            let [ours, theirs] = [0, 1].map(|side| &paths[side].flows[flows[side]]);
            let cost = ours.chunks.len() + theirs.chunks.len();
            let fails = failing[0] == Some(ours.id) || failing[1] == Some(theirs.id);
            let alignment = if (ours.digest, ours.length) == (theirs.digest, theirs.length) {
                Some(Alignment::default())
            } else if fails || cost <= reads {
                reads = reads.saturating_sub(cost);
                let stream = |side: usize, out| paths[side].stream(flows[side], out);
                Some(side_by_side(symbols, start, stream)?.1)
            } else {
                None
            };
            pairs.push(FlowPair { flows, alignment });
        }
        let mut pair_indexes = paths.each_ref().map(|path| vec![None; path.flows.len()]);
        for (index, pair) in pairs.iter().enumerate() {
            (0..2).for_each(|side| pair_indexes[side][pair.flows[side]] = Some(index));
        }
        Ok(Self { paths, pairs, pair_indexes, progress })
    }

    pub fn timeline(&self, side: usize) -> &'a Arc<Timeline> {
        &self.paths[side].symbols.timeline
    }

    pub fn divergences(&self) -> impl Iterator<Item = (&FlowPair, &Divergence)> {
        self.pairs.iter().flat_map(|pair| {
            pair.alignment
                .iter()
                .flat_map(|it| &it.divergences)
                .map(move |divergence| (pair, divergence))
        })
    }

    /// The first steps of the flows that the other run lacks.
    pub fn unmatched(&self, side: usize) -> impl Iterator<Item = Step> {
        let flows = self.paths[side].flows.iter().zip(&self.pair_indexes[side]);
        flows.filter(|(_, pair)| pair.is_none()).map(|(flow, _)| flow.first_step)
    }

    pub fn counterpart(&self, side: usize, state: &State) -> Result<Counterpart> {
        Ok(self.paths[side]
            .position(state)?
            .map_or(Counterpart::Unknown, |position| self.counterpart_of(side, position)))
    }

    pub fn counterpart_of(&self, side: usize, position: FlowPosition) -> Counterpart {
        let pair = self.pair_indexes[side][position.flow].map(|index| &self.pairs[index]);
        let Some((pair, alignment)) = pair.and_then(|it| Some((it, it.alignment.as_ref()?))) else {
            return Counterpart::Unknown;
        };
        match alignment.counterpart(side, position.transition) {
            FlowCounterpart::Shared(transition) => {
                let mut positions = [position; 2];
                positions[1 - side] = FlowPosition { flow: pair.flows[1 - side], transition };
                Counterpart::Shared(positions)
            }
            FlowCounterpart::Divergence(divergence) => {
                Counterpart::Parted(PartingPosition::of(pair, divergence))
            }
            FlowCounterpart::Unknown => Counterpart::Unknown,
        }
    }

    /// Whether two objects are known to play different parts, since they were not made together.
    pub fn were_made_separately(&self, objects: [ObjectId; 2]) -> Result<bool> {
        let [Some(ours), Some(theirs)] =
            both(|side| first_snapshot(self.timeline(side), objects[side]))?
        else {
            return Ok(false);
        };
        Ok(match (self.counterpart(0, &ours.0)?, self.counterpart(1, &theirs.0)?) {
            (Counterpart::Shared(one), Counterpart::Shared(other)) => {
                one != other || ours.1 != theirs.1
            }
            _ => false,
        })
    }
}

/// The step that first sees an object, and how many of its kind that step sees before it.
pub fn first_snapshot(timeline: &Arc<Timeline>, id: ObjectId) -> Result<Option<(State, usize)>> {
    let chunks = &timeline.process().chunks;
    let index = chunks.partition_point(|chunk| chunk.summary.new_objects.end <= id);
    if chunks.get(index).is_none_or(|it| it.summary.fresh && it.summary.first_step.0 > 0) {
        return Ok(None);
    }
    let (mut found, mut latest, mut counts) = (None, Step(0), [0; 16]);
    timeline.chunk(index)?.visit(|token, step, _| {
        if let Token::Snapshot { object, kind, .. } = token {
            if std::mem::replace(&mut latest, step) != step {
                counts = [0; 16];
            }
            found = found.or((object == id).then_some((step, counts[kind as usize])));
            counts[kind as usize] += 1;
        }
    })?;
    let found = found.filter(|(step, _)| timeline.chunk_of(*step).is_ok());
    found.map(|(step, rank)| Ok((State::new(timeline, step)?, rank))).transpose()
}

/// Aligns the flows that `read` sends, each from a thread of its own.
fn side_by_side<T: Send>(
    symbols: &[Symbols; 2],
    start: [Step; 2],
    read: impl Fn(usize, SyncSender<Arc<FlowSegment>>) -> Result<T> + Sync,
) -> Result<([T; 2], Alignment)> {
    std::thread::scope(|scope| {
        let [ours, theirs] = [0, 1].map(|side| {
            let ((out, segments), read) = (sync_channel(QUEUE), &read);
            (scope.spawn(move || read(side, out)), segments)
        });
        let shared_extent = |symbol| symbols[1].extent(symbol).and(symbols[0].extent(symbol));
        let alignment = Alignment::of([ours.1, theirs.1], start, &shared_extent);
        let [ours, theirs] = [ours.0, theirs.0]
            .map(|reader| reader.join().unwrap_or_else(|bug| std::panic::resume_unwind(bug)));
        Ok(([ours?, theirs?], alignment))
    })
}

/// Threads and tasks that start in the same function: those with equal arguments, then the rest
/// in order.
fn pair_up(flows: [&[FlowSummary]; 2]) -> Vec<[usize; 2]> {
    let mut left = flows.map(|flows| {
        Vec::from_iter((0..flows.len()).filter(|&flow| flows[flow].id != FlowId::Main))
    });
    let mut pairs = Vec::new();
    for by_arguments in [true, false] {
        let key = |side: usize, flow: usize| {
            let flow = &flows[side][flow];
            (flow.first, by_arguments.then_some(flow.arguments_hash))
        };
        let mut waiting = FxHashMap::<_, VecDeque<usize>>::default();
        for flow in left[1].drain(..) {
            waiting.entry(key(1, flow)).or_default().push_back(flow);
        }
        left[0].retain(|&ours| {
            let theirs = waiting.get_mut(&key(0, ours)).and_then(VecDeque::pop_front);
            pairs.extend(theirs.map(|theirs| [ours, theirs]));
            theirs.is_none()
        });
        left[1].extend(waiting.into_values().flatten());
        left[1].sort_unstable();
    }
    pairs.sort_unstable();
    pairs
}

#[cfg(test)]
mod tests {
    use super::super::symbols::Symbol;
    use super::*;

    /// The main flow, then a task for each function and argument.
    fn flows(tasks: &[(u32, u64)]) -> Vec<FlowSummary> {
        let tasks = tasks.iter().map(|&task| (FlowId::Task(ObjectId(0)), task));
        Vec::from_iter([(FlowId::Main, (1, 0))].into_iter().chain(tasks).map(
            |(id, (function, arguments_hash))| FlowSummary {
                id,
                first: Symbol(function),
                first_step: Step(0),
                arguments_hash,
                digest: 0,
                length: 0,
                chunks: Vec::new(),
            },
        ))
    }

    #[test]
    fn tasks_are_paired_by_their_arguments_and_then_in_order() {
        let (ours, theirs) =
            (flows(&[(1, 10), (1, 20), (1, 30)]), flows(&[(1, 30), (1, 40), (1, 50)]));
        assert_eq!(pair_up([&ours, &theirs]), [[1, 2], [2, 3], [3, 1]]);
    }

    #[test]
    fn tasks_in_different_functions_are_not_paired() {
        assert_eq!(pair_up([&flows(&[(1, 10), (2, 10)]), &flows(&[(3, 10), (2, 20)])]), [[2, 2]]);
    }
}
