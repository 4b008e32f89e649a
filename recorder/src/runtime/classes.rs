//! What happens when a class is patched.

use super::recorder::{quickly, with_recorder};
use crate::cpython::{Class, Obj, Thread, known};

/// Logs what `store` does to an attribute of a class. It says whether it succeeded.
pub fn patching(class: Class, name: Obj, store: impl FnOnce() -> bool) -> bool {
    if quickly(|recorder| recorder.heap.knows(class.object()).then_some(())).is_none() {
        return store();
    }
    let before = with_recorder(|recorder| {
        recorder.pass_silent_lines(Thread::current().frame());
        recorder.heap.bare_role(class, name)
    });
    let is_done = store();
    if is_done {
        with_recorder(|recorder| {
            recorder.heap.patch_class(class, name, before.flatten());
            // These make the interpreter fill the setter of the class and its subclasses anew.
            if name.class().inherits(known().str)
                && matches!(name.chars().data, b"__setattr__" | b"__delattr__" | b"__bases__")
            {
                recorder.heap.renew_guards(class);
            }
            recorder.heap.drain(false);
        });
    }
    is_done
}
