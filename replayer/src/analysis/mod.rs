//! Answers that take more than a step and its values: about the whole run, or about its code.

pub mod dis;
pub mod dump;
pub mod info;
pub mod queries;
pub mod why;
