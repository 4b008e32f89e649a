//! Standing in for a function written in C, with no change to any Python object.

use crate::cpython::Obj;
use crate::cpython::global::GilCell;
use crate::sys::memory::{read, write};

/// `ml_meth` in a `PyMethodDef`.
const IMPLEMENTATION: usize = 8;

/// `F` is the function's C signature, which its `METH_` flags decide.
pub struct Intercept<F>(GilCell<Option<F>>);

impl<F: Copy> Intercept<F> {
    pub const fn new() -> Self {
        Self(GilCell::new(None))
    }

    /// Sends every call of a built-in function or method descriptor to `replacement`.
    ///
    /// # Safety
    /// `function` must be one of those, and `F` its C signature.
    pub unsafe fn install(&self, function: Obj, replacement: F) {
        if self.0.get().is_none() {
            // SAFETY: its definition is static and writable, and holds an `F` there.
            unsafe {
                self.0.set(Some(read(function.definition() + IMPLEMENTATION)));
                write(function.definition() + IMPLEMENTATION, replacement);
            }
        }
    }

    /// For the replacement to call.
    #[inline(always)]
    pub fn original(&self) -> F {
        self.0.get().expect("a replacement runs only once installed")
    }
}
