//! Learns the secrets of a run, from its parts as they are recorded or from a trace.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;
use ttd_format::meta::{Code, Process};
use ttd_format::trace::{
    Chunk, ChunkInfo, Names, Pending, ProcessId, Redaction, SecretKind, Trace,
};
use ttd_format::{Decoder, Step, Token};

use crate::chunk_view::{ChunkView, with_chunk};
use crate::claim::{Claim, Reach};
use crate::cut::{Cut, SecretId};
use crate::error::Result;
use crate::fields::{self, TextKind};
use crate::holders::{self, Held, Holders, Slots};
use crate::matcher::Matcher;
use crate::names::{self, Rules};
use crate::pieces::Pieces;
use crate::search;
use crate::secrets::Secrets;
use crate::shapes::Shapes;

pub struct Finder {
    pub(crate) rules: Rules,
    shapes: Shapes,
    pub(crate) secrets: Secrets,
    pub(crate) slots: Slots,
    pub(crate) holders: BTreeMap<ProcessId, Holders>,
    pieces: BTreeMap<ProcessId, Pieces>,
    /// The secrets of the environment and of prompts, which no text of the trace gives away. Most
    /// runs never touch them. The matcher is made when it is needed.
    outside: BTreeSet<SecretId>,
    outside_matcher: Option<Matcher>,
    /// Those of them that this run did touch.
    touched: BTreeSet<SecretId>,
    /// How many of them [`Self::news`] has told.
    told: Option<usize>,
    has_read: bool,
    /// There may be a secret in what was read.
    is_soiled: bool,
    has_skipped: bool,
    /// In each process, the latest chunk with a secret that is removed only where it is held.
    last_unsought: BTreeMap<ProcessId, Step>,
}

impl Finder {
    /// It starts with the secrets of ttd's own environment.
    pub fn new(names: Names) -> Result<Self> {
        let rules = Rules::new(names)?;
        let mut finder = Self {
            shapes: Shapes::new(&rules)?,
            rules,
            outside_matcher: None,
            secrets: Secrets::default(),
            slots: Slots::default(),
            holders: BTreeMap::new(),
            pieces: BTreeMap::new(),
            outside: BTreeSet::new(),
            touched: BTreeSet::new(),
            told: None,
            has_read: false,
            is_soiled: false,
            has_skipped: false,
            last_unsought: BTreeMap::new(),
        };
        finder.environment(&ttd_format::meta::environment());
        Ok(finder)
    }

    /// The trace may hold what this has only glanced at, so [`Self::catch_up`] must read it all.
    pub(crate) fn skip(&mut self) {
        self.has_skipped = true;
    }

    /// Carries on from a recording that was killed.
    pub(crate) fn resume(pending: &Pending) -> Result<Self> {
        let mut finder = Self::new(pending.names.clone())?;
        for secret in &pending.touched {
            finder.secrets.add(secret, SecretKind::Environment, Claim::Typed, false);
        }
        for (kind, secret) in &pending.found {
            finder.secrets.add(secret, *kind, Claim::Typed, false);
        }
        finder.has_skipped = true;
        Ok(finder)
    }

    /// A secret that the user has named. It is removed everywhere, whatever it looks like.
    pub fn add_literal(&mut self, text: &[u8]) {
        self.secrets.add(text, SecretKind::Requested, Claim::Certain, false);
        self.is_soiled = true;
    }

    /// `variables` is as [`ttd_format::meta::environment`] gives it.
    pub fn environment(&mut self, variables: &[u8]) {
        let (first, mut cuts) = (self.secrets.count(), Vec::new());
        for variable in variables.split(|byte| *byte == 0) {
            let Some(equals) = memchr::memchr(b'=', variable) else { continue };
            let (name, value) = (&variable[..equals], &variable[equals + 1..]);
            let claim = self.rules.of_variable(name, value);
            cuts.extend(
                claim.and_then(|it| self.secrets.add_held(value, SecretKind::Environment, it)),
            );
            cuts.extend(self.shapes_in(value, TextKind::Value));
        }
        self.note_outside(first, cuts);
    }

    /// What a person typed at a prompt for a password.
    pub fn typed(&mut self, answer: &[u8]) {
        let first = self.secrets.count();
        let cut = self.secrets.add_held(answer, SecretKind::Typed, Claim::Typed);
        self.note_outside(first, cut);
    }

    /// Takes those from `first` on too, which are other forms of these.
    fn note_outside(&mut self, first: SecretId, cuts: impl IntoIterator<Item = Cut>) {
        let (known, count) = (self.outside.len(), self.secrets.count());
        let ids = cuts.into_iter().filter_map(|cut| cut.secret).chain(first..count);
        self.outside.extend(ids.filter(|&id| id < count && self.secrets.reach(id) > Reach::There));
        if self.outside.len() > known {
            self.outside_matcher = None;
            self.is_soiled |= self.has_read;
        }
    }

    pub fn process(&mut self, process: &mut Process) {
        fields::of_process(process, |text, kind| self.text(text.as_bytes(), kind));
        self.is_soiled |= self.option_values(&process.argv).iter().any(Option::is_some);
    }

    /// For each argument, the secret that it is by following an option such as `--password`.
    pub(crate) fn option_values(&mut self, argv: &[String]) -> Vec<Option<Cut>> {
        let values = argv.array_windows().map(|[option, value]| {
            let (option, value) = (option.as_bytes(), value.as_bytes());
            let claim = self.rules.of_name(option).filter(|_| option.starts_with(b"-"))?;
            self.secrets.add_held(
                value,
                SecretKind::Named,
                names::of_neighbour(option, claim, value)?,
            )
        });
        [None].into_iter().chain(values).collect()
    }

    pub fn source(&mut self, text: &str) {
        self.text(text.as_bytes(), TextKind::Source);
    }

    pub fn code(&mut self, code: &mut Code) {
        self.slots.add(&self.rules, code);
        fields::of_code(code, |text, kind| self.text(text.as_bytes(), kind));
    }

    pub fn chunk(&mut self, process: ProcessId, chunk: &Chunk) -> Result<()> {
        // The rest are learnt from the finished trace, which lacks those of the dropped steps.
        self.has_skipped |= self.secrets.is_full();
        self.glance(chunk);
        if self.has_skipped {
            return Ok(());
        }
        let (Chunk { summary, directory, events, .. }, texts) = (chunk, texts_of(chunk).collect());
        let events = &|| Ok(&events[..]);
        self.read(process, &ChunkView { summary, directory, events, texts })
    }

    /// Looks for no more than the outside secrets, as in a chunk that is yet to be finished.
    pub fn glance(&mut self, chunk: &Chunk) {
        self.has_read = true;
        if !self.outside.is_empty() {
            texts_of(chunk).for_each(|text| self.touch(text));
        }
    }

    /// A process will have no more chunks.
    pub fn retire(&mut self, process: ProcessId) {
        self.pieces.remove(&process);
        if self.holders.get(&process).is_some_and(|holders| !holders.has_missed) {
            self.holders.remove(&process);
        }
    }

    /// What the trace should now say of itself, if that has changed.
    pub fn news(&mut self) -> Option<Redaction> {
        (self.told.replace(self.touched.len()) != Some(self.touched.len())).then(|| {
            let touched = self.touched.iter().map(|&id| self.secrets.bytes(id).to_vec()).collect();
            Redaction::Unfinished(Pending {
                names: self.rules.names.clone(),
                touched,
                found: Vec::new(),
            })
        })
    }

    /// Lists the secrets found after the first `told`, unless they take more than `room` bytes.
    /// Both are brought up to date.
    pub(crate) fn found_since(&self, told: &mut usize, room: &mut usize) -> Option<Redaction> {
        /// About what it takes to store one more entry.
        const ENTRY: usize = 100;
        let ids = std::mem::replace(told, self.secrets.count())..self.secrets.count();
        let found = Vec::from_iter(ids.filter_map(|id| {
            let secret = self.secrets.bytes(id);
            let is_listed = !self.outside.contains(&id) && self.secrets.reach(id) > Reach::There;
            *room = room.checked_sub(ENTRY + secret.len()).filter(|_| is_listed)?;
            Some((self.secrets.kind(id), secret.to_vec()))
        }));
        (!found.is_empty()).then(|| {
            let names = self.rules.names.clone();
            Redaction::Unfinished(Pending { names, found, ..Pending::default() })
        })
    }

    /// Whether all that it was given can stay as it is.
    pub fn is_clean(&self) -> bool {
        !self.is_soiled && self.touched.is_empty() && !self.has_missed()
    }

    fn has_missed(&self) -> bool {
        self.has_skipped || self.holders.values().any(|holders| holders.has_missed)
    }

    /// Reads from the trace whatever it has not taken in.
    pub(crate) fn catch_up(&mut self, trace: &Trace) -> Result<()> {
        if self.has_skipped {
            for mut info in trace.processes().iter().cloned() {
                self.process(&mut info.process);
                fields::of_index(&mut info, |text, kind| self.text(text.as_bytes(), kind));
            }
            trace.codes().for_each(|code| self.code(&mut code.clone()));
            for hash in BTreeSet::from_iter(trace.codes().filter_map(|code| code.source)) {
                self.source(trace.source(&hash).unwrap_or_default());
            }
        }
        // Each pass can bring to light a name for what lies one container deeper.
        for _ in 0..holders::DEPTH + 2 {
            if !self.has_missed() {
                break;
            }
            let has_read_all = !std::mem::take(&mut self.has_skipped);
            for holders in self.holders.values_mut() {
                (holders.has_missed, holders.is_catching_up) = (false, has_read_all);
            }
            self.pieces.clear();
            for chunk in trace.processes().iter().flat_map(|info| &info.chunks) {
                with_chunk(trace, chunk, |view| self.read(chunk.process, view))?;
            }
        }
        for (&process, holders) in &mut self.holders {
            holders.is_catching_up = false;
            if holders.has_missed {
                self.last_unsought.insert(process, Step(u64::MAX));
            }
        }
        Ok(())
    }

    /// Whether the copy must follow names through this chunk, for its own sake or a later one's.
    pub(crate) fn needs_holders(&self, chunk: &ChunkInfo) -> bool {
        self.last_unsought.get(&chunk.process).is_some_and(|&last| chunk.summary.first_step <= last)
    }

    /// The positions of a chunk's texts that may have a shape, or be a secret-like name.
    pub(crate) fn suspects(&self, chunk: &ChunkView<'_>) -> Vec<usize> {
        (0..chunk.texts.len()).filter(|&it| self.shapes.has_clue(chunk.texts[it])).collect()
    }

    /// Learns the secrets that a text gives away by itself, and says where they are.
    pub(crate) fn shapes_in(&mut self, text: &[u8], kind: TextKind) -> Vec<Cut> {
        self.secrets.add_found(self.shapes.find(&self.rules, text, kind))
    }

    fn read(&mut self, process: ProcessId, chunk: &ChunkView<'_>) -> Result<()> {
        let suspects = self.suspects(chunk);
        // Only its tokens tell a text's kind, and a value gives away all that a name would.
        for &position in &suspects {
            self.is_soiled |= !self.shapes_in(chunk.texts[position], TextKind::Value).is_empty();
        }
        let holders = self.holders.entry(process).or_default();
        let mut added = FxHashSet::default();
        for Held { text, claim, .. } in holders.read(&self.rules, &self.slots, chunk, &suspects)? {
            let add = || self.secrets.add_held(chunk.text(text), SecretKind::Named, claim);
            if let Some(cut) = added.insert((text, claim)).then(add).flatten() {
                self.is_soiled = true;
                if cut.reach == Reach::There {
                    let last = self.last_unsought.entry(process).or_default();
                    *last = chunk.summary.first_step.max(*last);
                }
            }
        }
        let mut pieces = self.pieces.remove(&process).unwrap_or_default();
        pieces.read(chunk, |joined| self.text(&joined.text, TextKind::Value))?;
        self.pieces.insert(process, pieces);
        Ok(())
    }

    pub fn text(&mut self, text: &[u8], kind: TextKind) {
        self.touch(text);
        self.is_soiled |= !self.shapes_in(text, kind).is_empty();
    }

    fn touch(&mut self, text: &[u8]) {
        self.has_read = true;
        let new = || Matcher::new(&self.secrets, self.outside.iter().copied());
        let mut cuts = Vec::new();
        search::find(self.outside_matcher.get_or_insert_with(new), text, &mut cuts);
        self.touched.extend(cuts.into_iter().filter_map(|cut| cut.secret));
    }
}

fn texts_of(chunk: &Chunk) -> impl Iterator<Item = &[u8]> {
    let mut decoder = Decoder::new(fields::of_chunk(chunk));
    std::iter::from_fn(move || match decoder.token() {
        Ok(Token::Text(text)) => Some(text),
        _ => None,
    })
}
