//! The subcommands that read traces: each one's options, and what it prints.

pub mod diff;
pub mod dump;
pub mod info;
pub mod replay;
pub mod report;
mod secrets;
pub mod share;
