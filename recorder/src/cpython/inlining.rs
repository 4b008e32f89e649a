//! Lets the interpreter inline a call of selected code, as it does with no frame evaluator.
//!
//! The checkpoint before the call lifts the evaluator and points the function at its copy. The
//! copy's first instruction is a checkpoint that puts both back. Only the binding of arguments
//! comes between the two, and that is known to succeed short of the recursion limit.

use std::cell::Cell;

use super::evaluator::OURS;
use super::global::GilCell;
use super::layout::{FUNCTION_CODE, TYPE_NEW, layout};
use super::object::{read, write};
use super::symbols::{Evaluator, find};
use super::{Class, CodeObj, Frame, Obj, interpreter, known};

/// Stands in for the interpreter's evaluator while calls may not be inlined.
static NO_EVALUATOR: usize = 0;
/// Where the interpreter keeps its evaluator.
static PLACE: GilCell<*const usize> = GilCell::new(&NO_EVALUATOR);

/// Ours has just become the evaluator, in place of `previous`.
pub(super) fn prepare(previous: Evaluator) {
    // SAFETY: only the address is used.
    let default = unsafe { find::<usize>(&[c"_PyEval_EvalFrameDefault"]) }.ok();
    // Another tool's evaluator must see every frame.
    match interpreter::evaluator_field(OURS.get()).filter(|_| default == Some(previous as usize)) {
        Some(place) => PLACE.set(place as _),
        None => forbid(),
    }
}

pub(super) fn forbid() {
    PLACE.set(&NO_EVALUATOR);
}

/// The `__init__` that a call of `callee` runs with no other code before it. Before 3.14 that is
/// never inlined, and 3.13 is kept from it (see `bypass`).
///
/// `latest` is the version of the class that this call last had. If that is the same, the
/// interpreter has cached the lookup, which could otherwise run a key's `__eq__`.
#[inline(always)]
pub fn initialiser(callee: Obj, latest: &Cell<u32>) -> Option<Obj> {
    let (class, known) = (Class(callee), known());
    let is_plain = callee.is(known.class)
        && layout().inlines_initialisers
        && class.slot(TYPE_NEW) == known.object.slot(TYPE_NEW)
        && !class.is_abstract()
        && class.version() != 0
        && latest.replace(class.version()) == class.version();
    is_plain.then(|| class.lookup(known.init_name))?.non_null().filter(|it| it.is(known.function))
}

/// What is known of a code object that has a copy.
pub trait Copied {
    fn original(&self) -> CodeObj;
}

/// The call that is between its two checkpoints, if any.
pub struct InlinedCall<T: 'static>(GilCell<Option<(Obj, &'static T)>>);

impl<T: Copied> InlinedCall<T> {
    pub const fn new() -> Self {
        Self(GilCell::new(None))
    }

    /// Says whether it has. `caller` is about to call `function`, whose code is `unit`'s original,
    /// with arguments that fit.
    #[inline(always)]
    pub fn begin(&self, caller: Frame, function: Obj, copy: CodeObj, unit: &'static T) -> bool {
        // A tool's callback could run before the call.
        let is_watched = caller.may_be_monitored();
        if is_watched || read::<usize>(PLACE.get() as usize) != OURS.get() {
            std::hint::cold_path();
            return false;
        }
        write(PLACE.get() as usize, 0usize);
        // The original keeps the count that the function gave it, and owns the copy.
        function.write(FUNCTION_CODE, copy);
        self.0.set(Some((function, unit)));
        true
    }

    /// The callee's frame has started, or the call has failed.
    #[inline(always)]
    pub fn end(&self) -> Option<&'static T> {
        let (function, unit) = self.0.get()?;
        self.0.set(None);
        write(PLACE.get() as usize, OURS.get());
        function.write(FUNCTION_CODE, unit.original());
        Some(unit)
    }
}
