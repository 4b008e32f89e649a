//! Where a value came from.

mod link;

pub use link::{How, Link};
