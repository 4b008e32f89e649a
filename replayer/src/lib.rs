//! Rebuilds a recorded program's state at any step, and answers a debugger's commands about it.
//!
//! It never runs recorded code, prints, or panics on a malformed trace. A step gives the same
//! state however it is reached, at a cost that does not grow with the length of the run.
//!
//! Each module imports only from those listed before it.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `error` | [`Error`] and its kinds. |
//! | `text` | Python's `repr`, and text and JSON that are safe in a terminal. |
//! | `store` | [`Timeline`]: one process's chunks, and the stacks and objects that they rebuild. |
//! | `syntax` | Expressions, statements and colouring. All use of ruff's parser is here. |
//! | `state` | [`State`]: one step, its [`Frame`]s and a [`View`] of any [`Value`]. |
//! | `search` | Finds steps in either direction, skipping chunks and using every core. |
//! | `render` | Recorded values as text, within a budget. |
//! | `eval` | Python [`Expression`]s over recorded values, and the children of a value. |
//! | `motion` | Where a move ends: breakpoints, watches and the writes that they follow. |
//! | `analysis` | Questions about the whole run, `why`, `dis`, `info` and `dump`. |
//! | `panes` | What a screen or an editor shows around a step. |
//! | `session` | [`Session`]: a position, breakpoints and marks, behind typed methods. |
//! | `commands` | The lines that a user types: each [`Command`] is one of those methods. |
//! | `requests` | The JSON that a program sends, over the same methods. |
//! | `tools` | `diff`, `share` and `report`, which take whole traces. |
//!
//! ```no_run
//! use std::sync::Arc;
//! use ttd_format::{Step, trace::Trace};
//! use ttd_replayer::{State, Timeline};
//!
//! let trace = Arc::new(Trace::open("trace.ttd".as_ref())?);
//! let state = State::new(&Timeline::new(&trace, None)?, Step(41))?;
//! for variable in state.top()?.locals()?.variables {
//!     println!("{} = {}", variable.name, state.render(&variable.value, 80)?);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

pub mod analysis;
pub mod commands;
mod error;
pub mod eval;
pub mod motion;
pub mod panes;
pub mod render;
mod requests;
pub mod search;
pub mod session;
pub mod state;
pub mod store;
pub mod syntax;
pub mod text;
pub mod tools;

pub use commands::{Command, Completion, Reply};
pub use error::{Error, Exception, Refusal, Result};
pub use eval::{Evaluated, Expression};
pub use session::{Panes, Scene, Session};
pub use state::{Frame, Marks, ObjectView, Omitted, Scope, State, UnrecordedFrame, Variable, View};
pub use store::{Cutoff, Event, Object, ProcessEnd, Timeline, Value};
