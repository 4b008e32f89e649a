//! Text for objects implemented in C, made without running the program's code.

use super::Heap;
use super::see::{Seen, Tag};
use crate::cpython::{Class, Obj, known};

/// What taking a `repr` costs, in elements compared.
const REPR_COST: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Describe {
    Not,
    /// The type's own `repr`, which never changes.
    Repr,
    Function,
    Method,
    Builtin,
    /// A generator, a coroutine or an async generator.
    Resumable,
}

/// Immutable types whose C `repr` says everything about an instance.
pub fn is_value_type(class: Class) -> bool {
    !class.is_python_class()
        && matches!(
            class.c_name(),
            "complex"
                | "range"
                | "slice"
                | "ellipsis"
                | "NotImplementedType"
                | "decimal.Decimal"
                | "datetime.date"
                | "datetime.datetime"
                | "datetime.time"
                | "datetime.timedelta"
                | "datetime.timezone"
        )
}

/// Extension types outside the standard library that are known to bear being watched.
pub fn is_known_extension(class: Class) -> bool {
    class.c_name() == "numpy.ndarray"
}

pub fn choose(base: Class) -> Describe {
    let known = known();
    match base.c_name() {
        "function" => Describe::Function,
        "method" => Describe::Method,
        "generator" | "coroutine" | "async_generator" => Describe::Resumable,
        "re.Pattern" | "code" | "method_descriptor" | "wrapper_descriptor"
        | "member_descriptor" | "getset_descriptor" => Describe::Repr,
        _ if base.inherits(known.builtin) => Describe::Builtin,
        _ => Describe::Not,
    }
}

/// Whether a value's `repr` stays in C. Those that hold other objects show them too.
fn has_plain_repr(object: Obj, base: Class) -> bool {
    let known = known();
    match base.c_name() {
        "slice" => {
            object.slice_parts().iter().all(|&part| part == known.none || part.is(known.int))
        }
        "datetime.datetime" | "datetime.time" => {
            object.c_attribute(base, c"tzinfo").is_some_and(|zone| {
                *zone == known.none
                    || !zone.class().is_python_class()
                        && matches!(
                            zone.class().c_name(),
                            "datetime.timezone" | "zoneinfo.ZoneInfo"
                        )
            })
        }
        _ => true,
    }
}

fn name(text: Obj) -> String {
    text.non_null().map_or_else(|| "?".into(), Obj::string)
}

impl Heap {
    /// An instance of a value type, or of a subclass of one.
    pub(super) fn see_repr(&mut self, object: Obj) -> Seen {
        self.audit.spend(REPR_COST);
        let base = object.class().native_base();
        match has_plain_repr(object, base).then(|| object.c_repr(base)).flatten() {
            Some(repr) => {
                Seen::of(Tag::Repr, self.description(&repr.chars().encoded()).word, object)
            }
            None => Seen::of(Tag::Foreign, object.class().0.address() as u64, object),
        }
    }

    pub(super) fn describe(&mut self, object: Obj, how: Describe) -> Seen {
        let known = known();
        let text = match how {
            Describe::Not => None,
            Describe::Repr => object.c_repr(object.class()).map(|repr| repr.string()),
            Describe::Function => Some(format!("<function {}>", name(object.function_qualname()))),
            Describe::Method => Some(object.method_function())
                .filter(|function| function.is(known.function))
                .map(|function| format!("<bound method {}>", name(function.function_qualname()))),
            Describe::Builtin => Some(
                match object.builtin_self().non_null().filter(|owner| !owner.is(known.module)) {
                    None => format!("<built-in function {}>", object.definition_name()),
                    Some(owner) => format!(
                        "<built-in method {} of {} object>",
                        object.definition_name(),
                        owner.class().c_name()
                    ),
                },
            ),
            Describe::Resumable => Some(format!(
                "<{} object {}>",
                object.class().c_name(),
                name(object.generator_qualname())
            )),
        };
        text.map_or(Seen::UNBOUND, |text| self.description(text.as_bytes()))
    }
}
