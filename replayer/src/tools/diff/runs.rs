//! Two runs with each lane aligned to its counterpart, so that a step of one is found in the other.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};

use rustc_hash::FxHashMap;
use ttd_format::{ObjectId, Step, Token};

use super::align::{Alignment, Counterpart, Detour};
use super::beats::{Lane, Piece};
use super::both;
use super::path::{Path, Spot};
use super::symbols::Symbols;
use crate::error::Result;
use crate::search::Progress;
use crate::state::State;
use crate::store::Timeline;

/// The pieces that may wait for the other run to catch up.
const QUEUE: usize = 8;
/// The chunks that may be read to align threads and tasks, beyond two passes over the runs.
const SPARE_READS: usize = 2000;

pub struct Couple {
    pub courses: [usize; 2],
    /// `None` if their paths differ and there was no time to say where.
    pub alignment: Option<Alignment>,
}

pub struct Runs<'a> {
    pub paths: [Path<'a>; 2],
    /// The main lanes come first.
    pub couples: Vec<Couple>,
    /// Each course's position among the couples.
    coupled: [Vec<Option<usize>>; 2],
    pub progress: &'a Progress,
}

/// Where two lanes part.
#[derive(Clone)]
pub struct Fork {
    /// The first beat of each that is not shared.
    pub next: [Spot; 2],
}

impl Fork {
    pub fn after(spots: [Spot; 2]) -> Self {
        Self { next: spots.map(|it| Spot { beat: it.beat + 1, ..it }) }
    }

    pub fn of(couple: &Couple, detour: &Detour) -> Self {
        let next =
            |side: usize| Spot { course: couple.courses[side], beat: detour.beats[side].start };
        Self { next: [0, 1].map(next) }
    }
}

/// What the other run does at a step.
pub enum Twin {
    /// The same, at these beats.
    Beats([Spot; 2]),
    Parted(Fork),
    Unknown,
}

impl<'a> Runs<'a> {
    /// The main lanes are compared from `start` on. The lanes of `failures` are always aligned.
    pub fn align(
        symbols: &'a [Symbols; 2],
        start: [Step; 2],
        failures: &[Option<State>; 2],
        progress: &'a Progress,
    ) -> Result<Self> {
        let survey = |side: usize, out| Path::survey(&symbols[side], progress, out);
        let (paths, main) = side_by_side(symbols, start, survey)?;
        let mut couples = Vec::new();
        if let [Some(ours), Some(theirs)] = paths.each_ref().map(Path::main) {
            couples.push(Couple { courses: [ours, theirs], alignment: Some(main) });
        }
        let chunks = |side: usize| symbols[side].timeline.process().chunks.len();
        let mut reads = SPARE_READS + 2 * (chunks(0) + chunks(1));
        let failing = failures.each_ref().map(|state| state.as_ref().map(Lane::of));
        for courses in pair_up(&paths) {
            let [ours, theirs] = [0, 1].map(|side| &paths[side].courses[courses[side]]);
            let cost = ours.chunks.len() + theirs.chunks.len();
            let fails = failing[0] == Some(ours.lane) || failing[1] == Some(theirs.lane);
            let alignment = if (ours.digest, ours.length) == (theirs.digest, theirs.length) {
                Some(Alignment::default())
            } else if fails || cost <= reads {
                reads = reads.saturating_sub(cost);
                let stream = |side: usize, out| paths[side].stream(courses[side], out);
                Some(side_by_side(symbols, start, stream)?.1)
            } else {
                None
            };
            couples.push(Couple { courses, alignment });
        }
        let mut coupled = paths.each_ref().map(|path| vec![None; path.courses.len()]);
        for (position, couple) in couples.iter().enumerate() {
            (0..2).for_each(|side| coupled[side][couple.courses[side]] = Some(position));
        }
        Ok(Self { paths, couples, coupled, progress })
    }

    pub fn timeline(&self, side: usize) -> &'a Arc<Timeline> {
        &self.paths[side].symbols.timeline
    }

    pub fn detours(&self) -> impl Iterator<Item = (&Couple, &Detour)> {
        self.couples.iter().flat_map(|couple| {
            couple.alignment.iter().flat_map(|it| &it.detours).map(move |detour| (couple, detour))
        })
    }

    /// The first steps of the lanes that the other run lacks.
    pub fn unmatched(&self, side: usize) -> impl Iterator<Item = Step> {
        let courses = self.paths[side].courses.iter().zip(&self.coupled[side]);
        courses.filter(|(_, couple)| couple.is_none()).map(|(course, _)| course.first_step)
    }

    pub fn twin(&self, side: usize, state: &State) -> Result<Twin> {
        Ok(self.paths[side].spot(state)?.map_or(Twin::Unknown, |spot| self.twin_of(side, spot)))
    }

    pub fn twin_of(&self, side: usize, spot: Spot) -> Twin {
        let couple = self.coupled[side][spot.course].map(|position| &self.couples[position]);
        let Some((couple, alignment)) = couple.and_then(|it| Some((it, it.alignment.as_ref()?)))
        else {
            return Twin::Unknown;
        };
        match alignment.counterpart(side, spot.beat) {
            Counterpart::Beat(beat) => {
                let mut spots = [spot; 2];
                spots[1 - side] = Spot { course: couple.courses[1 - side], beat };
                Twin::Beats(spots)
            }
            Counterpart::Detour(detour) => Twin::Parted(Fork::of(couple, detour)),
            Counterpart::Unknown => Twin::Unknown,
        }
    }

    /// Whether two objects are known to play different parts, since they were not made together.
    pub fn are_strangers(&self, objects: [ObjectId; 2]) -> Result<bool> {
        let [Some(ours), Some(theirs)] = both(|side| birth(self.timeline(side), objects[side]))?
        else {
            return Ok(false);
        };
        Ok(match (self.twin(0, &ours.0)?, self.twin(1, &theirs.0)?) {
            (Twin::Beats(one), Twin::Beats(other)) => one != other || ours.1 != theirs.1,
            _ => false,
        })
    }
}

/// The step that first sees an object, and how many of its kind that step sees before it.
pub fn birth(timeline: &Arc<Timeline>, id: ObjectId) -> Result<Option<(State, usize)>> {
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

/// Aligns the lanes that `read` sends, each from a thread of its own.
fn side_by_side<T: Send>(
    symbols: &[Symbols; 2],
    start: [Step; 2],
    read: impl Fn(usize, SyncSender<Arc<Piece>>) -> Result<T> + Sync,
) -> Result<([T; 2], Alignment)> {
    std::thread::scope(|scope| {
        let [ours, theirs] = [0, 1].map(|side| {
            let ((out, pieces), read) = (sync_channel(QUEUE), &read);
            (scope.spawn(move || read(side, out)), pieces)
        });
        let alignment = Alignment::of([ours.1, theirs.1], start, symbols.each_ref());
        let [ours, theirs] = [ours.0, theirs.0]
            .map(|reader| reader.join().unwrap_or_else(|bug| std::panic::resume_unwind(bug)));
        Ok(([ours?, theirs?], alignment))
    })
}

/// Threads and tasks that start in the same function: those with equal arguments, then the rest
/// in order.
fn pair_up(paths: &[Path<'_>; 2]) -> Vec<[usize; 2]> {
    let mut left = paths.each_ref().map(|path| {
        Vec::from_iter((0..path.courses.len()).filter(|&course| Some(course) != path.main()))
    });
    let mut pairs = Vec::new();
    for by_arguments in [true, false] {
        let key = |side: usize, course: usize| {
            let course = &paths[side].courses[course];
            (course.first, by_arguments.then_some(course.arguments))
        };
        let mut waiting = FxHashMap::<_, VecDeque<usize>>::default();
        for course in left[1].drain(..) {
            waiting.entry(key(1, course)).or_default().push_back(course);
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
