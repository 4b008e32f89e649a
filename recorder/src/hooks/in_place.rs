//! Operators such as `+=` have no checkpoints, since their operands are mostly numbers. The
//! containers' own implementations report instead.

use crate::cpython::global::GilCell;
use crate::cpython::layout::{WRAPPER_IMPLEMENTATION, layout};
use crate::cpython::{Class, Obj, TypeSlot, in_main_interpreter, known};
use crate::heap::pending::Operation;
use crate::runtime::with_recorder;
use crate::sys::memory::{read, write};

const AS_NUMBER: TypeSlot = TypeSlot::AsNumber;
const AS_SEQUENCE: TypeSlot = TypeSlot::AsSequence;
// Places in those tables of operators.
const CONCAT: usize = 64;
const REPEAT: usize = 72;
const ADD: usize = 152;
const SUBTRACT: usize = 160;
const MULTIPLY: usize = 168;
const AND: usize = 208;
const XOR: usize = 216;
const OR: usize = 224;

/// The right operand is an object, or a count.
type Operator = extern "C" fn(Obj, usize) -> Obj;

macro_rules! operators {
    ($($number:literal: $class:literal, $table:ident, $place:ident, $method:literal;)*) => {
        const OPERATORS: &[(&str, TypeSlot, usize, &std::ffi::CStr, Operator)] =
            &[$(($class, $table, $place, $method, operate::<$number>)),*];
    };
}

operators! {
    0: "list", AS_SEQUENCE, CONCAT, c"__iadd__";
    1: "list", AS_SEQUENCE, REPEAT, c"__imul__";
    2: "bytearray", AS_SEQUENCE, CONCAT, c"__iadd__";
    3: "bytearray", AS_SEQUENCE, REPEAT, c"__imul__";
    4: "collections.deque", AS_SEQUENCE, CONCAT, c"__iadd__";
    5: "collections.deque", AS_SEQUENCE, REPEAT, c"__imul__";
    6: "set", AS_NUMBER, SUBTRACT, c"__isub__";
    7: "set", AS_NUMBER, AND, c"__iand__";
    8: "set", AS_NUMBER, XOR, c"__ixor__";
    9: "set", AS_NUMBER, OR, c"__ior__";
    10: "dict", AS_NUMBER, OR, c"__ior__";
}

static ORIGINALS: [GilCell<Option<Operator>>; OPERATORS.len()] =
    [const { GilCell::new(None) }; OPERATORS.len()];

/// An entry in one of a class's tables of operators.
#[derive(Clone, Copy)]
struct Place(usize);

impl Place {
    fn holds(self, operator: Operator) -> bool {
        // SAFETY: `places` made it from a table of a live class.
        unsafe { read::<usize>(self.0) == operator as usize }
    }
}

/// The places in a class's tables where an in-place operator can be. A Python subclass of a
/// sequence has its `+=` and `*=` in both tables.
fn places(class: Class) -> impl Iterator<Item = Place> {
    let numbers = [ADD, MULTIPLY, SUBTRACT, AND, XOR, OR].map(|place| (AS_NUMBER, place));
    let places = numbers.into_iter().chain([CONCAT, REPEAT].map(|place| (AS_SEQUENCE, place)));
    places
        .filter(move |&(table, _)| class.word(table) != 0)
        .map(move |(table, place)| Place(class.word(table) + place))
}

pub fn watch(class: Class) {
    for (&(name, table, place, method, replacement), original) in OPERATORS.iter().zip(&ORIGINALS) {
        if original.get().is_some() || class.is_python_class() || class.c_name() != name {
            continue;
        }
        // SAFETY: the built-in type of this name has this operator.
        let implementation: Operator = unsafe { read(class.word(table) + place) };
        original.set(Some(implementation));
        // Subclasses made from here on take the operator from its descriptor.
        if let Some(descriptor) = class.own_attribute(method) {
            // SAFETY: it is the operator's slot wrapper, and the replacement goes on to that.
            unsafe { descriptor.set_field(WRAPPER_IMPLEMENTATION, replacement) };
        }
        let mut family = vec![class];
        while let Some(class) = family.pop() {
            for place in places(class).filter(|place| place.holds(implementation)) {
                // SAFETY: the place holds the operator that the replacement goes on to.
                unsafe { write(place.0, replacement) };
            }
            family.extend(class.subclasses());
        }
    }
}

pub fn is_watched(class: Class) -> bool {
    if layout().specialises_dict_merge && class == known().dict {
        return false;
    }
    places(class).any(|place| OPERATORS.iter().any(|operator| place.holds(operator.4)))
}

extern "C" fn operate<const NUMBER: usize>(owner: Obj, operand: usize) -> Obj {
    let change = match OPERATORS[NUMBER].2 {
        CONCAT => Operation::Extend,
        REPEAT | AND => Operation::Anything,
        // SAFETY: only `REPEAT` takes a count.
        _ => Operation::keys_of(unsafe { Obj::from_address(operand) }),
    };
    if in_main_interpreter() {
        with_recorder(|recorder| recorder.before_operator(owner, change));
    }
    let original = ORIGINALS[NUMBER].get().expect("a replacement runs only once installed");
    original(owner, operand)
}
