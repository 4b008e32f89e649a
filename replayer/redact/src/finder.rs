//! Learns the secrets of a run, from its parts as they are recorded or from a trace.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;
use ttd_format::meta::{Code, Process};
use ttd_format::trace::{
    Chunk, ChunkInfo, Names, Pending, ProcessId, Redaction, SecretKind, Trace,
};
use ttd_format::{Decoder, Step, Token};

use crate::chunk_view::{ChunkView, with_chunk};
use crate::cut::{Cut, SecretId};
use crate::error::Result;
use crate::holders::{Holders, Slots};
use crate::matcher::Matcher;
use crate::names::Rules;
use crate::patterns::is_sought;
use crate::pieces::Pieces;
use crate::secrets::Secrets;
use crate::shapes::{self, Syntax};

pub struct Finder {
    pub(crate) rules: Rules,
    pub(crate) secrets: Secrets,
    pub(crate) slots: Slots,
    pub(crate) holders: BTreeMap<ProcessId, Holders>,
    pieces: BTreeMap<ProcessId, Pieces>,
    /// The environment's secrets, which most runs never touch, and those of them that this one did.
    environment: BTreeSet<SecretId>,
    in_environment: Matcher,
    touched: BTreeSet<SecretId>,
    /// How many of them [`Self::news`] has told.
    told: Option<usize>,
    has_read: bool,
    /// There may be a secret in what was read.
    is_soiled: bool,
    has_skipped: bool,
    /// In each process, the latest chunk with a secret that only the name which holds it gives away.
    last_unsought: BTreeMap<ProcessId, Step>,
}

impl Finder {
    /// It starts with the secrets of ttd's own environment.
    pub fn new(names: Names) -> Result<Self> {
        let secrets = Secrets::default();
        let mut finder = Self {
            rules: Rules::new(names)?,
            in_environment: Matcher::new(&secrets, 0..0),
            secrets,
            slots: Slots::default(),
            holders: BTreeMap::new(),
            pieces: BTreeMap::new(),
            environment: BTreeSet::new(),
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
            finder.secrets.add(secret, SecretKind::Environment, false);
        }
        for (kind, secret) in &pending.found {
            finder.secrets.add(secret, *kind, false);
        }
        finder.has_skipped = true;
        Ok(finder)
    }

    /// A secret that the user has named. It is removed everywhere, whatever it looks like.
    pub fn add_literal(&mut self, text: &[u8]) {
        self.secrets.add_literal(text);
        self.is_soiled = true;
    }

    /// `variables` is as [`ttd_format::meta::environment`] gives it.
    pub fn environment(&mut self, variables: &[u8]) {
        let (known, first) = (self.environment.len(), self.secrets.count());
        for variable in variables.split(|byte| *byte == 0) {
            let Some(equals) = memchr::memchr(b'=', variable) else { continue };
            let (name, value) = (&variable[..equals], &variable[equals + 1..]);
            if self.rules.covers_variable(name, value) {
                let value = &value[shapes::credential(value)];
                self.environment.insert(self.secrets.add(value, SecretKind::Environment, false));
            }
            self.secrets.add_shapes(&self.rules, value, Syntax::Data);
        }
        self.environment.extend(first..self.secrets.count());
        if self.environment.len() > known {
            self.in_environment = Matcher::new(&self.secrets, self.environment.iter().copied());
            self.is_soiled |= self.has_read;
        }
    }

    pub fn process(&mut self, process: &Process) {
        for text in process.argv.iter().chain([&process.executable, &process.directory]) {
            self.text(text.as_bytes(), Syntax::Data);
        }
        self.is_soiled |= self.option_values(&process.argv).iter().any(Option::is_some);
    }

    /// For each argument, the secret that it is by following an option such as `--password`.
    pub(crate) fn option_values(&mut self, argv: &[String]) -> Vec<Option<Cut>> {
        let values = argv.windows(2).map(|pair| {
            let is_option = pair[0].starts_with('-') && !pair[1].starts_with("--");
            let suspicion = self.rules.of_name(pair[0].as_bytes()).filter(|_| is_option)?;
            suspicion
                .covers(pair[1].as_bytes())
                .then(|| self.secrets.add_held(pair[1].as_bytes()))?
        });
        [None].into_iter().chain(values).collect()
    }

    pub fn source(&mut self, text: &str) {
        self.text(text.as_bytes(), Syntax::Source);
    }

    pub fn code(&mut self, code: &Code) {
        self.slots.add(&self.rules, code);
        self.text(code.file.as_bytes(), Syntax::Data);
        code.constants.iter().for_each(|constant| self.text(constant.as_bytes(), Syntax::Data));
    }

    pub fn chunk(&mut self, process: ProcessId, chunk: &Chunk) -> Result<()> {
        // The rest are learnt from the finished trace, which lacks those of the dropped steps.
        self.has_skipped |= self.secrets.is_full();
        self.glance(chunk);
        if self.has_skipped {
            return Ok(());
        }
        let (mut decoder, mut texts) = (Decoder::new(&chunk.texts), Vec::new());
        while let Ok(Token::Text(text)) = decoder.token() {
            texts.push(text);
        }
        let Chunk { summary, directory, events, .. } = chunk;
        let events = &|| Ok(&events[..]);
        let is_suspect = shapes::may_be_in(&self.rules, &chunk.texts);
        self.read(process, &ChunkView { summary, directory, events, texts }, is_suspect)
    }

    /// Looks for no more than the environment's secrets, as in a chunk that is yet to be finished.
    pub fn glance(&mut self, chunk: &Chunk) {
        self.touch(&chunk.texts);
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
            let is_listed = !self.environment.contains(&id) && is_sought(secret);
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
            trace.processes().iter().for_each(|info| self.process(&info.process));
            trace.codes().for_each(|code| self.code(code));
            for hash in BTreeSet::from_iter(trace.codes().filter_map(|code| code.source)) {
                self.source(trace.source(&hash).unwrap_or_default());
            }
        }
        // Each pass can bring to light a name for what lies one container deeper.
        for _ in 0..4 {
            if !self.has_missed() {
                break;
            }
            let has_read_all = !std::mem::take(&mut self.has_skipped);
            for holders in self.holders.values_mut() {
                (holders.has_missed, holders.is_catching_up) = (false, has_read_all);
            }
            self.pieces.clear();
            for chunk in trace.processes().iter().flat_map(|info| &info.chunks) {
                with_chunk(trace, chunk, |view| self.read(chunk.process, view, true))?;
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

    fn read(&mut self, process: ProcessId, chunk: &ChunkView<'_>, is_suspect: bool) -> Result<()> {
        if is_suspect {
            for text in &chunk.texts {
                self.is_soiled |=
                    !self.secrets.add_shapes(&self.rules, text, Syntax::Data).is_empty();
            }
        }
        let holders = self.holders.entry(process).or_default();
        let mut added = FxHashSet::default();
        for (_, id) in holders.read(&self.rules, &self.slots, chunk, is_suspect)? {
            let text = chunk.text(id);
            if let Some(cut) = added.insert(id).then(|| self.secrets.add_held(text)).flatten() {
                self.is_soiled = true;
                if !is_sought(&text[cut.range]) {
                    let last = self.last_unsought.entry(process).or_default();
                    *last = chunk.summary.first_step.max(*last);
                }
            }
        }
        let mut pieces = self.pieces.remove(&process).unwrap_or_default();
        pieces.read(chunk, |joined| self.text(&joined.text, Syntax::Data))?;
        self.pieces.insert(process, pieces);
        Ok(())
    }

    pub fn text(&mut self, text: &[u8], syntax: Syntax) {
        self.touch(text);
        self.is_soiled |= !self.secrets.add_shapes(&self.rules, text, syntax).is_empty();
    }

    fn touch(&mut self, text: &[u8]) {
        self.has_read = true;
        self.touched
            .extend(self.in_environment.find(text).into_iter().filter_map(|cut| cut.secret));
    }
}
