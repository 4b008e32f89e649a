//! The operating system, the C library and the processor: Linux and glibc on x86-64.
//!
//! Nothing here knows about Python.

#[cfg(test)]
pub mod counting_allocator;
pub mod got;
pub mod hint;
pub mod memory;
pub mod process;
pub mod signals;
pub mod spawn;
pub mod stack;
