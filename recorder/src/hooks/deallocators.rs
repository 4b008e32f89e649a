//! Learning of objects' deaths without holding references to them.
//!
//! The deallocator of a C type is wrapped when the first of its instances is followed. A Python
//! class clears its instance before it calls that, so it also gets a finaliser, which is the last
//! moment at which the attributes can be read.

use std::ffi::c_int;

use pyo3::ffi;

use super::replace::numbered::{COUNT, numbered};
use crate::cpython::global::{Exclusive, GilCell};
use crate::cpython::layout::layout;
use crate::cpython::{Class, Obj, TypeSlot, in_main_interpreter, known};
use crate::runtime::deaths;
use crate::sys::process::library_at;

type Deallocate = unsafe extern "C" fn(Obj);
type Clear = unsafe extern "C" fn(Obj) -> c_int;

/// Replacements for one kind of slot. A subtype calls its base's slot, so a wrapper cannot find
/// the original from the object: each original has a wrapper of its own.
struct Wrappers {
    slot: TypeSlot,
    wrappers: fn(usize) -> usize,
    originals: [GilCell<usize>; COUNT],
}

static DEALLOCATORS: Wrappers =
    Wrappers::new(TypeSlot::Dealloc, numbered!(deallocate as Deallocate));
static CLEARERS: Wrappers = Wrappers::new(TypeSlot::Clear, numbered!(clear as Clear));

impl Wrappers {
    const fn new(slot: TypeSlot, wrappers: fn(usize) -> usize) -> Self {
        Self { slot, wrappers, originals: [const { GilCell::new(0) }; COUNT] }
    }

    fn in_use(&self) -> impl Iterator<Item = usize> {
        (0..COUNT).take_while(|&index| self.originals[index].get() != 0)
    }

    fn original_of(&self, function: usize) -> Option<usize> {
        self.in_use()
            .find(|&index| (self.wrappers)(index) == function)
            .map(|index| self.originals[index].get())
    }

    fn wrap(&self, class: Class) -> bool {
        let original = class.word(self.slot);
        if original == 0 || self.original_of(original).is_some() {
            return true;
        }
        let Some(index) =
            self.originals.iter().position(|slot| [0, original].contains(&slot.get()))
        else {
            return false;
        };
        self.originals[index].set(original);
        // `__class__` assignment compares a type's deallocator with that of a base of its size, so
        // such relatives are wrapped together.
        let size =
            |class: Class| [TypeSlot::BasicSize, TypeSlot::ItemSize].map(|slot| class.word(slot));
        let shares =
            |other: &Class| other.word(self.slot) == original && size(*other) == size(class);
        let mut family: Vec<Class> = class.bases().take_while(shares).collect();
        while let Some(class) = family.pop() {
            // SAFETY: the wrapper has the slot's signature, and calls what the slot held.
            unsafe { class.replace(self.slot, (self.wrappers)(index)) };
            family.extend(class.subclasses().into_iter().filter(shares));
        }
        true
    }
}

/// Arranges for [`deaths`] to hear of the deaths of `class`'s instances, if it can.
pub fn watch(class: Class) -> bool {
    let base = class.native_base();
    if class != base {
        match class.word(TypeSlot::Finalize) {
            0 => set_finaliser(class, finalise),
            // The slot that calls `__del__`, which all classes that define one share.
            other
                if base.word(TypeSlot::Finalize) == 0
                    && !is_finaliser(other)
                    && [0, other].contains(&CALL_DEL.get()) =>
            {
                CALL_DEL.set(other);
                set_finaliser(class, finalise_then_del);
            }
            _ => {}
        }
    }
    DEALLOCATORS.wrap(base) && CLEARERS.wrap(base)
}

fn set_finaliser(class: Class, finaliser: Deallocate) {
    // SAFETY: it has the slot's signature, and `watch` picks one that calls what the slot held.
    unsafe { class.replace(TypeSlot::Finalize, Some(finaliser)) };
}

/// The file of the shared library or executable that implements a type.
pub fn library_of(class: Class) -> Option<String> {
    library_at(original_deallocator(class))
}

fn original_deallocator(class: Class) -> usize {
    let deallocator = class.word(TypeSlot::Dealloc);
    DEALLOCATORS.original_of(deallocator).unwrap_or(deallocator)
}

static CALL_DEL: GilCell<usize> = GilCell::new(0);

fn is_finaliser(function: usize) -> bool {
    [finalise as Deallocate, finalise_then_del].iter().any(|&ours| ours as usize == function)
}

fn call(function: usize, object: Obj) {
    // SAFETY: the function came from a slot of this signature, of the object's type or a base.
    unsafe { std::mem::transmute::<usize, Deallocate>(function)(object) }
}

extern "C" fn finalise(object: Obj) {
    deaths::finalising(object);
}

extern "C" fn finalise_then_del(object: Obj) {
    call(CALL_DEL.get(), object);
    deaths::finalising(object);
}

extern "C" fn clear<const HIGH: usize, const LOW: usize>(object: Obj) -> c_int {
    if in_main_interpreter() {
        deaths::clearing(object);
    }
    // SAFETY: the function came from the `tp_clear` of the object's type or of a base.
    unsafe {
        std::mem::transmute::<usize, Clear>(CLEARERS.originals[16 * HIGH + LOW].get())(object)
    }
}

extern "C" fn deallocate<const HIGH: usize, const LOW: usize>(object: Obj) {
    deallocate_with(object, DEALLOCATORS.originals[16 * HIGH + LOW].get());
}

/// Before 3.14 a container guards against deeply nested deallocation only while it is its type's
/// own deallocator, so the wrapper guards in its place: past this depth, objects wait their turn.
const MAX_NESTING: u32 = 100;
static NESTING: GilCell<u32> = GilCell::new(0);
static ANY_WAITING: GilCell<bool> = GilCell::new(false);
static WAITING: Exclusive<Vec<(Obj, usize)>> = Exclusive::new();

#[inline(never)]
extern "C" fn deallocate_with(object: Obj, original: usize) {
    let (class, known) = (object.class(), known());
    // Their deallocators are wrapped only for the sake of subclasses.
    if [known.int, known.str, known.float].contains(&class) || !in_main_interpreter() {
        return call(original, object);
    }
    deallocate_watched(object, original)
}

#[inline(never)]
extern "C" fn deallocate_watched(object: Obj, original: usize) {
    let class = object.class();
    let has_finaliser = class.word(TypeSlot::Finalize) != 0 && !class.is_python_class();
    deaths::dying(object);
    let nesting = NESTING.get();
    if nesting > MAX_NESTING && postpone(object, original) {
        return;
    }
    NESTING.set(nesting + 1);
    call(original, object);
    if has_finaliser {
        // Its finaliser may have shown it to recorded code again.
        deaths::dead(object);
    }
    if ANY_WAITING.get() && nesting <= MAX_NESTING {
        resume_postponed();
    }
    NESTING.set(NESTING.get() - 1);
}

#[cold]
fn postpone(object: Obj, original: usize) -> bool {
    // A subtype's deallocator has work left after this one returns, and guards by itself.
    let class = object.class();
    if layout().limits_any_deallocator
        || !class.is_collected()
        || original_deallocator(class) != original
    {
        return false;
    }
    if !ANY_WAITING.get() {
        WAITING.put(Vec::new());
        ANY_WAITING.set(true);
    }
    // SAFETY: the object is unreferenced, and the collector must not meet it while it waits.
    unsafe { ffi::PyObject_GC_UnTrack(object.as_ptr().cast()) };
    WAITING.lend(|waiting| waiting.push((object, original))).is_some()
}

#[cold]
fn resume_postponed() {
    while let Some((object, original)) = WAITING.lend(Vec::pop).flatten() {
        // SAFETY: `postpone` untracked it, and some deallocators expect to do that themselves.
        unsafe { ffi::PyObject_GC_Track(object.as_ptr().cast()) };
        call(original, object);
    }
    WAITING.take();
    ANY_WAITING.set(false);
}
