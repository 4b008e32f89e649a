//! The text that the front ends and commands share. Whoever prints a line makes it inert first.

mod answers;
pub mod choices;
mod errors;
mod origins;
mod replies;
mod runs;

pub use errors::{advised, with_causes};
pub use replies::{
    Paths, command_list, displayed, dropped_steps, event, reason, signal_name, spaced,
};
pub use runs::{ending, labelled};
