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

use super::disguise::unlist;
use super::global::GilCell;
use super::layout::layout;
use super::{Obj, Owned, Thread, known, quietly};
use crate::checkpoint;
use crate::site::{Action, Cache, Site};

#[repr(C)]
struct Probe {
    references: Cell<i64>,
    class: Obj,
    site: Site,
}

type Negate = extern "C" fn(&'static Probe) -> Obj;

/// A type for each entry point, so that the interpreter's dispatch is the only one.
const ENTRY_POINTS: [Negate; 6] = [line, leave, call, store, other, raised];
static CLASSES: [GilCell<Obj>; 6] = [const { GilCell::new(Obj::NULL) }; 6];

impl Probe {
    #[inline(always)]
    fn as_result(&self) -> Obj {
        // 3.11 has no immortal objects.
        if layout().minor == 11 {
            self.references.set(self.references.get() + 1);
        }
        Obj::at(std::ptr::from_ref(self) as usize)
    }
}

macro_rules! entry_points {
    ($($name:ident),*) => {$(
        extern "C" fn $name(probe: &'static Probe) -> Obj {
            checkpoint::$name(Thread::current().frame(), &probe.site);
            probe.as_result()
        }
    )*};
}

entry_points!(line, leave, call, store, other);

extern "C" fn raised(probe: &'static Probe) -> Obj {
    checkpoint::raised(Thread::current().frame(), &probe.site)
}

/// The first of the probes that are free for reuse. Each names the next in its site's cache.
static RETIRED: GilCell<usize> = GilCell::new(0);

/// Takes back the probes among the constants of a copy that is being freed.
pub(super) fn retire(constants: &[Obj]) {
    for probe in probes(constants) {
        probe.site.cache.set(Cache { key: 0, value: RETIRED.get() });
        RETIRED.set(std::ptr::from_ref(probe) as usize);
    }
}

/// Makes a copy's checkpoints forget what they found out in an earlier recording.
pub fn clear_caches(constants: &[Obj]) {
    probes(constants).for_each(|probe| probe.site.cache.set(Cache::default()));
}

fn probes(constants: &[Obj]) -> impl Iterator<Item = &'static Probe> {
    let is_probe = |constant: &&Obj| CLASSES.iter().any(|class| class.get() == constant.class().0);
    let probes = constants.iter().rev().take_while(is_probe);
    // SAFETY: its class says that it is a probe, and those are never freed.
    probes.map(|constant| unsafe { &*(constant.address() as *const Probe) })
}

fn class(entry_point: usize) -> Option<Obj> {
    if CLASSES[entry_point].get().is_null() {
        let mut slots = [
            (ffi::Py_nb_negative, ENTRY_POINTS[entry_point] as *mut c_void),
            (0, std::ptr::null_mut()),
        ]
        .map(|(slot, pfunc)| ffi::PyType_Slot { slot, pfunc });
        let mut specification = ffi::PyType_Spec {
            name: c"ttd.Probe".as_ptr(),
            basicsize: size_of::<Probe>() as _,
            itemsize: 0,
            flags: (ffi::Py_TPFLAGS_DISALLOW_INSTANTIATION | ffi::Py_TPFLAGS_IMMUTABLETYPE) as _,
            slots: slots.as_mut_ptr(),
        };
        // SAFETY: the rule; the slots have the signatures that their numbers call for.
        CLASSES[entry_point]
            .set(Obj(quietly(|| unsafe { ffi::PyType_FromSpec(&mut specification) })));
        CLASSES[entry_point].get().non_null().into_iter().for_each(unlist);
    }
    CLASSES[entry_point].get().non_null()
}

/// A probe for `site`. The site lasts until the probe is retired.
pub fn new(site: Site) -> Option<Owned> {
    let class = class(match site.action {
        Action::None => 0,
        Action::Raised { .. } | Action::Unwind { .. } => 5,
        Action::Return { .. } | Action::ReturnConstant { .. } => 1,
        Action::Call(_) => 2,
        Action::Handler | Action::Reraise { .. } | Action::AfterCall => 4,
        _ => 3,
    })?;
    let immortal = if layout().minor == 11 { 1 << 30 } else { known().none.read(0) };
    let probe = Probe { references: Cell::new(immortal), class, site };
    // SAFETY: a retired probe is a leaked box that no code has any more.
    let probe = match unsafe { (RETIRED.get() as *mut Probe).as_mut() } {
        Some(retired) => {
            RETIRED.set(retired.site.cache.get().value);
            *retired = probe;
            retired
        }
        None => Box::leak(Box::new(probe)),
    };
    Owned::new(std::ptr::from_mut(probe).cast())
}
