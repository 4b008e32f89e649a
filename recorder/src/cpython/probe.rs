//! The constants through which instrumented code reaches its checkpoints.
//!
//! The code negates a probe. Unlike a call, that shows in no profiler and gives signals and other
//! threads no new place to run.

use std::ffi::c_void;

use pyo3::ffi;

use super::disguise::unlist;
use super::global::GilCell;
use super::{Obj, Owned, Thread, quietly};
use crate::checkpoint;
use crate::site::{Action, Site};

#[repr(C)]
struct Probe {
    references: isize,
    class: Obj,
    site: Site,
}

type Negate = extern "C" fn(&'static Probe) -> Obj;

/// A type for each entry point, so that the interpreter's dispatch is the only one.
const ENTRY_POINTS: [Negate; 3] = [line, action, raised];
static CLASSES: [GilCell<Obj>; 3] = [const { GilCell::new(Obj::NULL) }; 3];

impl Probe {
    #[inline(always)]
    fn as_result(&self) -> Obj {
        Obj::at(std::ptr::from_ref(self) as usize).retain().leak()
    }
}

extern "C" fn line(probe: &'static Probe) -> Obj {
    checkpoint::line(Thread::current().frame(), &probe.site);
    probe.as_result()
}

extern "C" fn action(probe: &'static Probe) -> Obj {
    checkpoint::action(Thread::current().frame(), &probe.site);
    probe.as_result()
}

extern "C" fn raised(probe: &'static Probe) -> Obj {
    checkpoint::raised(Thread::current().frame(), &probe.site)
}

unsafe extern "C" fn deallocate(probe: *mut Probe) {
    // SAFETY: the box that `new` leaked, now unreferenced.
    drop(unsafe { Box::from_raw(probe) });
}

fn class(entry_point: usize) -> Option<Obj> {
    if CLASSES[entry_point].get().is_null() {
        let mut slots = [
            (ffi::Py_nb_negative, ENTRY_POINTS[entry_point] as *mut c_void),
            (ffi::Py_tp_dealloc, deallocate as *mut c_void),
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

/// A probe for `site`. The site lives as long as the probe.
pub fn new(site: Site) -> Option<Owned> {
    let class = class(match site.action {
        Action::None => 0,
        Action::Raised { .. } | Action::Unwind { .. } => 2,
        _ => 1,
    })?;
    Owned::new(Box::into_raw(Box::new(Probe { references: 1, class, site })).cast())
}
