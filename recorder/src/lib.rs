//! The part of ttd that runs inside the recorded interpreter, as the module `ttd._recorder`.
//!
//! A frame evaluator decides once for each code object whether it is selected. Selected code runs
//! as a copy whose checkpoints log steps and variables, and tell the heap what changes.
//!
//! It never runs the program's code, never keeps alive an object whose death could be noticed,
//! and never raises into the program.
//!
//! Each module imports only those above it. Where one needs a function of `hooks`, it is given
//! that in a [`runtime::Hooks`] when the recording starts.
//!
//! | Module | Job |
//! | --- | --- |
//! | `sys` | The operating system, the C library and the processor |
//! | `cpython` | CPython's objects, frames and code behind safe types, and the table of versions |
//! | `log` | The stream of tokens: its steps, chunks and texts |
//! | `instrument` | The copy of a code object, and what is known about each of its checkpoints |
//! | `heap` | What the log says of each object, and the search for changes |
//! | `select` | Which code and which child processes are recorded |
//! | `runtime` | The recorder's state, and what it logs at each event |
//! | `hooks` | Everything that CPython calls: the module, the evaluator, probes and stand-ins |
//!
//! ```python
//! from ttd import _recorder
//! _recorder.start(session, standard_library, executable, argv, atexit, reads_input)
//! ```

#![deny(unsafe_code)]

#[expect(unsafe_code)]
mod cpython;
mod heap;
#[expect(unsafe_code)]
mod hooks;
mod instrument;
mod log;
mod runtime;
mod select;
#[expect(unsafe_code)]
mod sys;
