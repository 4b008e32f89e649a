//! All that this crate asks of the operating system and the processor: Linux, on x86-64.

use std::cell::UnsafeCell;
use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use memmap2::{MmapOptions, MmapRaw};
use rustix::io::Errno;
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::{self, Pid, Resource};
use rustix::thread::futex;

/// Creates a file that its owner alone can read. Its space is reserved, because a full disk
/// would otherwise be a SIGBUS at some later write to the mapping.
pub fn create_reserved(path: &Path, length: usize) -> io::Result<File> {
    // To try would raise SIGXFSZ in the program.
    if process::getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < length as u64) {
        return Err(Errno::FBIG.into());
    }
    let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
    loop {
        // SAFETY: the descriptor is open. Unlike the system call, glibc's works on any file system.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, length as libc::off_t) } {
            0 => return Ok(file),
            libc::EINTR => {}
            error => {
                let _ = std::fs::remove_file(path);
                return Err(io::Error::from_raw_os_error(error));
            }
        }
    }
}

/// Maps a file that must be `length` bytes long, then `beyond` bytes of mere address space.
pub fn map_shared(file: &File, length: usize, beyond: usize) -> io::Result<MmapRaw> {
    if file.metadata()?.len() != length as u64 {
        return Err(io::Error::other("the shared buffer is from another version of ttd"));
    }
    MmapOptions::new().len(length + beyond).map_raw(file)
}

/// Makes the last `length` bytes of `map` a second view of the file from `offset`.
pub fn mirror(map: &MmapRaw, file: &File, offset: usize, length: usize) -> io::Result<()> {
    let start = map.len().checked_sub(length).ok_or(io::ErrorKind::InvalidInput)?;
    // SAFETY: the range replaced lies within `map`, which hands out no references and unmaps it
    // with the rest.
    unsafe {
        let (address, access) = (map.as_mut_ptr().add(start), ProtFlags::READ | ProtFlags::WRITE);
        let flags = MapFlags::SHARED | MapFlags::FIXED;
        mm::mmap(address.cast(), length, access, flags, file, offset as u64)?;
    }
    Ok(())
}

/// Sleeps while `word` is `expected`, until woken from any process. It may return early.
pub fn wait(word: &AtomicU32, expected: u32, limit: Duration) {
    let _ = futex::wait(word, futex::Flags::empty(), expected, limit.try_into().ok().as_ref());
}

pub fn wake(word: &AtomicU32) {
    let _ = futex::wake(word, futex::Flags::empty(), i32::MAX as u32);
}

/// Runs `work`, leaving `errno` as the recorded program had it.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is valid for as long as this thread lives.
    unsafe {
        let errno = *libc::__errno_location();
        let result = work();
        *libc::__errno_location() = errno;
        result
    }
}

/// Names the space in which this process's pid means something.
pub fn pid_namespace() -> u64 {
    std::fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino())
}

/// Whether the process has certainly ended, reaped or not.
pub fn has_ended(pid: u32) -> bool {
    match std::fs::read(format!("/proc/{pid}/stat")) {
        Ok(status) => {
            let mut fields = status.rsplit(|&byte| byte == b')').next().unwrap_or_default().iter();
            fields.nth(1) == Some(&b'Z')
        }
        Err(_) => Pid::from_raw(pid as i32)
            .is_some_and(|pid| process::test_kill_process(pid) == Err(Errno::SRCH)),
    }
}

/// Tells other processes whether a thread still lives, with no descriptor: a robust mutex, which
/// the kernel releases however its holder dies.
#[repr(transparent)]
pub struct LivenessLock(UnsafeCell<libc::pthread_mutex_t>);

// SAFETY: a pthread mutex is made to be shared.
unsafe impl Sync for LivenessLock {}

/// Holds a [`LivenessLock`] until it is dropped or its thread dies.
pub struct Held<'a>(&'a LivenessLock, PhantomData<*const ()>);

impl LivenessLock {
    /// Call it once, before any other process can see the lock.
    pub fn hold(&self) -> io::Result<Held<'_>> {
        let mut attributes = MaybeUninit::uninit();
        // SAFETY: the attributes are initialised first, and nobody else uses the mutex yet.
        let error = unsafe {
            libc::pthread_mutexattr_init(attributes.as_mut_ptr());
            libc::pthread_mutexattr_setpshared(
                attributes.as_mut_ptr(),
                libc::PTHREAD_PROCESS_SHARED,
            );
            libc::pthread_mutexattr_setrobust(attributes.as_mut_ptr(), libc::PTHREAD_MUTEX_ROBUST);
            match libc::pthread_mutex_init(self.0.get(), attributes.as_ptr()) {
                0 => libc::pthread_mutex_lock(self.0.get()),
                error => error,
            }
        };
        match error {
            0 => Ok(Held(self, PhantomData)),
            _ => Err(io::Error::from_raw_os_error(error)),
        }
    }

    pub fn is_held(&self) -> bool {
        // SAFETY: all zeros is a valid mutex too, and it is unlocked only if just acquired.
        unsafe {
            let answer = libc::pthread_mutex_trylock(self.0.get());
            if matches!(answer, 0 | libc::EOWNERDEAD) {
                libc::pthread_mutex_unlock(self.0.get());
            }
            answer == libc::EBUSY
        }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        // SAFETY: this thread locked the mutex, as `Held` cannot be sent to another.
        unsafe { libc::pthread_mutex_unlock(self.0.0.get()) };
    }
}

#[inline(always)]
pub fn prefetch_to_write(address: *const u8) {
    // SAFETY: a prefetch neither faults nor changes memory.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    };
}
