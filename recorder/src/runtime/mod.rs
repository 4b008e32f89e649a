//! The recorder's state, and what it logs at each event that a hook reports.
//!
//! [`Recorder`]'s methods are spread over these files by subject. Its fields stay within them.

mod admit;
mod calls;
mod changes;
pub mod classes;
pub mod deaths;
mod entry;
mod follow;
mod linked_stack;
mod output;
mod progress;
pub mod quick;
mod recorder;
mod stacks;
mod suspended;
mod tasks;
mod variables;
mod writes;

pub use calls::INLINED_CALL;
pub use follow::Event;
pub use recorder::{
    Hooks, Recorder, Session, Start, after_fork, if_attached, quickly, session, start, stop,
    with_recorder,
};
pub use writes::Screening;
