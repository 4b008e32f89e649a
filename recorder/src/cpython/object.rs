//! Borrowed and owned references to any Python object.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Deref;

use pyo3::ffi::{self, PyObject};

use super::layout::*;
use super::{Class, CodeObj, known, quietly};
use crate::sys::memory;

const TYPE: usize = 8;

/// A borrowed reference, or null.
///
/// A method that is named for a type, such as [`Self::list`], is for an object that the caller has
/// found to be of that type. Checkpoints cannot afford to ask twice, so only debug builds do. A
/// slice borrows from the handle, and so from the [`Owned`] that the handle belongs to, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Obj(pub(super) *mut PyObject);

impl Obj {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn of<T>(bound: &pyo3::Bound<'_, T>) -> Self {
        Self(bound.as_ptr())
    }

    pub fn bind(self, python: pyo3::Python<'_>) -> pyo3::Bound<'_, pyo3::PyAny> {
        // SAFETY: the rule; the handle is not null, and the new reference is counted.
        unsafe { pyo3::Bound::from_borrowed_ptr(python, self.0) }
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    #[inline(always)]
    pub fn non_null(self) -> Option<Self> {
        (!self.is_null()).then_some(self)
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0 as usize
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *mut PyObject {
        self.0
    }

    /// # Safety
    /// `pointer` must be null or point to an object, and the handle be used only while that lives.
    #[inline(always)]
    pub unsafe fn from_ptr(pointer: *mut PyObject) -> Self {
        Self(pointer)
    }

    /// # Safety
    /// As for [`Self::from_ptr`].
    #[inline(always)]
    pub unsafe fn from_address(address: usize) -> Self {
        Self::at(address)
    }

    #[inline(always)]
    pub(super) fn at(address: usize) -> Self {
        Self(address as *mut PyObject)
    }

    /// # Safety
    /// The object's struct must have a `T` at `offset`.
    #[inline(always)]
    pub unsafe fn field<T: Copy>(self, offset: usize) -> T {
        self.read(offset)
    }

    /// # Safety
    /// The object's struct must have a `T` at `offset`, for which the interpreter can bear `value`.
    #[inline(always)]
    pub unsafe fn set_field<T: Copy>(self, offset: usize, value: T) {
        self.write(offset, value);
    }

    #[inline(always)]
    pub(super) fn read<T: Copy>(self, offset: usize) -> T {
        read(self.address().wrapping_add(offset))
    }

    /// A reference that this object holds, and so keeps alive.
    #[inline(always)]
    pub(super) fn held(&self, offset: usize) -> &Obj {
        &slice(self.address() + offset, 1)[0]
    }

    #[inline(always)]
    pub(super) fn write<T: Copy>(self, offset: usize, value: T) {
        write(self.address().wrapping_add(offset), value);
    }

    #[inline(always)]
    pub fn class(self) -> Class {
        Class(self.read(TYPE))
    }

    #[inline(always)]
    pub fn is(self, class: Class) -> bool {
        self.class() == class
    }

    /// The low half of the count, which every version keeps in the same place.
    #[inline(always)]
    pub fn references(self) -> u32 {
        self.read(0)
    }

    /// `ob_size`: the length of a list, tuple, deque, `bytes` or `bytearray`.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.read::<isize>(SIZE).max(0) as usize
    }

    #[inline(always)]
    pub fn retain(self) -> Owned {
        // An immortal object's count reads as negative, and stays as it is.
        let count: i32 = self.read(0);
        if count >= 0 {
            self.write(0, count.wrapping_add(1));
        }
        Owned(self)
    }

    #[inline(always)]
    pub fn cell_content(self) -> Obj {
        debug_assert!(self.is(known().cell));
        self.read(CELL_CONTENT)
    }

    #[inline(always)]
    pub fn function_code(self) -> CodeObj {
        debug_assert!(self.is(known().function));
        self.read(FUNCTION_CODE)
    }

    /// How many defaults a function has, by position and by keyword.
    #[inline(always)]
    pub fn function_default_counts(self) -> [usize; 2] {
        let count = |offset| self.read::<Obj>(offset).non_null().filter(|&all| all != known().none);
        [
            count(FUNCTION_DEFAULTS).map_or(0, Obj::size),
            count(FUNCTION_KWDEFAULTS).map_or(0, |all| all.read(DICT_USED)),
        ]
    }

    pub fn function_globals(self) -> Obj {
        // It is the first field.
        self.read(SIZE)
    }

    /// What a weak reference points to, unless that has died.
    pub fn weak_target(self) -> Option<Obj> {
        let target = self.read::<Obj>(SIZE).non_null()?;
        (target != known().none && target.references() != 0).then_some(target)
    }

    pub fn function_qualname(self) -> Obj {
        self.read(FUNCTION_QUALNAME)
    }

    #[inline(always)]
    pub fn function_closure(self) -> Obj {
        self.read(FUNCTION_CLOSURE)
    }

    pub fn generator_qualname(self) -> Obj {
        self.read(layout().generator_qualname)
    }

    #[inline(always)]
    pub fn method_function(self) -> Obj {
        debug_assert!(self.class().inherits(known().method));
        self.read(METHOD_FUNCTION)
    }

    /// The object that a built-in function is bound to: its module, a receiver, or null.
    #[inline(always)]
    pub fn builtin_self(self) -> Obj {
        self.read(BUILTIN_SELF)
    }

    /// The address of a built-in function's or method descriptor's C definition.
    #[inline(always)]
    pub fn definition(self) -> usize {
        let is_descriptor = self.is(known().method_descriptor);
        self.read(if is_descriptor { DESCRIPTOR_DEFINITION } else { BUILTIN_DEFINITION })
    }

    /// The address of a built-in function's C function.
    pub fn implementation(self) -> usize {
        read(self.read::<usize>(BUILTIN_DEFINITION) + size_of::<usize>())
    }

    /// The name of a module that is written in C, and the address of its functions' definitions.
    pub fn module_definition(self) -> Option<(&'static str, usize)> {
        let module = self.non_null().filter(|module| module.is(known().module))?;
        // SAFETY: the rule; a module's definition is static.
        let definition = unsafe { ffi::PyModule_GetDef(module.0).as_ref() }?;
        let name = Some(definition.m_name as usize).filter(|&name| name != 0)?;
        Some((c_text(name), definition.m_methods as usize))
    }

    /// The object whose memory a `memoryview` shows, unless the view has been released.
    pub fn viewed_object(self) -> Option<Obj> {
        const RELEASED: c_int = 1;
        debug_assert!(self.is(known().memory_view));
        let is_open = self.read::<c_int>(VIEW_FLAGS) & RELEASED == 0;
        self.read::<Obj>(VIEW_OBJECT).non_null().filter(|_| is_open)
    }

    pub fn definition_name(&self) -> &str {
        c_text(read(self.definition()))
    }

    /// The slot wrapper of a `method-wrapper`, and the object that it is bound to.
    pub fn wrapper_parts(self) -> [Obj; 2] {
        self.read(SIZE)
    }

    pub fn descriptor_class(self) -> Class {
        Class(self.read(DESCRIPTOR_CLASS))
    }

    pub fn descriptor_name(self) -> Obj {
        self.read(DESCRIPTOR_NAME)
    }

    /// The value that an async generator yields, without the interpreter's wrapper.
    pub fn unwrap_yielded(self) -> Obj {
        let is_wrapped = self.class().c_name() == "async_generator_wrapped_value";
        if is_wrapped { self.read(SIZE) } else { self }
    }

    /// The offset of a `datetime.timezone`, and its name or null.
    pub fn timezone_parts(self) -> [Obj; 2] {
        self.read(SIZE)
    }

    /// The start, stop and step of a `slice` or a `range`.
    pub fn slice_parts(self) -> [Obj; 3] {
        self.read(SIZE)
    }

    /// The hash, if it can be had without running Python code.
    #[inline]
    pub fn plain_hash(self) -> Option<isize> {
        if self.is(known().str) && self.cached_hash() != -1 {
            return Some(self.cached_hash());
        }
        // SAFETY: the rule; such a hash runs only C and cannot fail.
        self.hashes_plainly(4).then(|| unsafe { ffi::PyObject_Hash(self.0) })
    }

    fn hashes_plainly(self, depth: u32) -> bool {
        let (known, hash) = (known(), self.class().slot(TYPE_HASH));
        if hash == known.tuple.slot(TYPE_HASH) {
            return depth > 0 && self.tuple().iter().all(|item| item.hashes_plainly(depth - 1));
        }
        [known.int, known.str, known.object, known.float, known.bytes, known.none.class()]
            .iter()
            .any(|class| class.slot(TYPE_HASH) == hash)
    }

    /// Calls the type's C `repr`. The caller knows that it runs no Python code.
    pub fn c_repr(self, class: Class) -> Option<Owned> {
        let repr: ffi::reprfunc = class.0.read(TYPE_REPR);
        // SAFETY: the rule; `self` is an instance of `class`.
        quietly(|| Owned::new(unsafe { repr(self.0) }))
    }

    /// An attribute as a C type defines it, whatever a subclass has put in its place.
    pub fn c_attribute(self, class: Class, name: &CStr) -> Option<Owned> {
        // SAFETY: the rule; `self` is an instance of `class`, whose descriptor is written in C.
        quietly(|| unsafe {
            let descriptor = class.own_attribute(name)?;
            let get: Option<ffi::descrgetfunc> = descriptor.class().0.read(TYPE_DESCR_GET);
            Owned::new(get?(descriptor.0.0, self.0, class.0.0))
        })
    }

    /// An attribute as the nearest base written in C defines it. The getter must take no reference
    /// to the object, which may be dying.
    pub fn native_attribute(self, name: &CStr) -> Option<Owned> {
        self.c_attribute(self.class().native_base(), name)
    }

    /// Shows `visit` each object that this one refers to, until it returns false.
    pub fn referents<F: FnMut(Obj) -> bool>(self, mut visit: F) {
        unsafe extern "C" fn relay<F: FnMut(Obj) -> bool>(
            object: *mut PyObject,
            visit: *mut c_void,
        ) -> c_int {
            // SAFETY: `visit` is the closure below, which outlives the traversal.
            c_int::from(!object.is_null() && !unsafe { (*visit.cast::<F>())(Obj(object)) })
        }
        let traverse: Option<ffi::traverseproc> = self.class().0.read(TYPE_TRAVERSE);
        if let Some(traverse) = traverse.filter(|_| self.class().is_collected()) {
            // SAFETY: the rule; a traversal has no effects.
            unsafe { traverse(self.0, relay::<F>, (&raw mut visit).cast()) };
        }
    }

    /// An attribute of `sys`, or null.
    pub fn from_sys(name: &CStr) -> Obj {
        // SAFETY: the rule; the result is borrowed from `sys`.
        Obj(unsafe { ffi::PySys_GetObject(name.as_ptr()) })
    }
}

/// A strong reference.
#[repr(transparent)]
pub struct Owned(Obj);

impl Owned {
    /// Takes over the result of a C call, which is null on failure.
    pub(super) fn new(pointer: *mut PyObject) -> Option<Self> {
        Obj(pointer).non_null().map(Self)
    }

    /// # Safety
    /// `object` must be null, or a reference that the caller owns and gives up.
    #[inline(always)]
    pub unsafe fn take_over(object: Obj) -> Option<Self> {
        Self::new(object.0)
    }

    pub fn from_int(number: i64) -> Option<Self> {
        // SAFETY: the GIL is held.
        Self::new(unsafe { ffi::PyLong_FromLongLong(number) })
    }

    #[inline(always)]
    pub fn leak(self) -> Obj {
        std::mem::ManuallyDrop::new(self).0
    }

    pub fn bytes(data: &[u8]) -> Option<Self> {
        // SAFETY: the rule; the data is copied.
        Self::new(unsafe { ffi::PyBytes_FromStringAndSize(data.as_ptr().cast(), data.len() as _) })
    }

    pub fn tuple(items: impl IntoIterator<Item = Owned>) -> Option<Self> {
        let items: Vec<Owned> = items.into_iter().collect();
        // SAFETY: the GIL is held, and every item is set before the tuple is used.
        let tuple = Self::new(unsafe { ffi::PyTuple_New(items.len() as isize) })?;
        for (index, item) in items.into_iter().enumerate() {
            // SAFETY: the tuple is new and the index within it; it takes the reference over.
            unsafe { ffi::PyTuple_SetItem(tuple.0.0, index as isize, item.leak().0) };
        }
        Some(tuple)
    }
}

impl Deref for Owned {
    type Target = Obj;

    #[inline(always)]
    fn deref(&self) -> &Obj {
        &self.0
    }
}

impl Drop for Owned {
    #[inline(always)]
    fn drop(&mut self) {
        match self.0.read::<i32>(0) {
            // SAFETY: the reference is ours.
            ..=1 => unsafe { ffi::Py_DecRef(self.0.0) },
            count => self.0.write(0, count - 1),
        }
    }
}

#[inline(always)]
pub(super) fn read<T: Copy>(address: usize) -> T {
    // SAFETY: the rule, with an offset from `layout`.
    unsafe { memory::read(address) }
}

#[inline(always)]
pub(super) fn write<T: Copy>(address: usize, value: T) {
    // SAFETY: the rule, with an offset from `layout`.
    unsafe { memory::write(address, value) }
}

#[inline(always)]
pub(super) fn slice<'a, T>(address: usize, length: usize) -> &'a [T] {
    // SAFETY: the rule; the length is the object's own.
    unsafe { memory::slice(address, length) }
}

pub(super) fn c_text<'a>(address: usize) -> &'a str {
    // SAFETY: the rule; names in C definitions last as long as what they name.
    unsafe { memory::c_text(address) }
}
