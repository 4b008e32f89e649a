//! Room on the machine stack.
//!
//! With a frame evaluator installed every Python call nests in C, so recursion that plain Python
//! survives would overflow. Past half of a thread's stack, calls continue on a further segment.

use std::cell::{Cell, RefCell};

use crate::cpython::Thread;
use crate::cpython::global::GilCell;
use crate::sys::stack::{Segment, StackRange, own_stack, stack_pointer};

/// What C code called from the deepest frame of a segment can count on.
const SEGMENT_RESERVE: usize = 8 << 20;
/// A smaller stack is left at the first call, since the recorder itself needs room.
const SMALLEST_STACK: usize = 1 << 20;

fn roomy_part(StackRange { low, size }: StackRange) -> StackRange {
    let reserve = if size < SMALLEST_STACK { size } else { SEGMENT_RESERVE.min(size / 2) };
    StackRange { low: low + reserve, size: size - reserve }
}

/// The roomy part of the stack that was last in use, which spares most calls a thread-local.
static ROOMY: GilCell<StackRange> = GilCell::new(StackRange { low: 0, size: 0 });

thread_local! {
    static IN_USE: Cell<Option<StackRange>> = const { Cell::new(None) };
    /// Kept so that recursion which hovers at a boundary does not map a segment for each call.
    static SPARE: RefCell<Option<Segment>> = const { RefCell::new(None) };
}

#[inline(always)]
pub(super) fn has_room() -> bool {
    ROOMY.get().contains(stack_pointer())
}

fn switch_to(thread: Thread, range: StackRange) {
    IN_USE.set(Some(range));
    ROOMY.set(roomy_part(range));
    // SAFETY: both callers pass the stack that this thread is about to use.
    unsafe { thread.announce_stack(range) };
}

pub(super) fn with_room<R>(thread: Thread, work: impl FnOnce() -> R) -> R {
    let range = IN_USE.get().unwrap_or_else(own_stack);
    IN_USE.set(Some(range));
    ROOMY.set(roomy_part(range));
    // A stack that some library made is that library's to size.
    if has_room() || !range.contains(stack_pointer()) {
        return work();
    }
    let Some(mut segment) = SPARE.try_with(RefCell::take).ok().flatten().or_else(Segment::map)
    else {
        return work();
    };
    switch_to(thread, segment.range());
    // SAFETY: `work` does not unwind: the evaluator catches panics and parks exiting threads.
    let result = unsafe { segment.run(work) };
    switch_to(thread, range);
    let _ = SPARE.try_with(|spare| spare.replace(Some(segment)));
    result
}
