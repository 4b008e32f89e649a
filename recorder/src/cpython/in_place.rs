//! Operators such as `+=` have no checkpoints, since their operands are mostly numbers. The
//! containers' own implementations report instead.

use super::global::GilCell;
use super::layout::{WRAPPER_IMPLEMENTATION, layout};
use super::object::{read, write};
use super::{Class, Obj, known};
use crate::heap::pending::Operation;
use crate::recorder::with_recorder;

// A type's tables of operators, and the places in them.
const AS_NUMBER: usize = 96;
const AS_SEQUENCE: usize = 104;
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
        const OPERATORS: &[(&str, usize, usize, &std::ffi::CStr, Operator)] =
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

/// The places in a class's tables where an in-place operator can be. A Python subclass of a
/// sequence has its `+=` and `*=` in both tables.
fn places(class: Class) -> impl Iterator<Item = usize> {
    let numbers = [ADD, MULTIPLY, SUBTRACT, AND, XOR, OR].map(|place| (AS_NUMBER, place));
    let places = numbers.into_iter().chain([CONCAT, REPEAT].map(|place| (AS_SEQUENCE, place)));
    places
        .filter(move |&(table, _)| class.slot(table) != 0)
        .map(move |(table, place)| class.slot(table) + place)
}

pub fn watch(class: Class) {
    for (&(name, table, place, method, replacement), original) in OPERATORS.iter().zip(&ORIGINALS) {
        if original.get().is_some() || class.is_python_class() || class.c_name() != name {
            continue;
        }
        let implementation: usize = read(class.slot(table) + place);
        original.set(Some(read(class.slot(table) + place)));
        // Subclasses made from here on take the operator from its descriptor.
        if let Some(descriptor) = class.own_attribute(method) {
            descriptor.write(WRAPPER_IMPLEMENTATION, replacement);
        }
        let mut family = vec![class];
        while let Some(class) = family.pop() {
            places(class)
                .filter(|&place| read::<usize>(place) == implementation)
                .for_each(|place| write(place, replacement));
            family.extend(class.subclasses());
        }
    }
}

pub fn is_watched(class: Class) -> bool {
    if layout().specialises_dict_merge && class == known().dict {
        return false;
    }
    places(class)
        .any(|place| OPERATORS.iter().any(|operator| read::<usize>(place) == operator.4 as usize))
}

extern "C" fn operate<const NUMBER: usize>(owner: Obj, operand: usize) -> Obj {
    let change = match OPERATORS[NUMBER].2 {
        CONCAT => Operation::Extend,
        REPEAT | AND => Operation::Anything,
        _ => Operation::keys_of(Obj::at(operand)),
    };
    if super::in_main_interpreter() {
        with_recorder(|recorder| recorder.before_operator(owner, change));
    }
    let original = ORIGINALS[NUMBER].get().expect("a replacement runs only once installed");
    original(owner, operand)
}
