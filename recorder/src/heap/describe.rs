//! Text for objects implemented in C, made without running the program's code.

use super::Heap;
use super::Reach;
use super::pandas::{self, PandasTable};
use super::see::{Seen, Tag};
use crate::cpython::array::Array;
use crate::cpython::{Class, Obj, context, known};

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
    /// Its `repr`, if the text in this attribute has a built-in one.
    ReprOfText(&'static std::ffi::CStr),
    File,
    Memory,
    WeakReference,
    /// These two have no description, but items.
    Array,
    PandasTable,
}

impl Describe {
    pub fn can_change(self) -> bool {
        matches!(
            self,
            Self::File | Self::Memory | Self::WeakReference | Self::Array | Self::PandasTable
        )
    }
}

fn is_mapping_view(base: Class) -> bool {
    let name = base.c_name();
    let part = name.strip_prefix("dict_").or(name.strip_prefix("odict_"));
    name == "mappingproxy" || matches!(part, Some("keys" | "values" | "items"))
}

/// Whether a type that is no container stands in for one.
pub fn holds_data(class: Class) -> bool {
    let base = class.native_base();
    is_mapping_view(base) || matches!(base.c_name(), "types.SimpleNamespace" | "functools.partial")
}

/// What an instance needs besides its members and items in order to be shown.
pub fn computed_members(class: Class) -> &'static [&'static str] {
    match class.native_name() {
        "collections.deque" => &["maxlen"],
        "array.array" => &["typecode", "dtype"],
        "numpy.ndarray" => &["shape", "dtype"],
        _ if pandas::is_table(class) => &["shape", "dtype"],
        _ if is_mapping_view(class.native_base()) => &["mapping"],
        _ => &[],
    }
}

/// Not `numpy.void`, which is mutable and has its `repr` written in Python.
fn is_numpy_scalar(class: Class) -> bool {
    let name = class.c_name().strip_prefix("numpy.").unwrap_or_default();
    matches!(
        name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '_'),
        "bool"
            | "int"
            | "uint"
            | "longlong"
            | "ulonglong"
            | "float"
            | "longdouble"
            | "complex"
            | "datetime"
            | "timedelta"
            | "str"
            | "bytes"
    )
}

/// Immutable types whose C `repr` says everything about an instance.
pub fn is_value_type(class: Class) -> bool {
    !class.is_python_class()
        && (is_numpy_scalar(class)
            || matches!(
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
            ))
}

/// Extension types outside the standard library that are known to bear being watched.
pub fn is_known_extension(class: Class) -> bool {
    class.c_name() == "numpy.ndarray"
}

pub fn choose(class: Class) -> Describe {
    let (base, known) = (class.native_base(), known());
    match base.c_name() {
        "function" => Describe::Function,
        "method" => Describe::Method,
        "generator" | "coroutine" | "async_generator" => Describe::Resumable,
        "re.Pattern" => Describe::ReprOfText(c"pattern"),
        "re.Match" => Describe::ReprOfText(c"string"),
        "_io.TextIOWrapper" | "_io.BufferedReader" | "_io.BufferedWriter"
        | "_io.BufferedRandom" | "_io.FileIO" | "_io.StringIO" | "_io.BytesIO" => Describe::File,
        "memoryview" => Describe::Memory,
        "weakref.ReferenceType" => Describe::WeakReference,
        "numpy.ndarray" | "array.array" => Describe::Array,
        _ if pandas::is_table(class) => Describe::PandasTable,
        "code" | "method_descriptor" | "wrapper_descriptor" | "member_descriptor"
        | "getset_descriptor" => Describe::Repr,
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
        "datetime.datetime" | "datetime.time" => object
            .c_attribute(base, c"tzinfo")
            .is_some_and(|zone| *zone == known.none || is_plain_zone(*zone)),
        "datetime.timezone" => is_plain_zone(object),
        _ => true,
    }
}

/// A zone's `repr` takes those of its offset, name or key, which can be of the program's classes.
fn is_plain_zone(zone: Obj) -> bool {
    let (class, known) = (zone.class(), known());
    match class.c_name() {
        _ if class.is_python_class() => false,
        "datetime.timezone" => {
            let [offset, name] = zone.timezone_parts();
            is_value_type(offset.class()) && (name.is_null() || name.is(known.str))
        }
        "zoneinfo.ZoneInfo" => zone
            .c_attribute(class, c"key")
            .is_some_and(|key| *key == known.none || key.is(known.str)),
        _ => false,
    }
}

/// Ranges are common, and Python's own `repr` of one makes four objects.
fn small_range_repr(object: Obj) -> Option<String> {
    let parts = object.is(known().range).then(|| object.slice_parts())?;
    let [start, stop, step] = parts.map(Obj::exact_int);
    Some(match (start?, stop?, step?) {
        (start, stop, 1) => format!("range({start}, {stop})"),
        (start, stop, step) => format!("range({start}, {stop}, {step})"),
    })
}

fn name(text: Obj) -> String {
    text.non_null().map_or_else(|| "?".into(), Obj::string)
}

/// The `repr` of a `datetime` or a `time`, with only the type of its zone.
fn zoned_repr(object: Obj, base: Class) -> Option<String> {
    let zone = object.c_attribute(base, c"tzinfo")?;
    let number = |name| object.c_attribute(base, name)?.int();
    let names = [c"year", c"month", c"day", c"hour", c"minute", c"second", c"microsecond"];
    let mut parts: Vec<i64> = names.into_iter().filter_map(number).collect();
    for _ in ["microsecond", "second"] {
        parts.pop_if(|part| *part == 0);
    }
    let parts: String = parts.iter().map(|part| format!("{part}, ")).collect();
    let fold = if number(c"fold")? == 1 { ", fold=1" } else { "" };
    let class = object.class();
    let (name, zone) = (class.c_name(), format!("tzinfo=<{} object>", zone.class().c_name()));
    Some(match base.c_name() {
        "datetime.time" => format!("{name}({parts}{zone}{fold})"),
        _ if fold.is_empty() => format!("{name}({parts}{zone})"),
        _ => format!("{name}({parts}fold=1, {zone})"),
    })
}

/// As Python shows a file, and whether it is closed. Its own `repr` asks whatever it wraps.
fn file(object: Obj) -> Option<String> {
    let held = |object: Obj, name| object.native_attribute(name).map(|value| *value);
    let field = |name: &str, value: Obj| {
        let value = value.non_null()?;
        let is_plain = [known().str, known().bytes, known().int].contains(&value.class());
        let repr = is_plain.then(|| value.c_repr(value.class())).flatten()?;
        Some(format!(" {name}={}", repr.string()))
    };

    let mut raw = object;
    if raw.class().native_name() == "_io.TextIOWrapper" {
        raw = held(raw, c"buffer")?;
    }
    if matches!(
        raw.class().native_name(),
        "_io.BufferedReader" | "_io.BufferedWriter" | "_io.BufferedRandom"
    ) {
        raw = held(raw, c"raw")?;
    }
    let is_known =
        matches!(raw.class().native_name(), "_io.FileIO" | "_io.StringIO" | "_io.BytesIO");
    let is_closed = is_known && held(raw, c"closed") == Some(known().truth);
    let name = field("name", raw.stored_attribute("name"));
    let details = match object.class().native_name() {
        "_io.TextIOWrapper" => [
            name,
            field("mode", object.stored_attribute("mode")),
            field("encoding", held(object, c"encoding")?),
        ],
        "_io.FileIO" => {
            let owns = held(object, c"closefd")? == known().truth;
            let closefd = format!(" closefd={}", if owns { "True" } else { "False" });
            [name, field("mode", *object.native_attribute(c"mode")?), Some(closefd)]
        }
        "_io.StringIO" | "_io.BytesIO" => [Some(" object".into()), None, None],
        _ => [name, None, None],
    };
    let details: String = details.into_iter().flatten().collect();
    Some(format!(
        "<{}{details}{}>",
        object.class().c_name(),
        if is_closed { " [closed]" } else { "" }
    ))
}

impl Heap {
    /// One of [`computed_members`].
    pub(super) fn see_computed(&mut self, object: Obj, name: &str, reach: Reach) -> Seen {
        let text = match name {
            "maxlen" => return object.deque_maxlen().map_or(Seen::UNBOUND, Seen::int),
            "mapping" => {
                let mut mapping = Obj::NULL;
                object.referents(|referent| {
                    mapping = referent;
                    false
                });
                return self.see(mapping, reach);
            }
            "typecode" => object.native_attribute(c"typecode").and_then(|code| code.exact_string()),
            _ => {
                self.audit.spend(REPR_COST / 4);
                let of_array =
                    Array::of(object).map(|array| (Some(array.dtype.name()), array.shape));
                let of_table =
                    || PandasTable::of(object, 0).map(|table| (table.labels_dtype(), table.shape));
                of_array.or_else(of_table).and_then(|(dtype, shape)| match (name, &shape[..]) {
                    ("dtype", _) => dtype,
                    (_, [length]) => Some(format!("({length},)")),
                    _ => Some(format!("{shape:?}").replace('[', "(").replace(']', ")")),
                })
            }
        };
        text.map_or(Seen::UNBOUND, |text| self.description(text.as_bytes()))
    }

    /// An instance of a value type, or of a subclass of one.
    pub(super) fn see_repr(&mut self, object: Obj) -> Seen {
        let repr = small_range_repr(object).or_else(|| self.value_repr(object));
        match repr {
            Some(repr) => Seen::of(Tag::Repr, self.description(repr.as_bytes()).word, object),
            None => Seen::of(Tag::Foreign, object.class().object().address() as u64, object),
        }
    }

    fn value_repr(&mut self, object: Obj) -> Option<String> {
        self.audit.spend(REPR_COST);
        let base = object.class().native_base();
        let own = || object.c_repr(base).map(|repr| repr.string());
        match base.c_name() {
            // It reads the thread's decimal context, and makes one if there is none.
            "decimal.Decimal" => context::privately(own),
            _ if has_plain_repr(object, base) => own(),
            _ => zoned_repr(object, base),
        }
    }

    pub(super) fn describe(&mut self, object: Obj, how: Describe) -> Seen {
        let known = known();
        let text = match how {
            Describe::Not | Describe::Array | Describe::PandasTable => None,
            Describe::ReprOfText(name) => object
                .native_attribute(name)
                .filter(|text| text.is(known.str) || text.is(known.bytes))
                .and_then(|_| object.c_repr(object.class()))
                .map(|repr| repr.string()),
            Describe::File => {
                self.audit.spend(2 * REPR_COST);
                file(object)
            }
            Describe::Memory => Some(match object.native_attribute(c"nbytes") {
                Some(_) => "<memory>".into(),
                None => "<released memory>".into(),
            }),
            Describe::WeakReference => Some(match object.weak_target() {
                Some(target) => format!("<weakref; to '{}'>", target.class().c_name()),
                None => "<weakref; dead>".into(),
            }),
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
