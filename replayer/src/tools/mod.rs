//! Commands that take whole traces: comparing two, and making one fit to pass on.

pub mod diff;
pub mod report;
pub mod share;
