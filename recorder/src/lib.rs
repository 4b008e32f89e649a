//! The part of ttd that runs inside the recorded interpreter, as the module `ttd._recorder`.
//!
//! A frame evaluator ([`hook`]) decides once for each code object whether it is selected.
//! Selected code runs as a copy ([`instrument`]) whose [`checkpoint`]s log steps and variables,
//! and tell the [`heap`] what changes.
//!
//! It never runs the program's code, never keeps alive an object whose death could be noticed,
//! and never raises into the program. Only [`cpython`] knows an interpreter's layouts.
//!
//! ```python
//! from ttd import _recorder
//! _recorder.start(session, standard_library, executable, argv, atexit, reads_input)
//! ```

#![deny(unsafe_code)]

mod admit;
mod callees;
mod calls;
mod changes;
mod checkpoint;
mod children;
mod constants;
#[allow(unsafe_code)]
mod cpython;
mod edits;
mod entry;
mod follow;
mod heap;
mod hook;
mod instrument;
mod lifetime;
mod linked_stack;
mod log;
mod module;
mod notebook;
mod output;
mod progress;
mod quick;
mod recorder;
mod select;
mod site;
mod stacks;
mod suspended;
mod tasks;
mod unit;
mod variables;
