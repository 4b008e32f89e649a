//! What the instances of one class have in common.

use ttd_format::object::Kind;

use super::describe::{self, Describe};
use super::{FULL, Heap, Index, Seen, Watchers, pandas, style};
use crate::cpython::{Class, Member, Obj, known};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Instances get ids and their changes are logged.
    Followed(Kind),
    /// Instances are immutable, and logged as their `repr`.
    Value,
    /// There is no safe way to learn of an instance's death, so it is never read.
    Foreign,
}

pub struct Shape {
    pub form: Form,
    /// The class's own entry.
    pub entry: Index,
    /// The program defined it, not a library.
    pub own: bool,
    /// It stands in for a container, so what it holds is captured as deeply.
    pub holds_data: bool,
    /// An instance is its items and no more.
    pub is_bare_container: bool,
    pub describe: Describe,
    /// Whose `__repr__` it has; unbound until it has an instance, by when its decorators have run.
    pub style: Seen,
    pub members: Vec<Member>,
    /// The class's items up to the names of its shared keys.
    pub labels: Vec<Seen>,
    /// How many of the shared keys the log has names for.
    pub named_keys: usize,
    /// How often a store into the class has had it written again.
    pub patches: u32,
    watched: bool,
    /// Stores into its instances' attributes are reported.
    pub is_guarded: bool,
}

impl Shape {
    /// Instances are the program's own, are no more than their attributes, and have been met.
    #[inline(always)]
    pub fn makes_plain_instances(&self) -> bool {
        self.own && self.watched && self.is_guarded && self.form == Form::Followed(Kind::Instance)
    }
}

#[derive(Clone, Copy)]
pub struct ShapeIndex(u32);

#[derive(Default)]
pub struct Shapes {
    all: Vec<Shape>,
    vacant: Vec<u32>,
}

impl Shapes {
    /// Returns the number that a class's entry keeps.
    fn insert(&mut self, shape: Shape) -> u32 {
        match self.vacant.pop() {
            Some(number) => {
                self.all[number as usize - 1] = shape;
                number
            }
            None => {
                self.all.push(shape);
                self.all.len() as u32
            }
        }
    }

    #[inline(always)]
    pub fn get(&self, number: u32) -> Option<&Shape> {
        self.all.get((number as usize).checked_sub(1)?)
    }

    pub fn remove(&mut self, number: u32) {
        self.vacant.push(number);
    }
}

impl std::ops::Index<ShapeIndex> for Shapes {
    type Output = Shape;

    #[inline(always)]
    fn index(&self, index: ShapeIndex) -> &Shape {
        &self.all[index.0 as usize - 1]
    }
}

impl std::ops::IndexMut<ShapeIndex> for Shapes {
    fn index_mut(&mut self, index: ShapeIndex) -> &mut Shape {
        &mut self.all[index.0 as usize - 1]
    }
}

fn kind(class: Class) -> Kind {
    let known = known();
    let kinds = [
        (known.list, Kind::List),
        (known.tuple, Kind::Tuple),
        (known.dict, Kind::Dict),
        (known.set, Kind::Set),
        (known.frozenset, Kind::FrozenSet),
        (known.bytearray, Kind::ByteArray),
        (known.cell, Kind::Cell),
        (known.class, Kind::Class),
        (known.module, Kind::Module),
        (known.int, Kind::Scalar),
        (known.float, Kind::Scalar),
        (known.str, Kind::Scalar),
        (known.bytes, Kind::Scalar),
    ];
    let of_base = |base: Class| match base.c_name() {
        _ if base.is_python_class() => None,
        "collections.deque" => Some(Kind::Deque),
        "frozendict" => Some(Kind::Dict),
        "BaseException" => Some(Kind::Exception),
        "types.SimpleNamespace" => Some(Kind::Instance),
        _ if describe::is_value_type(base) => Some(Kind::Scalar),
        _ => kinds.iter().find(|kind| kind.0 == base).map(|kind| kind.1),
    };
    class.bases().find_map(of_base).unwrap_or(
        if class.native_base() == known.object && !pandas::is_table(class) {
            Kind::Instance
        } else {
            Kind::Other
        },
    )
}

/// Extension types are left alone, since some, such as Cython's, test their own deallocator.
fn can_be_watched(base: Class, Watchers { library_of, .. }: Watchers) -> bool {
    let is_standard = |library: String| {
        library.contains("/lib-dynload/") || Some(library) == library_of(known().object)
    };
    !base.is_heap_type() && !base.c_name().contains('.')
        || describe::is_known_extension(base)
        || library_of(base).is_some_and(is_standard)
}

/// The members of C bases, then the `__slots__` of Python ones.
fn members(class: Class, kind: Kind) -> (Vec<Member>, usize) {
    let known = known();
    let mut bases: Vec<Class> = class.bases().collect();
    bases.reverse();
    let (slotted, native): (Vec<Class>, Vec<Class>) =
        bases.iter().partition(|base| base.is_python_class() && base.has_slots());
    let mut members = if kind == Kind::Exception { Member::EXCEPTION.to_vec() } else { Vec::new() };
    // The members of these lead into the interpreter's machinery.
    let machinery = [
        known.class,
        known.function,
        known.builtin,
        known.code,
        known.frame,
        known.generator,
        known.coroutine,
        known.async_generator,
    ];
    let is_descriptor = class.c_name().ends_with("_descriptor") || class.c_name() == "traceback";
    if !is_descriptor && !native.iter().any(|base| machinery.contains(base)) {
        members.extend(native.iter().flat_map(|base| base.members()));
    }
    members.extend(describe::computed_members(class).iter().copied().map(Member::computed));
    let built_in = members.len();
    members.extend(slotted.iter().flat_map(|base| base.members()));
    (members, built_in)
}

impl Heap {
    #[inline(always)]
    pub(super) fn shape_of(&mut self, class: Class) -> ShapeIndex {
        let index = self.class_entry(class);
        self.shape_at(index)
    }

    #[inline(always)]
    pub(super) fn shape_at(&self, class: Index) -> ShapeIndex {
        ShapeIndex(self.entries[class].shape)
    }

    #[inline(always)]
    pub(super) fn class_entry(&mut self, class: Class) -> Index {
        self.find(class.object()).unwrap_or_else(|| self.add_class(class))
    }

    /// Whether it is of an extension's type, whose instances the log cannot read.
    pub fn is_foreign(&mut self, object: Obj) -> bool {
        let shape = self.shape_of(object.class());
        self.shapes[shape].form == Form::Foreign
    }

    #[cold]
    fn add_class(&mut self, class: Class) -> Index {
        (self.watchers.watch_deaths)(known().class);
        let entry = self.add(class.object(), Kind::Class, FULL);
        let (kind, base) = (kind(class), class.native_base());
        let (members, built_in) = members(class, kind);
        let in_name =
            || class.c_name().rsplit_once('.').map_or("builtins", |parts| parts.0).to_owned();
        let module =
            class.dict().and_then(|dict| dict.named_string("__module__")).unwrap_or_else(in_name);
        let mut labels = vec![self.label(class.short_name()); 2];
        labels.extend([self.label(&module), Seen::UNBOUND, Seen::int(built_in)]);
        labels.extend(members.iter().map(|member| self.label(member.name)));
        let form = match kind {
            _ if describe::is_value_type(class) => Form::Value,
            _ if can_be_watched(base, self.watchers) => Form::Followed(kind),
            _ => Form::Foreign,
        };
        let shape = Shape {
            form,
            entry,
            own: class.is_python_class() && self.own_modules.contains(&module),
            holds_data: !matches!(kind, Kind::Instance | Kind::Other | Kind::Scalar | Kind::Module)
                || describe::holds_data(class),
            is_bare_container: class.has_no_attributes()
                && members.is_empty()
                && matches!(kind, Kind::List | Kind::Tuple | Kind::Dict | Kind::Set),
            describe: describe::choose(class),
            style: Seen::UNBOUND,
            members,
            labels,
            named_keys: 0,
            patches: 0,
            watched: false,
            is_guarded: false,
        };
        self.entries[entry].shape = self.shapes.insert(shape);
        entry
    }

    /// The form of a class that has an instance, whose death is watched for from here on.
    #[inline(always)]
    pub(super) fn watch_instances(&mut self, class: Class, shape: ShapeIndex) -> Form {
        if !self.shapes[shape].watched {
            self.meet_first_instance(class, shape);
        }
        self.shapes[shape].form
    }

    /// Finds whose `__repr__` a class has, if it has an instance.
    pub(super) fn restyle(&mut self, class: Class, shape: ShapeIndex) {
        if self.shapes[shape].watched {
            self.shapes[shape].style =
                style::of(class).map_or(Seen::UNBOUND, |style| self.label(&style));
        }
    }

    /// The log is about to have the attributes of one of the class's instances.
    #[inline(always)]
    pub(super) fn watch_attributes(&mut self, class: Class, shape: ShapeIndex) {
        if !std::mem::replace(&mut self.shapes[shape].is_guarded, true)
            && (!class.has_no_attributes() || class == known().cell)
        {
            (self.watchers.watch_attributes)(class);
        }
    }

    #[cold]
    fn meet_first_instance(&mut self, class: Class, shape: ShapeIndex) {
        self.shapes[shape].watched = true;
        self.restyle(class, shape);
        let shape = &mut self.shapes[shape];
        if matches!(shape.form, Form::Followed(_)) && !(self.watchers.watch_deaths)(class) {
            shape.form = Form::Foreign;
        }
        let entry = shape.entry;
        self.entries[entry].flags.comparable = false;
        self.enqueue(entry);
    }
}
