//! Stands in for built-in functions whose calling convention differs between versions.

use std::ffi::c_int;

use pyo3::ffi;

use super::intercept::Intercept;
use crate::cpython::global::GilCell;
use crate::cpython::{Obj, known};
use crate::sys::memory::{read, slice};

/// `ml_flags` in a `PyMethodDef`.
const FLAGS: usize = 16;
const METH_METHOD: c_int = 0x200;

/// Every convention passes at most five words, all in registers.
pub type Function = extern "C" fn(Obj, usize, usize, usize, usize) -> Obj;

pub struct Builtin {
    intercept: Intercept<Function>,
    flags: GilCell<c_int>,
}

/// A call that has been diverted.
pub struct DivertedCall {
    pub builtin: &'static Builtin,
    pub receiver: Obj,
    pub words: [usize; 4],
}

impl Builtin {
    pub const fn new() -> Self {
        Self { intercept: Intercept::new(), flags: GilCell::new(0) }
    }

    /// Leaves alone what is not built in: a `.pth` file may have wrapped it.
    pub fn install(&self, function: Obj, replacement: Function) {
        if function.class().inherits(known().builtin) || function.is(known().method_descriptor) {
            // SAFETY: both kinds have a `PyMethodDef`, and `Function` can pass on the arguments of
            // any convention.
            unsafe {
                self.flags.set(read(function.definition() + FLAGS));
                self.intercept.install(function, replacement);
            }
        }
    }
}

/// Sends each call of `$owner`'s function `$name` to `$handler`, which takes a [`DivertedCall`].
macro_rules! divert {
    ($owner:expr, $name:literal, $handler:expr) => {{
        use $crate::hooks::builtin::{Builtin, DivertedCall};
        static BUILTIN: Builtin = Builtin::new();
        extern "C" fn replacement(receiver: Obj, a: usize, b: usize, c: usize, d: usize) -> Obj {
            let call = DivertedCall { builtin: &BUILTIN, receiver, words: [a, b, c, d] };
            if $crate::cpython::in_main_interpreter() { $handler(&call) } else { call.proceed() }
        }
        BUILTIN.install(Obj::of(&$owner.getattr($name)?), replacement);
    }};
}
pub(super) use divert;

impl DivertedCall {
    /// Runs the original. Null means that it raised.
    pub fn proceed(&self) -> Obj {
        let [a, b, c, d] = self.words;
        self.builtin.intercept.original()(self.receiver, a, b, c, d)
    }

    /// The values of its arguments, those with keywords last; with `METH_VARARGS`, without those.
    pub fn arguments(&self) -> &[Obj] {
        let flags = self.builtin.flags.get();
        let has = |flag| flags & flag != 0;
        if has(ffi::METH_VARARGS) {
            // SAFETY: the first word is a tuple, which the caller keeps for the length of the call.
            return unsafe { &*self.words.as_ptr().cast::<Obj>() }.tuple();
        }
        if !has(ffi::METH_FASTCALL) {
            // SAFETY: with `METH_O`, the first word is an object.
            return unsafe { slice(self.words.as_ptr() as usize, has(ffi::METH_O).into()) };
        }
        let words = &self.words[has(METH_METHOD).into()..];
        // SAFETY: the words are an array, its count and, with `METH_KEYWORDS`, null or a tuple that
        // names further items. The caller keeps them for the length of the call.
        unsafe {
            let keywords = has(ffi::METH_KEYWORDS).then(|| Obj::from_address(words[2]));
            slice(words[0], words[1] + keywords.and_then(Obj::non_null).map_or(0, Obj::size))
        }
    }
}
