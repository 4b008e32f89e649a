//! One run as lanes of numbered beats, which are read as a stream and never all held.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use rustc_hash::FxHashMap;
use ttd_format::{Step, StrandId};

use super::beats::{Beats, Lane, Latest, Piece};
use super::symbols::{Symbol, Symbols};
use crate::error::{Result, refuse};
use crate::search::Direction::Forward;
use crate::search::{Progress, scan};
use crate::state::State;
use crate::store::{Cache, output};

const CACHE_SIZE: usize = 8 << 20;
/// The bytes of output that are kept, to spare a second pass.
const KEPT_OUTPUT: usize = 8 << 20;
/// Each takes about 150 bytes.
const MAX_LANES: usize = 4 << 20;

/// What is kept of a lane.
pub struct Course {
    pub lane: Lane,
    pub first: Symbol,
    pub first_step: Step,
    pub arguments: u64,
    /// A hash of its symbols, unless it is the main lane.
    pub digest: u64,
    pub length: u64,
    /// The chunks that it runs in, each with the number of its first beat there.
    pub chunks: Vec<(usize, u64)>,
}

/// A beat, by its lane's position in [`Path::courses`] and its number there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Spot {
    pub course: usize,
    pub beat: u64,
}

pub struct Path<'a> {
    pub symbols: &'a Symbols,
    /// In order of their first steps.
    pub courses: Vec<Course>,
    positions: FxHashMap<Lane, usize>,
    /// For each chunk, where its frames were before it.
    earlier: FxHashMap<usize, Latest>,
    pieces: Cache<FxHashMap<Lane, Arc<Piece>>>,
    /// What each chunk writes, for the first chunks that write anything.
    writes: FxHashMap<usize, Vec<output::Piece>>,
    progress: &'a Progress,
}

impl<'a> Path<'a> {
    /// Reads the whole run, and sends on the pieces of the main lane for as long as they are taken.
    pub fn survey(
        symbols: &'a Symbols,
        progress: &'a Progress,
        main: SyncSender<Arc<Piece>>,
    ) -> Result<Self> {
        let (courses, positions, earlier, writes) = Default::default();
        let pieces = Cache::new(CACHE_SIZE);
        let mut path = Self { symbols, courses, positions, earlier, pieces, writes, progress };
        let mut written = 0;
        let mut stacks = FxHashMap::<StrandId, Latest>::default();
        let read = |chunk, _| Ok((chunk, Beats::read(symbols, chunk)?));
        let timeline = &symbols.timeline;
        let gather = |(chunk, mut beats): (usize, Beats)| {
            let strands = beats.stacks.iter().filter_map(|(strand, _)| stacks.remove(strand));
            let earlier = Latest::from_iter(strands.flatten());
            beats.join(&earlier);
            for (strand, frames) in beats.stacks.iter().filter(|it| !it.1.is_empty()) {
                let latest = frames
                    .iter()
                    .filter_map(|(id, last)| Some((*id, *last.as_ref().or(earlier.get(id))?)));
                stacks.insert(*strand, latest.collect());
            }
            path.earlier.insert(chunk, earlier);
            written +=
                beats.writes.iter().map(|it| it.2.len() + 2 * size_of_val(it)).sum::<usize>();
            if written <= KEPT_OUTPUT && !beats.writes.is_empty() {
                path.writes.insert(chunk, beats.writes);
            }
            for piece in beats.pieces {
                path.note(chunk, &piece);
                if piece.lane == Lane::Main {
                    let _ = main.send(piece.into());
                }
            }
            match path.courses.len() {
                ..=MAX_LANES => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            }
        };
        if scan(timeline, timeline.steps(), Forward, progress, read, gather)?.is_some() {
            refuse!(
                Limit,
                "a run has over {MAX_LANES} tasks and threads, which is more than diff pairs"
            );
        }
        Ok(path)
    }

    fn note(&mut self, chunk: usize, piece: &Piece) {
        let Some(&first) = piece.beats.first() else { return };
        let position = *self.positions.entry(piece.lane).or_insert(self.courses.len());
        if position == self.courses.len() {
            self.courses.push(Course {
                lane: piece.lane,
                first: first.symbol,
                first_step: piece.step(first),
                arguments: piece.arguments,
                digest: 0,
                length: 0,
                chunks: Vec::with_capacity(1),
            });
        }
        let course = &mut self.courses[position];
        course.chunks.push((chunk, course.length));
        course.length += piece.beats.len() as u64;
        if piece.lane != Lane::Main {
            course.digest = piece.beats.iter().fold(course.digest, |digest, beat| {
                (digest.rotate_left(23) ^ u64::from(beat.symbol.0))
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
        self.positions.get(&Lane::Main).copied()
    }

    fn piece(&self, course: &Course, chunk: usize) -> Result<Arc<Piece>> {
        let pieces = self.pieces.get(chunk, || {
            let mut beats = Beats::read(self.symbols, chunk)?;
            beats.join(self.earlier.get(&chunk).unwrap_or(&Latest::default()));
            let sizes = beats.pieces.iter().map(|it| size_of::<Piece>() + 8 * it.beats.capacity());
            let size = sizes.sum();
            Ok((beats.pieces.into_iter().map(|it| (it.lane, it.into())).collect(), size))
        })?;
        Ok(pieces.get(&course.lane).cloned().unwrap_or_default())
    }

    /// Sends a lane's pieces for as long as they are taken.
    pub fn stream(&self, course: usize, out: SyncSender<Arc<Piece>>) -> Result<()> {
        let course = &self.courses[course];
        for &(chunk, _) in &course.chunks {
            self.progress.check()?;
            if out.send(self.piece(course, chunk)?).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// The latest beat of the state's lane.
    pub fn spot(&self, state: &State) -> Result<Option<Spot>> {
        let Some(&position) = self.positions.get(&Lane::of(state)) else { return Ok(None) };
        let course = &self.courses[position];
        let begun = course.chunks.partition_point(|it| it.0 <= state.chunk.index);
        let Some(&(chunk, first)) = course.chunks[..begun].last() else { return Ok(None) };
        let piece = self.piece(course, chunk)?;
        let passed = piece.beats.partition_point(|&beat| piece.step(beat) <= state.step());
        Ok((first + passed as u64).checked_sub(1).map(|beat| Spot { course: position, beat }))
    }

    /// `None` past the lane's end.
    pub fn beat(&self, spot: Spot) -> Result<Option<(Step, Symbol)>> {
        let course = &self.courses[spot.course];
        let begun = course.chunks.partition_point(|it| it.1 <= spot.beat);
        let Some(&(chunk, first)) = course.chunks[..begun].last() else { return Ok(None) };
        let piece = self.piece(course, chunk)?;
        let beat = piece.beats.get((spot.beat - first) as usize);
        Ok(beat.map(|&beat| (piece.step(beat), beat.symbol)))
    }

    pub fn state(&self, spot: Spot) -> Result<Option<State>> {
        self.beat(spot)?.map(|(step, _)| State::new(&self.symbols.timeline, step)).transpose()
    }
}
