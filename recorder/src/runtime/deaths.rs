//! What happens when an object of a watched type dies.

use super::recorder::{quickly, with_recorder};
use crate::cpython::Obj;

/// Its attributes are about to be cleared.
#[inline(always)]
pub fn finalising(object: Obj) {
    with_recorder(
        #[inline(always)]
        |recorder| recorder.heap.find(object).map(|index| recorder.heap.finalise_instance(index)),
    );
}

/// The collector is about to empty it.
pub fn clearing(object: Obj) {
    with_recorder(|recorder| {
        recorder.heap.find(object).map(|index| recorder.heap.mark_garbage(index))
    });
}

/// Its memory is about to be freed.
#[inline(always)]
pub fn dying(object: Obj) {
    if quickly(|recorder| recorder.heap.knows(object).then_some(())).is_some() {
        remove_dying(object);
    }
}

#[inline(never)]
fn remove_dying(object: Obj) {
    with_recorder(|recorder| {
        recorder.heap.find(object).map(|index| recorder.heap.remove_dying(index))
    });
}

/// Its memory may have been freed.
pub fn dead(object: Obj) {
    with_recorder(|recorder| recorder.heap.find(object).map(|index| recorder.heap.forget(index)));
}
