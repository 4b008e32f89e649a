//! The text that the front ends and commands share. Whoever prints a line makes it inert first.

mod answers;
pub mod choices;
mod errors;
mod gaps;
mod origins;
mod replies;
mod runs;

pub use errors::{advised, with_causes};
pub use gaps::gaps;
pub use replies::{Paths, command_list, displayed, event, reason, spaced};
pub use runs::{
    dropped_steps, ending, inexactness, killed_by, labelled, missing_steps, signal_name,
};
