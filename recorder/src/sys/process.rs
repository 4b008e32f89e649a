//! This process: its input, its files, its libraries and its forks.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{BorrowedFd, FromRawFd, RawFd};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use super::memory::c_text;

/// Has `handler` run in each child that `fork` makes, before `fork` returns there.
pub fn after_fork(handler: extern "C" fn()) {
    // SAFETY: the extension is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// All of standard input, which the C library can then still read.
pub fn peek_at_input() -> Vec<u8> {
    unsafe extern "C" {
        static stdin: *mut libc::FILE;
    }
    // SAFETY: the descriptor is borrowed, and never closed.
    let mut input = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDIN_FILENO) });
    let (start, mut source) = (input.stream_position(), Vec::new());
    let _ = input.read_to_end(&mut source);
    if start.and_then(|start| input.seek(SeekFrom::Start(start))).is_err() {
        for &byte in source.iter().rev() {
            // SAFETY: the stream is open. glibc takes back any number of bytes.
            unsafe { libc::ungetc(byte.into(), stdin) };
        }
    }
    source
}

/// When this process started, or the one that it is a fork of. No code in it is older.
pub fn program_start() -> SystemTime {
    static START: OnceLock<SystemTime> = OnceLock::new();
    *START.get_or_init(|| start_of("self").unwrap_or(SystemTime::UNIX_EPOCH))
}

fn start_of(pid: &str) -> Option<SystemTime> {
    const FORKED_WITHOUT_EXEC: u64 = 0x40;
    /// The unit of times in `/proc`.
    const TICK_MILLIS: u64 = 10;
    let status = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let fields = Vec::from_iter(status.rsplit_once(')')?.1.split_whitespace());
    let [parent, flags, ticks] = [1, 6, 19].map(|field| fields.get(field).copied());
    if flags?.parse::<u64>().ok()? & FORKED_WITHOUT_EXEC != 0 {
        return start_of(parent?);
    }
    let mut uptime = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer outlives the call.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut uptime) };
    let boot = SystemTime::now() - Duration::new(uptime.tv_sec as u64, uptime.tv_nsec as u32);
    // Rounded up, since an interpreter takes longer than a tick to reach any of the program.
    Some(boot + Duration::from_millis((ticks?.parse::<u64>().ok()? + 1) * TICK_MILLIS))
}

/// The most bytes that this process has had resident.
pub fn peak_memory() -> usize {
    // SAFETY: the struct is plain data, which the call fills in.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage.ru_maxrss as usize * 1024
    }
}

/// The device and the inode of the file that a descriptor is open on.
pub fn file_identity(descriptor: RawFd) -> Option<(u64, u64)> {
    // SAFETY: it is not -1, and `fstat` does no harm to one that is closed or is another's.
    let descriptor = (descriptor >= 0).then(|| unsafe { BorrowedFd::borrow_raw(descriptor) })?;
    rustix::fs::fstat(descriptor).ok().map(|status| (status.st_dev, status.st_ino))
}

/// The file of the shared library or executable that holds an address.
pub fn library_at(address: usize) -> Option<String> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills `info` whenever it returns non-zero, and the name is copied at once.
    unsafe {
        (libc::dladdr(address as *const _, info.as_mut_ptr()) != 0)
            .then(|| c_text(info.assume_init().dli_fname as usize).to_owned())
    }
}

/// The variables that this process started with, each as `NAME=value` and a zero byte.
pub fn environment_at_start() -> Vec<u8> {
    std::fs::read("/proc/self/environ").unwrap_or_default()
}
