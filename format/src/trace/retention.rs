//! Decides what a bounded trace drops.
//!
//! A process's chunks form *stretches*, each from a fresh chunk up to the next. A stretch needs no
//! earlier one, so dropping whole stretches, oldest first, leaves every value whole.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::index::Entry;
use super::{ProcessId, SourceHash};
use crate::meta::Process;

/// The program's own process, of which something always stays.
const PROGRAM: ProcessId = ProcessId(0);

/// What a bounded trace has lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dropped {
    pub steps: u64,
    /// Those that had ended, and of which nothing is left.
    pub processes: u64,
    /// A stretch was too large to keep whole, so the steps that are left of it lack objects.
    pub lacks_objects: bool,
}

#[derive(Default)]
struct Member {
    pid: u32,
    is_forked: bool,
    has_ended: bool,
    /// The batches of codes that it may run, shared with its forks until either adds one.
    batches: Arc<BTreeSet<u64>>,
    /// No code may name this yet.
    latest_source: Option<SourceHash>,
    stretches: u64,
    /// The bytes of its latest stretch, which later steps depend on.
    latest_size: u64,
    /// The stretch that has lost its start.
    broken: Option<u64>,
}

/// An entry and its records, as far as dropping them goes.
pub(super) struct Piece {
    /// What it adds to the file, the index included.
    pub size: u64,
    /// Which of its process's stretches a chunk is in, or which batch of codes it is.
    pub group: u64,
}

#[derive(Default)]
pub(super) struct Retention {
    members: BTreeMap<ProcessId, Member>,
    running: BTreeSet<ProcessId>,
    /// The number of the batch of codes that is being gathered.
    next_batch: u64,
    batch_sources: BTreeMap<u64, HashSet<SourceHash>>,
    dropped: Dropped,
}

impl Retention {
    /// Takes note of a new entry.
    pub fn add(&mut self, entry: &Entry, size: u64) -> Piece {
        let mut group = 0;
        match entry {
            Entry::Process(id, process) => self.admit(*id, process),
            Entry::Codes(..) => (group, self.next_batch) = (self.next_batch, self.next_batch + 1),
            Entry::Chunk(chunk) => {
                let member = self.members.entry(chunk.process).or_default();
                if chunk.summary.fresh {
                    (member.stretches, member.latest_size) = (member.stretches + 1, 0);
                }
                member.latest_size += size;
                group = member.stretches;
            }
            _ => {}
        }
        Piece { size, group }
    }

    fn admit(&mut self, id: ProcessId, process: &Process) {
        let mut batches = Arc::default();
        if process.forked {
            let parent = self.members.values().rfind(|other| other.pid == process.parent_pid);
            // A parent that ran no recorded code is unknown, and may be a fork of any program.
            let of_any = || {
                let programs = self.members.values().filter(|other| !other.is_forked);
                Arc::new(programs.flat_map(|other| other.batches.iter().copied()).collect())
            };
            batches = parent.map_or_else(of_any, |parent| Arc::clone(&parent.batches));
        }
        let (pid, is_forked) = (process.pid, process.forked);
        self.members.insert(id, Member { pid, is_forked, batches, ..Member::default() });
        self.running.insert(id);
    }

    pub fn add_code(&mut self, source: Option<SourceHash>) {
        self.batch_sources.entry(self.next_batch).or_default().extend(source);
    }

    pub fn keep_next_code(&mut self, process: ProcessId) {
        if let Some(member) = self.members.get_mut(&process) {
            Arc::make_mut(&mut member.batches).insert(self.next_batch);
        }
    }

    pub fn keep_source(&mut self, process: ProcessId, source: SourceHash) {
        self.members.entry(process).and_modify(|member| member.latest_source = Some(source));
    }

    pub fn retire(&mut self, process: ProcessId) {
        self.running.remove(&process);
        self.members.entry(process).and_modify(|member| member.has_ended = true);
    }

    pub fn has(&self, process: ProcessId) -> bool {
        self.members.contains_key(&process)
    }

    pub fn dropped(&self) -> Dropped {
        let lacks_objects = self.members.values().any(|member| member.broken.is_some());
        Dropped { lacks_objects, ..self.dropped }
    }

    /// The number of the process's latest stretch, if the latest ones take over `room` between
    /// them and this is among the larger.
    pub fn overlong_stretch(&self, process: ProcessId, room: u64) -> Option<u64> {
        let member = self.members.get(&process)?;
        let running = self.running.iter().filter_map(|id| self.members.get(id));
        let total: u64 = running.map(|member| member.latest_size).sum();
        let is_overlong = total > room && member.latest_size * self.running.len() as u64 >= total;
        (is_overlong || member.broken == Some(member.stretches)).then_some(member.stretches)
    }

    /// Says which entries stay, so that they take `target` bytes. Only to stay within `limit` is a
    /// stretch broken that later steps depend on.
    pub fn choose(
        &mut self,
        entries: &[Entry],
        pieces: &[Piece],
        target: u64,
        limit: u64,
    ) -> Vec<bool> {
        let mut plan = Plan {
            entries,
            pieces,
            stays: vec![true; entries.len()],
            size: pieces.iter().map(|piece| piece.size).sum(),
        };
        let mut stretches = BTreeMap::<_, Vec<_>>::new();
        for (position, entry) in entries.iter().enumerate() {
            let (process, stretch) = match entry {
                Entry::Chunk(chunk) => (chunk.process, Some(pieces[position].group)),
                Entry::Process(id, _)
                | Entry::Fault(id, _)
                | Entry::Exit(id, _)
                | Entry::Fatal(id, _) => (*id, None),
                _ => continue,
            };
            // What is said of a process goes with its last stretch.
            if let Some(member) = self.members.get(&process) {
                let stretch = stretch.unwrap_or(member.stretches);
                stretches.entry((process, stretch)).or_default().push(position);
            }
        }
        let mut stretches = Vec::from_iter(stretches);
        let is_chunk = |position: &&usize| matches!(entries[**position], Entry::Chunk(_));
        stretches.sort_by_key(|(_, held)| held.iter().rfind(is_chunk).or(held.first()).copied());

        let mut unswept = 0;
        let mut needed = Vec::new();
        for ((process, stretch), held) in stretches {
            let Some(member) = self.members.get_mut(&process) else { continue };
            let is_latest = stretch == member.stretches;
            if is_latest && (!member.has_ended || process == PROGRAM) {
                needed.push((process, held));
                continue;
            }
            let is_superseded = !is_latest && member.broken == Some(stretch);
            if plan.size > target || is_superseded {
                member.broken.take_if(|broken| *broken == stretch);
                held.into_iter().for_each(|position| self.dropped.steps += plan.drop(position));
                if is_latest {
                    self.members.remove(&process);
                    self.dropped.processes += 1;
                    unswept += 1;
                }
                // Codes can be most of what a process takes, but finding them is slow.
                if unswept > self.members.len() / 16 {
                    unswept = 0;
                    self.drop_unused_codes(&mut plan);
                }
            }
        }
        self.drop_unused_codes(&mut plan);

        if plan.size > limit {
            needed.sort_by_key(|(process, _)| self.members[process].latest_size);
            for (process, held) in needed.into_iter().rev() {
                let Some(member) = self.members.get_mut(&process) else { continue };
                for &position in held.iter().filter(is_chunk) {
                    if plan.size > target {
                        self.dropped.steps += plan.drop(position);
                        member.latest_size -= pieces[position].size;
                        member.broken = Some(member.stretches);
                    }
                }
            }
        }
        plan.stays
    }

    fn drop_unused_codes(&mut self, plan: &mut Plan<'_>) {
        let members = self.members.values();
        let batches: HashSet<_> = members.clone().flat_map(|member| &*member.batches).collect();
        self.batch_sources.retain(|batch, _| batches.contains(batch));
        let latest = members.filter_map(|member| member.latest_source.as_ref());
        let sources: HashSet<_> = self.batch_sources.values().flatten().chain(latest).collect();
        for (position, entry) in plan.entries.iter().enumerate() {
            let is_unused = match entry {
                Entry::Codes(..) => !batches.contains(&plan.pieces[position].group),
                Entry::Source(hash, _) => !sources.contains(hash),
                _ => false,
            };
            if is_unused {
                plan.drop(position);
            }
        }
    }
}

struct Plan<'a> {
    entries: &'a [Entry],
    pieces: &'a [Piece],
    stays: Vec<bool>,
    size: u64,
}

impl Plan<'_> {
    /// Returns how many steps go with the entry.
    fn drop(&mut self, position: usize) -> u64 {
        if std::mem::take(&mut self.stays[position]) {
            self.size -= self.pieces[position].size;
        }
        if let Entry::Chunk(chunk) = &self.entries[position] { chunk.summary.steps } else { 0 }
    }
}
