//! Leaves a call's arguments with the references that they have when it is inlined.
//!
//! With no frame evaluator, the interpreter moves a Python function's arguments from the caller's
//! stack into the callee. With one, it copies them and keeps its own until the call returns. The
//! callee could then not free one, and code that looks at a count, as pandas and numpy do, would
//! take a temporary for a shared object. So the caller's references give way to `None`.

use super::frame::{BORROWED, TAG_BITS, WORD, untag};
use super::layout::layout;
use super::object::{read, write};
use super::{Frame, Obj, known};

/// Where a call instruction's operands are among its frame's slots.
#[derive(Clone, Copy, Default)]
pub struct Operands {
    /// The first of two slots for the callee and its receiver. The arguments follow.
    pub first: u16,
    pub arguments: Arguments,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arguments {
    /// The instruction is no call, or one whose arguments cannot be reached.
    #[default]
    Unknown,
    /// This many, each in its slot.
    Listed(u8),
    /// A tuple, and then a dict of keywords or null if it has that slot.
    Packed { has_keywords: bool },
}

impl Operands {
    /// Call it as `callee`, which is fresh, is about to run, while `caller` is at this instruction.
    #[inline(always)]
    pub fn hand_over(self, caller: Frame, callee: Frame) {
        if self.arguments == Arguments::Unknown {
            return;
        }
        let start = caller.slot_address(self.first.into());
        let [first, second] = read::<[usize; 2]>(start).map(untag);
        // Otherwise C code stands between the two, and may go on using what it was given.
        if (if first.is_null() { second } else { first }) != callee.function() {
            return;
        }
        let has_receiver = !first.is_null() && !second.is_null();
        match self.arguments {
            Arguments::Listed(count) => {
                let receivers = usize::from(has_receiver);
                let (start, count) =
                    (start + WORD * (2 - receivers), usize::from(count) + receivers);
                if layout().tags_references {
                    move_tagged(start, count, has_receiver && !layout().rereads_receiver, callee);
                } else {
                    move_counted(start, count, callee);
                }
            }
            Arguments::Packed { has_keywords } => {
                empty_tuple(start + 2 * WORD, has_keywords, callee)
            }
            Arguments::Unknown => {}
        }
    }

    /// Whether `caller`, which is at this instruction, calls `method` on `receiver`.
    pub fn calls_method(self, caller: Frame, method: Obj, receiver: Obj) -> bool {
        let operands = [0, 1].map(|offset| usize::from(self.first) + offset);
        matches!(self.arguments, Arguments::Listed(_))
            && operands.map(|slot| caller.slot(slot)) == [method, receiver]
    }

    /// Gives up the caller's reference to its receiver, which something else now holds.
    pub fn release_receiver(self, caller: Frame) {
        let place = caller.slot_address(usize::from(self.first) + 1);
        replace_with_none(place, read(place));
    }
}

#[inline(always)]
fn move_counted(start: usize, count: usize, callee: Frame) {
    let parameters = Parameters::of(callee);
    for position in 0..count {
        let place = start + WORD * position;
        let object: Obj = read(place);
        if parameters.is_at(position, object) || parameters.has(object) {
            replace_with_none(place, object);
        }
    }
}

/// An argument that the caller only borrows is borrowed by the callee too. So is a receiver that
/// the interpreter keeps out of reach, which at least has the right count then.
#[inline(always)]
fn move_tagged(start: usize, count: usize, keeps_first: bool, callee: Frame) {
    let parameters = Parameters::of(callee);
    for position in 0..count {
        let place = start + WORD * position;
        let bits: usize = read(place);
        let object = untag(bits);
        if bits & TAG_BITS != 0 || position == 0 && keeps_first {
            if let Some(parameter) = parameters.owner_of(position, object) {
                replace_tagged(parameter, object, object);
            }
        } else if parameters.is_at(position, object) || parameters.has(object) {
            replace_tagged(place, object, known().none);
        }
    }
}

/// The interpreter would have dropped the tuple by now. With keywords it has also copied all the
/// arguments to memory of its own.
#[inline(never)]
fn empty_tuple(place: usize, has_keywords: bool, callee: Frame) {
    let bits: usize = read(place);
    let keywords = has_keywords.then(|| untag(read(place + WORD))).and_then(Obj::non_null);
    let (tuple, parameters) = (untag(bits), Parameters::of(callee));
    let is_temporary = bits & TAG_BITS == 0 && tuple.is(known().tuple) && tuple.references() == 1;
    if is_temporary && keywords.and_then(Obj::as_exact_dict).is_none_or(|all| all.length() == 0) {
        for position in 0..tuple.size() {
            let place = tuple.address() + layout().tuple_items + WORD * position;
            let object: Obj = read(place);
            if parameters.is_at(position, object) || parameters.has(object) {
                replace_with_none(place, object);
            }
        }
    }
}

/// The counts of objects that are not immortal, and that outlive the loss of one reference.
const SHARED: std::ops::Range<u32> = 2..1 << 30;

#[inline(always)]
fn replace_with_none(place: usize, object: Obj) {
    let (count, none) = (object.references(), known().none);
    if SHARED.contains(&count) {
        // Counts are written whole: before 3.14 they are read so, and a narrower write would stall.
        object.write(0, u64::from(count) - 1);
        if !layout().has_immortal_objects {
            none.write(0, none.read::<u64>(0) + 1);
        }
        write(place, none);
    }
}

/// Drops the reference to `object` at `place`, and leaves one there that borrows `replacement`.
#[inline(always)]
fn replace_tagged(place: usize, object: Obj, replacement: Obj) {
    let count = object.references();
    if SHARED.contains(&count) {
        object.write(0, count - 1);
        write(place, replacement.address() | BORROWED);
    }
}

/// A finaliser or a signal handler can call the same function while the caller is still at its
/// instruction, with slots that are stale. So an operand counts only if the callee has it.
#[derive(Clone, Copy)]
struct Parameters {
    frame: Frame,
    start: usize,
    positional: usize,
}

impl Parameters {
    #[inline(always)]
    fn of(frame: Frame) -> Self {
        Self { frame, start: frame.slot_address(0), positional: frame.code().positional_count() }
    }

    #[inline(always)]
    fn is_at(self, position: usize, object: Obj) -> bool {
        position < self.positional && read::<Obj>(self.start + WORD * position) == object
    }

    /// The place of a parameter that has a reference of its own to `object`.
    #[inline(always)]
    fn owner_of(self, position: usize, object: Obj) -> Option<usize> {
        let place = self.start + WORD * position;
        match (position < self.positional).then(|| read::<usize>(place)) {
            Some(bits) if untag(bits) == object => (bits & TAG_BITS == 0).then_some(place),
            _ => self.search(object),
        }
    }

    #[inline(never)]
    fn search(self, object: Obj) -> Option<usize> {
        let mut places = (0..self.frame.code().parameters()).map(|slot| self.start + WORD * slot);
        places.find(|&place| read::<Obj>(place) == object)
    }

    /// Anywhere, even in `*args` or `**kwargs`.
    #[inline(never)]
    fn has(self, object: Obj) -> bool {
        let code = self.frame.code();
        let holds = |slot: usize| {
            let (parameter, mut is_found) = (self.frame.slot(slot), false);
            if slot < code.named_parameters() {
                return parameter == object;
            }
            match parameter.as_exact_dict() {
                Some(all) => all.entries(0..all.slots(), |_, value| is_found |= value == object),
                None => is_found = parameter.tuple().contains(&object),
            }
            is_found
        };
        (0..code.parameters()).any(holds)
    }
}
