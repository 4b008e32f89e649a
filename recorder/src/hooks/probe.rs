//! The constants through which instrumented code reaches its checkpoints.
//!
//! The code negates a probe. Unlike a call, that shows in no profiler and gives signals and other
//! threads no new place to run.
//!
//! Probes are immortal, and reused rather than freed: 3.12 and 3.13 raise a count in 32 bits and
//! lower it in 64, which would stall the processor at every checkpoint.

use std::cell::Cell;
use std::ffi::c_void;

use pyo3::ffi;

use super::checkpoint::{self, Checkpoint};
use super::evaluator;
use crate::cpython::global::GilCell;
use crate::cpython::layout::layout;
use crate::cpython::{Frame, Obj, Owned, Thread, known, quietly};
use crate::instrument::site::{Action, Site};
use crate::runtime::quick::{Before, LINES, NOTHING, ONE_STORE, STORES, Visit};

#[repr(C)]
pub struct Probe {
    references: Cell<i64>,
    class: Cell<Obj>,
    site: &'static Site,
    /// Where a frame is while it negates this probe, once one has. If retired, the next that is.
    place: Cell<usize>,
}

impl Probe {
    /// What negating it gives: itself, which needs no count.
    #[inline(always)]
    pub fn result(&'static self) -> Obj {
        // SAFETY: a probe starts as an object does, and is never freed.
        unsafe { Obj::from_address(std::ptr::from_ref(self) as usize) }
    }

    /// Sends later visits to another entry point.
    pub fn redirect(&self, entry_point: Negate) {
        self.class.set(class(entry_point).unwrap_or(self.class.get()));
    }
}

/// The running frame is negating it.
impl Visit for &'static Probe {
    #[inline(always)]
    fn site(self) -> &'static Site {
        self.site
    }

    /// No frame can stop at a checkpoint, so only the running one can be there.
    #[inline(always)]
    fn is_by(self, frame: Frame) -> bool {
        frame.place() == self.place.get()
    }

    fn frame(self) -> Frame {
        let frame = Thread::current().frame();
        self.place.set(frame.place());
        frame
    }
}

type Negate = extern "C" fn(&'static Probe) -> Obj;

/// A type for each entry point in use, so that the interpreter's dispatch is the only one.
static CLASSES: [GilCell<(usize, Obj)>; 48] = [const { GilCell::new((0, Obj::NULL)) }; 48];

fn entry_point(site: &Site) -> Negate {
    fn first_try<C: Checkpoint, const BEFORE: Before>(may_do_with_scalars: bool) -> Negate {
        if may_do_with_scalars {
            checkpoint::reach_with_scalars::<C, BEFORE>
        } else {
            checkpoint::reach::<C, BEFORE>
        }
    }
    fn by_stores<C: Checkpoint>(site: &Site) -> Negate {
        let has_lines = site.line.is_some() || site.follows_silent_line;
        match site.most_stores {
            0 if !has_lines => first_try::<C, NOTHING>(C::HAS_VALUE),
            0 => first_try::<C, LINES>(C::HAS_VALUE),
            1 => first_try::<C, ONE_STORE>(C::HAS_VALUE || site.line.is_some()),
            _ => checkpoint::reach::<C, STORES>,
        }
    }
    match site.action {
        Action::None => by_stores::<checkpoint::AtLine>(site),
        Action::Return { .. } | Action::ReturnConstant { .. } => {
            by_stores::<checkpoint::AtReturn>(site)
        }
        Action::Call(_) => by_stores::<checkpoint::AtCall>(site),
        Action::Attribute { .. } => by_stores::<checkpoint::AtAttribute>(site),
        Action::Item { .. } => by_stores::<checkpoint::AtItem>(site),
        Action::Enter if site.line.is_some() => enter_and_pass,
        Action::Enter => enter,
        Action::Raised { .. } | Action::Unwind { .. } => raised,
        Action::Handler | Action::Reraise { .. } | Action::AfterCall => {
            checkpoint::reach::<checkpoint::AtControl, STORES>
        }
        _ => checkpoint::reach::<checkpoint::AtOtherStore, STORES>,
    }
}

extern "C" fn enter(visit: &'static Probe) -> Obj {
    evaluator::enter_inlined();
    visit.result()
}

extern "C" fn enter_and_pass(visit: &'static Probe) -> Obj {
    evaluator::enter_inlined();
    checkpoint::reach::<checkpoint::AtLine, LINES>(visit)
}

extern "C" fn raised(visit: &'static Probe) -> Obj {
    checkpoint::raised(Thread::current().frame(), visit.site())
}

/// The first of the probes that are free for reuse.
static RETIRED: GilCell<usize> = GilCell::new(0);

/// Takes back the probes among the constants of a copy that is being freed.
pub(super) fn retire(constants: &[Obj]) {
    let is_probe =
        |constant: &&Obj| CLASSES.iter().any(|class| class.get().1 == constant.class().object());
    for constant in constants.iter().rev().take_while(is_probe) {
        // SAFETY: its class says that it is a probe, and those are never freed.
        unsafe { &*(constant.address() as *const Probe) }.place.set(RETIRED.get());
        RETIRED.set(constant.address());
    }
}

fn class(entry_point: Negate) -> Option<Obj> {
    let class = CLASSES.iter().find(|class| [0, entry_point as usize].contains(&class.get().0))?;
    if class.get().1.is_null() {
        let mut slots =
            [(ffi::Py_nb_negative, entry_point as *mut c_void), (0, std::ptr::null_mut())]
                .map(|(slot, pfunc)| ffi::PyType_Slot { slot, pfunc });
        let mut specification = ffi::PyType_Spec {
            name: c"ttd.Probe".as_ptr(),
            basicsize: size_of::<Probe>() as _,
            itemsize: 0,
            flags: (ffi::Py_TPFLAGS_DISALLOW_INSTANTIATION | ffi::Py_TPFLAGS_IMMUTABLETYPE) as _,
            slots: slots.as_mut_ptr(),
        };
        // SAFETY: the rule; the slots have the signatures that their numbers call for.
        let made = quietly(|| unsafe { Obj::from_ptr(ffi::PyType_FromSpec(&mut specification)) })
            .non_null()?;
        made.as_class()?.unlist();
        class.set((entry_point as usize, made));
    }
    Some(class.get().1)
}

/// A probe for `site`, which must last until the probe is retired.
pub fn new(site: &Site) -> Option<Owned> {
    let class = class(entry_point(site))?;
    // 3.11 has no immortal objects. A visit takes one from the count, which lasts for centuries.
    // SAFETY: every object starts with its count.
    let immortal =
        if layout().has_immortal_objects { unsafe { known().none.field(0) } } else { 1 << 62 };
    // SAFETY: only the copy reaches the probe, and it owns the unit that owns the site.
    let site = unsafe { &*std::ptr::from_ref(site) };
    let probe = Probe {
        references: Cell::new(immortal),
        class: Cell::new(class),

        site,
        place: Cell::new(0),
    };
    // SAFETY: a retired probe is a leaked box that no code has any more.
    let probe: &'static Probe = match unsafe { (RETIRED.get() as *mut Probe).as_mut() } {
        Some(retired) => {
            RETIRED.set(retired.place.get());
            *retired = probe;
            retired
        }
        None => Box::leak(Box::new(probe)),
    };
    // SAFETY: it is immortal, so any number of references may be given away.
    unsafe { Owned::take_over(probe.result()) }
}
