//! Room on the machine stack.
//!
//! With a frame evaluator installed every Python call nests in C, so recursion that plain Python
//! survives would overflow. Past half of a thread's stack, calls continue on a further segment.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;

use super::Thread;
use super::global::GilCell;
use super::symbols::symbols;

const SEGMENT: usize = 64 << 20;
/// What C code called from the deepest frame of a segment can count on.
const SEGMENT_RESERVE: usize = 8 << 20;
/// A smaller stack is left at the first call, since the recorder itself needs room.
const SMALLEST_STACK: usize = 1 << 20;

#[derive(Clone, Copy)]
struct StackRange {
    low: usize,
    size: usize,
}

impl StackRange {
    #[inline(always)]
    fn contains(self, address: usize) -> bool {
        address.wrapping_sub(self.low) < self.size
    }

    fn roomy_part(self) -> Self {
        let reserve =
            if self.size < SMALLEST_STACK { self.size } else { SEGMENT_RESERVE.min(self.size / 2) };
        Self { low: self.low + reserve, size: self.size - reserve }
    }
}

/// The roomy part of the stack that was last in use, which spares most calls a thread-local.
static ROOMY: GilCell<StackRange> = GilCell::new(StackRange { low: 0, size: 0 });

struct Segment(usize);

impl Segment {
    fn map() -> Option<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        // SAFETY: a new mapping, whose lowest page becomes a guard.
        unsafe {
            let low = libc::mmap(
                std::ptr::null_mut(),
                SEGMENT,
                libc::PROT_READ | libc::PROT_WRITE,
                flags,
                -1,
                0,
            );
            (low != libc::MAP_FAILED).then(|| {
                libc::mprotect(low, 1, libc::PROT_NONE);
                Self(low as usize)
            })
        }
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: our own mapping, on which nothing runs.
        unsafe { libc::munmap(self.0 as *mut _, SEGMENT) };
    }
}

thread_local! {
    static IN_USE: Cell<Option<StackRange>> = const { Cell::new(None) };
    /// Kept so that recursion which hovers at a boundary does not map a segment for each call.
    static SPARE: RefCell<Option<Segment>> = const { RefCell::new(None) };
}

#[inline(always)]
fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it reads a register.
    unsafe {
        std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags))
    };
    pointer
}

#[inline(always)]
pub(super) fn has_room() -> bool {
    ROOMY.get().contains(stack_pointer())
}

fn own_stack() -> StackRange {
    let mut attributes = MaybeUninit::uninit();
    let (mut low, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read only once they are filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    StackRange { low: low as usize, size }
}

fn switch_to(thread: Thread, range: StackRange) {
    IN_USE.set(Some(range));
    ROOMY.set(range.roomy_part());
    if let Some(protect) = symbols().protect_stack {
        // SAFETY: the region is the stack that this thread is about to use.
        super::quietly(|| unsafe { protect(thread, range.low as *mut _, range.size) });
    }
}

pub(super) fn with_room<R>(thread: Thread, work: impl FnOnce() -> R) -> R {
    let range = IN_USE.get().unwrap_or_else(own_stack);
    IN_USE.set(Some(range));
    ROOMY.set(range.roomy_part());
    // A stack that some library made is that library's to size.
    if has_room() || !range.contains(stack_pointer()) {
        return work();
    }
    let Some(segment) = SPARE.try_with(RefCell::take).ok().flatten().or_else(Segment::map) else {
        return work();
    };
    switch_to(thread, StackRange { low: segment.0, size: SEGMENT });
    // SAFETY: the segment is aligned, unused and outlives the call; `work` does not unwind.
    let result = unsafe { psm::on_stack(segment.0 as *mut u8, SEGMENT, work) };
    switch_to(thread, range);
    let _ = SPARE.try_with(|spare| spare.replace(Some(segment)));
    result
}
