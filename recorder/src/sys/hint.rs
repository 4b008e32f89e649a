//! Steers the compiler on the paths that every step takes.

use std::sync::atomic::{Ordering, compiler_fence};

/// Keeps the compiler from loading all that a short loop might need before it, and spilling that.
#[inline(always)]
pub fn reload() {
    compiler_fence(Ordering::SeqCst);
}

/// `Some` if the condition holds, as it usually does.
#[inline(always)]
pub fn require(condition: bool) -> Option<()> {
    if !condition {
        std::hint::cold_path();
    }
    condition.then_some(())
}
