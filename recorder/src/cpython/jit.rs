//! Keeps the JIT away from instrumented code. It takes a frame's code from its function, so it would
//! run the original's instructions and constants in the copy's frame.

use super::layout::{Jit, layout};
use super::object::{read, write};
use super::symbols::symbols;
use super::{Obj, Owned, inlining, interpreter, known};

/// The JIT is switched on only after `site`, so this is asked whenever code is selected.
pub fn switch_off() {
    if layout().jit == Jit::Optimiser {
        // SAFETY: the GIL is held. This one follows a frame's own code until it inlines a call.
        if symbols().optimiser.is_some_and(|get| Owned::new(unsafe { get() }.0).is_some()) {
            inlining::forbid();
        }
    } else if let Some(function) = is_enabled_function().filter(|_| layout().jit == Jit::Flag) {
        // `PyMethodDef` has the name, then the function, which takes no arguments.
        let ask: extern "C" fn(Obj, Obj) -> Obj = read(function.definition() + size_of::<usize>());
        let is_off = || ask(function.builtin_self(), Obj::NULL) != known().truth;
        if !is_off()
            && let Some(flag) = interpreter::jit_field().filter(|&flag| read::<u8>(flag) == 1)
        {
            write(flag, 0u8);
        }
    }
}

fn is_enabled_function() -> Option<Obj> {
    let jit = Obj::from_sys(c"_jit").non_null().filter(|jit| jit.is(known().module))?;
    let function = jit.stored_attribute("is_enabled").non_null()?;
    (function.is(known().builtin) && function.definition_name() == "is_enabled").then_some(function)
}
