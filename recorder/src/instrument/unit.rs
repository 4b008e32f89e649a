//! A selected code object: its instrumented copy, and what the log says about it.

use std::cell::Cell;

use ttd_format::CodeId;
use ttd_format::meta::{Code, Slot, Span};

use super::caches::CallPrefix;
use super::site::{Action, Arrival, Site, Source, Store};
use super::{Counterpart, Error, NewProbe, Role};
use crate::cpython::global::GilCell;
use crate::cpython::inlining::Copied;
use crate::cpython::marks::{self, Marks};
use crate::cpython::{CodeObj, Frame, Obj};
use crate::log::MOST_VALUES;

pub type Mark = marks::Mark<Unit>;

pub static MARKS: Marks<Unit> = Marks::new();
static GENERATION: GilCell<u64> = GilCell::new(1);
static RECORDING: GilCell<u32> = GilCell::new(0);

impl CodeObj {
    #[inline(always)]
    pub fn mark(self) -> Mark {
        MARKS.of(self)
    }
}

/// Counts this process's recordings from 1.
#[inline(always)]
pub fn recording_number() -> u32 {
    RECORDING.get()
}

/// No unit is part of the new recording until it has been selected again.
pub fn start_recording() {
    RECORDING.set(recording_number() + 1);
    start_generation();
}

/// Changes whenever a unit is freed or a recording starts, either of which outdates what is known
/// about code by its address.
#[inline(always)]
pub fn generation() -> u64 {
    GENERATION.get()
}

pub fn start_generation() {
    GENERATION.set(generation() + 1);
}

pub struct Unit {
    /// Its id in the recording whose number is `recorded_in`.
    pub id: Cell<CodeId>,
    pub recorded_in: Cell<u32>,
    /// The number of the latest recording that has decided about it anew.
    pub judged_in: Cell<u32>,
    pub copy: CodeObj,
    pub original: CodeObj,
    /// The program has dropped the original, which now lives for the sake of the copy's frames.
    pub owns_original: Cell<bool>,
    /// For each two-byte unit of the copy, the matching one of the original.
    origins: Box<[u32]>,
    counterparts: Box<[Counterpart]>,
    /// The line of each unit of the original.
    lines: Box<[Option<u32>]>,
    resumes: Box<[u32]>,
    /// The instruction of the original at which a call starts.
    pub entry: u32,
    /// The first stands for the start of the code.
    pub sites: Box<[Site]>,
    coverage: Box<[u32]>,
    pub flags: u32,
    /// A function that the quick way can enter, and the interpreter inline.
    pub is_plain_function: bool,
    pub is_initialiser: bool,
    pub call_prefix: Cell<CallPrefix>,
    pub arity: Option<usize>,
    /// The units at the copy's start that the evaluator skips.
    pub prologue: usize,
    /// How many slots a call's step lists.
    pub listed_slots: usize,
    pub parameters: usize,
    pub slots: usize,
    first_free_slot: usize,
}

impl Copied for Unit {
    #[inline(always)]
    fn original(&self) -> CodeObj {
        self.original
    }
}

impl Unit {
    /// Instruments `code`.
    pub fn build(code: CodeObj, new_probe: NewProbe) -> Result<&'static Self, Error> {
        let bytecode = code.bytecode().ok_or(Error::Refused)?;
        let built = super::instrument(code, bytecode.bytes(), new_probe)?;
        let unit = Self {
            copy: built.copy.leak().as_code().ok_or(Error::Refused)?,
            counterparts: built.counterparts.into(),
            origins: built.origins.into(),
            lines: built.positions.iter().map(|position| position.line).collect(),
            sites: built.sites,
            prologue: built.prologue,
            coverage: built.coverage.into(),
            resumes: built.resumes,
            ..Self::bare(code, built.entry)
        };
        MARKS.adopt(code, unit.copy, Box::new(unit)).ok_or(Error::Refused)
    }

    /// For a frame that goes on running the original, which stands in for the copy.
    pub fn uninstrumented(code: CodeObj) -> Result<&'static Self, Error> {
        let bytecode = code.bytecode().ok_or(Error::Refused)?;
        let entry = super::entry(code, bytecode.bytes())?;
        // With no checkpoints, any variable may change at any time.
        let slots = 0..code.slot_names().len() as u32;
        let stores = slots.map(|slot| Store { slot, source: Source::Any }).collect();
        let anywhere = Site { stores, stores_early: true, ..Site::new(None, entry, Action::None) };
        Ok(Box::leak(Box::new(Self {
            sites: Box::new([anywhere]),
            origins: (0..bytecode.bytes().len() as u32 / 2).collect(),
            ..Self::bare(code, entry)
        })))
    }

    fn bare(code: CodeObj, entry: u32) -> Self {
        let listed_slots =
            if code.free_slots() == 0 { code.parameters() } else { code.slot_names().len() };
        Self {
            id: Cell::new(CodeId(0)),
            recorded_in: Cell::new(0),
            judged_in: Cell::new(0),
            copy: code,
            original: code,
            owns_original: Cell::new(false),
            counterparts: Box::default(),
            origins: Box::default(),
            lines: Box::default(),
            entry,
            sites: Box::default(),
            coverage: Box::default(),
            resumes: Box::default(),
            flags: code.flags(),
            is_plain_function: code.is_function()
                && listed_slots <= MOST_VALUES
                && !code.may_collect_at_call()
                // With no stack it has no checkpoint for exceptions, so the evaluator must see them.
                && code.stack_size() > 0,
            is_initialiser: code.parameters() > 0 && code.qualname().string().ends_with("__init__"),
            call_prefix: Cell::new(CallPrefix::none()),
            arity: code.arity(),
            prologue: 0,
            listed_slots,
            parameters: code.parameters(),
            slots: code.slot_names().len(),
            first_free_slot: code.slot_names().len() - code.free_slots(),
        }
    }

    #[inline(always)]
    pub fn is_recorded(&self) -> bool {
        self.recorded_in.get() == recording_number()
    }

    /// The object in a slot of a frame that has yet to copy its closure into its last slots.
    #[inline(always)]
    pub fn fresh_variable(&self, frame: Frame, slot: usize) -> Obj {
        match slot.checked_sub(self.first_free_slot) {
            None => frame.slot(slot),
            Some(cell) => {
                std::hint::cold_path();
                frame.function().function_closure().tuple().get(cell).copied().unwrap_or(Obj::NULL)
            }
        }
    }

    /// What the log says of it, but for its file and module.
    pub fn describe(&self) -> Result<Code, Error> {
        let code = self.original;
        let mut spans: Vec<Span> = (0..)
            .zip(super::positions(code))
            .map(|(start, position)| Span { start, position })
            .collect();
        spans.dedup_by_key(|span| span.position);
        let slots = code.slot_names().iter().enumerate();
        Ok(Code {
            id: self.id.get(),
            qualname: code.qualname().string(),
            first_line: code.first_line().max(0) as u32,
            flags: code.flags(),
            entry: self.entry,
            parameters: code.parameters() as u32,
            slots: slots
                .map(|(slot, name)| Slot { name: name.string(), cell: code.is_cell_slot(slot) })
                .collect(),
            spans,
            bytecode: code.bytecode().ok_or(Error::Refused)?.bytes().to_vec(),
            names: code.names().iter().map(|name| name.string()).collect(),
            constants: code.constants().iter().copied().map(super::constants::repr).collect(),
            exception_table: code.exception_table().to_vec(),
            ..Code::default()
        })
    }

    /// A site that leads to an instruction of the copy with no other on the way.
    #[inline(always)]
    pub fn site_before(&self, instruction: usize) -> &Site {
        &self.sites[self.coverage.get(instruction).map_or(0, |&site| site as usize)]
    }

    /// Stands for the site passed last by a frame that has been moved to the start of a line.
    pub fn site_to_jump_from(&self, instruction: usize) -> &Site {
        let site = self.site_before(instruction);
        let is_adjacent = |arrival: &&Arrival| site.is_silent && arrival.lines.count == 1;
        match std::iter::once(&site.usual).chain(&site.arrivals).find(is_adjacent) {
            Some(arrival) => &self.sites[arrival.from as usize],
            None if self.role(2 * instruction as i64) == Role::Original => site,
            // The way out leads to no line.
            None => {
                let is_way_out = |site: &&Site| matches!(site.action, Action::Unwind { .. });
                self.sites.iter().find(is_way_out).unwrap_or(site)
            }
        }
    }

    /// The instruction of the original that matches one of the copy.
    #[inline(always)]
    pub fn origin(&self, instruction: usize) -> u32 {
        self.origins.get(instruction).copied().unwrap_or(0)
    }

    /// The last instruction of the copy that matches one of the original: the instruction itself,
    /// after any checkpoints.
    pub fn in_copy(&self, at: u32) -> usize {
        let first = self.origins.iter().position(|&origin| origin == at).unwrap_or(0);
        first
            + self.origins[first..]
                .iter()
                .take_while(|&&origin| origin == at)
                .count()
                .saturating_sub(1)
    }

    /// Why the instruction at a byte offset of the copy is there.
    pub fn role(&self, offset: i64) -> Role {
        self.counterpart(offset).map_or(Role::Original, |counterpart| counterpart.role)
    }

    fn counterpart(&self, offset: i64) -> Option<Counterpart> {
        self.counterparts.get(usize::try_from(offset).ok()? / 2).copied()
    }

    /// The byte offset that the program is shown for one of the copy.
    pub fn shown_offset(&self, offset: i64) -> i64 {
        match self.counterpart(offset) {
            Some(Counterpart { shift, .. }) => {
                2 * (i64::from(self.origin(offset as usize / 2)) + i64::from(shift)) + offset % 2
            }
            None if offset < 0 => offset,
            None => offset - self.copy_length(),
        }
    }

    /// The reverse of `shown_offset`. An offset outside the original is kept outside the copy.
    pub fn actual_offset(&self, shown: i64) -> i64 {
        let matches = |&offset: &i64| {
            self.role(offset) == Role::Original && self.shown_offset(offset) == shown
        };
        if shown < 0 {
            return shown;
        }
        (0..self.copy_length()).find(matches).unwrap_or(shown + self.copy_length())
    }

    fn copy_length(&self) -> i64 {
        2 * self.origins.len() as i64
    }

    pub fn is_resume(&self, at: u32) -> bool {
        self.resumes.contains(&at)
    }

    pub fn line(&self, at: u32) -> Option<u32> {
        self.lines.get(at as usize).copied().flatten()
    }
}
