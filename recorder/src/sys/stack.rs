//! The machine stack, and further segments to continue on.

use std::mem::MaybeUninit;

use rustix::mm::{MprotectFlags, mprotect, munmap};

use super::memory::map_stack;

const SEGMENT: usize = 64 << 20;

#[derive(Clone, Copy)]
pub struct StackRange {
    pub low: usize,
    pub size: usize,
}

impl StackRange {
    #[inline(always)]
    pub fn contains(self, address: usize) -> bool {
        address.wrapping_sub(self.low) < self.size
    }
}

/// A stack of our own, whose lowest page is a guard.
pub struct Segment(*mut u8);

impl Segment {
    pub fn map() -> Option<Self> {
        let low = map_stack(SEGMENT).ok()?;
        // SAFETY: the page is part of the new mapping, which nothing uses yet.
        let _ = unsafe { mprotect(low.cast(), 1, MprotectFlags::empty()) };
        Some(Self(low))
    }

    pub fn range(&self) -> StackRange {
        StackRange { low: self.0 as usize, size: SEGMENT }
    }

    /// # Safety
    /// `work` must not unwind.
    pub unsafe fn run<R>(&mut self, work: impl FnOnce() -> R) -> R {
        // SAFETY: the segment is aligned, and the borrow keeps it mapped and otherwise unused.
        unsafe { psm::on_stack(self.0, SEGMENT, work) }
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: it is our own mapping, on which nothing runs once `run` has returned.
        let _ = unsafe { munmap(self.0.cast(), SEGMENT) };
    }
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it reads a register.
    unsafe {
        std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags))
    };
    pointer
}

/// The stack that the C library gave this thread; empty if it cannot tell.
pub fn own_stack() -> StackRange {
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
