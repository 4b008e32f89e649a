//! The verdict that each code object keeps in `co_extra`.

use std::marker::PhantomData;

use pyo3::ffi;

use super::global::GilCell;
use super::layout::layout;
use super::object::{read, write};
use super::symbols::symbols;
use super::{CodeObj, Unsupported, quietly};

// What the low bits of a mark say about the record that the rest points to.
const SKIPPED: usize = 1;
const COPY: usize = 2;

/// What the frames of skipped code need before they run. Each need includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Care {
    None,
    /// It may let go of the parameters whose bits are set, and so free their objects.
    Parameters(u16),
    /// It could tell if its caller kept a reference to any argument.
    Arguments,
    /// It binds names outside its frame.
    Scope,
    /// It returns what was typed at a prompt for a password.
    Answer,
}

// Skipped code has no record, so its mark has room for its care: two low bits, and the highest.
const PARAMETERS_FROM: u32 = usize::BITS - u16::BITS;

impl Care {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Parameters(some), Self::Parameters(more)) => Self::Parameters(some | more),
            _ => self.max(other),
        }
    }

    fn bits(self) -> usize {
        match self {
            Self::None => 0,
            Self::Parameters(slots) => 2 | usize::from(slots) << PARAMETERS_FROM,
            Self::Arguments => 4,
            Self::Scope => 6,
            Self::Answer => 6 | 1 << PARAMETERS_FROM,
        }
    }
}

/// A code object and its copy share a record, which is good for as long as the copy lives.
pub enum Mark<T: 'static> {
    Undecided,
    Skipped(Care),
    Original(&'static T),
    Copy(&'static T),
}

/// A mark as the interpreter holds it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct RawMark(usize);

/// One slot of `co_extra`, whose records are of type `T`.
pub struct Marks<T> {
    index: GilCell<isize>,
    /// The mark of code that the present selection leaves out. An earlier one's counts for nothing.
    skipped_now: GilCell<usize>,
    record: PhantomData<fn(T) -> T>,
}

impl<T> Marks<T> {
    pub const fn new() -> Self {
        const { assert!(align_of::<T>() > SKIPPED | COPY) };
        Self { index: GilCell::new(-1), skipped_now: GilCell::new(SKIPPED), record: PhantomData }
    }

    pub fn is_reserved(&self) -> bool {
        self.index.get() >= 0
    }

    /// Comes before any other use. The interpreter gives `free` the mark of each code that dies.
    pub fn reserve(&self, free: extern "C" fn(RawMark)) -> Result<(), Unsupported> {
        // SAFETY: the GIL is held.
        self.index.set(unsafe { (symbols().request_extra)(free) });
        self.is_reserved().ok_or(Unsupported::Symbol("a free co_extra slot"))
    }

    /// Makes all skipped code undecided again.
    pub fn forget_skipped(&self) {
        self.skipped_now.set(self.skipped_now.get() + 8);
    }

    #[inline(always)]
    pub fn of(&self, code: CodeObj) -> Mark<T> {
        // SAFETY: the mark is read from this slot of live code.
        self.address(code).map_or(Mark::Undecided, |mark| unsafe { self.decode(read(mark)) })
    }

    /// # Safety
    /// The mark must come from this slot, and its record must not have been freed.
    #[inline(always)]
    pub unsafe fn decode(&self, RawMark(bits): RawMark) -> Mark<T> {
        // SAFETY: any mark that is not 0 and lacks `SKIPPED` is a record that `adopt` leaked.
        let record = || unsafe { &*((bits & !COPY) as *const T) };
        match bits {
            _ if bits == self.skipped_now.get() => Mark::Skipped(Care::None),
            0 => Mark::Undecided,
            _ if bits & SKIPPED != 0 => {
                match (bits ^ self.skipped_now.get()) << u16::BITS >> u16::BITS {
                    2 => Mark::Skipped(Care::Parameters((bits >> PARAMETERS_FROM) as u16)),
                    4 => Mark::Skipped(Care::Arguments),
                    6 if bits >> PARAMETERS_FROM != 0 => Mark::Skipped(Care::Answer),
                    6 => Mark::Skipped(Care::Scope),
                    _ => Mark::Undecided,
                }
            }
            _ if bits & COPY == 0 => Mark::Original(record()),
            _ => Mark::Copy(record()),
        }
    }

    /// # Safety
    /// The mark must be that of dying code, and nothing may use its record afterwards.
    pub unsafe fn free_record(&self, RawMark(bits): RawMark) {
        // SAFETY: it is the box that `adopt` or `attach` leaked.
        drop(unsafe { Box::from_raw((bits & !COPY) as *mut T) });
    }

    #[inline(always)]
    fn address(&self, code: CodeObj) -> Option<usize> {
        debug_assert!(self.is_reserved());
        // `co_extra` points to a count and then that many pointers.
        let (extra, index): (usize, isize) = (code.0.read(layout().code_extra), self.index.get());
        (extra != 0 && read::<isize>(extra) > index).then(|| extra + 8 + 8 * index as usize)
    }

    fn set(&self, code: CodeObj, bits: usize) -> bool {
        // The interpreter would make room for later tools too, and then call their destructors
        // for code that they never saw.
        if code.0.read::<usize>(layout().code_extra) == 0 {
            let count = self.index.get() as usize + 1;
            // SAFETY: the GIL is held. The code object frees the block with `PyMem_Free`.
            let extra = unsafe { ffi::PyMem_Calloc(1 + count, 8) } as usize;
            if extra == 0 {
                return false;
            }
            write(extra, count);
            code.0.write(layout().code_extra, extra);
        }
        // SAFETY: the rule; the index was reserved.
        quietly(|| unsafe { (symbols().set_extra)(code.0, self.index.get(), bits) == 0 })
    }

    pub fn skip(&self, code: CodeObj, care: Care) {
        self.set(code, self.skipped_now.get() | care.bits());
    }

    /// Makes code undecided, without passing its mark to the function that frees them.
    pub fn erase(&self, code: CodeObj) {
        self.address(code).into_iter().for_each(|mark| write(mark, 0usize));
    }

    /// Gives a record to code that has no copy. It reads as [`Mark::Original`].
    pub fn attach(&self, code: CodeObj, record: Box<T>) -> Option<&'static T> {
        let record: &'static T = Box::leak(record);
        self.set(code, std::ptr::from_ref(record) as usize).then_some(record)
    }

    /// Gives both code objects the record.
    pub fn adopt(&self, original: CodeObj, copy: CodeObj, record: Box<T>) -> Option<&'static T> {
        let record: &'static T = Box::leak(record);
        let bits = std::ptr::from_ref(record) as usize;
        (self.set(copy, bits | COPY) && self.set(original, bits)).then_some(record)
    }
}
