//! Replaces a function in the slots of a type, of its subclasses, and of those yet to be made.

use std::ffi::CStr;

use crate::cpython::layout::WRAPPER_IMPLEMENTATION;
use crate::cpython::{Class, TypeSlot, known};
use crate::sys::memory::{read, write};

/// Where a type keeps a function.
#[derive(Clone, Copy)]
pub enum Place {
    Own(TypeSlot),
    /// At this offset in one of its tables of operators.
    Table(TypeSlot, usize),
}

impl Place {
    fn address(self, class: Class) -> Option<usize> {
        match self {
            Self::Own(slot) => Some(class.object().address() + slot as usize),
            Self::Table(table, offset) => {
                Some(class.word(table)).filter(|&table| table != 0).map(|table| table + offset)
            }
        }
    }

    pub fn function(self, class: Class) -> Option<usize> {
        // SAFETY: the address is in a live class, or in one of its tables.
        Some(unsafe { read(self.address(class)?) }).filter(|&function| function != 0)
    }
}

/// Wherever `root` or a subclass has `original`, in one of `places` or in the special methods that
/// `wrappers` names, it gets `replacement`.
///
/// # Safety
/// `replacement` must have the signature of `original`, and go on to it.
pub unsafe fn replace(
    root: Class,
    places: &[Place],
    wrappers: &[&CStr],
    original: usize,
    replacement: usize,
) {
    let mut family = vec![root];
    while let Some(class) = family.pop() {
        let held = places.iter().filter(|place| place.function(class) == Some(original));
        for address in held.filter_map(|place| place.address(class)) {
            // SAFETY: the caller vouches for the replacement.
            unsafe { write(address, replacement) };
        }
        if !class.is_python_class() {
            // SAFETY: the same.
            unsafe { replace_wrapped(class, wrappers, original, replacement) };
        }
        family.extend(class.subclasses());
    }
}

/// The same for one class's special methods alone. New subclasses fill their slots from them.
///
/// # Safety
/// As for [`replace`].
pub unsafe fn replace_wrapped(class: Class, names: &[&CStr], original: usize, replacement: usize) {
    let wrappers = names.iter().filter_map(|name| class.inherited_attribute(name));
    for wrapper in wrappers.filter(|wrapper| wrapper.is(known().slot_wrapper)) {
        // SAFETY: it is a slot wrapper, and the caller vouches for the replacement.
        unsafe {
            if wrapper.field::<usize>(WRAPPER_IMPLEMENTATION) == original {
                wrapper.set_field(WRAPPER_IMPLEMENTATION, replacement);
            }
        }
    }
}
