//! The means of standing in for CPython's own functions.

pub mod builtin;
pub mod intercept;
pub mod numbered;
