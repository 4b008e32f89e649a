//! Stand-ins for every function of CPython's through which Python code writes to an object.
//!
//! They report each write to an object that the log has, whoever makes it. A few specialised
//! instructions would write without them: [`crate::instrument::unselected`],
//! [`crate::cpython::guard`] and [`generalise_list_append`] keep unrecorded code from those.

mod attributes;
mod containers;
mod family;
mod stand_in;

use crate::cpython::{Obj, generalise_list_append, in_main_interpreter};
use crate::heap::pending::Operation;
use crate::heap::written::Route;
use crate::runtime::{Screening, quickly, with_recorder};
pub use attributes::watch_attributes;
pub use containers::watch_module;

/// Call it once.
pub fn install() {
    stand_in::keep_hashes();
    containers::install();
    attributes::install();
    generalise_list_append();
}

/// Runs `write`, which does `operation` to `owner`, and reports it if the log needs to know.
#[inline(always)]
fn follow<R>(
    owner: Obj,
    route: Route,
    operation: impl FnOnce() -> Operation,
    write: impl FnOnce() -> R,
) -> R {
    let mut screening = Screening::Ignored;
    if in_main_interpreter() {
        quickly(|recorder| {
            screening = recorder.screen_write(owner, route);
            None
        });
    }
    let (start, pending) = match screening {
        Screening::Ignored => return write(),
        Screening::Noted(start) => (start, None),
        Screening::News => {
            match with_recorder(|recorder| recorder.before_write(owner, route, operation())) {
                Some(Some(begun)) => begun,
                _ => return write(),
            }
        }
    };
    let is_open = pending.is_none() && route.may_write_repeatedly();
    if is_open {
        quickly(|recorder| {
            recorder.open_write(owner);
            None
        });
    }
    let result = write();
    let is_over = quickly(|recorder| {
        if is_open {
            recorder.close_write(owner);
        }
        (pending.is_none() && recorder.is_still_at(start)).then_some(())
    });
    if is_over.is_none() {
        with_recorder(|recorder| recorder.after_write(owner, route, pending));
    }
    result
}
