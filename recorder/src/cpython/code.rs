//! Code objects.

use pyo3::ffi;

use super::layout::*;
use super::symbols::symbols;
use super::{Obj, Owned, known, quietly};

const FAST_LOCAL: u8 = 0x20;
const FAST_CELL: u8 = 0x40;
const FAST_FREE: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct CodeObj(pub(super) Obj);

impl Obj {
    pub fn as_code(self) -> Option<CodeObj> {
        self.is(known().code).then_some(CodeObj(self))
    }
}

impl CodeObj {
    pub const OPTIMIZED: u32 = 0x1;
    const VARARGS: u32 = 0x4;
    const VARKEYWORDS: u32 = 0x8;
    /// A generator, a coroutine or an async generator.
    pub const RESUMABLE: u32 = 0x20 | 0x80 | Self::ASYNC_GENERATOR;
    pub const ASYNC_GENERATOR: u32 = 0x200;

    #[inline(always)]
    pub(super) fn instructions(self) -> usize {
        self.0.address() + layout().code_code_adaptive
    }

    #[inline(always)]
    pub fn flags(self) -> u32 {
        self.0.read(CODE_FLAGS)
    }

    #[inline(always)]
    pub fn object(self) -> Obj {
        self.0
    }

    /// Neither a module or class body, nor resumable.
    pub fn is_function(self) -> bool {
        self.flags() & (Self::OPTIMIZED | Self::RESUMABLE) == Self::OPTIMIZED
    }

    /// The count of arguments, if only one fits.
    pub fn arity(self) -> Option<usize> {
        Some(self.parameters()).filter(|&all| all == self.count(layout().code_argcount) as usize)
    }

    /// Whether binding its arguments can start a collection, and so run finalisers.
    pub fn may_collect_at_call(self) -> bool {
        layout().collects_on_allocation && self.flags() & (Self::VARARGS | Self::VARKEYWORDS) != 0
    }

    fn count(self, offset: usize) -> i32 {
        self.0.read(offset)
    }

    #[inline(always)]
    pub(super) fn positional_count(self) -> usize {
        self.count(layout().code_argcount) as usize
    }

    /// All but `*args` and `**kwargs`, which come last.
    #[inline(always)]
    pub(super) fn named_parameters(self) -> usize {
        self.positional_count() + self.count(layout().code_argcount + CODE_KWONLYARGCOUNT) as usize
    }

    #[inline(always)]
    pub fn parameters(self) -> usize {
        self.named_parameters()
            + (self.flags() & (Self::VARARGS | Self::VARKEYWORDS)).count_ones() as usize
    }

    pub fn stack_size(self) -> usize {
        self.count(layout().code_stacksize) as usize
    }

    pub fn first_line(self) -> i32 {
        self.count(layout().code_firstlineno)
    }

    /// Changes the room that frames and generators made from this code get.
    #[inline(always)]
    pub fn add_frame_slots(self, slots: i32) {
        self.0.write(layout().code_framesize, self.count(layout().code_framesize) + slots);
    }

    #[inline(always)]
    fn label(&self, offset: usize) -> &Obj {
        self.0.held(CODE_LOCALSPLUSNAMES + offset)
    }

    #[inline(always)]
    pub fn slot_names(&self) -> &[Obj] {
        self.label(0).tuple()
    }

    fn slot_kinds(&self) -> &[u8] {
        self.label(CODE_LOCALSPLUSKINDS).bytes()
    }

    pub fn is_cell_slot(self, slot: usize) -> bool {
        self.slot_kinds()[slot] & (FAST_CELL | FAST_FREE) != 0
    }

    pub fn free_slots(self) -> usize {
        self.slot_kinds().iter().filter(|&kind| kind & FAST_FREE != 0).count()
    }

    pub fn filename(self) -> Obj {
        *self.label(CODE_FILENAME)
    }

    pub fn qualname(self) -> Obj {
        *self.label(CODE_QUALNAME)
    }

    #[inline(always)]
    pub fn constants(&self) -> &[Obj] {
        self.0.held(CODE_CONSTS).tuple()
    }

    pub fn names(&self) -> &[Obj] {
        self.0.held(CODE_NAMES).tuple()
    }

    pub fn line_table(&self) -> &[u8] {
        self.label(CODE_LINETABLE).bytes()
    }

    pub fn exception_table(&self) -> &[u8] {
        self.0.held(CODE_EXCEPTIONTABLE).bytes()
    }

    /// `co_code`: the instructions as compiled, with no specialisation.
    pub fn bytecode(self) -> Option<Owned> {
        // SAFETY: the rule; the attribute is built in.
        quietly(|| {
            Owned::new(unsafe { ffi::PyObject_GetAttrString(self.0.0, c"co_code".as_ptr()) })
        })
    }

    pub fn line_of(self, instruction: usize) -> i32 {
        // SAFETY: the rule; the offset lies within the code.
        unsafe { (symbols().line_of)(self.0, 2 * instruction as i32) }
    }

    /// Like `code.replace`, but with no audit event. The stack is one slot deeper.
    pub fn with_body(self, body: [&[u8]; 3], more_constants: Vec<Owned>) -> Option<Owned> {
        let slots = |kind: u8| {
            let slots = self.slot_names().iter().zip(self.slot_kinds());
            Owned::tuple(slots.filter(|slot| slot.1 & kind != 0).map(|slot| slot.0.retain()))
        };
        let arguments = layout().code_argcount;
        let copy = quietly(|| {
            let [bytecode, line_table, exception_table] = body.map(Owned::bytes);
            let constants = self.constants().iter().map(|constant| constant.retain());
            // SAFETY: the rule; the arguments are in the order that cpython/code.h declares.
            let copy = unsafe {
                (symbols().new_code)(
                    self.count(arguments),
                    self.count(arguments + CODE_POSONLYARGCOUNT),
                    self.count(arguments + CODE_KWONLYARGCOUNT),
                    self.count(CODE_NLOCALS),
                    self.stack_size() as i32 + 1,
                    self.flags() as i32,
                    *bytecode?,
                    *Owned::tuple(constants.chain(more_constants))?,
                    self.0.read(CODE_NAMES),
                    *slots(FAST_LOCAL)?,
                    *slots(FAST_FREE)?,
                    *slots(FAST_CELL)?,
                    self.filename(),
                    *self.label(CODE_NAME),
                    self.qualname(),
                    self.first_line(),
                    *line_table?,
                    *exception_table?,
                )
            };
            Owned::new(copy.0)
        })?;
        if CodeObj(*copy).slot_names() != self.slot_names() {
            return None;
        }
        for tuple in [copy.read(CODE_CONSTS), *CodeObj(*copy).label(0)].map(|tuple: Obj| tuple.0) {
            // SAFETY: the rule. The collector never looks into code, so it has no use for these,
            // and `gc.get_objects` would list them.
            unsafe {
                if ffi::PyObject_GC_IsTracked(tuple) != 0 {
                    ffi::PyObject_GC_UnTrack(tuple.cast())
                }
            };
        }
        // The constructor guesses which slots are arguments or hidden; the original knows.
        let guessed = *CodeObj(*copy).label(CODE_LOCALSPLUSKINDS);
        copy.write(
            CODE_LOCALSPLUSNAMES + CODE_LOCALSPLUSKINDS,
            self.label(CODE_LOCALSPLUSKINDS).retain().leak(),
        );
        drop(Owned::new(guessed.0));
        Some(copy)
    }
}
