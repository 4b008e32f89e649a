//! The stand-in for one slot or method: it works out from the arguments what is about to be
//! written, reports that, and goes on to the original.

use std::ffi::c_int;

use pyo3::ffi;

use super::family::{self, Place};
use super::follow;
use crate::cpython::global::GilCell;
use crate::cpython::layout::layout;
use crate::cpython::{Obj, Thread, TypeSlot, in_main_interpreter, known};
use crate::heap::callees::{Mutation, item_change};
use crate::heap::pending::Operation;
use crate::heap::written::Route;
use crate::hooks::replace::builtin::Arguments;
use crate::hooks::replace::numbered::{COUNT, numbered};
use crate::runtime::{if_attached, quickly, with_recorder};

/// Each of them takes at most five words and returns one, all in registers.
type Function = extern "C-unwind" fn(Obj, usize, usize, usize, usize) -> usize;

/// What a function does, and how it is called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// `mp_ass_subscript`: a key, and a value or null.
    SetItem,
    /// `sq_ass_item`: an index, and a value or null.
    SetIndex,
    /// An in-place operator.
    Operator(Mutation),
    /// `tp_init`, which can be run again.
    Initialise,
    /// `bf_getbuffer`.
    Export,
    /// It may move an instance's attributes into a dict.
    Reveal,
    /// A method with these `METH_` flags.
    Method(c_int, Mutation),
    /// A module's function, which writes to its first argument.
    Function(c_int, Mutation),
}

impl Role {
    /// Whether a line that seems only to read can set it off.
    #[inline(always)]
    fn has_no_checkpoint(self) -> bool {
        matches!(self, Self::Operator(_) | Self::Method(_, Mutation::Missing))
    }
}

/// What kind of object its first argument is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Receiver {
    /// One that only its own slots and methods write to.
    Plain,
    /// A numpy array, whose memory may be another's.
    Array,
    /// A `memoryview`.
    View,
    Module,
}

#[derive(Clone, Copy)]
struct StandIn {
    original: Option<Function>,
    role: Role,
    receiver: Receiver,
}

static STAND_INS: [GilCell<StandIn>; COUNT] = [const {
    GilCell::new(StandIn { original: None, role: Role::Reveal, receiver: Receiver::Plain })
}; COUNT];

static ADDRESS: fn(usize) -> usize = numbered!(enter as Function);

fn in_use() -> impl Iterator<Item = (usize, usize)> {
    let originals = STAND_INS.iter().map_while(|stand_in| stand_in.get().original);
    originals.enumerate().map(|(number, original)| (ADDRESS(number), original as usize))
}

/// The function that `address` stands in for, if it is a stand-in.
pub fn original_of(address: usize) -> Option<usize> {
    in_use().find(|pair| pair.0 == address).map(|pair| pair.1)
}

/// The address of a stand-in for `original`, unless that is one already.
///
/// # Safety
/// `original` must be a function that is called as `role` and `receiver` say.
pub unsafe fn stand_in_for(original: usize, role: Role, receiver: Receiver) -> Option<usize> {
    if let Some((address, _)) = in_use().find(|pair| [pair.0, pair.1].contains(&original)) {
        return (address != original).then_some(address);
    }
    let number = STAND_INS.iter().position(|stand_in| stand_in.get().original.is_none())?;
    // SAFETY: `Function` can pass on the arguments of any role.
    let original = unsafe { std::mem::transmute::<usize, Option<Function>>(original) };
    STAND_INS[number].set(StandIn { original, role, receiver });
    Some(ADDRESS(number))
}

extern "C-unwind" fn enter<const HIGH: usize, const LOW: usize>(
    first: Obj,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
) -> usize {
    screen(first, a, b, c, d, &STAND_INS[16 * HIGH + LOW])
}

/// Nearly every write is to an object that the log lacks, and goes no further than this.
#[inline(never)]
extern "C-unwind" fn screen(
    first: Obj,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    stand_in: &GilCell<StandIn>,
) -> usize {
    let StandIn { original: Some(original), role, receiver } = stand_in.get() else { return 0 };
    if !in_main_interpreter() {
        return original(first, a, b, c, d);
    }
    if layout().store_counters_expire && role == Role::SetItem {
        Thread::current().keep_store_generic();
    }
    if role.has_no_checkpoint() {
        log_lines_so_far();
    }
    if receiver == Receiver::Plain
        && quickly(|recorder| recorder.awaits_write(first).then_some(())).is_none()
    {
        return original(first, a, b, c, d);
    }
    report(first, a, b, c, d, stand_in)
}

/// The steps of the lines that led here come before the write. They may also be the first to show
/// the object, so this is done whether or not the log has it.
#[inline(never)]
fn log_lines_so_far() {
    let thread = Thread::current();
    if !thread.is_null()
        && quickly(|recorder| recorder.may_owe_lines(thread.frame()).then_some(())).is_some()
    {
        with_recorder(|recorder| recorder.pass_silent_lines(thread.frame()));
    }
}

#[inline(never)]
extern "C-unwind" fn report(
    first: Obj,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    stand_in: &GilCell<StandIn>,
) -> usize {
    let StandIn { original: Some(original), role, receiver } = stand_in.get() else { return 0 };
    let (words, write) = ([a, b, c, d], || original(first, a, b, c, d));
    let owner = match (receiver, role) {
        (Receiver::View, _) => first.viewed_object(),
        (_, Role::Function(flags, _)) => {
            // SAFETY: the words are those of a call with these flags.
            let arguments = unsafe { Arguments::of(flags, &words) };
            if arguments.positional == 0 {
                // Any of the keywords may be the one that it writes to.
                for &argument in arguments.values {
                    follow(argument, Route::Method, || Operation::Anything, || ());
                }
            }
            arguments.values[..arguments.positional].first().copied()
        }
        _ => Some(first),
    };
    let Some(owner) = owner else { return write() };
    if role == Role::Export {
        let flags = b as c_int;
        // A reader that is done at once asks for nothing more.
        if flags != ffi::PyBUF_SIMPLE && receiver == Receiver::Plain {
            if_attached(|recorder| recorder.before_export(owner));
        }
        if flags & ffi::PyBUF_WRITABLE == 0 {
            return write();
        }
    }
    let route = match (receiver, role) {
        (Receiver::Array | Receiver::View, _) => Route::Memory,
        (_, Role::SetItem | Role::SetIndex) => Route::Item,
        (_, Role::Operator(_)) => Route::Operator,
        (_, Role::Reveal) => Route::Reveal,
        (_, Role::Method(..) | Role::Function(..)) => Route::Method,
        (_, Role::Initialise | Role::Export) => Route::Other,
    };
    let operation = || match route {
        Route::Memory => Operation::Anything,
        // SAFETY: the words are those of a call in this role.
        _ => unsafe { operation(role, owner, &words) },
    };
    follow(owner, route, operation, write)
}

/// # Safety
/// `words` must be the arguments, after the first, of a call in this role.
unsafe fn operation(role: Role, owner: Obj, words: &[usize; 4]) -> Operation {
    // SAFETY: it is used only in the roles whose second argument is an object.
    let object = || unsafe { Obj::from_address(words[0]) };
    match role {
        Role::SetItem => item_change(owner, object(), words[1] != 0),
        Role::SetIndex if words[1] != 0 => Operation::Replace(words[0] as i64),
        Role::SetIndex => Operation::Remove(words[0] as i64),
        Role::Operator(Mutation::Merge) => Operation::keys_of(object()),
        Role::Operator(mutation) => mutation.change(owner, None),
        Role::Initialise => Operation::Rewrite,
        Role::Export => Operation::Anything,
        Role::Reveal => Operation::Attributes,
        Role::Method(flags, mutation) | Role::Function(flags, mutation) => {
            // SAFETY: the caller vouches for the words.
            let Arguments { values, has_keywords, .. } = unsafe { Arguments::of(flags, words) };
            let values = &values[usize::from(matches!(role, Role::Function(..)))..];
            mutation.given(values.len(), has_keywords).change(owner, values.first().copied())
        }
    }
}

static HASH: GilCell<Option<extern "C" fn(Obj) -> isize>> = GilCell::new(None);

/// A built-in function's hash comes from the address of its C function. One that is already a key,
/// as `callbacks[items.append]` is, must still be found once it has a stand-in.
pub fn keep_hashes() {
    let (class, place) = (known().builtin, Place::Own(TypeSlot::Hash));
    let replacement = hash as extern "C" fn(Obj) -> isize as usize;
    // SAFETY: the type has a hash, and the replacement goes on to it.
    unsafe {
        HASH.set(class.function(TypeSlot::Hash));
        let original = class.word(TypeSlot::Hash);
        family::replace(class, &[place], &[c"__hash__"], original, replacement);
    }
}

extern "C" fn hash(function: Obj) -> isize {
    let hash = HASH.get().map_or(0, |hash| hash(function));
    let address = function.implementation();
    // CPython hashes an address by rotating it, and joins the two that it has with `^`.
    original_of(address)
        .map_or(hash, |original| hash ^ (address ^ original).rotate_right(4) as isize)
}
