//! What functions written in C are known to do to the program's objects.
//!
//! Python code that they run is seen by the evaluator, so only their own work counts here.

use rustc_hash::FxHashMap;

use super::pending::Operation;
use super::{Heap, Seen};
use crate::cpython::{Class, Obj, Storage, known};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Pure,
    /// Pure, unless an argument is a C function or iterator that it may set off.
    Reads,
    /// As `Reads`, and changes its receiver or first argument.
    Mutates(Mutation),
    /// A slot wrapper that is bound to an object, and has the effect of that wrapper.
    Wraps,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mutation {
    Anything,
    Rewrite,
    ListAppend,
    ListInsert,
    ListPop,
    Append,
    Extend,
    Prepend,
    ExtendLeft,
    SetItem,
    DeleteItem,
    Merge,
    Insert,
    Pop,
    PopLeft,
    Key,
    /// A `defaultdict` adds the key that is being read.
    Missing,
    TakeAny,
    HeapPush,
    HeapPop,
}

/// What assigning to a slice with this start can change.
pub fn slice_change(start: Obj) -> Operation {
    start.exact_int().map_or(Operation::Anything, Operation::From)
}

/// What storing or deleting `owner[key]` can change.
pub fn item_change(owner: Obj, key: Obj, is_store: bool) -> Operation {
    let known = known();
    match key.exact_int() {
        _ if owner.class().inherits(known.dict) => Operation::Key(key),
        Some(index) if is_store => Operation::Replace(index),
        Some(index) => Operation::Remove(index),
        None if key.is(known.slice) && key.slice_parts()[2] == known.none => {
            slice_change(key.slice_parts()[0])
        }
        None => Operation::Anything,
    }
}

impl Mutation {
    /// Whether it may call or iterate over an argument, and not only keep or compare it.
    pub fn runs_arguments(self) -> bool {
        use Mutation::*;
        matches!(self, Anything | Rewrite | Extend | ExtendLeft | SetItem | Merge)
    }

    /// What it comes to with this many arguments after the owner. Keywords can be in any order.
    pub fn given(self, arguments: usize, has_keywords: bool) -> Self {
        match self {
            Self::Rewrite => self,
            Self::Merge if arguments > 1 => Self::Anything,
            _ if has_keywords => Self::Anything,
            _ => self,
        }
    }

    /// `argument` is the one after `owner`, the object that is changed.
    pub fn change(self, owner: Obj, argument: Option<Obj>) -> Operation {
        match (self, argument, argument.and_then(Obj::exact_int)) {
            (Self::ListAppend | Self::Append, ..) => Operation::Append,
            (Self::Extend, ..) => Operation::Extend,
            (Self::Prepend, ..) => Operation::Prepend,
            (Self::ExtendLeft, ..) => Operation::ExtendLeft,
            (Self::Rewrite, ..) => Operation::Rewrite,
            (Self::SetItem | Self::DeleteItem, Some(key), _) => {
                item_change(owner, key, self == Self::SetItem)
            }
            (Self::Merge, Some(source), _) => Operation::keys_of(source),
            (Self::ListInsert | Self::Insert, _, Some(index)) => Operation::Insert(index),
            (Self::ListPop | Self::Pop, None, _) => Operation::Remove(-1),
            (Self::ListPop | Self::Pop, _, Some(index)) => Operation::Remove(index),
            (Self::PopLeft, ..) => Operation::Remove(0),
            (Self::Key | Self::Missing, Some(key), _) => Operation::Key(key),
            (Self::TakeAny, None, _) => Operation::TakeAny,
            (Self::HeapPush, ..) => Operation::HeapPush,
            (Self::HeapPop, ..) => Operation::HeapPop,
            _ => Operation::Anything,
        }
    }
}

/// `owner` is a module or a type.
fn effect(owner: &str, name: &str) -> Effect {
    use Effect::*;
    use Mutation::*;
    match (owner, name) {
        ("list", "append") => Mutates(ListAppend),
        ("list", "insert") => Mutates(ListInsert),
        ("list", "pop") => Mutates(ListPop),
        (
            "list" | "collections.deque" | "bytearray" | "dict" | "collections.OrderedDict" | "set",
            "__setitem__" | "__delitem__" | "clear",
        ) => Mutates(match name {
            "__setitem__" => SetItem,
            "__delitem__" => DeleteItem,
            _ => Rewrite,
        }),
        (_, "__getitem__" | "__contains__" | "__len__" | "__iter__" | "__repr__" | "__eq__")
            if matches!(owner, "list" | "dict" | "set" | "tuple" | "str") =>
        {
            Pure
        }
        ("object", "__init__") => Pure,
        // Any other slot of a mutable type may be one that changes it.
        ("list" | "collections.deque" | "bytearray" | "set", _) if name.starts_with("__") => {
            Unknown
        }
        ("list" | "collections.deque" | "bytearray", _) => match name {
            "append" => Mutates(Append),
            "extend" => Mutates(Extend),
            "appendleft" => Mutates(Prepend),
            "extendleft" => Mutates(ExtendLeft),
            "reverse" | "sort" => Mutates(Rewrite),
            "insert" => Mutates(Insert),
            "pop" => Mutates(Pop),
            "popleft" => Mutates(PopLeft),
            "remove" | "rotate" | "resize" | "take_bytes" => Mutates(Anything),
            _ => Reads,
        },
        ("dict" | "collections.OrderedDict" | "collections.defaultdict", _) => match name {
            "get" | "keys" | "values" | "items" | "copy" => Pure,
            "fromkeys" => Reads,
            "pop" | "setdefault" => Mutates(Key),
            "popitem" => Mutates(TakeAny),
            "update" | "move_to_end" => Mutates(Anything),
            _ => Unknown,
        },
        ("set", _) => match name {
            "add" | "discard" | "remove" => Mutates(Key),
            "pop" => Mutates(TakeAny),
            "update" | "difference_update" => Mutates(Merge),
            _ if name.ends_with("update") => Mutates(Anything),
            _ => Reads,
        },
        ("_heapq", "heappush") => Mutates(HeapPush),
        ("_heapq", "heappop" | "heapreplace" | "heappushpop") => Mutates(HeapPop),
        ("_heapq", "heapify") => Mutates(Rewrite),
        ("_bisect", "insort_left" | "insort_right") => Mutates(Anything),
        ("_operator", "setitem") => Mutates(SetItem),
        ("_operator", "delitem") => Mutates(DeleteItem),
        ("_bisect", "bisect_left" | "bisect_right") => Reads,
        (
            "builtins",
            "min" | "max" | "sum" | "sorted" | "any" | "all" | "iter" | "next" | "__build_class__",
        ) => Reads,
        (
            "builtins",
            "abs" | "ascii" | "bin" | "callable" | "chr" | "divmod" | "format" | "getattr"
            | "globals" | "hasattr" | "hash" | "hex" | "id" | "isinstance" | "issubclass" | "len"
            | "oct" | "ord" | "pow" | "repr" | "round",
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

/// How a method writes to its receiver, or a module's function to its first argument, if it does.
pub fn writes(owner: &str, name: &str) -> Option<Mutation> {
    Some(match (effect(owner, name), owner, name) {
        // Where a type has these among its methods, they go on to its slots.
        (_, _, "__setitem__" | "__delitem__") => return None,
        (Effect::Mutates(mutation), ..) => mutation,
        (_, "collections.defaultdict", "__missing__") => Mutation::Missing,
        (_, "_heapq", _)
        | (_, "_collections", "_count_elements")
        | (
            _,
            "array.array",
            "append" | "byteswap" | "clear" | "extend" | "frombytes" | "fromfile" | "fromlist"
            | "fromunicode" | "insert" | "pop" | "remove" | "reverse",
        )
        | (
            _,
            "numpy.ndarray",
            "__setstate__" | "byteswap" | "fill" | "itemset" | "partition" | "put" | "resize"
            | "setfield" | "sort",
        ) => Mutation::Anything,
        _ => return None,
    })
}

/// What calling a class does.
fn construction(class: Class) -> Effect {
    let module = class.native_name().rsplit_once('.').map_or("builtins", |parts| parts.0);
    match module {
        // Its `__init__` is seen at work.
        _ if class.is_python_class() && class.native_base() == known().object => Effect::Pure,
        "builtins" | "itertools" if class.is_iterator() => Effect::Reads,
        "builtins" | "collections" | "decimal" | "datetime" | "types" => Effect::Reads,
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
        Self::plain_key(callee).unwrap_or_else(|| {
            let class = callee.class();
            if class.inherits(known().builtin) {
                callee.definition()
            } else {
                class.object().address() + 1
            }
        })
    }

    /// The same for the usual kinds of callee.
    #[inline(always)]
    pub fn plain_key(callee: Obj) -> Option<usize> {
        let (class, known) = (callee.class(), known());
        if class == known.method_descriptor || class == known.builtin {
            Some(callee.definition())
        } else {
            (class == known.slot_wrapper || callee.as_class().is_some()).then_some(callee.address())
        }
    }

    #[inline(always)]
    pub fn effect(&self, index: usize) -> Option<Effect> {
        self.known.get(index).map(|callee| callee.effect)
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
        Self::is_passive(object) || self.is_inert_actor(object)
    }

    #[inline(always)]
    pub fn is_passive(object: Obj) -> bool {
        !object.class().is_iterator() && !object.class().is_callable()
    }

    #[inline(always)]
    pub fn is_named(&self, index: usize) -> Option<bool> {
        self.known.get(index).map(|callee| callee.name.is_some())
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
        let class = callee.descriptor_class();
        let (owner, name) = (class.c_name(), callee.descriptor_name().string());
        return (effect(owner, &name), Some(format!("{owner}.{name}")));
    }
    if class.c_name() == "method-wrapper" {
        return (Effect::Wraps, None);
    }
    let owner = if class == known.method_descriptor {
        callee.descriptor_class().c_name().to_owned()
    } else if class.inherits(known.builtin) {
        match callee.builtin_self().non_null().map(|owner| (owner, owner.storage())) {
            None => String::new(),
            Some((owner, Storage::Dict(dict))) if owner.is(known.module) => {
                dict.named_string("__name__").unwrap_or_default()
            }
            Some((owner, _)) => owner.as_class().unwrap_or(owner.class()).native_name().to_owned(),
        }
    } else if class.is_python_class() && class.native_base() == known.object {
        return (Effect::Pure, None);
    } else {
        return (Effect::Unknown, Some(class.native_name().to_owned()));
    };
    let name = callee.definition_name();
    let shown = if matches!(&*owner, "builtins" | "") {
        name.to_owned()
    } else {
        format!("{owner}.{name}")
    };
    (effect(&owner, name), Some(shown))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_changes_a_container_is_never_taken_for_a_read() {
        let changing = [
            (
                "list",
                "append extend insert pop remove clear sort reverse __iadd__ __imul__ __init__",
            ),
            (
                "dict",
                "pop popitem setdefault update clear __ior__ __setitem__ __delitem__ __init__",
            ),
            ("set", "add discard remove pop clear update intersection_update __isub__ __iand__"),
            ("collections.deque", "append appendleft extendleft popleft rotate __setitem__"),
            ("bytearray", "append resize take_bytes __iadd__"),
            ("_heapq", "heappush heappop heapify heapreplace heappush_max"),
            ("builtins", "setattr exec"),
            ("an_extension", "get"),
        ];
        for (owner, names) in changing {
            for name in names.split(' ') {
                assert!(
                    matches!(effect(owner, name), Effect::Mutates(_) | Effect::Unknown),
                    "{owner}.{name}"
                );
            }
        }
        assert!(
            effect("dict", "get") == Effect::Pure && effect("builtins", "sorted") == Effect::Reads
        );
    }
}
