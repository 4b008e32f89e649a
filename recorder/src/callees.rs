//! What functions written in C are known to do to the program's objects.
//!
//! Python code that they run is seen by the hook, so only their own work counts here.

use rustc_hash::FxHashMap;

use crate::cpython::{Class, Obj, Storage, known};
use crate::heap::touch::Change;
use crate::heap::{Heap, Seen};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Pure,
    /// Pure, unless an argument is a C function or iterator that it may set off.
    Reads,
    /// As `Reads`, and changes its receiver or first argument.
    Mutates(Mutation),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mutation {
    Anything,
    ListAppend,
    Append,
    Prepend,
    Insert,
    Pop,
    PopLeft,
    Key,
    TakeAny,
    HeapPush,
    HeapPop,
}

impl Mutation {
    /// `argument` is the one after the object that is changed.
    pub fn change(self, argument: Option<Obj>) -> Change {
        let number = argument.filter(|argument| argument.is(known().int)).and_then(Obj::int);
        match (self, argument, number) {
            (Self::ListAppend | Self::Append, ..) => Change::Append,
            (Self::Prepend, ..) => Change::Prepend,
            (Self::Insert, _, Some(index)) => Change::Insert(index),
            (Self::Pop, None, _) => Change::Remove(-1),
            (Self::Pop, _, Some(index)) => Change::Remove(index),
            (Self::PopLeft, ..) => Change::Remove(0),
            (Self::Key, Some(key), _) => Change::Key(key),
            (Self::TakeAny, None, _) => Change::TakeAny,
            (Self::HeapPush, ..) => Change::HeapPush,
            (Self::HeapPop, ..) => Change::HeapPop,
            _ => Change::Anything,
        }
    }
}

/// `owner` is a module or a type.
fn effect(owner: &str, name: &str) -> Effect {
    use Effect::*;
    use Mutation::*;
    match (owner, name) {
        ("list", "append") => Mutates(ListAppend),
        ("list" | "collections.deque" | "bytearray", _) => match name {
            "append" | "extend" => Mutates(Append),
            "appendleft" | "extendleft" => Mutates(Prepend),
            "insert" => Mutates(Insert),
            "pop" => Mutates(Pop),
            "popleft" => Mutates(PopLeft),
            "clear" | "remove" | "reverse" | "sort" | "rotate" | "resize" | "take_bytes" => {
                Mutates(Anything)
            }
            _ => Reads,
        },
        ("dict" | "collections.OrderedDict" | "collections.defaultdict", _) => match name {
            "get" | "keys" | "values" | "items" | "copy" | "__contains__" => Pure,
            "pop" | "setdefault" => Mutates(Key),
            "popitem" => Mutates(TakeAny),
            "update" | "clear" | "move_to_end" => Mutates(Anything),
            _ => Unknown,
        },
        ("set", _) => match name {
            "add" | "discard" | "remove" => Mutates(Key),
            "pop" => Mutates(TakeAny),
            _ if name == "clear" || name.ends_with("update") => Mutates(Anything),
            _ => Reads,
        },
        ("_heapq", "heappush") => Mutates(HeapPush),
        ("_heapq", "heappop" | "heapreplace" | "heappushpop") => Mutates(HeapPop),
        ("_bisect", "bisect_left" | "bisect_right") => Reads,
        (
            "builtins",
            "min" | "max" | "sum" | "sorted" | "any" | "all" | "next" | "__build_class__",
        ) => Reads,
        (
            "builtins",
            "abs" | "ascii" | "bin" | "callable" | "chr" | "divmod" | "format" | "getattr"
            | "globals" | "hasattr" | "hash" | "hex" | "id" | "isinstance" | "issubclass" | "iter"
            | "len" | "oct" | "ord" | "pow" | "repr" | "round",
        ) => Pure,
        (
            "time",
            "time" | "time_ns" | "monotonic" | "monotonic_ns" | "perf_counter" | "perf_counter_ns",
        ) => Pure,
        ("_random.Random" | "re.Match" | "int" | "float" | "generator" | "coroutine", _) => Pure,
        (
            "str" | "bytes" | "tuple" | "frozenset" | "complex" | "range" | "math" | "cmath"
            | "re.Pattern" | "decimal.Decimal",
            _,
        ) => Reads,
        _ if owner.starts_with("datetime.") => Reads,
        _ => Unknown,
    }
}

/// What calling a class does.
fn construction(class: Class) -> Effect {
    let module = class.native_base().c_name().rsplit_once('.').map_or("builtins", |parts| parts.0);
    match module {
        "builtins" | "collections" | "itertools" | "decimal" | "datetime" | "types" => {
            Effect::Reads
        }
        _ => Effect::Unknown,
    }
}

#[derive(Clone, Copy)]
pub struct Callee {
    pub effect: Effect,
    /// What the stack calls it. A Python class's constructor has no place there.
    pub name: Option<Seen>,
}

#[derive(Default)]
pub struct Callees {
    known: Vec<Callee>,
    by_key: FxHashMap<usize, usize>,
    inert_types: FxHashMap<Class, bool>,
}

impl Callees {
    /// What tells callees of different effects apart: a C definition, a class, or a class of
    /// callable objects.
    #[inline(always)]
    pub fn key(callee: Obj) -> usize {
        let (class, known) = (callee.class(), known());
        if class == known.method_descriptor || class == known.builtin || class == known.slot_wrapper
        {
            callee.definition()
        } else if callee.as_class().is_some() {
            callee.address()
        } else if class.inherits(known.builtin) {
            callee.definition()
        } else {
            class.0.address() + 1
        }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Callee {
        self.known[index]
    }

    #[inline(never)]
    pub fn find(&mut self, callee: Obj, heap: &mut Heap) -> usize {
        *self.by_key.entry(Self::key(callee)).or_insert_with(|| {
            let (effect, name) = identify(callee);
            self.known.push(Callee { effect, name: name.map(|name| heap.label(&name)) });
            self.known.len() - 1
        })
    }

    /// Whether iterating over or calling `object` can change nothing unseen.
    #[inline(always)]
    pub fn is_inert(&mut self, object: Obj) -> bool {
        let class = object.class();
        !class.is_iterator() && !class.is_callable() || self.is_inert_actor(object)
    }

    #[inline(never)]
    fn is_inert_actor(&mut self, object: Obj) -> bool {
        let (class, known) = (object.class(), known());
        if class.is_python_class()
            || [known.function, known.generator, known.class].contains(&class)
        {
            return true;
        }
        if class == known.method {
            return object.method_function().is(known.function);
        }
        *self.inert_types.entry(class).or_insert_with(|| {
            let name = class.c_name();
            name != "callable_iterator"
                && (name.ends_with("iterator") || matches!(name, "zip" | "enumerate" | "reversed"))
        })
    }
}

fn identify(callee: Obj) -> (Effect, Option<String>) {
    let (class, known) = (callee.class(), known());
    if let Some(class) = callee.as_class() {
        return (
            construction(class),
            (!class.is_python_class()).then(|| class.c_name().to_owned()),
        );
    }
    if class == known.slot_wrapper {
        return (
            Effect::Unknown,
            Some(format!(
                "{}.{}",
                callee.descriptor_class().c_name(),
                callee.descriptor_name().string()
            )),
        );
    }
    let owner = if class == known.method_descriptor {
        callee.descriptor_class().c_name().to_owned()
    } else if class.inherits(known.builtin) {
        match callee.builtin_self().non_null().map(|owner| (owner, owner.storage())) {
            None => String::new(),
            Some((owner, Storage::Dict(dict))) if owner.is(known.module) => {
                dict.named_string("__name__").unwrap_or_default()
            }
            Some((owner, _)) => {
                owner.as_class().unwrap_or(owner.class()).native_base().c_name().to_owned()
            }
        }
    } else if class.is_python_class() && class.native_base() == known.object {
        return (Effect::Pure, None);
    } else {
        return (Effect::Unknown, Some(class.native_base().c_name().to_owned()));
    };
    let name = callee.definition_name();
    let shown = if matches!(&*owner, "builtins" | "") {
        name.to_owned()
    } else {
        format!("{owner}.{name}")
    };
    (effect(&owner, name), Some(shown))
}
