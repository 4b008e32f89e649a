//! What is known of the running context: its asyncio task, and how to keep out of its variables.

use std::ffi::{CStr, c_int};

use pyo3::ffi;

use super::global::GilCell;
use super::layout::layout;
use super::symbols::find;
use super::{Dict, Obj, Owned, Storage, known, quietly};

type Switch = unsafe extern "C" fn(Obj) -> c_int;

/// Runs `work` in a `contextvars.Context` of ttd's own, where it may set variables unnoticed.
pub fn privately<R>(work: impl FnOnce() -> Option<R>) -> Option<R> {
    static PRIVATE: GilCell<Option<(Obj, Switch, Switch)>> = GilCell::new(None);
    // SAFETY: the rule; these have had the same signatures since 3.7.
    quietly(|| unsafe {
        if PRIVATE.get().is_none() {
            let new: unsafe extern "C" fn() -> Obj = find(&[c"PyContext_New"]).ok()?;
            let (enter, exit) =
                (find(&[c"PyContext_Enter"]).ok()?, find(&[c"PyContext_Exit"]).ok()?);
            PRIVATE.set(Some((new().non_null()?, enter, exit)));
        }
        let (context, enter, exit) = PRIVATE.get()?;
        (enter(context) == 0).then_some(())?;
        let result = work();
        exit(context);
        result
    })
}

/// Calls a C function that runs no Python code, with one argument or, given null, none.
fn call(function: Obj, argument: Obj) -> Option<Owned> {
    // SAFETY: the rule; the arguments end at the first null.
    quietly(|| unsafe {
        Owned::new(ffi::PyObject_CallFunctionObjArgs(function.0, argument.0, Obj::NULL.0))
    })
}

fn module_attribute(module: Obj, name: &str) -> Option<Obj> {
    let Storage::Dict(dict) = module.storage() else { return None };
    dict.named(name).non_null()
}

/// The parts of `_asyncio` that know the running task, once the program has imported it. They are
/// held for good, as the interpreter holds them.
#[derive(Default)]
pub struct Asyncio {
    /// `_get_running_loop`, and `_current_tasks` or, from 3.14, `current_task`.
    parts: Option<[Obj; 2]>,
    modules: Option<Obj>,
    module_count: usize,
}

impl Asyncio {
    fn find(&mut self) -> Option<[Obj; 2]> {
        const NAME: &CStr = c"_asyncio";
        if self.modules.is_none() {
            self.modules = Some(Dict::of_modules()?.0.retain().leak());
        }
        let modules = self.modules?;
        let count = Dict(modules).length();
        if std::mem::replace(&mut self.module_count, count) == count {
            return None;
        }
        // SAFETY: the rule; the result is borrowed from the dict.
        let module =
            quietly(|| Obj(unsafe { ffi::PyDict_GetItemString(modules.0, NAME.as_ptr()) }));
        let part = |name, class| {
            let part = module_attribute(module.non_null()?, name).filter(|part| part.is(class))?;
            Some(part.retain().leak())
        };
        let tasks = if layout().keeps_tasks_in_dict {
            part("_current_tasks", known().dict)
        } else {
            part("current_task", known().builtin)
        };
        self.parts = Some([part("_get_running_loop", known().builtin)?, tasks?]);
        self.parts
    }

    /// The task that this thread is running, which its loop keeps alive meanwhile.
    pub fn running_task(&mut self) -> Option<Obj> {
        let [get_loop, tasks] = self.parts.or_else(|| self.find())?;
        let is_some = |object: &Obj| *object != known().none;
        let event_loop = call(get_loop, Obj::NULL).map(|found| *found).filter(is_some)?;
        if !tasks.is(known().dict) {
            return call(tasks, event_loop).map(|task| *task).filter(is_some);
        }
        // A lookup would hash the loop, whose class may do that in Python.
        let mut running = None;
        Dict(tasks).entries(0..Dict(tasks).slots(), |key, task| {
            if key == event_loop {
                running = task.non_null();
            }
        });
        running
    }
}

/// A task's name, as a `str` that the task holds.
pub fn task_name(task: Obj) -> Option<Obj> {
    let base = task.class().native_base();
    let name = match base.c_name() {
        "_asyncio.Task" => *call(*base.own_attribute(c"get_name")?, task)?,
        _ => task.stored_attribute("_name").non_null()?,
    };
    name.is(known().str).then_some(name)
}
