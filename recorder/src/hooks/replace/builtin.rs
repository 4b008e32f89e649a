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
        use $crate::hooks::replace::builtin::{Builtin, DivertedCall};
        static BUILTIN: Builtin = Builtin::new();
        extern "C" fn replacement(receiver: Obj, a: usize, b: usize, c: usize, d: usize) -> Obj {
            let call = DivertedCall { builtin: &BUILTIN, receiver, words: [a, b, c, d] };
            if $crate::cpython::in_main_interpreter() { $handler(&call) } else { call.proceed() }
        }
        BUILTIN.install(Obj::of(&$owner.getattr($name)?), replacement);
    }};
}
pub(in crate::hooks) use divert;

impl DivertedCall {
    /// Runs the original. Null means that it raised.
    pub fn proceed(&self) -> Obj {
        let [a, b, c, d] = self.words;
        self.builtin.intercept.original()(self.receiver, a, b, c, d)
    }

    /// The values of its arguments, those with keywords last; with `METH_VARARGS`, without those.
    pub fn arguments(&self) -> &[Obj] {
        // SAFETY: the words are this call's.
        unsafe { Arguments::of(self.builtin.flags.get(), &self.words) }.values
    }
}

/// The arguments of a call of a built-in function, whatever its convention.
pub struct Arguments<'a> {
    /// Those with keywords come last; with `METH_VARARGS`, they are left out.
    pub values: &'a [Obj],
    pub positional: usize,
    pub has_keywords: bool,
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// `words` must follow the receiver in a call that is under way, of a function with these flags.
    pub unsafe fn of(flags: c_int, words: &'a [usize; 4]) -> Self {
        let has = |flag| flags & flag != 0;
        let words = &words[has(METH_METHOD).into()..];
        // SAFETY: the caller keeps its arguments for the length of the call, and they come so:
        let (values, positional, has_keywords) = unsafe {
            if has(ffi::METH_VARARGS) {
                // A tuple and, with `METH_KEYWORDS`, null or a dict.
                let values = (*words.as_ptr().cast::<Obj>()).tuple();
                (values, values.len(), has(ffi::METH_KEYWORDS) && words[1] != 0)
            } else if has(ffi::METH_FASTCALL) {
                // An array, its count and, with `METH_KEYWORDS`, null or the names of further items.
                let names = has(ffi::METH_KEYWORDS).then(|| Obj::from_address(words[2]));
                let named = names.and_then(Obj::non_null).map_or(0, Obj::size);
                (slice(words[0], words[1] + named), words[1], named > 0)
            } else {
                // With `METH_O`, one object.
                let count = has(ffi::METH_O).into();
                (slice(words.as_ptr() as usize, count), count, false)
            }
        };
        Self { values, positional, has_keywords }
    }
}
