//! Code objects, and the verdict that each keeps in `co_extra`.

use pyo3::ffi;

use super::global::GilCell;
use super::layout::*;
use super::object::{read, write};
use super::symbols::symbols;
use super::{Obj, Owned, Unsupported, in_main_interpreter, known, quietly};
use crate::unit::Unit;

const FAST_LOCAL: u8 = 0x20;
const FAST_CELL: u8 = 0x40;
const FAST_FREE: u8 = 0x80;

// What the low bits of a mark say about the `Unit` that the rest points to.
const SKIPPED: usize = 1;
const COPY: usize = 2;

/// The mark of code that the present selection leaves out. An earlier one's counts for nothing.
static SKIPPED_NOW: GilCell<usize> = GilCell::new(SKIPPED);
static EXTRA_INDEX: GilCell<isize> = GilCell::new(-1);
static DEALLOCATE: GilCell<extern "C" fn(CodeObj)> = GilCell::new(deallocate);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct CodeObj(pub Obj);

/// The copy owns the unit and the original owns the copy, until only frames are left to need it.
/// So neither outlives its use, and the original dies when it would have unrecorded.
#[derive(Clone, Copy)]
pub enum Mark {
    Undecided,
    Skipped,
    Original(&'static Unit),
    Copy(&'static Unit),
}

unsafe extern "C" fn free_mark(bits: usize) {
    match Mark::from_bits(bits) {
        Mark::Original(unit) => drop(Owned::new(unit.copy.0.0)),
        Mark::Copy(unit) => {
            if unit.owns_original.get() {
                unit.original.mark_address().into_iter().for_each(|mark| write(mark, 0usize));
                drop(Owned::new(unit.original.0.0));
            }
            crate::unit::start_generation();
            super::probe::retire(unit.copy.constants());
            // SAFETY: the box that `adopt` leaked; no frame runs the copy any more.
            drop(unsafe { Box::from_raw((bits & !COPY) as *mut Unit) });
        }
        Mark::Undecided | Mark::Skipped => {}
    }
}

/// A frame that runs the copy would have kept the original alive, so the two swap places.
extern "C" fn deallocate(code: CodeObj) {
    if in_main_interpreter()
        && let Mark::Original(unit) = code.mark()
        && unit.copy.0.references() > 1
    {
        code.0.retain().leak();
        unit.owns_original.set(true);
        return drop(Owned::new(unit.copy.0.0));
    }
    DEALLOCATE.get()(code);
}

impl Mark {
    pub fn reserve() -> Result<(), Unsupported> {
        if EXTRA_INDEX.get() < 0 {
            // SAFETY: the GIL is held.
            EXTRA_INDEX.set(unsafe { (symbols().request_extra)(free_mark) });
            DEALLOCATE.set(known().code.0.read(TYPE_DEALLOC));
            known().code.0.write::<extern "C" fn(CodeObj)>(TYPE_DEALLOC, deallocate);
        }
        if EXTRA_INDEX.get() < 0 {
            Err(Unsupported::Symbol("a free co_extra slot"))
        } else {
            Ok(())
        }
    }

    /// Makes all skipped code undecided again.
    pub fn forget_skipped() {
        SKIPPED_NOW.set(SKIPPED_NOW.get() + 4);
    }

    #[inline(always)]
    fn from_bits(bits: usize) -> Self {
        // SAFETY: any other mark points to a unit that lives as long as the marked code.
        let unit = || unsafe { &*((bits & !COPY) as *const Unit) };
        match bits {
            _ if bits == SKIPPED_NOW.get() => Self::Skipped,
            _ if bits == 0 || bits & SKIPPED != 0 => Self::Undecided,
            _ if bits & COPY == 0 => Self::Original(unit()),
            _ => Self::Copy(unit()),
        }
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
    pub fn mark(self) -> Mark {
        self.mark_address().map_or(Mark::Undecided, |mark| Mark::from_bits(read(mark)))
    }

    /// The unit that this is the copy of.
    pub(super) fn disguise(self) -> Option<&'static Unit> {
        if let Mark::Copy(unit) = self.mark() { Some(unit) } else { None }
    }

    #[inline(always)]
    fn mark_address(self) -> Option<usize> {
        // `co_extra` points to a count and then that many pointers.
        let (extra, index): (usize, isize) = (self.0.read(layout().code_extra), EXTRA_INDEX.get());
        (extra != 0 && read::<isize>(extra) > index).then(|| extra + 8 + 8 * index as usize)
    }

    fn set_mark(self, bits: usize) -> bool {
        // The interpreter would make room for later tools too, and then call their destructors
        // for code that they never saw.
        if self.0.read::<usize>(layout().code_extra) == 0 {
            let count = EXTRA_INDEX.get() as usize + 1;
            // SAFETY: the GIL is held. The code object frees the block with `PyMem_Free`.
            let extra = unsafe { ffi::PyMem_Calloc(1 + count, 8) } as usize;
            if extra == 0 {
                return false;
            }
            write(extra, count);
            self.0.write(layout().code_extra, extra);
        }
        // SAFETY: the rule; the index was reserved.
        quietly(|| unsafe { (symbols().set_extra)(self.0, EXTRA_INDEX.get(), bits) == 0 })
    }

    pub fn skip(self) {
        self.set_mark(SKIPPED_NOW.get());
    }

    /// Marks this code as having the unit's copy, whose reference it takes over.
    pub fn adopt(self, unit: Box<Unit>) -> Option<&'static Unit> {
        let unit: &'static Unit = Box::leak(unit);
        let bits = std::ptr::from_ref(unit) as usize;
        (unit.copy.set_mark(bits | COPY) && self.set_mark(bits)).then_some(unit)
    }

    #[inline(always)]
    pub(super) fn instructions(self) -> usize {
        self.0.address() + layout().code_code_adaptive
    }

    #[inline(always)]
    pub fn flags(self) -> u32 {
        self.0.read(CODE_FLAGS)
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
    pub fn parameters(self) -> usize {
        let arguments = layout().code_argcount;
        (self.count(arguments) + self.count(arguments + CODE_KWONLYARGCOUNT)) as usize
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
    fn label(self, offset: usize) -> Obj {
        self.0.read(CODE_LOCALSPLUSNAMES + offset)
    }

    #[inline(always)]
    pub fn slot_names<'a>(self) -> &'a [Obj] {
        self.label(0).tuple()
    }

    fn slot_kinds<'a>(self) -> &'a [u8] {
        self.label(CODE_LOCALSPLUSKINDS).bytes()
    }

    pub fn is_cell_slot(self, slot: usize) -> bool {
        self.slot_kinds()[slot] & (FAST_CELL | FAST_FREE) != 0
    }

    pub fn free_slots(self) -> usize {
        self.slot_kinds().iter().filter(|&kind| kind & FAST_FREE != 0).count()
    }

    pub fn filename(self) -> Obj {
        self.label(CODE_FILENAME)
    }

    pub fn qualname(self) -> Obj {
        self.label(CODE_QUALNAME)
    }

    #[inline(always)]
    pub fn constants<'a>(self) -> &'a [Obj] {
        self.0.read::<Obj>(CODE_CONSTS).tuple()
    }

    pub fn names<'a>(self) -> &'a [Obj] {
        self.0.read::<Obj>(CODE_NAMES).tuple()
    }

    pub fn line_table<'a>(self) -> &'a [u8] {
        self.label(CODE_LINETABLE).bytes()
    }

    pub fn exception_table<'a>(self) -> &'a [u8] {
        self.0.read::<Obj>(CODE_EXCEPTIONTABLE).bytes()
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
                    self.label(CODE_NAME),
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
        for tuple in [copy.read(CODE_CONSTS), CodeObj(*copy).label(0)].map(|tuple: Obj| tuple.0) {
            // SAFETY: the rule. The collector never looks into code, so it has no use for these,
            // and `gc.get_objects` would list them.
            unsafe {
                if ffi::PyObject_GC_IsTracked(tuple) != 0 {
                    ffi::PyObject_GC_UnTrack(tuple.cast())
                }
            };
        }
        // The constructor guesses which slots are arguments or hidden; the original knows.
        let guessed = CodeObj(*copy).label(CODE_LOCALSPLUSKINDS);
        copy.write(
            CODE_LOCALSPLUSNAMES + CODE_LOCALSPLUSKINDS,
            self.label(CODE_LOCALSPLUSKINDS).retain().leak(),
        );
        drop(Owned::new(guessed.0));
        Some(copy)
    }
}
