//! Operators such as `+=` have no checkpoints, since their operands are mostly numbers. The
//! containers' own implementations report instead.

use super::global::GilCell;
use super::object::{read, write};
use super::{Class, Obj};
use crate::heap::touch::Change;
use crate::recorder::with_recorder;

// A type's tables of operators, and the places in them.
const AS_NUMBER: usize = 96;
const AS_SEQUENCE: usize = 104;
const CONCAT: usize = 64;
const REPEAT: usize = 72;
const SUBTRACT: usize = 160;
const AND: usize = 208;
const XOR: usize = 216;
const OR: usize = 224;

/// The right operand is an object, or a count.
type Operator = extern "C" fn(Obj, usize) -> Obj;

macro_rules! operators {
    ($($number:literal: $class:literal, $table:ident, $place:ident;)*) => {
        const OPERATORS: &[(&str, usize, usize, Operator)] =
            &[$(($class, $table, $place, operate::<$number>)),*];
    };
}

operators! {
    0: "list", AS_SEQUENCE, CONCAT;
    1: "list", AS_SEQUENCE, REPEAT;
    2: "bytearray", AS_SEQUENCE, CONCAT;
    3: "bytearray", AS_SEQUENCE, REPEAT;
    4: "collections.deque", AS_SEQUENCE, CONCAT;
    5: "collections.deque", AS_SEQUENCE, REPEAT;
    6: "set", AS_NUMBER, SUBTRACT;
    7: "set", AS_NUMBER, AND;
    8: "set", AS_NUMBER, XOR;
    9: "set", AS_NUMBER, OR;
    10: "dict", AS_NUMBER, OR;
}

static ORIGINALS: [GilCell<Option<(Class, Operator)>>; OPERATORS.len()] =
    [const { GilCell::new(None) }; OPERATORS.len()];

pub fn watch(class: Class) {
    for (&(name, table, place, replacement), original) in OPERATORS.iter().zip(&ORIGINALS) {
        if original.get().is_none() && !class.is_python_class() && class.c_name() == name {
            let place = class.slot(table) + place;
            original.set(Some((class, read(place))));
            write(place, replacement);
        }
    }
}

/// A subclass gets the original operators, whatever has taken their place in its base.
pub fn is_watched(class: Class) -> bool {
    ORIGINALS.iter().any(|original| original.get().is_some_and(|(watched, _)| watched == class))
}

extern "C" fn operate<const NUMBER: usize>(owner: Obj, operand: usize) -> Obj {
    let change = match OPERATORS[NUMBER].2 {
        CONCAT => Change::Extend,
        REPEAT | AND => Change::Anything,
        _ => Change::keys_of(Obj::at(operand)),
    };
    with_recorder(|recorder| recorder.before_operator(owner, change));
    let (_, original) = ORIGINALS[NUMBER].get().expect("a replacement runs only once installed");
    original(owner, operand)
}
