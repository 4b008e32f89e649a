//! One run as flows of numbered transitions, which are read as a stream and never all held.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use rustc_hash::FxHashMap;
use ttd_format::{Step, StrandId};

use super::symbols::{Symbol, Symbols};
use super::transitions::{ChunkTransitions, FlowId, FlowSegment, LatestStatements};
use crate::error::{Result, refuse};
use crate::search::Direction::Forward;
use crate::search::{Progress, scan};
use crate::state::State;
use crate::store::{Cache, output};

const CACHE_SIZE: usize = 8 << 20;
/// The bytes of output that are kept, to spare a second pass.
const KEPT_OUTPUT: usize = 8 << 20;
/// Each takes about 150 bytes.
const MAX_FLOWS: usize = 4 << 20;

/// What is kept of a flow.
pub struct FlowSummary {
    pub id: FlowId,
    pub first: Symbol,
    pub first_step: Step,
    pub arguments_hash: u64,
    /// A hash of its symbols, unless it is the main flow.
    pub digest: u64,
    pub length: u64,
    /// The chunks that it runs in, each with the number of its first transition there.
    pub chunks: Vec<(usize, u64)>,
}

/// A transition, by its flow's index in [`RunPath::flows`] and its number there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FlowPosition {
    pub flow: usize,
    pub transition: u64,
}

impl FlowPosition {
    pub fn next(self) -> Self {
        Self { transition: self.transition + 1, ..self }
    }
}

pub struct RunPath<'a> {
    pub symbols: &'a Symbols,
    /// In order of their first steps.
    pub flows: Vec<FlowSummary>,
    indexes: FxHashMap<FlowId, usize>,
    /// For each chunk, where its frames were before it.
    earlier: FxHashMap<usize, LatestStatements>,
    segments: Cache<FxHashMap<FlowId, Arc<FlowSegment>>>,
    /// What each chunk writes, for the first chunks that write anything.
    writes: FxHashMap<usize, Vec<output::Piece>>,
    progress: &'a Progress,
}

impl<'a> RunPath<'a> {
    /// Reads the whole run, and sends on the main flow's segments for as long as they are taken.
    pub fn survey(
        symbols: &'a Symbols,
        progress: &'a Progress,
        main: SyncSender<Arc<FlowSegment>>,
    ) -> Result<Self> {
        let (flows, indexes, earlier, writes) = Default::default();
        let segments = Cache::new(CACHE_SIZE);
        let mut path = Self { symbols, flows, indexes, earlier, segments, writes, progress };
        let mut written = 0;
        let mut stacks = FxHashMap::<StrandId, LatestStatements>::default();
        let read = |chunk, _| Ok((chunk, ChunkTransitions::read(symbols, chunk)?));
        let timeline = &symbols.timeline;
        let gather = |(chunk, mut transitions): (usize, ChunkTransitions)| {
            let strands = transitions.stacks.iter().filter_map(|(strand, _)| stacks.remove(strand));
            let earlier = LatestStatements::from_iter(strands.flatten());
            transitions.join(&earlier);
            for (strand, frames) in transitions.stacks.iter().filter(|it| !it.1.is_empty()) {
                let latest = frames
                    .iter()
                    .filter_map(|(id, last)| Some((*id, *last.as_ref().or(earlier.get(id))?)));
                stacks.insert(*strand, latest.collect());
            }
            path.earlier.insert(chunk, earlier);
            written +=
                transitions.writes.iter().map(|it| it.2.len() + 2 * size_of_val(it)).sum::<usize>();
            if written <= KEPT_OUTPUT && !transitions.writes.is_empty() {
                path.writes.insert(chunk, transitions.writes);
            }
            for segment in transitions.segments {
                path.add_segment(chunk, &segment);
                if segment.flow == FlowId::Main {
                    let _ = main.send(segment.into());
                }
            }
            match path.flows.len() {
                ..=MAX_FLOWS => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            }
        };
        if scan(timeline, timeline.steps(), Forward, progress, read, gather)?.is_some() {
            refuse!(
                Limit,
                "a run has over {MAX_FLOWS} tasks and threads, which is more than diff pairs"
            );
        }
        Ok(path)
    }

    fn add_segment(&mut self, chunk: usize, segment: &FlowSegment) {
        let Some(&first) = segment.transitions.first() else { return };
        let index = *self.indexes.entry(segment.flow).or_insert(self.flows.len());
        if index == self.flows.len() {
            self.flows.push(FlowSummary {
                id: segment.flow,
                first: first.symbol,
                first_step: segment.step(first),
                arguments_hash: segment.arguments_hash,
                digest: 0,
                length: 0,
                chunks: Vec::with_capacity(1),
            });
        }
        let flow = &mut self.flows[index];
        flow.chunks.push((chunk, flow.length));
        flow.length += segment.transitions.len() as u64;
        if segment.flow != FlowId::Main {
            flow.digest = segment.transitions.iter().fold(flow.digest, |digest, transition| {
                (digest.rotate_left(23) ^ u64::from(transition.symbol.0))
                    .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            });
        }
    }

    pub fn writes(&self, chunk: usize) -> Result<Vec<output::Piece>> {
        self.writes
            .get(&chunk)
            .cloned()
            .map_or_else(|| output::writes(&self.symbols.timeline, chunk), Ok)
    }

    pub fn main(&self) -> Option<usize> {
        self.indexes.get(&FlowId::Main).copied()
    }

    fn segment(&self, flow: &FlowSummary, chunk: usize) -> Result<Arc<FlowSegment>> {
        let segments = self.segments.get(chunk, || {
            let mut transitions = ChunkTransitions::read(self.symbols, chunk)?;
            transitions.join(self.earlier.get(&chunk).unwrap_or(&LatestStatements::default()));
            let sizes = transitions
                .segments
                .iter()
                .map(|it| size_of::<FlowSegment>() + 8 * it.transitions.capacity());
            let size = sizes.sum();
            Ok((transitions.segments.into_iter().map(|it| (it.flow, it.into())).collect(), size))
        })?;
        Ok(segments.get(&flow.id).cloned().unwrap_or_default())
    }

    /// Sends a flow's segments for as long as they are taken.
    pub fn stream(&self, flow: usize, out: SyncSender<Arc<FlowSegment>>) -> Result<()> {
        let flow = &self.flows[flow];
        for &(chunk, _) in &flow.chunks {
            self.progress.check()?;
            if out.send(self.segment(flow, chunk)?).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// The latest transition of the state's flow.
    pub fn position(&self, state: &State) -> Result<Option<FlowPosition>> {
        let Some(&index) = self.indexes.get(&FlowId::of(state)) else { return Ok(None) };
        let flow = &self.flows[index];
        let begun = flow.chunks.partition_point(|it| it.0 <= state.chunk.index);
        let Some(&(chunk, first)) = flow.chunks[..begun].last() else { return Ok(None) };
        let segment = self.segment(flow, chunk)?;
        let passed = segment
            .transitions
            .partition_point(|&transition| segment.step(transition) <= state.step());
        Ok((first + passed as u64)
            .checked_sub(1)
            .map(|transition| FlowPosition { flow: index, transition }))
    }

    /// `None` past the flow's end.
    pub fn transition(&self, position: FlowPosition) -> Result<Option<(Step, Symbol)>> {
        let flow = &self.flows[position.flow];
        let begun = flow.chunks.partition_point(|it| it.1 <= position.transition);
        let Some(&(chunk, first)) = flow.chunks[..begun].last() else { return Ok(None) };
        let segment = self.segment(flow, chunk)?;
        let transition = segment.transitions.get((position.transition - first) as usize);
        Ok(transition.map(|&transition| (segment.step(transition), transition.symbol)))
    }

    pub fn state(&self, position: FlowPosition) -> Result<Option<State>> {
        self.transition(position)?
            .map(|(step, _)| State::new(&self.symbols.timeline, step))
            .transpose()
    }
}
