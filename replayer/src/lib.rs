//! Rebuilds a recorded program's state at any step, and answers a debugger's commands about it.
//!
//! It never runs recorded code, prints, or panics on a malformed trace. A step gives the same
//! state however it is reached, at a cost that does not grow with the length of the run.
//!
//! | Layer | Job |
//! | --- | --- |
//! | [`Timeline`] | One process of a trace, with caches that threads share. |
//! | [`State`] | One step: its [`Frame`]s, their variables, and a [`View`] of any [`Value`]. |
//! | [`search`] | Finds steps in either direction, skipping chunks and using every core. |
//! | [`Session`] | A position, breakpoints and marks. Turns a [`Command`] into a [`Reply`]. |
//! | [`Panes`] | Turns a session into a [`Scene`]: source, values, trees and timeline for a screen. |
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

pub mod breakpoints;
mod cache;
mod changes;
mod children;
mod chunk;
pub mod command;
pub mod diff;
pub mod dis;
pub mod dump;
mod element;
mod error;
pub mod eval;
mod frame;
mod heap;
pub mod info;
pub mod json;
pub mod landmarks;
mod machine;
mod navigate;
mod nesting;
mod object;
mod outline;
pub mod output;
pub mod panes;
mod printable;
pub mod queries;
pub mod render;
pub mod reply;
pub mod report;
pub mod repr;
pub mod search;
mod session;
pub mod share;
pub mod stacks;
mod state;
mod syntax;
mod timeline;
pub mod value;
mod view;
pub mod watch;
pub mod why;
pub mod writes;

pub use command::Command;
pub use error::{Error, Result};
pub use eval::{Evaluated, Expression, Place};
pub use frame::{Frame, Scope, UnrecordedFrame, Variable};
pub use machine::Event;
pub use object::Object;
pub use reply::Reply;
pub use session::{Completion, Panes, Scene, Session};
pub use state::State;
pub use timeline::Timeline;
pub use value::Value;
pub use view::{Marks, ObjectView, Omitted, View};
