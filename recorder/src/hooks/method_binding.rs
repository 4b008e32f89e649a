//! Under any trace function, 3.11 binds a C method to its receiver before it calls it, for the sake
//! of profilers. That is one more reference, with which numpy refuses to resize an array. So while
//! ours is the only tool, the bound method takes the stack's reference over.

use crate::cpython::global::GilCell;
use crate::cpython::layout::layout;
use crate::cpython::{Obj, Thread, TypeSlot, known};
use crate::instrument::operands::operands_of;

type Bind = extern "C" fn(Obj, Obj, Obj) -> Obj;

/// Says whether the thread is traced by the recorder and no other tool.
type TracesAlone = fn() -> bool;

/// The slot's own function comes first.
static INSTALLED: GilCell<Option<(Bind, TracesAlone)>> = GilCell::new(None);

pub(super) fn install(traces_alone: TracesAlone) {
    if layout().binds_methods_for_tracers && INSTALLED.get().is_none() {
        // SAFETY: it has the slot's signature, and goes on to the original.
        let original =
            unsafe { known().method_descriptor.replace::<Bind>(TypeSlot::DescrGet, bind) };
        INSTALLED.set(Some((original, traces_alone)));
    }
}

extern "C" fn bind(method: Obj, receiver: Obj, class: Obj) -> Obj {
    let Some((original, traces_alone)) = INSTALLED.get() else { unreachable!() };
    let bound = original(method, receiver, class);
    if !bound.is_null() && !receiver.is_null() && traces_alone() {
        let caller = Thread::current().frame();
        if let Some(operands) = operands_of(caller)
            && operands.calls_method(caller, method, receiver)
        {
            operands.release_receiver(caller);
        }
    }
    bound
}
