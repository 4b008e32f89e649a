//! A recorded frame's calls of Python functions: inlined where that is safe, else through the
//! evaluator.

use super::stacks::Activation;
use crate::cpython::inlining::{self, InlinedCall};
use crate::cpython::{CodeObj, Frame, Obj, known};
use crate::instrument::caches::{Fitting, Inlined};
use crate::instrument::site::{Action, Call};
use crate::instrument::unit::{self, Mark, Unit};

/// A call's checkpoint begins it, and the callee's first one ends it.
pub static INLINED_CALL: InlinedCall<Unit> = InlinedCall::new();

/// What a frame's latest checkpoint, if it was a call's, found the callee to be.
#[derive(Clone, Copy)]
pub enum Calling {
    Nothing,
    /// A Python function that has yet to start.
    Function(Obj),
    StartedFunction,
    Native {
        callee: usize,
        logged: bool,
    },
}

impl Fitting {
    #[inline(always)]
    fn of(unit: &Unit, function: Obj, has_receiver: bool) -> Self {
        let (unit, conditions) = (std::ptr::from_ref(unit).addr(), conditions(has_receiver));
        Self { unit, conditions, defaults: function.function_default_counts() }
    }
}

/// The Python function behind a callee, and whether it gets a receiver.
#[inline(always)]
fn function_of(callee: Obj, receiver: Obj) -> Option<(Obj, bool)> {
    if callee.is(known().function) {
        return Some((callee, !receiver.is_null()));
    }
    let function = callee.is(known().method).then(|| callee.method_function())?;
    function.is(known().function).then_some((function, true))
}

#[inline(always)]
fn inlinable(function: Obj) -> Option<&'static Unit> {
    match function.function_code().mark() {
        Mark::Original(unit) if unit.is_plain_function && unit.is_recorded() => Some(unit),
        _ => None,
    }
}

#[inline(always)]
fn conditions(has_receiver: bool) -> u64 {
    2 * unit::generation() + u64::from(has_receiver)
}

impl Activation {
    /// Lets the interpreter inline a call, if it is like the site's last.
    #[inline(always)]
    pub fn inline_again(&mut self, callee: Obj, receiver: Obj) -> Option<()> {
        let ((function, has_receiver), last) =
            (function_of(callee, receiver)?, self.site.inlined.get());
        let is_alike = last.original == function.function_code().object()
            && last.conditions == conditions(has_receiver);
        is_alike.then_some(())?;
        let (copy, unit) = last.copy_and_unit?;
        self.inline(function, copy, unit)
    }

    #[inline(always)]
    fn inline(&mut self, function: Obj, copy: CodeObj, unit: &'static Unit) -> Option<()> {
        INLINED_CALL
            .begin(self.frame, function, copy, unit)
            .then(|| self.calling = Calling::StartedFunction)
    }

    /// Lets the interpreter inline the `__init__` of a class that is about to be called.
    #[inline(always)]
    pub fn inline_initialiser(&mut self, call: Call, callee: Obj, receiver: Obj) -> Option<()> {
        let function = inlining::initialiser(callee, &self.site.constructed)?;
        let unit = inlinable(function)?;
        let fits = call.is_positional() && unit.arity == Some(call.operands as usize - 1);
        (fits && receiver.is_null()).then_some(())?;
        self.inline(function, unit.copy, unit)
    }

    /// Notes a call that is about to happen, unless the callee is no Python function or method.
    #[inline(always)]
    pub fn before_python_call(&mut self, call: Call, callee: Obj, receiver: Obj) -> Option<()> {
        let (function, has_receiver) = function_of(callee, receiver)?;
        let count = call.operands as usize - 2 + usize::from(has_receiver);
        if let Some(unit) = inlinable(function) {
            if call.is_positional() && unit.arity == Some(count) {
                let (original, conditions) = (unit.original.object(), conditions(has_receiver));
                self.site.inlined.set(Inlined {
                    original,
                    copy_and_unit: Some((unit.copy, unit)),
                    conditions,
                });
            } else if self.site.fitted.get() == Fitting::of(unit, function, has_receiver)
                && self.inline(function, unit.copy, unit).is_some()
            {
                return Some(());
            }
        }
        if self.inline_again(callee, receiver).is_none() {
            self.calling = Calling::Function(function);
        }
        Some(())
    }

    /// The call that its latest checkpoint saw coming, if `frame` is the callee's.
    #[inline(always)]
    pub fn call_of(&self, frame: Frame) -> Option<Call> {
        match (self.calling, self.site.action) {
            (Calling::Function(function), Action::Call(call)) if function == frame.function() => {
                Some(call)
            }
            _ => None,
        }
    }

    /// The evaluator has the callee's frame, so the arguments fit and the next call can be inlined.
    #[inline(always)]
    pub fn note_started(&mut self, callee: Frame, unit: Option<&Unit>) {
        if let (Calling::Function(_), Action::Call(call)) = (self.calling, self.site.action) {
            if let Some(unit) = unit.filter(|_| !call.unpacks) {
                let has_receiver = call.has_receiver(self.frame);
                self.site.fitted.set(Fitting::of(unit, callee.function(), has_receiver));
            }
            self.calling = Calling::StartedFunction;
        }
    }
}
