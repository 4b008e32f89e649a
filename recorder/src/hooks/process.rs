//! The life of the process around the interpreter: its children, `breakpoint()` and ends.

use std::cell::Cell;

use pyo3::ffi;
use pyo3::prelude::*;
use ttd_format::Ending;
use ttd_format::meta::Announcement;

use super::disguise::give;
use super::replace::builtin::{DivertedCall, divert};
use super::{fatal, spawn, streams, writers};
use crate::cpython::global::GilCell;
use crate::cpython::{Obj, Owned, known, quietly};
use crate::runtime::{Recorder, if_attached, with_recorder};

/// `atexit.register`, and the callback that ends the recording.
static AT_EXIT: GilCell<[Obj; 2]> = GilCell::new([Obj::NULL; 2]);
/// The program, not the interpreter's shutdown, is running the exit functions.
static IS_EXITING_EARLY: GilCell<bool> = GilCell::new(false);

thread_local! {
    static IS_IN_BREAKPOINT: Cell<bool> = const { Cell::new(false) };
}

/// Call it once. `finish` is to run when the interpreter shuts down.
pub fn watch(atexit: &Bound<'_, PyAny>, finish: &Bound<'_, PyAny>) -> PyResult<()> {
    let python = atexit.py();
    AT_EXIT.set([&atexit.getattr("register")?, finish].map(|held| Obj::of(held).retain().leak()));
    register_finish();
    divert!(atexit, "_clear", clear_exit_functions);
    divert!(atexit, "_run_exitfuncs", run_exit_functions);
    divert!(atexit, "_ncallbacks", count_exit_functions);
    let posix = python.import("posix")?;
    divert!(posix, "_exit", exit);
    divert!(posix, "putenv", set_variable);
    divert!(posix, "execv", exec);
    divert!(posix, "execve", exec);
    divert!(python.import("builtins")?, "breakpoint", breakpoint);
    divert!(python.import("sys")?, "__breakpointhook__", default_breakpoint_hook);
    divert!(python.import("_imp")?, "create_dynamic", load_extension);
    divert!(python.import("_imp")?, "create_builtin", load_extension);
    divert!(python.import("_imp")?, "exec_dynamic", fill_extension);
    divert!(python.import("_imp")?, "exec_builtin", fill_extension);
    spawn::watch(known().int.c_name().as_ptr() as usize);
    if let Ok(loaded) = python.import("sys")?.getattr("modules")?.get_item("_posixsubprocess") {
        watch_if_spawner(Obj::of(&loaded));
    }
    fatal::watch(python);
    streams::watch(python)
}

/// As the first callback, it runs last.
fn register_finish() {
    let [register, finish] = AT_EXIT.get();
    // SAFETY: the rule; both are held for good.
    quietly(|| unsafe {
        let result =
            ffi::PyObject_CallFunctionObjArgs(register.as_ptr(), finish.as_ptr(), Obj::NULL);
        Owned::take_over(Obj::from_ptr(result))
    });
}

pub fn is_exiting_early() -> bool {
    IS_EXITING_EARLY.get()
}

fn clear_exit_functions(call: &DivertedCall) -> Obj {
    let result = call.proceed();
    if !result.is_null() {
        register_finish();
    }
    result
}

fn run_exit_functions(call: &DivertedCall) -> Obj {
    IS_EXITING_EARLY.set(true);
    let result = clear_exit_functions(call);
    IS_EXITING_EARLY.set(false);
    result
}

fn count_exit_functions(call: &DivertedCall) -> Obj {
    // SAFETY: a call returns null or a new reference.
    let count = unsafe { Owned::take_over(call.proceed()) };
    give(count.and_then(|count| Owned::from_int((count.int().unwrap_or(0) - 1).max(0))))
}

fn exit(call: &DivertedCall) -> Obj {
    // With any other argument, the call may raise.
    if let [status] = call.arguments()
        && status.class().inherits(known().int)
        && status.int().is_some_and(|status| i32::try_from(status).is_ok())
    {
        with_recorder(|recorder| recorder.finish(Ending::Exited, None));
    }
    call.proceed()
}

fn exec(call: &DivertedCall) -> Obj {
    let announce = |recorder: &mut Recorder, is_under_way| {
        recorder.announce(&Announcement::Exec { is_under_way });
        recorder.publish();
    };
    if_attached(|recorder| {
        recorder.sweep();
        announce(recorder, true);
    });
    let failure = call.proceed();
    if_attached(|recorder| announce(recorder, false));
    failure
}

/// A variable that is set during the run is as secret as any other.
fn set_variable(call: &DivertedCall) -> Obj {
    let result = call.proceed();
    with_recorder(|recorder| {
        let variables = match call.arguments() {
            [name, value] if name.is(known().bytes) && value.is(known().bytes) => {
                [name.bytes(), value.bytes()].join(&b'=')
            }
            _ => ttd_format::meta::environment(),
        };
        recorder.note_variables(variables);
    });
    result
}

fn breakpoint(call: &DivertedCall) -> Obj {
    let has_own_hook = std::env::var_os("PYTHONBREAKPOINT").is_some_and(|hook| !hook.is_empty());
    if has_own_hook || crate::runtime::session().is_none() {
        return call.proceed();
    }
    if_attached(|recorder| recorder.mark(None));
    let outer = IS_IN_BREAKPOINT.replace(true);
    let result = call.proceed();
    IS_IN_BREAKPOINT.set(outer);
    result
}

fn default_breakpoint_hook(call: &DivertedCall) -> Obj {
    if IS_IN_BREAKPOINT.get() { known().none.retain().leak() } else { call.proceed() }
}

fn load_extension(call: &DivertedCall) -> Obj {
    let module = call.proceed();
    watch_if_spawner(module);
    module
}

fn fill_extension(call: &DivertedCall) -> Obj {
    let status = call.proceed();
    if !status.is_null() {
        call.arguments().iter().copied().for_each(writers::watch_module);
    }
    status
}

/// `subprocess` calls `exec` from an extension module of its own.
fn watch_if_spawner(module: Obj) {
    if let Some((name @ "_posixsubprocess", _)) = module.module_definition() {
        spawn::watch(name.as_ptr() as usize);
        if let Some(function) = module.stored_attribute("fork_exec").non_null() {
            spawn::watch_fork_exec(function);
        }
    }
}
