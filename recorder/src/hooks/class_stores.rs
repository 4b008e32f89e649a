//! Stores into classes, by any code. A patch can change what every instance's attribute means,
//! and may be undone before anything is compared.

use std::ffi::c_int;

use crate::cpython::global::GilCell;
use crate::cpython::layout::WRAPPER_IMPLEMENTATION;
use crate::cpython::{Obj, TypeSlot, in_main_interpreter, known};
use crate::runtime::classes;

/// The value is null for a deletion.
type SetAttribute = extern "C" fn(Obj, Obj, Obj) -> c_int;

static ORIGINAL: GilCell<Option<SetAttribute>> = GilCell::new(None);

/// Stands in for `type`'s slot, there and in the metaclasses that have inherited it.
pub fn watch() {
    // SAFETY: that is the slot's type, and `type` fills it.
    let original: SetAttribute = unsafe { known().class.function(TypeSlot::SetAttribute) };
    ORIGINAL.set(Some(original));
    let mut family = vec![known().class];
    while let Some(metaclass) = family.pop() {
        if metaclass.word(TypeSlot::SetAttribute) == original as usize {
            // SAFETY: the replacement goes on to what the slot held.
            unsafe { metaclass.replace::<SetAttribute>(TypeSlot::SetAttribute, store) };
        }
        // Python refuses a wrapper that disagrees with the slot, and fills new slots from it.
        for name in ["__setattr__", "__delattr__"] {
            let wrapper = metaclass.own_dict().and_then(|dict| dict.named(name).non_null());
            if let Some(wrapper) = wrapper.filter(|it| it.wrapped() == Some(original as usize)) {
                // SAFETY: it is a slot wrapper, and the replacement goes on to what it wrapped.
                unsafe { wrapper.set_field::<SetAttribute>(WRAPPER_IMPLEMENTATION, store) };
            }
        }
        family.extend(metaclass.subclasses());
    }
}

extern "C" fn store(class: Obj, name: Obj, value: Obj) -> c_int {
    let original = ORIGINAL.get().expect("a replacement runs only once installed");
    if !in_main_interpreter() {
        return original(class, name, value);
    }
    let store = || original(class, name, value) == 0;
    if classes::patching(class.expect_class(), name, store) { 0 } else { -1 }
}
