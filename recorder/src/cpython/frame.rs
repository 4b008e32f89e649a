//! Interpreter frames and thread states.

use pyo3::ffi;

use super::layout::*;
use super::object::{read, write};
use super::opcodes::{Op, Opcode};
use super::symbols::symbols;
use super::{CodeObj, Obj, Owned, Unsupported, known};

pub(super) const WORD: usize = 8;
pub(super) const TAG_BITS: usize = 3;
/// A reference that does not count towards its object's life.
pub(super) const BORROWED: usize = 1;
const TAGGED_INT: usize = 3;

const OWNED_BY_THREAD: u8 = 0;
const OWNED_BY_GENERATOR: u8 = 1;
const OWNED_BY_INTERPRETER: u8 = 3;

#[inline(always)]
pub(super) fn untag(bits: usize) -> Obj {
    Obj::at(bits & !TAG_BITS)
}

/// The C function behind `sys.settrace`.
pub type Tracer = extern "C" fn(Obj, Obj, std::ffi::c_int, Obj) -> std::ffi::c_int;

/// A `PyThreadState`, or null.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Thread(usize);

impl Thread {
    #[inline(always)]
    pub fn current() -> Self {
        // SAFETY: it reads a thread-local.
        unsafe { (symbols().current_thread)() }
    }

    /// The calling thread's, whether or not it holds the GIL.
    pub fn own() -> Option<Self> {
        // SAFETY: it reads a thread-local.
        Some(unsafe { (symbols().own_thread)() }).filter(|own| !own.is_null())
    }

    /// Those of the main interpreter. One is removed only under the GIL, so call it with that held
    /// or with no other thread running.
    pub fn all() -> impl Iterator<Item = Self> {
        let present = |thread: Self| (!thread.is_null()).then_some(thread);
        // SAFETY: both only follow a link, from a state that is alive.
        let first = unsafe { (symbols().first_thread)(super::interpreter::main_interpreter()) };
        // SAFETY: as above.
        std::iter::successors(present(first), move |&it| {
            present(unsafe { (symbols().next_thread)(it) })
        })
    }

    /// The frame that is running, if any.
    #[inline(always)]
    pub fn frame(self) -> Frame {
        let layout = layout();
        let link = self.0 + layout.thread_frame;
        let through_link = read::<usize>(link).wrapping_add(layout.cframe_frame);
        read(std::hint::select_unpredictable(layout.has_cframe, through_link, link))
    }

    /// From 1, and never reused.
    #[inline(always)]
    pub fn number(self) -> u32 {
        read::<u64>(self.0 + layout().thread_id) as u32
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub(super) fn address(self) -> usize {
        self.0
    }

    pub fn is_profiled(self) -> bool {
        read::<usize>(self.0 + layout().thread_profiler) != 0
    }

    /// Whether its interpreter has no other thread.
    pub fn is_alone(self) -> bool {
        [THREAD_PREVIOUS, THREAD_NEXT].iter().all(|link| read::<usize>(self.0 + link) == 0)
    }

    pub fn tracer(self) -> Option<Tracer> {
        read(self.0 + layout().thread_tracer)
    }

    /// Puts `tracer` in place of the present one, if there is one: only the interpreter can turn
    /// tracing on or off.
    ///
    /// # Safety
    /// `tracer` must be able to take the object that the present one was installed with.
    pub unsafe fn swap_tracer(self, tracer: Tracer) -> Option<Tracer> {
        self.tracer().inspect(|_| write(self.0 + layout().thread_tracer, tracer))
    }

    /// 3.11 counts calls of C functions towards the recursion limit.
    pub(super) fn credit_recursion(self, levels: i32) {
        if layout().thread_recursion != 0 {
            let address = self.0 + layout().thread_recursion;
            write(address, read::<i32>(address) + levels);
        }
    }

    /// 3.12 and 3.13 limit recursion in C by a count, which inlined calls do not touch.
    #[inline(always)]
    pub(super) fn credit_c_recursion(self, units: i32) {
        let address = self.0 + layout().thread_c_recursion;
        write(address, read::<i32>(address) + units);
    }
}

/// A `_PyInterpreterFrame`, or null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Frame(usize);

impl Frame {
    pub const NONE: Self = Self(0);

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub fn code(self) -> CodeObj {
        CodeObj(untag(read(self.0 + layout().frame_code)))
    }

    #[inline(always)]
    pub fn function(self) -> Obj {
        untag(read(self.0 + layout().frame_function))
    }

    #[inline(always)]
    pub fn globals(self) -> Obj {
        read(self.0 + layout().frame_globals)
    }

    /// The mapping that module-level code and class bodies store names in.
    #[inline(always)]
    pub fn namespace(self) -> Obj {
        read(self.0 + layout().frame_namespace)
    }

    /// Whether a frame object exists, through which other code can change the variables.
    #[inline(always)]
    pub fn is_exposed(self) -> bool {
        read::<usize>(self.0 + layout().frame_object) != 0
    }

    /// Whether a tracer or other tool may hear of its instructions. On 3.11 that takes a frame object.
    #[inline(always)]
    pub(super) fn may_be_monitored(self) -> bool {
        let layout = layout();
        let signs =
            (self.0 + layout.frame_object, self.code().0.address() + layout.code_monitoring);
        read::<usize>(std::hint::select_unpredictable(layout.has_monitoring, signs.1, signs.0)) != 0
    }

    #[inline(always)]
    fn owner(self) -> u8 {
        read(self.0 + layout().frame_owner)
    }

    #[inline(always)]
    pub fn is_generator(self) -> bool {
        self.owner() == OWNED_BY_GENERATOR
    }

    /// Just pushed by a call, on top of its thread's data stack.
    #[inline(always)]
    pub fn is_fresh(self) -> bool {
        self.owner() == OWNED_BY_THREAD
    }

    /// Neither null nor an entry frame of the interpreter's, which may have no code.
    #[inline(always)]
    pub fn is_python(self) -> bool {
        self != Self::NONE && self.owner() < OWNED_BY_INTERPRETER
    }

    pub fn caller(self) -> Frame {
        read(self.0 + layout().frame_previous)
    }

    /// This frame and its callers, less the interpreter's own: entry frames, and the one with no
    /// function that it puts beneath an inlined `__init__`.
    pub fn and_callers(self) -> impl Iterator<Item = Frame> {
        let present = |frame: Frame| (frame != Self::NONE).then_some(frame);
        std::iter::successors(present(self), move |frame| present(frame.caller())).filter(|frame| {
            frame.owner() < OWNED_BY_INTERPRETER && frame.function() != known().none
        })
    }

    /// The address of the instruction that is running.
    #[inline(always)]
    pub fn place(self) -> usize {
        read(self.0 + FRAME_INSTRUCTION)
    }

    /// The index of the two-byte unit that is running; 0 before the frame starts.
    #[inline(always)]
    pub fn instruction(self) -> usize {
        self.instruction_in(self.code())
    }

    /// The same, given its code.
    #[inline(always)]
    pub fn instruction_in(self, code: CodeObj) -> usize {
        self.place().saturating_sub(code.instructions()) / 2
    }

    #[inline(always)]
    pub(super) fn slot_address(self, index: usize) -> usize {
        self.0 + layout().frame_slots + WORD * index
    }

    /// A variable or, past those, a place on the value stack that holds an object or null.
    #[inline(always)]
    pub fn slot(self, index: usize) -> Obj {
        untag(read(self.slot_address(index)))
    }

    /// Whether the slots whose bits are set hold nothing whose death could be noticed.
    #[inline(always)]
    pub fn has_only_scalars_in(self, mut slots: u16) -> bool {
        let known = known();
        while slots != 0 {
            let object = self.slot(slots.trailing_zeros() as usize);
            if !(object.is_null()
                || object == known.none
                || object.is(known.int)
                || object.is(known.str))
            {
                return false;
            }
            slots &= slots - 1;
        }
        true
    }

    /// How many of the first `count` slots hold a reference to `object`, and do not borrow it.
    pub fn references_to(self, object: Obj, count: usize) -> u32 {
        (0..count).filter(|&index| read::<Obj>(self.slot_address(index)) == object).count() as u32
    }

    /// The position that an exception handler was given in a stack slot.
    pub fn reraise_position(self, index: usize) -> usize {
        if layout().tags_references {
            read::<usize>(self.slot_address(index)) >> 2
        } else {
            self.slot(index).int().unwrap_or(0) as usize
        }
    }

    /// Takes the exception out of a stack slot and leaves a position for `RERAISE` there.
    pub fn swap_for_reraise_position(self, index: usize, position: usize) -> Obj {
        let bits: usize = read(self.slot_address(index));
        let replacement = if layout().tags_references {
            position << 2 | TAGGED_INT
        } else {
            // SAFETY: the rule. With no memory left, the small integer 0 still exists.
            super::quietly(|| unsafe {
                Obj(ffi::PyLong_FromSize_t(position))
                    .non_null()
                    .unwrap_or(Obj(ffi::PyLong_FromSize_t(0)))
                    .address()
            })
        };
        write(self.slot_address(index), replacement);
        if bits & BORROWED == 0 { untag(bits) } else { untag(bits).retain().leak() }
    }

    /// Where this frame is according to the newest entry of an exception's traceback.
    pub fn position_in_traceback(self, exception: Obj) -> Option<usize> {
        let entry = exception
            .read::<Obj>(EXCEPTION_TRACEBACK)
            .non_null()
            .filter(|&entry| entry != known().none)?;
        let frame = Self::of_object(entry.read::<Obj>(TRACEBACK_FRAME).non_null()?);
        (frame == self).then(|| entry.read::<i32>(TRACEBACK_LASTI).max(0) as usize / 2)
    }

    /// The frame behind a frame object.
    pub fn of_object(object: Obj) -> Self {
        assert!(object.is(known().frame));
        object.read(FRAME_OBJECT_FRAME)
    }

    /// The frame behind a frame object or a traceback's entry.
    pub fn behind(mut object: Obj) -> Option<Self> {
        if object.is(known().traceback) {
            // The collector clears it in a traceback that is garbage.
            object = object.read::<Obj>(TRACEBACK_FRAME).non_null()?;
        }
        object.is(known().frame).then(|| Self::of_object(object))
    }

    /// The instruction that is running.
    pub fn operation(self) -> Option<Op> {
        let number = *self.code().bytecode()?.bytes().get(2 * self.instruction())?;
        Opcode::numbered(number).map(|opcode| opcode.op)
    }

    /// Points a fresh frame at `copy`, whose stack is one slot deeper, past `skipped` units.
    #[inline(always)]
    pub fn switch_code(self, thread: Thread, copy: CodeObj, skipped: usize) {
        let layout = layout();
        let former: usize = read(self.0 + layout.frame_code);
        let shift = (copy.0.address() + 2 * skipped).wrapping_sub(untag(former).address());
        // Written whole: 3.12 and 3.13 read it so, and would stall on a narrower write.
        copy.0.write(0, u64::from(copy.0.references()) + 1);
        write(self.0 + layout.frame_code, copy.0);
        write(
            self.0 + FRAME_INSTRUCTION,
            read::<usize>(self.0 + FRAME_INSTRUCTION).wrapping_add(shift),
        );
        // A frame is pushed only where it leaves a slot spare, and popping it resets the top.
        let top = thread.0 + layout.thread_datastack_top;
        write(top, read::<usize>(top) + WORD);
        if former & BORROWED == 0 {
            drop(Owned::new(untag(former).0));
        }
    }
}

/// Compares what the offsets give for the running frame with what the public API says, since a
/// patch release may move a field.
pub(super) fn check_layout() -> Result<(), Unsupported> {
    let require = |holds: bool, what| if holds { Ok(()) } else { Err(Unsupported::Layout(what)) };
    let (thread, layout) = (Thread::current(), layout());
    // SAFETY: the GIL is held, and the extension is loaded by Python code.
    let (object, globals, id) = unsafe {
        let id = ffi::PyThreadState_GetID(ffi::PyThreadState_Get());
        (Obj(ffi::PyEval_GetFrame().cast()), Obj(ffi::PyEval_GetGlobals()), id)
    };
    require(!object.is_null() && i64::from(thread.number()) == id, "thread state")?;
    let frame = Frame::of_object(object);
    require(thread.frame() == frame && frame.globals() == globals && frame.is_fresh(), "frame")?;
    let code = frame.code();
    require(code.0.is(known().code) && frame.instruction() < code.0.size(), "code object")?;
    let top: usize = read(thread.0 + layout.thread_datastack_top);
    require(top == frame.slot_address(code.slot_names().len() + code.stack_size()), "data stack")
}
