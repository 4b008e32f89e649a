//! What the instrumenter knows about a checkpoint, so that it has little to find out at run time.
//!
//! Checkpoints read operands straight from the frame: a `u32` that names one is its index among
//! the frame's slots, which the value stack continues.

use std::cell::Cell;

use super::caches::{Cache, Fitting, Inlined, Location, Locations};
use crate::cpython::{Frame, Obj, known};
use crate::log::LineSteps;

pub struct Site {
    /// Its place among its unit's.
    pub number: u32,
    /// It has no checkpoint, so a later one logs its line.
    pub is_silent: bool,
    /// A silent site can come next.
    pub has_silent_sequel: bool,
    /// Or just before.
    pub follows_silent_line: bool,
    /// The most variables that a site before it can have stored into.
    pub most_stores: usize,
    /// The steps to log here, by the site passed last: the likeliest, others, and any other.
    pub usual: Arrival,
    pub arrivals: Box<[Arrival]>,
    pub lines: LineSteps,
    /// The instruction of the original at which a line step happens here, before the action.
    pub line: Option<u32>,
    /// The instruction of the original that the action is about.
    pub at: u32,
    pub action: Action,
    /// The variables that may be stored into between here and the next checkpoint.
    pub stores: Box<[Store]>,
    /// Other code may run after one of those stores and before the next checkpoint.
    pub stores_early: bool,
    /// What the action found out last time, for as long as `key` stays the same.
    pub cache: Cell<Cache>,
    /// Where the latest few classes keep the attribute that it stores.
    pub locations: Locations,
    /// The latest callee whose parameters the call's arguments were seen to fit.
    pub fitted: Cell<Fitting>,
    pub inlined: Cell<Inlined>,
    /// The version of the class that it last called.
    pub constructed: Cell<u32>,
}

#[derive(Clone, Copy)]
pub struct Arrival {
    pub from: u32,
    pub lines: LineSteps,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Store {
    pub slot: u32,
    pub source: Source,
}

/// How a stored value came about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Any,
    /// `target = target + x`: text has grown at its end.
    Extended,
    /// `target += x`: the same, or a container has been added to in place.
    Added,
    /// Another augmented assignment, which may have changed a container in place.
    Updated,
}

impl Source {
    #[inline(always)]
    pub fn is_in_place(self) -> bool {
        matches!(self, Self::Added | Self::Updated)
    }

    #[inline(always)]
    pub fn may_have_changed(self, value: Obj) -> bool {
        self.is_in_place() && !value.is(known().int) && !value.is(known().float)
    }
}

/// What is about to happen. A store whose `value` is `None` is a `del`.
#[derive(Clone, Copy)]
pub enum Action {
    None,
    /// The start of a function: its call, if the interpreter has inlined that, and then any line.
    Enter,
    /// The start of a handler: a line step, if the exception came from another line.
    Handler,
    /// A line step, if the call that has just ended was of a Python function.
    AfterCall,
    /// An exception is on top of the stack. `reraise` is set for a bare `raise`, which is a step
    /// only when it fails.
    Raised {
        exception: u32,
        reraise: bool,
        ends_iteration: bool,
    },
    /// The exception on top of the stack is leaving the frame.
    Unwind {
        exception: u32,
    },
    /// An exception goes on its way, from the position in a slot or else from here.
    Reraise {
        position: Option<u32>,
    },
    Return {
        value: u32,
    },
    ReturnConstant {
        value: Obj,
    },
    Call(Call),
    /// C code that is no call may use this object: a context manager, or a namespace to fill.
    Use {
        object: Option<u32>,
    },
    Attribute {
        owner: u32,
        name: Obj,
        value: Option<u32>,
        source: Source,
    },
    Item {
        owner: u32,
        key: u32,
        value: Option<u32>,
        source: Source,
    },
    Slice {
        owner: u32,
        start: u32,
    },
    Cell {
        cell: u32,
        value: Option<u32>,
        source: Source,
    },
    Name {
        name: Obj,
        global: bool,
        value: Option<u32>,
        source: Source,
    },
}

#[derive(Clone, Copy)]
pub struct Call {
    /// The first of `operands` slots that hold the callee, a receiver or null, and the arguments.
    pub first: u32,
    pub operands: u32,
    /// The arguments are a sequence and a mapping to unpack.
    pub unpacks: bool,
    pub has_keywords: bool,
    /// The instruction of the original that does the calling.
    pub last: u32,
}

impl Call {
    #[inline(always)]
    pub fn is_positional(self) -> bool {
        !self.unpacks && !self.has_keywords
    }

    /// While the interpreter is making the call, by when it has taken a bound method apart.
    #[inline(always)]
    pub fn has_receiver(self, frame: Frame) -> bool {
        let (callee, receiver) = self.callee(frame);
        !receiver.is_null() || callee.is(known().method)
    }

    #[inline(always)]
    pub fn arguments(self, frame: Frame) -> impl Iterator<Item = Obj> + Clone {
        (self.first + 2..self.first + self.operands).map(move |slot| frame.slot(slot as usize))
    }

    /// What is called, and its receiver or null.
    #[inline(always)]
    pub fn callee(self, frame: Frame) -> (Obj, Obj) {
        let [first, second] = [0, 1].map(|offset| frame.slot(self.first as usize + offset));
        if first.is_null() { (second, Obj::NULL) } else { (first, second) }
    }
}

impl Site {
    #[inline(always)]
    pub fn returned(&self, frame: Frame) -> Option<Obj> {
        if let Action::Return { value } = self.action {
            return Some(frame.slot(value as usize));
        }
        if let Action::ReturnConstant { value } = self.action { Some(value) } else { None }
    }

    pub fn new(line: Option<u32>, at: u32, action: Action) -> Self {
        Self {
            number: u32::MAX,
            is_silent: false,
            has_silent_sequel: false,
            follows_silent_line: false,
            most_stores: 0,
            usual: Arrival { from: u32::MAX - 1, lines: LineSteps::default() },
            arrivals: Box::new([]),
            lines: LineSteps::default(),
            line,
            at,
            action,
            stores: Box::new([]),
            stores_early: false,
            cache: Cell::default(),
            locations: Cell::new([Location::NONE; 4]),
            fitted: Cell::default(),
            inlined: Cell::new(Inlined::NONE),
            constructed: Cell::new(0),
        }
    }

    /// The steps from `previous` to here, if it is known to lead here.
    #[inline(always)]
    pub fn arrival_from(&self, previous: &Site) -> Option<&LineSteps> {
        let mut arrivals = std::iter::once(&self.usual).chain(&self.arrivals);
        arrivals.find(|arrival| arrival.from == previous.number).map(|arrival| &arrival.lines)
    }

    #[inline(always)]
    pub fn lines_after(&self, previous: &Site) -> &LineSteps {
        if self.usual.from == previous.number {
            return &self.usual.lines;
        }
        std::hint::cold_path();
        self.arrival_from(previous).unwrap_or(&self.lines)
    }

    /// Forgets what it found out in an earlier recording.
    pub fn forget(&self) {
        self.cache.set(Cache::default());
        self.locations.set([Location::NONE; 4]);
    }
}
