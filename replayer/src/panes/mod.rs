//! What a full-screen debugger or an editor shows around a step.
//!
//! Each model does work in proportion to what it shows, not to the length of the run. Names and
//! lines are as recorded: a terminal front end passes them through [`crate::text::inert`].

pub mod calls;
pub mod inspect;
pub mod names;
pub mod overview;
pub mod printed;
pub mod recent;
pub mod variables;
