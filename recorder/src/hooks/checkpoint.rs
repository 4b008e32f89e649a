//! What instrumented code calls at a checkpoint: the quick way first, then the general one.

use super::probe::Probe;
use crate::cpython::{Frame, Obj};
use crate::heap::by_lookup::Scope;
use crate::instrument::site::{Action, Site};
use crate::runtime::quick::{Before, ONE_STORE, STORES, Visit};
use crate::runtime::{INLINED_CALL, Recorder, quickly, with_recorder};

/// A kind of checkpoint, by what it does once it has logged what came before it.
pub trait Checkpoint {
    /// How many steps it takes itself.
    const STEPS: u32;
    /// It logs a value, which may be a text.
    const HAS_VALUE: bool;
    /// What follows may take long even if the quick way serves, so the steps must be published.
    const PUBLISHES: bool;
    fn act_quickly(recorder: &mut Recorder, site: &Site, scope: Scope) -> Option<()>;
    fn act(recorder: &mut Recorder, frame: Frame, site: &Site);
}

macro_rules! checkpoints {
    ($($name:ident, $steps:literal, $has_value:literal, $publishes:literal: $quickly:expr, $act:expr;)*) => {$(
        pub struct $name;

        impl Checkpoint for $name {
            const STEPS: u32 = $steps;
            const HAS_VALUE: bool = $has_value;
            const PUBLISHES: bool = $publishes;

            #[inline(always)]
            fn act_quickly(recorder: &mut Recorder, site: &Site, scope: Scope) -> Option<()> {
                $quickly(recorder, site, scope)
            }

            #[inline(always)]
            fn act(recorder: &mut Recorder, frame: Frame, site: &Site) {
                $act(recorder, frame, site)
            }
        }
    )*};
}

// The name, `STEPS`, `HAS_VALUE` and `PUBLISHES`; then the quick action and the general one.
checkpoints! {
    AtLine, 0, false, true: |_, _, _| Some(()), |_, _, _| ();
    AtReturn, 1, true, false: Recorder::leave_quickly, Recorder::leave;
    AtCall, 0, false, false: Recorder::before_call_quickly, Recorder::before_call;
    AtAttribute, 0, true, false: Recorder::before_attribute_store_quickly, Recorder::before_attribute_store;
    AtItem, 0, true, false: Recorder::before_item_store_quickly, Recorder::before_item_store;
    AtOtherStore, 0, false, false: |_, _, _| None, Recorder::before_store;
    AtControl, 0, false, false: |_, _, _| None, Recorder::follow_control;
}

/// Tries [`crate::runtime::quick`] for what came before and then for the action. `Err` says whether
/// the first part was done.
#[inline(always)]
fn attempt<C: Checkpoint, const BEFORE: Before>(
    visit: &'static Probe,
    scope: Scope,
) -> Result<(), bool> {
    let mut has_passed = false;
    let done = quickly(
        #[inline(always)]
        |recorder| {
            let variables = if BEFORE == STORES { Scope::WithTexts } else { scope };
            recorder.pass_quickly::<BEFORE>(visit, C::PUBLISHES, variables)?;
            has_passed = true;
            C::act_quickly(recorder, visit.site(), scope)
        },
    );
    done.ok_or(has_passed)
}

/// Where a checkpoint starts out, and stays for as long as it meets only scalars.
#[inline(never)]
pub extern "C" fn reach_with_scalars<C: Checkpoint, const BEFORE: Before>(
    visit: &'static Probe,
) -> Obj {
    match attempt::<C, BEFORE>(visit, Scope::Scalars) {
        Ok(()) => visit.result(),
        Err(has_passed) => widen::<C, BEFORE>(visit, has_passed),
    }
}

#[cold]
#[inline(never)]
extern "C" fn widen<C: Checkpoint, const BEFORE: Before>(
    visit: &'static Probe,
    has_passed: bool,
) -> Obj {
    if quickly(|recorder| recorder.is_quick_way_open().then_some(())).is_some() {
        visit.redirect(reach::<C, BEFORE>);
    }
    finish::<C>(visit, has_passed)
}

#[inline(never)]
pub extern "C" fn reach<C: Checkpoint, const BEFORE: Before>(visit: &'static Probe) -> Obj {
    let Err(has_passed) = attempt::<C, BEFORE>(visit, Scope::WithObjects) else {
        return visit.result();
    };
    std::hint::cold_path();
    if BEFORE == ONE_STORE && !has_passed {
        reach::<C, STORES>(visit)
    } else {
        finish::<C>(visit, has_passed)
    }
}

#[inline(never)]
extern "C" fn finish<C: Checkpoint>(visit: &'static Probe, has_passed: bool) -> Obj {
    with_recorder(
        #[inline(always)]
        |recorder| {
            let site = visit.site();
            recorder.publish();
            if has_passed
                && C::HAS_VALUE
                && C::act_quickly(recorder, site, Scope::WithTexts).is_some()
            {
                return;
            }
            if has_passed || recorder.pass_with_care(visit, C::STEPS) {
                C::act(recorder, recorder.top(), site);
            }
        },
    );
    visit.result()
}

/// Leaves on the stack what `RERAISE` needs, whether or not anything is being recorded.
pub fn raised(frame: Frame, site: &'static Site) -> Obj {
    if INLINED_CALL.end().is_some() {
        // Freeing the arguments of a call that failed may have run code, with no evaluator.
        with_recorder(Recorder::note_unrecorded);
    }
    let (Action::Raised { exception: slot, .. } | Action::Unwind { exception: slot }) = site.action
    else {
        unreachable!()
    };
    let exception = frame.slot(slot as usize);
    let traced = frame.position_in_traceback(exception);
    let position =
        with_recorder(|recorder| recorder.raised(frame, site, exception, traced)).flatten();
    frame.swap_for_reraise_position(slot as usize, position.or(traced).unwrap_or(0))
}
