//! Everything that CPython calls: the module's functions, the frame evaluator, the probes of
//! instrumented code, and the stand-ins for its own functions and slots.
//!
//! A hook checks and unpacks what it is given, and passes the event on to [`crate::runtime`].
//! `SAFETY` comments that cite *the rule* mean the one in [`crate::cpython`].

mod bypass;
mod checkpoint;
mod code_lifetime;
mod deallocators;
mod disguise;
mod evaluator;
mod fatal;
mod follower;
mod jump;
mod method_binding;
mod module;
mod monitoring;
mod probe;
mod process;
mod replace;
mod spawn;
mod stack;
mod streams;
mod tracing;
mod writers;

use std::sync::Once;

use crate::cpython::{Obj, jit};
use crate::heap::Watchers;
use crate::instrument::unit::Unit;
use crate::runtime::{self, Hooks, Start};

/// Installs the stand-ins that stay for the life of the process, and returns the hooks that a
/// recording installs as it goes.
fn install(start: &Start) -> Hooks {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        crate::sys::process::after_fork(after_fork);
        bypass::close();
        if matches!(start, Start::Midway(_)) {
            bypass::close_for_existing();
        }
        disguise::install();
        writers::install();
    });
    let watchers = Watchers {
        watch_deaths: deallocators::watch,
        watch_attributes: writers::watch_attributes,
        library_of: deallocators::library_of,
    };
    Hooks { evaluator: evaluator::entry, new_probe: probe::new, prepare_copy, watchers }
}

extern "C" fn after_fork() {
    spawn::after_fork();
    runtime::after_fork();
}

fn prepare_copy(unit: &Unit, function: Obj) {
    monitoring::forward_local_events(unit);
    jit::switch_off();
    bypass::keep_from_subscript_bypass(function);
}
