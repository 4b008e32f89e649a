//! Stands in for built-in functions whose calling convention differs between versions.

use std::ffi::c_int;

use pyo3::ffi;

use super::Obj;
use super::global::GilCell;
use super::intercept::Intercept;
use super::object::{read, slice};
use crate::recorder::{Recorder, with_recorder};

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

    pub fn install(&self, function: Obj, replacement: Function) {
        self.flags.set(read(function.definition() + FLAGS));
        self.intercept.install(function, replacement);
    }
}

/// Sends each call of `$owner`'s function `$name` to `$handler`, which takes a [`DivertedCall`].
macro_rules! divert {
    ($owner:expr, $name:literal, $handler:expr) => {{
        use $crate::cpython::builtin::{Builtin, DivertedCall};
        static BUILTIN: Builtin = Builtin::new();
        extern "C" fn replacement(receiver: Obj, a: usize, b: usize, c: usize, d: usize) -> Obj {
            let call = DivertedCall { builtin: &BUILTIN, receiver, words: [a, b, c, d] };
            if $crate::cpython::in_main_interpreter() { $handler(&call) } else { call.proceed() }
        }
        let function = $owner.getattr($name)?;
        let (object, known) = (Obj::of(&function), $crate::cpython::known());
        // A `.pth` file may have wrapped it.
        if object.class().inherits(known.builtin) || object.is(known.method_descriptor) {
            BUILTIN.install(object, replacement);
        }
    }};
}
pub(super) use divert;

impl DivertedCall {
    /// Runs the original. Null means that it raised.
    pub fn proceed(&self) -> Obj {
        let [a, b, c, d] = self.words;
        self.builtin.intercept.original()(self.receiver, a, b, c, d)
    }

    /// The values of its arguments, those with keywords last.
    pub fn arguments(&self) -> &[Obj] {
        let flags = self.builtin.flags.get();
        let has = |flag| flags & flag != 0;
        if !has(ffi::METH_FASTCALL) {
            return slice(self.words.as_ptr() as usize, has(ffi::METH_O).into());
        }
        let words = &self.words[has(METH_METHOD).into()..];
        let keywords = Obj::at(words[2]).non_null().filter(|_| has(ffi::METH_KEYWORDS));
        slice(words[0], words[1] + keywords.map_or(0, Obj::size))
    }
}

/// Runs `work` if this process has a log.
pub fn if_attached<R>(work: impl FnOnce(&mut Recorder) -> R) -> Option<R> {
    with_recorder(|recorder| (!recorder.is_unattached).then(|| work(recorder))).flatten()
}
