//! Reading a `defaultdict` can add to it, and reads have no checkpoints.

use super::intercept::Intercept;
use super::{Class, Obj};
use crate::heap::touch::Change;
use crate::recorder::with_recorder;

static MISSING: Intercept<extern "C" fn(Obj, Obj) -> Obj> = Intercept::new();

pub fn watch(default_dict: Class) {
    if let Some(method) = default_dict.own_attribute(c"__missing__") {
        MISSING.install(*method, missing);
    }
}

extern "C" fn missing(dict: Obj, key: Obj) -> Obj {
    if !super::in_main_interpreter() {
        return MISSING.original()(dict, key);
    }
    let touch = with_recorder(|recorder| {
        let touch =
            recorder.heap.find(dict).and_then(|index| recorder.heap.begin(index, Change::Key(key)));
        recorder.heap.drain(false);
        touch
    });
    let value = MISSING.original()(dict, key);
    if let Some(Some(touch)) = touch {
        with_recorder(|recorder| {
            recorder.heap.finish(touch);
            recorder.heap.drain(false);
        });
    }
    value
}
