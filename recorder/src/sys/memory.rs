//! Memory by its address.

use std::ffi::CStr;
use std::io;

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};

/// # Safety
/// `address` must be aligned, and hold a valid `T`.
#[inline(always)]
pub unsafe fn read<T: Copy>(address: usize) -> T {
    // SAFETY: the caller vouches for the address.
    unsafe { *(address as *const T) }
}

/// # Safety
/// `address` must be aligned and writable, and whatever reads it must expect such a value.
#[inline(always)]
pub unsafe fn write<T: Copy>(address: usize, value: T) {
    // SAFETY: the caller vouches for the address.
    unsafe { *(address as *mut T) = value }
}

/// # Safety
/// Unless `length` is 0, `address` must hold that many valid `T`, which stay as they are for `'a`.
#[inline(always)]
pub unsafe fn slice<'a, T>(address: usize, length: usize) -> &'a [T] {
    if length == 0 {
        return &[];
    }
    // SAFETY: the caller vouches for the address and the length.
    unsafe { std::slice::from_raw_parts(address as *const T, length) }
}

/// A C string, or `?` if it is not UTF-8.
///
/// # Safety
/// `address` must hold a C string that stays as it is for `'a`.
pub unsafe fn c_text<'a>(address: usize) -> &'a str {
    // SAFETY: the caller vouches for the address.
    unsafe { CStr::from_ptr(address as *const _) }.to_str().unwrap_or("?")
}

/// Maps room for a stack, which takes memory only as it is used.
pub(super) fn map_stack(size: usize) -> io::Result<*mut u8> {
    let flags = MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::STACK;
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the kernel chooses the place, so the mapping replaces nothing.
    Ok(unsafe { mmap_anonymous(std::ptr::null_mut(), size, access, flags) }?.cast())
}
