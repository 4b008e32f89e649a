//! Type objects, and where their instances keep attributes.

use pyo3::ffi;

use super::containers::{Keys, Values};
use super::global::Adapted;
use super::layout::*;
use super::object::{c_text, read, slice};
use super::symbols::{find, symbols};
use super::{Dict, Obj, Owned, quietly};

const INLINE_VALUES: u64 = 1 << 2;
const MANAGED_DICT: u64 = 1 << 4;
const HEAP_TYPE: u64 = 1 << 9;
const HAVE_GC: u64 = 1 << 14;
const ABSTRACT: u64 = 1 << 20;
pub(super) const INT_SUBCLASS: u64 = 1 << 24;
const LIST_SUBCLASS: u64 = 1 << 25;
pub(super) const TUPLE_SUBCLASS: u64 = 1 << 26;
pub(super) const BYTES_SUBCLASS: u64 = 1 << 27;
pub(super) const STR_SUBCLASS: u64 = 1 << 28;
pub(super) const DICT_SUBCLASS: u64 = 1 << 29;
const TYPE_SUBCLASS: u64 = 1 << 31;

const MEMBER_SIZE: usize = 40;
const T_OBJECT: i32 = 6;
const T_OBJECT_EX: i32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Class(pub(super) Obj);

/// The words of a type object that stand-ins read or replace.
#[derive(Clone, Copy)]
#[repr(usize)]
pub enum TypeSlot {
    BasicSize = TYPE_BASICSIZE,
    ItemSize = TYPE_ITEMSIZE,
    Dealloc = TYPE_DEALLOC,
    AsNumber = TYPE_AS_NUMBER,
    AsSequence = TYPE_AS_SEQUENCE,
    AsMapping = TYPE_AS_MAPPING,
    AsBuffer = TYPE_AS_BUFFER,
    Hash = TYPE_HASH,
    SetAttribute = TYPE_SETATTRO,
    Methods = TYPE_METHODS,
    Clear = TYPE_CLEAR,
    DescrGet = TYPE_DESCR_GET,
    DescrSet = TYPE_DESCR_SET,
    Init = TYPE_INIT,
    Alloc = TYPE_ALLOC,
    New = TYPE_NEW,
    Finalize = TYPE_FINALIZE,
}

/// An attribute at a fixed offset: a `__slots__` entry, or a member of a C struct.
#[derive(Clone, Copy)]
pub struct Member {
    /// Good for as long as the class that declares the member lives.
    pub name: &'static str,
    offset: usize,
}

impl Member {
    pub const EXCEPTION: [Self; 3] = [
        Self { name: "args", offset: EXCEPTION_ARGS },
        Self { name: "__cause__", offset: EXCEPTION_CAUSE },
        Self { name: "__context__", offset: EXCEPTION_CONTEXT },
    ];

    /// One that has no place in the instance, and is worked out whenever that is read.
    pub const fn computed(name: &'static str) -> Self {
        Self { name, offset: 0 }
    }

    #[inline(always)]
    pub fn is_computed(self) -> bool {
        self.offset == 0
    }

    #[inline(always)]
    pub fn of(self, instance: Obj) -> Obj {
        instance.read(self.offset)
    }

    pub fn offset(self) -> u32 {
        self.offset as u32
    }

    /// Whether `descriptor` is the one that stores into this member.
    pub fn is_set_by(self, descriptor: Obj) -> bool {
        const READ_ONLY: i32 = 1;
        descriptor.is(known().member_descriptor) && {
            let definition: usize = descriptor.read(DESCRIPTOR_DEFINITION);
            read::<usize>(definition + 16) == self.offset
                && read::<i32>(definition + 24) & READ_ONLY == 0
        }
    }
}

/// Where an instance's `__dict__` attributes are.
pub enum Storage {
    Nowhere,
    /// Beside the object, under its class's shared keys.
    Inline(Values),
    Dict(Dict),
}

impl Obj {
    #[inline(always)]
    pub fn as_class(self) -> Option<Class> {
        (self.class().flags() & TYPE_SUBCLASS != 0).then_some(Class(self))
    }

    /// For an object that is known to be one. Panics if it is not.
    #[inline(always)]
    pub fn expect_class(self) -> Class {
        self.as_class().expect("a class")
    }

    /// Whether its class has one of the `_SUBCLASS` flags.
    #[inline(always)]
    pub(super) fn is_any(self, subclass: u64) -> bool {
        self.class().flags() & subclass != 0
    }

    #[inline(always)]
    pub fn is_any_list(self) -> bool {
        self.class().flags() & LIST_SUBCLASS != 0
    }

    /// `offset` is that of a [`Member`] of its class.
    #[inline(always)]
    pub fn member_at(self, offset: u32) -> Obj {
        self.read(offset as usize)
    }

    /// Finds the attributes without making a dict for them.
    #[inline(always)]
    pub fn storage(self) -> Storage {
        let class = self.class();
        let dict = |address: usize| match Obj::at(address) {
            Obj::NULL => Storage::Nowhere,
            dict => Storage::Dict(Dict(dict)),
        };
        if class.flags() & MANAGED_DICT == 0 {
            let offset: isize = class.0.read(TYPE_DICTOFFSET);
            return if offset == 0 {
                Storage::Nowhere
            } else {
                dict(self.read(self.dict_offset(offset)))
            };
        }
        let managed: usize = read(self.address() - 24);
        match layout().inline_values {
            InlineValues::TaggedPointer if managed & 1 == 1 => Storage::Inline(Values(managed + 1)),
            _ if managed != 0 => dict(managed),
            InlineValues::OwnPointer => match read(self.address() - 32) {
                0 => Storage::Nowhere,
                values => Storage::Inline(Values(values)),
            },
            InlineValues::TaggedPointer => Storage::Nowhere,
            InlineValues::AfterHeader | InlineValues::AfterBase => {
                let values = class.embedded_values().and_then(|start| self.valid_values(start));
                values.map_or(Storage::Nowhere, Storage::Inline)
            }
        }
    }

    #[inline(always)]
    fn valid_values(self, start: u16) -> Option<Values> {
        let values = self.address() + usize::from(start);
        (read::<u8>(values + 3) != 0).then_some(Values(values))
    }

    /// A slot of the values that its class embeds at `start`, unless they have moved to a dict.
    #[inline(always)]
    pub fn embedded_value(self, start: u16, slot: u16) -> Option<Obj> {
        let values =
            self.valid_values(start).filter(|_| read::<usize>(self.address() - 24) == 0)?;
        values.embedded(slot.into())
    }

    /// What the instance itself holds under an ASCII name, or null.
    pub fn stored_attribute(self, name: &str) -> Obj {
        match self.storage() {
            Storage::Nowhere => Obj::NULL,
            Storage::Dict(dict) => dict.named(name),
            Storage::Inline(values) => self
                .class()
                .shared_keys()
                .and_then(|keys| keys.named(name))
                .map_or(Obj::NULL, |slot| values.get(slot)),
        }
    }

    /// The address of the C function behind a slot wrapper.
    pub fn wrapped(self) -> Option<usize> {
        self.is(known().slot_wrapper).then(|| self.read(WRAPPER_IMPLEMENTATION))
    }

    /// Whether it does just what `object.__getattribute__` does.
    pub fn wraps_usual_lookup(self) -> bool {
        let usual = || known().object.own_dict()?.named("__getattribute__").non_null()?.wrapped();
        self.wrapped().is_some_and(|function| Some(function) == usual())
    }

    /// A negative `tp_dictoffset` counts from the end of an object of varying size.
    fn dict_offset(self, offset: isize) -> usize {
        if offset > 0 {
            return offset as usize;
        }
        let items = self.read::<isize>(SIZE).unsigned_abs() * self.class().slot(TYPE_ITEMSIZE);
        (self.class().slot(TYPE_BASICSIZE) + items).next_multiple_of(8).wrapping_add_signed(offset)
    }
}

impl Class {
    #[inline(always)]
    pub fn object(self) -> Obj {
        self.0
    }

    #[inline(always)]
    pub(super) fn slot(self, offset: usize) -> usize {
        self.0.read(offset)
    }

    #[inline(always)]
    pub fn word(self, slot: TypeSlot) -> usize {
        self.slot(slot as usize)
    }

    /// # Safety
    /// `F` must be the slot's type, in an `Option` if it may be null.
    pub unsafe fn function<F: Copy>(self, slot: TypeSlot) -> F {
        self.0.read(slot as usize)
    }

    /// Returns what the slot held.
    ///
    /// # Safety
    /// As for [`Self::function`], and `replacement` must do what is expected of the slot.
    pub unsafe fn replace<F: Copy>(self, slot: TypeSlot, replacement: F) -> F {
        let original = self.0.read(slot as usize);
        self.0.write(slot as usize, replacement);
        original
    }

    #[inline(always)]
    fn flags(self) -> u64 {
        self.0.read(TYPE_FLAGS)
    }

    #[inline(always)]
    pub fn is_heap_type(self) -> bool {
        self.flags() & HEAP_TYPE != 0
    }

    #[inline(always)]
    pub fn is_abstract(self) -> bool {
        self.flags() & ABSTRACT != 0
    }

    #[inline(always)]
    pub fn is_collected(self) -> bool {
        self.flags() & HAVE_GC != 0
    }

    /// Made by a `class` statement, or by C code that adds no deallocator.
    #[inline(always)]
    pub fn is_python_class(self) -> bool {
        self.slot(TYPE_DEALLOC) == known().subtype_dealloc
    }

    /// Where an instance's attributes start, if they are part of it, as they can be from 3.13.
    #[inline(always)]
    pub fn embedded_values(self) -> Option<u16> {
        let start = match layout().inline_values {
            InlineValues::OwnPointer | InlineValues::TaggedPointer => return None,
            InlineValues::AfterHeader => 16,
            InlineValues::AfterBase => self.slot(TYPE_BASICSIZE),
        };
        start.try_into().ok().filter(|_| self.flags() & INLINE_VALUES != 0)
    }

    /// Whether instances have neither a dict nor members.
    pub fn has_no_attributes(self) -> bool {
        !self.is_python_class()
            && self.flags() & MANAGED_DICT == 0
            && self.slot(TYPE_DICTOFFSET) == 0
            && self.slot(TYPE_MEMBERS) == 0
    }

    pub fn has_slots(self) -> bool {
        // `ht_slots` follows `ht_name`.
        self.is_heap_type() && self.slot(layout().class_name + 8) != 0
    }

    pub fn is_iterator(self) -> bool {
        self.slot(TYPE_ITERNEXT) != 0
    }

    pub fn is_callable(self) -> bool {
        self.slot(TYPE_CALL) != 0
    }

    /// The type and those whose layout it extends, ending with `object`.
    pub fn bases(self) -> impl Iterator<Item = Class> {
        std::iter::successors(Some(self), |class| {
            class.0.read::<Obj>(TYPE_BASE).non_null().map(Class)
        })
    }

    pub fn inherits(self, base: Class) -> bool {
        self.bases().any(|class| class == base)
    }

    /// The nearest base implemented in C.
    pub fn native_base(self) -> Class {
        self.bases().find(|class| !class.is_python_class()).unwrap_or(known().object)
    }

    /// `tp_name`, which for a type written in C includes its module.
    pub fn c_name(&self) -> &str {
        c_text(self.slot(TYPE_NAME))
    }

    /// The `tp_name` of [`Self::native_base`], which this class keeps alive.
    pub fn native_name(&self) -> &str {
        c_text(self.native_base().slot(TYPE_NAME))
    }

    /// Its `__name__`, as far as `tp_name` tells it.
    pub fn short_name(&self) -> &str {
        self.c_name().rsplit('.').next().unwrap_or_default()
    }

    /// A heap type's name and qualified name.
    pub fn names(self) -> Option<[Obj; 2]> {
        self.is_heap_type()
            .then(|| [layout().class_name, layout().class_qualname].map(|at| self.0.read(at)))
    }

    pub fn mro(self) -> Obj {
        self.0.read(TYPE_MRO)
    }

    /// The classes of its `__mro__`; none once the collector has cleared it.
    pub fn resolution_order(&self) -> &[Class] {
        let classes =
            Some(self.0.held(TYPE_MRO)).filter(|mro| !mro.is_null()).map_or_default(Obj::tuple);
        slice(classes.as_ptr() as usize, classes.len())
    }

    /// A heap type's own attributes.
    pub fn dict(self) -> Option<Dict> {
        self.0.read::<Obj>(TYPE_DICT).non_null().filter(|_| self.is_heap_type()).map(Dict)
    }

    /// The own attributes of any type, a built-in one included.
    pub fn own_dict(self) -> Option<Dict> {
        // SAFETY: the rule; the call cannot fail, and the interpreter keeps the dict alive.
        let of_built_in = || unsafe { Owned::new(symbols().type_dict?(self.0)) }.map(|dict| *dict);
        self.0.read::<Obj>(TYPE_DICT).non_null().or_else(of_built_in).map(Dict)
    }

    #[inline(always)]
    pub fn shared_keys(self) -> Option<Keys> {
        self.is_heap_type().then(|| Keys(self.slot(layout().class_keys))).filter(|keys| keys.0 != 0)
    }

    /// Changes, or becomes 0, whenever the type or a base of it does.
    #[inline(always)]
    pub fn version(self) -> u32 {
        self.0.read(TYPE_VERSION_TAG)
    }

    /// The object members that this type itself declares.
    pub fn members(self) -> impl Iterator<Item = Member> {
        let first = self.slot(TYPE_MEMBERS);
        (0..)
            .map(move |index| first + index * MEMBER_SIZE)
            .take_while(move |&definition| first != 0 && read::<usize>(definition) != 0)
            .filter(|&definition| matches!(read(definition + 8), T_OBJECT | T_OBJECT_EX))
            .map(|definition| Member {
                name: c_text(read(definition)),
                offset: read(definition + 16),
            })
            .filter(|member| !matches!(member.name, "__dict__" | "__weakref__"))
    }

    /// The class attribute that an exact `str` names, or null.
    pub fn lookup(self, name: Obj) -> Obj {
        // SAFETY: the rule; the lookup neither fails nor binds descriptors.
        unsafe { (symbols().type_lookup)(self.0, name) }
    }

    /// An attribute of a type written in C, such as a method descriptor.
    pub fn own_attribute(self, name: &std::ffi::CStr) -> Option<Owned> {
        // SAFETY: the rule; such a type's attributes run no Python code.
        quietly(|| Owned::new(unsafe { ffi::PyObject_GetAttrString(self.0.0, name.as_ptr()) }))
    }

    pub fn is_descriptor(self) -> bool {
        self.slot(TYPE_DESCR_GET) != 0
    }

    /// What the class or a base has under a name, as it is there.
    pub fn inherited_attribute(self, name: &std::ffi::CStr) -> Option<Obj> {
        // SAFETY: the GIL is held.
        let name = quietly(|| Owned::new(unsafe { ffi::PyUnicode_FromString(name.as_ptr()) }))?;
        quietly(|| self.lookup(*name)).non_null()
    }

    pub fn is_data_descriptor(self) -> bool {
        self.slot(TYPE_DESCR_SET) != 0
    }

    pub fn subclasses(self) -> Vec<Class> {
        // SAFETY: the rule; `type.__subclasses__` is built in. A subclass outlives the list.
        let list = quietly(|| unsafe {
            let name = c"__subclasses__".as_ptr();
            Owned::new(ffi::PyObject_CallMethod(known().class.0.0, name, c"(O)".as_ptr(), self.0.0))
        });
        list.iter().flat_map(|list| list.list()).copied().map(Class).collect()
    }

    /// Takes the type out of its base's `__subclasses__()`, which skips dead weak references.
    pub fn unlist(self) {
        // SAFETY: the rule; a reference with no callback is the one that the base holds.
        quietly(|| unsafe {
            let reference = Owned::new(ffi::PyWeakref_NewRef(self.0.0, std::ptr::null_mut()))?;
            symbols().clear_weak_reference.map(|clear| clear(*reference))
        });
    }
}

macro_rules! known {
    ($($field:ident: $symbol:literal,)*) => {
        /// The interpreter's own types and singletons.
        pub struct Known {
            $(pub $field: Class,)*
            pub none: Obj,
            pub truth: Obj,
            pub(super) subtype_dealloc: usize,
            pub(super) init_name: Obj,
        }

        pub(super) fn find_known() -> Result<(), super::Unsupported> {
            // SAFETY: each symbol is a static object, and the GIL is held.
            KNOWN.set(unsafe {
                Known {
                    $($field: find(&[$symbol])?,)*
                    none: Obj(ffi::Py_None()),
                    truth: Obj(ffi::Py_True()),
                    init_name: Obj(ffi::PyUnicode_InternFromString(c"__init__".as_ptr())),
                    // `ExceptionGroup` is made the way that a `class` statement makes a type.
                    subtype_dealloc: {
                        let name = c"ExceptionGroup".as_ptr();
                        let group = Obj(ffi::PyDict_GetItemString(ffi::PyEval_GetBuiltins(), name)).non_null();
                        group.ok_or(super::Unsupported::Symbol("ExceptionGroup"))?.read(TYPE_DEALLOC)
                    },
                }
            });
            Ok(())
        }
    };
}

known! {
    object: c"PyBaseObject_Type",
    class: c"PyType_Type",
    int: c"PyLong_Type",
    bool: c"PyBool_Type",
    float: c"PyFloat_Type",
    str: c"PyUnicode_Type",
    complex: c"PyComplex_Type",
    ellipsis: c"PyEllipsis_Type",
    bytes: c"PyBytes_Type",
    bytearray: c"PyByteArray_Type",
    list: c"PyList_Type",
    tuple: c"PyTuple_Type",
    dict: c"PyDict_Type",
    ordered_dict: c"PyODict_Type",
    set: c"PySet_Type",
    frozenset: c"PyFrozenSet_Type",
    slice: c"PySlice_Type",
    range: c"PyRange_Type",
    cell: c"PyCell_Type",
    module: c"PyModule_Type",
    function: c"PyFunction_Type",
    method: c"PyMethod_Type",
    builtin: c"PyCFunction_Type",
    method_descriptor: c"PyMethodDescr_Type",
    member_descriptor: c"PyMemberDescr_Type",
    slot_wrapper: c"PyWrapperDescr_Type",
    generator: c"PyGen_Type",
    coroutine: c"PyCoro_Type",
    async_generator: c"PyAsyncGen_Type",
    code: c"PyCode_Type",
    frame: c"PyFrame_Type",
    traceback: c"PyTraceBack_Type",
    memory_view: c"PyMemoryView_Type",
    getset_descriptor: c"PyGetSetDescr_Type",
}

static KNOWN: Adapted<Known> = Adapted::new();

#[inline(always)]
pub fn known() -> &'static Known {
    KNOWN.get()
}
