//! All that this crate asks of the operating system, which is Linux.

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

use memmap2::{Mmap, MmapOptions, MmapRaw};

pub fn map_to_read(file: &File) -> io::Result<Mmap> {
    // SAFETY: ttd never shrinks a trace file, and replaces one only by renaming. The provisional
    // end of a recording in progress may be overwritten, which its checksums then show.
    unsafe { Mmap::map(file) }
}

/// Gives up the pages of a mapping from [`map_to_read`]. They come back when next read.
pub fn release(map: &Mmap) {
    // SAFETY: the mapping is a shared one of a file, so it reads the same afterwards.
    let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
}

/// Creates a file that its owner alone can read. Its space is reserved, because a full disk
/// would otherwise be a SIGBUS at some later write to the mapping.
pub fn create_reserved(path: &Path, length: usize) -> io::Result<File> {
    let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
    loop {
        // SAFETY: the descriptor is open.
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
    let address = unsafe {
        libc::mmap(
            map.as_mut_ptr().add(start).cast(),
            length,
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_SHARED | libc::MAP_FIXED,
            file.as_raw_fd(),
            offset as libc::off_t,
        )
    };
    if address == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Sleeps while `word` is `expected`, until woken from any process. It may return early.
pub fn wait(word: &AtomicU32, expected: u32, limit: Duration) {
    let limit = libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos() as _ };
    // SAFETY: both pointers outlive the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, expected, &limit) };
}

pub fn wake(word: &AtomicU32) {
    // SAFETY: the pointer outlives the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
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
        // SAFETY: signal 0 only asks whether the process exists.
        Err(_) => unsafe {
            libc::kill(pid as libc::pid_t, 0) != 0 && *libc::__errno_location() == libc::ESRCH
        },
    }
}

/// Tells other processes whether a thread still lives, with no descriptor: a robust mutex, which
/// the kernel releases however its holder dies.
#[repr(transparent)]
pub struct Lifeline(UnsafeCell<libc::pthread_mutex_t>);

// SAFETY: a pthread mutex is made to be shared.
unsafe impl Sync for Lifeline {}

/// Holds a [`Lifeline`] until it is dropped or its thread dies.
pub struct Held<'a>(&'a Lifeline, PhantomData<*const ()>);

impl Lifeline {
    /// Call it once, before any other process can see the lifeline.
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
